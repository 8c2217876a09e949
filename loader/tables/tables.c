#include "loader/tables/tables.h"

#include "loader/base/error.h"
#include "loader/tables/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

G_STATIC_ASSERT(CB_MAX_GROUP_BY == CB_MAX_GROUPS);

/* By default the tables stop at about an eighth of the memory. */
#define MEMORY_PER_PATH 8192
#define MEMORY_PER_THREAD 131072
#define MIN_DEFAULT_PATHS 100000
#define MIN_DEFAULT_THREADS 8192
#define MAX_DEFAULT_PATHS 16000000
#define MAX_DEFAULT_THREADS 50000 /* the kernel's hash tables for them cannot grow */

#define BUCKETS_PER_NODE 6
#define PATHS_PER_SERIES 8
#define MIN_SERIES 40
#define MAX_FREE_LIST 2097152

#define CGROUP_ROOT "/sys/fs/cgroup"

/* ---- Limits ---- */

/* A forked child's first mark may come here, so this does without malloc. Empty on failure. */
static char *read_start(const char *path, char *text, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

/* The least memory.max of our cgroup and those above it. */
static uint64_t cgroup_memory_bytes(void)
{
    char text[512], path[sizeof CGROUP_ROOT + sizeof text + 16] = CGROUP_ROOT;
    const char *own = strstr(read_start("/proc/self/cgroup", text, sizeof text), "0::/");
    char *const root_end = path + strlen(path);
    char *end = own ? mempcpy(root_end, own + 3, strcspn(own + 3, "\n")) : root_end;
    uint64_t least = UINT64_MAX;
    for (; end; end = memrchr(root_end, '/', (size_t)(end - root_end))) {
        memcpy(end, "/memory.max", sizeof "/memory.max");
        const uint64_t bytes = strtoull(read_start(path, text, sizeof text), NULL, 10);
        least = bytes ? MIN(least, bytes) : least;
    }
    return least;
}

static uint64_t usable_memory_bytes(const CbRecordOptions *options)
{
    struct sysinfo machine = {0};
    struct rlimit space = {RLIM_INFINITY, 0}, file = {RLIM_INFINITY, 0};
    sysinfo(&machine);
    getrlimit(RLIMIT_AS, &space);
    if (options->in_process && options->handshake_name) /* the tables are in a memory file */
        getrlimit(RLIMIT_FSIZE, &file);
    const uint64_t cgroup_bytes = cgroup_memory_bytes();
    return MIN(MIN((uint64_t)machine.totalram * machine.mem_unit, cgroup_bytes),
               MIN(space.rlim_cur, file.rlim_cur));
}

/* Leaves `limit` alone if it is set, or the variable is not. */
static gboolean read_limit(const char *variable, uint32_t most, uint32_t *limit, GError **error)
{
    const char *text = secure_getenv(variable);
    char *end;
    if (*limit || !text || !*text)
        return TRUE;
    const uint64_t number = strtoull(text, &end, 10);
    if (*end || !number || number > most)
        return error && cb_fail(error, "%s must be a number from 1 to %u", variable, most);
    *limit = (uint32_t)number;
    return TRUE;
}

static gboolean choose_limits(CbTables *tables, const CbRecordOptions *options, GError **error)
{
    tables->max_paths = options->max_paths;
    tables->max_threads = options->max_threads;
    if (!read_limit(CB_MAX_PATHS_VARIABLE, CB_MOST_PATHS, &tables->max_paths, error) ||
        !read_limit(CB_MAX_THREADS_VARIABLE, CB_MOST_THREADS, &tables->max_threads, error))
        return FALSE;
    tables->paths_are_fixed = tables->max_paths != 0;
    tables->threads_are_fixed = tables->max_threads != 0;
    const uint64_t bytes =
        tables->max_paths && tables->max_threads ? 0 : usable_memory_bytes(options);
    if (!tables->max_paths)
        tables->max_paths = CLAMP(bytes / MEMORY_PER_PATH, MIN_DEFAULT_PATHS, MAX_DEFAULT_PATHS);
    if (!tables->max_threads)
        tables->max_threads =
            CLAMP(bytes / MEMORY_PER_THREAD, MIN_DEFAULT_THREADS, MAX_DEFAULT_THREADS);
    return TRUE;
}

gboolean cb_check_limits(const CbRecordOptions *options, GError **error)
{
    return choose_limits(&(CbTables){0}, options, error);
}

/* Enough for one process to get `wanted` as its fair share. */
static uint32_t with_fair_share(uint32_t wanted)
{
    return wanted + wanted / CB_FAIR_SHARE + 2;
}

gboolean cb_pools_plan(CbTables *tables, const CbRecordOptions *options,
                       struct cb_pool pools[CB_POOLS], GError **error)
{
    if (!choose_limits(tables, options, error))
        return FALSE;
    /* Each thread has a root. With only the paths fixed, that must not make room for many more. */
    const uint32_t roots = tables->paths_are_fixed && !tables->threads_are_fixed
                               ? MIN_DEFAULT_THREADS
                               : tables->max_threads;
    const uint32_t nodes = with_fair_share(tables->max_paths + roots);
    const uint32_t limits[CB_POOLS] = {
        [CB_POOL_NODES] = nodes,
        [CB_POOL_BUCKETS] = nodes * BUCKETS_PER_NODE,
        [CB_POOL_THREADS] = with_fair_share(tables->max_threads),
        [CB_POOL_PROCESSES] = with_fair_share(tables->max_threads),
        [CB_POOL_SERIES] = with_fair_share(tables->max_paths / PATHS_PER_SERIES + MIN_SERIES),
    };
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++)
        pools[id] = (struct cb_pool){.available = limits[id] - 1,
                                     .size = 1,
                                     .limit = limits[id],
                                     .list_size = MIN(limits[id], MAX_FREE_LIST)};
    return TRUE;
}

