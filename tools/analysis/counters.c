#include "tools/analysis/counters.h"

#include "loader/base/text.h"

#include <string.h>

/* By perf's names, of which some events have two. */
typedef struct {
    const char *part;
    const char *whole[2];
} Ratio;

static const Ratio ratios[] = {
    {"instructions", {"cycles", "cpu-cycles"}},
    {"cache-misses", {"cache-references"}},
    {"branch-misses", {"branches", "branch-instructions"}},
    {"L1-dcache-load-misses", {"L1-dcache-loads"}},
    {"LLC-load-misses", {"LLC-loads"}},
    {"dTLB-load-misses", {"dTLB-loads"}},
    {"iTLB-load-misses", {"iTLB-loads"}},
};

static gboolean get_event(const CbFigures *figures, const char *prefix, const char *event,
                          uint64_t *value)
{
    g_autofree char *name = event ? g_strconcat(prefix, event, NULL) : NULL;
    return name && cb_counters_get(&figures->own.counters, name, value);
}

static gboolean get_ratio(const CbFigures *figures, int which, uint64_t *value)
{
    const Ratio *ratio = &ratios[which];
    uint64_t part = 0, whole = 0;
    if (!get_event(figures, CB_ATTRIBUTE(EVENTS), ratio->whole[0], &whole))
        get_event(figures, CB_ATTRIBUTE(EVENTS), ratio->whole[1], &whole);
    if (whole == 0 || !get_event(figures, CB_ATTRIBUTE(EVENTS), ratio->part, &part))
        return FALSE;
    *value = (uint64_t)(((unsigned __int128)part * CB_WHOLE + whole / 2) / whole);
    return TRUE;
}

const CbColumn cb_ratio_columns[] = {
    {"ipc", "IPC", CB_UNIT_RATIO, 0, get_ratio, 0},
    {"cache_miss_percent", "Cache miss%", CB_UNIT_SHARE, 0, get_ratio, 1},
    {"branch_miss_percent", "Branch miss%", CB_UNIT_SHARE, 0, get_ratio, 2},
    {"l1d_miss_percent", "L1d miss%", CB_UNIT_SHARE, 0, get_ratio, 3},
    {"llc_miss_percent", "LLC miss%", CB_UNIT_SHARE, 0, get_ratio, 4},
    {"dtlb_miss_percent", "dTLB miss%", CB_UNIT_SHARE, 0, get_ratio, 5},
    {"itlb_miss_percent", "iTLB miss%", CB_UNIT_SHARE, 0, get_ratio, 6},
    {0},
};
G_STATIC_ASSERT(G_N_ELEMENTS(cb_ratio_columns) == G_N_ELEMENTS(ratios) + 1);

static gboolean get_counter(const CbFigures *figures, int name, uint64_t *value)
{
    return cb_counters_get(&figures->own.counters, g_quark_to_string((GQuark)name), value);
}

/* perf's events go by perf's names, and the members of other families by their whole names. */
static const char *heading_of(const char *name, const CbMetric *metric)
{
    const char *events = CB_ATTRIBUTE(EVENTS);
    g_autofree char *own =
        cb_text_for_terminal(g_str_has_prefix(name, events) ? name + strlen(events) : name);
    return metric->title ? metric->title : g_intern_string(own);
}

const CbColumn *cb_counter_column(const char *name)
{
    static GData *made;
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++)
        if (g_ascii_strcasecmp(name, ratio->name) == 0)
            return ratio;
    CbColumn *column = g_datalist_get_data(&made, name);
    const CbMetric *metric = column ? NULL : cb_metric_find(name);
    if (!metric)
        return column;
    column = g_new(CbColumn, 1);
    *column = (CbColumn){g_intern_string(name), heading_of(name, metric),      metric->unit, 0,
                         get_counter,           (int)g_quark_from_string(name)};
    g_datalist_set_data(&made, name, column);
    return column;
}

static void add_if_known(GPtrArray *columns, const CbColumn *column, const CbFigures *figures)
{
    uint64_t value = 0;
    if (cb_column_get(column, figures, &value))
        g_ptr_array_add(columns, (gpointer)column);
}

