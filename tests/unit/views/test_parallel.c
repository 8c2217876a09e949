/* `cali-bpf report` on parallel jobs whose efficiencies and delays are known. */
#include "tests/unit/delays/jobs.h"
#include "tests/unit/views/examples.h"

#include "loader/model/intervals.h"

#include <math.h>

#define TEST(name) static void name(void **state G_GNUC_UNUSED)
#define JSON "report --efficiency -f json "
#define NONE (-1)

/* The region with this last name, or for NULL the whole job. The first, if there are several. */
static json_t *find_region(const json_t *report, const char *name)
{
    const json_t *regions = json_object_get(report, "regions");
    for (size_t i = 0; name && i < json_array_size(regions); i++) {
        const json_t *path = json_object_get(json_array_get(regions, i), "path");
        if (g_str_equal(json_string_value(json_array_get(path, json_array_size(path) - 1)), name))
            return json_array_get(regions, i);
    }
    assert_null(name);
    return json_object_get(report, "totals");
}

static json_t *efficiency_of(const json_t *report, const char *name)
{
    return json_object_get(find_region(report, name), "efficiency");
}

static void assert_near(const json_t *object, const char *key, double expected, double margin)
{
    const json_t *value = json_object_get(object, key);
    const double got = value ? json_number_value(value) : NONE;
    if (fabs(got - expected) > margin)
        fail_msg("%s is %g, not %g", key, got, expected);
}

static void assert_factors(const json_t *factors, double load_balance, double communication)
{
    assert_near(factors, "load_balance", load_balance, 1e-4);
    assert_near(factors, "communication", communication, 1e-4);
    assert_near(factors, "parallel", load_balance * communication, 1e-4);
}

/* 1 s without start and end. Each rank works 100 ms in main; in flux, rank 2 works 800 ms and the
 * others 400. Rank 0 alone writes for 20 ms. */
static CbProfile *uneven_rank(int rank)
{
    CbProfile *profile = new_rank(rank, 4);
    const uint64_t flux_ms = rank == 2 ? 800 : 400;
    add_time(profile, "", 0);
    add_time(profile, "main", rank == 0 ? 80 : 100);
    add_time(profile, "main/MPI_Init", 5000 + 100 * rank);
    add_time(profile, "main/solve", 0);
    add_time(profile, "main/solve/flux", flux_ms);
    add_time(profile, "main/solve/MPI_Allreduce", 900 - flux_ms);
    if (rank == 0)
        add_time(profile, "main/write", 20);
    add_time(profile, "main/MPI_Finalize", 300);
    return profile;
}

static void save_uneven(void)
{
    for (int rank = 0; rank < 4; rank++)
        save_rank_as(uneven_rank(rank), "a");
}

/* ---- Ranks ---- */

TEST(test_each_region_and_the_whole_job)
{
    save_uneven();
    json_auto_t *report = run_json(JSON "a.*.cali");
    assert_factors(efficiency_of(report, NULL), 600.0 / 900, 0.9);
    assert_factors(efficiency_of(report, "main"), 600.0 / 900, 0.9);
    assert_factors(efficiency_of(report, "solve"), 0.625, 800.0 / 900);
    assert_json(efficiency_of(report, "flux"),
                "{'parallel':0.625,'load_balance':0.625,'communication':1.0,'ranks':4,"
                "'threads':4,'elapsed_ns':800000000,'mpi_ns':0}");
    assert_null(efficiency_of(report, "write"));
    assert_null(efficiency_of(report, "MPI_Allreduce"));
    assert_null(efficiency_of(report, "MPI_Init"));
    assert_null(json_object_get(report, "delays"));
    assert_hides("report -f json a.*.cali", "efficiency");

    assert_shows("report --efficiency a.*.cali | tr -s ' '",
                 "Region Elapsed Parallel% Balance% Comm% MPI%\n"
                 "(whole job) 1.00 s 60.0 66.7 90.0 40.0\n"
                 "main 1.00 s 60.0 66.7 90.0 40.0\n"
                 "|-solve 900 ms 55.6 62.5 88.9 44.4\n"
                 "| `-flux 800 ms 62.5 62.5 100.0 0.0\n"
                 "`-write (1 rank) 20.0 ms - - - 0.0\n");
    assert_shows("report --efficiency a.*.cali", "There are no delays to show");
    assert_shows(
        "report --efficiency -f csv a.*.cali | cut -d, -f1-7",
        "path,name,count,ranks,parallel_percent,load_balance_percent,communication_percent\n"
        "\"\",\"(whole job)\",,,60.0000,66.6667,90.0000\n"
        "\"main\",\"main\",4,4,60.0000,66.6667,90.0000\n");
    assert_shows("report --columns efficiency --flat --sort name a.*.cali | tr -s ' '",
                 "flux (4 threads) 800 ms 62.5 62.5 100.0\n");
}

