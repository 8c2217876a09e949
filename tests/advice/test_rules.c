/* The shipped rules' figures, on recordings whose right answers are known. */
#include "tests/advice/support.h"

#define ROUNDS 15

static void expect(CbProfile *profile, const char *ranking)
{
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, ranking);
}

/* ---- Hardware ---- */

/* Half of the time is in "sweep", which has these two counts. */
static CbProfile *counted(const char *event, uint64_t count, const char *other,
                          uint64_t other_count)
{
    CbProfile *profile = new_run(0);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_times(profile, thread, "rest", 500, 0, 0);
    CbMetrics *sweep = add_times(profile, thread, "sweep", 500, 0, 0);
    cb_counters_add(&sweep->counters, event, count);
    cb_counters_add(&sweep->counters, other, other_count);
    return profile;
}

TEST(hardware_rules_weigh_their_counts)
{
    static const struct {
        const char *rule, *event, *other;
        uint64_t bad, good, other_count;
        const char *ranking, *evidence;
    } cases[] = {
        {"low-ipc", "counter.instructions", "counter.cycles", 400000000, 2000000000, 1000000000,
         "low-ipc 30", "sweep: 0.40 instructions a cycle"},
        {"low-ipc", "counter.instructions:u", "counter.cycles:u", 500000000, 800000000, 1000000000,
         "low-ipc 25", "0.50 instructions"},
        {"cache-misses", "counter.cache-misses", "counter.cache-references", 10000000, 100000,
         40000000, "cache-misses 20", "10,000,000 cache-misses (25.0% of cache-references)"},
        {"cache-misses", "counter.L1-dcache-load-misses", "counter.L1-dcache-loads", 900000000,
         1000000, 1000000000, "cache-misses 50", "90.0%"},
        {"branch-misses", "counter.branch-misses", "counter.branches", 30000000, 1000000, 300000000,
         "branch-misses 15", "10.0% of branches"},
        {"tlb-misses", "counter.dTLB-load-misses", "counter.dTLB-loads", 25000000, 10000, 500000000,
         "tlb-misses 25", "huge pages"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *bad =
            ADVISE(counted(cases[i].event, cases[i].bad, cases[i].other, cases[i].other_count));
        assert_ranking(bad, cases[i].ranking);
        assert_json_has(entry_of(bad, "advice", cases[i].rule), cases[i].evidence);
        json_auto_t *good =
            ADVISE(counted(cases[i].event, cases[i].good, cases[i].other, cases[i].other_count));
        assert_ranking(good, "");
        assert_null(entry_of(good, "lacking", cases[i].rule));
    }
}

TEST(misses_name_their_functions_and_admit_to_estimates)
{
    CbProfile *profile =
        counted("counter.cache-misses", 10000000, "counter.estimated#cache-misses", 5000000);
    add_samples(profile, cb_profile_contents(profile)->threads->pdata[0], "sweep", "cache-misses",
                "main/gather", 100, 10000000);
    json_auto_t *advice = ADVISE(profile);
    const json_t *piece = entry_of(advice, "advice", "cache-misses");
    assert_json_has(piece, "\"functions\":[\"gather\"]");
    assert_json_has(piece, "their counts are estimates");
    assert_json_has(piece, "cali-bpf report --lines --event cache-misses 0.cali");
}

TEST(a_rule_without_its_data_names_the_measurement)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "work", 1000, 0, 0);
    cb_profile_set_text(profile, "counters_missing", "cycles instructions");
    cb_profile_set_text(profile, "command", "./app 'a b' $(reboot); '\033x'");
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "");
    assert_json_has(entry_of(advice, "lacking", "hot-functions"),
                    "\"cali-bpf fprof -- ./app 'a b' '$(reboot);' $'\\\\033x'\"");
    assert_json_has(entry_of(advice, "lacking", "low-ipc"), "could not count");
    assert_null(json_object_get(entry_of(advice, "lacking", "low-ipc"), "command"));
    assert_json_has(entry_of(advice, "lacking", "tlb-misses"), "cali-bpf ecount -- ./app");
    assert_null(entry_of(advice, "lacking", "sleeping")); /* it never blocked */
}

TEST(commands_keep_the_recordings_target)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "work", 500, 500, 0);
    cb_profile_set_text(profile, "mode", "attach");
    cb_profile_set_number(profile, "pid", 42);
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "blocked 50");
    assert_json_has(advice, "\"cali-bpf attach --counters syscalls,io -p 42 -d 10\"");
    assert_json_has(advice, "\"cali-bpf fprof -p 42 -d 10\"");
}

