#include "collector/channel.h"

#include "collector/cost.h"
#include "collector/outputs.h"
#include "collector/program.h"
#include "collector/threads.h"
#include "collector/trace_thread.h"
#include "loader/clock.h"
#include "loader/readout.h"
#include "tools/cli/cli.h"

#include <sys/mman.h>
#include <unistd.h>

/* Threads that have ended wait for so many others, since each harvest looks at all. */
#define NEWS_A_HARVEST 64

/* What a channel has from its first start, and a forked child lacks. */
typedef struct Session {
    struct Session *inherited;
    CbRecordOptions options;
    CbOutputs *outputs;
    CbReadout *readout;
    uint32_t process;
    int slot;
    uint64_t started_ns, duration_ns; /* the second is of the spans that have ended */
    uint64_t harvested_news;
    gboolean flushed;
    uint64_t flushed_marks;
    GData *notes;
} Session;

struct channel {
    CbChannel *next;
    CbConfig *config;
    Session *session;
    gboolean running;
};

static struct process *process;
static GQueue channels = G_QUEUE_INIT;
static gboolean is_child;

void cb_channels_init(struct process *state)
{
    process = state;
}

CbChannel *cb_channel_new(CbConfig *config, CbChannel **list)
{
    CbChannel *channel = g_new0(CbChannel, 1);
    channel->config = config;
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

/* Without repeats; NULL if it is empty. */
static char **list_of(const GPtrArray *names)
{
    char **list = names->len ? g_new0(char *, names->len + 1) : NULL;
    for (guint i = 0, n = 0; i < names->len; i++)
        if (!g_strv_contains((const char *const *)list, names->pdata[i]))
            list[n++] = names->pdata[i];
    return list;
}

static void free_session(Session *session)
{
    if (session->slot >= 0 && !cb_slot_close(session->slot))
        return;
    g_datalist_clear(&session->notes);
    cb_readout_free(session->readout);
    cb_outputs_free(session->outputs);
    g_free(session->options.include);
    g_free(session->options.exclude);
    g_free(session->options.group_by);
    g_free(session);
}

static gboolean open_session(Session *session, const CbConfig *config, GError **error)
{
    CbRecordOptions *options = &session->options;
    *options = (CbRecordOptions){.in_process = TRUE,
                                 .cpu_times = config->cpu_times,
                                 .include = list_of(config->include),
                                 .exclude = list_of(config->exclude),
                                 .group_by = list_of(config->group_by),
                                 .max_paths = CB_DEFAULT_MAX_PATHS,
                                 .max_threads = CB_DEFAULT_MAX_THREADS};
    if (options->group_by && g_strv_length(options->group_by) > CB_MAX_GROUP_BY)
        return cb_fail(error, "rows can be grouped by up to %d attributes; a trace has them all",
                       CB_MAX_GROUP_BY);
    if (!(session->outputs = cb_outputs_open(config, is_child, error)))
        return FALSE;
    options->trace = cb_outputs_trace(session->outputs);
    if (!(session->readout =
              cb_readout_new(options, -1, getpid(), cb_clock_has_counter(), error)) ||
        (options->trace && !cb_trace_thread_start(error)))
        return FALSE;
    cb_calibrate_marks(&session->readout->arena);
    session->process = cb_program_enter(&session->readout->arena);
    session->slot = cb_slot_open(&session->readout->arena, session->process);
    return session->slot >= 0 ||
           cb_fail(error, "%d configurations are in use already; delete a ConfigManager", CB_SLOTS);
}

static Session *new_session(const CbConfig *config, GError **error)
{
    Session *session = g_new0(Session, 1);
    session->slot = -1;
    if (open_session(session, config, error))
        return session;
    free_session(session);
    return NULL;
}

static uint64_t now_ns(const Session *session)
{
    return cb_clock_now_ns(&session->readout->arena.tables);
}

gboolean cb_channel_start(CbChannel *channel, GError **error)
{
    if (channel->running && channel->session)
        return TRUE;
    channel->running = FALSE;
    if (!channel->session && !(channel->session = new_session(channel->config, error)))
        return FALSE;
    channel->running = TRUE;
    channel->session->started_ns = now_ns(channel->session);
    cb_slot_start(channel->session->slot);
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

/* As they are now, though they may have been set while the channel was stopped. */
static void take_globals(const Session *session)
{
    const CbKernel *tables = &session->readout->arena.tables;
    struct cali_abi_mark values[CALI_ABI_MAX_VALUES];
    uint32_t version;
    int count = -1;
    for (int tries = 0; count < 0 && tries < 1000; tries++)
        if ((count = cali_usdt_copy_values(&process->abi.values, values, &version)) < 0)
            g_usleep(50);
    tables->control->lost_globals += count < 0;
    for (int i = 0; i < count; i++) {
        const struct cb_global event = {{.type = CB_EVENT_GLOBAL,
                                         .process = session->process,
                                         .address = CALI_ABI_WORD_NAME(values[i].word)},
                                        .value = values[i].stamp};
        if (CALI_ABI_WORD_LEVEL(values[i].word) & CALI_ABI_VALUE_GLOBAL)
            tables->send(&event.header, tables->receiver);
    }
}

CbProfile *cb_channel_profile(CbChannel *channel)
{
    Session *session = channel->session;
    if (!session)
        return NULL;
    take_globals(session);
    cb_threads_hold();
    const uint64_t running_ns = channel->running ? now_ns(session) - session->started_ns : 0;
    CbProfile *profile = cb_readout_profile(session->readout, 0, TRUE); /* each has its own end */
    cb_threads_release();
    cb_profile_set_number(profile, "duration_ns", session->duration_ns + running_ns);
    return profile;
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

gboolean cb_channel_flush(CbChannel *channel, GError **error)
{
    g_autoptr(CbProfile) profile = cb_channel_profile(channel);
    if (!profile)
        return TRUE;
    channel->session->flushed = TRUE;
    channel->session->flushed_marks = cb_profile_health(profile)->marks;
    return cb_outputs_write(channel->session->outputs, profile, error);
}

/* A trace's file has its name from the first flush on, and goes on growing. */
static void complete_trace(CbChannel *channel)
{
    const Session *session = channel->session;
    if (!session || !session->flushed || !session->options.trace)
        return;
    cb_channel_stop(channel);
    g_autoptr(GError) error = NULL;
    g_autoptr(CbProfile) profile = cb_channel_profile(channel);
    if (cb_profile_health(profile)->marks != session->flushed_marks &&
        !cb_outputs_write_recording(session->outputs, profile, &error))
        cb_say("%s", error->message);
    channel->session->flushed = FALSE;
}

static void end_session(CbChannel *channel)
{
    complete_trace(channel);
    g_clear_pointer(&channel->session, free_session);
}

gboolean cb_channel_flush_and_clear(CbChannel *channel, GError **error)
{
    if (!channel->session)
        return TRUE;
    Session *fresh = new_session(channel->config, error);
    if (!fresh) {
        cb_channel_flush(channel, NULL);
        return FALSE;
    }
    CbChannel old = *channel;
    channel->session = fresh;
    channel->running = FALSE;
    cb_threads_hold();
    if (old.running) /* first, or marks would go unheard in between */
        cb_channel_start(channel, NULL);
    cb_channel_stop(&old);
    cb_threads_release();
    const gboolean written = cb_channel_flush(&old, error);
    end_session(&old);
    return written;
}

void cb_channel_free(CbChannel *channel)
{
    end_session(channel);
    g_queue_remove(&channels, channel);
    cb_config_free(channel->config);
    g_free(channel);
}

/* ---- All of them ---- */

guint cb_channels_tidy(void)
{
    guint traces = 0;
    for (const GList *item = channels.head; item; item = item->next) {
        Session *session = ((CbChannel *)item->data)->session;
        if (!session)
            continue;
        const uint64_t news = session->readout->arena.tables.control->news;
        traces += session->options.trace != NULL;
        cb_arena_receive(&session->readout->arena);
        if (news - session->harvested_news >= NEWS_A_HARVEST) {
            session->harvested_news = news;
            cb_harvest_collect(session->readout->harvest, FALSE);
        }
    }
    return traces;
}

gboolean cb_channels_forget(void)
{
    /* Freeing the rest would write to the parent's files. It stays reachable for leak checkers. */
    static Session *inherited;
    gboolean any = FALSE;
    is_child = TRUE;
    cb_trace_thread_forget();
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        Session *session = g_steal_pointer(&channel->session);
        if (session) {
            munmap(session->readout->arena.header, session->readout->arena.header->size);
            session->inherited = inherited;
            inherited = session;
        }
        any |= channel->running;
    }
    return any;
}

void cb_channels_revive(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        g_autoptr(GError) error = NULL;
        if (channel->running && !cb_channel_start(channel, &error))
            cb_say("a forked child is not profiled: %s", error->message);
    }
}

void cb_channels_end(void)
{
    for (const GList *item = channels.head; item; item = item->next) {
        CbChannel *channel = item->data;
        if (channel->session && channel->session->options.trace)
            end_session(channel); /* on NFS, one that was never flushed has a draft to remove */
    }
}
