#include "tools/analysis/warnings.h"

#include "loader/base/text.h"
#include "tools/analysis/teams.h"

#include <string.h>

#define INCOMPLETE "The recording is incomplete: "
#define MAX_MISMATCHES_TOLD 5
#define MAX_TINY_TOLD 3
#define MAX_NAME_CHARACTERS 80
/* A region is worth a warning only if its marks cost this much, and 1% of all the time. */
#define MIN_TINY_OVERHEAD_NS 1000000
/* Overhead is shared out by marks, so with fewer visits one wait or flush would pass for their
 * cost. */
#define MIN_TINY_VISITS 1000

/* Where the way of recording gives a loss another cause, or has tried the cure. The first fits. */
static const struct {
    CbLoss loss;
    const char *meta_key, *meta_text;
    const char *cause_and_cure;
} special_causes[] = {
    {CB_LOSS_RING, "collector", "in-process",
     "lost to signal handlers that interrupted another mark; mark less in handlers, and do not "
     "jump out of them"},
    {CB_LOSS_RING, "marks", "direct", "overwritten or unreadable in a thread's ring"},
    {CB_LOSS_TRACE, "collector", "in-process",
     "dropped from the trace, so only a report's totals have them all; its writer stood still, so "
     "look at the disk"},
    {CB_LOSS_SAMPLES, "collector", "in-process",
     "dropped because the profiler fell behind, or was busy with their threads; sample less often"},
    {CB_LOSS_SAMPLES, "unwind", "dwarf",
     "dropped because the profiler fell behind; record with --unwind fp, which copies less"},
    {CB_LOSS_SAMPLES, "sample_event", CB_SAMPLE_OFF_CPU,
     "dropped because the profiler fell behind the waits; record fewer processes at once"},
    {CB_LOSS_SAMPLE_CALLERS, "unwind", "dwarf",
     "outer callers beyond the part of the stack that is copied, so inclusive shares are too "
     "small; build with -fno-omit-frame-pointer"},
};

G_GNUC_PRINTF(2, 3) static void warn(GPtrArray *warnings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *sentence = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(warnings, cb_text_for_terminal(sentence));
}

static char *quote(const char *name)
{
    g_autofree char *safe = cb_text_for_terminal(name ? name : "");
    g_autofree char *shown = cb_text_shorten(safe, MAX_NAME_CHARACTERS);
    return g_strconcat("\"", shown, "\"", NULL);
}

static gboolean meta_is(const CbProfile *profile, const char *key, const char *text)
{
    return g_strcmp0(cb_profile_text(profile, key), text) == 0;
}

static char *explain(const CbProfile *profile, CbLoss loss)
{
    for (size_t i = 0; i < G_N_ELEMENTS(special_causes); i++)
        if (special_causes[i].loss == loss &&
            meta_is(profile, special_causes[i].meta_key, special_causes[i].meta_text))
            return g_strdup(special_causes[i].cause_and_cure);
    const char *text = cb_loss_table[loss].cause_and_cure;
    /* To start the program ourselves is no cure if we did. */
    const char *cure = strstr(text, "; start ");
    const gboolean started = meta_is(profile, "mode", "run") || meta_is(profile, "mode", "bench");
    return g_strndup(text, cure && started ? (size_t)(cure - text) : strlen(text));
}

char *cb_loss_warning(const CbProfile *profile, CbLoss loss)
{
    const uint64_t n_lost = cb_profile_contents(profile)->health.losses[loss];
    g_autofree char *count = cb_format_count(n_lost);
    g_autofree char *why = explain(profile, loss);
    return g_strdup_printf("%s %s %s.", count,
                           n_lost == 1 ? cb_loss_table[loss].one : cb_loss_table[loss].many, why);
}

static void tell_losses(GPtrArray *warnings, const CbProfile *profile)
{
    const CbHealth *health = &cb_profile_contents(profile)->health;
    if (health->truncated)
        warn(warnings, INCOMPLETE "a file was cut short, and only its whole records are shown.");
    else if (!health->complete)
        warn(warnings,
             INCOMPLETE "it is a checkpoint of a profiler that was still running, or "
                        "was killed%s.",
             meta_is(profile, "mode", "self") ? ", or whose program called _exit or exec" : "");
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        if (health->losses[loss] == 0)
            continue;
        g_autofree char *sentence = cb_loss_warning(profile, loss);
        warn(warnings, "%s%s", loss == cb_health_first_shortfall(health) ? INCOMPLETE : "",
             sentence);
    }
}

