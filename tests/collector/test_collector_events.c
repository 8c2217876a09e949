/* The in-process collector's perf rings: what it does without them, and what they must not take. */
#include "tests/e2e/harness.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#define RUN "run --collector in-process "
#define PROFILE "CALI_CONFIG=runtime-profile(output=out.cali)"
#define NAP "in nap { sleep 20000 }"

static const char *const from_rings[] = {"cpu_ns", "blocked_ns", "runqueue_ns", "page_faults",
                                         "context_switches"};

static json_t *profile_of(const char *command)
{
    output_of("%s", command);
    json_t *profile = report("out.cali");
    expect_healthy(profile);
    return profile;
}

static void expect_only_wall_time(json_t *row)
{
    EXPECT_AT_LEAST(number(row, "self_ns"), 19 * MS);
    for (size_t i = 0; i < G_N_ELEMENTS(from_rings); i++)
        CHECK(!json_object_get(row, from_rings[i]), "it has %s", from_rings[i]);
}

/* Only the sum is exact: on a full machine, a nap gets a share of the next wake-up's delay. */
static void expect_nap(json_t *row)
{
    expect_between(name_of(row), number(row, "blocked_ns") + number(row, "runqueue_ns"), 19 * MS,
                   number(row, "self_ns"));
}

/* The filter is there before the collector, and refuses with EACCES or kills. */
DEFINE_TEST(forbidden_events_are_absent_and_named)
{
    static const char *const launchers[] = {CALI_BPF_COMMAND " { " RUN
                                                             "-o out.cali -- ./puppet " NAP " }",
                                            "/usr/bin/env { '" PROFILE "' ./puppet " NAP " }"};
    bring("puppet-unmarked");
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        json_t *profile = profile_of(
            text_of("./puppet-unmarked forbid-perf %s exec %s", (char *)*state, launchers[i]));
        expect_only_wall_time(region(profile, "nap"));
        expect_match(remarks(profile), "no CPU, blocked or run-queue time.*seccomp.*--cpu-times");
        MUST(unlink("out.cali") == 0);
    }
}

DEFINE_TEST(what_needs_no_events_still_works_without)
{
    bring("puppet-unmarked");
    json_t *profile = profile_of("./puppet-unmarked forbid-perf 13 exec /usr/bin/env { "
                                 "'" PROFILE ",cpu_times,io.bytes,mem.highwatermark' ./puppet " NAP
                                 " in moves { copy 100 30 } in big { touch 4096 sleep 200000 } }");
    EXPECT_AT_MOST(number(region(profile, "nap"), "cpu_ns"), 10 * MS);
    EXPECT(!json_object_get(region(profile, "nap"), "blocked_ns"));
    EXPECT_EQUAL(number(region(profile, "moves"), "io/bytes_read"), 3000);
    EXPECT_AT_LEAST(number(region(profile, "big"), "max_rss_bytes"), 16 << 20);
    expect_match(remarks(profile), "no blocked or run-queue time");
}

DEFINE_TEST(a_filter_that_the_program_adds_is_not_tried)
{
    json_t *profile =
        collect(spawn_recorder(NULL, RUN "-- ./puppet visit first 1 forbid-perf 0 " NAP
                                         " threads 1 { in later { sleep 20000 } }"));
    expect_nap(region(profile, "nap"));
    expect_only_wall_time(region(profile, "later"));
    expect_match(remarks(profile), "in the regions of 1 thread: a seccomp filter");
}

/* The state is the steps up to the first mark. An exit holds the other thread from outside. */
DEFINE_TEST(a_filter_may_punish_membarrier)
{
    bring("puppet-unmarked");
    json_t *profile = collect(spawn_recorder(
        NULL, RUN "-- %s { thread { in held { meet 2 hang } } meet 2 }", (char *)*state));
    EXPECT_EQUAL(number(region(profile, "held"), "threads"), 1);
}

