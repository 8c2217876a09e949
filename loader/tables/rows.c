#include "loader/tables/rows.h"

#include "bpf/probe_sites.h"
#include "loader/base/memory.h"
#include "loader/tables/monitor_log.h"
#include "loader/tables/mpi_nodes.h"
#include "loader/tables/names.h"
#include "loader/tables/nodes.h"
#include "loader/tables/placement.h"

#include <string.h>

/* A forked child that never marks is mostly on its way to an exec. */
#define IDLE_CHILD_NS 100000000
#define TOO_MANY_PATHS "(overflow: too many paths)"

static const CbLoss losses[CB_LOST_CAUSES] = {
    [CB_LOST_BEFORE_ATTACH] = CB_LOSS_BEFORE_ATTACH,
    [CB_LOST_RING] = CB_LOSS_RING,
    [CB_LOST_CORRUPT] = CB_LOSS_CORRUPT,
    [CB_LOST_DEPTH] = CB_LOSS_DEPTH,
    [CB_LOST_UNACCOUNTED] = CB_LOSS_UNACCOUNTED,
    [CB_LOST_LAST_MARKS] = CB_LOSS_LAST_MARKS,
    [CB_LOST_UNTIMED] = CB_LOSS_UNTIMED,
    [CB_LOST_CLOCK] = CB_LOSS_CLOCK,
    [CB_LOST_NO_COUNTER] = CB_LOSS_NO_COUNTER,
    [CB_LOST_PATHS] = CB_LOSS_PATHS,
    [CB_LOST_HISTOGRAM] = CB_LOSS_HISTOGRAM,
    [CB_LOST_KERNEL_EVENTS] = CB_LOSS_KERNEL_EVENTS,
    [CB_LOST_ATTRIBUTES] = CB_LOSS_ATTRIBUTES,
    [CB_LOST_GROUPS] = CB_LOSS_PATHS,
    [CB_LOST_SERIES] = CB_LOSS_SERIES,
    [CB_LOST_TRACE] = CB_LOSS_TRACE,
    [CB_LOST_COUNTERS] = CB_LOSS_COUNTERS,
    [CB_LOST_ORIGINS] = CB_LOSS_ORIGINS,
    [CB_LOST_MPI_TRAFFIC] = CB_LOSS_MPI_TRAFFIC,
};

/* Where a node's numbers go. An iteration, or a region that is left out, has no row of its own.
 * A slice has the place of its path, with a group. A level of an origin has no path. */
typedef struct Place {
    const struct Place *parent;
    const CbName *name;
    const CbPath *path;        /* for its time and counters */
    const CbPath *visits_path; /* for its visits; NULL if it is left out */
    const CbGroup *group;
    const CbPath *origin;
    const CbPath *sampled_path; /* the path below the origin, if there are samples */
    unsigned origin_flags;
    gboolean is_origin;
    gboolean is_workers_wait; /* outside its own regions; it has visits, but is of the origin */
    gboolean open;
    gboolean unplaced; /* the profile was closed to its path, or to one further out */
} Place;

typedef struct {
    const CbPath *path;
    const CbGroup *group;
    const CbPath *origin;
    CbMetrics metrics;
} Row;

enum {
    ALL_LEFT_OUT = 1,
    SOME_KEPT
};

struct CbRows {
    CbTables *tables;
    CbTexts *texts;
    const CbRecordOptions *options;
    CbProfile *profile;
    uint64_t lost[CB_N_LOSSES];
    gboolean closed;
    gboolean has_outside; /* its time outside every region has a row */
    GHashTable *admitted; /* paths and groups; may be NULL */
    const CbPath *origin;
    GPtrArray *rows;   /* Row, parents first */
    GHashTable *known; /* the same, as a set */
    Place *places;
    guint n_places;
    GHashTable *place_of; /* a node's index -> one of those */
    GHashTable *deep;     /* the index of a frame past the limit of depth -> that enum; or NULL */
    uint64_t last_snapshot;
    struct cb_thread thread; /* a copy */
};

static guint hash_row(gconstpointer data)
{
    const Row *row = data;
    return g_direct_hash(row->path) + 31 * g_direct_hash(row->group);
}

static gboolean is_same_row(gconstpointer one, gconstpointer other)
{
    const Row *a = one, *b = other;
    return a->path == b->path && a->group == b->group;
}

static guint hash_row_with_origin(gconstpointer data)
{
    return hash_row(data) + 961 * g_direct_hash(((const Row *)data)->origin);
}

