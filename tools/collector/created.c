#include "tools/collector/created.h"

#include "tools/collector/collector.h"
#include "tools/collector/settings.h"
#include "tools/recipes/services.h"
#include "tools/session/session.h"

#include <caliper/cali_channels.h>
#include <caliper/cali_config.h>

typedef struct {
    cali_id_t id;
    const CbChannelSpec *spec;
    CbConfig *config;   /* its own until it is first started, so that metadata can be added */
    CbChannel *channel; /* from then on; never, if it has no service */
    gboolean is_lent, is_collective, has_cleared;
    gboolean is_active; /* of one with no service */
} Known;

static GQueue known = G_QUEUE_INIT; /* by id */
static cali_id_t last_id;

static cali_id_t add_known(Known like)
{
    Known *added = g_new(Known, 1);
    *added = like;
    added->id = ++last_id;
    g_queue_push_tail(&known, added);
    return added->id;
}

/* The first from this id on, or NULL. */
static Known *known_from(cali_id_t id)
{
    static Known of_settings;
    CbChannel *channel = id == 0 ? cb_settings_channel() : NULL;
    if (channel) {
        const GPtrArray *specs = cb_channel_config(channel)->specs;
        of_settings =
            (Known){.spec = specs->pdata[specs->len - 1], .channel = channel, .is_lent = TRUE};
        return &of_settings;
    }
    const GList *item = known.head;
    while (item && ((Known *)item->data)->id < id)
        item = item->next;
    return item ? item->data : NULL;
}

cali_id_t cb_created_lend(CbChannel *channel, const CbChannelSpec *spec)
{
    for (const GList *item = known.head; item; item = item->next)
        if (((Known *)item->data)->spec == spec)
            return ((Known *)item->data)->id;
    return add_known((Known){.spec = spec, .channel = channel, .is_lent = TRUE});
}

void cb_created_forget(const CbChannel *channel)
{
    for (GList *item = known.head, *next; item; item = next) {
        next = item->next;
        if (((Known *)item->data)->channel == channel) {
            g_free(item->data);
            g_queue_delete_link(&known, item);
        }
    }
}

/* ---- Making and deleting ---- */

static CbChannelSpec *spec_of(const struct channel_call *call)
{
    CbChannelSpec *spec = cb_spec_new(call->text);
    for (const struct setting *setting = call->settings; setting; setting = setting->next) {
        /* Ours are internal, and come from the options of a program's own recipe. */
        if (!cb_setting_is_known(setting->key) && !g_str_has_prefix(setting->key, "CALI_BPF_"))
            cb_spec_warn(spec, "%s is ignored: cali-bpf has no such setting", setting->key);
        else if (!g_hash_table_contains(spec->settings, setting->key)) /* newest first */
            cb_spec_set(spec, setting->key, setting->value);
    }
    g_auto(GStrv) others = call->flags & CALI_CHANNEL_ALLOW_READ_ENV ? cb_host_environment() : NULL;
    for (char **other = others; other && *other; other++) {
        g_auto(GStrv) pair = g_strsplit(*other, "=", 2);
        if (cb_setting_is_known(pair[0]) && !g_hash_table_contains(spec->settings, pair[0]))
            cb_spec_set(spec, pair[0], pair[1]);
    }
    return spec;
}

static void instantiate(Known *channel)
{
    if (channel->config && cb_spec_text(channel->spec, CB_SERVICES, NULL)) {
        channel->channel = cb_channel_new(g_steal_pointer(&channel->config), FALSE, NULL);
        if (channel->is_collective)
            cb_channel_adopt(channel->channel);
    }
}

static void start(Known *channel, GError **error)
{
    instantiate(channel);
    channel->is_active = TRUE;
    if (channel->channel)
        cb_channel_start(channel->channel, error);
}

static cali_id_t create(const struct channel_call *call, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    CbChannelSpec *spec = spec_of(call);
    if (!cb_config_add_spec(config, spec, error)) {
        g_prefix_error(error, "channel '%s' is not made: ", call->text);
        return CALI_INV_ID;
    }
    cb_settings_admit(config);
    const cali_id_t id = add_known((Known){.spec = spec, .config = g_steal_pointer(&config)});
    if (!(call->flags & CALI_CHANNEL_LEAVE_INACTIVE))
        start(known.tail->data, error);
    return id;
}

static void stop(Known *channel)
{
    channel->is_active = FALSE;
    if (channel->channel)
        cb_channel_stop(channel->channel);
}

