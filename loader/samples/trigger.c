#include "loader/samples/trigger.h"

#include "loader/base/error.h"
#include "loader/base/target.h"
#include "loader/model/samples.h"
#include "loader/perf/overflows.h"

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

struct CbTrigger {
    CbKernel *kernel;
    const CbSampling *sampling;
    CbPerfEvent event;
    struct cb_sample_slot *slots;
    CbOverflows *events;
    struct bpf_link *waits;
    int sleepers_failure; /* an errno */
};

static gboolean has_event(const CbSampling *sampling)
{
    return sampling->hz || sampling->period;
}

void cb_trigger_configure(const CbSampling *sampling, struct record_bpf *bpf)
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

/* ---- The event ---- */

static gboolean check_event(CbTrigger *trigger, GError **error)
{
    const CbSampling *sampling = trigger->sampling;
    const uint32_t most_hz = cb_perf_max_rate_hz();
    if (!cb_perf_event_parse(sampling->event ? sampling->event : CB_SAMPLE_CPU, &trigger->event,
                             error))
        return FALSE;
    if (!cb_perf_event_exists(&trigger->event))
        return cb_fail(error,
                       "cannot sample %s: this machine has no such counter, as is usual for a "
                       "virtual one; software events, such as page-faults, are always there",
                       trigger->event.name);
    return sampling->hz <= most_hz ||
           cb_fail(error, "cannot sample %u times a second: " CB_PERF_MAX_RATE_FILE " allows %u",
                   sampling->hz, most_hz);
}

static gboolean open_events(CbTrigger *trigger)
{
    struct perf_event_attr *attr = &trigger->event.attr;
    attr->freq = trigger->sampling->hz != 0;
    attr->sample_period = attr->freq ? trigger->sampling->hz : trigger->sampling->period;
    attr->exclude_idle = attr->type == PERF_TYPE_SOFTWARE;
    /* Or it might take turns with others, and weights would be too small. */
    attr->pinned = attr->type != PERF_TYPE_SOFTWARE;
    trigger->events =
        cb_overflows_new(&trigger->event, trigger->kernel->skeleton->progs.on_sample, 0);
    return trigger->events != NULL;
}

static gboolean start(CbTrigger *trigger, GError **error)
{
    const struct record_bpf *bpf = trigger->kernel->skeleton;
    const CbSampling *sampling = trigger->sampling;
    if (has_event(sampling) && !check_event(trigger, error))
        return FALSE;
    trigger->slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(bpf->maps.sample_slots), 0);
    if (trigger->slots != MAP_FAILED && (!has_event(sampling) || open_events(trigger)) &&
        (!sampling->off_cpu || (trigger->waits = bpf_program__attach(bpf->progs.on_wait))))
        return TRUE;
    return cb_fail(error, "cannot start sampling: %s; %s", g_strerror(errno),
                   errno == EMFILE ? "raise the limit of open files (ulimit -n)"
                                   : "--verbose shows the kernel's reason");
}

CbTrigger *cb_trigger_new(CbKernel *kernel, const CbSampling *sampling, GError **error)
{
    CbTrigger *trigger = g_new(CbTrigger, 1);
    *trigger = (CbTrigger){kernel, sampling, .slots = MAP_FAILED};
    if (start(trigger, error))
        return trigger;
    cb_trigger_free(trigger);
    return NULL;
}

void cb_trigger_free(CbTrigger *trigger)
{
    if (!trigger)
        return;
    bpf_link__destroy(trigger->waits);
    cb_overflows_free(trigger->events);
    if (trigger->slots != MAP_FAILED)
        munmap(trigger->slots, SLOTS_BYTES);
    g_free(trigger);
}

void cb_trigger_reopen(CbTrigger *trigger, uint32_t cpu)
{
    if (trigger->events)
        cb_overflows_reopen(trigger->events, cpu);
}

const char *cb_trigger_event(const CbTrigger *trigger)
{
    return trigger->event.name;
}

int cb_trigger_ring(const CbTrigger *trigger)
{
    return bpf_map__fd(trigger->kernel->skeleton->maps.samples);
}

struct cb_sample_slot *cb_trigger_slots(const CbTrigger *trigger)
{
    return trigger->slots;
}

/* ---- Threads that were asleep before we came ---- */

/* Gives whether the thread lay still all the while. */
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

void cb_trigger_sleepers(CbTrigger *trigger, void (*take)(const struct cb_sample *, void *),
                         void *data)
{
    const CbKernel *kernel = trigger->kernel;
    struct bpf_link *link = bpf_program__attach_iter(kernel->skeleton->progs.on_sleeper, NULL);
    const int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    FILE *sleepers = fd >= 0 ? fdopen(fd, "r") : NULL;
    g_autofree struct cb_sample *sample =
        g_malloc(sizeof *sample + sizeof(uint64_t[CB_SAMPLE_WORDS]));
    while (sleepers &&
           fread(sample, sizeof *sample + sizeof(uint64_t[CB_KERNEL_FRAMES]), 1, sleepers))
        if (copy_stack(&kernel->tables.threads[sample->thread], sample))
            take(sample, data);
    trigger->sleepers_failure = !sleepers || ferror(sleepers) ? errno : 0;
    if (sleepers)
        fclose(sleepers);
    else if (fd >= 0)
        close(fd);
    bpf_link__destroy(link);
}

/* ---- What was missed ---- */

void cb_trigger_describe(CbTrigger *trigger, CbProfile *profile)
{
    const CbSampling *sampling = trigger->sampling;
    cb_profile_set_text(profile, "sample_event",
                        has_event(sampling) ? trigger->event.name : CB_SAMPLE_OFF_CPU);
    if (has_event(sampling))
        cb_profile_set_number(profile, sampling->hz ? "sample_hz" : "sample_period",
                              sampling->hz ? sampling->hz : sampling->period);
    cb_profile_set_text(profile, "unwind", sampling->dwarf ? "dwarf" : "fp");

    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_SAMPLES] += trigger->kernel->skeleton->bss->lost_samples;
    if (trigger->events) {
        health->losses[CB_LOSS_SAMPLE_THROTTLED] += cb_overflows_throttles(trigger->events);
        cb_overflows_describe(trigger->events, profile);
    }
    if (trigger->sleepers_failure) {
        g_autofree char *note = g_strdup_printf(
            "Waits that began before the recording have no stack: the kernel did not list them "
            "(%s).",
            g_strerror(trigger->sleepers_failure));
        cb_profile_add_note(profile, note);
    }
}
