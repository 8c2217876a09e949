/* What a thread works for: another thread's open regions (bpf/fold/origins.h). They are interned
 * like a name, since that thread may have gone on by the time a recorder reads of them. */
#include "usdt/state.h"

#define MOST_NAMES (CALI_ABI_MAX_NAME / sizeof(uint64_t))

/* The regions of `holder`, which may be marking meanwhile, after those that it works for. */
static uint64_t intern_path(struct thread *thread, const struct thread *holder, uint64_t outer)
{
    if (outer == CALI_ABI_UNKNOWN_ORIGIN)
        return CALI_ABI_UNKNOWN_ORIGIN;
    const struct name *first = outer ? name_at(outer & ~(uint64_t)CALI_ABI_ORIGIN_FLAGS) : NULL;
    const size_t n_outer = first ? first->abi.length / sizeof(uint64_t) : 0;
    const size_t depth =
        __atomic_load_n(&holder->abi.head.position, __ATOMIC_ACQUIRE) & CALI_ABI_DEPTH_MASK;
    if (n_outer + depth > MOST_NAMES)
        return CALI_ABI_UNKNOWN_ORIGIN;
    uint64_t names[n_outer + depth + 1];
    if (first)
        memcpy(names, (const char *)first + offsetof(struct name, text), first->abi.length);
    for (size_t level = 0; level < depth; level++)
        glimpse(&names[n_outer + level], &holder->abi.stack[level].name, sizeof *names);
    mark_initialized(names, sizeof names);
    const struct name *path =
        cali_usdt_intern_like(thread, &(struct cali_abi_name){.kind = CALI_ABI_STRING},
                              (const char *)names, (n_outer + depth) * sizeof *names);
    return path->abi.kind == CALI_ABI_STRING ? address_of(path) : CALI_ABI_UNKNOWN_ORIGIN;
}

uint64_t cali_usdt_origin_for(struct thread *thread, uint64_t flags)
{
    if (thread->detours & SHARES_REGIONS)
        cali_usdt_share_regions(thread);
    const uint64_t path = intern_path(thread, thread, tail_of(thread)->origin);
    return path == CALI_ABI_UNKNOWN_ORIGIN ? path : path | flags;
}

void cali_usdt_work_for(struct thread *thread, uint64_t origin)
{
    tail_of(thread)->origin = origin;
    if (!depth_of(thread) != !(thread->detours & OWES_ORIGIN))
        __atomic_xor_fetch(&thread->detours, OWES_ORIGIN, __ATOMIC_RELAXED);
    cali_usdt_mark(thread, CALI_ABI_OP_ESCAPE, CALI_ABI_WORKS_FOR, CALI_ABI_SKIPPED, origin);
}

void cali_usdt_share_regions(struct thread *thread)
{
    struct thread_tail *tail = tail_of(thread);
    if (depth_of(thread) || tail->team_level || !thread->abi.head.next ||
        !(cali_listeners_(&thread->abi) & RECORDER_BITS))
        return;
    const struct thread *first = tail->first_thread ? tail->first_thread : thread;
    for (const struct thread *next; (next = thread_at(first->abi.head.next));)
        first = next; /* new records go in front */
    tail->first_thread = first;
    const uint64_t path = has_ended(first) ? 0 : intern_path(thread, first, 0);
    cali_usdt_work_for(thread,
                       path > CALI_ABI_UNKNOWN_ORIGIN ? path | CALI_ABI_IN_PROCESS_SCOPE : path);
}
