/* cali-bpf top, in a tmux of the test's own. */
#include "tests/e2e/harness.h"

#define TMUX "tmux -u -S socket -f /dev/null "

static const char *screen(void)
{
    return output_of(TMUX "capture-pane -p");
}

static void await_screen(const char *pattern, gboolean wanted)
{
    const int64_t since_us = g_get_monotonic_time();
    for (const char *seen; matches(seen = screen(), pattern) != wanted;)
        nap(since_us, text_of("%s%s in\n%s", wanted ? "" : "no ", pattern, seen));
}

static void await_shown(const char *pattern)
{
    await_screen(pattern, TRUE);
}

static void await_gone(const char *pattern)
{
    await_screen(pattern, FALSE);
}

static void press(const char *keys)
{
    output_of(TMUX "send-keys %s", keys);
}

static void open_pane(const char *command)
{
    set_variable("LC_ALL", "C.UTF-8");
    spawn(NULL, TMUX "-D");
    POLL_UNTIL(finish(spawn(NULL, TMUX "-N list-sessions")) == 0);
    output_of(TMUX "new-session -d -x 80 -y 24 %s", command);
}

G_GNUC_PRINTF(1, 2) static void top(const char *format, ...)
{
    const char *script =
        text_of("stty -g >modes; echo earlier\n"
                "sh -c 'echo $$ >pid; exec \"$@\"' - '" CALI_BPF_COMMAND "' top %s\n"
                "echo $? >status.new; mv status.new status; exec sleep 1000\n",
                FORMATTED(format));
    write_file("pane.sh", script, strlen(script));
    open_pane("sh pane.sh");
    await_shown("^\\? help  q quit");
}

static pid_t pid_of_top(void)
{
    return (pid_t)g_ascii_strtoll(read_file("pid", NULL), NULL, 10);
}

static void expect_restored(int status)
{
    POLL_UNTIL(g_file_test("status", G_FILE_TEST_EXISTS));
    EXPECT_EQUAL(g_ascii_strtoll(read_file("status", NULL), NULL, 10), status);
    await_shown("^earlier");
    POLL_UNTIL(g_str_equal(
        output_of(TMUX "display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}'"),
        "0 1 0\n"));
    const char *terminal = output_of(TMUX "display -p '#{pane_tty}'");
    assert_string_equal(output_of("stty -g -F %s", terminal), read_file("modes", NULL));
}

DEFINE_TEST(intervals_pause_reset_and_save)
{
    Child *target = start("./puppet begin main pause work 100 pause work 23 pause work 4 pause");
    top("-p %d --interval 0.1", target->pid);
    await_shown("Calls/s +Calls +\\*Incl% +Self% +(Self +)?p99 +CPU% +Wait%");
    await_shown("^  main +0 +0 +100\\.0 +100\\.0 .* +- +0\\.0 +100\\.0$");
    advance(target);
    await_shown("^  - work +0 +0 ");
    press("i");
    await_shown("since the start(?s).*^  - work +[0-9.,]+ +100 ");

    press("p");
    await_shown("PAUSED");
    advance(target);
    press("w paused.cali Enter");
    await_shown("Wrote paused.cali");
    expect_visits(report("paused.cali"), "main/work", 100);
    press("p");
    await_shown("work +\\S+ +123 ");

    press("r");
    await_shown("since the reset(?s).*work +(0|-) +0 ");
    advance(target);
    await_shown("work +\\S+ +4 ");
    press("w paused.cali Enter");
    await_shown("exists");
    press("Enter");
    await_shown("Wrote paused.cali");
    expect_visits(report("paused.cali"), "main/work", 127);
    press("w no/such.cali Enter");
    await_shown("cannot .*no/such.cali");
    press("C-c");
    expect_restored(0);
    EXPECT(!matches(output_of("ls"), "^[0-9-]+_.*\\.cali"));
}

DEFINE_TEST(it_outlasts_its_target)
{
    Child *target = start("./puppet pause work 55");
    top("-p %d --interval 0.1 -o out.cali", target->pid);
    resume(target);
    await_shown("ENDED .* since the start(?s).*work +\\S+ +55 ");
    press("q");
    expect_restored(0);
    expect_only_work(report("out.cali"), 55);
}

