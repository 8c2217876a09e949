/* A loop's iterations over time, in a fixed number of spans. Part of the fold: see pool.h. */
#pragma once

#include "bpf/fold/pool.h"

struct halving {
    struct cb_series *series;
};

static long halve_step(uint32_t step, void *context)
{
    struct cb_series *series = ((struct halving *)context)->series;
    uint64_t at = step;
    __asm__("" : "+r"(at));
    if (at >= CB_SPANS / 2)
        return 1;
    const struct cb_span *pair = &series->spans[2 * at];
    const struct cb_span both = {pair[0].first_iteration, pair[0].sum_ns + pair[1].sum_ns,
                                 pair[0].max_ns + excess(pair[1].max_ns, pair[0].max_ns)};
    series->spans[at] = both;
    return 0;
}

/* The top is an iteration that has just ended. */
SUBPROGRAM int count_in_series(uint32_t thread_index, uint64_t duration_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *top = thread ? node_at(thread->top) : 0;
    if (!thread || !top)
        return 0;
    /* One that found no room at first never gets any: it would seem to have started late. */
    if (!top->series && !top->without_series)
        top->series = pool_take(CB_POOL_SERIES, thread->process, CB_FAIR_SHARE);
    struct cb_series *series = top->series ? series_at(top->series) : 0;
    if (!series) {
        top->without_series = 1;
        thread->lost[CB_LOST_SERIES]++;
        return 0;
    }
    if (series->count >> (series->shift & 63) == CB_SPANS) {
        struct halving halving = {series};
        repeat(CB_SPANS / 2, halve_step, &halving);
        series->shift++;
    }
    uint64_t at = series->count >> (series->shift & 63);
    const int first = at << (series->shift & 63) == series->count;
    __asm__("" : "+r"(at));
    struct cb_span *span = &series->spans[at % CB_SPANS];
    if (first)
        *span = (struct cb_span){top->iteration, 0, 0};
    span->sum_ns += duration_ns;
    span->max_ns += excess(duration_ns, span->max_ns);
    series->count++;
    return 0;
}
