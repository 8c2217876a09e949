/* The fold on the host: what bpf/fold/pool.h asks of its includer, over plain arrays. */
#pragma once

#include "bpf/shared.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define TICKS_A_NS 4

struct host {
    struct cb_control control;
    uint64_t steps;        /* of all loops together */
    GHashTable *announced; /* the names */
    uint32_t groups, tracing;
    struct cb_batch batch; /* for whichever thread */

    /* The only memory that read_user reaches. */
    const void *readable;
    size_t readable_size;
};

extern struct host host;

/* Forgets the last recording, and starts one with pools of these sizes. */
void host_start(uint32_t nodes, uint32_t buckets, uint32_t threads);

struct cb_node *node_at(uint32_t index);
struct cb_log2_bucket *bucket_at(uint32_t index);
struct cb_series *series_at(uint32_t index);
struct cb_batch *batch_at(uint32_t index);
void announce_global(uint32_t process, uint64_t attribute, uint64_t value, uint64_t ns);
int send_batch(const struct cb_batch *batch);
struct cb_thread *thread_at(uint32_t index);
struct cb_process *process_at(uint32_t index);
long read_user(void *to, uint32_t size, uint64_t address, int may_sleep);
void announce_name(uint32_t process, uint64_t address);
void repeat(uint32_t times, long (*step)(uint32_t, void *), void *context);

#define CONTROL host.control
#define GROUPS host.groups
#define TRACING host.tracing
/* These pools have all their memory, and nothing is given back to them. */
#define free_entry_at(pool, place) NULL
#define map_element(pool, index) 1
#define ask_for_room() ((void)0)
#define INLINE static inline
#define SUBPROGRAM static inline

#include "bpf/fold/drain.h"
