#include "tools/analysis/calls.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/analysis/columns.h"
#include "tools/analysis/costs.h"

#include <string.h>

/* ---- Measures ---- */

/* The formats cannot say "unknown", so a column that some region lacks is left out. */
static gboolean is_whole(const CbView *view, const CbColumn *column)
{
    gboolean any = FALSE;
    for (guint s = 0; s < view->sections->len; s++) {
        const GPtrArray *lines = ((const CbSection *)view->sections->pdata[s])->lines;
        for (guint i = 0; i < lines->len; i++) {
            const CbFigures *figures = ((const CbTreeNode *)lines->pdata[i])->figures;
            uint64_t value = 0;
            const gboolean known = cb_column_get(column, figures, &value);
            if (!known && (figures->own.self_ns > 0 || cb_metrics_time_is_in_parent(&figures->own)))
                return FALSE;
            any |= known;
        }
    }
    return any;
}

static void add(GArray *measures, CbMeasure measure)
{
    g_array_append_val(measures, measure);
}

static void add_sampled(GArray *measures, const CbReport *report)
{
    const char *first = cb_choose_event(report, NULL, NULL);
    if (!first)
        return;
    add(measures, (CbMeasure){first, cb_event_unit(first), NULL, first, FALSE});
    add(measures, (CbMeasure){"samples", CB_UNIT_COUNT, NULL, first, TRUE});
    g_autoptr(GPtrArray) events = cb_coverage_events(report->coverage);
    for (guint i = 0; i < events->len; i++) {
        const char *event = events->pdata[i];
        if (event != first)
            add(measures, (CbMeasure){event, cb_event_unit(event), NULL, event, FALSE});
    }
}

static void add_column(GArray *measures, const CbView *view, const char *name, CbMetricId id)
{
    const CbColumn *column = cb_column_find(cb_metric_table[id].column);
    if (is_whole(view, column))
        add(measures, (CbMeasure){name, column->unit, column, NULL, FALSE});
}

static void add_of_regions(GArray *measures, const CbView *view)
{
    add_column(measures, view, "time", CB_METRIC_SELF_NS);
    add_column(measures, view, "calls", CB_METRIC_COUNT);
    for (CbMetricId id = CB_FIRST_OS_METRIC; id < CB_N_FIXED_METRICS; id++) {
        g_autofree char *name = g_strdup(cb_metric_table[id].column);
        if (name && g_str_has_suffix(name, "_ns"))
            name[strlen(name) - strlen("_ns")] = '\0';
        if (name)
            add_column(measures, view, g_intern_string(name), id);
    }
    g_autoptr(GPtrArray) counters = cb_counter_columns(&view->whole, CB_DETAIL_MAIN);
    for (guint i = 0; i < counters->len; i++) {
        const CbColumn *column = counters->pdata[i];
        const CbMetric *metric = cb_metric_find(column->name); /* NULL for a ratio */
        if (metric && metric->merge == CB_MERGE_SUM)
            add(measures, (CbMeasure){column->name, column->unit, column, NULL, FALSE});
    }
}

GArray *cb_measures_list(const CbView *view, const char *wanted, GError **error)
{
    g_autoptr(GArray) measures = g_array_new(FALSE, FALSE, sizeof(CbMeasure));
    add_sampled(measures, view->report);
    add_of_regions(measures, view);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < measures->len; i++) {
        const CbMeasure measure = g_array_index(measures, CbMeasure, i);
        if (!wanted || g_str_equal(measure.name, wanted)) {
            g_array_prepend_val(g_array_remove_index(measures, i), measure);
            return g_steal_pointer(&measures);
        }
        g_ptr_array_add(names, (gpointer)measure.name);
    }
    g_autofree char *list = cb_names_to_text(names);
    if (names->len > 0)
        cb_fail(error, "the recording has no event '%s'; it has %s", wanted, list);
    else
        cb_fail(error, "there is nothing to export: no times, counters or samples were recorded");
    return NULL;
}

static const char *unit_of(const CbMeasure *measure)
{
    return measure->unit == CB_UNIT_NS ? "ns" : measure->unit == CB_UNIT_BYTES ? "bytes" : NULL;
}

char *cb_measure_describe(const CbMeasure *measure)
{
    const char *unit = unit_of(measure);
    g_autofree char *text =
        g_strconcat(measure->name, measure->event ? " (sampled" : " (of regions", unit ? ", " : "",
                    unit ? unit : "", ")", NULL);
    return cb_text_for_terminal(text);
}

