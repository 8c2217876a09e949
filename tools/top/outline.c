#include "tools/top/outline.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"

#include <string.h>

/* ---- Columns ---- */

const CbTopColumn cb_top_columns_by_importance[CB_N_TOP_COLUMNS] = {
    CB_TOP_INCLUSIVE_SHARE, CB_TOP_SELF_SHARE, CB_TOP_RATE,
    CB_TOP_MPI_RATE,        CB_TOP_P99,        CB_TOP_CPU_SHARE,
    CB_TOP_WAIT_SHARE,      CB_TOP_CALLS,      CB_TOP_SELF,
    CB_TOP_INCLUSIVE,       CB_TOP_P50,        CB_TOP_BLOCKED,
    CB_TOP_RUNQUEUE,
};

gboolean cb_figures_are_of_iterations(const CbFigures *figures)
{
    return figures->own.iterations.count > 0;
}

static gboolean get_calls(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    *value = figures->own.iterations.count;
    return *value > 0 || cb_column_get(cb_column_find("count"), figures, value);
}

static gboolean get_percentile(const CbFigures *figures, int percent, uint64_t *value)
{
    const CbMetrics *own = &figures->own;
    return cb_stat_get(cb_figures_are_of_iterations(figures) ? &own->iterations : &own->visits,
                       percent, value);
}

static gboolean get_inclusive_share(const CbFigures *figures, int which G_GNUC_UNUSED,
                                    uint64_t *value)
{
    return cb_column_get(cb_column_find("percent"), figures, value);
}

static gboolean get_wait_share(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    if (!cb_column_get(cb_column_find("cpu_percent"), figures, value))
        return FALSE;
    *value = CB_WHOLE - *value;
    return TRUE;
}

static gboolean get_traffic(const CbFigures *figures, int which G_GNUC_UNUSED, uint64_t *value)
{
    const CbCounters *counters = &figures->own.counters;
    uint64_t sent = 0, received = 0;
    const gboolean known = cb_counters_get(counters, CB_ATTRIBUTE(MPI_BYTES_SENT), &sent);
    cb_counters_get(counters, CB_ATTRIBUTE(MPI_BYTES_RECEIVED), &received);
    *value = sent + received;
    return known;
}

const CbColumn *cb_top_column(CbTopColumn id)
{
    /* Those with no function are the report's. */
    static const CbColumn columns[CB_N_TOP_COLUMNS] = {
        [CB_TOP_RATE] = {.heading = "Calls/s", .unit = CB_UNIT_COUNT, .get = get_calls},
        [CB_TOP_CALLS] = {.heading = "Calls", .unit = CB_UNIT_COUNT, .get = get_calls},
        [CB_TOP_INCLUSIVE_SHARE] = {.heading = "Incl%",
                                    .unit = CB_UNIT_SHARE,
                                    .get = get_inclusive_share},
        [CB_TOP_SELF_SHARE] = {.name = "self_percent"},
        [CB_TOP_INCLUSIVE] = {.name = "inclusive_ns"},
        [CB_TOP_SELF] = {.name = "self_ns"},
        [CB_TOP_P50] = {.heading = "p50", .unit = CB_UNIT_NS, .get = get_percentile, .which = 50},
        [CB_TOP_P99] = {.heading = "p99", .unit = CB_UNIT_NS, .get = get_percentile, .which = 99},
        [CB_TOP_CPU_SHARE] = {.name = "cpu_percent"},
        [CB_TOP_WAIT_SHARE] = {.heading = "Wait%", .unit = CB_UNIT_SHARE, .get = get_wait_share},
        [CB_TOP_BLOCKED] = {.name = "blocked_ns"},
        [CB_TOP_RUNQUEUE] = {.name = "runqueue_ns"},
        [CB_TOP_MPI_RATE] = {.heading = "MPI B/s", .unit = CB_UNIT_COUNT, .get = get_traffic},
    };
    return columns[id].get ? &columns[id] : cb_column_find(columns[id].name);
}

static char *rate_text(double rate)
{
    if (rate >= 1e6)
        return g_strdup_printf("%.2fM", rate / 1e6);
    if (rate >= 100 || rate == 0)
        return cb_format_count((uint64_t)(rate + 0.5));
    return rate < 0.01 ? g_strdup("<0.01") : g_strdup_printf(rate < 1 ? "%.2f" : "%.1f", rate);
}

