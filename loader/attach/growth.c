#include "loader/attach/growth.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record.skel.h"

/* The trace's batches go by their threads' indices, and so grow with that pool. */
#define BATCHES CB_POOLS
#define TABLES (CB_POOLS + 1)

/* The kernel makes whoever adds a chunk wait for an RCU grace period, so several are added at once.
 */
#define JOBS_AT_ONCE 16
#define PAUSE_US 200
#define STACK_BYTES 262144
#define URGENT_NICENESS (-20)

/* A thread makes up to half a ring of marks between traps, and so visits this many paths. */
#define VISITS_PER_TRAP (CALI_ABI_RING_SIZE / 4)
/* A series is large, and few programs have many loops. Only those get the full reserve. */
#define FEW_SERIES_PER_TRAP 128
#define MANY_SERIES_PER_THREAD 8
#define MIN_RESERVED_THREADS 256
#define FIRST_THREADS 32 /* beside one for each CPU, up to twice as many */

typedef struct {
    enum cb_pool_id pool;
    uint32_t bits, chunks;
    size_t element_size;
    int fd;       /* of the array of chunks */
    char *memory; /* NULL if the table is not in use */
} Table;

typedef struct {
    Table *table;
    uint32_t chunk;
    int fd; /* -1 if the chunk has yet to be created */
    int failure;
    pthread_t thread;
} Job;

struct CbGrowth {
    CbTables *tables;
    struct record_bpf *bpf;
    Table arrays[TABLES];
    GMutex growing;
    Job jobs[JOBS_AT_ONCE];
    guint n_jobs;
    struct ring_buffer *requests;
    GMutex helping;
    void (*help)(void *data);
    void *help_data;
    int stop_fd;
    pthread_t thread;
    int failure; /* an errno */
};

static uint32_t reserved_threads(void)
{
    return MAX(MIN_RESERVED_THREADS, 2 * (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
}

void cb_growth_plan(const CbRecordOptions *options, struct cb_pool pools[CB_POOLS])
{
    /* A new path of a grouped recording needs a slice too. */
    const uint32_t nodes = options->group_by ? 2 * VISITS_PER_TRAP : VISITS_PER_TRAP;
    const uint16_t reserves[CB_POOLS][2] = {
        [CB_POOL_NODES] = {8192, (uint16_t)nodes},
        [CB_POOL_BUCKETS] = {16384, VISITS_PER_TRAP},
        [CB_POOL_THREADS] = {768, 0},
        [CB_POOL_PROCESSES] = {768, 0},
        [CB_POOL_SERIES] = {256, FEW_SERIES_PER_TRAP},
    };
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++) {
        struct cb_pool *pool = &pools[id];
        pool->reserve = reserves[id][0];
        pool->reserve_per_thread = reserves[id][1];
        pool->list_size =
            MIN(pool->limit, 4 * pool->reserve + pool->reserve_per_thread * reserved_threads());
    }
}

/* ---- Chunks ---- */

static size_t chunk_bytes(const Table *table)
{
    return table->element_size << table->bits;
}

static uint32_t chunks_for(const Table *table, uint64_t elements)
{
    return (uint32_t)((elements + (1U << table->bits) - 1) >> table->bits);
}

static int create_chunk(const Table *table)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, "cali_chunk", sizeof(uint32_t),
                          (uint32_t)table->element_size, 1U << table->bits, &options);
}

static gpointer add_chunk(gpointer data)
{
    Job *job = data;
    const Table *table = job->table;
    const int fd = job->fd >= 0 ? job->fd : create_chunk(table);
    if (fd < 0 ||
        mmap(table->memory + job->chunk * chunk_bytes(table), chunk_bytes(table),
             PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED ||
        bpf_map_update_elem(table->fd, &job->chunk, &fd, BPF_ANY))
        job->failure = errno;
    if (fd >= 0)
        close(fd);
    return NULL;
}

/* With a small stack, and no malloc arena as a GThread has: `ulimit -v` counts both. Signals are
 * for the thread that runs the recording. Gives 0 on failure. */
static pthread_t start_thread(void *(*function)(void *), void *data)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if ((errno = pthread_create(&thread, &attributes, function, data)))
        thread = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return thread;
}

