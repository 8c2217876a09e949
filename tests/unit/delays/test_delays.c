/* Delays that are planted in pretended jobs are found: their rank, region, size and state. */
#include "tests/unit/delays/simulation.h"
#include "tests/unit/fold/host.h"

#include <math.h>

#define STEPS 48
#define NOISE 0.005
#define ANY_RANK (-2)

#define EACH(step, rank, n_ranks)                                                                  \
    for (int(step) = 0; (step) < STEPS; (step)++)                                                  \
        for (int(rank) = 0; (rank) < (n_ranks); (rank)++)

static CbDelay delay_of(const CbReport *report, int64_t rank, const char *region)
{
    const GArray *delays = cb_report_delays(report)->delays;
    CbDelay sum = {0};
    for (guint i = 0; i < delays->len; i++) {
        const CbDelay *delay = &g_array_index(delays, CbDelay, i);
        if ((rank != ANY_RANK && delay->rank != rank) ||
            g_strcmp0(delay->path ? delay->path->name : NULL, region) != 0)
            continue;
        sum.caused_wait_ns += delay->caused_wait_ns;
        sum.cpu_ns += delay->cpu_ns;
        sum.blocked_ns += delay->blocked_ns;
        sum.runqueue_ns += delay->runqueue_ns;
    }
    return sum;
}

static void expect_between(const CbReport *report, double ns, double least_ns, double most_ns)
{
    const GArray *delays = cb_report_delays(report)->delays;
    if (ns >= least_ns && ns <= most_ns)
        return;
    for (guint i = 0; i < MIN(delays->len, 10); i++) {
        const CbDelay *delay = &g_array_index(delays, CbDelay, i);
        print_message("rank %d, %s: %.1f ms\n", (int)delay->rank,
                      delay->path ? delay->path->name : "outside",
                      (double)delay->caused_wait_ns / MS);
    }
    fail_msg("%.1f ms, of %.1f in all, is not between %.1f and %.1f", ns / MS,
             (double)cb_report_delays(report)->wait_ns / MS, least_ns / MS, most_ns / MS);
}

static void expect_delay(const CbReport *report, int64_t rank, const char *region, double ns)
{
    expect_between(report, (double)delay_of(report, rank, region).caused_wait_ns, 0.9 * ns,
                   1.1 * ns);
}

/* It is blamed for under a twentieth of all waiting. */
static void expect_innocent(const CbReport *report, int64_t rank, const char *region)
{
    expect_between(report, (double)delay_of(report, rank, region).caused_wait_ns, 0,
                   (double)cb_report_delays(report)->wait_ns / 20);
}

static const CbReport *run(Simulation *job)
{
    const CbReport *report = simulate(job);
    const CbDelays *found = cb_report_delays(report);
    double caused_ns = 0;
    for (guint i = 0; i < found->delays->len; i++)
        caused_ns += (double)g_array_index(found->delays, CbDelay, i).caused_wait_ns;
    expect_between(report, (double)found->wait_ns, 0.98 * true_wait_ns(job),
                   1.02 * true_wait_ns(job));
    expect_between(report, caused_ns, 0, 1.001 * (double)found->wait_ns);
    return report;
}

/* ---- At collectives ---- */

static void test_steady_in_each_state(void **state G_GNUC_UNUSED)
{
    for (CbState late = 0; late < CB_N_STATES; late++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE, late);
        EACH (step, rank, 4) {
            work(job, rank, "mesh", 30 * MS);
            work(job, rank, "flux", 5 * MS);
            spend(job, rank, "flux", 5 * MS, CB_BLOCKED);
            spend(job, rank, "flux", rank == 2 ? 10 * MS : 0, late);
            allreduce(job, rank, 0);
        }
        const CbReport *report = run(job);
        const CbDelay delay = delay_of(report, 2, "flux");
        const uint64_t by_state[] = {delay.cpu_ns, delay.blocked_ns, delay.runqueue_ns};
        expect_delay(report, 2, "flux", 3 * STEPS * 10 * MS);
        assert_in_range(by_state[late], delay.caused_wait_ns * 95 / 100, delay.caused_wait_ns);
        expect_innocent(report, ANY_RANK, "mesh");
    }
}

