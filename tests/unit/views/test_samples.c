/* `cali-bpf report` on samples. */
#include "tests/unit/views/examples.h"

#include "loader/base/text.h"

#define TOTALS "name,module,event,samples,weight,inclusive_samples,inclusive_weight\n"

static void test_functions_count_recursion_once(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_prints("report --functions -f csv",
                  TOTALS "\"sweep\",\"/opt/app\",\"cpu-clock\",40,400000000,51,510000000\n"
                         "\"solve\",\"/opt/app\",\"cpu-clock\",29,290000000,80,800000000\n"
                         "\"main\",\"/opt/app\",\"cpu-clock\",12,120000000,80,800000000\n"
                         "\"dot\",\"/opt/app\",\"cpu-clock\",11,110000000,11,110000000\n"
                         "\"vfs_write\",\"[kernel]\",\"cpu-clock\",8,80000000,8,80000000\n"
                         "\"write\",\"/lib/libc.so\",\"cpu-clock\",0,0,8,80000000\n");
    assert_prints("report --functions -f csv --sort inclusive --top 1 a.cali a.cali",
                  TOTALS "\"solve\",\"/opt/app\",\"cpu-clock\",58,580000000,160,1600000000\n");
    assert_prints("report --functions -f csv --min-percent 60 | cut -d, -f1",
                  "name\n\"solve\"\n\"main\"\n");
    assert_shows("report --functions --top 2",
                 "100% = 1.00 s of CPU time, in 100 samples\n\n"
                 "Function  Samples    Self     %  Inclusive     %  Module\n"
                 "sweep          40  400 ms  40.0     510 ms  51.0     app\n"
                 "solve          29  290 ms  29.0     800 ms  80.0     app\n"
                 "(4 more)       31  310 ms  31.0\n");
}

static void test_the_default_report_has_each_regions_functions(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_shows("report", "|-solve      4     600 ms   60.0  600 ms\n");
    assert_shows("report", "main/solve                60   600 ms  60.0\n"
                           "|-sweep                   40   400 ms  40.0       66.7       app\n"
                           "|-dot                     11   110 ms  11.0       18.3       app\n"
                           "`-solve                    9  90.0 ms   9.0       15.0       app\n"
                           "(outside regions)         20   200 ms  20.0\n");
    assert_shows("report", "Also sampled: cache-misses, off-cpu");
    assert_hides("report --depth 1", "sweep");

    json_auto_t *root = run_json("report -f json");
    const json_t *functions = json_object_get(root, "functions");
    assert_int_equal(json_array_size(functions), 6);
    assert_json(json_array_get(functions, 0), "{'path':['main','solve'],'name':'sweep','module':"
                                              "'/opt/app','samples':40,'weight':400000000}");
    assert_json(json_object_get(json_array_get(functions, 3), "path"), "[]");
    assert_json(json_object_get(root, "sampling"),
                "{'event':'cpu-clock','unit':'ns','samples':100,'weight':1000000000,"
                "'events':['cache-misses','cpu-clock','off-cpu']}");
    json_auto_t *flat = run_json("report -f json --flat");
    assert_json(json_object_get(json_array_get(json_object_get(flat, "functions"), 0), "path"),
                "['solve']");
}

static void test_samples_without_regions(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_SAMPLES);
    g_autofree char *functions = run("report --functions", 0);
    assert_prints("report", functions);
    assert_lacks(functions, "Nothing fired");
    assert_hides("report --lines", "outside regions");
    assert_says("report -f csv", 0, "--functions shows samples");
}

static void test_regions_without_samples(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_REGIONS);
    json_auto_t *root = run_json("report -f json");
    assert_null(json_object_get(root, "functions"));
    assert_says("report --functions", 1, "has no samples; take them with --sample");
    assert_says("report --off-cpu", 1, "take them with --off-cpu");
    save_example("b.cali", WITH_BOTH);
    assert_shows("report a.cali b.cali", "Only some of the recordings have samples of");
}

