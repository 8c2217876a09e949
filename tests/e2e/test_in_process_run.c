/* `run` with the in-process collector: the choice of it, and processes that come and go. */
#include "tests/e2e/harness.h"

#define RUN "run --collector in-process "
/* iconv loads a second C library, which has a dlopen. */
#define STATIC_PROGRAM                                                                             \
    "#include <caliper/cali.h>\n#include <caliper/cali-manager.h>\n#include <iconv.h>\n"           \
    "int main() { cali_ConfigManager m; iconv_open(\"UTF-16\", \"ISO-8859-15\"); "                 \
    "CALI_MARK_BEGIN(\"a\");"                                                                      \
    "cali_ConfigManager_new(&m); cali_ConfigManager_add(&m, \"runtime-report\");"                  \
    "cali_ConfigManager_start(&m); cali_ConfigManager_flush(&m); return 7; }"

static const Launch as_other_user = {.prepare = become_other_user};

static json_t *rows_of(int64_t pid)
{
    return rows_with(report("--by process out.cali"), "pid", pid);
}

DEFINE_TEST(falls_back_without_privilege_and_says_so_in_one_line)
{
    need_bpf();
    install_for_other_user();
    Child *run = spawn(&as_other_user, "bin/cali-bpf run -o out.cali -- ./puppet work 10");
    json_t *profile = collect(run);
    expect_only_work(profile, 10);
    assert_string_equal(string(profile, "meta/collector"), "in-process");
    expect_match(run->err.text->str, "\\Acali-bpf: .*privilege.*in-process collector records\n"
                                     "(cali-bpf: Profiling overhead.*\n)?cali-bpf: wrote .*\n\\z");
    json_t *work = region(profile, "work");
    EXPECT_EQUAL(number(work, "cpu_ns") + number(work, "blocked_ns") + number(work, "runqueue_ns"),
                 number(work, "self_ns"));
    EXPECT(json_object_get(work, "page_faults") && json_object_get(work, "context_switches"));
    EXPECT(!json_object_get(work, "user_ns"));
}

DEFINE_TEST(privilege_means_bpf)
{
    need_bpf();
    assert_string_equal(string(record_run("-- ./puppet work 1"), "meta/collector"), "bpf");
}

DEFINE_TEST(under_sudo_all_of_it_is_the_callers)
{
    install_for_other_user();
    set_variable("SUDO_UID", G_STRINGIFY(OTHER_USER));
    set_variable("SUDO_GID", G_STRINGIFY(OTHER_GROUP));
    Child *run =
        await_pause(spawn(NULL, "bin/cali-bpf " RUN "-o out.cali -- ./puppet work 3 pause"));
    expect_match(read_file(text_of("/proc/%d/status", run->pid), NULL),
                 "^Uid:(\\t" G_STRINGIFY(OTHER_USER) "){4}$");
    resume(run);
    expect_only_work(collect(run), 3);
}

DEFINE_TEST(what_it_cannot_do_is_refused_by_name)
{
    need_bpf();
    expect_refusal(spawn_recorder(NULL, RUN "--off-cpu -- ./puppet"), 2, "--off-cpu needs BPF");
    expect_refusal(spawn_recorder(NULL, RUN "--counters syscalls -- ./puppet"), 2,
                   "--counters syscalls needs");
    expect_refusal(spawn_recorder(NULL, "run --collector any -- ./puppet"), 2, "--collector takes");
    expect_refusal(
        spawn_recorder(NULL, "attach --collector in-process -p %d", start("./puppet pause")->pid),
        2, "cannot attach");
    set_variable("CALI_BPF_WITHOUT", "bpf");
    expect_refusal(spawn_recorder(NULL, "run --off-cpu -- ./puppet"), 1, "--off-cpu needs.*sudo");
    set_variable("CALI_BPF_COLLECTOR_FILE", "/nowhere/collector.so");
    expect_refusal(spawn_recorder(NULL, "run -- ./puppet"), 1, "/nowhere/collector.so");
    EXPECT(access("out.cali", F_OK) != 0);
}

