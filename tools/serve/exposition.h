/* A meter in the text format of Prometheus, version 0.0.4. */
#pragma once

#include "tools/serve/meter.h"

#define CB_EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/*
 * The bounds of the histograms, as the recorded buckets (uint32_t) that come first past each: from
 * seconds with commas between, "none", or NULL for the usual ones. The caller frees the array.
 */
GArray *cb_bounds_parse(const char *list, GError **error);

/* The caller frees the text. */
GString *cb_exposition(const CbMeter *meter, const GArray *bounds);
