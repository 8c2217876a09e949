/*
 * What this machine lets us do. Distributions backport, so a kernel's version says little: each
 * feature is tried, once, when first asked about. docs/limits.md lists them.
 */
#pragma once

#include "loader/tables/options.h"

typedef enum {
    /* Required, and each has a cure of its own. */
    CB_FEATURE_BPF,
    CB_FEATURE_BTF,
    CB_FEATURE_PERF_EVENTS,
    CB_FEATURE_UPROBES,
    /* Required. */
    CB_FEATURE_SLEEPABLE_UPROBES,
    CB_FEATURE_PROGRAMS,
    CB_FEATURE_MAPS,
    CB_FEATURE_HELPERS,
    CB_FEATURE_LOOP,
    CB_FEATURE_ATOMICS,
    CB_FEATURE_COOKIES,
    CB_FEATURE_TRACEPOINTS,
    CB_FEATURE_SWITCH_STATE,
    CB_FEATURE_FIELDS,
    CB_FEATURE_LOST_RECORDS,
    CB_FEATURE_PIDFD,
    /* For one option or two. */
    CB_FEATURE_STACKS,
    CB_FEATURE_TASK_ITERATOR,
    CB_FEATURE_COUNTER_VALUES,
    CB_FEATURE_SYSCALL_HOOKS,
    CB_FEATURE_RESIDENT_SIZE,
    CB_FEATURE_FUNCTION_PROBES,
    /* Done without, at a cost. */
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
    const char *purpose;
    gboolean required;
    gboolean tried; /* FALSE for want of privilege or of BTF */
    gboolean present;
    const char *without; /* if it is missing: what exactly, and the cure or the consequence */
} CbFeatureReport;

CbFeatureReport cb_feature_report(CbFeature feature);

gboolean cb_has(CbFeature feature);

/* Quick: it leaves out what loading the programs will prove. Fails with CB_ERROR_NO_BPF, and then
 * names all that is missing. */
gboolean cb_require_features(GError **error);

/* After that. Fails in the same way if an option needs more than there is. */
gboolean cb_require_features_of(const CbRecordOptions *options, GError **error);

/* After loading or attaching has failed: if a required feature is missing, *error says that
 * instead. */
void cb_blame_features(GError **error);
