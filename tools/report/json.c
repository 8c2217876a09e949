#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/analysis/warnings.h"
#include "tools/report/cells.h"
#include "tools/report/format.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"
#include "tools/report/parts.h"

#include <jansson.h>

/* The member object of this name, made if there is none. */
static json_t *member(json_t *object, const char *name)
{
    g_autofree char *key = cb_text_for_json(name);
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void add_counter(json_t *object, const CbCounter *counter)
{
    const CbMetric *metric = counter->metric;
    const char *key =
        metric->label && metric->json_object ? cb_counter_member(counter) : metric->json;
    if (key && (counter->value > 0 || metric->detail != CB_DETAIL_ESTIMATES))
        cb_json_set(metric->json_object ? member(object, metric->json_object) : object, key,
                    cb_json_uint(counter->value));
    if (key && metric->is_estimate) {
        g_autofree char *flag = g_strconcat(key, "_estimated", NULL);
        json_object_set_new(member(object, metric->json_object), flag, json_true());
    }
}

static void add_syscalls(json_t *object, const CbCounters *counters)
{
    g_autoptr(GArray) calls = cb_syscalls_list(counters);
    for (guint i = 0; i < calls->len; i++) {
        const CbSyscall *call = &g_array_index(calls, CbSyscall, i);
        json_t *entry = member(object, call->name);
        cb_json_set(entry, "count", cb_json_uint(call->count));
        if (call->timed)
            cb_json_set(entry, "time_ns", cb_json_uint(call->time_ns));
    }
}

static void add_counters(json_t *object, const CbFigures *figures)
{
    const CbCounters *counters = &figures->own.counters;
    if (counters->n == 0)
        return;
    for (uint32_t i = 0; i < counters->n; i++)
        add_counter(object, &counters->items[i]);

    uint64_t value = 0;
    if (cb_counters_get(counters, CB_ATTRIBUTE(SYSCALLS), &value))
        add_syscalls(member(object, "syscalls"), counters);
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++) {
        const double one = ratio->unit == CB_UNIT_SHARE ? 100 : 1;
        if (cb_column_get(ratio, figures, &value))
            json_object_set_new(object, ratio->name, json_real((double)value * one / CB_WHOLE));
    }
}

static json_t *make_globals(const CbReport *report)
{
    json_t *object = json_object();
    g_autoptr(GPtrArray) globals = cb_report_globals(report);
    for (guint i = 0; i < globals->len; i++) {
        const CbGlobal *global = globals->pdata[i];
        cb_json_set(object, global->attribute, cb_json_value(global->type, global->value));
    }
    return object;
}

static void add_efficiency(json_t *object, const CbFigures *figures, const CbFormatOptions *options)
{
    json_t *efficiency =
        cb_subject_is_parallel(options->subject) ? cb_efficiency_json(figures) : NULL;
    if (efficiency)
        json_object_set_new(object, "efficiency", efficiency);
}

static json_t *make_totals(const CbView *view, const CbFormatOptions *options)
{
    const CbReport *report = view->report;
    json_t *object = json_object();
    json_object_set_new(object, "files",
                        cb_json_texts((char **)report->files->pdata, report->files->len));
    if (view->total_ns > 0)
        json_object_set_new(object, "region_ns", cb_json_uint(view->total_ns));
    if (report->n_threads > 0)
        json_object_set_new(object, "threads", cb_json_uint(report->n_threads));
    if (report->n_processes > 0)
        json_object_set_new(object, "processes", cb_json_uint(report->n_processes));
    if (cb_report_n_ranks(report) > 0)
        json_object_set_new(object, "ranks", cb_json_uint(cb_report_n_ranks(report)));
    json_object_set_new(object, "hidden_regions", cb_json_uint(view->n_hidden));
    add_counters(object, &view->whole);
    add_efficiency(object, report->tree->root->figures, options);
    return object;
}

