/* The lines above a report's table: what ran, for how long, and what the percentages are of. */
#pragma once

#include "tools/report/format.h"

void cb_print_header(const CbView *view, const CbFormatOptions *options, FILE *out);
