/* The samples in out.cali. */
#pragma once

#include "loader/model/profile.h"
#include "tests/e2e/harness.h"

#define EACH_FAULT "--sample-event page-faults --sample-period 1"

typedef struct {
    int64_t count, weight;
} Total;

/* Samples a puppet that has come to its first `pause`: by `attach`, or if in_process() by `run`,
 * which is then the target too. Gives the recorder. */
Child *sample_paused(const char *options, const char *command, Child **target);

const CbContents *read_samples(void);

/*
 * Of the samples whose text matches. That is "EVENT PROGRAM /REGION/REGION " and then the
 * functions, outermost first, each after ";" or, if it is inlined, after "+"; and at last " MODULE
 * FILE:LINE" of the innermost, with base names.
 */
Total total_of(const CbContents *samples, const char *pattern);
/* Shows all the samples if their count is not within the bounds. */
void expect_samples(const CbContents *samples, const char *pattern, int64_t low, int64_t high);
#define expect_exactly(samples, pattern, count) expect_samples(samples, pattern, count, count)
