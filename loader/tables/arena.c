#include "loader/tables/arena.h"

#include "loader/base/error.h"
#include "loader/tables/monitor_log.h"
#include "loader/tables/readings.h"
#include "loader/tables/run_metadata.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ALIGNMENT (CB_LIST_ALIGNMENT * sizeof(uint32_t)) /* the largest page */
#define FIRST_BYTES 16384
/* The rest of the header is only the kernel's. */
#define HEADER_BYTES offsetof(CbArenaHeader, control.tid_filter)
/* Places for arenas, terabytes from where the kernel puts a program's heap and mappings. */
#define FIRST_PLACE 0x380000000000ULL
#define PLACE_BYTES (1ULL << 38)
#define PLACES 64
/* A full queue makes the program wait, but not for ever, and on a crowded machine the reader may be
 * far behind. So there is room for the names of a good part of the paths. */
#define QUEUE_BYTES_PER_PATH 32
#define QUEUE_BLOCK (1U << 20) /* what has been read is given back to the kernel in these */
#define MAX_QUEUE_BLOCKS 1024
#define TRACE_QUEUE_BYTES (512 << 10)
/* An entry is its size and an event. It never wraps, but may run on past the queue's end. */
#define LONGEST_ENTRY MAX(2UL * CALI_ABI_MAX_NAME, sizeof(uint64_t) + sizeof(CbSampleEvent))
#define LOG_BYTES_PER_PATH 64
#define MOST_DEFAULT_LOG_BYTES (32 << 20)
#define SENDER_WAIT_US 10000
/* The program waits for this, and it gives the counter's rate to some ten parts in a million. */
#define CALIBRATION_NS 3000000
#define LEAD_TICKS (1ULL << 40)

static uint64_t monotonic_ns(const CbTables *tables)
{
    struct timespec now;
    (void)tables;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static gboolean receive(CbTables *tables)
{
    cb_arena_receive((CbArena *)tables);
    return TRUE;
}

static const char *build_id_of(const CbTables *tables, uint64_t process)
{
    const char *id = ((const CbArena *)tables)->programs[process].build_id;
    return *id ? id : NULL;
}

static void describe(const CbTables *tables, const CbProcess *process, CbProfile *profile)
{
    const CbArena *arena = (const CbArena *)tables;
    cb_profile_health(profile)->losses[CB_LOSS_UNACCOUNTED] +=
        (uint64_t)MAX(__atomic_load_n(&arena->header->unaccounted, __ATOMIC_RELAXED), 0);
    cb_profile_health(profile)->losses[CB_LOSS_WRAPPED_CALLS] +=
        __atomic_load_n(&arena->header->untraced_calls, __ATOMIC_RELAXED);
    for (uint32_t i = cb_pool_used(tables, CB_POOL_PROCESSES); process && i-- > 1;) {
        const CbArenaProgram *program = &arena->programs[i];
        if (*program->path && g_strcmp0(program->build_id, process->build_id) == 0) {
            cb_note_executable(profile, program->path, program->modified_s);
            return;
        }
    }
}

/* ---- Memory ---- */

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Sets the sizes of the sections, and gives that of the arena. */
static uint64_t lay_out(CbArena *arena, const struct cb_pool *pools, gboolean tracing,
                        uint64_t queue_bytes, uint64_t log_bytes)
{
    const size_t threads = pools[CB_POOL_THREADS].limit;
    size_t shapes[CB_SECTIONS][2] = {
        [CB_SECTION_BATCHES] = {sizeof(struct cb_batch), tracing ? threads : 0},
        [CB_SECTION_LIVES] = {sizeof *arena->lives, threads},
        [CB_SECTION_MONITORED] = {sizeof(CbMonitored), log_bytes ? threads : 0},
        [CB_SECTION_MONITOR_LOG] = {sizeof(uint64_t), log_bytes / sizeof(uint64_t)},
        [CB_SECTION_WATCHES] = {sizeof *arena->watches, threads},
        [CB_SECTION_PROGRAMS] = {sizeof *arena->programs, pools[CB_POOL_PROCESSES].limit},
        [CB_SECTION_QUEUE] = {1, queue_bytes + LONGEST_ENTRY},
    };
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++) {
        shapes[id][0] = cb_pool_element_size(id);
        shapes[id][1] = pools[id].limit;
        shapes[CB_SECTION_LISTS + id][0] = sizeof *arena->tables.free_lists;
        shapes[CB_SECTION_LISTS + id][1] = pools[id].list_size;
    }
    uint64_t size = aligned(sizeof *arena->header);
    for (int i = 0; i < CB_SECTIONS; i++) {
        arena->sections[i] = (CbArenaSection){.element_size = shapes[i][0],
                                              .size = aligned(shapes[i][0] * shapes[i][1])};
        size += arena->sections[i].size;
    }
    return size;
}