TEST(test_the_other_options)
{
    save_uneven();
    json_auto_t *flat = run_json(JSON "--flat a.*.cali");
    assert_factors(efficiency_of(flat, NULL), 600.0 / 900, 0.9);
    assert_factors(efficiency_of(flat, "solve"), 0.625, 800.0 / 900);
    assert_hides("report --efficiency --depth 2 a.*.cali", "flux");

    /* A rank by itself has a useful share, but no balance. */
    json_auto_t *ranks = run_json(JSON "--by rank a.*.cali");
    assert_factors(efficiency_of(ranks, NULL), 600.0 / 900, 0.9);
    const json_t *third = json_array_get(json_object_get(ranks, "sections"), 2);
    assert_near(third, "rank", 2, 0);
    assert_near(json_object_get(third, "efficiency"), "parallel", 0.9, 1e-4);
    assert_near(efficiency_of(ranks, "solve"), "parallel", 400.0 / 900, 1e-4);
    assert_near(efficiency_of(ranks, "solve"), "load_balance", NONE, 0);

    /* No rank of one run has waited for any of another. */
    g_free(run("cat a.*.cali a.*.cali >twice.cali", 0));
    assert_says("report --efficiency twice.cali", 1, "of one job, and these are 2");
    assert_says("report --efficiency --columns self a.0.cali", 2, "leave out --columns");
    assert_says("report --efficiency --mpi a.0.cali", 2, "give only one of");
}

TEST(test_recursion_and_groups)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = new_rank(rank, 2);
        add_time(profile, "cycle", 100);
        add_time(profile, "cycle/cycle", rank ? 300 : 100);
        add_time(profile, "cycle/cycle/MPI_Wait", rank ? 100 : 300);
        const CbRow *row = cb_profile_contents(profile)->rows->pdata[0];
        const CbGroup *group =
            cb_profile_group(profile, NULL, "level", CB_TYPE_INT, (CbValue){.i = 7});
        cb_profile_group_row(profile, row->thread, row->path, group)->self_ns = 500 * MS;
        save_rank_as(profile, "a");
    }
    json_auto_t *flat = run_json(JSON "--flat --merge-groups a.*.cali");
    assert_factors(efficiency_of(flat, "cycle"), 800.0 / 900, 0.9);
    assert_shows("report --efficiency a.*.cali | tr -s ' '",
                 "(whole job) 1.00 s 80.0 88.9 90.0 20.0\n"
                 "cycle 500 ms 60.0 75.0 80.0 40.0\n"
                 "`-cycle 400 ms 50.0 66.7 75.0 50.0\n"
                 "cycle (level=7) 500 ms 100.0 100.0 100.0 0.0\n");
}

/* The others wait in MPI_Finalize while rank 1 ends its work. */
TEST(test_a_program_without_marks)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = new_rank(rank, 2);
        add_time(profile, "MPI_Init_thread", 900);
        add_time(profile, "MPI_Barrier", 100);
        add_time(profile, "MPI_Finalize", rank ? 10 : 610);
        g_autofree char *inside = g_strdup_printf("inside.%d.cali", rank);
        save_profile(profile, inside);
        add_time(profile, "", rank ? 900 : 300);
        save_rank_as(profile, "a");
    }
    json_auto_t *report = run_json(JSON "a.*.cali");
    assert_factors(efficiency_of(report, NULL), 600.0 / 900, 0.9);
    assert_shows("report a.*.cali", "MPI took 200 ms, which is 14.3% of the 1.40 s that 2 ranks");

    json_auto_t *inside = run_json(JSON "inside.*.cali");
    assert_null(efficiency_of(inside, NULL));
    assert_shows("report --efficiency inside.*.cali", "outside regions was not recorded");
    assert_hides("report inside.*.cali", "MPI took");
}

