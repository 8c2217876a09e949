/* A report for people, as a tree or a table. */
#include "loader/base/text.h"
#include "loader/base/memory.h"
#include "tools/analysis/attributes.h"
#include "tools/report/grid.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"
#include "tools/report/parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MAX_VALUE_COLUMNS 32
#define HOT_PERCENT 10 /* of self time */

static const CbGridLayout region_layouts[] = {
    {"count,inclusive,percent,self,cpu,blocked,runqueue,switches,faults,mean,p99", 50, FALSE},
    {"count,inclusive,percent,self,cpu,blocked,runqueue,mean", 50, FALSE},
    {"count,inclusive,percent,self,cpu,wait", 40, FALSE},
    {"count,inclusive,percent,self,cpu_percent", 30, FALSE},
    {"count,inclusive,percent,self,cpu_percent", 18, TRUE},
    {"count,inclusive,percent,self", 16, TRUE},
    {"count,inclusive,percent", 0, TRUE},
};

static const CbGridLayout rank_layouts[] = {
    {"count,inclusive,percent,self,cpu,wait,balance", 50, FALSE},
    {"count,inclusive,percent,self,balance", 30, FALSE},
    {"count,percent,self,rank_min,rank_mean,rank_max,slowest_rank", 24, FALSE},
    {"count,percent,rank_min,rank_mean,rank_max,slowest_rank", 18, TRUE},
    {"percent,rank_min,rank_mean,rank_max,slowest_rank", 16, TRUE},
    {"rank_mean,rank_max,slowest_rank", 0, TRUE},
};

typedef struct {
    const CbView *view;
    const CbFormatOptions *options;
    FILE *out;
    gboolean as_tree;
    GStringChunk *headings;
    /* What the legend has to explain. */
    const char *cpu_legend;
    gboolean has_ranks;
    gboolean has_open;
    CbTildes tildes;
} Page;

/* ---- The header ---- */

static void print_title(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    const char *command = cb_report_text(report, "command");
    const char *caliper = cb_report_text(report, "cali.caliper.version");
    g_autoptr(GString) title = g_string_new(NULL);
    if (report->files->len > 1)
        g_string_printf(title, "%u recordings%s", report->files->len, command ? " of " : "");
    if (command)
        g_string_append(title, command);
    else if (report->files->len == 1)
        g_string_append(title, strcmp(report->files->pdata[0], "-") == 0 ? "standard input"
                                                                         : report->files->pdata[0]);
    if (!command && caliper)
        g_string_append_printf(title, " (Caliper %s)", caliper);

    g_autofree char *safe = cb_text_for_terminal(title->str);
    g_autofree char *fitted = cb_text_shorten(safe, options->width ? options->width : SIZE_MAX);
    cb_print_text(fitted, 0, CB_STYLE_TITLE, options, out);
}

static void add_count(GPtrArray *facts, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        g_ptr_array_add(facts, cb_format_count_of(count, one, many));
}

static void print_facts(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func(g_free);
    const CbMeta *duration = cb_report_meta(report, "duration_ns");
    if (duration && !duration->text) {
        g_autofree char *elapsed = cb_format_duration(duration->number);
        const gboolean several = cb_intervals_n_recordings(report->intervals) > 1;
        g_ptr_array_add(facts,
                        g_strconcat(elapsed, " elapsed", several ? " (the longest)" : "", NULL));
    }
    const uint64_t size = cb_profile_number(report->summary, "world_size");
    g_autoptr(GList) ranks = g_hash_table_get_keys(report->ranks);
    if (cb_report_n_ranks(report) == 1 && ranks && size > 1)
        g_ptr_array_add(facts, g_strdup_printf("rank %" PRId64 " of %" PRIu64,
                                               *(const int64_t *)ranks->data, size));
    else
        add_count(facts, cb_report_n_ranks(report), "rank", "ranks");
    if (report->n_processes > 1)
        add_count(facts, report->n_processes, "process", "processes");
    add_count(facts, report->n_threads, "thread", "threads");
    if (cb_report_text(report, "host"))
        g_ptr_array_add(facts, g_strconcat("on ", cb_report_text(report, "host"), NULL));
    if (cb_report_text(report, "start"))
        g_ptr_array_add(facts, g_strconcat("from ", cb_report_text(report, "start"), NULL));
    if (facts->len == 0)
        return;

    g_ptr_array_add(facts, NULL);
    g_autofree char *joined = g_strjoinv(", ", (char **)facts->pdata);
    g_autofree char *safe = cb_text_for_terminal(joined);
    cb_print_text(safe, 0, CB_STYLE_PLAIN, options, out);
}

