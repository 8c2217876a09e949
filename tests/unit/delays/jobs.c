#include "tests/unit/delays/jobs.h"

#include "tests/unit/delays/simulation.h"
#include "tests/unit/tools/support.h"

#define NS_PER_MS UINT64_C(1000000)

static void describe_rank(CbProfile *profile, int rank, int size)
{
    cb_profile_set_text(profile, "command", "./app");
    cb_profile_health(profile)->complete = TRUE;
    if (size == 0)
        return;
    cb_profile_set_number(profile, "rank", (uint64_t)rank);
    cb_profile_set_number(profile, "world_size", (uint64_t)size);
    cb_profile_set_text(profile, CB_META_JOB, "job");
}

CbProfile *new_rank(int rank, int size)
{
    CbProfile *profile = new_profile();
    describe_rank(profile, rank, size);
    CbProcess *process = (CbProcess *)add_thread(profile, "app", 100 + rank, 100 + rank)->process;
    process->has_rank = size > 0;
    process->rank = rank;
    return profile;
}

static const CbPath *make_job_path(CbProfile *profile, const char *names)
{
    g_auto(GStrv) levels = g_strsplit(names, "/", -1);
    const CbPath *path = NULL;
    for (char **name = levels; *name; name++) {
        const char *attribute = g_str_has_prefix(*name, "MPI_")           ? "mpi.function"
                                : g_str_has_prefix(*name, "omp parallel") ? "omp.parallel"
                                : g_str_has_prefix(*name, "omp ")         ? "omp.sync"
                                                                          : NULL;
        path = attribute ? cb_profile_attribute_path(profile, path, attribute, *name)
                         : cb_profile_path(profile, path, CB_KIND_REGION, *name);
    }
    return path;
}

CbMetrics *add_time(CbProfile *profile, const char *names, uint64_t ms)
{
    const GPtrArray *threads = cb_profile_contents(profile)->threads;
    g_auto(GStrv) parts = g_strsplit(names, "|", 2);
    const gboolean has_origin = g_strv_length(parts) == 2;
    const CbRow like = {threads->pdata[threads->len - 1],
                        make_job_path(profile, has_origin ? parts[1] : names),
                        .origin = has_origin ? make_job_path(profile, parts[0]) : NULL};
    CbMetrics *row = cb_profile_row_like(profile, &like);
    row->count = like.path != NULL;
    row->threads = 1;
    row->self_ns = ms * NS_PER_MS;
    for (CbMetricId id = CB_FIRST_OS_METRIC; id < CB_N_FIXED_METRICS; id++)
        set_counter(row, id, id == CB_METRIC_CPU_NS ? row->self_ns : 0);
    return row;
}

CbMetrics *add_parallel(CbProfile *profile, const char *names, int n, const uint64_t *work_ms)
{
    uint64_t sum_ns = 0, most_ns = 0;
    for (int i = 0; i < n; i++) {
        sum_ns += work_ms[i] * NS_PER_MS;
        most_ns = MAX(most_ns, work_ms[i] * NS_PER_MS);
    }
    g_autofree char *barrier = g_strconcat(names, "/omp barrier", NULL);
    add_time(profile, barrier, most_ns / NS_PER_MS - work_ms[0]);
    CbMetrics *row = add_time(profile, names, work_ms[0]);
    cb_stats_add(&row->visits, most_ns);
    cb_metrics_add(row, CB_METRIC_OMP_THREADS, NULL, n);
    cb_metrics_add(row, CB_METRIC_OMP_TIME_NS, NULL, n * most_ns);
    cb_metrics_add(row, CB_METRIC_OMP_WORK_NS, NULL, sum_ns);
    cb_metrics_add(row, CB_METRIC_OMP_BUSIEST_NS, NULL, most_ns);
    cb_metrics_add(row, CB_METRIC_OMP_IMBALANCE_NS, NULL, most_ns - sum_ns / n);
    cb_metrics_add(row, CB_METRIC_OMP_BARRIER_NS, NULL, n * most_ns - sum_ns);
    return row;
}

void save_rank_as(CbProfile *profile, const char *name)
{
    const CbProcess *process = cb_profile_contents(profile)->processes->pdata[0];
    g_autofree char *file = g_strdup_printf("%s.%d.cali", name, (int)process->rank);
    save_profile(profile, file);
    cb_profile_free(profile);
}

void make_late_job(CbProfile *ranks[N_LATE_JOB_RANKS], const char *region, int late, CbState state)
{
    g_autoptr(Simulation) job = simulation_new(N_LATE_JOB_RANKS, 0, 1);
    for (int step = 0; step < 48; step++) {
        for (int rank = 0; rank < N_LATE_JOB_RANKS; rank++) {
            const gboolean is_late = rank == (late == IN_TURN ? step % N_LATE_JOB_RANKS : late);
            work(job, rank, "mesh", 10 * MS);
            work(job, rank, region, 10 * MS);
            spend(job, rank, region, is_late ? 20 * MS : 0, state);
            allreduce(job, rank, 0);
        }
    }
    simulate(job);
    for (int rank = 0; rank < N_LATE_JOB_RANKS; rank++) {
        ranks[rank] = cb_profile_new();
        cb_profile_append(ranks[rank], simulated_profile(job, rank));
        describe_rank(ranks[rank], rank, N_LATE_JOB_RANKS);
        cb_profile_set_text(ranks[rank], "with", "mpi");
    }
}

void save_late_job(const char *name, const char *region, int late, CbState state)
{
    CbProfile *ranks[N_LATE_JOB_RANKS];
    make_late_job(ranks, region, late, state);
    for (int rank = 0; rank < N_LATE_JOB_RANKS; rank++)
        save_rank_as(ranks[rank], name);
}
