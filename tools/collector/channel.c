#include "tools/collector/channel.h"

#include "loader/base/target.h"
#include "loader/tables/clock.h"
#include "tools/analysis/reduce.h"
#include "tools/collector/adapters.h"
#include "tools/collector/context.h"
#include "tools/collector/remote.h"
#include "tools/collector/results.h"
#include "tools/collector/sender.h"
#include "tools/collector/spawn.h"
#include "tools/collector/threads.h"
#include "tools/session/output/stamp.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* So many threads may end before the process waits for its writer to free their room. */
#define ENDED_THREADS_PER_POLL 512
/* For a trace with no writer, whose events wait for the next call, since a mark can start no
 * thread. */
#define UNREAD_TRACE_MB 256

/* What a channel has from its first start, and a forked child lacks. It has a mapping of its own,
 * since the child's first mark makes one. */
typedef struct Recording {
    struct Recording *inherited;
    CbResults results;  /* with a writer, only the arena */
    CbMailbox *mailbox; /* NULL without a writer */
    CbSerial serial;
    uint32_t process;
    int slot;
    GArray *parked; /* in place of a slot, which it gave up while it was stopped */
    uint64_t started_ns, duration_ns; /* the second is of the spans that have ended */
    GData *notes;
    CbOutputPart part; /* as the results were last told; 0 until then */
} Recording;

struct channel {
    CbChannel *next;
    CbConfig *config;
    gboolean checkpoints;
    CbShare *share; /* or NULL */
    gboolean is_collective;
    /* From the first start on. */
    char *directory;
    CbRecordOptions options;
    GPtrArray *named;        /* the attributes in its files' names */
    CbWriterCommand *writer; /* NULL if the process does without */

    Recording *recording;
    gboolean running;
    guint n_clears;
};

static GQueue channels = G_QUEUE_INIT;
static gboolean has_counter;

/* The writers of the last channels that were freed with a report that waits for MPI_Finalize. They
 * print it if the process dies first. */
static CbMailbox *kept_writers[4];

void cb_channels_init(void)
{
    has_counter = cb_clock_has_counter();
}

CbChannel *cb_channel_new(CbConfig *config, gboolean checkpoints, CbChannel **list)
{
    CbChannel *channel = g_new0(CbChannel, 1);
    channel->config = config;
    channel->checkpoints = checkpoints;
    if ((channel->share = cb_share_new(config, checkpoints)))
        cb_adapters_want(0, CB_WITH(mpi));
    g_queue_push_tail(&channels, channel);
    while (list && *list)
        list = &(*list)->next;
    if (list)
        *list = channel;
    return channel;
}

CbChannel *cb_channel_next(const CbChannel *channel)
{
    return channel->next;
}

const CbConfig *cb_channel_config(const CbChannel *channel)
{
    return channel->config;
}

int cb_channel_running_slot(const CbChannel *channel)
{
    return channel->running && channel->recording ? channel->recording->slot : -1;
}

gboolean cb_channel_has_cpu_times(const CbChannel *channel)
{
    return channel->config->cpu_times;
}

/* ---- The trace thread ---- */

/* Where no writer could be started, this thread turns marks into a trace's records, which a mark
 * cannot do itself. It runs only while such a trace is open. */
#define STACK_BYTES (1 << 20)
#define PAUSE_US 4000
#define ROUNDS_PER_CHECK 64

static gboolean trace_thread_runs;

/* A program may end by pthread_exit in every thread, and must not then be kept alive by us. */
static gboolean is_last_thread(void)
{
    g_autofree char *state = cb_proc_field(getpid(), "State");
    g_autofree char *threads = cb_proc_field(getpid(), "Threads");
    return state && state[0] == 'Z' && g_strcmp0(threads, "2") == 0;
}

static gboolean poll_traces(unsigned round)
{
    g_auto(CbCallState) call = cb_call_begin(); /* this thread is never in a forked child */
    cb_call_lock(&call);
    trace_thread_runs = cb_channels_poll() > 0 && (round % ROUNDS_PER_CHECK || !is_last_thread());
    return trace_thread_runs;
}

static void *run_trace_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "cali-bpf-trace");
    for (unsigned round = 1; poll_traces(round); round++)
        g_usleep(PAUSE_US);
    return unused;
}

