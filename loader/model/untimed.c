#include "loader/model/untimed.h"

/* An inclusive time is given if at most one part in so many may be missing from it. */
#define TOLERANCE 10

/* Over all threads and groups, so that a path's rows still add up. */
typedef struct {
    uint64_t self_ns, uncertain_ns;
    uint64_t known_ns, missing_ns; /* with all below it; the second is a bound */
} Sum;

static gboolean has_self(const Sum *sum)
{
    return sum->self_ns >= sum->uncertain_ns;
}

static gboolean has_inclusive(const Sum *sum)
{
    return sum->missing_ns <= sum->known_ns / TOLERANCE;
}

static void withhold(CbMetrics *metrics, gboolean self_too)
{
    CbMetrics gone = {
        .visits = metrics->visits, .iterations = metrics->iterations, .series = metrics->series};
    cb_metrics_clear(&gone);
    metrics->visits = (CbStats){0};
    metrics->iterations = (CbStats){.count = metrics->iterations.count, .untimed = TRUE};
    metrics->series = (CbSeries){0};
    metrics->unknown |= CB_UNKNOWN_INCLUSIVE | (self_too ? CB_UNKNOWN_TIME : 0);
    if (!self_too)
        return;
    metrics->self_ns = metrics->cpu_ns = metrics->blocked_ns = metrics->runqueue_ns = 0;
    metrics->user_ticks = metrics->system_ticks = 0;
    metrics->measured &= 1U << CB_METRIC_CONTEXT_SWITCHES | 1U << CB_METRIC_PAGE_FAULTS;
}

void cb_withhold_uncertain_times(CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autofree Sum *sums = g_new0(Sum, contents->paths->len);
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (!row->path)
            continue;
        /* A wait for a CPU grows with the CPU time, true or not. */
        sums[row->path->index].self_ns +=
            row->metrics.self_ns - MIN(row->metrics.runqueue_ns, row->metrics.self_ns);
        sums[row->path->index].uncertain_ns += row->metrics.uncertain_ns;
    }
    for (guint i = contents->paths->len; i-- > 0;) {
        const CbPath *parent = ((const CbPath *)contents->paths->pdata[i])->parent;
        Sum *sum = &sums[i];
        if (has_self(sum))
            sum->known_ns += sum->self_ns;
        else
            sum->missing_ns += sum->self_ns + sum->uncertain_ns / 4; /* what the fold may drop */
        if (parent) {
            sums[parent->index].known_ns += sum->known_ns;
            sums[parent->index].missing_ns += sum->missing_ns;
        }
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        CbRow *row = contents->rows->pdata[i];
        if (!row->path || has_inclusive(&sums[row->path->index]))
            continue;
        cb_profile_health(profile)->losses[CB_LOSS_TRAP_COST] +=
            row->metrics.count + row->metrics.open;
        withhold(&row->metrics, !has_self(&sums[row->path->index]));
    }
}
