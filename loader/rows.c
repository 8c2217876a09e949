#include "loader/rows.h"

#include "loader/filter.h"
#include "loader/outside.h"

#include <string.h>

G_STATIC_ASSERT(CB_OCTAVE_STEPS == CB_STEPS_PER_OCTAVE);

static const CbLoss losses[CB_LOST_CAUSES] = {
    [CB_LOST_BEFORE_ATTACH] = CB_LOSS_BEFORE_ATTACH,
    [CB_LOST_RING] = CB_LOSS_RING,
    [CB_LOST_CORRUPT] = CB_LOSS_CORRUPT,
    [CB_LOST_DEPTH] = CB_LOSS_DEPTH,
    [CB_LOST_PATHS] = CB_LOSS_PATHS,
    [CB_LOST_HISTOGRAM] = CB_LOSS_HISTOGRAM,
    [CB_LOST_KERNEL_EVENTS] = CB_LOSS_KERNEL_EVENTS,
};

/* Where a node's numbers go. An iteration, or a region that is left out, has no row of its own. */
typedef struct Place {
    const struct Place *parent;
    const CbName *name;
    const CbPath *path;        /* for its time and counters */
    const CbPath *visits_path; /* for its visits; NULL if it is left out */
    gboolean open;
} Place;

struct CbRows {
    CbKernel *kernel;
    CbProfile *profile;
    struct cb_thread thread; /* a copy */
    uint64_t lost[CB_N_LOSSES];
    const CbPath *origin;
    GHashTable *metrics; /* CbPath -> CbMetrics */
    GPtrArray *paths;    /* its keys, parents first */
};

static void free_metrics(gpointer metrics)
{
    cb_metrics_clear(metrics);
    g_free(metrics);
}

static void add_to(CbRows *rows, const CbPath *path, const CbMetrics *more)
{
    CbMetrics *metrics = g_hash_table_lookup(rows->metrics, path);
    if (!metrics) {
        metrics = g_new0(CbMetrics, 1);
        g_hash_table_insert(rows->metrics, (gpointer)path, metrics);
        g_ptr_array_add(rows->paths, (gpointer)path);
    }
    cb_metrics_merge(metrics, more);
    metrics->threads = 1;
}

static void read_stats(const CbKernel *kernel, const struct cb_node *node, CbStats *stats)
{
    if (!node->count)
        return;
    *stats = (CbStats){node->count, node->sum_ns, node->min_ns, node->max_ns, 0, 0, NULL};

    /* sum of squares - sum^2 / count, in integers as far as that goes. */
    const __uint128_t squares = (__uint128_t)node->squares_high << 64 | node->squares_low;
    const __uint128_t sum_squared = (__uint128_t)node->sum_ns * node->sum_ns;
    if (squares > sum_squared / node->count)
        stats->squared_deviations = (double)(squares - sum_squared / node->count) -
                                    (double)(sum_squared % node->count) / (double)node->count;

    /* A thread that runs may add to the histogram after we have copied its count. */
    uint64_t room = node->count;
    for (uint32_t at = node->octaves; at; at = kernel->octaves[at].next) {
        const struct cb_octave *octave = &kernel->octaves[at];
        const uint32_t first = ((octave->tag & ~CB_OCTAVE_FULL) - 1) * CB_OCTAVE_STEPS;
        for (uint32_t step = 0; step < CB_OCTAVE_STEPS; step++) {
            const uint64_t count = MIN(octave->counts[step], room);
            room -= count;
            if (count)
                cb_stats_add_bucket(stats, first + step, count);
        }
    }
}

static CbMetrics counters_of(const CbRows *rows, const struct cb_node *node)
{
    const uint64_t off_ns = MIN(node->blocked_ns + node->runqueue_ns, node->self_ns);
    CbMetrics metrics = {
        .self_ns = node->self_ns,
        .measured = (1U << CB_N_COUNTERS) - 1,
        .counters = {[CB_COUNTER_CPU_NS] = node->self_ns - off_ns,
                     [CB_COUNTER_BLOCKED_NS] = node->blocked_ns,
                     [CB_COUNTER_RUNQUEUE_NS] = node->runqueue_ns,
                     [CB_COUNTER_CONTEXT_SWITCHES] = node->context_switches,
                     [CB_COUNTER_PAGE_FAULTS] = node->page_faults,
                     [CB_COUNTER_USER_TICKS] = node->user_ticks,
                     [CB_COUNTER_SYSTEM_TICKS] = node->system_ticks},
    };
    if (!rows->kernel->control->has_run_delay) /* then the two cannot be told apart */
        metrics.measured &= ~(1U << CB_COUNTER_BLOCKED_NS | 1U << CB_COUNTER_RUNQUEUE_NS);
    return metrics;
}

