/* A program with no marks, whose functions call each other in every way. Each argument is a step.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL __attribute__((noinline))
#define NAP_US 20000

/* Touched after a call, so that it is no tail call. */
static volatile int sink;

REAL void f3(void)
{
    sink++;
}

REAL void f2(void)
{
    sink += 2;
}

REAL void f1(void)
{
    for (int i = 0; i < 100; i++)
        f3();
    sink++;
}

static void counts(void)
{
    for (int i = 0; i < 20; i++) {
        f1();
        f2();
    }
    sink++;
}

REAL void f_recursive(int depth)
{
    if (depth > 1)
        f_recursive(depth - 1);
    sink++;
}

static void recursion(void)
{
    f_recursive(3);
    f_recursive(2);
}

static void abyss(void)
{
    f_recursive(1100);
    f2();
}

/* ---- Tail calls ---- */

REAL void unprobed_nap(void)
{
    usleep(NAP_US);
    sink++;
}

REAL void f_to_probed(void)
{
    sink++;
    f3();
}

REAL void f_to_unprobed(void)
{
    sink++;
    unprobed_nap();
}

REAL int f_to_library(void)
{
    return usleep(NAP_US);
}

REAL int f_out_of_sight(void)
{
    return usleep(1);
}

static void (*volatile pointer)(void) = f3;
static int (*volatile hidden)(void) = f_out_of_sight;

REAL void f_through_pointer(void)
{
    pointer();
}

/* Its loop starts at its first instruction. */
REAL void f_spin(volatile int *left)
{
    while (--*left > 0)
        ;
}

REAL int f_switch(int which)
{
    switch (which) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 7;
    case 2:
        return sink ^ 9;
    case 3:
        return sink / 5;
    case 4:
        return sink << 2;
    case 5:
        return sink - 11;
    default:
        return 0;
    }
}

static void tails(void)
{
    f_to_probed();
    f_to_unprobed();
    f2();
    f_to_library();
    f2();
    f_through_pointer();
    for (int i = 0; i < 7; i++)
        sink = f_switch(sink % 1 + i);
    sink = 5;
    f_spin(&sink);
    sink++;
}

static void lost_tail(void)
{
    hidden();
    f2();
}

/* ---- Leaving by force ---- */

static jmp_buf home;

REAL void f_leap(void)
{
    if (sink >= 0)
        longjmp(home, 1);
}

REAL void f_deep(void)
{
    f_leap();
    sink++;
}

/* A call from deeper than the abandoned ones would seem to be within them. */
REAL void unprobed_roomy(void)
{
    volatile char room[4096];
    room[sink & 1] = 0;
    f2();
    sink += room[sink & 1];
}

REAL void f_catcher(void)
{
    if (!setjmp(home))
        f_deep();
    unprobed_roomy();
    sink++;
}

static void leaps(void)
{
    for (int i = 0; i < 5; i++)
        f_catcher();
}

static void on_signal(int number)
{
    f2();
    sink += number;
}

REAL void f_interrupted(void)
{
    raise(SIGUSR1);
    f3();
    sink++;
}

/* The handler's stack lies above the interrupted function's frame. */
static void signals(void)
{
    char room[65536];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    f_interrupted();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

/* ---- Threads, processes and libraries ---- */

static pthread_barrier_t all_done; /* so that no thread can leave its room to another */

static void *worker(void *unused)
{
    f1();
    pthread_barrier_wait(&all_done);
    return unused;
}

REAL void f_family(void)
{
    pthread_t threads[3];
    pthread_barrier_init(&all_done, NULL, 3);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            f2();
            _exit(0);
        }
        wait(NULL);
    }
    sink++;
}

static void plugin(void)
{
    void *library = dlopen("./libplain.so", RTLD_NOW);
    void (*work)(void) = library ? (void (*)(void))dlsym(library, "plain_work") : NULL;
    if (!work)
        exit(1);
    for (int i = 0; i < 10; i++)
        work();
}

/* Any system call but these kills it. */
static void confine(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(1);
}

static void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(1);
}

static void await_line(void)
{
    char byte;
    say("paused\n");
    if (read(STDIN_FILENO, &byte, 1) != 1)
        _exit(1);
}

static void show_code(void)
{
    char line[32];
    snprintf(line, sizeof line, "code %d\n", *(const volatile unsigned char *)f3);
    say(line);
}

static void watch_code(void)
{
    for (;;) {
        await_line();
        show_code();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"counts", counts},         {"recursion", recursion}, {"abyss", abyss},
        {"tails", tails},           {"lost-tail", lost_tail}, {"leaps", leaps},
        {"signals", signals},       {"family", f_family},     {"plugin", plugin},
        {"confine", confine},       {"pause", await_line},    {"show-code", show_code},
        {"watch-code", watch_code},
    };
    for (int i = 1; i < argc; i++)
        for (size_t s = 0; s < sizeof steps / sizeof *steps; s++)
            if (strcmp(argv[i], steps[s].name) == 0)
                steps[s].run();
    return 0;
}