DEFINE_TEST(no_ending_loses_a_mark)
{
    bring("puppet-unmarked");
    finish(spawn_recorder(NULL,
                          RUN "--trace -- ./puppet thread { work 7 meet 2 hang } meet 2"
                              " begin last work 1020 %s",
                          (char *)*state));
    json_t *profile = report("out.cali");
    expect_healthy(profile);
    expect_work(profile, "", 7);
    expect_work(profile, "last/", 1020);
    EXPECT_EQUAL(number(region(profile, "last"), "open"), 1);
    EXPECT_EQUAL(query_number("count()", "time.offset.ns"), 1027 * MARKS_PER_WORK + 1);
}

DEFINE_TEST(children_are_in_one_recording)
{
    bring("puppet-unmarked");
    Child *run = spawn_recorder(
        NULL,
        RUN "-- ./puppet tell-pid parent in outer { work 20 fork { tell-pid child work 300"
            " fork { tell-pid grandchild work 4000 } } work 1 }"
            " vfork { exec ./puppet-unmarked { exec ./puppet { tell-pid spawned work 5 } } }"
            " raw-fork { tell-pid raw visit first 1 work 6 } exec ./puppet { visit later 2 }");
    expect_healthy(collect(run));
    expect_work(rows_of(told(run, "parent")), "outer/", 21);
    expect_visits(rows_of(told(run, "parent")), "outer", 1);
    expect_visits(rows_of(told(run, "parent")), "later", 2);
    expect_work(rows_of(told(run, "child")), "outer/", 300);
    expect_work(rows_of(told(run, "grandchild")), "outer/", 4000);
    expect_only_work(rows_of(told(run, "spawned")), 5);
    expect_work(rows_of(told(run, "raw")), "", 6);
    expect_visits(rows_of(told(run, "raw")), "first", 1);
}

static int64_t time_outside(json_t *profile, const char *path)
{
    return number(profile, "meta/duration_ns") - number(region(profile, path), "self_ns");
}

/* Else the old program's open region would go on growing for as long as the new one ran. */
DEFINE_TEST(exec_from_a_thread_ends_that_thread)
{
    bring("puppet-unmarked");
    Child *run = await_pause(spawn_recorder(
        NULL,
        RUN "-- ./puppet threads 1 { visit a 1 begin old exec ./puppet-unmarked { pause } }"));
    POLL_UNTIL(time_outside(await_checkpoint("a", 1), "old") > 500 * MS);
    resume(run);
    expect_healthy(collect(run));
}

DEFINE_TEST(daemon_is_waited_for)
{
    expect_only_work(
        collect(spawn_recorder(NULL, RUN "-- ./puppet work 1 daemon { sleep 400000 work 20 }")),
        21);
}

DEFINE_TEST(no_children)
{
    expect_only_work(collect(spawn_recorder(
                         NULL, RUN "--no-children -- ./puppet work 10 fork { work 200 } vfork {"
                                   " exec ./puppet { work 3000 } } exec ./puppet { work 1 }")),
                     11);
}

DEFINE_TEST(room_of_ended_threads_and_processes_is_used_again)
{
    expect_only_work(collect(spawn_recorder(NULL, RUN "--max-threads 200 -- ./puppet repeat 150 {"
                                                      " threads 2 { work 1 } fork { work 1 }"
                                                      " sleep 5000 }")),
                     450);
}

DEFINE_TEST(user_and_system_time_on_request)
{
    json_t *profile = collect(spawn_recorder(
        NULL,
        RUN "--cpu-times -- ./puppet in user { spin 200000 } in kernel { spin-in-kernel 200000"
            " } in idle { sleep 100000 }"));
    json_t *user = region(profile, "user"), *kernel = region(profile, "kernel");
    EXPECT_AT_LEAST(number(user, "user_ns"), number(user, "system_ns") + 1);
    EXPECT_AT_LEAST(number(kernel, "system_ns"), number(kernel, "user_ns") + 1);
    EXPECT_BETWEEN(number(user, "cpu_ns"), 180 * MS, number(user, "self_ns"));
    EXPECT_AT_LEAST(number(region(profile, "idle"), "self_ns"), 99 * MS);
    EXPECT_AT_MOST(number(region(profile, "idle"), "cpu_ns"), 20 * MS);
    EXPECT_AT_LEAST(number(region(profile, "idle"), "blocked_ns"), 99 * MS);
}

