/* --include and --exclude. */
#pragma once

#include "loader/options.h"
#include "loader/tables/blackboard.h"

/* A name that is NULL, stands for a limit or is no region's is always kept. An iteration goes with
 * its loop. */
gboolean cb_filter_keeps(const CbRecordOptions *options, const CbName *name);
gboolean cb_filter_keeps_text(const CbRecordOptions *options, const char *text);
/* By --exclude alone. */
gboolean cb_filter_excludes(const CbRecordOptions *options, const char *text);