/* ---- Waits ---- */

static CbProfile *with_calls(void)
{
    CbProfile *profile = new_run(0);
    cb_profile_set_text(profile, "counters", "syscalls");
    return profile;
}

TEST(blocked_time_goes_to_one_cause)
{
    CbProfile *profile = with_calls();
    CbMetrics *row = add_times(profile, add_thread(profile, "app", 1, 1), "work", 500, 500, 0);
    add_calls(row, "clock_nanosleep", 4, 400);
    add_calls(row, "read", 10, 450); /* most of that on the CPU */
    expect(profile, "sleeping 40, io-wait 10");
}

TEST(polls_are_split_into_sleeps_and_io)
{
    CbProfile *profile = with_calls();
    CbMetrics *row = add_times(profile, add_thread(profile, "app", 1, 1), "work", 500, 500, 0);
    add_calls(row, "poll", 10, 500);
    cb_counters_add(&row->counters, "syscall.sleep.count#poll", 3);
    cb_counters_add(&row->counters, "syscall.sleep.ns#poll", 300 * MS);
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "sleeping 30, io-wait 20");
    assert_json_has(advice, "300 ms in 3 sleeps");
    assert_json_has(advice, "200 ms in 7 calls");
}

TEST(waiting_beside_busy_threads_is_no_fault)
{
    CbProfile *profile = with_calls();
    add_calls(add_times(profile, add_thread(profile, "app", 1, 1), "join", 0, 1000, 0), "futex", 2,
              1000);
    add_times(profile, add_thread(profile, "app", 1, 2), "work", 1000, 0, 0);
    add_calls(add_times(profile, add_thread(profile, "app", 1, 3), "prefetch", 0, 1000, 0), "read",
              100, 1000);
    add_calls(add_times(profile, add_thread(profile, "app", 1, 4), "monitor", 0, 1000, 0),
              "nanosleep", 100, 1000);
    expect(profile, "");
}

TEST(a_pool_of_idle_helpers_is_no_fault)
{
    static const char *const calls[] = {"futex", "nanosleep", "read"};
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        CbProfile *profile = with_calls();
        add_times(profile, add_thread(profile, "app", 1, 1), "solve", 1000, 0, 0);
        for (int tid = 2; tid <= 3; tid++)
            add_calls(add_times(profile, add_thread(profile, "app", 1, tid), "idle", 5, 995, 0),
                      calls[i], 100, 995);
        expect(profile, "");
    }
}

TEST(a_join_and_a_monitor_are_not_blamed_for_the_workers_wait)
{
    for (int explained = 0; explained < 2; explained++) {
        CbProfile *profile = explained ? with_calls() : new_run(0);
        add_calls(add_times(profile, add_thread(profile, "app", 1, 1), "join", 0, 1000, 0), "wait4",
                  1, 1000);
        add_calls(add_times(profile, add_thread(profile, "app", 1, 2), "monitor", 0, 1000, 0),
                  "nanosleep", 100, 1000);
        add_calls(add_times(profile, add_thread(profile, "app", 1, 3), "work", 640, 360, 0), "read",
                  100, 360);
        expect(profile, explained ? "io-wait 12" : "blocked 12");
    }
}

TEST(a_wait_of_another_kind_is_still_told)
{
    CbProfile *profile = with_calls();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_calls(add_times(profile, thread, "tool", 100, 400, 0), "wait4", 1, 400);
    CbMetrics *mapped = add_times(profile, thread, "mapped", 200, 300, 0);
    add_calls(mapped, "nanosleep", 1, 100);
    add_calls(mapped, "ioctl", 1, 1);
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "blocked 60, sleeping 10");
    assert_json_has(advice, "tool: 400 ms, most of it in wait4.");
    assert_json_has(advice, "mapped: 200 ms, with 2 context switches.");
}

TEST(a_marked_barrier_is_no_lock)
{
    for (int is_barrier = 0; is_barrier < 2; is_barrier++) {
        CbProfile *profile = with_calls();
        for (int tid = 1; tid <= 2; tid++)
            add_calls(add_times(profile, add_thread(profile, "app", 1, tid),
                                is_barrier ? "step/Barrier" : "step/update", 700, 300, 0),
                      "futex", 50, 300);
        expect(profile, is_barrier ? "" : "lock-contention 30");
    }
}

