#include "tools/recipes/contexts.h"

#include "loader/base/keys.h"
#include "tools/cali/names.h"
#include "tools/cali/schema.h"

#define ITERATION_PREFIX "iteration#"
#define PHASE_LEVEL (4 << 16)
#define COMM_LEVEL (1 << 16)

typedef struct {
    const CbPath *origin, *path;
    CbRowPlace place;
} Known;

struct CbRegionContexts {
    const CbProfile *profile;
    const CbRegionFilter *filter;
    gboolean has_ompt;
    CbStore *store;
    GHashTable *others_loops; /* paths that have iterations but no visits */
    GHashTable *places;       /* Known */
    GHashTable *by_node;
    GPtrArray *list; /* CbRegionContext, parents first */
    CbRegionContext *latest;
    uint64_t clock;
    CbRowPlace outside;
};

static guint hash_known(gconstpointer key)
{
    const Known *known = key;
    return CB_HASH((uintptr_t)known->origin, (uintptr_t)known->path);
}

static gboolean equal_known(gconstpointer left, gconstpointer right)
{
    const Known *a = left, *b = right;
    return a->origin == b->origin && a->path == b->path;
}

static uint32_t depth_of(const CbRegionContext *context)
{
    return context->node ? context->node->depth : 0;
}

static void close_once(CbRegionContexts *contexts, CbRegionContext *context)
{
    if (!context->closed)
        context->closed = contexts->clock += 2;
}

/* The clock leaves room for a loop's first iteration. */
static CbRegionContext *add_context(CbRegionContexts *contexts, CbRegionContext *parent,
                                    const CbNode *node)
{
    for (CbRegionContext *at = contexts->latest, *kept = parent; at != kept;) {
        if (depth_of(at) < depth_of(kept)) {
            kept = kept->parent;
        } else {
            close_once(contexts, at);
            at = at->parent;
        }
    }
    CbRegionContext *context = contexts->latest = g_new0(CbRegionContext, 1);
    context->parent = parent;
    context->node = node;
    context->opened = contexts->clock += 2;
    if (parent) {
        context->previous = parent->last_child;
        parent->last_child = context;
    }
    g_ptr_array_add(contexts->list, context);
    g_hash_table_insert(contexts->by_node, (gpointer)node, context);
    return context;
}

static GHashTable *find_others_loops(const GPtrArray *rows)
{
    GHashTable *loops = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->path && row->metrics.iterations.count > 0)
            g_hash_table_add(loops, (gpointer)row->path);
    }
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->metrics.count > 0 || row->metrics.open > 0)
            g_hash_table_remove(loops, row->path);
    }
    return loops;
}

CbRegionContexts *cb_region_contexts_new(const CbProfile *profile, const GPtrArray *rows,
                                         const CbRegionFilter *filter, gboolean has_ompt,
                                         gboolean in_branch, CbStore *store)
{
    CbRegionContexts *contexts = g_new(CbRegionContexts, 1);
    *contexts = (CbRegionContexts){profile,
                                   filter,
                                   has_ompt,
                                   store,
                                   find_others_loops(rows),
                                   g_hash_table_new_full(hash_known, equal_known, g_free, NULL),
                                   g_hash_table_new(NULL, NULL),
                                   .list = g_ptr_array_new_with_free_func(g_free)};
    contexts->outside.context = add_context(contexts, NULL, NULL);
    contexts->outside.context->in_branch = in_branch || !cb_region_filter_has_branches(filter);
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        cb_region_contexts_place(contexts, row->origin, row->path);
    }
    for (guint i = contexts->list->len; i-- > 0;)
        close_once(contexts, contexts->list->pdata[i]);
    return contexts;
}

void cb_region_contexts_free(CbRegionContexts *contexts)
{
    g_hash_table_unref(contexts->others_loops);
    g_hash_table_unref(contexts->places);
    g_hash_table_unref(contexts->by_node);
    g_ptr_array_unref(contexts->list);
    g_free(contexts);
}

/* That of its attribute, as the bits of its properties. */
static uint32_t level_of(const CbProfile *profile, const CbPath *path)
{
    const CbDeclaration *declared =
        path->attribute ? cb_profile_declaration(profile, path->attribute) : NULL;
    return declared                            ? declared->properties & CB_PROPERTY_LEVEL_MASK
           : path->kind == CB_KIND_PHASE       ? PHASE_LEVEL
           : path->kind == CB_KIND_COMM_REGION ? COMM_LEVEL
                                               : 0;
}

gboolean cb_region_passes(const CbProfile *profile, const CbRegionFilter *filter,
                          const CbPath *path)
{
    const CbDeclaration *declared =
        path->attribute ? cb_profile_declaration(profile, path->attribute) : NULL;
    return cb_region_filter_triggers(
        filter, cb_path_attribute(path), declared ? declared->properties : level_of(profile, path),
        declared && !cb_type_is_text(declared->type) ? NULL : path->name);
}

