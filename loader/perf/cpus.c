#include "loader/perf/cpus.h"

#include "loader/perf/counters.h"
#include "loader/perf/overflows.h"
#include "loader/perf/watch.h"

#include "record.skel.h"

uint32_t cb_cpus_follow(CbKernel *kernel, CbSampler *sampler, gboolean last)
{
    uint8_t *plugged = kernel->skeleton->bss->plugged;
    uint32_t online = 0;
    for (uint32_t cpu = 0; cpu < G_N_ELEMENTS(kernel->skeleton->bss->plugged); cpu++) {
        /* The kernel sets it to CB_PLUGGING at each step, so it reaches 0 once all are done. */
        if (!plugged[cpu] || (__atomic_sub_fetch(&plugged[cpu], 1, __ATOMIC_RELAXED) && !last) ||
            cpu >= cb_perf_cpu_limit() || !cb_overflows_reopen(kernel->faults, cpu))
            continue;
        cb_perf_counters_reopen(kernel->counters, kernel->skeleton, cpu);
        cb_sampler_reopen(sampler, cpu);
        online++;
    }
    if (online)
        cb_watch_note_new_cpus();
    return online;
}
