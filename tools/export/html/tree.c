#include "tools/export/html/tree.h"

#include "loader/base/keys.h"
#include "loader/model/samples.h"
#include "tools/analysis/cell.h"
#include "tools/analysis/counters.h"
#include "tools/export/calls.h"
#include "tools/report/identity.h"
#include "tools/report/labels.h"

static guint hash_box(gconstpointer key)
{
    const CbBox *box = key;
    return CB_HASH((uintptr_t)box->parent, (uintptr_t)box->key, (uintptr_t)box->module);
}

static gboolean equal_boxes(gconstpointer left, gconstpointer right)
{
    const CbBox *a = left, *b = right;
    return a->parent == b->parent && a->key == b->key && a->module == b->module;
}

static CbBox *add_box(CbBoxes *tree, const CbBox *like, CbBoxKind kind, const char *name)
{
    CbBox *box = g_malloc0(sizeof *box + tree->measures->len * sizeof *box->self);
    *box = *like;
    box->index = tree->boxes->len;
    g_ptr_array_add(tree->boxes, box);
    g_hash_table_add(tree->found, box);
    cb_page_add_node(tree->page, box->parent ? (int)box->parent->index : -1, kind, name);
    return box;
}

static CbBox *add_total(CbBoxes *tree, CbBox *parent, const char *name, uint64_t time_ns)
{
    CbFigures *figures = g_new(CbFigures, 1);
    *figures =
        (CbFigures){.own.unknown = time_ns > 0 ? ~(uint32_t)(CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)
                                               : UINT32_MAX,
                    .inclusive.time_ns = time_ns,
                    .self_unknown = TRUE,
                    .total_ns = tree->view->total_ns};
    g_ptr_array_add(tree->totals, figures);
    return add_box(tree, &(CbBox){parent, figures, .figures = figures}, CB_BOX_GROUP, name);
}

/* A NULL path is what lies outside every region. */
static CbBox *find_region(CbBoxes *tree, CbBox *parent, const CbPath *path,
                          const CbFigures *figures)
{
    const CbBox like = {parent, path, .figures = figures};
    CbBox *box = g_hash_table_lookup(tree->found, &like);
    if (box)
        return box;
    g_autofree char *label = cb_path_label(path, FALSE);
    return add_box(tree, &like, path ? CB_BOX_REGION : CB_BOX_GROUP, label);
}

static CbBox *find_function(CbBoxes *tree, CbBox *parent, const CbFrame *frame)
{
    const CbBox like = {parent, g_string_chunk_insert_const(tree->strings, frame->function),
                        .module = g_string_chunk_insert_const(tree->strings, frame->module)};
    CbBox *box = g_hash_table_lookup(tree->found, &like);
    return box ? box
               : add_box(tree, &like,
                         g_str_equal(like.module, CB_KERNEL_MODULE) ? CB_BOX_KERNEL
                                                                    : CB_BOX_FUNCTION,
                         frame->function);
}

static void add_section(CbBoxes *tree, const CbSection *section)
{
    CbBox *root = tree->boxes->pdata[0];
    if (cb_view_has_titles(tree->view)) {
        g_autofree char *title = cb_identity_title(tree->view->report, section->group);
        root = add_total(tree, root, title, section->time_ns);
    }
    g_hash_table_insert(tree->roots, (gpointer)section->group, root);
    CbBox *last = root;
    for (guint i = 0; i < section->lines->len; i++) {
        const CbViewLine *line = section->lines->pdata[i];
        while (last != root && last->key != line->path->parent)
            last = last->parent;
        last = find_region(tree, last, line->path, &line->figures);
    }
    if (section->outside.own.counters.n > 0)
        find_region(tree, root, NULL, &section->outside);
}

static void add_sample(CbBoxes *tree, const CbSample *sample)
{
    CbBox *box = g_hash_table_lookup(tree->roots, sample->thread);
    g_autoptr(GPtrArray) levels = cb_path_levels(sample->path);
    for (guint i = 0; i < levels->len; i++)
        box = find_region(tree, box, levels->pdata[i], NULL);
    if (!sample->path && tree->view->has_regions)
        box = find_region(tree, box, NULL, NULL);

    g_ptr_array_set_size(levels, 0);
    for (const CbFrame *frame = sample->stack; frame; frame = frame->caller)
        g_ptr_array_add(levels, (gpointer)frame);
    while (levels->len > 0)
        box = find_function(tree, box, g_ptr_array_steal_index(levels, levels->len - 1));
    for (guint m = 0; m < tree->measures->len; m++) {
        const CbMeasure *measure = &g_array_index(tree->measures, CbMeasure, m);
        if (g_strcmp0(measure->event, sample->event) == 0)
            box->self[m] += measure->counts_samples ? sample->count : sample->weight;
    }
}

