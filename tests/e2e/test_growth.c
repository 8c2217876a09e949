/* The tables start small and grow, so that a big node needs no option. */
#include "tests/e2e/harness.h"

#include <sys/resource.h>

#define MB (INT64_C(1) << 20)

static void expect_no_loss_of_room(json_t *profile)
{
    expect_healthy(profile);
    EXPECT(json_is_true(member(profile, "health/complete")));
    EXPECT_EQUAL(loss(profile, "histogram") + loss(profile, "series") + loss(profile, "counters"),
                 0);
}

/* Rows n0, n1 and so on are there, each with so many visits and with percentiles. */
static void expect_each_name(json_t *profile, int64_t names, int64_t count)
{
    size_t i;
    json_t *row;
    json_array_foreach(member(profile, "regions"), i, row)
    {
        if (name_of(row)[0] != 'n')
            continue;
        names--;
        EXPECT_EQUAL(number(row, "count"), count);
        member(row, "p50_ns");
    }
    EXPECT_EQUAL(names, 0);
    expect_no_loss_of_room(profile);
}

DEFINE_TEST(a_node_of_threads)
{
    const int threads = scaled(64, 36), names = scaled(2000, 1000);
    json_t *profile = record_rest(start("./puppet pause threads %1$d { in worker { repeat 3 { "
                                        "each-name %2$d { } } meet %1$d } }",
                                        threads, names),
                                  "");
    expect_each_name(profile, names, INT64_C(3) * threads);
}

/* None of them traps between its first new path and its last. Each keeps its own rows. */
DEFINE_TEST(all_threads_at_once)
{
    const int threads = scaled(300, 70), names = 900;
    json_t *profile = record_run("-- ./puppet threads %1$d { work 1 meet %1$d each-name %2$d { }"
                                 " meet %1$d }",
                                 threads, names);
    expect_each_name(profile, names, threads);
    EXPECT_EQUAL(json_array_size(query("SELECT thread.id, count() GROUP BY thread.id"
                                       " WHERE region=n899")),
                 threads);
}

DEFINE_TEST(a_node_of_ranks)
{
    const int ranks = scaled(128, 20);
    json_t *profile = record_run("-- sh -c 'for i in $(seq %d); do ./puppet each-name 2000 { }"
                                 " sleep 500000 & done; wait'",
                                 ranks);
    expect_each_name(profile, 2000, ranks);
}

DEFINE_TEST(room_of_ended_threads_is_used_again)
{
    set_variable("CALI_BPF_MAX_PATHS", "20000");
    json_t *profile = record_run("-- ./puppet repeat 12 { threads 4 { each-name 1000 { } meet 4 }"
                                 " sleep %d }",
                                 scaled(100000, 1000000));
    expect_each_name(profile, 1000, 48);
}

DEFINE_TEST(loops_on_every_thread)
{
    const int threads = scaled(64, 12);
    json_t *profile = record_run("-- ./puppet threads %1$d { each-name 100 { loop steps 2 -1 { } }"
                                 " meet %1$d }",
                                 threads);
    expect_each_name(profile, 100, threads);
    json_t *loops = report("--loops out.cali");
    EXPECT_EQUAL(n_regions(loops), 100);
    EXPECT_EQUAL(json_array_size(member(region(loops, "n99/steps"), "series")), 2);
}

DEFINE_TEST(groups_on_every_thread)
{
    const int threads = scaled(32, 10);
    json_t *profile = record_run("--group-by id -- ./puppet threads %1$d { each-value id 4 {"
                                 " each-name 1000 { } } meet %1$d }",
                                 threads);
    expect_no_loss_of_room(profile);
    EXPECT_EQUAL(query_number("sum(region.count)", "region=n999, id=3"), threads);
}

DEFINE_TEST(system_calls_on_every_path)
{
    const int threads = scaled(64, 18);
    json_t *profile = record_run("--counters syscalls -- ./puppet threads %1$d { each-name 1000 {"
                                 " ask-parent 1 } meet %1$d }",
                                 threads);
    expect_each_name(profile, 1000, threads);
    EXPECT_EQUAL(query_number("sum(syscall.count#getppid)", "region"), INT64_C(1000) * threads);
}

DEFINE_TEST(ten_thousand_live_threads)
{
    const int threads = scaled(11000, 1500);
    expect_only_work(record_run("-- ./puppet repeat %1$d { thread { work 1 meet %2$d } } meet %2$d",
                                threads, threads + 1),
                     threads);
}

/* A fork that is not followed has the profiler look at all threads again. */
DEFINE_TEST(a_thread_without_room_is_counted_once)
{
    json_t *profile = record_run(
        "--max-threads 4 --no-children -- ./puppet repeat 30 { thread { work 5 meet 31 meet 31"
        " work 7 meet 31 } } meet 31 fork { } sleep 300000 meet 31 meet 31");
    EXPECT_EQUAL(visits(profile, "work") / 12 + loss(profile, "threads"), 30);
    EXPECT_EQUAL(number(profile, "health/marks") + number(profile, "health/lost_marks"),
                 MARKS_PER_WORK * 30 * 12);
}

DEFINE_TEST(marks_of_threads_without_room_are_counted)
{
    json_t *profile =
        record_run("--max-threads 4 -- ./puppet threads 30 { work 500 meet 30 work 700 }");
    EXPECT_AT_LEAST(loss(profile, "threads"), 20);
    EXPECT_EQUAL(number(profile, "health/marks") + number(profile, "health/lost_marks"),
                 MARKS_PER_WORK * 30 * 1200);
    EXPECT_EQUAL(loss(profile, "threads") + loss(profile, "thread_marks"),
                 number(profile, "health/lost_marks"));
    expect_match(remarks(profile), "limit was 4 threads");
}

