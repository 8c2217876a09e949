/* `cali-bpf report` on named counters. */
#include "tests/unit/views/examples.h"

#include "loader/base/text.h"

static void add_counter(CbMetrics *row, const char *name, uint64_t value)
{
    cb_counters_add(&row->counters, name, value);
}

static void count(CbMetrics *row, uint64_t cycles, uint64_t instructions, uint64_t rss_bytes)
{
    add_counter(row, "counter.cycles", cycles);
    add_counter(row, "counter.instructions", instructions);
    add_counter(row, CB_ATTRIBUTE(MAX_RSS), rss_bytes);
}

static void save_counters(const char *name)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "counters_missing", "branches LLC-loads");
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    count(add_row(profile, thread, "main", 1, 100 * MS), 1000, 500, 1 << 20);
    CbMetrics *solve = add_row(profile, thread, "main/solve", 4, 600 * MS);
    count(solve, 2000, 5000, 3 << 20);
    add_counter(solve, "counter.estimated#cycles", 1000);
    add_counter(solve, "syscall.count#read", 4);
    add_counter(solve, "syscall.ns#read", 8000);
    add_counter(solve, CB_ATTRIBUTE(BYTES_READ), 4096);
    CbMetrics *outside = cb_profile_row(profile, thread, NULL);
    outside->self_ns = 900 * MS;
    count(outside, 1000, 500, 2 << 20);
    add_counter(outside, "syscall.count#mmap", 2);
    add_counter(outside, "syscall.ns#mmap", 1000);
    save_profile(profile, name);
}

static void test_totals_regions_and_calls(void **state G_GNUC_UNUSED)
{
    save_counters("a.cali");
    assert_shows("report --counts | tr -s ' '",
                 "Counter Total Estimated%\n"
                 "cycles ~4,000 25.0\n"
                 "instructions 6,000\n"
                 "IPC ~1.50\n"
                 "Syscalls 6\n"
                 "In syscalls 9.00 us\n"
                 "Read 4.00 KiB\n"
                 "Peak RSS 3.00 MiB\n"
                 "LLC-loads missing\n"
                 "branches missing\n\n"
                 "Region Calls Self cycles instructions IPC Syscalls In syscalls Read Peak RSS\n"
                 "main 1 100 ms 1,000 500 0.50 0 0 - 1.00 MiB\n"
                 "`-solve 4 600 ms ~2,000 5,000 ~2.50 4 8.00 us 4.00 KiB 3.00 MiB\n"
                 "(outside regions) - - 1,000 500 0.50 2 1.00 us - 2.00 MiB\n\n"
                 "System call Calls Time Mean\n"
                 "(whole run) 6 9.00 us 1.50 us\n"
                 "|-read 4 8.00 us 2.00 us\n"
                 "`-mmap 2 1.00 us 500 ns\n"
                 "main/solve 4 8.00 us 2.00 us\n"
                 "`-read 4 8.00 us 2.00 us\n");
    assert_shows("report", "100% = 700 ms in regions");
    assert_shows("report", "~ marks a counter that is partly an estimate");
    assert_shows("report", "could not count: LLC-loads, branches.");
    assert_shows("report --counts --depth 1 | tr -s ' '", "cycles ~4,000");
}

static void test_a_narrow_terminal_gets_every_column(void **state G_GNUC_UNUSED)
{
    save_counters("a.cali");
    g_autofree char *text = run("COLUMNS=50 report --counts", 0);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        assert_in_range(cb_text_width(*line), 0, 50);
    assert_prints("COLUMNS=50 report --counts | sed -n 's/^Region//p' | xargs",
                  "Calls Self cycles instructions IPC Syscalls In syscalls Read Peak RSS\n");
}

