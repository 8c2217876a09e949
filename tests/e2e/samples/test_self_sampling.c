/* What only the in-process collector's samples have to get right. */
#include "tests/e2e/samples/stacks.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define RUN "run --collector in-process "
#define BURNS " ;_start;.*step_burn"
#define MANY INT64_MAX
#ifdef __x86_64__
#define LEAST_SIGNAL_STACK 2048 /* that the kernel takes */
#else
#define LEAST_SIGNAL_STACK 5120
#endif
#define SLOW "--sample 97"
#define FAST "--sample 1999" /* above any kernel's ticks */

/* The weight of the samples that match, against CPU time that the puppet has measured. */
static void expect_cpu_time(const CbContents *samples, const char *pattern, int64_t ms)
{
    const int64_t sampled_ms = total_of(samples, pattern).weight / MS;
    /* A virtual CPU that is kept waiting counts for a perf event's clock, and not for a thread's.
     */
    if (sampled_ms < ms * 6 / 10 || sampled_ms > 2 * ms)
        expect_samples(samples,
                       text_of("(?#%" PRId64 " ms, not %" PRId64 ")%s", sampled_ms, ms, pattern),
                       MANY, MANY);
}

static gboolean filter_perf_events(uint32_t action)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){G_N_ELEMENTS(filter), filter}) == 0;
}

static gboolean refuse_perf_events(void)
{
    return filter_perf_events(SECCOMP_RET_ERRNO | EACCES);
}

static gboolean punish_perf_events(void)
{
    return filter_perf_events(SECCOMP_RET_KILL_PROCESS);
}

static gboolean become_user_with_no_locked_memory(void)
{
    return setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0}) == 0 && become_other_user();
}

DEFINE_TEST(ordinary_user_samples_a_program_with_no_marks)
{
    bring("sampled-unmarked");
    install_for_other_user();
    Child *fprof =
        spawn(&(Launch){.prepare = become_user_with_no_locked_memory},
              "bin/cali-bpf fprof -o out.cali -- sh -c './sampled-unmarked threads 2 { waits 40000 "
              "} fork { waits 40000 }; i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done'");
    json_t *profile = collect(fprof);
    assert_string_equal(string(profile, "meta/collector"), "in-process");
    expect_match(fprof->out.text->str, "^step_waits +\\d+(.|\n)*no kernel frames");
    const CbContents *samples = read_samples();
    expect_samples(samples, "^cpu-clock \\S+ / ;(?!\\[unknown).*;thread_main;.*step_waits", 2,
                   MANY);
    expect_samples(samples, " / ;_start;.*;step_fork.*step_waits", 1, MANY);
    /* The distribution's shell has neither symbols nor frame pointers. */
    expect_samples(samples, "^cpu-clock (da|ba)?sh / ;[^;]+;__libc_start_main", 1, MANY);
    EXPECT_EQUAL(loss(profile, "sample_callers") + loss(profile, "samples"), 0);
}

/* The state is "perf events" or "timers". */
static const char *choose_trigger(void **state)
{
    const gboolean timers = g_str_equal(*state, "timers");
    if (timers)
        set_variable("CALI_BPF_WITHOUT", "perf-events");
    return timers ? "--sample 249" : "--sample 4999";
}

/* Regions of a few microseconds. */
DEFINE_TEST(each_sample_is_in_its_exact_region)
{
    bring("sampled");
    record_run("--collector in-process %s ./sampled threads 2 { repeat 100000 { in l { left 2000 } "
               "in r { right 2000 } } }",
               choose_trigger(state));
    const CbContents *samples = read_samples();
    expect_samples(samples, " /l .*;in_left ", 1, MANY);
    expect_samples(samples, " /r .*;in_right ", 1, MANY);
    expect_exactly(samples, " /(r)? .*;in_left | /(l)? .*;in_right ", 0);
}

