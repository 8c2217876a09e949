/*
 * A record for each thread that marks. It is not thread-local storage, which would take 83 KB from
 * every thread's stack, and no destructor frees it, which could run before the program's own or
 * after a dlclose. Instead its thread holds a robust mutex in it, and a later thread that finds the
 * owner dead takes the record over.
 */
#include "usdt/hash.h"
#include "usdt/ring.h"
#include "usdt/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bounds the search, at the price of leaving about one record in this many unused. */
#define REUSE_TRIES 16

#define RECENT_THREAD_BITS 8

/* ---- Finding the calling thread's record ---- */

__thread struct cali_abi_thread *cali_usdt_self;
intptr_t cali_usdt_self_offset;

/* A TLS descriptor gets static TLS while there is some to spare, and never makes dlopen fail. */
struct arch_descriptor cali_usdt_describe_self(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n.balign 16\n.globl cali_usdt_describe_self\n"
        ".hidden cali_usdt_describe_self\n.type cali_usdt_describe_self, %function\n"
        "cali_usdt_describe_self: .cfi_startproc\n" ARCH_CALL_DESCRIPTOR(
            "cali_usdt_self") ".cfi_endproc\n.popsection\n");

/* Dynamic TLS is of no use to us: a thread's first access calls malloc. */
void cali_usdt_place_self(void)
{
    const struct arch_descriptor self = cali_usdt_describe_self();
    if ((intptr_t)self.words == self.offset || self.words[1] == self.offset)
        cali_usdt_self_offset = self.offset;
}

static struct thread *recent_threads[1 << RECENT_THREAD_BITS];

static bool is_own(const struct thread *thread)
{
    return thread && !has_ended(thread) &&
           __atomic_load_n(&tail_of(thread)->thread_pointer, __ATOMIC_RELAXED) ==
               arch_thread_pointer();
}

static struct thread *find_by_thread_pointer(void)
{
    struct thread **slot =
        &recent_threads[hash_mix(0, arch_thread_pointer()) >> (64 - RECENT_THREAD_BITS)];
    struct thread *guess = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (is_own(guess))
        return guess;
    EACH_THREAD (thread, &cali_usdt_process)
        if (is_own(thread)) {
            __atomic_store_n(slot, thread, __ATOMIC_RELEASE);
            return thread;
        }
    return NULL;
}

struct thread *cali_usdt_known_thread(void)
{
    struct thread *thread = thread_at((uint64_t)cali_self_by_offset_());
    if (thread || (cali_usdt_self_offset && !cali_usdt_process.inherited))
        return thread;
    if ((thread = find_by_thread_pointer()))
        set_self(thread);
    return thread;
}

/* ---- Giving it one ---- */

_Static_assert(sizeof(pthread_mutex_t) <= sizeof((struct cali_abi_thread *)0)->owner, "no room");

static pthread_mutex_t *owner_of(struct thread *thread)
{
    return (pthread_mutex_t *)thread->abi.owner;
}

/* Before glibc 2.34, a static link brings the start-up code for robust mutexes only along with
 * this. */
static __typeof__(pthread_create) *const brings_start_up __attribute__((used)) = pthread_create;

static void take_new_mutex(struct thread *thread)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(owner_of(thread), &attributes);
    pthread_mutexattr_destroy(&attributes);
    (void)pthread_mutex_trylock(owner_of(thread));
}

static void introduce(struct thread *thread)
{
    __atomic_store_n(&thread->generation, thread->generation + 1, __ATOMIC_RELAXED);
    thread->unrecorded = UINT64_MAX; /* so that its first recorded mark has the stack read */
    thread->abi.counts.asides = (uint32_t)thread->abi.head.written;
    thread->abi.counts.trapped = 0;
    __atomic_store_n(&thread->abi.head.tid, (uint32_t)syscall(SYS_gettid), __ATOMIC_RELEASE);
}

