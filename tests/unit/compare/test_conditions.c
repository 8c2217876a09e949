/* What a benchmark notes of a made-up machine, and what it warns of. */
#include "tests/unit/compare/made_up.h"
#include "tools/bench/conditions.h"
#include "tools/bench/result.h"

#include <unistd.h>

#ifdef __clang__
#define COMPILER "clang version"
#else
#define COMPILER "GCC: "
#endif

static void assert_meta(const CbProfile *profile, const char *key, const char *expected)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    assert_string_equal(meta ? meta->text : "(absent)", expected);
}

static void lists_of_cpus(void **state G_GNUC_UNUSED)
{
    CbCpus cpus;
    assert_true(cb_cpus_parse("8,0-2,3,1500-1501,8191", &cpus, NULL));
    assert_text(cb_cpus_to_text(&cpus), "0-3,8,1500-1501,8191");
    const char *const bad[] = {"", "1,", ",1", "3-1", "1-", "-1", "a", "1 2", "8192", "0-3:2"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(cb_cpus_parse(bad[i], &cpus, NULL));

    assert_true(cb_cpus_parse("1", &cpus, NULL));
    const uint64_t busy_ns = cb_cpus_busy_ns(&cpus, "cpu  9 9 9 9 9 9 9 9 9 9\n"
                                                    "cpu0 5 5 5 5 5 5 5 5 5 5\n"
                                                    "cpu1 1 2 4 1000 2000 8 16 32 64 128\nintr 7");
    assert_int_equal(busy_ns, UINT64_C(63000000000) / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void a_machine_is_described(void **state G_GNUC_UNUSED)
{
    g_free(run("put() { mkdir -p \"${1%/*}\"; echo \"$2\" >\"$1\"; }; c=sys/devices/system/cpu; "
               "for i in 0 1 2 3; do put $c/cpu$i/topology/physical_package_id $((i / 2)); "
               "put $c/cpu$i/topology/thread_siblings_list $((i / 2 * 2))-$((i / 2 * 2 + 1)); "
               "put $c/cpu$i/cpufreq/scaling_governor performance; d=$c/cpu$i/cache/index; "
               "put ${d}0/level 1; put ${d}0/type Data; put ${d}0/size 48K; "
               "put ${d}1/level 2; put ${d}1/type Unified; put ${d}1/size 2048K; done; "
               "put $c/cpu0/cpufreq/scaling_governor ondemand; "
               "put $c/cpu3/cpufreq/scaling_governor powersave; put $c/online 0-3; "
               "put $c/smt/active 1; put $c/intel_pstate/no_turbo 0; "
               "put sys/devices/system/node/node0/cpulist 0-3; "
               "put sys/devices/system/node/node2/cpulist ''; put proc/sys/vm/nr_hugepages 16; "
               "put sys/kernel/mm/transparent_hugepage/enabled 'always [madvise] never'; "
               "put proc/loadavg '0.52 0.40 0.30 1/200 99'",
               0));
    g_autoptr(CbProfile) profile = new_profile();
    CbCpus cpus;
    assert_true(cb_cpus_parse("2-3", &cpus, NULL));
    cb_note_machine(profile, ".", &cpus);
    assert_meta(profile, "caches", "L1d 48K, L2 2048K");
    assert_meta(profile, "topology", "2 sockets, 2 cores, 4 threads");
    assert_meta(profile, "numa", "node 0: CPUs 0-3; node 2: no CPU");
    assert_meta(profile, "governor", "performance, powersave");
    assert_meta(profile, "turbo", "on");
    assert_meta(profile, "smt", "on");
    assert_meta(profile, "huge_pages", "transparent madvise, 16 reserved");
    assert_meta(profile, "affinity", "2-3");
    assert_meta(profile, "load", "0.52");

    g_autoptr(CbProfile) bare = new_profile();
    cb_note_machine(bare, "nowhere", &cpus);
    cb_note_compiler(bare, "proc/loadavg");
    assert_int_equal(cb_profile_contents(bare)->meta->len, 2); /* affinity and resolution */
    cb_note_compiler(bare, "/proc/self/exe");
    assert_contains(cb_profile_meta(bare, "compiler")->text, COMPILER);
}

/* Takes the benchmark. */
static char *warnings_of(CbProfile *benchmark, CbMachineState machine)
{
    g_autoptr(CbBenchResult) result = cb_bench_result_new(benchmark, &machine, NULL);
    assert_int_equal(cb_profile_contents(benchmark)->notes->len, g_strv_length(result->warnings));
    cb_profile_free(benchmark);
    return g_strjoinv("\n", result->warnings);
}

static CbProfile *steady(const char *key, const char *value)
{
    CbProfile *benchmark = SOLVER(1000000, 1001000, 999000);
    cb_profile_set_number(benchmark, "clock_resolution_ns", 30);
    cb_profile_set_text(benchmark, key, value);
    return benchmark;
}

static void assert_warns(char *warnings, const char *part)
{
    assert_contains(warnings, part);
    assert_lacks(warnings, "\n");
    g_free(warnings);
}

static void warnings_come_only_with_a_cause(void **state G_GNUC_UNUSED)
{
    const CbMachineState calm = {3000000000, 20000000, 50000, 51000};
    assert_text(warnings_of(steady("governor", "performance"), calm), "");
    assert_warns(warnings_of(steady("governor", "powersave"), calm), "governor is powersave");
    assert_warns(warnings_of(steady("turbo", "on"), calm), "turbo is on");
    assert_warns(warnings_of(steady("turbo", "off"), (CbMachineState){3000000000, 900000000, 1, 1}),
                 "other work took about 30%");
    assert_warns(warnings_of(steady("turbo", "off"), (CbMachineState){3000000000, 0, 100, 120}),
                 "up to 20% longer");
    assert_warns(warnings_of(SOLVER(800000, 1000000, 1200000), calm), "deviation is 20%");
    assert_warns(warnings_of(SOLVER(1000, 1000), calm), "--no-regions");

    CbProfile *coarse = steady("turbo", "off");
    cb_profile_set_number(coarse, "clock_resolution_ns", 10000000);
    assert_warns(warnings_of(coarse, calm), "a visit: \"main/solve\" (250 ms). Mark");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_of_cpus),
        SCRATCH_TEST(a_machine_is_described),
        cmocka_unit_test(warnings_come_only_with_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
