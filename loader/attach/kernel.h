/*
 * The BPF programs, loaded and attached, and their maps mmapped as CbTables.
 *
 * This folder connects those programs to processes. machine.h tests what the kernel offers, and
 * cb_kernel_load picks the programs to match and attaches those on tracepoints and perf events.
 * scope.h says which processes are to be recorded. finder.h learns of the files that they map, from
 * /proc, from perf's mmap records (watch.h), or from a new program that waits at the launch
 * handshake (handshake.h). modules.h puts uprobes on the files that have marks, and selects each
 * process by raising a USDT semaphore (selections.h).
 *
 * From then on the kernel programs do the work. We add chunks to their maps as those fill up
 * (growth.h), and empty their ring buffer (events.h). A thread that causes no event at the start or
 * the end of the recording is folded by us, from what it keeps in its own memory (outside.h,
 * blackboard.h).
 */
#pragma once

#include "loader/attach/uprobe.h"
#include "loader/tables/tables.h"

typedef struct CbKernel {
    CbTables tables;                                     /* first, since its callbacks cast back */
    int thread_of_tid, process_of_pid, left_out, events; /* descriptors of maps */
    CbUprobe trap, hold; /* the programs for cali:drain, and for probes that never fire */
    struct record_bpf *skeleton;
    GPtrArray *links;
    struct CbOverflows *faults;
    struct CbPerfCounters *counters;
    struct CbGrowth *growth;
    uint8_t *member_of_pid; /* NULL unless the recording has members */
} CbKernel;

/* Sets up further programs and maps, before they are loaded. */
typedef void (*CbConfigureFunc)(const CbRecordOptions *options, struct record_bpf *bpf);

/* Nothing is recorded until control->on is set. */
CbKernel *cb_kernel_load(const CbRecordOptions *options, CbConfigureFunc configure_more,
                         GError **error);
void cb_kernel_free(CbKernel *kernel);

/* The kernel's monotonic clock, which a time namespace may have moved ours away from. */
uint64_t cb_kernel_ktime_ns(const CbKernel *kernel);

/* Adds to a profile which events were counted, and how many the kernel dropped. */
void cb_kernel_describe(const CbKernel *kernel, CbProfile *profile);

gboolean cb_kernel_is_followed(const CbKernel *kernel, pid_t pid);
void cb_kernel_follow(CbKernel *kernel, pid_t pid);

/* Of a pid that is followed. */
static inline uint8_t cb_kernel_member_of(const CbKernel *kernel, pid_t pid)
{
    return kernel->member_of_pid ? kernel->member_of_pid[pid % CB_MAX_PIDS] : 0;
}
