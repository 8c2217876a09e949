/* Trees of sampled costs as tables. */
#include "loader/base/text.h"
#include "tools/report/grid.h"
#include "tools/report/labels.h"
#include "tools/report/parts.h"

#include <string.h>

#define HOT_PERCENT 10
#define ENOUGH_FOR_NAMES 36
#define TOP_OUTER 20
#define TOP_INNER 5
#define TOP_STACKS 3

typedef enum {
    CELL_COUNT,
    CELL_SELF,
    CELL_SELF_SHARE,
    CELL_REGION_SHARE,
    CELL_INCLUSIVE,
    CELL_INCLUSIVE_SHARE,
    CELL_MODULE,
    N_CELLS
} Cell;

typedef struct {
    const CbSampled *sampled;
    CbGrid *grid;
    GPtrArray *cells[N_CELLS];
} CostTable;

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static gboolean is_off_cpu(const CbSampled *sampled)
{
    return g_str_equal(sampled->event, CB_SAMPLE_OFF_CPU);
}

/* Takes the label and the cells. */
static void add_row(CostTable *table, uint32_t depth, char *label, CbStyle style,
                    char *cells[N_CELLS])
{
    cb_grid_add_row(table->grid, depth, label, NULL, style);
    for (Cell c = 0; c < N_CELLS; c++)
        g_ptr_array_add(table->cells[c], cells && cells[c] ? cells[c] : g_strdup(""));
}

static void fill_self(const CostTable *table, const CbTreeNode *parent, const CbCost *costs,
                      char *cells[N_CELLS])
{
    cells[CELL_COUNT] = cb_format_count(costs[CB_COST_SAMPLES].self);
    cells[CELL_SELF] =
        cb_format_value(cb_event_unit(table->sampled->event), costs[CB_COST_WEIGHT].self);
    cells[CELL_SELF_SHARE] = cb_format_share(costs[CB_COST_WEIGHT].self, table->sampled->total);
    parent = cb_tree_above(parent, CB_LEVEL_REGION);
    if (parent && table->sampled->view->has_regions)
        cells[CELL_REGION_SHARE] =
            cb_format_share(costs[CB_COST_WEIGHT].self, parent->costs[CB_COST_WEIGHT].self);
}

static char *place_label(const char *file, uint32_t line)
{
    if (!file)
        return g_strdup("(no line)");
    g_autofree char *name = cb_text_for_terminal(base_name(file));
    return line ? g_strdup_printf("%s:%u", name, line) : g_steal_pointer(&name);
}

static char *frame_label(const CbFrame *frame)
{
    g_autofree char *name = cb_text_for_terminal(frame->function);
    g_autofree char *place = frame->file ? place_label(frame->file, frame->line) : NULL;
    return g_strconcat(name, place ? " at " : NULL, place, NULL);
}

static char *cost_label(const CbTreeNode *cost)
{
    switch (cost->level) {
    case CB_LEVEL_REGION:
        return cb_path_label(cost->path, TRUE);
    case CB_LEVEL_LINE:
        return place_label(cost->frame->file, cost->frame->line);
    default:
        return cb_text_for_terminal(cost->frame->function);
    }
}

/* Of a wait's kernel frames, the one that says most: that which called the scheduler. */
static const CbFrame *first_shown(const CbSampled *sampled, const CbFrame *stack)
{
    while (is_off_cpu(sampled) && strstr(stack->function, "schedule") && stack->caller &&
           g_str_equal(stack->caller->module, CB_KERNEL_MODULE))
        stack = stack->caller;
    return stack;
}

static void add_callers(CostTable *table, const CbFrame *first, uint32_t depth)
{
    const CbFrame *user = is_off_cpu(table->sampled) ? cb_user_frame(first->caller) : NULL;
    for (const CbFrame *frame = user ? user : first->caller; frame; frame = frame->caller)
        add_row(table, depth, frame_label(frame), CB_STYLE_PLAIN,
                (char *[N_CELLS]){[CELL_MODULE] = cb_text_for_terminal(base_name(frame->module))});
}

