/* Named counters for people: the totals, each region's, and the system calls. */
#include "loader/base/memory.h"
#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/report/grid.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"
#include "tools/report/parts.h"

#include <string.h>

#define ENOUGH_FOR_NAMES 24
#define CALLS_OF_RUN 20
#define CALLS_OF_REGION 5

typedef struct {
    const CbView *view;
    const CbFormatOptions *options;
    FILE *out;
    CbTildes tildes;
} CounterPage;

static void add_title(CbGrid *grid, const CbSection *section)
{
    if (section->title)
        cb_grid_add_title(grid, g_strdup(section->title));
}

static char *format_estimated(const CbColumn *column, const CbFigures *figures)
{
    uint64_t value = 0, part = 0;
    if (!g_str_has_prefix(column->name, CB_ATTRIBUTE(EVENTS)) ||
        !cb_counter_is_estimate(column, figures))
        return g_strdup("");
    g_autofree char *name = g_strconcat(CB_ATTRIBUTE(ESTIMATED_EVENTS),
                                        column->name + strlen(CB_ATTRIBUTE(EVENTS)), NULL);
    cb_column_get(column, figures, &value);
    cb_counters_get(&figures->own.counters, name, &part);
    return cb_format_share(part, value);
}

static void print_totals(CounterPage *page, const GPtrArray *columns)
{
    const CbFigures *whole = &page->view->whole;
    g_autoptr(CbGrid) grid = cb_grid_new("Counter", page->options);
    GPtrArray *totals = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *estimated = g_ptr_array_new_with_free_func(g_free);
    for (guint c = 0; c < columns->len; c++) {
        const CbColumn *column = columns->pdata[c];
        cb_grid_add_row(grid, 1, g_strdup(column->heading), NULL, CB_STYLE_PLAIN);
        g_ptr_array_add(totals, cb_format_cell(column, whole, &page->tildes));
        g_ptr_array_add(estimated, format_estimated(column, whole));
    }
    g_autoptr(GPtrArray) missing = cb_coverage_missing(page->view->report->coverage);
    for (guint i = 0; i < missing->len; i++) {
        cb_grid_add_row(grid, 1, cb_text_for_terminal(missing->pdata[i]), NULL, CB_STYLE_FAINT);
        g_ptr_array_add(totals, g_strdup("missing"));
        g_ptr_array_add(estimated, g_strdup(""));
    }
    cb_grid_start_columns(grid, FALSE);
    cb_grid_add_column(grid, "Total", totals);
    cb_grid_add_column(grid, "Estimated%", estimated);
    cb_grid_print(grid, page->out);
}

/* Gives the rows' figures. The caller frees the array. */
static GPtrArray *add_regions(const CounterPage *page, CbGrid *grid, gboolean as_tree)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint s = 0; s < page->view->sections->len; s++) {
        CbSection *section = page->view->sections->pdata[s];
        add_title(grid, section);
        for (guint i = 0; i < section->lines->len; i++) {
            CbTreeNode *line = section->lines->pdata[i];
            if (cb_line_is_only_series(line))
                continue;
            cb_grid_add_row(
                grid, as_tree ? line->path->depth : 1, cb_path_label(line->path, !as_tree),
                as_tree && line->path->parent ? NULL : cb_format_values_tag(cb_line_values(line)),
                CB_STYLE_PLAIN);
            g_ptr_array_add(rows, line->figures);
        }
        if (section->outside.own.counters.n > 0) {
            cb_grid_add_row(grid, 1, cb_path_label(NULL, FALSE), NULL, CB_STYLE_FAINT);
            g_ptr_array_add(rows, &section->outside);
        }
    }
    return rows;
}

static void add_column(CounterPage *page, CbGrid *grid, const CbColumn *column,
                       const GPtrArray *rows)
{
    GPtrArray *cells = g_ptr_array_new_full(rows->len, g_free);
    for (guint i = 0; i < rows->len; i++) {
        const CbFigures *figures = rows->pdata[i];
        g_ptr_array_add(cells, column->get
                                   ? cb_format_cell(column, figures, &page->tildes)
                                   : cb_file_column_text(&figures->own, column->name, TRUE));
    }
    cb_grid_add_column(grid, column->heading, cells);
}

/* As many tables as it takes to fit the width. */
static void print_regions(CounterPage *page, const GPtrArray *columns, gboolean as_tree)
{
    g_autoptr(CbGrid) grid = cb_grid_new(as_tree ? "Region" : "Path", page->options);
    g_autoptr(GPtrArray) rows = add_regions(page, grid, as_tree);
    for (guint first = 0, end = 0; first < columns->len; first = end) {
        cb_grid_start_columns(grid, FALSE);
        do
            add_column(page, grid, columns->pdata[end], rows);
        while ((cb_grid_fits(grid, ENOUGH_FOR_NAMES) || end == first) && ++end < columns->len);
        if (end < columns->len) {
            cb_grid_start_columns(grid, FALSE);
            for (guint c = first; c < end; c++)
                add_column(page, grid, columns->pdata[c], rows);
        }
        cb_grid_print(grid, page->out);
    }
}

