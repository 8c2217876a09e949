/* All that we need of a kernel, and how each thing is tried. Ask through machine.h. */
#pragma once

#include <glib.h>
#include <stdint.h>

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

typedef enum {
    CB_ACCESS,      /* required, and tried first; `without` is the whole error */
    CB_REQUIRED,    /* and tried before the programs are loaded */
    CB_LOAD_PROVES, /* required, but tried only if they do not load, to say why */
    CB_FOR_OPTIONS, /* which `purpose` names */
    CB_OPTIONAL,    /* `without` is the consequence */
} CbNeed;

#define CB_GIVEN(feature) (1U << CB_FEATURE_##feature)

typedef struct {
    const char *name;
    CbNeed need;
    uint32_t given; /* the features without which it cannot be tried */
    /* May put into `lacks` the parts that are missing; for CB_ACCESS, a better `without`. */
    gboolean (*try)(GString *lacks);
    const char *purpose;
    const char *without; /* unless CB_ACCESS or CB_OPTIONAL, the kernel's own name for it */
} CbFeatureInfo;

extern const CbFeatureInfo cb_features[CB_N_FEATURES];

/* By CALI_BPF_WITHOUT. */
gboolean cb_feature_is_unwanted(CbFeature feature);
