#include "tools/collector/channel.h"

#include "loader/base/target.h"
#include "loader/tables/clock.h"
#include "tools/cali/stamp.h"
#include "tools/collector/call.h"
#include "tools/collector/cost.h"
#include "tools/collector/launch.h"
#include "tools/collector/life.h"
#include "tools/collector/program.h"
#include "tools/collector/remote.h"
#include "tools/collector/results.h"
#include "tools/collector/sender.h"
#include "tools/collector/settings.h"
#include "tools/collector/threads.h"
#include "tools/collector/trace_thread.h"
#include "tools/session/session.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* So many threads may end before the process waits for its writer to free their room. */
#define NEWS_PER_REMINDER 512
/* For a trace with no writer, whose events wait for the next call, since a mark can start no
 * thread. */
#define UNREAD_TRACE_MB 256

/* What a channel has from its first start, and a forked child lacks. It has a mapping of its own,
 * since the child's first mark makes one. */
typedef struct Session {
    struct Session *inherited;
    CbResults results;  /* with a writer, only the arena */
    CbMailbox *mailbox; /* NULL without a writer */
    uint32_t process;
    int slot;
    uint64_t started_ns, duration_ns; /* the second is of the spans that have ended */
    GData *notes;
} Session;

struct channel {
    CbChannel *next;
    CbConfig *config;
    gboolean checkpoints;
    /* From the first start on. */
    char *directory;
    CbRecordOptions options;
    CbWriterCommand *writer; /* NULL if the process does without */

    Session *session;
    gboolean running;
};

static struct process *process;
static GQueue channels = G_QUEUE_INIT;
static gboolean is_child, has_counter;

void cb_channels_init(struct process *state)
{
    process = state;
    has_counter = cb_clock_has_counter();
}

