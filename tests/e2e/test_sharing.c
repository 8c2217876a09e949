/* The ranks of a job share one node recorder, and each still gets what it would have alone. */
#include "loader/base/linux_abi.h"
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define N_RANKS 4

/* TEST_RUN tells this test program's processes from those of others. */
static Child *spawn_rank(const char *variables, int rank, const char *arguments)
{
    return spawn(NULL,
                 "env TEST_RUN=%d PMI_SIZE=%d PMI_RANK=%d PMI_JOBID=%d %s " CALI_BPF_COMMAND
                 " run -o %%r.cali %s",
                 getpid(), N_RANKS, rank, getpid(), variables, arguments);
}

#define start_rank(rank, ...) await_pause(spawn_rank("", rank, text_of(__VA_ARGS__)))

static json_t *file_of(int rank)
{
    return report("%d.cali", rank);
}

static json_t *finish_rank(Child *run, int rank)
{
    resume(run);
    expect_exit(run, 0);
    return file_of(rank);
}

static gboolean has_text(const char *path, const char *text, size_t length)
{
    g_autofree char *contents = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &contents, &size, NULL) &&
           memmem(contents, size, text, length);
}

/* How many of ours run, and the pid of one. */
static int count_node_recorders(pid_t *pid)
{
    const char *variable = text_of("TEST_RUN=%d", getpid());
    g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);
    int count = 0;
    for (const char *name; (name = g_dir_read_name(all));) {
        if (!has_text(text_of("/proc/%s/comm", name), "node-recorder", strlen("node-recorder")) ||
            !has_text(text_of("/proc/%s/environ", name), variable, strlen(variable) + 1))
            continue;
        *pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        count++;
    }
    return count;
}

static pid_t the_node_recorder(void)
{
    pid_t pid = 0;
    EXPECT_EQUAL(count_node_recorders(&pid), 1);
    return pid;
}

static gboolean has_tables(pid_t pid)
{
    return has_text(text_of("/proc/%d/maps", pid), "bpf-map", strlen("bpf-map"));
}

static void await_visits(int rank, int64_t count)
{
    POLL_UNTIL(access(text_of("%d.cali", rank), F_OK) == 0 &&
               visits(file_of(rank), "work") == count);
}

/* They all start at once, and end in turn. */
DEFINE_TEST(each_rank_has_its_own_processes)
{
    Child *runs[N_RANKS];
    for (int rank = 0; rank < N_RANKS; rank++)
        runs[rank] =
            spawn_rank(*state, rank,
                       text_of("-- ./puppet work %d tell-pid pid pause threads 2 { work 5 }"
                               " fork { exec ./puppet { work %d } } exit %d",
                               rank + 1, rank == 2 ? past_the_window() : 100, rank));
    for (int rank = 0; rank < N_RANKS; rank++)
        EXPECT(!has_tables(await_pause(runs[rank])->pid));
    const pid_t shared = the_node_recorder();
    EXPECT(has_tables(shared));
    for (int rank = 0; rank < N_RANKS; rank++) {
        resume(runs[rank]);
        expect_exit(runs[rank], rank);
        json_t *profile = file_of(rank);
        expect_only_work(profile, rank + 11 + (rank == 2 ? past_the_window() : 100));
        EXPECT_EQUAL(number(profile, "meta/rank"), rank);
        EXPECT_EQUAL(number(profile, "meta/pid"), told(runs[rank], "pid"));
        expect_match(string(profile, "meta/command"), text_of("^./puppet work %d ", rank + 1));
        EXPECT_EQUAL(number(profile, "totals/processes"), 2);
    }
    EXPECT(!has_tables(shared));
    pid_t pid;
    POLL_UNTIL(count_node_recorders(&pid) == 0);
}

