/* A program runs under the in-process collector as it would without, and its counts are exact. */
#include "tests/e2e/harness.h"

#include <sched.h>
#include <sys/resource.h>

#define RUN "cali-bpf run --collector in-process -o out.cali "
#define PROFILE "'runtime-profile(output=out.cali)'"
#define TRACE "'event-trace(output=out.cali)'"
#define BY_RUN RUN "--"
#define BY_PROFILE "env CALI_CONFIG=" PROFILE
#define BY_TRACE "env CALI_CONFIG=" TRACE
// clang-format off
#define EACH_WAY(test) CASE(test, BY_RUN), CASE(test, BY_PROFILE), CASE(test, BY_TRACE)
// clang-format on

static json_t *all_files(void)
{
    return parse_json(output_of("sh -c '" CALI_BPF_COMMAND " report --format json *.cali'"));
}

static Child *host(const Launch *launch, const char *way, const char *thing)
{
    bring("awkward-host");
    Child *child = spawn(launch, "%s ./awkward-host %s", way, thing);
    expect_exit(child, 0);
    return child;
}

DEFINE_TEST(no_mark_or_fork_handler_allocates)
{
    bring("allocations");
    output_of("%s", (char *)*state);
    json_t *profile = all_files();
    expect_visits(profile, "all", 6);
    expect_visits(profile, "many", 70000);
    expect_healthy(profile);
}

DEFINE_TEST(nor_with_no_file_or_a_wrong_setting)
{
    bring("allocations");
    output_of("./allocations regions");
    output_of("env CALI_CONFIG=runtime-report ./allocations exit");
    Child *child = spawn(NULL, "./allocations set CALI_CONFIG runtime-reprot");
    expect_exit(child, 0);
    expect_match(child->err.text->str, "\\Acali-bpf: .*runtime-reprot.*\n\\z");
}

DEFINE_TEST(first_mark_of_a_child_interrupts_malloc)
{
    host(NULL, *state, "handler");
    expect_visits(all_files(), "handler", 10);
}

/* The visit that the handler interrupted may be the children's too. */
DEFINE_TEST(handler_forks_within_a_mark)
{
    const int64_t made = told(host(NULL, *state, "fork-in-handler"), "visits");
    json_t *rows = report("--by process out.cali");
    json_t *parent = rows_with(rows, "pid", number(rows, "meta/pid"));
    expect_visits(parent, "parent", made);
    expect_visits(all_files(), "child", 1000);
}

DEFINE_TEST(or_within_a_threads_first_marks)
{
    host(NULL, *state, "fork-in-first-marks");
    expect_visits(all_files(), "child", 1000);
}

static void expect_both_exact(const char *way, const char *thing, int64_t forks)
{
    host(NULL, way, thing);
    json_t *profile = all_files();
    expect_visits(profile, "parent", 3000);
    expect_visits(profile, "child", 3000);
    expect_visits(profile, "forking", forks);
    EXPECT_AT_MOST(number(profile, "totals/region_ns"), 600000 * MS);
    expect_visits(profile, "after", 1);
    expect_healthy(profile);
}

DEFINE_TEST(child_of_fork_without_handlers)
{
    expect_both_exact(*state, "_Fork", 2);
}

DEFINE_TEST(child_of_raw_clone)
{
    expect_both_exact(*state, "clone", 2);
}

DEFINE_TEST(child_of_vfork_makes_a_threads_first_mark)
{
    expect_both_exact(*state, "vfork", 0);
}

DEFINE_TEST(child_of_fork_while_another_thread_flushes)
{
    expect_both_exact(*state, "flushes", 0);
}

DEFINE_TEST(program_gets_no_thread_and_no_child)
{
    host(NULL, *state, "alone");
    expect_visits(report("out.cali"), "after", 1);
}

DEFINE_TEST(subreaper_adopts_nothing_of_ours)
{
    host(NULL, BY_PROFILE, "subreaper");
    expect_visits(all_files(), "child", 1);
}

DEFINE_TEST(child_that_may_not_clone_is_recorded)
{
    host(NULL, *state, "seccomp");
    expect_visits(all_files(), "child", 5);
}

DEFINE_TEST(also_if_it_has_many_groups)
{
    host(NULL, BY_PROFILE, "groups");
    expect_visits(all_files(), "child", 5);
}

/* Anything of ours would be the namespace's init, and take it along as it ended. */
DEFINE_TEST(child_that_has_unshared_its_pids_can_fork)
{
    host(NULL, BY_PROFILE, "unshare");
    expect_visits(all_files(), "child", 5);
}

DEFINE_TEST(init_adopts_nothing_of_ours)
{
    host(&(Launch){.prepare = mount_own_proc, .namespaces = CLONE_NEWPID | CLONE_NEWNS}, BY_TRACE,
         "alone");
    expect_visits(report("out.cali"), "after", 1);
}

static gboolean limit_memory(void)
{
    return setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0 &&
           become_other_user();
}

DEFINE_TEST(ordinary_user_locks_all_memory)
{
    install_for_other_user();
    const char *way = g_str_equal(*state, BY_RUN) ? "bin/" BY_RUN : *state;
    host(&(Launch){.prepare = limit_memory}, way, "mlockall");
    json_t *profile = report("out.cali");
    expect_healthy(profile);
    EXPECT_EQUAL(number(profile, "health/marks"), 80004);
}

