/* All that we need of a kernel, and how each thing is tried. Only for machine.c. */
#pragma once

#include "loader/attach/machine.h"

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