static gboolean is_same_row_with_origin(gconstpointer one, gconstpointer other)
{
    return is_same_row(one, other) && ((const Row *)one)->origin == ((const Row *)other)->origin;
}

static void free_row(gpointer row)
{
    cb_metrics_clear(&((Row *)row)->metrics);
    g_free(row);
}

/* With process scope alone, nothing says that a thread outside its own regions is at work. */
static const CbPath *origin_of(const Place *place)
{
    return place->origin_flags & CALI_ABI_IN_TEAM ? place->origin : NULL;
}

static CbMetrics *metrics_at(CbRows *rows, const CbPath *path, const Place *place)
{
    const Row wanted = {path, place->group, origin_of(place), {.threads = 1}};
    Row *row = g_hash_table_lookup(rows->known, &wanted);
    if (!row) {
        row = cb_memdup(&wanted, sizeof wanted);
        row->metrics.measured =
            cb_node_self_metrics(rows->tables, &rows->thread, &(struct cb_node){0}).measured;
        g_hash_table_add(rows->known, row);
        g_ptr_array_add(rows->rows, row);
    }
    return &row->metrics;
}

/* A probe costs far more than a mark, so each kind shares out its own. What counting kernel
 * events cost is no region's: leaving one out would not save it. */
static uint64_t overhead_of(const struct cb_thread *thread, const struct cb_node *node,
                            uint64_t marks)
{
    const uint64_t probes_ns = MIN(thread->probe_overhead_ns, thread->overhead_ns);
    const uint64_t events_ns = MIN(thread->event_overhead_ns, thread->overhead_ns - probes_ns);
    const uint64_t all_ns = node->run ? probes_ns : thread->overhead_ns - probes_ns - events_ns;
    const uint64_t all = node->run ? thread->probe_marks : thread->marks - thread->probe_marks;
    return all ? (uint64_t)((__uint128_t)all_ns * marks / all) : 0;
}

static void add_visits(CbRows *rows, const struct cb_node *node, const Place *place)
{
    const enum cali_abi_kind kind = place->name ? place->name->kind : CALI_ABI_REGION;
    const uint64_t marks = 2 * node->count + node->partial_count + (place->open && !node->partial);
    CbMetrics visits = {0};
    visits.overhead_ns = overhead_of(&rows->thread, node, marks);
    if (kind == CALI_ABI_ITERATION) {
        cb_node_stats(rows->tables, node, &visits.iterations);
        cb_node_add_series(rows->tables, node, &visits);
        visits.slowest_iteration = node->slowest_iteration;
        visits.open = place->open && place->parent && place->path != place->parent->path;
    } else {
        cb_node_stats(rows->tables, node, &visits.visits);
        visits.count = node->count + node->partial_count;
        visits.open = place->open;
    }
    cb_metrics_merge(metrics_at(rows, place->visits_path, place), &visits);
    cb_metrics_clear(&visits);

    if (kind == CALI_ABI_TOO_DEEP || kind == CALI_ABI_TOO_MANY_NAMES)
        rows->lost[kind == CALI_ABI_TOO_DEEP ? CB_LOSS_DEPTH : CB_LOSS_NAMES] += marks;
}

static void add_node(CbRows *rows, const struct cb_node *node, const Place *place)
{
    const gboolean visited = node->count || node->partial_count || place->open || node->series;
    const CbMetrics self = cb_node_self_metrics(rows->tables, &rows->thread, node);
    if ((place->path || origin_of(place) || rows->has_outside) && (visited || node->self_ns)) {
        CbMetrics *metrics = metrics_at(rows, place->path, place);
        cb_metrics_merge(metrics, &self);
        cb_node_add_exact_counters(&rows->options->counters, node, metrics);
    }
    if (place->unplaced)
        rows->lost[CB_LOSS_PATHS] += 2 * node->count + node->partial_count;
    if ((place->visits_path || place->is_workers_wait) && visited)
        add_visits(rows, node, place);
}

static const CbName *name_at(CbRows *rows, uint64_t address)
{
    const CbName *name = cb_texts_name(rows->texts, rows->thread.process, address);
    rows->lost[CB_LOSS_NAME_TEXT] += !name;
    return name;
}