/* It inherits the call's mask, and so takes none of the program's signals. */
static gboolean start_trace_thread(GError **error)
{
    if (trace_thread_runs)
        return TRUE;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(&thread, &attributes, run_trace_thread, NULL);
    pthread_attr_destroy(&attributes);
    if (failure == EINVAL) /* the program's thread-local variables do not fit */
        failure = pthread_create(&thread, NULL, run_trace_thread, NULL);
    if (failure)
        return cb_fail(error, "cannot start a thread for the trace: %s; check `ulimit -a`",
                       g_strerror(failure));
    pthread_detach(thread);
    trace_thread_runs = TRUE;
    return TRUE;
}

/* ---- Recordings ---- */

static CbArena *arena_of(Recording *recording)
{
    return &recording->results.arena;
}

static uint64_t now_ns(Recording *recording)
{
    return cb_clock_now_ns(&arena_of(recording)->tables);
}

/* LeakSanitizer does not look into a mapping unless it is told to. It would take all that a live
 * recording points to for leaks, and fail the program at its exit. */
extern void __lsan_register_root_region(const void *start, size_t size) __attribute__((weak));
extern void __lsan_unregister_root_region(const void *start, size_t size) __attribute__((weak));

/* Allocates and frees nothing, unless the results have been opened. */
static void free_recording(Recording *recording)
{
    const gboolean closed = recording->slot < 0 || cb_slot_close(recording->slot);
    if (recording->mailbox)
        cb_remote_end(recording->mailbox);
    if (!closed)
        return;
    g_clear_pointer(&recording->parked, g_array_unref);
    if (recording->notes)
        g_datalist_clear(&recording->notes);
    cb_results_clear(&recording->results);
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(recording, sizeof *recording);
    munmap(recording, sizeof *recording);
}

static gboolean make_arena(const CbChannel *channel, Recording *recording, GError **error)
{
    recording->results.options = channel->options;
    if (channel->writer && (recording->mailbox = cb_remote_start(channel->writer, recording->serial,
                                                                 arena_of(recording))))
        return TRUE;
    const CbClockReading began = cb_clock_read();
    if (cb_host.is_child || !cb_spawn_allows_thread())
        recording->results.options.trace_buffer_mb = UNREAD_TRACE_MB;
    if (!cb_arena_create(arena_of(recording), &recording->results.options, -1, error))
        return FALSE;
    cb_arena_start(&recording->results.arena, has_counter ? &began : NULL);
    return TRUE;
}

/* If all slots are taken, a stopped channel gives up its own; but not for a caller with no `error`,
 * which may be a signal handler. */
static gboolean take_slot(Recording *recording, GError **error)
{
    const GList *item = error ? channels.head : NULL;
    while ((recording->slot = cb_slot_open(arena_of(recording), recording->process)) < 0 && item) {
        const CbChannel *other = item->data;
        Recording *idle = other->running ? NULL : other->recording;
        if (idle && idle->slot >= 0 && (idle->parked = cb_slot_park(idle->slot)))
            idle->slot = -1;
        item = item->next;
    }
    if (recording->slot >= 0 && recording->parked)
        cb_slot_resume(recording->slot, g_steal_pointer(&recording->parked));
    if (recording->slot < 0 && error)
        cb_fail(error, "%d configurations are running already; stop one", CB_SLOTS);
    return recording->slot >= 0;
}

/* With no `error`, this is safe in a signal handler. */
static Recording *new_recording(const CbChannel *channel, GError **error)
{
    Recording *recording =
        mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (recording == MAP_FAILED) {
        if (error)
            cb_fail(error, "there is no memory for the collector; check `ulimit -a`");
        return NULL;
    }
    if (__lsan_register_root_region)
        __lsan_register_root_region(recording, sizeof *recording);
    static guint n_recordings;
    recording->serial = (CbSerial){n_recordings++, channel->n_clears};
    recording->slot = -1;
    if (make_arena(channel, recording, error)) {
        cb_calibrate_marks(arena_of(recording));
        recording->process = cb_program_enter(arena_of(recording));
        if (take_slot(recording, error))
            return recording;
    }
    free_recording(recording);
    return NULL;
}

