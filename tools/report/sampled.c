#include "tools/report/sampled.h"

#include "loader/base/error.h"

static const struct {
    CbLevel levels[5];
    gboolean with_inclusive;
} shapes[] = {
    [CB_SHOW_REGIONS] = {{CB_LEVEL_GROUP, CB_LEVEL_REGION, CB_LEVEL_FUNCTION}, FALSE},
    [CB_SHOW_FUNCTIONS] = {{CB_LEVEL_GROUP, CB_LEVEL_FUNCTION}, TRUE},
    [CB_SHOW_CALLERS] = {{CB_LEVEL_GROUP, CB_LEVEL_FUNCTION}, TRUE},
    [CB_SHOW_LINES] = {{CB_LEVEL_GROUP, CB_LEVEL_REGION, CB_LEVEL_FUNCTION, CB_LEVEL_LINE}, FALSE},
    [CB_SHOW_SOURCE] = {{CB_LEVEL_LINE}, TRUE},
    [CB_SHOW_STACKS] = {{CB_LEVEL_GROUP, CB_LEVEL_REGION, CB_LEVEL_STACK}, FALSE},
};

static int compare_places(gconstpointer left, gconstpointer right, gpointer places)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(places, (*(const CbCost *const *)left)->group)) -
           GPOINTER_TO_INT(g_hash_table_lookup(places, (*(const CbCost *const *)right)->group));
}

static void order_groups(const CbView *view, GPtrArray *groups)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (guint s = 0; s < view->sections->len; s++)
        g_hash_table_insert(places, (gpointer)((const CbSection *)view->sections->pdata[s])->group,
                            GINT_TO_POINTER(s));
    g_ptr_array_sort_with_data(groups, compare_places, places);
}

static gboolean has_grandchildren(const CbCost *root)
{
    for (guint i = 0; i < root->children->len; i++)
        if (((const CbCost *)root->children->pdata[i])->children)
            return TRUE;
    return FALSE;
}

CbSampled *cb_sampled_new(const CbView *view, const CbFormatOptions *options, CbSubject subject,
                          GError **error)
{
    const CbCostQuery query = {
        .event = cb_choose_event(view->report, options->event, error),
        .levels = shapes[subject].levels,
        .with_inclusive = shapes[subject].with_inclusive,
        .by_inclusive = options->by_inclusive || subject == CB_SHOW_CALLERS,
        .function = subject == CB_SHOW_CALLERS ? options->function : NULL,
    };
    if (!query.event)
        return NULL;
    g_autoptr(CbCost) root = cb_costs_new(view->report, &query);
    if (query.function && !has_grandchildren(root)) {
        cb_fail(error, "no sampled function matches '%s'; --functions lists them", query.function);
        return NULL;
    }
    /* Programs go by their cost, and the rest by number. */
    if (query.levels[0] == CB_LEVEL_GROUP && view->report->by != CB_BY_PROGRAM)
        order_groups(view, root->children);
    const CbSampled sampled = {
        view, options, subject, query.event, g_steal_pointer(&root), query.with_inclusive};
    return g_memdup2(&sampled, sizeof sampled);
}

void cb_sampled_free(CbSampled *sampled)
{
    if (sampled)
        cb_costs_free(sampled->root);
    g_free(sampled);
}

GPtrArray *cb_sampled_children(const CbSampled *sampled, const CbCost *parent, CbLevel level,
                               guint top, CbRest *rest)
{
    const CbViewOptions *cuts = &sampled->view->options;
    const double least = cuts->min_percent * (double)sampled->root->self.weight / 100;
    top = level <= CB_LEVEL_REGION ? G_MAXUINT
          : sampled->options->top  ? sampled->options->top
                                   : top;
    GPtrArray *shown = g_ptr_array_new();
    *rest = (CbRest){0};
    for (guint i = 0; parent->children && i < parent->children->len; i++) {
        CbCost *cost = parent->children->pdata[i];
        if (cost->level != level)
            continue;
        const gboolean too_deep = cuts->depth && cost->path && cost->path->depth > cuts->depth;
        if (shown->len < top && !too_deep && (double)cost->inclusive.weight >= least) {
            g_ptr_array_add(shown, cost);
        } else {
            rest->n++;
            rest->self.count += cost->self.count;
            rest->self.weight += cost->self.weight;
        }
    }
    return shown;
}

gboolean cb_format_check(const CbView *view, const CbFormatOptions *options, GError **error)
{
    if (options->subject == CB_SHOW_COUNTERS) {
        g_autoptr(GPtrArray) missing = cb_coverage_missing(view->report->coverage);
        return view->whole.own.counters.n > 0 || missing->len > 0 ||
               cb_fail(error, "%s; record them with --counters LIST or `cali-bpf ecount`",
                       view->report->files->len > 1 ? "the recordings have no counters in common"
                                                    : "the recording has no counters");
    }
    if (options->subject == CB_SHOW_CALLERS) {
        g_autoptr(CbSampled) sampled = cb_sampled_new(view, options, options->subject, error);
        return sampled != NULL;
    }
    return (options->subject == CB_SHOW_REGIONS && !options->event) ||
           cb_choose_event(view->report, options->event, error);
}
