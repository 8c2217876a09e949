/* What a person at a terminal sees, and what a log file is spared. */
#include "tests/e2e/harness.h"

static const Launch on_terminal = {.terminal = TRUE};

DEFINE_TEST(status_line_and_control_c)
{
    set_variable("TERM", "xterm");
    Child *target = start("./puppet pause work 123 pause");
    Child *recorder = await_recording(spawn_recorder(&on_terminal, "attach -p %d", target->pid));
    advance(target);
    await_text(recorder, &recorder->err, text_of("%" PRId64, 123 * MARKS_PER_WORK));
    type_into(recorder, "\003");
    expect_only_work(collect(recorder), 123);

    const char *screen = recorder->err.text->str;
    expect_match(screen, "\r[^\n]*738 marks");
    expect_match(screen, "(?s)out\\.cali.*\n\\z");
}

DEFINE_TEST(no_status_line_in_a_pipe)
{
    Child *target = start("./puppet pause work 123 pause");
    Child *recorder = attach("-d 1.5 -p %d", target->pid);
    advance(target);
    expect_exit(recorder, 0);
    EXPECT(!strpbrk(recorder->err.text->str, "\r\033"));
    EXPECT(!matches(recorder->err.text->str, "^(?!cali-bpf: )."));
    EXPECT_EQUAL(recorder->out.text->len, 0);
}

static const char *report_on_terminal(void)
{
    Child *child = spawn(&on_terminal, "cali-bpf report out.cali");
    expect_exit(child, 0);
    return child->err.text->str;
}

DEFINE_TEST(report_fits_and_is_coloured)
{
    set_variable("TERM", "xterm");
    record_run("-- ./puppet in %s { work 10 }", (char *)keep(g_strnfill(300, 'x'), g_free));
    EXPECT(strchr(report_on_terminal(), '\033'));
    EXPECT(!strchr(output_of("cali-bpf report out.cali"), '\033'));

    set_variable("NO_COLOR", "1");
    const char *screen = report_on_terminal();
    EXPECT(!strchr(screen, '\033'));
    EXPECT(!matches(screen, "[^\r\n]{81}"));
    expect_match(screen, "work +10 ");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(status_line_and_control_c),
        TEST(no_status_line_in_a_pipe),
        TEST(report_fits_and_is_coloured),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
