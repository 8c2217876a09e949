/* Every command sorts ranks into the same jobs and runs, and leaves out an earlier job's files. */
#include "tests/unit/compare/made_up.h"
#include "tools/analysis/jobs.h"
#include "tools/cali/schema.h"

typedef struct {
    int first, last, size;
    const char *job; /* NULL as in a recording that has none */
    const char *start;
    uint64_t self_ms;
} Job;

static void save_job(const char *prefix, const Job *job)
{
    for (int rank = job->first; rank <= job->last; rank++) {
        CbProfile *profile = new_profile();
        const CbThread *thread = add_thread(profile, "app", 100 + rank, 100 + rank);
        ((CbProcess *)thread->process)->has_rank = TRUE;
        ((CbProcess *)thread->process)->rank = rank;
        add_row(profile, thread, "work", 1, job->self_ms * 1000000);
        g_autofree char *start = g_strconcat("2026-01-01T10:", job->start, "+00:00", NULL);
        cb_profile_set_text(profile, "start", start);
        cb_profile_set_text(profile, "host", "node");
        if (job->job)
            cb_profile_set_text(profile, "job", job->job);
        cb_profile_set_number(profile, "duration_ns", job->self_ms * 1000000);
        cb_profile_set_number(profile, "rank", (uint64_t)rank);
        if (job->size)
            cb_profile_set_number(profile, "world_size", (uint64_t)job->size);
        g_autofree char *name = g_strdup_printf("%s.rank%d.cali", prefix, rank);
        save_and_free(profile, name);
    }
}

static void assert_report(const char *files, int ranks, int64_t region_ms)
{
    g_autofree char *command = g_strconcat("report -f json ", files, NULL);
    json_auto_t *root = run_for_json(command, 0);
    assert_int_equal(json_integer_value(json_at(root, "totals/ranks")), ranks);
    assert_int_equal(json_integer_value(json_at(root, "totals/region_ns")), region_ms * 1000000);
}

static void only_the_later_job_is_read(void **state G_GNUC_UNUSED)
{
    static const Job pairs[][2] = {
        {{0, 3, 4, NULL, "00:00", 100}, {0, 1, 2, NULL, "00:00", 900}},
        {{0, 3, 4, "a", "00:00", 100}, {0, 1, 4, "b", "00:00", 900}},
        {{0, 3, 4, NULL, "00:00", 100}, {0, 1, 4, NULL, "00:02", 900}},
        {{0, 3, 0, NULL, "00:00", 100}, {0, 1, 0, NULL, "00:02", 900}},
        {{0, 3, 4, NULL, "00:00", 100}, {2, 3, 4, NULL, "02:00", 900}},
    };
    g_free(run("mkdir d", 0));
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        save_job("d/run", &pairs[i][0]);
        save_job("d/run", &pairs[i][1]);
        assert_report("d/run.rank*.cali", 2, 1800);
        assert_says("report d/*", 0, "left out, as of an earlier job");
        assert_text(run("\"$0\" export -f folded --by rank d/* | wc -l", 0), "2\n");
        g_autofree char *advice = run("\"$0\" advise -f json d/*", 0);
        assert_lacks(advice, pairs[i][1].first ? "rank0.cali" : "rank3.cali");
        assert_says("\"$0\" diff d d", 0, "left out, as of an earlier job");
        assert_text(run("\"$0\" query -e d/* 2>said | grep -c =work", 0), "4\n");
        assert_says("cat said >&2", 0,
                    pairs[i][1].first ? "other ranks: d/run.rank0.cali, d/run.rank1.cali\n"
                                      : "other ranks: d/run.rank2.cali, d/run.rank3.cali\n");
    }
}

static void with_no_file_the_newest_job_is_read(void **state G_GNUC_UNUSED)
{
    save_job("a", &(Job){0, 2, 3, "a", "00:00", 100});
    save_job("b", &(Job){0, 2, 3, "b", "00:01", 200});
    assert_report("", 3, 600);
    assert_says("report", 0, "reading b.rank0.cali and the other ranks' files");

    g_free(run("touch -d yesterday *.cali", 0));
    save_job("260101-100200_7_0000aaaa", &(Job){0, 1, 2, "c", "00:02", 300});
    g_free(run("touch -d yesterday *.cali", 0));
    save_job("260101-100300_8_0000bbbb", &(Job){0, 0, 2, "d", "00:03", 400});
    save_job("260101-100301_9_0000bbbb", &(Job){1, 1, 2, "d", "00:03", 400});
    assert_report("", 2, 800);
}

static void ranks_that_ran_in_turn_are_one_job(void **state G_GNUC_UNUSED)
{
    save_job("a", &(Job){0, 1, 4, NULL, "00:00", 100});
    save_job("a", &(Job){2, 3, 4, NULL, "00:20", 100});
    assert_report("a.*", 4, 400);
    save_job("b", &(Job){2, 3, 4, "x", "00:00", 100});
    save_job("b", &(Job){0, 1, 4, "x", "30:00", 100});
    assert_report("b.*", 4, 400);
}