/* One that is another's only stops. */
static void delete_known(Known *channel)
{
    stop(channel);
    if (channel->is_lent)
        return;
    g_clear_pointer(&channel->channel, cb_channel_free);
    g_clear_pointer(&channel->config, cb_config_free);
    g_queue_remove(&known, channel);
    g_free(channel);
}

/* ---- Results ---- */

static void flush(Known *channel, int options, GError **error)
{
    const gboolean clears = (options & CALI_FLUSH_CLEAR_BUFFERS) != 0;
    channel->has_cleared |= clears;
    if (channel->channel && clears)
        cb_channel_flush_and_clear(channel->channel, error);
    else if (channel->channel)
        cb_channel_flush(channel->channel, TRUE, error);
}

void cb_created_flush_at_exit(void)
{
    for (const GList *item = known.head; item; item = item->next) {
        Known *channel = item->data;
        g_autoptr(GError) error = NULL;
        if (channel->is_lent || channel->is_collective || !channel->channel ||
            !cb_spec_flag(channel->spec, "CALI_CHANNEL_FLUSH_ON_EXIT", TRUE))
            continue;
        stop(channel);
        /* Nothing must take the place of what the last flush wrote. */
        if (!cb_channel_flush(channel->channel, !channel->has_cleared, &error))
            cb_say("%s", error->message);
    }
}

/* ---- The call ---- */

static void add_setting(gpointer key, gpointer value, gpointer list)
{
    g_ptr_array_add(list, g_strdup(key));
    g_ptr_array_add(list, g_strdup(value));
}

static void act_on(Known *channel, struct channel_call *call, CbCallRest *rest, GError **error)
{
    switch (call->op) {
    case CHANNEL_DELETE:
        delete_known(channel);
        break;
    case CHANNEL_START:
        start(channel, error);
        break;
    case CHANNEL_STOP:
        stop(channel);
        break;
    case CHANNEL_FLUSH:
        flush(channel, call->flags, error);
        break;
    case CHANNEL_CLEAR:
        if (channel->channel)
            cb_channel_clear(channel->channel, error);
        break;
    case CHANNEL_PUSH:
        rest->slot = channel->channel ? cb_channel_running_slot(channel->channel) : -1;
        break;
    case CHANNEL_FIND:
    case CHANNEL_DESCRIBE:
        call->id = channel->id;
        call->text = g_intern_string(channel->id ? channel->spec->name : "default");
        call->flags =
            channel->channel ? cb_channel_running_slot(channel->channel) >= 0 : channel->is_active;
        break;
    case CHANNEL_LIST_SETTINGS:
        g_hash_table_foreach(channel->spec->settings, add_setting, rest->settings);
        break;
    case CHANNEL_ADD_METADATA:
        if (channel->config)
            cb_spec_add_metadata(channel->config->specs->pdata[0], call->settings->key,
                                 call->settings->value);
        else
            cb_fail(error, "channel '%s' has been started, and takes no more metadata",
                    channel->spec->name);
        break;
    case CHANNEL_REPORT:
        if (channel->channel &&
            !cb_channel_report(channel->channel, channel->spec, call->text, rest->text, error))
            g_prefix_error(error, "no query is run on channel '%s': ", channel->spec->name);
        break;
    case CHANNEL_MAKE_COLLECTIVE:
        channel->is_collective = TRUE;
        call->channel = channel->channel;
        break;
    case CHANNEL_FLUSH_COLLECTIVELY:
        instantiate(channel); /* the other ranks wait for it, started or not */
        if (channel->channel && cb_channel_share(channel->channel))
            call->channel = channel->channel;
        break;
    default:
        break;
    }
}

void cb_created_act(struct channel_call *call, CbCallRest *rest)
{
    g_autoptr(GError) error = NULL;
    Known *channel = call->op == CHANNEL_CREATE ? NULL : known_from(call->id);
    if (call->op == CHANNEL_CREATE)
        call->id = create(call, &error);
    else if (channel && (channel->id == call->id || call->op == CHANNEL_FIND))
        act_on(channel, call, rest, &error);
    else if (call->id != 0 && call->id != CALI_INV_ID && call->op != CHANNEL_FIND &&
             call->op != CHANNEL_DESCRIBE)
        cb_fail(&error, "a call has no effect: there is no channel %" G_GUINT64_FORMAT, call->id);
    if (error)
        cb_say("%s", error->message);
}