DEFINE_TEST(ordinary_user_locks_all_memory_before_the_collector_loads)
{
    install_for_other_user();
    host(&(Launch){.prepare = limit_memory}, "", "mlockall-first");
    expect_healthy(report("out.cali"));
    EXPECT_EQUAL(number(report("out.cali"), "health/marks"), 80000);
}

DEFINE_TEST(address_space_is_limited)
{
    output_of("%s sh -c 'ulimit -v 20000; exec ./puppet work 1000'", (char *)*state);
    expect_only_work(report("out.cali"), 1000);
}

DEFINE_TEST(program_gives_up_its_root_its_user_and_its_descriptors)
{
    host(NULL, *state, "jail");
    expect_visits(report("out.cali"), "after", 1);
    expect_healthy(report("out.cali"));
}

DEFINE_TEST(one_collector_serves_all_linker_namespaces)
{
    static const char *const orders[] = {"./alpha.so +./omega.so", "+./alpha.so ./omega.so",
                                         "+./alpha.so +./omega.so"};
    /* A new namespace looks for the dynamic linker by name, and a test guest has it only there. */
    set_variable("LD_LIBRARY_PATH", "/lib64");
    bring("namespaces");
    bring("alpha.so");
    bring("omega.so");
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        assert_string_equal(output_of("%s ./namespaces %s", (char *)*state, orders[i]),
                            "collectors 1\n");
        expect_visits(all_files(), "alpha", 10);
        expect_visits(all_files(), "omega", 11);
        expect_healthy(all_files());
        output_of("sh -c 'rm *.cali'");
    }
}

DEFINE_TEST(flush_that_clears_splits_busy_threads_exactly)
{
    output_of("env CALI_CONFIG=%s ./puppet thread { meet 2 work 150000 meet 2 } meet 2"
              " repeat 8 { flush 1 } meet 2",
              (char *)*state);
    json_t *profile = all_files();
    expect_healthy(profile);
    expect_visits(profile, "work", 150000);
    expect_visits(profile, "work/left", 150000);
    EXPECT_EQUAL(number(profile, "health/marks"), 150000 * MARKS_PER_WORK);
}

DEFINE_TEST(difference_from_a_threads_own_count_is_a_loss)
{
    host(NULL, *state, "miscount");
    json_t *profile = report("out.cali");
    expect_visits(profile, "counted", 40);
    EXPECT_EQUAL(loss(profile, "unaccounted"), 10);
    EXPECT(json_is_false(member(profile, "health/complete")));
}

/* Sixteen threads at once, with room for fewer. */
DEFINE_TEST(marks_of_threads_without_room_are_all_counted)
{
    output_of(RUN "--max-threads 4 -- ./puppet threads 16 { work 100 meet 16 work 100 }");
    json_t *profile = report("out.cali");
    EXPECT_AT_LEAST(loss(profile, "threads"), 1);
    EXPECT_EQUAL(number(profile, "health/marks") + number(profile, "health/lost_marks"),
                 MARKS_PER_WORK * 16 * 200);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(no_mark_or_fork_handler_allocates, BY_RUN " ./allocations exit"),
        CASE(no_mark_or_fork_handler_allocates, RUN "--trace --cpu-times -- ./allocations"),
        CASE(no_mark_or_fork_handler_allocates, BY_PROFILE " ./allocations exit"),
        CASE(no_mark_or_fork_handler_allocates, BY_TRACE " ./allocations exit"),
        CASE(no_mark_or_fork_handler_allocates, "./allocations set CALI_CONFIG " PROFILE),
        CASE(no_mark_or_fork_handler_allocates, "./allocations manager " PROFILE),
        CASE(no_mark_or_fork_handler_allocates, "./allocations manager " TRACE),
        CASE(no_mark_or_fork_handler_allocates, "./allocations keys manager " PROFILE),
        TEST(nor_with_no_file_or_a_wrong_setting),
        EACH_WAY(first_mark_of_a_child_interrupts_malloc),
        EACH_WAY(handler_forks_within_a_mark),
        EACH_WAY(or_within_a_threads_first_marks),
        EACH_WAY(child_of_fork_without_handlers),
        EACH_WAY(child_of_raw_clone),
        EACH_WAY(child_of_vfork_makes_a_threads_first_mark),
        CASE(child_of_fork_while_another_thread_flushes, BY_PROFILE),
        EACH_WAY(program_gets_no_thread_and_no_child),
        TEST(subreaper_adopts_nothing_of_ours),
        EACH_WAY(child_that_may_not_clone_is_recorded),
        TEST(also_if_it_has_many_groups),
        TEST(child_that_has_unshared_its_pids_can_fork),
        TEST(init_adopts_nothing_of_ours),
        EACH_WAY(ordinary_user_locks_all_memory),
        TEST(ordinary_user_locks_all_memory_before_the_collector_loads),
        EACH_WAY(address_space_is_limited),
        EACH_WAY(program_gives_up_its_root_its_user_and_its_descriptors),
        EACH_WAY(one_collector_serves_all_linker_namespaces),
        CASE(flush_that_clears_splits_busy_threads_exactly, "'runtime-profile(cpu_times)'"),
        EACH_WAY(difference_from_a_threads_own_count_is_a_loss),
        TEST(marks_of_threads_without_room_are_all_counted),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE | MOSTLY_WITHOUT_BPF);
}
