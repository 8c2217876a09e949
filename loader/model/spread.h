/* How ranks differ in one region: what a sum over them no longer shows. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* What a file that another tool reduced may leave unsaid. */
typedef enum {
    CB_SPREAD_LACKS_SLOWEST = 1 << 0,
    CB_SPREAD_LACKS_MIN = 1 << 1,
    CB_SPREAD_LACKS_MAX = 1 << 2,
    CB_SPREAD_LACKS_COUNT = 1 << 3, /* n_ranks is then the job's */
} CbSpreadLack;

/* A region's inclusive time in each rank that has it. All zero is the empty set. */
typedef struct {
    uint64_t n_ranks;
    uint64_t sum_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    int64_t slowest;      /* the lowest of those that took max_ns */
    uint64_t lacks;       /* CbSpreadLack bits */
    uint64_t max_self_ns; /* only from such a file, and otherwise 0 */
} CbRankSpread;

static inline void cb_rank_spread_merge(CbRankSpread *into, const CbRankSpread *from)
{
    if (from->n_ranks == 0)
        return;
    if (into->n_ranks == 0 || from->max_ns > into->max_ns ||
        (from->max_ns == into->max_ns && from->slowest < into->slowest)) {
        into->max_ns = from->max_ns;
        into->slowest = from->slowest;
    }
    into->min_ns = into->n_ranks == 0 ? from->min_ns : MIN(into->min_ns, from->min_ns);
    into->lacks |= from->lacks;
    into->max_self_ns = MAX(into->max_self_ns, from->max_self_ns);
    into->sum_ns += from->sum_ns;
    into->n_ranks += from->n_ranks;
}
