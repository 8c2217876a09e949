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
#include "loader/recorder.h"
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

/* Losses that hit the whole machine. A member has those from its start on. */
static const CbLoss common_losses[] = {CB_LOSS_KERNEL_EVENTS, CB_LOSS_CPUS,
                                       CB_LOSS_SAMPLE_THROTTLED};

/* One recording. The first is its host's own, and others may join (cb_recorder_join). */
typedef struct {
    CbRecorder base;
    struct Bpf *host;
    CbScope *scope;
    gint64 orphaned_us, counted_us;
    uint64_t earlier_losses[G_N_ELEMENTS(common_losses)];
} Recording;

typedef struct Bpf {
    Recording own;
    Recording *members[CB_MEMBERS]; /* NULL once gone */
    guint n_members;

    CbKernel *kernel;
    CbEvents *events;
    CbWatch *watch;
    CbModules *modules;
    CbMuter *muter;
    CbFinder *finder;
    CbKernelSamples *samples;
    CbProbes *probes;

    uint64_t new_cpus;
    gint64 harvested_us, ticked_us;
} Bpf;

static void on_name(uint32_t process, uint64_t address, const CbName *name, void *data)
{
    Bpf *self = data;
    /* An iteration's number may be wanted though its loop is not. */
    if (!cb_filter_keeps(&self->own.base.options, name) &&
        !(name->kind == CALI_ABI_ITERATION && self->own.base.options.group_by))
        cb_muter_add(self->muter, process, address);
}

