/* What to measure and to write for any number of specs. All of it is derived from those. */
#pragma once

#include "loader/model/monitor.h"
#include "tools/recipes/outputs.h"
#include "usdt/adapters/adapters.h"

#define CB_MOST_SAMPLE_HZ 100000

/* A set of those of usdt/adapters/. */
typedef unsigned CbAdapters;
#define CB_WITH(name) (1U << ADAPTER_##name)

/* Read its members freely; they are the configuration's. */
typedef struct {
    GPtrArray *specs; /* CbChannelSpec */
    gboolean trace;
    const CbChannelSpec *trace_spec; /* whose services its records are of; or NULL */
    const CbChannelSpec *validator;  /* the one with that service, which follows the trace too */
    gboolean cpu_times;
    gboolean memory, io; /* as of --counters */
    guint32 sample_hz;   /* 0: no samples */
    CbAdapters adapters;
    CbMonitors monitors;
    GPtrArray *group_by;
    GPtrArray *outputs; /* CbConfigOutput */
} CbConfig;

/* One that asks for nothing. */
CbConfig *cb_config_new(void);
void cb_config_free(CbConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbConfig, cb_config_free)

/* Takes the spec, also if it fails. It checks the settings' types, and runs each service's
 * function. */
gboolean cb_config_add_spec(CbConfig *config, CbChannelSpec *spec, GError **error);

/* The specs' warnings, and a sentence on what each leaves unserved. The caller frees the list. */
GStrv cb_config_warnings(const CbConfig *config);

/* For the writer process: the specs as text. One of another version does not unpack. */
char *cb_config_pack(const CbConfig *config);
CbConfig *cb_config_unpack(const char *text);

/* A service's function adds what its spec asks for. It runs again when the spec is unpacked, so it
 * should depend on nothing else. Each is defined in the serve_*.c of its subject. */
#define SERVICE(name, function, description)                                                       \
    gboolean cb_serve_##function(CbConfig *config, CbChannelSpec *spec, GError **error);
#include "tools/recipes/services.def"