static const CbAttribute *attribute_of(const CbRegionContexts *contexts, const CbPath *path)
{
    const uint32_t level = level_of(contexts->profile, path);
    const CbDeclaration *declared =
        path->attribute ? cb_profile_declaration(contexts->profile, path->attribute) : NULL;
    const uint32_t own =
        declared ? declared->properties & (CB_PROPERTY_SKIP_EVENTS | CB_PROPERTY_HIDDEN) : 0;
    return cb_store_described(contexts->store, cb_path_attribute(path), CB_TYPE_STRING,
                              CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_NESTED | level | own, declared,
                              NULL);
}

static gboolean is_no_region(const CbRegionContexts *contexts, const CbPath *path)
{
    return cb_path_is_async_event(path) || g_hash_table_contains(contexts->others_loops, path) ||
           (cb_path_is_mpi(path) && !cb_region_filter_shows_mpi(contexts->filter, path->name)) ||
           (contexts->has_ompt &&
            (cb_path_is_openmp_parallel(path) || cb_path_is_openmp_wait(path)));
}

static CbRowPlace place_below(CbRegionContexts *contexts, const CbRowPlace *outer,
                              const CbPath *path)
{
    CbRegionContext *parent = outer->context;
    const CbAttribute *attribute =
        is_no_region(contexts, path) ? NULL : attribute_of(contexts, path);
    if (!attribute || attribute->properties & CB_PROPERTY_HIDDEN)
        return (CbRowPlace){parent, FALSE,
                            contexts->has_ompt && cb_path_is_openmp_parallel(path) ? parent
                                                                                   : outer->team};
    const CbNode *node =
        cb_store_node(contexts->store, parent->node, attribute, (CbValue){.s = path->name});
    CbRegionContext *context = g_hash_table_lookup(contexts->by_node, node);
    if (!context) {
        const gboolean passes = cb_region_passes(contexts->profile, contexts->filter, path);
        context = add_context(contexts, parent, node);
        context->in_branch =
            parent->in_branch ||
            (passes && cb_region_filter_opens_branch(contexts->filter, path->name));
        /* No filter hides a loss. */
        context->triggers = (passes && context->in_branch) || path->kind == CB_KIND_OVERFLOW;
    }
    return (CbRowPlace){context, TRUE, outer->team};
}

const CbRowPlace *cb_region_contexts_place(CbRegionContexts *contexts, const CbPath *origin,
                                           const CbPath *path)
{
    origin = contexts->has_ompt ? origin : NULL;
    if (!path && !origin)
        return &contexts->outside;
    Known *known = g_hash_table_lookup(contexts->places, &(Known){origin, .path = path});
    if (known)
        return &known->place;
    known = g_new(Known, 1);
    *known = (Known){
        origin, path,
        path ? place_below(contexts, cb_region_contexts_place(contexts, origin, path->parent), path)
             : *cb_region_contexts_place(contexts, NULL, origin)};
    known->place.is_region &= path != NULL;
    g_hash_table_add(contexts->places, known);
    return &known->place;
}

gboolean cb_region_contexts_iterations_trigger(const CbRegionContexts *contexts,
                                               const CbRegionContext *context, const CbPath *loop)
{
    g_autofree char *attribute = g_strconcat(ITERATION_PREFIX, loop->name, NULL);
    return context->in_branch && cb_region_filter_triggers(contexts->filter, attribute, 0, NULL);
}

static void find_first(CbRegionContext *context)
{
    gboolean has_record = context->triggers || context->has_own_snapshots;
    for (const CbRegionContext *child = context->last_child; child; child = child->previous) {
        has_record |= child->triggers;
        if (child->triggers || child->first)
            context->first = child->triggers ? context : child->first;
    }
    if (context->has_own_snapshots)
        context->first = context;
    context->heir = has_record ? context : context->first;
}

static void find_after(CbRegionContext *context)
{
    CbRegionContext *following = context->triggers || context->has_own_snapshots ? context
                                 : context->repeats && context->first            ? context->first
                                                                                 : context->after;
    if (!context->heir)
        context->heir = context->after;
    for (CbRegionContext *child = context->last_child; child; child = child->previous) {
        child->after = following;
        if (child->triggers || child->first)
            following = child->triggers ? context : child->first;
    }
}

void cb_region_contexts_pass_on_times(CbRegionContexts *contexts)
{
    for (guint i = contexts->list->len; i-- > 0;)
        find_first(contexts->list->pdata[i]);
    for (guint i = 0; i < contexts->list->len; i++)
        find_after(contexts->list->pdata[i]);
}

const CbNode *cb_group_node(const CbProfile *profile, CbStore *store, const CbNode *parent,
                            const CbGroup *group, const char *without)
{
    if (!group)
        return parent;
    parent = cb_group_node(profile, store, parent, group->parent, without);
    if (g_strcmp0(group->attribute, without) == 0)
        return parent;
    const CbEntry is_iteration = {
        cb_store_attribute(store, "class.iteration", CB_TYPE_BOOL, CB_PROPERTIES_QUIET, NULL),
        {.u = 1}};
    const CbAttribute *attribute = cb_store_described(
        store, group->attribute, group->type, CB_PROPERTY_THREAD_SCOPE,
        cb_profile_declaration(profile, group->attribute),
        g_str_has_prefix(group->attribute, ITERATION_PREFIX) ? &is_iteration : NULL);
    return cb_store_node(store, parent, attribute, group->value);
}