static void on_event(const struct cb_event *event, void *data)
{
    Bpf *self = data;
    Recording *recording = &self->own;
    if (event->type == CB_EVENT_COMMAND || event->type == CB_EVENT_GLOBAL) {
        const struct cb_process *process = &self->kernel->tables.processes[event->process];
        if (!(recording = self->members[process->member]))
            return;
        if (event->type == CB_EVENT_COMMAND)
            cb_report_process(&recording->base.options, (pid_t)process->pid,
                              (pid_t)process->parent);
    }
    if (event->type == CB_EVENT_NO_COUNTER)
        cb_blackboard_stop_marks((const struct cb_no_counter *)event);
    else if (!cb_probes_take(self->probes, event))
        cb_table_reader_take(event, &recording->base.reader);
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

static void note_run_metadata(Recording *recording)
{
    const CbRecordOptions *options = &recording->base.options;
    const GArray *roots = cb_scope_roots(recording->scope);
    const gboolean counter = recording->host->kernel->tables.control->ns_per_tick != 0;
    CbProfile *profile = recording->base.reader.metadata;

    cb_table_reader_describe(&recording->base.reader,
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

/* For a failure that the request is not to blame for, so that `run` tries the other collector. */
static gboolean fail_without_bpf(GError **error)
{
    if (error && g_error_matches(*error, CB_ERROR, CB_ERROR_FAILED))
        (*error)->code = CB_ERROR_NO_BPF;
    return FALSE;
}

static gboolean start(CbRecorder *base, GError **error)
{
    Bpf *self = (Bpf *)base;
    const CbRecordOptions *options = &self->own.base.options;
    const CbClockReading began = cb_clock_read();
    self->own.host = self;
    self->members[self->n_members++] = &self->own;
    if (!allow_many_descriptors(error) || !cb_require_features(error))
        return fail_without_bpf(error);
    if (!cb_check_limits(options, error) ||
        !cb_perf_counters_find_missing(&self->own.base.options.counters, error))
        return FALSE;
    if (!cb_require_features_of(options, error) ||
        !(self->own.scope = cb_scope_new(options, error)) ||
        !(self->kernel = cb_kernel_load(options, configure, error)) ||
        !(self->events = cb_events_new(self->kernel, on_event, self, error)))
        return fail_without_bpf(error);
    CbTables *tables = &self->kernel->tables;
    if (cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_clock_calibrate(tables, began, CALIBRATION_NS);
    /* A failure comes again, with its message, at the first file. */
    if (!options->probes && !cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_placing_start(self->kernel);
    tables->control->direct = options->direct || !tables->control->ns_per_tick;
    if (options->direct) /* a trap empties the pipeline, and the next mark costs twice its least */
        tables->control->mark_cost_ns *= 2;
    self->own.base.options.max_paths = tables->max_paths;
    cb_table_reader_init(&base->reader, tables, options);
    cb_texts_watch(base->reader.texts, on_name, self);
    tables->send = on_event;
    tables->receive = receive;
    tables->build_id = build_id_of;
    tables->describe = note_executable;
    self->modules = cb_modules_new(self->kernel, options);
    self->muter = cb_muter_new(self->kernel, self->modules);
    if (!(self->watch = cb_watch_new(self->own.scope, options, error)))
        return fail_without_bpf(error);
    self->finder = cb_finder_new(self->kernel, base->reader.texts, self->modules, self->own.scope,
                                 self->watch, options, error);
    if (!self->finder)
        return fail_without_bpf(error);
    cb_scope_start(self->own.scope, self->kernel);
    if (!cb_finder_probe_existing(self->finder, error))
        return fail_without_bpf(error);

    if (options->probes &&
        !(self->probes = cb_probes_new(self->kernel, base->reader.texts, self->own.scope,
                                       self->watch, options, error)))
        return FALSE;
    if (cb_sampling_is_on(&options->sampling) &&
        !(self->samples = cb_kernel_samples_new(self->kernel, self->own.scope, self->watch,
                                                base->reader.harvest, options, error)))
        return FALSE;

    note_run_metadata(&self->own);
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
    cb_scope_free(self->own.scope);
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

/* A host that has members has no threads of its own, and would take theirs. */
static void collect(Bpf *self)
{
    for (guint i = self->own.base.options.has_members; i < self->n_members; i++)
        if (self->members[i] && !self->kernel->tables.control->members[i].stopped)
            cb_harvest_collect(self->members[i]->base.reader.harvest, FALSE);
}

static void work_within(Bpf *self, int wake_fd, int wait_ms)
{
    CbTexts *texts = self->own.base.reader.texts;
    int fds[8] = {[4] = wake_fd,
                  cb_watch_fd(self->watch),
                  cb_events_fd(self->events),
                  cb_kernel_samples_fd(self->samples)};
    struct pollfd waits[G_N_ELEMENTS(fds)];
    cb_finder_fds(self->finder, fds);
    cb_probes_fds(self->probes, fds + 2);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        waits[i] = (struct pollfd){fds[i], POLLIN, 0};
    poll(waits, G_N_ELEMENTS(waits), cb_watch_has_queued(self->watch) ? 0 : wait_ms);

    cb_finder_respond(self->finder);
    cb_events_receive(self->events);
    cb_texts_read_unsent(texts);
    cb_outside_finish_orphans(self->kernel, texts, self->events);
    cb_probes_respond(self->probes);
    cb_kernel_samples_receive(self->samples);
    if (cb_is_due(&self->harvested_us, HARVEST_US))
        collect(self);
    if (cb_is_due(&self->ticked_us, TICK_US)) {
        cb_clock_align(&self->kernel->tables);
        reopen_on_new_cpus(self, FALSE);
        cb_finder_tick(self->finder);
        cb_muter_tick(self->muter);
        cb_probes_tick(self->probes);
        cb_watch_tick(self->watch);
    }
}

static void work(CbRecorder *base, int wake_fd)
{
    work_within(((Recording *)base)->host, wake_fd, WORK_MS);
}

static gboolean targets_ended(CbRecorder *base)
{
    Recording *self = (Recording *)base;
    CbFinder *finder = self->host->finder;
    if (!cb_scope_roots_ended(self->scope) || !cb_is_due(&self->counted_us, TICK_US))
        return FALSE;
    guint annotated;
    /* Twice: a daemon may fork and go between listing the processes and reading them. */
    const guint running = cb_finder_count(finder, self->scope, &annotated);
    if (!running)
        return !cb_finder_count(finder, self->scope, &annotated);
    if (annotated || !self->orphaned_us)
        self->orphaned_us = self->counted_us;
    return self->counted_us - self->orphaned_us >= ORPHAN_GRACE_US;
}

static void finish_threads(Recording *self)
{
    const Bpf *host = self->host;
    for (uint32_t i = 1; i < cb_pool_used(&host->kernel->tables, CB_POOL_THREADS); i++) {
        struct cb_thread *thread = &host->kernel->tables.threads[i];
        if (cb_state_of(&thread->state) == CB_LIVE &&
            host->kernel->tables.processes[thread->process].member == self->base.options.member)
            cb_outside_finish(host->kernel, self->base.reader.texts, host->events, thread);
    }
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
    collect(self);
    finish_threads(&self->own);
    cb_kernel_samples_finish(self->samples);
}

static void finish_profile(CbRecorder *base, CbProfile *profile)
{
    const Recording *self = (Recording *)base;
    const Bpf *host = self->host;
    uint64_t *losses = cb_profile_health(profile)->losses;
    cb_kernel_describe(host->kernel, profile);
    cb_kernel_samples_describe(host->samples, base->options.member, profile);
    cb_finder_account(host->finder, base->options.member, profile);
    cb_probes_account(host->probes, profile);
    cb_withhold_uncertain_times(profile);
    losses[CB_LOSS_CPUS] += host->new_cpus;
    for (size_t i = 0; i < G_N_ELEMENTS(common_losses); i++)
        losses[common_losses[i]] -= MIN(self->earlier_losses[i], losses[common_losses[i]]);
}

const CbBackEnd cb_bpf_back_end = {sizeof(Bpf),   start, clear,         work,
                                   targets_ended, stop,  finish_profile};

/* ---- Members ---- */

static struct cb_member *state_of(const Recording *self)
{
    return &self->host->kernel->tables.control->members[self->base.options.member];
}

static void stop_member(CbRecorder *base)
{
    Recording *self = (Recording *)base;
    Bpf *host = self->host;
    cb_finder_respond(host->finder);
    cb_clock_align(&host->kernel->tables);
    cb_harvest_collect(base->reader.harvest, FALSE);
    g_autoptr(GArray) left_running = cb_scope_members(self->scope);
    if (left_running->len)
        cb_finder_renew_selections(host->finder);
    __atomic_store_n(&state_of(self)->stopped, 1, __ATOMIC_SEQ_CST);
    /* Twice: a thread that we had yet to come to may have started another. */
    finish_threads(self);
    finish_threads(self);
    /* Symbols can take seconds, in which the other members must be served. */
    while (cb_harvest_awaits_extension(base->reader.harvest))
        work_within(host, -1, 1);
}

/* The elements of the threads that it had at its stop are never used again, since a program may
 * still have a pointer to one. */
static void clear_member(CbRecorder *base)
{
    Recording *self = (Recording *)base;
    const CbTables *tables = &self->host->kernel->tables;
    if (base->reader.tables && !base->stopped)
        cb_recorder_stop(base);
    for (uint32_t i = 1; i < cb_pool_used(tables, CB_POOL_PROCESSES); i++)
        if (tables->processes[i].member == base->options.member)
            cb_texts_forget(self->host->own.base.reader.texts, i);
    self->host->members[base->options.member] = NULL;
    cb_finder_remove_member(self->host->finder, base->options.member);
    cb_table_reader_clear(&base->reader);
    cb_scope_free(self->scope);
}

static const CbBackEnd member_back_end = {sizeof(Recording), NULL,        clear_member,  work,
                                          targets_ended,     stop_member, finish_profile};

CbRecorder *cb_recorder_join(CbRecorder *host_base, const CbRecordOptions *command, GError **error)
{
    Bpf *host = (Bpf *)host_base;
    const pid_t pid = g_array_index(command->pids, pid_t, 0);
    if (host->n_members == CB_MEMBERS || cb_kernel_is_followed(host->kernel, pid)) {
        cb_fail(error, "process %d cannot be one more member of this recording", pid);
        return NULL;
    }
    Recording *self = g_new(Recording, 1);
    *self =
        (Recording){{.back_end = &member_back_end, .options = host_base->options}, .host = host};
    g_autoptr(CbRecorder) base = &self->base;
    CbRecordOptions *options = &base->options;
    options->has_members = FALSE;
    options->member = (uint8_t)host->n_members++;
    options->pids = command->pids;
    options->handshake_name = command->handshake_name;
    options->on_process = command->on_process;
    options->on_process_data = command->on_process_data;
    if (!(self->scope = cb_scope_new(options, error)) ||
        !cb_finder_add_member(host->finder, options, error))
        return NULL;

    host->members[options->member] = self;
    cb_table_reader_init_member(&base->reader, &host_base->reader, options);
    g_autoptr(CbProfile) so_far = cb_profile_new();
    finish_profile(base, so_far);
    for (size_t i = 0; i < G_N_ELEMENTS(common_losses); i++)
        self->earlier_losses[i] = cb_profile_health(so_far)->losses[common_losses[i]];
    note_run_metadata(self);
    state_of(self)->start_ns = cb_clock_now_ns(&host->kernel->tables);
    cb_scope_start(self->scope, host->kernel);
    return g_steal_pointer(&base);
}
