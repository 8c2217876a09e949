/* usage: page-recordings [paths N]
 * Writes made-up recordings into the working directory: those of the page's tests, or one of N call
 * paths for its benchmark. */
#include "tests/unit/attributes/tracing.h"
#include "tests/unit/delays/jobs.h"
#include "tests/unit/views/examples.h"

#include <stdlib.h>

/* Visits of these lengths, which take all of the region's time. */
static CbMetrics *add_visits(CbProfile *profile, const CbThread *thread, const char *path,
                             guint count, uint64_t each_ns)
{
    CbMetrics *row = cb_profile_row(profile, thread, make_path(profile, path));
    row->threads = 1;
    row->count += count;
    row->self_ns += count * each_ns;
    for (guint i = 0; i < count; i++)
        cb_stats_add(&row->visits, each_ns);
    return row;
}

static void set_split(CbMetrics *row, uint64_t user_ms, uint64_t system_ms, uint64_t blocked_ms)
{
    set_counter(row, CB_METRIC_CPU_NS, (user_ms + system_ms) * MS);
    set_counter(row, CB_METRIC_USER_TICKS, user_ms);
    set_counter(row, CB_METRIC_SYSTEM_TICKS, system_ms);
    set_counter(row, CB_METRIC_BLOCKED_NS, blocked_ms * MS);
    set_counter(row, CB_METRIC_RUNQUEUE_NS, row->self_ns - (user_ms + system_ms + blocked_ms) * MS);
}

/* Rank r has a thread that works 900 + 100 r ms in a loop, and one that works 300 ms there. */
static void save_rank(int rank)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "command", "./job");
    cb_profile_set_text(profile, "kernel", "6.1.0");
    cb_profile_health(profile)->losses[CB_LOSS_PATHS] = 7;
    const CbProcess *process = cb_profile_add_process(
        profile, &(CbProcess){100 + rank, 1, "job", .has_rank = TRUE, .rank = rank});
    const CbThread *first =
        cb_profile_add_thread(profile, &(CbThread){process, 100 + rank, 1, "boss", NULL, 0});
    const CbThread *second =
        cb_profile_add_thread(profile, &(CbThread){process, 200 + rank, 1, "help", NULL, 0});

    CbMetrics *loop = add_row(profile, first, "steps", 1, 10 * MS);
    set_split(loop, 0, 0, 10);
    for (int i = 0; i < 4; i++) {
        cb_stats_add(&loop->iterations, (i + 1) * (90 * MS));
        cb_series_add(&loop->series, i, (i + 1) * (90 * MS));
    }
    add_visits(profile, first, "steps/work", 90, 1 * MS);
    add_visits(profile, first, "steps/work", 8 + rank, 100 * MS);
    set_split(add_visits(profile, first, "steps/work", 10, 1 * MS), 400, 100, 150);
    set_split(add_visits(profile, second, "steps/work", 3, 100 * MS), 240, 60, 0);
    g_autofree char *file = g_strdup_printf("rank%d.cali", rank);
    save_profile(profile, file);
}

/* Each run takes a little longer than the last, so that there is noise to test against. */
static void save_run(const char *side, int run)
{
    const gboolean is_new = g_str_equal(side, "new");
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "kernel", is_new ? "6.12" : "6.1");
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    add_row(profile, thread, "main", 1, 10 * MS);
    add_row(profile, thread, "main/worse", 5, ((is_new ? 599 : 399) + run) * MS);
    add_row(profile, thread, "main/better", 5, ((is_new ? 239 : 299) + run) * MS);
    add_row(profile, thread, "main/noisy", 12345678901, ((is_new ? 160 : 150) + 50 * run) * MS);
    add_row(profile, thread, is_new ? "main/fresh" : "main/<b>stale", 1, 100 * MS);
    g_mkdir_with_parents(side, 0700);
    g_autofree char *file = g_strdup_printf("%s/%d.cali", side, run);
    save_profile(profile, file);
}

static void save_trace(const char *file, int n_iterations)
{
    Tracing tracing = start_tracing(file);
    trace_example(&tracing, n_iterations);
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 70, 70);
    add_row(profile, thread, "main", 1, 3 * STEP_NS);
    add_row(profile, thread, "main/initialization", 1, STEP_NS);
    add_row(profile, thread, "main/mainloop", 1, (2 * n_iterations + 1) * STEP_NS);
    stop_tracing(&tracing, profile);
}

/* One region, which is still open at the end, and a thread, global and note, with this name. */
static void save_named_trace(const char *file, const char *name)
{
    Tracing tracing = start_tracing(file);
    on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, 0, text(name));
    on_stack(&tracing, CB_TRACE_BEGIN, tracing.region, 1, text("inner"));
    on_stack(&tracing, CB_TRACE_END, tracing.region, 1, text("inner"));
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_global(profile, name, CB_TYPE_STRING, text(name));
    cb_profile_add_note(profile, name);
    const CbPath *path = cb_profile_path(profile, NULL, CB_KIND_REGION, name);
    for (int tid = 70; tid < 72; tid++) {
        CbMetrics *row = cb_profile_row(profile, add_thread(profile, name, 70, tid), path);
        *row = (CbMetrics){.count = 1, .self_ns = 900 * MS};
        set_split(row, 100, 0, 0);
    }
    stop_tracing(&tracing, profile);
}

/* Region i lies in region (i - 1) / fan, and each has a name, counters and a histogram of its own.
 */
static void save_paths(const char *file, guint n_paths, guint fan)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    g_autofree const CbPath **paths = g_new(const CbPath *, n_paths);
    for (guint i = 0; i < n_paths; i++) {
        g_autofree char *name = g_strdup_printf("solver::stage_%u()", i);
        paths[i] =
            cb_profile_path(profile, i > 0 ? paths[(i - 1) / fan] : NULL, CB_KIND_REGION, name);
        CbMetrics *row = cb_profile_row(profile, thread, paths[i]);
        *row = (CbMetrics){.count = 8, .threads = 1};
        for (uint64_t visit = 1; visit <= row->count; visit++)
            cb_stats_add(&row->visits, visit * (MS + i));
        row->self_ns = row->visits.sum_ns;
        set_split(row, 20, 4, 6);
        set_counter(row, CB_METRIC_CONTEXT_SWITCHES, i % 100);
        set_counter(row, CB_METRIC_PAGE_FAULTS, i % 1000);
    }
    save_profile(profile, file);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        save_paths("paths.cali", (guint)strtoul(argv[2], NULL, 10), 10);
        return 0;
    }
    const char *hostile = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>"
                          "&amp;\"'${x}\n\xe2\x80\xae\xff\xc3\xa9";
    save_example("example.cali", WITH_BOTH);
    save_example("samples.cali", WITH_SAMPLES);
    save_example("empty.cali", 0);
    save_named("hostile.cali", hostile);
    save_named_trace("hostile-trace.cali", hostile);
    for (int rank = 0; rank < 20; rank++)
        save_rank(rank);
    for (int run = 0; run < 3; run++) {
        save_run("old", run);
        save_run("new", run);
    }
    save_late_job("late", "flux", 2, CB_BLOCKED);
    save_late_job("hostile-job", hostile, IN_TURN, CB_ON_A_CPU);
    save_trace("trace.cali", 3);
    save_trace("long-trace.cali", 110000);
    save_paths("wide.cali", 3000, 3000);
    save_paths("deep.cali", 1000, 1);
    return 0;
}
