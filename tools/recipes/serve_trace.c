/* The service that keeps every snapshot, and those that only a trace can serve. */
#include "loader/base/error.h"
#include "tools/recipes/config.h"

/* Monitors take their snapshots themselves, and need no trace of the marks. */
gboolean cb_serve_trace(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    if (!cb_spec_has_service(spec, "event") &&
        (cb_spec_has_service(spec, "loop_monitor") || cb_spec_has_service(spec, "region_monitor")))
        return TRUE;
    if (config->trace_spec)
        return cb_fail_usage(error, "a recording has one trace, not both %s and %s; leave one out",
                             config->trace_spec->name, spec->name);
    config->trace = TRUE;
    config->trace_spec = spec;
    return TRUE;
}

gboolean cb_serve_validator(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    config->trace = TRUE;
    config->validator = spec;
    return TRUE;
}

static gboolean need_trace(const CbConfig *config, CbChannelSpec *spec, const char *service)
{
    if (config->trace_spec != spec)
        cb_spec_note_unserved(spec, service);
    return TRUE;
}

gboolean cb_serve_cpuinfo(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    return need_trace(config, spec, "cpuinfo");
}

gboolean cb_serve_alloc(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    return need_trace(config, spec, "alloc");
}