/* Adiak's may be many, and some list every library or host. */
#define MAX_GLOBALS_SHOWN 32
#define MAX_GLOBAL_WIDTH 60

static void print_globals(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GPtrArray) globals = cb_report_globals(report);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < MIN(globals->len, MAX_GLOBALS_SHOWN); i++) {
        const CbGlobal *global = globals->pdata[i];
        g_autofree char *value = cb_value_to_text(global->type, global->value);
        g_autofree char *whole = cb_text_for_terminal(value);
        g_autofree char *shown = cb_text_shorten(whole, MAX_GLOBAL_WIDTH);
        g_string_append_printf(line, "%s%s=%s", i > 0 ? ", " : "", global->attribute, shown);
    }
    if (globals->len > MAX_GLOBALS_SHOWN)
        g_string_append_printf(line, ", and %u more that `cali-bpf query -G -e` shows",
                               globals->len - MAX_GLOBALS_SHOWN);
    g_autofree char *safe = cb_text_for_terminal(line->str);
    if (*safe)
        cb_print_text(safe, 0, CB_STYLE_PLAIN, options, out);
}

void cb_print_header(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    const CbReport *report = view->report;
    print_title(report, options, out);
    print_facts(report, options, out);
    print_globals(report, options, out);
    if (view->total_ns == 0 || options->loop_summary || options->loop_series ||
        options->subject != CB_SHOW_REGIONS)
        return;

    g_autofree char *total = cb_format_duration(view->total_ns);
    const char *summed = report->n_threads == 1          ? ""
                         : report->n_threads > 1         ? ", summed over threads"
                         : cb_report_n_ranks(report) > 1 ? ", summed over ranks"
                                                         : ", summed over any threads";
    g_autofree char *sentence = g_strdup_printf("100%% = %s in regions%s", total, summed);
    cb_print_text(sentence, 0, CB_STYLE_PLAIN, options, out);
}

/* ---- Async events, by name over all threads and paths ---- */

/* As usdt/compat/events.c names them. */
#define END_ATTRIBUTE "async.end"
#define DURATION_ATTRIBUTE "event.duration.ns"

static const char *const async_headings[] = {"Count", "Total", "Mean", "Min", "Max"};

typedef struct {
    CbGrid *grid;
    GPtrArray *columns[G_N_ELEMENTS(async_headings)];
} AsyncTable;

/* Such a path is no region, but the moment at which an event ended. */
static gboolean is_async_end(const CbPath *path)
{
    return path && g_strcmp0(path->attribute, END_ATTRIBUTE) == 0;
}

/* Whether all values of this attribute are durations that the table of events shows. */
static gboolean only_times_async_events(const CbView *view, const char *attribute)
{
    if (strcmp(attribute, DURATION_ATTRIBUTE) != 0)
        return FALSE;
    const GPtrArray *nodes = view->report->tree->nodes;
    for (guint i = 0; i < nodes->len; i++) {
        const CbTreeNode *node = nodes->pdata[i];
        const CbMetrics *own = &node->figures->own;
        for (uint32_t q = 0; q < own->n_quantities && !is_async_end(node->path); q++)
            if (strcmp(own->quantities[q].attribute, attribute) == 0)
                return FALSE;
    }
    return TRUE;
}

static void add_durations(GTree *events, const char *name, const CbQuantity *more)
{
    CbQuantity *all = g_tree_lookup(events, name);
    if (!all) {
        g_tree_insert(events, (gpointer)name, cb_memdup(more, sizeof *more));
        return;
    }
    all->count += more->count;
    all->sum += more->sum;
    all->min = fminl(all->min, more->min);
    all->max = fmaxl(all->max, more->max);
}

