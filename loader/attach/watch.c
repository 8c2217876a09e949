#include "loader/attach/watch.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "loader/base/perf_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

/* Shared out among the CPUs. A program's start takes about half a kilobyte. Each thread's fork and
 * exit take room too: the kernel sends those to whoever asks for mappings. */
#define TOTAL_BYTES (2U << 20)
#define MIN_BYTES 32768
#define TICKS_PER_CGROUP_POLL 5

struct CbWatch {
    const CbScope *scope;
    const CbRecordOptions *options;
    GPtrArray *subscribers;
    int epoll; /* stays the same when the buffers are replaced */
    int map;   /* libbpf's reader wants one, though no program writes here */
    struct perf_buffer *buffers;
    gboolean lacks_cpus;
    guint ticks;
    size_t ring_bytes;
    size_t received, received_before; /* bytes, in this round and in the last */
    uint64_t lost, lost_earlier;      /* records in all, and those before the present buffers */
};

typedef struct { /* PERF_RECORD_MMAP2; the time follows the path */
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
} Mmap2Record;

typedef struct { /* how that, PERF_RECORD_FORK and PERF_RECORD_COMM begin */
    struct perf_event_header header;
    uint32_t pid, parent;
} Started;

/* ---- The perf buffers ---- */

static enum bpf_perf_event_ret on_record(void *context, int cpu, struct perf_event_header *header)
{
    CbWatch *watch = context;
    const Started *task = (const Started *)header;
    (void)cpu;
    watch->received += header->size;
    const gboolean is_mapping = header->type == PERF_RECORD_MMAP2;
    const gboolean is_start =
        (header->type == PERF_RECORD_FORK && task->pid != task->parent) ||
        (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC);
    /* A pid of 0 is a process outside our PID namespace. */
    for (guint i = 0; (is_mapping || is_start) && task->pid && i < watch->subscribers->len; i++) {
        const CbSubscriber *subscriber = watch->subscribers->pdata[i];
        if (subscriber->on_started || (is_mapping && ((const Mmap2Record *)header)->inode))
            g_byte_array_append(subscriber->queue, (const guint8 *)header, header->size);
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
    const gboolean with_starts = cb_sampling_is_on(&watch->options->sampling);
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .comm = with_starts,
        .task = with_starts,
        .read_format = PERF_FORMAT_LOST,
        .sample_id_all = 1,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    g_autoptr(GArray) cpus = online_cpus(&event, cb_perf_cpu_limit());
    size_t bytes = (size_t)MAX(MIN_BYTES, getpagesize());
    while (2 * bytes * cpus->len <= TOTAL_BYTES && bytes < TOTAL_BYTES / 4)
        bytes *= 2;

    watch->ring_bytes = bytes;
    const size_t pages = bytes / (size_t)getpagesize();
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

/* Not from PERF_RECORD_LOST, which the kernel writes only with that CPU's next record, if any. */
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

static void drain(CbWatch *watch)
{
    watch->received_before = watch->received;
    watch->received = 0;
    /* Not perf_buffer__poll: a perf event polls as ready only once, and our caller saw that. */
    perf_buffer__consume(watch->buffers);
    /* Reading interrupts each CPU, so only if a ring may have been full. It is emptied at the end
     * of a round, and may have filled up during the last one. */
    if (watch->received + watch->received_before >= watch->ring_bytes / 2)
        watch->lost = watch->lost_earlier + count_lost(watch);
}

/* All that the new CPUs missed counts as one record. On failure the old buffers stay, and the next
 * tick tries again. */
void cb_watch_reopen(CbWatch *watch)
{
    struct perf_buffer *buffers = open_buffers(watch);
    watch->lost_earlier++;
    watch->lost++;
    watch->lacks_cpus = !buffers;
    if (!buffers)
        return;
    perf_buffer__consume(watch->buffers);
    watch->lost = watch->lost_earlier += count_lost(watch);
    perf_buffer__free(watch->buffers);
    watch->buffers = buffers;
}

static void free_subscriber(gpointer subscriber)
{
    g_byte_array_unref(((CbSubscriber *)subscriber)->queue);
    g_free(subscriber);
}

CbWatch *cb_watch_new(const CbScope *scope, const CbRecordOptions *options, GError **error)
{
    CbWatch *watch = g_new(CbWatch, 1);
    *watch = (CbWatch){
        scope,
        options,
        g_ptr_array_new_with_free_func(free_subscriber),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mappings", 4, 4, cb_perf_cpu_limit(),
                              NULL),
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
    g_ptr_array_unref(watch->subscribers);
    g_free(watch);
}

int cb_watch_fd(const CbWatch *watch)
{
    return watch->epoll;
}

/* ---- Subscribers ---- */

CbSubscriber *cb_watch_subscribe(CbWatch *watch, const CbSubscriber *callbacks)
{
    drain(watch);
    CbSubscriber *subscriber = cb_memdup(callbacks, sizeof *callbacks);
    subscriber->watch = watch;
    subscriber->queue = g_byte_array_new();
    subscriber->lost = watch->lost;
    g_ptr_array_add(watch->subscribers, subscriber);
    return subscriber;
}

static void deliver(const CbSubscriber *subscriber, struct perf_event_header *header)
{
    uint64_t ktime_ns;
    memcpy(&ktime_ns, (const char *)header + header->size - sizeof ktime_ns, sizeof ktime_ns);
    if (header->type != PERF_RECORD_MMAP2) {
        const Started *task = (const Started *)header;
        const uint32_t parent = header->type == PERF_RECORD_FORK ? task->parent : task->pid;
        subscriber->on_started((pid_t)task->pid, (pid_t)parent, ktime_ns, subscriber->data);
        return;
    }
    Mmap2Record *record = (Mmap2Record *)header;
    const CbMapping code = {record->start,      record->start + record->length,
                            record->offset,     record->inode,
                            .executable = TRUE, .path = record->path};
    subscriber->on_mapped((pid_t)record->pid, (pid_t)record->tid, &code, ktime_ns,
                          subscriber->data);
}

/* No callback may receive, which would move the queue. */
gboolean cb_watch_receive(CbSubscriber *subscriber)
{
    drain(subscriber->watch);
    for (guint at = 0; at < subscriber->queue->len;) {
        struct perf_event_header *header = (void *)(subscriber->queue->data + at);
        at += header->size;
        deliver(subscriber, header);
    }
    g_byte_array_set_size(subscriber->queue, 0);
    const gboolean lost = subscriber->lost != subscriber->watch->lost;
    subscriber->lost = subscriber->watch->lost;
    subscriber->must_scan |= lost;
    return lost;
}

gboolean cb_watch_has_queued(const CbWatch *watch)
{
    guint bytes = 0;
    for (guint i = 0; i < watch->subscribers->len; i++)
        bytes |= ((const CbSubscriber *)watch->subscribers->pdata[i])->queue->len;
    return bytes != 0;
}

/* Subscribers share the list of processes, but not their maps, which must be read afresh. */
static void scan(const CbSubscriber *subscriber, gboolean missed, GArray **pids)
{
    if (!*pids)
        *pids = cb_scope_members(subscriber->watch->scope);
    for (guint i = 0; i < (*pids)->len; i++)
        subscriber->on_scanned(g_array_index(*pids, pid_t, i), missed, subscriber->data);
}

void cb_watch_scan(const CbSubscriber *subscriber)
{
    g_autoptr(GArray) pids = NULL;
    scan(subscriber, TRUE, &pids);
}

void cb_watch_tick(CbWatch *watch)
{
    if (watch->lacks_cpus)
        cb_watch_reopen(watch);
    const gboolean polling = watch->options->cgroup && ++watch->ticks % TICKS_PER_CGROUP_POLL == 0;
    g_autoptr(GArray) pids = NULL;
    for (guint i = 0; i < watch->subscribers->len; i++) {
        CbSubscriber *subscriber = watch->subscribers->pdata[i];
        if (subscriber->on_scanned && (subscriber->must_scan || polling))
            scan(subscriber, subscriber->must_scan, &pids);
        subscriber->must_scan = FALSE;
    }
}
