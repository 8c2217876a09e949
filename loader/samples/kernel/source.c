#include "loader/samples/kernel/source.h"

#include "loader/base/error.h"
#include "loader/perf/overflows.h"
#include "loader/samples/kernel/spaces.h"
#include "loader/samples/sampler.h"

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
#define SAMPLES_AT_A_TIME 2048
/* A sample may be behind another CPU's unfinished entry in the ring buffer. */
#define STRAGGLER_NS 200000000

struct CbKernelSamples {
    CbKernel *kernel;
    const CbSampling *sampling;
    CbPerfEvent event;
    struct cb_sample_slot *slots;
    CbOverflows *events;
    struct bpf_link *waits;
    int sleepers_failure; /* an errno */
    CbSampler *sampler;
    CbSpaces *spaces;
    struct ring_buffer *ring;
    uint64_t mappings_ns; /* all mappings up to this time have been received */
    guint received;       /* in this round */
};

/* ---- Setting the BPF programs up ---- */

void cb_kernel_samples_configure(const CbSampling *sampling, struct record_bpf *bpf)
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
    bpf_program__set_autoload(bpf->progs.on_sample, cb_sampling_has_event(sampling));
    bpf_program__set_autoload(bpf->progs.on_wait, sampling->off_cpu);
    bpf_program__set_autoload(bpf->progs.on_sleeper, sampling->off_cpu);
    bpf_program__set_autoattach(bpf->progs.on_wait, false);
    bpf_program__set_autoattach(bpf->progs.on_sleeper, false);
}

static gboolean open_events(CbKernelSamples *self)
{
    struct perf_event_attr *attr = &self->event.attr;
    attr->freq = self->sampling->hz != 0;
    attr->sample_period = attr->freq ? self->sampling->hz : self->sampling->period;
    attr->exclude_idle = attr->type == PERF_TYPE_SOFTWARE;
    /* Or it might take turns with others, and weights would be too small. */
    attr->pinned = attr->type != PERF_TYPE_SOFTWARE;
    self->events = cb_overflows_new(&self->event, self->kernel->skeleton->progs.on_sample, 0);
    return self->events != NULL;
}

static gboolean attach(CbKernelSamples *self, GError **error)
{
    const struct record_bpf *bpf = self->kernel->skeleton;
    const CbSampling *sampling = self->sampling;
    if (cb_sampling_has_event(sampling) && !cb_sampling_find_event(sampling, &self->event, error))
        return FALSE;
    self->slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                       bpf_map__fd(bpf->maps.sample_slots), 0);
    if (self->slots != MAP_FAILED && (!cb_sampling_has_event(sampling) || open_events(self)) &&
        (!sampling->off_cpu || (self->waits = bpf_program__attach(bpf->progs.on_wait))))
        return TRUE;
    g_set_error(error, CB_ERROR, CB_ERROR_NO_BPF, "cannot start sampling: %s; %s",
                g_strerror(errno),
                errno == EMFILE ? "raise the limit of open files (ulimit -n)"
                                : "--verbose shows the kernel's reason");
    return FALSE;
}

/* ---- Receiving samples ---- */

static void unwind(CbKernelSamples *self, const struct cb_sample *sample, gboolean was_sent)
{
    const CbKernel *kernel = self->kernel;
    const CbSpace *space = cb_spaces_at(
        self->spaces, &kernel->tables.processes[kernel->tables.threads[sample->thread].process],
        sample->ktime_ns);
    cb_sampler_take(self->sampler, space, sample, was_sent);
}

static int on_sent(void *data, void *bytes, size_t size)
{
    CbKernelSamples *self = data;
    const struct cb_sample *sample = bytes;
    const gboolean caught_up = sample->ktime_ns > self->mappings_ns;
    (void)size;
    if (caught_up)
        self->mappings_ns = cb_spaces_receive(self->spaces);
    unwind(self, sample, TRUE);
    return caught_up || ++self->received == SAMPLES_AT_A_TIME ? -EAGAIN : 0;
}

/* Gives whether the ring buffer is empty. */
static gboolean receive(CbKernelSamples *self)
{
    const uint64_t began_ns = self->mappings_ns = cb_spaces_receive(self->spaces);
    const gboolean has_room = cb_sampler_has_room(self->sampler);
    self->received = 0;
    const gboolean emptied = has_room && ring_buffer__consume(self->ring) >= 0;
    if (has_room && self->received < SAMPLES_AT_A_TIME)
        cb_spaces_expire(self->spaces, began_ns - STRAGGLER_NS);
    cb_sampler_count(self->sampler, 2 * SAMPLES_AT_A_TIME);
    return emptied;
}

