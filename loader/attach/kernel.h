/* The BPF programs, loaded and hooked into the kernel, and their maps as memory of ours. */
#pragma once

#include "loader/attach/uprobe.h"
#include "loader/tables/tables.h"

typedef struct CbKernel {
    CbTables tables;                           /* first, since its callbacks cast back */
    int thread_of_tid, process_of_pid, events; /* descriptors of maps */
    CbUprobe trap, hold; /* the programs for cali:drain, and for probes that never fire */
    struct record_bpf *skeleton;
    GPtrArray *links;
    struct CbOverflows *faults;
    struct CbPerfCounters *counters;
    struct CbGrowth *growth;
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
