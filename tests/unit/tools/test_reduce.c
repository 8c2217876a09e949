/* A reduced profile reads as the ranks' own profiles do, and does not grow with them. */
#include "tests/unit/tools/support.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"
#include "tools/session/output/launcher.h"

#define N_RANKS 75
#define SLOW_RANK 41

static CbProfile *make_rank(int rank, int n_ranks)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)rank);
    CbProfile *profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 100 + rank, 100 + rank);
    CbProcess *process = cb_profile_contents(profile)->processes->pdata[0];
    process->has_rank = TRUE;
    process->rank = rank;
    cb_profile_set_number(profile, "world_size", (uint64_t)n_ranks);
    cb_profile_set_number(profile, "duration_ns", 9000000000 + (uint64_t)rank);
    cb_profile_set_text(profile, "host", rank < 70 ? "one" : "two");
    cb_profile_health(profile)->marks = 10;
    cb_profile_health(profile)->losses[CB_LOSS_THREADS] = rank == 50;

    const uint64_t work_ns =
        rank == SLOW_RANK ? 5000000000 : (uint64_t)g_rand_int_range(random, 1000000000, 2000000000);
    add_row(profile, thread, "main", 1, (uint64_t)g_rand_int_range(random, 1000, 2000));
    CbMetrics *solve = add_row(profile, thread, "main/solve", 3, work_ns);
    cb_series_add(&solve->series, 0, work_ns);
    if (rank % 7 == 3)
        add_row(profile, thread, "main/solve/rare", 2, (uint64_t)g_rand_int_range(random, 1, 999));
    const CbPath *call = cb_profile_attribute_path(profile, make_path(profile, "main/solve"),
                                                   "mpi.function", "MPI_Barrier");
    *cb_profile_row(profile, thread, call) =
        (CbMetrics){.count = 3, .threads = 1, .self_ns = 6000000000 - work_ns};
    *cb_profile_row(profile, thread, NULL) = (CbMetrics){.threads = 1, .self_ns = 1000};
    cb_profile_add_sample(profile, &(CbSample){thread, make_path(profile, "main"),
                                               .event = CB_SAMPLE_CPU, .count = 2, .weight = 7,
                                               .stack = cb_profile_frame(
                                                   profile, NULL, &(CbFrame){.function = "f"})});
    return profile;
}

static GString *encode(const CbProfile *profile)
{
    GString *text = g_string_new(NULL);
    CbWriter *writer = cb_writer_new_text(text, 0);
    cb_profile_write(profile, writer);
    assert_true(cb_writer_finish(writer, NULL));
    return text;
}

/* With the first part of `split` ranks, or else in halves. */
static CbProfile *reduce(int first, int n, int n_ranks, int split)
{
    if (n > 1) {
        const int part = split ? split : n / 2;
        g_autoptr(CbProfile) rest = reduce(first + part, n - part, n_ranks, 0);
        g_autoptr(GString) text = encode(rest);
        return cb_reduce(reduce(first, part, n_ranks, 0),
                         cb_profile_parse("", text->str, text->len, NULL));
    }
    CbProfile *profile = make_rank(first, n_ranks);
    cb_reduce_begin(profile, first, (uint64_t)n_ranks);
    return profile;
}

static void save_both(int split)
{
    g_autoptr(CbProfile) reduced = reduce(0, N_RANKS, N_RANKS, split);
    assert_in_range(cb_profile_contents(reduced)->processes->len, 2, CB_WHOLE_RANKS + 1);
    save_profile(reduced, "job.cali");
    for (int rank = 0; rank < N_RANKS; rank++) {
        g_autoptr(CbProfile) own = make_rank(rank, N_RANKS);
        g_autofree char *name = g_strdup_printf("r%d.cali", rank);
        save_profile(own, name);
    }
}

static void assert_same(const char *format, const char *part)
{
    g_autofree char *of_ranks = g_strconcat("f='r*.cali'; ", format, NULL);
    g_autofree char *of_job = g_strconcat("f=job.cali; ", format, NULL);
    g_autofree char *expected = run(of_ranks, 0);
    assert_contains(expected, part);
    assert_text(run(of_job, 0), expected);
}