TEST(test_missing_ranks_make_estimates)
{
    save_uneven();
    json_auto_t *some = run_json(JSON "a.[013].cali");
    assert_true(json_is_true(json_object_get(efficiency_of(some, "flux"), "estimated")));
    assert_shows("report --efficiency a.[013].cali | tr -s ' '", "~50.0 ~100.0 ~50.0");
    assert_shows("report --efficiency a.[013].cali", "of 3 of the job's 4 ranks");
    assert_says("report --efficiency -f csv a.[013].cali", 0, "The efficiencies are estimates");

    json_auto_t *one = run_json(JSON "a.0.cali");
    assert_null(efficiency_of(one, NULL));
    assert_null(efficiency_of(one, "flux"));
    assert_shows("report --efficiency a.0.cali", "only one's MPI calls are here");
    g_autofree char *alone = run("report --efficiency a.0.cali", 0);
    assert_lacks(alone, "Parallel%");

    /* Without the adapter, a rank's waits would pass for work. */
    CbProfile *plain = new_rank(3, 4);
    add_time(plain, "main", 9000);
    save_rank_as(plain, "a");
    json_auto_t *mixed = run_json(JSON "a.*.cali");
    assert_near(efficiency_of(mixed, "main"), "elapsed_ns", 1e9, 0);
    assert_true(json_is_true(json_object_get(efficiency_of(mixed, NULL), "estimated")));
    assert_says("report --efficiency a.3.cali", 1, "record with --with mpi");
    assert_says("report --mpi a.3.cali", 1, "no MPI call was recorded");
}

TEST(test_helpers_and_shells_do_not_count)
{
    for (int rank = 0; rank < 4; rank++) {
        CbProfile *profile = uneven_rank(rank);
        add_thread(profile, "app", 100 + rank, 200);
        add_time(profile, "main", 7000);
        add_time(profile, "monitor", 7000);
        add_time(profile, "monitor/MPI_Recv", 7000);
        CbProcess *shell = (CbProcess *)add_thread(profile, "sh", 50, 50)->process;
        shell->has_rank = TRUE;
        shell->rank = rank;
        add_time(profile, "", 9000);
        save_rank_as(profile, "a");
    }
    json_auto_t *report = run_json(JSON "a.*.cali");
    assert_factors(efficiency_of(report, NULL), 600.0 / 900, 0.9);
    assert_factors(efficiency_of(report, "main"), 600.0 / 900, 0.9);
    assert_null(efficiency_of(report, "monitor"));
    assert_shows("report --efficiency a.*.cali",
                 "leave out 4 threads beside those that called MPI");
}

TEST(test_an_attach_counts_a_rank_that_only_worked)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = new_rank(rank, 2);
        cb_profile_set_text(profile, "mode", "attach");
        add_time(profile, "main", rank ? 1000 : 200)->open = 1;
        if (rank == 0)
            add_time(profile, "main/MPI_Recv", 800)->open = 1;
        save_rank_as(profile, "a");
    }
    json_auto_t *report = run_json(JSON "a.*.cali");
    assert_factors(efficiency_of(report, NULL), 0.6, 1);
    assert_null(json_object_get(efficiency_of(report, NULL), "estimated"));
}

/* It holds each program's sum, which says nothing of how the ranks differed. */
TEST(test_an_interval_of_serve_has_no_efficiencies)
{
    CbProfile *profile = uneven_rank(0);
    cb_profile_set_text(profile, CB_META_SERVE_ID, "1");
    save_rank_as(profile, "a");
    assert_hides(JSON "a.0.cali", "\"efficiency\"");
    assert_shows("report --efficiency a.0.cali", "`serve` adds up");
}

