#include "loader/perf/overflows.h"

#include "bpf/shared.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define RING_BYTES (2 * (size_t)getpagesize())
/* A PERF_RECORD_THROTTLE and a PERF_RECORD_UNTHROTTLE: each a header, a time and two ids. */
#define BYTES_PER_THROTTLE (2 * (sizeof(struct perf_event_header) + 3 * sizeof(uint64_t)))

typedef struct {
    int fd; /* the link's to close */
    struct bpf_link *link;
    gboolean lacks_it;
    uint64_t earlier_throttles; /* of the events that it had before */
    /* Our programs let no sample through, so only throttling is written here. The mapping is
     * read-only, which lets the kernel write on round the ring: its head is a count. */
    struct perf_event_mmap_page *ring;
} Cpu;

struct CbOverflows {
    CbPerfEvent event;
    struct bpf_program *program;
    uint32_t number;
    uint32_t n_cpus;
    Cpu cpus[];
};

/* The kernel never throttles a software event whose period is 1. */
static gboolean can_be_throttled(const CbPerfEvent *event)
{
    return !cb_perf_event_is_discrete(event) || event->attr.freq || event->attr.sample_period > 1;
}

static gboolean is_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static gboolean open_on(CbOverflows *overflows, uint32_t index)
{
    const CbPerfEvent *event = &overflows->event;
    Cpu *cpu = &overflows->cpus[index];
    cpu->fd = cb_perf_event_open(&event->attr, (int)index);
    if (cpu->fd < 0) {
        if (errno == ENODEV) /* offline */
            return TRUE;
        /* A processor may have two kinds of cores, with different events. */
        cpu->lacks_it = TRUE;
        return event->attr.type != PERF_TYPE_SOFTWARE && cb_perf_means_no_such_event(errno);
    }
    if (can_be_throttled(event)) {
        void *ring = mmap(NULL, RING_BYTES, PROT_READ, MAP_SHARED, cpu->fd, 0);
        if (ring == MAP_FAILED)
            return FALSE;
        cpu->ring = ring;
    }
    LIBBPF_OPTS(bpf_perf_event_opts, options,
                .bpf_cookie =
                    overflows->number | (is_fault(&event->attr) ? CB_COOKIE_OF_FAULT : 0));
    cpu->link = bpf_program__attach_perf_event_opts(overflows->program, cpu->fd, &options);
    return cpu->link != NULL;
}

static uint64_t throttles_of(const Cpu *cpu)
{
    const uint64_t bytes = cpu->ring ? __atomic_load_n(&cpu->ring->data_head, __ATOMIC_RELAXED) : 0;
    return cpu->earlier_throttles + (bytes + BYTES_PER_THROTTLE - 1) / BYTES_PER_THROTTLE;
}

static void close_on(Cpu *cpu)
{
    if (cpu->ring)
        munmap(cpu->ring, RING_BYTES);
    if (cpu->link)
        bpf_link__destroy(cpu->link);
    else if (cpu->fd >= 0)
        close(cpu->fd);
}

static uint32_t count_cpus(const CbOverflows *overflows, gboolean lacking)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < overflows->n_cpus; i++)
        count += lacking ? overflows->cpus[i].lacks_it : overflows->cpus[i].link != NULL;
    return count;
}

/* On each CPU and not in each thread: threads start at any time and in any number, it would cost
 * every context switch, and one that lives for less than a period would never overflow. */
CbOverflows *cb_overflows_new(const CbPerfEvent *event, struct bpf_program *program,
                              uint32_t number)
{
    const uint32_t limit = cb_perf_cpu_limit();
    CbOverflows *overflows = g_malloc0(sizeof *overflows + limit * sizeof(Cpu));
    overflows->event = *event;
    overflows->event.attr.disabled = 1; /* until libbpf has attached the program */
    overflows->program = program;
    overflows->number = number;
    gboolean opened = TRUE;
    errno = ENODEV;
    while (opened && overflows->n_cpus < limit)
        opened = open_on(overflows, overflows->n_cpus++);
    if (opened && count_cpus(overflows, FALSE) > 0)
        return overflows;
    const int cause = errno;
    cb_overflows_free(overflows);
    errno = cause;
    return NULL;
}

void cb_overflows_free(CbOverflows *overflows)
{
    for (uint32_t i = 0; overflows && i < overflows->n_cpus; i++)
        close_on(&overflows->cpus[i]);
    g_free(overflows);
}

gboolean cb_overflows_reopen(CbOverflows *overflows, uint32_t index)
{
    Cpu *cpu = &overflows->cpus[index];
    const uint64_t throttles = throttles_of(cpu);
    close_on(cpu);
    *cpu = (Cpu){.earlier_throttles = throttles};
    if (!open_on(overflows, index))
        cpu->lacks_it = TRUE;
    return cpu->link || cpu->lacks_it;
}

int cb_overflows_fd(const CbOverflows *overflows, uint32_t cpu)
{
    return overflows->cpus[cpu].fd;
}

uint64_t cb_overflows_throttles(const CbOverflows *overflows)
{
    uint64_t throttles = 0;
    for (uint32_t i = 0; i < overflows->n_cpus; i++)
        throttles += throttles_of(&overflows->cpus[i]);
    return throttles;
}

/* A pinned event that finds no counter free reads as ended. */
static gboolean was_crowded_out(const CbOverflows *overflows)
{
    uint64_t count;
    for (uint32_t i = 0; overflows->event.attr.pinned && i < overflows->n_cpus; i++)
        if (overflows->cpus[i].link && read(overflows->cpus[i].fd, &count, sizeof count) == 0)
            return TRUE;
    return FALSE;
}

void cb_overflows_describe(const CbOverflows *overflows, CbProfile *profile)
{
    const uint32_t lacking = count_cpus(overflows, TRUE);
    const gboolean crowded_out = was_crowded_out(overflows);
    cb_profile_health(profile)->losses[CB_LOSS_PERF_EVENTS] += lacking + crowded_out;
    if (lacking)
        cb_profile_add_notef(
            profile,
            "%u of the %u CPUs have no counter for %s, so what ran on them is missing from it; "
            "taskset can keep a program off them.",
            lacking, lacking + count_cpus(overflows, FALSE), overflows->event.name);
    if (crowded_out)
        cb_profile_add_note(profile, "Some CPU had no hardware counter free for sampling, and took "
                                     "no samples; stop other profilers, or name fewer --counters.");
}