static void test_moving_of_any_size(void **state G_GNUC_UNUSED)
{
    const double delays_ns[] = {0.5 * MS, 1 * MS, 10 * MS, 300 * MS};
    for (size_t i = 0; i < G_N_ELEMENTS(delays_ns); i++) {
        g_autoptr(Simulation) job = simulation_new(16, NOISE / 5, 1);
        EACH (step, rank, 16) {
            work(job, rank, "flux", 10 * MS + (rank == step % 16 ? delays_ns[i] : 0));
            allreduce(job, rank, 0);
        }
        const CbReport *report = run(job);
        for (int rank = 0; rank < 16; rank++)
            expect_delay(report, rank, "flux", 15 * (STEPS / 16.0) * delays_ns[i]);
    }
}

/* The waiters do nothing at all, or the program has no marks. */
static void test_moving_with_no_regions_or_work(void **state G_GNUC_UNUSED)
{
    for (int has_work = 0; has_work < 2; has_work++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE, 2);
        EACH (step, rank, 4) {
            work(job, rank, NULL, has_work * 10 * MS + (rank == step % 3 ? 10 * MS : 0));
            allreduce(job, rank, 0);
            work(job, rank, NULL, has_work * 20 * MS); /* as long as a late one */
            allreduce(job, rank, 1);
        }
        const CbReport *report = run(job);
        for (int rank = 0; rank < 3; rank++)
            expect_delay(report, rank, NULL, STEPS * 10 * MS);
        expect_innocent(report, 3, NULL);
    }
}

static void test_random_ranks_sizes_and_regions(void **state G_GNUC_UNUSED)
{
    const char *const regions[] = {"flux", "limiter", "io"};
    for (guint32 seed = 1; seed <= 5; seed++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE, seed);
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        double planted_ns[4][3] = {0};
        for (int step = 0; step < 400; step++) {
            const int late = g_rand_int_range(rand, 0, 4), where = g_rand_int_range(rand, 0, 3);
            const double ns = g_rand_boolean(rand) ? g_rand_double_range(rand, 2 * MS, 30 * MS) : 0;
            planted_ns[late][where] += 3 * ns;
            for (int rank = 0; rank < 4; rank++) {
                for (int i = 0; i < 3; i++)
                    work(job, rank, regions[i],
                         (9 - 4 * i) * MS + (rank == late && i == where ? ns : 0));
                allreduce(job, rank, 0);
            }
        }
        const CbReport *report = run(job);
        for (int rank = 0; rank < 4; rank++)
            for (int i = 0; i < 3; i++)
                expect_delay(report, rank, regions[i], planted_ns[rank][i]);
    }
}

/* What all ranks do together, however it varies, makes nobody wait. */
static void test_balanced_work_is_not_blamed(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(4, NOISE / 5, 3);
    EACH (step, rank, 4) {
        work(job, rank, "assemble", 20 * MS); /* as long as a late flux, and at the same site */
        allreduce(job, rank, 0);
        work(job, rank, "flux", 10 * MS);
        work(job, rank, "solve", step % 4 == 0 ? 50 * MS : 0);
        work(job, rank, "extra", step % 2 == 0 && rank == step / 2 % 4 ? 10 * MS : 0);
        work(job, rank, "checkpoint", step % 6 == 1 ? 100 * MS : 0);
        allreduce(job, rank, 0);
    }
    const CbReport *report = run(job);
    for (int rank = 0; rank < 4; rank++)
        expect_delay(report, rank, "extra", 3 * (STEPS / 8.0) * 10 * MS);
    expect_innocent(report, ANY_RANK, "assemble");
    expect_innocent(report, ANY_RANK, "solve");
    expect_innocent(report, ANY_RANK, "checkpoint");
}

static void test_two_phases_and_graded_work(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(4, NOISE, 4);
    EACH (step, rank, 4) {
        work(job, rank, "graded", (rank + 1) * 10 * MS);
        allreduce(job, rank, 0);
        work(job, rank, "halves", rank < 2 ? 15 * MS : 5 * MS);
        allreduce(job, rank, 1);
    }
    const CbReport *report = run(job);
    expect_delay(report, 3, "graded", STEPS * 60 * MS);
    expect_delay(report, 0, "halves", STEPS * 10 * MS);
    expect_delay(report, 1, "halves", STEPS * 10 * MS);
}