/* The part that allocates. If it fails, the channel is left without a recording. */
static gboolean open_results(CbChannel *channel, GError **error)
{
    Recording *recording = channel->recording;
    if (!recording || recording->mailbox || recording->results.config)
        return TRUE;
    const CbOwner owner = {channel->directory, cb_host.pid, .is_child = cb_host.is_child,
                           .serial = recording->serial};
    if (cb_results_open(&recording->results, channel->config, owner, error) &&
        (!channel->config->trace || !cb_spawn_allows_thread() || start_trace_thread(error)))
        return TRUE;
    channel->running = FALSE;
    g_clear_pointer(&channel->recording, free_recording);
    return FALSE;
}

/* Making a profile takes memory, and GLib ends a process that has none left. */
static gboolean memory_is_limited(void)
{
    struct rlimit space;
    g_autofree char *locked = cb_proc_field(getpid(), "VmLck");
    return (locked && g_ascii_strtoull(locked, NULL, 10) > 0) ||
           (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY);
}

static gboolean prepare(CbChannel *channel, GError **error)
{
    if (channel->directory)
        return TRUE;
    cb_results_clear_plan(&channel->options);
    if (!cb_results_plan(&channel->options, channel->config, error))
        return FALSE;
    channel->directory = g_get_current_dir();
    channel->named = cb_attributes_in_names(channel->config);
    if (channel->share)
        channel->share->directory = g_strdup(channel->directory);
    cb_stamp_hand_down();
    const CbConfig *config = channel->config;
    /* The first five have work to do while the program only marks. */
    if (channel->checkpoints || config->trace || config->memory || config->sample_hz ||
        !cb_host.sees_threads_end ||
        ((cb_world.is_open || cb_world.is_expected) && !channel->is_collective &&
         cb_job_parts(config) & CB_PART_JOB_STREAMS) ||
        (config->outputs->len && memory_is_limited()))
        channel->writer =
            cb_writer_command_new(channel->config, channel->directory, channel->checkpoints);
    return TRUE;
}

static void run(CbChannel *channel, const Recording *replaced)
{
    channel->running = TRUE;
    channel->recording->started_ns = now_ns(channel->recording);
    cb_slot_start(channel->recording->slot, replaced ? replaced->slot : -1);
}

gboolean cb_channel_start(CbChannel *channel, GError **error)
{
    if (channel->running && channel->recording)
        return TRUE;
    channel->running = FALSE;
    if (!channel->recording &&
        (!prepare(channel, error) || !(channel->recording = new_recording(channel, error)) ||
         !open_results(channel, error)))
        return FALSE;
    if (channel->recording->slot < 0 && !take_slot(channel->recording, error))
        return FALSE;
    run(channel, NULL);
    cb_adapters_want_for(channel->config);
    return TRUE;
}

void cb_channel_stop(CbChannel *channel)
{
    Recording *recording = channel->recording;
    if (channel->running && recording) {
        cb_slot_stop(recording->slot);
        recording->duration_ns += now_ns(recording) - recording->started_ns;
    }
    channel->running = FALSE;
}

/* ---- Reading ---- */

static void pass_global(Recording *recording, const struct cali_abi_mark *value)
{
    CbArena *arena = arena_of(recording);
    const struct cb_global event = {{.type = CB_EVENT_GLOBAL,
                                     .process = recording->process,
                                     .address = CALI_ABI_WORD_NAME(value->word)},
                                    now_ns(recording),
                                    value->stamp};
    if (!recording->mailbox)
        arena->tables.send(&event.header, arena->tables.receiver);
    else if (!cb_send(arena, &event, sizeof event, "", 0))
        __atomic_add_fetch(&arena->tables.control->lost_globals, 1, __ATOMIC_RELAXED);
}

