#include "tools/collector/perf_rings.h"

#include "loader/base/procfs.h"
#include "tools/collector/thread_state.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Rings beyond the user's allowance (perf_event_mlock_kb for each CPU) count against the process's
 * RLIMIT_MEMLOCK, as the buffers of an RDMA device do. We take no more than this part of that. */
#define MEMLOCK_SHARE 8

#define UNTRIED (-1)

static uint32_t filters_at_load;
static int harmless_filters = UNTRIED;
static gboolean is_unwanted;
static uint64_t mapped_bytes, clock_offset[2];
/* Of rings that pinned memory and were given back: such a close hides another thread's growth. */
static uint64_t returns_begun, returns_ended;

void cb_perf_rings_init(void)
{
    filters_at_load = cb_seccomp_filters(TRUE);
    is_unwanted = cb_perf_is_unwanted();
    cb_procfs_numbers("/proc/self/timens_offsets", "monotonic", clock_offset, 2);
}

gboolean cb_perf_clock_differs(void)
{
    return clock_offset[0] || clock_offset[1];
}

void cb_perf_rings_forget(void)
{
    mapped_bytes = returns_begun = returns_ended = 0;
}

gboolean cb_is_sandboxed(void)
{
    return cb_seccomp_filters(filters_at_load > 0) > filters_at_load;
}

int cb_perf_refusal(void)
{
    if (is_unwanted)
        return CB_PERF_UNWANTED;
    if (cb_is_sandboxed())
        return CB_PERF_FILTERED;
    if (!filters_at_load)
        return 0;
    /* `run` has tried its own filters. One that came between it and us may forbid a trial too. */
    int harmless = cb_arena_of_run ? (int)cb_arena_of_run->header->harmless_filters
                                   : __atomic_load_n(&harmless_filters, __ATOMIC_RELAXED);
    if (harmless == UNTRIED) {
        harmless = (int)cb_perf_harmless_filters();
        __atomic_store_n(&harmless_filters, harmless, __ATOMIC_RELAXED);
    }
    return (int)filters_at_load <= harmless ? 0 : CB_PERF_FILTERED;
}

static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

static uint64_t pinned_kb(void)
{
    uint64_t kb = 0;
    cb_procfs_numbers("/proc/thread-self/status", "\nVmPin:", &kb, 1);
    return kb;
}

const struct perf_event_mmap_page *cb_perf_ring_map(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    const gboolean may_pin = __atomic_add_fetch(&mapped_bytes, ring_bytes(), __ATOMIC_RELAXED) <=
                             limit.rlim_cur / MEMLOCK_SHARE;
    const uint64_t returns = __atomic_load_n(&returns_ended, __ATOMIC_SEQ_CST);
    const uint64_t before_kb = may_pin ? 0 : pinned_kb();
    const struct perf_event_mmap_page *ring =
        mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        __atomic_sub_fetch(&mapped_bytes, ring_bytes(), __ATOMIC_RELAXED);
        return NULL;
    }
    if (!may_pin &&
        (pinned_kb() > before_kb || __atomic_load_n(&returns_begun, __ATOMIC_SEQ_CST) != returns)) {
        __atomic_add_fetch(&returns_begun, 1, __ATOMIC_SEQ_CST);
        cb_perf_ring_close(ring);
        __atomic_add_fetch(&returns_ended, 1, __ATOMIC_SEQ_CST);
        return NULL;
    }
    /* Older kernels map a page at its first use, and that fault would be counted. */
    for (size_t at = 0; at < ring_bytes(); at += ring_bytes() / 2)
        (void)((const volatile char *)ring)[at];
    return ring;
}

const struct perf_event_mmap_page *cb_perf_ring_open(const struct perf_event_attr *attr, pid_t tid,
                                                     int *cause)
{
    struct perf_event_attr copy = *attr;
    copy.size = sizeof copy;
    copy.watermark = 1; /* nobody waits, and each wake-up costs an interrupt */
    copy.wakeup_watermark = INT32_MAX;
    const int fd = cb_perf_event_open_for(&copy, tid);
    if (fd < 0) {
        *cause = errno;
        return NULL;
    }
    const struct perf_event_mmap_page *ring = cb_perf_ring_map(fd);
    syscall(SYS_close, fd);
    if (!ring)
        *cause = ENOMEM;
    return ring;
}

void cb_perf_ring_close(const struct perf_event_mmap_page *ring)
{
    munmap((void *)ring, ring_bytes());
    __atomic_sub_fetch(&mapped_bytes, ring_bytes(), __ATOMIC_RELAXED);
}
