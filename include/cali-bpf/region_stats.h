/*
 * A program reads the times of its own regions from the in-process collector. The functions give 0
 * or a negative errno, and are not for signal handlers.
 */
#ifndef CALI_BPF_REGION_STATS_H
#define CALI_BPF_REGION_STATS_H

#include <errno.h>
#include <stdint.h>

enum {
    CALI_BPF_CPU_TIMES = 1 /* user and system time too, for a few system calls at each mark */
};

enum {
    CALI_BPF_THIS_THREAD,
    CALI_BPF_ALL_THREADS /* summed, with those that have ended */
};

/* Times are inclusive, and count an open visit so far. A name within itself is timed once. */
struct cali_bpf_region_stats {
    uint64_t occurrences; /* visits that have ended */
    uint64_t wall_ns;
    uint64_t user_ns, system_ns;
    uint64_t has_cpu_times; /* 0: those two were not measured */
};

/* One call path: its last region, and the time that it has had to itself so far. */
struct cali_bpf_path {
    const char *name;
    const char *attribute; /* "region", "phase", "loop", ... */
    uint32_t depth;        /* 1 for an outermost region */
    uint64_t self_ns;
};

typedef void (*cali_bpf_path_fn)(const struct cali_bpf_path *path, void *data);

// clang-format off
#include "api_begin.h"

/* Collects while there have been more starts than stops, adding to what it has, and writes nothing.
 * -ENOSYS: there is no collector. -EINVAL: a flag is unknown, or the first start did not have it. */
CALI_API_(int, cali_bpf_regions_start(unsigned flags), -ENOSYS)
CALI_API_(int, cali_bpf_regions_stop(void), -ENOSYS)

/* Of every region, phase or loop of this name, on any path; zeros if none has run. They come from
 * what cali_bpf_regions_start collects, or else from the first configuration that was started.
 * -ENODATA: nothing has collected. */
CALI_API_(int, cali_bpf_regions_get(const char *name, int threads, struct cali_bpf_region_stats *stats), -ENOSYS)
/* The same source's paths, of all threads, depth first. A path may come more than once. */
CALI_API_(int, cali_bpf_regions_each(cali_bpf_path_fn visit, void *data), -ENOSYS)

#include "api_end.h"
// clang-format on

#endif