DEFINE_TEST(browsing_a_file)
{
    record_run("-- ./puppet in slow { sleep 20000 visit inner 3 } visit often 1234 "
               "visit '\033[2J\xe6\x97\xa5\xe6\x9c\xac' 2 threads 1 { name-thread helper work 7 }");
    top("out.cali");
    await_shown("^  \\\\x1b\\[2J\xe6\x97\xa5\xe6\x9c\xac +\\S+ +2 ");
    press("'<'");
    await_shown("\\*Calls .*\n  often +\\S+ +1,234 .*\n- work ");
    press("Home Down Left");
    await_shown("^\\+ work ");
    await_gone("left");
    press("Right");
    await_shown("^    left ");

    press("/ INN");
    await_shown("Region.*\n- slow .*\n    inner .*\n\n");
    press("Enter Escape");
    await_shown("often");

    press("t");
    await_shown("thread [0-9]+ \\(helper\\)");
    const char *list = screen(), *helper = strstr(list, "(helper)");
    for (const char *at = strchr(strstr(list, "everything"), '\n'); at < helper;
         at = strchr(at + 1, '\n'))
        press("Down");
    press("Enter");
    await_shown("^Only thread [0-9]+ \\(helper\\)(?s).*^- work +\\S+ +7 +100\\.0 ");
    await_gone("often");

    output_of(TMUX "resize-window -x 160 -y 10");
    await_shown("Blocked +Runqueue(\n.*){7}q quit");
    output_of(TMUX "resize-window -x 3 -y 2");
    output_of(TMUX "resize-window -x 40 -y 30");
    await_shown("^Region +\\*Calls +Incl% +Self%$");
    press("'?'");
    await_shown("^Keys");
    press("q q");
    expect_restored(0);
}

DEFINE_TEST(the_terminal_is_restored)
{
    const int number = (int)g_ascii_strtoll(*state, NULL, 10);
    Child *target = start("./puppet begin main pause show-semaphores pause");
    top("-p %d", target->pid);
    advance(target);
    kill(pid_of_top(), number);
    expect_restored(number == SIGTERM ? 0 : 128 + number);
    await_no_semaphores(target);
}

DEFINE_TEST(suspending_and_losing_the_terminal)
{
    Child *target = start("./puppet pause work 9 pause");
    open_pane("env PS1=prompt: sh -i");
    press(text_of("\"'" CALI_BPF_COMMAND "' top -p %d -o out.cali\" Enter", target->pid));
    await_shown("q quit");
    press("C-z");
    await_shown("Stopped(?s).*^prompt:$");
    press("fg Enter");
    await_shown("q quit");
    advance(target);
    output_of(TMUX "kill-server");
    POLL_UNTIL(g_file_test("out.cali", G_FILE_TEST_EXISTS) &&
               json_is_true(member(report("out.cali"), "health/complete")));
    expect_only_work(report("out.cali"), 9);
}

DEFINE_TEST(refusals)
{
    const Launch on_terminal = {.terminal = TRUE};
    expect_refusal(spawn(NULL, "cali-bpf top"), 2, "needs one of");
    expect_refusal(spawn(NULL, "cali-bpf top -p 99999 a.cali"), 2, "either one file");
    expect_refusal(spawn(NULL, "cali-bpf top --all --interval 0"), 2, "--interval takes");
    expect_refusal(spawn(NULL, "cali-bpf top a.cali"), 1, "needs a terminal");
    set_variable("TERM", "dumb");
    expect_refusal(spawn(&on_terminal, "cali-bpf top a.cali"), 1, "type 'dumb'");
    set_variable("TERM", "xterm");
    expect_refusal(spawn(&on_terminal, "cali-bpf top a.cali"), 1, "^cali-bpf: .*a.cali");
    expect_refusal(spawn(&on_terminal, "cali-bpf top -p 99999"), 1, "^cali-bpf: .*99999");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(intervals_pause_reset_and_save),
        TEST(it_outlasts_its_target),
        TEST(browsing_a_file),
        CASE(the_terminal_is_restored, "15, SIGTERM"),
        CASE(the_terminal_is_restored, "9, SIGKILL"),
        CASE(the_terminal_is_restored, "6, SIGABRT"),
        TEST(suspending_and_losing_the_terminal),
        TEST(refusals),
    };
    return RUN_TESTS(tests, NEEDS_PID_NAMESPACE); /* so that what runs in a pane ends with it */
}
