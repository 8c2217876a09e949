/* What a program that profiles itself has recorded is written however it ends. */
#include "tests/e2e/harness.h"

#include <poll.h>

#define PROFILE "CALI_CONFIG='runtime-profile(output=out.cali)'"
#define TRACE "CALI_CONFIG='event-trace(output=out.cali)'"

static void expect_checkpoint_of_work(int64_t count)
{
    json_t *profile = await_checkpoint("work", count);
    expect_work(profile, "", count);
    EXPECT(json_is_true(member(profile, "health/checkpoint")));
}

/* It is the only one whose directory is this test's. */
static pid_t find_writer(void)
{
    g_autofree char *here = g_get_current_dir();
    g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);
    for (const char *name; (name = g_dir_read_name(all));) {
        g_autofree char *program = g_file_read_link(text_of("/proc/%s/exe", name), NULL);
        g_autofree char *directory = g_file_read_link(text_of("/proc/%s/cwd", name), NULL);
        if (program && g_str_has_suffix(program, "/cali-bpf-writer") &&
            g_strcmp0(directory, here) == 0)
            return (pid_t)g_ascii_strtoll(name, NULL, 10);
    }
    return 0;
}

static void kill_writer(void)
{
    const pid_t writer = find_writer();
    MUST(writer && kill(writer, SIGKILL) == 0);
    POLL_UNTIL(!find_writer());
}

DEFINE_TEST(no_ending_loses_a_mark)
{
    bring("puppet-unmarked");
    for (const char *const *config = (const char *const[]){PROFILE, TRACE, NULL}; *config;
         config++) {
        finish(spawn(NULL, "env %s ./puppet threads 2 { work 20 } work 3 %s", *config,
                     (char *)*state));
        POLL_UNTIL(!find_writer());
        expect_checkpoint_of_work(43);
        if (g_str_equal(*config, TRACE))
            EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 43 * MARKS_PER_WORK);
        MUST(unlink("out.cali") == 0);
    }
}

DEFINE_TEST(file_is_written_at_exec_and_not_later)
{
    bring("puppet-unmarked");
    Child *child = start("env " PROFILE " ./puppet work 7 exec ./puppet-unmarked { pause }");
    POLL_UNTIL(!find_writer());
    expect_checkpoint_of_work(7);
    EXPECT(is_running(child));
}

DEFINE_TEST(reports_of_a_terminated_program)
{
    Child *child =
        start("env CALI_CONFIG='detailed-report,detailed-report(output=out.txt)' ./puppet"
              " work 5 pause");
    kill(child->pid, SIGTERM);
    POLL_UNTIL(!find_writer());
    expect_exit(child, 128 + SIGTERM);
    expect_match(child->err.text->str, "^work +5 (.|\n)*incomplete");
    expect_match(read_file("out.txt", NULL), "^work +5 (.|\n)*incomplete");
}

/* As when a scheduler kills all of a job at once. */
DEFINE_TEST(checkpoint_outlasts_the_writer)
{
    Child *child = start("env %s ./puppet threads 2 { work 20 } work 3 pause", (char *)*state);
    await_checkpoint("work", 43);
    kill_writer();
    kill(child->pid, SIGKILL);
    expect_work(report("out.cali"), "", 43);
    EXPECT(json_is_false(member(report("out.cali"), "health/complete")));
}

DEFINE_TEST(trace_has_each_event_once_after_a_checkpoint)
{
    Child *child = start("env " TRACE " ./puppet work 3 pause work 10");
    await_checkpoint("work", 3);
    resume(child);
    expect_exit(child, 0);
    expect_only_work(report("out.cali"), 13);
    EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 13 * MARKS_PER_WORK);
}

DEFINE_TEST(program_outlives_its_writer_and_says_so)
{
    Child *child = start("env " PROFILE " ./puppet work 1 pause work 1");
    kill_writer();
    resume(child);
    expect_exit(child, 0);
    expect_match(child->err.text->str, "\\Acali-bpf: .*last checkpoint.*killed.*\n\\z");
}

DEFINE_TEST(writer_ignores_what_ends_the_program_politely)
{
    Child *child = start("env " PROFILE " ./puppet work 1 pause work 1");
    const pid_t writer = find_writer();
    MUST(writer && kill(writer, SIGTERM) == 0 && kill(writer, SIGINT) == 0);
    resume(child);
    expect_exit(child, 0);
    expect_only_work(report("out.cali"), 2);
    POLL_UNTIL(!find_writer());
}

DEFINE_TEST(flushed_file_stays_complete)
{
    finish(spawn(NULL, "env " PROFILE " ./puppet work 4 flush 0 _exit 0"));
    POLL_UNTIL(!find_writer());
    expect_only_work(report("out.cali"), 4);
}

DEFINE_TEST(writer_keeps_no_stream_that_the_program_has_closed)
{
    bring("awkward-host");
    Child *child = spawn(NULL, "env CALI_CONFIG=runtime-report ./awkward-host close");
    struct pollfd stream = {child->err.fd, POLLIN, 0};
    POLL_UNTIL(poll(&stream, 1, 0) == 1 && stream.revents & POLLHUP);
    EXPECT(is_running(child));
}

DEFINE_TEST(process_writes_for_itself_where_there_is_no_writer)
{
    copy_file(COLLECTOR_LIBRARY, "libcali-collector.so");
    Child *child = start("env CALI_BPF_COLLECTOR_FILE=./libcali-collector.so %s ./puppet work 30000"
                         " pause fork { work 20000 exit 0 }",
                         (char *)*state);
    EXPECT(!find_writer());
    resume(child);
    expect_exit(child, 0);
    json_t *all = parse_json(output_of("sh -c '" CALI_BPF_COMMAND " report --format json *.cali'"));
    expect_only_work(all, 50000);
    EXPECT_EQUAL(loss(all, "trace"), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(no_ending_loses_a_mark, "raise 15"),
        CASE(no_ending_loses_a_mark, "raise 9"),
        CASE(no_ending_loses_a_mark, "abort"),
        CASE(no_ending_loses_a_mark, "_exit 0"),
        CASE(no_ending_loses_a_mark, "exec ./puppet-unmarked { }"),
        CASE(no_ending_loses_a_mark, "exec ./puppet { }"),
        TEST(file_is_written_at_exec_and_not_later),
        TEST(reports_of_a_terminated_program),
        CASE(checkpoint_outlasts_the_writer, PROFILE),
        CASE(checkpoint_outlasts_the_writer, TRACE),
        TEST(trace_has_each_event_once_after_a_checkpoint),
        TEST(program_outlives_its_writer_and_says_so),
        TEST(writer_ignores_what_ends_the_program_politely),
        TEST(flushed_file_stays_complete),
        TEST(writer_keeps_no_stream_that_the_program_has_closed),
        CASE(process_writes_for_itself_where_there_is_no_writer, PROFILE),
        CASE(process_writes_for_itself_where_there_is_no_writer, TRACE),
    };
    return RUN_TESTS(tests, NEEDS_PID_NAMESPACE | MOSTLY_WITHOUT_BPF);
}
