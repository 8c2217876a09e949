#include "loader/samples/sampler.h"

#include "loader/base/error.h"
#include "loader/perf/overflows.h"
#include "loader/samples/counts.h"
#include "loader/samples/stacks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record.skel.h"

#define SLOTS_BYTES ((CB_SAMPLE_SLOTS + 1) * sizeof(struct cb_sample_slot))
#define MIN_RING_BYTES (8U << 20)
#define MAX_RING_BYTES (256U << 20)
#define FRAMES_PER_PATH 4
#define SAMPLES_AT_A_TIME 2048
/* Past this the ring buffer fills, and the kernel counts what it drops. */
#define MAX_WAITING 65536
/* A sample may be behind another CPU's unfinished entry in the ring buffer. */
#define STRAGGLER_NS 200000000
#define SYMBOL_WAIT_US 1000

/* A sample that waits for its symbols. */
typedef struct {
    struct cb_sample sample;
    CbStack *stack;
    gboolean was_sent;
} Waiting;

struct CbSampler {
    CbKernel *kernel;
    const CbSampling *sampling;
    gboolean with_probes; /* so samples of their traps are dropped, as BPF does for marks */
    gboolean monotonic;
    CbPerfEvent event;
    struct cb_sample_slot *slots;
    CbOverflows *events;
    struct bpf_link *waits;
    int sleepers_failure; /* an errno */
    CbImages *images;
    CbSpaces *spaces;
    CbFrames *frames;
    CbCounts *counts;
    struct ring_buffer *ring;
    GQueue waiting;
    uint64_t mappings_ns; /* all mappings up to this time have been received */
    guint received;       /* in this round */
};

/* ---- Setting the BPF programs up ---- */

static gboolean has_event(const CbSampling *sampling)
{
    return sampling->hz || sampling->period;
}

void cb_sampler_configure(const CbSampling *sampling, struct record_bpf *bpf)
{
    const gboolean on = cb_sampling_is_on(sampling);
    const uint32_t cpus = cb_perf_cpu_limit();
    uint32_t ring_bytes = MIN_RING_BYTES << (sampling->dwarf ? 2 : 0);
    for (uint32_t served = 16; served < cpus && ring_bytes < MAX_RING_BYTES; served *= 2)
        ring_bytes *= 2;

    bpf->rodata->head_bytes = !on ? 0 : sampling->dwarf ? CB_LONG_COPY_BYTES : CB_SHORT_COPY_BYTES;
    bpf_map__set_max_entries(bpf->maps.drafts, on ? cpus + 1 : 1);
    bpf_map__set_max_entries(bpf->maps.sample_slots, on ? CB_SAMPLE_SLOTS + 1 : 1);
    bpf_map__set_max_entries(bpf->maps.samples, on ? ring_bytes : (uint32_t)getpagesize());
    bpf_program__set_autoload(bpf->progs.on_sample, has_event(sampling));
    bpf_program__set_autoload(bpf->progs.on_wait, sampling->off_cpu);
    bpf_program__set_autoload(bpf->progs.on_sleeper, sampling->off_cpu);
    bpf_program__set_autoattach(bpf->progs.on_wait, false);
    bpf_program__set_autoattach(bpf->progs.on_sleeper, false);
}

static gboolean check_event(CbSampler *sampler, GError **error)
{
    const CbSampling *sampling = sampler->sampling;
    const uint32_t most_hz = cb_perf_max_rate_hz();
    if (!cb_perf_event_parse(sampling->event ? sampling->event : CB_SAMPLE_CPU, &sampler->event,
                             error))
        return FALSE;
    if (!cb_perf_event_exists(&sampler->event))
        return cb_fail(error,
                       "cannot sample %s: this machine has no such counter, as is usual for a "
                       "virtual one; software events, such as page-faults, are always there",
                       sampler->event.name);
    return sampling->hz <= most_hz ||
           cb_fail(error, "cannot sample %u times per second: " CB_PERF_MAX_RATE_FILE " allows %u",
                   sampling->hz, most_hz);
}

static gboolean open_events(CbSampler *sampler)
{
    struct perf_event_attr *attr = &sampler->event.attr;
    attr->freq = sampler->sampling->hz != 0;
    attr->sample_period = attr->freq ? sampler->sampling->hz : sampler->sampling->period;
    attr->exclude_idle = attr->type == PERF_TYPE_SOFTWARE;
    /* Or it might take turns with others, and weights would be too small. */
    attr->pinned = attr->type != PERF_TYPE_SOFTWARE;
    sampler->events =
        cb_overflows_new(&sampler->event, sampler->kernel->skeleton->progs.on_sample, 0);
    return sampler->events != NULL;
}

