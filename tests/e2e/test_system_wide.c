/* --all, in a PID namespace that holds nothing but the tests' own processes. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <sched.h>
#include <sys/wait.h>

static json_t *rows_of(int64_t pid)
{
    return rows_with(report("--by process out.cali"), "pid", pid);
}

DEFINE_TEST(running_and_later_processes)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    copy_file("puppet", "other");
    Child *first = start("./puppet in outer { pause work 100 }");
    Child *second = start("./other pause work 20 fork { work 3 }");
    Child *recorder = attach("--all");
    resume(first);
    resume(second);
    const int count = past_the_window();
    Child *later = spawn(NULL, "./puppet work %d", count);
    expect_exit(first, 0);
    expect_exit(second, 0);
    expect_exit(later, 0);

    json_t *profile = stop(recorder);
    expect_work(profile, "outer/", 100);
    expect_work(profile, "", count + 23);
    expect_healthy(profile);
    expect_only_work(rows_of(second->pid), 20);
    expect_only_work(rows_of(later->pid), count);
    expect_match(output_of("cali-bpf report out.cali"), "program other");
}

DEFINE_TEST(binary_that_was_never_seen)
{
    Child *recorder = attach("--all");
    Child *first = start("./puppet work 100 show-semaphores pause in later { work 7 }");
    POLL_UNTIL(semaphore(first, CALI_ABI_SELECTED) > 0);
    siginfo_t stopped = {0};
    MUST(waitid(P_PID, first->pid, &stopped, WSTOPPED | WCONTINUED | WNOHANG) == 0);
    EXPECT_EQUAL(stopped.si_pid, 0);
    resume(first);
    expect_exit(first, 0);
    output_of("./puppet in known { work 50 }");

    json_t *profile = stop(recorder);
    expect_work(profile, "later/", 7);
    expect_work(profile, "known/", 50);
    expect_accounted_for(profile, 157 * MARKS_PER_WORK + 4);
}

/* It is counted, or its marks are told of as lost, or it is told of as never searched. */
DEFINE_TEST(short_program_does_not_vanish)
{
    Child *recorder = attach("--all");
    output_of("./puppet work 100");
    json_t *profile = stop(recorder);
    if (loss(profile, "unseen_programs") == 0)
        expect_accounted_for(profile, 100 * MARKS_PER_WORK);
}

DEFINE_TEST(library_that_was_never_seen)
{
    bring("puppet-unmarked");
    bring("alpha.so");
    Child *host = start("./puppet-unmarked pause load ./alpha.so repeat 100000 { call 1 pause }");
    Child *recorder = attach("--all");
    advance(host);
    int64_t calls = 1;
    POLL_UNTIL((advance(host), calls++, access("out.cali", F_OK) == 0) &&
               visits(report("out.cali"), "alpha") > 0);
    expect_accounted_for(stop(recorder), 2 + 4 * calls);
}

/* As `cp` does it: the inode stays, and the old probes' places are now in other code. */
DEFINE_TEST(binary_that_is_overwritten_in_place)
{
    bring("puppet-foreign");
    Child *first = start("./puppet pause work 100");
    Child *recorder = attach("--all");
    resume(first);
    expect_exit(first, 0);

    copy_file("puppet-foreign", "puppet");
    /* The old probes, which raise the same semaphore, are gone before another file gets any. */
    Child *witness = start("./puppet-foreign work 1 show-semaphores pause");
    POLL_UNTIL(semaphore(witness, CALI_ABI_SELECTED) > 0);
    Child *second = start("./puppet work 1 show-semaphores pause in later { work 7 }");
    POLL_UNTIL(semaphore(second, CALI_ABI_SELECTED) > 0);
    resume(second);
    expect_exit(second, 0);
    expect_work(stop(recorder), "later/", 7);
}

DEFINE_TEST(process_in_a_container)
{
    const Launch container = {.namespaces = CLONE_NEWPID | CLONE_NEWNS, .prepare = mount_own_proc};
    Child *target = await_pause(spawn(&container, "./puppet pause work 100"));
    Child *recorder = attach("--all");
    resume(target);
    expect_exit(target, 0);
    stop(recorder);
    expect_only_work(rows_of(target->pid), 100);
}

DEFINE_TEST(profiler_in_a_container_sees_nothing_outside)
{
    const Launch container = {.namespaces = CLONE_NEWPID | CLONE_NEWNS, .prepare = mount_own_proc};
    Child *outside = start("./puppet pause work 100 pause");
    expect_refusal(spawn_recorder(&container, "attach -p %d", outside->pid + 1000), 1,
                   "no (such )?process");
    Child *recorder = await_recording(spawn_recorder(&container, "attach --all"));
    advance(outside);
    output_of("./puppet work 10");
    EXPECT_EQUAL(n_regions(stop(recorder)), 0);
}

DEFINE_TEST(reused_pid_is_another_process)
{
    copy_file("puppet", "other");
    start("./other pause");
    Child *first = start("./puppet pause begin first work 100");
    Child *recorder = attach("--all");
    resume(first);
    expect_exit(first, 0);
    expect_exit(spawn(&(Launch){.pid = first->pid}, "./other in second { work 20 }"), 0);

    json_t *profile = stop(recorder);
    expect_work(profile, "first/", 100);
    expect_work(profile, "second/", 20);
    expect_healthy(profile);
    profile = rows_of(first->pid);
    expect_match(string(region(profile, "first"), "program"), "^puppet$");
    expect_match(string(region(profile, "second"), "program"), "^other$");
}

DEFINE_TEST(reused_pid_is_not_the_target)
{
    Child *first = start("./puppet pause work 100"), *second = start("./puppet pause work 5");
    Child *recorder = attach("-p %d,%d", first->pid, second->pid);
    resume(first);
    expect_exit(first, 0);
    expect_exit(spawn(&(Launch){.pid = first->pid}, "./puppet work 2000"), 0);
    resume(second);
    expect_only_work(collect(recorder), 105);
}

DEFINE_TEST(filters)
{
    Child *target = start("./puppet pause work 100");
    Child *recorder = attach("--all --exclude left");
    resume(target);
    expect_exit(target, 0);
    output_of("./puppet work 20");
    json_t *profile = stop(recorder);
    expect_visits(profile, "work/right", 120);
    EXPECT_EQUAL(n_regions(profile), 2);
}

DEFINE_TEST(list_all)
{
    bring("puppet-unmarked");
    Child *marked = start("./puppet pause");
    start("./puppet-unmarked pause");
    const char *text = output_of("cali-bpf list --all");
    expect_match(text, text_of("\\b%d\\b", marked->pid));
    expect_match(text, "puppet");
    EXPECT(!strstr(text, "unmarked"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE_IN_BOTH_MODES(running_and_later_processes, ""),
        CASE(running_and_later_processes, "uprobe-multi"),
        TEST(binary_that_was_never_seen),
        TEST(short_program_does_not_vanish),
        TEST(library_that_was_never_seen),
        TEST(binary_that_is_overwritten_in_place),
        TEST(process_in_a_container),
        TEST(profiler_in_a_container_sees_nothing_outside),
        TEST(reused_pid_is_another_process),
        TEST(reused_pid_is_not_the_target),
        TEST(filters),
        TEST(list_all),
    };
    return RUN_TESTS(tests, NEEDS_PID_NAMESPACE);
}