static void add_cost(CostTable *table, const CbTreeNode *cost, uint32_t depth)
{
    const CbSampled *sampled = table->sampled;
    const uint64_t total = sampled->total;
    char *cells[N_CELLS] = {0};
    if (cost->level < CB_LEVEL_CALLER)
        fill_self(table, cost->parent, cost->costs, cells);
    if (sampled->with_inclusive) {
        cells[CELL_INCLUSIVE] =
            cb_format_value(cb_event_unit(sampled->event), cost->costs[CB_COST_WEIGHT].inclusive);
        cells[CELL_INCLUSIVE_SHARE] = cb_format_share(cost->costs[CB_COST_WEIGHT].inclusive, total);
    }
    const gboolean is_stack = cost->level == CB_LEVEL_FRAME;
    const CbFrame *first = is_stack ? first_shown(sampled, cost->frame) : NULL;
    if (cost->level >= CB_LEVEL_FRAME && cost->level != CB_LEVEL_LINE)
        cells[CELL_MODULE] =
            cb_text_for_terminal(base_name((is_stack ? first : cost->frame)->module));
    const gboolean is_hot =
        cost->level == CB_LEVEL_FUNCTION &&
        (double)cost->costs[CB_COST_WEIGHT].self * 100 >= (double)total * HOT_PERCENT;
    add_row(table, depth, is_stack ? frame_label(first) : cost_label(cost),
            is_hot ? CB_STYLE_HOT : CB_STYLE_PLAIN, cells);
    if (is_stack)
        add_callers(table, first, depth + 1);
}

static void add_children(CostTable *table, const CbTreeNode *parent, uint32_t depth);

static void add_level(CostTable *table, const CbTreeNode *parent, CbLevel level, uint32_t depth)
{
    const guint top = level == CB_LEVEL_FRAME                  ? TOP_STACKS
                      : depth == 1 || level >= CB_LEVEL_CALLER ? TOP_OUTER
                                                               : TOP_INNER;
    CbOmitted rest;
    g_autoptr(GPtrArray) shown = cb_sampled_children(table->sampled, parent, level, top, &rest);
    if (level >= CB_LEVEL_CALLER && shown->len + rest.n > 0)
        add_row(table, depth++, g_strdup(level == CB_LEVEL_CALLER ? "called by" : "calls"),
                CB_STYLE_FAINT, NULL);
    for (guint i = 0; i < shown->len; i++) {
        const CbTreeNode *cost = shown->pdata[i];
        const gboolean has_row = level != CB_LEVEL_REGION || table->sampled->view->has_regions;
        if (has_row)
            add_cost(table, cost, depth);
        add_children(table, cost, depth + has_row);
    }
    if (rest.n == 0)
        return;
    char *cells[N_CELLS] = {0};
    if (level < CB_LEVEL_CALLER)
        fill_self(table, parent, rest.costs, cells);
    add_row(table, depth, g_strdup_printf("(%u more)", rest.n), CB_STYLE_FAINT, cells);
}

static void add_children(CostTable *table, const CbTreeNode *parent, uint32_t depth)
{
    for (CbLevel level = CB_LEVEL_REGION; parent->first_child && level <= CB_LEVEL_CALLEE; level++)
        add_level(table, parent, level, depth);
}

/* Columns give way in this order, while the names have too little room. */
static void add_columns(const CostTable *table)
{
    static const Cell spare[] = {CELL_MODULE, CELL_REGION_SHARE, CELL_COUNT};
    const char *const headings[N_CELLS] = {
        [CELL_COUNT] = is_off_cpu(table->sampled) ? "Waits" : "Samples",
        [CELL_SELF] = is_off_cpu(table->sampled) ? "Blocked" : "Self",
        [CELL_SELF_SHARE] = "%",
        [CELL_REGION_SHARE] = "Of region",
        [CELL_INCLUSIVE] = "Inclusive",
        [CELL_INCLUSIVE_SHARE] = "%",
        [CELL_MODULE] = "Module",
    };
    unsigned dropped = 0;
    for (size_t i = 0;; i++) {
        cb_grid_start_columns(table->grid, FALSE);
        for (Cell c = 0; c < N_CELLS; c++)
            if (!(dropped & 1U << c))
                cb_grid_add_column(table->grid, headings[c], g_ptr_array_ref(table->cells[c]));
        if (i == G_N_ELEMENTS(spare) || cb_grid_fits(table->grid, ENOUGH_FOR_NAMES))
            return;
        dropped |= 1U << spare[i];
    }
}

