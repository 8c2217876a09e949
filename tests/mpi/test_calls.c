/* What the MPI adapter records of each kind of call, with the real Open MPI and MPICH. */
#include "tests/mpi/jobs.h"

#include <stdbool.h>
#include <stdlib.h>

#define N_NUMBERS 5

/* Of programs/traffic.h: the rank has these calls and no others. */
static void expect_as_told(json_t *split, int rank)
{
    GHashTable *sums = keep(g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                            (GDestroyNotify)g_hash_table_unref);
    for (char *line = read_file(text_of("expected.%d", rank), NULL); *line; line++) {
        char *path = strsep(&line, " ");
        int64_t *sum = g_hash_table_lookup(sums, path);
        if (!sum)
            g_hash_table_insert(sums, path, sum = g_new0(int64_t, N_NUMBERS));
        sum[0]++;
        for (int i = 1; i < N_NUMBERS; i++)
            sum[i] += strtol(line, &line, 10);
    }
    json_t *own = rows_with(split, "rank", rank);
    GHashTableIter each;
    g_hash_table_iter_init(&each, sums);
    for (void *path, *numbers; g_hash_table_iter_next(&each, &path, &numbers);) {
        const int64_t *sum = numbers;
        expect_traffic(own, path, sum[0], sum[1], sum[2], sum[3], sum[4]);
    }
    int64_t n_calls = 0;
    for (size_t i = 0; i < (size_t)n_regions(own); i++)
        n_calls += g_str_has_prefix(name_of(json_array_get(member(own, "regions"), i)), "MPI");
    EXPECT_EQUAL(n_calls, g_hash_table_size(sums));
}

static void expect_job_as_told(const char *files, int ranks)
{
    json_t *split = report("--by rank %s", files);
    expect_healthy(split);
    for (int rank = 0; rank < ranks; rank++)
        expect_as_told(split, rank);
}

DEFINE_TEST(every_kind_of_call_as_an_ordinary_user)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 3);
    bring(text_of("traffic.%s", mpi));
    expect_exit(spawn(prepare_ordinary_user(),
                      "%s bin/cali-bpf run --with mpi -o %%r.cali -- ./traffic.%s", launcher, mpi),
                0);
    assert_string_equal(string(report("0.cali"), "meta/collector"), "in-process");
    expect_job_as_told("0.cali 1.cali 2.cali", 3);
}

/* With BPF, their profiles come by way of the node recorder. */
DEFINE_TEST(every_kind_of_call_with_a_run_for_each_rank)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 3);
    bring(text_of("traffic.%s", mpi));
    output_of("%s " CALI_BPF_COMMAND " run --with mpi -o %%r.cali -- ./traffic.%s", launcher, mpi);
    expect_job_as_told("0.cali 1.cali 2.cali", 3);
}

DEFINE_TEST(every_kind_of_call_around_the_launcher)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 3);
    bring(text_of("traffic.%s", mpi));
    EXPECT_EQUAL(
        number(record_run("--with mpi -- %s ./traffic.%s", launcher, mpi), "totals/processes"), 3);
    expect_job_as_told("out.cali", 3);
    /* The receive beside a failed one, in errors(). */
    EXPECT_EQUAL(loss(report("out.cali"), "mpi_traffic"), strcmp(mpi, "openmpi") == 0 ? 3 : 0);
}

DEFINE_TEST(threads_share_handles)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 1);
    bring(text_of("traffic.%s", mpi));
    output_of("%s env CALI_CONFIG=runtime-profile(output=%%r.cali,use.mpi=false),profile.mpi,"
              "mpi.exclude(MPI_Comm_rank,MPI_Comm_size,MPI_Error_class,MPI_Type_commit,"
              "MPI_Type_contiguous,MPI_Type_free,MPI_Wtime) "
              "./traffic.%s threads",
              launcher, mpi);
    expect_job_as_told("0.cali", 1);
}

