#include "tools/collector/heap.h"

#include "loader/model/monitor.h"
#include "tools/collector/following.h"
#include "tools/collector/gauges.h"
#include "tools/collector/readings.h"
#include "tools/collector/threads.h"
#include "usdt/adapters/hooks.h"
#include "usdt/hash.h"

#include <sys/mman.h>

#define SHARD_BITS 6
#define FIRST_BITS 10
#define PATH_BITS 18
#define PATH_TRIES 64
#define SPINS 1000

typedef struct {
    uintptr_t address; /* 0 in an empty slot */
    uint64_t size;
    uint64_t *paths_bytes; /* or NULL */
} Block;

/* Open addressing, at most half full. */
typedef struct CB_CACHE_LINE {
    uint32_t is_locked, bits;
    uint64_t n_blocks;
    Block *blocks;
} Shard;

/* A fork leaves it all zero in the child, locks included. */
static struct Heap {
    uint64_t bytes;
    gboolean is_stuck; /* a signal handler has left a wrapper for good */
    Shard shards[1 << SHARD_BITS];
    struct {
        uint64_t hash, bytes;
    } paths[1 << PATH_BITS];
} * heap;

static __thread struct {
    const void *last_block; /* that a wrapper has seen */
    int own_depth;
} here __attribute__((tls_model("initial-exec")));

void cb_heap_own(int step)
{
    here.own_depth += step;
}

/* ---- The table ---- */

static uint64_t hash_of(uintptr_t address)
{
    return address * HASH_MULTIPLIER;
}

static Shard *lock_shard(uintptr_t address)
{
    Shard *shard = &heap->shards[hash_of(address) >> (64 - SHARD_BITS)];
    for (int tries = 0; !__atomic_load_n(&heap->is_stuck, __ATOMIC_RELAXED); tries++) {
        if (!__atomic_exchange_n(&shard->is_locked, 1, __ATOMIC_ACQUIRE))
            return shard;
        if (tries > SPINS + CB_PATIENT_NAPS)
            __atomic_store_n(&heap->is_stuck, TRUE, __ATOMIC_RELAXED);
        if (tries > SPINS)
            cb_nap();
    }
    return NULL;
}

static size_t home_of(const Shard *shard, uintptr_t address)
{
    return hash_of(address) << SHARD_BITS >> (64 - shard->bits);
}

/* Its slot, or an empty one. */
static Block *find(const Shard *shard, uintptr_t address)
{
    size_t at = home_of(shard, address);
    while (shard->blocks[at].address && shard->blocks[at].address != address)
        at = (at + 1) & (((size_t)1 << shard->bits) - 1);
    return &shard->blocks[at];
}

