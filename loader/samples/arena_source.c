#include "loader/samples/arena_source.h"

#include "loader/base/error.h"
#include "loader/base/linux_abi.h"
#include "loader/base/memory.h"
#include "loader/samples/sampler.h"
#include "loader/samples/traced_stacks.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000
#define SWEEP_US 1000000

/* From this version on, Linux raises a CPU timer's signal on the way back to user mode
 * (POSIX_CPU_TIMERS_TASK_WORK). Before, it did so at the tick, also within a system call. */
#ifdef __x86_64__
#define LATE_TIMERS_VERSION "5.10"
#else
#define LATE_TIMERS_VERSION "5.16"
#endif

typedef struct {
    uint64_t serial;
    CbSpace *space;
} Process;

struct CbArenaSamples {
    CbArena *arena;
    const CbSampling *sampling;
    CbTableReader *reader;
    CbPerfEvent event;
    char *refusal; /* why the perf event cannot be had; or NULL */
    CbSampler *sampler;
    GHashTable *processes; /* index -> Process */
    gint64 swept_us;
    /* Those of the tables, before we put ourselves in front. */
    void (*send)(const struct cb_event *event, void *receiver);
    void *receiver;
};

/* ---- How to sample ---- */

static gboolean is_linux_at_least(const char *version)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, version) >= 0;
}

/* Why a thread cannot open this on itself; or NULL. */
static char *refusal_of(const struct perf_event_attr *attr)
{
    int cause = cb_perf_try(FALSE);
    if (cause)
        return cb_perf_explain_refusal(cause);
    const int fd = cb_perf_event_open_for(attr, 0);
    if (fd >= 0) {
        close(fd);
        return NULL;
    }
    cause = errno;
    return cause == EINVAL && !is_linux_at_least("5.13")
               ? g_strdup("a perf event cannot be ended at an exec before Linux 5.13")
               : cb_perf_explain_refusal(cause);
}

