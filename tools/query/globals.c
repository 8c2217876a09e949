#include "tools/query/globals.h"

#include "tools/cali/schema.h"

struct CbGlobals {
    CbStore *store;
    CbRecord *header; /* a recording's first globals, which its last ones replace */
    GPtrArray *nodes; /* a root for each value */
    GHashTable *seen;
    CbRecord record;
};

CbGlobals *cb_globals_new(CbStore *store)
{
    CbGlobals *globals = g_new0(CbGlobals, 1);
    globals->store = store;
    globals->nodes = g_ptr_array_new();
    globals->seen = g_hash_table_new(NULL, NULL);
    return globals;
}

void cb_globals_free(CbGlobals *globals)
{
    g_free(globals->header);
    g_ptr_array_unref(globals->nodes);
    g_hash_table_unref(globals->seen);
    g_free(globals);
}

/* A value may be repeated within one record, and then stays so. */
static void merge(CbGlobals *globals, const CbRecord *record)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(record, entries);
    guint first = globals->nodes->len;
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        const CbNode *node = cb_store_node(globals->store, NULL, entry->attribute, entry->value);
        if (node && !g_hash_table_contains(globals->seen, node))
            g_ptr_array_add(globals->nodes, (gpointer)node);
    }
    for (guint i = first; i < globals->nodes->len; i++)
        g_hash_table_add(globals->seen, globals->nodes->pdata[i]);
}

static void merge_header(CbGlobals *globals)
{
    if (globals->header)
        merge(globals, globals->header);
    g_clear_pointer(&globals->header, g_free);
}

void cb_globals_add(CbGlobals *globals, const CbRecord *record)
{
    CbEntry entry;
    gboolean is_last = cb_record_find(record, CB_GLOBAL_COMPLETE, &entry);
    if (is_last)
        g_clear_pointer(&globals->header, g_free);
    merge_header(globals);
    if (!is_last && cb_record_find(record, CB_GLOBAL_FORMAT, &entry))
        globals->header = cb_record_copy(record, globals->store);
    else
        merge(globals, record);
}

const CbRecord *cb_globals_get(CbGlobals *globals)
{
    merge_header(globals);
    globals->record = (CbRecord){CB_RECORD_GLOBALS, globals->nodes->len,
                                 (const CbNode **)globals->nodes->pdata, 0, NULL};
    return &globals->record;
}
