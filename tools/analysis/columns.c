#include "tools/analysis/columns.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "loader/model/value.h"

#include <string.h>

enum {
    WALL,
    CPU,
    USER,
    SYSTEM,
};

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over)
{
    return (uint64_t)(((unsigned __int128)value * times + over / 2) / over);
}

static gboolean get_metric(const CbFigures *figures, int id, uint64_t *value)
{
    *value = figures->own.fixed[id];
    return cb_metrics_has(&figures->own, id) && !(id == CB_METRIC_SELF_NS && figures->self_unknown);
}

static gboolean get_split(const CbFigures *figures, int which, uint64_t *value)
{
    const CbMetrics *own = &figures->own;
    uint64_t user_ns = 0;
    if (!get_metric(figures, CB_METRIC_CPU_NS, value) || !cb_metrics_user_ns(own, &user_ns))
        return FALSE;
    *value = which == USER ? user_ns : *value - user_ns;
    return TRUE;
}

static gboolean get_inclusive(const CbFigures *figures, int which, uint64_t *value)
{
    const CbInclusive *all = &figures->inclusive;
    *value = which == WALL ? all->time_ns : all->cpu_ns;
    if (figures->own.unknown & CB_UNKNOWN_INCLUSIVE)
        return FALSE;
    if (which == WALL)
        return !(figures->own.unknown & CB_UNKNOWN_TIME);
    if (!(all->measured & ~all->unknown & 1U << CB_METRIC_CPU_NS))
        return FALSE;
    if (which == CPU)
        return TRUE;
    if (all->ticks == 0)
        return FALSE;
    /* Regions keep their own splits, so that a parent never shows less than its child. */
    uint64_t user_ns =
        all->split_user_ns + scale(all->cpu_ns - all->split_cpu_ns, all->user_ticks, all->ticks);
    *value = which == USER ? user_ns : all->cpu_ns - user_ns;
    return TRUE;
}

/* The time of open visits is in the sum, so they count as calls here. */
static gboolean get_per_call(const CbFigures *figures, int which, uint64_t *value)
{
    uint64_t calls = figures->own.count + figures->own.open;
    if (calls == 0 || figures->own.unknown & CB_UNKNOWN_COUNT ||
        !get_inclusive(figures, which, value))
        return FALSE;
    *value = scale(*value, 1, calls);
    return TRUE;
}

static gboolean get_share(const CbFigures *figures, int of_self, uint64_t *value)
{
    if (figures->total_ns == 0 || !(of_self ? get_metric(figures, CB_METRIC_SELF_NS, value)
                                            : get_inclusive(figures, WALL, value)))
        return FALSE;
    *value = scale(*value, CB_WHOLE, figures->total_ns);
    return TRUE;
}

static gboolean get_wait(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    uint64_t runqueue_ns = 0;
    if (!get_metric(figures, CB_METRIC_BLOCKED_NS, value) ||
        !get_metric(figures, CB_METRIC_RUNQUEUE_NS, &runqueue_ns))
        return FALSE;
    *value += runqueue_ns;
    return TRUE;
}

static gboolean get_cpu_share(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    uint64_t self_ns = figures->own.self_ns;
    if (self_ns == 0 || !get_metric(figures, CB_METRIC_CPU_NS, value))
        return FALSE;
    *value = scale(MIN(*value, self_ns), CB_WHOLE, self_ns);
    return TRUE;
}

static gboolean get_ticks(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    uint64_t system = 0;
    gboolean has_user = get_metric(figures, CB_METRIC_USER_TICKS, value);
    gboolean has_system = get_metric(figures, CB_METRIC_SYSTEM_TICKS, &system);
    *value += system;
    return has_user || has_system;
}

gboolean cb_stat_get(const CbStats *stats, int which, uint64_t *value_ns)
{
    if (stats->count == 0 || stats->untimed || (stats->only_sum && which != CB_STAT_MEAN))
        return FALSE;
    switch (which) {
    case CB_STAT_MIN:
        *value_ns = stats->min_ns;
        return TRUE;
    case CB_STAT_MAX:
        *value_ns = stats->max_ns;
        return TRUE;
    case CB_STAT_MEAN:
        *value_ns = scale(stats->sum_ns, 1, stats->count);
        return TRUE;
    case CB_STAT_STDDEV:
        *value_ns = cb_value_to_uint(CB_TYPE_DOUBLE, (CbValue){.d = cb_stats_stddev_ns(stats)});
        return TRUE;
    default:
        return cb_stats_percentile(stats, (unsigned)which, value_ns);
    }
}