CbBoxes *cb_boxes_new(const CbView *view, const GArray *measures, CbPage *page)
{
    CbBoxes *tree = g_new(CbBoxes, 1);
    *tree = (CbBoxes){view,
                      measures,
                      page,
                      .boxes = g_ptr_array_new_with_free_func(g_free),
                      .found = g_hash_table_new(hash_box, equal_boxes),
                      .roots = g_hash_table_new(NULL, NULL),
                      .strings = g_string_chunk_new(4096),
                      .totals = g_ptr_array_new_with_free_func(g_free)};
    add_total(tree, NULL, "(all)", view->total_ns);
    for (guint s = 0; s < view->sections->len; s++)
        add_section(tree, view->sections->pdata[s]);
    tree->n_of_view = tree->boxes->len;
    const GPtrArray *samples = cb_profile_contents(view->report->sum)->samples;
    for (guint i = 0; i < samples->len; i++)
        add_sample(tree, samples->pdata[i]);
    return tree;
}

void cb_boxes_free(CbBoxes *tree)
{
    g_hash_table_unref(tree->found);
    g_hash_table_unref(tree->roots);
    g_ptr_array_unref(tree->boxes);
    g_ptr_array_unref(tree->totals);
    g_string_chunk_free(tree->strings);
    g_free(tree);
}

GHashTable *cb_boxes_by_path(const CbBoxes *tree, const CbSection *section)
{
    GHashTable *by_path = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(by_path, NULL, g_hash_table_lookup(tree->roots, section->group));
    for (guint i = 0; i < section->lines->len; i++) {
        const CbPath *path = ((const CbViewLine *)section->lines->pdata[i])->path;
        const CbBox like = {g_hash_table_lookup(by_path, path->parent), .key = path};
        g_hash_table_insert(by_path, (gpointer)path, g_hash_table_lookup(tree->found, &like));
    }
    return by_path;
}

static const char *unit_name(CbUnit unit)
{
    static const char *const names[] = {
        [CB_UNIT_COUNT] = "count", [CB_UNIT_NS] = "ns",       [CB_UNIT_SHARE] = "share",
        [CB_UNIT_RANK] = "rank",   [CB_UNIT_RATIO] = "ratio", [CB_UNIT_BYTES] = "bytes"};
    return names[unit];
}

static void write_measure(const CbBoxes *tree, guint m)
{
    const CbMeasure *measure = &g_array_index(tree->measures, CbMeasure, m);
    const gboolean estimated =
        measure->column && cb_counter_is_estimate(measure->column, &tree->view->whole);
    json_t *object = json_pack("{so ss sb sb s[]}", "name", cb_page_text(measure->name), "unit",
                               unit_name(measure->unit), "sampled", measure->event != NULL,
                               "estimated", estimated, "self");
    json_t *self = json_object_get(object, "self");
    for (guint i = 0; measure->event && i < tree->boxes->len; i++)
        json_array_append_new(self, cb_json_uint(((CbBox *)tree->boxes->pdata[i])->self[m]));
    if (measure->column)
        json_object_set_new(object, "column", cb_page_text(measure->column->name));
    cb_page_append(tree->page, "measures", object);
}

static void write_column(const CbBoxes *tree, const CbColumn *column)
{
    json_auto_t *values = json_array();
    json_auto_t *rough = json_array();
    gboolean any = FALSE;
    for (guint i = 0; i < tree->n_of_view; i++) {
        const CbFigures *figures = ((const CbBox *)tree->boxes->pdata[i])->figures;
        uint64_t value = 0;
        const gboolean known = cb_column_get(column, figures, &value);
        json_array_append_new(values, known ? cb_json_uint(value) : json_null());
        if (known &&
            (cb_column_is_approximate(column, figures) || cb_counter_is_estimate(column, figures)))
            json_array_append_new(rough, json_integer(i));
        any |= known;
    }
    if (any)
        cb_page_append(tree->page, "columns",
                       json_pack("{so so ss sO sO}", "name", cb_page_text(column->name), "heading",
                                 cb_page_text(column->heading), "unit", unit_name(column->unit),
                                 "values", values, "rough", rough));
}

void cb_boxes_write(const CbBoxes *tree)
{
    for (guint m = 0; m < tree->measures->len; m++)
        write_measure(tree, m);

    static const char *const also[] = {"inclusive_cpu_ns", "inclusive_user_ns",
                                       "inclusive_system_ns", NULL};
    for (const CbColumn *column = cb_columns(); column->name; column++)
        if (column->flags & CB_COLUMN_EXPORTED || g_strv_contains(also, column->name))
            write_column(tree, column);
    g_autoptr(GPtrArray) counters = cb_counter_columns(&tree->view->whole, CB_DETAIL_MAIN);
    for (guint i = 0; i < counters->len; i++)
        write_column(tree, counters->pdata[i]);
}
