/* A comparison as one page, coloured by change. */
#include "loader/base/text.h"
#include "tools/diff/diff.h"
#include "tools/html/page.h"
#include "tools/report/cells.h"
#include "tools/report/labels.h"

#include <math.h>

#define MAX_FAILURES_NAMED 10

static json_t *number(double value)
{
    return isfinite(value) ? cb_json_real(value) : json_null();
}

static json_t *describe_side(const char *name, const CbSide *side)
{
    const CbMeta *command = cb_profile_meta(side->summary, "command");
    g_autofree char *runs = cb_format_count_of(side->n_runs, "run", "runs");
    g_autofree char *files = cb_format_count_of(side->files->len, "file", "files");
    return cb_page_printf("%s: %s of %s, in %s", name, runs,
                          command && command->text ? command->text : "an unknown command",
                          side->files->len > 1 ? files : (const char *)side->files->pdata[0]);
}

static void write_verdict(const CbDiff *diff, CbPage *page)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(diff->failures->len, MAX_FAILURES_NAMED); i++) {
        g_autofree char *name = cb_diff_line_name(diff, diff->failures->pdata[i]);
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", name);
    }
    if (diff->failures->len > MAX_FAILURES_NAMED)
        g_string_append_printf(names, " and %u more", diff->failures->len - MAX_FAILURES_NAMED);
    const double limit = diff->options.limit_percent;
    const char *unjudged = cb_diff_why_unjudged(diff);
    cb_page_append(
        page, "remarks",
        unjudged ? cb_page_printf("No verdict: %s.", unjudged)
        : names->len > 0
            ? cb_page_printf("Failed: significantly slower, by over %g%%: %s.", limit, names->str)
            : cb_page_printf("Passed: no significant slow-down of over %g%%.", limit));
}

static void write_notes(const CbDiff *diff, CbPage *page)
{
    cb_page_append(page, "facts", describe_side("Old", diff->old_side));
    cb_page_append(page, "facts", describe_side("New", diff->new_side));
    cb_page_append(page, "facts",
                   cb_page_printf("Times are inclusive, and %s%s",
                                  diff->old_side->per_rank ? "per rank" : "summed over threads",
                                  diff->tested ? "; figures are the means of a run" : ""));
    if (diff->options.has_limit)
        write_verdict(diff, page);
    for (char **warning = diff->warnings; *warning; warning++)
        cb_page_append(page, "remarks", cb_page_text(*warning));
    g_autofree char *hidden = cb_format_count_of(diff->n_hidden, "region", "regions");
    if (diff->n_hidden > 0)
        cb_page_append(page, "remarks", cb_page_printf("Left out by --min-percent: %s.", hidden));
    cb_page_set(page, "alarm", json_boolean(diff->failures->len > 0 || diff->warnings[0]));

    json_t *rows = json_array();
    for (guint i = 0; i < diff->differences->len; i++) {
        const CbDifference *it = diff->differences->pdata[i];
        json_array_append_new(
            rows, json_pack("[oo]", cb_page_printf("%s%s", it->is_global ? "global " : "", it->key),
                            cb_page_printf("%s \u2192 %s", it->old_text ? it->old_text : "(none)",
                                           it->new_text ? it->new_text : "(none)")));
    }
    cb_page_set(page, "lists", json_pack("[[so]]", "What else differed", rows));
}

static json_t *make_detail(CbPage *page, const CbDiffLine *line)
{
    json_t *changes = json_array();
    for (guint i = 0; line && i < line->n_changes; i++) {
        const CbChange *change = &line->changes[i];
        json_array_append_new(changes,
                              json_pack("[obooooo i]", cb_page_name(page, change->measure),
                                        cb_measure_is_time(change->measure),
                                        number(change->old_mean), number(change->new_mean),
                                        number(change->percent), number(change->margin_percent),
                                        number(change->adjusted_p), (int)change->verdict));
    }
    return json_pack("{so si}", "changes", changes, "presence", line ? (int)line->presence : 0);
}

void cb_diff_format_html(const CbDiff *diff, const CbFormatOptions *options G_GNUC_UNUSED,
                         FILE *out)
{
    g_autofree char *title =
        g_strdup_printf("%s \u2192 %s", (const char *)diff->old_side->files->pdata[0],
                        (const char *)diff->new_side->files->pdata[0]);
    CbPage *page = cb_page_begin(title, out);
    write_notes(diff, page);
    json_t *comparison = json_pack("{sb}", "tested", diff->tested);
    if (diff->command)
        json_object_set_new(comparison, "command", make_detail(page, diff->command));
    cb_page_set(page, "comparison", comparison);

    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* the root's is 0 */
    cb_page_add_node(page, -1, CB_BOX_GROUP, CB_TOTAL_LABEL);
    cb_page_append(page, "details", make_detail(page, diff->total));
    for (guint i = 0; i < diff->regions->len; i++) {
        const CbDiffLine *line = diff->regions->pdata[i];
        const gboolean is_outside = line->path->kind == CB_KIND_OVERFLOW;
        g_autofree char *label = cb_path_label(is_outside ? NULL : line->path, FALSE);
        g_hash_table_insert(places, (gpointer)line, GUINT_TO_POINTER(i + 1));
        cb_page_add_node(page, GPOINTER_TO_INT(g_hash_table_lookup(places, line->parent)),
                         is_outside ? CB_BOX_GROUP : CB_BOX_REGION, label);
        cb_page_append(page, "details", make_detail(page, line));
    }
    cb_page_end(page);
}
