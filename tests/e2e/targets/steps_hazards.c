/* The puppet's steps that treat its memory, its code or its stacks in unusual ways. */
#include "puppet.h"

#include <caliper/cali.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((uintptr_t)getpagesize())

/* ---- Memory ---- */

static void *hidden_ring;

static void protect_ring(int protection)
{
    REQUIRE(mprotect(hidden_ring, sizeof cali_usdt_self->ring + PAGE, protection) == 0);
}

/* Nothing can read the calling thread's ring, as while the kernel moves its pages. */
STEP(hide_ring, "hide-ring")
{
    hidden_ring = (void *)((uintptr_t)cali_usdt_self->ring & -PAGE);
    protect_ring(PROT_NONE);
}

STEP(show_ring, "show-ring")
{
    protect_ring(PROT_READ | PROT_WRITE);
}

/* A mark that the thread counts, and that never reaches its ring. */
STEP(mislay_mark, "mislay-mark")
{
    cali_usdt_self->counts.trapped++;
}

/* jump-counter TICKS VISITS: in the region "jumped", forges visits of that name whose stamps are as
 * if the counter had jumped. */
STEP(jump_counter, "jump-counter")
{
    const long ticks = take_number(script), visits = take_number(script);
    struct cali_abi_thread *thread = cali_usdt_self;
    CALI_MARK_BEGIN("jumped");
    const struct cali_abi_mark last = thread->ring[(thread->head.written - 1) % CALI_ABI_RING_SIZE];
    const uint64_t level = (thread->head.position & CALI_ABI_DEPTH_MASK),
                   name = thread->stack[level - 1].name;
    for (long i = 0; i < 2 * visits; i++) {
        thread->ring[thread->head.written % CALI_ABI_RING_SIZE] = (struct cali_abi_mark){
            last.stamp + (uint64_t)(ticks + 1000 * i),
            CALI_ABI_WORD(i % 2 ? CALI_ABI_OP_END : CALI_ABI_OP_BEGIN, level, name)};
        __atomic_add_fetch(&thread->head.written, 1, __ATOMIC_RELEASE);
    }
    CALI_MARK_END("jumped");
}

/* end-value NAME */
STEP(end_value, "end-value")
{
    cali_end_byname(take_word(script));
}

/* ---- Code ---- */

/* Puts a copy in place of the mapping that holds the library's code, as for huge pages. */
STEP(copy_code, "copy-code")
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    uintptr_t start = 0, end = 0;
    for (char line[4096]; (uintptr_t)cali_usdt_open - start >= end - start;) {
        char *dash;
        REQUIRE(fgets(line, sizeof line, maps));
        start = strtoul(line, &dash, 16);
        end = strtoul(dash + 1, NULL, 16);
    }
    fclose(maps);
    void *copy =
        mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start && copy != MAP_FAILED);
    memcpy(copy, (void *)start, end - start);
    REQUIRE(mprotect(copy, end - start, PROT_READ | PROT_EXEC) == 0);
    REQUIRE(mremap(copy, end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start) !=
            MAP_FAILED);
}

/* On aarch64, Linux has no such setting before 6.12. */
STEP(forbid_counter, "forbid-counter")
{
    int mode;
    REQUIRE(prctl(PR_GET_TSC, &mode) != 0 || prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
}

/* ---- Stacks ---- */

static jmp_buf failure;
static bool fails_in_lex;

STEP(fail_in_lex, "fail-in-lex")
{
    fails_in_lex = true;
}

static __attribute__((noinline)) void parse(bool fails)
{
    CALI_MARK_BEGIN("parse");
    CALI_MARK_BEGIN("lex");
    if (fails && fails_in_lex)
        longjmp(failure, 1);
    CALI_MARK_END("lex");
    if (fails)
        longjmp(failure, 1);
    CALI_MARK_END("parse");
}

/* parse-errors STEPS EVERY { ... }: each step parses, and then does the block. One in EVERY fails.
 */
STEP(parse_errors, "parse-errors")
{
    const long steps = take_number(script), every = take_number(script);
    char **block = take_block(script);
    for (volatile long i = 1; i <= steps; i++) {
        if (!setjmp(failure))
            parse(i % every == 0);
        perform(block);
    }
}

#define FIBER_STACK_BYTES ((size_t)65536)

static ucontext_t scheduler, *running;
static char **fiber_block;
static long fibers_left;

static void run_fiber(void)
{
    perform(fiber_block);
    fibers_left--;
    running->uc_flags = ~0UL;
}

/* fibers COUNT { ... }: they take turns at the block, each until it does `yield`. */
STEP(fibers, "fibers")
{
    const long count = fibers_left = take_number(script);
    fiber_block = take_block(script);
    ucontext_t *fibers = calloc((size_t)count, sizeof *fibers);
    char *stacks = malloc((size_t)count * FIBER_STACK_BYTES);
    REQUIRE(fibers && stacks);
    for (long i = 0; i < count; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){stacks + i * FIBER_STACK_BYTES, 0, FIBER_STACK_BYTES};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], run_fiber, 0);
    }
    for (long turn = 0; fibers_left; turn++)
        if ((running = &fibers[turn % count])->uc_flags != ~0UL)
            swapcontext(&scheduler, running);
    free(stacks);
    free(fibers);
}

STEP(yield, "yield")
{
    swapcontext(running, &scheduler);
}

static __attribute__((noinline)) void descend_widely(long depth)
{
    volatile char wide[100000];
    CALI_MARK_BEGIN("wide");
    wide[depth] = 1;
    if (depth > 1) {
        volatile char *wider = __builtin_alloca(sizeof wide);
        wider[0] = wide[depth];
        descend_widely(depth - 1);
    }
    CALI_MARK_END("wide");
}

/* recurse-widely DEPTH: on one stack, with frames as far apart as fibers' are. */
STEP(recurse_widely, "recurse-widely")
{
    descend_widely(take_number(script));
}