DEFINE_TEST(no_call_is_cut_short)
{
    bring("sampled");
    Child *run = spawn_recorder(
        NULL,
        RUN "%s ./sampled in plain { waits 100000 } reset-signals block-signals close-all thread { "
            "meet 2 hang } meet 2 set-same-user in blocked { waits 100000 burn 50000 } exec "
            "./sampled { "
            "in own { burn 100000 } }",
        choose_trigger(state));
    json_t *profile = collect(run);
    const CbContents *samples = read_samples();
    /* On a full machine, a thread that sleeps so often may miss every tick. */
    expect_samples(samples, " /plain ;_start;.*step_waits", g_str_equal(*state, "timers") ? 0 : 10,
                   MANY);
    expect_cpu_time(samples, " /blocked" BURNS, 50);
    expect_cpu_time(samples, " /own" BURNS, 100);
    EXPECT_EQUAL(loss(profile, "unsampled_threads"), 0);
}

DEFINE_TEST(long_system_call_has_all_its_time)
{
    bring("sampled");
    Child *run = spawn_recorder(NULL, RUN "%s ./sampled in a { long-call }", choose_trigger(state));
    collect(run);
    expect_cpu_time(read_samples(), " /a ;_start;.*step_long_call;.*readv", told(run, "call-ms"));
}

DEFINE_TEST(program_keeps_its_own_profiler)
{
    bring("sampled");
    Child *run = spawn_recorder(NULL, RUN SLOW " ./sampled own-profiler { burn 200000 }");
    collect(run);
    EXPECT_AT_LEAST(told(run, "ticks"), 10);
    expect_cpu_time(read_samples(), BURNS, 200);
}

/* At a process's second thread, however that is started, the C library takes the signal back. */
DEFINE_TEST(threads_that_are_not_of_pthread_create)
{
    bring("sampled");
    record_run("--collector in-process " FAST " ./sampled fork { read-in-background in a { burn "
               "50000 } } c11-thread { burn 50000 } in b { burn 50000 }");
    const CbContents *samples = read_samples();
    expect_cpu_time(samples, " /a" BURNS, 50);
    expect_cpu_time(samples, " / .*;c11_main;.*step_burn", 50);
    expect_cpu_time(samples, " /b" BURNS, 50);
}

/* MPI's non-blocking I/O is made so. */
DEFINE_TEST(io_in_the_background_is_counted)
{
    bring("sampled");
    json_t *profile =
        record_run("--collector in-process --counters io ./sampled in a { read-in-background }");
    EXPECT_EQUAL(number(region(profile, "a"), "io/bytes_read"), 1);
}

DEFINE_TEST(own_hooks_are_in_no_sample)
{
    bring("sampled");
    record_run("--collector in-process " EACH_FAULT " --counters io ./sampled faults 1");
    const CbContents *samples = read_samples();
    expect_exactly(samples, "\\+poke ", 1);
    expect_exactly(samples, "cali_hooks_install", 0);
}

DEFINE_TEST(small_stacks_are_spared)
{
    bring("sampled");
    json_t *profile = record_run(
        "--collector in-process " FAST
        " ./sampled tiny-fiber 50000 threads 1 { signal-stack 131072 "
        "in large { burn 50000 } } threads 1 { signal-stack %d in small { burn 200000 } }",
        LEAST_SIGNAL_STACK);
    const CbContents *samples = read_samples();
    expect_samples(samples, ";crunch_on_fiber ", 10, MANY);
    expect_samples(samples, " /large .*step_burn", 10, MANY);
    expect_exactly(samples, " /small ", 0);
    EXPECT_EQUAL(loss(profile, "unsampled_threads"), 1);
    EXPECT_AT_LEAST(loss(profile, "samples_missed"), 200);
}

DEFINE_TEST(program_that_confines_itself_survives)
{
    bring("sampled-unmarked");
    Child *run = spawn_recorder(NULL, RUN FAST " ./sampled-unmarked seccomp left 30000000 exit 5");
    expect_exit(run, 5);
    EXPECT_EQUAL(loss(report("out.cali"), "unsampled_threads"), 1);
}

DEFINE_TEST(samples_that_never_came_are_counted)
{
    const char *steps = "threads 1 { block-raw burn 300000 } burn 50000";
    bring("sampled");
    if (g_str_equal(*state, "flush"))
        output_of("./sampled manager 0 add sample-profile(output=out.cali,sample.frequency=97) "
                  "manager 0 start %s manager 0 flush",
                  steps);
    else
        record_run("--collector in-process " SLOW " ./sampled %s %s", steps, (const char *)*state);
    json_t *profile = report("out.cali");
    EXPECT_BETWEEN(total_of(read_samples(), "").weight / (1000 * MS / 97) +
                       loss(profile, "samples_missed"),
                   30, 50);
    expect_match(remarks(profile), "due by the CPU time, but not taken");
}

