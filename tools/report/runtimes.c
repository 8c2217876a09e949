/* The time in MPI by rank, function and calling region, and OpenMP's parallel regions. */
#include "loader/base/keys.h"
#include "loader/base/text.h"
#include "tools/analysis/efficiency.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"

#include <inttypes.h>
#include <string.h>

#define FUNCTIONS_IN_OVERVIEW 8
#define FUNCTIONS 20
#define SITES_OF_FUNCTION 5
#define RANKS 8

#define TIME "count,self=Time,self_percent=%,mpi.wait.ns=Waiting"
#define TRAFFIC "mpi.messages.sent,mpi.bytes.sent,mpi.messages.received,mpi.bytes.received"

static const CbGridLayout overview_layouts[] = {
    {TIME "," TRAFFIC, 24, FALSE},
    {TIME ",mpi.bytes.sent,mpi.bytes.received", 16, FALSE},
    {TIME, 0, TRUE},
};

static const CbGridLayout time_layouts[] = {
    {TIME ",mean,max,rank_min,rank_max", 40, FALSE},
    {TIME ",mean,max", 24, FALSE},
    {TIME, 0, TRUE},
};

static const CbGridLayout traffic_layouts[] = {
    {TRAFFIC ",message_bytes", 24, FALSE},
    {"mpi.bytes.sent,mpi.bytes.received,message_bytes", 0, TRUE},
};

gboolean cb_column_is_of_runtime(const CbColumn *column)
{
    const CbMetric *metric = cb_metric_find(column->name);
    return metric &&
           (g_strcmp0(metric->source, "mpi") == 0 || g_strcmp0(metric->source, "openmp") == 0);
}

/* ---- MPI functions, and the regions that call them ---- */

/* A function or one of its sites. */
typedef struct {
    const CbPath *path;
    CbFigures sum;
    guint n_nodes;
    GPtrArray *sites;
} MpiCalls;

static void free_calls(gpointer data)
{
    MpiCalls *calls = data;
    cb_metrics_clear(&calls->sum.own);
    g_ptr_array_unref(calls->sites);
    g_free(calls);
}

static MpiCalls *add_node(GPtrArray *list, GHashTable *found, const CbPath *path,
                          const CbTreeNode *node, uint64_t total_ns)
{
    MpiCalls *calls = g_hash_table_lookup(found, path);
    if (!calls) {
        calls = g_new(MpiCalls, 1);
        *calls = (MpiCalls){path, .sum.total_ns = cb_path_is_mpi_setup(path) ? 0 : total_ns,
                            .sites = g_ptr_array_new_with_free_func(free_calls)};
        g_hash_table_insert(found, (gpointer)path, calls);
        g_ptr_array_add(list, calls);
    }
    cb_metrics_merge(&calls->sum.own, &node->figures->own);
    /* The ranks' least and most of two nodes do not add up. */
    calls->sum.ranks = calls->n_nodes++ == 0 ? node->figures->ranks : (CbRankSpread){0};
    return calls;
}

/* MPI_Init is often the longest, and is never what to mend. */
static int longest_first(gconstpointer left, gconstpointer right)
{
    const MpiCalls *a = *(MpiCalls *const *)left, *b = *(MpiCalls *const *)right;
    int order = CB_COMPARE(cb_path_is_mpi_setup(a->path), cb_path_is_mpi_setup(b->path));
    order = order ? order : CB_COMPARE(b->sum.own.self_ns, a->sum.own.self_ns);
    return order ? order : strcmp(a->path->name, b->path->name);
}

/* Whatever the view hides or flattens. The caller frees the array. */
static GPtrArray *list_functions(const CbView *view, const CbSection *section)
{
    GPtrArray *functions = g_ptr_array_new_with_free_func(free_calls);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    const CbTreeNode *top = section->node;
    const gboolean has_whole = (top->figures->efficiency.known & 1U << CB_SHARE_MPI) != 0;
    const uint64_t total_ns = has_whole ? top->figures->usage.elapsed_ns : 0;
    for (const CbTreeNode *node = top; node; node = cb_tree_next(node, top)) {
        if (node->level != CB_LEVEL_REGION || !cb_path_is_mpi(node->path))
            continue;
        const CbPath *name = cb_report_name(view->report, node->path);
        MpiCalls *function = add_node(functions, by_name, name, node, total_ns);
        add_node(function->sites, by_path, node->path, node, total_ns);
    }
    g_ptr_array_sort(functions, longest_first);
    for (guint i = 0; i < functions->len; i++)
        g_ptr_array_sort(((MpiCalls *)functions->pdata[i])->sites, longest_first);
    return functions;
}

