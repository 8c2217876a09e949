#include "tools/export/calls.h"

#include "loader/base/keys.h"
#include "loader/base/text.h"
#include "loader/model/samples.h"
#include "tools/analysis/counters.h"
#include "tools/report/identity.h"
#include "tools/report/labels.h"

#include <string.h>

typedef struct {
    CbCalls *tree;
    gboolean with_lines;
    GHashTable *texts; /* from the report's strings to the tree's */
    GHashTable *symbols;
    GHashTable *calls;
    GHashTable *roots; /* by group */
} Builder;

static guint hash_symbol(gconstpointer key)
{
    const CbSymbol *symbol = key;
    return CB_HASH((uintptr_t)symbol->name, (uintptr_t)symbol->module);
}

static gboolean equal_symbols(gconstpointer left, gconstpointer right)
{
    const CbSymbol *a = left, *b = right;
    return a->kind == b->kind && a->name == b->name && a->module == b->module;
}

static guint hash_call(gconstpointer key)
{
    const CbCall *call = key;
    return CB_HASH((uintptr_t)call->parent, (uintptr_t)call->symbol, call->line);
}

static gboolean equal_calls(gconstpointer left, gconstpointer right)
{
    const CbCall *a = left, *b = right;
    return a->parent == b->parent && a->symbol == b->symbol && a->file == b->file &&
           a->line == b->line && a->inlined == b->inlined;
}

/* Readers trim spaces, and take an empty name for none. */
static const char *keep(Builder *builder, const char *text)
{
    char *kept = g_hash_table_lookup(builder->texts, text);
    if (text && !kept) {
        g_autofree char *label = cb_path_label(&(CbPath){.name = text}, FALSE);
        kept = g_string_chunk_insert_const(builder->tree->strings, label);
        g_hash_table_insert(builder->texts, (gpointer)text, kept);
    }
    return kept;
}

static const CbSymbol *find_symbol(Builder *builder, CbSymbolKind kind, const char *name,
                                   const char *module)
{
    const CbSymbol key = {kind, name, module, builder->tree->symbols->len};
    CbSymbol *symbol = g_hash_table_lookup(builder->symbols, &key);
    if (!symbol) {
        symbol = g_memdup2(&key, sizeof key);
        g_hash_table_add(builder->symbols, symbol);
        g_ptr_array_add(builder->tree->symbols, symbol);
    }
    return symbol;
}

static CbCall *find_call(Builder *builder, const CbCall *key)
{
    CbCall *call = g_hash_table_lookup(builder->calls, key);
    if (!call) {
        call = g_malloc0(sizeof *call + builder->tree->measures->len * sizeof *call->self);
        *call = *key;
        call->index = builder->tree->calls->len;
        g_hash_table_add(builder->calls, call);
        g_ptr_array_add(builder->tree->calls, call);
    }
    return call;
}

static CbCall *find_group(Builder *builder, CbCall *parent, const char *title)
{
    const char *name = g_string_chunk_insert_const(builder->tree->strings, title);
    return find_call(
        builder,
        &(CbCall){.parent = parent, .symbol = find_symbol(builder, CB_SYMBOL_GROUP, name, NULL)});
}

static CbCall *find_region(Builder *builder, CbCall *parent, const CbPath *path)
{
    const CbSymbol *symbol =
        find_symbol(builder, CB_SYMBOL_REGION, keep(builder, path->name), NULL);
    return find_call(builder, &(CbCall){.parent = parent, .symbol = symbol});
}

static CbCall *find_function(Builder *builder, CbCall *parent, const CbFrame *frame)
{
    const char *module = *frame->module ? frame->module : "[unknown]";
    CbCall key = {.parent = parent,
                  .symbol = find_symbol(builder, CB_SYMBOL_FUNCTION, keep(builder, frame->function),
                                        keep(builder, module))};
    if (builder->with_lines) {
        key.file = keep(builder, frame->file);
        key.line = frame->file ? frame->line : 0;
        key.inlined = frame->inlined;
    }
    return find_call(builder, &key);
}

static void add_figures(const CbCalls *tree, CbCall *call, const CbFigures *figures)
{
    for (guint m = 0; m < tree->measures->len; m++) {
        const CbColumn *column = g_array_index(tree->measures, CbMeasure, m).column;
        uint64_t value = 0;
        if (column && cb_column_get(column, figures, &value))
            call->self[m] += value;
    }
    call->count += figures->own.count + figures->own.open;
}