/* As they are now, though they may have been set while the channel was stopped. */
static void take_globals(Recording *recording)
{
    CbArena *arena = arena_of(recording);
    struct cali_abi_mark values[CALI_ABI_MAX_VALUES];
    uint32_t version;
    int count = -1;
    for (int tries = 0; count < 0 && tries < 1000; tries++)
        if ((count = cali_usdt_copy_values(&cb_host.library->abi.values, values, &version)) < 0)
            g_usleep(50);
    __atomic_add_fetch(&arena->tables.control->lost_globals, count < 0, __ATOMIC_RELAXED);
    for (int i = 0; i < count; i++) {
        const uint32_t flags = CALI_ABI_WORD_LEVEL(values[i].word);
        if (!(flags & CALI_ABI_VALUE_GLOBAL))
            continue;
        if (recording->mailbox)
            cb_send_name(arena, recording->process, CALI_ABI_WORD_NAME(values[i].word));
        if (recording->mailbox && (flags & CALI_ABI_VALUE_FORM) == CALI_ABI_VALUE_STRING &&
            values[i].stamp)
            cb_send_name(arena, recording->process, values[i].stamp);
        pass_global(recording, &values[i]);
    }
}

static char *context_of(Recording *recording)
{
    return recording->mailbox ? recording->mailbox->context : recording->results.context;
}

/* Has the results take a profile of all so far, and gives its marks. */
static uint64_t take(CbChannel *channel)
{
    Recording *recording = channel->recording;
    take_globals(recording);
    cb_context_describe(channel->named, context_of(recording), CB_CONTEXT_BYTES);
    cb_threads_hold();
    const uint64_t duration_ns =
        recording->duration_ns + (channel->running ? now_ns(recording) - recording->started_ns : 0);
    const uint64_t marks = recording->mailbox
                               ? cb_remote_take(recording->mailbox, duration_ns)
                               : cb_results_take(&recording->results, 0, duration_ns);
    cb_threads_release();
    return marks;
}

CbProfile *cb_channel_profile(CbChannel *channel)
{
    Recording *recording = channel->recording;
    if (!recording)
        return NULL;
    take(channel);
    return recording->mailbox ? cb_remote_profile(recording->mailbox)
                              : g_steal_pointer(&recording->results.taken);
}

/* Of what has been taken. */
static CbFlush *fetch_flush(const CbChannel *channel)
{
    Recording *recording = channel->recording;
    CbFlush *flush = cb_flush_new(recording->mailbox ? cb_remote_profile(recording->mailbox)
                                                     : cb_profile_copy(recording->results.taken));
    if (!flush)
        return NULL;
    if (channel->share)
        cb_share_set_clears(channel->share, channel->n_clears);
    flush->context = cb_context_parse(context_of(recording));
    for (guint i = 0; i < channel->config->outputs->len; i++) {
        const CbConfigOutput *output = channel->config->outputs->pdata[i];
        if (!cb_config_output_reads_trace(output) || cb_part_of(output) == CB_PART_OWN)
            continue;
        GBytes *partial = recording->mailbox ? cb_remote_traced(recording->mailbox, i)
                                             : cb_results_traced(&recording->results, i);
        if (partial)
            cb_flush_set_traced(flush, output, partial);
        else
            cb_profile_add_notef(
                flush->profile,
                "Rank %d's trace could not be read back, so its records are missing.",
                cb_world.rank);
    }
    return flush;
}

CbFlush *cb_channel_take_flush(CbChannel *channel)
{
    if (!channel->recording)
        return NULL;
    take(channel);
    return fetch_flush(channel);
}

gboolean cb_channel_report(CbChannel *channel, const CbChannelSpec *spec, const char *query,
                           GString *text, GError **error)
{
    Recording *recording = channel->recording;
    guint index = 0;
    if (!recording || !g_ptr_array_find(channel->config->specs, spec, &index))
        return TRUE;
    take(channel);
    return recording->mailbox ? cb_remote_report(recording->mailbox, index, query, text, error)
                              : cb_results_report(&recording->results, index, query, text, error);
}

GData **cb_channel_notes(CbChannel *channel)
{
    return &channel->recording->notes;
}

CbChannel *cb_channels_first(void)
{
    for (const GList *item = channels.head; item; item = item->next)
        if (((CbChannel *)item->data)->recording)
            return item->data;
    return NULL;
}

/* Also gives the share the names of the files that stand in for the job's. */
static void set_part(CbChannel *channel, CbOutputPart part)
{
    Recording *recording = channel->recording;
    recording->part = part;
    g_autoptr(GString) names =
        recording->mailbox ? cb_remote_set_part(recording->mailbox, part) : g_string_new(NULL);
    if (!recording->mailbox)
        cb_results_set_part(&recording->results, part, names);
    CbShare *share = channel->share;
    cb_share_set_clears(share, channel->n_clears);
    for (const char *name = names->str; name < names->str + names->len; name += strlen(name) + 1)
        g_hash_table_insert(share->own_files, g_strdup(name), GUINT_TO_POINTER(share->n_clears));
}

