#include "tools/analysis/costs.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    const CbReport *report;
    const CbCostQuery *query;
    CbTree *tree;
    const CbSectionSample *sample;
    const CbFrame *leaf;
} Charging;

static CbTreeNode *charge(const Charging *adding, CbTreeNode *node, gboolean is_self)
{
    const uint64_t amounts[] = {
        [CB_COST_SAMPLES] = adding->sample->count, [CB_COST_WEIGHT] = adding->sample->weight};
    const gboolean is_new = node->pass != adding->tree->n_passes;
    node->pass = adding->tree->n_passes;
    for (int c = 0; c < CB_N_SAMPLE_COSTS; c++) {
        node->costs[c].self += is_self ? amounts[c] : 0;
        node->costs[c].inclusive += is_new ? amounts[c] : 0;
    }
    return node;
}

static CbTreeNode *charge_child(const Charging *adding, CbTreeNode *parent, CbLevel level,
                                const void *key, gboolean is_self)
{
    return charge(adding, cb_tree_child(adding->tree, parent, level, key), is_self);
}

static gboolean matches(const char *function, const char *wanted)
{
    const size_t length = strlen(wanted);
    if (strncmp(function, wanted, length) == 0 && (!function[length] || function[length] == '('))
        return TRUE;
    return fnmatch(wanted, function, 0) == 0;
}

/* `callee` is NULL for the innermost frame. */
static void add_frame(Charging *adding, CbTreeNode *node, const CbLevel *level,
                      const CbFrame *frame, const CbFrame *callee)
{
    const char *wanted = adding->query->function;
    if (wanted && !matches(frame->function, wanted))
        return;
    for (; *level != CB_LEVEL_ROOT; level++)
        node = charge_child(adding, node, *level, frame, !callee);
    if (wanted && frame->caller)
        charge_child(adding, node, CB_LEVEL_CALLER, frame->caller, !callee);
    if (wanted && callee)
        charge_child(adding, node, CB_LEVEL_CALLEE, callee, callee == adding->leaf);
}

const CbFrame *cb_user_frame(const CbFrame *stack)
{
    while (stack && g_str_equal(stack->module, CB_KERNEL_MODULE))
        stack = stack->caller;
    return stack && !g_str_equal(stack->function, CB_UNKNOWN_CALLERS) ? stack : NULL;
}

static void add_sample(Charging *adding)
{
    const CbSectionSample *sample = adding->sample;
    const void *const keys[] = {
        [CB_LEVEL_SECTION] = sample->section,
        [CB_LEVEL_REGION] = adding->report->flat && sample->path
                                ? cb_report_name(adding->report, sample->path)
                                : sample->path,
        [CB_LEVEL_FRAME] = sample->stack,
    };
    adding->tree->n_passes++;
    CbTreeNode *node = charge(adding, adding->tree->root, TRUE);
    const CbLevel *level = adding->query->levels;
    for (; *level != CB_LEVEL_ROOT && *level <= CB_LEVEL_FRAME; level++)
        node = charge_child(adding, node, *level, keys[*level], TRUE);

    const CbFrame *blocked =
        g_str_equal(sample->event, CB_SAMPLE_OFF_CPU) ? cb_user_frame(sample->stack) : NULL;
    adding->leaf = blocked ? blocked : sample->stack;
    add_frame(adding, node, level, adding->leaf, NULL);
    for (const CbFrame *callee = adding->leaf; adding->query->with_inclusive && callee->caller;
         callee = callee->caller)
        add_frame(adding, node, level, callee->caller, callee);
}

/* What is still equal keeps the order of the samples. */
static int compare_costs(const CbTreeNode *a, const CbTreeNode *b, const void *data)
{
    const CbCostQuery *query = data;
    const CbCost *p = &a->costs[CB_COST_WEIGHT], *q = &b->costs[CB_COST_WEIGHT];
    int order = CB_COMPARE(a->level, b->level);
    if (!order && !query->by_inclusive)
        order = CB_COMPARE(q->self, p->self);
    order = order ? order : CB_COMPARE(q->inclusive, p->inclusive);
    order = order ? order : CB_COMPARE(q->self, p->self);
    if (order || a->level < CB_LEVEL_FUNCTION)
        return order;
    if (a->level != CB_LEVEL_LINE)
        return strcmp(a->frame->function, b->frame->function);
    order = g_strcmp0(a->frame->file, b->frame->file);
    return order ? order : CB_COMPARE(cb_frame_line(a->frame), cb_frame_line(b->frame));
}

CbTree *cb_costs_new(const CbReport *report, const CbCostQuery *query)
{
    Charging adding = {report, query, .tree = cb_tree_new(CB_N_SAMPLE_COSTS, FALSE)};
    for (guint i = 0; i < report->samples->len; i++) {
        adding.sample = report->samples->pdata[i];
        if (g_str_equal(adding.sample->event, query->event))
            add_sample(&adding);
    }
    cb_tree_sort(adding.tree, compare_costs, query);
    return adding.tree;
}

static int preference(const char *event)
{
    return g_str_equal(event, CB_SAMPLE_CPU) ? 2 : !g_str_equal(event, CB_SAMPLE_OFF_CPU);
}

const char *cb_choose_event(const CbReport *report, const char *wanted, GError **error)
{
    g_autoptr(GPtrArray) events = cb_coverage_events(report->coverage);
    const char *chosen = NULL;
    for (guint i = 0; i < events->len; i++) {
        const char *event = events->pdata[i];
        if (wanted ? g_str_equal(event, wanted) : !chosen || preference(event) > preference(chosen))
            chosen = event;
    }
    g_autofree char *list = cb_names_to_text(events);
    if (!chosen && events->len > 0)
        cb_fail(error, "there are no samples of '%s'; the recording has %s", wanted, list);
    else if (!chosen)
        cb_fail(error, "the recording has no samples; take them with %s",
                g_strcmp0(wanted, CB_SAMPLE_OFF_CPU) == 0 ? "--off-cpu"
                                                          : "--sample HZ or `cali-bpf fprof`");
    return chosen;
}

CbUnit cb_event_unit(const char *event)
{
    return g_str_has_suffix(event, "-clock") || g_str_equal(event, CB_SAMPLE_OFF_CPU)
               ? CB_UNIT_NS
               : CB_UNIT_COUNT;
}