static gboolean attach(CbSampler *sampler, GError **error)
{
    const struct record_bpf *bpf = sampler->kernel->skeleton;
    const CbSampling *sampling = sampler->sampling;
    if (has_event(sampling) && !check_event(sampler, error))
        return FALSE;
    sampler->slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(bpf->maps.sample_slots), 0);
    if (sampler->slots != MAP_FAILED && (!has_event(sampling) || open_events(sampler)) &&
        (!sampling->off_cpu || (sampler->waits = bpf_program__attach(bpf->progs.on_wait))))
        return TRUE;
    return cb_fail(error, "cannot start sampling: %s; %s", g_strerror(errno),
                   errno == EMFILE ? "raise the limit of open files (ulimit -n)"
                                   : "--verbose shows the kernel's reason");
}

/* ---- Receiving samples ---- */

static void unwind(CbSampler *sampler, const struct cb_sample *sample, gboolean was_sent)
{
    const CbKernel *kernel = sampler->kernel;
    const CbSpace *space = cb_spaces_at(
        sampler->spaces, &kernel->tables.processes[kernel->tables.threads[sample->thread].process],
        sample->ktime_ns);
    const Waiting waiting = {*sample, cb_stack_unwind(sampler->images, space, sample), was_sent};
    g_queue_push_tail(&sampler->waiting, g_memdup2(&waiting, sizeof waiting));
}

static void free_waiting(gpointer waiting)
{
    cb_stack_free(((Waiting *)waiting)->stack);
    g_free(waiting);
}

static int on_sent(void *data, void *bytes, size_t size)
{
    CbSampler *sampler = data;
    const struct cb_sample *sample = bytes;
    const gboolean caught_up = sample->ktime_ns > sampler->mappings_ns;
    (void)size;
    if (caught_up)
        sampler->mappings_ns = cb_spaces_receive(sampler->spaces);
    unwind(sampler, sample, TRUE);
    return caught_up || ++sampler->received == SAMPLES_AT_A_TIME ? -EAGAIN : 0;
}

static void count_symbolized(CbSampler *sampler)
{
    for (guint n = 0; n < 2 * SAMPLES_AT_A_TIME && sampler->waiting.length; n++) {
        const Waiting *next = g_queue_peek_head(&sampler->waiting);
        if (!cb_stack_is_symbolized(next->stack))
            return;
        CbLoss loss = CB_N_LOSSES;
        const gboolean is_ours = sampler->with_probes && !next->sample.off_cpu &&
                                 cb_frames_are_of_trap(sampler->frames, next->stack);
        const CbFrame *stack =
            is_ours ? NULL
                    : cb_frames_add(sampler->frames, next->stack, next->sample.off_cpu != 0, &loss);
        cb_counts_take(sampler->counts, &next->sample, stack, loss, next->was_sent);
        free_waiting(g_queue_pop_head(&sampler->waiting));
    }
}

/* Gives whether the ring buffer is empty. */
static gboolean receive(CbSampler *sampler)
{
    const uint64_t began_ns = sampler->mappings_ns = cb_spaces_receive(sampler->spaces);
    const gboolean has_room = sampler->waiting.length < MAX_WAITING;
    sampler->received = 0;
    const gboolean emptied = has_room && ring_buffer__consume(sampler->ring) >= 0;
    if (has_room && sampler->received < SAMPLES_AT_A_TIME)
        cb_spaces_expire(sampler->spaces, began_ns - STRAGGLER_NS);
    count_symbolized(sampler);
    return emptied;
}

/* ---- For the harvest ---- */

static gboolean has_all(const struct cb_thread *thread, void *data)
{
    const CbSampler *sampler = data;
    /* Those that we took ourselves are at the front, and no thread has counted them. */
    const Waiting *next = sampler->waiting.head ? sampler->waiting.head->data : NULL;
    return (!next || next->was_sent) && cb_counts_has_all(sampler->counts, thread);
}

static void add(const CbRows *rows, const CbThread *owner, void *sampler)
{
    cb_counts_add(((CbSampler *)sampler)->counts, rows, owner);
}

static void forget(const struct cb_thread *thread, void *sampler)
{
    cb_counts_forget(((CbSampler *)sampler)->counts, thread->index);
}

/* ---- For the recorder ---- */

static gboolean start(CbSampler *self, const CbScope *scope, CbWatch *watch, uint32_t max_paths,
                      GError **error)
{
    if (!attach(self, error) || !(self->images = cb_images_new(error)))
        return FALSE;
    self->spaces = cb_spaces_new(self->kernel, scope, watch, self->images);
    self->frames = cb_frames_new(self->images, FRAMES_PER_PATH * (size_t)max_paths);
    self->counts = cb_counts_new(self->slots, self->event.name);
    self->ring =
        ring_buffer__new(bpf_map__fd(self->kernel->skeleton->maps.samples), on_sent, self, NULL);
    return self->ring ||
           cb_fail(error, "cannot open the ring buffer of samples: %s; check `ulimit -a`",
                   g_strerror(errno));
}