char *cb_top_cell(CbTopColumn id, const CbFigures *figures, uint64_t duration_ns)
{
    const CbColumn *column = cb_top_column(id);
    uint64_t value;
    const gboolean is_rate = id == CB_TOP_RATE || id == CB_TOP_MPI_RATE;
    if (!cb_column_get(column, figures, &value) || (is_rate && duration_ns == 0))
        return g_strdup("-");
    if (is_rate)
        return rate_text((double)value * 1e9 / (double)duration_ns);
    if (column->unit == CB_UNIT_SHARE)
        return g_strdup_printf("%.1f", (double)value * 100 / CB_WHOLE);
    return column->unit == CB_UNIT_NS ? cb_format_duration(value) : cb_format_count(value);
}

/* ---- Lines ---- */

/* FNV-1a, with the final NUL. */
static uint64_t extend_key(uint64_t key, const char *text)
{
    do
        key = (key ^ (guchar)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return key;
}

static char *heading_of(const CbSection *section, const CbGroup *values)
{
    const char *program = section->identity.program ? section->identity.program : "";
    g_autofree char *pairs = cb_group_to_text(values);
    return g_strconcat(program, *program && values ? ", " : "", pairs, NULL);
}

static void add_section(CbOutline *outline, const CbSection *section)
{
    const guint headed = outline->view->sections->len > 1 || outline->view->attributes->len > 0;
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint64_t)); /* by depth */
    g_array_set_size(keys, 1);
    const CbTreeNode *last = NULL;
    for (guint i = 0; i < section->lines->len; i++) {
        const CbTreeNode *region = section->lines->pdata[i];
        if (!last || cb_line_values(last) != cb_line_values(region)) {
            char *heading = heading_of(section, cb_line_values(region));
            const CbOutlineLine line = {.key = extend_key(1, heading), .heading = heading};
            g_ptr_array_add(outline->headings, heading);
            g_array_index(keys, uint64_t, 0) = line.key;
            g_array_append_vals(outline->lines, &line, headed);
        }
        const CbPath *path = region->path;
        const uint64_t parent = g_array_index(keys, uint64_t, path->depth - 1);
        const CbOutlineLine line = {.key = extend_key(parent + path->kind, path->name),
                                    .level = path->depth - 1 + headed,
                                    .region = region};
        g_array_append_val(outline->lines, line);
        g_array_set_size(keys, path->depth);
        g_array_append_val(keys, line.key);
        last = region;
    }
}

static char *comparable(const char *text)
{
    g_autofree char *shown = cb_text_for_terminal(text);
    return g_utf8_casefold(shown, -1);
}

/* Keeps the lines that match, and those above them. */
static void filter(GArray *lines, const char *text)
{
    g_autofree char *wanted = comparable(text);
    CbOutlineLine *all = (CbOutlineLine *)lines->data;
    guint first = lines->len;
    for (guint i = lines->len; i-- > 0;) {
        g_autofree char *name = all[i].region ? comparable(all[i].region->path->name) : NULL;
        if ((first < lines->len && all[i].level < all[first].level) ||
            (name && strstr(name, wanted)))
            all[--first] = all[i];
    }
    g_array_remove_range(lines, 0, first);
}

static void fold(GArray *lines, GHashTable *folded)
{
    CbOutlineLine *all = (CbOutlineLine *)lines->data;
    guint n = 0;
    for (guint i = 0; i < lines->len; i++) {
        if (n > 0 && all[n - 1].folded && all[i].level > all[n - 1].level)
            continue;
        all[i].has_children = i + 1 < lines->len && all[i + 1].level > all[i].level;
        all[i].folded = all[i].has_children && g_hash_table_contains(folded, &all[i].key);
        all[n++] = all[i];
    }
    g_array_set_size(lines, n);
}

CbOutline *cb_outline_new(const CbProfile *profile, const CbOutlineOptions *options)
{
    CbOutline *outline = g_new(CbOutline, 1);
    const CbViewOptions order = {
        .sort = options->sort < CB_N_TOP_COLUMNS ? cb_top_column(options->sort) : NULL,
        .reach = CB_SORT_GROUPS};
    outline->report = cb_report_new(CB_BY_PROGRAM, options->flat, FALSE);
    cb_report_add(outline->report, profile, "");
    outline->view = cb_view_new(outline->report, &order);
    outline->lines = g_array_new(FALSE, FALSE, sizeof(CbOutlineLine));
    outline->headings = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < outline->view->sections->len; i++)
        add_section(outline, outline->view->sections->pdata[i]);
    if (options->filter)
        filter(outline->lines, options->filter);
    fold(outline->lines, options->folded);
    return outline;
}

void cb_outline_free(CbOutline *outline)
{
    if (!outline)
        return;
    g_array_unref(outline->lines);
    g_ptr_array_unref(outline->headings);
    cb_view_free(outline->view);
    cb_report_free(outline->report);
    g_free(outline);
}