static void add_families(GPtrArray *columns, const CbCounters *counters, CbDetail detail)
{
    for (uint32_t i = 0; i < counters->n; i++) {
        const CbCounter *counter = &counters->items[i];
        if (counter->metric->label && counter->metric->detail == detail)
            g_ptr_array_add(columns, (gpointer)cb_counter_column(counter->name));
    }
}

/* The counters that are no family and stand beside `leader`, each with those beside it. */
static void add_singles(GPtrArray *columns, const CbFigures *figures, CbDetail detail,
                        CbMetricId leader)
{
    for (CbMetricId id = CB_N_FIXED_METRICS; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (!metric->label && metric->detail <= detail && metric->beside == leader) {
            add_if_known(columns, cb_counter_column(metric->attribute), figures);
            add_singles(columns, figures, detail, id);
        }
    }
}

GPtrArray *cb_counter_columns(const CbFigures *figures, CbDetail detail)
{
    GPtrArray *columns = g_ptr_array_new();
    add_families(columns, &figures->own.counters, CB_DETAIL_MAIN);
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++)
        add_if_known(columns, ratio, figures);
    add_singles(columns, figures, detail, 0);
    for (CbDetail more = CB_DETAIL_MAIN + 1; more <= detail; more++)
        add_families(columns, &figures->own.counters, more);
    return columns;
}

static gboolean is_estimate(const CbFigures *figures, const char *event)
{
    uint64_t part = 0;
    return get_event(figures, CB_ATTRIBUTE(ESTIMATED_EVENTS), event, &part) && part > 0;
}

gboolean cb_counter_is_estimate(const CbColumn *column, const CbFigures *figures)
{
    if (column->get == get_ratio) {
        const Ratio *ratio = &ratios[column->which];
        return is_estimate(figures, ratio->part) || is_estimate(figures, ratio->whole[0]) ||
               is_estimate(figures, ratio->whole[1]);
    }
    return column->get == get_counter && g_str_has_prefix(column->name, CB_ATTRIBUTE(EVENTS)) &&
           is_estimate(figures, column->name + strlen(CB_ATTRIBUTE(EVENTS)));
}

void cb_counters_finish(CbCounters *counters, const CbCoverage *coverage)
{
    uint64_t totals[CB_N_METRICS] = {0};
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < counters->n; i++) {
        const CbCounter counter = counters->items[i];
        if (cb_coverage_has_counter(coverage, &counter)) {
            counters->items[n_kept++] = counter;
            totals[counter.metric - cb_metric_table] += counter.value;
        }
    }
    counters->n = n_kept;
    for (CbMetricId id = CB_N_FIXED_METRICS; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (!metric->total_of)
            continue;
        const CbCounter total = {g_intern_static_string(metric->attribute), metric,
                                 totals[metric->total_of]};
        if (cb_coverage_has_counter(coverage, &total))
            cb_counters_put(counters, &total);
    }
}

static int compare_syscalls(gconstpointer left, gconstpointer right)
{
    const CbSyscall *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns > b->time_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

GArray *cb_syscalls_list(const CbCounters *counters)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(CbSyscall));
    for (uint32_t i = 0; i < counters->n; i++) {
        const CbCounter *counter = &counters->items[i];
        const gboolean is_count = cb_counter_is(counter, CB_METRIC_SYSCALL_COUNT);
        if (!is_count && !cb_counter_is(counter, CB_METRIC_SYSCALL_NS))
            continue;
        CbSyscall call = {.name = cb_counter_member(counter)};
        g_autofree char *count = g_strconcat(CB_ATTRIBUTE(SYSCALL_COUNT), call.name, NULL);
        g_autofree char *time = g_strconcat(CB_ATTRIBUTE(SYSCALL_NS), call.name, NULL);
        call.timed = cb_counters_get(counters, time, &call.time_ns);
        /* A call that began or ended beyond the recording may have one of the two only. */
        if (cb_counters_get(counters, count, &call.count) == is_count)
            g_array_append_val(calls, call);
    }
    g_array_sort(calls, compare_syscalls);
    return calls;
}
