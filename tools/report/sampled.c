#include "tools/report/sampled.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"

static const struct {
    CbLevel levels[5];
    gboolean with_inclusive;
} shapes[] = {
    [CB_SHOW_REGIONS] = {{CB_LEVEL_SECTION, CB_LEVEL_REGION, CB_LEVEL_FUNCTION}, FALSE},
    [CB_SHOW_FUNCTIONS] = {{CB_LEVEL_SECTION, CB_LEVEL_FUNCTION}, TRUE},
    [CB_SHOW_CALLERS] = {{CB_LEVEL_SECTION, CB_LEVEL_FUNCTION}, TRUE},
    [CB_SHOW_LINES] = {{CB_LEVEL_SECTION, CB_LEVEL_REGION, CB_LEVEL_FUNCTION, CB_LEVEL_LINE},
                       FALSE},
    [CB_SHOW_SOURCE] = {{CB_LEVEL_LINE}, TRUE},
    [CB_SHOW_STACKS] = {{CB_LEVEL_SECTION, CB_LEVEL_REGION, CB_LEVEL_FRAME}, FALSE},
};

static int compare_places(const CbTreeNode *a, const CbTreeNode *b, const void *data G_GNUC_UNUSED)
{
    return a->level == CB_LEVEL_SECTION ? CB_COMPARE(a->section->place, b->section->place) : 0;
}

static gboolean has_grandchildren(const CbTreeNode *root)
{
    for (const CbTreeNode *child = root->first_child; child; child = child->next_sibling)
        if (child->first_child)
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
    g_autoptr(CbTree) tree = cb_costs_new(view->report, &query);
    if (query.function && !has_grandchildren(tree->root)) {
        cb_fail(error, "no sampled function matches '%s'; --functions lists them", query.function);
        return NULL;
    }
    /* Programs go by their cost, and the rest by number. */
    if (query.levels[0] == CB_LEVEL_SECTION && view->report->by != CB_BY_PROGRAM)
        cb_tree_sort(tree, compare_places, NULL);
    const uint64_t total = tree->root->costs[CB_COST_WEIGHT].self;
    const CbSampled sampled = {
        view, options, subject, query.event, g_steal_pointer(&tree), total, query.with_inclusive};
    return g_memdup2(&sampled, sizeof sampled);
}

void cb_sampled_free(CbSampled *sampled)
{
    if (sampled)
        cb_tree_free(sampled->tree);
    g_free(sampled);
}

GPtrArray *cb_sampled_children(const CbSampled *sampled, const CbTreeNode *parent, CbLevel level,
                               guint top, CbRest *rest)
{
    const CbViewOptions *cuts = &sampled->view->options;
    const double least = cuts->min_percent * (double)sampled->total / 100;
    top = level <= CB_LEVEL_REGION ? G_MAXUINT
          : sampled->options->top  ? sampled->options->top
                                   : top;
    GPtrArray *shown = g_ptr_array_new();
    *rest = (CbRest){0};
    for (CbTreeNode *cost = parent->first_child; cost; cost = cost->next_sibling) {
        if (cost->level != level)
            continue;
        const gboolean too_deep = level == CB_LEVEL_REGION && cuts->depth && cost->path &&
                                  cost->path->depth > cuts->depth;
        if (shown->len < top && !too_deep &&
            (double)cost->costs[CB_COST_WEIGHT].inclusive >= least) {
            g_ptr_array_add(shown, cost);
        } else {
            rest->n++;
            rest->costs[CB_COST_SAMPLES].self += cost->costs[CB_COST_SAMPLES].self;
            rest->costs[CB_COST_WEIGHT].self += cost->costs[CB_COST_WEIGHT].self;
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
