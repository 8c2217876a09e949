/*
 * A go-between starts the program and ends, which leaves it to init. The go-between sends no signal
 * as it ends, so wait() does not know of it. Where the orphan would come back to this process (it
 * is init, or a subreaper), the go-between stays.
 */
#include "tools/collector/spawn.h"

#include "loader/base/linux_abi.h"
#include "usdt/handshake.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES 32768UL
#define FIRST_FD 3
#define FDS_WITHOUT_CLOSE_RANGE 65536
#define ON_OWN_STACK __attribute__((no_sanitize("address", "thread")))

/* Sanitizers take the name `clone` for a fork. */
int libc_clone(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

typedef struct {
    char *const *argv, *const *environment;
    const int *fds;
    char *stacks;
    gboolean stays;
} Spawn;

static long filters_at_load;
static gboolean forker_adopts, ancestor_adopts;

static gboolean adopts_orphans(void)
{
    int subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0) == 0 && subreaper);
}

/* After unshare(CLONE_NEWPID), the first child is the new namespace's init. */
static gboolean children_stay_in_namespace(void)
{
    char own[64] = "", theirs[64] = "";
    return readlink("/proc/thread-self/ns/pid", own, sizeof own - 1) > 0 &&
           readlink("/proc/thread-self/ns/pid_for_children", theirs, sizeof theirs - 1) > 0 &&
           strcmp(own, theirs) == 0;
}

void cb_spawn_init(void)
{
    filters_at_load = handshake_own_filters();
}

void cb_spawn_before_fork(void)
{
    __atomic_store_n(&forker_adopts, adopts_orphans(), __ATOMIC_RELAXED);
}

void cb_spawn_after_fork(void)
{
    ancestor_adopts |= forker_adopts;
}

ON_OWN_STACK static void close_from(int first)
{
    if (syscall(CB_SYS_CLOSE_RANGE, first, ~0U, 0) != 0)
        for (int fd = first; fd < FDS_WITHOUT_CLOSE_RANGE; fd++)
            syscall(SYS_close, fd);
}

ON_OWN_STACK static int become_program(void *argument)
{
    const Spawn *spawn = argument;
    long moved[CB_SPAWN_FDS];
    for (int i = 0; i < CB_SPAWN_FDS; i++)
        moved[i] = syscall(SYS_fcntl, spawn->fds[i], F_DUPFD, FIRST_FD + CB_SPAWN_FDS);
    const long null = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    for (int fd = 0; fd < FIRST_FD + CB_SPAWN_FDS; fd++)
        if (fd != null && syscall(SYS_dup3, null, fd, 0) < 0)
            return 1;
    for (int i = 0; i < CB_SPAWN_FDS; i++)
        syscall(SYS_dup3, moved[i], FIRST_FD + i, 0);
    close_from(FIRST_FD + CB_SPAWN_FDS);
    syscall(SYS_execve, spawn->argv[0], spawn->argv, spawn->environment);
    return 1;
}

ON_OWN_STACK static int go_between(void *argument)
{
    const Spawn *spawn = argument;
    syscall(SYS_setsid);
    const int pid = libc_clone(become_program, spawn->stacks + STACK_BYTES,
                               CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
    if (pid > 0 && spawn->stays) {
        close_from(0);
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    }
    return 0;
}

/* A filter that the program has added may punish a clone with death. */
gboolean cb_spawn_allows_thread(void)
{
    return handshake_own_filters() <= MAX(filters_at_load, 0);
}

gboolean cb_spawn_is_harmless(void)
{
    return cb_spawn_allows_thread() && !ancestor_adopts && children_stay_in_namespace();
}

gboolean cb_spawn(char *const *argv, char *const *environment, const int fds[CB_SPAWN_FDS])
{
    Spawn spawn = {argv, environment, fds,
                   mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0),
                   adopts_orphans()};
    if (spawn.stacks == MAP_FAILED)
        return FALSE;
    const int pid = libc_clone(go_between, spawn.stacks + 2 * STACK_BYTES,
                               spawn.stays ? 0 : CLONE_VM | CLONE_VFORK, &spawn);
    if (pid > 0 && !spawn.stays)
        syscall(SYS_wait4, pid, NULL, __WALL, NULL);
    munmap(spawn.stacks, 2 * STACK_BYTES);
    return pid > 0;
}