static gboolean make_room(Shard *shard)
{
    const Shard old = {.bits = shard->bits, .blocks = shard->blocks};
    if (old.blocks && shard->n_blocks < (size_t)1 << (old.bits - 1))
        return TRUE;
    const uint32_t bits = old.blocks ? old.bits + 1 : FIRST_BITS;
    Block *blocks = mmap(NULL, sizeof(Block) << bits, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (blocks == MAP_FAILED)
        return FALSE;
    shard->blocks = blocks;
    shard->bits = bits;
    for (size_t i = 0; old.blocks && i < (size_t)1 << old.bits; i++)
        if (old.blocks[i].address)
            *find(shard, old.blocks[i].address) = old.blocks[i];
    if (old.blocks)
        munmap(old.blocks, sizeof(Block) << old.bits);
    return TRUE;
}

/* Moves later entries up, so that no search ends at the gap. */
static void remove_block(Shard *shard, Block *block)
{
    const size_t mask = ((size_t)1 << shard->bits) - 1;
    size_t gap = (size_t)(block - shard->blocks);
    for (size_t at = (gap + 1) & mask; shard->blocks[at].address; at = (at + 1) & mask) {
        if (((at - home_of(shard, shard->blocks[at].address)) & mask) < ((at - gap) & mask))
            continue;
        shard->blocks[gap] = shard->blocks[at];
        gap = at;
    }
    shard->blocks[gap].address = 0;
    shard->n_blocks--;
}

static void subtract(const Block *block)
{
    __atomic_sub_fetch(&heap->bytes, block->size, __ATOMIC_RELAXED);
    if (block->paths_bytes)
        __atomic_sub_fetch(block->paths_bytes, block->size, __ATOMIC_RELAXED);
}

/* Gives the sums with it: the process's, and its path's. */
static gboolean follow(const Block *block, uint64_t sums[2])
{
    Shard *shard = lock_shard(block->address);
    Block *slot = shard && make_room(shard) ? find(shard, block->address) : NULL;
    if (slot && slot->address) /* it was freed in some way that we do not see */
        subtract(slot);
    if (slot) {
        shard->n_blocks += !slot->address;
        *slot = *block;
        sums[0] = __atomic_add_fetch(&heap->bytes, block->size, __ATOMIC_RELAXED);
        if (block->paths_bytes)
            sums[1] = __atomic_add_fetch(block->paths_bytes, block->size, __ATOMIC_RELAXED);
    }
    if (shard)
        __atomic_store_n(&shard->is_locked, 0, __ATOMIC_RELEASE);
    return slot != NULL;
}

/* Before it is freed, when another thread may get its address. Gives what was known of it. */
static Block forget(const void *address)
{
    Block known = {0};
    const int saved_errno = errno;
    cb_readings_note_free(address);
    Shard *shard = address ? lock_shard((uintptr_t)address) : NULL;
    errno = saved_errno;
    if (!shard)
        return known;
    Block *slot = shard->blocks ? find(shard, (uintptr_t)address) : NULL;
    if (slot && slot->address) {
        known = *slot;
        subtract(slot);
        remove_block(shard, slot);
    }
    __atomic_store_n(&shard->is_locked, 0, __ATOMIC_RELEASE);
    return known;
}

/* ---- Allocations ---- */

/* The same on all threads; 0 outside every region. */
static uint64_t hash_path(const struct thread *record)
{
    const uint64_t depth = MIN(depth_of(record), CALI_ABI_MAX_DEPTH);
    uint64_t hash = 0;
    for (uint64_t level = 0; level < depth; level++)
        if (name_at(record->abi.stack[level].name)->abi.kind != CALI_ABI_ITERATION)
            hash = hash_mix(hash, record->abi.stack[level].name) | 1;
    return hash;
}

static uint64_t *bytes_of_path(uint64_t hash)
{
    for (uint64_t i = 0; i < PATH_TRIES; i++) {
        __typeof__(&heap->paths[0]) path =
            &heap->paths[((hash_of(hash) >> (64 - PATH_BITS)) + i) % (1 << PATH_BITS)];
        uint64_t known = __atomic_load_n(&path->hash, __ATOMIC_RELAXED);
        if ((!known && __atomic_compare_exchange_n(&path->hash, &known, hash, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED)) ||
            known == hash)
            return &path->bytes;
    }
    return NULL;
}

static void charge(struct thread_state *state, Block block, uint64_t path)
{
    uint64_t sums[2] = {0};
    gboolean is_followed = FALSE;
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (!thread || !CONTROL.on || !TABLES.monitors || !(TABLES.monitors->gauges & CB_READ_HEAP))
            continue;
        if (!is_followed) {
            block.paths_bytes = bytes_of_path(path);
            is_followed = follow(&block, sums);
        }
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (is_followed)
            cb_gauges_note_allocation(thread, block.size, sums[0],
                                      block.paths_bytes ? &sums[1] : NULL);
        else
            thread->lost[CB_LOST_COUNTERS]++;
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
}

/* A handler has interrupted a mark, or has jumped out of one. */
static void count_missed(void)
{
    EACH_SLOT (slot, active_slots()) {
        CbArenaHeader *header = cb_slots[slot].arena->header;
        if (header->monitors.gauges & CB_READ_HEAP)
            __atomic_add_fetch(&header->untraced_calls, 1, __ATOMIC_RELAXED);
    }
}

static void *note_block(CbAllocator by, void *address, size_t size, size_t element_size)
{
    here.last_block = address;
    if (!address || here.own_depth)
        return address;
    struct thread_state *state = cb_own_state();
    const uint64_t path = state ? hash_path(cb_here.thread) : 0;
    const int saved_errno = errno;
    if (path && cb_wait_between_marks(state)) {
        charge(state, (Block){(uintptr_t)address, size, NULL}, path);
        cb_release_between_marks(state);
    } else if (path) {
        count_missed();
    }
    cb_readings_note_block(by, address, size, element_size);
    errno = saved_errno;
    return address;
}

/* ---- The wrappers ---- */

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(malloc) X(calloc) X(realloc) X(free) X(aligned_alloc) X(memalign) X(posix_memalign) X(valloc)

/* C++'s operators, for an allocator that has its own, as jemalloc and tcmalloc do. The C++
 * library's call the functions above. Each takes at most three words. */
#define NEWS(X)                                                                                    \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t)  \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETES(X)                                                                                 \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t)                          \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                               \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t)                          \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

enum {
#define INDEX(name) HOOK_##name,
    FUNCTIONS(INDEX) NEWS(INDEX) DELETES(INDEX) N_HOOKS
};
// clang-format on

static struct hook hooks[N_HOOKS];

#define NEXT(name) ((__typeof__(&wrap_##name))hooks[HOOK_##name].next)

static void *wrap_malloc(size_t size)
{
    return note_block(CB_BY_MALLOC, NEXT(malloc)(size), size, 1);
}

static void *wrap_calloc(size_t n, size_t size)
{
    return note_block(CB_BY_CALLOC, NEXT(calloc)(n, size), n * size, size);
}

static void *wrap_realloc(void *old, size_t size)
{
    const Block known = forget(old);
    void *address = NEXT(realloc)(old, size);
    const int saved_errno = errno;
    if (!address && size > 0 && known.address)
        follow(&known, (uint64_t[2]){0});
    errno = saved_errno;
    return note_block(CB_BY_REALLOC, address, size, 1);
}

static void wrap_free(void *address)
{
    forget(address);
    NEXT(free)(address);
}

static void *wrap_aligned_alloc(size_t alignment, size_t size)
{
    return note_block(CB_BY_MEMALIGN, NEXT(aligned_alloc)(alignment, size), size, 1);
}

static void *wrap_memalign(size_t alignment, size_t size)
{
    return note_block(CB_BY_MEMALIGN, NEXT(memalign)(alignment, size), size, 1);
}

static int wrap_posix_memalign(void **address, size_t alignment, size_t size)
{
    const int failure = NEXT(posix_memalign)(address, alignment, size);
    if (!failure)
        note_block(CB_BY_MEMALIGN, *address, size, 1);
    return failure;
}

static void *wrap_valloc(size_t size)
{
    return note_block(CB_BY_MEMALIGN, NEXT(valloc)(size), size, 1);
}

/* It may throw, and it may get the block through another wrapper. */
#define NEW(name)                                                                                  \
    static void *wrap_##name(size_t size, uintptr_t second, uintptr_t third)                       \
    {                                                                                              \
        here.last_block = NULL;                                                                    \
        void *address = NEXT(name)(size, second, third);                                           \
        return address == here.last_block ? address : note_block(CB_BY_MALLOC, address, size, 1);  \
    }
NEWS(NEW)

#define DELETE(name)                                                                               \
    static void wrap_##name(void *address, uintptr_t second, uintptr_t third)                      \
    {                                                                                              \
        forget(address);                                                                           \
        NEXT(name)(address, second, third);                                                        \
    }
DELETES(DELETE)

static struct hook hooks[N_HOOKS] = {
#define HOOK(symbol) {.name = #symbol, .wrapper = wrap_##symbol},
    FUNCTIONS(HOOK) NEWS(HOOK) DELETES(HOOK)};

/* FALSE if malloc is in the program itself. Its own calls then pass no GOT, so we would see a
 * library allocate a block, and never the program free it. */
static gboolean choose_hooks(void)
{
    struct module allocator;
    if (!cali_module_at(cali_modules_find("malloc"), &allocator) || !*allocator.file)
        return FALSE;
    for (struct hook *hook = &hooks[HOOK__Znwm]; hook < hooks + N_HOOKS; hook++)
        hook->is_off = !cali_module_segment(&allocator, (uintptr_t)cali_modules_find(hook->name));
    return TRUE;
}

void cb_heap_redirect_if_wanted(void)
{
    static gboolean is_tried;
    if (!(__atomic_load_n(&cb_gauges_wanted, __ATOMIC_RELAXED) & CB_READ_HEAP ||
          __atomic_load_n(&cb_readings_wanted, __ATOMIC_RELAXED) & CB_READS_HEAP) ||
        __atomic_exchange_n(&is_tried, TRUE, __ATOMIC_RELAXED))
        return;
    CB_SHIELDED;
    if (!choose_hooks()) {
        cb_say_plainly("cali-bpf: the profile will lack the heap: malloc is linked into the "
                       "program; link its allocator as a shared library\n");
        return;
    }
    cb_threads_pause();
    heap = mmap(NULL, sizeof *heap, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap != MAP_FAILED && madvise(heap, sizeof *heap, MADV_WIPEONFORK) == 0) {
        cali_hooks_install(hooks, N_HOOKS, NULL);
        __atomic_store_n(&cb_heap_bytes, &heap->bytes, __ATOMIC_RELEASE);
    } else {
        cb_say_plainly("cali-bpf: the profile will lack the heap: that needs memory for a table, "
                       "and Linux 4.14 or later\n");
    }
    cb_threads_resume();
}
