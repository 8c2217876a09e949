#include "tools/query/aggregate.h"

#include "tools/query/groups.h"
#include "tools/query/lookup.h"
#include "tools/query/operators.h"

/* One of every group's accumulators. Operators that need the same one share it. */
typedef struct {
    CbPart part;
    CbLookup operand;
    CbLookup earlier;     /* its own name, which the rows of an earlier query have */
    gboolean has_earlier; /* whether any attribute has that name */
    CbDatum grand_total;
    const CbAttribute *attributes[CB_N_TYPES];
} Slot;

typedef struct {
    const CbCall *call;
    guint n_parts;
    guint slots[CB_MAX_PARTS];
    const CbAttribute *attributes[CB_N_TYPES];
} Result;

struct CbAggregator {
    const CbQuery *query;
    CbStore *store;
    GArray *slots;
    Result *results; /* one for each aggregation */
    CbGroups *groups;
    uint32_t n_attributes; /* of the store, when the slots were last told */
};

static Slot *slot_at(const CbAggregator *aggregator, guint index)
{
    return &g_array_index(aggregator->slots, Slot, index);
}

static guint find_slot(CbAggregator *aggregator, const CbCall *call, const CbPart *part)
{
    g_autofree char *text = cb_operator_part_name(call, part);
    const char *name = cb_store_intern(aggregator->store, text);
    for (guint i = 0; i < aggregator->slots->len; i++)
        if (slot_at(aggregator, i)->earlier.name.text == name &&
            slot_at(aggregator, i)->part.flags == part->flags)
            return i;
    Slot slot = {.part = *part, .earlier = cb_lookup_new(aggregator->store, name)};
    if (call->n_operands > 0)
        slot.operand = cb_lookup_new(aggregator->store, call->operands[part->operand]);
    g_array_append_val(aggregator->slots, slot);
    return aggregator->slots->len - 1;
}

CbAggregator *cb_aggregator_new(const CbQuery *query, CbStore *store)
{
    CbAggregator *aggregator = g_new(CbAggregator, 1);
    *aggregator = (CbAggregator){query,
                                 store,
                                 g_array_new(FALSE, FALSE, sizeof(Slot)),
                                 g_new0(Result, query->aggregations->len),
                                 NULL,
                                 0};
    for (guint i = 0; i < query->aggregations->len; i++) {
        Result *result = &aggregator->results[i];
        result->call = &g_array_index(query->aggregations, CbCall, i);
        const CbPart *parts = cb_operator_of(result->call)->parts;
        for (guint p = 0; p < CB_MAX_PARTS && parts[p].prefix; p++)
            result->slots[result->n_parts++] = find_slot(aggregator, result->call, &parts[p]);
    }
    aggregator->groups = cb_groups_new(query, store, aggregator->slots->len);
    return aggregator;
}

void cb_aggregator_free(CbAggregator *aggregator)
{
    for (guint i = 0; i < aggregator->slots->len; i++) {
        cb_lookup_clear(&slot_at(aggregator, i)->operand);
        cb_lookup_clear(&slot_at(aggregator, i)->earlier);
    }
    g_array_unref(aggregator->slots);
    g_free(aggregator->results);
    cb_groups_free(aggregator->groups);
    g_free(aggregator);
}

/* Takes in what also belongs to the paths above. */
static void add_rising(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum datum,
                       CbStore *store)
{
    CbAccumulator rising = {.value = accumulator->rising};
    cb_accumulator_merge(&rising, kind, datum, store);
    accumulator->rising = rising.value;
    cb_accumulator_merge(accumulator, kind, datum, store);
}

static inline void add_operand(const Slot *slot, CbAccumulator *accumulator, CbDatum datum,
                               CbStore *store)
{
    if (slot->part.flags & CB_PART_INCLUSIVE)
        add_rising(accumulator, slot->part.kind, datum, store);
    else
        cb_accumulator_add(accumulator, slot->part.kind, datum, store);
}

/* An immediate that a record has twice counts twice. Of nested values, only the innermost does. */
static inline void add_operands(Slot *slot, CbAccumulator *accumulator, const CbRecord *record,
                                CbStore *store)
{
    gboolean found = FALSE;
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        if (cb_term_covers(slot->operand.name, entry->attribute)) {
            add_operand(slot, accumulator, cb_datum_of(entry->attribute, entry->value), store);
            found = TRUE;
        }
    }
    if (!found)
        add_operand(slot, accumulator, cb_lookup_value(&slot->operand, record), store);
}

static void learn_attribute(CbAggregator *aggregator)
{
    const CbAttribute *attribute =
        cb_store_get_attribute(aggregator->store, aggregator->n_attributes++);
    for (guint i = 0; i < aggregator->slots->len; i++)
        slot_at(aggregator, i)->has_earlier |=
            cb_term_covers(slot_at(aggregator, i)->earlier.name, attribute);
}

