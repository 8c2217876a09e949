/* Which rank made the others wait, in which region and doing what, in each format. */
#include "loader/base/text.h"
#include "tools/analysis/causes.h"
#include "tools/report/cells.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"

#include <inttypes.h>

#define REGIONS 10
#define RANKS_OF_REGION 4
/* By default, a smaller part of the waiting has no row of its own. */
#define LEAST_PART 100
#define ROOMY_WIDTH 72
#define UNEXPLAINED_LABEL "(no known cause)"

typedef struct {
    GArray *rows;
    uint64_t wait_ns;
} DelayTable;

static char *format_estimate(uint64_t time_ns)
{
    g_autofree char *time = cb_format_value(CB_UNIT_NS, time_ns);
    return g_strconcat("~", time, NULL);
}

static void clear_row(gpointer data)
{
    CbDelayRow *row = data;
    g_free(row->label);
    for (size_t c = 0; c < CB_N_DELAY_CELLS; c++)
        g_free(row->cells[c]);
}

static void add_row(DelayTable *table, uint32_t depth, char *label, const CbDelay *delay)
{
    const uint64_t known_ns = delay->cpu_ns + delay->blocked_ns + delay->runqueue_ns;
    const CbDelayRow row = {depth,
                            label,
                            depth == 1 && delay->path,
                            {format_estimate(delay->caused_wait_ns),
                             cb_format_share(delay->caused_wait_ns, table->wait_ns),
                             cb_format_share(delay->cpu_ns, known_ns),
                             cb_format_share(delay->blocked_ns, known_ns),
                             cb_format_share(delay->runqueue_ns, known_ns)}};
    g_array_append_val(table->rows, row);
}

/* The first of a list has a row unless it is one of many like it. */
static gboolean has_row(const DelayTable *table, const CbDelay *delay, guint place, guint top,
                        guint usual_top, uint64_t list_ns)
{
    const uint64_t least_ns = (place == 0 ? list_ns : table->wait_ns) / LEAST_PART;
    return top ? place < top : place < usual_top && delay->caused_wait_ns >= least_ns;
}

/* For the last `n` of `n_all`. */
static void add_rest(DelayTable *table, uint32_t depth, guint n, guint n_all, const char *what,
                     const CbDelay *rest)
{
    g_autofree char *count = cb_format_count(n);
    if (n > 0)
        add_row(
            table, depth,
            g_strdup_printf("(%s %s%s%s)", count, n < n_all ? "more " : "", what, n > 1 ? "s" : ""),
            rest);
}

static void add_region(DelayTable *table, const CbRegionDelays *region, guint top)
{
    const GArray *ranks = region->ranks;
    add_row(table, 1, cb_path_label(region->sum.path, TRUE), &region->sum);
    CbDelay rest = {0};
    guint n_rest = 0;
    for (guint i = 0; i < ranks->len; i++) {
        const CbDelay *delay = &g_array_index(ranks, CbDelay, i);
        if (n_rest == 0 && (i + 1 == ranks->len || has_row(table, delay, i, top, RANKS_OF_REGION,
                                                           region->sum.caused_wait_ns))) {
            add_row(table, 2, cb_delay_rank_text(delay), delay);
        } else {
            cb_delay_add(&rest, delay);
            n_rest++;
        }
    }
    add_rest(table, 2, n_rest, ranks->len, "rank", &rest);
}

GArray *cb_delay_rows(const CbView *view, guint top)
{
    const CbDelays *delays = cb_report_delays(view->report);
    g_autoptr(GPtrArray) regions = cb_view_delays(view);
    DelayTable table = {g_array_new(FALSE, FALSE, sizeof(CbDelayRow)), delays->wait_ns};
    g_array_set_clear_func(table.rows, clear_row);
    CbDelay rest = {0};
    guint n_rest = 0;
    for (guint i = 0; i < regions->len; i++) {
        const CbRegionDelays *region = regions->pdata[i];
        if (has_row(&table, &region->sum, i, top, REGIONS, 0)) {
            add_region(&table, region, top);
        } else {
            cb_delay_add(&rest, &region->sum);
            n_rest++;
        }
    }
    add_rest(&table, 1, n_rest, regions->len, "region", &rest);
    if (delays->wait_ns > 0)
        add_row(&table, 1, g_strdup(UNEXPLAINED_LABEL),
                &(CbDelay){.caused_wait_ns = cb_unexplained_wait_ns(delays)});
    return table.rows;
}

/* Empty unless one region explains most of the waiting. */
static char *name_main_cause(const GPtrArray *regions, uint64_t wait_ns)
{
    const CbRegionDelays *region = regions->len > 0 ? regions->pdata[0] : NULL;
    if (!region || region->sum.caused_wait_ns <= wait_ns / 2)
        return g_strdup("");
    const CbDelay *first = &g_array_index(region->ranks, CbDelay, 0);
    const gboolean is_one = first->caused_wait_ns > wait_ns / 2;
    const char *cause = cb_delay_cause(is_one ? first : &region->sum);
    g_autofree char *who = is_one ? cb_delay_rank_text(first) : g_strdup("several ranks");
    g_autofree char *path = cb_path_label(region->sum.path, TRUE);
    return g_strdup_printf(" Mostly they waited for %s%s%s %s%s.", who, cause ? ", " : "",
                           cause ? cause : "", region->sum.path ? "in " : "outside every region",
                           region->sum.path ? path : "");
}

