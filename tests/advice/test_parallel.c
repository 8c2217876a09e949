/* Advice on parallel jobs: the rules that are for them, and the silence of those that are not. */
#include "tests/unit/delays/jobs.h"
#include "tests/unit/delays/simulation.h"
#undef MS /* the advice tests' is a whole number */
#include "tests/advice/support.h"

static json_t *advise_on_late(const char *region, int late, CbState state)
{
    CbProfile *ranks[N_LATE_JOB_RANKS + 1] = {0};
    make_late_job(ranks, region, late, state);
    return advise_on(ranks);
}

/* A second outside MPI_Init, of which the caller adds all but `outside_ms`. */
static CbProfile *rank_of_two(int rank, uint64_t outside_ms)
{
    CbProfile *profile = new_rank(rank, 2);
    cb_profile_set_text(profile, "with", "mpi");
    add_time(profile, "", outside_ms);
    add_time(profile, "MPI_Init", 0);
    return profile;
}

static void add_traffic(CbMetrics *call, uint64_t n_calls, uint64_t n_messages, uint64_t bytes)
{
    call->count = n_calls;
    cb_metrics_add(call, CB_METRIC_MPI_MESSAGES_SENT, NULL, n_messages);
    cb_metrics_add(call, CB_METRIC_MPI_BYTES_SENT, NULL, bytes);
}