TEST(test_a_file_of_calipers)
{
    write_file("a.cali", "__rec=node,id=20,attr=10,data=276,parent=3\n"
                         "__rec=node,id=21,attr=8,data=region,parent=20\n"
                         "__rec=node,id=22,attr=8,data=mpi.function,parent=20\n"
                         "__rec=node,id=23,attr=10,data=77,parent=1\n"
                         "__rec=node,id=24,attr=8,data=mpi.rank,parent=23\n"
                         "__rec=node,id=25,attr=10,data=2113,parent=2\n"
                         "__rec=node,id=26,attr=8,data=sum#time.duration.ns,parent=25\n"
                         "__rec=node,id=30,attr=21,data=solve\n"
                         "__rec=node,id=31,attr=22,data=MPI_Barrier,parent=30\n"
                         "__rec=ctx,attr=24=26,data=0=100\n"
                         "__rec=ctx,attr=24=26,data=1=100\n"
                         "__rec=ctx,ref=30,attr=24=26,data=0=300\n"
                         "__rec=ctx,ref=30,attr=24=26,data=1=800\n"
                         "__rec=ctx,ref=31,attr=24=26,data=0=600\n"
                         "__rec=ctx,ref=31,attr=24=26,data=1=100\n");
    json_auto_t *report = run_json(JSON "a.cali");
    assert_factors(efficiency_of(report, NULL), 650.0 / 900, 0.9);
    assert_factors(efficiency_of(report, "solve"), 550.0 / 800, 800.0 / 900);
    assert_says("report --delays a.cali", 1, "Caliper's files do not tell");
    assert_null(json_object_get(efficiency_of(report, NULL), "estimated"));

    g_free(run("{ cat a.cali; echo __rec=node,id=32,attr=22,data=MPI_Init; "
               "echo __rec=ctx,ref=32,attr=24=26,data=0=1; } >init.cali",
               0));
    json_auto_t *init = run_json(JSON "init.cali");
    assert_true(json_is_true(json_object_get(efficiency_of(init, NULL), "estimated")));
    assert_null(json_object_get(efficiency_of(init, "solve"), "estimated"));

    /* As in spot's files, which have sums over the ranks. */
    g_free(run("{ sed 's/attr=24=26,data=.=/attr=26,data=/' a.cali; "
               "echo __rec=node,id=40,attr=8,data=mpi.world.size,parent=23; "
               "echo __rec=globals,attr=40,data=2; } >sums.cali",
               0));
    assert_hides(JSON "sums.cali", "\"efficiency\"");
    assert_shows("report --efficiency sums.cali", "not kept apart by rank");
}

/* ---- Threads ---- */

/* 200 ms alone, and then four threads that work 100 to 400 ms, in a region of their own. */
static void add_threads(CbProfile *profile, int rank, uint64_t times)
{
    const uint64_t work_ms[] = {100 * times, 200 * times, 300 * times, 400 * times};
    add_time(profile, "", 0);
    add_time(profile, "main", 0);
    add_time(profile, "main/serial", 200 * times);
    add_parallel(profile, "main/omp parallel loop", 4, work_ms)->self_ns = 0;
    add_time(profile, "main/omp parallel loop/cells", work_ms[0]);
    for (int i = 1; i < 4; i++) {
        add_thread(profile, "app", 100 + rank, 200 + i);
        add_time(profile, "", 5000);
        add_time(profile, "main/omp parallel loop|cells", work_ms[i]);
    }
}

