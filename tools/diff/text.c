#include "loader/base/text.h"
#include "loader/base/lists.h"
#include "tools/diff/diff.h"
#include "tools/diff/listing.h"
#include "tools/report/labels.h"

#include <math.h>
#include <string.h>

/* Without a test, a counter is listed if it changed by this much, and by more than a few events. */
#define NOTABLE_PERCENT 10
#define NOTABLE_EVENTS 10
#define NOTABLE_SHARE_OF_TIME 0.01
#define MAX_FAILURES_TOLD 10

char *cb_diff_line_name(const CbDiff *diff, const CbDiffLine *line)
{
    return line->path ? cb_path_to_text(line->path)
                      : g_strdup(line == diff->command ? CB_COMMAND_LABEL : CB_TOTAL_LABEL);
}

static char *format_percent(const CbChange *change)
{
    if (isnan(change->percent))
        return change->old_mean == 0 && change->new_mean > 0 ? g_strdup("from 0") : NULL;
    return g_strdup_printf(change->percent == 0 ? "%.0f%%" : "%+.1f%%", change->percent);
}

static char *format_margin(const CbChange *change)
{
    return isnan(change->margin_percent) ? NULL : g_strdup_printf("%.1f%%", change->margin_percent);
}

static char *format_p(double p)
{
    return isnan(p) ? NULL : p < 0.001 ? g_strdup("<0.001") : g_strdup_printf("%.3f", p);
}

static char *format_calls(const CbChange *calls)
{
    g_autofree char *old = calls ? cb_format_measure(calls->measure, calls->old_mean) : NULL;
    g_autofree char *new = calls ? cb_format_measure(calls->measure, calls->new_mean) : NULL;
    if (g_strcmp0(old, new) == 0)
        return g_strdup(old);
    return g_strconcat(old ? old : "-", " -> ", new ? new : "-", NULL);
}

static void print_side(const CbListing *listing, const char *name, const CbSide *side)
{
    const CbMeta *command = cb_profile_meta(side->summary, "command");
    g_autofree char *runs = cb_format_count_of(side->n_runs, "run", "runs");
    g_autofree char *more = g_strdup_printf(" and %u more", side->files->len - 1);
    const gboolean named = command && command->text;
    cb_listing_text(listing, CB_STYLE_PLAIN, "%s: %s%s, %s%s%s", name,
                    (const char *)side->files->pdata[0], side->files->len > 1 ? more : "", runs,
                    named ? " of " : "", named ? command->text : "");
}

static GPtrArray *all_lines(const CbDiff *diff)
{
    GPtrArray *lines = g_ptr_array_new();
    guint n_roots = 0;
    for (guint i = 0; i < diff->regions->len; i++)
        n_roots += !((const CbDiffLine *)diff->regions->pdata[i])->parent;
    if (diff->command)
        g_ptr_array_add(lines, diff->command);
    if (diff->total && (n_roots != 1 || diff->n_hidden > 0))
        g_ptr_array_add(lines, diff->total);
    cb_append_all(lines, diff->regions);
    return lines;
}

static void print_times(const CbListing *listing, const CbDiff *diff, const GPtrArray *lines)
{
    static const char *const headings[] = {"Region", "Old", "New",   "Change",
                                           "+/-",    "p",   "Calls", NULL};
    CbListingTable *table = cb_listing_table(listing, headings);
    for (guint i = 0; i < lines->len; i++) {
        const CbDiffLine *line = lines->pdata[i];
        const CbChange *time = &line->changes[0];
        const char *tag = line->presence == CB_ADDED           ? "(added)"
                          : line->presence == CB_GONE          ? "(gone)"
                          : time->verdict == CB_VERDICT_HIGHER ? "(slower)"
                          : time->verdict == CB_VERDICT_LOWER  ? "(faster)"
                                                               : NULL;
        g_autofree char *label = line->path ? NULL : cb_diff_line_name(diff, line);
        cb_listing_row(table, line->path, label, tag,
                       time->verdict == CB_VERDICT_HIGHER ? CB_STYLE_HOT : CB_STYLE_PLAIN,
                       (char *[]){cb_format_measure(time->measure, time->old_mean),
                                  cb_format_measure(time->measure, time->new_mean),
                                  format_percent(time), format_margin(time),
                                  format_p(time->adjusted_p),
                                  format_calls(cb_diff_change(line, CB_MEASURE_COUNT))});
    }
    cb_listing_print(table);
}

static gboolean is_notable(const CbDiff *diff, const CbDiffLine *line, const CbChange *change)
{
    const CbChange *time = &line->changes[0];
    const double size = fabs(change->new_mean - change->old_mean);
    if (strcmp(change->measure, CB_MEASURE_COUNT) == 0 ||
        (strcmp(change->measure, CB_MEASURE_SELF) == 0 && change->old_mean == time->old_mean &&
         change->new_mean == time->new_mean) ||
        (cb_measure_is_time(change->measure) && size < NOTABLE_SHARE_OF_TIME * time->old_mean))
        return FALSE;
    if (diff->tested)
        return change->verdict == CB_VERDICT_HIGHER || change->verdict == CB_VERDICT_LOWER;
    return size >= NOTABLE_EVENTS && size * 100 >= NOTABLE_PERCENT * change->old_mean;
}