DEFINE_TEST(signal_that_is_pending_at_an_exec)
{
    bring("sampled");
    record_run("--collector in-process " FAST
               " ./sampled block-raw burn 20000 exec ./sampled { in a { burn 50000 } }");
    expect_cpu_time(read_samples(), " /a" BURNS, 50);
}

DEFINE_TEST(program_out_of_reach_is_named)
{
    bring("sampled-unmarked");
    Child *run = await_pause(
        spawn_recorder(NULL, RUN SLOW " sh -c 'LD_PRELOAD= ./sampled-unmarked pause; true'"));
    POLL_UNTIL(access("out.cali", F_OK) == 0); /* the first checkpoint, several scans later */
    resume(run);
    json_t *profile = collect(run);
    EXPECT_EQUAL(loss(profile, "not_preloaded"), 1);
    expect_match(remarks(profile), "sampled-unmarke.*is not recorded");
}

DEFINE_TEST(where_perf_events_are_forbidden)
{
    const Launch launch = {.prepare = g_str_equal(*state, "refused") ? refuse_perf_events
                                                                     : punish_perf_events};
    bring("sampled");
    json_t *profile = collect(spawn_recorder(
        &launch, RUN FAST " ./sampled in a { burn 100000 } threads 1 { in b { burn-in-kernel "
                          "100000 } } fork { in c { burn 50000 } }"));
    const CbContents *samples = read_samples();
    expect_cpu_time(samples, " /a" BURNS, 100);
    expect_cpu_time(samples, " /b ;(?!\\[unknown).*;step_burn_in_kernel;.*read", 100);
    expect_cpu_time(samples, " /c" BURNS, 50);
    expect_match(remarks(profile), "no kernel frames");
    expect_match(remarks(profile), "no other event than CPU time.*(forbidden|seccomp)");
    EXPECT_BETWEEN(number(profile, "meta/sample_hz"), 100, 1000);
    expect_refusal(spawn_recorder(&launch, RUN EACH_FAULT " ./sampled"), 1,
                   "cannot sample page-faults: .*(forbidden|seccomp)");
}

DEFINE_TEST(what_happens_in_the_kernel_is_refused)
{
    expect_refusal(spawn_recorder(NULL, RUN "--off-cpu true"), 2, "--off-cpu needs BPF");
    expect_refusal(spawn_recorder(NULL, RUN "--sample-event cs true"), 1,
                   "cannot sample context-switches without BPF.*kernel");
}

/* Such a program has its own pthread_create and signal stacks, and minds what reads its stack. */
DEFINE_TEST(program_with_a_sanitizer)
{
    output_of("cc -O1 -g -fsanitize=%s -D_GNU_SOURCE -o app " SOURCE_DIRECTORY
              "/tests/e2e/targets/puppet.c " SOURCE_DIRECTORY
              "/tests/e2e/targets/steps_process.c " SOURCE_DIRECTORY
              "/tests/e2e/samples/steps_signals.c -pthread -ldl -lrt",
              (const char *)*state);
    const Launch filtered = {.prepare = refuse_perf_events};
    for (int i = 0; i < 2; i++) {
        Child *run = spawn_recorder(i ? &filtered : NULL,
                                    RUN FAST " ./app threads 2 { crunch-for 50000 } set-same-user");
        collect(run);
        EXPECT(!matches(run->err.text->str, "Sanitizer"));
        expect_samples(read_samples(), ";thread_main;.*step_crunch_for", 2, MANY);
    }
}

/* ---- Recipes ---- */