DEFINE_TEST(losses_and_globals_stay_with_their_rank)
{
    Child *sound = start_rank(0, "-- ./puppet work 3 pause work 4");
    Child *faulty = spawn_rank("", 1,
                               "-- ./puppet attribute size int global set size 7 end never"
                               " recurse 2000 { } doomed-fork { work 1 abort }");
    expect_exit(faulty, 0);
    json_t *profile = file_of(1);
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 1);
    EXPECT_AT_LEAST(loss(profile, "depth"), 1);
    EXPECT_EQUAL(number(profile, "globals/size"), 7);
    expect_match(remarks(profile), "SIGABRT");

    profile = finish_rank(sound, 0);
    expect_only_work(profile, 7);
    EXPECT(!json_object_get(json_object_get(profile, "globals"), "size"));
    EXPECT(!matches(remarks(profile), "SIGABRT"));
}

/* The first rank's limit of address space brings the tables' limits down to 8,192 threads, and to
 * the paths of five ranks. */
#define SMALL_TABLES "sh -c 'ulimit -S -v 1048576; exec \"$@\"' sh"

DEFINE_TEST(threads_with_no_room_are_their_ranks_loss)
{
    Child *sound = await_pause(spawn_rank(SMALL_TABLES, 0, "-- ./puppet work 3 pause work 4"));
    expect_exit(
        spawn_rank("", 1, "-- ./puppet repeat 9000 { thread { work 1 meet 9001 } } meet 9001"), 0);
    json_t *profile = file_of(1);
    EXPECT_AT_LEAST(loss(profile, "threads"), 1);
    EXPECT_EQUAL(number(profile, "health/marks") + number(profile, "health/lost_marks"),
                 9000 * MARKS_PER_WORK);
    expect_match(remarks(profile), "limit was 8192 threads");

    profile = finish_rank(sound, 0);
    expect_only_work(profile, 7);
    EXPECT(!matches(remarks(profile), "limit was"));
}