void cb_aggregator_add(CbAggregator *aggregator, const CbRecord *record)
{
    CbStore *store = aggregator->store;
    while (aggregator->n_attributes < cb_store_n_attributes(store))
        learn_attribute(aggregator);
    CbAccumulator *accumulators = cb_groups_find(aggregator->groups, record)->accumulators;
    for (guint i = 0; i < aggregator->slots->len; i++) {
        Slot *slot = slot_at(aggregator, i);
        CbDatum earlier =
            slot->has_earlier ? cb_lookup_value(&slot->earlier, record) : (CbDatum){0};
        /* An earlier inclusive value does not rise: the rows above it have it already. */
        if (earlier.present && !(slot->part.flags & CB_PART_PRIVATE))
            cb_accumulator_merge(&accumulators[i], slot->part.kind, earlier, store);
        else if (earlier.present || slot->part.kind == CB_ACCUMULATE_RECORDS)
            add_operand(slot, &accumulators[i], earlier, store);
        else
            add_operands(slot, &accumulators[i], record, store);
    }
}

static gboolean rises(const CbAggregator *aggregator, const CbGroup *group, guint slot)
{
    return slot_at(aggregator, slot)->part.flags & CB_PART_INCLUSIVE &&
           group->accumulators[slot].rising.present;
}

static gboolean any_rises(const CbAggregator *aggregator, const CbGroup *group)
{
    for (guint i = 0; i < aggregator->slots->len; i++)
        if (rises(aggregator, group, i))
            return TRUE;
    return FALSE;
}

static int deepest_first(gconstpointer left, gconstpointer right)
{
    const CbGroup *a = *(const CbGroup *const *)left;
    const CbGroup *b = *(const CbGroup *const *)right;
    return (int)b->path->depth - (int)a->path->depth;
}

/* Paths that have no records of their own get their groups here. */
static void roll_up(CbAggregator *aggregator)
{
    const GPtrArray *all = cb_groups_list(aggregator->groups);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint g = 0, n_groups = all->len; g < n_groups; g++) {
        CbGroup *group = any_rises(aggregator, all->pdata[g]) ? all->pdata[g] : NULL;
        for (; group && group->path && group->path->parent && g_hash_table_add(listed, group);
             group = cb_groups_parent(aggregator->groups, group))
            g_ptr_array_add(children, group);
    }
    g_ptr_array_sort(children, deepest_first);
    for (guint g = 0; g < children->len; g++) {
        const CbGroup *child = children->pdata[g];
        CbGroup *parent = cb_groups_parent(aggregator->groups, child);
        for (guint i = 0; i < aggregator->slots->len; i++)
            if (rises(aggregator, child, i))
                add_rising(&parent->accumulators[i], slot_at(aggregator, i)->part.kind,
                           child->accumulators[i].rising, aggregator->store);
    }
}

static void put(CbAggregator *aggregator, GArray *entries, const CbAttribute **attributes,
                const char *name, gboolean hidden, CbDatum datum)
{
    if (!datum.present)
        return;
    if (!attributes[datum.type])
        attributes[datum.type] =
            cb_query_declare(aggregator->query, aggregator->store, name, datum.type,
                             CB_PROPERTY_AGGREGATABLE | (hidden ? CB_PROPERTY_HIDDEN : 0));
    CbEntry entry = {attributes[datum.type], datum.value};
    for (guint i = 0; i < entries->len; i++) {
        if (g_array_index(entries, CbEntry, i).attribute->name == entry.attribute->name) {
            g_array_index(entries, CbEntry, i) = entry;
            return;
        }
    }
    g_array_append_val(entries, entry);
}

static void put_result(CbAggregator *aggregator, Result *result, const CbGroup *group,
                       GArray *entries)
{
    CbTotals totals = {.grand_total = slot_at(aggregator, result->slots[0])->grand_total,
                       .factor = result->call->factor};
    for (guint p = 0; p < result->n_parts; p++) {
        Slot *slot = slot_at(aggregator, result->slots[p]);
        totals.parts[p] = &group->accumulators[result->slots[p]];
        if (!(slot->part.flags & CB_PART_PRIVATE))
            put(aggregator, entries, slot->attributes, slot->earlier.name.text,
                (slot->part.flags & CB_PART_HIDDEN) != 0, totals.parts[p]->value);
    }
    const CbOperator *applied = cb_operator_of(result->call);
    if (applied->formula)
        put(aggregator, entries, result->attributes, result->call->result, FALSE,
            applied->formula(&totals));
}

void cb_aggregator_finish(CbAggregator *aggregator, CbRecordFunc *sink, void *data)
{
    roll_up(aggregator);
    const GPtrArray *all = cb_groups_list(aggregator->groups);
    for (guint g = 0; g < all->len; g++)
        for (guint i = 0; i < aggregator->slots->len; i++)
            cb_datum_add(&slot_at(aggregator, i)->grand_total,
                         ((const CbGroup *)all->pdata[g])->accumulators[i].value);

    g_autoptr(GPtrArray) refs = g_ptr_array_new();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    for (guint g = 0; g < all->len; g++) {
        const CbGroup *group = all->pdata[g];
        g_ptr_array_set_size(refs, 0);
        for (size_t i = 0; i < group->rest->n_refs; i++)
            g_ptr_array_add(refs, (gpointer)group->rest->refs[i]);
        if (group->path)
            g_ptr_array_add(refs, (gpointer)group->path);
        g_array_set_size(entries, 0);
        g_array_append_vals(entries, group->rest->entries, (guint)group->rest->n_entries);
        for (guint i = 0; i < aggregator->query->aggregations->len; i++)
            put_result(aggregator, &aggregator->results[i], group, entries);
        sink(&(CbRecord){CB_RECORD_SNAPSHOT, refs->len, (const CbNode **)refs->pdata, entries->len,
                         (const CbEntry *)entries->data},
             data);
    }
}