static void add_node(CbRows *rows, const struct cb_node *node, const Place *place)
{
    const uint64_t ended = node->count + node->partial_count;
    if (!place->path || (!ended && !place->open && !node->self_ns))
        return;
    CbMetrics counters = counters_of(rows, node);
    add_to(rows, place->path, &counters);
    if (!place->visits_path)
        return;

    const enum cali_abi_kind kind = place->name ? place->name->kind : CALI_ABI_REGION;
    const uint64_t marks = 2 * node->count + node->partial_count + (place->open && !node->partial);
    CbMetrics visits = {.measured = counters.measured};
    if (rows->thread.marks)
        visits.overhead_ns =
            (uint64_t)((__uint128_t)rows->thread.overhead_ns * marks / rows->thread.marks);
    if (kind == CALI_ABI_ITERATION) {
        read_stats(rows->kernel, node, &visits.iterations);
        visits.slowest_iteration = node->slowest_iteration;
        visits.open = place->open && place->path != place->parent->path;
    } else {
        read_stats(rows->kernel, node, &visits.visits);
        visits.count = ended;
        visits.open = place->open;
    }
    add_to(rows, place->visits_path, &visits);
    cb_metrics_clear(&visits);

    if (kind == CALI_ABI_TOO_DEEP || kind == CALI_ABI_TOO_MANY_NAMES)
        rows->lost[kind == CALI_ABI_TOO_DEEP ? CB_LOSS_DEPTH : CB_LOSS_NAMES] += marks;
    if (!place->name && node->name != CB_NAME_OVERFLOW)
        rows->lost[CB_LOSS_NAME_TEXT]++;
}

static const CbPath *loop_of(const Place *iteration)
{
    for (const Place *place = iteration->parent; place; place = place->parent)
        if (place->name && place->name->kind == CALI_ABI_LOOP &&
            strcmp(place->name->text, iteration->name->text) == 0)
            return place->path;
    return NULL;
}

static void find_place(CbRows *rows, const CbRecordOptions *options, uint64_t address, Place *place)
{
    const CbName *name = place->name;
    place->path = place->parent->path;
    if (!cb_filter_keeps(options, name))
        return;
    /* A worker's iterations of another thread's loop have no loop around them, and get its name. */
    if (name && name->kind == CALI_ABI_ITERATION && (place->visits_path = loop_of(place)))
        return;
    place->path = place->visits_path = cb_profile_path(
        rows->profile, place->path, cb_name_kind(name),
        address == CB_NAME_OVERFLOW ? "(overflow: too many paths)" : cb_name_label(name));
}

CbRows *cb_rows_read(CbKernel *kernel, CbTexts *texts, const CbRecordOptions *options,
                     CbProfile *profile, const struct cb_thread *thread, uint64_t now_ns)
{
    CbRows *rows = g_aligned_alloc0(1, sizeof *rows, _Alignof(CbRows));
    *rows = (CbRows){kernel, profile, *thread,
                     .metrics = g_hash_table_new_full(NULL, NULL, NULL, free_metrics),
                     .paths = g_ptr_array_new()};
    struct cb_node top = kernel->nodes[rows->thread.top];
    if (rows->thread.state == CB_LIVE)
        cb_outside_preview(kernel, &rows->thread, &top, now_ns);

    g_autoptr(GArray) indices = g_array_new(FALSE, FALSE, sizeof(uint32_t)); /* newest first */
    for (uint32_t at = cb_state_of(&thread->nodes); at; at = kernel->nodes[at].next)
        g_array_append_val(indices, at);
    g_autofree Place *places = g_new0(Place, indices->len);
    g_autoptr(GHashTable) place_of = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < indices->len; i++)
        g_hash_table_insert(place_of, GUINT_TO_POINTER(g_array_index(indices, uint32_t, i)),
                            &places[i]);
    for (uint32_t at = rows->thread.top; at; at = kernel->nodes[at].parent)
        ((Place *)g_hash_table_lookup(place_of, GUINT_TO_POINTER(at)))->open = TRUE;

    for (guint i = indices->len; i-- > 0;) {
        const uint32_t index = g_array_index(indices, uint32_t, i);
        const struct cb_node node = index == rows->thread.top ? top : kernel->nodes[index];
        Place *place = &places[i];
        place->parent = g_hash_table_lookup(place_of, GUINT_TO_POINTER(node.parent));
        if (!place->parent)
            continue; /* the root */
        if (node.name != CB_NAME_OVERFLOW)
            place->name = cb_texts_name(texts, thread->process, node.name);
        find_place(rows, options, node.name, place);
        add_node(rows, &node, place);
        if (index == thread->origin)
            rows->origin = place->path;
    }
    return rows;
}

void cb_rows_free(CbRows *rows)
{
    g_hash_table_unref(rows->metrics);
    g_ptr_array_unref(rows->paths);
    g_aligned_free(rows);
}

gboolean cb_rows_empty(const CbRows *rows)
{
    return rows->paths->len == 0 || (rows->thread.forked && !rows->thread.marks);
}

const CbPath *cb_rows_origin(const CbRows *rows)
{
    return rows->origin;
}

void cb_rows_add(const CbRows *rows, const CbThread *owner)
{
    for (guint i = 0; owner && i < rows->paths->len; i++) {
        const CbPath *path = rows->paths->pdata[i];
        cb_metrics_merge(cb_profile_row(rows->profile, owner, path),
                         g_hash_table_lookup(rows->metrics, path));
    }
    CbHealth *health = cb_profile_health(rows->profile);
    health->marks += rows->thread.marks;
    health->overhead_ns += rows->thread.overhead_ns;
    health->mismatched_ends += rows->thread.mismatched_ends;
    for (size_t cause = 0; cause < CB_LOST_CAUSES; cause++)
        health->losses[losses[cause]] += rows->thread.lost[cause];
    for (size_t loss = 0; loss < CB_N_LOSSES; loss++)
        health->losses[loss] += rows->lost[loss];
}
