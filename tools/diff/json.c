#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/diff/diff.h"
#include "tools/report/cells.h"

static json_t *make_side(const CbSide *side)
{
    const CbHealth *health = &cb_profile_contents(side->summary)->health;
    return json_pack("{sosIsbsb}", "files",
                     cb_json_texts((char **)side->files->pdata, side->files->len), "runs",
                     (json_int_t)side->n_runs, "complete", cb_health_is_complete(health),
                     "checkpoint", cb_health_is_checkpoint(health));
}

static json_t *make_change(const CbChange *change)
{
    json_t *object = json_object();
    cb_json_set_number(object, "old", change->old_mean);
    cb_json_set_number(object, "new", change->new_mean);
    cb_json_set_number(object, "change_percent", change->percent);
    cb_json_set_number(object, "margin_percent", change->margin_percent);
    cb_json_set_number(object, "p", change->p);
    cb_json_set_number(object, "adjusted_p", change->adjusted_p);
    if (change->verdict != CB_VERDICT_UNTESTED)
        json_object_set_new(object, "significant",
                            json_boolean(change->verdict != CB_VERDICT_UNCLEAR));
    return object;
}

static json_t *make_line(const CbDiffLine *line, GHashTable *failures)
{
    static const char *const presences[] = {
        [CB_IN_BOTH] = "both", [CB_ADDED] = "added", [CB_GONE] = "gone"};
    json_t *object = json_object();
    if (line->path)
        json_object_set_new(object, "path", cb_json_path(line->path));
    json_object_set_new(object, "presence", json_string(presences[line->presence]));
    if (failures)
        json_object_set_new(object, "failed", json_boolean(g_hash_table_contains(failures, line)));
    for (guint i = 0; i < line->n_changes; i++)
        cb_json_set(object, line->changes[i].measure, make_change(&line->changes[i]));
    return object;
}

static json_t *make_differences(const CbDiff *diff)
{
    json_t *array = json_array();
    for (guint i = 0; i < diff->differences->len; i++) {
        const CbDifference *difference = diff->differences->pdata[i];
        json_array_append_new(array, json_pack("{sosbsoso}", "key", cb_json_text(difference->key),
                                               "global", difference->is_global, "old",
                                               cb_json_text(difference->old_text), "new",
                                               cb_json_text(difference->new_text)));
    }
    return array;
}

/* A region a line, made as it is written, so that memory does not grow with the output. */
void cb_diff_format_json(const CbDiff *diff, const CbFormatOptions *options G_GNUC_UNUSED,
                         FILE *out)
{
    const gboolean judged = diff->options.has_limit && !cb_diff_why_unjudged(diff);
    g_autoptr(GHashTable) failures = judged ? g_hash_table_new(NULL, NULL) : NULL;
    for (guint i = 0; judged && i < diff->failures->len; i++)
        g_hash_table_add(failures, diff->failures->pdata[i]);

    cb_json_dump("{\"old\": ", make_side(diff->old_side), out);
    cb_json_dump(",\n \"new\": ", make_side(diff->new_side), out);
    if (diff->old_side->per_rank)
        cb_json_dump(",\n \"per_rank\": ", json_true(), out);
    if (diff->tested)
        cb_json_dump(
            ",\n \"test\": ",
            json_pack("{sssssfsI}", "method",
                      diff->old_side->n_runs == diff->new_side->n_runs ? "welch" : "welch+student",
                      "correction", "holm", "significance", CB_SIGNIFICANCE, "tests",
                      (json_int_t)diff->n_tested),
            out);
    if (judged) {
        cb_json_dump(",\n \"fail_above_percent\": ", cb_json_real(diff->options.limit_percent),
                     out);
        cb_json_dump(",\n \"failed\": ", json_boolean(diff->failures->len > 0), out);
    }
    cb_json_dump(",\n \"differences\": ", make_differences(diff), out);
    cb_json_dump(",\n \"remarks\": ", cb_json_texts(diff->warnings, g_strv_length(diff->warnings)),
                 out);
    cb_json_dump(",\n \"hidden_regions\": ", json_integer(diff->n_hidden), out);
    if (diff->command)
        cb_json_dump(",\n \"command\": ", make_line(diff->command, failures), out);
    if (diff->total)
        cb_json_dump(",\n \"total\": ", make_line(diff->total, failures), out);
    fputs(",\n \"regions\": [", out);
    for (guint i = 0; i < diff->regions->len; i++)
        cb_json_dump(i == 0 ? "\n  " : ",\n  ", make_line(diff->regions->pdata[i], failures), out);
    fputs("]}\n", out);
}