TEST(test_openmp_alone)
{
    CbProfile *profile = new_rank(0, 0);
    add_threads(profile, 0, 1);
    save_rank_as(profile, "a");
    const char *const commands[] = {JSON "a.0.cali", JSON "--nest-threads a.0.cali",
                                    JSON "--flat a.0.cali", JSON "--by thread a.0.cali"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        json_auto_t *report = run_json(commands[i]);
        assert_factors(efficiency_of(report, NULL), 300.0 / 600, 1);
        assert_factors(efficiency_of(report, "serial"), 0.25, 1);
        assert_factors(efficiency_of(report, "omp parallel loop"), 0.625, 1);
        assert_null(efficiency_of(report, "omp barrier"));
        assert_null(json_object_get(efficiency_of(report, NULL), "openmp"));
    }
    assert_shows("report --efficiency a.0.cali | tr -s ' '", "`-cells 400 ms 62.5 62.5 100.0\n");
    assert_shows("report a.0.cali | tr -s ' '",
                 "Parallel region Calls Inclusive Team Work Imbalance Barrier\n"
                 "main/omp parallel loop 1 400 ms 4 1.00 s 150 ms 600 ms\n");
    assert_hides("report a.0.cali", "Team time");
}

TEST(test_a_hybrid_job_has_both_sets_of_factors)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = new_rank(rank, 2);
        add_time(profile, "main/MPI_Barrier", rank ? 300 : 900);
        add_threads(profile, rank, 1 + rank);
        save_rank_as(profile, "a");
        profile = new_rank(rank, 2);
        add_threads(profile, rank, 1 + rank);
        save_rank_as(profile, "threads");
    }
    json_auto_t *report = run_json(JSON "a.*.cali");
    const json_t *job = efficiency_of(report, NULL);
    assert_factors(job, 450.0 / 1200, 0.8);
    assert_factors(json_object_get(job, "mpi"), 0.75, 0.8);
    assert_factors(json_object_get(job, "openmp"), 0.5, 1);
    assert_near(job, "threads", 8, 0);
    assert_shows("report --efficiency a.*.cali | tr -s ' '",
                 "Region MPI.par% MPI.bal% MPI.comm% OMP.par% OMP.bal% OMP.comm%\n"
                 "(whole job) 60.0 75.0 80.0 50.0 50.0 100.0\n");

    json_auto_t *threads = run_json(JSON "threads.*.cali");
    assert_near(efficiency_of(threads, NULL), "parallel", NONE, 0);
    assert_factors(json_object_get(efficiency_of(threads, NULL), "openmp"), 0.5, 1);
    assert_shows("report --efficiency threads.*.cali", "MPI's efficiencies need --with mpi");
}

TEST(test_an_unfinished_parallel_region_has_no_figures)
{
    CbProfile *profile = new_rank(0, 0);
    add_time(profile, "main", 100);
    add_time(profile, "main/omp parallel", 900)->count = 0;
    save_rank_as(profile, "a");
    json_auto_t *report = run_json(JSON "a.0.cali");
    assert_null(efficiency_of(report, NULL));
    assert_null(efficiency_of(report, "main"));
    assert_shows("report --efficiency a.0.cali", "not seen from begin to end");
}

/* The counters have it as work. */
TEST(test_mpi_in_a_parallel_region_is_no_work)
{
    CbProfile *profile = new_rank(0, 1);
    add_time(profile, "", 0);
    add_parallel(profile, "omp parallel", 2, (uint64_t[]){1000, 600})->self_ns = 600 * MS;
    add_time(profile, "omp parallel/MPI_Allreduce", 400);
    save_rank_as(profile, "a");
    json_auto_t *report = run_json(JSON "a.0.cali");
    assert_factors(efficiency_of(report, NULL), 1, 0.6);
    assert_factors(json_object_get(efficiency_of(report, NULL), "openmp"), 1, 1);
}

/* ---- Delays ---- */