/* The OpenMP adapter gives its counters as the values of attributes. */
static const CbMetric *team_metric(const CbName *attribute)
{
    const CbMetric *metric = attribute && g_str_has_prefix(attribute->text, "omp.")
                                 ? cb_metric_find(attribute->text)
                                 : NULL;
    return metric && attribute->type == CB_TYPE_UINT ? metric : NULL;
}

static void add_quantity(CbRows *rows, const struct cb_node *node, const Place *place)
{
    const CbName *attribute = name_at(rows, node->name);
    const CbMetric *metric = team_metric(attribute);
    if (metric)
        cb_counters_add(&metrics_at(rows, place->path, place)->counters, metric->attribute,
                        metric->merge == CB_MERGE_MAX ? node->quantity.max
                                                      : node->quantity.sum_low);
    else if (attribute)
        cb_node_add_quantity(node, attribute->text, attribute->type,
                             metrics_at(rows, place->path, place));
}

static void add_counter(CbRows *rows, uint32_t index, const struct cb_node *node,
                        const Place *place)
{
    const struct cb_thread *thread = &rows->thread;
    const gboolean in_call = index == thread->call && thread->last_ns > thread->call_since_ns;
    cb_node_add_counter(&rows->options->counters, node,
                        in_call ? thread->last_ns - thread->call_since_ns : 0,
                        metrics_at(rows, place->path, place));
}

static gboolean admit(CbRows *rows, gconstpointer key)
{
    if (key && rows->admitted && !rows->closed)
        g_hash_table_add(rows->admitted, (gpointer)key);
    return key && (!rows->admitted || g_hash_table_contains(rows->admitted, key));
}

static const CbGroup *other_values(CbRows *rows)
{
    cb_profile_close(rows->profile, FALSE);
    const CbGroup *group =
        cb_profile_group(rows->profile, NULL, rows->options->group_by[0], CB_TYPE_STRING,
                         (CbValue){.s = "(overflow: too many values)"});
    cb_profile_close(rows->profile, rows->closed);
    return group;
}

static const CbGroup *group_of(CbRows *rows, const struct cb_node *slice, const CbGroup *parent)
{
    if (slice->role < CB_ROLE_SLICE)
        return other_values(rows);
    const CbName *attribute = name_at(rows, slice->attribute);
    const CbGroup *group = cb_profile_group(
        rows->profile, parent, rows->options->group_by[slice->role - CB_ROLE_SLICE],
        attribute ? attribute->type : CB_TYPE_STRING,
        attribute ? cb_texts_value(rows->texts, rows->thread.process, attribute, slice->name)
                  : (CbValue){.s = cb_name_label(NULL)});
    if (admit(rows, group))
        return group;
    rows->lost[CB_LOSS_PATHS] += MAX(2 * slice->count, 1);
    return other_values(rows);
}

static const CbPath *loop_of(const Place *iteration)
{
    for (const Place *place = iteration->parent; place && place->is_origin == iteration->is_origin;
         place = place->parent)
        if (place->name && place->name->kind == CALI_ABI_LOOP &&
            strcmp(place->name->text, iteration->name->text) == 0)
            return place->is_origin ? place->origin : place->path;
    return NULL;
}

/* Whether the node stands for levels past the limit of depth, all of which are left out. */
static gboolean is_left_out_deep(CbRows *rows, const CbName *name, uint32_t index)
{
    return name && name->kind == CALI_ABI_TOO_DEEP && rows->deep &&
           g_hash_table_lookup(rows->deep, GUINT_TO_POINTER(index)) ==
               GINT_TO_POINTER(ALL_LEFT_OUT);
}

static void count_too_deep(CbRows *rows, const struct cb_node *node, gboolean dissolved)
{
    const gboolean kept = !dissolved && cb_filter_keeps(rows->options, name_at(rows, node->name));
    rows->lost[CB_LOSS_DEPTH] += kept ? node->count : 0;
    if (!rows->deep)
        rows->deep = g_hash_table_new(NULL, NULL);
    if (kept || !g_hash_table_contains(rows->deep, GUINT_TO_POINTER(node->parent)))
        g_hash_table_insert(rows->deep, GUINT_TO_POINTER(node->parent),
                            GINT_TO_POINTER(kept ? SOME_KEPT : ALL_LEFT_OUT));
}

