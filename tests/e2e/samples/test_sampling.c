/* Taking samples: what depends on the kernel. test_symbols.c has the rest. */
#include "tests/e2e/samples/stacks.h"

#include <sched.h>

#define FAULTS ";step_faults;large_frame;poke_pages\\+poke "
#define MANY INT64_MAX

/* The region's own row, or with NULL the thread's row for what is outside them all. */
static const CbMetrics *row_of(const CbContents *contents, const char *name)
{
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (g_strcmp0(row->path ? row->path->name : NULL, name) == 0)
            return &row->metrics;
    }
    fail_test("there is no row for %s", name ? name : "the time outside regions");
}

/* The state is a program and its options. */
DEFINE_TEST(whole_stacks_with_regions_and_lines)
{
    bring("sampled");
    bring("sampled-fp");
    Child *run =
        spawn_recorder(NULL,
                       "run " EACH_FAULT " %s tell-line faults 30 in a { faults 100 in b { "
                       "faults 20 } } threads 3 { faults 7 } deep 40 { faults 9 }",
                       (const char *)*state);
    json_t *profile = collect(run);
    const CbContents *samples = read_samples();
    expect_exactly(samples, "^page-faults \\S+ / ;_start;.*;main;perform" FAULTS, 30);
    expect_exactly(samples, " /a ;_start;.*" FAULTS, 100);
    expect_exactly(samples, " /a/b ;_start;.*" FAULTS, 20);
    expect_exactly(samples, " / ;(?!\\[unknown).*;thread_main;perform" FAULTS, 21);
    expect_exactly(samples, " ;_start;.*;main;perform(;step_deep)?(;descend){41};perform" FAULTS,
                   9);
    const char *line = text_of(FAULTS "sampled\\S* steps_stacks.c:%d$", (int)told(run, "line"));
    expect_exactly(samples, line, 180);
    EXPECT_EQUAL(total_of(samples, line).weight, 180);
    EXPECT_EQUAL(loss(profile, "samples"), 0);
    assert_string_equal(string(profile, "meta/sample_event"), "page-faults");
    assert_string_equal(string(profile, "meta/unwind"),
                        strstr(*state, "dwarf") || in_process() ? "dwarf" : "fp");
}

DEFINE_TEST(no_caller_is_invented_without_frame_pointers)
{
    bring("sampled");
    json_t *profile = record_run(EACH_FAULT " ./sampled faults 100 faults-in-made-code 40");
    const CbContents *samples = read_samples();
    expect_exactly(samples, "\\+poke ", 100);
    /* The frame pointer's register may happen to lead further, but then only to true callers. */
    expect_exactly(
        samples,
        " (;\\[unknown callers\\]|;.*;main;perform;step_faults);large_frame;poke_pages\\+poke ",
        100);
    EXPECT_EQUAL(loss(profile, "sample_callers") + loss(profile, "sample_unwind") +
                     loss(profile, "sample_code"),
                 total_of(samples, " ;\\[unknown callers\\]").count);
    expect_exactly(samples, " ;\\[unknown callers\\];\\[unknown\\] ", 40);
    EXPECT_EQUAL(loss(profile, "sample_code"), 40);
    if (in_process()) /* it always copies enough */
        expect_exactly(samples, " ;_start;.*\\+poke ", 100);
    else
        expect_match(remarks(profile), "lack outer callers.*--unwind dwarf");
}

DEFINE_TEST(frame_pointers_lead_past_the_copy)
{
    bring("sampled-fp");
    record_run(EACH_FAULT " --unwind dwarf ./sampled-fp deep 3 { huge-frame { faults 10 } }");
    expect_exactly(read_samples(),
                   " ;_start;.*(;descend){4};perform;step_huge_frame;perform" FAULTS, 10);
}