DEFINE_TEST(ranks_past_the_room_start_another)
{
    enum {
        RANKS = 7
    };
    Child *runs[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        runs[rank] = spawn_rank(SMALL_TABLES " env PMI_SIZE=7", rank,
                                text_of("-- ./puppet work %d pause", rank + 1));
    for (int rank = 0; rank < RANKS; rank++)
        EXPECT(!has_tables(await_pause(runs[rank])->pid));
    pid_t pid;
    EXPECT_EQUAL(count_node_recorders(&pid), 2);
    for (int rank = 0; rank < RANKS; rank++)
        expect_only_work(finish_rank(runs[rank], rank), rank + 1);
}

/* With its whole process group, as launchers do. A rank that starts afterwards still joins. */
DEFINE_TEST(the_first_rank_is_killed)
{
    Child *first = start_rank(0, "-- ./puppet work 10 pause");
    Child *second = start_rank(1, "-- ./puppet work 20 pause work 3000");
    const pid_t shared = the_node_recorder();
    await_visits(0, 10);
    kill(-first->pid, SIGKILL);
    expect_exit(first, 128 + SIGKILL);
    EXPECT(json_is_true(member(file_of(0), "health/checkpoint")));

    const int64_t joined_us = g_get_monotonic_time();
    Child *late = start_rank(2, "-- ./puppet work 30 pause");
    EXPECT_EQUAL(the_node_recorder(), shared);
    expect_only_work(finish_rank(second, 1), 3020);
    json_t *profile = finish_rank(late, 2);
    expect_only_work(profile, 30);
    EXPECT_AT_MOST(number(profile, "meta/duration_ns"), (g_get_monotonic_time() - joined_us) * US);
}

/* Only `run` is killed, and the last one too. */
DEFINE_TEST(a_command_outlives_its_run)
{
    Child *first = start_rank(0, "-- ./puppet work %d show-semaphores pause", past_the_window());
    Child *second = start_rank(1, "-- ./puppet work 20 pause");
    const pid_t shared = the_node_recorder();
    POLL_UNTIL(semaphore(first, CALI_ABI_SELECTED) == 1);
    kill(first->pid, SIGKILL);
    POLL_UNTIL(semaphore(first, CALI_ABI_SELECTED) == 0);
    await_visits(1, 20);
    kill(second->pid, SIGKILL);
    await_no_semaphores(first);
    POLL_UNTIL(!has_tables(shared));
}

DEFINE_TEST(a_signal_ends_one_rank_and_what_it_left_running)
{
    Child *other = start_rank(0, "-- ./puppet work 1 pause work 2");
    Child *run = spawn_rank("", 1,
                            "-- ./puppet daemon { work 9 begin busy tell-pid daemon"
                            " repeat 1000000000 { visit step 10 sleep 100 } } hang");
    await_text(run, &run->out, "daemon");
    const int daemon = (int)syscall(CB_SYS_PIDFD_OPEN, told(run, "daemon"), 0);
    kill(run->pid, SIGTERM);
    POLL_UNTIL(poll(&(struct pollfd){run->pidfd, POLLIN, 0}, 1, 0) == 1 ||
               (kill(run->pid, SIGTERM), FALSE));
    syscall(CB_SYS_PIDFD_SEND_SIGNAL, daemon, SIGKILL, NULL, 0);
    close(daemon);
    expect_exit(run, 128 + SIGTERM);
    json_t *profile = file_of(1);
    expect_work(profile, "", 9);
    EXPECT_EQUAL(number(region(profile, "busy"), "open"), 1);
    EXPECT_EQUAL(loss(profile, "left_running"), 1);
    expect_healthy(profile);

    profile = finish_rank(other, 0);
    expect_only_work(profile, 3);
    EXPECT_EQUAL(loss(profile, "left_running"), 0);
}

/* Nor does one that is stopped hold the others up. */
DEFINE_TEST(a_stopped_run_loses_nothing)
{
    Child *stopped = start_rank(0, "-- ./puppet pause repeat 400 { fork { work 1 } } pause");
    kill(stopped->pid, SIGSTOP);
    advance(stopped);
    expect_only_work(finish_rank(start_rank(1, "-- ./puppet work 5 pause"), 1), 5);
    kill(stopped->pid, SIGCONT);
    expect_only_work(finish_rank(stopped, 0), 400);
}

DEFINE_TEST(the_node_recorder_is_killed)
{
    Child *run = start_rank(0, "-- ./puppet work 10 pause work 10 exit 3");
    await_visits(0, 10);
    const pid_t shared = the_node_recorder();
    kill(shared, SIGKILL);
    POLL_UNTIL(!has_tables(shared));
    resume(run);
    expect_exit(run, 3);
    json_t *profile = file_of(0);
    expect_work(profile, "", 10);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(remarks(profile), "ranks shared.*killed");
    expect_match(run->err.text->str, "ranks shared.*killed");
}

/* The state is what the second rank has in its environment, a |, and its options. */
DEFINE_TEST(others_do_not_join)
{
    char **parts = keep(g_strsplit(*state, "|", 2), (GDestroyNotify)g_strfreev);
    Child *first = start_rank(0, "-- ./puppet work 1 pause");
    Child *second =
        await_pause(spawn_rank(parts[0], 1, text_of("%s -- ./puppet work 2 pause", parts[1])));
    pid_t pid;
    EXPECT_EQUAL(count_node_recorders(&pid) + has_tables(second->pid), 2);
    expect_only_work(finish_rank(first, 0), 1);
    expect_visits(finish_rank(second, 1), "work", 2);
}

/* It has the rank's environment, but its command is a member already. */
DEFINE_TEST(a_run_within_a_rank_records_alone)
{
    expect_exit(spawn_rank("", 0, "-- " CALI_BPF_COMMAND " run -o inner%r.cali -- ./puppet work 6"),
                0);
    expect_only_work(file_of(0), 6);
    expect_only_work(report("inner0.cali"), 6);
}

DEFINE_TEST(options_hold_for_each_rank)
{
    Child *runs[2];
    for (int rank = 0; rank < 2; rank++)
        runs[rank] = start_rank(rank,
                                "--exclude left --counters syscalls --sample-event page-faults "
                                "--sample-period 1 -- ./puppet pause work 4 in asking { ask-parent "
                                "%d } in touching { touch %d }",
                                10 + rank, 100 + 400 * rank);
    the_node_recorder();
    for (int rank = 0; rank < 2; rank++) {
        json_t *profile = finish_rank(runs[rank], rank);
        expect_visits(profile, "work/left", 0);
        expect_visits(profile, "work/right", 4);
        EXPECT(json_is_true(member(profile, "health/complete")));
        EXPECT_EQUAL(number(profile, "totals/processes"), 1);
        copy_file(text_of("%d.cali", rank), "out.cali");
        EXPECT_EQUAL(query_number("sum(syscall.count#getppid)", "region=asking"), 10 + rank);
        const int64_t faults = number(region(profile, "touching"), "page_faults");
        EXPECT_AT_LEAST(faults, 100 + 400 * rank);
        EXPECT_EQUAL(query_number("sum(sample.count)", "region=touching"), faults);
    }
}

/* The abstract address at which our node recorder listens. */
static socklen_t find_address(struct sockaddr_un *address)
{
    const char *folder = text_of("/proc/%d/fd", the_node_recorder());
    g_autoptr(GDir) fds = g_dir_open(folder, 0, NULL);
    const char *sockets = read_file("/proc/net/unix", NULL), *found = NULL;
    for (const char *fd; !found && (fd = g_dir_read_name(fds));) {
        g_autofree char *link = g_file_read_link(text_of("%s/%s", folder, fd), NULL);
        if (link && g_str_has_prefix(link, "socket:["))
            found =
                strstr(sockets, text_of(" %.*s @cali-bpf-node-", (int)strlen(link) - 9, link + 8));
    }
    EXPECT(found);
    found = strchr(found, '@') + 1;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, found, strcspn(found, "\n"));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strcspn(found, "\n"));
}

