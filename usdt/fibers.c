/*
 * Fibers: several stacks that take turns on one thread, each with open regions of its own.
 *
 * Nothing tells us of a switch, but each recorded begin notes its stack pointer. An end that comes
 * far from the top frame's, and near that of an earlier frame of its name, proves that the thread
 * has fibers. From then on each mark first parks the frames of other stacks, and brings back those
 * of its own. They lie above the frames of the thread's native stack.
 */
#include "usdt/hash.h"
#include "usdt/ring.h"
#include "usdt/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define MAX_PARKED 65536
#define BUCKET_BITS 12
#define BUCKET_SPAN_BITS 16 /* stacks within so many bytes share a bucket */
#define MIN_REACH (2 * NEAR_BYTES)
#define MAX_REACH 262144
#define MAIN_STACK_BYTES (1UL << 30)
#define FIRST_MAPPINGS_BYTES (4UL << 20)
#define LARGEST_STACK_BYTES (1UL << 36)
#define LOWEST_ADDRESS 0x400000 /* and above any thread's id */
#ifdef __GLIBC__
#define DESCRIPTOR_BYTES 1792
#else
#define DESCRIPTOR_BYTES 0
#endif

/* Entries are referred to by index, and 0 is none. */
struct parked {
    struct cali_abi_frame frame;
    uint64_t stamp;
    uint32_t above;      /* the fiber's next frame, or the next free entry */
    uint32_t next_fiber; /* in the bucket; of a fiber's outermost frame */
};

struct fibers {
    uintptr_t reach; /* marks less far apart than this are on one stack */
    bool switching;
    uint32_t n_parked, used, free;
    uint32_t buckets[1 << BUCKET_BITS];
    struct parked parked[MAX_PARKED];
};

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
    return a > b ? a - b : b - a;
}

/* On aarch64, or with no randomization, mappings may begin only 128 MiB below it. The kernel puts
 * the dynamic linker and the vDSO first. */
static uintptr_t main_stack_bytes(uintptr_t top)
{
    const uintptr_t firsts[] = {getauxval(AT_BASE), getauxval(AT_SYSINFO_EHDR)};
    uintptr_t bytes = MAIN_STACK_BYTES;
    for (size_t i = 0; i < sizeof firsts / sizeof *firsts; i++)
        if (top - firsts[i] - FIRST_MAPPINGS_BYTES < bytes)
            bytes = top - firsts[i] - FIRST_MAPPINGS_BYTES;
    return bytes;
}

/* pthread_getattr_np calls malloc. But glibc's descriptor of a thread lies at the top of its stack,
 * and holds that block's address and size, side by side. The main thread's has none. */
static void find_native_stack(struct thread *thread)
{
    struct thread_tail *tail = tail_of(thread);
    const uintptr_t *words = (const uintptr_t *)pthread_self();
    tail->stack_generation = thread->generation;
    const int saved_errno = errno;
    tail->stack_size = main_stack_bytes(getauxval(AT_EXECFN));
    tail->stack_start = getauxval(AT_EXECFN) - tail->stack_size;
    errno = saved_errno;
    for (size_t i = 0; i + 1 < DESCRIPTOR_BYTES / sizeof *words; i++)
        if (words[i] % 16 == 0 && words[i] >= LOWEST_ADDRESS &&
            words[i] < (uintptr_t)words - DESCRIPTOR_BYTES && words[i + 1] < LARGEST_STACK_BYTES &&
            words[i] + words[i + 1] - (uintptr_t)words - 1 < ARCH_MAX_PAGE_SIZE * 2UL) {
            tail->stack_start = words[i];
            tail->stack_size = words[i + 1];
        }
}

static bool is_native(const struct thread *thread, uintptr_t pointer)
{
    return pointer - tail_of(thread)->stack_start < tail_of(thread)->stack_size;
}

static bool are_apart(const struct thread *thread, uintptr_t a, uintptr_t b, uintptr_t reach)
{
    return is_native(thread, a) != is_native(thread, b) ||
           (!is_native(thread, a) && distance(a, b) >= reach);
}

static void tell(struct thread *thread, int64_t step, uint64_t level, uint64_t what,
                 uint64_t operand)
{
    cali_usdt_step(thread, step, CALI_ABI_OP_ESCAPE, level, what, operand);
}

/* ---- Parking ---- */

static uint32_t *bucket_of(struct fibers *fibers, uintptr_t pointer)
{
    return &fibers->buckets[hash_mix(0, pointer >> BUCKET_SPAN_BITS) >> (64 - BUCKET_BITS)];
}

