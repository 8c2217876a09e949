/* As much of a trace as a page can hold: its longest slices. Memory does not grow with events. */
#pragma once

#include "tools/export/export.h"
#include "tools/html/page.h"

#define CB_MAX_PAGE_SLICES 50000
#define CB_MAX_PAGE_TRACKS 256

/* Reads the job's files once more, and writes a timeline if any is a trace. What is left out is
 * told on the page. */
void cb_slices_write(const CbExport *job, CbPage *page);