static void test_late_rank_in_its_own_branch(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(4, NOISE, 13);
    EACH (step, rank, 4) {
        work(job, rank, "output", rank == step % 2 ? 10 * MS : 0);
        allreduce(job, rank, rank == step % 2);
    }
    const CbReport *report = run(job);
    for (int rank = 0; rank < 2; rank++)
        expect_delay(report, rank, "output", 3 * STEPS * 5 * MS);
}

static void test_late_rank_not_recorded(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(4, NOISE, 15);
    EACH (step, rank, 4) {
        work(job, rank, "flux", rank == 3 ? 40 * MS : 20 * MS);
        allreduce(job, rank, 0);
    }
    leave_out(job, 3);
    expect_innocent(run(job), ANY_RANK, "flux");
}

static void test_steps_too_short_to_keep_apart(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(4, NOISE, 5);
    for (int step = 0; step < 2000; step++) {
        for (int rank = 0; rank < 4; rank++) {
            work(job, rank, "dot", 8 * US);
            work(job, rank, "axpy", rank == 1 ? 15 * US : 5 * US);
            allreduce(job, rank, 0);
        }
    }
    expect_delay(run(job), 1, "axpy", 3 * 2000 * 10 * US);
}

/* ---- At receives ---- */

static void test_producer_and_consumer(void **state G_GNUC_UNUSED)
{
    for (int has_barrier = 0; has_barrier < 2; has_barrier++) {
        g_autoptr(Simulation) job = simulation_new(8, NOISE, 6);
        EACH (step, rank, 8) {
            if (rank % 2 == 0) {
                work(job, rank, "prepare", has_barrier ? 0 : 5 * MS);
                work(job, rank, "produce", (has_barrier ? 20 : rank + 10) * MS);
                send_to(job, rank, rank + 1);
            } else {
                receive(job, rank, rank - 1);
                work(job, rank, "consume", 5 * MS);
            }
            if (has_barrier)
                allreduce(job, rank, 0);
        }
        const CbReport *report = run(job);
        for (int rank = 0; rank < 8; rank += 2)
            expect_delay(report, rank, "produce", STEPS * (has_barrier ? 20 : rank + 10) * MS);
        if (has_barrier)
            expect_delay(report, ANY_RANK, "consume", 4 * STEPS * 5 * MS);
    }
}

static void test_moving_among_pairs(void **state G_GNUC_UNUSED)
{
    g_autoptr(Simulation) job = simulation_new(8, NOISE / 5, 7);
    EACH (step, rank, 8) {
        work(job, rank, "flux", 10 * MS + (rank == step % 3 * 2 ? 10 * MS : 0));
        if (rank % 2 == 0)
            send_to(job, rank, rank + 1);
        else
            receive(job, rank, rank - 1);
    }
    const CbReport *report = run(job);
    for (int rank = 0; rank < 6; rank += 2)
        expect_delay(report, rank, "flux", STEPS / 3.0 * 10 * MS);
}

/* Spinning or sleeping between polls is waiting. Computing is not. */
static void test_loops_of_polls(void **state G_GNUC_UNUSED)
{
    const struct {
        double gap_ns;
        CbState state;
    } loops[] = {{1 * US, CB_ON_A_CPU}, {200 * US, CB_BLOCKED}, {200 * US, CB_ON_A_CPU}};
    for (size_t i = 0; i < G_N_ELEMENTS(loops); i++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE / 5, 14);
        EACH (step, rank, 4) {
            work(job, rank, "flux", 5 * MS + (rank == step % 2 * 2 ? 3 * MS : 0));
            if (rank % 2 == 0)
                send_to(job, rank, rank + 1);
            else
                poll_for(job, rank, rank - 1, loops[i].gap_ns, loops[i].state);
        }
        const CbReport *report = i < 2 ? run(job) : simulate(job);
        for (int rank = 0; rank < 4 && i < 2; rank += 2)
            expect_delay(report, rank, "flux", STEPS / 2.0 * 3 * MS);
        expect_innocent(report, ANY_RANK, "poll");
        if (i == 2)
            expect_between(report, (double)cb_report_delays(report)->wait_ns, 0,
                           true_wait_ns(job) / 20);
    }
}