/* This test program is the stranger: root, like the ranks, but another executable. */
DEFINE_TEST(strangers_are_not_trusted)
{
    Child *first = start_rank(0, "-- ./puppet work 1 pause");
    struct sockaddr_un address;
    const socklen_t size = find_address(&address);
    char byte;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    MUST(connect(fd, (struct sockaddr *)&address, size) == 0);
    POLL_UNTIL(recv(fd, &byte, 1, MSG_DONTWAIT) == 0);
    close(fd);
    expect_only_work(finish_rank(first, 0), 1);

    fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    MUST(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 1) == 0);
    Child *second = start_rank(1, "-- ./puppet work 2 pause");
    const int accepted = accept(fd, NULL, NULL);
    EXPECT_EQUAL(recv(accepted, &byte, 1, MSG_DONTWAIT), 0);
    close(accepted);
    close(fd);
    EXPECT(has_tables(second->pid));
    expect_only_work(finish_rank(second, 1), 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(each_rank_has_its_own_processes, ""),
        CASE(each_rank_has_its_own_processes, "env -u PMI_JOBID"),
        TEST(losses_and_globals_stay_with_their_rank),
        TEST(threads_with_no_room_are_their_ranks_loss),
        TEST(ranks_past_the_room_start_another),
        TEST(the_first_rank_is_killed),
        TEST(a_command_outlives_its_run),
        TEST(a_signal_ends_one_rank_and_what_it_left_running),
        TEST(a_stopped_run_loses_nothing),
        TEST(the_node_recorder_is_killed),
        CASE(others_do_not_join, "PMI_JOBID=another|"),
        CASE(others_do_not_join, "SUDO_UID=0 SUDO_GID=0|"),
        CASE(others_do_not_join, "unshare --mount|"),
        CASE(others_do_not_join, "|--exclude left"),
        CASE(others_do_not_join, "|--max-paths 100"),
        TEST(a_run_within_a_rank_records_alone),
        TEST(options_hold_for_each_rank),
        TEST(strangers_are_not_trusted),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
