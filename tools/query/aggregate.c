#include "tools/query/aggregate.h"

#include "loader/base/memory.h"
#include "tools/query/datum.h"
#include "tools/query/operators.h"
#include "tools/query/query.h"

#include <string.h>

/* ---- GROUP BY: a record's group, at a cost that does not grow with its depth ---- */

typedef struct {
    const CbNode *path;   /* the nested part of its key, or NULL */
    const CbRecord *rest; /* the other part; equal ones are one pointer */
    CbAccumulator accumulators[];
} Group;

typedef struct Groups Groups;

/* A node's chain, less what is not in the key. */
typedef struct {
    const CbNode *path;
    const CbNode *rest;
    gboolean known;
} Projection;

typedef struct {
    gboolean named;          /* GROUP BY asks for it */
    const CbAttribute *twin; /* the first attribute of this name and type */
} Role;

/* Pairs: the two chains of a projection, or an immediate's attribute and value. */
typedef struct {
    size_t n_words;
    uint64_t words[];
} Spelling;

/* In front of the hash table, whose calls would take a tenth of a long query's time. */
#define N_RECENT 1024

typedef struct {
    gpointer spelling;
    gpointer group;
} Recent;

struct Groups {
    const CbQuery *query;
    CbStore *store;
    size_t group_size;
    GArray *roles;       /* by attribute index */
    GHashTable *twins;   /* by type and name */
    GArray *projections; /* by node index */
    Spelling *spelling;  /* of the record in hand */
    size_t max_words;
    GHashTable *by_spelling;
    Recent recent[N_RECENT];
    GHashTable *rests; /* by their canonical text */
    GHashTable *by_key;
    GPtrArray *list;
};

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline guint hash_spelling(gconstpointer key)
{
    const Spelling *spelling = key;
    uint64_t hash = 0;
    for (size_t i = 0; i < spelling->n_words; i++)
        hash = mix(hash, spelling->words[i]);
    return (guint)hash;
}

static inline gboolean equal_spellings(gconstpointer left, gconstpointer right)
{
    const Spelling *a = left;
    const Spelling *b = right;
    if (a->n_words != b->n_words)
        return FALSE;
    for (size_t i = 0; i < a->n_words; i++)
        if (a->words[i] != b->words[i])
            return FALSE;
    return TRUE;
}

static guint hash_group(gconstpointer key)
{
    const Group *group = key;
    return (guint)mix(mix(0, (uintptr_t)group->path), (uintptr_t)group->rest);
}

static gboolean equal_groups(gconstpointer left, gconstpointer right)
{
    const Group *a = left;
    const Group *b = right;
    return a->path == b->path && a->rest == b->rest;
}

static Groups *new_groups(const CbQuery *query, CbStore *store, size_t n_accumulators)
{
    Groups *groups = g_new(Groups, 1);
    *groups = (Groups){
        .query = query,
        .store = store,
        .group_size = sizeof(Group) + n_accumulators * sizeof(CbAccumulator),
        .roles = g_array_new(FALSE, FALSE, sizeof(Role)),
        .twins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .projections = g_array_new(FALSE, TRUE, sizeof(Projection)),
        .spelling = g_new0(Spelling, 1),
        .by_spelling = g_hash_table_new_full(hash_spelling, equal_spellings, g_free, NULL),
        .rests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .by_key = g_hash_table_new(hash_group, equal_groups),
        .list = g_ptr_array_new_with_free_func(g_free),
    };
    return groups;
}

static void free_groups(Groups *groups)
{
    g_array_unref(groups->roles);
    g_hash_table_unref(groups->twins);
    g_array_unref(groups->projections);
    g_free(groups->spelling);
    g_hash_table_unref(groups->by_spelling);
    g_hash_table_unref(groups->rests);
    g_hash_table_unref(groups->by_key);
    g_ptr_array_unref(groups->list);
    g_free(groups);
}

/* Group, in the order in which they were made. */
static const GPtrArray *list_groups(const Groups *groups)
{
    return groups->list;
}

/* A name such as class.iteration also stands for the attributes that it describes. */
static gboolean is_named(const Groups *groups, const CbAttribute *attribute)
{
    const GPtrArray *names = groups->query->group_by;
    for (guint i = 0; names && i < names->len; i++) {
        const CbNode *metadata = cb_node_find(attribute->node, names->pdata[i]);
        if (cb_term_covers(cb_term_new(groups->store, names->pdata[i]), attribute) ||
            (metadata && metadata->attribute->node->index >= CB_N_BUILTIN_NODES))
            return TRUE;
    }
    return FALSE;
}