static char *format_amount(const CbSampled *sampled, const CbCost *costs)
{
    g_autofree char *weight =
        cb_format_value(cb_event_unit(sampled->event), costs[CB_COST_WEIGHT].self);
    g_autofree char *event = cb_text_for_terminal(sampled->event);
    g_autofree char *count =
        is_off_cpu(sampled) ? cb_format_count_of(costs[CB_COST_SAMPLES].self, "wait", "waits")
                            : cb_format_count_of(costs[CB_COST_SAMPLES].self, "sample", "samples");
    const char *what = is_off_cpu(sampled)                 ? "blocked"
                       : g_str_equal(event, CB_SAMPLE_CPU) ? "of CPU time"
                       : g_str_equal(event, "wall-clock")  ? "of wall time"
                                                           : event;
    return g_strdup_printf("%s %s, in %s", weight, what, count);
}

static void print_table(const CbSampled *sampled, FILE *out)
{
    static const char *const headings[][2] = {
        [CB_SHOW_REGIONS] = {"Function", "Region and function"},
        [CB_SHOW_FUNCTIONS] = {"Function", "Function"},
        [CB_SHOW_CALLERS] = {"Function", "Function"},
        [CB_SHOW_LINES] = {"Function and line", "Region, function and line"},
        [CB_SHOW_STACKS] = {"Stack, innermost first", "Region and stack, innermost first"},
    };
    const CbView *view = sampled->view;
    g_autoptr(CbGrid) grid =
        cb_grid_new(headings[sampled->subject][view->has_regions], sampled->options);
    CostTable table = {.sampled = sampled, .grid = grid};
    for (Cell c = 0; c < N_CELLS; c++)
        table.cells[c] = g_ptr_array_new_with_free_func(g_free);

    CbOmitted rest;
    g_autoptr(GPtrArray) tops =
        cb_sampled_children(sampled, sampled->tree->root, CB_LEVEL_SECTION, 0, &rest);
    for (guint i = 0; i < tops->len; i++) {
        const CbTreeNode *top = tops->pdata[i];
        if (view->has_titles) {
            g_autofree char *amount = format_amount(sampled, top->costs);
            cb_grid_add_title(grid, g_strconcat(top->section->title, ": ", amount, NULL));
        }
        add_children(&table, top, 1);
    }
    add_columns(&table);
    cb_grid_print(grid, out);
    for (Cell c = 0; c < N_CELLS; c++)
        g_ptr_array_unref(table.cells[c]);
}

static void print_other_events(const CbSampled *sampled, FILE *out)
{
    g_autoptr(GPtrArray) events = cb_coverage_events(sampled->view->report->coverage);
    g_ptr_array_remove(events, (gpointer)sampled->event);
    if (events->len == 0 || sampled->options->event)
        return;
    g_autofree char *list = cb_names_to_text(events);
    g_autofree char *sentence =
        g_strdup_printf("Also sampled: %s; see `cali-bpf report %s`.", list,
                        g_str_equal(list, CB_SAMPLE_OFF_CPU) ? "--off-cpu" : "--event NAME");
    fputc('\n', out);
    cb_print_text(sentence, 0, CB_STYLE_FAINT, sampled->options, out);
}

void cb_print_sampled(const CbSampled *sampled, FILE *out)
{
    g_autofree char *amount = format_amount(sampled, sampled->tree->root->costs);
    g_autofree char *sentence = g_strconcat("100% = ", amount, NULL);
    cb_print_text(sentence, 0, CB_STYLE_PLAIN, sampled->options, out);
    if (sampled->subject == CB_SHOW_SOURCE)
        cb_print_source(sampled, out);
    else
        print_table(sampled, out);
    print_other_events(sampled, out);
}