static void tell_mismatches(GPtrArray *warnings, const CbContents *contents)
{
    uint64_t told = 0;
    for (guint i = 0; i < MIN(contents->mismatches->len, MAX_MISMATCHES_TOLD); i++) {
        const CbMismatch *mismatch = contents->mismatches->pdata[i];
        g_autofree char *ended = quote(mismatch->ended);
        g_autofree char *open = mismatch->open ? quote(mismatch->open) : g_strdup("no region");
        g_autofree char *times = cb_format_count_of(mismatch->count, "time", "times");
        warn(warnings, "Mismatched end: %s was ended while %s was open (%s); look for %s.", ended,
             open, times, mismatch->open ? "a missing or misplaced end" : "an end without a begin");
        told += mismatch->count;
    }
    if (contents->health.mismatched_ends > told) {
        g_autofree char *count = cb_format_count(contents->health.mismatched_ends - told);
        warn(warnings, "%s: %s.", told > 0 ? "Other mismatched ends" : "Mismatched ends", count);
    }
}

/* All the paths that end in one name, since --exclude goes by name. */
typedef struct {
    const char *name;
    uint64_t count;
    uint64_t inclusive_ns;
    uint64_t overhead_ns;
    gboolean untimed;
} Cost;

static int compare_costs(gconstpointer left, gconstpointer right)
{
    const Cost *a = left;
    const Cost *b = right;
    if (a->overhead_ns != b->overhead_ns)
        return a->overhead_ns > b->overhead_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The shell word that matches only this name. */
static char *exclude_pattern(const char *name)
{
    g_autofree char *safe = cb_text_for_terminal(name);
    if (strcmp(safe, name) != 0 || strlen(name) > MAX_NAME_CHARACTERS || strpbrk(name, "*?[\\"))
        return g_strdup("GLOB");
    return g_shell_quote(name);
}

static char *cure_for_tiny(const CbProfile *profile, const char *name)
{
    /* In these two cases, a region that is excluded by its name costs as much as any. */
    if (meta_is(profile, "collector", "in-process"))
        return g_strdup("mark the loop around it instead");
    if (meta_is(profile, "probe_names", "arguments"))
        return g_strdup("use --sample in place of its probes");
    g_autofree char *pattern = exclude_pattern(name);
    return g_strconcat("leave it out with --exclude ", pattern, NULL);
}

static void tell_tiny_regions(GPtrArray *warnings, const CbProfile *profile, const GArray *regions)
{
    uint64_t total_ns = 0, overhead_ns = 0;
    for (guint i = 0; i < regions->len; i++) {
        const CbMetrics *metrics = g_array_index(regions, CbRegionMetrics, i).metrics;
        total_ns += metrics->self_ns;
        overhead_ns += metrics->overhead_ns;
    }
    if (overhead_ns < MIN_TINY_OVERHEAD_NS)
        return;
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < regions->len; i++) {
        const CbRegionMetrics *row = &g_array_index(regions, CbRegionMetrics, i);
        /* Left out, an adapter's calls and waits would pass for work. */
        if (row->path->kind == CB_KIND_OVERFLOW || cb_path_is_mpi(row->path) ||
            cb_path_is_openmp_parallel(row->path) || cb_path_is_openmp_wait(row->path))
            continue;
        Cost *cost = g_hash_table_lookup(by_name, row->path->name);
        if (!cost) {
            cost = g_new0(Cost, 1);
            cost->name = row->path->name;
            g_hash_table_insert(by_name, (gpointer)cost->name, cost);
        }
        /* Visits whose ends were skipped have no time, and are not short for that. */
        if (row->metrics->self_ns || row->metrics->visits.count || row->metrics->iterations.count ||
            row->metrics->unknown)
            cost->count += row->metrics->count + row->metrics->iterations.count;
        cost->inclusive_ns += MAX(MAX(row->metrics->visits.sum_ns, row->metrics->iterations.sum_ns),
                                  row->metrics->self_ns);
        cost->overhead_ns += row->metrics->overhead_ns;
        cost->untimed |= (row->metrics->unknown & CB_UNKNOWN_INCLUSIVE) != 0;
    }

    g_autoptr(GList) costs = g_list_sort(g_hash_table_get_values(by_name), compare_costs);
    int told = 0;
    for (const GList *item = costs; item && told < MAX_TINY_TOLD; item = item->next) {
        const Cost *cost = item->data;
        if (cost->count < MIN_TINY_VISITS || cost->overhead_ns < cost->inclusive_ns ||
            cost->overhead_ns < MAX(MIN_TINY_OVERHEAD_NS, total_ns / 100))
            continue;
        g_autofree char *name = quote(cost->name);
        g_autofree char *visit = cb_format_duration(cost->inclusive_ns / cost->count);
        g_autofree char *marks = cb_format_duration(cost->overhead_ns / cost->count);
        g_autofree char *all = cb_format_duration(cost->overhead_ns);
        g_autofree char *cure = cure_for_tiny(profile, cost->name);
        g_autofree char *takes =
            cost->untimed ? g_strdup(":") : g_strdup_printf(" well: it takes %s and", visit);
        warn(warnings, "%s is too short to time%s its marks cost %s, an overhead of %s in all; %s.",
             name, takes, marks, all, cure);
        told++;
    }
}

