#include "tools/export/measures.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/analysis/costs.h"
#include "tools/analysis/counters.h"

/* The formats cannot say "unknown", so a column that some region lacks is left out. */
static gboolean is_whole(const CbView *view, const CbColumn *column)
{
    gboolean any = FALSE;
    for (guint s = 0; s < view->sections->len; s++) {
        const GPtrArray *lines = ((const CbSection *)view->sections->pdata[s])->lines;
        for (guint i = 0; i < lines->len; i++) {
            const CbFigures *figures = &((const CbViewLine *)lines->pdata[i])->figures;
            uint64_t value = 0;
            const gboolean known = cb_column_get(column, figures, &value);
            if (!known && (figures->own.self_ns > 0 || cb_metrics_time_is_in_parent(&figures->own)))
                return FALSE;
            any |= known;
        }
    }
    return any;
}

static void add(GArray *measures, CbMeasure measure)
{
    g_array_append_val(measures, measure);
}

static void add_sampled(GArray *measures, const CbReport *report)
{
    const char *first = cb_choose_event(report, NULL, NULL);
    if (!first)
        return;
    add(measures, (CbMeasure){first, cb_event_unit(first), NULL, first, FALSE});
    add(measures, (CbMeasure){"samples", CB_UNIT_COUNT, NULL, first, TRUE});
    g_autoptr(GPtrArray) events = cb_coverage_events(report->coverage);
    for (guint i = 0; i < events->len; i++) {
        const char *event = events->pdata[i];
        if (event != first)
            add(measures, (CbMeasure){event, cb_event_unit(event), NULL, event, FALSE});
    }
}

static void add_of_regions(GArray *measures, const CbView *view)
{
    static const char *const names[][2] = {
        {"time", "self"},
        {"calls", "count"},
        {"cpu", "cpu"},
        {"blocked", "blocked"},
        {"runqueue", "runqueue"},
        {"context_switches", "context_switches"},
        {"page_faults", "page_faults"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const CbColumn *column = cb_column_find(names[i][1]);
        if (is_whole(view, column))
            add(measures, (CbMeasure){names[i][0], column->unit, column, NULL, FALSE});
    }
    g_autoptr(GPtrArray) counters = cb_counter_columns(&view->whole, CB_DETAIL_MAIN);
    for (guint i = 0; i < counters->len; i++) {
        const CbColumn *column = counters->pdata[i];
        const CbMetric *metric = cb_metric_find(column->name); /* NULL for a ratio */
        if (metric && metric->merge == CB_MERGE_SUM)
            add(measures, (CbMeasure){column->name, column->unit, column, NULL, FALSE});
    }
}

GArray *cb_measures_list(const CbView *view, const char *wanted, GError **error)
{
    g_autoptr(GArray) measures = g_array_new(FALSE, FALSE, sizeof(CbMeasure));
    add_sampled(measures, view->report);
    add_of_regions(measures, view);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < measures->len; i++) {
        const CbMeasure measure = g_array_index(measures, CbMeasure, i);
        if (!wanted || g_str_equal(measure.name, wanted)) {
            g_array_prepend_val(g_array_remove_index(measures, i), measure);
            return g_steal_pointer(&measures);
        }
        g_ptr_array_add(names, (gpointer)measure.name);
    }
    g_autofree char *list = cb_names_to_text(names);
    if (names->len > 0)
        cb_fail(error, "the recording has no event '%s'; it has %s", wanted, list);
    else
        cb_fail(error, "there is nothing to export: no times, counters or samples were recorded");
    return NULL;
}

static const char *unit_of(const CbMeasure *measure)
{
    return measure->unit == CB_UNIT_NS ? "ns" : measure->unit == CB_UNIT_BYTES ? "bytes" : NULL;
}

char *cb_measure_describe(const CbMeasure *measure)
{
    const char *unit = unit_of(measure);
    g_autofree char *text =
        g_strconcat(measure->name, measure->event ? " (sampled" : " (of regions", unit ? ", " : "",
                    unit ? unit : "", ")", NULL);
    return cb_text_for_terminal(text);
}
