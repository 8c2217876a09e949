#include "tools/report/parts.h"

#include "loader/base/text.h"
#include "tools/report/grid.h"
#include "tools/report/labels.h"

#include <inttypes.h>
#include <string.h>

#define BAR_COLUMNS 40
#define LEAST_BAR_COLUMNS 8
#define TIME_COLUMNS 9

static const CbGridLayout loop_layouts[] = {
    {"mean,stddev,min,p50,p90,p99,max", 50, FALSE},
    {"mean,min,p50,p99,max", 30, FALSE},
    {"mean,min,max", 20, FALSE},
    {"mean,min,max", 16, TRUE},
    {"mean,max", 0, TRUE},
};

gboolean cb_shows_loop(const CbTreeNode *line, const CbFormatOptions *options)
{
    const CbMetrics *own = &line->figures->own;
    return (own->iterations.count > 0 || own->series.n_spans > 0) &&
           (!options->loops ||
            g_strv_contains((const char *const *)options->loops, line->path->name));
}

static void add_loop_columns(CbGrid *grid, const CbGridLayout *layout, const GPtrArray *loops)
{
    g_autoptr(GPtrArray) columns = cb_columns_parse(layout->columns, NULL);
    GPtrArray *counts = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *slowest = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < loops->len; i++) {
        const CbMetrics *loop = loops->pdata[i];
        g_ptr_array_add(counts, cb_format_count(loop->iterations.count));
        g_ptr_array_add(slowest, loop->iterations.untimed || loop->iterations.only_sum
                                     ? NULL
                                     : g_strdup_printf("#%" PRId64, loop->slowest_iteration));
    }

    cb_grid_start_columns(grid, layout->tight);
    cb_grid_add_column(grid, "Iterations", counts);
    for (guint c = 0; c < columns->len; c++) {
        const CbColumn *column = columns->pdata[c];
        GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
        for (guint i = 0; i < loops->len; i++) {
            const CbMetrics *loop = loops->pdata[i];
            uint64_t value = 0;
            gboolean known = cb_stat_get(&loop->iterations, column->which, &value);
            g_ptr_array_add(cells, known ? cb_format_value(CB_UNIT_NS, value) : NULL);
        }
        cb_grid_add_column(grid, column->heading, cells);
    }
    cb_grid_add_column(grid, "Slowest", slowest);
}

void cb_print_loops(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(CbGrid) grid = cb_grid_new("Loop", options);
    g_autoptr(GPtrArray) loops = g_ptr_array_new();
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        if (section->title)
            cb_grid_add_title(grid, g_strdup(section->title));
        for (guint i = 0; i < section->lines->len; i++) {
            CbTreeNode *line = section->lines->pdata[i];
            if (line->figures->own.iterations.count > 0 && cb_shows_loop(line, options)) {
                cb_grid_add_row(grid, 1, cb_path_label(line->path, TRUE), NULL, CB_STYLE_PLAIN);
                g_ptr_array_add(loops, &line->figures->own);
            }
        }
    }
    for (size_t i = options->width == 0; i < G_N_ELEMENTS(loop_layouts); i++) {
        add_loop_columns(grid, &loop_layouts[i], loops);
        if (cb_grid_fits(grid, loop_layouts[i].enough))
            break;
    }
    cb_grid_print(grid, out);
}

static void put_bar(double columns, gboolean unicode, FILE *out)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const int parts = unicode ? 8 : 1;
    const int length = MAX((int)(columns * parts + 0.5), 1);
    for (int i = 0; i < length / parts; i++)
        fputs(unicode ? "█" : "#", out);
    fprintf(out, "%s\n", eighths[length % parts]);
}

static void put_time(uint64_t time_ns, FILE *out)
{
    g_autofree char *text = cb_format_duration(time_ns);
    fprintf(out, "%*s", TIME_COLUMNS, text);
}

static void print_spans(const CbMetrics *loop, const CbFormatOptions *options, FILE *out)
{
    const CbSeries *series = &loop->series;
    const gboolean has_max = !loop->iterations.only_sum;
    int first_width = strlen("Iteration");
    int count_width = strlen("Count");
    uint64_t longest_ns = 1;
    gboolean single = TRUE;
    for (uint32_t i = 0; i < series->n_spans; i++) {
        const CbSpan *span = &series->spans[i];
        g_autofree char *count = cb_format_count(span->count);
        first_width = MAX(first_width, snprintf(NULL, 0, "%" PRId64, span->first_iteration));
        count_width = MAX(count_width, (int)strlen(count));
        longest_ns = MAX(longest_ns, cb_span_mean_ns(span));
        single &= span->count == 1;
    }

    int used =
        fprintf(out, "%*s", first_width, series->width > 1 || !has_max ? "From" : "Iteration");
    if (single)
        used += fprintf(out, "%*s", TIME_COLUMNS, "Time");
    else
        used += fprintf(out, "  %*s%*s%*s", count_width, "Count", TIME_COLUMNS,
                        has_max ? "Max" : "Time", TIME_COLUMNS, "Mean");
    fputc('\n', out);
    const int room = options->width
                         ? CLAMP((int)options->width - used - 2, LEAST_BAR_COLUMNS, BAR_COLUMNS)
                         : BAR_COLUMNS;

    for (uint32_t i = 0; i < series->n_spans; i++) {
        const CbSpan *span = &series->spans[i];
        fprintf(out, "%*" PRId64, first_width, span->first_iteration);
        if (!single) {
            g_autofree char *count = cb_format_count(span->count);
            fprintf(out, "  %*s", count_width, count);
            put_time(has_max ? span->max_ns : span->sum_ns, out);
        }
        put_time(cb_span_mean_ns(span), out);
        fputs("  ", out);
        put_bar(room * (double)cb_span_mean_ns(span) / (double)longest_ns, options->unicode, out);
    }
}

static void print_series(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        const char *who = section->title;
        for (guint i = 0; i < section->lines->len; i++) {
            const CbTreeNode *line = section->lines->pdata[i];
            if (!cb_shows_loop(line, options) || line->figures->own.series.n_spans == 0)
                continue;
            g_autofree char *path = cb_path_to_text(line->path);
            g_autofree char *title = g_strconcat(who ? who : "", who ? ": " : "", path, NULL);
            fputc('\n', out);
            cb_print_text(title, 0, CB_STYLE_TITLE, options, out);
            print_spans(&line->figures->own, options, out);
        }
    }
}

static gboolean has_loops(const CbView *view, const CbFormatOptions *options)
{
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        for (guint i = 0; i < section->lines->len; i++)
            if (cb_shows_loop(section->lines->pdata[i], options))
                return TRUE;
    }
    return FALSE;
}

void cb_print_loop_report(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    if (options->loop_summary)
        cb_print_loops(view, options, out);
    if (options->loop_series)
        print_series(view, options, out);
    if (has_loops(view, options))
        return;
    fputc('\n', out);
    cb_print_text(options->loops
                      ? "No iterations of the named loops were recorded."
                      : "No iterations were recorded: mark them with CALI_MARK_ITERATION_BEGIN or "
                        "CALI_CXX_MARK_LOOP_ITERATION.",
                  0, CB_STYLE_PLAIN, options, out);
}
