/* Exports, as callgrind_annotate, pprof and Graphviz read them. */
#include "tests/unit/views/examples.h"

#define ODD_NAME "(1) a\"b\\N &lt;\nfn=c"

/* Saves the example as a.cali, and exports it to the file "out". */
static void export_example(const char *format, Contents contents)
{
    save_example("a.cali", contents);
    g_autofree char *command = g_strconcat("$0 export -o out a.cali -f ", format, NULL);
    g_free(run(command, 0));
}

/* With single spaces, and no complaint from the reader. */
static void assert_reads(const char *reader, const char *part)
{
    g_autofree char *command = g_strconcat(reader, " >read && tr -s ' ' <read", NULL);
    assert_shows(command, part);
    assert_text(read_file("err"), "");
}

#define ANNOTATE "callgrind_annotate --threshold=100 --show-percs=no out "

static void test_callgrind_of_regions(void **state G_GNUC_UNUSED)
{
    export_example("callgrind", WITH_REGIONS);
    assert_reads(ANNOTATE, "Events recorded: time calls page_faults\n");
    assert_reads(ANNOTATE, "1,000,000,000 7 321 PROGRAM TOTALS");
    assert_reads(ANNOTATE, "100,000,000 1 1 [regions]:main ");
    assert_reads(ANNOTATE "--inclusive=yes", "1,000,000,000 7 321 [regions]:main ");
    assert_reads(ANNOTATE "--tree=calling", "600,000,000 4 20 > [regions]:solve (4x)");
}

static void test_callgrind_of_samples(void **state G_GNUC_UNUSED)
{
    for (Contents contents = WITH_SAMPLES; contents <= WITH_BOTH; contents++) {
        export_example("callgrind", contents);
        g_free(run("seq -f 'line %g' 30 >app.c", 0));
        assert_reads(ANNOTATE "--show=sampled_cpu_clock,samples",
                     "290,000,000 29 app.c:solve [/opt/app]");
        assert_reads(ANNOTATE "--show=sampled_cpu_clock,sampled_cache_misses",
                     "400,000,000 30,000 line 20\n");
        assert_reads(ANNOTATE "--show=samples --inclusive=yes", " 80 app.c:solve ");
        assert_reads(ANNOTATE "--show=sampled_off_cpu --inclusive=yes",
                     "220,000,000 [libc.so]:write ");
    }
    assert_reads(ANNOTATE "--show=samples,time --inclusive=yes",
                 " 60 600,000,000 [regions]:solve ");
}

static void test_callgrind_shows_calls_in_a_file_with_no_cost(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_samples(profile, add_thread(profile, "app", 10, 10), NULL, CB_SAMPLE_CPU,
                "main@main.c:20|solve@solve.c:3", 4, 4 * MS);
    save_profile(profile, "a.cali");
    assert_reads(
        "seq -f 'line %g' 30 | tee main.c >solve.c; $0 export -f callgrind -o out a.cali; " ANNOTATE
        "--show=samples --inclusive=yes",
        " line 20\n 4 => solve.c:solve (4x)\n");
}

#define PPROF "go tool pprof -unit=ms "

static void test_pprof(void **state G_GNUC_UNUSED)
{
    export_example("pprof", WITH_REGIONS);
    assert_reads(PPROF "-top out", " 100ms 10.00% 100% 1000ms 100% main\n");
    assert_reads("go tool pprof -top -sample_index=calls out", " 4 57.14% 57.14% 4 57.14% solve\n");
    assert_reads(PPROF "-top -mean -show=solve out", " 150ms ");
    for (Contents contents = WITH_SAMPLES; contents <= WITH_BOTH; contents++) {
        export_example("pprof", contents);
        assert_reads(PPROF "-top out", "File: app\n./app\nType: cpu-clock\n");
        assert_reads(PPROF "-top out", " 290ms 29.00% 69.00% 800ms 80.00% solve\n");
        assert_reads(PPROF "-top -mean -show=sweep out", " 10ms ");
        assert_reads(PPROF "-raw out", "Mappings\n1: 0x0/0x0/0x0 /opt/app ");
        assert_reads(PPROF "-top -lines out", " 110ms 11.00% dot vec.h:5 (inline)\n");
        assert_reads(PPROF "-top -sample_index=off-cpu out", " 220ms 100% schedule\n");
    }
    assert_reads(PPROF "-top out", " 600ms 60.00% [solve]\n");
    assert_reads(PPROF "-top -sample_index=time out", " 300ms 30.00% 90.00% 300ms 30.00% [io]\n");
}

static void test_dot(void **state G_GNUC_UNUSED)
{
    export_example("dot", WITH_REGIONS);
    assert_reads("dot -Tplain out", "\"main\\n1.00 s (100.0%)\\nself 100 ms (10.0%)\\n\"");
    assert_reads("dot -Tplain out", "600 ms (60.0%)\\n 4 calls");
    export_example("dot", WITH_SAMPLES);
    assert_reads("dot -Tplain out", "\"solve\\napp\\n800 ms (80.0%)\\nself 290 ms (29.0%)\\n\"");
    assert_reads("gc -n -e out", " 6 6 calls");
    export_example("dot", WITH_BOTH);
    assert_reads("gc -n -e out", " 9 11 calls");
    export_example("dot --min-percent 20", WITH_BOTH);
    assert_reads("gc -n -e out", " 5 6 calls");
    assert_reads("dot -Tsvg out", ">4 more below &#45;&#45;min&#45;percent<");
}

static void test_names_stay_text(void **state G_GNUC_UNUSED)
{
    save_named("a.cali", ODD_NAME);
    assert_reads("$0 export -f callgrind -o out a.cali; " ANNOTATE,
                 "[regions]:(1) a\"b\\N &lt;\\nfn=c ");
    assert_reads("$0 export -f pprof -o out a.cali; " PPROF "-top out",
                 " 7ms 100% (1) a\"b\\N &lt;\\nfn=c\n");
    assert_reads("$0 export -f dot a.cali | dot -Tsvg", ">(1) a&quot;b\\N &amp;lt;\\nfn=c<");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_callgrind_of_regions),
        SCRATCH_TEST(test_callgrind_of_samples),
        SCRATCH_TEST(test_callgrind_shows_calls_in_a_file_with_no_cost),
        SCRATCH_TEST(test_pprof),
        SCRATCH_TEST(test_dot),
        SCRATCH_TEST(test_names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
