/* --counters, ecount and dcache. task-clock goes the way of a hardware counter. */
#include "tests/e2e/harness.h"

#define MB (INT64_C(1) << 20)

static int64_t tally(const char *name, const char *region)
{
    return query_number(text_of("sum(%s)", name), text_of("region=%s", region));
}

static gboolean has_tally(const char *name, const char *region)
{
    return json_array_size(query("SELECT * WHERE region=%s, %s", region, name)) > 0;
}

/* From the script's `pause` on; in-process, from its start. */
static json_t *record_script(Child **target, const char *options, const char *script)
{
    if (!in_process())
        return record_rest(*target = start("./puppet %s", script), options);
    resume(*target = await_pause(spawn_recorder(NULL, "run %s -- ./puppet %s", options, script)));
    return collect(*target);
}

static void expect_system_calls(json_t *profile)
{
    EXPECT_EQUAL(tally("syscall.count#getppid", "calls"), 1000);
    EXPECT_EQUAL(tally("syscall.count#getppid", "worker"), 10);
    /* Counting a call takes over 10 ns, which is no cost of the marks. */
    EXPECT_AT_MOST(query_number("sum(time.overhead.ns)", "process.id"),
                   number(profile, "health/overhead_ns") - 1000 * INT64_C(10));
    EXPECT(!has_tally("syscall.count#getppid", "moves"));
    EXPECT_BETWEEN(tally("syscall.ns#clock_nanosleep", "nap"), 20 * MS,
                   number(region(profile, "nap"), "inclusive_ns") + 5 * MS);
    EXPECT_EQUAL(tally("syscall.count#read", "moves"), 31);
}

DEFINE_TEST(exact_counters)
{
    Child *target;
    json_t *profile = record_script(
        &target,
        text_of("--counters %sio,faults --counters minor-faults,major-faults,cs,migrations",
                in_process() ? "" : "syscalls,"),
        "pin in warm { ask-parent 1 copy 2 1 hop 1 } pause "
        "in calls { ask-parent 1000 } in moves { copy 100 30 } "
        "in pages { touch 500 } in hops { hop 7 } in nap { sleep 20000 } "
        "threads 2 { in worker { ask-parent 5 } } in idle { }");
    expect_healthy(profile);
    EXPECT_EQUAL(loss(profile, "counters"), 0);

    if (!in_process())
        expect_system_calls(profile);
    EXPECT_EQUAL(tally("io.reads", "moves"), 31);
    EXPECT_EQUAL(tally("io.writes", "moves"), 30);
    EXPECT_EQUAL(tally("io.bytes.read", "moves"), 3000);
    EXPECT_EQUAL(tally("io.bytes.written", "moves"), 1500);

    const int64_t faults = number(region(profile, "pages"), "page_faults");
    EXPECT_BETWEEN(faults, 500, 505);
    EXPECT_EQUAL(tally("counter.page-faults", "pages"), faults);
    EXPECT_BETWEEN(tally("counter.minor-faults", "pages"), 500, faults);
    EXPECT_EQUAL(tally("counter.context-switches", "nap"),
                 number(region(profile, "nap"), "context_switches"));
    EXPECT_EQUAL(tally("counter.cpu-migrations", "hops"), told(target, "hops"));
    /* Measured, and none. */
    EXPECT(has_tally("counter.cpu-migrations", "idle") && has_tally("io.reads", "idle"));
    EXPECT_EQUAL(tally("counter.cpu-migrations", "idle") + tally("io.reads", "idle"), 0);
}

DEFINE_TEST(streams_and_messages_count_as_io)
{
    Child *target;
    record_script(&target, "--counters io",
                  "pause in lines { stream 3000 } in messages { pass-messages }");
    EXPECT_EQUAL(tally("io.bytes.written", "lines"), 30000);
    EXPECT_EQUAL(tally("io.bytes.read", "lines"), 30000);
    EXPECT_EQUAL(tally("io.bytes.written", "messages"), 50 + 14);
    EXPECT_EQUAL(tally("io.bytes.read", "messages"), 50 + 64);
}

DEFINE_TEST(calipers_options_count_memory_and_io)
{
    record_run("--config runtime-profile,mem.highwatermark,io.bytes -- ./puppet"
               " in low { touch 50 sleep 100000 } in high { touch 8192 sleep 100000 }"
               " in moves { copy 100 30 } borrow 128");
    const int64_t low = tally("memory.rss.max.bytes", "low");
    EXPECT_BETWEEN(low, 1, 16 * MB);
    EXPECT_BETWEEN(tally("memory.rss.max.bytes", "high") - low,
                   8192 * (int64_t)getpagesize() - 2 * MB, 8192 * (int64_t)getpagesize() + 2 * MB);
    EXPECT_AT_LEAST(
        number(member(query("SELECT max(memory.rss.max.bytes) AS peak GROUP BY process.id"), "0"),
               "peak"),
        158 * MB);
    EXPECT_EQUAL(tally("io.bytes.read", "moves"), 3000);
}

DEFINE_TEST(calipers_bandwidth_is_per_second_of_self_time)
{
    output_of("env 'CALI_CONFIG=detailed-report(output=rates.txt,io.bandwidth),"
              "runtime-profile(output=out.cali)' ./puppet in moves { copy 100 30 sleep 10000 }");
    expect_match(read_file("rates.txt", NULL), "Read/s +Written/s\nmoves .*B +[\\d.]+ (Ki)?B\n");
    const int64_t rate = MS * 1000 * 3000 / number(region(report("out.cali"), "moves"), "self_ns");
    expect_match(output_of("cali-bpf report --format csv --columns read_rate out.cali"),
                 text_of("moves.*,(%" PRId64 "|%" PRId64 ")\r?\n", rate, rate + 1));
}

