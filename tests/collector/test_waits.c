/* The arithmetic of tools/collector/waits.h, on a made-up ring and a thread whose truth is known.
 */
#include "tools/collector/waits.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <unistd.h>

#define REGIONS 3

typedef struct {
    struct perf_event_mmap_page *page;
    CbRingOffset ring;
    uint64_t now_ns, run_delay_ns, switches;
    CbWaitLog log;
    CbReading readings[2];
    uint64_t true_blocked_ns[REGIONS], true_runqueue_ns[REGIONS];
    uint64_t blocked_ns[REGIONS], runqueue_ns[REGIONS], counted_switches, sampled_ns;
} Thread;

static void put_record(Thread *thread, uint16_t flags)
{
    const size_t size = (size_t)getpagesize();
    const struct {
        struct perf_event_header header;
        uint64_t ns;
    } record = {{PERF_RECORD_SWITCH, flags, sizeof record}, thread->now_ns};
    memcpy((char *)thread->page + size + thread->page->data_head % size, &record, sizeof record);
    thread->page->data_head += sizeof record;
}

/* Runs for a moment, and is then preempted or, with a `blocked_ns`, sleeps. */
static void wait_in(Thread *thread, int region, uint64_t blocked_ns, uint64_t runqueue_ns)
{
    thread->now_ns += 1000;
    thread->page->time_running += 1000;
    put_record(thread, PERF_RECORD_MISC_SWITCH_OUT |
                           (blocked_ns ? 0 : PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
    thread->now_ns += blocked_ns + runqueue_ns;
    put_record(thread, 0);
    thread->switches++;
    thread->run_delay_ns += runqueue_ns;
    thread->true_blocked_ns[region] += blocked_ns;
    thread->true_runqueue_ns[region] += runqueue_ns;
}

static void poll_proc(Thread *thread)
{
    thread->page->time_running += 1;
    thread->readings[1] =
        (CbReading){.at_ns = ++thread->now_ns, .run_delay_ns = thread->run_delay_ns, .runs = 1};
    if (!thread->readings[0].runs)
        thread->readings[0] = thread->readings[1];
}

/* A region's doubts are at the place after its number. */
static void end_region(Thread *thread, int region)
{
    CbNewWaits taken;
    cb_waits_take(&thread->log, &thread->ring, thread->readings, &taken);
    thread->readings[0].runs = 0;
    for (uint32_t i = 1; i < taken.n_settled; i++) {
        thread->blocked_ns[i - 1] -= (uint64_t)taken.moved_ns[i];
        thread->runqueue_ns[i - 1] += (uint64_t)taken.moved_ns[i];
    }
    thread->blocked_ns[region] += taken.waits.blocked_ns;
    thread->runqueue_ns[region] += taken.waits.runqueue_ns;
    thread->counted_switches += taken.switches;
    thread->sampled_ns += taken.sampled_ns;
    cb_waits_keep(&thread->log, (uint32_t)region + 1, &taken.unsettled);
}

static int set_up(void **state)
{
    Thread *thread = *state = g_new0(Thread, 1);
    thread->page = g_malloc0(2 * (size_t)getpagesize());
    thread->ring = (intptr_t)thread->page - (intptr_t)cb_no_ring;
    poll_proc(thread);
    end_region(thread, 0);
    return 0;
}

static int tear_down(void **state)
{
    g_free(((Thread *)*state)->page);
    g_free(*state);
    return 0;
}

/* Shares are rounded down, a few times a reading. */
static void assert_near(uint64_t value_ns, uint64_t true_ns, uint64_t error_ns)
{
    assert_in_range(value_ns + error_ns, true_ns, true_ns + 2 * error_ns);
}

static void assert_true_in_each_region(const Thread *thread, uint64_t error_ns)
{
    for (int i = 0; i < REGIONS; i++) {
        assert_near(thread->blocked_ns[i], thread->true_blocked_ns[i], error_ns);
        assert_near(thread->runqueue_ns[i], thread->true_runqueue_ns[i], error_ns);
    }
    assert_int_equal(thread->counted_switches, thread->switches);
}

static void a_wait_after_a_wake_up_goes_back_to_the_region_that_slept(void **state)
{
    Thread *thread = *state;
    wait_in(thread, 0, 5000000, 3000000);
    end_region(thread, 0);
    wait_in(thread, 1, 0, 4000000);
    poll_proc(thread);
    for (int i = 0; i < 50; i++)
        wait_in(thread, 1, 100000, 7000);
    poll_proc(thread);
    end_region(thread, 1);
    assert_true_in_each_region(thread, 0);
    assert_int_equal(thread->sampled_ns, 0);
}

static void a_share_among_regions_is_flagged(void **state)
{
    Thread *thread = *state;
    for (int region = 0; region < 2; region++) {
        wait_in(thread, region, 5000000, 1000000);
        end_region(thread, region);
    }
    poll_proc(thread);
    end_region(thread, 2);
    assert_true_in_each_region(thread, 0);
    assert_int_equal(thread->sampled_ns, 2000000);
}

/* What is left in the ring is of the other kind than what was written over. */
static void a_wrong_guess_is_corrected(void **state)
{
    Thread *thread = *state;
    for (int region = 0; region < 2; region++) {
        for (int i = 0; i < 1200; i++)
            wait_in(thread, region, (i < 1000) == region ? 50000 : 0, 20000);
        end_region(thread, region);
        poll_proc(thread);
        end_region(thread, 2);
    }
    assert_true_in_each_region(thread, 8);
}

static void time_off_the_cpu_and_switches_are_exact_whatever_is_written_over(void **state)
{
    Thread *thread = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    for (int visit = 0; visit < 300; visit++) {
        const int region = g_rand_int_range(random, 0, REGIONS);
        for (int left = g_rand_int_range(random, 0, visit % 4 ? 5 : 700); left > 0; left--) {
            wait_in(thread, region,
                    g_rand_boolean(random) ? g_rand_int_range(random, 1, 900000) : 0,
                    g_rand_int_range(random, 1, 90000));
            if (g_rand_int_range(random, 0, 40) == 0)
                poll_proc(thread);
        }
        end_region(thread, region);
    }
    poll_proc(thread);
    end_region(thread, 0);
    for (int i = 0; i < REGIONS; i++)
        assert_near(thread->blocked_ns[i] + thread->runqueue_ns[i],
                    thread->true_blocked_ns[i] + thread->true_runqueue_ns[i], 1000);
    assert_true_in_each_region(thread, thread->run_delay_ns / REGIONS / 50);
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_wait_after_a_wake_up_goes_back_to_the_region_that_slept),
        TEST(a_share_among_regions_is_flagged),
        TEST(a_wrong_guess_is_corrected),
        TEST(time_off_the_cpu_and_switches_are_exact_whatever_is_written_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
