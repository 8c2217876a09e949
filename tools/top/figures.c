#include "tools/top/figures.h"

#include "loader/base/text.h"

const CbFigure cb_figures_by_importance[CB_N_FIGURES] = {
    CB_FIGURE_INCLUSIVE_SHARE, CB_FIGURE_SELF_SHARE, CB_FIGURE_RATE,    CB_FIGURE_P99,
    CB_FIGURE_CPU_SHARE,       CB_FIGURE_WAIT_SHARE, CB_FIGURE_CALLS,   CB_FIGURE_SELF,
    CB_FIGURE_INCLUSIVE,       CB_FIGURE_P50,        CB_FIGURE_BLOCKED, CB_FIGURE_RUNQUEUE,
};

gboolean cb_figures_are_of_iterations(const CbFigures *figures)
{
    return figures->own.iterations.count > 0;
}

static gboolean get_calls(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    *value = figures->own.iterations.count;
    return *value > 0 || cb_column_get(cb_column_find("count"), figures, value);
}

static gboolean get_percentile(const CbFigures *figures, int percent, uint64_t *value)
{
    const CbMetrics *own = &figures->own;
    return cb_stat_get(cb_figures_are_of_iterations(figures) ? &own->iterations : &own->visits,
                       percent, value);
}

static gboolean get_inclusive_share(const CbFigures *figures, int which G_GNUC_UNUSED,
                                    uint64_t *value)
{
    return cb_column_get(cb_column_find("percent"), figures, value);
}

static gboolean get_wait_share(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    if (!cb_column_get(cb_column_find("cpu_percent"), figures, value))
        return FALSE;
    *value = CB_WHOLE - *value;
    return TRUE;
}

const CbColumn *cb_figure_column(CbFigure figure)
{
    /* Those with no function are the report's. */
    static const CbColumn columns[CB_N_FIGURES] = {
        [CB_FIGURE_RATE] = {.heading = "Calls/s", .unit = CB_UNIT_COUNT, .get = get_calls},
        [CB_FIGURE_CALLS] = {.heading = "Calls", .unit = CB_UNIT_COUNT, .get = get_calls},
        [CB_FIGURE_INCLUSIVE_SHARE] = {.heading = "Incl%",
                                       .unit = CB_UNIT_SHARE,
                                       .get = get_inclusive_share},
        [CB_FIGURE_SELF_SHARE] = {.name = "self_percent"},
        [CB_FIGURE_INCLUSIVE] = {.name = "inclusive_ns"},
        [CB_FIGURE_SELF] = {.name = "self_ns"},
        [CB_FIGURE_P50] = {.heading = "p50",
                           .unit = CB_UNIT_NS,
                           .get = get_percentile,
                           .which = 50},
        [CB_FIGURE_P99] = {.heading = "p99",
                           .unit = CB_UNIT_NS,
                           .get = get_percentile,
                           .which = 99},
        [CB_FIGURE_CPU_SHARE] = {.name = "cpu_percent"},
        [CB_FIGURE_WAIT_SHARE] = {.heading = "Wait%", .unit = CB_UNIT_SHARE, .get = get_wait_share},
        [CB_FIGURE_BLOCKED] = {.name = "blocked_ns"},
        [CB_FIGURE_RUNQUEUE] = {.name = "runqueue_ns"},
    };
    return columns[figure].get ? &columns[figure] : cb_column_find(columns[figure].name);
}

static char *rate_text(double rate)
{
    if (rate >= 1e6)
        return g_strdup_printf("%.2fM", rate / 1e6);
    if (rate >= 100 || rate == 0)
        return cb_format_count((uint64_t)(rate + 0.5));
    return rate < 0.01 ? g_strdup("<0.01") : g_strdup_printf(rate < 1 ? "%.2f" : "%.1f", rate);
}

char *cb_figure_text(CbFigure figure, const CbFigures *figures, uint64_t duration_ns)
{
    const CbColumn *column = cb_figure_column(figure);
    uint64_t value;
    if (!cb_column_get(column, figures, &value) || (figure == CB_FIGURE_RATE && duration_ns == 0))
        return g_strdup("-");
    if (figure == CB_FIGURE_RATE)
        return rate_text((double)value * 1e9 / (double)duration_ns);
    if (column->unit == CB_UNIT_SHARE)
        return g_strdup_printf("%.1f", (double)value * 100 / CB_WHOLE);
    return column->unit == CB_UNIT_NS ? cb_format_duration(value) : cb_format_count(value);
}
