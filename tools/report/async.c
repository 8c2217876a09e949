#include "tools/report/async.h"

#include "loader/base/text.h"
#include "tools/report/grid.h"

#include <math.h>
#include <string.h>

/* As usdt/compat/events.c names them. */
#define END_ATTRIBUTE "async.end"
#define DURATION_ATTRIBUTE "event.duration.ns"

static const char *const headings[] = {"Count", "Total", "Mean", "Min", "Max"};

typedef struct {
    CbGrid *grid;
    GPtrArray *columns[G_N_ELEMENTS(headings)];
} Table;

gboolean cb_is_async_end(const CbPath *path)
{
    return path && g_strcmp0(path->attribute, END_ATTRIBUTE) == 0;
}

gboolean cb_only_times_async_events(const CbView *view, const char *attribute)
{
    if (strcmp(attribute, DURATION_ATTRIBUTE) != 0)
        return FALSE;
    const GPtrArray *nodes = view->report->tree->nodes;
    for (guint i = 0; i < nodes->len; i++) {
        const CbTreeNode *node = nodes->pdata[i];
        const CbMetrics *own = &node->figures->own;
        for (uint32_t q = 0; q < own->n_quantities && !cb_is_async_end(node->path); q++)
            if (strcmp(own->quantities[q].attribute, attribute) == 0)
                return FALSE;
    }
    return TRUE;
}

static void add_durations(GTree *events, const char *name, const CbQuantity *more)
{
    CbQuantity *all = g_tree_lookup(events, name);
    if (!all) {
        g_tree_insert(events, (gpointer)name, g_memdup2(more, sizeof *more));
        return;
    }
    all->count += more->count;
    all->sum += more->sum;
    all->min = fminl(all->min, more->min);
    all->max = fmaxl(all->max, more->max);
}

static gboolean add_line(gpointer name, gpointer durations, gpointer data)
{
    Table *table = data;
    const CbQuantity *all = durations;
    const long double times_ns[] = {all->sum, all->sum / all->count, all->min, all->max};
    cb_grid_add_row(table->grid, 1, cb_text_for_terminal(name), NULL, CB_STYLE_PLAIN);
    g_ptr_array_add(table->columns[0], cb_format_count(all->count));
    for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
        g_ptr_array_add(table->columns[i + 1],
                        cb_format_duration(cb_number_value(CB_TYPE_UINT, times_ns[i]).u));
    return FALSE;
}

static int compare_names(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

void cb_print_async_events(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GTree) events = g_tree_new_full(compare_names, NULL, NULL, g_free);
    const GPtrArray *nodes = view->report->tree->nodes;
    for (guint i = 0; i < nodes->len; i++) {
        const CbTreeNode *node = nodes->pdata[i];
        const CbMetrics *own = &node->figures->own;
        for (uint32_t q = 0; q < own->n_quantities && cb_is_async_end(node->path); q++) {
            const CbQuantity *quantity = &own->quantities[q];
            if (quantity->count > 0 && strcmp(quantity->attribute, DURATION_ATTRIBUTE) == 0)
                add_durations(events, node->path->name, quantity);
        }
    }
    if (g_tree_nnodes(events) == 0)
        return;

    g_autoptr(CbGrid) grid = cb_grid_new("Async event", options);
    Table table = {.grid = grid};
    for (size_t c = 0; c < G_N_ELEMENTS(headings); c++)
        table.columns[c] = g_ptr_array_new_with_free_func(g_free);
    g_tree_foreach(events, add_line, &table);
    cb_grid_start_columns(grid, FALSE);
    for (size_t c = 0; c < G_N_ELEMENTS(headings); c++)
        cb_grid_add_column(grid, headings[c], table.columns[c]);
    cb_grid_print(grid, out);
}