/* The master's wait for the first worker is for its usual work, and the rest for the late one. */
static void test_gathering_from_workers(void **state G_GNUC_UNUSED)
{
    for (int in_order = 0; in_order < 2; in_order++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE, 8);
        EACH (step, rank, 4) {
            if (rank > 0) {
                work(job, rank, "task", 10 * MS);
                work(job, rank, "retry", rank == 1 + step % 3 ? 10 * MS : 0);
                send_to(job, rank, 0);
                receive(job, rank, 0);
            }
            for (int from = 1; from < 4 && rank == 0; from++)
                receive(job, 0, in_order ? from : ANY_SOURCE);
            for (int to = 1; to < 4 && rank == 0; to++)
                send_to(job, 0, to);
        }
        const CbReport *report = run(job);
        for (int rank = 1; rank < 4; rank++)
            expect_delay(report, rank, "retry", STEPS * 10 * MS);
        expect_delay(report, ANY_RANK, "task", STEPS * 10 * MS);
    }
}

/* Most ranks wait for a neighbour that is only late because it waited. */
static void test_passed_on_round_a_ring(void **state G_GNUC_UNUSED)
{
    for (int moves = 0; moves < 2; moves++) {
        g_autoptr(Simulation) job = simulation_new(8, NOISE / 5, 9);
        EACH (step, rank, 8) {
            work(job, rank, "mesh", 10 * MS);
            work(job, rank, "flux", rank == (moves ? step % 8 : 2) ? 11 * MS : 1 * MS);
            send_to(job, rank, (rank + 1) % 8);
            receive(job, rank, (rank + 7) % 8);
        }
        for (int rank = 0; rank < 8; rank++)
            allreduce(job, rank, 0);
        const CbReport *report = run(job);
        for (int rank = moves ? 0 : 2; rank < (moves ? 8 : 3); rank++)
            expect_delay(report, rank, "flux", true_wait_ns(job) / (moves ? 8 : 1));
    }
}

/* Most ranks do not wait in a given step, and their bursts are nearly as long as a late one. */
static void test_small_and_moving_round_a_ring(void **state G_GNUC_UNUSED)
{
    for (int work_ms = 30; work_ms < 60; work_ms++) {
        g_autoptr(Simulation) job = simulation_new(4, NOISE / 5, work_ms);
        EACH (step, rank, 4) {
            work(job, rank, "mesh", work_ms * MS);
            work(job, rank, "flux", rank == step % 4 ? 3 * MS : 0);
            send_to(job, rank, (rank + 1) % 4);
            receive(job, rank, (rank + 3) % 4);
        }
        const CbReport *report = run(job);
        expect_delay(report, ANY_RANK, "flux", true_wait_ns(job));
    }
}

static void test_halo_then_collective(void **state G_GNUC_UNUSED)
{
    for (int variant = 0; variant < 4; variant++) {
        g_autoptr(Simulation) job = simulation_new(16, NOISE / 5, 10);
        EACH (step, rank, 16) {
            const int late = variant % 2 ? 3 + step % 2 * 8 : 3;
            work(job, rank, "flux", 10 * MS + (rank != late ? 0 : late == 3 ? 10 * MS : 30 * MS));
            exchange(job, rank, variant < 2 ? 0 : 0.3 * MS);
            work(job, rank, "update", variant < 2 ? 0 : 4 * MS);
            allreduce(job, rank, 0);
        }
        const CbReport *report = run(job);
        expect_delay(report, 3, "flux", 15 * STEPS * (variant % 2 ? 5 : 10) * MS);
        if (variant % 2)
            expect_delay(report, 11, "flux", 15 * STEPS * 15 * MS);
    }
}