TEST(the_wait_for_the_recorder_is_not_io)
{
    for (int benched = 0; benched < 2; benched++) {
        CbProfile *profile = with_calls();
        const CbThread *thread = add_thread(profile, "app", 1, 1);
        add_calls(add_times(profile, thread, "", 1, 50, 0), "read", 1, 20);
        add_times(profile, thread, "work", 100, 0, 0);
        cb_profile_set_text(profile, "mode", benched ? "bench" : "run");
        expect(profile, "");
    }
}

TEST(a_launcher_is_left_out)
{
    CbProfile *profile = with_calls();
    add_calls(add_times(profile, add_thread(profile, "mpirun", 1, 1), "", 10, 990, 0), "epoll_wait",
              100, 990);
    add_calls(add_times(profile, add_thread(profile, "app", 2, 2), "", 800, 200, 0), "nanosleep", 1,
              200);
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "sleeping 20");
    assert_json_has(advice, "\"other_programs\":[\"mpirun\"]");
    assert_json_has(advice, "(outside regions): 200 ms");
}

static CbProfile *waiting_in(const char *stack)
{
    CbProfile *profile = new_run(0);
    for (int tid = 1; tid <= 2; tid++) {
        const CbThread *thread = add_thread(profile, "app", 1, tid);
        add_times(profile, thread, "work", 700, 300, 0)->context_switches = 50;
        add_samples(profile, thread, "work", CB_SAMPLE_OFF_CPU, stack, 50, 300 * MS);
    }
    return profile;
}

TEST(stacks_tell_a_lock_from_a_barrier)
{
    expect(waiting_in("pthread_mutex_lock/__x64_sys_futex/schedule"), "lock-contention 30");
    expect(waiting_in("pthread_barrier_wait/__x64_sys_futex/schedule"), "");
    expect(waiting_in("usleep/__arm64_sys_clock_nanosleep/schedule"), "sleeping 30");
    expect(waiting_in("main/filemap_fault/io_schedule/schedule"), "io-wait 30");
}

/* ---- CPUs and balance ---- */

static CbProfile *queued(int n_threads)
{
    CbProfile *profile = new_run(0);
    for (int tid = 1; tid <= n_threads; tid++)
        add_times(profile, add_thread(profile, "app", 1, tid), "work", 500, 0, 500);
    return profile;
}

TEST(own_threads_are_told_from_a_busy_machine)
{
    expect(queued(8), "oversubscription 50");
    expect(queued(4), "cpu-wait 50");
}

TEST(a_command_that_pins_has_fewer_cpus)
{
    static const char *const cases[][2] = {
        {"taskset -c 1 ./app", "CPUs allowed: 1."},
        {"/usr/bin/taskset --cpu-list 0-3:2 ./app", "CPUs allowed: 2."},
        {"taskset 0x0d ./app", "CPUs allowed: 3."},
        {"numactl -m 0 --physcpubind=0,2 ./app", "CPUs allowed: 2."},
        {"numactl -l ./app -C 1 x", "CPUs allowed: 4."},
        {"./app taskset -c 1 x", "CPUs allowed: 4."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        CbProfile *profile = queued(10);
        cb_profile_set_text(profile, "command", cases[i][0]);
        json_auto_t *advice = ADVISE(profile);
        assert_json_has(entry_of(advice, "advice", "oversubscription"), cases[i][1]);
    }
}

TEST(the_in_process_collector_is_not_suggested_again)
{
    CbProfile *profile = new_run(0);
    add_row(profile, add_thread(profile, "app", 1, 1), "work", 1, 1000 * MS);
    cb_profile_set_text(profile, "collector", "in-process");
    json_auto_t *advice = ADVISE(profile);
    assert_json_has(entry_of(advice, "lacking", "cpu-wait"), "run --collector bpf -- ./app");
}

TEST(without_root_the_next_step_needs_none)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "work", 100, 900, 0);
    cb_profile_set_text(profile, "collector", "in-process");
    json_auto_t *advice = ADVISE(profile);
    assert_json_has(entry_of(advice, "advice", "blocked"), "cali-bpf run --counters io -- ./app");
    assert_json_has(entry_of(advice, "lacking", "io-wait"), "only root can count");
}

static CbProfile *two_threads(uint64_t first_ms, uint64_t second_ms, const char *rest,
                              gboolean spins)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "main/work", first_ms, 0, 0);
    const CbThread *worker = add_thread(profile, "app", 1, 2);
    add_times(profile, worker, "work", second_ms, 0, 0);
    add_times(profile, worker, rest, spins ? first_ms - second_ms : 0, 0, 0);
    return profile;
}