__attribute__((noinline)) static void learn_role(Groups *groups)
{
    const CbAttribute *attribute = cb_store_get_attribute(groups->store, groups->roles->len);
    char *key = g_strdup_printf("%d %u %s", attribute->type,
                                attribute->properties & CB_PROPERTY_NESTED, attribute->name);
    const CbAttribute *twin = g_hash_table_lookup(groups->twins, key);
    Role role = {is_named(groups, attribute), twin ? twin : attribute};
    g_hash_table_insert(groups->twins, key, (gpointer)role.twin);
    g_array_append_val(groups->roles, role);
}

static inline Role role_of(Groups *groups, const CbAttribute *attribute)
{
    while (attribute->index >= groups->roles->len)
        learn_role(groups);
    return g_array_index(groups->roles, Role, attribute->index);
}

/* A damaged file may refer to an attribute's own node, which cannot be moved to another chain. */
static const CbNode *extend(Groups *groups, const CbNode *chain, const CbNode *node)
{
    if (node->declares)
        return chain;
    return cb_store_node(groups->store, chain, role_of(groups, node->attribute).twin, node->value);
}

static Projection learn_projection(Groups *groups, const CbNode *node)
{
    GArray *projections = groups->projections;
    if (node->index >= projections->len)
        g_array_set_size(projections, node->index + 1);
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (; node && !g_array_index(projections, Projection, node->index).known; node = node->parent)
        g_ptr_array_add(unknown, (gpointer)node);

    Projection projection = {.known = TRUE};
    if (node)
        projection = g_array_index(projections, Projection, node->index);
    for (guint i = unknown->len; i-- > 0;) {
        node = unknown->pdata[i];
        const CbNode **chain =
            node->attribute->properties & CB_PROPERTY_NESTED ? &projection.path : &projection.rest;
        if (!groups->query->group_by || role_of(groups, node->attribute).named)
            *chain = extend(groups, *chain, node);
        g_array_index(projections, Projection, node->index) = projection;
    }
    return projection;
}

static inline Projection project(Groups *groups, const CbNode *node)
{
    const Projection *projections = (const Projection *)groups->projections->data;
    if (node->index < groups->projections->len && projections[node->index].known)
        return projections[node->index];
    return learn_projection(groups, node);
}

static void spell(Groups *groups, const CbRecord *record)
{
    size_t max_words = 2 * (record->n_refs + record->n_entries);
    if (max_words > groups->max_words) {
        groups->max_words = max_words;
        groups->spelling =
            g_realloc(groups->spelling, sizeof(Spelling) + max_words * sizeof(uint64_t));
    }
    uint64_t *word = groups->spelling->words;
    for (size_t i = 0; i < record->n_refs; i++) {
        Projection projection = project(groups, record->refs[i]);
        if (projection.path || projection.rest) {
            *word++ = (uintptr_t)projection.path;
            *word++ = (uintptr_t)projection.rest;
        }
    }
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        if (!role_of(groups, entry->attribute).named)
            continue;
        *word++ = (uintptr_t)entry->attribute;
        *word++ = cb_type_is_text(entry->attribute->type)
                      ? (uintptr_t)cb_store_intern(groups->store, entry->value.s)
                      : entry->value.u;
    }
    groups->spelling->n_words = (size_t)(word - groups->spelling->words);
}

static int compare_names(gconstpointer left, gconstpointer right)
{
    return strcmp(((const CbEntry *)left)->attribute->name,
                  ((const CbEntry *)right)->attribute->name);
}

/* The sort is stable, which keeps each attribute's values in their order. */
static const CbRecord *intern_rest(Groups *groups, const CbRecord *rest)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(rest, entries);
    g_array_sort(entries, compare_names);

    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        size_t start = text->len;
        cb_value_append(text, entry->attribute->type, entry->value);
        g_string_append_printf(text, " %zu %p;", text->len - start,
                               (const void *)entry->attribute->name);
    }
    CbRecord *known = g_hash_table_lookup(groups->rests, text->str);
    if (!known) {
        known = cb_record_copy(rest, groups->store);
        g_hash_table_insert(groups->rests, g_strdup(text->str), known);
    }
    return known;
}