CbChannel *cb_channel_new(CbConfig *config, gboolean checkpoints, CbChannel **list)
{
    CbChannel *channel = g_new0(CbChannel, 1);
    channel->config = config;
    channel->checkpoints = checkpoints;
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

/* ---- Sessions ---- */

static CbArena *arena_of(Session *session)
{
    return &session->results.readout.arena;
}

static uint64_t now_ns(Session *session)
{
    return cb_clock_now_ns(&arena_of(session)->tables);
}

/* Allocates and frees nothing, unless the results have been opened. */
static void free_session(Session *session)
{
    const gboolean closed = session->slot < 0 || cb_slot_close(session->slot);
    if (session->mailbox)
        cb_remote_end(session->mailbox);
    if (!closed)
        return;
    if (session->notes)
        g_datalist_clear(&session->notes);
    cb_results_clear(&session->results);
    munmap(session, sizeof *session);
}

static gboolean make_arena(const CbChannel *channel, Session *session, GError **error)
{
    session->results.options = channel->options;
    if (channel->writer && (session->mailbox = cb_remote_start(channel->writer, cb_life_pid(),
                                                               is_child, arena_of(session))))
        return TRUE;
    const CbClockReading began = cb_clock_read();
    if (is_child || !cb_launch_allows_thread())
        session->results.options.trace_buffer_mb = UNREAD_TRACE_MB;
    if (!cb_arena_create(arena_of(session), &session->results.options, -1, error))
        return FALSE;
    cb_readout_start(&session->results.readout, has_counter ? &began : NULL);
    return TRUE;
}

/* With no `error`, this is safe in a signal handler. */
static Session *new_session(const CbChannel *channel, GError **error)
{
    Session *session =
        mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (session == MAP_FAILED) {
        if (error)
            cb_fail(error, "there is no memory for the collector; check `ulimit -a`");
        return NULL;
    }
    session->slot = -1;
    if (make_arena(channel, session, error)) {
        cb_calibrate_marks(arena_of(session));
        session->process = cb_program_enter(arena_of(session));
        if ((session->slot = cb_slot_open(arena_of(session), session->process)) >= 0)
            return session;
        if (error)
            cb_fail(error, "%d configurations are in use already; delete a ConfigManager",
                    CB_SLOTS);
    }
    free_session(session);
    return NULL;
}

/* The part that allocates. If it fails, the channel is left without a session. */
static gboolean open_results(CbChannel *channel, GError **error)
{
    Session *session = channel->session;
    if (!session || session->mailbox || session->results.outputs)
        return TRUE;
    const CbOrigin origin = {channel->directory, cb_life_pid(), is_child, NULL};
    if (cb_results_open(&session->results, channel->config, &origin, error) &&
        (!channel->config->trace || !cb_launch_allows_thread() || cb_trace_thread_start(error)))
        return TRUE;
    channel->running = FALSE;
    g_clear_pointer(&channel->session, free_session);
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
    cb_stamp_hand_down();
    const CbConfig *config = channel->config;
    /* The first three have work to do while the program only marks. */
    if (channel->checkpoints || config->trace || !cb_life_sees_threads_end() ||
        ((config->records || config->reports->len) && memory_is_limited()))
        channel->writer =
            cb_writer_command_new(channel->config, channel->directory, channel->checkpoints);
    return TRUE;
}

static void run(CbChannel *channel, const Session *replaced)
{
    channel->running = TRUE;
    channel->session->started_ns = now_ns(channel->session);
    cb_slot_start(channel->session->slot, replaced ? replaced->slot : -1);
}

gboolean cb_channel_start(CbChannel *channel, GError **error)
{
    if (channel->running && channel->session)
        return TRUE;
    channel->running = FALSE;
    if (!channel->session &&
        (!prepare(channel, error) || !(channel->session = new_session(channel, error)) ||
         !open_results(channel, error)))
        return FALSE;
    run(channel, NULL);
    return TRUE;
}

void cb_channel_stop(CbChannel *channel)
{
    Session *session = channel->session;
    if (channel->running && session) {
        cb_slot_stop(session->slot);
        session->duration_ns += now_ns(session) - session->started_ns;
    }
    channel->running = FALSE;
}

/* ---- Reading ---- */

static void pass_global(Session *session, const struct cali_abi_mark *value)
{
    CbArena *arena = arena_of(session);
    const struct cb_global event = {{.type = CB_EVENT_GLOBAL,
                                     .process = session->process,
                                     .address = CALI_ABI_WORD_NAME(value->word)},
                                    now_ns(session),
                                    value->stamp};
    if (!session->mailbox)
        arena->tables.send(&event.header, arena->tables.receiver);
    else if (!cb_send(arena, &event, sizeof event, "", 0))
        __atomic_add_fetch(&arena->tables.control->lost_globals, 1, __ATOMIC_RELAXED);
}

/* As they are now, though they may have been set while the channel was stopped. */
static void take_globals(Session *session)
{
    CbArena *arena = arena_of(session);
    struct cali_abi_mark values[CALI_ABI_MAX_VALUES];
    uint32_t version;
    int count = -1;
    for (int tries = 0; count < 0 && tries < 1000; tries++)
        if ((count = cali_usdt_copy_values(&process->abi.values, values, &version)) < 0)
            g_usleep(50);
    __atomic_add_fetch(&arena->tables.control->lost_globals, count < 0, __ATOMIC_RELAXED);
    for (int i = 0; i < count; i++) {
        const uint32_t flags = CALI_ABI_WORD_LEVEL(values[i].word);
        if (!(flags & CALI_ABI_VALUE_GLOBAL))
            continue;
        if (session->mailbox)
            cb_send_name(arena, session->process, CALI_ABI_WORD_NAME(values[i].word));
        if (session->mailbox && (flags & CALI_ABI_VALUE_FORM) == CALI_ABI_VALUE_STRING &&
            values[i].stamp)
            cb_send_name(arena, session->process, values[i].stamp);
        pass_global(session, &values[i]);
    }
}

/* Has the results take a profile of all so far, and gives its marks. */
static uint64_t take(CbChannel *channel)
{
    Session *session = channel->session;
    take_globals(session);
    cb_threads_hold();
    const uint64_t duration_ns =
        session->duration_ns + (channel->running ? now_ns(session) - session->started_ns : 0);
    const uint64_t marks = session->mailbox ? cb_remote_take(session->mailbox, duration_ns)
                                            : cb_results_take(&session->results, 0, duration_ns);
    cb_threads_release();
    return marks;
}

CbProfile *cb_channel_profile(CbChannel *channel)
{
    Session *session = channel->session;
    if (!session)
        return NULL;
    take(channel);
    return session->mailbox ? cb_remote_profile(session->mailbox)
                            : g_steal_pointer(&session->results.taken);
}

GData **cb_channel_notes(CbChannel *channel)
{
    return &channel->session->notes;
}

CbChannel *cb_channels_first(void)
{
    for (const GList *item = channels.head; item; item = item->next)
        if (((CbChannel *)item->data)->session)
            return item->data;
    return NULL;
}

gboolean cb_channel_flush(CbChannel *channel, gboolean even_empty, GError **error)
{
    Session *session = channel->session;
    if (!session || (!take(channel) && (is_child || !even_empty)))
        return TRUE;
    cb_outputs_flush_stdout(channel->config);
    return session->mailbox ? cb_remote_write(session->mailbox, error)
                            : cb_results_write(&session->results, cb_settings_verbosity(), error);
}

static void end_session(CbChannel *channel)
{
    Session *session = channel->session;
    if (session && channel->config->trace) {
        cb_channel_stop(channel);
        take(channel);
        if (session->mailbox)
            cb_remote_complete_trace(session->mailbox);
        else
            cb_results_complete_trace(&session->results, cb_settings_verbosity());
    }
    g_clear_pointer(&channel->session, free_session);
}

gboolean cb_channel_flush_and_clear(CbChannel *channel, GError **error)
{
    if (!channel->session)
        return TRUE;
    CbChannel old = *channel;
    channel->running = FALSE;
    if (!(channel->session = new_session(channel, error)) || !open_results(channel, error)) {
        *channel = old;
        cb_channel_flush(channel, TRUE, NULL);
        return FALSE;
    }
    cb_threads_hold();
    if (old.running)
        run(channel, old.session);
    cb_channel_stop(&old);
    cb_threads_release();
    const gboolean written = cb_channel_flush(&old, TRUE, error);
    end_session(&old);
    return written;
}

void cb_channel_free(CbChannel *channel)
{
    end_session(channel);
    g_queue_remove(&channels, channel);
    cb_writer_command_free(channel->writer);
    cb_results_clear_plan(&channel->options);
    g_free(channel->directory);
    cb_config_free(channel->config);
    g_free(channel);
}

/* ---- All of them ---- */

guint cb_channels_tidy(void)
{
    guint traces = 0;
    for (const GList *item = channels.head; item; item = item->next) {
        Session *session = ((CbChannel *)item->data)->session;
        if (session && !session->mailbox) {
            traces += session->results.options.trace != NULL;
            cb_results_tidy(&session->results);
        } else if (session && cb_results_have_news(&session->results, NEWS_PER_REMINDER)) {
            cb_remote_ask(session->mailbox, CB_REQUEST_TIDY);
        }
    }
    return traces;
}

void cb_channels_forget(gboolean in_fold)
{
    /* Freeing the rest would write to the parent's files. It stays reachable for leak checkers. */
    static Session *inherited;
    is_child = TRUE;
    cb_trace_thread_forget();
    for (const GList *item = channels.head; item; item = item->next) {
        Session *session = g_steal_pointer(&((CbChannel *)item->data)->session);
        if (session) {
            (in_fold ? cb_arena_blank : cb_arena_unmap)(arena_of(session));
            session->inherited = inherited;
            inherited = session;
        }
    }
}

void cb_channels_revive(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        if (!channel->running)
            continue;
        if ((channel->session = new_session(channel, NULL)))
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
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        /* On NFS, a trace that was never flushed has a draft to remove. */
        if (channel->session && (channel->session->mailbox || channel->config->trace))
            end_session(channel);
    }
}