static void start_job(CbGrowth *growth, Table *table, uint32_t chunk, int fd)
{
    Job *job = &growth->jobs[growth->n_jobs++];
    *job = (Job){table, chunk, fd, 0, 0};
    if (!(job->thread = start_thread(add_chunk, job)))
        add_chunk(job);
}

static void finish_jobs(CbGrowth *growth)
{
    for (Job *job = growth->jobs; job < growth->jobs + growth->n_jobs; job++) {
        if (job->thread)
            pthread_join(job->thread, NULL);
        __atomic_add_fetch(&growth->tables->control->loader_progress, 1, __ATOMIC_SEQ_CST);
        if (job->failure)
            __atomic_store_n(&growth->failure, job->failure, __ATOMIC_RELAXED);
        else if (job->chunk == job->table->chunks)
            job->table->chunks++;
    }
    growth->n_jobs = 0;
}

/* ---- How many ---- */

/* What --max-paths and --max-threads ask for is there from the start. Histograms and series may
 * need several times their usual part of that, and still grow. */
static uint64_t fixed_size(const CbTables *tables, enum cb_pool_id id)
{
    const uint32_t limit = tables->control->pools[id].limit;
    if (id == CB_POOL_THREADS || id == CB_POOL_PROCESSES)
        return tables->threads_are_fixed ? limit : 0;
    return !tables->paths_are_fixed ? 0 : id == CB_POOL_NODES ? limit : limit / 4;
}

static uint32_t wanted_size(const CbTables *tables, enum cb_pool_id id)
{
    const struct cb_control *control = tables->control;
    const struct cb_pool *pool = &control->pools[id];
    const int64_t in_use = pool->limit - pool->available;
    const int64_t spare = pool->listed + pool->untouched;
    const int64_t needed = cb_pool_need(control, pool) + pool->reserve;
    const int64_t first = pool->reserve + (int64_t)pool->reserve_per_thread *
                                              (FIRST_THREADS + MIN(sysconf(_SC_NPROCESSORS_ONLN),
                                                                   2L * FIRST_THREADS));
    const int64_t size = pool->size + (spare < needed ? needed - spare + in_use / 4 : 0);
    return (uint32_t)MIN(MAX((uint64_t)MAX(size, first), fixed_size(tables, id)), pool->limit);
}

/* Starts on as many of the missing chunks as can be made at once, a table after another. */
static void start_jobs(CbGrowth *growth, uint32_t first)
{
    uint32_t sizes[CB_POOLS];
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++)
        sizes[id] = wanted_size(growth->tables, id);
    for (uint32_t step = first; step < JOBS_AT_ONCE; step++)
        for (Table *table = growth->arrays; table < growth->arrays + TABLES; table++)
            if (table->memory && growth->n_jobs < JOBS_AT_ONCE &&
                table->chunks + step < chunks_for(table, sizes[table->pool]))
                start_job(growth, table, table->chunks + step, -1);
}

/* Shows the programs the new chunks. After a failure, the pools' sizes become their limits. */
static void publish_chunks(CbGrowth *growth)
{
    struct cb_control *control = growth->tables->control;
    const Table *batches = &growth->arrays[BATCHES];
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++) {
        const Table *table = &growth->arrays[id];
        struct cb_pool *pool = &control->pools[id];
        const uint32_t chunks = id == batches->pool && batches->memory
                                    ? MIN(table->chunks, batches->chunks)
                                    : table->chunks;
        cb_pool_extend(growth->tables, id, chunks << table->bits);
        if (growth->failure) {
            __atomic_sub_fetch(&pool->available, pool->limit - pool->size, __ATOMIC_SEQ_CST);
            pool->limit = pool->size;
        }
    }
}