static void add_counted_health(json_t *object, const CbContents *contents)
{
    const CbHealth *health = &contents->health;
    json_object_set_new(object, "lost_marks", cb_json_uint(cb_health_lost_marks(health)));
    json_object_set_new(object, "mismatched_ends", cb_json_uint(health->mismatched_ends));
    json_object_set_new(object, "overhead_ns", cb_json_uint(health->overhead_ns));
    json_object_set_new(object, "marks", cb_json_uint(health->marks));

    json_t *losses = json_object();
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++)
        if (health->losses[loss] > 0)
            json_object_set_new(losses, cb_loss_name(loss), cb_json_uint(health->losses[loss]));
    json_object_set_new(object, "losses", losses);

    json_t *mismatches = json_array();
    for (guint i = 0; i < contents->mismatches->len; i++) {
        const CbMismatch *mismatch = contents->mismatches->pdata[i];
        json_array_append_new(mismatches,
                              json_pack("{sososo}", "ended", cb_json_text(mismatch->ended), "open",
                                        cb_json_text(mismatch->open), "count",
                                        cb_json_uint(mismatch->count)));
    }
    json_object_set_new(object, "mismatches", mismatches);
}

static json_t *make_health(const CbView *view, const CbFormatOptions *options)
{
    const CbReport *report = view->report;
    const CbContents *contents = cb_profile_contents(report->summary);
    json_t *object = json_pack("{sbsb}", "complete", cb_health_is_complete(&contents->health),
                               "checkpoint", cb_health_is_checkpoint(&contents->health));
    if (!contents->health.uncounted)
        add_counted_health(object, contents);
    json_object_set_new(object, "truncated", json_boolean(contents->health.truncated));
    json_object_set_new(object, "notes",
                        cb_json_texts((char **)contents->notes->pdata, contents->notes->len));
    g_autoptr(GPtrArray) missing = cb_coverage_missing(report->coverage);
    if (missing->len > 0)
        json_object_set_new(object, "counters_missing",
                            cb_json_texts((char **)missing->pdata, missing->len));
    g_auto(GStrv) warnings = cb_format_warnings(view, options);
    json_object_set_new(object, "remarks", cb_json_texts(warnings, g_strv_length(warnings)));
    return object;
}

static json_t *make_iterations(const CbMetrics *metrics)
{
    json_t *object = json_pack("{so}", "count", cb_json_uint(metrics->iterations.count));
    if (metrics->iterations.untimed)
        return object;
    json_object_set_new(object, "sum_ns", cb_json_uint(metrics->iterations.sum_ns));
    for (const CbColumn *column = cb_columns(); column->name; column++) {
        uint64_t value = 0;
        if (cb_column_is_stat(column) && cb_stat_get(&metrics->iterations, column->which, &value))
            json_object_set_new(object, column->name, cb_json_uint(value));
    }
    if (!metrics->iterations.only_sum)
        json_object_set_new(object, "slowest", json_integer(metrics->slowest_iteration));
    return object;
}

static json_t *make_series(const CbMetrics *metrics)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < metrics->series.n_spans; i++) {
        const CbSpan *span = &metrics->series.spans[i];
        json_array_append_new(
            array,
            json_pack("{sIsososo so*}", "first_iteration", (json_int_t)span->first_iteration,
                      "count", cb_json_uint(span->count), "sum_ns", cb_json_uint(span->sum_ns),
                      "mean_ns", cb_json_uint(cb_span_mean_ns(span)), "max_ns",
                      metrics->iterations.only_sum ? NULL : cb_json_uint(span->max_ns)));
    }
    return array;
}

static void add_quantities(json_t *object, const CbMetrics *metrics)
{
    for (uint32_t i = 0; i < metrics->n_quantities; i++) {
        const char *name = metrics->quantities[i].attribute, *title = cb_file_column_title(name);
        const CbFileColumn column = cb_file_column_get(metrics, name);
        if (!title && !json_object_get(object, "quantities"))
            json_object_set_new(object, "quantities", cb_json_quantities(metrics));
        else if (title && column.is_known)
            cb_json_set(member(object, "columns"), title,
                        column.is_range
                            ? json_pack("{sfsf}", "min", column.least, "max", column.greatest)
                            : json_real(column.least));
    }
}

