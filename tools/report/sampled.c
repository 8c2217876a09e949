/* Which tree of costs each subject takes, what of it is shown, and its CSV and JSON. */
#include "tools/report/parts.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "tools/report/cells.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"

#include <inttypes.h>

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
    return cb_memdup(&sampled, sizeof sampled);
}

void cb_sampled_free(CbSampled *sampled)
{
    if (sampled)
        cb_tree_free(sampled->tree);
    g_free(sampled);
}

GPtrArray *cb_sampled_children(const CbSampled *sampled, const CbTreeNode *parent, CbLevel level,
                               guint top, CbOmitted *rest)
{
    const CbViewOptions *cuts = &sampled->view->options;
    const double least = cuts->min_percent * (double)sampled->total / 100;
    top = level <= CB_LEVEL_REGION ? G_MAXUINT
          : sampled->options->top  ? sampled->options->top
                                   : top;
    GPtrArray *shown = g_ptr_array_new();
    *rest = (CbOmitted){0};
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
    if (cb_subject_is_parallel(options->subject))
        return cb_parallel_check(view, options->subject, error);
    if (options->subject == CB_SHOW_CALLERS) {
        g_autoptr(CbSampled) sampled = cb_sampled_new(view, options, options->subject, error);
        return sampled != NULL;
    }
    return (options->subject == CB_SHOW_REGIONS && !options->event) ||
           cb_choose_event(view->report, options->event, error);
}

/* ---- CSV and JSON: one entry for each leaf, with the same fields in both ---- */

static const struct {
    const char *member;
    CbLevel leaf;
    const char *names[6]; /* the fields before the numbers */
} lists[] = {
    [CB_SHOW_REGIONS] = {"functions", CB_LEVEL_FUNCTION, {"path", "name", "module"}},
    [CB_SHOW_FUNCTIONS] = {"function_totals", CB_LEVEL_FUNCTION, {"name", "module"}},
    [CB_SHOW_CALLERS] = {"calls", CB_LEVEL_FUNCTION, {"of", "relation", "name", "module"}},
    [CB_SHOW_LINES] = {"lines", CB_LEVEL_LINE, {"path", "name", "module", "source_file", "line"}},
    [CB_SHOW_SOURCE] = {"source", CB_LEVEL_LINE, {"source_file", "line"}},
    [CB_SHOW_STACKS] = {"stacks", CB_LEVEL_FRAME, {"path", "stack"}},
};

static const char *const number_names[] = {"samples", "weight", "inclusive_samples",
                                           "inclusive_weight"};

typedef struct Writer {
    const CbSampled *sampled;
    FILE *out;
    void (*put)(struct Writer *writer, const CbTreeNode *cost);
    guint n_put;
} Writer;

static void put_entries(Writer *writer, const CbTreeNode *parent)
{
    for (CbLevel level = CB_LEVEL_SECTION; parent->first_child && level <= CB_LEVEL_CALLEE;
         level++) {
        CbOmitted rest;
        g_autoptr(GPtrArray) shown =
            cb_sampled_children(writer->sampled, parent, level, G_MAXUINT, &rest);
        for (guint i = 0; i < shown->len; i++) {
            if (level == lists[writer->sampled->subject].leaf || level >= CB_LEVEL_CALLER)
                writer->put(writer, shown->pdata[i]);
            put_entries(writer, shown->pdata[i]);
        }
    }
}

static const CbPath *path_of(const CbTreeNode *cost)
{
    return cb_tree_above(cost, CB_LEVEL_REGION)->path;
}

/* NULL if it is not known. */
static const char *text_field(const CbTreeNode *cost, const char *name)
{
    if (g_str_equal(name, "of"))
        return cost->level >= CB_LEVEL_CALLER ? cost->parent->frame->function
                                              : cost->frame->function;
    if (g_str_equal(name, "relation"))
        return cost->level == CB_LEVEL_CALLER   ? "caller"
               : cost->level == CB_LEVEL_CALLEE ? "callee"
                                                : "self";
    if (g_str_equal(name, "module"))
        return *cost->frame->module ? cost->frame->module : NULL;
    return g_str_equal(name, "name") ? cost->frame->function : cost->frame->file;
}

static size_t list_numbers(const CbSampled *sampled, const CbTreeNode *cost, uint64_t numbers[4])
{
    numbers[0] = cost->costs[CB_COST_SAMPLES].self;
    numbers[1] = cost->costs[CB_COST_WEIGHT].self;
    numbers[2] = cost->costs[CB_COST_SAMPLES].inclusive;
    numbers[3] = cost->costs[CB_COST_WEIGHT].inclusive;
    return sampled->with_inclusive ? 4 : 2;
}

static char *stack_to_text(const CbFrame *frame)
{
    GString *text = g_string_new(frame->function);
    while ((frame = frame->caller))
        g_string_append_printf(text, ";%s", frame->function);
    return g_string_free(text, FALSE);
}