static gboolean is_of_kernel_mode(const struct perf_event_attr *attr)
{
    return attr->exclude_user ||
           (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

/* The kernel counts page-faults at a fault's start, and begins some anew if a signal is pending, so
 * a thread might never get past one. It counts the minor and the major ones at their ends. */
static void set_events(CbSelfSampling *how, const struct perf_event_attr *attr)
{
    how->events[0] = *attr;
    if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_PAGE_FAULTS)
        return;
    how->events[1] = *attr;
    how->events[0].config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
    how->events[1].config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

static gboolean plan(CbArenaSamples *self, CbSelfSampling *how, GError **error)
{
    const CbSampling *sampling = self->sampling;
    if (!cb_sampling_is_on(sampling)) /* only marks' stacks come */
        return TRUE;
    if (!cb_perf_event_parse(sampling->event ? sampling->event : CB_SAMPLE_CPU, &self->event,
                             error))
        return FALSE;
    struct perf_event_attr attr = self->event.attr;
    if (is_of_kernel_mode(&attr))
        return cb_fail(error,
                       "cannot sample %s without BPF: that happens in the kernel, and a program "
                       "can sample only its own code",
                       self->event.name);
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    how->tick_ns = (uint64_t)tick.tv_nsec;
    how->user_time_only = !is_linux_at_least(LATE_TIMERS_VERSION);
    if (attr.type == PERF_TYPE_SOFTWARE && !cb_perf_event_is_discrete(&self->event)) {
        attr.sample_period = sampling->hz ? NS_PER_S / sampling->hz : sampling->period;
        how->timer_ns = MAX(attr.sample_period, how->tick_ns);
    } else if (!cb_perf_try(FALSE) && !cb_sampling_find_event(sampling, &self->event, error)) {
        return FALSE;
    } else {
        attr.freq = sampling->hz != 0;
        attr.sample_period = attr.freq ? sampling->hz : sampling->period;
        attr.pinned = attr.type != PERF_TYPE_SOFTWARE; /* or weights might be too small */
    }
    attr.sample_type = PERF_SAMPLE_IP | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    cb_perf_set_remove_on_exec(&attr); /* its signal would kill the next program */
    if (!(self->refusal = refusal_of(&attr)))
        set_events(how, &attr);
    return !self->refusal || how->timer_ns ||
           cb_fail(error, "cannot sample %s: %s; CPU time can still be sampled", self->event.name,
                   self->refusal);
}

/* ---- Receiving ---- */

static void free_process(gpointer process)
{
    g_array_unref(((Process *)process)->space);
    g_free(process);
}

static CbSpace *space_of(CbArenaSamples *self, const struct cb_event *event)
{
    gpointer index = GUINT_TO_POINTER(event->process);
    Process *process = g_hash_table_lookup(self->processes, index);
    if (!process || process->serial != event->serial) {
        process = cb_memdup(&(Process){event->serial, cb_space_new(NULL)}, sizeof *process);
        g_hash_table_insert(self->processes, index, process);
    }
    return process->space;
}

static void take_code(CbArenaSamples *self, const struct cb_event *event)
{
    const pid_t pid = (pid_t)self->arena->tables.processes[event->process].pid;
    g_autofree char *line = g_strndup((const char *)(event + 1), event->length);
    CbMapping code;
    if (cb_mapping_parse(line, &code))
        cb_space_overlay(space_of(self, event),
                         (CbMapped){code.start, code.end, code.offset,
                                    cb_images_find(cb_sampler_images(self->sampler), pid, &code)});
}

static void take_sample(CbArenaSamples *self, const CbSampleEvent *event)
{
    const CbRecordOptions *options = self->reader->options;
    if (options->trace && (!event->sample.weight || options->readings & CB_READS_SAMPLES))
        cb_tracer_add_stack(self->reader->tracer, event->sample.thread,
                            cb_traced_stack_new(cb_sampler_images(self->sampler),
                                                space_of(self, &event->header), &event->sample,
                                                options->skipped_calls));
    if (!event->sample.weight)
        return;
    if (!cb_sampler_has_room(self->sampler))
        cb_sampler_await_symbols(self->sampler);
    /* Not by the thread, which could be killed between sending and counting. */
    self->arena->tables.threads[event->sample.thread].samples_sent++;
    cb_sampler_take(self->sampler, space_of(self, &event->header), &event->sample, TRUE);
}

static void on_event(const struct cb_event *event, void *data)
{
    CbArenaSamples *self = data;
    if (event->type == CB_EVENT_SAMPLE)
        take_sample(self, (const CbSampleEvent *)event);
    else if (event->type == CB_EVENT_CODE)
        take_code(self, event);
    else
        self->send(event, self->receiver);
}

static gboolean has_gone(gpointer index, gpointer process, gpointer tables)
{
    return ((const CbTables *)tables)->processes[GPOINTER_TO_UINT(index)].serial !=
           ((const Process *)process)->serial;
}

void cb_arena_samples_poll(CbArenaSamples *self)
{
    if (!self)
        return;
    cb_sampler_count(self->sampler, G_MAXUINT);
    if (g_get_monotonic_time() - self->swept_us < SWEEP_US)
        return;
    self->swept_us = g_get_monotonic_time();
    g_hash_table_foreach_remove(self->processes, has_gone, &self->arena->tables);
    cb_images_evict(cb_sampler_images(self->sampler));
}

void cb_arena_samples_finish(CbArenaSamples *self)
{
    if (!self)
        return;
    cb_arena_receive(self->arena);
    cb_sampler_await_symbols(self->sampler);
    if (self->reader->options->readings & CB_READS_SAMPLES)
        cb_tracer_peek(self->reader->tracer);
}

/* ---- For the reader ---- */

CbArenaSamples *cb_arena_samples_new(CbArena *arena, CbTableReader *reader, GError **error)
{
    CbTables *tables = &arena->tables;
    CbArenaSamples *self = g_new(CbArenaSamples, 1);
    *self = (CbArenaSamples){arena,
                             &reader->options->sampling,
                             reader,
                             .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
                             .send = tables->send,
                             .receiver = tables->receiver};
    if (!plan(self, &arena->header->sampling, error) ||
        !(self->sampler = cb_sampler_new(reader->options, tables->max_paths, NULL, self->event.name,
                                         reader->harvest, error))) {
        cb_arena_samples_free(self);
        return NULL;
    }
    tables->send = on_event;
    tables->receiver = self;
    return self;
}

void cb_arena_samples_free(CbArenaSamples *self)
{
    if (!self)
        return;
    self->arena->tables.send = self->send;
    self->arena->tables.receiver = self->receiver;
    g_hash_table_unref(self->processes);
    cb_sampler_free(self->sampler);
    g_free(self->refusal);
    g_free(self);
}

void cb_arena_samples_describe(const CbArenaSamples *self, CbProfile *profile)
{
    if (!self)
        return;
    const CbSelfSampling *how = &self->arena->header->sampling;
    uint64_t *losses = cb_profile_health(profile)->losses;
    losses[CB_LOSS_SAMPLES] += how->dropped;
    if (!cb_sampling_is_on(self->sampling))
        return;
    cb_sampler_describe(self->sampler, profile);
    cb_profile_set_text(profile, "unwind", "dwarf");
    losses[CB_LOSS_SAMPLES_MISSED] += how->missed;
    losses[CB_LOSS_SAMPLE_THROTTLED] += how->throttles;
    losses[CB_LOSS_UNSAMPLED_THREADS] += how->unsampled_threads;

    cb_profile_add_notef(profile, "Without BPF, samples have no kernel frames, and %s.",
                         !how->timer_ns ? "events in the kernel are left out"
                         : how->user_time_only
                             ? "on a Linux before " LATE_TIMERS_VERSION " leave out kernel time"
                             : "time in the kernel counts for the function that entered it");
    if (!self->refusal)
        return;
    const unsigned ticks = NS_PER_S / MAX(how->tick_ns, 1);
    if (how->timer_ns == how->tick_ns)
        cb_profile_set_number(profile, self->sampling->hz ? "sample_hz" : "sample_period",
                              self->sampling->hz ? ticks : how->tick_ns);
    cb_profile_add_notef(
        profile,
        "Samples were taken by a timer, which fires only at the kernel's %u ticks per second, and "
        "no other event than CPU time can be sampled: %s.",
        ticks, self->refusal);
}
