/* Recording with BPF: ties the kernel programs to the modules that find and probe processes. */
#include "loader/attach/finder.h"
#include "loader/attach/machine.h"
#include "loader/attach/mute.h"
#include "loader/attach/outside.h"
#include "loader/back_end.h"
#include "loader/base/error.h"
#include "loader/model/untimed.h"
#include "loader/perf/counters.h"
#include "loader/perf/overflows.h"
#include "loader/probes/placing.h"
#include "loader/probes/probes.h"
#include "loader/samples/kernel/source.h"
#include "loader/tables/clock.h"
#include "loader/tables/run_metadata.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record.skel.h"

#define BASE_DESCRIPTORS 56
#define RECORDER_NICENESS (-15)
#define CALIBRATION_NS 20000000
#define WORK_MS 20
#define HARVEST_US 10000
#define TICK_US 100000
/* How long a target's children, none annotated, get to call exec once the target has gone. */
#define ORPHAN_GRACE_US 200000

typedef struct {
    CbRecorder base;
    CbScope *scope;
    CbKernel *kernel;
    CbEvents *events;
    CbWatch *watch;
    CbModules *modules;
    CbMuter *muter;
    CbFinder *finder;
    CbKernelSamples *samples;
    CbProbes *probes;

    uint64_t new_cpus;
    gint64 harvested_us, ticked_us, orphaned_us, counted_us;
} Bpf;

static void on_name(uint32_t process, uint64_t address, const CbName *name, void *data)
{
    Bpf *self = data;
    /* An iteration's number may be wanted though its loop is not. */
    if (!cb_filter_keeps(&self->base.options, name) &&
        !(name->kind == CALI_ABI_ITERATION && self->base.options.group_by))
        cb_muter_add(self->muter, process, address);
}

static void on_event(const struct cb_event *event, void *data)
{
    Bpf *self = data;
    if (event->type == CB_EVENT_COMMAND) {
        const struct cb_process *process = &self->kernel->tables.processes[event->process];
        cb_report_process(&self->base.options, (pid_t)process->pid, (pid_t)process->parent);
    }
    if (event->type == CB_EVENT_NO_COUNTER)
        cb_blackboard_stop_marks((const struct cb_no_counter *)event);
    else if (!cb_probes_take(self->probes, event))
        cb_table_reader_take(event, &self->base.reader);
}

static gboolean receive(CbTables *tables)
{
    return cb_events_receive(((Bpf *)tables->receiver)->events);
}

static const char *build_id_of(const CbTables *tables, uint64_t inode)
{
    return cb_modules_build_id(((Bpf *)tables->receiver)->modules, inode);
}

static void note_executable(const CbTables *tables, const CbProcess *process, CbProfile *profile)
{
    const CbModules *modules = ((Bpf *)tables->receiver)->modules;
    const CbModule *module = process ? cb_modules_with_build_id(modules, process->build_id) : NULL;
    if (module)
        cb_note_executable(profile, module->path, module->modified_s);
}

/* We need three for each CPU, and one for each selected process. libbpf takes a failure for want of
 * one to mean that the kernel lacks a feature, so the limit is checked first. */