CbSampler *cb_sampler_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch,
                          CbHarvest *harvest, const CbRecordOptions *options, GError **error)
{
    CbSampler *sampler = g_new(CbSampler, 1);
    *sampler =
        (CbSampler){kernel, .sampling = &options->sampling, .with_probes = options->probes != NULL,
                    .monotonic = options->monotonic, .slots = MAP_FAILED};
    if (!start(sampler, scope, watch, options->max_paths, error)) {
        cb_sampler_free(sampler);
        return NULL;
    }
    cb_harvest_extend(harvest, &(CbHarvestExtension){has_all, add, forget, sampler});
    return sampler;
}

void cb_sampler_free(CbSampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    g_queue_clear_full(&sampler->waiting, free_waiting);
    cb_counts_free(sampler->counts);
    cb_frames_free(sampler->frames);
    cb_spaces_free(sampler->spaces);
    cb_images_free(sampler->images);
    bpf_link__destroy(sampler->waits);
    cb_overflows_free(sampler->events);
    if (sampler->slots != MAP_FAILED)
        munmap(sampler->slots, SLOTS_BYTES);
    g_free(sampler);
}

/* Gives whether the thread stayed asleep throughout. */
static gboolean copy_stack(const struct cb_thread *thread, struct cb_sample *sample)
{
    const struct iovec here = {(uint64_t *)(sample + 1) + sample->kernel_words, CB_LONG_COPY_BYTES};
    const struct iovec there = {(void *)(sample->registers[CB_REGISTER_SP] & ~UINT64_C(7)),
                                CB_LONG_COPY_BYTES};
    const ssize_t size = process_vm_readv((pid_t)thread->tid, &here, 1, &there, 1, 0);
    sample->head_words = (uint32_t)MAX(size, 0) / 8;
    g_autofree char *state = cb_proc_field((pid_t)thread->tid, "State");
    return state && state[0] != 'R' && cb_state_of(&thread->sched_state) == CB_UNSEEN;
}

/* Threads that were asleep before the recording began get their stacks from a task iterator. */
void cb_sampler_start(CbSampler *sampler)
{
    if (!sampler || !sampler->sampling->off_cpu)
        return;
    const CbKernel *kernel = sampler->kernel;
    struct bpf_link *link = bpf_program__attach_iter(kernel->skeleton->progs.on_sleeper, NULL);
    const int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    FILE *sleepers = fd >= 0 ? fdopen(fd, "r") : NULL;
    g_autofree struct cb_sample *sample =
        g_malloc(sizeof *sample + sizeof(uint64_t[CB_SAMPLE_WORDS]));
    while (sleepers &&
           fread(sample, sizeof *sample + sizeof(uint64_t[CB_KERNEL_FRAMES]), 1, sleepers))
        if (copy_stack(&kernel->tables.threads[sample->thread], sample))
            unwind(sampler, sample, FALSE);
    sampler->sleepers_failure = !sleepers || ferror(sleepers) ? errno : 0;
    if (sleepers)
        fclose(sleepers);
    else if (fd >= 0)
        close(fd);
    bpf_link__destroy(link);
}

void cb_sampler_reopen(CbSampler *sampler, uint32_t cpu)
{
    if (sampler && sampler->events)
        cb_overflows_reopen(sampler->events, cpu);
}

int cb_sampler_fd(const CbSampler *sampler)
{
    return sampler && sampler->waiting.length < MAX_WAITING ? ring_buffer__epoll_fd(sampler->ring)
                                                            : -1;
}

void cb_sampler_receive(CbSampler *sampler)
{
    if (sampler)
        receive(sampler);
}

void cb_sampler_finish(CbSampler *sampler)
{
    while (sampler && (!receive(sampler) || sampler->waiting.length))
        g_usleep(SYMBOL_WAIT_US);
}

void cb_sampler_describe(CbSampler *sampler, CbProfile *profile)
{
    if (!sampler)
        return;
    const CbSampling *sampling = sampler->sampling;
    cb_profile_set_text(profile, "sample_event",
                        has_event(sampling) ? sampler->event.name : CB_SAMPLE_OFF_CPU);
    if (has_event(sampling))
        cb_profile_set_number(profile, sampling->hz ? "sample_hz" : "sample_period",
                              sampling->hz ? sampling->hz : sampling->period);
    cb_profile_set_text(profile, "unwind", sampling->dwarf ? "dwarf" : "fp");

    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_SAMPLES] += sampler->kernel->skeleton->bss->lost_samples;
    if (sampler->events) {
        health->losses[CB_LOSS_SAMPLE_THROTTLED] += cb_overflows_throttles(sampler->events);
        cb_overflows_describe(sampler->events, profile);
    }
    if (sampler->sleepers_failure)
        cb_profile_add_notef(profile,
                             "Waits that began before the recording have no stack: the kernel did "
                             "not list them (%s).",
                             g_strerror(sampler->sleepers_failure));
    /* A checkpoint may be all that is left of a recording. A live one has them at its next poll. */
    if (!sampler->monotonic)
        health->losses[CB_LOSS_SAMPLES_PENDING] += sampler->waiting.length;
}