/* ---- The tree ---- */

typedef struct {
    CbCallTree *calls;
    CbCallIdentity by;
    const CbPath **paths;   /* the tree's, by the index of the report's */
    const CbFrame **frames; /* the same */
    CbTreeNode **tops;      /* by a section's place */
    GHashTable *labels;     /* from the report's strings */
    GHashTable *titles;     /* to the first node that has it */
    GPtrArray *stack;
} CallBuilder;

/* Readers trim spaces, and take an empty name for none. */
static const char *label_of(const CallBuilder *builder, const char *text)
{
    if (!text || builder->by == CB_CALLS_BY_REGION)
        return text;
    char *label = g_hash_table_lookup(builder->labels, text);
    if (!label) {
        label = cb_path_label(&(CbPath){.name = text}, FALSE);
        g_hash_table_insert(builder->labels, (gpointer)text, label);
    }
    return label;
}

/* Calls that are not to be told apart get the same path or frame. */
static void merge_paths_and_frames(const CallBuilder *builder, const CbContents *from)
{
    CbProfile *labels = builder->calls->labels;
    const gboolean is_raw = builder->by == CB_CALLS_BY_REGION;
    for (guint i = 0; i < from->paths->len; i++) {
        const CbPath *path = from->paths->pdata[i];
        builder->paths[i] =
            is_raw ? path
                   : cb_profile_path(labels, cb_path_copy(builder->paths, path->parent),
                                     CB_KIND_REGION, label_of(builder, path->name));
    }
    /* Most frames differ only in their callers, and a tree finds that out without reading text. */
    g_autoptr(CbTree) sites = cb_tree_new(0, FALSE);
    for (guint i = 0; i < from->frames->len; i++) {
        const CbFrame *frame = from->frames->pdata[i];
        CbTreeNode *site = cb_tree_child(sites, sites->root, CB_LEVEL_FUNCTION, frame);
        if (builder->by == CB_CALLS_BY_LINE)
            site = cb_tree_child(sites, site, CB_LEVEL_LINE, frame);
        if (site->frame != frame && site->frame->inlined == frame->inlined) {
            builder->frames[i] = builder->frames[site->frame->index];
            continue;
        }
        CbFrame like = {
            .function = label_of(builder, frame->function),
            .module = label_of(builder, *frame->module || is_raw ? frame->module : "[unknown]")};
        if (builder->by == CB_CALLS_BY_LINE) {
            like.file = label_of(builder, frame->file);
            like.line = cb_frame_line(frame);
            like.inlined = frame->inlined;
        }
        builder->frames[i] = cb_profile_frame(labels, NULL, &like);
    }
}

static void add_figures(const CallBuilder *builder, CbTreeNode *call, CbFigures *figures)
{
    if (builder->by == CB_CALLS_BY_REGION) {
        call->figures = figures;
        return;
    }
    const GArray *measures = builder->calls->measures;
    for (guint m = 0; m < measures->len; m++) {
        const CbColumn *column = g_array_index(measures, CbMeasure, m).column;
        uint64_t value = 0;
        if (column && cb_column_get(column, figures, &value))
            call->costs[m].self += value;
    }
    call->costs[measures->len].self += figures->own.count + figures->own.open;
}

static CbTreeNode *find_top(const CallBuilder *builder, const CbSection *section)
{
    CbTree *tree = builder->calls->tree;
    if (!section->title)
        return tree->root;
    CbTreeNode *top = g_hash_table_lookup(builder->titles, section->title);
    if (!top || builder->by == CB_CALLS_BY_REGION) {
        top = cb_tree_child(tree, tree->root, CB_LEVEL_SECTION, section);
        g_hash_table_insert(builder->titles, section->title, top);
    }
    return top;
}

static void add_section(const CallBuilder *builder, CbSection *section)
{
    CbTree *tree = builder->calls->tree;
    CbTreeNode *top = builder->tops[section->place] = find_top(builder, section);
    top->figures = section->node->figures;
    for (guint i = 0; i < section->lines->len; i++) {
        const CbTreeNode *line = section->lines->pdata[i];
        add_figures(builder, cb_tree_region(tree, top, builder->paths[line->path->index]),
                    line->figures);
    }
    if (section->outside.own.counters.n > 0)
        add_figures(builder, cb_tree_child(tree, top, CB_LEVEL_REGION, NULL), &section->outside);
}

