#include "tools/collector/settings.h"

#include "loader/base/text.h"
#include "tools/collector/channel.h"
#include "tools/collector/collector.h"
#include "tools/session/session.h"

#include <caliper/cali_config.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static CbChannel *channel;
static gboolean cleared;

static struct {
    gboolean once;
    const struct setting *presets, *settings;
    bool ignores_environment;
    char *complaint; /* held back, since the program's next setting may mend it */
} applied;

static void say_ignored(const char *key)
{
    static GHashTable *said;
    if (!said)
        said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_add(said, g_strdup(key)))
        cb_say("%s is ignored: cali-bpf has no such setting", key);
}

static gboolean is_asked_for(void)
{
    for (const char *const *key = (const char *const[]){ASKING_SETTINGS, NULL}; *key; key++) {
        g_autofree char *value = cb_host_setting(*key);
        if (value && *value)
            return TRUE;
    }
    return FALSE;
}

gboolean cb_settings_confirm(void)
{
    const struct process *process = cb_host.library;
    if (!applied.once || applied.presets != process->presets ||
        applied.settings != process->settings ||
        applied.ignores_environment != process->ignores_environment)
        return FALSE;
    if (applied.complaint && __atomic_load_n(&process->initialized, __ATOMIC_RELAXED))
        cb_say_plainly(applied.complaint);
    return TRUE;
}

/* Gives what is wrong, or NULL. */
static char *start_channel(void)
{
    g_auto(GStrv) presets = cb_host_presets();
    g_auto(GStrv) others = cb_host_overrides();
    g_autoptr(GError) error = NULL;
    const CbSettings settings = {presets, others, !getauxval(AT_SECURE), say_ignored};
    CbConfig *config = cb_config_from_settings(&settings, &error);
    if (config && !config->outputs->len) {
        cb_config_free(config);
        return g_strdup("the settings ask for no output; enable the service recorder or report, or "
                        "set CALI_CONFIG=runtime-report");
    }
    if (config && config->process_scope) /* the library reads all settings but a file's */
        __atomic_or_fetch(&cb_host.library->abi.flags, CALI_ABI_PROCESS_SCOPE, __ATOMIC_RELAXED);
    if (config && cb_channel_start(channel = cb_channel_new(config, TRUE, NULL), &error))
        return NULL;
    return g_strconcat("the program runs on without a profile: ", error->message, NULL);
}

void cb_settings_configure(void)
{
    const struct process *process = cb_host.library;
    applied.once = TRUE;
    applied.presets = process->presets;
    applied.settings = process->settings;
    applied.ignores_environment = process->ignores_environment;
    g_clear_pointer(&applied.complaint, g_free);
    g_clear_pointer(&channel, cb_channel_free);
    g_autofree char *complaint = is_asked_for() ? start_channel() : NULL;
    g_autofree char *safe = complaint ? cb_text_for_terminal(complaint) : NULL;
    if (complaint && !process->initialized && (process->presets || process->settings))
        applied.complaint = g_strconcat("cali-bpf: ", safe, "\n", NULL);
    else if (complaint)
        cb_say("%s", complaint);
}

void cb_settings_flush(int options)
{
    g_autoptr(GError) error = NULL;
    const gboolean clears = (options & CALI_FLUSH_CLEAR_BUFFERS) != 0;
    cleared |= clears;
    if (channel && !(clears ? cb_channel_flush_and_clear(channel, &error)
                            : cb_channel_flush(channel, TRUE, &error)))
        cb_say("%s", error->message);
}

CbChannel *cb_settings_channel(void)
{
    return channel;
}

gboolean cb_settings_have_cleared(void)
{
    return cleared;
}

void cb_settings_flush_at_exit(void)
{
    /* The environment is inherited by programs that never get to a mark. */
    if (!channel || !cb_host.library->initialized)
        return;
    cb_channel_stop(channel);
    g_autoptr(GError) error = NULL;
    /* Nothing must take the place of what the last flush wrote. */
    if (!cb_channel_flush(channel, !cleared, &error))
        cb_say("%s", error->message);
}