DEFINE_TEST(a_call_that_never_returns_and_the_high_water_mark)
{
    Child *target = start("./puppet pause in low { touch 50 } in high { borrow 64 } "
                          "in after { touch 50 } in stuck { pause }");
    Child *recorder = attach("-p %d --counters memory,syscalls", target->pid);
    advance(target);
    g_usleep(100000);
    json_t *profile = stop(recorder);
    /* The hooks that run within a call are kept out of the region's time only. */
    EXPECT_BETWEEN(tally("syscall.ns#read", "stuck"), 50 * MS,
                   number(region(profile, "stuck"), "inclusive_ns") + 5 * MS +
                       number(profile, "health/overhead_ns"));
    const int64_t low = tally("memory.rss.max.bytes", "low");
    EXPECT_BETWEEN(low, 1, 16 * MB);
    EXPECT_BETWEEN(tally("memory.rss.max.bytes", "high") - low, 62 * MB, 66 * MB);
    EXPECT_AT_MOST(tally("memory.rss.max.bytes", "after"), 16 * MB);
}

/* The sleeps must not get what was counted just before them. */
DEFINE_TEST(a_metered_counter_is_shared_out_by_samples)
{
    Child *target;
    json_t *profile =
        record_script(&target, "--counters task-clock",
                      "pause measure all { repeat 100 { in long { spin 6000 } "
                      "in nap { sleep 300 } in short { spin 2000 } in nap { sleep 300 } } }");
    const int64_t total = query_number("sum(counter.task-clock)", "process.id");
    const int64_t in_long = tally("counter.task-clock", "long");
    const int64_t in_short = tally("counter.task-clock", "short");
    EXPECT(in_long > in_short && in_short > 0);
    EXPECT(!has_tally("counter.estimated#task-clock", "long"));
    expect_match(remarks(profile), "task-clock.*samples");
    if (emulated())
        return;
    const int64_t cpu_ns = told(target, "all.outer.cpu_ns");
    EXPECT_BETWEEN(total, cpu_ns * 9 / 10, cpu_ns * 5 / 4);
    EXPECT_BETWEEN(in_long, total * 65 / 100, total * 82 / 100);
    EXPECT_AT_MOST(tally("counter.task-clock", "nap"), total / 20);
}

/* No x86 or Arm processor counts stores to its instruction cache. */
DEFINE_TEST(ecount_names_what_is_missing)
{
    bring("puppet-unmarked");
    Child *counted = spawn_recorder(NULL, "ecount --counters L1-icache-stores,page-faults "
                                          "-- ./puppet-unmarked fork { } exit 3");
    expect_exit(counted, 3);
    expect_match(counted->out.text->str, "page-faults");
    expect_match(counted->out.text->str, "L1-icache-stores");
    expect_match(string(report("out.cali"), "meta/counters_missing"), "^L1-icache-stores$");
    EXPECT_AT_LEAST(query_number("sum(counter.page-faults)", "process.id"), 10);
    EXPECT_EQUAL(json_array_size(query("SELECT * WHERE counter.L1-icache-stores")), 0);
}

DEFINE_TEST(ecount_follows_unmarked_programs_to_their_ends)
{
    bring("puppet-unmarked");
    json_t *profile =
        collect(spawn_recorder(NULL, "ecount --counters io,page-faults -- ./puppet-unmarked "
                                     "threads 2 { copy 100 10 } fork { copy 100 10 _exit 0 }"
                                     " exec ./puppet { touch 1000 _exit 0 }"));
    EXPECT_AT_LEAST(query_number("sum(counter.page-faults)", "process.id"), 1000);
    EXPECT_EQUAL(query_number("sum(io.bytes.written)", "process.id"), 1500);
    EXPECT_EQUAL(loss(profile, "kernel_events"), 0);
}

DEFINE_TEST(ecount_counts_only_what_is_named)
{
    expect_exit(spawn(NULL, "cali-bpf ecount --counters syscalls -o out.cali -- true"), 0);
    EXPECT_EQUAL(query_number("sum(syscall.count#exit_group)", "process.id"), 1);
    EXPECT_EQUAL(json_array_size(query("SELECT * WHERE counter.page-faults")), 0);
}

DEFINE_TEST(refusals)
{
    expect_refusal(spawn_recorder(NULL, "run --counters L1-icache-stores -- true"), 1,
                   "no counter for L1-icache-stores");
    expect_refusal(spawn(NULL, "cali-bpf run --counters cycels -- true"), 2,
                   "unknown event 'cycels'");
    expect_refusal(spawn(NULL, "cali-bpf run --counters , -- true"), 2, "empty");
    expect_refusal(spawn(NULL, "cali-bpf ecount"), 2, "-p PID");
    expect_refusal(spawn(NULL, "cali-bpf dcache -p 1 -- true"), 2, "not both");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_MODES(exact_counters),
        TEST(streams_and_messages_count_as_io),
        TEST(calipers_options_count_memory_and_io),
        TEST(calipers_bandwidth_is_per_second_of_self_time),
        BPF_ONLY(a_call_that_never_returns_and_the_high_water_mark),
        TEST(a_metered_counter_is_shared_out_by_samples),
        TEST(ecount_names_what_is_missing),
        TEST(ecount_follows_unmarked_programs_to_their_ends),
        BPF_ONLY(ecount_counts_only_what_is_named),
        TEST(refusals),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