DEFINE_TEST(sample_report_in_the_environment)
{
    bring("sampled");
    set_variable("CALI_CONFIG",
                 "detailed-report(output=functions.txt,samples),detailed-report(output=stacks.txt,"
                 "callpath),detailed-report(output=lines.txt,source.location),sample-report("
                 "output=tree.txt,source.module,source.location),sample-report(output=calls.txt,"
                 "callpath),hatchet-sample-profile(output=out.cali)");
    output_of("./sampled config-set CALI_LOG_VERBOSITY 0 threads 1 { burn 100000 } in a { burn "
              "100000 }");
    expect_match(read_file("functions.txt", NULL), "^a +1 (.|\n)*step_burn +\\d+");
    expect_match(read_file("stacks.txt", NULL), "step_burn(.|\n)*step_in at steps_marks.c");
    expect_match(read_file("lines.txt", NULL), "steps_signals.c:\\d+ +\\d+");
    expect_match(read_file("tree.txt", NULL),
                 "^Path +Samples Time \\(sec\\) Module +Source +Function(.|\n)*^a(.|\n)*"
                 " \\d+ +0\\.\\d+ \\S*sampled +\\S*steps_signals.c:\\d+ +step_burn");
    expect_match(read_file("calls.txt", NULL), "^ +step_in(.|\n)*^ +step_burn");
    json_t *sums = query_file("out.cali", "SELECT sum(count) AS n WHERE region=a,"
                                          "source.function#cali.sampler.pc GROUP BY region");
    EXPECT_BETWEEN(number(json_array_get(sums, 0), "n"), 10, 10000);
    const CbContents *samples = read_samples();
    expect_cpu_time(samples, " /a" BURNS, 100);
    expect_cpu_time(samples, " / .*;thread_main;.*step_burn", 100);
    EXPECT_EQUAL(number(report("out.cali"), "meta/sample_hz"), 200);
}

/* The pool's thread is there before the start, and never marks. */
DEFINE_TEST(manager_samples_between_start_and_stop)
{
    bring("sampled");
    output_of(
        "./sampled manager 0 add sample-profile(output=out.cali,sample.frequency=1999) thread "
        "{ meet 2 burn 100000 meet 2 } in before { burn 20000 } manager 0 start meet 2 meet 2 "
        "in during { burn 50000 } manager 0 stop in between { burn 20000 } manager 0 start in "
        "again { burn 50000 } manager 0 flush manager 0 delete burn 20000");
    const CbContents *samples = read_samples();
    expect_cpu_time(samples, " / .*;thread_main;.*step_burn", 100);
    expect_cpu_time(samples, " /during" BURNS, 50);
    expect_cpu_time(samples, " /again" BURNS, 50);
    expect_exactly(samples, " /(before|between) ", 0);
    expect_healthy(report("out.cali"));
}

DEFINE_TEST(program_loads_nothing_to_unwind_with)
{
    bring("sampled");
    set_variable("CALI_CONFIG", "sample-report");
    Child *target = start("./sampled in a { burn 20000 } pause");
    const char *maps = read_file(text_of("/proc/%d/maps", target->pid), NULL);
    EXPECT(matches(maps, "libcali-collector") && !matches(maps, "/lib(dw|elf|bpf)[-.]"));
    resume(target);
    expect_exit(target, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(ordinary_user_samples_a_program_with_no_marks),
        CASE(each_sample_is_in_its_exact_region, "timers"),
        CASE(each_sample_is_in_its_exact_region, "perf events"),
        CASE(no_call_is_cut_short, "timers"),
        CASE(no_call_is_cut_short, "perf events"),
        CASE(long_system_call_has_all_its_time, "timers"),
        CASE(long_system_call_has_all_its_time, "perf events"),
        TEST(program_keeps_its_own_profiler),
        TEST(threads_that_are_not_of_pthread_create),
        TEST(io_in_the_background_is_counted),
        TEST(own_hooks_are_in_no_sample),
        TEST(small_stacks_are_spared),
        TEST(program_that_confines_itself_survives),
        CASE(samples_that_never_came_are_counted, "exit 0"),
        CASE(samples_that_never_came_are_counted, "exec /bin/true { }"),
        CASE(samples_that_never_came_are_counted, "flush"),
        TEST(signal_that_is_pending_at_an_exec),
        TEST(program_out_of_reach_is_named),
        CASE(where_perf_events_are_forbidden, "refused"),
        CASE(where_perf_events_are_forbidden, "punished"),
        TEST(what_happens_in_the_kernel_is_refused),
        CASE(program_with_a_sanitizer, "address"),
        CASE(program_with_a_sanitizer, "thread"),
        TEST(sample_report_in_the_environment),
        TEST(manager_samples_between_start_and_stop),
        TEST(program_loads_nothing_to_unwind_with),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
