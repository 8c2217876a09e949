#include "tools/analysis/nesting.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

#include <string.h>

typedef struct {
    gconstpointer outer, inner; /* the key */
    const CbPath *path;
} Pair;

struct CbNesting {
    const CbProfile *profile;
    CbProfile *into;
    GHashTable *grafts;   /* Pair: a path of `into`, and one of `profile` to go below it */
    GHashTable *starters; /* Pair: a process and an outermost region; made when first needed */
};

static guint hash_pair(gconstpointer key)
{
    const Pair *pair = key;
    return CB_HASH((uintptr_t)pair->outer, (uintptr_t)pair->inner);
}

static gboolean equal_pairs(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, offsetof(Pair, path)) == 0;
}

static GHashTable *new_pairs(void)
{
    return g_hash_table_new_full(hash_pair, equal_pairs, g_free, NULL);
}

CbNesting *cb_nesting_new(const CbProfile *profile, CbProfile *into)
{
    return cb_memdup(&(CbNesting){profile, into, new_pairs(), NULL}, sizeof(CbNesting));
}

void cb_nesting_free(CbNesting *nesting)
{
    g_hash_table_unref(nesting->grafts);
    g_clear_pointer(&nesting->starters, g_hash_table_unref);
    g_free(nesting);
}

static const CbPath *graft(CbNesting *nesting, const CbPath *outer, const CbPath *path)
{
    Pair pair = {outer, path, NULL};
    const Pair *known = g_hash_table_lookup(nesting->grafts, &pair);
    if (known)
        return known->path;
    pair.path = cb_profile_graft(nesting->into, outer, path);
    g_hash_table_add(nesting->grafts, cb_memdup(&pair, sizeof pair));
    return pair.path;
}

const CbPath *cb_nesting_graft(CbNesting *nesting, const CbPath *origin, const CbPath *path)
{
    return graft(nesting, graft(nesting, NULL, origin), path);
}

/* A worker does not say which thread started its team. But that is one of those that have the
 * outermost region, so their origin is known if they agree. */
static const CbPath *origin_of_starter(CbNesting *nesting, const CbProcess *process,
                                       const CbPath *path)
{
    const GPtrArray *rows = cb_profile_contents(nesting->profile)->rows;
    const guint n_unread = nesting->starters ? 0 : rows->len;
    if (!nesting->starters)
        nesting->starters = new_pairs();
    for (guint i = 0; i < n_unread; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->origin || !row->path || row->path->parent)
            continue;
        const Pair pair = {row->thread->process, row->path, row->thread->origin};
        Pair *known = g_hash_table_lookup(nesting->starters, &pair);
        if (!known)
            g_hash_table_add(nesting->starters, cb_memdup(&pair, sizeof pair));
        else if (known->path != pair.path)
            known->path = NULL;
    }
    while (path->parent)
        path = path->parent;
    const Pair *known = g_hash_table_lookup(nesting->starters, &(Pair){process, path, NULL});
    return known ? known->path : NULL;
}

const CbPath *cb_nesting_place(CbNesting *nesting, const CbThread *thread, const CbPath *origin,
                               const CbPath *path)
{
    if (!origin && !path)
        return NULL;
    const CbPath *outer = thread->origin
                              ? thread->origin
                              : origin_of_starter(nesting, thread->process, origin ? origin : path);
    return graft(nesting, cb_nesting_graft(nesting, outer, origin), path);
}