/* More than the ring buffer holds, of a process that is gone before anyone could ask it. */
DEFINE_TEST(names_wait_for_the_profiler)
{
    const int names = scaled(80000, 2000);
    Child *target = start("./puppet pause each-name %d { }", names);
    Child *recorder = attach("--max-paths 100000 -p %d", target->pid);
    kill(recorder->pid, SIGSTOP);
    resume(target);
    g_usleep(300000);
    kill(recorder->pid, SIGCONT);
    expect_exit(target, 0);
    expect_each_name(collect(recorder), names, 1);
}

static json_t *record_while_stopped(const char *options, int names)
{
    Child *target = start("./puppet pause threads 40 { each-name %d { } meet 40 } pause", names);
    Child *recorder = attach("%s -p %d", options, target->pid);
    kill(recorder->pid, SIGSTOP);
    advance(target);
    kill(recorder->pid, SIGCONT);
    resume(target);
    expect_exit(target, 0);
    return collect(recorder);
}

DEFINE_TEST(a_stopped_profiler_holds_nobody_up)
{
    const int names = (int)(sysconf(_SC_NPROCESSORS_ONLN) > 16 ? 4000 : 2000);
    json_t *profile = record_while_stopped("", names);
    EXPECT_EQUAL(number(profile, "health/marks"), INT64_C(2) * 40 * names);
    EXPECT_AT_LEAST(loss(profile, "paths"), 1);
    expect_match(remarks(profile), "did not grow in time.*--max-paths");
    expect_each_name(record_while_stopped("--max-paths 200000", names), names, 40);
}

static gboolean limit_address_space(void)
{
    return setrlimit(RLIMIT_AS, &(struct rlimit){1000 * MB, 1000 * MB}) == 0;
}

static json_t *record_endless_values(int values)
{
    return collect(spawn_recorder(&(Launch){.prepare = limit_address_space},
                                  "run --group-by id -- ./puppet each-value id %d { visit a 1 }",
                                  values));
}

DEFINE_TEST(the_limit_follows_the_memory)
{
    json_t *profile = record_endless_values(75000);
    expect_visits(profile, "a", 75000);
    EXPECT_AT_LEAST(loss(profile, "paths"), 1);
    expect_match(remarks(profile), "limit was 128000 call paths. CALI_BPF_MAX_PATHS");

    set_variable("CALI_BPF_MAX_PATHS", "160000");
    expect_no_loss_of_room(record_endless_values(75000));
}

DEFINE_TEST(the_variables_reach_a_configured_program)
{
    set_variable("CALI_BPF_COLLECTOR_FILE", COLLECTOR_LIBRARY);
    set_variable("CALI_CONFIG", "runtime-profile(output=out.cali)");
    set_variable("CALI_BPF_MAX_THREADS", "2");
    set_variable("CALI_BPF_MAX_PATHS", "100");
    output_of("./puppet each-name 500 { }");
    json_t *profile = report("out.cali");
    EXPECT_BETWEEN(loss(profile, "paths"), 700, 800);
    expect_match(remarks(profile), "limit was 100 call paths. CALI_BPF_MAX_PATHS");

    set_variable("CALI_BPF_MAX_PATHS", "500");
    output_of("./puppet each-name 500 { }");
    expect_each_name(report("out.cali"), 500, 1);
}

DEFINE_TEST(a_bad_limit_is_refused)
{
    set_variable("CALI_BPF_MAX_PATHS", "many");
    expect_refusal(spawn_recorder(NULL, "run -- ./puppet"), 1,
                   "CALI_BPF_MAX_PATHS must be a number");
}

static int64_t mapped_table_bytes(pid_t pid)
{
    g_auto(GStrv) lines = g_strsplit(read_file(text_of("/proc/%d/maps", pid), NULL), "\n", 0);
    int64_t bytes = 0;
    for (char **line = lines; *line; line++) {
        char *dash;
        const int64_t from = g_ascii_strtoll(*line, &dash, 16);
        if (strstr(*line, "bpf-map"))
            bytes += g_ascii_strtoll(dash + 1, NULL, 16) - from;
    }
    return bytes;
}

DEFINE_TEST(a_small_program_has_small_tables)
{
    Child *target = start("./puppet pause threads 4 { work 100 } pause");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    const int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    EXPECT_BETWEEN(mapped_table_bytes(recorder->pid), MB, 48 * MB + cpus * MB / 2);
    expect_only_work(stop(recorder), 400);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_node_of_threads),
        TEST(all_threads_at_once),
        TEST(a_node_of_ranks),
        TEST(room_of_ended_threads_is_used_again),
        TEST(loops_on_every_thread),
        TEST(groups_on_every_thread),
        BPF_ONLY(system_calls_on_every_path),
        TEST(ten_thousand_live_threads),
        BPF_ONLY(a_thread_without_room_is_counted_once),
        TEST(marks_of_threads_without_room_are_counted),
        BPF_ONLY(names_wait_for_the_profiler),
        BPF_ONLY(a_stopped_profiler_holds_nobody_up),
        TEST(the_limit_follows_the_memory),
        TEST(the_variables_reach_a_configured_program),
        TEST(a_bad_limit_is_refused),
        BPF_ONLY(a_small_program_has_small_tables),
    };
    if (emulated()) /* its 150,000 rows take minutes there */
        cmocka_set_skip_filter("the_limit_*");
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