DEFINE_TEST(each_fortran_binding_counts_once)
{
    const char *mpi = *state, *launcher = mpirun(mpi, 2);
    bring(text_of("bindings.%s", mpi));
    json_t *profile = record_run("--with mpi -- %s ./bindings.%s", launcher, mpi);
    const int64_t bytes = 2L * 4 * 111;
    expect_healthy(profile);
    expect_traffic(profile, "MPI_Irecv", 6, 0, 0, 0, 0);
    expect_traffic(profile, "MPI_Isend", 6, bytes, 0, 6, 0);
    expect_traffic(profile, "MPI_Waitall", 6, 0, bytes, 0, 6);
    expect_traffic(profile, "MPI_Allreduce", 6, bytes, bytes, 0, 0);
    expect_visits(profile, "MPI_Init", 2);
    expect_visits(profile, "MPI_Finalize", 2);
    EXPECT_EQUAL(n_regions(profile), 6);
}

static const char *declaration_of(char role, gboolean is_large)
{
    static const char *const roles[][2] = {{"bB", "void \\*(send|recv)buf$"},
                                           {"tT", "MPI_Datatype \\w+$"},
                                           {"wW", "MPI_Datatype \\w+\\[\\]$"},
                                           {"d", "int (dest|target_rank)$"},
                                           {"s", "int (source|dest)$"},
                                           {"r", "int root$"},
                                           {"o", "MPI_Op op$"},
                                           {"c", "MPI_Comm \\w+$"},
                                           {"x", "MPI_Win win$"},
                                           {"C", "MPI_(Comm|Win) \\*"},
                                           {"RPq", "MPI_Request .*[*[]"},
                                           {"k", "int (in)?count$"},
                                           {"u", "int \\*outcount$"},
                                           {"i", "int \\*indx$|indices"},
                                           {"f", "int \\*flag$"},
                                           {"S", "MPI_Status .*[*[]"},
                                           {"p", "int partitions$"}};
    if (strchr("nNvV", role))
        return text_of("%s \\w*count%s$", is_large ? "MPI_Count" : "int",
                       strchr("vV", role) ? "s\\[\\]" : "");
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (strchr(roles[i][0], role))
            return roles[i][1];
    return ".";
}

/* An argument too few would be lost on the way. MPICH has all but some extensions of others. */
DEFINE_TEST(the_table_agrees_with_mpi_h)
{
    static const struct {
        const char *name, *signature;
        gboolean is_large;
    } rows[] = {
#define FUNCTION(name, shape, kind, signature, is_large) {#name, signature, is_large},
#include "usdt/adapters/mpi/functions.def"
    };
    need_program("mpicc.mpich");
    const char *header = output_of("mpicc.mpich -E -P -include mpi.h -x c /dev/null");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const char *name = rows[i].name, *signature = rows[i].signature;
        if (matches(name, "^MPIX_|^MPI_P(send|recv)_init_c$"))
            continue;
        const char *start = strstr(header, text_of("int %s(", name));
        CHECK(start, "mpi.h has no %s", name);
        start = strchr(start, '(') + 1;
        char **arguments =
            keep(g_strsplit(text_of("%.*s", (int)strcspn(start, ")"), start), ",", -1),
                 (GDestroyNotify)g_strfreev);
        CHECK(g_strv_length(arguments) == MAX(strlen(signature), 1), "%s has other arguments",
              name);
        for (size_t n = 0; signature[n]; n++)
            CHECK(matches(arguments[n],
                          declaration_of(signature[n], rows[i].is_large || strchr(signature, 'p'))),
                  "in %s, %s is no '%c'", name, arguments[n], signature[n]);
    }
}

#define WITH_BOTH(test) CASE(test, "openmpi"), CASE(test, "mpich")

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(every_kind_of_call_with_a_run_for_each_rank, "mpich"),
        WITH_BOTH(every_kind_of_call_as_an_ordinary_user),
        WITH_BOTH(every_kind_of_call_around_the_launcher),
        TEST(the_table_agrees_with_mpi_h),
        WITH_BOTH(threads_share_handles),
        WITH_BOTH(each_fortran_binding_counts_once),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
