/* A program that profiles itself: CALI_CONFIG and the other settings, and ConfigManager. */
#include "tests/e2e/harness.h"

#include <glob.h>

#define PROFILE "'runtime-profile(output=out.cali)'"
#define TRACE "'event-trace(output=out.cali)'"

G_GNUC_PRINTF(1, 2) static Child *ran(const char *format, ...)
{
    Child *child = spawn(NULL, "env %s", FORMATTED(format));
    expect_exit(child, 0);
    return child;
}

static const char *said(const Child *child)
{
    return child->err.text->str;
}

static int64_t files_like(const char *pattern)
{
    glob_t found;
    const size_t count = glob(pattern, GLOB_PERIOD, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return (int64_t)count;
}

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

/* ---- Settings ---- */

DEFINE_TEST(nothing_is_loaded_unasked)
{
    write_text("caliper.config", "CALI_CONFIG=runtime-report\n");
    Child *child = ran("CALI_CONFIG= CALI_LOG_VERBOSITY=1 ./puppet config-preset CALI_X 1 work 1"
                       " manager 0 add ' ' manager 0 start manager 0 flush flush 0 tell-collector");
    EXPECT_EQUAL(told(child, "loaded"), 0);
    EXPECT_EQUAL(told(child, "initialized"), 1);
    assert_string_equal(said(child), "");
}

DEFINE_TEST(report_on_stderr_and_no_trace_in_the_program)
{
    Child *child = ran("CALI_CONFIG=detailed-report ./puppet work 1234 tell-collector"
                       " tell-inheritance");
    expect_match(said(child), "^work +1,234 ");
    EXPECT_EQUAL(told(child, "loaded"), 1);
    EXPECT_EQUAL(told(child, "sees-glib"), 0);
    EXPECT_EQUAL(told(child, "descriptors"), told(ran("./puppet tell-inheritance"), "descriptors"));
    EXPECT_EQUAL(told(child, "masked-signals"), 0);
    EXPECT_EQUAL(files_like("*.cali"), 0);
    expect_match(output_of("nm -D --defined-only " COLLECTOR_LIBRARY),
                 "\\A.* cali_collector.*\n\\z");
    EXPECT(!matches(output_of("readelf -d " COLLECTOR_LIBRARY), "libbpf|libelf|libdw"));
}

DEFINE_TEST(thread_trace_is_written_and_logged)
{
    expect_match(said(ran("CALI_CONFIG_PROFILE=thread-trace ./puppet example")),
                 "\\Acali-bpf: wrote [0-9_a-f-]+\\.cali \\(14 records\\).*\n\\z");
    assert_string_equal(string(report("%s", ""), "meta/collector"), "in-process");
    assert_string_equal(said(ran("CALI_LOG_VERBOSITY=0 CALI_CONFIG=event-trace ./puppet work 1")),
                        "");
    EXPECT_EQUAL(files_like("*.cali"), 2);
}

DEFINE_TEST(marks_before_and_after_main)
{
    bring("outside-main");
    ran("CALI_CONFIG=" PROFILE " ./outside-main");
    json_t *profile = report("out.cali");
    expect_visits(profile, "earliest", 1);
    expect_visits(profile, "life/atexit", 1);
    expect_visits(profile, "destructor", 1);
}

DEFINE_TEST(sets_beat_the_environment_beats_the_file_beats_presets)
{
    const char *preset = "config-preset CALI_SERVICES_ENABLE recorder"
                         " config-preset CALI_RECORDER_FILENAME preset.cali";
    write_text("my.config", "\xef\xbb\xbf# [other]\r\nCALI_CONFIG=loop-report\r\n"
                            "# [mine]\r\nCALI_RECORDER_FILENAME=file.cali\r\n");
    const char *file = "CALI_CONFIG_FILE=my.config CALI_CONFIG_PROFILE=mine";
    ran("./puppet %s work 1", preset);
    ran("%s ./puppet %s work 2", file, preset);
    ran("%s CALI_RECORDER_FILENAME=env.cali ./puppet %s work 3", file, preset);
    ran("%s CALI_RECORDER_FILENAME=env.cali ./puppet %s config-set CALI_RECORDER_FILENAME set.cali"
        " init work 4",
        file, preset);
    expect_only_work(report("preset.cali"), 1);
    expect_only_work(report("file.cali"), 2);
    expect_only_work(report("env.cali"), 3);
    expect_only_work(report("set.cali"), 4);
    assert_string_equal(said(ran("CALI_CONFIG=runtime-report ./puppet ignore-environment work 1")),
                        "");
}

DEFINE_TEST(trouble_is_one_line_and_the_program_runs_on)
{
    static const char *const cases[][3] = {
        {"CALI_CONFIG=runtime-reprot", "", "CALI_CONFIG.*runtime-reprot"},
        {"CALI_CONFIG=region.count", "", "names no recipe"},
        {"CALI_CONFIG_PROFILE=mine", "", "no profile or recipe 'mine'"},
        {"CALI_CONFIG_FILE=none.config", "", "none.config"},
        {"CALI_SERVICES_ENABLE=event,trace", "", "no output"},
        {"'CALI_CONFIG=runtime-profile(output=puppet/a.cali)'", "", "cannot write puppet/a.cali"},
        {"CALI_CONFIG=runtime-report CALI_BPF_COLLECTOR_FILE=/none.so",
         "manager 0 add loop-report manager 0 start", "without the in-process collector.*/none.so"},
        {"", "init config-set CALI_CONFIG runtime-report", "cali_config_set has no effect"},
        {"CALI_LOG_VERBOSITY=0 CALI_PAPA_COUNTERS=x CALI_CONFIG=" PROFILE, "",
         "CALI_PAPA_COUNTERS is ignored"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_match(said(ran("%s ./puppet %s work 1", cases[i][0], cases[i][1])),
                     text_of("\\Acali-bpf: .*%s.*\n\\z", cases[i][2]));
    expect_only_work(report("out.cali"), 1);
}

DEFINE_TEST(what_is_not_served_is_said_once_and_the_rest_is_made)
{
    expect_match(said(ran("CALI_LOG_VERBOSITY=0 CALI_CONFIG=" PROFILE ",cuda.gputime ./puppet"
                          " config-set CALI_LOG_VERBOSITY 0 work 3")),
                 "\\Acali-bpf: runtime-profile goes without cuda.gputime, .*\n\\z");
    expect_only_work(report("out.cali"), 3);
    expect_match(read_file("out.cali", NULL), "data=cuda.gputime");
}

DEFINE_TEST(a_report_is_in_the_order_of_visits_or_of_time)
{
    const char *steps = "./puppet visit short 1 in long { sleep 30000 } visit last 1";
    expect_match(said(ran("CALI_CONFIG=runtime-report %s", steps)),
                 "\\APath +Time \\(E\\) .*\nshort .*\nlong .*\nlast ");
    expect_match(
        said(ran("CALI_CONFIG=runtime-report,order_by_time,aggregate_across_ranks %s", steps)),
        "\\APath +Min time/rank .*\nlong ");
}

DEFINE_TEST(the_log_goes_where_it_is_told)
{
    write_text("my.config", "CALI_LOG_LOGFILE=log\nCALI_CONFIG=runtime-profile,profile.cuda\n");
    assert_string_equal(said(ran("CALI_CONFIG_FILE=my.config ./puppet cd / work 1")), "");
    expect_match(read_file("log", NULL),
                 "\\A== CALIPER: .*profile.cuda.*\n== CALIPER: wrote .*\n\\z");
    assert_string_equal(said(ran("CALI_LOG_LOGFILE=none CALI_CONFIG=wrong ./puppet work 1")), "");
    expect_match(ran("CALI_LOG_LOGFILE=stdout CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=x ./puppet")
                     ->out.text->str,
                 "^== CALIPER: Invalid value \"x\"");
}

DEFINE_TEST(recipes_and_services_are_separate_channels)
{
    const char *both = "CALI_CONFIG=" PROFILE " CALI_SERVICES_ENABLE=event,aggregate,recorder"
                       " CALI_RECORDER_FILENAME=own.cali CALI_CHANNEL_FLUSH_ON_EXIT=false";
    ran("%s ./puppet work 1 flush 0 work 20", both);
    expect_only_work(report("own.cali"), 1);
    expect_only_work(report("out.cali"), 21);
}

DEFINE_TEST(a_list_may_have_two_traces)
{
    const char *list = "'event-trace(output=a.cali),thread-trace(output=b.cali)'";
    ran("CALI_CONFIG=%s ./puppet work 2", list);
    expect_only_work(report("a.cali"), 2);
    expect_only_work(report("b.cali"), 2);
    ran("./puppet manager 0 add %s manager 0 start work 3 manager 0 stop manager 0 flush", list);
    expect_only_work(report("a.cali"), 3);
    expect_only_work(report("b.cali"), 3);
    EXPECT(!strstr(output_of("cali-bpf query -e a.cali"), "pthread.id="));
    expect_match(output_of("cali-bpf query -e b.cali"), "pthread.id=");
}

DEFINE_TEST(set_uid_program_ignores_the_environment)
{
    MUST(mount_at("setuid", "tmpfs", "mode=777"));
    copy_file("puppet", "setuid/puppet");
    MUST(chown("setuid/puppet", OTHER_USER, OTHER_GROUP) == 0 &&
         chmod("setuid/puppet", 04755) == 0);
    Child *child = ran("CALI_CONFIG=runtime-report CALI_BPF_TABLES=x CALI_BPF_COLLECTOR_FILE=/none"
                       " setuid/puppet tell-user work 1 tell-collector");
    EXPECT_EQUAL(told(child, "euid"), OTHER_USER);
    EXPECT_EQUAL(told(child, "loaded"), 0);
    assert_string_equal(said(child), "");
}

DEFINE_TEST(ranks_have_files_of_their_own)
{
    ran("PMI_RANK=3 PMI_SIZE=4 CALI_CONFIG=" PROFILE ",'detailed-report(output=r%%r.txt)' ./puppet"
        " cd / work 5");
    EXPECT_EQUAL(number(report("out.rank3.cali"), "meta/rank"), 3);
    expect_match(read_file("r3.txt", NULL), "^work +5 ");
}

DEFINE_TEST(flush_that_clears)
{
    ran("CALI_CONFIG=runtime-profile ./puppet work 1 flush 1 work 20 flush 1");
    EXPECT_EQUAL(files_like("*.cali"), 2);
    expect_only_work(
        parse_json(output_of("sh -c '" CALI_BPF_COMMAND " report --format json *.cali'")), 21);
}

DEFINE_TEST(other_threads_mark_through_a_flush_that_clears)
{
    ran("CALI_CONFIG=%s ./puppet thread { meet 2 repeat 2000 { visit a 1 sleep 20 } meet 2 } meet 2"
        " repeat 3 { visit b 1 flush 1 } meet 2",
        (char *)*state);
    json_t *all = parse_json(output_of("sh -c '" CALI_BPF_COMMAND " report --format json *.cali'"));
    expect_healthy(all);
    expect_visits(all, "b", 3);
    expect_visits(all, "a", 2000);
}

DEFINE_TEST(forked_children_write_their_own)
{
    Child *child = ran("CALI_CONFIG=%s ./puppet in outer { work 1 fork { exit 0 }"
                       " fork { tell-pid child work 20 threads 2 { work 7 } exit 0 } work 300 }",
                       (char *)*state);
    expect_work(report("out.cali"), "outer/", 301);
    json_t *profile = report("out.%" PRId64 ".cali", told(child, "child"));
    expect_work(profile, "outer/", 20);
    expect_work(profile, "", 14);
    EXPECT_EQUAL(files_like("*.cali"), 2);
}

DEFINE_TEST(more_threads_come_and_go_than_there_is_room_for)
{
    ran("CALI_CONFIG=" PROFILE " ./puppet repeat 3000 { threads 4 { work 1 } }");
    expect_only_work(report("out.cali"), 12000);
}

DEFINE_TEST(trace_does_not_keep_the_process_alive)
{
    ran("CALI_CONFIG=" TRACE " ./puppet work 1 thread { outlive-main work 40000 } exit-thread");
    expect_only_work(report("out.cali"), 40001);
    EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 40001 * MARKS_PER_WORK);
}

/* A collector with no writer beside it has the program write its own files. */
static void do_without_writer(void)
{
    copy_file(COLLECTOR_LIBRARY, "libcali-collector.so");
    set_variable("CALI_BPF_COLLECTOR_FILE", "./libcali-collector.so");
}

DEFINE_TEST(trace_never_goes_to_a_file_of_the_programs)
{
    ran("CALI_CONFIG=" TRACE " ./puppet reuse-descriptors own work 30000");
    assert_string_equal(read_file("own", NULL), "");
    expect_only_work(report("out.cali"), 30000);
    do_without_writer();
    expect_match(said(ran("CALI_CONFIG=" TRACE " ./puppet reuse-descriptors own work 30000")),
                 "cannot write out.cali");
    assert_string_equal(read_file("own", NULL), "");
}

DEFINE_TEST(files_of_the_programs_are_not_closed_or_written)
{
    do_without_writer();
    expect_match(said(ran("CALI_CONFIG=" TRACE " ./puppet work 1 buffer-files work 30000")),
                 "cannot write out.cali: the program has closed");
    for (int i = 0; i < 4; i++)
        assert_string_equal(read_file(text_of("own%d", i), NULL), "mine\n");
}

DEFINE_TEST(trace_is_no_standard_stream)
{
    ran("CALI_CONFIG=" TRACE " sh -c './puppet work 1 scrawl work 1 <&- >&- 2>&-'");
    EXPECT(!strstr(read_file("out.cali", NULL), "scrawl\n"));
    expect_only_work(report("out.cali"), 2);
}

DEFINE_TEST(failed_writes_do_not_end_the_program)
{
    ran("CALI_CONFIG=runtime-report ./puppet work 1 break-stderr flush 0 work 1");
    do_without_writer();
    expect_match(said(ran("CALI_CONFIG=" PROFILE " ./puppet work 1 limit-files 100 flush 0")),
                 "out.cali: File too large");
}

DEFINE_TEST(stderr_stays_the_programs)
{
    expect_match(said(ran("CALI_CONFIG=" PROFILE " ./puppet work 1 flush 0 write-wide")),
                 "wrote out.cali.*\nwide\n.*wrote out.cali");
    expect_match(said(ran("CALI_CONFIG=" PROFILE " ./puppet work 1"
                          " thread { lock-stderr meet 2 hang } meet 2")),
                 "wrote out.cali");
}

DEFINE_TEST(floating_point_stays_the_programs)
{
    expect_match(said(ran("CALI_CONFIG=detailed-report," TRACE
                          " ./puppet strict-floats { work 3 flush 0 }")),
                 "^work +3 ");
}

DEFINE_TEST(fork_handler_may_flush)
{
    ran("./puppet flush-at-fork manager 0 add " PROFILE " manager 0 start work 2 fork { _exit 0 }");
    expect_only_work(report("out.cali"), 2);
}

DEFINE_TEST(plug_in_that_brought_the_library_is_unloaded)
{
    bring("puppet-unmarked");
    bring("alpha.so");
    bring("omega.so");
    ran("CALI_CONFIG=" PROFILE " ./puppet-unmarked load ./alpha.so call 3 unload load ./omega.so"
        " call 4 unload");
    expect_visits(report("out.cali"), "alpha", 3);
    expect_visits(report("out.cali"), "omega", 4);
}

DEFINE_TEST(together_with_bpf)
{
    set_variable("CALI_CONFIG", "event-trace(output=own.cali)");
    json_t *bpf =
        record_run("%s -- ./puppet in a { sleep 50000 threads 2 { work 3000 } }", (char *)*state);
    json_t *own = report("own.cali");
    for (json_t *profile = bpf; profile; profile = profile == bpf ? own : NULL) {
        expect_work(profile, "", 6000);
        expect_healthy(profile);
        EXPECT_AT_LEAST(number(region(profile, "a"), "self_ns"), 49 * MS);
    }
}

/* ---- ConfigManager ---- */

DEFINE_TEST(marks_count_between_start_and_stop)
{
    ran("./puppet manager 0 add %s work 1 repeat 3 { manager 0 start work 20 manager 0 stop"
        " work 300 sleep 1000 } attribute size int global set size 9 manager 0 flush",
        (char *)*state);
    json_t *profile = report("out.cali");
    expect_only_work(profile, 60);
    EXPECT_EQUAL(number(region(profile, "work"), "threads"), 1);
    expect_match(output_of("cali-bpf query -G -e out.cali"), "size=9");
}

DEFINE_TEST(each_flush_has_all_so_far)
{
    Child *child = start("./puppet manager 0 add %s manager 0 start work 1 manager 0 flush pause"
                         " work 20 manager 0 flush pause manager 0 delete",
                         (char *)*state);
    expect_only_work(report("out.cali"), 1);
    advance(child);
    expect_only_work(report("out.cali"), 21);
    if (g_str_equal(*state, TRACE))
        EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 21 * MARKS_PER_WORK);
    resume(child);
    expect_exit(child, 0);
}

DEFINE_TEST(nothing_is_written_without_a_flush)
{
    assert_string_equal(said(ran("./puppet manager 0 add runtime-report,event-trace manager 0 start"
                                 " work 1")),
                        "");
    EXPECT_EQUAL(files_like("*cali*"), 0);
}

DEFINE_TEST(managers_are_independent)
{
    ran("./puppet manager 0 add 'runtime-profile(output=a.cali)'"
        " manager 1 add 'event-trace(output=b.cali,exclude_regions=left)' manager 0 start work 1"
        " manager 1 start work 20 manager 0 flush manager 0 delete work 300 manager 1 flush"
        " repeat 40 { manager 2 add loop-report manager 2 start work 1 manager 2 delete }"
        " manager 1 stop");
    expect_only_work(report("a.cali"), 21);
    expect_visits(report("b.cali"), "work/right", 360);
    const char *events = output_of("cali-bpf query -e b.cali");
    expect_match(events, "event.end#region=right");
    EXPECT(!matches(events, "event.end#region=left"));
}

DEFINE_TEST(starting_others_is_not_the_programs_time)
{
    ran("./puppet manager 0 add " PROFILE " repeat 30 { manager 0 add loop-report }"
        " in a { manager 0 start } manager 0 flush");
    json_t *profile = report("out.cali");
    EXPECT_AT_MOST(number(region(profile, "a"), "self_ns"), number(profile, "health/overhead_ns"));
}

DEFINE_TEST(threads_from_before_the_start_and_after_the_flush)
{
    ran("./puppet thread { in asleep { meet 4 hang } } thread { meet 4 repeat 1000000000 { work 1 "
        "} }"
        " thread { in gone { meet 4 meet 2 visit late 5 } meet 2 } meet 4 manager 0 add " PROFILE
        " manager 0 start meet 2 meet 2 sleep 30000 repeat 5 { manager 0 flush } _exit 0");
    json_t *profile = report("out.cali");
    expect_healthy(profile);
    expect_visits(profile, "gone", 1);
    expect_visits(profile, "gone/late", 5);
    EXPECT_EQUAL(number(region(profile, "asleep"), "open"), 1);
    EXPECT_AT_LEAST(number(region(profile, "asleep"), "self_ns"), 29 * MS);
    EXPECT_BETWEEN(visits(profile, "work/left") - visits(profile, "work"), -1, 1);
}

DEFINE_TEST(defaults_extras_and_errors)
{
    Child *child =
        ran("./puppet manager 0 default runtime-profile output a.cali manager 0 default - output b"
            " manager 0 add-with-extras runtime-profile,runtime-report,size=3"
            " manager 0 add 'runtime-profile(output=c.cali)' manager 0 tell-error"
            " manager 0 add 'runtime-report(x)' manager 0 tell-error manager 0 start work 1"
            " manager 0 flush tell-recipes");
    expect_match(child->out.text->str,
                 "\\Aextra size=3\nerror 0\nmessage \nerror 1\nmessage Unknown option: x");
    expect_match(child->out.text->str, "^recipe event-trace: Write");
    expect_match(child->out.text->str, "^  Options:\n   \\w");
    expect_only_work(report("a.cali"), 1);
    expect_only_work(report("c.cali"), 1);
    expect_match(read_file("b", NULL), "^work ");
}

DEFINE_TEST(a_wrong_list_leaves_no_defaults)
{
    ran("./puppet manager 0 add runtime-profile,output=wrong,output.format=xml"
        " manager 0 add runtime-profile manager 0 start work 1 manager 0 flush");
    expect_only_work(report("region_profile.cali"), 1);
}

DEFINE_TEST(program_reads_its_regions)
{
    Child *child = ran("./puppet tell-stats none a all regions-start 1 regions-start 0"
                       " threads 2 { visit a 10 } in b { in a { in a { spin 30000 } sleep 20000 } }"
                       " regions-stop visit a 1 regions-stop visit a 100 tell-stats own a this"
                       " tell-stats all a all tell-paths");
    EXPECT_EQUAL(told(child, "none-failure"), ENODATA);
    EXPECT_EQUAL(told(child, "own-count"), 3);
    EXPECT_EQUAL(told(child, "all-count"), 23);
    EXPECT_EQUAL(told(child, "own-timed"), 1);
    EXPECT_BETWEEN(told(child, "own-user") + told(child, "own-system"), 25 * MS,
                   told(child, "own-wall") - 19 * MS);
    expect_match(child->out.text->str, "^1 region=b\n2 region=a\n3 region=a$");
}

DEFINE_TEST(program_resets_its_regions)
{
    Child *child =
        ran("CALI_CONFIG='runtime-profile(output=out.cali,cpu_times)' ./puppet"
            " threads 2 { visit a 10 } in a { spin 20000 } visit b 7"
            " reset-stats a this reset-stats a this tell-stats own a this"
            " tell-stats others a all visit a 3 tell-stats later a this"
            " thread { visit a 100 meet 2 meet 2 visit a 5 tell-stats its a this meet 2 }"
            " meet 2 reset-stats a all tell-stats none a all meet 2 meet 2"
            " tell-stats all a all tell-stats b b all");
    EXPECT_EQUAL(told(child, "own-count") + told(child, "own-wall") + told(child, "own-user"), 0);
    EXPECT_EQUAL(told(child, "others-count"), 20);
    EXPECT_EQUAL(told(child, "later-count"), 3);
    EXPECT_EQUAL(told(child, "none-count") + told(child, "none-wall"), 0);
    EXPECT_EQUAL(told(child, "its-count"), 5);
    EXPECT_EQUAL(told(child, "all-count"), 5);
    EXPECT_EQUAL(told(child, "b-count"), 7);
    expect_visits(report("out.cali"), "a", 129);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(nothing_is_loaded_unasked),
        TEST(report_on_stderr_and_no_trace_in_the_program),
        TEST(thread_trace_is_written_and_logged),
        TEST(marks_before_and_after_main),
        TEST(sets_beat_the_environment_beats_the_file_beats_presets),
        TEST(trouble_is_one_line_and_the_program_runs_on),
        TEST(what_is_not_served_is_said_once_and_the_rest_is_made),
        TEST(a_report_is_in_the_order_of_visits_or_of_time),
        TEST(the_log_goes_where_it_is_told),
        TEST(recipes_and_services_are_separate_channels),
        TEST(a_list_may_have_two_traces),
        TEST(set_uid_program_ignores_the_environment),
        TEST(ranks_have_files_of_their_own),
        TEST(flush_that_clears),
        CASE(other_threads_mark_through_a_flush_that_clears, "runtime-profile"),
        CASE(other_threads_mark_through_a_flush_that_clears, "event-trace"),
        CASE(forked_children_write_their_own, PROFILE),
        CASE(forked_children_write_their_own, TRACE),
        TEST(more_threads_come_and_go_than_there_is_room_for),
        TEST(trace_does_not_keep_the_process_alive),
        TEST(trace_never_goes_to_a_file_of_the_programs),
        TEST(files_of_the_programs_are_not_closed_or_written),
        TEST(trace_is_no_standard_stream),
        TEST(failed_writes_do_not_end_the_program),
        TEST(stderr_stays_the_programs),
        TEST(floating_point_stays_the_programs),
        TEST(fork_handler_may_flush),
        TEST(plug_in_that_brought_the_library_is_unloaded),
        CASE_IN_BOTH_MODES(together_with_bpf, ""),
        CASE(together_with_bpf, "--collector in-process"),
        CASE(marks_count_between_start_and_stop, PROFILE),
        CASE(marks_count_between_start_and_stop, TRACE),
        CASE(each_flush_has_all_so_far, PROFILE),
        CASE(each_flush_has_all_so_far, TRACE),
        TEST(nothing_is_written_without_a_flush),
        TEST(managers_are_independent),
        TEST(starting_others_is_not_the_programs_time),
        TEST(threads_from_before_the_start_and_after_the_flush),
        TEST(defaults_extras_and_errors),
        TEST(a_wrong_list_leaves_no_defaults),
        TEST(program_reads_its_regions),
        TEST(program_resets_its_regions),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE | MOSTLY_WITHOUT_BPF);
}