/* At `address`, or anywhere if that is NULL. */
static void *map(char *address, size_t size, int fd, size_t offset)
{
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd,
                        fd < 0 ? 0 : (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    if (address && memory != address) {
        munmap(memory, size);
        return NULL;
    }
    madvise(memory, size, MADV_DONTDUMP);
    munlock(memory, size);
    return memory;
}

/* Maps the header and the start of each section, or with a `base` of NULL the whole. */
static gboolean map_sections(CbArena *arena, char *base, uint64_t size, int fd)
{
    const size_t page = (size_t)getpagesize();
    size_t offset = aligned(sizeof *arena->header);
    char *const header = map(base, base ? HEADER_BYTES : size, fd, 0);
    for (int i = 0; header && i < CB_SECTIONS; offset += arena->sections[i++].size) {
        CbArenaSection *section = &arena->sections[i];
        section->start = header + offset;
        section->mapped = base ? MIN(section->size, MAX(FIRST_BYTES, page)) : section->size;
        if (base && section->size && !map(section->start, section->mapped, fd, offset)) {
            while (i-- > 0)
                munmap(arena->sections[i].start, arena->sections[i].mapped);
            munmap(header, HEADER_BYTES);
            return FALSE;
        }
    }
    arena->header = (CbArenaHeader *)header;
    return header != NULL;
}

/* Sanitizers and emulators may keep those places to themselves. */
static gboolean map_sparsely(CbArena *arena, uint64_t size, int fd)
{
    for (uint64_t place = 0; place < PLACES; place++)
        if (map_sections(arena, (char *)(FIRST_PLACE + place * PLACE_BYTES), size, fd))
            return TRUE;
    return map_sections(arena, NULL, size, fd);
}

/* Gives how many of the first `count` elements are mapped. Takes no lock: marks call it. */
static uint32_t extend(const CbTables *tables, int which, uint32_t count)
{
    CbArenaSection *section = &((CbArena *)tables)->sections[which];
    size_t mapped = __atomic_load_n(&section->mapped, __ATOMIC_ACQUIRE);
    while (mapped < count * section->element_size && mapped < section->size) {
        const size_t more = MIN(2 * mapped, section->size);
        munlock(section->start, mapped); /* or it would use up what the program may lock */
        /* If that fails and yet all is mapped, another thread was quicker. */
        if (mremap(section->start, mapped, more, 0) == MAP_FAILED &&
            msync(section->start, more, MS_ASYNC) != 0)
            return (uint32_t)(mapped / section->element_size);
        if (__atomic_compare_exchange_n(&section->mapped, &mapped, more, FALSE, __ATOMIC_SEQ_CST,
                                        __ATOMIC_ACQUIRE))
            mapped = more;
    }
    return count;
}

/* A pool's own section comes last, so that none of its elements lacks what goes with it. */
static uint32_t map_elements(const CbTables *tables, enum cb_pool_id pool, uint32_t count)
{
    for (int i = CB_SECTION_BATCHES; pool == CB_POOL_THREADS && i <= CB_SECTION_WATCHES; i++)
        count = extend(tables, i, count);
    if (pool == CB_POOL_PROCESSES)
        count = extend(tables, CB_SECTION_PROGRAMS, count);
    return extend(tables, (int)pool, count);
}

static gboolean map_free_entry(const CbTables *tables, enum cb_pool_id pool, uint32_t place)
{
    return extend(tables, CB_SECTION_LISTS + (int)pool, place + 1) > place;
}

static uint32_t unmeasured(const CbTables *tables, const struct cb_thread *thread)
{
    const CbArena *arena = (const CbArena *)tables;
    const uint32_t ticks = 1U << CB_METRIC_USER_TICKS | 1U << CB_METRIC_SYSTEM_TICKS;
    return ~((arena->header->cpu_times ? 1U << CB_METRIC_CPU_NS | ticks : 0) |
             (arena->watches[thread->index].has_rings ? ~ticks : 0));
}

static void point_at_sections(CbArena *arena)
{
    const CbArenaSection *sections = arena->sections;
    CbArenaHeader *header = arena->header;
    CbTables *tables = &arena->tables;
    tables->nodes = (void *)sections[CB_POOL_NODES].start;
    tables->buckets = (void *)sections[CB_POOL_BUCKETS].start;
    tables->series = (void *)sections[CB_POOL_SERIES].start;
    tables->threads = (void *)sections[CB_POOL_THREADS].start;
    tables->processes = (void *)sections[CB_POOL_PROCESSES].start;
    tables->batches = header->tracing ? (void *)sections[CB_SECTION_BATCHES].start : NULL;
    tables->free_lists = (void *)sections[CB_SECTION_LISTS].start;
    arena->lives = (void *)sections[CB_SECTION_LIVES].start;
    arena->watches = (void *)sections[CB_SECTION_WATCHES].start;
    arena->programs = (void *)sections[CB_SECTION_PROGRAMS].start;
    arena->queue = sections[CB_SECTION_QUEUE].start;
    if (header->monitors.log_bytes) {
        tables->monitors = &header->monitors;
        tables->monitored = (void *)sections[CB_SECTION_MONITORED].start;
        tables->monitor_log = sections[CB_SECTION_MONITOR_LOG].start;
        tables->monitor_log_used = &header->monitor_log_used;
    }
    tables->control = &header->control;
    tables->groups = header->groups;
    tables->unmeasured = unmeasured;
    tables->ktime_ns = monotonic_ns;
    tables->receive = receive;
    tables->build_id = build_id_of;
    tables->describe = describe;
    tables->map_elements = map_elements;
    tables->map_free_entry = map_free_entry;
}

static uint64_t plan_log(const CbTables *tables, const CbMonitors *monitors)
{
    const uint64_t bytes = (uint64_t)tables->max_paths * LOG_BYTES_PER_PATH;
    if (!monitors || (!monitors->n && !monitors->counts_iterations && !monitors->gauges))
        return 0;
    return tables->paths_are_fixed ? bytes : MIN(bytes, MOST_DEFAULT_LOG_BYTES);
}

gboolean cb_arena_create(CbArena *arena, const CbRecordOptions *options, int fd, GError **error)
{
    struct cb_pool pools[CB_POOLS];
    if (!cb_pools_plan(&arena->tables, options, pools, error))
        return FALSE;
    const uint64_t blocks = (uint64_t)arena->tables.max_paths * QUEUE_BYTES_PER_PATH / QUEUE_BLOCK;
    uint64_t queue_bytes =
        !options->trace ? CLAMP(blocks, 2, MAX_QUEUE_BLOCKS) * QUEUE_BLOCK
        : options->trace_buffer_mb && options->trace_buffer_mb != CB_DEFAULT_TRACE_BUFFER_MB
            ? options->trace_buffer_mb << 20
            : TRACE_QUEUE_BYTES;
    if (cb_sampling_is_on(&options->sampling)) /* only a burst uses more than its start */
        queue_bytes += CB_QUEUED_SAMPLE_BYTES;
    const uint64_t log_bytes = plan_log(&arena->tables, options->monitors);
    const uint64_t size = lay_out(arena, pools, options->trace != NULL, queue_bytes, log_bytes);
    /* Whoever shares it reads what others have taken, and so maps it whole. */
    if (fd < 0 ? !map_sparsely(arena, size, fd)
               : ftruncate(fd, (off_t)size) != 0 || !map_sections(arena, NULL, size, fd))
        return error &&
               cb_fail(error, "cannot map %ju MB for the collector's tables: %s; check `ulimit -a`",
                       (uintmax_t)size >> 20, g_strerror(errno));

    CbArenaHeader *header = arena->header;
    g_strlcpy(header->version, CALI_BPF_VERSION, sizeof header->version);
    header->size = size;
    header->queue_bytes = queue_bytes;
    header->tracing = options->trace != NULL;
    header->readings = options->trace ? options->readings : 0;
    header->cpu_times = options->cpu_times || header->readings & CB_READS_ANY_AT_MARKS;
    header->every_thread = options->every_thread != FALSE;
    header->counters = options->counters;
    header->counter_hz = options->counters.rate_hz;
    if (log_bytes)
        header->monitors = *options->monitors;
    header->monitors.log_bytes = log_bytes;
    header->control.has_run_delay = 1;
    header->control.stop_ns = INT64_MAX;
    cb_arena_init_mutex(&header->sending);
    point_at_sections(arena);
    arena->tables.is_own = fd < 0;
    cb_pools_start(&arena->tables, options, pools);
    header->groups = arena->tables.groups;
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++)
        cb_pool_extend(&arena->tables, id, pools[id].limit);
    return TRUE;
}