static gboolean get_stat(const CbFigures *figures, int which, uint64_t *value)
{
    return cb_stat_get(&figures->own.visits, which, value);
}

gboolean cb_column_is_stat(const CbColumn *column)
{
    return column->get == get_stat;
}

enum {
    N_RANKS,
    RANK_MIN,
    RANK_MEAN,
    RANK_MAX,
    SLOWEST_RANK,
};

static gboolean get_of_ranks(const CbFigures *figures, int which, uint64_t *value)
{
    const CbRankSpread *ranks = &figures->ranks;
    static const uint64_t lacks[] = {[N_RANKS] = CB_SPREAD_LACKS_COUNT,
                                     [RANK_MIN] = CB_SPREAD_LACKS_MIN,
                                     [RANK_MAX] = CB_SPREAD_LACKS_MAX,
                                     [SLOWEST_RANK] = CB_SPREAD_LACKS_SLOWEST};
    if (ranks->n_ranks == 0 || ranks->lacks & lacks[which])
        return FALSE;
    const uint64_t values[] = {
        [N_RANKS] = ranks->n_ranks,
        [RANK_MIN] = ranks->min_ns,
        [RANK_MEAN] = scale(ranks->sum_ns, 1, ranks->n_ranks),
        [RANK_MAX] = ranks->max_ns,
        [SLOWEST_RANK] = (uint64_t)ranks->slowest,
    };
    *value = values[which];
    return which == N_RANKS || !(figures->own.unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE));
}

/* Per second of self time. */
static gboolean get_rate(const CbFigures *figures, int id, uint64_t *value)
{
    uint64_t amount = 0, self_ns = 0;
    if (!cb_counters_get(&figures->own.counters, cb_metric_table[id].attribute, &amount) ||
        !get_metric(figures, CB_METRIC_SELF_NS, &self_ns) || !self_ns)
        return FALSE;
    *value = scale(amount, 1000000000, self_ns);
    return TRUE;
}

#define OF_RANKS (CB_COLUMN_EXPORTED | CB_COLUMN_OF_RANKS)
#define EXPORTED CB_COLUMN_EXPORTED
#define SELF_SPLIT (CB_COLUMN_EXPORTED | CB_COLUMN_SELF_TICKS)
#define SPLIT CB_COLUMN_INCLUSIVE_TICKS
#define METRIC(id)                                                                                 \
    {                                                                                              \
        .get = get_metric, .which = CB_METRIC_##id                                                 \
    }

