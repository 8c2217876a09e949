#include "tools/query/rows.h"

CbRecord *cb_record_copy(const CbRecord *record, CbStore *store)
{
    CbRecord *copy = g_malloc(sizeof *copy + record->n_entries * sizeof(CbEntry) +
                              record->n_refs * sizeof(gpointer));
    CbEntry *entries = (CbEntry *)(copy + 1);
    const CbNode **refs = (const CbNode **)(entries + record->n_entries);
    for (size_t i = 0; i < record->n_entries; i++) {
        entries[i] = record->entries[i];
        if (cb_type_is_text(entries[i].attribute->type))
            entries[i].value.s = cb_store_intern(store, entries[i].value.s);
    }
    for (size_t i = 0; i < record->n_refs; i++)
        refs[i] = record->refs[i];
    *copy = (CbRecord){record->kind, record->n_refs, refs, record->n_entries, entries};
    return copy;
}

void cb_record_unfold(const CbRecord *record, GArray *entries)
{
    for (size_t i = 0; i < record->n_refs; i++)
        for (const CbNode *node = record->refs[i]; node; node = node->parent)
            g_array_append_vals(entries, &(CbEntry){node->attribute, node->value}, 1);
    g_array_append_vals(entries, record->entries, (guint)record->n_entries);
}