static const CbNode *graft(Groups *groups, const CbNode *outer, const CbNode *inner)
{
    if (!outer || !inner)
        return outer ? outer : inner;
    g_autoptr(GPtrArray) levels = g_ptr_array_new();
    for (; inner; inner = inner->parent)
        g_ptr_array_add(levels, (gpointer)inner);
    for (guint i = levels->len; i-- > 0;)
        outer = extend(groups, outer, levels->pdata[i]);
    return outer;
}

static Group *find_by_key(Groups *groups, const CbNode *path, const CbRecord *rest)
{
    Group *group = g_hash_table_lookup(groups->by_key, &(Group){path, rest});
    if (group)
        return group;
    group = g_malloc0(groups->group_size);
    group->path = path;
    group->rest = rest;
    g_hash_table_add(groups->by_key, group);
    g_ptr_array_add(groups->list, group);
    return group;
}

static Group *find_canonically(Groups *groups, const CbRecord *record)
{
    g_autofree const CbNode **refs = g_new(const CbNode *, record->n_refs + 1);
    g_autofree CbEntry *entries = g_new(CbEntry, record->n_entries + 1);
    CbRecord rest = {.refs = refs, .entries = entries};
    const CbNode *path = NULL;
    for (size_t i = 0; i < record->n_refs; i++) {
        Projection projection = project(groups, record->refs[i]);
        path = graft(groups, projection.path, path);
        if (projection.rest)
            refs[rest.n_refs++] = projection.rest;
    }
    for (size_t i = 0; i < record->n_entries; i++)
        if (role_of(groups, record->entries[i].attribute).named)
            entries[rest.n_entries++] = record->entries[i];
    return find_by_key(groups, path, intern_rest(groups, &rest));
}

/* This and parent_group make the group, with empty accumulators, if it is new. An outermost path
 * has no parent. */
static Group *group_of(Groups *groups, const CbRecord *record)
{
    spell(groups, record);
    const Spelling *spelling = groups->spelling;
    Recent *recent = &groups->recent[hash_spelling(spelling) % N_RECENT];
    if (recent->spelling && equal_spellings(recent->spelling, spelling))
        return recent->group;
    if (!g_hash_table_lookup_extended(groups->by_spelling, spelling, &recent->spelling,
                                      &recent->group)) {
        size_t size = sizeof(Spelling) + spelling->n_words * sizeof(uint64_t);
        *recent = (Recent){cb_memdup(spelling, size), find_canonically(groups, record)};
        g_hash_table_insert(groups->by_spelling, recent->spelling, recent->group);
    }
    return recent->group;
}

static Group *parent_group(Groups *groups, const Group *group)
{
    if (!group->path || !group->path->parent)
        return NULL;
    return find_by_key(groups, group->path->parent, group->rest);
}

/* ---- Aggregation ---- */

/* One of every group's accumulators. Operators that need the same one share it. */
typedef struct {
    CbOperatorPart part;
    CbLookup operand;
    CbLookup earlier;     /* its own name, which the rows of an earlier query have */
    gboolean has_earlier; /* whether any attribute has that name */
    CbDatum grand_total;
    const CbAttribute *attributes[CB_N_TYPES];
} PartSlot;

typedef struct {
    const CbQueryCall *call;
    guint n_parts;
    guint slots[CB_MAX_PARTS];
    const CbAttribute *attributes[CB_N_TYPES];
} Result;

struct CbAggregator {
    const CbQuery *query;
    CbStore *store;
    GArray *slots;
    Result *results; /* one for each aggregation */
    Groups *groups;
    uint32_t n_attributes; /* of the store, when the slots were last told */
};

static PartSlot *slot_at(const CbAggregator *aggregator, guint index)
{
    return &g_array_index(aggregator->slots, PartSlot, index);
}