TEST(a_late_rank_is_named_with_its_region_cause_and_next_step)
{
    static const struct {
        CbState state;
        const char *title, *command;
    } cases[] = {
        {CB_ON_A_CPU, "has more work", "mpirun -n 4 cali-bpf run --sample 199 --with mpi -- ./app"},
        {CB_BLOCKED, "is blocked", "fprof --off-cpu --with mpi"},
        {CB_IN_RUNQUEUE, "has no CPU", "report --by rank --columns counters"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *advice = advise_on_late("flux", 2, cases[i].state);
        const json_t *piece = entry_of(advice, "advice", "late-ranks");
        assert_ranking(advice, "late-ranks 37.5");
        assert_json_has(piece, cases[i].title);
        assert_json_has(piece, "flux: rank 2 made the others wait about 2.88 s");
        assert_json_has(piece, "\"regions\":[\"flux\"]");
        assert_json_has(piece, cases[i].command);
    }
}

TEST(a_late_rank_that_sleeps_in_a_barrier_does_no_io)
{
    json_auto_t *advice = advise_on_late("omp barrier", 2, CB_BLOCKED);
    assert_ranking(advice, "late-ranks 37.5");
    assert_json_has(advice, "Ranks wait for one whose threads are late");
}

/* Its balance is perfect and its communication efficiency poor, but not for the transfers. */
TEST(a_moving_delay_is_no_fault_of_communication)
{
    json_auto_t *advice = advise_on_late(NULL, IN_TURN, CB_ON_A_CPU);
    assert_ranking(advice, "late-ranks 37.5");
    assert_json_has(advice, "(outside regions): 4 ranks made others wait about 2.88 s");
}

/* The late rank's file is missing, so nothing explains the others' waits. */
TEST(waiting_is_not_taken_for_transfers)
{
    g_autoptr(Simulation) job = simulation_new(3, 0, 1);
    for (int turn = 0; turn < 3 * 20; turn++) {
        work(job, turn % 3, "flux", turn % 3 == 2 ? 50e6 : 10e6);
        allreduce(job, turn % 3, 0);
    }
    simulate(job);
    CbProfile *ranks[3] = {0};
    for (int rank = 0; rank < 2; rank++) {
        ranks[rank] = cb_profile_new();
        cb_profile_append(ranks[rank], simulated_profile(job, rank));
        cb_profile_set_number(ranks[rank], "rank", (uint64_t)rank);
        cb_profile_set_number(ranks[rank], "world_size", 3);
    }
    json_auto_t *advice = advise_on(ranks);
    assert_json_has(entry_of(advice, "advice", "communication"), "waiting, not transfers");
}

TEST(samples_lead_to_the_late_ranks_file)
{
    CbProfile *ranks[N_LATE_JOB_RANKS + 1] = {0};
    make_late_job(ranks, "flux", 2, CB_ON_A_CPU);
    add_samples(ranks[2], cb_profile_contents(ranks[2])->threads->pdata[0], "flux", CB_SAMPLE_CPU,
                "main/flux", 1, MS);
    json_auto_t *advice = advise_on(ranks);
    assert_json_has(entry_of(advice, "advice", "late-ranks"), "\"cali-bpf report --lines 2.cali\"");
}

static json_t *advise_on_traffic(const char *path, uint64_t n_calls, uint64_t n_messages,
                                 uint64_t bytes)
{
    CbProfile *ranks[3] = {0};
    for (int rank = 0; rank < 2; rank++) {
        ranks[rank] = rank_of_two(rank, 600);
        add_traffic(add_time(ranks[rank], path, 400), n_calls, n_messages, bytes);
    }
    return advise_on(ranks);
}

TEST(transfers_and_small_messages)
{
    json_auto_t *large = advise_on_traffic("halo/MPI_Send", 5000, 5000, 5000 << 16);
    assert_ranking(large, "communication 40");
    assert_json_has(large, "Overlap the transfers");
    assert_json_has(large, "The communication efficiency is 60.0%.");
    assert_json_has(large, "halo/MPI_Send: 800 ms in all ranks, in 10,000 calls");
    json_auto_t *small = advise_on_traffic("halo/MPI_Send", 5000, 5000, 40000);
    assert_ranking(small, "communication 40, small-messages 40");
    assert_json_has(small, "halo: 10,000 messages of 8.0 bytes on average, most by MPI_Send");
    json_auto_t *reductions = advise_on_traffic("dot/MPI_Allreduce", 5000, 0, 40000);
    assert_ranking(reductions, "communication 40, small-messages 40");
    json_auto_t *files = advise_on_traffic("MPI_File_write", 5000, 0, 40000);
    assert_ranking(files, "");
}

TEST(openmp_imbalance_locks_and_serial_work)
{
    CbProfile *uneven = new_rank(0, 0);
    add_time(uneven, "", 0);
    add_parallel(uneven, "omp parallel a", 4, (uint64_t[]){250, 500, 750, 1000});
    for (int i = 1; i < 4; i++) {
        add_thread(uneven, "app", 100, 200 + i);
        add_time(uneven, "omp parallel a|cells", 250 + 250 * i);
    }
    json_auto_t *imbalance = ADVISE(uneven);
    assert_ranking(imbalance, "openmp-imbalance 37.5");
    assert_json_has(imbalance, "omp parallel a: its 4 threads worked for 62.5% of their time");

    CbProfile *queueing = new_rank(0, 0);
    add_time(queueing, "", 0);
    add_time(queueing, "input", 400);
    CbMetrics *region = add_parallel(queueing, "omp parallel b", 2, (uint64_t[]){600, 600});
    cb_metrics_add(region, CB_METRIC_OMP_CRITICAL_NS, NULL, 400 * MS);
    json_auto_t *locks = ADVISE(queueing);
    assert_ranking(locks, "serial-part 40, openmp-locks 20");
    assert_json_has(entry_of(locks, "advice", "serial-part"), "\"regions\":[\"input\"]");
}

/* Each of these would speak of the same time in a region of the program's. */
TEST(how_mpi_waits_is_no_fault)
{
    const char *const names[] = {"MPI_Recv", "receive"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        CbProfile *profile = new_rank(0, 0);
        cb_profile_set_text(profile, "counters", "syscalls io");
        CbMetrics *call = add_time(profile, names[i], 900);
        call->count = 10000000;
        call->overhead_ns = 800 * MS;
        call->cpu_ns = call->blocked_ns = call->runqueue_ns = 300 * MS;
        call->system_ticks = 100;
        call->page_faults = 100000;
        add_calls(call, "nanosleep", 1000, 300);
        cb_metrics_add(call, CB_METRIC_READS, NULL, 100000);
        add_time(profile, "MPI_Init", 0);
        json_auto_t *advice = ADVISE(profile);
        const char *const rules[] = {"tiny-regions", "system-time", "page-faults",
                                     "sleeping",     "small-io",    "cpu-wait"};
        for (size_t r = 0; r < G_N_ELEMENTS(rules); r++)
            if ((entry_of(advice, "advice", rules[r]) != NULL) != (i == 1))
                fail_msg("%s is wrong about %s", rules[r], names[i]);
    }
}

/* Without the adapter, too. */
TEST(spinning_is_no_hot_function)
{
    CbProfile *profile = new_run(0);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    cb_profile_set_text(profile, "adapters_unused", "mpi");
    add_times(profile, thread, "main", 1000, 0, 0);
    add_samples(profile, thread, "main", CB_SAMPLE_CPU, "main/PMPI_Wait/opal_progress", 700,
                700 * MS);
    add_samples(profile, thread, "main", CB_SAMPLE_CPU, "main/sweep", 100, 100 * MS);
    const CbFrame *spin = cb_profile_frame(
        profile, NULL, &(CbFrame){.function = "do_spin", .module = "/lib/libgomp.so.1"});
    cb_profile_add_sample(profile,
                          &(CbSample){thread, .stack = spin, CB_SAMPLE_CPU, 200, 200 * MS});
    json_auto_t *advice = ADVISE(profile);
    assert_ranking(advice, "hot-functions 10");
    assert_json_has(advice, "\"functions\":[\"sweep\"]");
    assert_json_has(entry_of(advice, "lacking", "late-ranks"), "cali-bpf run --with mpi -- ./app");
    assert_null(entry_of(advice, "lacking", "openmp-imbalance"));
}

/* As in Caliper's files, which have no waits. */
TEST(the_rank_that_waits_is_not_the_slow_one)
{
    CbProfile *ranks[3] = {0};
    for (int rank = 0; rank < 2; rank++) {
        ranks[rank] = rank_of_two(rank, 0);
        add_time(ranks[rank], "flux", rank ? 1000 : 200);
        add_time(ranks[rank], "MPI_Barrier", rank ? 0 : 800);
    }
    json_auto_t *advice = advise_on(ranks);
    assert_ranking(advice, "rank-imbalance 40");
    assert_json_has(advice, "flux: rank 1 took 1.00 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_rank_is_named_with_its_region_cause_and_next_step),
        cmocka_unit_test(a_late_rank_that_sleeps_in_a_barrier_does_no_io),
        cmocka_unit_test(a_moving_delay_is_no_fault_of_communication),
        cmocka_unit_test(waiting_is_not_taken_for_transfers),
        cmocka_unit_test(samples_lead_to_the_late_ranks_file),
        cmocka_unit_test(transfers_and_small_messages),
        cmocka_unit_test(openmp_imbalance_locks_and_serial_work),
        cmocka_unit_test(how_mpi_waits_is_no_fault),
        cmocka_unit_test(spinning_is_no_hot_function),
        cmocka_unit_test(the_rank_that_waits_is_not_the_slow_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