typedef struct {
    guint n_functions, n_sites;
    gboolean of_traffic;
    CbFigureTable table;
    GPtrArray *rests; /* MpiCalls */
} CallTable;

static void add_calls(CallTable *table, const GPtrArray *list, uint32_t depth)
{
    MpiCalls *rest = NULL;
    for (guint i = 0, n_shown = 0; i < list->len; i++) {
        const MpiCalls *calls = list->pdata[i];
        uint64_t size = 0;
        if (table->of_traffic &&
            !cb_column_get(cb_column_find("message_bytes"), &calls->sum, &size))
            continue;
        if (n_shown++ >= (depth == 1 ? table->n_functions : table->n_sites) &&
            (rest || i + 1 < list->len)) {
            if (!rest) {
                rest = g_new(MpiCalls, 1);
                *rest = (MpiCalls){.sum.total_ns = calls->sum.total_ns, .sites = g_ptr_array_new()};
                g_ptr_array_add(table->rests, rest);
            }
            if (depth > 1 || !cb_path_is_mpi_setup(calls->path)) {
                cb_metrics_merge(&rest->sum.own, &calls->sum.own);
                rest->n_nodes++;
            }
            continue;
        }
        cb_figure_table_add(&table->table, depth,
                            cb_path_label(depth == 1 ? calls->path : calls->path->parent, TRUE),
                            NULL, &calls->sum);
        if (depth == 1 && table->n_sites > 0 &&
            (calls->sites->len > 1 || ((const MpiCalls *)calls->sites->pdata[0])->path->parent))
            add_calls(table, calls->sites, 2);
    }
    if (rest && rest->n_nodes > 0)
        cb_figure_table_add(&table->table, depth, g_strdup_printf("(%u more)", rest->n_nodes), NULL,
                            &rest->sum);
}

static void print_calls(const CbView *view, const CbFormatOptions *options, CallTable table,
                        const CbGridLayout *layouts, FILE *out)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) rests = g_ptr_array_new_with_free_func(free_calls);
    table.rests = rests;
    table.table = cb_figure_table_new(table.n_sites ? "Call and region" : "MPI call", options);
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        g_ptr_array_add(lists, list_functions(view, section));
        if (section->title)
            cb_grid_add_title(table.table.grid, g_strdup(section->title));
        add_calls(&table, lists->pdata[s], 1);
    }
    cb_figure_table_finish(&table.table, layouts, out);
}

/* ---- The job and its ranks ---- */

static void print_share(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    const CbFigures *job = view->report->tree->root->figures;
    if (!(job->efficiency.known & 1U << CB_SHARE_MPI))
        return;
    g_autofree char *mpi = cb_format_value(CB_UNIT_NS, job->usage.mpi_ns);
    g_autofree char *all = cb_format_duration(job->usage.elapsed_ns);
    g_autofree char *share = cb_format_share(job->usage.mpi_ns, job->usage.elapsed_ns);
    g_autofree char *ranks = cb_report_n_ranks(view->report)
                                 ? cb_format_count_of(job->usage.n_ranks, "rank", "ranks")
                                 : g_strdup("the program");
    cb_print_paragraph(CB_STYLE_PLAIN, options, out,
                       "MPI took %s, which is %s%% of the %s that %s ran, without MPI_Init and "
                       "MPI_Finalize.",
                       mpi, share, all, ranks);
}

static int least_mpi_first(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbRankMpi *)left)->mpi_ns, ((const CbRankMpi *)right)->mpi_ns);
}

