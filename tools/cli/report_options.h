/* Options that the reading commands share. With a NULL text, each leaves its result alone. */
#pragma once

#include "tools/report/report.h"

gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error);
gboolean cb_parse_min_percent(const char *text, double *percent, GError **error);
