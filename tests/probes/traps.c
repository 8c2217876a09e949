/* Functions whose true cost is known, and little else. With FORKING, it is a program that forks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REAL __attribute__((noinline))
#define CALLS 3000

/* One instruction, so that each of its traps is at the place of the last. */
REAL void t_lone(void)
{
    __asm__ volatile("");
}

REAL void t_caller(void)
{
    for (int i = 0; i < CALLS; i++)
        t_lone();
    __asm__ volatile("");
}

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

REAL void t_spin(void)
{
    for (const long start_ms = cpu_ms(); cpu_ms() - start_ms <= 30;)
        for (volatile int i = 0; i < 10000; i++)
            ;
}

REAL void t_wrapper(void)
{
    t_spin();
    t_lone();
    __asm__ volatile("");
}

/* It has time of its own, and more below it that cannot be known. */
REAL void t_outer(void)
{
    usleep(2000);
    for (int i = 0; i < 10; i++)
        t_caller();
    __asm__ volatile("");
}

static void await_line(void)
{
    puts("paused");
    fflush(stdout);
    if (getchar() == EOF)
        exit(1);
}

static void show_code(void)
{
    printf("code %d\n", *(const volatile unsigned char *)t_lone);
}

static void watch_code(void)
{
    for (;;) {
        show_code();
        await_line();
    }
}

static void spawn(void)
{
    if (system("true")) /* NOLINT(cert-env33-c) */
        exit(1);
}

static void messages(void)
{
    static char bytes[100];
    struct iovec parts[] = {{bytes, 10}, {bytes, 100}, {bytes, 7}};
    struct mmsghdr all[3] = {0};
    int ends[2];
    for (int i = 0; i < 3; i++)
        all[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) || sendmmsg(ends[0], all, 3, 0) != 3 ||
        recvmmsg(ends[1], all, 2, 0, NULL) != 2)
        exit(1);
}

REAL void t_messages(void)
{
    messages();
    __asm__ volatile("");
}

/* Its argument is in memory, at address 0. */
static void bad_argument(void)
{
    // clang-format off
#ifdef __x86_64__
    __asm__ volatile(STAP_PROBE_ASM(t, begin, -4@(%0)) : : "r"(0L));
#else
    __asm__ volatile(STAP_PROBE_ASM(t, begin, -4@[%0]) : : "r"(0L));
#endif
    // clang-format on
    STAP_PROBE(t, end);
}

#ifdef FORKING
static void child(void)
{
    if (fork() == 0) {
        t_lone();
        _exit(0);
    }
    wait(NULL);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"lone", t_lone},
        {"caller", t_caller},
        {"spin", t_spin},
        {"wrapper", t_wrapper},
        {"outer", t_outer},
        {"pause", await_line},
        {"show-code", show_code},
        {"watch-code", watch_code},
        {"spawn", spawn},
        {"messages", t_messages},
        {"bad-argument", bad_argument},
#ifdef FORKING
        {"child", child},
#endif
    };
    for (int i = 1; i < argc; i++)
        for (size_t s = 0; s < sizeof steps / sizeof *steps; s++)
            if (strcmp(argv[i], steps[s].name) == 0)
                steps[s].run();
    return 0;
}