static void reads_as_the_ranks_own_files(void **state G_GNUC_UNUSED)
{
    for (const int *split = (const int[]){1, 64, 0}; *split; split++) {
        save_both(*split);
        assert_same("report --format csv $f", "rank_max_ns");
        assert_same("report --flat --format csv $f", "rank_max_ns");
        assert_same("report --mpi $f | sed -n '/^MPI took/,/^The recording/p'", "(67 more)");
        assert_same("report --efficiency --format json $f | jq -c '[.regions[] | .efficiency]'",
                    "load_balance");
        assert_same("report --format json $f | jq -c '[.totals | .ranks, .threads, .processes],"
                    " .health, (.meta | [.duration_ns, .host])'",
                    "[75,75,75]");
        assert_same("query -q 'SELECT sum(sample.count), sum(sample.weight) GROUP BY sample.event "
                    "FORMAT expand' $f",
                    "525");
    }
}

static void the_rank_to_mend_is_named(void **state G_GNUC_UNUSED)
{
    save_both(0);
    g_autofree char *split = run("report --by rank job.cali", 0);
    assert_contains(split, "Rank 41");
    assert_contains(split, " other ranks\n");
#if CALI_BPF_TEST_LUA
    assert_same("$0 advise $f | grep -o 'rank 41 took[^)]*is [0-9.]* .*s'", "the mean of 75 is");
#endif
    /* The page would show those that were kept as if they were all. */
#define SPREADS_OF(files) "$0 export -f html -o p.html " files "; grep -q 'ranks.:{.shown' p.html"
    g_free(run(SPREADS_OF("r*.cali"), 0));
    g_free(run(SPREADS_OF("job.cali"), 1));
}

#if CALI_BPF_TEST_LUA
static void advice_knows_a_job_on_several_hosts(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) job = reduce(0, N_RANKS, N_RANKS, 0);
    const GPtrArray *rows = cb_profile_contents(job)->rows;
    for (guint i = 0; i < rows->len; i++) {
        CbMetrics *row = &((CbRow *)rows->pdata[i])->metrics;
        set_counter(row, CB_METRIC_CPU_NS, 0);
        set_counter(row, CB_METRIC_RUNQUEUE_NS, row->self_ns);
    }
    cb_profile_set_number(job, "cpus", 2); /* of each host */
    save_profile(job, "job.cali");
    g_autofree char *advice = run("$0 advise job.cali", 0);
    assert_lacks(advice, "Broken rules");
    assert_contains(advice, "mpirun -n 75");
    assert_contains(advice, "Waiting for a CPU");
    assert_lacks(advice, "More threads than CPUs");
}
#endif

/* Which of one run's ranks is which of the other's is no longer known. */
static void what_cannot_be_exact_is_left_out(void **state G_GNUC_UNUSED)
{
    save_both(0);
    g_autofree char *twice = run("cp job.cali again.cali; report job.cali again.cali", 0);
    assert_lacks(twice, "Max/rank");
    assert_contains(twice, "75 ranks");
    assert_contains(twice, "were added up in the program");
}

static void save_rank_of_step(const char *name, int rank, uint64_t start_s)
{
    g_autoptr(CbProfile) profile = make_rank(rank, 2);
    cb_profile_set_number(profile, "rank", (uint64_t)rank);
    cb_profile_set_text(profile, CB_META_JOB, "shared");
    cb_profile_set_text(profile, CB_META_RANK_SOURCE, "mpi");
    cb_profile_set_number(profile, CB_META_RANK_START, start_s * G_USEC_PER_SEC);
    cb_profile_set_number(profile, CB_META_RANK_END, (start_s + 5) * G_USEC_PER_SEC);
    save_profile(profile, name);
}