/* Only one rank works at a time, so all that work makes the others wait. */
static void test_token_ring(void **state G_GNUC_UNUSED)
{
    for (int n_ranks = 2; n_ranks <= 4; n_ranks += 2) {
        g_autoptr(Simulation) job = simulation_new(n_ranks, NOISE, 11);
        EACH (step, rank, n_ranks) {
            if (rank > 0)
                receive(job, rank, rank - 1);
            work(job, rank, "sweep", 10 * MS);
            work(job, rank, "flux", rank == 1 ? 20 * MS : 0);
            send_to(job, rank, (rank + 1) % n_ranks);
            if (rank == 0)
                receive(job, 0, n_ranks - 1);
        }
        const CbReport *report = run(job);
        expect_delay(report, 1, "flux", (n_ranks - 1) * STEPS * 20 * MS);
        for (int rank = 0; rank < n_ranks; rank += 1 + (rank == 0))
            expect_delay(report, rank, "sweep", (n_ranks - 1) * STEPS * 10 * MS);
    }
}

/* ---- Memory ---- */

static uint64_t nodes_after(int steps)
{
    g_autoptr(Simulation) job = simulation_new(2, 0.99, 12);
    for (int step = 0; step < steps; step++) {
        for (int rank = 0; rank < 2; rank++) {
            work(job, rank, "a", 300 * US);
            work(job, rank, "b", 300 * US);
            work(job, rank, "rare", step == steps - 1 && rank == 1 ? 5000 * MS : 0);
            allreduce(job, rank, step % 100);
        }
    }
    const CbReport *report = run(job);
    assert_true(delay_of(report, 1, "rare").caused_wait_ns > 40 * MS);
    return most_nodes(job);
}

static void test_classes_stop_growing(void **state G_GNUC_UNUSED)
{
    const uint64_t early = nodes_after(5000);
    assert_in_range(nodes_after(20000), early, MIN(early * 5 / 4, 4000));
}

/* ---- In files ---- */

static void test_text_of_classes(void **state G_GNUC_UNUSED)
{
    const char *const bad[] = {"1:2:3",
                               "0:0:0:0:0:0:0:0:0:0",
                               "6:0:0:0:0:0:0:0:0:0",
                               "1:0:0:0:0:0:0:0:0:",
                               "1:0:0:0:0:0:0:0:0:0:0",
                               "1:0:0:0:0:0:0:0:0:-1"};
    CbMpiTimes times = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(cb_mpi_times_parse(bad[i], &times));
    assert_true(cb_mpi_times_parse("4:9:0:0:0:0:50:20:10:0 1:0:7:3:0:2:100:0:0:0 ", &times));
    assert_true(cb_mpi_times_parse(
        "1:0:7:4:0:1:30:31:0:0  4:9:0:0:0:0:5:2:1:0 1:0:7:3:0:1:40:41:0:0", &times));
    cb_mpi_times_forget_peers(&times);
    g_autoptr(GString) text = g_string_new(NULL);
    cb_mpi_times_append(text, &times);
    assert_string_equal(text->str, "1:0:7:0:0:4:170:31:0:0 4:9:0:0:0:0:55:22:11:0");
    cb_mpi_times_clear(&times);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steady_in_each_state),
        cmocka_unit_test(test_moving_of_any_size),
        cmocka_unit_test(test_moving_with_no_regions_or_work),
        cmocka_unit_test(test_random_ranks_sizes_and_regions),
        cmocka_unit_test(test_balanced_work_is_not_blamed),
        cmocka_unit_test(test_two_phases_and_graded_work),
        cmocka_unit_test(test_late_rank_in_its_own_branch),
        cmocka_unit_test(test_late_rank_not_recorded),
        cmocka_unit_test(test_steps_too_short_to_keep_apart),
        cmocka_unit_test(test_producer_and_consumer),
        cmocka_unit_test(test_moving_among_pairs),
        cmocka_unit_test(test_loops_of_polls),
        cmocka_unit_test(test_gathering_from_workers),
        cmocka_unit_test(test_passed_on_round_a_ring),
        cmocka_unit_test(test_small_and_moving_round_a_ring),
        cmocka_unit_test(test_halo_then_collective),
        cmocka_unit_test(test_token_ring),
        cmocka_unit_test(test_classes_stop_growing),
        cmocka_unit_test(test_text_of_classes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