static gboolean add_async_row(gpointer name, gpointer durations, gpointer data)
{
    AsyncTable *table = data;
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

static void print_async_events(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GTree) events = g_tree_new_full(compare_names, NULL, NULL, g_free);
    const GPtrArray *nodes = view->report->tree->nodes;
    for (guint i = 0; i < nodes->len; i++) {
        const CbTreeNode *node = nodes->pdata[i];
        const CbMetrics *own = &node->figures->own;
        for (uint32_t q = 0; q < own->n_quantities && is_async_end(node->path); q++) {
            const CbQuantity *quantity = &own->quantities[q];
            if (quantity->count > 0 && strcmp(quantity->attribute, DURATION_ATTRIBUTE) == 0)
                add_durations(events, node->path->name, quantity);
        }
    }
    if (g_tree_nnodes(events) == 0)
        return;

    g_autoptr(CbGrid) grid = cb_grid_new("Async event", options);
    AsyncTable table = {.grid = grid};
    for (size_t c = 0; c < G_N_ELEMENTS(async_headings); c++)
        table.columns[c] = g_ptr_array_new_with_free_func(g_free);
    g_tree_foreach(events, add_async_row, &table);
    cb_grid_start_columns(grid, FALSE);
    for (size_t c = 0; c < G_N_ELEMENTS(async_headings); c++)
        cb_grid_add_column(grid, async_headings[c], table.columns[c]);
    cb_grid_print(grid, out);
}

/* ---- Regions ---- */

/* In a tree, the threads are told where their number changes. */
static char *make_tag(Page *page, const CbTreeNode *line)
{
    if (is_async_end(line->path))
        return g_strdup("(event's end)");
    const CbMetrics *own = &line->figures->own;
    uint64_t expected =
        page->as_tree && line->path->parent ? line->parent->figures->own.threads : 1;
    gboolean tell_threads = !(own->unknown & CB_UNKNOWN_THREADS) && own->threads > 0 &&
                            own->threads != MAX(expected, 1);
    page->has_open |= own->open > 0;

    g_autofree char *threads =
        tell_threads ? cb_format_count_of(own->threads, "thread", "threads") : NULL;
    g_autofree char *open = NULL;
    if (own->open > 0 && own->open == (tell_threads ? own->threads : 1))
        open = g_strdup("open");
    else if (own->open > 0)
        open = cb_format_count_of(own->open, "open", "open");
    if (!threads && !open)
        return NULL;
    return g_strdup_printf("(%s%s%s)", threads ? threads : "", threads && open ? ", " : "",
                           open ? open : "");
}

static CbStyle choose_style(const CbFigures *figures)
{
    if (figures->total_ns > 0 && figures->own.self_ns >= figures->total_ns / 100 * HOT_PERCENT)
        return CB_STYLE_HOT;
    return figures->inclusive.time_ns < figures->total_ns / 1000 ? CB_STYLE_FAINT : CB_STYLE_PLAIN;
}

static const char *make_heading(Page *page, const char *prefix, const char *attribute)
{
    g_autofree char *name =
        prefix ? g_strconcat(prefix, "#", attribute, NULL) : g_strdup(attribute);
    g_autofree char *safe = cb_text_for_terminal(name);
    return g_string_chunk_insert_const(page->headings, safe);
}

static char *format_group_value(const Page *page, const CbGroup *value)
{
    g_autofree char *text = cb_value_to_text(value->type, value->value);
    g_autofree char *safe = cb_text_for_terminal(*text ? text : "\"\"");
    return cb_text_shorten(safe, page->options->width ? MAX_VALUE_COLUMNS : SIZE_MAX);
}

static void add_attribute_columns(Page *page, CbGrid *grid, const GPtrArray *lines)
{
    for (guint a = 0; a < page->view->attributes->len; a++) {
        const char *attribute = page->view->attributes->pdata[a];
        GPtrArray *cells = g_ptr_array_new_full(lines->len, g_free);
        for (guint i = 0; i < lines->len; i++) {
            const CbGroup *value = cb_group_find(cb_line_values(lines->pdata[i]), attribute);
            g_ptr_array_add(cells, value ? format_group_value(page, value) : NULL);
        }
        cb_grid_add_column(grid, make_heading(page, NULL, attribute), cells);
    }
}

/* Where room is tight, only the sums. Async events have a table of their own. */
static void add_quantity_columns(Page *page, CbGrid *grid, gboolean tight, const GPtrArray *lines)
{
    for (guint q = 0; q < page->view->quantities->len; q++) {
        const char *attribute = page->view->quantities->pdata[q];
        if (only_times_async_events(page->view, attribute))
            continue;
        for (int c = 0; c < (tight ? 1 : CB_N_QUANTITY_COLUMNS); c++) {
            GPtrArray *cells = g_ptr_array_new_full(lines->len, g_free);
            for (guint i = 0; i < lines->len; i++) {
                const CbTreeNode *line = lines->pdata[i];
                g_ptr_array_add(cells, cb_quantity_text(&line->figures->own, attribute, c, TRUE));
            }
            cb_grid_add_column(grid, make_heading(page, cb_quantity_columns[c], attribute), cells);
        }
    }
}

