/* Does the thing that its argument names, and exits with 0 if that went as it would without marks.
 */
#include "../old_glibc.h"

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))
#define CHILDREN 10
#define NOBODY 65534

static void give_up(const char *what)
{
    perror(what);
    _exit(99);
}

static void visit(const char *name, int times)
{
    for (int i = 0; i < times; i++) {
        cali_begin_region(name);
        cali_end_region(name);
    }
}

static void await_child(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void set_alarm(void (*handler)(int), long after_us)
{
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = after_us}, NULL) == 0);
}

/* ---- Signals ---- */

static volatile sig_atomic_t handled, forked;

static void mark_in_handler(int number)
{
    (void)number;
    visit("handler", 1);
    handled = 1;
}

static void *return_at_once(void *unused)
{
    return unused;
}

static void first_mark_interrupts_malloc(void)
{
    pthread_t thread; /* malloc takes its locks only once there has been one */
    REQUIRE(pthread_create(&thread, NULL, return_at_once, NULL) == 0);
    pthread_join(thread, NULL);
    for (int i = 0; i < CHILDREN; i++) {
        const pid_t child = fork();
        if (child == 0) {
            set_alarm(mark_in_handler, 2000);
            for (size_t size = 0; !handled; size += 4099) {
                void *volatile block = malloc(2000 + size % 9000);
                free(block);
            }
            exit(0);
        }
        await_child(child);
    }
}

static void fork_in_handler(int number)
{
    (void)number;
    forked = fork();
    handled = 1;
}

/* Nearly all of the loop's time is within marks. */
static void fork_interrupts_mark(void)
{
    long visits = 0;
    for (int i = 0; i < CHILDREN; i++) {
        handled = 0;
        set_alarm(fork_in_handler, 1000);
        for (; !handled; visits++)
            visit("parent", 1);
        if (forked == 0) {
            visit("child", 100);
            exit(0);
        }
        await_child(forked);
    }
    printf("visits %ld\n", visits);
}

/* The alarm sweeps over a new thread's first marks, which take the rarest paths. */
static void *fork_soon(void *after_us)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    handled = 0;
    set_alarm(fork_in_handler, *(long *)after_us);
    while (!handled)
        visit("parent", 1);
    if (forked == 0) {
        visit("child", 10);
        exit(0);
    }
    await_child(forked);
    return NULL;
}

static void fork_interrupts_first_marks(void)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
    for (long after_us = 1; after_us <= 100; after_us++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, fork_soon, &after_us) == 0);
        pthread_join(thread, NULL);
    }
}

/* ---- Forks that run no handlers ---- */

static pid_t clone_directly(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
}

/* The child's first mark is an end, and it outlasts `run`'s look for threads that have gone. */
static void mark_beside_child(pid_t (*make)(void))
{
    cali_begin_region("forking");
    const pid_t child = make();
    cali_end_region("forking");
    for (int i = 0; i < 3; i++) {
        visit(child ? "parent" : "child", 1000);
        usleep(100000);
    }
    if (child == 0)
        exit(0);
    await_child(child);
}

static void fork_without_handlers(void)
{
    mark_beside_child(_Fork);
}

static void clone_without_libc(void)
{
    mark_beside_child(clone_directly);
}

static int mark_in_parents_memory(void *unused)
{
    (void)unused;
    visit("child", 3000);
    return 0;
}

static void *vfork_before_first_mark(void *unused)
{
    static _Alignas(16) char stack[1 << 18];
    await_child(clone(mark_in_parents_memory, stack + sizeof stack,
                      CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
    usleep(300000);
    visit("parent", 3000);
    return unused;
}

static void vfork_on_new_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, vfork_before_first_mark, NULL) == 0);
    pthread_join(thread, NULL);
}

/* ---- The process is alone ---- */

static void has_no_thread_or_child(void)
{
    REQUIRE(unshare(CLONE_VM) == 0); /* which only a process with one thread may */
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
}

static void adopts_only_its_own(void)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    const pid_t child = fork();
    if (child == 0) {
        visit("child", 1);
        exit(0);
    }
    await_child(child);
    has_no_thread_or_child();
}

