#include "tools/analysis/coverage.h"

#include "loader/base/keys.h"
#include "loader/base/text.h"
#include "loader/model/profile.h"

#include <string.h>

/* Each table goes from an interned name to the number of files that have it. */
struct CbCoverage {
    guint n_files;
    GHashTable *sources;
    GHashTable *events;
    GHashTable *missing;
};

CbCoverage *cb_coverage_new(void)
{
    CbCoverage *coverage = g_new(CbCoverage, 1);
    *coverage = (CbCoverage){0, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                             g_hash_table_new(NULL, NULL)};
    return coverage;
}

void cb_coverage_free(CbCoverage *coverage)
{
    g_hash_table_unref(coverage->sources);
    g_hash_table_unref(coverage->events);
    g_hash_table_unref(coverage->missing);
    g_free(coverage);
}

/* What --counters calls the measurement that gives this counter. */
static const char *source_of(const CbCounter *counter)
{
    const CbMetric *metric = counter->metric;
    return g_intern_string(metric->source  ? metric->source
                           : metric->label ? cb_counter_member(counter)
                                           : counter->name);
}

static guint count_of(GHashTable *counts, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));
}

static void count(GHashTable *counts, const char *name)
{
    g_hash_table_insert(counts, (gpointer)name, GUINT_TO_POINTER(count_of(counts, name) + 1));
}

static void add_counters(CbCoverage *coverage, const GPtrArray *rows)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const CbCounters *counters = &((const CbRow *)rows->pdata[i])->metrics.counters;
        for (uint32_t t = 0; t < counters->n; t++) {
            const CbCounter *counter = &counters->items[t];
            if (g_hash_table_add(names, (gpointer)counter->name) &&
                g_hash_table_add(sources, (gpointer)source_of(counter)))
                count(coverage->sources, source_of(counter));
        }
    }
}

void cb_coverage_add(CbCoverage *coverage, const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    /* An empty file adds no time either. */
    coverage->n_files += contents->rows->len > 0 || contents->samples->len > 0;
    add_counters(coverage, contents->rows);

    g_autoptr(GHashTable) events = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->samples->len; i++) {
        const char *event = ((const CbSample *)contents->samples->pdata[i])->event;
        if (g_hash_table_add(events, (gpointer)event))
            count(coverage->events, g_intern_string(event));
    }

    const char *missing = cb_profile_text(profile, "counters_missing");
    g_auto(GStrv) names = g_strsplit(missing ? missing : "", " ", -1);
    for (char **name = names; *name; name++)
        if (**name)
            count(coverage->missing, g_intern_string(*name));
}

/* Whether all the files have some counter of its source, such as any system call's. */
static gboolean all_have(const CbCoverage *coverage, const CbCounter *counter)
{
    return count_of(coverage->sources, source_of(counter)) >= MAX(coverage->n_files, 1);
}

void cb_counters_finish(CbCounters *counters, const CbCoverage *coverage)
{
    uint64_t totals[CB_N_METRICS] = {0};
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < counters->n; i++) {
        const CbCounter counter = counters->items[i];
        if (all_have(coverage, &counter)) {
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
        if (all_have(coverage, &total))
            cb_counters_put(counters, &total);
    }
}

static GPtrArray *names_below(GHashTable *counts, guint limit)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iter;
    gpointer name = NULL;
    for (g_hash_table_iter_init(&iter, counts); g_hash_table_iter_next(&iter, &name, NULL);)
        if (count_of(counts, name) < limit)
            g_ptr_array_add(names, name);
    g_ptr_array_sort(names, cb_compare_texts);
    return names;
}

GPtrArray *cb_coverage_events(const CbCoverage *coverage)
{
    return names_below(coverage->events, G_MAXUINT);
}

GPtrArray *cb_coverage_missing(const CbCoverage *coverage)
{
    return names_below(coverage->missing, G_MAXUINT);
}

char *cb_names_to_text(const GPtrArray *names)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", (const char *)names->pdata[i]);
    return cb_text_for_terminal(text->str);
}

static void warn_of(GPtrArray *warnings, const char *before, GHashTable *counts, guint limit,
                    const char *after)
{
    g_autoptr(GPtrArray) names = names_below(counts, limit);
    g_autofree char *list = cb_names_to_text(names);
    g_autofree char *sentence = g_strconcat(before, list, after, NULL);
    if (names->len > 0)
        g_ptr_array_add(warnings, g_strdup(sentence));
}

void cb_coverage_add_warnings(const CbCoverage *coverage, GPtrArray *warnings)
{
    warn_of(warnings, "Missing counters, which the machine could not count: ", coverage->missing,
            G_MAXUINT, ".");
    warn_of(warnings,
            "Left out, since only some of the recordings measured them: ", coverage->sources,
            coverage->n_files, "; report those recordings by themselves.");
    warn_of(warnings, "Only some of the recordings have samples of ", coverage->events,
            coverage->n_files, ".");
}