TEST(test_the_delays_in_each_format)
{
    save_late_job("a", "flux", 2, CB_BLOCKED);
    assert_shows("report --efficiency a.*.cali | tr -s ' '",
                 "(whole job) 1.92 s 62.5 62.5 100.0 37.5 ~37.5\n");
    assert_shows("report --efficiency a.*.cali | tr -s ' '",
                 "Ranks waited ~2.88 s for others, or ~720 ms each. Mostly they waited for rank 2, "
                 "blocked in flux.\n\n"
                 "Region and late rank Caused % Computing% Blocked% No CPU%\n"
                 "flux ~2.88 s 100.0 ");
    assert_shows("report --delays a.*.cali | tr -s ' '", "`-rank 2 ~2.88 s 100.0 ");
    assert_shows("report --delays a.*.cali", "(no known cause)");
    assert_hides("report --delays a.*.cali", "Balance%");

    json_auto_t *report = run_json(JSON "a.*.cali");
    const json_t *delay = json_array_get(json_object_get(report, "delays"), 0);
    assert_json(json_object_get(delay, "path"), "['flux']");
    assert_near(delay, "rank", 2, 0);
    assert_near(delay, "caused_wait_ns", 2.88e9, 1e7);
    assert_near(delay, "blocked_ns", 2.88e9, 1e7);
    assert_true(json_is_true(json_object_get(delay, "estimated")));
    assert_near(json_object_get(report, "waiting"), "unexplained_ns", 0, 1e7);
    const json_t *call = json_object_get(find_region(report, "MPI_Allreduce"), "mpi");
    assert_near(call, "wait_ns", 2.88e9, 1e7);
    assert_true(json_is_true(json_object_get(call, "wait_ns_estimated")));
    assert_shows("report --delays -f csv a.*.cali",
                 "path,name,rank,caused_wait_ns,cpu_ns,blocked_ns,runqueue_ns,estimated\n"
                 "\"flux\",\"flux\",2,28");
    assert_shows("report -f csv a.*.cali | head -1", "\"mpi.wait.ns\"");
    assert_shows("report --counts a.*.cali", "~2.88 s");
    assert_shows("report --delays -f csv a.*.cali", "\"\",\"(no known cause)\",,");
}

TEST(test_a_moving_delay_is_one_regions)
{
    save_late_job("a", "a\033b", IN_TURN, CB_ON_A_CPU);
    assert_shows("report --efficiency a.*.cali | tr -s ' '", "(whole job) 1.92 s 62.5 100.0 62.5 ");
    assert_shows("report --delays a.*.cali", "several ranks, computing in a\\x1bb.");
    assert_shows("report --delays --top 1 a.*.cali | tr -s ' '", "(3 more ranks) ~2.16 s 75.0");
    save_late_job("c", "omp barrier", 1, CB_BLOCKED);
    assert_shows("report --delays c.*.cali", "rank 1, waiting for its threads in omp barrier.");
    assert_shows("report --delays c.*.cali | tr -s ' '", "rank 1 ~2.88 s 100.0 - - -\n");
    save_late_job("b", NULL, 1, CB_IN_RUNQUEUE);
    assert_shows("report --delays b.*.cali", "rank 1, waiting for a CPU outside every region.");
}

/* ---- MPI's calls ---- */

static void add_traffic(CbMetrics *call, uint64_t n_messages, uint64_t bytes)
{
    call->count = MAX(n_messages, 1);
    cb_metrics_add(call, CB_METRIC_MPI_MESSAGES_SENT, NULL, n_messages);
    cb_metrics_add(call, CB_METRIC_MPI_BYTES_SENT, NULL, n_messages * bytes);
    cb_metrics_add(call, CB_METRIC_MPI_MESSAGES_RECEIVED, NULL, 0);
    cb_metrics_add(call, CB_METRIC_MPI_BYTES_RECEIVED, NULL, 0);
}

