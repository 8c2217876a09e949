#include "tools/bench/result.h"
#include "tools/report/cells.h"

static json_t *make_summary(const CbBenchLine *line)
{
    const CbSummary *time = &line->time;
    const double margin = cb_summary_margin(time);
    json_t *object = json_object();
    cb_json_set_number(object, "median", time->median);
    cb_json_set_number(object, "mean", time->mean);
    cb_json_set_number(object, "stddev", time->stddev);
    cb_json_set_number(object, "min", time->min);
    cb_json_set_number(object, "max", time->max);
    cb_json_set_number(object, "ci_low", time->mean - margin);
    cb_json_set_number(object, "ci_high", time->mean + margin);

    json_t *values = json_array();
    json_t *outliers = json_array();
    for (guint run = 0; run < time->n; run++) {
        json_array_append_new(values, cb_json_real(line->values[run]));
        if (cb_is_outlier(time, line->values[run]))
            json_array_append_new(outliers, json_integer(run + 1));
    }
    json_object_set_new(object, "values", values);
    json_object_set_new(object, "outlier_runs", outliers);
    return object;
}

static json_t *make_command(const CbBenchResult *result)
{
    const CbMeasured *command = cb_side_command(result->side);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    cb_measured_list(command, names);
    json_t *object = json_object();
    for (guint i = 0; i < names->len; i++) {
        CbBenchLine line = {.values = cb_side_values(result->side, command, names->pdata[i])};
        line.time = cb_summarise(line.values, result->side->n_runs);
        json_object_set_new(object, names->pdata[i], make_summary(&line));
    }
    return object;
}

void cb_bench_format_json(const CbBenchResult *result, const CbFormatOptions *options G_GNUC_UNUSED,
                          FILE *out)
{
    cb_json_dump("{\"meta\": ", cb_json_meta(result->side->summary, NULL), out);
    cb_json_dump(",\n \"confidence\": ", json_real(CB_CONFIDENCE), out);
    cb_json_dump(",\n \"warnings\": ",
                 cb_json_texts(result->warnings, g_strv_length(result->warnings)), out);
    cb_json_dump(",\n \"command\": ", make_command(result), out);
    fputs(",\n \"regions\": [", out);
    for (guint i = 1; i < result->lines->len; i++) {
        const CbBenchLine *line = &g_array_index(result->lines, CbBenchLine, i);
        json_t *region = json_pack("{soso}", "path", cb_json_path(line->path), CB_MEASURE_INCLUSIVE,
                                   make_summary(line));
        cb_json_set_number(region, "mean_count", line->calls);
        cb_json_dump(i == 1 ? "\n  " : ",\n  ", region, out);
    }
    fputs("]}\n", out);
}
