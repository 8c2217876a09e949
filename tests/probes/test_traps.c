/* Who gets the breakpoints of --func, and that each hit is counted once or told of as lost. */
#include "tests/e2e/harness.h"

#include <sched.h>

static int64_t code_of(Child *puppet)
{
    advance(puppet);
    return told(puppet, "code");
}

static gboolean is_complete(json_t *profile)
{
    return json_is_true(member(profile, "health/complete"));
}

/* The target sleeps between two traps at one place, while its probe is replaced by another. */
DEFINE_TEST(no_hit_is_lost_when_probes_are_replaced)
{
    bring("traps-forking");
    Child *target = start("./traps-forking show-code pause lone pause lone lone pause");
    const int64_t untouched = told(target, "code");
    Child *recorder = attach("-p %d --func t_lone", target->pid);
    advance(target);
    Child *bystander = start("./traps-forking lone watch-code");
    POLL_UNTIL(code_of(bystander) == untouched);
    advance(target);
    expect_visits(stop(recorder), "t_lone", 3);
}

/* And here it runs on, so that some traps find both. */
DEFINE_TEST(no_hit_is_counted_twice)
{
    bring("traps-forking");
    Child *target = start("./traps-forking pause outer pause");
    Child *recorder = attach("-p %d --func t_lone", target->pid);
    resume(target);
    output_of("./traps-forking caller");
    await_pause(target);
    expect_visits(stop(recorder), "t_lone", 30000);
}

/* Not even while the profiler cannot react. */
DEFINE_TEST(a_bystander_never_sees_the_probes_of_a_lone_target)
{
    bring("traps");
    Child *target = start("./traps show-code pause lone spawn lone pause");
    Child *recorder = attach("-p %d --func t_lone", target->pid);
    kill(recorder->pid, SIGSTOP);
    const int64_t seen = told(start("./traps watch-code"), "code");
    kill(recorder->pid, SIGCONT);
    EXPECT_EQUAL(seen, told(target, "code"));
    advance(target);
    json_t *profile = stop(recorder);
    expect_visits(profile, "t_lone", 2);
    EXPECT_EQUAL(loss(profile, "unprobed"), 0);
}

/* An emulator reads a breakpoint, and never traps at it. */
DEFINE_TEST(mapping_the_file_is_enough_to_be_rid_of_them)
{
    bring("traps-forking");
    Child *target = start("./traps-forking show-code pause");
    attach("-p %d --func t_lone", target->pid);
    Child *bystander = start("./traps-forking watch-code");
    POLL_UNTIL(code_of(bystander) == told(target, "code"));
}

DEFINE_TEST(a_child_that_lacks_its_probes_is_a_loss)
{
    bring("traps-forking");
    json_t *profile = record_run("--func t_lone -- ./traps-forking child spawn child");
    expect_visits(profile, "t_lone", 2);
    EXPECT_EQUAL(loss(profile, "unprobed"), 0);

    start("./traps-forking pause");
    profile = record_run("--func t_lone -- ./traps-forking child spawn child");
    EXPECT_EQUAL(loss(profile, "unprobed"), 2);
    EXPECT(!is_complete(profile));
}

DEFINE_TEST(programs_of_a_shell_are_whole)
{
    bring("traps");
    json_t *profile = record_run("--func t_lone -- sh -c './traps lone; ./traps lone; true'");
    expect_visits(profile, "t_lone", 2);
    EXPECT_EQUAL(loss(profile, "unprobed"), 0);
}

/* Each is gone before the profiler has read all the news of it. */
DEFINE_TEST(short_programs_are_not_called_unprobed)
{
    bring("traps");
    json_t *profile =
        record_run("--func t_lone -- sh -c 'for i in $(seq 100); do ./traps lone; done'");
    expect_visits(profile, "t_lone", 100);
    EXPECT_EQUAL(loss(profile, "unprobed"), 0);
}