TEST(imbalance_is_what_an_even_split_saves)
{
    expect(two_threads(1000, 200, "other", FALSE), "thread-imbalance 40");
    expect(two_threads(1000, 200, "barrier", TRUE), "thread-imbalance 40");
    expect(two_threads(1000, 200, "other", TRUE), "");
    expect(two_threads(1000, 900, "other", FALSE), "");
}

TEST(a_serial_part_is_not_overlapped)
{
    for (int overlapped = 0; overlapped < 2; overlapped++) {
        CbProfile *profile = new_run(0);
        const CbThread *first = add_thread(profile, "app", 1, 1);
        add_times(profile, first, "prepare", 600, 0, 0);
        add_times(profile, first, "work", 400, 0, 0);
        add_times(profile, add_thread(profile, "app", 1, 2), "work", 400, 0, 0);
        if (overlapped)
            add_times(profile, add_thread(profile, "app", 1, 3), "output", 990, 0, 0);
        expect(profile, overlapped ? "" : "serial-part 60");
    }
}

/* ---- Others ---- */

static CbProfile *with_tail(uint64_t runqueue_ms)
{
    CbProfile *profile = new_run(0);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    CbMetrics *outer = add_times(profile, thread, "request", 0, 0, 0);
    CbMetrics *inner =
        add_times(profile, thread, "request/query", 1000 - runqueue_ms, 0, runqueue_ms);
    for (int i = 0; i < 505; i++) {
        cb_stats_add(&outer->visits, i < 5 ? 100 * MS : MS);
        cb_stats_add(&inner->visits, i < 5 ? 100 * MS : MS);
    }
    return profile;
}

TEST(a_tail_counts_once_and_not_for_preemption)
{
    json_auto_t *advice = ADVISE(with_tail(0));
    const json_t *piece = entry_of(advice, "advice", "latency-tail");
    assert_json_has(piece, "\"regions\":[\"request/query\"]");
    assert_json_has(piece, "5 of 505 visits");
    assert_json_has(piece, "the longest 100 ms");
    assert_float_equal(json_number_value(json_object_get(piece, "index")), 47.7, 1.8);
    expect(with_tail(495), "cpu-wait 49.5");
}

static CbProfile *faulting(uint64_t resident_mb)
{
    CbProfile *profile = new_run(0);
    CbMetrics *row = add_times(profile, add_thread(profile, "app", 1, 1), "fill", 1000, 0, 0);
    row->page_faults = 250000;
    row->user_ticks = 200;
    row->system_ticks = 50;
    cb_counters_add(&row->counters, CB_ATTRIBUTE(MAX_RSS), resident_mb << 20);
    return profile;
}

TEST(a_first_touch_is_no_churn)
{
    expect(faulting(10), "page-faults 20");
    expect(faulting(1000), "");
    CbProfile *large_pages = faulting(1000);
    cb_profile_set_number(large_pages, "page_bytes", 65536);
    expect(large_pages, "page-faults 20");
}

TEST(a_loss_comes_with_its_cure)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "work", 1000, 0, 0);
    cb_profile_health(profile)->marks = 750;
    cb_profile_health(profile)->losses[CB_LOSS_PATHS] = 250;
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "losses 25");
    assert_json_has(advice, "250 marks were past the limit of call paths; raise --max-paths.");
}

/* With next to no allowance to start from, each record must pay for itself. */
TEST(limits_grow_with_the_recording)
{
    CbProfile *profile = with_calls();
    for (int tid = 1; tid <= 2; tid++) {
        const CbThread *thread = add_thread(profile, "app", 1, tid);
        for (int i = 0; i < 500; i++) {
            g_autofree char *path = g_strdup_printf("main/%d/%d", i / 20, i);
            CbMetrics *row = add_times(profile, thread, path, 1 + 9 * (uint64_t)tid, 20, 0);
            add_calls(row, "futex", 20, 10);
            add_calls(row, "read", 20, 10);
            for (uint64_t visit = 1; visit <= 64; visit++) {
                cb_stats_add(&row->visits, visit * visit * visit);
                cb_series_add(&row->series, (int64_t)visit, visit * MS);
            }
        }
    }
    CbAdviceOptions options = test_options();
    options.limits.instructions = 10000;
    json_auto_t *advice = advise_with(&options, (CbProfile *const[]){profile, NULL});
    assert_text(json_dumps(json_object_get(advice, "broken_rules"), 0), "[]");
    assert_json_has(entry_of(advice, "advice", "io-wait"), "And 9.90 s in 495 more.");
}

