#include "loader/perf/watch.h"

#include "loader/base/error.h"
#include "loader/base/perf_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

/* Shared out among the CPUs. A program's start takes about half a kilobyte. */
#define TOTAL_PAGES 512
#define MIN_PAGES 8

static gint cpu_changes; /* of the machine, as far as any of our recordings has seen */

struct CbWatch {
    int epoll; /* stays the same when the buffers are replaced */
    gint cpu_changes;
    int map; /* libbpf's reader wants one, though no program writes here */
    struct perf_buffer *buffers;
    CbMappedFunc on_mapped;
    CbStartedFunc on_started;
    void *data;
    size_t ring_bytes;
    size_t received, received_before; /* bytes, in this round and in the last */
    uint64_t lost;                    /* so far */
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

static enum bpf_perf_event_ret on_record(void *context, int cpu, struct perf_event_header *header)
{
    CbWatch *watch = context;
    Mapped *record = (Mapped *)header;
    const Started *started = (const Started *)header;
    uint64_t ktime_ns;
    memcpy(&ktime_ns, (const char *)header + header->size - sizeof ktime_ns, sizeof ktime_ns);
    (void)cpu;
    watch->received += header->size;
    const gboolean is_fork = header->type == PERF_RECORD_FORK && started->pid != started->parent;
    const gboolean is_exec =
        header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC;
    /* A pid of 0 is a process outside our PID namespace. */
    if (watch->on_started && (is_fork || is_exec) && started->pid)
        watch->on_started((pid_t)started->pid, (pid_t)(is_fork ? started->parent : started->pid),
                          ktime_ns, watch->data);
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

/* By itself, libbpf would look no further than the number of CPUs that there can be. */
static GArray *online_cpus(const struct perf_event_attr *event, uint32_t limit)
{
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    for (int cpu = 0; cpu < (int)limit; cpu++) {
        const int fd = cb_perf_event_open(event, cpu);
        if (fd >= 0 || errno != ENODEV)
            g_array_append_val(cpus, cpu);
        if (fd >= 0)
            close(fd);
    }
    return cpus;
}

/* On the CPUs that are online now. NULL, with errno, if it failed. */
static struct perf_buffer *open_buffers(CbWatch *watch)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .comm = watch->on_started != NULL,
        .task = watch->on_started != NULL,
        .read_format = PERF_FORMAT_LOST,
        .sample_id_all = 1,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    g_autoptr(GArray) cpus = online_cpus(&event, cb_perf_cpu_limit());
    size_t pages = MIN_PAGES;
    while (2 * pages * cpus->len <= TOTAL_PAGES && pages < TOTAL_PAGES / 4)
        pages *= 2;

    watch->ring_bytes = pages * (size_t)getpagesize();
    LIBBPF_OPTS(perf_buffer_raw_opts, options, .cpu_cnt = (int)cpus->len, .cpus = (int *)cpus->data,
                .map_keys = (int *)cpus->data);
    struct perf_buffer *buffers =
        perf_buffer__new_raw(watch->map, pages, &event, on_record, watch, &options);
    if (!buffers || epoll_ctl(watch->epoll, EPOLL_CTL_ADD, perf_buffer__epoll_fd(buffers),
                              &(struct epoll_event){.events = EPOLLIN}) == 0)
        return buffers;
    perf_buffer__free(buffers);
    return NULL;
}

CbWatch *cb_watch_new(CbMappedFunc on_mapped, void *data, GError **error)
{
    return cb_watch_new_detailed(on_mapped, NULL, data, error);
}

CbWatch *cb_watch_new_detailed(CbMappedFunc on_mapped, CbStartedFunc on_started, void *data,
                               GError **error)
{
    CbWatch *watch = g_new(CbWatch, 1);
    *watch = (CbWatch){
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .cpu_changes = g_atomic_int_get(&cpu_changes),
        .map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mappings", 4, 4, cb_perf_cpu_limit(),
                              NULL),
        .on_mapped = on_mapped,
        .on_started = on_started,
        .data = data,
    };
    if (watch->epoll >= 0 && watch->map >= 0)
        watch->buffers = open_buffers(watch);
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
    if (watch->epoll >= 0)
        close(watch->epoll);
    g_free(watch);
}

int cb_watch_fd(const CbWatch *watch)
{
    return watch->epoll;
}

/* Not from PERF_RECORD_LOST, which the kernel writes only with that CPU's next news, if any. */
static uint64_t count_lost(const CbWatch *watch)
{
    uint64_t lost = 0;
    struct {
        uint64_t count, lost;
    } reading;
    for (size_t i = 0; i < perf_buffer__buffer_cnt(watch->buffers); i++)
        if (read(perf_buffer__buffer_fd(watch->buffers, i), &reading, sizeof reading) > 0)
            lost += reading.lost;
    return lost;
}

void cb_watch_note_new_cpus(void)
{
    g_atomic_int_inc(&cpu_changes);
}

/* Gives how much news was lost, counting all of the new CPUs' as one. If it fails, the old buffers
 * stay, and the next round tries again. */
static uint64_t replace_buffers(CbWatch *watch)
{
    const gint changes = g_atomic_int_get(&cpu_changes);
    struct perf_buffer *buffers = open_buffers(watch);
    if (!buffers)
        return 1;
    perf_buffer__consume(watch->buffers);
    const uint64_t lost = count_lost(watch) - watch->lost;
    perf_buffer__free(watch->buffers);
    watch->buffers = buffers;
    watch->lost = 0;
    watch->cpu_changes = changes;
    return lost + 1;
}

uint64_t cb_watch_receive(CbWatch *watch)
{
    if (watch->cpu_changes != g_atomic_int_get(&cpu_changes))
        return replace_buffers(watch);
    const uint64_t lost_before = watch->lost;
    watch->received_before = watch->received;
    watch->received = 0;
    /* Not perf_buffer__poll: a perf event shows as ready only once, and our caller has seen that.
     */
    perf_buffer__consume(watch->buffers);
    /* Reading interrupts each CPU, so only if a ring may have been full. It is emptied at the end
     * of a round, and may have filled up during the last one. */
    if (watch->received + watch->received_before >= watch->ring_bytes / 2)
        watch->lost = count_lost(watch);
    return watch->lost - lost_before;
}