DEFINE_TEST(a_program_that_copies_its_code_lives)
{
    bring("copier");
    json_t *profile = record_run("--func copied -- ./copier");
    expect_visits(profile, "copied", 1);
    EXPECT_EQUAL(loss(profile, "copied_code"), 1);

    Child *target = start("./copier pause");
    EXPECT_EQUAL(loss(record_rest(target, "--func copied"), "copied_code"), 1);
    /* A trap of its own is still fatal. */
    expect_exit(spawn_recorder(NULL, "run --func copied -- ./copier trap"), 128 + SIGTRAP);
}

DEFINE_TEST(hits_of_a_thread_with_no_room_are_counted)
{
    bring("calls");
    json_t *profile = record_run("--max-threads 1 --func f3 -- ./calls family");
    EXPECT_AT_LEAST(loss(profile, "probe_hits"), 1);
    EXPECT_EQUAL(2 * visits(profile, "f3") + loss(profile, "probe_hits"), 2L * 300);
}

DEFINE_TEST(an_unreadable_argument_is_counted)
{
    bring("traps");
    json_t *profile = record_run("--usdt t:begin,end,name=arg0 -- ./traps bad-argument");
    EXPECT_EQUAL(number(profile, "health/marks"), 2);
    EXPECT_AT_LEAST(loss(profile, "probe_arguments"), 1);
}

DEFINE_TEST(bytes_of_several_messages)
{
    bring("traps");
    record_run("--func t_messages --counters io -- ./traps messages");
    EXPECT_EQUAL(query_number("sum(io.bytes.written)", "region=t_messages"), 117);
    EXPECT_EQUAL(query_number("sum(io.bytes.read)", "region=t_messages"), 110);
}

static void plug_second_cpu(const char *online)
{
    output_of("sh -c 'echo %s > /sys/devices/system/cpu/cpu1/online'", online);
}

static gboolean has_followed_cpu(void)
{
    return g_file_test("out.cali", G_FILE_TEST_EXISTS) && loss(report("out.cali"), "cpus") > 0;
}

DEFINE_TEST(a_cpu_that_comes_online_is_followed)
{
    bring("traps");
    Child *target = start("./traps pause spin spin spin spin spin pause");
    if (g_str_equal(*state, "for the first time"))
        plug_second_cpu("0");
    Child *recorder = attach("-p %d --sample 997 --counters task-clock", target->pid);
    plug_second_cpu("0");
    plug_second_cpu("1");
    POLL_UNTIL(has_followed_cpu());
    cpu_set_t second;
    CPU_ZERO(&second);
    CPU_SET(1, &second);
    MUST(sched_setaffinity(target->pid, sizeof second, &second) == 0);
    advance(target);
    json_t *profile = stop(recorder);
    EXPECT_EQUAL(loss(profile, "cpus"), 1);
    EXPECT(!is_complete(profile));
    expect_match(output_of("cali-bpf export -f folded out.cali"), "t_spin");
    EXPECT_AT_LEAST(query_number("sum(counter.task-clock)", "counter.task-clock"), 50 * MS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(no_hit_is_lost_when_probes_are_replaced),
        TEST(no_hit_is_counted_twice),
        TEST(a_bystander_never_sees_the_probes_of_a_lone_target),
        TEST(mapping_the_file_is_enough_to_be_rid_of_them),
        TEST(a_child_that_lacks_its_probes_is_a_loss),
        TEST(programs_of_a_shell_are_whole),
        TEST(short_programs_are_not_called_unprobed),
        TEST(a_program_that_copies_its_code_lives),
        TEST(hits_of_a_thread_with_no_room_are_counted),
        TEST(an_unreadable_argument_is_counted),
        TEST(bytes_of_several_messages),
        GUEST_CASE(a_cpu_that_comes_online_is_followed, "again"),
        GUEST_CASE(a_cpu_that_comes_online_is_followed, "for the first time"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