/* They are no integers, so they go as columns with no `get`. */
static void print_file_columns(CounterPage *page, gboolean as_tree)
{
    const GPtrArray *names = page->view->file_columns;
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) headings = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        char *heading = cb_text_for_terminal(cb_file_column_title(names->pdata[i]));
        if (g_str_has_suffix(heading, CB_IN_SECONDS))
            heading[strlen(heading) - strlen(CB_IN_SECONDS)] = '\0';
        g_ptr_array_add(headings, heading);
        const CbColumn column = {names->pdata[i], .heading = heading};
        g_ptr_array_add(columns, cb_memdup(&column, sizeof column));
    }
    if (columns->len > 0)
        print_regions(page, columns, as_tree);
}

typedef struct {
    CbGrid *grid;
    GPtrArray *counts, *times, *means;
} CallTable;

static void add_call(CallTable *table, uint32_t depth, char *label, char *tag, CbSyscall call)
{
    cb_grid_add_row(table->grid, depth, label, tag, CB_STYLE_PLAIN);
    g_ptr_array_add(table->counts, cb_format_count(call.count));
    g_ptr_array_add(table->times, call.timed ? cb_format_value(CB_UNIT_NS, call.time_ns) : NULL);
    g_ptr_array_add(table->means, call.timed && call.count > 0
                                      ? cb_format_value(CB_UNIT_NS, call.time_ns / call.count)
                                      : NULL);
}

static CbSyscall sum_from(const GArray *calls, guint first)
{
    CbSyscall sum = {0};
    for (guint i = first; i < calls->len; i++) {
        const CbSyscall *call = &g_array_index(calls, CbSyscall, i);
        sum.count += call->count;
        sum.time_ns += call->time_ns;
        sum.timed |= call->timed;
    }
    return sum;
}

static void add_calls(CallTable *table, const char *label, const CbGroup *values,
                      const CbFigures *figures, guint top)
{
    g_autoptr(GArray) calls = cb_syscalls_list(&figures->own.counters);
    if (calls->len == 0)
        return;
    add_call(table, 1, g_strdup(label), cb_format_values_tag(values), sum_from(calls, 0));
    for (guint i = 0; i < MIN(calls->len, top); i++) {
        const CbSyscall call = g_array_index(calls, CbSyscall, i);
        add_call(table, 2, cb_text_for_terminal(call.name), NULL, call);
    }
    if (calls->len > top)
        add_call(table, 2, g_strdup_printf("(%u more)", calls->len - top), NULL,
                 sum_from(calls, top));
}

static void print_syscalls(const CounterPage *page, gboolean by_region)
{
    const guint top = page->options->top;
    g_autoptr(CbGrid) grid = cb_grid_new("System call", page->options);
    CallTable table = {grid, g_ptr_array_new_with_free_func(g_free),
                       g_ptr_array_new_with_free_func(g_free),
                       g_ptr_array_new_with_free_func(g_free)};
    add_calls(&table, "(whole run)", NULL, &page->view->whole, top ? top : CALLS_OF_RUN);
    for (guint s = 0; by_region && s < page->view->sections->len; s++) {
        const CbSection *section = page->view->sections->pdata[s];
        add_title(grid, section);
        for (guint i = 0; i < section->lines->len; i++) {
            const CbTreeNode *line = section->lines->pdata[i];
            g_autofree char *label = cb_path_label(line->path, TRUE);
            add_calls(&table, label, cb_line_values(line), line->figures,
                      top ? top : CALLS_OF_REGION);
        }
        add_calls(&table, CB_OUTSIDE_LABEL, NULL, &section->outside, top ? top : CALLS_OF_REGION);
    }
    cb_grid_start_columns(grid, FALSE);
    cb_grid_add_column(grid, "Calls", table.counts);
    cb_grid_add_column(grid, "Time", table.times);
    cb_grid_add_column(grid, "Mean", table.means);
    cb_grid_print(grid, page->out);
}

void cb_print_counters(const CbView *view, const CbFormatOptions *options, gboolean as_tree,
                       FILE *out)
{
    CounterPage page = {.view = view, .options = options, .out = out};
    g_autoptr(GPtrArray) columns = cb_counter_columns(&view->whole, CB_DETAIL_MAIN);
    for (guint c = columns->len; options->subject != CB_SHOW_COUNTERS && c-- > 0;)
        if (cb_column_is_of_runtime(columns->pdata[c]))
            g_ptr_array_remove_index(columns, c);
    print_file_columns(&page, as_tree);
    print_totals(&page, columns);
    if (columns->len == 0)
        return;

    const gboolean by_region = view->has_regions || view->has_titles;
    if (options->subject == CB_SHOW_COUNTERS && view->has_regions) {
        g_ptr_array_insert(columns, 0, (gpointer)cb_column_find("count"));
        g_ptr_array_insert(columns, 1, (gpointer)cb_column_find("self"));
    }
    if (options->io_rates) {
        g_ptr_array_add(columns, (gpointer)cb_column_find("read_rate"));
        g_ptr_array_add(columns, (gpointer)cb_column_find("write_rate"));
    }
    if (by_region)
        print_regions(&page, columns, as_tree);
    print_syscalls(&page, by_region);

    g_autofree char *legend =
        g_strconcat(view->has_regions ? "A region's counters leave out the regions below it. " : "",
                    page.tildes.has_inferred ? CB_INFERRED_LEGEND " " : "",
                    page.tildes.has_estimate ? CB_ESTIMATE_LEGEND : "", NULL);
    if (*legend) {
        fputc('\n', out);
        cb_print_text(g_strchomp(legend), 0, CB_STYLE_FAINT, options, out);
    }
}
