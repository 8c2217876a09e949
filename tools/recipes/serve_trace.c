/* The service that keeps every snapshot. */
#include "tools/recipes/config.h"

/* Samples and loops' series need no trace of the marks. */
gboolean cb_serve_trace(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    config->trace |=
        cb_spec_has_service(spec, "event") ||
        !(cb_spec_has_service(spec, "sampler") || cb_spec_has_service(spec, "loop_monitor"));
    return TRUE;
}