void cb_arena_start(CbArena *arena, const CbClockReading *began)
{
    CbTables *tables = &arena->tables;
    if (began) {
        cb_clock_calibrate(tables, *began, CALIBRATION_NS);
        /* The mark that starts a recording, or is under way then, has its stamp from before. */
        tables->control->counter_base -= MIN(began->ticks, LEAD_TICKS);
        cb_clock_align(tables);
    }
    tables->control->start_ns = cb_clock_now_ns(tables);
    __atomic_store_n(&tables->control->on, 1, __ATOMIC_SEQ_CST);
}

gboolean cb_arena_join(CbArena *arena, int fd, GError **error)
{
    struct stat file;
    CbArenaHeader *header = fstat(fd, &file) == 0 ? map(NULL, HEADER_BYTES, fd, 0) : NULL;
    if (header) {
        const gboolean fits =
            (size_t)file.st_size >= sizeof *header &&
            strncmp(header->version, CALI_BPF_VERSION, sizeof header->version) == 0 &&
            lay_out(arena, header->control.pools, header->tracing != 0, header->queue_bytes,
                    header->monitors.log_bytes) == (uint64_t)file.st_size;
        munmap(header, HEADER_BYTES);
        if (!fits)
            return error &&
                   cb_fail(error, "the command and the collector are of different versions");
    }
    if (!header || !map_sparsely(arena, (uint64_t)file.st_size, fd))
        return error &&
               cb_fail(error, "cannot map its tables: %s; check `ulimit -a`", g_strerror(errno));
    point_at_sections(arena);
    return TRUE;
}

