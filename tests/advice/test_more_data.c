/* A recording that measures more keeps the advice, and an index agrees with its evidence. */
#include "tests/advice/support.h"

/* 200 ms of requests, of which five wait 20 ms. With `counted`, idle threads come into view. */
static CbProfile *requests(int minute, gboolean counted, gboolean slow)
{
    CbProfile *profile = new_run(minute);
    const CbThread *worker = add_thread(profile, "app", 1, 1);
    CbMetrics *row = add_times(profile, worker, "request", 100, slow ? 100 : 0, 0);
    for (int i = 0; i < 1000; i++)
        cb_stats_add(&row->visits, slow && i < 5 ? 20 * MS : MS / 10);
    if (!counted)
        return profile;
    cb_profile_set_text(profile, "counters", "syscalls");
    if (slow) {
        add_calls(row, "pwrite64", 5, 60);
        add_calls(row, "fsync", 5, 50);
    }
    add_calls(add_times(profile, worker, "", 1, 800, 0), "futex", 1, 800);
    for (int tid = 2; tid < 12; tid++)
        add_calls(add_times(profile, add_thread(profile, "app", 1, tid), "", 0, 1000, 0), "futex",
                  1, 1000);
    return profile;
}

static double index_of(const json_t *advice, const char *rule)
{
    return json_number_value(json_object_get(entry_of(advice, "advice", rule), "index"));
}

TEST(idle_threads_do_not_dilute_what_regions_show)
{
    json_auto_t *before = ADVISE(requests(0, FALSE, TRUE));
    json_auto_t *after = ADVISE(requests(0, FALSE, TRUE), requests(1, TRUE, TRUE));
    assert_float_equal(index_of(before, "blocked"), 50, 0);
    assert_float_equal(index_of(after, "io-wait"), 50, 0);
    assert_float_equal(index_of(before, "latency-tail"), 48, 2);
    assert_float_equal(index_of(after, "latency-tail"), index_of(before, "latency-tail"), 0);
    assert_int_equal(json_array_size(json_object_get(after, "advice")), 2);
    assert_json_has(entry_of(after, "advice", "io-wait"), "pwrite64 and fsync");
    assert_json_has(entry_of(after, "advice", "latency-tail"), "fsync, 50.0 ms in 5 calls");
}

TEST(only_a_run_of_the_same_kind_replaces_another)
{
    json_auto_t *other_kind = ADVISE(requests(0, FALSE, TRUE), requests(1, TRUE, FALSE));
    assert_json_has(entry_of(other_kind, "advice", "latency-tail"), "\"run\":2");
    json_auto_t *mended = ADVISE(requests(0, FALSE, TRUE), requests(1, FALSE, FALSE));
    assert_ranking(mended, "");

    CbProfile *other_input = requests(1, TRUE, FALSE);
    cb_profile_set_text(other_input, "command", "./app --no-sync");
    json_auto_t *changed = ADVISE(requests(0, FALSE, TRUE), other_input);
    assert_ranking(changed, "");
}

TEST(a_wait_for_another_thread_is_still_told_once_its_call_is_known)
{
    for (int known = 0; known < 3; known++) {
        CbProfile *profile = new_run(0);
        const CbThread *thread = add_thread(profile, "app", 1, 1);
        CbMetrics *row = add_times(profile, thread, "hand over", 600, 400, 0);
        if (known == 1) {
            cb_profile_set_text(profile, "counters", "syscalls");
            add_calls(row, "futex", 4, 400);
        } else if (known == 2) {
            add_samples(profile, thread, "hand over", CB_SAMPLE_OFF_CPU,
                        "pthread_cond_wait/__x64_sys_futex/schedule", 4, 400 * MS);
        }
        json_auto_t *advice = ADVISE(profile);
        assert_ranking(advice, "blocked 40");
    }
}

TEST(a_thread_that_only_joins_does_not_hide_a_serial_part)
{
    CbProfile *profile = new_run(0);
    add_times(profile, add_thread(profile, "app", 1, 1), "", 1, 1001, 0);
    const CbThread *master = add_thread(profile, "app", 1, 2);
    add_times(profile, master, "prepare", 600, 0, 0);
    add_times(profile, master, "work", 400, 0, 0);
    add_times(profile, add_thread(profile, "app", 1, 3), "work", 400, 0, 0);
    json_auto_t *advice = ADVISE(profile);
    assert_float_equal(index_of(advice, "serial-part"), 60, 0.2);
}

/* 64 iterations. Every eighth has a checkpoint, and the first a warm-up. */
static json_t *advise_on_loop(const uint64_t quarter_ms[4], uint64_t checkpoint_ms,
                              uint64_t warm_up_ms)
{
    CbProfile *profile = new_run(0);
    CbMetrics *row = add_times(profile, add_thread(profile, "app", 1, 1), "steps", 0, 0, 0);
    for (int i = 0; i < 64; i++) {
        const uint64_t ns =
            (quarter_ms[i / 16] + (i % 8 ? 0 : checkpoint_ms) + (i ? 0 : warm_up_ms)) * MS;
        cb_series_add(&row->series, i, ns);
        row->cpu_ns = row->self_ns += ns;
    }
    return ADVISE(profile);
}

TEST(a_slow_down_is_what_the_quarters_show)
{
    static const uint64_t slowing[] = {10, 20, 30, 40}, slightly[] = {2, 2, 3, 3};
    json_auto_t *plain = advise_on_loop(slowing, 0, 0);
    assert_ranking(plain, "slowing-iterations 60");
    json_auto_t *with_checkpoints = advise_on_loop(slowing, 100, 0);
    assert_ranking(with_checkpoints, "slowing-iterations 40");
    assert_json_has(with_checkpoints, "960 ms beyond");
    json_auto_t *mostly_checkpoints = advise_on_loop(slightly, 100, 0);
    assert_ranking(mostly_checkpoints, "");
    json_auto_t *slowest_at_first = advise_on_loop(slowing, 0, 600);
    assert_ranking(slowest_at_first, "");
}

TEST(a_command_records_the_same_targets_and_regions)
{
    CbProfile *profile = requests(0, FALSE, TRUE);
    cb_profile_set_text(profile, "mode", "attach");
    cb_profile_set_text(profile, "targets", "all");
    cb_profile_set_text(profile, "region_options", "--func 'a b*'");
    json_auto_t *advice = ADVISE(profile);
    assert_json_has(advice, "\"cali-bpf attach --counters syscalls,io --func 'a b*' --all -d 10\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_do_not_dilute_what_regions_show),
        cmocka_unit_test(only_a_run_of_the_same_kind_replaces_another),
        cmocka_unit_test(a_wait_for_another_thread_is_still_told_once_its_call_is_known),
        cmocka_unit_test(a_thread_that_only_joins_does_not_hide_a_serial_part),
        cmocka_unit_test(a_slow_down_is_what_the_quarters_show),
        cmocka_unit_test(a_command_records_the_same_targets_and_regions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
