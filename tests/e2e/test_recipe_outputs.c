/* Where recipes' outputs go: Caliper's names, appended reports, streams, and checkpoints. */
#include "tests/e2e/harness.h"

#include <glob.h>

#define LAPS                                                                                       \
    "attribute problem int global set problem 64 attribute lap int %s manager 0 add '%s'"          \
    " manager 0 start work 1 set lap 1 manager 0 flush work 1 set lap 2 manager 0 flush"           \
    " manager 0 delete"

G_GNUC_PRINTF(1, 2) static Child *ran(const char *format, ...)
{
    Child *child = spawn(NULL, "env %s", FORMATTED(format));
    expect_exit(child, 0);
    return child;
}

static const char *files_like(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const char *names =
        keep(found.gl_pathc ? g_strjoinv(" ", found.gl_pathv) : g_strdup(""), g_free);
    globfree(&found);
    return names;
}

/* The visits of `work` in each runtime-report(region.count) of the text. */
static const char *reports_in(const char *text)
{
    g_autoptr(GRegex) line = g_regex_new("^work .* (\\d+) $", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const char *counts = "";
    for (g_regex_match(line, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        counts = text_of("%s%s%s", counts, *counts ? " " : "",
                         (char *)keep(g_match_info_fetch(match, 1), g_free));
    return counts;
}

static void expect_reports(const char *file, const char *counts)
{
    assert_string_equal(reports_in(read_file(file, NULL)), counts);
}

DEFINE_TEST(names_have_attributes_extensions_and_directories)
{
    ran("./puppet " LAPS, (const char *)*state,
        "runtime-report(output=a%lap%.txt,region.count),runtime-profile(output=b%problem%.cali),"
        "runtime-profile(output=c),runtime-profile(output=c,output.format=json),spot(outdir=d/"
        "%lap%),"
        "event-trace(output=e/t%lap%.cali)");
    assert_string_equal(files_like("[a-c]*"), "a1.txt a2.txt b64.cali c.cali c.json");
    expect_reports("a1.txt", "1");
    expect_reports("a2.txt", "2");
    expect_only_work(report("b64.cali"), 2);
    expect_match(files_like("d/1/*"), "\\Ad/1/\\d{6}-\\d{6}_\\d+_\\w{12}\\.cali\\z");
    expect_only_work(report("e/t1.cali"), 1);
    expect_only_work(report("e/t2.cali"), 2);
}

DEFINE_TEST(default_names_differ_under_a_launcher)
{
    ran("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=5 SLURM_STEP_ID=0 CALI_CONFIG=spot"
        " ./puppet manager 0 add spot manager 1 add spot manager 0 start manager 1 start work 1"
        " manager 0 flush manager 1 flush manager 0 delete manager 1 delete");
    g_autoptr(GHashTable) parts = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) names = g_strsplit(files_like("*.rank1.cali"), " ", -1);
    for (char **name = names; *name; name++)
        g_hash_table_add(parts, strrchr(*name, '_'));
    EXPECT_EQUAL(g_hash_table_size(parts), 3);
}

DEFINE_TEST(names_that_turn_out_equal_or_bad_lose_nothing)
{
    write_file("d1", "", 0);
    const Child *child =
        ran("'CALI_CONFIG=spot(output=%%n%%.cali),runtime-profile(output=%%n%%.cali),"
            "spot(output=d%%n%%/x.cali),runtime-report(output=d%%n%%/r.txt,region.count)'"
            " ./puppet attribute n int global set n 1 work 2");
    assert_string_equal(files_like("1.*"), "1.2.cali 1.cali");
    expect_match(child->err.text->str, "cannot write d1/x.cali: .*saved as ./\\d.*\\.cali instead");
    expect_match(child->err.text->str, "cannot write d1/r.txt: .*saved as ./\\d.*\\.txt instead");
    expect_only_work(report("%s", files_like("*-*.cali")), 2);
    expect_reports(files_like("*-*.txt"), "2");
}

DEFINE_TEST(streams_that_follow_each_other_share_no_node)
{
    const char *text =
        ran("CALI_CONFIG=spot,runtime-profile,output=stdout ./puppet work 3")->out.text->str;
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    for (const char *at = text; (at = strstr(at, "node,id=")); at++)
        EXPECT(
            g_hash_table_add(ids, GSIZE_TO_POINTER(strtoull(at + strlen("node,id="), NULL, 10))));
    expect_match(text, "(?s)^__rec=globals.*^__rec=globals");
    write_file("piped", text, strlen(text));
    expect_only_work(report("piped"), 3);
}

DEFINE_TEST(a_report_that_stdout_cannot_take_is_told_of)
{
    expect_match(ran("CALI_CONFIG=runtime-report,output=stdout sh -c './puppet work 1 >/dev/full'")
                     ->err.text->str,
                 "cannot write the report to stdout: No space");
}

DEFINE_TEST(reports_append_unless_told_not_to)
{
    for (int run = 0; run < 2; run++)
        ran("./puppet " LAPS, "global",
            "runtime-report(output=a.txt),runtime-report(output=b.txt,output.append=false),"
            "region.count");
    expect_reports("a.txt", "1 2 1 2");
    expect_reports("b.txt", "2");
}

DEFINE_TEST(a_checkpoint_stays_beside_an_appended_report)
{
    set_variable("CALI_CONFIG", "runtime-report(output=a.txt,region.count)");
    ran("./puppet work 7");
    Child *child = start("./puppet work 1 flush 0 work 2 pause");
    const char *checkpoint = text_of("a.checkpoint-%d.txt", (int)child->pid);
    POLL_UNTIL(access(checkpoint, F_OK) == 0 &&
               g_str_equal(reports_in(read_file(checkpoint, NULL)), "3"));
    expect_reports("a.txt", "7 1");
    MUST(kill(child->pid, SIGKILL) == 0);
    finish(child);
    POLL_UNTIL(access(checkpoint, F_OK) != 0);
    expect_reports("a.txt", "7 1 3");
}

DEFINE_TEST(an_abrupt_end_leaves_the_last_flushs_file)
{
    Child *child = start("env CALI_CONFIG=spot,output=s%%n%%.cali ./puppet attribute n int global"
                         " set n 1 work 1 flush 0 set n 2 work 2 pause");
    POLL_UNTIL(access(text_of("s2.checkpoint-%d.cali", (int)child->pid), F_OK) == 0);
    MUST(kill(child->pid, SIGKILL) == 0);
    finish(child);
    POLL_UNTIL(g_str_equal(files_like("*.cali"), "s1.cali s2.cali"));
    expect_only_work(report("s1.cali"), 1);
}

DEFINE_TEST(a_descriptors_name_is_of_the_program)
{
    ran("CALI_CONFIG=runtime-report,output=/dev/fd/3,region.count sh -c './puppet work 2 3>r.txt'");
    expect_reports("r.txt", "2");
}

DEFINE_TEST(every_format_may_go_to_a_stream)
{
    const char *text = ran("%s ./puppet work 3", (const char *)*state)->out.text->str;
    write_file("piped", text, strlen(text));
    expect_only_work(report("piped"), 3);
    assert_string_equal(files_like("*.cali"), "");
}

DEFINE_TEST(the_report_service_runs_its_query)
{
    const Child *child =
        ran("CALI_SERVICES_ENABLE=event,%s,report 'CALI_REPORT_CONFIG=SELECT region,count() AS n "
            "WHERE event.end#region GROUP BY region ORDER BY region' ./puppet work 3 end never",
            (const char *)*state);
    assert_string_equal(child->out.text->str, "region     n    \n"
                                              "work          3 \n"
                                              "work/left     3 \n"
                                              "work/right    3 \n");
    expect_match(child->err.text->str, "\\Acali-bpf: .*never");
}

DEFINE_TEST(a_trace_that_goes_on_after_a_flush_counts_once)
{
    ran("./puppet manager 0 add event-trace,output=out.cali manager 0 start work 20 manager 0 flush"
        " work 5 manager 0 delete");
    json_t *profile = report("out.cali");
    expect_only_work(profile, 25);
    EXPECT_EQUAL(number(profile, "totals/threads"), 1);
    EXPECT_EQUAL(number(profile, "health/marks"), 25 * MARKS_PER_WORK);
}

DEFINE_TEST(nothing_is_said_of_columns_that_a_recipe_lacks)
{
    const Child *child =
        ran("CALI_BPF_WITHOUT=perf-events CALI_CONFIG=spot,output=stdout ./puppet work 1");
    assert_string_equal(child->err.text->str, "");
    EXPECT(!strstr(child->out.text->str, "cali-bpf.note"));
    write_file("out.cali", child->out.text->str, child->out.text->len);
    expect_match(remarks(report("out.cali")), "There is no CPU, blocked or run-queue time");
}

DEFINE_TEST(run_keeps_its_format_and_makes_the_rest)
{
    expect_exit(
        spawn(NULL,
              "cali-bpf run %s --config 'runtime-profile(output=new/own),spot(output=s%%n%%.cali),"
              "runtime-report(output=r.txt,region.count)' -- ./puppet attribute n int global"
              " set n 5 work 3",
              (const char *)*state),
        0);
    expect_match(output_of("cali-bpf query -e new/own.cali"), "thread.id=");
    expect_match(output_of("cali-bpf query -e s5.cali"), "sum#sum#rc.count=3,");
    expect_reports("r.txt", "3");
    expect_refusal(spawn(NULL, "cali-bpf export -f spot -o new/own.cali s5.cali"), 2,
                   "is a recording");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(names_have_attributes_extensions_and_directories, "global"),
        CASE(names_have_attributes_extensions_and_directories, "plain"),
        TEST(default_names_differ_under_a_launcher),
        TEST(names_that_turn_out_equal_or_bad_lose_nothing),
        TEST(streams_that_follow_each_other_share_no_node),
        TEST(a_report_that_stdout_cannot_take_is_told_of),
        TEST(reports_append_unless_told_not_to),
        TEST(a_checkpoint_stays_beside_an_appended_report),
        TEST(an_abrupt_end_leaves_the_last_flushs_file),
        TEST(a_descriptors_name_is_of_the_program),
        CASE(every_format_may_go_to_a_stream, "CALI_CONFIG=spot,output=stdout"),
        CASE(every_format_may_go_to_a_stream, "CALI_CONFIG=event-trace,output=stdout"),
        CASE(the_report_service_runs_its_query, "aggregate"),
        CASE(the_report_service_runs_its_query, "trace"),
        TEST(a_trace_that_goes_on_after_a_flush_counts_once),
        TEST(nothing_is_said_of_columns_that_a_recipe_lacks),
        CASE(run_keeps_its_format_and_makes_the_rest, ""),
        CASE(run_keeps_its_format_and_makes_the_rest, "--collector in-process"),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