static gboolean write_taken(CbChannel *channel, CbOutputPart part, GError **error)
{
    Recording *recording = channel->recording;
    if (channel->share && part != (recording->part ? recording->part : CB_PART_ALL))
        set_part(channel, part);
    cb_outputs_flush_stdout(channel->config);
    return recording->mailbox ? cb_remote_write(recording->mailbox, error)
                              : cb_results_write(&recording->results, cb_host_verbosity(), error);
}

gboolean cb_channel_flush(CbChannel *channel, gboolean even_empty, GError **error)
{
    Recording *recording = channel->recording;
    if (!recording || (!take(channel) && (cb_host.is_child || !even_empty)))
        return TRUE;
    const CbOutputPart part = channel->is_collective ? CB_PART_ALL : cb_share_part(channel->share);
    const gboolean written = write_taken(channel, part, error);
    if (part == CB_PART_ALL)
        return written;
    if (part == CB_PART_MEANWHILE)
        set_part(channel, part);
    return cb_share_flush(channel->share, fetch_flush(channel), written ? error : NULL) && written;
}

gboolean cb_channel_flush_part(CbChannel *channel, CbOutputPart part, GError **error)
{
    if (!channel->recording)
        return TRUE;
    take(channel);
    return write_taken(channel, part, error);
}

static void validate(Recording *recording)
{
    g_autofree char *verdict = recording->mailbox
                                   ? cb_remote_validate(recording->mailbox)
                                   : cb_results_validate(&recording->results, cb_host_verbosity());
    g_auto(GStrv) lines = g_strsplit(verdict, "\n", -1);
    for (char **line = lines; *line; line++)
        cb_say("validator: %s", *line);
}

static void end_recording(CbChannel *channel, gboolean is_last)
{
    Recording *recording = channel->recording;
    if (recording && channel->config->trace) {
        cb_channel_stop(channel);
        take(channel);
        if (recording->mailbox)
            cb_remote_complete_trace(recording->mailbox);
        else
            cb_results_complete_trace(&recording->results, cb_host_verbosity());
        if (is_last && channel->config->validator)
            validate(recording);
    }
    g_clear_pointer(&channel->recording, free_recording);
}

gboolean cb_channel_flush_and_clear(CbChannel *channel, GError **error)
{
    if (!channel->recording)
        return TRUE;
    CbChannel old = *channel;
    channel->n_clears++;
    Recording *fresh = new_recording(channel, error); /* which may park a stopped one */
    channel->running = FALSE;
    if (!(channel->recording = fresh) || !open_results(channel, error)) {
        *channel = old;
        cb_channel_flush(channel, TRUE, NULL);
        return FALSE;
    }
    cb_threads_hold();
    if (old.running)
        run(channel, old.recording);
    cb_channel_stop(&old);
    cb_threads_release();
    const gboolean written = cb_channel_flush(&old, TRUE, error);
    end_recording(&old, FALSE);
    return written;
}

gboolean cb_channel_clear(CbChannel *channel, GError **error)
{
    const gboolean was_running = channel->running;
    cb_channel_stop(channel);
    end_recording(channel, TRUE);
    return !was_running || cb_channel_start(channel, error);
}

/* In place of the oldest. */
static void keep_writer(CbMailbox *mailbox)
{
    if (kept_writers[0])
        cb_remote_end(kept_writers[0]);
    memmove(kept_writers, kept_writers + 1, sizeof kept_writers - sizeof(CbMailbox *));
    kept_writers[G_N_ELEMENTS(kept_writers) - 1] = mailbox;
}

void cb_channel_free(CbChannel *channel)
{
    Recording *recording = channel->recording;
    if (recording && recording->mailbox && recording->part == CB_PART_MEANWHILE &&
        cb_world.is_open && !channel->checkpoints && !channel->config->trace &&
        cb_job_parts(channel->config) & CB_PART_JOB_STREAMS)
        keep_writer(g_steal_pointer(&recording->mailbox));
    end_recording(channel, TRUE);
    g_queue_remove(&channels, channel);
    cb_share_release(channel->share);
    cb_writer_command_free(channel->writer);
    cb_results_clear_plan(&channel->options);
    g_free(channel->directory);
    g_clear_pointer(&channel->named, g_ptr_array_unref);
    cb_config_free(channel->config);
    g_free(channel);
}

