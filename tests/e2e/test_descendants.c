/* What `run` makes of processes that outlive the command, leave its environment, or are killed.
 * A test's state is the option that chooses the collector. */
#include "tests/e2e/harness.h"

#include <sys/utsname.h>

#define BPF "--collector bpf"
#define IN_PROCESS "--collector in-process"
#define BOTH(test) CASE(test, BPF), CASE(test, IN_PROCESS)
#define RUN(format, ...) spawn_recorder(NULL, "run %s " format, (char *)*state, ##__VA_ARGS__)

static void expect_incomplete(json_t *profile, const char *cause, const char *remark)
{
    EXPECT_EQUAL(loss(profile, cause), 1);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(remarks(profile), remark);
}

DEFINE_TEST(background_job_is_waited_for)
{
    expect_only_work(collect(RUN("-- sh -c '(sleep 1; ./puppet work 10) & ./puppet work 10'")), 20);
}

DEFINE_TEST(unmarked_daemon_is_named_and_left)
{
    bring("puppet-unmarked");
    Child *run = RUN(
        "-- ./puppet work 1 vfork { exec ./puppet-unmarked { daemon { tell-pid daemon pause } } }");
    await_pause(run);
    await_text(run, &run->err, "wrote");
    resume(run);
    expect_incomplete(
        collect(run), "left_running",
        text_of("Left running: process %" PRId64 " \\(puppet-unmarked\\)", told(run, "daemon")));
}

DEFINE_TEST(interrupt_ends_the_wait)
{
    Child *run = await_pause(RUN("-- ./puppet daemon { work 3 pause }"));
    await_text(run, &run->err, "the command has ended");
    kill(run->pid, SIGINT);
    await_text(run, &run->err, "wrote");
    resume(run);
    json_t *profile = collect(run);
    expect_work(profile, "", 3);
    expect_incomplete(profile, "left_running", "Left running.*puppet");
    expect_match(remarks(profile), "interrupted by SIGINT");
}

DEFINE_TEST(child_of_the_shell_that_became_us_is_not_ours)
{
    bring("puppet-unmarked");
    Child *run = spawn(NULL,
                       "sh -c './puppet-unmarked hang & exec " CALI_BPF_COMMAND
                       " run %s -o out.cali -- ./puppet work 2'",
                       (char *)*state);
    await_text(run, &run->err, "wrote");
    expect_only_work(report("out.cali"), 2);
}

/* Each program is a new file, so with BPF only the handshake gets its first marks. */
DEFINE_TEST(descendant_that_hides_is_recorded)
{
    static const char *const ways[] = {
        "env -i",
        "unshare -n",
        "env -i unshare -n",
        "unshare -pf",
        "unshare -pf --mount-proc",
        "env -i unshare -Urnpf --mount-proc",
    };
    const char *script = "true";
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        copy_file("puppet", text_of("puppet%zu", i));
        script = text_of("%s; %s ./puppet%zu work 1 fork { work 2 }", script, ways[i], i);
    }
    expect_only_work(collect(RUN("-- sh -c '%s'", script)), 3 * G_N_ELEMENTS(ways));
}

DEFINE_TEST(namespaces_with_the_same_pids_are_kept_apart)
{
    const char *one =
        "unshare -pf ./puppet work 1 sleep 300000 fork { sleep 300000 work 2 } work 4";
    expect_only_work(collect(RUN("-- sh -c '%s & %s; wait'", one, one)), 14);
}

DEFINE_TEST(process_of_another_user_is_named)
{
    Child *run =
        RUN("-- ./puppet work 1 fork { become-user %d exec ./puppet { tell-pid other work 2 } }",
            OTHER_USER);
    json_t *profile = collect(run);
    expect_work(profile, "", 1);
    expect_incomplete(
        profile, "unreached",
        text_of("Process %" PRId64 " \\(puppet\\).*another user", told(run, "other")));
}

DEFINE_TEST(process_that_cannot_call_is_found)
{
    bring("puppet-unmarked");
    json_t *profile =
        collect(RUN("-- sh -c './puppet work 1; env -i ./puppet-unmarked forget-ticket"
                    " exec ./puppet { work 2 sleep %d }'",
                    scaled(2000000, 20000000)));
    expect_incomplete(profile, "unreached", "puppet.* is not recorded");
}

DEFINE_TEST(short_processes_have_their_ranks)
{
    collect(
        RUN("-- sh -c 'for r in 0 1 2; do PMI_RANK=$r ./puppet work 1 fork { work $r }; done'"));
    for (int rank = 0; rank < 3; rank++)
        expect_visits(rows_with(report("--by rank out.cali"), "rank", rank), "work", 1 + rank);
}

/* ---- Abrupt ends ---- */

DEFINE_TEST(fatal_signal_of_the_command_is_named)
{
    bring("puppet-unmarked");
    Child *run = RUN("-- ./puppet-unmarked tell-pid pid raise %d", SIGKILL);
    expect_exit(run, 128 + SIGKILL);
    const char *text = output_of("cali-bpf report out.cali");
    expect_match(text,
                 text_of("Process %" PRId64 " .* killed by signal 9 \\(SIGKILL", told(run, "pid")));
    EXPECT(!strstr(text, "Nothing fired"));
}

/* Its parent never waits for it, since an old kernel would then forget its status. */
DEFINE_TEST(fatal_signal_of_a_descendant_is_named)
{
    Child *run = RUN("-- sh -c './puppet tell-pid pid work 1 threads 1 { raise %d } &"
                     " exec sleep 1'",
                     SIGUSR1);
    json_t *profile = collect(run);
    EXPECT_EQUAL(number(profile, "meta/fatal_signal"), SIGUSR1);
    expect_match(remarks(profile),
                 text_of("Process %" PRId64 " \\(puppet\\) was killed.*SIGUSR1", told(run, "pid")));
}

