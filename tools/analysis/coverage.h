/*
 * Which of a report's files measured what is measured on request. A sum that only some of them have
 * a part in would stand beside times from all, and mislead.
 */
#pragma once

#include "loader/model/profile.h"

typedef struct CbCoverage CbCoverage;

CbCoverage *cb_coverage_new(void);
void cb_coverage_free(CbCoverage *coverage);

void cb_coverage_add(CbCoverage *coverage, const CbProfile *profile);

/* Drops the counters that only some files have, and adds the totals of families. */
void cb_counters_finish(CbCounters *counters, const CbCoverage *coverage);

/* Both are sorted by name, and the caller frees the array. The first has the events that some file
 * has samples of; the second, perf's names of counters that some machine lacked. */
GPtrArray *cb_coverage_events(const CbCoverage *coverage);
GPtrArray *cb_coverage_missing(const CbCoverage *coverage);

/* Adds a sentence for what is missing, and for what only some of the files have. */
void cb_coverage_add_warnings(const CbCoverage *coverage, GPtrArray *warnings);

/* With commas between; safe for a terminal. The caller frees the text. */
char *cb_names_to_text(const GPtrArray *names);
