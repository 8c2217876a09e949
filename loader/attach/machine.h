/* What this machine lets us do. Each feature is tried, once, when first asked about. */
#pragma once

#include <glib.h>

typedef enum {
    CB_FEATURE_BPF,
    CB_FEATURE_BTF,
    CB_FEATURE_SLEEPABLE_UPROBES,
    CB_FEATURE_PERF_EVENTS,
    CB_FEATURE_UPROBE_MULTI,
    CB_FEATURE_CYCLE_COUNTER,
    CB_FEATURE_EXIT_TRACEPOINT,
    CB_FEATURE_EXEC_TRACEPOINT,
    CB_FEATURE_FENTRY,
    CB_FEATURE_MAP_FILES,
    CB_N_FEATURES
} CbFeature;

typedef struct {
    const char *name; /* CALI_BPF_WITHOUT=name,name makes us do without */
    gboolean required;
    const char *purpose;
    const char *without; /* the cure if it is required, and else the consequence */
    gboolean (*try)(void);
    gboolean needs_bpf; /* to be tried at all */
} CbFeatureInfo;

extern const CbFeatureInfo cb_features[CB_N_FEATURES];

gboolean cb_has(CbFeature feature);

/* Fails with the cure for the first required feature that is missing. */
gboolean cb_require_features(GError **error);
