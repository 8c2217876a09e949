#include "loader/recorder.h"

#include "loader/attach/finder.h"
#include "loader/attach/machine.h"
#include "loader/attach/mute.h"
#include "loader/attach/no_counter.h"
#include "loader/attach/outside.h"
#include "loader/base/error.h"
#include "loader/in_process.h"
#include "loader/model/main_program.h"
#include "loader/model/untimed.h"
#include "loader/perf/counters.h"
#include "loader/perf/cpus.h"
#include "loader/probes/placing.h"
#include "loader/probes/probes.h"
#include "loader/samples/sampler.h"
#include "loader/tables/clock.h"
#include "loader/tables/latest.h"
#include "loader/tables/names.h"
#include "loader/tables/run_metadata.h"
#include "loader/tables/tables.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define BASE_DESCRIPTORS 56
#define PROMPT_NICENESS (-15)
#define CALIBRATION_NS 20000000
#define WORK_MS 20
#define HARVEST_US 10000
#define TIDY_US 100000
/* How long a target's children, none annotated, get to call exec once the target has gone. */
#define ORPHAN_GRACE_US 200000

struct CbRecorder {
    CbRecordOptions options;
    CbInProcess *in_process; /* if it is there, nothing below is */
    CbScope *scope;
    CbKernel *kernel;
    CbTexts *texts;
    CbEvents *events;
    CbLatest *globals;
    CbTracer *tracer;
    CbModules *modules;
    CbMuter *muter;
    CbFinder *finder;
    CbHarvest *harvest;
    CbSampler *sampler;
    CbProbes *probes;
    CbProfile *circumstances;

    gboolean stopped;
    uint64_t new_cpus;
    gint64 harvested_us, tidied_us, orphaned_us, counted_us;
};

static void on_name(uint32_t process, uint64_t address, const CbName *name, void *data)
{
    CbRecorder *recorder = data;
    /* An iteration's number may be wanted though its loop is not. */
    if (!cb_filter_keeps(&recorder->options, name) &&
        !(name->kind == CALI_ABI_ITERATION && recorder->options.group_by))
        cb_muter_add(recorder->muter, process, address);
}

static void on_event(const struct cb_event *event, void *data)
{
    CbRecorder *recorder = data;
    if (event->type == CB_EVENT_COMMAND)
        cb_report_process(&recorder->options,
                          (pid_t)recorder->kernel->tables.processes[event->process].pid,
                          (pid_t)recorder->kernel->tables.processes[event->process].parent);
    if (event->type == CB_EVENT_TRACE)
        cb_tracer_take(recorder->tracer, (const struct cb_batch *)event);
    else if (event->type == CB_EVENT_NO_COUNTER)
        cb_no_counter_deafen((const struct cb_no_counter *)event);
    else if (event->type == CB_EVENT_GLOBAL)
        cb_latest_take(recorder->globals, (const struct cb_global *)event);
    else if (!cb_probes_take(recorder->probes, event))
        cb_texts_take(recorder->texts, event);
}

static gboolean receive(void *recorder)
{
    return cb_events_receive(((CbRecorder *)recorder)->events);
}