static void test_callers_and_callees(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_prints("report --callers solve -f csv | cut -d, -f1-3,8",
                  "of,relation,name,inclusive_samples\n"
                  "\"solve\",\"self\",\"solve\",80\n"
                  "\"solve\",\"caller\",\"main\",60\n"
                  "\"solve\",\"caller\",\"solve\",9\n"
                  "\"solve\",\"callee\",\"sweep\",51\n"
                  "\"solve\",\"callee\",\"solve\",9\n");
    assert_shows("report --callers 'sw*'", "|-called by\n| `-solve ");
    assert_says("report --callers sol", 1, "no sampled function matches 'sol'");
    save_named("b.cali", "Grid::operator[](int)");
    assert_shows("report --callers 'Grid::operator[]' b.cali", "7.00 ms");
}

static void test_any_event_by_region_function_and_line(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_shows("report --lines --event cache-misses",
                 "100% = 30,000 cache-misses, in 3 samples\n\n"
                 "Region, function and line  Samples    Self      %  Of region  Module\n"
                 "main/solve                       3  30,000  100.0\n"
                 "`-sweep                          3  30,000  100.0      100.0     app\n"
                 "  `-app.c:20                     3  30,000  100.0      100.0\n");
    assert_shows("report --lines -f csv",
                 "\"main/io\",\"vfs_write\",\"[kernel]\",,,\"cpu-clock\",8,80000000\n");
    assert_says("report --event cycles", 1,
                "no samples of 'cycles'; the recording has cache-misses, cpu-clock, off-cpu");
}

static void test_off_cpu_stacks(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_shows("report --off-cpu", "100% = 220 ms blocked, in 2 waits\n");
    assert_shows("report --off-cpu | tr -s ' '", "main/io 2 220 ms 100.0\n"
                                                 "`-schedule 2 220 ms 100.0 100.0 [kernel]\n"
                                                 " |-write libc.so\n"
                                                 " `-main at app.c:3 app\n");
    json_auto_t *root = run_json("report --off-cpu -f json");
    assert_json(json_object_get(root, "stacks"),
                "[{'path':['main','io'],'stack':[{'name':'schedule','module':'[kernel]'},"
                "{'name':'write','module':'/lib/libc.so'},{'name':'main','module':'/opt/app',"
                "'source_file':'app.c','line':3}],'samples':2,'weight':220000000}]");
}

static void test_a_wait_is_shown_where_the_program_made_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_samples(
        profile, add_thread(profile, "app", 10, 10), NULL, CB_SAMPLE_OFF_CPU,
        "main@a.c:3|entry@[kernel]|futex_wait@[kernel]|schedule@[kernel]|__schedule@[kernel]", 1,
        MS);
    save_profile(profile, "a.cali");
    assert_shows("report | tr -s ' '",
                 "\nfutex_wait 1 1.00 ms 100.0 [kernel]\n`-main at a.c:3 app\n");
    assert_shows("report --stacks -f csv", "__schedule;schedule;futex_wait;entry;main");
    assert_shows("report --lines -f csv",
                 "\"main\",\"/opt/app\",\"a.c\",3,\"off-cpu\",1,1000000\n");
}

static void test_threads_apart_and_nested(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *first = add_thread(profile, "app", 10, 10);
    CbThread *second = add_thread(profile, "app", 10, 11);
    second->origin = make_path(profile, "main");
    add_samples(profile, first, "main", CB_SAMPLE_CPU, "f@a.c:1", 1, 10);
    add_samples(profile, second, "work", CB_SAMPLE_CPU, "f@a.c:1", 2, 20);
    save_profile(profile, "a.cali");
    assert_prints("report --functions --by thread -f csv | cut -d, -f5,8",
                  "tid,samples\n10,1\n11,2\n");
    assert_prints("report --lines --nest-threads -f csv | cut -d, -f1",
                  "path\n\"main/work\"\n\"main\"\n");
}

