/*
 * One key has many spellings: its nodes may nest in any order, and files declare its attributes in
 * their own ways. So a record is first cut down to a few words, which are looked up as they are,
 * and only words that are new are put in a canonical form.
 */
#include "tools/query/groups.h"

#include "tools/query/lookup.h"

#include <string.h>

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

struct CbGroups {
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
    const CbGroup *group = key;
    return (guint)mix(mix(0, (uintptr_t)group->path), (uintptr_t)group->rest);
}

static gboolean equal_groups(gconstpointer left, gconstpointer right)
{
    const CbGroup *a = left;
    const CbGroup *b = right;
    return a->path == b->path && a->rest == b->rest;
}

CbGroups *cb_groups_new(const CbQuery *query, CbStore *store, size_t n_accumulators)
{
    CbGroups *groups = g_new(CbGroups, 1);
    *groups = (CbGroups){
        .query = query,
        .store = store,
        .group_size = sizeof(CbGroup) + n_accumulators * sizeof(CbAccumulator),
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

void cb_groups_free(CbGroups *groups)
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

const GPtrArray *cb_groups_list(const CbGroups *groups)
{
    return groups->list;
}

/* A name such as class.iteration also stands for the attributes that it describes. */
static gboolean is_named(const CbGroups *groups, const CbAttribute *attribute)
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

G_GNUC_NO_INLINE static void learn_role(CbGroups *groups)
{
    const CbAttribute *attribute = cb_store_get_attribute(groups->store, groups->roles->len);
    char *key = g_strdup_printf("%d %u %s", attribute->type,
                                attribute->properties & CB_PROPERTY_NESTED, attribute->name);
    const CbAttribute *twin = g_hash_table_lookup(groups->twins, key);
    Role role = {is_named(groups, attribute), twin ? twin : attribute};
    g_hash_table_insert(groups->twins, key, (gpointer)role.twin);
    g_array_append_val(groups->roles, role);
}

static inline Role role_of(CbGroups *groups, const CbAttribute *attribute)
{
    while (attribute->index >= groups->roles->len)
        learn_role(groups);
    return g_array_index(groups->roles, Role, attribute->index);
}

/* A damaged file may refer to an attribute's own node, which cannot be moved to another chain. */
static const CbNode *extend(CbGroups *groups, const CbNode *chain, const CbNode *node)
{
    if (node->declares)
        return chain;
    return cb_store_node(groups->store, chain, role_of(groups, node->attribute).twin, node->value);
}

static Projection learn_projection(CbGroups *groups, const CbNode *node)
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

static inline Projection project(CbGroups *groups, const CbNode *node)
{
    const Projection *projections = (const Projection *)groups->projections->data;
    if (node->index < groups->projections->len && projections[node->index].known)
        return projections[node->index];
    return learn_projection(groups, node);
}

static void spell(CbGroups *groups, const CbRecord *record)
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
static const CbRecord *intern_rest(CbGroups *groups, const CbRecord *rest)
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

static const CbNode *graft(CbGroups *groups, const CbNode *outer, const CbNode *inner)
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

static CbGroup *find_by_key(CbGroups *groups, const CbNode *path, const CbRecord *rest)
{
    CbGroup *group = g_hash_table_lookup(groups->by_key, &(CbGroup){path, rest});
    if (group)
        return group;
    group = g_malloc0(groups->group_size);
    group->path = path;
    group->rest = rest;
    g_hash_table_add(groups->by_key, group);
    g_ptr_array_add(groups->list, group);
    return group;
}

static CbGroup *find_canonically(CbGroups *groups, const CbRecord *record)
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

CbGroup *cb_groups_find(CbGroups *groups, const CbRecord *record)
{
    spell(groups, record);
    const Spelling *spelling = groups->spelling;
    Recent *recent = &groups->recent[hash_spelling(spelling) % N_RECENT];
    if (recent->spelling && equal_spellings(recent->spelling, spelling))
        return recent->group;
    if (!g_hash_table_lookup_extended(groups->by_spelling, spelling, &recent->spelling,
                                      &recent->group)) {
        size_t size = sizeof(Spelling) + spelling->n_words * sizeof(uint64_t);
        *recent = (Recent){g_memdup2(spelling, size), find_canonically(groups, record)};
        g_hash_table_insert(groups->by_spelling, recent->spelling, recent->group);
    }
    return recent->group;
}

CbGroup *cb_groups_parent(CbGroups *groups, const CbGroup *group)
{
    if (!group->path || !group->path->parent)
        return NULL;
    return find_by_key(groups, group->path->parent, group->rest);
}
