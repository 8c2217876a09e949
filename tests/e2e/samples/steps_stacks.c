/* Known stacks, optimised. Each page that `poke` touches is one fault, so samples can be counted.
 */
#include "../targets/puppet.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("")

static volatile char *fresh_pages(long count)
{
    const size_t size = count * sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

// clang-format off
static inline __attribute__((always_inline)) void poke(volatile char *at) { *at = 1; } enum { POKE_LINE = __LINE__ };
// clang-format on

APART void poke_pages(volatile char *pages, long count, long page)
{
    for (long i = 0; i < count; i++)
        poke(pages + i * page);
}

/* Its caller's return address is beyond a short copy of the stack. */
APART void large_frame(long count)
{
    volatile char room[2048];
    room[0] = 0;
    poke_pages(fresh_pages(count), count, sysconf(_SC_PAGESIZE));
    room[1] = room[0];
}

/* faults PAGES */
STEP(faults, "faults")
{
    large_frame(take_number(script));
    NO_TAIL_CALL;
}

STEP(tell_line, "tell-line")
{
    say("line %d", POKE_LINE);
}

/* deep LEVELS { ... } */
APART void descend(long levels, char **block)
{
    if (levels > 0)
        descend(levels - 1, block);
    else
        perform(block);
    NO_TAIL_CALL;
}

STEP(deep, "deep")
{
    const long levels = take_number(script);
    descend(levels, take_block(script));
}

APART void branch(int levels, volatile char *pages, long page)
{
    if (levels == 0) {
        poke_pages(pages, 1, page);
    } else {
        branch(levels - 1, pages, page);
        branch(levels - 1, pages + (page << (levels - 1)), page);
    }
    NO_TAIL_CALL;
}

/* branches LEVELS: 2^LEVELS faults, each with a stack of its own. */
STEP(branches, "branches")
{
    const int levels = (int)take_number(script);
    branch(levels, fresh_pages(1L << levels), sysconf(_SC_PAGESIZE));
}

static char **handler_block;

static void on_signal(int number)
{
    perform(handler_block); // NOLINT(bugprone-signal-handler): only raise() sends it
    __asm__ volatile("" : : "r"(number));
}

/* in-handler { ... } */
STEP(in_handler, "in-handler")
{
    handler_block = take_block(script);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    NO_TAIL_CALL;
}

/* faults-in-made-code PAGES: by a copy of poke_pages that is in no file. */
STEP(made_code, "faults-in-made-code")
{
    const long count = take_number(script), page = sysconf(_SC_PAGESIZE);
    char *code = (char *)fresh_pages(1);
    memcpy(code, (const void *)poke_pages, 256);
    __builtin___clear_cache(code, code + page);
    REQUIRE(mprotect(code, page, PROT_READ | PROT_EXEC) == 0);
    ((__typeof__(poke_pages) *)code)(fresh_pages(count), count, page);
}

/* read-clock MICROSECONDS: of CPU time, mostly in the vdso. */
STEP(read_clock, "read-clock")
{
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    struct timespec now;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static long turns;

APART void in_left(void)
{
    for (volatile long i = 0; i < turns; i++)
        ;
}

APART void in_right(void)
{
    for (volatile long i = turns; i > 0; i--)
        ;
}

/* huge-frame { ... }: its callers are beyond even a long copy of the stack. */
STEP(huge_frame, "huge-frame")
{
    volatile char room[200000];
    room[0] = 0;
    perform(take_block(script));
    room[1] = room[0];
}

/* left TURNS, right TURNS: the same work in two functions. */
STEP(left, "left")
{
    turns = take_number(script);
    in_left();
    NO_TAIL_CALL;
}

STEP(right, "right")
{
    turns = take_number(script);
    in_right();
    NO_TAIL_CALL;
}
