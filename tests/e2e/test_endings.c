/* However a program ends, the marks that are still in its rings are counted. Each ending is tried
 * with the kernel features that other kernels lack switched off, too. */
#include "tests/e2e/harness.h"

/* The last 20 visits come straight before the ending, with no event in between to drain them. */
static const struct {
    const char *name;
    const char *script;
    int status;
} endings[] = {
    {"return", "", 0},
    {"exit", "exit 3", 3},
    {"_exit", "_exit 4", 4},
    {"abort", "abort", 128 + SIGABRT},
    {"kill", "raise 9", 128 + SIGKILL},
    {"exec", "exec ./puppet-unmarked { }", 0},
};

/* One recording holds them all, each in a process of its own. */
DEFINE_TEST(every_ending)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    bring("puppet-unmarked");
    Child *targets[2 * G_N_ELEMENTS(endings)];
    const char *pids = "";
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        const char *last = text_of("begin last work 1020 %s", endings[i / 2].script);
        /* In every other one, the ending comes from a thread that is not the main one. */
        targets[i] = i % 2 ? start("./puppet pause work 7 threads 1 { %s }", last)
                           : start("./puppet pause threads 1 { work 7 } %s", last);
        pids = text_of("%s%s%d", pids, i ? "," : "", targets[i]->pid);
    }
    Child *recorder = attach("-p %s", pids);
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        resume(targets[i]);
        expect_exit(targets[i], endings[i / 2].status);
    }
    expect_healthy(collect(recorder));

    json_t *profile = report("--by process out.cali");
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        json_t *rows = rows_with(profile, "pid", targets[i]->pid);
        const char *what =
            text_of("work before %s%s", endings[i / 2].name, i % 2 ? " (thread)" : "");
        expect_between(what, visits(rows, "last/work"), 1020, 1020);
        expect_work(rows, "", 7);
        expect_work(rows, "last/", 1020);
        EXPECT_EQUAL(number(region(rows, "last"), "open"), 1);
    }
}

/* The other thread is on a CPU, with marks in its ring, when its process goes. */
DEFINE_TEST(ending_takes_another_thread_along)
{
    bring("puppet-unmarked");
    Child *recorder = spawn_recorder(NULL,
                                     "run -- ./puppet thread { work 50 meet 2 spin 1000000000 }"
                                     " meet 2 work 5 %s",
                                     (char *)*state);
    finish(recorder);
    expect_only_work(report("out.cali"), 55);
}

DEFINE_TEST(killed_from_outside)
{
    Child *target = start("./puppet pause work 1020 tell-pid done spin 1000000000");
    Child *recorder = attach("-p %d", target->pid);
    resume(target);
    await_text(target, &target->out, "done");
    kill(target->pid, SIGKILL);
    expect_only_work(collect(recorder), 1020);
}

DEFINE_TEST(exec_into_a_marked_program)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    json_t *profile =
        record_rest(start("./puppet pause begin first work 10 exec ./puppet { begin second work 200"
                          " threads 1 { work 3 exec ./puppet { in third { work %d } } } }",
                          past_the_window()),
                    "");
    expect_work(profile, "first/", 10);
    expect_work(profile, "second/", 200);
    expect_work(profile, "", 3);
    expect_work(profile, "third/", past_the_window());
    EXPECT_EQUAL(n_regions(profile), 15);
    expect_healthy(profile);
}

DEFINE_TEST(main_thread_leaves_during_the_recording)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    expect_only_work(record_rest(start("./puppet pause work 5 thread { outlive-main work 100"
                                       " threads 2 { work 1000 } } exit-thread"),
                                 ""),
                     2105);
}

DEFINE_TEST(main_thread_left_before_the_attach)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    json_t *profile =
        record_rest(start("./puppet thread { in worker { outlive-main pause work 100 }"
                          " threads 2 { work 1000 } } exit-thread"),
                    "");
    expect_work(profile, "worker/", 100);
    expect_work(profile, "", 2000);
    expect_healthy(profile);
}

/* The first thread wakes its joiner, and gets no CPU to finish its exit. The others have marked in
 * its ring by the time that the recording ends. Real-time priorities are for the guests alone. */
DEFINE_TEST(recording_ends_during_a_threads_exit)
{
    Child *target = start("./puppet work 1 pause pin priority %d threads 1 { priority %d work 2 }"
                          " repeat 4 { threads 1 { work 3 } } tell-pid spinning spin 500000 hang",
                          scaled(0, 2), scaled(0, 1));
    Child *recorder = attach("-p %d", target->pid);
    resume(target);
    await_text(target, &target->out, "spinning");
    expect_only_work(stop(recorder), 14);
}

#define EVERY_FALLBACK "uprobe-multi,exit-tracepoint,exec-tracepoint,fentry"

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE_IN_BOTH_MODES(every_ending, ""),
        CASE(every_ending, "exit-tracepoint"),
        CASE(every_ending, "exec-tracepoint"),
        CASE(every_ending, "cycle-counter"),
        CASE(every_ending, EVERY_FALLBACK),
        CASE(ending_takes_another_thread_along, "_exit 0"),
        CASE(ending_takes_another_thread_along, "abort"),
        CASE(ending_takes_another_thread_along, "exec ./puppet-unmarked { }"),
        TEST(killed_from_outside),
        TEST(recording_ends_during_a_threads_exit),
        CASE(exec_into_a_marked_program, ""),
        CASE(exec_into_a_marked_program, EVERY_FALLBACK),
        CASE(main_thread_leaves_during_the_recording, ""),
        CASE(main_thread_leaves_during_the_recording, "uprobe-multi"),
        CASE(main_thread_left_before_the_attach, ""),
        CASE(main_thread_left_before_the_attach, "uprobe-multi"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