static gboolean allow_many_descriptors(GError **error)
{
    const rlim_t needed = BASE_DESCRIPTORS + 3 * (rlim_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max >= needed ||
           cb_fail(error,
                   "cannot record with a limit of %ju open files; raise it to %ju with ulimit -n",
                   (uintmax_t)limit.rlim_max, (uintmax_t)needed);
}

/* A new process has to be selected within its start-up window (usdt/process.c), which we would miss
 * on a busy machine. The threads that write files do not inherit this. Without CAP_SYS_NICE we do
 * without. */
static void raise_priority(void)
{
    const struct sched_param none = {0};
    if (sched_getscheduler(0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) == 0 &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0)
        setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
}

static void note_run_metadata(Bpf *self)
{
    const CbRecordOptions *options = &self->base.options;
    const GArray *roots = cb_scope_roots(self->scope);
    const gboolean counter = self->kernel->tables.control->ns_per_tick != 0;
    CbProfile *profile = self->base.reader.metadata;

    cb_table_reader_describe(&self->base.reader,
                             roots->len == 1 ? g_array_index(roots, pid_t, 0) : 0,
                             options->handshake_name ? "run" : "attach");
    cb_profile_set_text(profile, "marks", options->direct || !counter ? "direct" : "auto");
    if (!counter)
        cb_profile_add_note(profile, "This machine has no steady cycle counter, so each mark was "
                                     "timed in its trap, to within about a microsecond.");
}

static void configure(const CbRecordOptions *options, struct record_bpf *bpf)
{
    cb_placing_configure(options, bpf);
    cb_kernel_samples_configure(&options->sampling, bpf);
}

static gboolean start(CbRecorder *base, GError **error)
{
    Bpf *self = (Bpf *)base;
    const CbRecordOptions *options = &self->base.options;
    const CbClockReading began = cb_clock_read();
    if (!allow_many_descriptors(error) || !cb_require_features(error) ||
        !cb_perf_counters_find_missing(&self->base.options.counters, error) ||
        !(self->scope = cb_scope_new(options, error)) ||
        !(self->kernel = cb_kernel_load(options, configure, error)) ||
        !(self->events = cb_events_new(self->kernel, on_event, self, error)))
        return FALSE;
    CbTables *tables = &self->kernel->tables;
    if (cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_clock_calibrate(tables, began, CALIBRATION_NS);
    /* A failure comes again, with its message, at the first file. */
    if (!options->probes && !cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_placing_start(self->kernel);
    tables->control->direct = options->direct || !tables->control->ns_per_tick;
    if (options->direct) /* a trap empties the pipeline, and the next mark costs twice its least */
        tables->control->mark_cost_ns *= 2;
    self->base.options.max_paths = tables->max_paths;
    cb_table_reader_init(&base->reader, tables, options);
    cb_texts_watch(base->reader.texts, on_name, self);
    tables->send = on_event;
    tables->receive = receive;
    tables->build_id = build_id_of;
    tables->describe = note_executable;
    self->modules = cb_modules_new(self->kernel, options);
    self->muter = cb_muter_new(self->kernel, self->modules);
    if (!(self->watch = cb_watch_new(self->scope, options, error)))
        return FALSE;
    self->finder = cb_finder_new(self->kernel, base->reader.texts, self->modules, self->scope,
                                 self->watch, options, error);
    if (!self->finder)
        return FALSE;
    cb_scope_start(self->scope, self->kernel);
    if (!cb_finder_probe_existing(self->finder, error))
        return FALSE;

    if (options->probes &&
        !(self->probes = cb_probes_new(self->kernel, base->reader.texts, self->scope, self->watch,
                                       options, error)))
        return FALSE;
    if (cb_sampling_is_on(&options->sampling) &&
        !(self->samples = cb_kernel_samples_new(self->kernel, self->scope, self->watch,
                                                base->reader.harvest, options, error)))
        return FALSE;

    note_run_metadata(self);
    raise_priority();
    malloc_trim(0); /* libbpf is done with the kernel's type information, megabytes of it */
    tables->control->start_ns = cb_clock_now_ns(tables);
    __atomic_store_n(&tables->control->on, 1, __ATOMIC_SEQ_CST);
    cb_finder_adopt_existing(self->finder);
    cb_kernel_samples_start(self->samples);
    return TRUE;
}

static void clear(CbRecorder *base)
{
    Bpf *self = (Bpf *)base;
    cb_kernel_samples_free(self->samples);
    cb_probes_free(self->probes);
    cb_muter_free(self->muter);
    cb_modules_free(self->modules);
    cb_finder_free(self->finder);
    cb_watch_free(self->watch);
    cb_events_free(self->events);
    cb_table_reader_clear(&base->reader);
    cb_kernel_free(self->kernel);
    cb_scope_free(self->scope);
    cb_uprobe_wait_for_removals();
}

/* The kernel ends the perf events of a CPU that goes offline, as all but one do in a suspend. One
 * that may still be on its way back waits for the next call, unless this is the `last`. */
static void reopen_on_new_cpus(Bpf *self, gboolean last)
{
    CbKernel *kernel = self->kernel;
    uint8_t *plugged = kernel->skeleton->bss->plugged;
    const uint64_t before = self->new_cpus;
    for (uint32_t cpu = 0; cpu < G_N_ELEMENTS(kernel->skeleton->bss->plugged); cpu++) {
        /* The kernel sets it to CB_PLUGGING at each step, so it reaches 0 once all are done. */
        if (!plugged[cpu] || (__atomic_sub_fetch(&plugged[cpu], 1, __ATOMIC_RELAXED) && !last) ||
            cpu >= cb_perf_cpu_limit() || !cb_overflows_reopen(kernel->faults, cpu))
            continue;
        cb_perf_counters_reopen(kernel->counters, kernel->skeleton, cpu);
        cb_kernel_samples_reopen(self->samples, cpu);
        self->new_cpus++;
    }
    if (self->new_cpus != before)
        cb_watch_reopen(self->watch);
}

static void work(CbRecorder *base, int wake_fd)
{
    Bpf *self = (Bpf *)base;
    int fds[8] = {[4] = wake_fd,
                  cb_watch_fd(self->watch),
                  cb_events_fd(self->events),
                  cb_kernel_samples_fd(self->samples)};
    struct pollfd waits[G_N_ELEMENTS(fds)];
    cb_finder_fds(self->finder, fds);
    cb_probes_fds(self->probes, fds + 2);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        waits[i] = (struct pollfd){fds[i], POLLIN, 0};
    poll(waits, G_N_ELEMENTS(waits), cb_watch_has_queued(self->watch) ? 0 : WORK_MS);

    cb_finder_respond(self->finder);
    cb_events_receive(self->events);
    cb_texts_read_unsent(base->reader.texts);
    cb_outside_finish_orphans(self->kernel, base->reader.texts, self->events);
    cb_probes_respond(self->probes);
    cb_kernel_samples_receive(self->samples);
    if (cb_is_due(&self->harvested_us, HARVEST_US))
        cb_harvest_collect(base->reader.harvest, FALSE);
    if (cb_is_due(&self->ticked_us, TICK_US)) {
        cb_clock_align(&self->kernel->tables);
        reopen_on_new_cpus(self, FALSE);
        cb_finder_tick(self->finder);
        cb_muter_tick(self->muter);
        cb_probes_tick(self->probes);
        cb_watch_tick(self->watch);
    }
}

static gboolean targets_ended(CbRecorder *base)
{
    Bpf *self = (Bpf *)base;
    if (!cb_scope_roots_ended(self->scope) || !cb_is_due(&self->counted_us, TICK_US))
        return FALSE;
    guint annotated;
    /* Twice: a daemon may fork and go between listing the processes and reading them. */
    const guint running = cb_finder_count(self->finder, self->scope, &annotated);
    if (!running)
        return !cb_finder_count(self->finder, self->scope, &annotated);
    if (annotated || !self->orphaned_us)
        self->orphaned_us = self->counted_us;
    return self->counted_us - self->orphaned_us >= ORPHAN_GRACE_US;
}

static void stop(CbRecorder *base)
{
    Bpf *self = (Bpf *)base;
    CbKernel *kernel = self->kernel;
    cb_finder_respond(self->finder);
    cb_clock_align(&kernel->tables);
    __atomic_store_n(&kernel->tables.control->stop_ns, cb_clock_now_ns(&kernel->tables),
                     __ATOMIC_SEQ_CST);
    reopen_on_new_cpus(self, TRUE);
    cb_harvest_collect(base->reader.harvest, FALSE);
    for (uint32_t i = 1; i < cb_pool_used(&kernel->tables, CB_POOL_THREADS); i++)
        if (cb_state_of(&kernel->tables.threads[i].state) == CB_LIVE)
            cb_outside_finish(kernel, base->reader.texts, self->events, &kernel->tables.threads[i]);
    cb_kernel_samples_finish(self->samples);
}

static void finish_profile(CbRecorder *base, CbProfile *profile)
{
    const Bpf *self = (Bpf *)base;
    cb_kernel_describe(self->kernel, profile);
    cb_kernel_samples_describe(self->samples, 0, profile);
    cb_finder_account(self->finder, 0, profile);
    cb_probes_account(self->probes, profile);
    cb_withhold_uncertain_times(profile);
    cb_profile_health(profile)->losses[CB_LOSS_CPUS] += self->new_cpus;
}

const CbBackEnd cb_bpf_back_end = {sizeof(Bpf),   start, clear,         work,
                                   targets_ended, stop,  finish_profile};
