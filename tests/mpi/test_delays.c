/* Delays that are planted in real jobs come out as the program itself measured them. */
#include "tests/mpi/jobs.h"

#define STEPS 8

/* Of the rank's delays in that region, or with NULL in any. */
static int64_t caused(json_t *profile, int rank, const char *region, const char *key)
{
    json_t *delays = member(profile, "delays");
    int64_t sum = 0;
    for (size_t i = 0; i < json_array_size(delays); i++) {
        json_t *delay = json_array_get(delays, i);
        const char *name = json_string_value(json_array_get(member(delay, "path"), 0));
        if (number(delay, "rank") == rank && (!region || g_strcmp0(name, region) == 0))
            sum += number(delay, key);
    }
    return sum;
}

/* MPI RANKS COLLECTOR, and the program's arguments. MPICH spins, so it gets no more ranks than
 * CPUs. The in-process ranks are an ordinary user's. */
DEFINE_TEST(planted)
{
    char **words = keep(g_strsplit(*state, " ", 4), (GDestroyNotify)g_strfreev);
    const int ranks = (int)g_ascii_strtoll(words[1], NULL, 10);
    const gboolean uses_bpf = strcmp(words[2], "bpf") == 0;
    const char *launcher = mpirun(words[0], ranks);
    if (uses_bpf && geteuid() != 0)
        skip_test("BPF needs root");
    bring(text_of("planted.%s", words[0]));
    Child *job = spawn(uses_bpf ? NULL : prepare_ordinary_user(),
                       "%s %s run --collector %s --with mpi -o %%r.cali -- "
                       "./planted.%s %s %d",
                       launcher, uses_bpf ? CALI_BPF_COMMAND : "bin/cali-bpf", words[2], words[0],
                       words[3], STEPS);
    expect_exit(job, 0);
    json_t *profile =
        report("--efficiency %s", ranks == 2 ? "0.cali 1.cali" : "0.cali 1.cali 2.cali 3.cali");
    int64_t all_ns = 0;
    for (int rank = 0; rank < ranks; rank++)
        all_ns += told(job, text_of("caused-%d", rank));
    EXPECT_AT_LEAST(all_ns, 40 * MS * STEPS);
    for (int rank = 0; rank < ranks; rank++) {
        const int64_t true_ns = told(job, text_of("caused-%d", rank));
        const int64_t found_ns = caused(profile, rank, NULL, "caused_wait_ns");
        const int64_t flux_ns = caused(profile, rank, "flux", "caused_wait_ns");
        const gboolean sleeps = g_str_has_suffix(words[3], "sleep");
        if (true_ns < all_ns / 10) {
            EXPECT_AT_MOST(found_ns, all_ns / 10);
            continue;
        }
        EXPECT_BETWEEN(found_ns, true_ns * 9 / 10, true_ns * 11 / 10);
        EXPECT_AT_LEAST(flux_ns, found_ns * 8 / 10);
        EXPECT_BETWEEN(caused(profile, rank, "flux", "blocked_ns"), sleeps ? flux_ns * 8 / 10 : 0,
                       sleeps ? flux_ns : flux_ns / 10);
    }
}

/* Rank 0 computes in "flux". An ordinary user samples by `run` with Open MPI, and by a recipe with
 * MPICH. */
DEFINE_TEST(samples_show_what_the_late_rank_did)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 2);
    const gboolean by_recipe = strcmp(mpi, "mpich") == 0;
    bring(text_of("planted.%s", mpi));
    const Launch *user = prepare_ordinary_user();
    expect_exit(
        spawn(user, "%s %s ./planted.%s collective steady spin 5", launcher,
              by_recipe
                  ? "env CALI_BPF_COLLECTOR_FILE=lib/libcali-collector.so "
                    "CALI_CONFIG=sample-profile(output=out.cali,sample.frequency=997,profile.mpi)"
                  : "bin/cali-bpf run --sample 997 --with mpi -o out.cali",
              mpi),
        0);
    json_t *profile =
        report("--by rank %s", by_recipe ? "out.cali" : "out.rank0.cali out.rank1.cali");
    json_t *functions = member(profile, "functions");
    int64_t computing = 0, waiting = 0;
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *entry = json_array_get(functions, i);
        const char *region = json_string_value(json_array_get(member(entry, "path"), 0));
        if (g_strcmp0(region, number(entry, "rank") ? "MPI_Allreduce" : "flux") == 0)
            *(number(entry, "rank") ? &waiting : &computing) += number(entry, "samples");
    }
    EXPECT_AT_LEAST(computing, 3);
    EXPECT_AT_LEAST(waiting, by_recipe); /* Open MPI yields, and so may use next to no CPU */
    EXPECT_EQUAL(loss(profile, "unsampled_threads") + loss(profile, "sample_callers"), 0);
    assert_string_equal(string(profile, "meta/collector"), "in-process");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(planted, "openmpi 4 in-process collective steady sleep"),
        CASE(planted, "openmpi 4 bpf collective moving sleep"),
        CASE(planted, "openmpi 4 in-process receive moving sleep"),
        CASE(planted, "mpich 2 in-process collective moving spin"),
        CASE(planted, "mpich 2 bpf receive steady spin"),
        CASE(samples_show_what_the_late_rank_did, "openmpi"),
        CASE(samples_show_what_the_late_rank_did, "mpich"),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
