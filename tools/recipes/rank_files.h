/* The rows of a job's other ranks, from their recordings. */
#pragma once

#include "tools/recipes/sections.h"

/* Gives the flush the partials of these files for all the output's sections. Each file is read once
 * for each section, and only one is in memory at a time. */
gboolean cb_flush_add_files(CbFlush *flush, const CbConfigOutput *output, const GPtrArray *paths,
                            GError **error);