TEST(test_calls_by_rank_function_and_region)
{
    for (int rank = 0; rank < 10; rank++) {
        CbProfile *profile = new_rank(rank, 10);
        add_traffic(add_time(profile, "MPI_Init", 2000), 0, 0);
        add_time(profile, "", 700 - 10 * rank);
        add_traffic(add_time(profile, "halo/MPI_Send", 200), 10, 1024);
        add_traffic(add_time(profile, "MPI_Send", 100), 30, 0);
        add_traffic(add_time(profile, "MPI_Barrier", UINT64_C(10) * rank), 0, 0);
        save_rank_as(profile, "a");
    }
    assert_shows("report a.*.cali | tr -s ' '",
                 "MPI call Calls Time % Sends Sent Receives Received\n"
                 "MPI_Send 400 3.00 s 30.0 400 100 KiB 0 0 B\n"
                 "MPI_Barrier 10 450 ms 4.5 0 0 B 0 0 B\n"
                 "MPI_Init 10 20.0 s - 0 0 B 0 0 B\n");
    assert_hides("report a.*.cali", "Counter");
    assert_shows("report --mpi --top 2 a.*.cali | tr -s ' '", "Rank Elapsed In MPI MPI%\n"
                                                              "0 1.00 s 300 ms 30.0\n"
                                                              "(8 more) - - -\n"
                                                              "9 1.00 s 390 ms 39.0\n");
    assert_shows("report --mpi a.*.cali | tr -s ' '",
                 "MPI_Send 400 3.00 s 30.0 - -\n"
                 "|-halo 100 2.00 s 20.0 200 ms 200 ms\n"
                 "`-(outside regions) 300 1.00 s 10.0 100 ms 100 ms\n"
                 "MPI_Barrier 10 450 ms 4.5 0 90.0 ms\n");
    assert_shows("report --mpi --flat a.*.cali | tr -s ' '",
                 "MPI_Send 400 100 KiB 0 0 B 256 B\n|-halo 100 100 KiB 0 0 B 1.00 KiB\n");
    assert_prints("report --mpi -f csv a.*.cali | wc -l", "5\n");
    const char *const subjects[] = {"", "--mpi", "--efficiency"};
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        g_autofree char *command = g_strdup_printf(
            "COLUMNS=60 report %s a.*.cali | awk 'length > 60' | wc -l", subjects[i]);
        assert_prints(command, "0\n");
    }
}

TEST(test_an_unused_adapter_is_suggested_once)
{
    for (int rank = 0; rank < 2; rank++) {
        CbProfile *profile = new_rank(rank, 2);
        cb_profile_set_text(profile, "adapters_unused", "mpi,openmp");
        add_time(profile, "main", 100);
        save_rank_as(profile, "a");
    }
    assert_prints("report a.*.cali | grep -c -- '--with mpi,openmp'", "1\n");
    assert_hides("report --loops a.*.cali", "--with");

    CbProfile *reduced = new_rank(0, 1);
    cb_profile_set_text(reduced, "mode", "self");
    cb_profile_set_number(reduced, CB_META_REDUCED, 1);
    add_time(reduced, "main", 100);
    save_profile(reduced, "plain.cali");
    assert_shows("report plain.cali", "add profile.mpi to the recipe");
    add_time(reduced, "main/MPI_Barrier", 100);
    save_rank_as(reduced, "calls");
    assert_hides("report calls.0.cali", "profile.mpi");
}

TEST(test_polling_is_no_region_to_exclude)
{
    CbProfile *profile = new_rank(0, 1);
    CbMetrics *polls = add_time(profile, "MPI_Test", 10);
    polls->count = 1000000;
    polls->overhead_ns = 50 * MS;
    save_rank_as(profile, "a");
    assert_hides("report a.0.cali", "--exclude");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_each_region_and_the_whole_job),
        SCRATCH_TEST(test_the_other_options),
        SCRATCH_TEST(test_recursion_and_groups),
        SCRATCH_TEST(test_a_program_without_marks),
        SCRATCH_TEST(test_missing_ranks_make_estimates),
        SCRATCH_TEST(test_helpers_and_shells_do_not_count),
        SCRATCH_TEST(test_an_attach_counts_a_rank_that_only_worked),
        SCRATCH_TEST(test_an_interval_of_serve_has_no_efficiencies),
        SCRATCH_TEST(test_a_file_of_calipers),
        SCRATCH_TEST(test_openmp_alone),
        SCRATCH_TEST(test_a_hybrid_job_has_both_sets_of_factors),
        SCRATCH_TEST(test_an_unfinished_parallel_region_has_no_figures),
        SCRATCH_TEST(test_mpi_in_a_parallel_region_is_no_work),
        SCRATCH_TEST(test_the_delays_in_each_format),
        SCRATCH_TEST(test_a_moving_delay_is_one_regions),
        SCRATCH_TEST(test_calls_by_rank_function_and_region),
        SCRATCH_TEST(test_an_unused_adapter_is_suggested_once),
        SCRATCH_TEST(test_polling_is_no_region_to_exclude),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
