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
    return name && cb_tallies_get(&figures->own.tallies, name, value);
}

static gboolean get_ratio(const CbFigures *figures, int which, uint64_t *value)
{
    const Ratio *ratio = &ratios[which];
    uint64_t part = 0, whole = 0;
    if (!get_event(figures, CB_TALLY_COUNTER, ratio->whole[0], &whole))
        get_event(figures, CB_TALLY_COUNTER, ratio->whole[1], &whole);
    if (whole == 0 || !get_event(figures, CB_TALLY_COUNTER, ratio->part, &part))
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

static gboolean get_tally(const CbFigures *figures, int name, uint64_t *value)
{
    return cb_tallies_get(&figures->own.tallies, g_quark_to_string((GQuark)name), value);
}

static const struct {
    const char *name;
    const char *heading;
    CbUnit unit;
} fixed[] = {
    {CB_TALLY_SYSCALLS, "Syscalls", CB_UNIT_COUNT},
    {CB_TALLY_SYSCALLS_NS, "In syscalls", CB_UNIT_NS},
    {CB_TALLY_READS, "Reads", CB_UNIT_COUNT},
    {CB_TALLY_BYTES_READ, "Read", CB_UNIT_BYTES},
    {CB_TALLY_WRITES, "Writes", CB_UNIT_COUNT},
    {CB_TALLY_BYTES_WRITTEN, "Written", CB_UNIT_BYTES},
    {CB_TALLY_MAX_RSS, "Peak RSS", CB_UNIT_BYTES},
};

static gboolean describe(const char *name, CbColumn *column)
{
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (g_str_equal(name, fixed[i].name)) {
            *column = (CbColumn){.heading = fixed[i].heading, .unit = fixed[i].unit};
            return TRUE;
        }
    }
    if (!cb_is_tally_name(name))
        return FALSE;
    const gboolean is_event = g_str_has_prefix(name, CB_TALLY_COUNTER);
    const gboolean is_time = is_event ? g_str_has_suffix(name, "-clock") : cb_is_syscall_time(name);
    g_autofree char *heading =
        cb_text_for_terminal(name + (is_event ? strlen(CB_TALLY_COUNTER) : 0));
    *column = (CbColumn){.heading = g_intern_string(heading),
                         .unit = is_time ? CB_UNIT_NS : CB_UNIT_COUNT};
    return TRUE;
}

const CbColumn *cb_counter_column(const char *name)
{
    static GData *made;
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++)
        if (g_ascii_strcasecmp(name, ratio->name) == 0)
            return ratio;
    CbColumn *column = g_datalist_get_data(&made, name);
    CbColumn described;
    if (column || !describe(name, &described))
        return column;
    column = g_memdup2(&described, sizeof described);
    column->name = g_intern_string(name);
    column->get = get_tally;
    column->which = (int)g_quark_from_string(name);
    g_datalist_set_data(&made, name, column);
    return column;
}

static void add_if_known(GPtrArray *columns, const CbColumn *column, const CbFigures *figures)
{
    uint64_t value = 0;
    if (cb_column_get(column, figures, &value))
        g_ptr_array_add(columns, (gpointer)column);
}

static void add_by_prefix(GPtrArray *columns, const CbTallies *tallies, const char *prefix,
                          const char *unless)
{
    for (uint32_t i = 0; i < tallies->n; i++) {
        const char *name = tallies->items[i].name;
        if (g_str_has_prefix(name, prefix) && !(unless && g_str_has_prefix(name, unless)))
            g_ptr_array_add(columns, (gpointer)cb_counter_column(name));
    }
}

GPtrArray *cb_counter_columns(const CbFigures *figures, CbCounterDetail detail)
{
    const CbTallies *tallies = &figures->own.tallies;
    GPtrArray *columns = g_ptr_array_new();
    add_by_prefix(columns, tallies, CB_TALLY_COUNTER, CB_TALLY_ESTIMATED);
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++)
        add_if_known(columns, ratio, figures);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        add_if_known(columns, cb_counter_column(fixed[i].name), figures);
    if (detail >= CB_COUNTERS_ESTIMATES)
        add_by_prefix(columns, tallies, CB_TALLY_ESTIMATED, NULL);
    if (detail >= CB_COUNTERS_CALLS) {
        add_by_prefix(columns, tallies, CB_TALLY_SYSCALL_COUNT, NULL);
        add_by_prefix(columns, tallies, CB_TALLY_SYSCALL_NS, NULL);
    }
    return columns;
}

static gboolean is_estimate(const CbFigures *figures, const char *event)
{
    uint64_t part = 0;
    return get_event(figures, CB_TALLY_ESTIMATED, event, &part) && part > 0;
}

gboolean cb_counter_is_estimate(const CbColumn *column, const CbFigures *figures)
{
    if (column->get == get_ratio) {
        const Ratio *ratio = &ratios[column->which];
        return is_estimate(figures, ratio->part) || is_estimate(figures, ratio->whole[0]) ||
               is_estimate(figures, ratio->whole[1]);
    }
    return column->get == get_tally && g_str_has_prefix(column->name, CB_TALLY_COUNTER) &&
           is_estimate(figures, column->name + strlen(CB_TALLY_COUNTER));
}

void cb_counters_settle(CbTallies *tallies, const CbCoverage *coverage)
{
    uint64_t n_calls = 0, calls_ns = 0;
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < tallies->n; i++) {
        const CbTally tally = tallies->items[i];
        if (!cb_coverage_has_tally(coverage, tally.name))
            continue;
        tallies->items[n_kept++] = tally;
        n_calls += g_str_has_prefix(tally.name, CB_TALLY_SYSCALL_COUNT) ? tally.value : 0;
        calls_ns += g_str_has_prefix(tally.name, CB_TALLY_SYSCALL_NS) ? tally.value : 0;
    }
    tallies->n = n_kept;
    if (cb_coverage_has_tally(coverage, CB_TALLY_SYSCALLS)) {
        cb_tallies_add(tallies, CB_TALLY_SYSCALLS, n_calls);
        cb_tallies_add(tallies, CB_TALLY_SYSCALLS_NS, calls_ns);
    }
}

static int compare_syscalls(gconstpointer left, gconstpointer right)
{
    const CbSyscall *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns > b->time_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

GArray *cb_syscalls_list(const CbTallies *tallies)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(CbSyscall));
    for (uint32_t i = 0; i < tallies->n; i++) {
        const CbTally *tally = &tallies->items[i];
        const gboolean is_count = g_str_has_prefix(tally->name, CB_TALLY_SYSCALL_COUNT);
        if (!is_count && !g_str_has_prefix(tally->name, CB_TALLY_SYSCALL_NS))
            continue;
        CbSyscall call = {.name = strchr(tally->name, '#') + 1};
        g_autofree char *count = g_strconcat(CB_TALLY_SYSCALL_COUNT, call.name, NULL);
        g_autofree char *time = g_strconcat(CB_TALLY_SYSCALL_NS, call.name, NULL);
        call.timed = cb_tallies_get(tallies, time, &call.time_ns);
        /* A call that began or ended beyond the recording may have one of the two only. */
        if (cb_tallies_get(tallies, count, &call.count) == is_count)
            g_array_append_val(calls, call);
    }
    g_array_sort(calls, compare_syscalls);
    return calls;
}
