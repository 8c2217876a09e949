#include "loader/base/text.h"
#include "tools/bench/result.h"
#include "tools/diff/listing.h"

#define MAX_OUTLIERS_NAMED 10

/* In the order shown. Those that are `expected` are said to be unknown if they are. */
static const struct {
    const char *key;
    gboolean expected;
} conditions[] = {
    {"start", FALSE},
    {"host", FALSE},
    {"cpu", TRUE},
    {"topology", TRUE},
    {"numa", TRUE},
    {"caches", TRUE},
    {"smt", TRUE},
    {"governor", TRUE},
    {"turbo", TRUE},
    {"huge_pages", TRUE},
    {"kernel", TRUE},
    {"clock_source", TRUE},
    {"clock_resolution_ns", TRUE},
    {"affinity", TRUE},
    {"load", TRUE},
    {"executable", FALSE},
    {"build_id", FALSE},
    {"compiler", TRUE},
    {"collector", FALSE},
};

static char *duration(double ns)
{
    return cb_format_measure(CB_MEASURE_ELAPSED, ns);
}

static guint count_outliers(const CbBenchLine *line)
{
    guint n = 0;
    for (guint run = 0; run < line->time.n; run++)
        n += cb_is_outlier(&line->time, line->values[run]);
    return n;
}

static void print_table(const CbListing *listing, const CbBenchResult *result)
{
    static const char *const headings[] = {"Region", "Median", "Mean",  "+/-", "Stddev",
                                           "Min",    "Max",    "Calls", NULL};
    CbListingTable *table = cb_listing_table(listing, headings);
    gboolean any_outlier = FALSE;
    for (guint i = 0; i < result->lines->len; i++) {
        const CbBenchLine *line = &g_array_index(result->lines, CbBenchLine, i);
        const CbSummary *time = &line->time;
        const guint n_outliers = count_outliers(line);
        g_autofree char *tag = n_outliers ? g_strdup_printf("(%u!)", n_outliers) : NULL;
        any_outlier |= n_outliers > 0;
        cb_listing_row(table, line->path, CB_COMMAND_LABEL, tag, CB_STYLE_PLAIN,
                       (char *[]){duration(time->median), duration(time->mean),
                                  duration(cb_summary_margin(time)), duration(time->stddev),
                                  duration(time->min), duration(time->max),
                                  cb_format_measure(CB_MEASURE_COUNT, line->calls)});
    }
    cb_listing_print(table);
    cb_listing_section(listing, NULL);
    cb_listing_text(
        listing, CB_STYLE_PLAIN, "Times are of one run%s.%s%s",
        result->lines->len > 1 ? "; a region's is inclusive, and summed over threads" : "",
        result->side->n_runs > 1 ? " +/- is half the 95% confidence interval of the mean." : "",
        any_outlier ? " (N!) counts runs that are outliers; they are not left out." : "");
}

static void print_command(const CbListing *listing, const CbBenchResult *result)
{
    const CbBenchLine *line = &g_array_index(result->lines, CbBenchLine, 0);
    g_autofree char *user = duration(cb_bench_mean(result, "user_ns"));
    g_autofree char *system = duration(cb_bench_mean(result, "system_ns"));
    if (user && system)
        cb_listing_text(listing, CB_STYLE_PLAIN,
                        "The command's mean CPU time is %s user and %s system.", user, system);

    g_autoptr(GString) outliers = g_string_new(NULL);
    for (guint run = 0, n = 0; run < line->time.n && n <= MAX_OUTLIERS_NAMED; run++) {
        if (!cb_is_outlier(&line->time, line->values[run]))
            continue;
        g_autofree char *time = duration(line->values[run]);
        if (n++ == MAX_OUTLIERS_NAMED)
            g_string_append(outliers, " and more");
        else
            g_string_append_printf(outliers, "%srun %u (%s)", n > 1 ? ", " : "", run + 1, time);
    }
    if (outliers->len > 0)
        cb_listing_text(listing, CB_STYLE_PLAIN, "Its outliers: %s.", outliers->str);
}

static void print_meta(const CbListing *listing, const CbMeta *meta)
{
    g_autofree char *number = cb_format_count(meta->number);
    cb_listing_item(listing, "%s: %s", meta->key, meta->text ? meta->text : number);
}

static void print_conditions(const CbListing *listing, const CbProfile *summary)
{
    g_autoptr(GString) unknown = g_string_new(NULL);
    cb_listing_section(listing, "Conditions");
    for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++) {
        const CbMeta *meta = cb_profile_meta(summary, conditions[i].key);
        if (meta)
            print_meta(listing, meta);
        else if (conditions[i].expected)
            g_string_append_printf(unknown, "%s%s", unknown->len ? ", " : "", conditions[i].key);
    }
    const GPtrArray *all = cb_profile_contents(summary)->meta;
    for (guint i = 0; i < all->len; i++)
        if (g_str_has_prefix(((const CbMeta *)all->pdata[i])->key, "env."))
            print_meta(listing, all->pdata[i]);
    if (unknown->len > 0)
        cb_listing_item(listing, "unknown here: %s", unknown->str);
}

static void print_all(const CbBenchResult *result, const CbListing *listing)
{
    const CbProfile *summary = result->side->summary;
    const CbMeta *command = cb_profile_meta(summary, "command");
    const CbMeta *warmup = cb_profile_meta(summary, "warmup");
    g_autofree char *runs = cb_format_count_of(result->side->n_runs, "run", "runs");
    cb_listing_text(listing, CB_STYLE_TITLE, "%s of %s, after %" G_GUINT64_FORMAT " to warm up",
                    runs, command && command->text ? command->text : "a command",
                    warmup ? warmup->number : 0);
    print_table(listing, result);
    print_command(listing, result);
    print_conditions(listing, summary);
    if (*result->warnings)
        cb_listing_section(listing, "Warnings");
    for (char **warning = result->warnings; *warning; warning++)
        cb_listing_item(listing, "%s", *warning);
}

void cb_bench_format_text(const CbBenchResult *result, const CbFormatOptions *options, FILE *out)
{
    print_all(result, &(CbListing){out, options, FALSE});
}

void cb_bench_format_markdown(const CbBenchResult *result, const CbFormatOptions *options,
                              FILE *out)
{
    print_all(result, &(CbListing){out, options, TRUE});
}
