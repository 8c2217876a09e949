/* Steps that mark. */
#include "puppet.h"

#include <caliper/cali.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

/* ---- Regions ---- */

void work_once(void)
{
    CALI_MARK_BEGIN("work");
    CALI_MARK_BEGIN("left");
    CALI_MARK_END("left");
    CALI_MARK_BEGIN("right");
    CALI_MARK_END("right");
    CALI_MARK_END("work");
}

/* work TIMES */
STEP(work, "work")
{
    for (long times = take_number(script); times > 0; times--)
        work_once();
}

STEP(begin, "begin")
{
    CALI_MARK_BEGIN(take_word(script));
}

STEP(end, "end")
{
    CALI_MARK_END(take_word(script));
}

/* in NAME { ... } */
STEP(in, "in")
{
    const char *name = take_word(script);
    CALI_WRAP_STATEMENT(name, perform(take_block(script)));
}

/* visit NAME TIMES */
STEP(visit, "visit")
{
    const char *name = take_word(script);
    for (long times = take_number(script); times > 0; times--) {
        cali_begin_region(name);
        cali_end_region(name);
    }
}

static void descend(long depth, char **block)
{
    CALI_MARK_FUNCTION_BEGIN;
    if (depth > 1)
        descend(depth - 1, block);
    else
        perform(block);
    CALI_MARK_FUNCTION_END;
}

/* recurse DEPTH { ... }: regions named "descend". */
STEP(recurse, "recurse")
{
    const long depth = take_number(script);
    descend(depth, take_block(script));
}

/* each-name COUNT { ... }: in regions n0, n1, ..., whose buffer is gone after the begin. */
STEP(each_name, "each-name")
{
    const long count = take_number(script);
    char **block = take_block(script);
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "n%ld", i);
        char *copy = strdup(name);
        REQUIRE(copy);
        CALI_MARK_BEGIN(copy);
        explicit_bzero(copy, strlen(name));
        free(copy);
        perform(block);
        CALI_MARK_END(name);
    }
}

/* A name in the middle of a part of the file that nothing has read. */
STEP(untouched_name, "untouched-name")
{
    static const struct __attribute__((aligned(65536))) {
        char before[131072], name[131072];
    } far = {"x", "untouched"};
    madvise((void *)&far, sizeof far, MADV_DONTNEED);
    CALI_MARK_BEGIN(far.name);
    madvise((void *)&far, sizeof far, MADV_DONTNEED);
    CALI_MARK_END("untouched");
}

STEP(every_kind, "every-kind")
{
    CALI_MARK_PHASE_BEGIN("phase");
    CALI_MARK_COMM_REGION_BEGIN("exchange");
    CALI_WRAP_STATEMENT("statement", (void)0);
    CALI_MARK_COMM_REGION_END("exchange");
    cali_begin_comm_region("exchange");
    cali_end_comm_region("exchange");
    CALI_MARK_PHASE_END("phase");
    cali_begin_phase("phase");
    cali_end_phase("phase");
}

/* check-errno TIMES: with names old and new. */
STEP(check_errno, "check-errno")
{
    for (long times = take_number(script); times > 0; times--) {
        char name[32];
        snprintf(name, sizeof name, "n%ld", times);
        errno = EDOM;
        CALI_MARK_BEGIN(name);
        work_once();
        CALI_MARK_END(name);
        REQUIRE(*(volatile int *)&errno == EDOM);
    }
}

/* ---- Loops ---- */

/* loop NAME COUNT WHICH { ... }: each iteration works once; number WHICH does the block too. Tells
 * whether that one was the slowest beyond doubt. */
STEP(loop, "loop")
{
    const char *name = take_word(script);
    const long count = take_number(script), which = take_number(script);
    char **block = take_block(script);
    int64_t block_ns = 0, others_ns = 0;

    CALI_MARK_LOOP_BEGIN(loop, name);
    for (long i = 0; i < count; i++) {
        const int64_t since_ns = clock_ns(CLOCK_MONOTONIC);
        CALI_MARK_ITERATION_BEGIN(loop, i);
        work_once();
        if (i == which) {
            block_ns = -clock_ns(CLOCK_MONOTONIC);
            perform(block);
            block_ns += clock_ns(CLOCK_MONOTONIC);
        }
        CALI_MARK_ITERATION_END(loop);
        const int64_t took_ns = clock_ns(CLOCK_MONOTONIC) - since_ns;
        if (i != which && took_ns > others_ns)
            others_ns = took_ns;
    }
    CALI_MARK_LOOP_END(loop);
    say("surely-slowest %d", block_ns > 2 * others_ns);
}

/* iterate NAME FIRST STRIDE COUNT { ... }: each iteration does the block. */
STEP(iterate, "iterate")
{
    const char *name = take_word(script);
    const long first = take_number(script), stride = take_number(script);
    const long count = take_number(script);
    char **block = take_block(script);

    CALI_MARK_LOOP_BEGIN(loop, name);
    for (long i = 0; i < count; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, first + i * stride);
        perform(block);
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
}

/* ---- Awkward places ---- */

static volatile sig_atomic_t handled;

static void on_signal(int number)
{
    (void)number;
    // NOLINTBEGIN(bugprone-signal-handler): marks are promised to be safe here
    CALI_MARK_BEGIN("handler");
    cali_begin_region("in handler");
    cali_end_region("in handler");
    CALI_MARK_END("handler");
    // NOLINTEND(bugprone-signal-handler)
    handled++;
}

/* handle SIGNAL */
STEP(handle, "handle")
{
    signal((int)take_number(script), on_signal);
}

/* storm SIGNALS: works until so many have interrupted it. Each is sent only after the last was
 * handled, so that the slowest machine gets some work done too. */
STEP(storm, "storm")
{
    const long signals = take_number(script);
    long laps = 0;
    signal(SIGALRM, on_signal);
    for (long sent = 0; sent < signals; sent++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 10 + sent % 40}, NULL);
        for (; handled <= sent; laps++)
            work_once();
    }
    say("laps %ld", laps);
}

static void on_thread_end(void *block)
{
    perform(block);
}

/* at-thread-exit { ... } */
STEP(at_thread_exit, "at-thread-exit")
{
    pthread_key_t key;
    REQUIRE(pthread_key_create(&key, on_thread_end) == 0);
    pthread_setspecific(key, take_block(script));
}

/* ---- A busy program with a result ---- */

static uint64_t crunch(uint64_t value, bool marked)
{
    double real = 1;
    for (int i = 0; i < 1000; i++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        real = real * 0.5 + (double)(value >> 40);
        if (marked)
            work_once();
    }
    return value ^ (uint64_t)real;
}

/* Never ends, unless marks change what is computed around them. */
STEP(crunch, "crunch")
{
    for (uint64_t seed = 0;; seed++)
        REQUIRE(crunch(seed, true) == crunch(seed, false));
}
