/* The formats table and tree. */
#include "loader/base/text.h"
#include "tools/query/printer.h"
#include "tools/report/cells.h"

#include <libsmartcols.h>
#include <string.h>

/* ---- Aligned columns, which libsmartcols draws ---- */

typedef struct {
    const CbRecord *row; /* NULL for a line that has only its label */
    const char *label;   /* for a first column; NULL in every line of a table */
    uint32_t level;      /* how far the label is indented */
} SheetLine;

/* libsmartcols holds every cell, so a long result is measured first and drawn in batches. */
#define LINES_AT_ONCE 1024
#define MIN_WIDTH 4
#define MAX_LEVELS 64 /* deeper labels get their level as a number instead of more indentation */

typedef struct {
    CbPrinter *printer;
    const char *label_title;
    const GPtrArray *columns;
    guint n_labels; /* 0 or 1: the columns before `columns` */
    size_t max_width;
    size_t *widths;
} Sheet;

static const CbQueryColumn *column_at(const Sheet *sheet, guint c)
{
    return c < sheet->n_labels ? NULL : sheet->columns->pdata[c - sheet->n_labels];
}

static gboolean holds_numbers(const CbQueryColumn *column)
{
    return column && column->attribute && cb_type_is_quantity(column->attribute->type);
}

static char *fit(const char *text, size_t width)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    return strlen(safe) <= width ? g_steal_pointer(&safe) : cb_text_shorten(safe, width);
}

static char *make_title(const Sheet *sheet, guint c)
{
    const CbQueryColumn *column = column_at(sheet, c);
    return fit(column ? column->title : sheet->label_title, sheet->max_width);
}

/* The line's row is loaded. A number is never cut. */
static char *make_cell(const Sheet *sheet, const SheetLine *line, guint c)
{
    const CbQueryColumn *column = column_at(sheet, c);
    if (column && (!line->row || column->values->len == 0))
        return NULL;
    if (column)
        return fit(cb_layout_text(sheet->printer->layout, column),
                   holds_numbers(column) ? SIZE_MAX : sheet->max_width);

    size_t indent = 2 * (size_t)MIN(line->level, MAX_LEVELS);
    g_autofree char *label = fit(line->label, sheet->max_width - MIN(indent, sheet->max_width));
    if (line->level > MAX_LEVELS)
        return g_strdup_printf("%*s[%u] %s", (int)indent, "", line->level + 1, label);
    return g_strdup_printf("%*s%s", (int)indent, "", label);
}

static void widen(Sheet *sheet, guint c, char *owned)
{
    size_t width = owned ? cb_text_width(owned) : 0;
    sheet->widths[c] = MAX(sheet->widths[c], MAX(width, MIN_WIDTH));
    g_free(owned);
}

static const SheetLine *load_line(const Sheet *sheet, const GArray *lines, guint index)
{
    const SheetLine *line = &g_array_index(lines, SheetLine, index);
    if (line->row)
        cb_layout_load(sheet->printer->layout, line->row);
    return line;
}

static void draw_batch(const Sheet *sheet, const GArray *lines, guint first)
{
    guint n_columns = sheet->n_labels + sheet->columns->len;
    struct libscols_table *table = cb_table_new(" ");
    for (guint c = 0; c < n_columns; c++)
        scols_table_new_column(table, "", (double)sheet->widths[c],
                               holds_numbers(column_at(sheet, c)) ? SCOLS_FL_RIGHT : 0);
    /* The titles are a line like the others, since libsmartcols prints none above no lines. */
    scols_table_enable_noheadings(table, TRUE);
    struct libscols_line *titles = first == 0 ? scols_table_new_line(table, NULL) : NULL;
    for (guint c = 0; c < n_columns && titles; c++)
        scols_line_refer_data(titles, c, make_title(sheet, c));

    for (guint i = first; i < MIN(lines->len, first + LINES_AT_ONCE); i++) {
        const SheetLine *line = load_line(sheet, lines, i);
        struct libscols_line *drawn = scols_table_new_line(table, NULL);
        for (guint c = 0; c < n_columns; c++)
            scols_line_refer_data(drawn, c, make_cell(sheet, line, c));
    }
    g_autofree char *text = cb_table_draw(table);
    for (char *rest = text; rest;)
        fprintf(sheet->printer->out, "%s\n", g_strchomp(strsep(&rest, "\n")));
}

