/* MPI and OpenMP together, with an imbalance in each. */
#include "tests/mpi/jobs.h"

static int64_t percent(json_t *row, const char *factor)
{
    return (int64_t)(100 * json_number_value(member(row, text_of("efficiency/%s", factor))));
}

DEFINE_TEST(the_efficiencies_include_threads)
{
    const gboolean by_recipe = strcmp(*state, "mpich") == 0;
    const char *launcher = mpirun(*state, 2);
    bring(text_of("hybrid.%s", (char *)*state));
    set_variable("OMP_WAIT_POLICY", "passive");
    Child *job = spawn(
        NULL, "%s %s ./hybrid.%s", launcher,
        by_recipe ? "env CALI_CONFIG='openmp-report,runtime-profile(output=out.cali),profile.mpi'"
                  : CALI_BPF_COMMAND " run --with mpi,openmp -o out.cali --",
        (char *)*state);
    expect_exit(job, 0);
    const char *files = by_recipe ? "out.cali" : "out.rank0.cali out.rank1.cali";
    int64_t all_ns = 0, most_ns = 0;
    for (int i = 0; i < 4; i++) {
        all_ns += told(job, text_of("work%d", i));
        most_ns = MAX(most_ns, told(job, text_of("work%d", i)));
    }

    json_t *profile = report("--efficiency %s", files);
    json_t *solve = region(profile, "solve");
    expect_healthy(profile);
    expect_visits(profile, "solve/MPI_Allgather", 2);
    EXPECT_EQUAL(number(solve, "efficiency/threads"), 4);
    const int64_t balance = 25 * all_ns / most_ns;
    EXPECT_BETWEEN(percent(solve, "load_balance"), balance - 6, balance + 6);
    EXPECT_AT_MOST(percent(solve, "parallel"), percent(solve, "load_balance"));

    size_t i;
    json_t *row;
    json_array_foreach(member(report("--nest-threads %s", files), "regions"), i,
                       row) if (strcmp(name_of(row), "work") == 0)
    {
        EXPECT_EQUAL(number(row, "count"), 4);
        expect_match(string(row, "path/1"), "^omp parallel main");
        return;
    }
    fail_test("the work is missing");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(the_efficiencies_include_threads, "openmpi"),
        CASE(the_efficiencies_include_threads, "mpich"),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
