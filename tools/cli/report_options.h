/* Options that the reading commands share. */
#pragma once

#include "tools/analysis/report.h"

/* The value of --by. With a NULL text, it leaves *by alone. */
gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error);