static void put_globals(CbPrinter *printer)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(printer->globals, entries);
    size_t width = 0;
    for (guint i = 0; i < entries->len; i++)
        width = MAX(width, strlen(g_array_index(entries, CbEntry, i).attribute->name));
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        g_string_printf(line, "%-*s : ", (int)MIN(width, 40), entry->attribute->name);
        cb_datum_append(line, cb_datum_of(entry->attribute, entry->value));
        cb_printer_put(printer, line->str);
        putc_unlocked('\n', printer->out);
    }
}

/* `columns` are some of the printer's layout. Obeys the options column-width and print-globals. */
static void print_sheet(CbPrinter *printer, const char *label_title, const GPtrArray *columns,
                        const GArray *lines)
{
    if (cb_query_option(printer->query, "print-globals"))
        put_globals(printer);
    const char *option = cb_query_option(printer->query, "column-width");
    gint64 max_width = option ? g_ascii_strtoll(option, NULL, 10) : 0;
    guint n_labels = label_title != NULL;
    guint n_columns = n_labels + columns->len;
    if (n_columns == 0)
        return;
    g_autofree size_t *widths = g_new0(size_t, n_columns);
    Sheet sheet = {
        printer, label_title, columns, n_labels, max_width > 0 ? (size_t)max_width : SIZE_MAX,
        widths};

    for (guint c = 0; c < n_columns; c++)
        widen(&sheet, c, make_title(&sheet, c));
    for (guint i = 0; i < lines->len; i++) {
        const SheetLine *line = load_line(&sheet, lines, i);
        for (guint c = 0; c < n_columns; c++)
            widen(&sheet, c, make_cell(&sheet, line, c));
    }
    for (guint first = 0; first == 0 || first < lines->len; first += LINES_AT_ONCE)
        draw_batch(&sheet, lines, first);
}

/* ---- table ---- */

/* A line for each row that has any of the columns. */

static gboolean end_table(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(SheetLine));
    for (guint i = 0; i < printer->held->len; i++) {
        SheetLine line = {.row = printer->held->pdata[i]};
        if (cb_layout_load(printer->layout, line.row))
            g_array_append_val(lines, line);
    }
    print_sheet(printer, NULL, printer->layout->columns, lines);
    return TRUE;
}

const CbPrinterKind cb_table_printer = {
    .name = "table",
    .options = {{"column-width", CB_OPTION_WIDTH}, {"print-globals", CB_OPTION_FLAG}},
    .layout_flags = CB_LAYOUT_FILE_ALIASES,
    .row = cb_printer_hold,
    .end = end_table,
};

/* ---- tree ---- */

/*
 * The rows below their paths. Branches keep the order in which their first rows came, so after
 * ORDER BY, siblings are sorted by the foremost row in each one's subtree.
 */

typedef struct {
    char *label;
    uint32_t level;
    GPtrArray *rows;
    GPtrArray *children;
} TreeBranch;

typedef struct {
    GArray *names;        /* CbTerm: the attributes that make the levels */
    GHashTable *branches; /* by parent, attribute and label */
    TreeBranch *root;
} Tree;

static void free_branch(gpointer data)
{
    TreeBranch *branch = data;
    g_free(branch->label);
    g_ptr_array_unref(branch->rows);
    g_ptr_array_unref(branch->children);
    g_free(branch);
}

static TreeBranch *add_branch(Tree *tree, const char *key, const char *label, uint32_t level)
{
    TreeBranch *branch = g_new(TreeBranch, 1);
    *branch = (TreeBranch){g_strdup(label), level, g_ptr_array_new(), g_ptr_array_new()};
    g_hash_table_insert(tree->branches, g_strdup(key), branch);
    return branch;
}

static gboolean makes_level(const Tree *tree, const CbAttribute *attribute)
{
    for (guint i = 0; i < tree->names->len; i++)
        if (cb_term_covers(g_array_index(tree->names, CbTerm, i), attribute))
            return TRUE;
    return FALSE;
}