DEFINE_TEST(cpu_time_in_user_mode_kernel_and_vdso)
{
    bring("sampled");
    const int us = scaled(300000, 2000000);
    json_t *profile = record_run("--sample 499 --unwind dwarf ./sampled in user { spin %d } in "
                                 "kernel { spin-in-kernel %d } in clock { read-clock %d } in idle "
                                 "{ sleep 300000 }",
                                 us, us, us);
    const CbContents *samples = read_samples();
    /* At least 150 each are due, but a virtual CPU that is kept waiting misses its timer. */
    expect_samples(samples, "^cpu-clock sampled /user ;_start;.*spin_us", 10, MANY);
    expect_samples(samples,
                   in_process()
                       ? " /kernel ;_start;.*;step_spin_in_kernel;.*read.* lib(c|pthread)"
                       : " /kernel ;_start;.*;step_spin_in_kernel.*;vfs_read.* \\[kernel\\] ",
                   10, MANY);
    expect_samples(samples, " /clock ;_start;.*;step_read_clock;.* \\[vdso\\] ", 1, MANY);
    expect_samples(samples, " /idle ", 0, 20);
    const Total all = total_of(samples, "");
    if (in_process()) /* a sample of the kernel stands for a tick */
        EXPECT_BETWEEN(total_of(samples, " /kernel ").weight,
                       total_of(samples, " /kernel ").count * (1000 * MS / 499), us * US * 2);
    else
        EXPECT_EQUAL(all.weight, all.count * (1000 * MS / 499));
    EXPECT_EQUAL(number(profile, "meta/sample_hz"), 499);
}

DEFINE_TEST(waits_add_up_to_the_blocked_time)
{
    bring("sampled-fp");
    record_run(
        "--off-cpu ./sampled-fp in short { repeat 50 { sleep 2000 } } in long { sleep 100000 }");
    const CbContents *samples = read_samples();
    expect_samples(samples, "^off-cpu \\S+ /short ;_start;.*;sleep_us;.*nanosleep.*;__schedule ", 1,
                   50);
    expect_samples(samples, "bpf_", 0, 0);
    EXPECT_EQUAL(total_of(samples, " /short ").weight,
                 (int64_t)row_of(samples, "short")->blocked_ns);
    EXPECT_EQUAL(total_of(samples, " /long ").weight, (int64_t)row_of(samples, "long")->blocked_ns);
    EXPECT_AT_LEAST(total_of(samples, " /(short|long) ").weight, 1);
}

static gboolean is_in_state(pid_t pid, char state)
{
    return matches(read_file(text_of("/proc/%d/stat", pid), NULL), text_of("\\) %c ", state));
}

DEFINE_TEST(unmarked_process_that_sleeps_throughout)
{
    bring("puppet-unmarked");
    Child *target = start("./puppet-unmarked pause");
    POLL_UNTIL(is_in_state(target->pid, 'S'));
    collect(attach("-p %d --off-cpu -d 0.3", target->pid));
    const CbContents *samples = read_samples();
    expect_exactly(samples, "^off-cpu puppet-unmarked / ;_start;.*;step_pause;.*pipe_read", 1);
    EXPECT_EQUAL(total_of(samples, "").weight, (int64_t)row_of(samples, NULL)->self_ns);
    EXPECT_AT_LEAST(total_of(samples, "").weight, 300 * MS);
}

/* The profiler is stopped while all this happens, so it has only the kernel's word for it. */
DEFINE_TEST(code_that_is_gone_before_we_look)
{
    bring("sampled");
    bring("sampled-fp");
    bring("faults-alpha.so");
    bring("faults-omega.so");
    Child *target;
    Child *recorder =
        sample_paused(EACH_FAULT,
                      "./sampled in a { pause fork { faults 11 } repeat 3 { load ./faults-alpha.so "
                      "call 10 unload load ./faults-omega.so call 20 unload } } faults 5 exec "
                      "./sampled-fp { faults 13 tell-pid last }",
                      &target);
    kill(recorder->pid, SIGSTOP);
    resume(target);
    await_text(target, &target->out, "last ");
    POLL_UNTIL(is_in_state((pid_t)told(target, "last"), 'Z'));
    kill(recorder->pid, SIGCONT);
    EXPECT_EQUAL(loss(collect(recorder), "sample_code"), 0);
    const CbContents *samples = read_samples();
    expect_exactly(samples, " sampled /a .*\\+poke sampled ", 11);
    expect_exactly(samples, " sampled / .*\\+poke sampled ", 5);
    expect_exactly(samples, " sampled-fp / .*\\+poke sampled-fp ", 13);
    expect_exactly(samples, " /a .*;plugin_work;in_alpha faults-alpha.so ", 30);
    expect_exactly(samples, " /a .*;plugin_work;in_omega faults-omega.so ", 60);
}