/* ---- The job ---- */

CbShare *cb_channel_share(const CbChannel *channel)
{
    return channel->share;
}

void cb_channel_adopt(CbChannel *channel)
{
    if (channel->share)
        cb_share_withdraw(channel->share);
    channel->is_collective = TRUE;
}

void cb_channels_offer(gboolean skips_empty)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        g_autoptr(CbFlush) flush =
            channel->share && !channel->is_collective ? cb_channel_take_flush(channel) : NULL;
        if (flush &&
            !(channel->checkpoints && skips_empty && !cb_profile_health(flush->profile)->marks))
            cb_offer_final(channel->share, g_steal_pointer(&flush));
    }
}

gboolean cb_writes_at_finalize(const CbConfig *config)
{
    for (guint i = 0; i < config->outputs->len; i++)
        if (((const CbConfigOutput *)config->outputs->pdata[i])->at_finalize)
            return TRUE;
    return FALSE;
}

void cb_channels_finalize_alone(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        g_autoptr(GError) error = NULL;
        if (channel->share && !channel->checkpoints && !channel->is_collective &&
            cb_writes_at_finalize(channel->config) &&
            !cb_channel_flush_part(channel, CB_PART_JOB | CB_PART_UNASKED, &error))
            cb_say("%s", error->message);
    }
}

void cb_channels_stop_standing_in(const CbShare *share)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        if (channel->share == share && channel->recording)
            set_part(channel, CB_PART_OWN);
    }
}

void cb_channels_leave_job(void)
{
    cb_world.is_open = FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(kept_writers); i++)
        keep_writer(NULL);
    if (!cb_offers_note_joined())
        return;
    /* First, so that no writer makes a file again that is about to be removed. */
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        if (channel->share && channel->recording && !channel->is_collective)
            set_part(channel, cb_share_part(channel->share));
    }
    cb_offers_end();
}

/* ---- All of them ---- */

guint cb_channels_poll(void)
{
    guint traces = 0;
    for (const GList *item = channels.head; item; item = item->next) {
        Recording *recording = ((CbChannel *)item->data)->recording;
        if (recording && !recording->mailbox) {
            traces += recording->results.options.trace != NULL;
            cb_results_poll(&recording->results);
        } else if (recording &&
                   cb_results_threads_ended(&recording->results, ENDED_THREADS_PER_POLL)) {
            cb_remote_ask(recording->mailbox, CB_REQUEST_POLL);
        }
    }
    return traces;
}

void cb_channels_forget(gboolean in_fold)
{
    /* Freeing the rest would write to the parent's files. It stays reachable for leak checkers. */
    static Recording *inherited;
    trace_thread_runs = FALSE;
    cb_shares_forget();
    memset(kept_writers, 0, sizeof kept_writers);
    for (const GList *item = channels.head; item; item = item->next) {
        Recording *recording = g_steal_pointer(&((CbChannel *)item->data)->recording);
        if (recording) {
            (in_fold ? cb_arena_blank : cb_arena_unmap)(arena_of(recording));
            recording->inherited = inherited;
            inherited = recording;
        }
    }
}

void cb_channels_restart(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        if (!channel->running)
            continue;
        if ((channel->recording = new_recording(channel, NULL)))
            run(channel, NULL);
        else
            cb_say_plainly("cali-bpf: a forked child is not profiled: there is no memory for its "
                           "tables; check `ulimit -a`\n");
    }
}

void cb_channels_open_results(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        g_autoptr(GError) error = NULL;
        if (!open_results(item->data, &error))
            cb_say("a forked child is not profiled: %s", error->message);
    }
}

void cb_channels_end(void)
{
    cb_shares_tell_of_unwritten();
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        /* On NFS, a trace that was never flushed has a draft to remove. */
        if (channel->recording && (channel->recording->mailbox || channel->config->trace))
            end_recording(channel, TRUE);
    }
}
