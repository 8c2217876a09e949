/* What a page shows of the chosen box: histograms, a loop's series, and the spread of its time. */
#pragma once

#include "tools/export/html/tree.h"

/* Each thread's self times, which a report adds up. */
typedef struct CbThreadTimes CbThreadTimes;

/* Listens to the report, which must be empty. */
CbThreadTimes *cb_thread_times_new(CbReport *report);
void cb_thread_times_free(CbThreadTimes *threads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbThreadTimes, cb_thread_times_free)

/* Call before each profile is added. */
void cb_thread_times_next_file(CbThreadTimes *threads);

void cb_details_write(const CbBoxes *tree, const CbThreadTimes *threads);
