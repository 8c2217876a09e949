/* Ranks from launchers' variables, and the file names that keep them apart. */
#include "tests/unit/tools/support.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/ranks.h"

static void launchers_are_understood(void **state G_GNUC_UNUSED)
{
    const struct {
        const char *variables;
        struct {
            gboolean known;
            int64_t rank, size;
        } expected;
    } cases[] = {
        {"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 SLURM_PROCID=1 SLURM_NTASKS=2",
         {TRUE, 2, 4}},
        {"PMI_RANK=0 PMI_SIZE=8", {TRUE, 0, 8}},
        {"PMIX_RANK=5", {TRUE, 5, 0}},
        {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0", {TRUE, 0, 1}},
        {"SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=16 SLURM_STEP_NUM_TASKS=4",
         {TRUE, 0, 4}},
        {"SLURM_PROCID=3 SLURM_NTASKS=1", {TRUE, 3, 0}},
        {"SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=16", {FALSE, 0, 0}},
        {"SLURM_JOB_ID=9 SLURM_STEP_ID=4294967290 SLURM_PROCID=0", {FALSE, 0, 0}},
        {"FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3 SLURM_PROCID=1 PMIX_RANK=1", {TRUE, 2, 3}},
        {"FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1 PMI_RANK=2 PMI_SIZE=4", {TRUE, 2, 4}},
        {"PALS_RANKID=7", {TRUE, 7, 0}},
        {"ALPS_APP_PE=6 SLURM_PROCID=1", {TRUE, 6, 0}},
        {"JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=2", {TRUE, 1, 2}},
        {"MV2_COMM_WORLD_RANK=1 MV2_COMM_WORLD_SIZE=2", {TRUE, 1, 2}},
        {"PMI_RANK=-1 PMIX_RANK=x OMPI_COMM_WORLD_RANK=", {FALSE, 0, 0}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) environment = g_strsplit(cases[i].variables, " ", -1);
        CbRank rank = cb_rank_from_environment(environment);
        assert_int_equal(rank.known, cases[i].expected.known);
        assert_int_equal(rank.rank, cases[i].expected.rank);
        assert_int_equal(rank.size, cases[i].expected.size);
    }
}

static void names_keep_ranks_apart(void **state G_GNUC_UNUSED)
{
    const CbRank third = {TRUE, 3, 4, 0};
    assert_text(cb_rank_file_name("a.b/run.cali", third, 7, TRUE), "a.b/run.rank3.cali");
    assert_text(cb_rank_file_name("run.cali.gz", third, 7, TRUE), "run.rank3.cali.gz");
    assert_text(cb_rank_file_name("a.b/run", third, 7, TRUE), "a.b/run.rank3");
    assert_text(cb_rank_file_name("%r-%p-%%r-5%.cali%", third, 7, TRUE), "3-7-%r-5%.cali%");
    assert_text(cb_rank_file_name("run.cali", third, 7, FALSE), "run.cali");
    assert_text(cb_rank_file_name("run.cali", (CbRank){TRUE, 0, 1, 0}, 7, TRUE), "run.cali");
    assert_text(cb_rank_file_name("%r.cali", (CbRank){0}, 7, TRUE), "0.cali");
    g_autofree char *with_host = g_strconcat(g_get_host_name(), ".rank3.cali", NULL);
    assert_text(cb_rank_file_name("%h.cali", third, 7, TRUE), with_host);
}

static void processes_that_are_gone_get_the_launchers_rank(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 0, 0);
    g_autoptr(CbRanks) ranks = cb_ranks_new((CbRank){TRUE, 3, 4, 0});
    cb_ranks_apply(ranks, profile);
    assert_true(thread->process->has_rank);
    assert_int_equal(thread->process->rank, 3);
    assert_int_equal(cb_profile_meta(profile, "rank")->number, 3);
    assert_int_equal(cb_profile_meta(profile, "world_size")->number, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launchers_are_understood),
        SCRATCH_TEST(names_keep_ranks_apart),
        cmocka_unit_test(processes_that_are_gone_get_the_launchers_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