/* A program that profiles itself has no command line of ours. */
static void tell_whose_options(GPtrArray *warnings, const CbProfile *profile)
{
    gboolean named = FALSE;
    for (guint i = 0; i < warnings->len; i++)
        named |= strstr(warnings->pdata[i], "--") != NULL;
    if (named && meta_is(profile, "mode", "self"))
        warn(warnings, "Those options are for `cali-bpf run`. A recipe in CALI_CONFIG has "
                       "group_by, but its region filters save no time or room.");
}

static uint64_t count_samples(const CbContents *contents)
{
    uint64_t count = 0;
    for (guint i = 0; i < contents->samples->len; i++)
        count += ((const CbSample *)contents->samples->pdata[i])->count;
    return count;
}

static char *format_amount(uint64_t n_marks, uint64_t n_samples)
{
    g_autofree char *marks = cb_format_count_of(n_marks, "mark", "marks");
    g_autofree char *samples = cb_format_count_of(n_samples, "sample", "samples");
    if (n_samples && n_marks)
        return g_strconcat(marks, " and ", samples, NULL);
    return g_strdup(n_samples ? samples : marks);
}

char *cb_profile_amount(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    return format_amount(contents->health.marks, count_samples(contents));
}

static void tell_health(GPtrArray *warnings, const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    tell_losses(warnings, profile);
    tell_mismatches(warnings, contents);
    for (guint i = 0; i < contents->notes->len; i++)
        warn(warnings, "%s", (const char *)contents->notes->pdata[i]);
}

char *cb_adapter_suggestion(const CbProfile *profile)
{
    const char *unused = cb_profile_text(profile, CB_META_UNUSED_ADAPTERS);
    /* A recipe hooks MPI_Init in any case, to reduce the ranks. */
    const gboolean is_hooked = (meta_is(profile, CB_META_RANK_SOURCE, "mpi") ||
                                cb_profile_meta(profile, CB_META_REDUCED)) &&
                               meta_is(profile, "mode", "self");
    const gboolean mpi = (unused && strstr(unused, "mpi")) ||
                         (is_hooked && !cb_profile_has_path(profile, cb_path_is_mpi)),
                   openmp = unused && strstr(unused, "openmp");
    if (!mpi && !openmp)
        return NULL;
    const char *list = !openmp ? "mpi" : mpi ? "mpi,openmp" : "openmp";
    g_autofree char *how =
        meta_is(profile, "mode", "attach")
            ? g_strdup_printf("start it with the variables of `cali-bpf env --with %s`", list)
        : meta_is(profile, "mode", "self") && !openmp
            ? g_strdup("add profile.mpi to the recipe")
            : g_strconcat("record with --with ", list, NULL);
    return g_strdup_printf("The program uses %s; to see who waits for whom, %s.",
                           !openmp ? "MPI"
                           : mpi   ? "MPI and OpenMP"
                                   : "OpenMP",
                           how);
}

GStrv cb_health_warnings(const CbProfile *profile)
{
    GPtrArray *warnings = g_ptr_array_new();
    tell_health(warnings, profile);
    tell_whose_options(warnings, profile);
    g_ptr_array_add(warnings, NULL);
    return (GStrv)g_ptr_array_free(warnings, FALSE);
}