static void child_forbids_clone(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const pid_t child = fork();
    if (child == 0) {
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                      &(struct sock_fprog){sizeof steps / sizeof steps[0], steps}) == 0);
        visit("child", 5);
        exit(0);
    }
    await_child(child);
}

/* In /proc, the count of filters comes after the list of groups, and so after the first page. */
static void child_with_many_groups_forbids_clone(void)
{
    gid_t groups[1000];
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++)
        groups[i] = NOBODY - i;
    REQUIRE(setgroups(sizeof groups / sizeof groups[0], groups) == 0);
    child_forbids_clone();
}

static void child_unshares_pids(void)
{
    const pid_t child = fork();
    if (child == 0) {
        REQUIRE(unshare(CLONE_NEWPID) == 0);
        visit("child", 5);
        const pid_t init = fork();
        if (init == 0)
            _exit(getpid() != 1);
        await_child(init);
        exit(0);
    }
    await_child(child);
}

/* As if five marks had gone astray. */
static void *miscount(void *unused)
{
    visit("counted", 10);
    CALI_SELF_->counts.trapped += 5;
    visit("counted", 10);
    return unused;
}

static void threads_miscount(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, miscount, NULL) == 0);
    pthread_join(thread, NULL);
    miscount(NULL);
}

static void locks_its_memory(void)
{
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    for (int i = 0; i < 20000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i % 150);
        cali_begin_region(name);
        snprintf(name, sizeof name, "%d", i / 150);
        visit(name, 1);
        snprintf(name, sizeof name, "%d", i % 150);
        cali_end_region(name);
    }
}

static void locks_its_memory_first(void)
{
    cali_ConfigManager manager;
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, "runtime-profile(output=out.cali)");
    cali_ConfigManager_start(&manager);
    locks_its_memory();
    cali_ConfigManager_flush(&manager);
    cali_ConfigManager_delete(&manager);
}

static void *flush_until_handled(void *unused)
{
    while (!__atomic_load_n(&handled, __ATOMIC_RELAXED))
        cali_flush(0);
    return unused;
}

static void forks_during_flushes(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, flush_until_handled, NULL) == 0);
    for (int i = 0; i < 3; i++) {
        usleep(3000);
        const pid_t child = fork();
        visit(child ? "parent" : "child", 1000);
        if (child == 0)
            exit(0);
        await_child(child);
    }
    __atomic_store_n(&handled, 1, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

static void shuts_itself_in(void)
{
    REQUIRE(mkdir("jail", 0755) == 0 && chroot("jail") == 0 && chdir("/") == 0);
    REQUIRE(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    for (int fd = getdtablesize(); fd > STDERR_FILENO; fd--)
        close(fd);
}

static void closes_its_streams(void)
{
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    REQUIRE(read(STDIN_FILENO, &(char){0}, 1) >= 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*perform)(void);
    } things[] = {
        {"handler", first_mark_interrupts_malloc},
        {"fork-in-handler", fork_interrupts_mark},
        {"fork-in-first-marks", fork_interrupts_first_marks},
        {"_Fork", fork_without_handlers},
        {"clone", clone_without_libc},
        {"vfork", vfork_on_new_thread},
        {"alone", has_no_thread_or_child},
        {"subreaper", adopts_only_its_own},
        {"seccomp", child_forbids_clone},
        {"groups", child_with_many_groups_forbids_clone},
        {"unshare", child_unshares_pids},
        {"miscount", threads_miscount},
        {"mlockall", locks_its_memory},
        {"mlockall-first", locks_its_memory_first},
        {"flushes", forks_during_flushes},
        {"jail", shuts_itself_in},
        {"close", closes_its_streams},
    };
    for (size_t i = 0; argc == 2 && i < sizeof things / sizeof things[0]; i++) {
        if (strcmp(argv[1], things[i].name) == 0) {
            visit("before", 1);
            things[i].perform();
            visit("after", 1);
            return 0;
        }
    }
    return 2;
}