static void add_region_columns(Page *page, CbGrid *grid, const GPtrArray *columns, gboolean tight,
                               const GPtrArray *lines)
{
    cb_grid_start_columns(grid, tight);
    add_attribute_columns(page, grid, lines);
    page->cpu_legend = NULL;
    for (guint c = 0; c < columns->len; c++) {
        const CbColumn *column = columns->pdata[c];
        GPtrArray *cells = g_ptr_array_new_full(lines->len, g_free);
        for (guint i = 0; i < lines->len; i++) {
            const CbTreeNode *line = lines->pdata[i];
            char *cell = cb_format_cell(column, line->figures, &page->tildes);
            page->has_ranks |= cell && column->flags & CB_COLUMN_OF_RANKS;
            if (cell && strcmp(column->name, "cpu_ns") == 0)
                page->cpu_legend = "CPU and waiting are parts of self time.";
            else if (cell && strcmp(column->name, "cpu_percent") == 0)
                page->cpu_legend = "CPU% is of self time; the rest of it is waiting.";
            /* A column that was asked for stays, to show that it was not measured. */
            g_ptr_array_add(cells, !cell && page->options->columns ? g_strdup("-") : cell);
        }
        gboolean abbreviate = tight && strcmp(column->name, "inclusive_ns") == 0;
        cb_grid_add_column(grid, abbreviate ? "Incl." : column->heading, cells);
    }
    if (!page->options->columns)
        add_quantity_columns(page, grid, tight, lines);
}

static void choose_region_columns(Page *page, CbGrid *grid, const GPtrArray *lines)
{
    const CbFormatOptions *options = page->options;
    if (options->columns) {
        add_region_columns(page, grid, options->columns, FALSE, lines);
        if (!cb_grid_fits(grid, 0))
            add_region_columns(page, grid, options->columns, TRUE, lines);
        return;
    }
    gboolean of_ranks = page->view->merges_ranks;
    size_t n_layouts = of_ranks ? G_N_ELEMENTS(rank_layouts) : G_N_ELEMENTS(region_layouts);
    for (size_t i = options->width == 0; i < n_layouts; i++) {
        const CbGridLayout *layout = of_ranks ? &rank_layouts[i] : &region_layouts[i];
        g_autoptr(GPtrArray) columns = cb_columns_parse(layout->columns, NULL);
        add_region_columns(page, grid, columns, layout->tight, lines);
        if (cb_grid_fits(grid, layout->enough))
            return;
    }
}

static void print_regions(Page *page)
{
    const CbView *view = page->view;
    g_autoptr(CbGrid) grid = cb_grid_new(page->as_tree ? "Region" : "Path", page->options);
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        const uint64_t time_ns = cb_section_time_ns(section);
        if (section->title) {
            g_autofree char *time = cb_format_duration(time_ns);
            cb_grid_add_title(grid, g_strconcat(section->title, time_ns ? ": " : NULL, time, NULL));
        }
        for (guint i = 0; i < section->lines->len; i++) {
            CbTreeNode *line = section->lines->pdata[i];
            if (cb_line_is_only_series(line))
                continue;
            cb_grid_add_row(grid, page->as_tree ? line->path->depth : 1,
                            cb_path_label(line->path, !page->as_tree), make_tag(page, line),
                            choose_style(line->figures));
            g_ptr_array_add(lines, line);
        }
    }

    choose_region_columns(page, grid, lines);
    cb_grid_print(grid, page->out);
}

