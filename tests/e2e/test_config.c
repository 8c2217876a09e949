/* --config, from the command line to what is printed and written. */
#include "tests/e2e/harness.h"

DEFINE_TEST(reports_are_printed_at_the_end)
{
    Child *recorder =
        spawn_recorder(NULL, "run --config "
                             "'runtime-report(output=stdout,region.count,exclude_regions=left),"
                             "detailed-report(loops)' -- ./puppet loop steps 3 0 { }");
    expect_visits(collect(recorder), "steps/work", 3);
    expect_match(recorder->out.text->str, "^ +work .* 3 *$");
    EXPECT(!matches(recorder->out.text->str, "left"));
    expect_match(recorder->err.text->str, "^Iteration +Time\n +0 .*\n +1 .*\n +2 ");
}

DEFINE_TEST(a_profile_names_the_files)
{
    const char text[] =
        "# [other]\nCALI_SERVICE_ENABLE=trace\n# "
        "[mine]\nCALI_SERVICES_ENABLE=event,report\nCALI_RECORDER_FILENAME=mine."
        "cali\nCALI_REPORT_FILENAME=mine.txt\n"
        "CALI_REPORT_CONFIG=\"SELECT sum(sum#region.count) GROUP BY path FORMAT tree\"\n";
    write_file("caliper.config", text, strlen(text));
    output_of("cali-bpf run --config mine -- ./puppet work 7");
    expect_only_work(report("mine.cali"), 7);
    expect_match(read_file("mine.txt", NULL), "^work +7 *$");
    expect_refusal(spawn(NULL, "cali-bpf run --config other -- ./puppet"), 2,
                   "caliper.config:2: .*no setting 'CALI_SERVICE_ENABLE'");
}

DEFINE_TEST(a_report_that_cannot_be_written_is_refused_at_once)
{
    expect_refusal(
        spawn_recorder(NULL, "run --config 'runtime-report(output=puppet/r.txt)' -- touch ran"), 1,
        "puppet/r.txt");
    expect_refusal(
        spawn_recorder(NULL, "run --config 'runtime-report(output=./out.cali)' -- touch ran"), 2,
        "cannot both be");
    EXPECT(access("ran", F_OK) != 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(reports_are_printed_at_the_end),
        TEST(a_profile_names_the_files),
        TEST(a_report_that_cannot_be_written_is_refused_at_once),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