/* In the order of CSV and JSON. cb_columns fills in those of METRIC from the table of metrics. */
static CbColumn all_columns[] = {
    METRIC(COUNT),
    METRIC(OPEN),
    METRIC(THREADS),
    {"inclusive_ns", "Inclusive", CB_UNIT_NS, EXPORTED, get_inclusive, WALL},
    {"percent", "%", CB_UNIT_SHARE, EXPORTED, get_share, FALSE},
    METRIC(SELF_NS),
    {"self_percent", "Self%", CB_UNIT_SHARE, 0, get_share, TRUE},
    {"min_ns", "Min", CB_UNIT_NS, EXPORTED, get_stat, CB_STAT_MIN},
    {"max_ns", "Max", CB_UNIT_NS, EXPORTED, get_stat, CB_STAT_MAX},
    {"mean_ns", "Mean", CB_UNIT_NS, EXPORTED, get_stat, CB_STAT_MEAN},
    {"stddev_ns", "Stddev", CB_UNIT_NS, EXPORTED, get_stat, CB_STAT_STDDEV},
    {"p50_ns", "p50", CB_UNIT_NS, EXPORTED, get_stat, 50},
    {"p90_ns", "p90", CB_UNIT_NS, EXPORTED, get_stat, 90},
    {"p99_ns", "p99", CB_UNIT_NS, EXPORTED, get_stat, 99},
    METRIC(CPU_NS),
    {"cpu_percent", "CPU%", CB_UNIT_SHARE, 0, get_cpu_share, 0},
    {"user_ns", "User", CB_UNIT_NS, SELF_SPLIT, get_split, USER},
    {"system_ns", "System", CB_UNIT_NS, SELF_SPLIT, get_split, SYSTEM},
    {"ticks", "Ticks", CB_UNIT_COUNT, EXPORTED, get_ticks, 0},
    {"wait_ns", "Wait", CB_UNIT_NS, 0, get_wait, 0},
    METRIC(BLOCKED_NS),
    METRIC(RUNQUEUE_NS),
    METRIC(CONTEXT_SWITCHES),
    METRIC(PAGE_FAULTS),
    METRIC(OVERHEAD_NS),
    {"inclusive_cpu_ns", "Incl.CPU", CB_UNIT_NS, 0, get_inclusive, CPU},
    {"inclusive_user_ns", "Incl.user", CB_UNIT_NS, SPLIT, get_inclusive, USER},
    {"inclusive_system_ns", "Incl.sys", CB_UNIT_NS, SPLIT, get_inclusive, SYSTEM},
    {"wall_per_call_ns", "Wall/call", CB_UNIT_NS, 0, get_per_call, WALL},
    {"user_per_call_ns", "User/call", CB_UNIT_NS, SPLIT, get_per_call, USER},
    {"system_per_call_ns", "Sys/call", CB_UNIT_NS, SPLIT, get_per_call, SYSTEM},
    {"read_rate", "Read/s", CB_UNIT_BYTES, 0, get_rate, CB_METRIC_BYTES_READ},
    {"write_rate", "Written/s", CB_UNIT_BYTES, 0, get_rate, CB_METRIC_BYTES_WRITTEN},
    {"ranks", "Ranks", CB_UNIT_COUNT, OF_RANKS, get_of_ranks, N_RANKS},
    {"rank_min_ns", "Min/rank", CB_UNIT_NS, OF_RANKS, get_of_ranks, RANK_MIN},
    {"rank_mean_ns", "Mean/rank", CB_UNIT_NS, OF_RANKS, get_of_ranks, RANK_MEAN},
    {"rank_max_ns", "Max/rank", CB_UNIT_NS, OF_RANKS, get_of_ranks, RANK_MAX},
    {"slowest_rank", "Slowest", CB_UNIT_RANK, OF_RANKS, get_of_ranks, SLOWEST_RANK},
    {0},
};

const CbColumn *cb_columns(void)
{
    static gsize filled;
    if (g_once_init_enter(&filled)) {
        for (CbColumn *column = all_columns; column->get; column++) {
            if (column->get != get_metric)
                continue;
            const CbMetric *metric = &cb_metric_table[column->which];
            *column = (CbColumn){metric->column, metric->title, metric->unit,
                                 EXPORTED,       get_metric,    column->which};
        }
        g_once_init_leave(&filled, 1);
    }
    return all_columns;
}

/* ---- Parallel jobs ---- */

static gboolean get_factor(const CbFigures *figures, int which, uint64_t *value)
{
    const CbTimeUsage *sum = &figures->usage;
    const double n = (double)sum->n_threads;
    const double useful = (double)sum->useful_ns, outside = (double)sum->outside_mpi_ns;
    const double busiest = (double)sum->busiest_thread_ns, elapsed = (double)sum->max_elapsed_ns;
    const double fractions[CB_N_FACTORS][2] = {
        [CB_PARALLEL] = {useful, n * elapsed},
        [CB_LOAD_BALANCE] = {useful, n * (double)sum->max_useful_ns},
        [CB_COMMUNICATION] = {(double)sum->max_useful_ns, elapsed},
        [CB_MPI_PARALLEL] = {outside, n * elapsed},
        [CB_MPI_LOAD_BALANCE] = {outside, n * (double)sum->max_outside_mpi_ns},
        [CB_MPI_COMMUNICATION] = {(double)sum->max_outside_mpi_ns, elapsed},
        [CB_OPENMP_PARALLEL] = {useful, outside},
        [CB_OPENMP_LOAD_BALANCE] = {useful, busiest},
        [CB_OPENMP_COMMUNICATION] = {busiest, outside},
        [CB_SHARE_MPI] = {(double)sum->mpi_ns, (double)sum->elapsed_ns},
        [CB_SHARE_WAITING] = {(double)MIN(figures->efficiency.mpi_wait_ns, sum->mpi_ns),
                              (double)sum->elapsed_ns},
    };
    if (!(figures->efficiency.known & 1U << which) || fractions[which][1] == 0)
        return FALSE;
    *value = (uint64_t)(MIN(fractions[which][0] / fractions[which][1], 1) * CB_WHOLE + 0.5);
    return TRUE;
}