static void find_path(CbRows *rows, uint32_t index, uint64_t address, const CbPath *outer,
                      Place *place)
{
    const CbName *name = place->name = address == CB_NAME_OVERFLOW ? NULL : name_at(rows, address);
    place->path = outer;
    place->unplaced = place->parent->unplaced;
    if (place->unplaced || !cb_filter_keeps(rows->options, name) ||
        is_left_out_deep(rows, name, index))
        return;
    /* A worker's iterations of another thread's loop have no loop around them, and get its name. */
    if (name && name->kind == CALI_ABI_ITERATION && (place->visits_path = loop_of(place)))
        return;
    const CbName *attribute = cb_texts_attribute_of(rows->texts, rows->thread.process, name);
    const char *label = address == CB_NAME_OVERFLOW ? TOO_MANY_PATHS : cb_name_label(name);
    place->path = place->visits_path =
        attribute ? cb_profile_attribute_path(rows->profile, place->path, attribute->text, label)
                  : cb_profile_path(rows->profile, place->path, cb_name_kind(name), label);
    place->unplaced =
        !place->path || (place->path->kind != CB_KIND_OVERFLOW && !admit(rows, place->path));
    if (place->unplaced)
        place->path = place->visits_path =
            cb_profile_path(rows->profile, outer, CB_KIND_OVERFLOW, TOO_MANY_PATHS);
}

static gboolean is_openmp_wait(CbRows *rows, uint64_t address)
{
    const CbName *attribute =
        cb_texts_attribute_of(rows->texts, rows->thread.process,
                              cb_texts_name(rows->texts, rows->thread.process, address));
    return attribute && cb_path_is_openmp_wait(&(CbPath){.attribute = attribute->text});
}

/* Gives the place its path and its origin. */
static void find_place(CbRows *rows, uint32_t index, uint64_t address, gboolean is_origin,
                       Place *place)
{
    const Place *parent = place->parent;
    const gboolean is_outermost = !parent->path && parent->origin;
    const gboolean is_wait =
        !is_origin && is_outermost && address != CB_NAME_OVERFLOW && is_openmp_wait(rows, address);
    place->origin_flags = parent->origin_flags;
    place->is_origin = is_origin;
    if (is_origin || is_wait) {
        find_path(rows, index, address, parent->origin, place);
        place->is_workers_wait = is_wait && place->visits_path;
        place->open &= is_wait;
        place->origin = place->sampled_path = place->path;
        place->path = place->visits_path = NULL;
    } else if (is_outermost && parent->origin_flags & CALI_ABI_IN_PROCESS_SCOPE) {
        find_path(rows, index, address, parent->origin, place);
        place->sampled_path = place->path;
        if (place->path == parent->origin) { /* it is left out */
            place->origin = parent->origin;
            place->path = NULL;
        }
    } else {
        find_path(rows, index, address, parent->path, place);
        place->origin = parent->origin;
        const CbPath *nested =
            !place->origin ? place->path
            : place->path != parent->path && rows->options->every_thread
                ? cb_profile_path_like(rows->profile, parent->sampled_path, place->path)
                : NULL;
        place->sampled_path = nested ? nested : parent->sampled_path;
    }
}

static void read_node(CbRows *rows, uint32_t index, const struct cb_node *node, Place *place)
{
    if (node->role == CB_ROLE_QUANTITY) {
        add_quantity(rows, node, place->parent);
        return;
    }
    if (node->role == CB_ROLE_ORIGINS) {
        place->origin_flags = node->name & CALI_ABI_ORIGIN_FLAGS;
        place->open = FALSE;
    } else if (node->role == CB_ROLE_PATH || node->role == CB_ROLE_ORIGIN) {
        find_place(rows, index,
                   (node->name & ~CB_NAME_OF_PAIR) == CB_PROBE_NO_ROOM ? CB_NAME_OVERFLOW
                                                                       : node->name,
                   node->role == CB_ROLE_ORIGIN, place);
    } else {
        *place = *place->parent;
        place->open = FALSE;
        place->group = group_of(rows, node, place->group);
    }
    add_node(rows, node, place);
}

static const Place *place_at(const CbRows *rows, uint32_t node)
{
    static const Place outside;
    const Place *place = g_hash_table_lookup(rows->place_of, GUINT_TO_POINTER(node));
    return place ? place : &outside;
}

/* The efficiencies need its whole time. */
static gboolean starts_teams(CbRows *rows, const GArray *indices)
{
    const struct cb_node *nodes = rows->tables->nodes;
    for (guint i = 0; i < indices->len && !nodes[rows->thread.root].start.was_in_team; i++) {
        const struct cb_node *node = &nodes[g_array_index(indices, uint32_t, i)];
        if (node->role == CB_ROLE_QUANTITY &&
            team_metric(cb_texts_name(rows->texts, rows->thread.process, node->name)))
            return TRUE;
    }
    return FALSE;
}

