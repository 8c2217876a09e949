#include "tools/collector/settings.h"

#include "tools/collector/channel.h"
#include "tools/collector/collector.h"
#include "tools/recipes/settings.h"
#include "tools/session/session.h"

#include <caliper/cali_config.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SHARED_PREFIX "CALI_CALIPER_"

static CbChannel *channels;    /* those of CALI_CONFIG, and then */
static CbChannel *of_services; /* this one, if there is any */
static gboolean cleared;
static CbChannelSpec *shared; /* the settings that are the process's, and so every channel's */

static struct {
    gboolean once;
    const struct setting *presets, *settings;
    bool ignores_environment;
    char *complaint; /* held back, since the program's next setting may mend it */
} applied;

static void say_once(const char *line)
{
    static GHashTable *said;
    if (!said)
        said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_add(said, g_strdup(line)))
        cb_say("%s", line);
}

static void say_ignored(const char *key)
{
    g_autofree char *line = g_strconcat(key, " is ignored: cali-bpf has no such setting", NULL);
    say_once(line);
}

static void share_setting(gpointer key, gpointer value, gpointer spec)
{
    if (g_str_has_prefix(key, SHARED_PREFIX))
        cb_spec_set(spec, key, value);
}

static void adopt(const CbChannelSpec *all)
{
    cb_spec_free(shared);
    g_hash_table_foreach(all->settings, share_setting, shared = cb_spec_new(""));
    cb_log_to(cb_spec_text(all, "CALI_LOG_LOGFILE", NULL));
    cb_host.verbosity = (int)CLAMP(cb_spec_number(all, "CALI_LOG_VERBOSITY", 1), 0, 2);
    const char *scope = cb_spec_text(all, CB_SCOPE, "thread");
    if (g_str_equal(scope, "process")) { /* the library reads all settings but a file's */
        __atomic_or_fetch(&cb_host.library->abi.flags, CALI_ABI_PROCESS_SCOPE, __ATOMIC_RELAXED);
    } else if (!g_str_equal(scope, "thread")) {
        g_autofree char *line = g_strdup_printf(
            "Invalid value \"%s\" for " CB_SCOPE ": it takes thread or process", scope);
        say_once(line);
    }
}

/* Where no file is read. */
static void adopt_without_file(void)
{
    g_autoptr(CbChannelSpec) all = cb_spec_new("");
    g_auto(GStrv) presets = cb_host_presets();
    g_auto(GStrv) others = cb_host_overrides();
    for (int i = 0; i < 2; i++) {
        for (char **pair = i ? others : presets; *pair; pair++) {
            g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
            cb_spec_set(all, parts[0], parts[1]);
        }
    }
    adopt(all);
}

