/* --cgroup, on cgroups that the tests make. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>

static const char *cgroup_root(void)
{
    FILE *mounts = setmntent("/proc/mounts", "r");
    MUST(mounts);
    const char *root = NULL;
    for (const struct mntent *entry; !root && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, "cgroup2") == 0)
            root = text_of("%s", entry->mnt_dir);
    endmntent(mounts);
    if (!root && !mount_at("cgroups", "cgroup2", NULL))
        skip_test("this kernel has no cgroup v2");
    return root ? root : "cgroups";
}

static void remove_cgroup(void *directory)
{
    /* It is busy until its last process is wholly gone. */
    for (int tries = 0; rmdir(directory) != 0 && errno == EBUSY && tries < 1000; tries++)
        g_usleep(10000);
}

static const char *make_cgroup(const char *parent)
{
    char *directory = text_of("%s/cali-bpf-e2e-XXXXXX", parent);
    if (!g_mkdtemp(directory))
        skip_test(text_of("cannot make a cgroup in %s: %s", parent, g_strerror(errno)));
    return keep(directory, remove_cgroup);
}

static gboolean move_to(const char *cgroup, pid_t pid)
{
    g_autofree char *file = g_strconcat(cgroup, "/cgroup.procs", NULL);
    const int fd = open(file, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && dprintf(fd, "%d\n", pid) > 0 && close(fd) == 0;
}

static const char *next_cgroup;

static gboolean join_next_cgroup(void)
{
    return move_to(next_cgroup, 0);
}

static Child *start_in(const char *cgroup, const char *command)
{
    next_cgroup = cgroup;
    return await_pause(spawn(&(Launch){.prepare = join_next_cgroup}, "%s", command));
}

DEFINE_TEST(members_and_nobody_else)
{
    const char *cgroup = make_cgroup(cgroup_root());
    Child *member = start_in(cgroup, "./puppet pause work 1 fork { work 20 } pause");
    Child *below = start_in(make_cgroup(cgroup), "./puppet pause work 300 pause");
    Child *outsider = start("./puppet work 1 show-semaphores pause work 999 pause");
    Child *recorder = attach("--cgroup %s", cgroup);
    advance(member);
    advance(below);
    advance(outsider);
    EXPECT_EQUAL(semaphore(outsider, CALI_ABI_SELECTED), 0);

    const int count = past_the_window();
    start_in(cgroup, text_of("./puppet work %d pause", count));
    output_of("./puppet work 999");
    expect_only_work(stop(recorder), count + 321);
}

/* Selecting takes the kernel longer than the window of a program that does nothing but mark. */
DEFINE_TEST(a_newcomer_that_outruns_its_selection_waits)
{
    const char *cgroup = make_cgroup(cgroup_root());
    start_in(cgroup, "./puppet pause");
    Child *recorder = attach("--cgroup %s", cgroup);
    Child *newcomer = start_in(cgroup, text_of("./puppet pause work %d pause", past_the_window()));
    kill(recorder->pid, SIGSTOP);
    resume(newcomer);
    g_usleep(200000);
    kill(recorder->pid, SIGCONT);
    await_pause(newcomer);
    expect_only_work(stop(recorder), past_the_window());
}

DEFINE_TEST(empty_at_first)
{
    const char *cgroup = make_cgroup(cgroup_root());
    Child *recorder = attach("--cgroup %s", cgroup);
    Child *target =
        start_in(cgroup, "./puppet work 100 show-semaphores pause in later { work 7 } pause");
    POLL_UNTIL(semaphore(target, CALI_ABI_SELECTED) > 0);
    advance(target);
    json_t *profile = stop(recorder);
    expect_work(profile, "later/", 7);
    expect_accounted_for(profile, 107 * MARKS_PER_WORK + 2);
}

DEFINE_TEST(process_that_is_moved_in)
{
    const char *cgroup = make_cgroup(cgroup_root());
    Child *target = start("./puppet begin outer show-semaphores pause work 100 pause");
    Child *recorder = attach("--cgroup %s", cgroup);
    MUST(move_to(cgroup, target->pid));
    POLL_UNTIL(semaphore(target, CALI_ABI_SELECTED) > 0);
    advance(target);
    expect_work(stop(recorder), "outer/", 100);
}

DEFINE_TEST(not_a_cgroup)
{
    MUST(mkdir("plain", 0755) == 0);
    expect_refusal(spawn_recorder(NULL, "attach --cgroup plain"), 1, "plain.*cgroup|cgroup.*plain");
    expect_refusal(spawn_recorder(NULL, "attach --cgroup missing"), 1, "missing");
}

DEFINE_TEST(samples_of_members_only)
{
    next_cgroup = make_cgroup(cgroup_root());
    const Launch member = {.prepare = join_next_cgroup};
    Child *first = await_pause(spawn(&member, "./puppet pause touch 100"));
    Child *recorder =
        attach("--cgroup %s --sample-event page-faults --sample-period 1", next_cgroup);
    resume(first);
    expect_exit(first, 0);
    /* It stays: the mappings of one that comes from outside may have to be read from /proc. */
    await_pause(spawn(&member, "./puppet touch 20 pause"));
    output_of("./puppet touch 7");
    stop(recorder);
    /* The step's own code may have to be faulted in too. */
    EXPECT_BETWEEN(query_number("sum(sample.count)", "sample.function=step_touch"), 120, 124);
}

/* The profiler hears of an exec before it knows the process for a member, and then gets to the
 * samples of the program that called it. */
DEFINE_TEST(newcomers_code_is_named_after_exec)
{
    next_cgroup = make_cgroup(cgroup_root());
    const int64_t newcomers = scaled(40, 3);
    Child *recorder =
        attach("--cgroup %s --sample-event page-faults --sample-period 1", next_cgroup);
    for (int i = 0; i < newcomers; i++)
        await_pause(spawn(&(Launch){.prepare = join_next_cgroup}, "./puppet touch 20 pause"));
    stop(recorder);
    EXPECT_BETWEEN(query_number("sum(sample.count)", "sample.function=step_touch"), 20 * newcomers,
                   22 * newcomers);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(samples_of_members_only),
        TEST(newcomers_code_is_named_after_exec),
        BOTH_MODES(members_and_nobody_else),
        TEST(empty_at_first),
        TEST(process_that_is_moved_in),
        TEST(not_a_cgroup),
        TEST(a_newcomer_that_outruns_its_selection_waits),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
