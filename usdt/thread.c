/*
 * A record for each thread that marks. It is not thread-local storage, which would take 83 KB from
 * every thread's stack, and no destructor frees it, which could run before the program's own or
 * after a dlclose. Instead its thread holds a robust mutex in it, and a later thread that finds the
 * owner dead takes the record over.
 */
#include "usdt/collector.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bounds the search, at the price of leaving about one record in this many unused. */
#define REUSE_TRIES 16

__thread struct cali_abi_thread *cali_usdt_self;

_Static_assert(sizeof(pthread_mutex_t) <= sizeof((struct cali_abi_thread *)0)->owner, "no room");

static pthread_mutex_t *owner_of(struct thread *thread)
{
    return (pthread_mutex_t *)thread->abi.owner;
}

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
    thread->abi.head.tid = (uint32_t)syscall(SYS_gettid);
    thread->lives++;
    thread->unheard = UINT64_MAX; /* so that the first mark that is heard shows the stack */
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
        if (pthread_mutex_trylock(owner_of(thread)) == EOWNERDEAD) {
            pthread_mutex_consistent(owner_of(thread));
            thread->abi.head.position = 0;
            thread->abi.head.busy = 0;
            if (thread->abi.values.version) /* or the page is untouched */
                thread->abi.values.count = thread->abi.values.version = thread->dropped_values = 0;
            return thread;
        }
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
    head->next = __atomic_load_n(&process->abi.threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&process->abi.threads, &head->next, head->self, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
    return thread;
}

struct thread *cali_usdt_this_thread(void)
{
    struct process *process = &cali_usdt_process;
    if (cali_usdt_self)
        return thread_at((uint64_t)cali_usdt_self);

    const int saved_errno = errno;
    cali_usdt_find_process(); /* another copy may be calling before our constructor */
    struct thread *thread = reuse(process);
    if (!thread)
        thread = create(process);
    if (thread) {
        thread->abi.head.mask = __atomic_load_n(&process->mask, __ATOMIC_RELAXED);
        introduce(thread);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        cali_usdt_self = &thread->abi;
    }
    cali_usdt_initialize(process);
    errno = saved_errno;
    return thread;
}

/* Only this thread came along. The others' records are left untouched, so they are not copied. */
void cali_usdt_threads_after_fork(void)
{
    struct thread *thread = thread_at((uint64_t)cali_usdt_self);
    cali_usdt_process.abi.threads = (uint64_t)cali_usdt_self;
    cali_usdt_process.reuse_cursor = 0;
    if (thread) {
        thread->abi.head.next = 0;
        thread->abi.head.position &= CALI_ABI_DEPTH_MASK; /* the parent's marks are not ours */
        take_new_mutex(thread);
        introduce(thread);
    }
}
