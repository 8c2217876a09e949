#include "tools/serve/serve.h"

#include "loader/base/error.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "cali_bpf_"
#define FIRST_LOG2 10 /* a microsecond */
#define LAST_LOG2 35  /* half a minute */
#define MOST_BOUNDS 100
#define NS_PER_SECOND UINT64_C(1000000000)

/* ---- Bounds ---- */

/* Each bound is moved to the nearest edge of a recorded bucket, so that its count is exact. */
static gboolean add_bound(GArray *bounds, const char *word)
{
    char *end = NULL;
    const double ns = g_ascii_strtod(word, &end) * 1e9;
    if (*end || !(ns >= 100 && ns <= 1e15))
        return FALSE;
    uint32_t bucket = cb_stats_bucket_of((uint64_t)ns);
    bucket += ns - cb_stats_bucket_start(bucket) > cb_stats_bucket_start(bucket + 1) - ns;
    const uint32_t last = bounds->len ? g_array_index(bounds, uint32_t, bounds->len - 1) : 0;
    if (bucket > last)
        g_array_append_val(bounds, bucket);
    return bucket >= last && bounds->len <= MOST_BOUNDS;
}

GArray *cb_bounds_parse(const char *list, GError **error)
{
    g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t power = FIRST_LOG2; !list && power <= LAST_LOG2; power++)
        g_array_append_vals(bounds, &(uint32_t){power * CB_STEPS_PER_POWER_OF_2}, 1);
    if (!list || g_str_equal(list, "none"))
        return g_steal_pointer(&bounds);

    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    gboolean valid = *words != NULL;
    for (char **word = words; *word && valid; word++)
        valid = add_bound(bounds, g_strstrip(*word));
    if (valid)
        return g_steal_pointer(&bounds);
    cb_fail_usage(error,
                  "--buckets takes none, or up to %d rising numbers of seconds from 1e-7 to 1e6, "
                  "such as 0.001,0.01,0.1; not '%s'",
                  MOST_BOUNDS, list);
    return NULL;
}

/* ---- Lines ---- */

/* The unit goes by the name, as in Prometheus. A counter's ends in _total. */
typedef struct {
    const char *name;
    const char *help;
} Family;

typedef struct {
    GString *text;
    const char *announced; /* the name of the last family */
} Out;

static gboolean is_in_seconds(const Family *family)
{
    return strstr(family->name, "_seconds") != NULL;
}

static void announce(Out *out, const Family *family, const char *type)
{
    if (out->announced != family->name)
        g_string_append_printf(out->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n",
                               family->name, family->help, family->name, type);
    out->announced = family->name;
}

/* Exactly, and with no zeros at the end. */
static void append_seconds(GString *text, uint64_t ns)
{
    g_string_append_printf(text, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_SECOND, ns % NS_PER_SECOND);
    size_t length = text->len;
    while (text->str[length - 1] == '0')
        length--;
    g_string_truncate(text, length - (text->str[length - 1] == '.'));
}

/* `labels` and `more` may be NULL, and `more` is then too. */
static void put(Out *out, const Family *family, const char *labels, const char *more,
                uint64_t value)
{
    announce(out, family, g_str_has_suffix(family->name, "_total") ? "counter" : "gauge");
    g_string_append_printf(out->text, PREFIX "%s", family->name);
    if (labels)
        g_string_append_printf(out->text, "{%s%s%s}", labels, more ? "," : "", more ? more : "");
    g_string_append_c(out->text, ' ');
    if (is_in_seconds(family))
        append_seconds(out->text, value);
    else
        g_string_append_printf(out->text, "%" PRIu64, value);
    g_string_append_c(out->text, '\n');
}

static char *label(const char *name, const char *value)
{
    GString *text = g_string_new(NULL);
    cb_label_append(text, name, value);
    return g_string_free(text, FALSE);
}

/* ---- Regions ---- */

static void put_metric(Out *out, CbMetricId id, const CbRegionTotals *totals)
{
    const CbMetric *metric = &cb_metric_table[id];
    const Family family = {metric->prometheus, metric->help};
    const CbMetrics *own = &totals->own;
    if (id < CB_N_FIXED_METRICS) {
        if (id < CB_FIRST_OS_METRIC || own->measured & 1U << id)
            put(out, &family, totals->labels, NULL, own->fixed[id]);
        return;
    }
    for (uint32_t i = 0; i < own->counters.n; i++) {
        const CbCounter *counter = &own->counters.items[i];
        if (counter->metric != metric)
            continue;
        g_autofree char *more =
            metric->label ? label(metric->label, cb_counter_member(counter)) : NULL;
        put(out, &family, totals->labels, more, counter->value);
    }
}

