/* The table of a program's timed async events, by name over all threads and paths. */
#pragma once

#include "tools/report/format.h"

/* Whether the path is no region, but the moment at which an event ended. */
gboolean cb_is_async_end(const CbPath *path);

/* Whether all values of this aggregatable attribute are durations that the table shows. */
gboolean cb_only_times_async_events(const CbView *view, const char *attribute);

/* Prints nothing if there are none. */
void cb_print_async_events(const CbView *view, const CbFormatOptions *options, FILE *out);
