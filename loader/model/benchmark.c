#include "loader/model/benchmark.h"

#include "loader/base/error.h"
#include "loader/base/text.h"

static uint64_t figure(const CbCounters *figures, const char *name)
{
    uint64_t value = 0;
    cb_counters_get(figures, name, &value);
    return value;
}

void cb_runs_add(CbProfile *benchmark, uint32_t number, CbProfile *run, const CbCounters *figures)
{
    const CbContents *contents = cb_profile_contents(run);
    for (guint i = 0; i < contents->processes->len; i++)
        ((CbProcess *)contents->processes->pdata[i])->run = number;
    cb_profile_append(benchmark, run);

    const CbProcess *process =
        cb_profile_add_process(benchmark, &(CbProcess){.merged = 1, .run = number});
    const CbThread *thread =
        cb_profile_add_thread(benchmark, &(CbThread){.process = process, .merged = 1});
    CbMetrics *row = cb_profile_row(benchmark, thread, NULL);
    row->unknown = CB_UNKNOWN_OPEN | CB_UNKNOWN_THREADS | CB_UNKNOWN_TIME | CB_UNKNOWN_OVERHEAD;
    cb_counters_merge(&row->counters, figures);
    if (!contents->health.uncounted) {
        cb_counters_add(&row->counters, CB_RUN_MARKS, contents->health.marks);
        cb_counters_add(&row->counters, CB_RUN_OVERHEAD, contents->health.overhead_ns);
    }
}

static gboolean has_figures(const CbRow *row)
{
    uint64_t elapsed_ns;
    return !row->path && cb_counters_get(&row->metrics.counters, CB_RUN_ELAPSED, &elapsed_ns);
}

GPtrArray *cb_runs_list(const CbProfile *profile, const char *file, GError **error)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    guint n_numbered = 0;
    for (guint i = 0; i < contents->processes->len; i++)
        n_numbered += ((const CbProcess *)contents->processes->pdata[i])->run != 0;
    if (n_numbered == 0)
        return g_steal_pointer(&runs);

    gboolean in_order = n_numbered == contents->processes->len;
    for (guint i = 0; i < contents->rows->len && in_order; i++) {
        const CbRow *row = contents->rows->pdata[i];
        in_order = row->thread->process->run == runs->len + 1;
        if (has_figures(row))
            g_ptr_array_add(runs, (gpointer)&row->metrics.counters);
    }
    if (!in_order)
        cb_fail(error,
                "%s is a benchmark that was edited, or joined with another recording, so its runs "
                "cannot be told apart; use the files as they were written",
                file);
    else if (runs->len == 0)
        cb_fail(error, "%s is a benchmark that was cut short within its first run", file);
    else
        return g_steal_pointer(&runs);
    return NULL;
}

static int compare_elapsed(gconstpointer left, gconstpointer right)
{
    const uint64_t a = figure(*(const CbCounters *const *)left, CB_RUN_ELAPSED);
    const uint64_t b = figure(*(const CbCounters *const *)right, CB_RUN_ELAPSED);
    return (a > b) - (a < b);
}

static gboolean is_kept(const CbProcess *process, const void *run_process)
{
    return process != run_process && process->run == ((const CbProcess *)run_process)->run;
}

static const CbProcess *process_with(const CbProfile *profile, const CbCounters *figures)
{
    CbRow **row = (CbRow **)cb_profile_contents(profile)->rows->pdata;
    while (&(*row)->metrics.counters != figures)
        row++;
    return (*row)->thread->process;
}

CbProfile *cb_runs_choose(CbProfile *profile, const char *file, GError **error)
{
    g_autoptr(CbProfile) all = profile;
    g_autoptr(GPtrArray) runs = cb_runs_list(all, file, error);
    if (!runs || runs->len == 0)
        return runs ? g_steal_pointer(&all) : NULL;
    g_ptr_array_sort(runs, compare_elapsed);
    const CbCounters *median = runs->pdata[(runs->len - 1) / 2];
    const CbProcess *process = process_with(all, median);

    CbProfile *chosen = cb_profile_new();
    g_autofree char *fastest = cb_format_duration(figure(runs->pdata[0], CB_RUN_ELAPSED));
    g_autofree char *slowest =
        cb_format_duration(figure(runs->pdata[runs->len - 1], CB_RUN_ELAPSED));
    g_autofree char *note = g_strdup_printf(
        "This is run %" G_GUINT64_FORMAT
        " of a benchmark of %u, the median by elapsed time; they took from %s to %s. "
        "Any losses and mismatched ends are those of all runs.",
        process->run, runs->len, fastest, slowest);
    if (runs->len > 1)
        cb_profile_add_note(chosen, note);
    cb_profile_append_some(chosen, all, is_kept, process);
    const GPtrArray *processes = cb_profile_contents(chosen)->processes;
    for (guint i = 0; i < processes->len; i++)
        ((CbProcess *)processes->pdata[i])->run = 0;
    cb_profile_set_number(chosen, "run", process->run);
    cb_profile_set_number(chosen, "duration_ns", figure(median, CB_RUN_ELAPSED));
    cb_profile_health(chosen)->marks = figure(median, CB_RUN_MARKS);
    cb_profile_health(chosen)->overhead_ns = figure(median, CB_RUN_OVERHEAD);
    return chosen;
}