/* ---- For the recorder ---- */

static gboolean start(CbKernelSamples *self, const CbScope *scope, CbWatch *watch,
                      CbHarvest *harvest, const CbRecordOptions *options, GError **error)
{
    if (!attach(self, error) ||
        !(self->sampler = cb_sampler_new(options, options->max_paths, self->slots, self->event.name,
                                         harvest, error)))
        return FALSE;
    self->spaces = cb_spaces_new(self->kernel, scope, watch, cb_sampler_images(self->sampler));
    self->ring =
        ring_buffer__new(bpf_map__fd(self->kernel->skeleton->maps.samples), on_sent, self, NULL);
    return self->ring ||
           cb_fail(error, "cannot open the ring buffer of samples: %s; check `ulimit -a`",
                   g_strerror(errno));
}

CbKernelSamples *cb_kernel_samples_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch,
                                       CbHarvest *harvest, const CbRecordOptions *options,
                                       GError **error)
{
    CbKernelSamples *self = g_new(CbKernelSamples, 1);
    *self = (CbKernelSamples){kernel, .sampling = &options->sampling, .slots = MAP_FAILED};
    if (!start(self, scope, watch, harvest, options, error)) {
        cb_kernel_samples_free(self);
        return NULL;
    }
    return self;
}

void cb_kernel_samples_free(CbKernelSamples *self)
{
    if (!self)
        return;
    ring_buffer__free(self->ring);
    cb_spaces_free(self->spaces);
    cb_sampler_free(self->sampler);
    bpf_link__destroy(self->waits);
    cb_overflows_free(self->events);
    if (self->slots != MAP_FAILED)
        munmap(self->slots, SLOTS_BYTES);
    g_free(self);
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
void cb_kernel_samples_start(CbKernelSamples *self)
{
    if (!self || !self->sampling->off_cpu)
        return;
    const CbKernel *kernel = self->kernel;
    struct bpf_link *link = bpf_program__attach_iter(kernel->skeleton->progs.on_sleeper, NULL);
    const int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    FILE *sleepers = fd >= 0 ? fdopen(fd, "r") : NULL;
    g_autofree struct cb_sample *sample =
        g_malloc(sizeof *sample + sizeof(uint64_t[CB_SAMPLE_WORDS]));
    while (sleepers &&
           fread(sample, sizeof *sample + sizeof(uint64_t[CB_KERNEL_FRAMES]), 1, sleepers))
        if (copy_stack(&kernel->tables.threads[sample->thread], sample))
            unwind(self, sample, FALSE);
    self->sleepers_failure = !sleepers || ferror(sleepers) ? errno : 0;
    if (sleepers)
        fclose(sleepers);
    else if (fd >= 0)
        close(fd);
    bpf_link__destroy(link);
}

void cb_kernel_samples_reopen(CbKernelSamples *self, uint32_t cpu)
{
    if (self && self->events)
        cb_overflows_reopen(self->events, cpu);
}

int cb_kernel_samples_fd(const CbKernelSamples *self)
{
    return self && cb_sampler_has_room(self->sampler) ? ring_buffer__epoll_fd(self->ring) : -1;
}

void cb_kernel_samples_receive(CbKernelSamples *self)
{
    if (self)
        receive(self);
}

void cb_kernel_samples_finish(CbKernelSamples *self)
{
    for (gboolean emptied = !self; !emptied;) {
        emptied = receive(self);
        cb_sampler_await_symbols(self->sampler);
    }
}

void cb_kernel_samples_describe(CbKernelSamples *self, uint8_t member, CbProfile *profile)
{
    if (!self)
        return;
    cb_sampler_describe(self->sampler, profile);
    if (member)
        cb_profile_health(profile)->losses[CB_LOSS_SAMPLES_PENDING] =
            cb_sampler_count_pending(self->sampler, &self->kernel->tables, member);
    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_SAMPLES] += self->kernel->tables.control->members[member].lost_samples;
    if (self->events) {
        health->losses[CB_LOSS_SAMPLE_THROTTLED] += cb_overflows_throttles(self->events);
        cb_overflows_describe(self->events, profile);
    }
    if (self->sleepers_failure)
        cb_profile_add_notef(profile,
                             "Waits that began before the recording have no stack: the kernel did "
                             "not list them (%s).",
                             g_strerror(self->sleepers_failure));
}