static CbMetrics *find_row(uint32_t node, const CbPath **path, void *rows)
{
    const Place *place = place_at(rows, node);
    *path = place->path;
    return metrics_at(rows, *path, place);
}

CbRows *cb_rows_read(CbTables *tables, CbTexts *texts, const CbRecordOptions *options,
                     CbProfile *profile, gboolean closed, GHashTable *admitted,
                     const struct cb_thread *thread, uint64_t now_ns)
{
    CbRows *rows = aligned_alloc(_Alignof(CbRows), sizeof *rows);
    if (!rows)
        g_error("out of memory"); /* as g_malloc would */
    *rows = (CbRows){tables,
                     texts,
                     options,
                     profile,
                     .closed = closed,
                     .admitted = admitted,
                     .thread = *thread,
                     .rows = g_ptr_array_new_with_free_func(free_row),
                     .known = g_hash_table_new(hash_row_with_origin, is_same_row_with_origin)};
    if (tables->monitored)
        rows->last_snapshot =
            __atomic_load_n(&tables->monitored[thread->index].last, __ATOMIC_ACQUIRE);
    const uint32_t charged = rows->thread.slice ? rows->thread.slice : rows->thread.top;
    struct cb_node top = tables->nodes[charged];
    if (rows->thread.state == CB_LIVE)
        cb_node_advance(tables, &rows->thread, &top, now_ns);

    g_autoptr(GArray) indices = g_array_new(FALSE, FALSE, sizeof(uint32_t)); /* newest first */
    g_autoptr(GArray) of_mpi = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = cb_state_of(&thread->nodes); at; at = tables->nodes[at].next)
        if (!cb_node_is_of_monitor(tables->nodes, at))
            g_array_append_val(cb_node_is_of_mpi(&tables->nodes[at]) ? of_mpi : indices, at);
    /* Their names were sent by now, and a process that has just ended cannot be asked for them. */
    if (options->monotonic && now_ns)
        tables->receive(tables);
    rows->has_outside = options->every_thread || of_mpi->len > 0 || starts_teams(rows, indices);
    rows->n_places = indices->len;
    Place *places = rows->places = g_new0(Place, indices->len);
    GHashTable *place_of = rows->place_of = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < indices->len; i++)
        g_hash_table_insert(place_of, GUINT_TO_POINTER(g_array_index(indices, uint32_t, i)),
                            &places[i]);
    for (uint32_t at = rows->thread.top; at; at = tables->nodes[at].parent)
        ((Place *)g_hash_table_lookup(place_of, GUINT_TO_POINTER(at)))->open = TRUE;

    g_autoptr(CbPlacement) placement = cb_placement_new(tables, &rows->thread, indices);
    for (guint i = 0; i < indices->len; i++) {
        const struct cb_node *node = &tables->nodes[g_array_index(indices, uint32_t, i)];
        if (node->role == CB_ROLE_TOO_DEEP)
            count_too_deep(rows, node, cb_placement_dissolves(placement, node->parent));
    }

    cb_profile_close(profile, closed);
    for (guint i = indices->len; i-- > 0;) {
        const uint32_t index = g_array_index(indices, uint32_t, i);
        struct cb_node node = index == charged ? top : tables->nodes[index], surplus;
        Place *place = &places[i];
        if (node.role == CB_ROLE_TOO_DEEP) {
            if (!cb_placement_dissolves(placement, node.parent))
                continue;
            rows->thread.marks += node.count;
            rows->lost[CB_LOSS_UNTIMED] += node.partial_count;
            node.role = CB_ROLE_PATH;
            node.count = 0;
        }
        const gboolean has_surplus =
            placement && cb_placement_correct(placement, index, &node, &surplus);
        if (has_surplus && surplus.partial) { /* an open visit that has been left */
            place->open = FALSE;
            node.partial_count++;
            rows->lost[CB_LOSS_UNTIMED]++;
        }
        place->parent = g_hash_table_lookup(place_of, GUINT_TO_POINTER(node.parent));
        if (place->parent && node.role == CB_ROLE_COUNTER)
            add_counter(rows, index, &node, place->parent);
        else if (place->parent)
            read_node(rows, index, &node, place);
        else if (rows->thread.clock_ns || rows->thread.marks) /* else its adoption was given up */
            add_node(rows, &node, place);
        const Place *owner =
            has_surplus ? g_hash_table_lookup(place_of, GUINT_TO_POINTER(surplus.parent)) : NULL;
        if (owner)
            add_node(rows, &surplus,
                     &(Place){.path = owner->path,
                              .group = owner->group,
                              .origin = owner->origin,
                              .origin_flags = owner->origin_flags});
        if (index == thread->origin)
            rows->origin = place->path;
    }
    if (of_mpi->len > 0)
        cb_mpi_nodes_read(tables, of_mpi, find_row, rows);
    cb_profile_close(profile, FALSE);
    return rows;
}