DEFINE_TEST(works_without_a_cycle_counter)
{
    set_variable("CALI_BPF_WITHOUT", "cycle-counter");
    json_t *profile = collect(spawn_recorder(NULL, RUN "-- ./puppet in a { sleep 20000 work 9 }"));
    expect_work(profile, "a/", 9);
    EXPECT_BETWEEN(number(region(profile, "a"), "self_ns"), 19 * MS,
                   number(profile, "meta/duration_ns"));
}

DEFINE_TEST(full_queue_holds_the_program_up_and_drops_nothing)
{
    json_t *profile =
        collect(spawn_recorder(NULL, RUN "--trace --trace-buffer 8 -- ./puppet work 60000"));
    expect_only_work(profile, 60000);
    EXPECT_EQUAL(loss(profile, "trace"), 0);
}

DEFINE_TEST(program_outlives_a_killed_recorder)
{
    Child *run = await_pause(spawn_recorder(
        NULL, RUN "--trace --trace-buffer 8 -- ./puppet pause work 60000 tell-pid done"));
    kill(run->pid, SIGKILL);
    resume(run);
    POLL_UNTIL(text_comes(run, &run->out, "done"));
}

DEFINE_TEST(handler_jumps_out_of_a_mark)
{
    json_t *profile = collect(spawn_recorder(
        NULL, RUN "-- ./puppet repeat 20 { in try { interrupted { jump-out } } } visit after 100"));
    expect_visits(profile, "try", 20);
    expect_visits(profile, "after", 100);
}

DEFINE_TEST(handler_ends_the_process)
{
    Child *run = spawn_recorder(NULL,
                                RUN "-- ./puppet repeat 20 { fork { interrupted {"
                                    " visit handler 3 %s } } }",
                                (char *)*state);
    collect(run);
    json_t *profile = report("--flat out.cali");
    EXPECT_AT_MOST(visits(profile, "handler"), 60);
    EXPECT_AT_LEAST(2 * visits(profile, "handler") + loss(profile, "ring"), 120);
    if (g_str_equal(*state, "exit 0"))
        expect_visits(profile, "handler", 60);
}

DEFINE_TEST(static_program_says_why_and_runs_on)
{
    write_file("app.c", STATIC_PROGRAM, strlen(STATIC_PROGRAM));
    output_of("cc -static -I" SOURCE_DIRECTORY "/include app.c " STATIC_LIBRARY
              " -pthread -ldl -o app");
    expect_exit(spawn(NULL, "./app"), 7);
    Child *run = spawn_recorder(NULL, RUN "-- ./app");
    expect_exit(run, 7);
    expect_match(run->err.text->str, "runs on without.*statically linked");
    expect_match(remarks(report("out.cali")), "No program loaded");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(falls_back_without_privilege_and_says_so_in_one_line),
        TEST(privilege_means_bpf),
        TEST(under_sudo_all_of_it_is_the_callers),
        TEST(what_it_cannot_do_is_refused_by_name),
        CASE(no_ending_loses_a_mark, "exit 3"),
        CASE(no_ending_loses_a_mark, "_exit 4"),
        CASE(no_ending_loses_a_mark, "abort"),
        CASE(no_ending_loses_a_mark, "raise 9"),
        CASE(no_ending_loses_a_mark, "exec ./puppet-unmarked { }"),
        TEST(children_are_in_one_recording),
        TEST(exec_from_a_thread_ends_that_thread),
        TEST(daemon_is_waited_for),
        TEST(no_children),
        TEST(room_of_ended_threads_and_processes_is_used_again),
        TEST(user_and_system_time_on_request),
        TEST(works_without_a_cycle_counter),
        TEST(full_queue_holds_the_program_up_and_drops_nothing),
        TEST(program_outlives_a_killed_recorder),
        TEST(handler_jumps_out_of_a_mark),
        CASE(handler_ends_the_process, "exit 0"),
        CASE(handler_ends_the_process, "_exit 0"),
        TEST(static_program_says_why_and_runs_on),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