/* About one exec in 2,000 has a sample within the hook that ends the old program. */
DEFINE_TEST(exec_gives_the_thread_to_the_new_program)
{
    bring("sampled");
    bring("sampled-fp");
    const int execs = in_process() ? 50 : scaled(2000, 10);
    record_run("--sample %d ./sampled repeat %d { fork { exec ./sampled-fp { in new { } } } }",
               scaled(10000, 499), execs);
    EXPECT_EQUAL(query_number("sum(region.count)", "region=new,process.program=sampled-fp"), execs);
}

DEFINE_TEST(checkpoint_has_the_samples_so_far)
{
    bring("sampled");
    Child *target;
    Child *recorder =
        sample_paused(EACH_FAULT, "./sampled pause in a { faults 100 } pause faults 50", &target);
    advance(target);
    await_checkpoint("a", 1);
    POLL_UNTIL(total_of(read_samples(), " /a .*\\+poke ").count == 100);
    resume(target);
    collect(recorder);
    expect_exactly(read_samples(), "\\+poke ", 150);
}

DEFINE_TEST(recipe_samples)
{
    bring("sampled");
    Child *run = spawn_recorder(
        NULL, "run --config detailed-report(sample.frequency=499) ./sampled in a { spin %d }",
        scaled(100000, 2000000));
    EXPECT_EQUAL(number(collect(run), "meta/sample_hz"), 499);
    expect_match(run->err.text->str, "^a +1 (.|\n)*spin_us +\\d+");
}

DEFINE_TEST(whole_machine)
{
    bring("sampled");
    const Launch container = {.namespaces = CLONE_NEWPID | CLONE_NEWNS, .prepare = mount_own_proc};
    Child *inside = await_pause(spawn(&container, "./sampled in a { pause spin 2000000 }"));
    Child *recorder = attach("--all --sample 199 --off-cpu");
    resume(inside);
    expect_exit(inside, 0);
    output_of("sh -c 'i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done'");
    stop(recorder);
    const CbContents *samples = read_samples();
    expect_samples(samples, "^cpu-clock sampled /a .*spin_us", 10, MANY);
    expect_samples(samples, "^cpu-clock busybox / .* busybox ", 1, MANY);
    expect_samples(samples, "^\\S+ cali-bpf", 0, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(whole_stacks_with_regions_and_lines, "./sampled-fp"),
        CASE(whole_stacks_with_regions_and_lines, "--unwind dwarf ./sampled"),
        TEST(no_caller_is_invented_without_frame_pointers),
        TEST(frame_pointers_lead_past_the_copy),
        TEST(cpu_time_in_user_mode_kernel_and_vdso),
        BPF_ONLY(waits_add_up_to_the_blocked_time),
        BPF_ONLY(unmarked_process_that_sleeps_throughout),
        TEST(code_that_is_gone_before_we_look),
        TEST(exec_gives_the_thread_to_the_new_program),
        TEST(checkpoint_has_the_samples_so_far),
        TEST(recipe_samples),
        GUEST_CASE(whole_machine, "--all"),
    };
    return RUN_TESTS(tests, emulated() ? NEEDS_PID_NAMESPACE : NEEDS_PRIVILEGE);
}
