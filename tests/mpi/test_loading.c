/* How the MPI adapter gets into a program, and into no other. Most have the MPI of mock/. */
#include "tests/mpi/jobs.h"

#define EXCHANGE "receive send wait"
#define PROFILE "runtime-profile(output=out.cali,use.mpi=false,profile.mpi)"
#define BOTH_COLLECTORS(test) CASE(test, "bpf"), CASE(test, "in-process")

static const char *dormant_by(const char *command)
{
    return g_strdelimit(text_of("env %s", output_of("%s env --with mpi", command)), "\n", ' ');
}

static const char *dormant(void)
{
    return dormant_by("cali-bpf");
}

/* The steps `reduce` and `barriers`, and nothing else. */
static void expect_only_collectives(json_t *profile, int64_t times)
{
    expect_healthy(profile);
    expect_traffic(profile, "MPI_Allreduce", times, 12 * times, 12 * times, 0, 0);
    expect_visits(profile, "MPI_Barrier", 4 * times);
    EXPECT_EQUAL(n_regions(profile), 2);
}

DEFINE_TEST(the_mpi_5_abi)
{
    bring("caller-lazy");
    json_t *profile = record_run("--collector %s --with all -- ./caller-lazy init " EXCHANGE
                                 " send-nowhere wait prepare receive start wait finalize",
                                 (char *)*state);
    expect_healthy(profile);
    expect_traffic(profile, "MPI_Isend", 2, 8, 0, 1, 0);
    expect_traffic(profile, "MPI_Start", 1, 20, 0, 1, 0);
    expect_traffic(profile, "MPI_Waitall", 3, 0, 28, 0, 2);
    expect_match(string(profile, "meta/with"), "^mpi");
}

DEFINE_TEST(however_the_program_is_linked)
{
    bring(*state);
    expect_only_collectives(record_run("--with mpi -- ./%s reduce barriers", (char *)*state), 1);
}

DEFINE_TEST(an_unknown_mpi_is_left_alone)
{
    bring("caller-unknown");
    Child *program =
        spawn(NULL, "%s ./caller-unknown init reduce " EXCHANGE " finalize", dormant());
    expect_refusal(program, 0, "MPI calls are not recorded: .*libmock-unknown");
    EXPECT_EQUAL(n_regions(record_run("--with mpi -- ./caller-unknown init reduce finalize")), 0);
}

DEFINE_TEST(a_static_mpi_is_explained)
{
    const char *why = "No MPI call was recorded.* linked statically";
    bring("caller-static");
    bring("caller-lazy");
    Child *recorder = spawn_recorder(
        NULL, "run --collector %s --with mpi -- ./caller-static reduce", (char *)*state);
    expect_match(remarks(collect(recorder)), why);
    expect_match(recorder->err.text->str, why);
    EXPECT(!matches(recorder->err.text->str, "Nothing fired"));
    EXPECT(!matches(
        remarks(record_run("--collector %s --with mpi -- ./caller-lazy reduce", (char *)*state)),
        why));
}

DEFINE_TEST(without_the_option_there_are_no_calls)
{
    bring("caller-manager");
    EXPECT_EQUAL(n_regions(record_run("-- ./caller-manager init mark reduce finalize")), 1);
    output_of(
        "./caller-manager init runtime-profile(output=own.cali,use.mpi=false) mark reduce flush");
    EXPECT_EQUAL(n_regions(report("own.cali")), 1);
}

DEFINE_TEST(mpi_comes_with_a_plugin)
{
    bring("caller-host");
    expect_only_collectives(
        record_run("--collector %s --with mpi -- ./caller-host caller-plugin.so "
                   "caller-plugin.so",
                   (char *)*state),
        2);
}

DEFINE_TEST(a_manager_starts_before_there_is_an_mpi)
{
    bring("caller-host-manager");
    output_of("./caller-host-manager " PROFILE " caller-plugin.so caller-plugin.so");
    expect_only_collectives(report("out.cali"), 2);
}

DEFINE_TEST(a_manager_starts_after_the_first_calls)
{
    bring("caller-manager");
    output_of("./caller-manager init reduce barriers " PROFILE " reduce barriers flush");
    json_t *profile = report("out.cali");
    expect_only_collectives(profile, 1);
    assert_string_equal(string(profile, "meta/with"), "mpi");
}