/* Of many, the two ends. */
static void print_ranks(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    static const CbGridLayout layout = {"elapsed,mpi_ns,mpi_percent", 0, FALSE};
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, g_array_get_element_size(view->rank_mpi));
    g_array_append_vals(ranks, view->rank_mpi->data, view->rank_mpi->len);
    const CbFigures *job = view->report->tree->root->figures;
    const guint top = options->top ? options->top : RANKS;
    if (ranks->len < 2 || !(job->efficiency.known & 1U << CB_SHARE_MPI))
        return;
    if (ranks->len > top)
        g_array_sort(ranks, least_mpi_first);
    const guint n_shown = MIN(ranks->len, top), n_first = (n_shown + 1) / 2;
    g_autofree CbFigures *rows = g_new0(CbFigures, n_shown + 1);
    CbFigureTable table = cb_figure_table_new("Rank", options);
    for (guint i = 0; i < n_shown; i++) {
        const CbRankMpi *rank =
            &g_array_index(ranks, CbRankMpi, i < n_first ? i : ranks->len - n_shown + i);
        if (i == n_first && job->usage.n_ranks > n_shown) {
            g_autofree char *n_more = cb_format_count(job->usage.n_ranks - n_shown);
            cb_figure_table_add(&table, 1, g_strdup_printf("(%s more)", n_more), NULL,
                                &rows[n_shown]);
        }
        rows[i].efficiency.known = 1U << CB_SHARE_MPI;
        rows[i].usage = (CbTimeUsage){.n_ranks = 1,
                                      .elapsed_ns = rank->elapsed_ns,
                                      .max_elapsed_ns = rank->elapsed_ns,
                                      .mpi_ns = rank->mpi_ns};
        cb_figure_table_add(&table, 1, g_strdup_printf("%" PRId64, rank->rank), NULL, &rows[i]);
    }
    cb_figure_table_finish(&table, &layout, out);
}

static gboolean has_waits(const CbView *view)
{
    uint64_t wait_ns = 0;
    return cb_counters_get(&view->whole.own.counters, CB_ATTRIBUTE(MPI_WAIT_NS), &wait_ns);
}

#define WAITING_LEGEND                                                                             \
    "Waiting is the part of a call spent on a late rank, and ~ marks it as an estimate."

void cb_print_mpi(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    CallTable table = {.n_functions = options->top ? options->top : FUNCTIONS,
                       .n_sites = options->top ? options->top : SITES_OF_FUNCTION};
    print_share(view, options, out);
    print_ranks(view, options, out);
    print_calls(view, options, table, time_layouts, out);
    table.of_traffic = TRUE;
    print_calls(view, options, table, traffic_layouts, out);
    cb_print_paragraph(CB_STYLE_FAINT, options, out,
                       "Calls, times and bytes are summed over the ranks. A collective has bytes "
                       "but no messages, and its size is that of a call.%s",
                       has_waits(view) ? " " WAITING_LEGEND : "");
}

/* ---- OpenMP ---- */

#define WORK "count,inclusive,omp.threads,omp.work.ns,omp.imbalance.ns,omp.barrier.ns"

static const CbGridLayout region_layouts[] = {
    {WORK ",omp.critical.ns,omp.lock.ns,omp.taskwait.ns", 40, FALSE},
    {WORK, 24, FALSE},
    {WORK, 0, TRUE},
};

void cb_print_parallel_regions(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    CbFigureTable table = cb_figure_table_new("Parallel region", options);
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        if (section->title)
            cb_grid_add_title(table.grid, g_strdup(section->title));
        for (guint i = 0; i < section->lines->len; i++) {
            const CbTreeNode *line = section->lines->pdata[i];
            if (cb_path_is_openmp_parallel(line->path))
                cb_figure_table_add(&table, 1, cb_path_label(line->path, TRUE),
                                    cb_format_values_tag(cb_line_values(line)), line->figures);
        }
    }
    const gboolean has_any = table.rows->len > 0;
    cb_figure_table_finish(&table, region_layouts, out);
    if (has_any)
        cb_print_paragraph(CB_STYLE_FAINT, options, out,
                           "Work and waits are summed over the threads, and all times over any "
                           "ranks. Imbalance is the time that an even split would save.");
}

void cb_print_runtimes(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    const CbTeams *teams = view->report->teams;
    if (teams->has_mpi) {
        print_share(view, options, out);
        print_calls(view, options, (CallTable){.n_functions = FUNCTIONS_IN_OVERVIEW},
                    overview_layouts, out);
        cb_print_paragraph(CB_STYLE_FAINT, options, out,
                           "%s`cali-bpf report --mpi` has the calls by region, and --efficiency "
                           "tells who made whom wait.",
                           has_waits(view) ? WAITING_LEGEND " " : "");
    }
    cb_print_parallel_regions(view, options, out);
}
