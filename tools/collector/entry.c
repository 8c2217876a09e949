/* The shared object's one symbol, and the table of usdt/collector.h that it gives. */
#include "tools/collector/channel.h"
#include "tools/collector/guest.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/marks.h"
#include "tools/collector/regions.h"
#include "tools/collector/settings.h"
#include "tools/session/recipes.h"
#include "tools/session/session.h"

static void join(const char *tables)
{
    CB_IN_A_CALL;
    cb_guest_join(tables);
}

static void configure(void)
{
    if (cb_settings_confirm())
        return;
    CB_IN_A_CALL;
    cb_settings_configure();
}

static void flush(int options)
{
    CB_IN_A_CALL;
    cb_settings_flush(options);
}

static char *add_channel(CbChannel **channels, const char *text, const struct setting *defaults,
                         GPtrArray *extras)
{
    CB_IN_A_CALL;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(CbRecipeDefault));
    for (; defaults; defaults = defaults->next)
        g_array_append_val(list,
                           ((CbRecipeDefault){defaults->recipe, defaults->key, defaults->value}));
    g_autoptr(GError) error = NULL;
    g_autoptr(CbConfig) config = cb_config_new();
    if (!cb_config_add_recipes(config, text, list, extras, &error))
        return strdup(error->message);
    if (channels && (config->records || config->reports->len))
        cb_channel_new(g_steal_pointer(&config), FALSE, channels);
    return NULL;
}

static char *add(CbChannel **channels, const char *text, const struct setting *defaults,
                 cali_bpf_extra_fn extra, void *data)
{
    g_autoptr(GPtrArray) extras = extra ? g_ptr_array_new_with_free_func(g_free) : NULL;
    char *error = add_channel(channels, text, defaults, extras);
    for (guint i = 0; extra && !error && i < extras->len; i += 2)
        extra(extras->pdata[i], extras->pdata[i + 1], data);
    return error;
}

/* Few programs ask for an error after a start or a flush, so it is said too. */
static char *manage(CbChannel *channel, enum manager_op op)
{
    CB_IN_A_CALL;
    char *first_error = NULL;
    for (CbChannel *next; channel; channel = next) {
        g_autoptr(GError) error = NULL;
        next = cb_channel_next(channel);
        if (op == MANAGER_START)
            cb_channel_start(channel, &error);
        else if (op == MANAGER_STOP)
            cb_channel_stop(channel);
        else if (op == MANAGER_FLUSH)
            cb_channel_flush(channel, TRUE, &error);
        else
            cb_channel_free(channel);
        if (error)
            cb_say("%s", error->message);
        if (error && !first_error)
            first_error = strdup(error->message);
    }
    return first_error;
}

static const char *recipe_text(const char *recipe, enum recipe_text which)
{
    CB_IN_A_CALL;
    g_autofree char *text = cb_recipe_describe(recipe, which == RECIPE_DOCUMENTATION);
    return g_intern_string(text);
}

static const struct collector collector = {
    .prepare = cb_marks_prepare,
    .fold = cb_marks_fold,
    .fold_nested = cb_marks_fold_nested,
    .join = join,
    .configure = configure,
    .flush = flush,
    .add = add,
    .manage = manage,
    .recipe_name = cb_recipe_name,
    .recipe_text = recipe_text,
    .regions_start = cb_regions_start,
    .regions_stop = cb_regions_stop,
    .regions_get = cb_regions_get,
    .regions_each = cb_regions_each,
    .regions_reset = cb_regions_reset,
};

collector_entry cali_collector_open_1;

const struct collector *cali_collector_open_1(struct process *process)
{
    static gsize opened;
    if (CALI_ABI_UNKNOWN_FEATURES(process->abi.flags) & CALI_ABI_REQUIRED_FEATURES)
        return NULL;
    if (g_once_init_enter(&opened)) {
        process->collector_size = sizeof collector;
        cb_lifecycle_init(process);
        g_once_init_leave(&opened, 1);
    }
    return &collector;
}