static void only_jobs_with_the_same_ranks_add_up(void **state G_GNUC_UNUSED)
{
    save_job("a", &(Job){0, 3, 4, "a", "00:00", 100});
    save_job("b", &(Job){0, 1, 2, "b", "01:00", 200});
    save_job("c", &(Job){0, 1, 2, "c", "02:00", 400});
    assert_report("b.* c.*", 2, 1200);
    assert_report("a.* c.*", 2, 800);
}

/* The runs took 200 and 600 ms. Paired by name, both would take 400, with no margin. */
static void assert_diff_pairs_ranks(const char *first_job, const char *second_job,
                                    const char *later)
{
    g_free(run("rm -rf d; mkdir d", 0));
    save_job("d/a", &(Job){0, 0, 2, first_job, "00:00", 100});
    save_job("d/b", &(Job){0, 0, 2, second_job, later, 300});
    save_job("d/c", &(Job){1, 1, 2, second_job, later, 300});
    save_job("d/d", &(Job){1, 1, 2, first_job, "00:00", 100});
    json_auto_t *diff = run_for_json("\"$0\" diff -f json d d", 0);
    assert_close(number_at(diff, "old/runs"), 2);
    assert_close(number_at(diff, "total/inclusive_ns/old"), 400e6);
    assert_true(number_at(diff, "total/inclusive_ns/margin_percent") > 100);
}

static void diff_goes_by_jobs_and_not_by_names(void **state G_GNUC_UNUSED)
{
    assert_diff_pairs_ranks("x", "y", "00:00");
    assert_diff_pairs_ranks(NULL, NULL, "05:00");
    assert_diff_pairs_ranks(NULL, NULL, "00:10"); /* rank 1 would fit both, and takes the nearer */
    assert_diff_pairs_ranks("x", "x", "00:10");   /* one job that ran the program twice */
}

static void a_further_file_of_one_rank_is_of_the_same_job(void **state G_GNUC_UNUSED)
{
    save_job("a", &(Job){0, 1, 2, "x", "00:00", 100});
    save_job("b", &(Job){0, 0, 2, "x", "00:00", 50});
    assert_report("a.* b.*", 2, 250);
}

/* `key` is where it has its rank: a key of the metadata, "process", or NULL. */
static guint run_of(CbJobs *jobs, const char *key, int rank, const char *variant)
{
    g_autoptr(CbProfile) profile = new_profile();
    CbProcess *process = (CbProcess *)add_thread(profile, "app", 1, 1)->process;
    process->has_rank = g_strcmp0(key, "process") == 0;
    process->rank = rank;
    if (key && !process->has_rank)
        cb_profile_set_number(profile, key, (uint64_t)rank);
    return cb_jobs_add(jobs, profile, "none", variant);
}

static void a_rank_counts_wherever_it_is_named(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbJobs) jobs = cb_jobs_new();
    assert_int_equal(run_of(jobs, "process", 0, NULL), 0);
    assert_int_equal(run_of(jobs, "rank", 1, NULL), 0);
    assert_int_equal(run_of(jobs, "mpi.rank", 2, NULL), 0);
    assert_int_equal(run_of(jobs, "process", 2, NULL), 1);
    assert_int_equal(run_of(jobs, "mpi.rank", 0, NULL), 1);
    assert_int_equal(run_of(jobs, NULL, 3, NULL), 2);
    assert_int_equal(run_of(jobs, NULL, 3, NULL), 3);
    assert_int_equal(run_of(jobs, "rank", 3, "other counters"), 4);
    assert_int_equal(run_of(jobs, "rank", 3, NULL), 0);
}

/* As over ssh, rank 1 starts nearer to the next run's rank 0 than to its own. */
static void a_late_rank_joins_the_ranks_that_ran_with_it(void **state G_GNUC_UNUSED)
{
    for (int is_named = 0; is_named < 2; is_named++) {
        g_autoptr(CbJobs) jobs = cb_jobs_new();
        for (uint64_t i = 0; i < 6; i++) {
            const uint64_t rank = i / 3, launch_us = (1 + i % 3) * 800000;
            g_autoptr(CbProfile) profile = new_profile();
            if (is_named)
                cb_profile_set_text(profile, CB_META_JOB, "x");
            cb_profile_set_text(profile, "host", rank ? "far" : "near");
            cb_profile_set_number(profile, "rank", rank);
            cb_profile_set_number(profile, CB_META_RANK_START, launch_us + rank * 600000);
            cb_profile_set_number(profile, CB_META_RANK_END, launch_us + 700000);
            assert_int_equal(cb_jobs_add(jobs, profile, "none", NULL), i % 3);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(only_the_later_job_is_read),
        SCRATCH_TEST(with_no_file_the_newest_job_is_read),
        SCRATCH_TEST(ranks_that_ran_in_turn_are_one_job),
        SCRATCH_TEST(only_jobs_with_the_same_ranks_add_up),
        SCRATCH_TEST(diff_goes_by_jobs_and_not_by_names),
        SCRATCH_TEST(a_further_file_of_one_rank_is_of_the_same_job),
        SCRATCH_TEST(a_rank_counts_wherever_it_is_named),
        SCRATCH_TEST(a_late_rank_joins_the_ranks_that_ran_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
