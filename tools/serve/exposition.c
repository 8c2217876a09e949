#include "tools/serve/exposition.h"

#include "loader/base/error.h"
#include "tools/analysis/costs.h"
#include "tools/serve/labels.h"

#include <inttypes.h>
#include <string.h>

#define PREFIX "cali_bpf_"
#define FIRST_OCTAVE 10 /* a microsecond */
#define LAST_OCTAVE 35  /* half a minute */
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
    for (uint32_t octave = FIRST_OCTAVE; !list && octave <= LAST_OCTAVE; octave++)
        g_array_append_vals(bounds, &(uint32_t){octave * CB_STEPS_PER_OCTAVE}, 1);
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
    const Family *announced;
} Out;

static gboolean is_in_seconds(const Family *family)
{
    return strstr(family->name, "_seconds") != NULL;
}

static void announce(Out *out, const Family *family, const char *type)
{
    if (out->announced != family)
        g_string_append_printf(out->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n",
                               family->name, family->help, family->name, type);
    out->announced = family;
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

enum {
    CALLS = CB_N_COUNTERS,
    OPEN,
    SELF,
    INCLUSIVE,
    ITERATIONS,
};

static const struct {
    Family family;
    int what; /* one of those, or a CbCounter */
} numbers[] = {
    {{"region_calls_total", "Visits that have ended."}, CALLS},
    {{"region_open", "Visits that are going on."}, OPEN},
    {{"region_inclusive_seconds_total",
      "Time in the region and those below it, summed over threads."},
     INCLUSIVE},
    {{"region_self_seconds_total", "Time in the region and in none below it, summed over threads."},
     SELF},
    {{"region_cpu_seconds_total", "Self time on a CPU."}, CB_COUNTER_CPU_NS},
    {{"region_blocked_seconds_total", "Self time asleep."}, CB_COUNTER_BLOCKED_NS},
    {{"region_runqueue_seconds_total", "Self time waiting for a CPU."}, CB_COUNTER_RUNQUEUE_NS},
    {{"region_context_switches_total", "Context switches."}, CB_COUNTER_CONTEXT_SWITCHES},
    {{"region_page_faults_total", "Page faults."}, CB_COUNTER_PAGE_FAULTS},
    {{"region_user_ticks_total", "Scheduler ticks in user mode."}, CB_COUNTER_USER_TICKS},
    {{"region_system_ticks_total", "Scheduler ticks in the kernel."}, CB_COUNTER_SYSTEM_TICKS},
    {{"loop_iterations_total", "Iterations that have ended."}, ITERATIONS},
};

static gboolean get_number(const CbRegionTotals *totals, int what, uint64_t *value)
{
    const CbMetrics *own = &totals->own;
    if (what < CB_N_COUNTERS) {
        *value = own->counters[what];
        return (own->measured & 1U << what) != 0;
    }
    const uint64_t values[] = {[CALLS] = own->count,
                               [OPEN] = own->open,
                               [SELF] = own->self_ns,
                               [INCLUSIVE] = totals->inclusive_ns,
                               [ITERATIONS] = own->iterations.count};
    *value = values[what];
    return what != ITERATIONS || *value > 0;
}

static const struct {
    Family family;
    const char *tally;
    const char *label; /* for the rest of the tally's name; NULL if `tally` is all of it */
} tallies[] = {
    {{"region_events_estimated_total",
      "The part of the events that is an estimate, for the time that the counter was shared."},
     CB_TALLY_ESTIMATED,
     "event"},
    {{"region_clock_seconds_total", "The events of --counters that are times."},
     CB_TALLY_COUNTER,
     "event"},
    {{"region_events_total", "Events of --counters."}, CB_TALLY_COUNTER, "event"},
    {{"region_syscalls_total", "System calls."}, CB_TALLY_SYSCALL_COUNT, "syscall"},
    {{"region_syscall_seconds_total", "Time in system calls."}, CB_TALLY_SYSCALL_NS, "syscall"},
    {{"region_reads_total", "Calls that read."}, CB_TALLY_READS, NULL},
    {{"region_writes_total", "Calls that wrote."}, CB_TALLY_WRITES, NULL},
    {{"region_read_bytes_total", "Bytes read."}, CB_TALLY_BYTES_READ, NULL},
    {{"region_written_bytes_total", "Bytes written."}, CB_TALLY_BYTES_WRITTEN, NULL},
    {{"region_max_resident_bytes", "The largest resident size of a process in the region."},
     CB_TALLY_MAX_RSS,
     NULL},
};

/* A family has one unit, and some events are in nanoseconds. */
static gboolean fits(size_t kind, const char *name)
{
    if (!tallies[kind].label)
        return g_str_equal(name, tallies[kind].tally);
    if (!g_str_has_prefix(name, tallies[kind].tally))
        return FALSE;
    const char *rest = name + strlen(tallies[kind].tally);
    return !g_str_equal(tallies[kind].label, "event") ||
           (!strchr(rest, '#') &&
            is_in_seconds(&tallies[kind].family) == (cb_event_unit(rest) == CB_UNIT_NS));
}

/* The first that fits. */
static size_t kind_of_tally(const char *name)
{
    size_t kind = 0;
    while (kind < G_N_ELEMENTS(tallies) && !fits(kind, name))
        kind++;
    return kind;
}

static void put_tallies(Out *out, size_t kind, const CbRegionTotals *totals)
{
    for (uint32_t i = 0; i < totals->own.tallies.n; i++) {
        const CbTally *tally = &totals->own.tallies.items[i];
        if (kind_of_tally(tally->name) != kind)
            continue;
        g_autofree char *more =
            tallies[kind].label
                ? label(tallies[kind].label, tally->name + strlen(tallies[kind].tally))
                : NULL;
        put(out, &tallies[kind].family, totals->labels, more, tally->value);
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
    static const Family visits = {
        "region_duration_seconds",
        "Inclusive times of the visits that were seen from begin to end."};
    static const Family iterations = {"loop_iteration_duration_seconds", "Times of iterations."};
    CbRegionTotals *const *all = (CbRegionTotals *const *)regions->pdata;
    uint64_t value;
    for (size_t n = 0; n < G_N_ELEMENTS(numbers); n++)
        for (guint i = 0; i < regions->len; i++)
            if (get_number(all[i], numbers[n].what, &value))
                put(out, &numbers[n].family, all[i]->labels, NULL, value);
    for (size_t kind = 0; kind < G_N_ELEMENTS(tallies); kind++)
        for (guint i = 0; i < regions->len; i++)
            put_tallies(out, kind, all[i]);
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