void cb_settings_admit(CbConfig *config)
{
    if (!shared)
        adopt_without_file();
    for (guint i = 0; i < config->specs->len; i++)
        g_hash_table_foreach(shared->settings, share_setting, config->specs->pdata[i]);
    g_auto(GStrv) warnings = cb_config_warnings(config);
    for (char **warning = warnings; *warning; warning++)
        say_once(*warning);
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

static gboolean has_flag(const CbConfig *config, const char *key)
{
    return cb_spec_flag(config->specs->pdata[0], key, TRUE);
}

/* CALI_CONFIG's recipes are always written at exit, whatever their own settings say. */
static gboolean flushes_at_exit(gboolean has_recipes, const CbConfig *config)
{
    return has_recipes || has_flag(config, "CALI_CHANNEL_FLUSH_ON_EXIT");
}

/* Takes the configuration, if it has any use. */
static gboolean start_channel(gboolean has_recipes, CbConfig **config, GError **error)
{
    if (!(*config)->specs->len)
        return TRUE;
    cb_settings_admit(*config);
    const CbChannelSpec *spec = (*config)->specs->pdata[0];
    /* Without a check, the program means to read the channel itself. */
    if (!(*config)->outputs->len && !(*config)->validator &&
        (has_recipes || has_flag(*config, "CALI_CHANNEL_CONFIG_CHECK")))
        return spec->unserved->len ||
               cb_fail(error, "the settings ask for no output; enable the service recorder or "
                              "report, or set CALI_CONFIG=runtime-report");
    for (guint i = 0; i < (*config)->specs->len; i++)
        cb_spec_set((*config)->specs->pdata[i], CB_STARTS_ITSELF, "true");
    const gboolean checkpoints = flushes_at_exit(has_recipes, *config);
    CbChannel *channel = cb_channel_new(g_steal_pointer(config), checkpoints, &channels);
    if (!has_recipes)
        of_services = channel;
    return cb_channel_start(channel, error);
}

/* Gives what is wrong, or NULL. */
static char *start_channels(void)
{
    g_auto(GStrv) presets = cb_host_presets();
    g_auto(GStrv) others = cb_host_overrides();
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) recipes = g_ptr_array_new_with_free_func((GDestroyNotify)cb_config_free);
    const CbSettings settings = {presets, others,      !getauxval(AT_SECURE),
                                 adopt,   say_ignored, recipes};
    g_autoptr(CbConfig) services = cb_config_new();
    g_ptr_array_add(recipes, cb_config_new());
    if (cb_settings_apply(&settings, recipes->pdata[0], services, &error)) {
        const gboolean is_empty =
            !((CbConfig *)recipes->pdata[0])->specs->len && !services->specs->len;
        for (guint i = 0; i < recipes->len; i++)
            start_channel(TRUE, (CbConfig **)&recipes->pdata[i], error ? NULL : &error);
        start_channel(FALSE, &services, error ? NULL : &error);
        if (is_empty)
            cb_fail(&error, "CALI_CONFIG names no recipe; add one, such as runtime-report");
    }
    gboolean has_profile = FALSE;
    for (CbChannel *channel = channels; channel; channel = cb_channel_next(channel))
        has_profile |= cb_channel_running_slot(channel) >= 0;
    return error ? g_strconcat(error->message,
                               has_profile ? "" : "; the program runs on without a profile", NULL)
                 : NULL;
}

void cb_settings_configure(void)
{
    const struct process *process = cb_host.library;
    applied.once = TRUE;
    applied.presets = process->presets;
    applied.settings = process->settings;
    applied.ignores_environment = process->ignores_environment;
    g_clear_pointer(&applied.complaint, g_free);
    for (CbChannel *next; channels; channels = next) {
        next = cb_channel_next(channels);
        cb_channel_free(channels);
    }
    of_services = NULL;
    adopt_without_file();
    g_autofree char *complaint = is_asked_for() ? start_channels() : NULL;
    if (complaint && !process->initialized && (process->presets || process->settings))
        applied.complaint = cb_log_line(complaint);
    else if (complaint)
        cb_say("%s", complaint);
}

void cb_settings_flush(int options)
{
    const gboolean clears = (options & CALI_FLUSH_CLEAR_BUFFERS) != 0;
    cleared |= clears;
    for (CbChannel *channel = channels; channel; channel = cb_channel_next(channel)) {
        g_autoptr(GError) error = NULL;
        if (!(clears ? cb_channel_flush_and_clear(channel, &error)
                     : cb_channel_flush(channel, TRUE, &error)))
            cb_say("%s", error->message);
    }
}

CbChannel *cb_settings_channel(void)
{
    return of_services ? of_services : channels;
}

gboolean cb_settings_have_cleared(void)
{
    return cleared;
}

void cb_settings_flush_at_exit(void)
{
    /* The environment is inherited by programs that never get to a mark. */
    if (!cb_host.library->initialized)
        return;
    for (CbChannel *channel = channels; channel; channel = cb_channel_next(channel))
        cb_channel_stop(channel);
    for (CbChannel *channel = channels; channel; channel = cb_channel_next(channel)) {
        g_autoptr(GError) error = NULL;
        /* Nothing must take the place of what the last flush wrote. */
        if (flushes_at_exit(channel != of_services, cb_channel_config(channel)) &&
            !cb_channel_flush(channel, !cleared, &error))
            cb_say("%s", error->message);
    }
}