void cb_arena_unmap(CbArena *arena)
{
    if (arena->header)
        munmap(arena->header, arena->header->size);
    arena->header = NULL;
}

void cb_arena_blank(CbArena *arena)
{
    const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    (void)mmap(arena->header, HEADER_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    for (const CbArenaSection *section = arena->sections; section < arena->sections + CB_SECTIONS;
         section++)
        (void)mmap(section->start, section->mapped, PROT_READ | PROT_WRITE, flags, -1, 0);
    arena->header = NULL;
}

static gboolean move(void *from, size_t size, void *to)
{
    return !size || mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to;
}

void cb_arena_move(CbArena *arena, CbArena *to)
{
    *to = *arena;
    gboolean moved =
        map_sparsely(to, arena->header->size, -1) && move(arena->header, HEADER_BYTES, to->header);
    for (int i = 0; moved && i < CB_SECTIONS; i++)
        moved = move(arena->sections[i].start, to->sections[i].mapped = arena->sections[i].mapped,
                     to->sections[i].start);
    if (moved)
        point_at_sections(to);
    else
        to->header = NULL;
    cb_arena_blank(arena);
}

void cb_arena_clear(CbArena *arena)
{
    cb_pools_clear(&arena->tables);
    cb_arena_unmap(arena);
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

void *cb_arena_log(CbArena *arena, size_t size)
{
    CbTables *tables = &arena->tables;
    const uint64_t end = __atomic_add_fetch(tables->monitor_log_used, size, __ATOMIC_RELAXED);
    const uint32_t words = (uint32_t)(end / sizeof(uint64_t));
    return end <= tables->monitors->log_bytes &&
                   extend(tables, CB_SECTION_MONITOR_LOG, words) == words
               ? tables->monitor_log + end - size
               : NULL;
}

/* ---- The queue ---- */

/* Its holder may have been stopped or killed. `sent` moves last, so it left nothing half done. */
static gboolean lock_queue(CbArenaHeader *header)
{
    /* By the wall clock, since ThreadSanitizer does not see pthread_mutex_clocklock. */
    const gint64 until_us = g_get_real_time() + SENDER_WAIT_US;
    const struct timespec until = {until_us / G_USEC_PER_SEC, until_us % G_USEC_PER_SEC * 1000};
    const int result = pthread_mutex_timedlock(&header->sending, &until);
    return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(&header->sending) == 0);
}

gboolean cb_arena_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                       size_t tail_size)
{
    CbArenaHeader *header = arena->header;
    const uint64_t size = sizeof size + (head_size + tail_size + 7) / 8 * 8;
    if (!lock_queue(header))
        return FALSE;
    const uint64_t received = __atomic_load_n(&header->received, __ATOMIC_ACQUIRE);
    const uint32_t end = (uint32_t)(header->sent % header->queue_bytes + size);
    /* All of the block that is being read is about to be given back. */
    const uint64_t oldest = header->tracing ? received : received / QUEUE_BLOCK * QUEUE_BLOCK;
    const gboolean fits = header->sent + size - oldest <= header->queue_bytes &&
                          extend(&arena->tables, CB_SECTION_QUEUE, end) == end;
    if (fits) {
        char *at = mempcpy(arena->queue + header->sent % header->queue_bytes, &size, sizeof size);
        memcpy(mempcpy(at, head, head_size), tail, tail_size);
        __atomic_store_n(&header->sent, header->sent + size, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&header->sending);
    return fits;
}

/* Samples are large. Sent to the same few pages again and again, they cost no page faults. */
static void rewind_queue(CbArenaHeader *header)
{
    const uint64_t received = header->received;
    if (!lock_queue(header))
        return;
    if (header->sent == received) {
        const uint64_t start = (received / header->queue_bytes + 1) * header->queue_bytes;
        __atomic_store_n(&header->received, start, __ATOMIC_RELEASE);
        __atomic_store_n(&header->sent, start, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&header->sending);
}

gboolean cb_arena_receive(CbArena *arena)
{
    CbArenaHeader *header = arena->header;
    const uint64_t first = header->received;
    const uint64_t end = __atomic_load_n(&header->sent, __ATOMIC_ACQUIRE);
    while (header->received < end) {
        const uint64_t place = header->received % header->queue_bytes;
        const uint64_t *size = (uint64_t *)(arena->queue + place);
        const struct cb_event *event = (const struct cb_event *)(size + 1);
        /* The process that it was about may have been forgotten, and its place taken. */
        if (!event->serial || arena->tables.processes[event->process].serial == event->serial)
            arena->tables.send(event, arena->tables.receiver);
        const uint64_t next = header->received + *size;
        if (!header->tracing && next / QUEUE_BLOCK != header->received / QUEUE_BLOCK)
            madvise(arena->queue + place / QUEUE_BLOCK * QUEUE_BLOCK, QUEUE_BLOCK, MADV_REMOVE);
        __atomic_store_n(&header->received, next, __ATOMIC_RELEASE);
    }
    if (end > first && header->sampling.tick_ns)
        rewind_queue(header);
    return end > first;
}
