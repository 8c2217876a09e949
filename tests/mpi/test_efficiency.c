/* The efficiencies of real jobs, against what their ranks measured themselves. */
#include "tests/mpi/jobs.h"

#include <stdlib.h>

#define N_RANKS 2
#define FILES "0.cali 1.cali"
/* In thousandths. The program cannot time its own start and end. */
#define MARGIN 60

typedef struct {
    double elapsed_ns, outside_mpi_ns, most_outside_mpi_ns, useful_ns;
} Measured;

static Measured run_job(const char *options, int n_threads, const char *arguments)
{
    const char *launcher = mpirun("mpich", N_RANKS);
    bring("uneven.mpich");
    set_variable("OMP_NUM_THREADS", text_of("%d", n_threads));
    set_variable("OMP_WAIT_POLICY", "passive");
    expect_exit(spawn(prepare_ordinary_user(),
                      "%s bin/cali-bpf run %s -o %%r.cali -- ./uneven.mpich %s", launcher, options,
                      arguments),
                0);
    Measured job = {0};
    for (int rank = 0; rank < N_RANKS; rank++) {
        char *at = read_file(text_of("measured.%d", rank), NULL);
        const double elapsed_ns = strtod(at, &at), outside_mpi_ns = strtod(at, &at);
        job.elapsed_ns = MAX(job.elapsed_ns, elapsed_ns);
        job.most_outside_mpi_ns = MAX(job.most_outside_mpi_ns, outside_mpi_ns);
        job.outside_mpi_ns += outside_mpi_ns / N_RANKS;
        job.useful_ns += strtod(at, &at) / N_RANKS / n_threads;
    }
    return job;
}

static void expect_factor(json_t *object, const char *keys, double expected)
{
    expect_between(keys, (int64_t)(1000 * json_number_value(member(object, keys))),
                   (int64_t)(1000 * expected) - MARGIN, (int64_t)(1000 * expected) + MARGIN);
}

DEFINE_TEST(a_program_without_marks)
{
    const Measured job = run_job("--with mpi", 1, "30 unmarked");
    json_t *both = report("--efficiency " FILES);
    expect_factor(both, "totals/efficiency/parallel", job.outside_mpi_ns / job.elapsed_ns);
    expect_factor(both, "totals/efficiency/load_balance",
                  job.outside_mpi_ns / job.most_outside_mpi_ns);
    expect_match(remarks(both), "uses OpenMP; .* record with --with openmp\\.");
    expect_match(output_of("cali-bpf report --mpi " FILES), "Mostly they waited for rank 1");
}

DEFINE_TEST(a_hybrid_program)
{
    const Measured job = run_job("--with mpi,openmp", 2, "15");
    json_t *both = report("--efficiency " FILES);
    expect_factor(both, "totals/efficiency/parallel", job.useful_ns / job.elapsed_ns);
    expect_factor(both, "totals/efficiency/mpi/parallel", job.outside_mpi_ns / job.elapsed_ns);
    expect_factor(both, "totals/efficiency/openmp/parallel", job.useful_ns / job.outside_mpi_ns);
    expect_factor(region(both, "flux"), "efficiency/parallel",
                  job.useful_ns / job.most_outside_mpi_ns);
    EXPECT_EQUAL(number(both, "totals/efficiency/threads"), 4);
    EXPECT(!matches(remarks(both), "--with"));
}

DEFINE_TEST(the_adapters_are_suggested)
{
    run_job("", 1, *state);
    expect_match(remarks(report(FILES)), "uses MPI and OpenMP; .* --with mpi,openmp\\.");
    expect_refusal(spawn(NULL, "cali-bpf report --efficiency " FILES), 1, "record with --with mpi");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_program_without_marks),
        TEST(a_hybrid_program),
        CASE(the_adapters_are_suggested, "1"),
        CASE(the_adapters_are_suggested, "1 unmarked"),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