static void add_sample(const CallBuilder *builder, const CbSectionSample *sample)
{
    const CbCallTree *calls = builder->calls;
    CbTreeNode *call = cb_tree_region(calls->tree, builder->tops[sample->section->place],
                                      cb_path_copy(builder->paths, sample->path));
    if (!sample->path && builder->by == CB_CALLS_BY_REGION && calls->view->has_regions)
        call = cb_tree_child(calls->tree, call, CB_LEVEL_REGION, NULL);

    GPtrArray *stack = builder->stack;
    for (const CbFrame *frame = sample->stack; frame; frame = frame->caller)
        g_ptr_array_add(stack, (gpointer)builder->frames[frame->index]);
    while (stack->len > 0)
        call = cb_tree_child(calls->tree, call, CB_LEVEL_FRAME,
                             g_ptr_array_remove_index(stack, stack->len - 1));
    for (guint m = 0; m < calls->measures->len; m++) {
        const CbMeasure *measure = &g_array_index(calls->measures, CbMeasure, m);
        if (g_strcmp0(measure->event, sample->event) == 0)
            call->costs[m].self += measure->counts_samples ? sample->count : sample->weight;
    }
    call->costs[calls->measures->len].self += sample->count;
}

static void list_names(CbCallTree *calls)
{
    CbTree *names = calls->names = cb_tree_new(calls->tree->n_costs, FALSE);
    calls->tree->root->flat = names->root;
    for (guint i = 1; i < calls->tree->nodes->len; i++) {
        CbTreeNode *call = cb_tree_node(calls->tree, i);
        const CbLevel level = call->level == CB_LEVEL_FRAME ? CB_LEVEL_FUNCTION : call->level;
        const void *key = cb_call_is_region(call)
                              ? cb_profile_path_like(calls->labels, NULL, call->path)
                              : call->key;
        call->flat = cb_tree_child(names, names->root, level, key);
    }
    cb_tree_flatten(calls->tree, names);
}

CbCallTree *cb_call_tree_new(const CbView *view, const GArray *measures, CbCallIdentity by)
{
    const CbReport *report = view->report;
    const CbContents *from = cb_profile_contents(report->summary);
    CbCallTree *calls = g_new(CbCallTree, 1);
    *calls = (CbCallTree){view, measures, cb_tree_new(measures->len + 1, FALSE),
                          .labels = cb_profile_new()};
    g_autofree const CbPath **paths = g_new(const CbPath *, from->paths->len);
    g_autofree const CbFrame **frames = g_new(const CbFrame *, from->frames->len);
    g_autofree CbTreeNode **tops = g_new(CbTreeNode *, view->sections->len);
    g_autoptr(GHashTable) labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) titles = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    const CallBuilder builder = {calls, by, paths, frames, tops, labels, titles, stack};
    merge_paths_and_frames(&builder, from);

    calls->tree->root->figures = report->tree->root->figures;
    for (guint s = 0; s < view->sections->len; s++)
        add_section(&builder, view->sections->pdata[s]);
    calls->n_of_view = calls->tree->nodes->len;
    for (guint i = 0; i < report->samples->len; i++)
        add_sample(&builder, report->samples->pdata[i]);
    cb_tree_sum(calls->tree);
    if (by != CB_CALLS_BY_REGION)
        list_names(calls);
    return calls;
}

void cb_call_tree_free(CbCallTree *calls)
{
    cb_tree_free(calls->tree);
    cb_tree_free(calls->names);
    cb_profile_free(calls->labels);
    g_free(calls);
}

const char *cb_call_name(const CbTreeNode *call)
{
    switch (call->level) {
    case CB_LEVEL_ROOT:
        return "(all)";
    case CB_LEVEL_SECTION:
        return call->section->title;
    case CB_LEVEL_REGION:
        return call->path ? call->path->name : CB_OUTSIDE_LABEL;
    default:
        return call->frame->function;
    }
}

const char *cb_call_module(const CbTreeNode *call)
{
    return call->level >= CB_LEVEL_FRAME ? call->frame->module : NULL;
}

const CbFrame *cb_call_site(const CbTreeNode *call)
{
    static const CbFrame none;
    return call->level == CB_LEVEL_FRAME ? call->frame : &none;
}

uint64_t cb_call_count(const CbCallTree *calls, const CbTreeNode *call)
{
    const CbCost *count = &call->costs[calls->measures->len];
    return call->level == CB_LEVEL_FRAME ? count->inclusive : count->self;
}
