#include "loader/tables/latest.h"

#define MAX_GLOBALS 4096 /* a process has at most 1,024, but processes keep coming */

struct CbLatest {
    CbTexts *texts;
    CbProfile *profile;
    GHashTable *set_ns; /* by name */
};

CbLatest *cb_latest_new(CbTexts *texts, CbProfile *profile)
{
    CbLatest *latest = g_new(CbLatest, 1);
    *latest =
        (CbLatest){texts, profile, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return latest;
}

void cb_latest_free(CbLatest *latest)
{
    if (latest)
        g_hash_table_unref(latest->set_ns);
    g_free(latest);
}

void cb_latest_take(CbLatest *latest, const struct cb_global *event)
{
    const uint32_t process = event->header.process;
    const CbName *name = cb_texts_name(latest->texts, process, event->header.address);
    if (!name || name->kind != CALI_ABI_ATTRIBUTE ||
        (g_hash_table_size(latest->set_ns) >= MAX_GLOBALS &&
         !g_hash_table_contains(latest->set_ns, name->text))) {
        cb_profile_health(latest->profile)->losses[CB_LOSS_ATTRIBUTES]++;
        return;
    }
    if (event->ns < (uint64_t)g_hash_table_lookup(latest->set_ns, name->text))
        return;
    g_hash_table_insert(latest->set_ns, g_strdup(name->text), (gpointer)event->ns);
    cb_profile_set_global(latest->profile, name->text, name->type,
                          cb_texts_value(latest->texts, process, name, event->value));
}