/* Not for `--with all`, which asks for them only if there are any. */
static gboolean lacks_mpi_calls(const CbProfile *profile)
{
    if (!meta_is(profile, "with", "mpi") || !meta_is(profile, "mode", "run") ||
        !cb_profile_contents(profile)->health.complete || cb_profile_meta(profile, "include") ||
        cb_profile_meta(profile, "exclude") || cb_profile_meta(profile, "fatal_signal"))
        return FALSE;
    return !cb_profile_has_path(profile, cb_path_is_mpi);
}

static GStrv warn_of_sum(const CbProfile *profile, const CbRecordedSum *sum, gboolean only_faults)
{
    const CbHealth *health = &cb_profile_contents(profile)->health;
    GPtrArray *warnings = g_ptr_array_new();
    const gboolean empty =
        !sum->has_samples && sum->regions->len == 0 && !sum->has_counters_outside;
    const CbMeta *unsampled = sum->has_samples ? NULL : cb_profile_meta(profile, "sample_event");
    char *suggestion = empty ? cb_adapter_suggestion(profile) : NULL;
    const gboolean lacks_mpi = lacks_mpi_calls(profile);
    if (lacks_mpi)
        warn(warnings, "No MPI call was recorded. The program made none, or its MPI is unknown or "
                       "linked statically (`ldd` must list it), or its ranks ran on other nodes "
                       "(put `cali-bpf run` after the launcher).");
    if (empty && health->uncounted && !health->truncated)
        warn(warnings, "The file holds no regions: no record has a value of a nested attribute.");
    else if (empty && cb_profile_meta(profile, "fatal_signal"))
        warn(warnings, "Nothing was recorded, and a signal has killed a process.");
    else if (empty && (health->losses[CB_LOSS_EMULATED] || health->losses[CB_LOSS_NO_COUNTER]))
        warn(warnings, "Nothing was recorded.");
    else if (unsampled && g_strcmp0(unsampled->text, CB_SAMPLE_OFF_CPU) == 0)
        warn(warnings, "No wait was seen: the program never blocked.");
    else if (unsampled)
        warn(warnings,
             "No sample was taken: the program was idle, or ran too briefly for the "
             "rate; %s.",
             cb_profile_meta(profile, "sample_period") ? "lower --sample-period"
                                                       : "raise --sample");
    else if (suggestion && !lacks_mpi)
        warn(warnings, "Nothing fired: no region was recorded.");
    else if (empty && !health->truncated && !lacks_mpi)
        warn(warnings, "Nothing fired: no region was recorded. The program may have been idle or "
                       "outside its marked code, its marks may be compiled away (`cali-bpf list` "
                       "shows them), or --include and --exclude may have left none.");
    if (suggestion)
        g_ptr_array_add(warnings, suggestion);
    if (!only_faults || warnings->len > 0 || !cb_health_is_complete(health) ||
        health->mismatched_ends > 0 || cb_profile_meta(profile, "fatal_signal"))
        tell_health(warnings, profile);
    tell_tiny_regions(warnings, profile, sum->regions);
    tell_whose_options(warnings, profile);
    if (health->overhead_ns > 0 && !only_faults) {
        g_autofree char *overhead = cb_format_duration(health->overhead_ns);
        g_autofree char *amount = format_amount(health->marks, sum->n_samples);
        const gboolean hooked = meta_is(profile, "collector", "bpf");
        warn(warnings, "Profiling overhead: %s, kept out of the regions' times. It covers %s%s.",
             overhead, amount, hooked ? ", and the hooks on switches, faults and ticks" : "");
    }
    g_ptr_array_add(warnings, NULL);
    return (GStrv)g_ptr_array_free(warnings, FALSE);
}

GStrv cb_summary_warnings(const CbProfile *profile, const CbRecordedSum *sum)
{
    return warn_of_sum(profile, sum, FALSE);
}

static GStrv warn_of_rows(const CbProfile *profile, gboolean only_faults)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(CbRegionMetrics));
    CbRecordedSum sum = {regions, FALSE, contents->samples->len > 0, count_samples(contents)};
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (row->path)
            g_array_append_vals(regions, &(CbRegionMetrics){row->path, &row->metrics}, 1);
        else
            sum.has_counters_outside |= row->metrics.counters.n > 0;
    }
    return warn_of_sum(profile, &sum, only_faults);
}

GStrv cb_profile_warnings(const CbProfile *profile)
{
    return warn_of_rows(profile, FALSE);
}

GStrv cb_profile_faults(const CbProfile *profile)
{
    return warn_of_rows(profile, TRUE);
}

void cb_warnings_add(GPtrArray *warnings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}
