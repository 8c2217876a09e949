/* Threads, processes, plug-ins and ways to end. Nothing here marks. */
#include "puppet.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREAD_STACK_SIZE 262144
#define MAX_THREADS 8192
#define MAX_WORDS 256

/* ---- Threads ---- */

static void *thread_main(void *block)
{
    perform(block);
    return NULL;
}

static pthread_t start_thread(char **block)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    REQUIRE(pthread_create(&thread, &attributes, thread_main, block) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

/* threads COUNT { ... }: all at once; waits for them. */
STEP(threads, "threads")
{
    static pthread_t threads[MAX_THREADS];
    const long count = take_number(script);
    char **block = take_block(script);
    REQUIRE(count <= MAX_THREADS);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(block);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* thread { ... }: does not wait for it. */
STEP(thread, "thread")
{
    pthread_detach(start_thread(take_block(script)));
}

/* meet COUNT: waits until so many threads have come to a `meet`. */
STEP(meet, "meet")
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t all_here = PTHREAD_COND_INITIALIZER;
    static volatile long arrived, meetings;
    const long count = take_number(script);
    pthread_mutex_lock(&lock);
    const long meeting = meetings;
    if (++arrived == count) {
        arrived = 0;
        meetings++;
        pthread_cond_broadcast(&all_here);
    }
    while (meeting == meetings)
        pthread_cond_wait(&all_here, &lock);
    pthread_mutex_unlock(&lock);
}

STEP(name_thread, "name-thread")
{
    prctl(PR_SET_NAME, take_word(script));
}

STEP(hang, "hang")
{
    for (;;)
        pause();
}

STEP(exit_thread, "exit-thread")
{
    pthread_exit(NULL);
}

/* Until the main thread has ended, and has let go of the process's memory. */
STEP(outlive_main, "outlive-main")
{
    for (char byte;; sleep_us(1000)) {
        const int fd = open("/proc/self/maps", O_RDONLY);
        const bool gone = fd < 0 || read(fd, &byte, 1) <= 0;
        close(fd);
        if (gone)
            return;
    }
}

/* ---- Processes ---- */

static void await_success(pid_t pid)
{
    int status = 0;
    REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static pid_t fork_to(char **block)
{
    const pid_t pid = fork();
    if (pid == 0) {
        perform(block);
        _exit(0);
    }
    return pid;
}

/* fork { ... }: waits for the child. */
STEP(fork, "fork")
{
    await_success(fork_to(take_block(script)));
}

/* doomed-fork { ... }: waits for a child that a signal is to kill. */
STEP(doomed_fork, "doomed-fork")
{
    int status = 0;
    REQUIRE(waitpid(fork_to(take_block(script)), &status, 0) > 0 && WIFSIGNALED(status));
}

/* A child that marks before it calls exec is beyond POSIX, but programs do it. */
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
STEP(vfork, "vfork")
{
    char **volatile block = take_block(script);
    const pid_t pid = vfork();
    if (pid == 0) {
        perform(block);
        _exit(0);
    }
    await_success(pid);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

/* daemon { ... }: a grandchild in a session of its own, which starts once it is an orphan. */
STEP(daemon, "daemon")
{
    char **block = take_block(script);
    const pid_t pid = fork();
    if (pid == 0) {
        const pid_t parent = getpid();
        setsid();
        if (fork() == 0) {
            while (getppid() == parent)
                sleep_us(1000);
            perform(block);
        }
        _exit(0);
    }
    await_success(pid);
}

/* exec PROGRAM { ARGUMENT... } */
STEP(exec, "exec")
{
    char *argv[MAX_WORDS] = {take_word(script)};
    char **block = take_block(script);
    const long count = script->next - 1 - block;
    REQUIRE(count < MAX_WORDS - 1);
    memcpy(argv + 1, block, count * sizeof *argv);
    execv(argv[0], argv);
    give_up(argv[0]);
}

STEP(exit, "exit")
{
    exit((int)take_number(script));
}

STEP(exit_at_once, "_exit")
{
    _exit((int)take_number(script));
}

STEP(abort, "abort")
{
    abort();
}

STEP(raise, "raise")
{
    raise((int)take_number(script));
}

/* tell-pid KEY, tell-tid KEY */
STEP(tell_pid, "tell-pid")
{
    say("%s %d", take_word(script), getpid());
}

STEP(tell_tid, "tell-tid")
{
    say("%s %ld", take_word(script), syscall(SYS_gettid));
}

STEP(tell_user, "tell-user")
{
    uid_t real, effective, saved;
    getresuid(&real, &effective, &saved);
    say("uid %u\neuid %u\nsuid %u\ngid %u\negid %u", real, effective, saved, getgid(), getegid());
    say("in-root-group %d", group_member(0));
}

STEP(become_user, "become-user")
{
    REQUIRE(setuid((uid_t)take_number(script)) == 0);
}

/* With an empty environment too, nothing then leads a program to `cali-bpf run`. */
STEP(forget_ticket, "forget-ticket")
{
    REQUIRE(setrlimit(RLIMIT_LOCKS, &(struct rlimit){0, 0}) == 0);
}

/* What a command should not inherit from the profiler that started it. */
STEP(tell_inheritance, "tell-inheritance")
{
    int descriptors = 0, signals = 0;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        descriptors += fcntl(fd, F_GETFD) >= 0;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        signals += sigismember(&blocked, number) || action.sa_handler == SIG_IGN;
    }
    say("descriptors %d\nmasked-signals %d", descriptors, signals);
}

/* From here on, any system call that the puppet does not make by itself kills it. */
STEP(seccomp, "seccomp")
{
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_read),
        ALLOW(SYS_write),
        ALLOW(SYS_exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* ---- Plug-ins ---- */

static void *plugin;

STEP(load, "load")
{
    plugin = dlopen(take_word(script), RTLD_NOW);
    if (!plugin)
        give_up(dlerror());
}

STEP(unload, "unload")
{
    REQUIRE(dlclose(plugin) == 0);
}

/* call TIMES: the plug-in that was loaded last. */
STEP(call, "call")
{
    void (*function)(long) = (void (*)(long))dlsym(plugin, "plugin_work");
    REQUIRE(function);
    function(take_number(script));
}