static gboolean get_usage(const CbFigures *figures, int of_mpi, uint64_t *value)
{
    *value = of_mpi ? figures->usage.mpi_ns : figures->usage.max_elapsed_ns;
    /* What passes for one rank of several may be their sum. */
    if (!of_mpi && figures->efficiency.is_partial && figures->usage.n_ranks == 1)
        return FALSE;
    return (figures->efficiency.known & (of_mpi ? 1U << CB_SHARE_MPI : UINT32_MAX)) != 0;
}

static gboolean get_message_size(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    uint64_t traffic[4] = {0};
    for (int i = 0; i < 4; i++)
        cb_counters_get(&figures->own.counters,
                        cb_metric_table[CB_METRIC_MPI_BYTES_SENT + i].attribute, &traffic[i]);
    const uint64_t n_messages = traffic[2] + traffic[3];
    /* A collective has bytes but no messages, so each call stands for one. */
    const uint64_t n = n_messages ? n_messages : figures->own.count;
    const uint64_t bytes = n_messages ? traffic[0] + traffic[1] : MAX(traffic[0], traffic[1]);
    *value = n ? scale(bytes, 1, n) : 0;
    return n_messages > 0 || (n > 0 && bytes > 0);
}

#define FACTOR(name, heading, which)                                                               \
    [which] = {name "_percent", heading "%", CB_UNIT_SHARE, CB_COLUMN_EXPORTED, get_factor, which}

const CbColumn cb_efficiency_columns[] = {
    FACTOR("parallel", "Parallel", CB_PARALLEL),
    FACTOR("load_balance", "Balance", CB_LOAD_BALANCE),
    FACTOR("communication", "Comm", CB_COMMUNICATION),
    FACTOR("mpi_parallel", "MPI.par", CB_MPI_PARALLEL),
    FACTOR("mpi_load_balance", "MPI.bal", CB_MPI_LOAD_BALANCE),
    FACTOR("mpi_communication", "MPI.comm", CB_MPI_COMMUNICATION),
    FACTOR("openmp_parallel", "OMP.par", CB_OPENMP_PARALLEL),
    FACTOR("openmp_load_balance", "OMP.bal", CB_OPENMP_LOAD_BALANCE),
    FACTOR("openmp_communication", "OMP.comm", CB_OPENMP_COMMUNICATION),
    FACTOR("mpi", "MPI", CB_SHARE_MPI),
    FACTOR("mpi_wait", "Waiting", CB_SHARE_WAITING),
    {"elapsed_ns", "Elapsed", CB_UNIT_NS, CB_COLUMN_EXPORTED, get_usage, FALSE},
    {"mpi_ns", "In MPI", CB_UNIT_NS, CB_COLUMN_EXPORTED, get_usage, TRUE},
    {"message_bytes", "Msg.size", CB_UNIT_BYTES, 0, get_message_size, 0},
    {0},
};

gboolean cb_column_is_inferred(const CbColumn *column, const CbFigures *figures)
{
    if (column->get == get_factor)
        return column->which == CB_SHARE_WAITING ||
               (figures->efficiency.is_partial && column->which < CB_SHARE_MPI);
    return strcmp(column->name, CB_ATTRIBUTE(MPI_WAIT_NS)) == 0;
}

/* ---- Finding columns ---- */

static const struct {
    const char *name;
    const char *columns;
} presets[] = {
    {"wall", "count,inclusive,percent,self,wall_per_call"},
    {"times", "count,inclusive,wall_per_call,inclusive_user,user_per_call,inclusive_system,"
              "system_per_call"},
    {"percentiles", "count,min,p50,p90,p99,max"},
    {"counters", "cpu,blocked,runqueue,context_switches,page_faults"},
    {"balance", "ranks,rank_min,rank_mean,rank_max,slowest_rank"},
    {"efficiency", "elapsed,parallel_percent,load_balance_percent,communication_percent"},
};