static void fill_at_random(CbMetrics *row, GRand *random)
{
    const char *const counters[] = {
        "counter.cycles",           "counter.instructions", "counter.cache-misses",
        "counter.cache-references", "syscall.ns#futex",     "syscall.count#futex",
        "syscall.ns#read",          "syscall.count#read",   CB_ATTRIBUTE(READS),
        CB_ATTRIBUTE(BYTES_READ),   CB_ATTRIBUTE(MAX_RSS)};
#define AMOUNT (g_rand_boolean(random) ? 0 : UINT64_C(1) << g_rand_int_range(random, 0, 44))
    *row = (CbMetrics){.count = AMOUNT, .threads = 1, .self_ns = AMOUNT, .overhead_ns = AMOUNT};
    row->unknown = g_rand_int_range(random, 0, 4) ? 0 : g_rand_int(random) & 31;
    for (CbMetricId counter = CB_FIRST_OS_METRIC; counter < CB_N_FIXED_METRICS; counter++)
        if (g_rand_int_range(random, 0, 6))
            set_counter(row, counter, AMOUNT);
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
        if (g_rand_boolean(random))
            cb_counters_add(&row->counters, counters[i], AMOUNT);
    for (int i = g_rand_int_range(random, -200, 200); i > 0; i--) {
        cb_stats_add(&row->visits, AMOUNT);
        cb_series_add(&row->series, i, AMOUNT);
    }
}

TEST(no_rule_breaks_on_sparse_or_odd_recordings)
{
    static const char *const paths[] = {"", "a", "a/b", "wait"};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    json_decref(ADVISE(new_profile()));
    for (int round = 0; round < ROUNDS; round++) {
        CbProfile *profile = round % 3 ? with_calls() : new_profile();
        for (int n = 0, n_threads = g_rand_int_range(random, 1, 5); n < n_threads; n++) {
            CbThread *thread = add_thread(profile, "app", 1 + n / 2 * 2, 1 + n);
            thread->merged = (uint64_t)g_rand_int_range(random, 0, 4);
            ((CbProcess *)thread->process)->has_rank = round % 2;
            ((CbProcess *)thread->process)->rank = n;
            for (size_t p = 0; p < G_N_ELEMENTS(paths); p++)
                if (g_rand_boolean(random))
                    fill_at_random(add_row(profile, thread, paths[p], 0, 0), random);
            if (g_rand_boolean(random))
                add_samples(profile, thread, "a", n % 2 ? CB_SAMPLE_OFF_CPU : CB_SAMPLE_CPU,
                            "f/__x64_sys_futex", AMOUNT, AMOUNT);
        }
        json_decref(ADVISE(profile));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hardware_rules_weigh_their_counts),
        cmocka_unit_test(misses_name_their_functions_and_admit_to_estimates),
        cmocka_unit_test(a_rule_without_its_data_names_the_measurement),
        cmocka_unit_test(commands_keep_the_recordings_target),
        cmocka_unit_test(blocked_time_goes_to_one_cause),
        cmocka_unit_test(polls_are_split_into_sleeps_and_io),
        cmocka_unit_test(waiting_beside_busy_threads_is_no_fault),
        cmocka_unit_test(a_pool_of_idle_helpers_is_no_fault),
        cmocka_unit_test(a_join_and_a_monitor_are_not_blamed_for_the_workers_wait),
        cmocka_unit_test(a_wait_of_another_kind_is_still_told),
        cmocka_unit_test(a_marked_barrier_is_no_lock),
        cmocka_unit_test(the_wait_for_the_recorder_is_not_io),
        cmocka_unit_test(a_launcher_is_left_out),
        cmocka_unit_test(stacks_tell_a_lock_from_a_barrier),
        cmocka_unit_test(own_threads_are_told_from_a_busy_machine),
        cmocka_unit_test(a_command_that_pins_has_fewer_cpus),
        cmocka_unit_test(the_in_process_collector_is_not_suggested_again),
        cmocka_unit_test(without_root_the_next_step_needs_none),
        cmocka_unit_test(imbalance_is_what_an_even_split_saves),
        cmocka_unit_test(a_serial_part_is_not_overlapped),
        cmocka_unit_test(a_tail_counts_once_and_not_for_preemption),
        cmocka_unit_test(a_first_touch_is_no_churn),
        cmocka_unit_test(a_loss_comes_with_its_cure),
        cmocka_unit_test(limits_grow_with_the_recording),
        cmocka_unit_test(no_rule_breaks_on_sparse_or_odd_recordings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