static void print_legend(const Page *page)
{
    g_autoptr(GPtrArray) legend = g_ptr_array_new_with_free_func(g_free);
    if (page->cpu_legend)
        g_ptr_array_add(legend, g_strdup(page->cpu_legend));
    if (page->has_ranks)
        g_ptr_array_add(legend, g_strdup("A rank's time is inclusive, and only the ranks that have "
                                         "the region count."));
    if (page->view->attributes->len > 0)
        g_ptr_array_add(legend,
                        g_strdup("A row has the time spent under its attributes' values, and the "
                                 "calls that ended under them; --merge-groups adds the rows up."));
    if (page->has_open)
        g_ptr_array_add(legend, g_strdup("Open visits were still running: their time counts, but "
                                         "they are not calls yet."));
    if (page->tildes.has_approximate)
        g_ptr_array_add(legend, g_strdup_printf("~ is approximate: user and system time are split "
                                                "by fewer than %d scheduler ticks.",
                                                CB_ENOUGH_TICKS));
    if (page->tildes.has_estimate)
        g_ptr_array_add(legend, g_strdup(CB_ESTIMATE_LEGEND));
    if (page->tildes.has_inferred)
        g_ptr_array_add(legend, g_strdup(CB_INFERRED_LEGEND));
    if (page->view->n_hidden > 0) {
        g_autofree char *count = cb_format_count_of(page->view->n_hidden, "line is", "lines are");
        g_ptr_array_add(legend, g_strconcat(count, " hidden by --depth or --min-percent.", NULL));
    }
    if (legend->len == 0)
        return;
    g_ptr_array_add(legend, NULL);
    g_autofree char *paragraph = g_strjoinv(" ", (char **)legend->pdata);
    fputc('\n', page->out);
    cb_print_text(paragraph, 0, CB_STYLE_FAINT, page->options, page->out);
}

static void print_samples(const Page *page, CbSubject subject, const char *before)
{
    const CbView *view = page->view;
    const char *event = cb_choose_event(view->report, page->options->event, NULL);
    /* Every wait ends in the same function of the scheduler. */
    if (subject == CB_SHOW_REGIONS && g_strcmp0(event, CB_SAMPLE_OFF_CPU) == 0)
        subject = CB_SHOW_STACKS;
    else if (subject == CB_SHOW_REGIONS && !view->has_regions)
        subject = CB_SHOW_FUNCTIONS;
    g_autoptr(CbSampled) sampled = cb_sampled_new(view, page->options, subject, NULL);
    if (!sampled)
        return;
    fputs(before, page->out);
    cb_print_sampled(sampled, page->out);
}

static void print_overview(Page *page)
{
    const CbView *view = page->view;
    print_regions(page);
    /* With groups, a loop's statistics lie in many rows; --loops gives them whole. */
    if (view->attributes->len == 0)
        cb_print_loops(view, page->options, page->out);
    print_async_events(view, page->options, page->out);
    print_legend(page);
    if (!page->options->columns) {
        cb_print_runtimes(view, page->options, page->out);
        cb_print_counters(view, page->options, page->as_tree, page->out);
    }
    print_samples(page, CB_SHOW_REGIONS,
                  view->has_regions || view->whole.own.counters.n ? "\n" : "");
}

static void print_parallel(const Page *page)
{
    const CbView *view = page->view;
    const CbSubject subject = page->options->subject;
    if (subject == CB_SHOW_MPI)
        cb_print_mpi(view, page->options, page->out);
    if (subject != CB_SHOW_DELAYS && view->report->n_jobs <= 1)
        cb_print_efficiency(view, page->options, page->as_tree, subject == CB_SHOW_MPI, page->out);
    if (subject == CB_SHOW_EFFICIENCY)
        cb_print_parallel_regions(view, page->options, page->out);
    cb_print_delays(view, page->options, page->out);
}

static void print_page(Page *page)
{
    cb_print_header(page->view, page->options, page->out);
    g_autoptr(GStringChunk) headings = g_string_chunk_new(256);
    page->headings = headings;
    if (page->options->loop_summary || page->options->loop_series) {
        cb_print_loop_report(page->view, page->options, page->out);
        print_legend(page);
    } else if (page->options->subject == CB_SHOW_REGIONS) {
        print_overview(page);
    } else if (page->options->subject == CB_SHOW_COUNTERS) {
        cb_print_counters(page->view, page->options, page->as_tree, page->out);
    } else if (cb_subject_is_parallel(page->options->subject)) {
        print_parallel(page);
    } else {
        print_samples(page, page->options->subject, "");
    }

    g_auto(GStrv) warnings = cb_format_warnings(page->view, page->options);
    if (*warnings)
        fputc('\n', page->out);
    for (char **warning = warnings; *warning; warning++)
        cb_print_text(*warning, 2, CB_STYLE_PLAIN, page->options, page->out);
}

void cb_format_tree(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    print_page(&(Page){.view = view, .options = options, .out = out, .as_tree = TRUE});
}

void cb_format_table(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    print_page(&(Page){.view = view, .options = options, .out = out});
}
