/* What a sampler's signal could disturb. Each step ends the puppet if it is disturbed. */
#include "../targets/puppet.h"

#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define GUARD_BYTES 65536
#define BURST_NS 20000000

/* waits MICROSECONDS: of CPU time, in calls that a handler would cut short whatever its flags. */
STEP(waits, "waits")
{
    static char buffer[1 << 18];
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    const int zeros = open("/dev/zero", O_RDONLY), epoll = epoll_create1(0);
    const struct timespec moment = {.tv_nsec = 1000};
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sem_t never;
    sem_init(&never, 0, 0);
    for (int round = 0; clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns; round++) {
        for (volatile int i = 0; i < 50000; i++)
            ;
        REQUIRE(read(zeros, buffer, sizeof buffer) == sizeof buffer);
        REQUIRE(nanosleep(&moment, NULL) == 0);
        REQUIRE(ppoll(NULL, 0, &moment, &none) == 0);
        REQUIRE(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1}) == 0);
        REQUIRE(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
        REQUIRE(sem_timedwait(&never, &moment) == -1 && errno == ETIMEDOUT);
        REQUIRE(poll(NULL, 0, round % 16 == 0) == 0);
        REQUIRE(epoll_wait(epoll, &(struct epoll_event){0}, 1, round % 16 == 8) == 0);
    }
    close(zeros);
    close(epoll);
}

/* burn MICROSECONDS, burn-in-kernel MICROSECONDS: of CPU time, and up to a few ticks more. Reading
 * a CPU clock can end a time slice, so on a full machine `spin` misses the ticks that timers need.
 */
STEP(burn, "burn")
{
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        for (const int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + BURST_NS;
             clock_ns(CLOCK_MONOTONIC) < end_ns;)
            for (volatile int i = 0; i < 30000; i++)
                ;
}

STEP(burn_in_kernel, "burn-in-kernel")
{
    static char buffer[1 << 20];
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    const int zeros = open("/dev/zero", O_RDONLY);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        for (const int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + BURST_NS;
             clock_ns(CLOCK_MONOTONIC) < end_ns;)
            REQUIRE(read(zeros, buffer, sizeof buffer) == sizeof buffer);
    close(zeros);
}

/* One system call that lasts for many ticks. Tells its CPU time. */
STEP(long_call, "long-call")
{
    static char buffer[1 << 16];
    static struct iovec parts[512];
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        parts[i] = (struct iovec){buffer, sizeof buffer};
    const int random = open("/dev/urandom", O_RDONLY);
    const int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    REQUIRE(readv(random, parts, sizeof parts / sizeof *parts) ==
            sizeof buffer * (sizeof parts / sizeof *parts));
    say("call-ms %d", (int)((clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / 1000000));
    close(random);
}

/* crunch-for MICROSECONDS: of CPU time, much of it in the allocator. */
STEP(crunch_for, "crunch-for")
{
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
        for (size_t size = 1; size < 5000; size++) {
            void *volatile block = malloc(size);
            free(block);
        }
    }
}

STEP(block_signals, "block-signals")
{
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    REQUIRE(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
}

/* Also those that the C library keeps for itself. */
STEP(block_raw, "block-raw")
{
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, 8) == 0);
}

STEP(reset_signals, "reset-signals")
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

STEP(close_all, "close-all")
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

/* The C library has every other thread do it too, by the signal that samples use. */
STEP(set_same_user, "set-same-user")
{
    REQUIRE(setuid(getuid()) == 0);
}

static int c11_main(void *block)
{
    perform(block);
    return -7;
}

/* c11-thread { ... }: waits for it. */
STEP(c11_thread, "c11-thread")
{
    thrd_t thread;
    int result = 0;
    REQUIRE(thrd_create(&thread, c11_main, take_block(script)) == thrd_success);
    REQUIRE(thrd_join(thread, &result) == thrd_success && result == -7);
}

/* For which the C library starts a thread. */
STEP(read_in_background, "read-in-background")
{
    char byte;
    struct aiocb request = {.aio_fildes = open("/dev/zero", O_RDONLY),
                            .aio_buf = &byte,
                            .aio_nbytes = 1,
                            .aio_sigevent.sigev_notify = SIGEV_NONE};
    REQUIRE(aio_read(&request) == 0);
    REQUIRE(aio_suspend(&(const struct aiocb *){&request}, 1, NULL) == 0);
    REQUIRE(aio_return(&request) == 1);
    close(request.aio_fildes);
}

static volatile sig_atomic_t ticks;

static void count_tick(int number)
{
    ticks += number == SIGPROF;
}

/* own-profiler { ... }: tells how many times SIGPROF came, at 100 Hz. */
STEP(own_profiler, "own-profiler")
{
    const struct timeval period = {.tv_usec = 10000};
    REQUIRE(sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_tick}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL) == 0);
    perform(take_block(script));
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
    say("ticks %d", (int)ticks);
}

/* With no memory on either side. */
static stack_t fenced_stack(size_t size)
{
    char *memory =
        mmap(NULL, size + 3L * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    REQUIRE(mprotect(memory + GUARD_BYTES, size, PROT_READ | PROT_WRITE) == 0);
    return (stack_t){memory + GUARD_BYTES, .ss_size = size};
}

/* signal-stack BYTES */
STEP(signal_stack, "signal-stack")
{
    const stack_t stack = fenced_stack((size_t)take_number(script));
    REQUIRE(sigaltstack(&stack, NULL) == 0);
}

static long fiber_steps;

__attribute__((noinline)) void crunch_on_fiber(void)
{
    for (volatile long i = 0; i < fiber_steps; i++)
        ;
}

/* tiny-fiber MICROSECONDS: of CPU time, on a stack with no room for a signal. */
STEP(tiny_fiber, "tiny-fiber")
{
    static ucontext_t fiber, caller;
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    const stack_t stack = fenced_stack(512);
    fiber_steps = 1000000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
        REQUIRE(getcontext(&fiber) == 0);
        fiber.uc_stack = stack;
        fiber.uc_link = &caller;
        makecontext(&fiber, crunch_on_fiber, 0);
        REQUIRE(swapcontext(&caller, &fiber) == 0);
    }
}