char *cb_delays_summary(const CbView *view)
{
    const CbDelays *delays = cb_report_delays(view->report);
    const CbTimeUsage *job = &view->report->tree->root->figures->usage;
    g_autoptr(GError) lack = NULL;
    if (!view->report->teams->has_mpi)
        return NULL;
    if (!cb_parallel_check(view, CB_SHOW_DELAYS, &lack))
        return g_strconcat("There are no delays to show: ", lack->message, ".", NULL);
    if (delays->wait_ns == 0)
        return g_strdup("No rank was seen to wait for another.");
    g_autoptr(GPtrArray) regions = cb_view_delays(view);
    g_autofree char *all = format_estimate(delays->wait_ns);
    g_autofree char *each = format_estimate(delays->wait_ns / MAX(job->n_ranks, 1));
    g_autofree char *main_cause = name_main_cause(regions, delays->wait_ns);
    return g_strdup_printf("Ranks waited %s for others, or %s each.%s", all, each, main_cause);
}

void cb_print_delays(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    static const char *const headings[CB_N_DELAY_CELLS] = {"Caused", "%", "Computing%", "Blocked%",
                                                           "No CPU%"};
    g_autofree char *summary = cb_delays_summary(view);
    g_autoptr(GArray) rows = cb_delay_rows(view, options->top);
    if (summary)
        cb_print_paragraph(CB_STYLE_PLAIN, options, out, "%s", summary);
    if (rows->len == 0)
        return;
    CbDelayRow *row = (CbDelayRow *)rows->data;
    gboolean has_causes = FALSE;
    g_autoptr(CbGrid) grid = cb_grid_new("Region and late rank", options);
    for (guint i = 0; i < rows->len; i++) {
        has_causes |= row[i].cells[CB_N_DELAY_CELLS - 1] != NULL;
        cb_grid_add_row(grid, row[i].depth, g_steal_pointer(&row[i].label), NULL, CB_STYLE_PLAIN);
    }
    cb_grid_start_columns(grid, options->width > 0 && options->width < ROOMY_WIDTH);
    for (size_t c = 0; c < CB_N_DELAY_CELLS; c++) {
        GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
        for (guint i = 0; i < rows->len; i++)
            g_ptr_array_add(cells, g_steal_pointer(&row[i].cells[c]));
        cb_grid_add_column(grid, headings[c], cells);
    }
    cb_grid_print(grid, out);
    cb_print_paragraph(
        CB_STYLE_FAINT, options, out,
        "All of these are estimates. Caused is the other ranks' waiting, summed; the "
        "rest of a row is its share of all waiting%s.",
        has_causes ? ", and what the late rank was doing" : "");
}

/* ---- For programs ---- */

static void put_row(const CbDelay *delay, const char *name, FILE *out)
{
    g_autofree char *path = cb_path_to_text(delay->path);
    cb_csv_put_text(path, out);
    fputc(',', out);
    cb_csv_put_text(delay->path ? delay->path->name : name, out);
    fputc(',', out);
    if (delay->rank >= 0)
        fprintf(out, "%" PRId64, delay->rank);
    fprintf(out, ",%" PRIu64, delay->caused_wait_ns);
    if (cb_delay_has_states(delay))
        fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",true\n", delay->cpu_ns,
                delay->blocked_ns, delay->runqueue_ns);
    else
        fputs(",,,,true\n", out);
}

void cb_delays_csv(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GArray) delays = cb_view_delays_of_ranks(view);
    const uint64_t unexplained_ns = cb_unexplained_wait_ns(cb_report_delays(view->report));
    fputs("path,name,rank,caused_wait_ns,cpu_ns,blocked_ns,runqueue_ns,estimated\n", out);
    for (guint i = 0; i < delays->len && (!options->top || i < options->top); i++)
        put_row(&g_array_index(delays, CbDelay, i), CB_OUTSIDE_LABEL, out);
    put_row(&(CbDelay){.rank = -1, .caused_wait_ns = unexplained_ns}, UNEXPLAINED_LABEL, out);
}

json_t *cb_delay_json(const CbDelay *delay)
{
    json_t *object = json_object();
    if (delay->rank >= 0)
        json_object_set_new(object, "rank", json_integer(delay->rank));
    json_object_set_new(object, "path", cb_json_path(delay->path));
    json_object_set_new(object, "caused_wait_ns", cb_json_uint(delay->caused_wait_ns));
    if (cb_delay_has_states(delay)) {
        json_object_set_new(object, "cpu_ns", cb_json_uint(delay->cpu_ns));
        json_object_set_new(object, "blocked_ns", cb_json_uint(delay->blocked_ns));
        json_object_set_new(object, "runqueue_ns", cb_json_uint(delay->runqueue_ns));
    }
    json_object_set_new(object, "estimated", json_true());
    return object;
}

void cb_delays_json(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    const CbDelays *all = cb_report_delays(view->report);
    if (!cb_report_knows_delays(view->report))
        return;
    g_autoptr(GArray) delays = cb_view_delays_of_ranks(view);
    fputs(",\n \"delays\": [", out);
    for (guint i = 0; i < delays->len && (!options->top || i < options->top); i++)
        cb_json_dump(i > 0 ? ",\n  " : "\n  ", cb_delay_json(&g_array_index(delays, CbDelay, i)),
                     out);
    cb_json_dump("],\n \"waiting\": ",
                 json_pack("{so so sb}", "wait_ns", cb_json_uint(all->wait_ns), "unexplained_ns",
                           cb_json_uint(cb_unexplained_wait_ns(all)), "estimated", TRUE),
                 out);
}
