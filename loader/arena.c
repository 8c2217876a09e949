#include "loader/arena.h"

#include "loader/pools.h"
#include "tools/profile/error.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ALIGNMENT 64
/* A full queue makes the program wait instead of dropping events, so it need not be large. */
#define QUEUE_BYTES (4 << 20)
/* An entry is its size and an event. It never wraps, but may run on past the queue's end. */
#define LONGEST_ENTRY (2UL * CALI_ABI_MAX_NAME)
#define SENDER_WAIT_NS 10000000

static uint64_t monotonic_ns(const CbKernel *tables)
{
    struct timespec now;
    (void)tables;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void *carve(uintptr_t *at, size_t count, size_t size)
{
    const uintptr_t start = *at;
    *at += (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return (void *)start;
}

/* Points `arena` into memory at `base`, as `plan` has it. Gives the size. */
static uint64_t lay_out(CbArena *arena, const CbArenaHeader *plan, void *base)
{
    const struct cb_pool *pools = plan->control.pools;
    const uint32_t threads = pools[CB_POOL_THREADS].size, processes = pools[CB_POOL_PROCESSES].size;
    CbKernel *tables = &arena->tables;
    uintptr_t at = (uintptr_t)base;
    arena->header = carve(&at, 1, sizeof *plan);
    tables->nodes = carve(&at, pools[CB_POOL_NODES].size, sizeof *tables->nodes);
    tables->octaves = carve(&at, pools[CB_POOL_OCTAVES].size, sizeof *tables->octaves);
    tables->series = carve(&at, pools[CB_POOL_SERIES].size, sizeof *tables->series);
    tables->threads = carve(&at, threads, sizeof *tables->threads);
    tables->processes = carve(&at, processes, sizeof *tables->processes);
    tables->batches = plan->tracing ? carve(&at, threads, sizeof *tables->batches) : NULL;
    tables->free_lists = carve(&at, plan->free_entries, sizeof *tables->free_lists);
    arena->lives = carve(&at, threads, sizeof *arena->lives);
    arena->programs = carve(&at, processes, sizeof *arena->programs);
    arena->queue = carve(&at, plan->queue_bytes + LONGEST_ENTRY, 1);
    return at - (uintptr_t)base;
}

static void move_into(CbArena *arena, CbArenaHeader *header)
{
    const uint32_t cpu_times =
        1U << CB_COUNTER_CPU_NS | 1U << CB_COUNTER_USER_TICKS | 1U << CB_COUNTER_SYSTEM_TICKS;
    lay_out(arena, header, header);
    arena->tables.control = &header->control;
    arena->tables.groups = header->groups;
    arena->tables.unmeasured = header->cpu_times ? ~cpu_times : UINT32_MAX;
    arena->tables.ktime_ns = monotonic_ns;
}

static void *map(size_t size, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

gboolean cb_arena_create(CbArena *arena, const CbRecordOptions *options, int fd, GError **error)
{
    CbArenaHeader *plan = g_aligned_alloc0(1, sizeof *plan, ALIGNMENT);
    CbArena sketch = {.tables.control = &plan->control};
    g_strlcpy(plan->version, CALI_BPF_VERSION, sizeof plan->version);
    plan->free_entries = cb_pools_plan(&sketch.tables, options);
    plan->groups = sketch.tables.groups;
    plan->tracing = options->trace != NULL;
    plan->cpu_times = options->cpu_times != FALSE;
    plan->queue_bytes = options->trace && options->trace_buffer_mb
                            ? (uint64_t)options->trace_buffer_mb << 20
                            : QUEUE_BYTES;
    plan->control.stop_ns = INT64_MAX;
    plan->size = lay_out(&sketch, plan, NULL);

    CbArenaHeader *header =
        fd < 0 || ftruncate(fd, (off_t)plan->size) == 0 ? map(plan->size, fd) : NULL;
    if (header) {
        memcpy(header, plan, offsetof(CbArenaHeader, control.tid_filter));
        move_into(arena, header);
        arena->tables.is_own = fd < 0;
        cb_arena_init_mutex(&header->sending);
        cb_pools_fill(&arena->tables);
    } else {
        cb_fail(error, "cannot map %ju MB for the collector's tables: %s; check `ulimit -a`",
                (uintmax_t)plan->size >> 20, g_strerror(errno));
    }
    g_aligned_free(plan);
    return header != NULL;
}

gboolean cb_arena_join(CbArena *arena, int fd, GError **error)
{
    struct stat file;
    CbArenaHeader *header = fstat(fd, &file) == 0 ? map((size_t)file.st_size, fd) : NULL;
    if (!header)
        return cb_fail(error, "cannot map its tables: %s; check `ulimit -a`", g_strerror(errno));
    CbArena sketch = {0};
    if ((size_t)file.st_size < sizeof *header ||
        strncmp(header->version, CALI_BPF_VERSION, sizeof header->version) != 0 ||
        lay_out(&sketch, header, NULL) != (uint64_t)file.st_size) {
        munmap(header, (size_t)file.st_size);
        return cb_fail(error, "the command and the collector are of different versions");
    }
    move_into(arena, header);
    return TRUE;
}

void cb_arena_clear(CbArena *arena)
{
    cb_pools_clear(&arena->tables);
    if (arena->header)
        munmap(arena->header, arena->header->size);
    *arena = (CbArena){0};
}

void cb_arena_init_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* The kernel's word is one of the first two, whichever the C library uses. */
gboolean cb_arena_holder_died(const pthread_mutex_t *mutex)
{
    uint32_t words[2];
    memcpy(words, mutex, sizeof words);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return ((words[0] | words[1]) & FUTEX_OWNER_DIED) != 0;
}

/* ---- The queue ---- */

/* Its holder may have been stopped or killed. `sent` moves last, so it left nothing half done. */
static gboolean lock_queue(CbArenaHeader *header)
{
    const uint64_t until_ns = monotonic_ns(NULL) + SENDER_WAIT_NS;
    const struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
    const int result = pthread_mutex_clocklock(&header->sending, CLOCK_MONOTONIC, &until);
    return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(&header->sending) == 0);
}

gboolean cb_arena_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                       size_t tail_size)
{
    CbArenaHeader *header = arena->header;
    const uint64_t size = sizeof size + (head_size + tail_size + 7) / 8 * 8;
    if (!lock_queue(header))
        return FALSE;
    const gboolean fits =
        header->sent + size - __atomic_load_n(&header->received, __ATOMIC_ACQUIRE) <=
        header->queue_bytes;
    if (fits) {
        char *at = mempcpy(arena->queue + header->sent % header->queue_bytes, &size, sizeof size);
        memcpy(mempcpy(at, head, head_size), tail, tail_size);
        __atomic_store_n(&header->sent, header->sent + size, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&header->sending);
    return fits;
}

gboolean cb_arena_receive(CbArena *arena)
{
    CbArenaHeader *header = arena->header;
    const uint64_t first = header->received;
    const uint64_t end = __atomic_load_n(&header->sent, __ATOMIC_ACQUIRE);
    while (header->received < end) {
        const uint64_t *size = (uint64_t *)(arena->queue + header->received % header->queue_bytes);
        const struct cb_event *event = (const struct cb_event *)(size + 1);
        /* The process that it was about may have been forgotten, and its place taken. */
        if (!event->serial || arena->tables.processes[event->process].serial == event->serial)
            arena->tables.send(event, arena->tables.receiver);
        __atomic_store_n(&header->received, header->received + *size, __ATOMIC_RELEASE);
    }
    return end > first;
}
