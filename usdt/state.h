/*
 * The library's own state, around the parts that a profiler reads (<cali-bpf/abi.h>).
 *
 * Several modules of a process may each hold a copy of the library. All use the state and the
 * probes of the first one loaded, so these layouts belong to CALI_ABI_VERSION too.
 * Nothing here takes a lock or calls malloc: a mark may interrupt anything, itself included.
 */
#pragma once

#include "usdt/arch.h"

#include <cali-bpf/marks.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define SEMAPHORE_BITS(index) (0xffffULL << 16 * (index))
#define RECORDER_BITS (SEMAPHORE_BITS(CALI_ABI_PRESENT) | SEMAPHORE_BITS(CALI_ABI_SELECTED))
#define TRACER_BITS (SEMAPHORE_BITS(CALI_ABI_BEGIN) | SEMAPHORE_BITS(CALI_ABI_END))
#define USUAL_MASK (SEMAPHORE_BITS(CALI_ABI_SELECTED) | TRACER_BITS)

#define NAME_ROOT_BITS 8

/* A node of a trie on the hash's bits. */
struct name {
    struct name *branches[4];
    struct name *iteration; /* of a loop: the name of its iterations, once asked for */
    uint64_t hash;          /* of the kind and the whole text */
    struct cali_abi_name abi;
    char text[8]; /* as long as it needs to be */
};

struct thread {
    struct process *process;
    uint64_t unheard;      /* the count in head.position when a recorder last saw the stack */
    uint64_t trap_written; /* head.written at the last trap */
    uint64_t trap_after;   /* the stamp from which the next mark traps */
    struct cali_abi_thread abi;
};

/*
 * Alone on its page. The kernel finds a semaphore by file offset in the first writable mapping that
 * covers it, and lld and mold otherwise let two segments share a page of the file.
 */
struct __attribute__((aligned(ARCH_MAX_PAGE_SIZE))) process {
    struct cali_abi_process abi;

    struct thread *(*this_thread)(void);
    void (*probe_drain)(uint64_t thread, uint64_t flags, uint64_t stamp, uint64_t word,
                        uint64_t operand);
    void (*probe_begin)(const char *text, uint64_t kind, int64_t iteration);
    void (*probe_end)(const char *text, uint64_t kind, int64_t iteration);

    bool started;
    bool invited;
    uint64_t mask; /* for new threads */
    uint64_t trial_used;
    uint64_t reuse_cursor; /* the thread record to try next */

    uint64_t max_names;
    uint64_t name_budget_used;
    struct segment *segment;
    struct name too_deep, too_many_names;
    struct name *names[1 << NAME_ROOT_BITS];
};

extern struct process cali_usdt_process;

static inline struct thread *thread_at(uint64_t address)
{
    return address ? (struct thread *)(address - offsetof(struct thread, abi)) : NULL;
}

static inline struct name *name_at(uint64_t address)
{
    return (struct name *)(address - offsetof(struct name, abi));
}

static inline uint64_t address_of(const struct name *name)
{
    return (uint64_t)&name->abi;
}

/* While a thread is in the library, its page faults are not the program's, and a signal handler's
 * marks keep out of the ring. Gives whether it was there already, for leave_library. */
static inline uint32_t enter_library(struct thread *thread)
{
    const uint32_t was_busy = thread->abi.head.busy;
    thread->abi.head.busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return was_busy;
}

static inline void leave_library(struct thread *thread, uint32_t was_busy)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->abi.head.busy = was_busy;
}

/* process.c: the state that this process's copies of the library share. */
struct process *cali_usdt_find_process(void);

/* thread.c: the calling thread's record in cali_usdt_process; NULL if there is no memory. */
struct thread *cali_usdt_this_thread(void);
void cali_usdt_threads_after_fork(void);

/* names.c. Gives too_many_names past the limit, which spares literals: there are only so many. */
struct name *cali_usdt_intern(struct thread *thread, unsigned kind, const char *text, bool literal);

/* listen.c: whom the process's marks are for. */
void cali_usdt_start_trial(struct process *process);
uint64_t cali_usdt_use_trial(struct thread *thread, uint64_t marks); /* gives cali:drain's flags */

/* probes.c */
void cali_usdt_probe_drain(uint64_t thread, uint64_t flags, uint64_t stamp, uint64_t word,
                           uint64_t operand);
void cali_usdt_probe_begin(const char *text, uint64_t kind, int64_t iteration);
void cali_usdt_probe_end(const char *text, uint64_t kind, int64_t iteration);

#pragma GCC visibility pop