static bool take_over(struct thread *thread)
{
    struct cali_abi_head *head = &thread->abi.head;
    uint32_t tid = __atomic_load_n(&head->tid, __ATOMIC_ACQUIRE);
    if (!tid || !has_ended(thread) ||
        !__atomic_compare_exchange_n(&head->tid, &tid, 0, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    /* First, for a new thread may have the old one's pointer. */
    if (tail_of(thread)->thread_pointer)
        __atomic_store_n(&tail_of(thread)->thread_pointer, 0, __ATOMIC_SEQ_CST);
    if (pthread_mutex_trylock(owner_of(thread)) != EOWNERDEAD)
        return false;
    pthread_mutex_consistent(owner_of(thread));
    (void)__atomic_load_n(&head->busy, __ATOMIC_ACQUIRE); /* see leave_library */
    if (!(thread->abi.counts.unseen & CALI_ABI_HAS_TRAPPED))
        thread->abi.counts.unseen += head->position >> CALI_ABI_DEPTH_BITS;
    if (thread->abi.counts.unseen & CALI_ABI_HAS_LATE_ENDS)
        memset(tail_of(thread)->late_ends, 0, sizeof tail_of(thread)->late_ends);
    thread->abi.counts.unseen &= CALI_ABI_UNSEEN_MASK;
    head->position = head->busy = 0;
    cali_usdt_forget_fibers(thread);
    thread->detours = 0;
    if (tail_of(thread)->origin || tail_of(thread)->team_level)
        tail_of(thread)->origin = tail_of(thread)->team_level = 0;
    if (thread->abi.values.version) /* or the page is untouched */
        thread->abi.values.count = thread->abi.values.version = thread->dropped_values = 0;
    return true;
}

static struct thread *reuse(struct process *process)
{
    uint64_t at = __atomic_load_n(&process->reuse_cursor, __ATOMIC_ACQUIRE);
    for (int i = 0; i < REUSE_TRIES; i++) {
        struct thread *thread =
            thread_at(at ? at : __atomic_load_n(&process->abi.threads, __ATOMIC_ACQUIRE));
        if (!thread)
            return NULL;
        at = thread->abi.head.next;
        __atomic_store_n(&process->reuse_cursor, at, __ATOMIC_RELEASE);
        if (take_over(thread))
            return thread;
    }
    return NULL;
}

static struct thread *create(struct process *process)
{
    struct thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED)
        return NULL;
    struct cali_abi_head *head = &thread->abi.head;
    thread->process = process;
    thread->trap_written = MARKS_BETWEEN_TRAPS;
    head->self = (uint64_t)&thread->abi;
    head->semaphores = (uint64_t)process->abi.semaphores;
    take_new_mutex(thread);
    __atomic_add_fetch(&process->n_records, 1, __ATOMIC_RELAXED);
    head->next = __atomic_load_n(&process->abi.threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&process->abi.threads, &head->next, head->self, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
    return thread;
}

static __attribute__((noinline)) struct thread *give_record(struct process *process)
{
    HIDDEN_FROM_SANITIZERS;
    struct thread *thread = reuse(process);
    if (!thread && !(thread = create(process)))
        return NULL;
    thread->abi.head.mask = __atomic_load_n(&process->mask, __ATOMIC_RELAXED);
    thread->abi.counts.unseen |= CALI_ABI_KEEPS_COUNTS;
    if (has_process_scope(process) && thread->abi.head.next)
        thread->detours |= SHARES_REGIONS;
    introduce(thread);
    enter_library_afresh(thread);
    if (process->may_be_unloaded || !cali_usdt_self_offset)
        __atomic_store_n(&tail_of(thread)->thread_pointer, arch_thread_pointer(), __ATOMIC_RELEASE);
    set_self(thread);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&process->abi.threads, __ATOMIC_RELAXED)) /* a handler has just forked */
        cali_usdt_threads_after_fork();
    cali_usdt_announce(thread);
    leave_library(thread, 0);
    return thread;
}

static __attribute__((noinline)) struct thread *first_mark(void)
{
    const int saved_errno = errno;
    struct process *process = cali_usdt_find_process(); /* a copy may call before our constructor */
    struct thread *thread;
    if (process != &cali_usdt_process) {
        thread = process->this_thread();
    } else {
        if (!(thread = cali_usdt_known_thread()))
            thread = give_record(process);
        cali_usdt_initialize(process);
    }
    errno = saved_errno;
    return thread;
}

struct thread *cali_usdt_this_thread(void)
{
    struct thread *thread = cali_usdt_known_thread();
    return thread ? thread : first_mark();
}

/* A copy of the library that asks this way does not keep cali_abi_counts, so a recorder that
 * checked them would report marks as lost that are not. */
struct thread *cali_usdt_uncounted_thread(void)
{
    struct thread *thread = cali_usdt_this_thread();
    if (thread)
        __atomic_and_fetch(&thread->abi.counts.unseen, ~CALI_ABI_KEEPS_COUNTS, __ATOMIC_RELAXED);
    return thread;
}

/* Only this thread came along. The others' records are left untouched, so they are not copied. */
void cali_usdt_threads_after_fork(void)
{
    HIDDEN_FROM_SANITIZERS;
    struct thread *thread = cali_usdt_known_thread();
    cali_usdt_process.abi.threads = thread ? thread->abi.head.self : 0;
    cali_usdt_process.reuse_cursor = 0;
    memset(recent_threads, 0, sizeof recent_threads);
    if (!thread)
        return;
    const uint32_t was_busy = enter_library(thread);
    thread->abi.head.next = 0;
    thread->abi.head.position &= CALI_ABI_DEPTH_MASK; /* the parent's marks are not ours */
    thread->abi.counts.unseen &= CALI_ABI_KEEPS_COUNTS | CALI_ABI_HAS_LATE_ENDS;
    take_new_mutex(thread);
    introduce(thread);
    leave_library(thread, was_busy);
}
