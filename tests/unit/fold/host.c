#include "tests/unit/fold/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PROCESSES 16
#define SERIES 16
#define BPF_MAX_LOOPS (1 << 23)

struct host host;

static const size_t element_sizes[CB_POOLS] = {
    [CB_POOL_NODES] = sizeof(struct cb_node),     [CB_POOL_BUCKETS] = sizeof(struct cb_log2_bucket),
    [CB_POOL_THREADS] = sizeof(struct cb_thread), [CB_POOL_PROCESSES] = sizeof(struct cb_process),
    [CB_POOL_SERIES] = sizeof(struct cb_series),
};
static char *elements[CB_POOLS];

static void fill_pool(enum cb_pool_id id, uint32_t size)
{
    const size_t bytes = (size + 1) * element_sizes[id];
    free(elements[id]);
    elements[id] = aligned_alloc(_Alignof(struct cb_node), bytes);
    memset(elements[id], 0, bytes);

    CONTROL.pools[id] = (struct cb_pool){.available = size, .untouched = size, .size = size};
}

void host_start(uint32_t nodes, uint32_t buckets, uint32_t threads)
{
    g_clear_pointer(&host.announced, g_hash_table_unref);
    memset(&host, 0, sizeof host);
    host.announced = g_hash_table_new(NULL, NULL);
    CONTROL.counter_base = 0x123456789abcULL;
    CONTROL.ns_per_tick = (1ULL << CB_CLOCK_SHIFT) / TICKS_A_NS;
    CONTROL.stop_ns = UINT64_MAX;

    fill_pool(CB_POOL_NODES, nodes);
    fill_pool(CB_POOL_BUCKETS, buckets);
    fill_pool(CB_POOL_THREADS, threads);
    fill_pool(CB_POOL_PROCESSES, PROCESSES);
    fill_pool(CB_POOL_SERIES, SERIES);
}

static void *element_at(enum cb_pool_id id, uint32_t index)
{
    return index <= CONTROL.pools[id].size ? elements[id] + index * element_sizes[id] : NULL;
}

struct cb_node *node_at(uint32_t index)
{
    return element_at(CB_POOL_NODES, index);
}

struct cb_log2_bucket *bucket_at(uint32_t index)
{
    return element_at(CB_POOL_BUCKETS, index);
}

struct cb_thread *thread_at(uint32_t index)
{
    return element_at(CB_POOL_THREADS, index);
}

struct cb_process *process_at(uint32_t index)
{
    return element_at(CB_POOL_PROCESSES, index);
}

struct cb_series *series_at(uint32_t index)
{
    return element_at(CB_POOL_SERIES, index);
}

struct cb_batch *batch_at(uint32_t index G_GNUC_UNUSED)
{
    return &host.batch;
}

void announce_global(uint32_t process G_GNUC_UNUSED, uint64_t attribute G_GNUC_UNUSED,
                     uint64_t value G_GNUC_UNUSED, uint64_t ns G_GNUC_UNUSED)
{
}

int send_batch(const struct cb_batch *batch)
{
    assert_in_range(batch->count, 1, CB_BATCH);
    return 1;
}

long read_user(void *to, uint32_t size, uint64_t address, int may_sleep G_GNUC_UNUSED)
{
    const uint64_t offset = address - (uint64_t)host.readable;
    if (offset > host.readable_size || size > host.readable_size - offset) {
        memset(to, 0, size); /* as the kernel does */
        return -EFAULT;
    }
    memcpy(to, (const char *)host.readable + offset, size);
    return 0;
}

void announce_name(uint32_t process G_GNUC_UNUSED, uint64_t address)
{
    g_hash_table_add(host.announced, (void *)address);
}

void repeat(uint32_t times, long (*step)(uint32_t, void *), void *context)
{
    /* bpf_loop would refuse, and run no step at all. */
    assert_in_range(times, 0, BPF_MAX_LOOPS);
    for (uint32_t i = 0; i < times; i++) {
        host.steps++;
        if (step(i, context))
            break;
    }
}
