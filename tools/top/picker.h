/* The programs, processes and threads that `top` can be narrowed to. */
#pragma once

#include "tools/analysis/totals.h"

typedef struct {
    CbChoice choice;
    uint32_t depth; /* 0 for everything, 1 for a program, 2 for a process, 3 for a thread */
    char *text;
    uint64_t time_ns; /* in regions, since the start */
} CbCandidate;

/* Each before its parts, and the busiest first. The caller frees the array. */
GArray *cb_candidates_of(const CbProfile *profile);