/* So short a region is over before a poll comes. */
DEFINE_TEST(an_abrupt_end_has_the_peak)
{
    json_t *profile = collect(
        spawn_recorder(NULL, RUN "--counters memory -- ./puppet in big { touch 20 _exit 0 }"));
    EXPECT_AT_LEAST(number(region(profile, "big"), "max_rss_bytes"), 20 * sysconf(_SC_PAGESIZE));
}

DEFINE_TEST(a_child_of_vfork_does_not_end_its_parent)
{
    finish(spawn_recorder(NULL, RUN "--counters io -- ./puppet in a { vfork { } raise 9 }"));
    EXPECT_EQUAL(loss(report("out.cali"), "kernel_events"), 1);
}

DEFINE_TEST(uncounted_faults_are_named_if_they_are_most)
{
    install_for_other_user();
    for (int touched = 0; touched <= 3000; touched += 3000) {
        json_t *profile =
            collect(spawn(&(Launch){.prepare = become_other_user},
                          "bin/cali-bpf run -o out.cali -- ./puppet in a { read-into 1500 "
                          "touch %d }",
                          touched + 1));
        const gboolean are_most = number(region(profile, "a"), "page_faults") < 1500;
        EXPECT_EQUAL(matches(remarks(profile), "faults within system calls"), are_most);
    }
}

DEFINE_TEST(switches_that_the_program_hides_are_a_loss)
{
    json_t *profile = collect(spawn_recorder(
        NULL, RUN "-- ./puppet visit first 1 disable-perf repeat 10 { in nap { sleep 1000 } }"));
    EXPECT_AT_LEAST(loss(profile, "kernel_events"), 8);
}

DEFINE_TEST(another_clock_gives_no_wrong_times)
{
    json_t *profile = profile_of("unshare --time --monotonic 1000 env '" PROFILE "' ./puppet " NAP);
    expect_only_wall_time(region(profile, "nap"));
    expect_match(remarks(profile), "time namespace");
}

DEFINE_TEST(no_mark_makes_a_system_call)
{
    json_t *profile = collect(spawn_recorder(
        NULL, RUN "--config runtime-profile,mem.highwatermark,io.bytes -- ./puppet visit first 1 "
                  "only-sleep-and-touch repeat 30 { in nap { sleep 1000 } in pages { touch 10 } }"
                  " _exit 0"));
    EXPECT_AT_LEAST(number(region(profile, "nap"), "context_switches"), 30);
    EXPECT_AT_LEAST(number(region(profile, "pages"), "page_faults"), 300);
}

DEFINE_TEST(children_and_late_destructors_have_their_own)
{
    json_t *profile = collect(
        spawn_recorder(NULL, RUN "-- ./puppet " NAP " fork { in forked { sleep 20000 } }"
                                 " raw-fork { in raw { sleep 20000 } } threads 1 { visit first 1"
                                 " at-thread-exit { in ending { sleep 20000 } } }"
                                 " exec ./puppet { in replaced { sleep 20000 } }"));
    static const char *const names[] = {"nap", "forked", "raw", "ending", "replaced"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        expect_nap(region(profile, names[i]));
}

#define MEMLOCK_KB 256

/* Not the other tests' user, whose allowance this would use up. */
static gboolean become_user_with_little_memory(void)
{
    return setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MEMLOCK_KB << 10, MEMLOCK_KB << 10}) == 0 &&
           setuid(OTHER_USER + 7) == 0;
}

