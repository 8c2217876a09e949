#include "tools/cali/monitor_records.h"

#include "tools/cali/schema.h"

#include <string.h>

static const char *const names[CB_N_SNAPSHOT_NUMBERS] = {
#define NUMBER(id, name) name,
    CB_SNAPSHOT_NUMBERS(NUMBER)
#undef NUMBER
};

static CbEntry entry_of(CbStore *store, const char *part, const char *name, CbType type,
                        CbValue value)
{
    g_autofree char *whole = g_strconcat(CB_SNAPSHOT_PREFIX, part, name, NULL);
    return (CbEntry){
        cb_store_attribute(store, whole, type, CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE, NULL),
        value};
}

static void put(CbStore *store, GHashTable *declared, const char *name, uint64_t number,
                GArray *entries)
{
    CbEntry entry = {g_hash_table_lookup(declared, name), {.u = number}};
    if (!entry.attribute) {
        entry = entry_of(store, "", name, CB_TYPE_UINT, entry.value);
        g_hash_table_insert(declared, (gpointer)name, (gpointer)entry.attribute);
    }
    g_array_append_val(entries, entry);
}

static void put_quantity(CbStore *store, const CbQuantity *quantity, GArray *entries)
{
    const long double numbers[] = {[CB_QUANTITY_COUNT] = quantity->count,
                                   [CB_QUANTITY_SUM] = quantity->sum,
                                   [CB_QUANTITY_MIN] = quantity->min,
                                   [CB_QUANTITY_MAX] = quantity->max};
    for (size_t part = 0; part < G_N_ELEMENTS(numbers); part++) {
        const CbType type = part < CB_QUANTITY_MIN ? CB_TYPE_DOUBLE : quantity->type;
        const CbEntry entry = entry_of(store, cb_quantity_prefixes[part], quantity->attribute, type,
                                       cb_number_value(type, numbers[part]));
        g_array_append_val(entries, entry);
    }
}

void cb_snapshot_encode(const CbSnapshot *snapshot, CbStore *store, GHashTable *declared,
                        GArray *entries)
{
    for (CbSnapshotNumber which = 0; which < CB_N_SNAPSHOT_NUMBERS; which++)
        if (cb_snapshot_has(&snapshot->numbers, which))
            put(store, declared, names[which], snapshot->numbers.of[which], entries);
    const CbMetrics *sums = snapshot->sums;
    for (uint32_t i = 0; sums && i < sums->counters.n; i++)
        put(store, declared, sums->counters.items[i].name, sums->counters.items[i].value, entries);
    for (uint32_t i = 0; sums && i < sums->n_quantities; i++)
        put_quantity(store, &sums->quantities[i], entries);
}

/* A quantity's parts follow each other, and `last` is its greatest value. */
static void read_quantity(const CbEntry *last, const char *name, CbSnapshot *snapshot)
{
    long double numbers[CB_QUANTITY_MAX + 1];
    for (int part = 0; part <= CB_QUANTITY_MAX; part++) {
        const CbEntry *entry = last - CB_QUANTITY_MAX + part;
        numbers[part] = cb_number_of(entry->attribute->type, entry->value);
    }
    const CbType type = last->attribute->type;
    cb_metrics_add_quantity(
        cb_snapshot_sums(snapshot),
        &(CbQuantity){name, type == CB_TYPE_INT || type == CB_TYPE_UINT ? type : CB_TYPE_DOUBLE,
                      cb_number_value(CB_TYPE_UINT, numbers[CB_QUANTITY_COUNT]).u,
                      numbers[CB_QUANTITY_SUM], numbers[CB_QUANTITY_MIN],
                      numbers[CB_QUANTITY_MAX]});
}

gboolean cb_snapshot_decode(const CbRecord *record, CbSnapshot *snapshot)
{
    const char *greatest = cb_quantity_prefixes[CB_QUANTITY_MAX];
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        if (!g_str_has_prefix(entry->attribute->name, CB_SNAPSHOT_PREFIX))
            continue;
        const char *name = entry->attribute->name + strlen(CB_SNAPSHOT_PREFIX);
        const uint64_t number = cb_value_to_uint(entry->attribute->type, entry->value);
        CbSnapshotNumber which = 0;
        while (which < CB_N_SNAPSHOT_NUMBERS && strcmp(name, names[which]) != 0)
            which++;
        if (which < CB_N_SNAPSHOT_NUMBERS)
            cb_snapshot_add(&snapshot->numbers, which, number);
        else if (!cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_MONITOR))
            return FALSE;
        else if (i >= CB_QUANTITY_MAX && g_str_has_prefix(name, greatest))
            read_quantity(entry, name + strlen(greatest), snapshot);
        else if (cb_metric_find_stored(name))
            cb_counters_add(&cb_snapshot_sums(snapshot)->counters, name, number);
    }
    return cb_snapshot_has(&snapshot->numbers, CB_SNAPSHOT_MONITOR);
}