static TreeBranch *find_branch(Tree *tree, const GArray *entries)
{
    TreeBranch *branch = tree->root;
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = entries->len; i-- > 0;) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        if (!makes_level(tree, entry->attribute))
            continue;
        g_string_printf(key, "%p %p ", (void *)branch, (const void *)entry->attribute->name);
        size_t label_start = key->len;
        cb_datum_append(key, cb_datum_of(entry->attribute, entry->value));
        TreeBranch *child = g_hash_table_lookup(tree->branches, key->str);
        if (!child) {
            child = add_branch(tree, key->str, key->str + label_start,
                               branch == tree->root ? 0 : branch->level + 1);
            g_ptr_array_add(branch->children, child);
        }
        branch = child;
    }
    return branch;
}

/* Several rows of one path each get a line below its name. */
static void add_lines(const TreeBranch *branch, GArray *lines)
{
    const GPtrArray *rows = branch->rows;
    SheetLine line = {rows->len == 1 ? rows->pdata[0] : NULL, branch->label, branch->level};
    g_array_append_val(lines, line);
    for (guint i = 0; i < rows->len && rows->len > 1; i++)
        g_array_append_vals(lines, &(SheetLine){rows->pdata[i], " |-", branch->level}, 1);
}

/* Paths may be too deep to recurse over. */
static GArray *list_lines(const Tree *tree)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(SheetLine));
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, tree->root);
    while (stack->len > 0) {
        const TreeBranch *branch = g_ptr_array_steal_index(stack, stack->len - 1);
        if (branch != tree->root)
            add_lines(branch, lines);
        for (guint i = branch->children->len; i-- > 0;)
            g_ptr_array_add(stack, branch->children->pdata[i]);
    }
    return lines;
}

static GArray *find_names(const CbPrinter *printer)
{
    const char *option = cb_query_option(printer->query, "path-attributes");
    g_auto(GStrv) texts = g_strsplit(option && *option ? option : CB_PATH, ",", -1);
    GArray *names = g_array_new(FALSE, FALSE, sizeof(CbTerm));
    for (char **text = texts; *text; text++) {
        CbTerm name =
            cb_term_new(printer->store, g_str_equal(*text, "prop:nested") ? CB_PATH : *text);
        g_array_append_val(names, name);
    }
    return names;
}

/* Not cb_printer_hold: a star's columns are those of the rows that are shown. */
static void hold(CbPrinter *printer, const CbRecord *row)
{
    g_ptr_array_add(printer->held, cb_record_copy(row, printer->store));
}

static gboolean end_tree(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GArray) names = find_names(printer);
    g_autoptr(GHashTable) branches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_branch);
    Tree tree = {names, branches, NULL};
    tree.root = add_branch(&tree, "", NULL, 0);

    CbLayout *layout = printer->layout;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    for (guint i = 0; i < printer->held->len; i++) {
        cb_record_unfold(printer->held->pdata[i], g_array_set_size(entries, 0));
        TreeBranch *branch = find_branch(&tree, entries);
        g_ptr_array_add(branch->rows, printer->held->pdata[i]);
        if (branch != tree.root)
            cb_layout_load(layout, printer->held->pdata[i]);
    }
    if (printer->held->len > 0 && tree.root->children->len == 0)
        printer->warning = "no row has a path to make a tree of; GROUP BY path, or use a table";

    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (guint c = 0; c < layout->columns->len; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (!column->attribute ? !column->name.is_path : !makes_level(&tree, column->attribute))
            g_ptr_array_add(columns, column);
    }
    g_autoptr(GArray) lines = list_lines(&tree);
    print_sheet(printer, "Path", columns, lines);
    return TRUE;
}

const CbPrinterKind cb_tree_printer = {
    .name = "tree",
    .options = {{"path-attributes", CB_OPTION_TEXT},
                {"column-width", CB_OPTION_WIDTH},
                {"print-globals", CB_OPTION_FLAG}},
    .layout_flags = CB_LAYOUT_FILE_ALIASES,
    .row = hold,
    .end = end_tree,
};
