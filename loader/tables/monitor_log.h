/*
 * Where the snapshots of monitors (loader/model/monitor.h) wait in an arena, and how they are read.
 *
 * All threads append to one log of a fixed size, which is never emptied. Each entry names its
 * thread's entry before. What a monitor remembers of a path is in a node below it, of
 * CB_ROLE_SNAPSHOT. So are the rests: the sums of snapshots that there was no room for.
 */
#pragma once

#include "loader/model/monitor.h"
#include "loader/tables/tables.h"
#include "loader/tables/texts.h"

/* The names of those nodes, by the monitor's index. 0 is taken by bpf/fold/bursts.h. */
/* `like` has the CbAmounts at the last snapshot. The quantities since then are its children. */
#define CB_KEY_OF_LAST(monitor) (1U + (monitor))
/* max_ns: the last long visit; sum_ns: all long visits of its children. */
#define CB_KEY_OF_LENGTHS(monitor) (16U + (monitor))
/* `place` is one more than the start iteration, or 0. count: snapshots; sum_ns: iterations. */
#define CB_KEY_OF_REST(monitor, place) (32U + (monitor) + ((uint64_t)(place) << 8))
#define CB_REST_PLACES 4096

static inline gboolean cb_node_is_of_monitor(const struct cb_node *nodes, uint32_t index)
{
    const struct cb_node *node = &nodes[index];
    if (node->role == CB_ROLE_QUANTITY)
        node = &nodes[node->parent];
    return node->role == CB_ROLE_SNAPSHOT && node->name;
}

/* The numbers of a node that snapshots have. Which they are depends on its role. */
typedef union {
    uint64_t words[6];
    struct {
        uint64_t self_ns, ends, begins, waits_ns, context_switches, page_faults;
    };
    struct cb_calls calls;
    struct cb_quantity quantity;
} CbAmounts;

typedef struct {
    uint64_t node;
    CbAmounts growth;
} CbLoggedGrowth;

/* An entry. So many of cali_abi_mark follow, each with a name and its value for a stamp, innermost
 * iteration first; and then so many of CbLoggedGrowth. */
typedef struct {
    uint64_t previous; /* as CbMonitored.last */
    uint32_t monitor, node;
    uint32_t n_values, n_growths;
    CbSnapshotNumbers numbers;
} CbLoggedSnapshot;

/* One monitor in one thread. */
typedef struct {
    uint32_t target; /* the node of the open loop or region that it is measuring, or 0 */
    gboolean has_start;
    gboolean has_gap; /* a snapshot went to the rest, so the growth is of more than the next */
    /* Since the last snapshot. */
    uint64_t since_ns, iterations, start_iteration;
    uint64_t due_ns, due_iterations, times_due; /* when one was last due, and how often */
    CbAmounts of_paths;                         /* at the last snapshot */
} CbMonitorState;

typedef struct CbMonitored {
    uint64_t last;   /* the offset of its newest entry plus 1, or 0 */
    uint64_t merged; /* snapshots that have no entry of their own */
    CbMonitorState states[CB_MAX_MONITORS];
} CbMonitored;

/* The path of the row that has a node's time. */
typedef const CbPath *CbFindPath(uint32_t node, const void *data);

/* Adds the thread's snapshots to the profile, and counts those that were merged. `last` is its
 * CbMonitored's, from before its nodes and names were read. */
void cb_monitor_log_read(CbTables *tables, CbTexts *texts, const CbCounterList *counters,
                         const struct cb_thread *thread, uint64_t last, CbFindPath *find,
                         const void *data, CbProfile *profile, const CbThread *owner);