#define HOTTEST "  40.0   40.0     20          line 20\n"

static void test_source_listing(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    g_free(run("seq -f '\tline %g' 30 >app.c; touch -d 2019-01-01 app.c", 0));
    g_autofree char *clean = run("report --source --top 1", 0);
    assert_contains(clean, "/app.c: 81.0%\n"
                           " Self% Incl.%   Line  Source\n"
                           "                  18          line 18\n"
                           "                  19          line 19\n" HOTTEST
                           "         11.0     21          line 21\n"
                           "                  22          line 22\n\n"
                           "8.0% is in code without line numbers");
    assert_prints("sed -i 's/$/\\r/' app.c; touch -d 2019-01-01 app.c; report --source --top 1",
                  clean);
    assert_shows("report --source --top 1 --sort inclusive", "         60.0      2  ");
    assert_shows("sed -i '20s/$/\\x1b[2J/' app.c; report --source", "\\x1b[2J");
}

static void test_source_that_moved_or_changed(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_shows("report --source --top 1", "says where to look.\n Self% Incl.%   Line  Source\n"
                                            "  40.0   40.0     20\n");
    assert_shows("mkfifo app.c; report --source", "not a regular file");
    assert_shows("mkdir src; seq -f '\tline %g' 30 >src/app.c; report --source --source-dir src",
                 HOTTEST);
    assert_shows("report --source --source-dir src", "newer than the recording");
    assert_shows("seq 10 >src/app.c; report --source --source-dir src", "The file has changed");
    save_named("b.cali", "/build/tree/src/app.c");
    assert_shows("report --source --source-dir . b.cali", "./src/app.c: 100.0%");
}

static void test_names_stay_text_and_tables_fit(void **state G_GNUC_UNUSED)
{
    g_autofree char *long_name = g_strnfill(500, 'x');
    g_autofree char *name = g_strconcat("=a\n\033[2J\xff", long_name, NULL);
    save_named("a.cali", name);
    static const char *const views[] = {"", "--functions", "--callers '*'", "--lines", "--stacks"};
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        g_autofree char *command = g_strconcat("COLUMNS=60 report ", views[i], NULL);
        g_autofree char *text = run(command, 0);
        assert_lacks(text, "\033");
        assert_true(g_utf8_validate(text, -1, NULL));
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
        for (char **line = lines; *line; line++)
            assert_in_range(cb_text_width(*line), 0, 60);
    }
    assert_shows("report --functions -f csv", "\n\"'=a\\n\\x1b[2J\\xffxxx");
    json_decref(run_json("report --stacks -f json"));
}

static void test_wrong_usage(void **state G_GNUC_UNUSED)
{
    assert_says("report --functions --lines", 2, "only one of");
    assert_says("report --off-cpu --event x", 2, "leave out --event");
    assert_says("report --counts --off-cpu", 2, "show no samples");
    assert_says("report --functions --columns self", 2, "leave out --columns");
    assert_says("report --functions --sort p99", 2, "self or inclusive");
    assert_says("report --top 0", 2, "--top takes");
    assert_says("report --source-dir x", 2, "goes with --source");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_functions_count_recursion_once),
        SCRATCH_TEST(test_the_default_report_has_each_regions_functions),
        SCRATCH_TEST(test_samples_without_regions),
        SCRATCH_TEST(test_regions_without_samples),
        SCRATCH_TEST(test_callers_and_callees),
        SCRATCH_TEST(test_any_event_by_region_function_and_line),
        SCRATCH_TEST(test_off_cpu_stacks),
        SCRATCH_TEST(test_a_wait_is_shown_where_the_program_made_it),
        SCRATCH_TEST(test_threads_apart_and_nested),
        SCRATCH_TEST(test_source_listing),
        SCRATCH_TEST(test_source_that_moved_or_changed),
        SCRATCH_TEST(test_names_stay_text_and_tables_fit),
        SCRATCH_TEST(test_wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
