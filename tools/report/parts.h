/* The parts that the formats of format.h are made of. */
#pragma once

#include "tools/analysis/costs.h"
#include "tools/report/format.h"

/* ---- Counters (counters.c) ---- */

#define CB_ESTIMATE_LEGEND                                                                         \
    "~ marks a counter that is partly an estimate: it shared the hardware with others, and was "   \
    "scaled up for the time that it was off."

#define CB_INFERRED_LEGEND "~ marks what is estimated from the ranks' MPI calls."

/* For people: the totals, each region's counters, and the system calls. */
void cb_print_counters(const CbView *view, const CbFormatOptions *options, gboolean as_tree,
                       FILE *out);

/* ---- Loops (loops.c) ---- */

/* Whether the line is a loop with iterations, and one of those that the options name. */
gboolean cb_shows_loop(const CbTreeNode *line, const CbFormatOptions *options);

/* One table of the iterations of the loops that are shown. */
void cb_print_loops(const CbView *view, const CbFormatOptions *options, FILE *out);

/* That table, bars of each loop's time series, or both, as the options ask. */
void cb_print_loop_report(const CbView *view, const CbFormatOptions *options, FILE *out);

static inline uint64_t cb_span_mean_ns(const CbSpan *span)
{
    return span->count > 0 ? (span->sum_ns + span->count / 2) / span->count : 0;
}

/* ---- Samples (sampled.c, sampled_text.c, source.c) ---- */

/* Read its members freely. */
typedef struct {
    const CbView *view;
    const CbFormatOptions *options;
    CbSubject subject; /* CB_SHOW_REGIONS stands for the functions of each region */
    const char *event;
    CbTree *tree;
    uint64_t total; /* the weight of all the samples */
    gboolean with_inclusive;
} CbSampled;

/* NULL, with an error that says why, if there is nothing to show. The subject may differ from the
 * options'. The view and the options must outlive the result. */
CbSampled *cb_sampled_new(const CbView *view, const CbFormatOptions *options, CbSubject subject,
                          GError **error);
void cb_sampled_free(CbSampled *sampled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbSampled, cb_sampled_free)

/* The children at one level that --depth, --min-percent and --top leave; `top` applies where the
 * options give none. Those that it cuts off are summed in `rest`. The caller frees the array. */
typedef struct {
    guint n;
    CbCost costs[CB_N_SAMPLE_COSTS]; /* their self costs */
} CbOmitted;
GPtrArray *cb_sampled_children(const CbSampled *sampled, const CbTreeNode *parent, CbLevel level,
                               guint top, CbOmitted *rest);

/* For people: the tables, with a line that says what 100% is. */
void cb_print_sampled(const CbSampled *sampled, FILE *out);
/* Its part for CB_SHOW_SOURCE. */
void cb_print_source(const CbSampled *sampled, FILE *out);

void cb_sampled_csv(const CbSampled *sampled, FILE *out);

/* The members of the report's object that hold samples, each after a comma. */
void cb_sampled_json(const CbView *view, const CbFormatOptions *options, FILE *out);