static void put_csv_field(const CbTreeNode *cost, const char *name, FILE *out)
{
    if (g_str_equal(name, "line")) {
        if (cb_frame_line(cost->frame) > 0)
            fprintf(out, "%" PRIu32, cb_frame_line(cost->frame));
        return;
    }
    g_autofree char *text = g_str_equal(name, "path")    ? cb_path_to_text(path_of(cost))
                            : g_str_equal(name, "stack") ? stack_to_text(cost->frame)
                                                         : g_strdup(text_field(cost, name));
    if (text)
        cb_csv_put_text(text, out);
}

static void put_csv(Writer *writer, const CbTreeNode *cost)
{
    const char *const *names = lists[writer->sampled->subject].names;
    for (const char *const *name = names; *name; name++) {
        fputs(name == names ? "" : ",", writer->out);
        put_csv_field(cost, *name, writer->out);
    }
    const CbTreeNode *top = cb_tree_above(cost, CB_LEVEL_SECTION);
    if (top)
        cb_identity_put_csv(writer->sampled->view->report, &top->section->identity, writer->out);
    fputc(',', writer->out);
    cb_csv_put_text(writer->sampled->event, writer->out);
    uint64_t numbers[4];
    for (size_t i = 0, n = list_numbers(writer->sampled, cost, numbers); i < n; i++)
        fprintf(writer->out, ",%" PRIu64, numbers[i]);
    fputc('\n', writer->out);
}

void cb_sampled_csv(const CbSampled *sampled, FILE *out)
{
    g_autofree char *names = g_strjoinv(",", (char **)lists[sampled->subject].names);
    fputs(names, out);
    if (sampled->subject != CB_SHOW_SOURCE)
        cb_identity_put_csv(sampled->view->report, NULL, out);
    fputs(",event", out);
    uint64_t numbers[4];
    for (size_t i = 0, n = list_numbers(sampled, sampled->tree->root, numbers); i < n; i++)
        fprintf(out, ",%s", number_names[i]);
    fputc('\n', out);
    put_entries(&(Writer){sampled, out, put_csv, 0}, sampled->tree->root);
}

static json_t *make_stack(const CbFrame *frame)
{
    json_t *array = json_array();
    for (; frame; frame = frame->caller)
        json_array_append_new(
            array, json_pack("{so so* so* so* so*}", "name", cb_json_text(frame->function),
                             "module", *frame->module ? cb_json_text(frame->module) : NULL,
                             "source_file", frame->file ? cb_json_text(frame->file) : NULL, "line",
                             frame->line ? json_integer(frame->line) : NULL, "inlined",
                             frame->inlined ? json_true() : NULL));
    return array;
}

static json_t *make_field(const CbTreeNode *cost, const char *name)
{
    if (g_str_equal(name, "path"))
        return cb_json_path(path_of(cost));
    if (g_str_equal(name, "stack"))
        return make_stack(cost->frame);
    if (g_str_equal(name, "line"))
        return cb_frame_line(cost->frame) ? json_integer(cb_frame_line(cost->frame)) : NULL;
    const char *text = text_field(cost, name);
    return text ? cb_json_text(text) : NULL;
}

static void put_json(Writer *writer, const CbTreeNode *cost)
{
    json_t *object = json_object();
    for (const char *const *name = lists[writer->sampled->subject].names; *name; name++) {
        json_t *value = make_field(cost, *name);
        if (value)
            json_object_set_new(object, *name, value);
    }
    const CbTreeNode *top = cb_tree_above(cost, CB_LEVEL_SECTION);
    json_auto_t *identity =
        top ? cb_identity_json(writer->sampled->view->report, &top->section->identity) : NULL;
    if (identity)
        json_object_update(object, identity);
    uint64_t numbers[4];
    for (size_t i = 0, n = list_numbers(writer->sampled, cost, numbers); i < n; i++)
        json_object_set_new(object, number_names[i], cb_json_uint(numbers[i]));
    cb_json_dump(writer->n_put++ > 0 ? ",\n  " : "\n  ", object, writer->out);
}

static void put_json_list(const CbSampled *sampled, FILE *out)
{
    fprintf(out, ",\n \"%s\": [", lists[sampled->subject].member);
    put_entries(&(Writer){sampled, out, put_json, 0}, sampled->tree->root);
    fputc(']', out);
}

static json_t *make_summary(const CbSampled *sampled)
{
    g_autoptr(GPtrArray) names = cb_coverage_events(sampled->view->report->coverage);
    json_t *events = cb_json_texts((char **)names->pdata, names->len);
    return json_pack("{so ss so so so}", "event", cb_json_text(sampled->event), "unit",
                     cb_event_unit(sampled->event) == CB_UNIT_NS ? "ns" : "events", "samples",
                     cb_json_uint(sampled->tree->root->costs[CB_COST_SAMPLES].self), "weight",
                     cb_json_uint(sampled->total), "events", events);
}

void cb_sampled_json(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(CbSampled) functions = cb_sampled_new(view, options, CB_SHOW_REGIONS, NULL);
    if (!functions)
        return;
    cb_json_dump(",\n \"sampling\": ", make_summary(functions), out);
    put_json_list(functions, out);
    g_autoptr(CbSampled) more = cb_subject_is_sampled(options->subject)
                                    ? cb_sampled_new(view, options, options->subject, NULL)
                                    : NULL;
    if (more)
        put_json_list(more, out);
}
