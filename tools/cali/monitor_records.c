#include "tools/cali/monitor_records.h"

#include "tools/cali/schema.h"

#include <string.h>

static const char *const names[CB_N_SNAPSHOT_NUMBERS] = {
#define NUMBER(id, name) name,
    CB_SNAPSHOT_NUMBERS(NUMBER)
#undef NUMBER
};

static void put(CbStore *store, GHashTable *declared, const char *name, uint64_t number,
                GArray *entries)
{
    CbEntry entry = {g_hash_table_lookup(declared, name), {.u = number}};
    if (!entry.attribute) {
        g_autofree char *whole = g_strconcat(CB_SNAPSHOT_PREFIX, name, NULL);
        entry.attribute = cb_store_attribute(store, whole, CB_TYPE_UINT,
                                             CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE, NULL);
        g_hash_table_insert(declared, (gpointer)name, (gpointer)entry.attribute);
    }
    g_array_append_val(entries, entry);
}

void cb_snapshot_encode(const CbSnapshot *snapshot, CbStore *store, GHashTable *declared,
                        GArray *entries)
{
    for (CbSnapshotNumber which = 0; which < CB_N_SNAPSHOT_NUMBERS; which++)
        if (cb_snapshot_has(&snapshot->numbers, which))
            put(store, declared, names[which], snapshot->numbers.of[which], entries);
    for (uint32_t i = 0; i < snapshot->counters.n; i++)
        put(store, declared, snapshot->counters.items[i].name, snapshot->counters.items[i].value,
            entries);
}

gboolean cb_snapshot_decode(const CbRecord *record, CbSnapshot *snapshot)
{
    for (const CbEntry *entry = record->entries; entry < record->entries + record->n_entries;
         entry++) {
        const char *name = entry->attribute->name;
        if (entry->attribute->type != CB_TYPE_UINT || !g_str_has_prefix(name, CB_SNAPSHOT_PREFIX))
            continue;
        name += strlen(CB_SNAPSHOT_PREFIX);
        CbSnapshotNumber which = 0;
        while (which < CB_N_SNAPSHOT_NUMBERS && strcmp(name, names[which]) != 0)
            which++;
        if (which < CB_N_SNAPSHOT_NUMBERS)
            cb_snapshot_add(&snapshot->numbers, which, entry->value.u);
        else if (cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_MONITOR) &&
                 cb_metric_find_stored(name))
            cb_counters_add(&snapshot->counters, name, entry->value.u);
    }
    return cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_MONITOR);
}