DEFINE_TEST(an_earlier_persistent_request_is_a_loss)
{
    bring("caller-manager");
    Child *program = spawn(NULL, "./caller-manager init prepare " PROFILE " start wait flush");
    expect_exit(program, 0);
    json_t *profile = report("out.cali");
    EXPECT_EQUAL(loss(profile, "mpi_traffic"), 1);
    EXPECT_EQUAL(loss(profile, "attributes"), 0);
    expect_match(remarks(profile),
                 "1 MPI operation's bytes are missing: .*persistent request older");
}

DEFINE_TEST(a_status_that_mpich_leaves_stale_is_a_loss)
{
    need_program("mpirun.mpich");
    bring("caller.mpich");
    json_t *profile = record_run("--with mpi -- env UCX_TLS=self ./caller.mpich init " EXCHANGE
                                 " swap wait finalize");
    expect_traffic(profile, "MPI_Isendrecv", 1, 16, 0, 1, 1);
    expect_traffic(profile, "MPI_Waitall", 2, 0, 8, 0, 1);
    EXPECT_EQUAL(loss(profile, "mpi_traffic"), 1);
}

DEFINE_TEST(recipes_reach_a_program_with_no_marks)
{
    bring("caller-lazy");
    expect_match(output_of("%s CALI_CONFIG=detailed-report(mpi,output=stdout) sh -c './caller-lazy "
                           "reduce reduce; exit'",
                           dormant()),
                 "^MPI_Allreduce +2 ");
    expect_only_collectives(
        record_run("--config runtime-report,profile.mpi -- ./caller-lazy reduce barriers"), 1);
}

/* Without the adapter, MPI_Init is no mark, and so a setting after it is in time. */
DEFINE_TEST(the_program_may_still_configure_itself)
{
    bring("caller-manager");
    expect_match(
        output_of("%s ./caller-manager init set:detailed-report(output=stdout) mark", dormant()),
        "^marked +1 ");
    expect_refusal(spawn(NULL, "%s ./caller-manager init mark set:runtime-report", dormant()), 0,
                   "has no effect");
}

DEFINE_TEST(another_tool_keeps_working)
{
    bring(*state);
    if (strcmp(*state, "caller-lazy") == 0)
        set_variable("LD_PRELOAD", TARGETS_DIRECTORY "/libmock-tool.so");
    Child *recorder =
        spawn_recorder(NULL, "run --with mpi -- ./%s reduce barriers", (char *)*state);
    expect_only_collectives(collect(recorder), 1);
    assert_string_equal(recorder->out.text->str, "the tool saw it\n");
}

DEFINE_TEST(an_exception_ends_the_call)
{
    bring("thrower");
    json_t *profile = record_run("--collector %s --with mpi -- ./thrower", (char *)*state);
    expect_healthy(profile);
    expect_visits(profile, "MPI_Barrier", 2);
    EXPECT_EQUAL(n_regions(profile), 1);
}

DEFINE_TEST(calls_after_a_longjmp_are_counted)
{
    bring("thrower");
    json_t *profile = record_run("--collector %s --with mpi -- ./thrower jump", (char *)*state);
    expect_visits(profile, "MPI_Barrier", 2);
    EXPECT_EQUAL(n_regions(profile), 1);
}

DEFINE_TEST(other_programs_load_nothing)
{
    Child *shell = spawn(NULL, "%s CALI_CONFIG=mpi-report sh -c 'cat /proc/$$/maps'", dormant());
    expect_exit(shell, 0);
    expect_match(shell->out.text->str, "libcali-adapters");
    EXPECT(!matches(shell->out.text->str, "libcali-(mpi|collector|usdt)") && !shell->err.text->len);
}

DEFINE_TEST(a_sanitized_program_runs)
{
    need_program("gcc");
    const char source[] = "int main(void) { return 0; }";
    write_file("empty.c", source, sizeof source - 1);
    output_of("gcc -fsanitize=address empty.c -o empty");
    output_of("%s ./empty", dormant());
}

static void go_on(Child *program)
{
    type_into(program, "\n");
    await_text(program, &program->out, "paused");
}

/* A receive is open when the first recorder comes. Another is open when that goes, and ends unseen;
 * in the mock, a send then has its handle when the second recorder comes. */