/* `run` is stopped until the child is long gone. */
DEFINE_TEST(fatal_signal_of_a_short_fork_is_named)
{
    Child *run = await_pause(
        RUN("-- ./puppet pause doomed-fork { tell-pid pid work 1 raise %d } pause", SIGUSR2));
    struct utsname system;
    uname(&system);
    const gboolean keeps_status = strverscmp(system.release, "6.16") > 0;
    kill(run->pid, SIGSTOP);
    advance(run);
    kill(run->pid, SIGCONT);
    resume(run);
    json_t *profile = collect(run);
    expect_only_work(profile, 1);
    if (keeps_status || g_str_equal(*state, BPF))
        expect_match(
            remarks(profile),
            text_of("Process %" PRId64 " \\(puppet\\) was killed.*SIGUSR2", told(run, "pid")));
}

DEFINE_TEST(fatal_signal_of_an_attached_process_is_named)
{
    Child *target = start("./puppet pause");
    Child *recorder = attach("-p %d", target->pid);
    kill(target->pid, SIGTERM);
    expect_match(remarks(collect(recorder)), text_of("Process %d .*SIGTERM", target->pid));
}

DEFINE_TEST(exit_status_is_no_signal)
{
    expect_exit(RUN("-- ./puppet work 1 threads 1 { _exit 11 }"), 11);
    EXPECT(!strstr(remarks(report("out.cali")), "signal"));
}

/* `run` is stopped meanwhile, so that it cannot notice in time. */
DEFINE_TEST(open_region_gets_no_time_after_its_end)
{
    bring("puppet-unmarked");
    Child *run = await_pause(spawn_recorder(
        NULL,
        "run " IN_PROCESS " -- ./puppet tell-pid pid work 1 pause threads 1 { begin open %s }",
        (char *)*state));
    kill(run->pid, SIGSTOP);
    POLL_UNTIL(matches(read_file(text_of("/proc/%d/stat", run->pid), NULL), "\\) T "));
    const int64_t start_us = g_get_monotonic_time();
    resume(run);
    POLL_UNTIL(!matches(read_file(text_of("/proc/%" PRId64 "/stat", told(run, "pid")), NULL),
                        "\\(puppet\\) [^Z]"));
    const int64_t most_ns = (g_get_monotonic_time() - start_us) * US;
    g_usleep(100000 + most_ns / US);
    kill(run->pid, SIGCONT);
    if (strstr(*state, "pause"))
        resume(run);
    finish(run);
    json_t *open = region(report("out.cali"), "open");
    EXPECT_EQUAL(number(open, "open"), 1);
    EXPECT_AT_MOST(number(open, "self_ns"), most_ns);
}

DEFINE_TEST(open_region_keeps_the_time_that_it_ran)
{
    finish(RUN("-- ./puppet threads 1 { begin open sleep 1000000 _exit 0 }"));
    EXPECT_AT_LEAST(number(region(report("out.cali"), "open"), "self_ns"), 500 * MS);
}

/* ---- The start ---- */

static gboolean come_with_interrupt_pending(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    return sigprocmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGINT) == 0;
}

DEFINE_TEST(interrupted_start_says_so_and_keeps_the_old_file)
{
    write_file("out.cali", "old", 3);
    const char *words = *state ? *state : text_of("attach -p %d", start("./puppet pause")->pid);
    Child *recorder =
        spawn_recorder(&(Launch){.prepare = come_with_interrupt_pending}, "%s", words);
    expect_refusal(recorder, 128 + SIGINT, "interrupted");
    assert_string_equal(read_file("out.cali", NULL), "old");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH(background_job_is_waited_for),
        BOTH(unmarked_daemon_is_named_and_left),
        BOTH(interrupt_ends_the_wait),
        CASE(child_of_the_shell_that_became_us_is_not_ours, IN_PROCESS),
        BOTH(descendant_that_hides_is_recorded),
        CASE(namespaces_with_the_same_pids_are_kept_apart, IN_PROCESS),
        CASE(process_of_another_user_is_named, IN_PROCESS),
        CASE(process_that_cannot_call_is_found, IN_PROCESS),
        BOTH(short_processes_have_their_ranks),
        BOTH(fatal_signal_of_the_command_is_named),
        BOTH(fatal_signal_of_a_descendant_is_named),
        BOTH(fatal_signal_of_a_short_fork_is_named),
        TEST(fatal_signal_of_an_attached_process_is_named),
        BOTH(exit_status_is_no_signal),
        CASE(open_region_gets_no_time_after_its_end, "_exit 0"),
        CASE(open_region_gets_no_time_after_its_end, "raise 9"),
        CASE(open_region_gets_no_time_after_its_end, "exec ./puppet-unmarked { pause }"),
        CASE(open_region_keeps_the_time_that_it_ran, IN_PROCESS),
        CASE(interrupted_start_says_so_and_keeps_the_old_file,
             "run " BPF " -- ./puppet tell-pid ran"),
        CASE(interrupted_start_says_so_and_keeps_the_old_file,
             "run " IN_PROCESS " -- ./puppet tell-pid ran"),
        CASE(interrupted_start_says_so_and_keeps_the_old_file, "fprof -- ./puppet tell-pid ran"),
        TEST(interrupted_start_says_so_and_keeps_the_old_file),
    };
    return RUN_TESTS(tests, NEEDS_PID_NAMESPACE);
}