void cb_growth_grow(CbGrowth *growth)
{
    const CbTables *tables = growth->tables;
    g_mutex_lock(&growth->growing);
    struct cb_pool *series = &tables->control->pools[CB_POOL_SERIES];
    if (series->limit - series->available >
        (int64_t)MANY_SERIES_PER_THREAD * tables->control->marking_threads + FEW_SERIES_PER_TRAP)
        series->reserve_per_thread = VISITS_PER_TRAP / 2;
    do {
        finish_jobs(growth);
        publish_chunks(growth);
        cb_pools_refill(growth->tables);
        start_jobs(growth, 0);
    } while (growth->n_jobs);
    g_mutex_unlock(&growth->growing);
}

/* ---- The thread ---- */

static int on_request(void *context, void *bytes, size_t size)
{
    (void)context;
    (void)bytes;
    (void)size;
    return 0;
}

static gpointer serve(gpointer data)
{
    CbGrowth *growth = data;
    struct pollfd waits[] = {{growth->stop_fd, POLLIN, 0},
                             {ring_buffer__epoll_fd(growth->requests), POLLIN, 0}};
    /* Those who wait for it keep their CPUs busy. Without CAP_SYS_NICE we do without. */
    setpriority(PRIO_PROCESS, 0, URGENT_NICENESS);
    while (poll(waits, G_N_ELEMENTS(waits), -1) < 0 || !waits[0].revents) {
        ring_buffer__consume(growth->requests);
        __atomic_store_n(&growth->tables->control->wants_room, 0, __ATOMIC_SEQ_CST);
        g_mutex_lock(&growth->helping);
        if (growth->help)
            growth->help(growth->help_data);
        g_mutex_unlock(&growth->helping);
        cb_growth_grow(growth);
        g_usleep(PAUSE_US); /* those who wait ask again at once */
    }
    return NULL;
}

void cb_growth_set_helper(CbGrowth *growth, void (*help)(void *data), void *data)
{
    if (!growth) /* a ring buffer can be read without any tables */
        return;
    g_mutex_lock(&growth->helping);
    growth->help = help;
    growth->help_data = data;
    g_mutex_unlock(&growth->helping);
}

static size_t reserved_bytes(const Table *table, const struct bpf_map *map)
{
    return chunk_bytes(table) * bpf_map__max_entries(map);
}

static struct bpf_map *map_of(const struct record_bpf *bpf, guint table)
{
    struct bpf_map *const maps[TABLES] = {
        [CB_POOL_NODES] = bpf->maps.nodes,     [CB_POOL_BUCKETS] = bpf->maps.buckets,
        [CB_POOL_THREADS] = bpf->maps.threads, [CB_POOL_PROCESSES] = bpf->maps.processes,
        [CB_POOL_SERIES] = bpf->maps.series,   [BATCHES] = bpf->maps.batches,
    };
    return maps[table];
}

/* The kernel wants a chunk as a pattern for the others. */
static gboolean create_map(struct bpf_map *map, uint32_t chunks, int pattern)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = pattern);
    const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, bpf_map__name(map), sizeof(uint32_t),
                                  sizeof(uint32_t), chunks, &options);
    const gboolean created = fd >= 0 && bpf_map__reuse_fd(map, fd) == 0;
    if (fd >= 0)
        close(fd);
    return created;
}

