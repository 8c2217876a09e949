/* <cali-bpf/region_stats.h>. Only a start loads the collector. */
#include "usdt/collector.h"
#include "usdt/sanitizers.h"

static const struct collector *loaded(void)
{
    return COLLECTOR_WITH(regions_reset);
}

int cali_bpf_regions_start(unsigned flags)
{
    if (flags & ~(unsigned)CALI_BPF_CPU_TIMES)
        return -EINVAL;
    return cali_usdt_collector(cali_usdt_find_process()) && loaded()
               ? loaded()->regions_start(flags)
               : -ENOSYS;
}

int cali_bpf_regions_stop(void)
{
    return loaded() ? loaded()->regions_stop() : -ENODATA;
}

int cali_bpf_regions_get(const char *name, int threads, struct cali_bpf_region_stats *stats)
{
    if (!name || !stats || (threads != CALI_BPF_THIS_THREAD && threads != CALI_BPF_ALL_THREADS))
        return -EINVAL;
    mark_initialized(stats, sizeof *stats);
    return loaded() ? loaded()->regions_get(name, threads, stats) : -ENODATA;
}

int cali_bpf_regions_each(cali_bpf_path_fn visit, void *data)
{
    if (!visit)
        return -EINVAL;
    return loaded() ? loaded()->regions_each(visit, data) : -ENODATA;
}