static void test_json(void **state G_GNUC_UNUSED)
{
    save_counters("a.cali");
    json_auto_t *root = run_json("report -f json");
    const json_t *totals = json_object_get(root, "totals");
    assert_json(json_object_get(totals, "counters"), "{'cycles':4000,'instructions':6000}");
    assert_json(json_object_get(totals, "counters_estimated"), "{'cycles':1000}");
    assert_json(json_object_get(totals, "max_rss_bytes"), "3145728");
    const json_t *solve = json_array_get(json_object_get(root, "regions"), 1);
    assert_json(json_object_get(solve, "ipc"), "2.5");
    assert_json(json_object_get(solve, "io"), "{'bytes_read':4096}");
    assert_json(json_object_get(root, "outside_regions"),
                "[{'counters':{'cycles':1000,'instructions':500},'max_rss_bytes':2097152,"
                "'syscalls':{'mmap':{'count':2,'time_ns':1000}},'ipc':0.5}]");
    assert_json(json_object_get(json_object_get(root, "health"), "counters_missing"),
                "['LLC-loads','branches']");
}

static void test_counters_are_columns(void **state G_GNUC_UNUSED)
{
    save_counters("a.cali");
    assert_prints(
        "report -f csv --flat --columns counter.cycles,ipc,syscall.count,counter.branches "
        "--sort counter.instructions a.cali a.cali",
        "path,name,\"counter.cycles\",ipc,\"syscall.count\",\"counter.branches\"\n"
        "\"solve\",\"solve\",4000,2.500000,8,\n"
        "\"main\",\"main\",2000,0.500000,0,\n");
    assert_shows("report -f csv", ",\"counter.estimated#cycles\"\n");
    assert_shows("report --counts -f csv", "\n\"\",\"(outside regions)\",,,1000,500,0.500000,2,");
    assert_shows("report --columns ipc", "~ marks a counter");
}

static void test_miss_rates(void **state G_GNUC_UNUSED)
{
    static const char *const rates[][3] = {
        {"cache_miss_percent", "counter.cache-misses", "counter.cache-references"},
        {"branch_miss_percent", "counter.branch-misses", "counter.branches"},
        {"branch_miss_percent", "counter.branch-misses", "counter.branch-instructions"},
        {"l1d_miss_percent", "counter.L1-dcache-load-misses", "counter.L1-dcache-loads"},
        {"llc_miss_percent", "counter.LLC-load-misses", "counter.LLC-loads"},
        {"dtlb_miss_percent", "counter.dTLB-load-misses", "counter.dTLB-loads"},
        {"itlb_miss_percent", "counter.iTLB-load-misses", "counter.iTLB-loads"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        g_autoptr(CbProfile) profile = new_profile();
        const CbThread *thread = add_thread(profile, "app", 10, 10);
        CbMetrics *busy = add_row(profile, thread, "busy", 1, 2 * MS);
        add_counter(busy, rates[i][1], 25);
        add_counter(busy, rates[i][2], 200);
        CbMetrics *idle = add_row(profile, thread, "idle", 1, MS);
        add_counter(idle, rates[i][1], 0);
        add_counter(idle, rates[i][2], 0);
        save_profile(profile, "a.cali");
        json_auto_t *root = run_json("report -f json");
        const json_t *regions = json_object_get(root, "regions");
        assert_json(json_object_get(json_array_get(regions, 0), rates[i][0]), "12.5");
        assert_null(json_object_get(json_array_get(regions, 1), rates[i][0]));
    }
}

static void test_what_only_some_files_counted_is_left_out(void **state G_GNUC_UNUSED)
{
    save_counters("a.cali");
    save_example("b.cali", WITH_REGIONS);
    assert_hides("report -f json a.cali b.cali", "\"counters\"");
    assert_shows("report a.cali b.cali", "only some of the recordings measured them: cycles, "
                                         "instructions, io, memory, syscalls");
    assert_says("report --counts b.cali", 1, "has no counters; record them with --counters");
}

static void test_counters_without_regions(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_counter(cb_profile_row(profile, add_thread(profile, "app", 10, 10), NULL),
                "counter.task-clock", 5 * MS);
    save_profile(profile, "a.cali");
    assert_prints("report a.cali",
                  "a.cali\n1 thread\n\nCounter       Total\ntask-clock  5.00 ms\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_totals_regions_and_calls),
        SCRATCH_TEST(test_a_narrow_terminal_gets_every_column),
        SCRATCH_TEST(test_json),
        SCRATCH_TEST(test_counters_are_columns),
        SCRATCH_TEST(test_miss_rates),
        SCRATCH_TEST(test_what_only_some_files_counted_is_left_out),
        SCRATCH_TEST(test_counters_without_regions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