void cb_pools_describe(const CbTables *tables, CbProfile *profile)
{
    const uint64_t *losses = cb_profile_health(profile)->losses;
    const gboolean paths = losses[CB_LOSS_PATHS] || losses[CB_LOSS_HISTOGRAM] ||
                           losses[CB_LOSS_SERIES] || losses[CB_LOSS_COUNTERS];
    if (tables->control->ran_dry) /* before any limit; growth.c tells of that */
        return;
    for (int of_paths = !losses[CB_LOSS_THREADS]; of_paths <= paths; of_paths++) {
        cb_profile_add_notef(
            profile,
            "The limit was %u %s. %s in the environment sets it too, also for CALI_CONFIG.",
            of_paths ? tables->max_paths : tables->max_threads, of_paths ? "call paths" : "threads",
            of_paths ? CB_MAX_PATHS_VARIABLE : CB_MAX_THREADS_VARIABLE);
    }
}

/* ---- Elements ---- */

uint32_t cb_pools_start(CbTables *tables, const CbRecordOptions *options,
                        const struct cb_pool pools[CB_POOLS])
{
    uint32_t total = 0;
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++) {
        tables->control->pools[id] = pools[id];
        tables->control->pools[id].list_start = total;
        total += (pools[id].list_size + CB_LIST_ALIGNMENT - 1) & -CB_LIST_ALIGNMENT;
    }
    for (char **attribute = options->group_by; attribute && *attribute; attribute++)
        tables->control->group_hashes[tables->groups++] = cb_attribute_hash(*attribute);
    return total;
}

void cb_pools_clear(CbTables *tables)
{
    for (enum cb_pool_id pool = 0; pool < CB_POOLS; pool++)
        g_clear_pointer(&tables->to_give[pool], g_array_unref);
}

void cb_pool_extend(CbTables *tables, enum cb_pool_id id, uint32_t size)
{
    struct cb_pool *pool = &tables->control->pools[id];
    const uint32_t before = pool->size;
    size = CLAMP(size, before, pool->limit);
    __atomic_store_n(&pool->size, size, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&pool->untouched, size - before, __ATOMIC_SEQ_CST);
}

static void *memory_of(const CbTables *tables, enum cb_pool_id pool)
{
    void *const arrays[CB_POOLS] = {
        [CB_POOL_NODES] = tables->nodes,     [CB_POOL_BUCKETS] = tables->buckets,
        [CB_POOL_THREADS] = tables->threads, [CB_POOL_PROCESSES] = tables->processes,
        [CB_POOL_SERIES] = tables->series,
    };
    return arrays[pool];
}

size_t cb_pool_element_size(enum cb_pool_id pool)
{
    static const size_t sizes[CB_POOLS] = {
        [CB_POOL_NODES] = sizeof(struct cb_node),
        [CB_POOL_BUCKETS] = sizeof(struct cb_log2_bucket),
        [CB_POOL_THREADS] = sizeof(struct cb_thread),
        [CB_POOL_PROCESSES] = sizeof(struct cb_process),
        [CB_POOL_SERIES] = sizeof(struct cb_series),
    };
    return sizes[pool];
}

uint32_t cb_pool_used(const CbTables *tables, enum cb_pool_id id)
{
    const uint32_t used =
        (uint32_t)__atomic_load_n(&tables->control->pools[id].taken, __ATOMIC_ACQUIRE) + 1;
    return tables->map_elements ? tables->map_elements(tables, id, used) : used;
}

static void refill(CbTables *tables, enum cb_pool_id id)
{
    struct cb_pool *pool = &tables->control->pools[id];
    GArray *waiting = tables->to_give[id];
    while (waiting && waiting->len) {
        const uint32_t place = tables->given[id] % pool->list_size;
        uint32_t *entry = &tables->free_lists[pool->list_start + place];
        /* The list is full, or a taker that was preempted a lap ago has yet to empty its entry. */
        if ((tables->map_free_entry && !tables->map_free_entry(tables, id, place)) ||
            __atomic_load_n(entry, __ATOMIC_ACQUIRE))
            break;
        *entry = g_array_index(waiting, uint32_t, waiting->len - 1);
        g_array_set_size(waiting, waiting->len - 1);
        tables->given[id]++;
        __atomic_add_fetch(&pool->listed, 1, __ATOMIC_SEQ_CST);
    }
}

void cb_pools_refill(CbTables *tables)
{
    g_mutex_lock(&tables->giving);
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++)
        refill(tables, id);
    g_mutex_unlock(&tables->giving);
}

void cb_pools_give_back(CbTables *tables, enum cb_pool_id id, uint32_t index,
                        struct cb_process *holder)
{
    const size_t size = cb_pool_element_size(id);
    memset((char *)memory_of(tables, id) + index * size, 0, size);

    g_mutex_lock(&tables->giving);
    if (!tables->to_give[id])
        tables->to_give[id] = g_array_new(FALSE, FALSE, sizeof index);
    g_array_append_val(tables->to_give[id], index);
    refill(tables, id);
    g_mutex_unlock(&tables->giving);

    __atomic_add_fetch(&tables->control->pools[id].available, 1, __ATOMIC_SEQ_CST);
    if (holder)
        __atomic_sub_fetch(&holder->held[id], 1, __ATOMIC_RELAXED);
}