static json_t *make_region(const CbTreeNode *line, json_t *path, json_t *identity)
{
    json_t *object = json_pack("{sOss}", "path", path, "kind", cb_kind_name(line->path->kind));
    if (line->path->attribute)
        json_object_set_new(object, "attribute", cb_json_text(line->path->attribute));
    json_object_update(object, identity);
    json_object_set_new(object, "attributes", cb_json_group(cb_line_values(line)));
    gboolean approximate = FALSE;
    for (const CbColumn *column = cb_columns(); column->name; column++) {
        uint64_t value = 0;
        if (!(column->flags & CB_COLUMN_EXPORTED) || !cb_column_get(column, line->figures, &value))
            continue;
        approximate |= cb_column_is_approximate(column, line->figures);
        json_object_set_new_nocheck(object, column->name,
                                    column->unit == CB_UNIT_SHARE
                                        ? json_real((double)value * 100 / CB_WHOLE)
                                        : cb_json_uint(value));
    }
    if (approximate)
        json_object_set_new(object, "split_approximate", json_true());
    if (line->figures->own.iterations.count > 0)
        json_object_set_new(object, "iterations", make_iterations(&line->figures->own));
    add_quantities(object, &line->figures->own);
    add_counters(object, line->figures);
    return object;
}

static json_t *make_outside(const CbView *view)
{
    json_t *array = json_array();
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        if (section->outside.own.counters.n == 0)
            continue;
        json_t *object = cb_identity_json(view->report, &section->identity);
        add_counters(object, &section->outside);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *make_sections(const CbView *view, const CbFormatOptions *options)
{
    json_t *array = json_array();
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        json_t *object = cb_identity_json(view->report, &section->identity);
        add_efficiency(object, section->node->figures, options);
        json_array_append_new(array, object);
    }
    return array;
}

/* A region a line, made as it is written, so that memory does not grow with the output. */
void cb_format_json(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    cb_json_dump("{\"meta\": ", cb_json_meta(view->report->summary, view->report->disputed_meta),
                 out);
    cb_json_dump(",\n \"globals\": ", make_globals(view->report), out);
    cb_json_dump(",\n \"health\": ", make_health(view, options), out);
    cb_json_dump(",\n \"totals\": ", make_totals(view, options), out);
    fputs(",\n \"regions\": [", out);

    const char *before = "\n  ";
    json_auto_t *path = json_array();
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        json_auto_t *identity = cb_identity_json(view->report, &section->identity);
        for (guint i = 0; i < section->lines->len; i++) {
            const CbTreeNode *line = section->lines->pdata[i];
            while (json_array_size(path) >= line->path->depth)
                json_array_remove(path, json_array_size(path) - 1);
            json_array_append_new(path, cb_json_text(line->path->name));
            if (options->loop_series ? !cb_shows_loop(line, options) : cb_line_is_only_series(line))
                continue;
            json_t *region = make_region(line, path, identity);
            add_efficiency(region, line->figures, options);
            if (options->loop_series)
                json_object_set_new(region, "series", make_series(&line->figures->own));
            cb_json_dump(before, region, out);
            before = ",\n  ";
        }
    }
    fputc(']', out);
    if (view->whole.own.counters.n > 0)
        cb_json_dump(",\n \"outside_regions\": ", make_outside(view), out);
    if (cb_subject_is_parallel(options->subject)) {
        if (view->report->by != CB_BY_NOTHING)
            cb_json_dump(",\n \"sections\": ", make_sections(view, options), out);
        cb_delays_json(view, options, out);
    }
    cb_sampled_json(view, options, out);
    fputs("}\n", out);
}
