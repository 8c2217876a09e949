/* One recorder for each rank, under Open MPI's launcher. */
#include "tests/e2e/harness.h"

#include <glob.h>

#define N_RANKS 4

/* Everything stays on this machine. */
static const char *launch(const char *command)
{
    need_program("mpirun");
    return output_of(
        "mpirun -n %d --host localhost:%d --oversubscribe --allow-run-as-root --bind-to none"
        " --mca plm isolated --mca btl self,vader --mca oob_tcp_if_include lo " CALI_BPF_COMMAND
        " %s",
        N_RANKS, N_RANKS, command);
}

static const char *recordings(void)
{
    glob_t found;
    EXPECT_EQUAL(glob("*.cali", 0, NULL, &found), 0);
    const char *names = keep(g_strjoinv(" ", found.gl_pathv), g_free);
    const int64_t n_found = (int64_t)found.gl_pathc;
    globfree(&found);
    EXPECT_EQUAL(n_found, N_RANKS);
    return names;
}

/* Rank r works 10 (r + 1) times. */
DEFINE_TEST(each_rank_has_its_file)
{
    launch(text_of("run %s -- sh -c './puppet work $((10 * (OMPI_COMM_WORLD_RANK + 1)))'",
                   (const char *)*state));
    json_t *merged = report("%s", recordings());
    expect_only_work(merged, 100);
    EXPECT_EQUAL(number(merged, "totals/ranks"), N_RANKS);
    EXPECT_EQUAL(number(merged, "meta/world_size"), N_RANKS);
    json_t *split = report("--by rank %s", recordings());
    for (int64_t rank = 0; rank < N_RANKS; rank++)
        expect_visits(rows_with(split, "rank", rank), "work", 10 * (rank + 1));
}

DEFINE_TEST(placeholders_name_the_rank_and_host)
{
    launch("run -o %h-%r.cali --config 'detailed-report(output=job.txt),"
           "detailed-report(output=report.txt,aggregate_across_ranks=false)' -- ./puppet work 1");
    expect_match(read_file("job.txt", NULL), text_of("^work .* +%d ", N_RANKS));
    for (int rank = 0; rank < N_RANKS; rank++) {
        EXPECT_EQUAL(number(report("%s-%d.cali", g_get_host_name(), rank), "meta/rank"), rank);
        expect_match(read_file(text_of("report.rank%d.txt", rank), NULL), "^work +1 ");
    }
}

DEFINE_TEST(each_iteration_on_each_rank)
{
    launch("run -- ./puppet loop steps 3 2 { sleep 2000 }");
    const char *table =
        output_of("cali-bpf report --loops --by rank --format csv %s", recordings());
    for (int rank = 0; rank < N_RANKS; rank++)
        for (int iteration = 0; iteration < 3; iteration++)
            /* The others are empty, and so may take no time at all. */
            expect_match(table, text_of("^\"steps\",\"steps\",%d,%d,1,[0-9]{%d,},", rank, iteration,
                                        iteration == 2 ? 7 : 1));
}

DEFINE_TEST(attach_reads_the_targets_environment)
{
    Child *first = await_pause(spawn(NULL, "env PMI_RANK=5 PMI_SIZE=8 ./puppet pause work 5"));
    Child *second = await_pause(spawn(NULL, "env PMI_RANK=6 PMI_SIZE=8 ./puppet pause work 6"));
    Child *recorder = attach("-p %d,%d", first->pid, second->pid);
    resume(first);
    resume(second);
    EXPECT_EQUAL(number(collect(recorder), "meta/world_size"), 8);
    json_t *split = report("--by rank out.cali");
    expect_visits(rows_with(split, "rank", 5), "work", 5);
    expect_visits(rows_with(split, "rank", 6), "work", 6);
}

DEFINE_TEST(run_reads_a_descendants_environment)
{
    Child *recorder = spawn_recorder(NULL, "run -- sh -c 'PMI_RANK=1 ./puppet work 1 pause; exit'");
    await_checkpoint("work", 1);
    resume(recorder);
    collect(recorder);
    expect_visits(rows_with(report("--by rank out.cali"), "rank", 1), "work", 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(each_rank_has_its_file, ""),          CASE(each_rank_has_its_file, "-o run.cali"),
        CASE(each_rank_has_its_file, "--trace"),   TEST(placeholders_name_the_rank_and_host),
        TEST(each_iteration_on_each_rank),         TEST(attach_reads_the_targets_environment),
        TEST(run_reads_a_descendants_environment),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