/* A table with no `bits` is not in use, but Linux 6.1 verifies the code that refers to it. */
static gboolean create_table(CbGrowth *growth, Table *table, struct bpf_map *map)
{
    const struct record_bpf *bpf = growth->bpf;
    const uint32_t limit = table->bits ? growth->tables->control->pools[table->pool].limit : 1;
    struct bpf_map *alias = map == bpf->maps.nodes     ? bpf->maps.first_nodes
                            : map == bpf->maps.buckets ? bpf->maps.first_buckets
                                                       : NULL;
    const int first = create_chunk(table);
    if (first < 0)
        return FALSE;
    const gboolean created = create_map(map, chunks_for(table, limit), first) &&
                             (!alias || bpf_map__reuse_fd(alias, first) == 0);
    void *memory = created && table->bits ? mmap(NULL, reserved_bytes(table, map), PROT_NONE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                          : MAP_FAILED;
    if (memory == MAP_FAILED) {
        close(first);
        return created && !table->bits;
    }
    table->fd = bpf_map__fd(map);
    table->memory = memory;
    start_job(growth, table, 0, first);
    return TRUE;
}

CbGrowth *cb_growth_new(CbTables *tables, struct record_bpf *bpf, gboolean tracing)
{
    static const uint32_t bits[TABLES] = {
        [CB_POOL_NODES] = CB_NODE_BITS,     [CB_POOL_BUCKETS] = CB_BUCKET_BITS,
        [CB_POOL_THREADS] = CB_THREAD_BITS, [CB_POOL_PROCESSES] = CB_THREAD_BITS,
        [CB_POOL_SERIES] = CB_SERIES_BITS,  [BATCHES] = CB_THREAD_BITS,
    };
    CbGrowth *growth = g_new(CbGrowth, 1);
    *growth = (CbGrowth){tables, bpf, .stop_fd = -1};
    tables->control->max_reserved_threads = reserved_threads();
    for (guint i = 0; i < TABLES; i++) {
        growth->arrays[i] = (Table){.pool = i == BATCHES ? CB_POOL_THREADS : i,
                                    .bits = i == BATCHES && !tracing ? 0 : bits[i],
                                    .element_size = i == BATCHES ? sizeof(struct cb_batch)
                                                                 : cb_pool_element_size(i)};
        if (!create_table(growth, &growth->arrays[i], map_of(bpf, i))) {
            const int cause = errno;
            cb_growth_free(growth);
            errno = cause;
            return NULL;
        }
    }
    start_jobs(growth, 1);
    tables->nodes = (void *)growth->arrays[CB_POOL_NODES].memory;
    tables->buckets = (void *)growth->arrays[CB_POOL_BUCKETS].memory;
    tables->threads = (void *)growth->arrays[CB_POOL_THREADS].memory;
    tables->processes = (void *)growth->arrays[CB_POOL_PROCESSES].memory;
    tables->series = (void *)growth->arrays[CB_POOL_SERIES].memory;
    tables->batches = (void *)growth->arrays[BATCHES].memory;
    return growth;
}

gboolean cb_growth_start(CbGrowth *growth)
{
    cb_growth_grow(growth);
    if ((errno = growth->failure))
        return FALSE;
    const int requests = bpf_map__fd(growth->bpf->maps.room_requests);
    if (!(growth->requests = ring_buffer__new(requests, on_request, NULL, NULL)) ||
        (growth->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return FALSE;
    growth->thread = start_thread(serve, growth);
    return growth->thread != 0;
}

void cb_growth_free(CbGrowth *growth)
{
    if (!growth)
        return;
    if (growth->thread) {
        eventfd_write(growth->stop_fd, 1);
        pthread_join(growth->thread, NULL);
    }
    finish_jobs(growth);
    ring_buffer__free(growth->requests);
    if (growth->stop_fd >= 0)
        close(growth->stop_fd);
    for (guint i = 0; i < TABLES; i++)
        if (growth->arrays[i].memory)
            munmap(growth->arrays[i].memory,
                   reserved_bytes(&growth->arrays[i], map_of(growth->bpf, i)));
    g_free(growth);
}

void cb_growth_describe(const CbGrowth *growth, CbProfile *profile)
{
    const int failure = __atomic_load_n(&growth->failure, __ATOMIC_RELAXED);
    if (failure)
        cb_profile_add_notef(profile,
                             "The tables could not grow up to their limit: %s. Check the "
                             "profiler's memory limit and `ulimit -a`.",
                             g_strerror(failure));
    else if (growth->tables->control->ran_dry)
        cb_profile_add_note(profile,
                            "The tables did not grow in time: the profiler was stopped, or "
                            "got too little CPU. With --max-paths and --max-threads they "
                            "have their size from the start.");
}