static const char *build_id_of(uint64_t inode, void *recorder)
{
    return cb_modules_build_id(((CbRecorder *)recorder)->modules, inode);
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

/* A new process offers its marks for only so long, and on a full machine we would not be there in
 * time. The threads that write files do not inherit this. Without CAP_SYS_NICE we do without. */
static void ask_for_prompt_service(void)
{
    const struct sched_param none = {0};
    if (sched_getscheduler(0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) == 0 &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0)
        setpriority(PRIO_PROCESS, 0, PROMPT_NICENESS);
}

static void note_run_metadata(CbRecorder *recorder)
{
    const CbRecordOptions *options = &recorder->options;
    const GArray *roots = cb_scope_roots(recorder->scope);
    const gboolean counter = recorder->kernel->tables.control->ns_per_tick != 0;
    CbProfile *profile = recorder->circumstances;

    cb_note_run_metadata(profile, roots->len == 1 ? g_array_index(roots, pid_t, 0) : 0);
    cb_note_options(profile, options);
    cb_profile_set_text(profile, "collector", "bpf");
    cb_profile_set_text(profile, "mode", options->invitation ? "run" : "attach");
    cb_profile_set_text(profile, "marks", options->direct || !counter ? "direct" : "auto");
    if (!counter)
        cb_profile_add_note(profile, "This machine has no steady cycle counter, so each mark was "
                                     "timed in its trap, to within about a microsecond.");
}

static gboolean start(CbRecorder *self, GError **error)
{
    const CbRecordOptions *options = &self->options;
    const CbClockReading began = cb_clock_read();
    if (!allow_many_descriptors(error) || !cb_require_features(error) ||
        !cb_perf_counters_survey(&self->options.counters, error) ||
        !(self->scope = cb_scope_new(options, error)) ||
        !(self->kernel = cb_kernel_load(options, error)) ||
        !(self->events = cb_events_new(self->kernel, on_event, self, error)))
        return FALSE;
    if (cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_clock_calibrate(&self->kernel->tables, began, CALIBRATION_NS);
    /* A failure comes again, with its message, at the first file. */
    if (!options->probes && !cb_has(CB_FEATURE_CYCLE_COUNTER))
        cb_placing_start(self->kernel);
    self->kernel->tables.control->direct =
        options->direct || !self->kernel->tables.control->ns_per_tick;
    if (options->direct) /* a trap empties the pipeline, and the next mark costs twice its least */
        self->kernel->tables.control->mark_cost_ns *= 2;
    self->options.max_paths = self->kernel->tables.max_paths;
    cb_no_counter_calibrate(self->kernel);
    self->kernel->tables.send = on_event;
    self->kernel->tables.receive = receive;
    self->kernel->tables.build_id = build_id_of;
    self->kernel->tables.receiver = self;
    self->circumstances = cb_profile_new();
    self->texts = cb_texts_new(&self->kernel->tables, on_name, self);
    self->globals = cb_latest_new(self->texts, self->circumstances);
    self->modules = cb_modules_new(self->kernel, options);
    self->tracer = cb_tracer_new(&self->kernel->tables, self->texts, options);
    self->muter = cb_muter_new(self->kernel, self->modules);
    self->harvest = cb_harvest_new(&self->kernel->tables, self->texts, self->tracer, options);
    self->finder =
        cb_finder_new(self->kernel, self->texts, self->modules, self->scope, options, error);
    if (!self->finder)
        return FALSE;
    cb_scope_start(self->scope, self->kernel);
    if (!cb_finder_probe_existing(self->finder, error))
        return FALSE;

    if (options->probes &&
        !(self->probes = cb_probes_new(self->kernel, self->texts, self->scope, options, error)))
        return FALSE;
    if (cb_sampling_is_on(&options->sampling) &&
        !(self->sampler = cb_sampler_new(self->kernel, self->scope, self->harvest, options, error)))
        return FALSE;

    note_run_metadata(self);
    ask_for_prompt_service();
    malloc_trim(0); /* libbpf is done with the kernel's type information, megabytes of it */
    self->kernel->tables.control->start_ns = cb_clock_now_ns(&self->kernel->tables);
    __atomic_store_n(&self->kernel->tables.control->on, 1, __ATOMIC_SEQ_CST);
    cb_finder_adopt_existing(self->finder);
    cb_sampler_start(self->sampler);
    return TRUE;
}

CbRecorder *cb_recorder_start(const CbRecordOptions *options, GError **error)
{
    g_autoptr(CbRecorder) recorder = g_new0(CbRecorder, 1);
    recorder->options = *options;
    if (options->in_process) {
        recorder->in_process = cb_in_process_start(&recorder->options, error);
        return recorder->in_process ? g_steal_pointer(&recorder) : NULL;
    }
    return start(recorder, error) ? g_steal_pointer(&recorder) : NULL;
}

void cb_recorder_free(CbRecorder *recorder)
{
    if (!recorder)
        return;
    cb_in_process_free(recorder->in_process);
    cb_sampler_free(recorder->sampler);
    cb_probes_free(recorder->probes);
    cb_muter_free(recorder->muter);
    cb_modules_free(recorder->modules);
    cb_finder_free(recorder->finder);
    cb_harvest_free(recorder->harvest);
    cb_tracer_free(recorder->tracer);
    cb_latest_free(recorder->globals);
    cb_events_free(recorder->events);
    cb_texts_free(recorder->texts);
    cb_kernel_free(recorder->kernel);
    cb_scope_free(recorder->scope);
    cb_profile_free(recorder->circumstances);
    cb_uprobe_wait_for_removals();
    g_free(recorder);
}

static gboolean is_due(gint64 *last_us, gint64 period_us)
{
    const gint64 now_us = g_get_monotonic_time();
    if (now_us - *last_us < period_us)
        return FALSE;
    *last_us = now_us;
    return TRUE;
}

void cb_recorder_work(CbRecorder *recorder, int wake_fd)
{
    if (recorder->in_process) {
        cb_in_process_work(recorder->in_process, wake_fd);
        return;
    }
    int fds[CB_FINDER_FDS + 4] = {[CB_FINDER_FDS] = wake_fd,
                                  cb_events_fd(recorder->events),
                                  cb_sampler_fd(recorder->sampler),
                                  cb_probes_fd(recorder->probes)};
    struct pollfd waits[G_N_ELEMENTS(fds)];
    cb_finder_fds(recorder->finder, fds);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        waits[i] = (struct pollfd){fds[i], POLLIN, 0};
    poll(waits, G_N_ELEMENTS(waits), WORK_MS);

    cb_finder_respond(recorder->finder);
    cb_events_receive(recorder->events);
    cb_texts_read_unsent(recorder->texts);
    cb_outside_finish_orphans(recorder->kernel, recorder->texts, recorder->events);
    cb_probes_respond(recorder->probes);
    cb_sampler_receive(recorder->sampler);
    if (is_due(&recorder->harvested_us, HARVEST_US))
        cb_harvest_collect(recorder->harvest, FALSE);
    if (is_due(&recorder->tidied_us, TIDY_US)) {
        cb_clock_align(&recorder->kernel->tables);
        recorder->new_cpus += cb_cpus_follow(recorder->kernel, recorder->sampler, FALSE);
        cb_finder_tidy(recorder->finder);
        cb_muter_tidy(recorder->muter);
        cb_probes_tidy(recorder->probes);
    }
}

gboolean cb_recorder_targets_ended(CbRecorder *recorder)
{
    if (recorder->in_process)
        return cb_in_process_targets_ended(recorder->in_process);
    if (!cb_scope_roots_ended(recorder->scope) || !is_due(&recorder->counted_us, TIDY_US))
        return FALSE;
    guint annotated;
    /* Twice: a daemon may fork and go between the listing and the look. */
    const guint running = cb_finder_count(recorder->finder, &annotated);
    if (!running)
        return !cb_finder_count(recorder->finder, &annotated);
    if (annotated || !recorder->orphaned_us)
        recorder->orphaned_us = recorder->counted_us;
    return recorder->counted_us - recorder->orphaned_us >= ORPHAN_GRACE_US;
}

CbActivity cb_recorder_activity(const CbRecorder *recorder)
{
    if (recorder->in_process)
        return cb_in_process_activity(recorder->in_process);
    return cb_harvest_activity(recorder->harvest);
}

void cb_recorder_stop(CbRecorder *recorder)
{
    if (recorder->in_process) {
        cb_in_process_stop(recorder->in_process);
        return;
    }
    CbKernel *kernel = recorder->kernel;
    cb_finder_respond(recorder->finder);
    cb_clock_align(&kernel->tables);
    __atomic_store_n(&kernel->tables.control->stop_ns, cb_clock_now_ns(&kernel->tables),
                     __ATOMIC_SEQ_CST);
    recorder->stopped = TRUE;
    recorder->new_cpus += cb_cpus_follow(kernel, recorder->sampler, TRUE);
    cb_harvest_collect(recorder->harvest, FALSE);
    for (uint32_t i = 1; i < cb_pool_used(&kernel->tables, CB_POOL_THREADS); i++)
        if (cb_state_of(&kernel->tables.threads[i].state) == CB_LIVE)
            cb_outside_finish(kernel, recorder->texts, recorder->events,
                              &kernel->tables.threads[i]);
    cb_sampler_finish(recorder->sampler);
    cb_harvest_collect(recorder->harvest, TRUE);
}

static void note_executable(CbProfile *profile, const CbModules *modules)
{
    const CbProcess *process = cb_profile_main_process(profile);
    const CbModule *module = process ? cb_modules_with_build_id(modules, process->build_id) : NULL;
    if (module)
        cb_note_executable(profile, module->path, module->modified_s);
}

CbProfile *cb_recorder_profile(CbRecorder *recorder)
{
    if (recorder->in_process)
        return cb_in_process_profile(recorder->in_process);
    const CbKernel *kernel = recorder->kernel;
    const uint64_t now_ns =
        recorder->stopped ? kernel->tables.control->stop_ns : cb_clock_now_ns(&kernel->tables);
    CbProfile *profile = cb_harvest_profile(recorder->harvest, now_ns);

    cb_profile_append_summary(profile, recorder->circumstances);
    cb_profile_set_number(profile, "duration_ns", now_ns - kernel->tables.control->start_ns);
    note_executable(profile, recorder->modules);
    cb_note_outcome(profile, &recorder->options);
    cb_kernel_describe(kernel, profile);
    cb_sampler_describe(recorder->sampler, profile);
    cb_finder_account(recorder->finder, profile);
    cb_probes_account(recorder->probes, profile);
    cb_withhold_uncertain_times(profile);

    CbHealth *health = cb_profile_health(profile);
    health->complete = recorder->stopped;
    health->losses[CB_LOSS_CPUS] += recorder->new_cpus;
    health->losses[CB_LOSS_ATTRIBUTES] += kernel->tables.control->lost_globals;
    health->losses[CB_LOSS_THREADS] += kernel->tables.control->lost_threads;
    health->losses[CB_LOSS_THREAD_MARKS] += kernel->tables.control->lost_thread_marks;
    return profile;
}