void cb_rows_free(CbRows *rows)
{
    g_hash_table_unref(rows->known);
    g_ptr_array_unref(rows->rows);
    g_hash_table_unref(rows->place_of);
    g_clear_pointer(&rows->deep, g_hash_table_unref);
    g_free(rows->places);
    free(rows);
}

static const CbPath *path_in(const CbProfile *copy, const CbPath *path)
{
    return path ? cb_profile_contents(copy)->paths->pdata[path->index] : NULL;
}

void cb_rows_move(CbRows *rows, CbProfile *copy)
{
    const GPtrArray *paths = cb_profile_contents(rows->profile)->paths;
    for (guint i = cb_profile_contents(copy)->paths->len; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        cb_profile_path_like(copy, path_in(copy, path->parent), path);
    }
    g_hash_table_remove_all(rows->known); /* it is only for reading */
    for (guint i = 0; i < rows->rows->len; i++) {
        Row *row = rows->rows->pdata[i];
        row->path = path_in(copy, row->path);
        row->origin = path_in(copy, row->origin);
        row->group = cb_profile_group_like(copy, row->group);
    }
    for (Place *place = rows->places; place < rows->places + rows->n_places; place++) {
        place->sampled_path = path_in(copy, place->sampled_path);
        place->group = cb_profile_group_like(copy, place->group);
    }
    rows->origin = path_in(copy, rows->origin);
    rows->profile = copy;
}

gboolean cb_rows_empty(const CbRows *rows)
{
    return (rows->rows->len == 0 && !rows->thread.samples_sent) ||
           (rows->thread.forked && !rows->thread.marks && rows->thread.clock_ns < IDLE_CHILD_NS &&
            !rows->options->every_thread);
}

const CbPath *cb_rows_origin(const CbRows *rows)
{
    return rows->origin;
}

CbProfile *cb_rows_profile(const CbRows *rows)
{
    return rows->profile;
}

const struct cb_thread *cb_rows_thread(const CbRows *rows)
{
    return &rows->thread;
}

void cb_rows_locate(const CbRows *rows, uint32_t node, const CbPath **path, const CbGroup **group)
{
    *path = place_at(rows, node)->sampled_path;
    *group = place_at(rows, node)->group;
}

static const CbPath *path_of_node(uint32_t node, const void *rows)
{
    return place_at(rows, node)->sampled_path;
}

void cb_rows_add(const CbRows *rows, const CbThread *owner)
{
    g_autoptr(GHashTable) counted = g_hash_table_new(hash_row, is_same_row);
    for (guint i = 0; owner && i < rows->rows->len; i++) {
        Row *row = rows->rows->pdata[i];
        const CbRow key = {owner, row->path, .group = row->group, .origin = row->origin};
        row->metrics.threads = g_hash_table_add(counted, row) != FALSE;
        cb_metrics_merge(cb_profile_row_like(rows->profile, &key), &row->metrics);
    }
    if (owner && rows->tables->monitors)
        cb_monitor_log_read(rows->tables, rows->texts, &rows->options->counters, &rows->thread,
                            rows->last_snapshot, path_of_node, rows, rows->profile, owner);
    CbHealth *health = cb_profile_health(rows->profile);
    health->marks += rows->thread.marks;
    health->overhead_ns += rows->thread.overhead_ns + rows->thread.held_ns;
    health->mismatched_ends += rows->thread.mismatched_ends;
    for (size_t cause = 0; cause < CB_LOST_CAUSES; cause++)
        health->losses[losses[cause]] += rows->thread.lost[cause];
    for (size_t loss = 0; loss < CB_N_LOSSES; loss++)
        health->losses[loss] += rows->lost[loss];
}
