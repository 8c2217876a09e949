#include "tools/analysis/costs.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    const CbReport *report;
    const CbCostQuery *query;
    GHashTable *costs;
    const CbSample *sample;
    const CbFrame *leaf;
} Adding;

static guint hash_cost(gconstpointer key)
{
    const CbCost *cost = key;
    return CB_HASH((uintptr_t)cost->parent, (uintptr_t)cost->group, (uintptr_t)cost->path,
                   (uintptr_t)cost->stack, (uintptr_t)cost->function, (uintptr_t)cost->file,
                   cost->line);
}

/* A profile interns its strings. */
static gboolean equal_costs(gconstpointer left, gconstpointer right)
{
    const CbCost *a = left, *b = right;
    return a->parent == b->parent && a->level == b->level && a->group == b->group &&
           a->path == b->path && a->stack == b->stack && a->function == b->function &&
           a->module == b->module && a->file == b->file && a->line == b->line;
}

static CbCost make_key(const Adding *adding, const CbCost *parent, CbLevel level,
                       const CbFrame *frame)
{
    const CbSample *sample = adding->sample;
    CbCost key = {.parent = parent, .level = level, .group = parent->group, .path = parent->path};
    if (level == CB_LEVEL_GROUP) {
        key.group = sample->thread;
    } else if (level == CB_LEVEL_REGION) {
        key.path = adding->report->flat && sample->path
                       ? cb_profile_path_like(adding->report->threads_by_name, NULL, sample->path)
                       : sample->path;
    } else if (level == CB_LEVEL_STACK) {
        key.stack = frame;
    } else if (level == CB_LEVEL_LINE) {
        key.function = parent->function;
        key.module = parent->module;
        key.file = frame->file;
        key.line = frame->file ? frame->line : 0;
    } else {
        key.function = frame->function;
        key.module = frame->module;
    }
    return key;
}

static void add_amount(CbAmount *amount, const CbSample *sample)
{
    amount->count += sample->count;
    amount->weight += sample->weight;
}

static CbCost *charge(Adding *adding, CbCost *parent, CbLevel level, const CbFrame *frame,
                      gboolean is_self)
{
    const CbCost key = make_key(adding, parent, level, frame);
    CbCost *cost = g_hash_table_lookup(adding->costs, &key);
    if (!cost) {
        cost = g_memdup2(&key, sizeof key);
        g_hash_table_add(adding->costs, cost);
        if (!parent->children)
            parent->children = g_ptr_array_new_with_free_func((GDestroyNotify)cb_costs_free);
        g_ptr_array_add(parent->children, cost);
    }
    if (is_self)
        add_amount(&cost->self, adding->sample);
    if (cost->last_counted != adding->sample)
        add_amount(&cost->inclusive, adding->sample);
    cost->last_counted = adding->sample;
    return cost;
}

static gboolean matches(const char *function, const char *wanted)
{
    const size_t length = strlen(wanted);
    if (strncmp(function, wanted, length) == 0 && (!function[length] || function[length] == '('))
        return TRUE;
    return fnmatch(wanted, function, 0) == 0;
}

/* `callee` is NULL for the innermost frame. */
static void add_frame(Adding *adding, CbCost *cost, const CbLevel *level, const CbFrame *frame,
                      const CbFrame *callee)
{
    const char *wanted = adding->query->function;
    if (wanted && !matches(frame->function, wanted))
        return;
    for (; *level != CB_LEVEL_TOTAL; level++)
        cost = charge(adding, cost, *level, frame, !callee);
    if (wanted && frame->caller)
        charge(adding, cost, CB_LEVEL_CALLER, frame->caller, !callee);
    if (wanted && callee)
        charge(adding, cost, CB_LEVEL_CALLEE, callee, callee == adding->leaf);
}

const CbFrame *cb_user_frame(const CbFrame *stack)
{
    while (stack && g_str_equal(stack->module, CB_KERNEL_MODULE))
        stack = stack->caller;
    return stack && !g_str_equal(stack->function, CB_UNKNOWN_CALLERS) ? stack : NULL;
}

static void add_sample(Adding *adding, CbCost *cost)
{
    const CbSample *sample = adding->sample;
    add_amount(&cost->self, sample);
    add_amount(&cost->inclusive, sample);
    const CbLevel *level = adding->query->levels;
    for (; *level != CB_LEVEL_TOTAL && *level < CB_LEVEL_FUNCTION; level++)
        cost = charge(adding, cost, *level, sample->stack, TRUE);

    const CbFrame *blocked =
        g_str_equal(sample->event, CB_SAMPLE_OFF_CPU) ? cb_user_frame(sample->stack) : NULL;
    adding->leaf = blocked ? blocked : sample->stack;
    add_frame(adding, cost, level, adding->leaf, NULL);
    for (const CbFrame *callee = adding->leaf; adding->query->with_inclusive && callee->caller;
         callee = callee->caller)
        add_frame(adding, cost, level, callee->caller, callee);
}

/* What is still equal keeps the order of the samples. */
static int compare_costs(gconstpointer left, gconstpointer right, gpointer data)
{
    const CbCostQuery *query = data;
    const CbCost *a = *(const CbCost *const *)left, *b = *(const CbCost *const *)right;
    int order = CB_COMPARE(a->level, b->level);
    if (!order && !query->by_inclusive)
        order = CB_COMPARE(b->self.weight, a->self.weight);
    order = order ? order : CB_COMPARE(b->inclusive.weight, a->inclusive.weight);
    order = order ? order : CB_COMPARE(b->self.weight, a->self.weight);
    order = order ? order : g_strcmp0(a->function, b->function);
    order = order ? order : g_strcmp0(a->file, b->file);
    return order ? order : CB_COMPARE(a->line, b->line);
}

static void sort_costs(CbCost *cost, const CbCostQuery *query)
{
    if (!cost->children)
        return;
    g_ptr_array_sort_with_data(cost->children, compare_costs, (gpointer)query);
    for (guint i = 0; i < cost->children->len; i++)
        sort_costs(cost->children->pdata[i], query);
}

CbCost *cb_costs_new(const CbReport *report, const CbCostQuery *query)
{
    const GPtrArray *samples = cb_profile_contents(report->sum)->samples;
    g_autoptr(GHashTable) costs = g_hash_table_new(hash_cost, equal_costs);
    Adding adding = {.report = report, .query = query, .costs = costs};
    CbCost *root = g_new0(CbCost, 1);
    for (guint i = 0; i < samples->len; i++) {
        adding.sample = samples->pdata[i];
        if (g_str_equal(adding.sample->event, query->event))
            add_sample(&adding, root);
    }
    sort_costs(root, query);
    return root;
}

void cb_costs_free(CbCost *root)
{
    if (root && root->children)
        g_ptr_array_unref(root->children);
    g_free(root);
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