gboolean cb_column_is_approximate(const CbColumn *column, const CbFigures *figures)
{
    uint64_t ticks = figures->inclusive.ticks;
    if (column->flags & CB_COLUMN_SELF_TICKS)
        get_ticks(figures, 0, &ticks);
    return column->flags & (CB_COLUMN_SELF_TICKS | CB_COLUMN_INCLUSIVE_TICKS) &&
           ticks < CB_ENOUGH_TICKS;
}

const CbColumn *cb_column_find(const char *name)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    g_autofree char *timed = g_strconcat(plain, "_ns", NULL);
    const CbColumn *const lists[] = {cb_columns(), cb_efficiency_columns};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const CbColumn *column = lists[i]; column->name; column++)
            if (strcmp(column->name, plain) == 0 || strcmp(column->name, timed) == 0 ||
                g_ascii_strcasecmp(column->heading, name) == 0)
                return column;
    return cb_counter_column(name);
}

/* ---- Lists of columns ---- */

static gboolean add_columns(GPtrArray *columns, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        const CbColumn *column = cb_column_find(g_strstrip(*name));
        size_t preset = 0;
        while (preset < G_N_ELEMENTS(presets) && strcmp(presets[preset].name, *name) != 0)
            preset++;
        if (preset < G_N_ELEMENTS(presets))
            add_columns(columns, presets[preset].columns, NULL);
        else if (!column)
            return cb_fail_usage(
                error, "there is no column '%s'; `cali-bpf report --help` lists them", *name);
        else if (!g_ptr_array_find(columns, column, NULL))
            g_ptr_array_add(columns, (gpointer)column);
    }
    return columns->len > 0 || cb_fail_usage(error, "--columns needs at least one column");
}

GPtrArray *cb_columns_parse(const char *list, GError **error)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    return add_columns(columns, list, error) ? g_steal_pointer(&columns) : NULL;
}

static void append_names(GString *names, const CbColumn *column)
{
    for (; column->name; column++) {
        size_t length = strlen(column->name) - (column->unit == CB_UNIT_NS ? strlen("_ns") : 0);
        g_string_append_printf(names, " %.*s", (int)length, column->name);
    }
}

char *cb_columns_describe(void)
{
    g_autoptr(GString) names = g_string_new(" ");
    append_names(names, cb_columns());
    append_names(names, cb_efficiency_columns);
    g_string_append(names, " counter.EVENT");
    for (const CbColumn *column = cb_ratio_columns; column->name; column++)
        g_string_append_printf(names, " %s", column->name);
    for (CbMetricId id = CB_N_FIXED_METRICS; id < CB_N_METRICS; id++)
        if (!cb_metric_table[id].label)
            g_string_append_printf(names, " %s", cb_metric_table[id].attribute);
    g_autofree char *wrapped = cb_text_wrap(names->str, 79, 2);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Columns:\n%s\n\nPresets:", wrapped);
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++) {
        g_autofree char *list = g_strdelimit(g_strdup(presets[i].columns), ",", ' ');
        g_autofree char *line = g_strdup_printf("  %-12s %s", presets[i].name, list);
        g_autofree char *fitted = cb_text_wrap(line, 79, 15);
        g_string_append_printf(text, "\n%s", fitted);
    }
    return g_string_free(text, FALSE);
}

/* ---- Counters, and their ratios ---- */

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

/* perf's events go by perf's names, a file's columns by their own, and the members of other
 * families by their whole names. */
static const char *heading_of(const char *name, const CbMetric *metric)
{
    const char *prefix =
        g_strcmp0(metric->label, "column") == 0 ? metric->attribute : CB_ATTRIBUTE(EVENTS);
    g_autofree char *own =
        cb_text_for_terminal(g_str_has_prefix(name, prefix) ? name + strlen(prefix) : name);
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
    if (cb_column_is_inferred(column, figures))
        return TRUE;
    if (column->get == get_ratio) {
        const Ratio *ratio = &ratios[column->which];
        return is_estimate(figures, ratio->part) || is_estimate(figures, ratio->whole[0]) ||
               is_estimate(figures, ratio->whole[1]);
    }
    return column->get == get_counter && g_str_has_prefix(column->name, CB_ATTRIBUTE(EVENTS)) &&
           is_estimate(figures, column->name + strlen(CB_ATTRIBUTE(EVENTS)));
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
