/* The features that a build leaves out if their libraries are missing. tools/package/features.cmake
 * decides, and writes the list. */
#pragma once

#include <glib.h>

typedef enum {
#define FEATURE(name, what, reason) CB_OPTIONAL_##name,
#include "features.inc"
#undef FEATURE
    CB_N_OPTIONAL
} CbOptional;

typedef struct {
    const char *what;
    const char *why_left_out; /* empty if it was built */
} CbOptionalInfo;

extern const CbOptionalInfo cb_optional[CB_N_OPTIONAL];

/* Fails, and names what the build lacked, if the feature was left out. */
gboolean cb_is_built(CbOptional feature, GError **error);
