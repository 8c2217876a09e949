/* `run` stands in for its command: status, streams, signals and user. */
#include "tests/e2e/harness.h"

#include <grp.h>

DEFINE_TEST(exit_status)
{
    expect_exit(spawn_recorder(NULL, "run -- ./puppet work 1 exit 42"), 42);
    expect_only_work(report("out.cali"), 1);
    expect_exit(spawn_recorder(NULL, "run -- ./puppet work 2 abort"), 128 + SIGABRT);
    expect_only_work(report("out.cali"), 2);
}

/* Whether it is gone by the time that the recorder looks is a matter of chance. */
DEFINE_TEST(short_command_raises_no_false_alarm)
{
    for (int i = 0; i < scaled(8, 2); i++) {
        json_t *profile = record_run("-- ./puppet work 1");
        expect_only_work(profile, 1);
        EXPECT_EQUAL(loss(profile, "unseen_programs"), 0);
        EXPECT(!strstr(remarks(profile), "cali-bpf run"));
    }
}

DEFINE_TEST(command_that_cannot_start)
{
    Child *runner = spawn_recorder(NULL, "run -- ./missing");
    EXPECT(finish(runner) == 127 || runner->status == 1);
    expect_refusal(runner, runner->status, "missing");
    EXPECT(access("out.cali", F_OK) != 0);
}

DEFINE_TEST(command_without_marks)
{
    bring("puppet-unmarked");
    Child *runner = spawn_recorder(NULL, "run -- ./puppet-unmarked exit 7");
    expect_exit(runner, 7);
    expect_match(runner->err.text->str, "nothing fired|no (region|mark|probe|annotat)");
}

DEFINE_TEST(command_keeps_the_streams_and_inherits_nothing_else)
{
    Child *alone = start("./puppet work 1 tell-inheritance pause");
    Child *runner =
        await_pause(spawn_recorder(NULL, "run -- ./puppet work 1 tell-inheritance pause"));
    resume(runner);
    expect_exit(runner, 0);
    EXPECT(strcmp(runner->out.text->str, alone->out.text->str) == 0);
}

DEFINE_TEST(command_keeps_its_own_options)
{
    expect_visits(record_run("-- ./puppet visit --help 1 visit -o=x 2"), "--help", 1);
}

DEFINE_TEST(signal_to_the_whole_group_reaches_the_command_once)
{
    Child *runner = await_pause(spawn_recorder(NULL, "run -- ./puppet work 1 count-signals"));
    kill(-runner->pid, SIGUSR1);
    await_text(runner, &runner->out, "signals 1\n");
    kill(runner->pid, SIGUSR2); /* passed on after the first would have been, and ends the count */
    expect_only_work(collect(runner), 1);
    EXPECT_EQUAL(told(runner, "signals"), 1);
}

DEFINE_TEST(sigterm_reaches_the_command)
{
    Child *runner = await_pause(spawn_recorder(NULL, "run -- ./puppet work 10 pause"));
    kill(runner->pid, SIGTERM);
    expect_exit(runner, 128 + SIGTERM);
    expect_only_work(report("out.cali"), 10);
}

DEFINE_TEST(control_c_ends_the_command_and_keeps_the_recording)
{
    Child *runner = spawn_recorder(&(Launch){.terminal = TRUE}, "run -- ./puppet work 10 pause");
    await_text(runner, &runner->err, "paused");
    type_into(runner, "\003");
    expect_exit(runner, 128 + SIGINT);
    expect_only_work(report("out.cali"), 10);
}

static gboolean join_root_group(void)
{
    return setgroups(1, (gid_t[]){0}) == 0;
}

static void pretend_sudo(void)
{
    MUST(chown(".", OTHER_USER, OTHER_GROUP) == 0);
    set_variable("SUDO_UID", G_STRINGIFY(OTHER_USER));
    set_variable("SUDO_GID", G_STRINGIFY(OTHER_GROUP));
}

static void expect_user_owns_the_recording(void)
{
    struct stat status;
    MUST(stat("out.cali", &status) == 0);
    EXPECT_EQUAL(status.st_uid, OTHER_USER);
    EXPECT_EQUAL(status.st_gid, OTHER_GROUP);
    copy_file(CALI_BPF_COMMAND, "cali-bpf");
    expect_exit(spawn(&(Launch){.prepare = become_other_user}, "./cali-bpf report out.cali"), 0);
}

DEFINE_TEST(run_under_sudo)
{
    pretend_sudo();
    Child *runner =
        spawn_recorder(&(Launch){.prepare = join_root_group}, "run -- ./puppet tell-user work 10");
    expect_only_work(collect(runner), 10);
    EXPECT_EQUAL(told(runner, "uid"), OTHER_USER);
    EXPECT_EQUAL(told(runner, "euid"), OTHER_USER);
    EXPECT_EQUAL(told(runner, "suid"), OTHER_USER);
    EXPECT_EQUAL(told(runner, "gid"), OTHER_GROUP);
    EXPECT_EQUAL(told(runner, "egid"), OTHER_GROUP);
    EXPECT_EQUAL(told(runner, "in-root-group"), 0);
    expect_user_owns_the_recording();
}

DEFINE_TEST(attach_under_sudo)
{
    pretend_sudo();
    Child *target =
        await_pause(spawn(&(Launch){.prepare = become_other_user}, "./puppet pause work 10"));
    expect_only_work(record_rest(target, ""), 10);
    expect_user_owns_the_recording();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(exit_status),
        TEST(signal_to_the_whole_group_reaches_the_command_once),
        TEST(short_command_raises_no_false_alarm),
        TEST(command_that_cannot_start),
        TEST(command_without_marks),
        TEST(command_keeps_the_streams_and_inherits_nothing_else),
        TEST(command_keeps_its_own_options),
        TEST(sigterm_reaches_the_command),
        TEST(control_c_ends_the_command_and_keeps_the_recording),
        TEST(run_under_sudo),
        TEST(attach_under_sudo),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