static void add_section(Builder *builder, const CbView *view, const CbSection *section)
{
    CbCall *root = builder->tree->calls->pdata[0];
    if (cb_view_has_titles(view)) {
        g_autofree char *title = cb_identity_title(view->report, section->group);
        root = find_group(builder, root, title);
    }
    g_hash_table_insert(builder->roots, (gpointer)section->group, root);

    g_autoptr(GPtrArray) above = g_ptr_array_new();
    g_ptr_array_add(above, root);
    for (guint i = 0; i < section->lines->len; i++) {
        const CbViewLine *line = section->lines->pdata[i];
        g_ptr_array_set_size(above, (int)line->path->depth);
        CbCall *call = find_region(builder, above->pdata[above->len - 1], line->path);
        add_figures(builder->tree, call, &line->figures);
        g_ptr_array_add(above, call);
    }
    if (section->outside.own.counters.n > 0)
        add_figures(builder->tree, find_group(builder, root, CB_OUTSIDE_LABEL), &section->outside);
}

static void add_sample(Builder *builder, const CbSample *sample)
{
    CbCall *call = g_hash_table_lookup(builder->roots, sample->thread);
    g_autoptr(GPtrArray) levels = cb_path_levels(sample->path);
    for (guint i = 0; i < levels->len; i++)
        call = find_region(builder, call, levels->pdata[i]);

    g_autoptr(GPtrArray) frames = g_ptr_array_sized_new(sample->stack->depth);
    for (const CbFrame *frame = sample->stack; frame; frame = frame->caller)
        g_ptr_array_add(frames, (gpointer)frame);
    for (guint i = frames->len; i-- > 0;) {
        call = find_function(builder, call, frames->pdata[i]);
        call->count += sample->count;
    }
    for (guint m = 0; m < builder->tree->measures->len; m++) {
        const CbMeasure *measure = &g_array_index(builder->tree->measures, CbMeasure, m);
        if (g_strcmp0(measure->event, sample->event) == 0)
            call->self[m] += measure->counts_samples ? sample->count : sample->weight;
    }
}

static void warn_of_estimates(const CbExport *job, const CbView *view, const GArray *measures)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint m = 0; m < measures->len; m++) {
        const CbMeasure *measure = &g_array_index(measures, CbMeasure, m);
        if (measure->column && cb_counter_is_estimate(measure->column, &view->whole))
            g_ptr_array_add(names, (gpointer)measure->name);
    }
    g_autofree char *list = cb_names_to_text(names);
    g_autofree char *sentence =
        g_strconcat("Partly estimates, since they shared the hardware: ", list, ".", NULL);
    if (names->len > 0)
        g_strv_builder_add(job->remarks, sentence);
}

CbCalls *cb_calls_read(const CbExport *job, gboolean with_lines, GError **error)
{
    g_autoptr(CbReport) report = cb_export_report(job, error);
    if (!report)
        return NULL;
    g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){0});
    GArray *measures = cb_measures_list(view, job->event, error);
    if (!measures)
        return NULL;
    warn_of_estimates(job, view, measures);

    CbCalls *tree = g_new(CbCalls, 1);
    *tree = (CbCalls){g_steal_pointer(&report), measures, g_ptr_array_new_with_free_func(g_free),
                      g_ptr_array_new_with_free_func(g_free), g_string_chunk_new(4096)};
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) symbols = g_hash_table_new(hash_symbol, equal_symbols);
    g_autoptr(GHashTable) calls = g_hash_table_new(hash_call, equal_calls);
    g_autoptr(GHashTable) roots = g_hash_table_new(NULL, NULL);
    Builder builder = {tree, with_lines, texts, symbols, calls, roots};
    find_group(&builder, NULL, "(all)");
    for (guint s = 0; s < view->sections->len; s++)
        add_section(&builder, view, view->sections->pdata[s]);
    const GPtrArray *samples = cb_profile_contents(tree->report->sum)->samples;
    for (guint i = 0; i < samples->len; i++)
        add_sample(&builder, samples->pdata[i]);
    return tree;
}

void cb_calls_free(CbCalls *calls)
{
    cb_report_free(calls->report);
    g_array_unref(calls->measures);
    g_ptr_array_unref(calls->symbols);
    g_ptr_array_unref(calls->calls);
    g_string_chunk_free(calls->strings);
    g_free(calls);
}

char *cb_calls_command(const CbCalls *calls)
{
    const CbMeta *command = cb_report_meta(calls->report, "command");
    return command && command->text && *command->text ? cb_text_for_terminal(command->text) : NULL;
}
