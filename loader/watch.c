#include "loader/watch.h"

#include "tools/profile/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Shared out among the CPUs. A program's start takes about half a kilobyte. */
#define TOTAL_PAGES 512
#define MIN_PAGES 8

struct CbWatch {
    int map; /* libbpf's reader wants one, though no program writes here */
    struct perf_buffer *buffers;
    CbMappedFunc on_mapped;
    CbStartedFunc on_started;
    void *data;
    uint64_t lost;
};

typedef struct { /* PERF_RECORD_MMAP2; the time follows the path */
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
} Mapped;

typedef struct { /* how PERF_RECORD_FORK and PERF_RECORD_COMM begin */
    struct perf_event_header header;
    uint32_t pid, parent;
} Started;

typedef struct { /* PERF_RECORD_LOST */
    struct perf_event_header header;
    uint64_t id, lost;
} Lost;

static enum bpf_perf_event_ret on_record(void *context, int cpu, struct perf_event_header *header)
{
    CbWatch *watch = context;
    Mapped *record = (Mapped *)header;
    const Started *started = (const Started *)header;
    uint64_t ktime_ns;
    memcpy(&ktime_ns, (const char *)header + header->size - sizeof ktime_ns, sizeof ktime_ns);
    (void)cpu;
    if (watch->on_started && header->type == PERF_RECORD_FORK && started->pid != started->parent)
        watch->on_started((pid_t)started->pid, (pid_t)started->parent, ktime_ns, watch->data);
    if (watch->on_started && header->type == PERF_RECORD_COMM &&
        header->misc & PERF_RECORD_MISC_COMM_EXEC)
        watch->on_started((pid_t)started->pid, (pid_t)started->pid, ktime_ns, watch->data);
    if (header->type == PERF_RECORD_LOST)
        watch->lost += ((const Lost *)header)->lost;
    /* A pid of 0 is a process outside our PID namespace. */
    if (header->type == PERF_RECORD_MMAP2 && record->pid && (record->inode || watch->on_started)) {
        const CbMapping code = {.start = record->start,
                                .end = record->start + record->length,
                                .offset = record->offset,
                                .inode = record->inode,
                                .executable = TRUE,
                                .path = record->path};
        watch->on_mapped((pid_t)record->pid, (pid_t)record->tid, &code, ktime_ns, watch->data);
    }
    return LIBBPF_PERF_EVENT_CONT;
}

CbWatch *cb_watch_new(CbMappedFunc on_mapped, void *data, GError **error)
{
    return cb_watch_new_detailed(on_mapped, NULL, data, error);
}

CbWatch *cb_watch_new_detailed(CbMappedFunc on_mapped, CbStartedFunc on_started, void *data,
                               GError **error)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .comm = on_started != NULL,
        .sample_id_all = 1,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    const int cpus = libbpf_num_possible_cpus();
    size_t pages = MIN_PAGES;
    while (2 * pages * (size_t)cpus <= TOTAL_PAGES && pages < TOTAL_PAGES / 4)
        pages *= 2;

    CbWatch *watch = g_new(CbWatch, 1);
    *watch = (CbWatch){bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mappings", 4, 4, cpus, NULL),
                       NULL,
                       on_mapped,
                       on_started,
                       data,
                       0};
    if (watch->map >= 0)
        watch->buffers = perf_buffer__new_raw(watch->map, pages, &event, on_record, watch, NULL);
    if (watch->buffers)
        return watch;
    cb_fail(error, "cannot watch for new programs: %s; raise the limit of %s", g_strerror(errno),
            errno == EMFILE ? "open files (ulimit -n)" : "locked memory (ulimit -l)");
    cb_watch_free(watch);
    return NULL;
}

void cb_watch_free(CbWatch *watch)
{
    if (!watch)
        return;
    perf_buffer__free(watch->buffers);
    if (watch->map >= 0)
        close(watch->map);
    g_free(watch);
}

int cb_watch_fd(const CbWatch *watch)
{
    return perf_buffer__epoll_fd(watch->buffers);
}

uint64_t cb_watch_receive(CbWatch *watch)
{
    watch->lost = 0;
    /* Not perf_buffer__poll: a perf event shows as ready only once, and our caller has seen that.
     */
    perf_buffer__consume(watch->buffers);
    return watch->lost;
}