/* Goes back through the ring from `*at` to the frame's begin. Gives 0 if that is gone. */
static uint64_t begin_stamp(const struct thread *thread, uint64_t level, uint64_t *at)
{
    const struct cali_abi_mark *ring = thread->abi.ring;
    while (*at > 1 && thread->abi.head.written - *at < CALI_ABI_RING_SIZE - 1) {
        const struct cali_abi_mark *mark = &ring[--*at % CALI_ABI_RING_SIZE];
        const struct cali_abi_mark *before = &ring[(*at - 1) % CALI_ABI_RING_SIZE];
        const uint32_t op = CALI_ABI_WORD_OP(mark->word);
        if ((op != CALI_ABI_OP_BEGIN && op != CALI_ABI_OP_ESCAPE) ||
            (CALI_ABI_WORD_LEVEL(mark->word) & ~CALI_ABI_IS_ITERATION) > level)
            continue;
        if (CALI_ABI_WORD_NAME(mark->word) != thread->abi.stack[level].name) {
            ++*at; /* its marks are muted, and this one is a lower frame's */
            return 0;
        }
        return op == CALI_ABI_OP_BEGIN             ? mark->stamp
               : before->word == CALI_ABI_OP_VALUE ? before->stamp
                                                   : 0;
    }
    return 0;
}

/* Takes the parked fiber that is nearest out of its bucket. Gives its outermost frame, or 0. */
static uint32_t take_fiber(struct fibers *fibers, uintptr_t pointer)
{
    uint32_t *best = NULL;
    uintptr_t nearest = fibers->reach;
    for (uintptr_t span = (pointer - nearest) >> BUCKET_SPAN_BITS;
         span <= (pointer + fibers->reach) >> BUCKET_SPAN_BITS; span++)
        for (uint32_t *link = bucket_of(fibers, span << BUCKET_SPAN_BITS); *link;
             link = &fibers->parked[*link].next_fiber)
            if (distance(stack_pointer_of(&fibers->parked[*link].frame), pointer) < nearest) {
                nearest = distance(stack_pointer_of(&fibers->parked[*link].frame), pointer);
                best = link;
            }
    const uint32_t index = best ? *best : 0;
    if (best)
        *best = fibers->parked[index].next_fiber;
    return index;
}

/* The level at which the frame at `first` would have begun if its fiber had been alone. */
static uint64_t rightful_level(const struct thread *thread, uint64_t first, uint64_t base,
                               uintptr_t reach)
{
    const uintptr_t pointer = stack_pointer_of(&thread->abi.stack[first]);
    uint64_t next = first;
    for (uint64_t level = first; level-- > base;) {
        const uintptr_t other = stack_pointer_of(&thread->abi.stack[level]);
        if (other && !are_apart(thread, other, pointer, reach))
            return next;
        next = other ? level : next;
    }
    return base;
}

/* The frames from `first` up, below any that their fiber has parked already. If there is no room,
 * their ends will be told of as mismatched. */
static void park(struct thread *thread, struct fibers *fibers, uint64_t first, uint64_t base,
                 uint64_t *at)
{
    const uintptr_t pointer = stack_pointer_of(&thread->abi.stack[first]);
    const uint64_t count = depth_of(thread) - first;
    if (fibers->n_parked + count < MAX_PARKED) {
        uint32_t above = take_fiber(fibers, pointer);
        for (uint64_t level = depth_of(thread); level-- > first; fibers->n_parked++) {
            const uint32_t index = fibers->free ? fibers->free : ++fibers->used;
            if (fibers->free)
                fibers->free = fibers->parked[index].above;
            fibers->parked[index] =
                (struct parked){thread->abi.stack[level], begin_stamp(thread, level, at), above, 0};
            above = index;
        }
        fibers->parked[above].next_fiber = *bucket_of(fibers, pointer);
        *bucket_of(fibers, pointer) = above;
    }
    tell(thread, -(int64_t)count, first, first == base ? CALI_ABI_PARKED : CALI_ABI_STRAYED,
         rightful_level(thread, first, base, fibers->reach));
}

static void resume(struct thread *thread, struct fibers *fibers, uintptr_t pointer)
{
    uint32_t index = take_fiber(fibers, pointer);
    while (index) {
        struct parked *parked = &fibers->parked[index];
        const uint64_t level = depth_of(thread);
        if (level < CALI_ABI_MAX_DEPTH) {
            thread->abi.stack[level] = parked->frame;
            tell(thread, 1, level, parked->frame.name, parked->stamp);
        }
        const uint32_t above = parked->above;
        parked->above = fibers->free;
        fibers->free = index;
        fibers->n_parked--;
        index = above;
    }
}

/* ---- Following the program ---- */

/* The level at which the top stack's frames start. A frame with no pointer goes with the one below.
 */