static void put_histogram(Out *out, const Family *family, const char *labels, const CbStats *stats,
                          const GArray *bounds)
{
    if (cb_stats_held(stats) != stats->count) /* it would give wrong quantiles */
        return;
    GString *text = out->text;
    announce(out, family, "histogram");
    uint64_t below = 0;
    for (guint i = 0, at = 0; i < bounds->len; i++) {
        const uint32_t bound = g_array_index(bounds, uint32_t, i);
        for (; at < stats->n_buckets && stats->buckets[at].bucket < bound; at++)
            below += stats->buckets[at].count;
        g_string_append_printf(text, PREFIX "%s_bucket{%s,le=\"", family->name, labels);
        append_seconds(text, (uint64_t)cb_stats_bucket_start(bound) - 1);
        g_string_append_printf(text, "\"} %" PRIu64 "\n", below);
    }
    g_string_append_printf(text, PREFIX "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", family->name,
                           labels, stats->count);
    g_string_append_printf(text, PREFIX "%s_sum{%s} ", family->name, labels);
    append_seconds(text, stats->sum_ns);
    g_string_append_printf(text, "\n" PREFIX "%s_count{%s} %" PRIu64 "\n", family->name, labels,
                           stats->count);
}

/* A family's lines must stand together. */
static void put_regions(Out *out, const GPtrArray *regions, const GArray *bounds)
{
    static const Family inclusive = {"region_inclusive_seconds_total",
                                     "Time in the region and those below it, summed over threads."};
    static const Family n_iterations = {"loop_iterations_total", "Iterations that have ended."};
    static const Family visits = {
        "region_duration_seconds",
        "Inclusive times of the visits that were seen from begin to end."};
    static const Family iterations = {"loop_iteration_duration_seconds", "Times of iterations."};
    CbRegionTotals *const *all = (CbRegionTotals *const *)regions->pdata;
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        /* Two families are derived, and have their places among the table's. */
        for (guint i = 0; i < regions->len; i++) {
            if (id == CB_METRIC_SELF_NS)
                put(out, &inclusive, all[i]->labels, NULL, all[i]->inclusive_ns);
            else if (id == CB_N_FIXED_METRICS && all[i]->own.iterations.count > 0)
                put(out, &n_iterations, all[i]->labels, NULL, all[i]->own.iterations.count);
        }
        for (guint i = 0; i < regions->len && cb_metric_table[id].prometheus; i++)
            put_metric(out, id, all[i]);
    }
    for (guint i = 0; i < regions->len; i++)
        put_histogram(out, &visits, all[i]->labels, &all[i]->own.visits, bounds);
    for (guint i = 0; i < regions->len; i++)
        if (all[i]->own.iterations.count > 0)
            put_histogram(out, &iterations, all[i]->labels, &all[i]->own.iterations, bounds);
}

/* ---- The profiler ---- */

static void put_health(Out *out, const CbMeter *meter)
{
    static const Family version = {"build_info", "Always 1."};
    static const Family losses = {"losses_total", "What could not be recorded, by cause."};
    const struct {
        Family family;
        uint64_t value;
    } own[] = {
        {{"marks_total", "Begins and ends recorded."}, meter->health.marks},
        {{"mismatched_ends_total", "Ends that were not of the innermost region."},
         meter->health.mismatched_ends},
        {{"overhead_seconds_total", "What the marks cost the programs; not in any region's time."},
         meter->health.overhead_ns},
        {{"regions", "Regions that have series of their own."}, meter->held},
        {{"regions_limit", "The value of --max-regions."}, meter->max_regions},
        {{"regions_overflowed", "Regions that are summed in an overflow row."},
         meter->n_overflowed},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        put(out, &own[i].family, NULL, NULL, own[i].value);
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        g_autofree char *cause = label("cause", cb_loss_name(loss));
        put(out, &losses, cause, NULL, meter->health.losses[loss]);
    }
    put(out, &version, "version=\"" CALI_BPF_VERSION "\"", NULL, 1);
}

GString *cb_exposition(const CbMeter *meter, const GArray *bounds)
{
    Out out = {g_string_new(NULL), NULL};
    put_regions(&out, meter->regions, bounds);
    put_health(&out, meter);
    return out.text;
}

/* ---- This process ---- */

static void put_own(GString *text, const char *name, const char *type, const char *help,
                    double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n%s %s\n", name, help, name, type,
                           name, g_ascii_formatd(digits, sizeof digits, "%.15g", value));
}

void cb_append_process_metrics(GString *text, gint64 start_time_us)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    put_own(text, "process_cpu_seconds_total", "counter", "The profiler's own CPU time.",
            (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    put_own(text, "process_start_time_seconds", "gauge", "When the profiler started, since 1970.",
            (double)start_time_us / G_USEC_PER_SEC);

    g_autofree char *sizes = NULL;
    char *resident = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        return;
    g_ascii_strtoull(sizes, &resident, 10);
    put_own(text, "process_resident_memory_bytes", "gauge",
            "The profiler's resident size, with the kernel's tables that it maps.",
            g_ascii_strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE));
}