static void other_jobs_files_are_left_out(void **state G_GNUC_UNUSED)
{
    save_rank_of_step("old1.cali", 1, 100);
    save_rank_of_step("new0.cali", 0, 110);
    save_rank_of_step("new1.cali", 1, 111);
    assert_says("report new0.cali old1.cali", 0, "other ranks: old1.cali;");
    assert_text(run("report new0.cali new1.cali 2>&1 | grep -c 'elapsed.* 2 ranks'", 0), "1\n");

    g_autoptr(CbProfile) reduced = reduce(0, 3, 3, 0);
    cb_profile_set_text(reduced, "start", "2020-01-01T00:00:00Z");
    save_profile(reduced, "job.cali");
    assert_says("report job.cali new0.cali new1.cali", 0, "other ranks: new0.cali");
}

/* Were they one, the slow rank of one job would make up for that of the other. */
static void ranks_of_two_jobs_are_not_compared(void **state G_GNUC_UNUSED)
{
    for (int rank = 0; rank < 2; rank++) {
        save_rank_of_step(rank ? "old1.cali" : "old0.cali", rank, 100);
        save_rank_of_step(rank ? "new1.cali" : "new0.cali", rank, 110);
    }
    static const char *const figures[][2] = {
        {"report $f", "Max/rank"},
        {"report --mpi $f", "Balance%"},
        {"report --format json $f", "\"rank_max_ns"},
        {"report --mpi --format json $f", "load_balance"},
        {"$0 export -f html -o page.html $f; cat page.html", "Parallel% is the share"}};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        g_autofree char *of_one = g_strconcat("f='new*.cali'; ", figures[i][0], NULL);
        g_autofree char *of_two = g_strconcat("f='*.cali'; ", figures[i][0], NULL);
        g_autofree char *one = run(of_one, 0), *two = run(of_two, 0);
        assert_contains(one, figures[i][1]);
        assert_lacks(two, figures[i][1]);
        assert_contains(two, "These are 2 jobs");
    }
    assert_says("report --efficiency *.cali", 1, "of one job, and these are 2");
}

static uint64_t job_of(const char *variables)
{
    g_auto(GStrv) environment = g_strsplit(variables, " ", -1);
    return cb_rank_from_environment(environment).job;
}

static void a_job_is_named_by_any_launcher_that_agrees(void **state G_GNUC_UNUSED)
{
    const uint64_t job = job_of("PMI_RANK=1 PMI_SIZE=4 PALS_RANKID=1 PALS_APID=a");
    assert_int_not_equal(job, 0);
    assert_int_equal(job_of("PMI_RANK=2 PMI_SIZE=4 PALS_RANKID=2 PALS_APID=a"), job);
    assert_int_not_equal(job_of("PMI_RANK=1 PMI_SIZE=4 PALS_RANKID=1 PALS_APID=b"), job);
    assert_int_equal(
        job_of(
            "PMI_RANK=0 PMI_SIZE=4 SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_JOB_ID=1 SLURM_STEP_ID=0"),
        0);
}

static void size_is_bounded(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) small = reduce(0, CB_WHOLE_RANKS, CB_WHOLE_RANKS, 0);
    g_autoptr(CbProfile) large = reduce(0, 500, 500, 0);
    g_autoptr(GString) small_text = encode(small), large_text = encode(large);
    assert_int_equal(cb_profile_contents(small)->processes->len, CB_WHOLE_RANKS);
    assert_int_equal(cb_profile_number(large, CB_META_REDUCED), 500);
    assert_in_range(large_text->len, 1, small_text->len * 3 / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(reads_as_the_ranks_own_files),
        SCRATCH_TEST(the_rank_to_mend_is_named),
#if CALI_BPF_TEST_LUA
        SCRATCH_TEST(advice_knows_a_job_on_several_hosts),
#endif
        SCRATCH_TEST(what_cannot_be_exact_is_left_out),
        SCRATCH_TEST(other_jobs_files_are_left_out),
        SCRATCH_TEST(ranks_of_two_jobs_are_not_compared),
        cmocka_unit_test(a_job_is_named_by_any_launcher_that_agrees),
        cmocka_unit_test(size_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