static uint64_t top_stack(const struct thread *thread, uintptr_t reach)
{
    uint64_t first = depth_of(thread);
    uintptr_t outermost = 0;
    for (uint64_t level = first; level-- > 0;) {
        const uintptr_t pointer = stack_pointer_of(&thread->abi.stack[level]);
        if (pointer && outermost && are_apart(thread, pointer, outermost, reach))
            break;
        if (pointer) {
            outermost = pointer;
            first = level;
        }
    }
    return first;
}

static uintptr_t top_pointer(const struct thread *thread)
{
    uintptr_t pointer = 0;
    for (uint64_t level = depth_of(thread); level-- > 0 && !pointer;)
        pointer = stack_pointer_of(&thread->abi.stack[level]);
    return pointer;
}

static uint64_t native_depth(const struct thread *thread)
{
    uint64_t depth = depth_of(thread);
    for (uint64_t level = depth; level-- > 0;) {
        const uintptr_t pointer = stack_pointer_of(&thread->abi.stack[level]);
        if (pointer && is_native(thread, pointer))
            break;
        depth = pointer ? level : depth;
    }
    return depth;
}

/* How far it is from the frame that an end belongs to, to the nearest of another stack that began
 * later; 0 if there is no such pair. Stacks that are carved out of the thread's own show only by a
 * frame that the end would otherwise have been taken for. */
static uintptr_t distance_to_other_stack(const struct thread *thread, uintptr_t pointer,
                                         uint64_t ended, bool *is_carved)
{
    uintptr_t next = 0, namesake = 0;
    for (uint64_t level = depth_of(thread); level-- > 0;) {
        const struct cali_abi_frame *frame = &thread->abi.stack[level];
        const uintptr_t begun = stack_pointer_of(frame), apart = distance(begun, pointer);
        const bool fits = is_ended_by(frame->name, ended);
        if (fits && (!begun || apart <= NEAR_BYTES)) {
            *is_carved = begun && !next && namesake;
            return !begun ? 0 : next ? next : namesake;
        }
        if (begun && are_apart(thread, begun, pointer, 2 * MIN_REACH))
            next = next && next < apart ? next : apart;
        else if (fits && apart < 2 * MIN_REACH)
            return 0;
        else if (fits && (!namesake || apart < namesake))
            namesake = apart;
    }
    return 0;
}

static struct fibers *start(struct thread *thread, uintptr_t spacing)
{
    HIDDEN_FROM_SANITIZERS;
    struct fibers **fibers = &tail_of(thread)->fibers;
    const int saved_errno = errno;
    void *memory = *fibers ? *fibers
                           : mmap(NULL, sizeof **fibers, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    if (memory == MAP_FAILED)
        return NULL;
    *fibers = memory;
    const uintptr_t reach = spacing / 2 < MAX_REACH ? spacing / 2 : MAX_REACH;
    if (!(thread->detours & ON_FIBERS) || reach < (*fibers)->reach)
        (*fibers)->reach = reach;
    __atomic_or_fetch(&thread->detours, ON_FIBERS, __ATOMIC_RELAXED);
    return *fibers;
}

void cali_usdt_follow_fiber(struct thread *thread, uintptr_t pointer, uint64_t ended)
{
    if (depth_of(thread) > CALI_ABI_MAX_DEPTH || thread->abi.head.busy ||
        ring_has_missed_marks(thread, thread->abi.head.position))
        return;
    if (tail_of(thread)->stack_generation != thread->generation)
        find_native_stack(thread);
    bool is_carved = false;
    const uintptr_t spacing =
        ended ? distance_to_other_stack(thread, pointer, ended, &is_carved) : 0;
    if (is_carved) /* its own frames are then one more fiber's */
        tail_of(thread)->stack_size = 0;
    struct fibers *fibers = spacing                       ? start(thread, spacing)
                            : thread->detours & ON_FIBERS ? tail_of(thread)->fibers
                                                          : NULL;
    if (!fibers || fibers->switching)
        return;
    const uint64_t base = native_depth(thread);
    if (!spacing && depth_of(thread) > base &&
        !are_apart(thread, top_pointer(thread), pointer, fibers->reach))
        return;
    fibers->switching = true;
    uint64_t at = thread->abi.head.written;
    while (depth_of(thread) > base)
        park(thread, fibers, top_stack(thread, fibers->reach), base, &at);
    if (!is_native(thread, pointer))
        resume(thread, fibers, pointer);
    fibers->switching = false;
}

void cali_usdt_forget_fibers(struct thread *thread)
{
    if (!(thread->detours & ON_FIBERS))
        return;
    HIDDEN_FROM_SANITIZERS;
    __atomic_and_fetch(&thread->detours, (uint16_t)(uint16_t)~ON_FIBERS, __ATOMIC_RELAXED);
    memset(tail_of(thread)->fibers, 0, offsetof(struct fibers, parked));
}
