#include "loader/tables/placement.h"
#include "loader/base/memory.h"

#include <string.h>

typedef struct {
    uint32_t parent;
    gboolean skipped, unended;
    gboolean deep; /* it stands for the levels past the limit */
    uint64_t name;
    uint64_t children_ns; /* the visits of those that stay */
} PlacedNode;

typedef struct {
    uint64_t outer, inner; /* names */
} Nesting;

struct CbPlacement {
    PlacedNode *entries;
    GHashTable *entry_of; /* a node's index -> one of those */
};

static guint hash_child(gconstpointer data)
{
    const PlacedNode *entry = data;
    return g_int64_hash(&entry->name) * 31 + entry->parent;
}

static gboolean is_same_child(gconstpointer one, gconstpointer other)
{
    const PlacedNode *a = one, *b = other;
    return a->parent == b->parent && a->name == b->name;
}

static guint hash_nesting(gconstpointer data)
{
    const Nesting *nesting = data;
    return g_int64_hash(&nesting->outer) * 31 + g_int64_hash(&nesting->inner);
}

static gboolean is_same_nesting(gconstpointer one, gconstpointer other)
{
    return memcmp(one, other, sizeof(Nesting)) == 0;
}

static PlacedNode *entry_at(const CbPlacement *placement, uint32_t index)
{
    return g_hash_table_lookup(placement->entry_of, GUINT_TO_POINTER(index));
}

/* The visit that the library has doubted is still open. */
static gboolean has_unended(const CbTables *tables, const struct cb_thread *thread)
{
    const struct cb_node *node = &tables->nodes[thread->unended];
    if (!thread->unended || node->count + node->partial_count != thread->unended_visits)
        return FALSE;
    uint32_t at = thread->top;
    while (at && at != thread->unended)
        at = tables->nodes[at].parent;
    return at != 0;
}

/* It was first begun within a visit of its parent that never ended. */
static gboolean is_new(const CbTables *tables, const CbPlacement *placement,
                       const struct cb_node *node)
{
    const struct cb_node *parent = &tables->nodes[node->parent];
    const PlacedNode *around = entry_at(placement, node->parent);
    return around->skipped &&
           (around->deep || !parent->count ||
            ((parent->partial || around->unended) && node->made_ns >= parent->began_ns));
}

/* The innermost path, from this one out, whose end was not skipped. */
static uint32_t sound_ancestor(const CbPlacement *placement, uint32_t index)
{
    while (entry_at(placement, index)->skipped)
        index = entry_at(placement, index)->parent;
    return index;
}

/* `children` has the paths that are placed so far, and `nestings` the pairs of names that are known
 * to lie one within the other. */
static uint32_t true_parent(const CbTables *tables, const CbPlacement *placement,
                            GHashTable *children, GHashTable *nestings, const struct cb_node *node,
                            const PlacedNode *entry)
{
    uint32_t parent = node->parent;
    if (node->misplaced && node->misplaced != CB_END_SKIPPED) {
        while (tables->nodes[parent].depth >= node->misplaced)
            parent = tables->nodes[parent].parent;
        return parent;
    }
    const PlacedNode *around = entry_at(placement, parent);
    if (!around || !around->skipped || node->role != CB_ROLE_PATH)
        return parent;
    for (const PlacedNode *left = around; left->skipped; left = entry_at(placement, left->parent))
        if (g_hash_table_contains(children,
                                  &(PlacedNode){.parent = left->parent, .name = node->name}))
            return left->parent;
    const gboolean stays = !around->deep && !entry->deep &&
                           (entry->skipped || !is_new(tables, placement, node) ||
                            g_hash_table_contains(nestings, &(Nesting){around->name, node->name}));
    return stays ? parent : sound_ancestor(placement, parent);
}

CbPlacement *cb_placement_new(const CbTables *tables, const struct cb_thread *thread,
                              const GArray *indices)
{
    const gboolean unended = has_unended(tables, thread);
    if (!unended && !thread->has_misplaced)
        return NULL;
    CbPlacement *placement = g_new(CbPlacement, 1);
    *placement = (CbPlacement){g_new0(PlacedNode, indices->len), g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < indices->len; i++)
        g_hash_table_insert(placement->entry_of,
                            GUINT_TO_POINTER(g_array_index(indices, uint32_t, i)),
                            &placement->entries[i]);
    for (uint32_t at = thread->unended; unended && tables->nodes[at].depth > thread->unended_from;
         at = tables->nodes[at].parent)
        entry_at(placement, at)->unended = !tables->nodes[at].run;

    for (guint i = 0; i < indices->len; i++) {
        const struct cb_node *node = &tables->nodes[g_array_index(indices, uint32_t, i)];
        if (node->role == CB_ROLE_TOO_DEEP)
            entry_at(placement, node->parent)->deep = TRUE;
    }

    g_autoptr(GHashTable) nestings =
        g_hash_table_new_full(hash_nesting, is_same_nesting, g_free, NULL);
    g_autoptr(GHashTable) children = g_hash_table_new(hash_child, is_same_child);
    for (guint i = indices->len; i-- > 0;) {
        const struct cb_node *node = &tables->nodes[g_array_index(indices, uint32_t, i)];
        PlacedNode *entry = &placement->entries[i];
        entry->skipped = entry->unended || node->misplaced == CB_END_SKIPPED ||
                         (entry->deep && entry_at(placement, node->parent)->skipped);
        entry->name = node->name;
        entry->parent = true_parent(tables, placement, children, nestings, node, entry);
        if (node->role != CB_ROLE_PATH || !node->parent)
            continue;
        g_hash_table_add(children, entry);
        if (entry->parent != node->parent)
            continue;
        PlacedNode *around = entry_at(placement, node->parent);
        around->children_ns += node->sum_ns;
        if (around->skipped)
            g_hash_table_add(nestings,
                             cb_memdup(&(Nesting){around->name, node->name}, sizeof(Nesting)));
    }
    return placement;
}

void cb_placement_free(CbPlacement *placement)
{
    if (!placement)
        return;
    g_hash_table_unref(placement->entry_of);
    g_free(placement->entries);
    g_free(placement);
}

gboolean cb_placement_dissolves(const CbPlacement *placement, uint32_t index)
{
    const PlacedNode *entry = placement ? entry_at(placement, index) : NULL;
    return entry && entry->deep && entry->skipped;
}

gboolean cb_placement_correct(const CbPlacement *placement, uint32_t index, struct cb_node *node,
                              struct cb_node *surplus)
{
    const PlacedNode *entry = entry_at(placement, index);
    node->parent = entry->parent;
    if (!entry->skipped)
        return FALSE;

    if (entry->deep)
        node->sum_ns = 0;
    *surplus = (struct cb_node){.parent = sound_ancestor(placement, index),
                                .partial = (uint8_t)entry->unended};
    const uint64_t all_ns = MAX(node->self_ns, 1);
    const uint64_t own_ns =
        MIN(node->self_ns, node->sum_ns - MIN(node->sum_ns, entry->children_ns));
#define SHARE(field)                                                                               \
    surplus->field =                                                                               \
        node->field - (__typeof__(node->field))((__uint128_t)node->field * own_ns / all_ns);       \
    node->field -= surplus->field
    SHARE(self_ns);
    SHARE(blocked_ns);
    SHARE(runqueue_ns);
    SHARE(context_switches);
    SHARE(page_faults);
    SHARE(user_ticks);
    SHARE(system_ticks);
#undef SHARE
    return TRUE;
}