static void print_counters(const CbListing *listing, const CbDiff *diff, const GPtrArray *lines)
{
    static const char *const headings[] = {"Region", "Counter", "Old", "New", "Change", "p", NULL};
    CbListingTable *table = NULL;
    for (guint i = 0; i < lines->len; i++) {
        const CbDiffLine *line = lines->pdata[i];
        for (const CbChange *change = line->changes + 1; change < line->changes + line->n_changes;
             change++) {
            if (!is_notable(diff, line, change))
                continue;
            g_autofree char *name = cb_diff_line_name(diff, line);
            table = table ? table : cb_listing_table(listing, headings);
            cb_listing_row(table, NULL, name, NULL, CB_STYLE_PLAIN,
                           (char *[]){g_strdup(change->measure),
                                      cb_format_measure(change->measure, change->old_mean),
                                      cb_format_measure(change->measure, change->new_mean),
                                      format_percent(change), format_p(change->adjusted_p)});
        }
    }
    if (!table)
        return;
    cb_listing_section(listing, diff->tested ? "Counters that changed significantly"
                                             : "Counters that differ by " G_STRINGIFY(
                                                   NOTABLE_PERCENT) "% or more");
    cb_listing_print(table);
}

/* A global may list every library or host. */
static char *shown_value(const char *text)
{
    g_autofree char *whole = cb_text_for_terminal(text ? text : "(none)");
    return cb_text_shorten(whole, 200);
}

static void print_differences(const CbListing *listing, const CbDiff *diff)
{
    if (diff->differences->len > 0)
        cb_listing_section(listing, "What else differed");
    for (guint i = 0; i < diff->differences->len; i++) {
        const CbDifference *difference = diff->differences->pdata[i];
        g_autofree char *old_text = shown_value(difference->old_text);
        g_autofree char *new_text = shown_value(difference->new_text);
        cb_listing_item(listing, "%s%s: %s -> %s", difference->is_global ? "global " : "",
                        difference->key, old_text, new_text);
    }
}

static void print_verdict(const CbListing *listing, const CbDiff *diff)
{
    const double limit = diff->options.limit_percent;
    cb_listing_section(listing, NULL);
    if (diff->failures->len == 0)
        cb_listing_text(listing, CB_STYLE_TITLE, "Passed: no significant slow-down of over %g%%.",
                        limit);
    else
        cb_listing_text(listing, CB_STYLE_HOT,
                        "Failed: significantly slower, by over %g%%:", limit);
    for (guint i = 0; i < MIN(diff->failures->len, MAX_FAILURES_TOLD); i++) {
        const CbDiffLine *line = diff->failures->pdata[i];
        g_autofree char *name = cb_diff_line_name(diff, line);
        g_autofree char *percent = format_percent(&line->changes[0]);
        cb_listing_item(listing, "%s: %s", name, percent);
    }
    if (diff->failures->len > MAX_FAILURES_TOLD)
        cb_listing_item(listing, "and %u more", diff->failures->len - MAX_FAILURES_TOLD);
}

static void print_all(const CbDiff *diff, const CbListing *listing)
{
    g_autoptr(GPtrArray) lines = all_lines(diff);
    print_side(listing, "Old", diff->old_side);
    print_side(listing, "New", diff->new_side);
    print_times(listing, diff, lines);
    print_counters(listing, diff, lines);
    print_differences(listing, diff);

    cb_listing_section(listing, NULL);
    if (lines->len == 0)
        cb_listing_text(listing, CB_STYLE_PLAIN, "There is no region to compare.");
    else
        cb_listing_text(listing, CB_STYLE_PLAIN, "Times are inclusive, and %s.%s",
                        diff->old_side->per_rank ? "per rank" : "summed over threads",
                        diff->tested ? " Figures are the means of a run; +/- is half the 95% "
                                       "confidence interval of the change."
                                     : "");
    g_autofree char *tests = cb_format_count_of(diff->n_tested, "test", "tests");
    if (diff->n_tested > 0)
        cb_listing_text(listing, CB_STYLE_PLAIN,
                        "p is from Welch's t-test%s, with Holm's correction for %s, and is "
                        "significant below %g.",
                        diff->old_side->n_runs == diff->new_side->n_runs
                            ? ""
                            : " or Student's, whichever gives more",
                        tests, CB_SIGNIFICANCE);
    g_autofree char *hidden = cb_format_count_of(diff->n_hidden, "region", "regions");
    if (diff->n_hidden > 0)
        cb_listing_text(listing, CB_STYLE_PLAIN, "Left out by --min-percent: %s.", hidden);
    for (char **warning = diff->warnings; *warning; warning++)
        cb_listing_text(listing, CB_STYLE_PLAIN, "%s", *warning);
    if (diff->options.has_limit && !cb_diff_why_unjudged(diff))
        print_verdict(listing, diff);
}

void cb_diff_format_text(const CbDiff *diff, const CbFormatOptions *options, FILE *out)
{
    print_all(diff, &(CbListing){out, options, FALSE});
}

void cb_diff_format_markdown(const CbDiff *diff, const CbFormatOptions *options, FILE *out)
{
    print_all(diff, &(CbListing){out, options, TRUE});
}