DEFINE_TEST(threads_take_no_descriptor_and_little_locked_memory)
{
    const int64_t allowance_kb =
        g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_mlock_kb", NULL), NULL, 10) *
        get_nprocs();
    const int threads = (int)MIN(allowance_kb / 16 + 40, 8000);
    copy_file(COLLECTOR_LIBRARY, "libcali-collector.so");
    MUST(chmod(".", 0777) == 0);
    set_variable("CALI_BPF_COLLECTOR_FILE", "./libcali-collector.so");
    set_variable("CALI_CONFIG", "runtime-profile(output=out.cali)");
    Child *target = await_pause(spawn(&(Launch){.prepare = become_user_with_little_memory},
                                      "./puppet " NAP " repeat %d { thread { in held { meet %d hang"
                                      " } } } meet %d pause",
                                      threads, threads + 1, threads + 1));
    EXPECT_AT_MOST(status_kb(target->pid, "VmPin"), MEMLOCK_KB / 8);
    EXPECT(!strstr(output_of("ls -l /proc/%d/fd", target->pid), "perf_event"));
    resume(target);
    expect_exit(target, 0);
    json_t *profile = report("out.cali");
    EXPECT_EQUAL(number(region(profile, "held"), "threads"), threads);
    EXPECT(!json_object_get(region(profile, "held"), "blocked_ns"));
    expect_nap(region(profile, "nap"));
    expect_match(remarks(profile), "in the regions of \\d+ threads: .*locked memory");
}

static int64_t counted(const char *event, const char *name)
{
    return query_number(text_of("sum(counter.%s)", event), text_of("region=%s", name));
}

DEFINE_TEST(an_ordinary_user_has_ecount)
{
    install_for_other_user();
    json_t *profile = collect(spawn(&(Launch){.prepare = become_other_user},
                                    "bin/cali-bpf ecount --counters task-clock,minor-faults,cs -o"
                                    " out.cali -- ./puppet in pages { touch 500 }"
                                    " in kernel { spin-in-kernel 50000 } " NAP));
    EXPECT_BETWEEN(counted("minor-faults", "pages"), 500, 505);
    EXPECT_AT_LEAST(counted("task-clock", "kernel"), 45 * MS);
    EXPECT_EQUAL(counted("context-switches", "nap"),
                 number(region(profile, "nap"), "context_switches"));
}

/* One thread sleeps and one spins, and neither comes to another mark. */
#define STUCK "thread { in busy { meet 2 spin 100000000 } } in stuck { meet 2 tell-pid pid pause }"

static void expect_stuck_and_busy(json_t *profile)
{
    json_t *stuck = region(profile, "stuck"), *busy = region(profile, "busy");
    EXPECT_AT_LEAST(number(stuck, "self_ns"), 300 * MS);
    EXPECT_AT_LEAST(number(stuck, "blocked_ns"), number(stuck, "self_ns") * 8 / 10);
    EXPECT_AT_MOST(number(busy, "blocked_ns"), number(busy, "self_ns") * 3 / 10);
}

DEFINE_TEST(threads_that_are_read_or_killed_between_marks)
{
    Child *child = await_pause(spawn(NULL, "%s ./puppet " STUCK, (char *)*state));
    json_t *profile = await_checkpoint("stuck", 0);
    expect_stuck_and_busy(profile);
    kill((pid_t)told(child, "pid"), SIGKILL);
    finish(child);
    POLL_UNTIL(loss(profile = report("out.cali"), "kernel_events") == 2);
    expect_stuck_and_busy(profile);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(forbidden_events_are_absent_and_named, "13"),
        CASE(forbidden_events_are_absent_and_named, "0"),
        TEST(what_needs_no_events_still_works_without),
        TEST(a_filter_that_the_program_adds_is_not_tried),
        CASE(a_filter_may_punish_membarrier, "./puppet-unmarked punish-membarrier exec ./puppet"),
        CASE(a_filter_may_punish_membarrier, "./puppet punish-membarrier repeat 1"),
        TEST(an_abrupt_end_has_the_peak),
        TEST(a_child_of_vfork_does_not_end_its_parent),
        TEST(uncounted_faults_are_named_if_they_are_most),
        TEST(switches_that_the_program_hides_are_a_loss),
        TEST(another_clock_gives_no_wrong_times),
        TEST(no_mark_makes_a_system_call),
        TEST(children_and_late_destructors_have_their_own),
        TEST(an_ordinary_user_has_ecount),
        TEST(threads_take_no_descriptor_and_little_locked_memory),
        CASE(threads_that_are_read_or_killed_between_marks, "cali-bpf " RUN "-o out.cali --"),
        CASE(threads_that_are_read_or_killed_between_marks, "env '" PROFILE "'"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
