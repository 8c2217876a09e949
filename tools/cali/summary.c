#include "tools/cali/summary.h"

#include "tools/cali/schema.h"

#include <string.h>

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
        const CbAttribute *attribute =
            cb_store_marked_attribute(store, name, global->type, CB_PROPERTIES_GLOBAL,
                                      CB_USE_GLOBAL, global->attribute, profile);
        g_ptr_array_add(refs, (gpointer)cb_store_node(store, NULL, attribute, global->value));
    }
    return refs;
}

/* ---- Reading ---- */

static void read_meta(CbProfile *profile, const char *key, const CbNode *node)
{
    CbType type = node->attribute->type;
    if (type == CB_TYPE_UINT || (type == CB_TYPE_INT && node->value.i >= 0)) {
        cb_profile_set_number(profile, key, node->value.u);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cb_value_append(text, type, node->value);
    cb_profile_set_text(profile, key, text->str);
}

static void read_health(CbHealth *health, const char *name, uint64_t number)
{
    if (strcmp(name, CB_GLOBAL_COMPLETE) == 0) {
        health->complete &= number != 0;
    } else if (strcmp(name, CB_GLOBAL_MARKS) == 0) {
        health->marks += number;
        health->uncounted = FALSE;
    } else if (strcmp(name, CB_GLOBAL_OVERHEAD) == 0) {
        health->overhead_ns += number;
    } else if (strcmp(name, CB_GLOBAL_MISMATCHED_ENDS) == 0) {
        health->mismatched_ends += number;
    } else if (g_str_has_prefix(name, CB_GLOBAL_LOSS_PREFIX)) {
        for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++)
            if (strcmp(name + strlen(CB_GLOBAL_LOSS_PREFIX), cb_loss_name(loss)) == 0)
                health->losses[loss] += number;
    }
}

/* Its other globals are the program's, or Adiak's. */
static gboolean is_of_caliper(const char *name)
{
    static const char *const prefixes[] = {
        "cali.", "spot.", "opts:", "starttime.", "mpi.world.size", "mpi.rank", "sample.frequency"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return TRUE;
    return FALSE;
}

void cb_summary_read(CbProfile *profile, const GPtrArray *globals)
{
    CbHealth *health = cb_profile_health(profile);
    CbMismatch mismatch = {0};
    for (guint i = 0; i < globals->len; i++) {
        const CbNode *node = globals->pdata[i];
        const char *name = node->attribute->name;
        const char *text = cb_type_is_text(node->attribute->type) ? node->value.s : NULL;
        uint64_t number = cb_value_to_uint(node->attribute->type, node->value);
        cb_attribute_declare(node->attribute, profile);
        if (cb_attribute_use(node->attribute, &name) == CB_USE_GLOBAL) {
            cb_profile_set_global(profile, name, node->attribute->type, node->value);
        } else if (g_str_has_prefix(name, CB_GLOBAL_META_PREFIX)) {
            read_meta(profile, name + strlen(CB_GLOBAL_META_PREFIX), node);
        } else if (!g_str_has_prefix(name, CB_GLOBAL_PREFIX)) {
            read_meta(profile, name, node);
            if (!is_of_caliper(name))
                cb_profile_set_global(profile, name, node->attribute->type, node->value);
        } else if (text && strcmp(name, CB_GLOBAL_NOTE) == 0) {
            cb_profile_add_note(profile, text);
        } else if (strcmp(name, CB_GLOBAL_MISMATCH_ENDED) == 0) {
            mismatch = (CbMismatch){.ended = text};
        } else if (strcmp(name, CB_GLOBAL_MISMATCH_OPEN) == 0) {
            mismatch.open = text;
        } else if (strcmp(name, CB_GLOBAL_MISMATCH_COUNT) == 0) {
            cb_profile_add_mismatch(profile, mismatch.ended, mismatch.open, number);
            health->mismatched_ends -= number; /* the total is given apart */
            mismatch = (CbMismatch){0};
        } else {
            read_health(health, name, number);
        }
    }
}

GPtrArray *cb_summary_nodes(CbStore *store, const CbRecord *record)
{
    GPtrArray *globals = g_ptr_array_new();
    for (size_t i = 0; i < record->n_refs; i++) {
        guint first = globals->len;
        g_ptr_array_set_size(globals, (gint)(first + record->refs[i]->depth));
        for (const CbNode *node = record->refs[i]; node; node = node->parent)
            globals->pdata[first + node->depth - 1] = (gpointer)node;
    }
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbNode *node = cb_store_node(store, NULL, entry->attribute, entry->value);
        if (node)
            g_ptr_array_add(globals, (gpointer)node);
    }
    return globals;
}

CbProfile *cb_summary_new(void)
{
    CbProfile *summary = cb_profile_new();
    cb_profile_health(summary)->complete = TRUE;
    return summary;
}

void cb_summary_take(CbProfile *summary, CbStore *store, const CbRecord *record)
{
    CbEntry entry;
    if (!cb_record_find(record, CB_GLOBAL_COMPLETE, &entry))
        return;
    g_autoptr(GPtrArray) globals = cb_summary_nodes(store, record);
    cb_summary_read(summary, globals);
}