DEFINE_TEST(attach_sees_a_dormant_job)
{
    if (strcmp(*state, "caller.mpich") == 0)
        need_program("mpirun.mpich");
    bring(*state);
    /* With copies of the adapters. If another test's recorder probed them, the program would have a
     * start-up window, in which it follows the first receive too. */
    install_for_other_user();
    Child *program = spawn(NULL,
                           "%s UCX_TLS=self ./%s init prepare receive pause "
                           "send wait receive start wait receive pause "
                           "send wait send-nowhere pause wait reduce pause finalize",
                           dormant_by("bin/cali-bpf"), (char *)*state);
    await_text(program, &program->out, "paused");
    const char *snapshot = output_of("cali-bpf snapshot -p %d", program->pid);
    CHECK(!strstr(snapshot, "cali-bpf.mpi"), "the adapter's own attribute shows: %s", snapshot);
    Child *recorder = attach("-p %d --with mpi", program->pid);
    go_on(program);
    json_t *first = stop(recorder);
    expect_healthy(first);
    expect_traffic(first, "MPI_Start", 1, 20, 0, 1, 0);
    expect_traffic(first, "MPI_Waitall", 2, 0, 20, 0, 1);
    go_on(program);
    recorder = attach("-p %d", program->pid);
    go_on(program);
    json_t *second = stop(recorder);
    expect_traffic(second, "MPI_Waitall", 1, 0, 0, 0, 0);
    expect_traffic(second, "MPI_Allreduce", 1, 12, 12, 0, 0);
    type_into(program, "\n");
    expect_exit(program, 0);
}

DEFINE_TEST(env_keeps_what_is_preloaded)
{
    const char *own =
        output_of("env LD_PRELOAD='libm.so.6 /a/libcali-adapters.so:libc.so.6' " CALI_BPF_COMMAND
                  " env --with mpi");
    expect_match(
        own,
        "\\ALD_PRELOAD=libm.so.6:libc.so.6:/[^:]*/libcali-adapters.so\nCALI_BPF_WITH=mpi\n\\z");
    expect_match(output_of("env 'LD_PRELOAD=$(x);y' " CALI_BPF_COMMAND " env --with mpi"),
                 "^LD_PRELOAD='\\$\\(x\\);y:/.*'$");
}

DEFINE_TEST(wrong_usage_is_explained)
{
    expect_refusal(spawn(NULL, "cali-bpf env"), 2, "env needs --with");
    expect_refusal(spawn(NULL, "cali-bpf env --with ''"), 2, "--with takes mpi");
    expect_refusal(spawn(NULL, "cali-bpf run --with mpi,cuda -- true"), 2,
                   "takes mpi.* all, not 'cuda'");
    expect_refusal(spawn(NULL, "cali-bpf attach --with mpi -p %d", start("./puppet pause")->pid), 2,
                   "cannot load .*cali-bpf env --with mpi");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_COLLECTORS(the_mpi_5_abi),
        CASE(however_the_program_is_linked, "caller-lazy"),
        CASE(however_the_program_is_linked, "caller-bound"),
        CASE(however_the_program_is_linked, "caller-fixed"),
        TEST(an_unknown_mpi_is_left_alone),
        BOTH_COLLECTORS(a_static_mpi_is_explained),
        TEST(without_the_option_there_are_no_calls),
        BOTH_COLLECTORS(mpi_comes_with_a_plugin),
        TEST(a_manager_starts_before_there_is_an_mpi),
        TEST(a_manager_starts_after_the_first_calls),
        TEST(an_earlier_persistent_request_is_a_loss),
        TEST(a_status_that_mpich_leaves_stale_is_a_loss),
        TEST(recipes_reach_a_program_with_no_marks),
        TEST(the_program_may_still_configure_itself),
        CASE(another_tool_keeps_working, "caller-lazy"),
        CASE(another_tool_keeps_working, "caller-with-tool"),
        BOTH_COLLECTORS(an_exception_ends_the_call),
        BOTH_COLLECTORS(calls_after_a_longjmp_are_counted),
        TEST(other_programs_load_nothing),
        TEST(a_sanitized_program_runs),
        CASE(attach_sees_a_dormant_job, "caller-lazy"),
        CASE(attach_sees_a_dormant_job, "caller.mpich"),
        TEST(env_keeps_what_is_preloaded),
        TEST(wrong_usage_is_explained),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
