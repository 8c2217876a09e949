/* The BPF programs, loaded and hooked into the kernel, and their maps as memory of ours. */
#pragma once

#include "bpf/shared.h"
#include "loader/attach/uprobe.h"
#include "loader/model/profile.h"
#include "loader/options.h"

/* The in-process collector fills one too, with plain memory (arena.h). So what reads the tables
 * (harvest.c, and all that it calls) must not need libbpf or libelf. */
typedef struct CbKernel {
    struct cb_control *control;
    struct cb_node *nodes;
    struct cb_log2_bucket *buckets;
    struct cb_series *series;
    struct cb_batch *batches; /* NULL unless tracing */
    uint32_t groups;
    struct cb_thread *threads;
    struct cb_process *processes;
    uint32_t *free_lists;
    int thread_of_tid, process_of_pid, events; /* descriptors of maps */
    CbUprobe trap, hold; /* the programs for cali:drain, and for probes that never fire */

    /* Gets what the fold sends when it runs on the host, as if it came by the ring buffer. */
    void (*send)(const struct cb_event *event, void *data);
    /* Takes in what has been sent, or some of it. Gives whether that was all. */
    gboolean (*receive)(void *data);
    const char *(*build_id)(uint64_t inode, void *data); /* or NULL */
    void *receiver;
    uint64_t (*ktime_ns)(const struct CbKernel *kernel);

    /* Where the tables are mapped piece by piece; else NULL. The first gives how many of so many
     * elements can be used. */
    uint32_t (*map_elements)(const struct CbKernel *kernel, enum cb_pool_id pool, uint32_t count);
    gboolean (*map_free_entry)(const struct CbKernel *kernel, enum cb_pool_id pool, uint32_t place);

    /* Returns once the pools have their reserves again. NULL where they need none. */
    void (*grow)(struct CbKernel *kernel);

    uint32_t max_paths, max_threads; /* the options', or else the defaults for this machine */
    gboolean paths_are_fixed, threads_are_fixed; /* the user chose them */
    uint32_t unmeasured; /* a bit for each CbCounter that nothing fills in */
    gboolean is_own;     /* the tables are of this process, whose names are read in place */

    /* Private. */
    struct record_bpf *skeleton;
    GPtrArray *links;
    struct CbOverflows *faults;
    struct CbCounters *counters;
    struct CbGrowth *growth;
    GMutex giving; /* for the next two */
    uint64_t given[CB_POOLS];
    GArray *to_give[CB_POOLS];
} CbKernel;

/* Nothing is recorded until control->on is set. */
CbKernel *cb_kernel_load(const CbRecordOptions *options, GError **error);
void cb_kernel_free(CbKernel *kernel);

/* The kernel's monotonic clock, which a time namespace may have moved ours away from. */
uint64_t cb_kernel_ktime_ns(const CbKernel *kernel);

/* Says in a profile what was counted, and what the kernel did not tell us of. */
void cb_kernel_describe(const CbKernel *kernel, CbProfile *profile);

gboolean cb_kernel_is_followed(const CbKernel *kernel, pid_t pid);
void cb_kernel_follow(CbKernel *kernel, pid_t pid);

static inline uint32_t cb_state_of(const uint32_t *state)
{
    return __atomic_load_n(state, __ATOMIC_ACQUIRE);
}
