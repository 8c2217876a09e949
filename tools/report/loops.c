#include "tools/report/loops.h"

#include "tools/profile/text.h"
#include "tools/report/grid.h"
#include "tools/report/identity.h"

#include <inttypes.h>
#include <string.h>

#define BAR_COLUMNS 40
#define LEAST_BAR_COLUMNS 8
#define TIME_COLUMNS 9

gboolean cb_shows_loop(const CbViewLine *line, const CbFormatOptions *options)
{
    const CbMetrics *own = &line->figures.own;
    return (own->iterations.count > 0 || own->series.n_spans > 0) &&
           (!options->loops ||
            g_strv_contains((const char *const *)options->loops, line->path->name));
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

static void print_spans(const CbSeries *series, const CbFormatOptions *options, FILE *out)
{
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

    int used = fprintf(out, "%*s", first_width, series->width > 1 ? "From" : "Iteration");
    if (single)
        used += fprintf(out, "%*s", TIME_COLUMNS, "Time");
    else
        used += fprintf(out, "  %*s%*s%*s", count_width, "Count", TIME_COLUMNS, "Max", TIME_COLUMNS,
                        "Mean");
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
            put_time(span->max_ns, out);
        }
        put_time(cb_span_mean_ns(span), out);
        fputs("  ", out);
        put_bar(room * (double)cb_span_mean_ns(span) / (double)longest_ns, options->unicode, out);
    }
}

void cb_print_series(const CbView *view, const CbFormatOptions *options, gboolean with_identity,
                     FILE *out)
{
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        g_autofree char *who =
            with_identity ? cb_identity_title(view->report, section->group) : NULL;
        for (guint i = 0; i < section->lines->len; i++) {
            const CbViewLine *line = section->lines->pdata[i];
            if (!cb_shows_loop(line, options) || line->figures.own.series.n_spans == 0)
                continue;
            g_autofree char *path = cb_path_to_text(line->path);
            g_autofree char *title = g_strconcat(who ? who : "", who ? ": " : "", path, NULL);
            fputc('\n', out);
            cb_print_text(title, 0, CB_STYLE_TITLE, options, out);
            print_spans(&line->figures.own.series, options, out);
        }
    }
}
