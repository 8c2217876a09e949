#include "tools/profile/summary.h"

#include "tools/profile/schema.h"

void cb_summary_add(CbStore *store, const CbNode **chain, const char *name, CbType type,
                    CbValue value)
{
    const CbAttribute *attribute =
        cb_store_attribute(store, name, type, CB_PROPERTIES_GLOBAL, NULL);
    *chain = cb_store_node(store, *chain, attribute, value);
}

static void add_global_number(CbStore *store, const CbNode **chain, const char *name,
                              uint64_t number)
{
    cb_summary_add(store, chain, name, CB_TYPE_UINT, (CbValue){.u = number});
}

static void add_global_text(CbStore *store, const CbNode **chain, const char *name,
                            const char *text)
{
    if (text)
        cb_summary_add(store, chain, name, CB_TYPE_STRING, (CbValue){.s = text});
}

static void add_health(CbStore *store, const CbNode **chain, const CbContents *contents)
{
    const CbHealth *health = &contents->health;
    add_global_number(store, chain, CB_GLOBAL_MARKS, health->marks);
    add_global_number(store, chain, CB_GLOBAL_OVERHEAD, health->overhead_ns);
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        g_autofree char *name = g_strconcat(CB_GLOBAL_LOSS_PREFIX, cb_loss_name(loss), NULL);
        if (health->losses[loss] > 0)
            add_global_number(store, chain, name, health->losses[loss]);
    }
    for (guint i = 0; i < contents->mismatches->len; i++) {
        const CbMismatch *mismatch = contents->mismatches->pdata[i];
        add_global_text(store, chain, CB_GLOBAL_MISMATCH_ENDED, mismatch->ended);
        add_global_text(store, chain, CB_GLOBAL_MISMATCH_OPEN, mismatch->open);
        add_global_number(store, chain, CB_GLOBAL_MISMATCH_COUNT, mismatch->count);
    }
    add_global_number(store, chain, CB_GLOBAL_MISMATCHED_ENDS, health->mismatched_ends);
}

void cb_summary_add_meta(CbStore *store, const CbNode **chain, const CbMeta *meta)
{
    g_autofree char *name = g_strconcat(CB_GLOBAL_META_PREFIX, meta->key, NULL);
    if (meta->text)
        add_global_text(store, chain, name, meta->text);
    else
        add_global_number(store, chain, name, meta->number);
}

/* Notes and the program's globals have a node each, as there may be more than a chain can hold. */
GPtrArray *cb_summary_make(CbStore *store, CbNames *names, const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    GPtrArray *refs = g_ptr_array_new();
    const CbNode *chain = NULL;
    add_global_number(store, &chain, CB_GLOBAL_FORMAT, CB_FORMAT_VERSION);
    for (guint i = 0; i < contents->meta->len; i++)
        cb_summary_add_meta(store, &chain, contents->meta->pdata[i]);
    if (!contents->health.uncounted)
        add_health(store, &chain, contents);
    g_ptr_array_add(refs, (gpointer)chain);
    for (guint i = 0; i < contents->notes->len; i++) {
        const CbNode *note = NULL;
        add_global_text(store, &note, CB_GLOBAL_NOTE, contents->notes->pdata[i]);
        g_ptr_array_add(refs, (gpointer)note);
    }
    for (guint i = 0; i < contents->globals->len; i++) {
        const CbGlobal *global = contents->globals->pdata[i];
        const char *name = cb_names_claim(names, global->attribute, CB_USE_GLOBAL, global->type);
        const CbAttribute *attribute = cb_store_marked_attribute(
            store, name, global->type, CB_PROPERTIES_GLOBAL, CB_USE_GLOBAL, global->attribute);
        g_ptr_array_add(refs, (gpointer)cb_store_node(store, NULL, attribute, global->value));
    }
    return refs;
}