static guint find_slot(CbAggregator *aggregator, const CbQueryCall *call,
                       const CbOperatorPart *part)
{
    g_autofree char *text = cb_operator_part_name(call, part);
    const char *name = cb_store_intern(aggregator->store, text);
    for (guint i = 0; i < aggregator->slots->len; i++)
        if (slot_at(aggregator, i)->earlier.name.text == name &&
            slot_at(aggregator, i)->part.flags == part->flags)
            return i;
    PartSlot slot = {.part = *part, .earlier = cb_lookup_new(aggregator->store, name)};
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
                                 g_array_new(FALSE, FALSE, sizeof(PartSlot)),
                                 g_new0(Result, query->aggregations->len),
                                 NULL,
                                 0};
    for (guint i = 0; i < query->aggregations->len; i++) {
        Result *result = &aggregator->results[i];
        result->call = &g_array_index(query->aggregations, CbQueryCall, i);
        const CbOperatorPart *parts = cb_operator_of(result->call)->parts;
        for (guint p = 0; p < CB_MAX_PARTS && parts[p].prefix; p++)
            result->slots[result->n_parts++] = find_slot(aggregator, result->call, &parts[p]);
    }
    aggregator->groups = new_groups(query, store, aggregator->slots->len);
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
    free_groups(aggregator->groups);
    g_free(aggregator);
}

static void merge_rising(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum datum,
                         CbStore *store)
{
    CbAccumulator rising = {.value = accumulator->rising};
    cb_accumulator_merge(&rising, kind, datum, store);
    accumulator->rising = rising.value;
}

/* Takes in what also belongs to the paths above. */
static void add_rising(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum datum,
                       CbStore *store)
{
    merge_rising(accumulator, kind, datum, store);
    cb_accumulator_merge(accumulator, kind, datum, store);
}

static inline void add_operand(const PartSlot *slot, CbAccumulator *accumulator, CbDatum datum,
                               CbStore *store)
{
    if (slot->part.flags & CB_PART_INCLUSIVE)
        add_rising(accumulator, slot->part.kind, datum, store);
    else
        cb_accumulator_add(accumulator, slot->part.kind, datum, store);
}

