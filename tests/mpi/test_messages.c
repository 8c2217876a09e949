/* Caliper's options for MPI: which calls are regions, and the figures of messages. */
#include "tests/mpi/jobs.h"

static const char *report_with(const char *mpi, const char *options)
{
    const char *launcher = mpirun(mpi, 1);
    bring(text_of("messages.%s", mpi));
    set_variable("CALI_CONFIG",
                 text_of("runtime-report(output=stdout,aggregate_across_ranks=false,%s)", options));
    return output_of("%s ./messages.%s", launcher, mpi);
}

#define TIMES "( +\\d+\\.\\d+){4} +"

DEFINE_TEST(messages_have_calipers_figures)
{
    const char *text = report_with(*state, "mpi.message.size,mpi.message.count,comm.stats");
    expect_match(text, "^ +MPI_Isend" TIMES "80 +133 +240 +6 *$");
    expect_match(text, "^ +MPI_Waitall" TIMES "80 +133 +240 +6 *$");
    expect_match(text, "^ +MPI_Allreduce" TIMES "12 +12 +12 +4 *$");
    /* Sends, receives, peers twice, collectives, and bytes twice. */
    expect_match(text, "^ +halo" TIMES
                       "(0 +3 +6 +){2}(0 +1 +0 +){2}1( +0 +480 +800){2}( +0\\.\\d+){3} *$");
    expect_match(text, "MPI_Type_commit(.|\n)*MPI_Pack(.|\n)*MPI_Type_free");
    EXPECT(!matches(text, "MPI_Comm_rank|MPI_Wtime"));
}

DEFINE_TEST(lists_choose_the_calls)
{
    const char *text = report_with("mpich", "region.count,mpi.exclude=MPI_Pack,mpi."
                                            "include=\"MPI_Wtime,MPI_Pack,MPI_Isend\"");
    expect_match(text, "^  MPI_Wtime" TIMES "2 *\n  halo.*\n    MPI_Isend" TIMES "6 *$");
    EXPECT(!matches(text, "MPI_(?!Wtime|Isend)"));
}

DEFINE_TEST(our_report_has_messages_once)
{
    report_with("mpich", "mpi.message.size,mpi.message.count),spot(output=job.cali,"
                         "mpi.message.size,mpi.message.count");
    const char *text = output_of("cali-bpf report job.cali");
    expect_match(text, "^MPI_Isend +6 .* 6 +800 B ");
    EXPECT(!matches(text, "#mpi\\."));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(messages_have_calipers_figures, "openmpi"),
        CASE(messages_have_calipers_figures, "mpich"),
        TEST(lists_choose_the_calls),
        TEST(our_report_has_messages_once),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
