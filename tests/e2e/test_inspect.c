/* The commands that only look: snapshot, list and doctor. */
#include "tests/e2e/harness.h"

#include <sched.h>

static json_t *snapshot(const Child *target)
{
    json_t *result = parse_json(output_of("cali-bpf snapshot --format json -p %d", target->pid));
    EXPECT_EQUAL(number(result, "pid"), target->pid);
    return result;
}

static json_t *thread_with(json_t *snapshot, int64_t tid)
{
    json_t *thread;
    for (size_t i = 0; (thread = json_array_get(member(snapshot, "threads"), i)); i++)
        if (number(thread, "tid") == tid)
            return thread;
    fail_test("the snapshot has no thread %" PRId64, tid);
}

static void expect_regions(json_t *thread, const char *expected)
{
    const char *path = "";
    json_t *open;
    for (size_t i = 0; (open = json_array_get(member(thread, "regions"), i)); i++)
        path = text_of("%s%s%s", path, i ? "/" : "", string(open, "name"));
    CHECK(strcmp(path, expected) == 0, "the thread is in %s, not %s", path, expected);
}

DEFINE_TEST(snapshot_of_a_hung_process)
{
    Child *target = start("./puppet thread { name-thread worker tell-tid worker in 'lock\033[2J'"
                          " { meet 2 hang } } threads 1 { begin abandoned } meet 2"
                          " in main { loop steps 10 7 { in solve { pause } } }");
    kill(target->pid, SIGSTOP);
    json_t *result = snapshot(target);
    expect_match(string(result, "command"), "puppet");
    EXPECT_EQUAL(json_array_size(member(result, "threads")), 2);

    json_t *first = thread_with(result, target->pid);
    expect_regions(first, "main/steps/solve");
    expect_match(string(first, "regions/0/kind"), "^region$");
    expect_match(string(first, "regions/1/kind"), "^loop$");
    EXPECT_EQUAL(number(first, "regions/1/iteration"), 7);
    EXPECT_EQUAL(number(first, "attributes/iteration#steps"), 7);

    json_t *worker = thread_with(result, told(target, "worker"));
    expect_match(string(worker, "name"), "^worker$");
    expect_regions(worker, "lock\033[2J");

    const char *text = output_of("cali-bpf snapshot -p %d", target->pid);
    expect_match(text, "(?s)main.*steps.*7.*solve");
    EXPECT(!strchr(text, '\033'));
}

DEFINE_TEST(snapshot_follows_the_program)
{
    Child *target = start("./puppet pause in a { pause } pause");
    json_t *threads = member(snapshot(target), "threads");
    EXPECT_EQUAL(json_array_size(json_object_get(json_array_get(threads, 0), "regions")), 0);
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    expect_regions(thread_with(snapshot(target), target->pid), "a");
    advance(target);
    expect_regions(thread_with(snapshot(target), target->pid), "");
    expect_visits(stop(recorder), "a", 1);
}

DEFINE_TEST(snapshot_without_a_main_thread)
{
    Child *target =
        start("./puppet begin gone thread { tell-tid tid in left { outlive-main pause } }"
              " exit-thread");
    json_t *result = snapshot(target);
    expect_regions(thread_with(result, told(target, "tid")), "left");
    EXPECT(!strstr(output_of("cali-bpf snapshot -p %d", target->pid), "\n  gone"));
}

DEFINE_TEST(snapshot_into_a_pid_namespace)
{
    Child *target =
        await_pause(spawn(&(Launch){.namespaces = CLONE_NEWPID}, "./puppet in a { pause }"));
    expect_regions(thread_with(snapshot(target), target->pid), "a");
}

DEFINE_TEST(snapshot_with_several_copies_of_the_library)
{
    bring("alpha.so");
    Child *target = start("./puppet load ./alpha.so call 1 in a { pause }");
    json_t *result = snapshot(target);
    EXPECT_EQUAL(json_array_size(member(result, "threads")), 1);
    expect_regions(thread_with(result, target->pid), "a");
}

DEFINE_TEST(list_a_file)
{
    copy_file(CALI_BPF_COMMAND, "cali-bpf");
    Child *list = spawn(&(Launch){.prepare = become_other_user}, "./cali-bpf list puppet");
    expect_exit(list, 0);
    expect_match(list->out.text->str, "cali\\W+begin");
    expect_match(list->out.text->str, "cali\\W+end");

    write_file("notes.txt", "text", 4);
    expect_refusal(spawn(NULL, "cali-bpf list notes.txt"), 1, "notes.txt.*ELF");
    expect_refusal(spawn(NULL, "cali-bpf list missing"), 1, "missing");

    bring("puppet-unmarked");
    list = spawn(NULL, "cali-bpf list puppet-unmarked");
    EXPECT_BETWEEN(finish(list), 0, 1);
    expect_match(text_of("%s%s", list->out.text->str, list->err.text->str), "no .*(probes|marks)");
}

DEFINE_TEST(list_a_process)
{
    bring("puppet-unmarked");
    bring("alpha.so");
    Child *target = start("./puppet-unmarked load ./alpha.so pause");
    const char *text = output_of("cali-bpf list -p %d", target->pid);
    expect_match(text, "alpha\\.so");
    expect_match(text, "cali\\W+begin");
}

DEFINE_TEST(doctor)
{
    static const char *const features[] = {"uprobe-multi", "exit-tracepoint", "exec-tracepoint",
                                           "fentry", "cycle-counter"};
    const char *table = output_of("cali-bpf doctor");
    expect_match(table, "BTF");
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        expect_match(table, features[i]);
    const gint64 paranoia =
        g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_paranoid", NULL), NULL, 10);
    expect_match(table, paranoia <= 2
                            ? "run-queue time.*\\byes$"
                            : "run-queue time.*\\bno: kernel.perf_event_paranoid is [3-9]");

    set_variable("CALI_BPF_WITHOUT", "uprobe-multi,cycle-counter");
    table = output_of("cali-bpf doctor");
    expect_match(table, "uprobe-multi.*\\b(no|off)\\b");
    expect_match(table, "cycle-counter.*\\b(no|off)\\b");

    set_variable("CALI_BPF_WITHOUT", "perf-events");
    Child *without = spawn(NULL, "cali-bpf doctor");
    expect_exit(without, 1);
    expect_match(without->out.text->str, "run-queue time.*\\bno: CALI_BPF_WITHOUT");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(snapshot_of_a_hung_process),
        TEST(snapshot_follows_the_program),
        TEST(snapshot_without_a_main_thread),
        TEST(snapshot_into_a_pid_namespace),
        TEST(snapshot_with_several_copies_of_the_library),
        TEST(list_a_file),
        TEST(list_a_process),
        TEST(doctor),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