/* An immediate that a record has twice counts twice. Of nested values, only the innermost does. */
static inline void add_operands(PartSlot *slot, CbAccumulator *accumulator, const CbRecord *record,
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
    CbAccumulator *accumulators = group_of(aggregator->groups, record)->accumulators;
    for (guint i = 0; i < aggregator->slots->len; i++) {
        PartSlot *slot = slot_at(aggregator, i);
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

static gboolean rises(const CbAggregator *aggregator, const Group *group, guint slot)
{
    return slot_at(aggregator, slot)->part.flags & CB_PART_INCLUSIVE &&
           group->accumulators[slot].rising.present;
}

static gboolean any_rises(const CbAggregator *aggregator, const Group *group)
{
    for (guint i = 0; i < aggregator->slots->len; i++)
        if (rises(aggregator, group, i))
            return TRUE;
    return FALSE;
}

static int deepest_first(gconstpointer left, gconstpointer right)
{
    const Group *a = *(const Group *const *)left;
    const Group *b = *(const Group *const *)right;
    return (int)b->path->depth - (int)a->path->depth;
}

/* Paths that have no records of their own get their groups here. */
static void roll_up(CbAggregator *aggregator)
{
    const GPtrArray *all = list_groups(aggregator->groups);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint g = 0, n_groups = all->len; g < n_groups; g++) {
        Group *group = any_rises(aggregator, all->pdata[g]) ? all->pdata[g] : NULL;
        for (; group && group->path && group->path->parent && g_hash_table_add(listed, group);
             group = parent_group(aggregator->groups, group))
            g_ptr_array_add(children, group);
    }
    g_ptr_array_sort(children, deepest_first);
    for (guint g = 0; g < children->len; g++) {
        const Group *child = children->pdata[g];
        Group *parent = parent_group(aggregator->groups, child);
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

static void put_result(CbAggregator *aggregator, Result *result, const Group *group,
                       GArray *entries)
{
    CbFormulaInput totals = {.grand_total = slot_at(aggregator, result->slots[0])->grand_total,
                             .factor = result->call->factor};
    for (guint p = 0; p < result->n_parts; p++) {
        PartSlot *slot = slot_at(aggregator, result->slots[p]);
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

/* Begins a row with the group's key. */
static void put_key(const Group *group, GPtrArray *refs, GArray *entries)
{
    g_ptr_array_set_size(refs, 0);
    for (size_t i = 0; i < group->rest->n_refs; i++)
        g_ptr_array_add(refs, (gpointer)group->rest->refs[i]);
    if (group->path)
        g_ptr_array_add(refs, (gpointer)group->path);
    g_array_set_size(entries, 0);
    g_array_append_vals(entries, group->rest->entries, (guint)group->rest->n_entries);
}

static void send_row(const GPtrArray *refs, const GArray *entries, CbRecordFunc *sink, void *data)
{
    sink(&(CbRecord){CB_RECORD_SNAPSHOT, refs->len, (const CbNode **)refs->pdata, entries->len,
                     (const CbEntry *)entries->data},
         data);
}

void cb_aggregator_finish(CbAggregator *aggregator, CbRecordFunc *sink, void *data)
{
    roll_up(aggregator);
    const GPtrArray *all = list_groups(aggregator->groups);
    for (guint g = 0; g < all->len; g++)
        for (guint i = 0; i < aggregator->slots->len; i++)
            cb_datum_add(&slot_at(aggregator, i)->grand_total,
                         ((const Group *)all->pdata[g])->accumulators[i].value);

    g_autoptr(GPtrArray) refs = g_ptr_array_new();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    for (guint g = 0; g < all->len; g++) {
        const Group *group = all->pdata[g];
        put_key(group, refs, entries);
        for (guint i = 0; i < aggregator->query->aggregations->len; i++)
            put_result(aggregator, &aggregator->results[i], group, entries);
        send_row(refs, entries, sink, data);
    }
}

/* ---- Partial results ---- */

/* Before the number of a slot, in the name of its accumulator's value. */
#define PARTIAL "cali-bpf.partial#"
/* After that number, for the part of a value that has yet to rise. */
#define RISING "^"

static gboolean is_wide(const PartSlot *slot)
{
    return slot->part.kind == CB_ACCUMULATE_WIDE_SUM ||
           slot->part.kind == CB_ACCUMULATE_WIDE_SQUARES;
}

static void put_partial(CbStore *store, GArray *entries, const char *name, CbDatum datum)
{
    if (!datum.present)
        return;
    const CbEntry entry = {cb_store_attribute(store, name, datum.type, CB_PROPERTY_AS_VALUE, NULL),
                           datum.value};
    g_array_append_val(entries, entry);
}

void cb_aggregator_dump(CbAggregator *aggregator, CbRecordFunc *sink, void *data)
{
    const GPtrArray *all = list_groups(aggregator->groups);
    g_autoptr(GPtrArray) refs = g_ptr_array_new();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    g_autoptr(GString) name = g_string_new(NULL);
    for (guint g = 0; g < all->len; g++) {
        const Group *group = all->pdata[g];
        put_key(group, refs, entries);
        for (guint i = 0; i < aggregator->slots->len; i++) {
            const CbAccumulator *accumulator = &group->accumulators[i];
            g_string_printf(name, PARTIAL "%u", i);
            put_partial(aggregator->store, entries, name->str, accumulator->value);
            /* A wide sum goes as two terms, the second being what the first lost to rounding. */
            if (is_wide(slot_at(aggregator, i)) && accumulator->value.present)
                put_partial(
                    aggregator->store, entries, name->str,
                    cb_datum_double((double)(accumulator->wide - accumulator->value.value.d)));
            else if (rises(aggregator, group, i))
                put_partial(aggregator->store, entries, g_string_append(name, RISING)->str,
                            accumulator->rising);
        }
        send_row(refs, entries, sink, data);
    }
}

void cb_aggregator_merge(CbAggregator *aggregator, const CbRecord *dumped)
{
    CbAccumulator *accumulators = group_of(aggregator->groups, dumped)->accumulators;
    for (size_t e = 0; e < dumped->n_entries; e++) {
        const CbAttribute *attribute = dumped->entries[e].attribute;
        char *rest = NULL;
        const guint64 i = g_str_has_prefix(attribute->name, PARTIAL)
                              ? g_ascii_strtoull(attribute->name + strlen(PARTIAL), &rest, 10)
                              : G_MAXUINT64;
        if (i >= aggregator->slots->len)
            continue;
        const CbAccumulatorKind kind = slot_at(aggregator, (guint)i)->part.kind;
        const CbDatum datum = cb_datum_of(attribute, dumped->entries[e].value);
        if (g_strcmp0(rest, RISING) == 0)
            merge_rising(&accumulators[i], kind, datum, aggregator->store);
        else
            cb_accumulator_merge(&accumulators[i], kind, datum, aggregator->store);
    }
}
