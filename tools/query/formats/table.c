/* The formats table and tree. */
#include "loader/base/text.h"
#include "tools/query/printer.h"

#include <string.h>

/* ---- Aligned columns ---- */

typedef struct {
    const CbRecord *row; /* NULL for a line that has only its label */
    const char *label;   /* for a first column; NULL in every line of a table */
    uint32_t level;      /* how far the label is indented */
} SheetLine;

#define MIN_WIDTH 4
#define MAX_LEVELS 64 /* deeper labels get their level as a number instead of more indentation */

/* Where Caliper cuts text unless it is told otherwise. */
#define TABLE_WIDTH 60
#define TREE_WIDTH 48
#define GLOBAL_NAME_WIDTH 24
#define GLOBAL_TEXT_WIDTH 52

typedef struct {
    CbPrinter *printer;
    gboolean is_calipers; /* the layout */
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

/* Caliper's cut: equal parts of both ends around "~~". It falls between characters. */
static char *clamp(const char *text, size_t width)
{
    const size_t length = (size_t)g_utf8_strlen(text, -1);
    if (length <= width)
        return g_strdup(text);
    if (width < MIN_WIDTH)
        return g_utf8_substring(text, 0, (glong)width);
    const size_t kept = width / 2 - 1;
    return g_strdup_printf("%.*s~~%s", (int)(g_utf8_offset_to_pointer(text, (glong)kept) - text),
                           text, g_utf8_offset_to_pointer(text, (glong)(length - kept)));
}

static char *fit(gboolean is_calipers, const char *text, size_t width)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    return strlen(safe) <= width ? g_steal_pointer(&safe)
           : is_calipers         ? clamp(safe, width)
                                 : cb_text_shorten(safe, width);
}

static char *make_label(const Sheet *sheet, const SheetLine *line, size_t width)
{
    const size_t indent = 2 * (size_t)MIN(line->level, MAX_LEVELS);
    if (sheet->is_calipers && indent >= width)
        return g_strdup_printf("%*s..", (int)width - 2, "");
    g_autofree char *label = fit(sheet->is_calipers, line->label, width - MIN(indent, width));
    if (line->level > MAX_LEVELS)
        return g_strdup_printf("%*s[%u] %s", (int)indent, "", line->level + 1, label);
    return g_strdup_printf("%*s%s", (int)indent, "", label);
}

/* Of the titles if `line` is NULL; otherwise its row is loaded. A number is never cut. */
static char *make_cell(const Sheet *sheet, const SheetLine *line, guint c, size_t width)
{
    const CbQueryColumn *column = column_at(sheet, c);
    if (!line)
        return fit(sheet->is_calipers, column ? column->title : sheet->label_title, width);
    if (!column)
        return make_label(sheet, line, width);
    if (!line->row || column->values->len == 0)
        return g_strdup("");
    return fit(sheet->is_calipers, cb_layout_text(sheet->printer->layout, column),
               holds_numbers(column) ? SIZE_MAX : width);
}

static void measure_line(const Sheet *sheet, const SheetLine *line)
{
    for (guint c = 0; c < sheet->n_labels + sheet->columns->len; c++) {
        g_autofree char *cell = make_cell(sheet, line, c, sheet->max_width);
        size_t width = MAX(cb_text_width(cell), MIN_WIDTH);
        if (sheet->is_calipers && strstr(cell, "~~")) { /* a cut may fall one short of the limit */
            g_autofree char *whole = make_cell(sheet, line, c, SIZE_MAX);
            width = MAX(width, MIN(cb_text_width(whole), sheet->max_width));
        }
        sheet->widths[c] = MAX(sheet->widths[c], width);
    }
}

static void append_padded(GString *out, const char *text, size_t width, gboolean to_right)
{
    const int room = (int)(width - MIN(width, cb_text_width(text)));
    g_string_append_printf(out, "%*s%s%*s ", to_right ? room : 0, "", text, to_right ? 0 : room,
                           "");
}

static void draw_line(const Sheet *sheet, const SheetLine *line)
{
    g_autoptr(GString) text = g_string_new(NULL);
    /* Caliper leaves out the cells of a line that has only its label. */
    const guint n_columns = sheet->is_calipers && line && !line->row
                                ? sheet->n_labels
                                : sheet->n_labels + sheet->columns->len;
    for (guint c = 0; c < n_columns; c++) {
        g_autofree char *cell = make_cell(sheet, line, c, sheet->max_width);
        append_padded(text, cell, sheet->widths[c],
                      holds_numbers(column_at(sheet, c)) && (line || !sheet->is_calipers));
    }
    fprintf(sheet->printer->out, "%s\n", sheet->is_calipers ? text->str : g_strchomp(text->str));
}

static void each_line(const Sheet *sheet, const GArray *lines,
                      void (*visit)(const Sheet *sheet, const SheetLine *line))
{
    visit(sheet, NULL);
    for (guint i = 0; i < lines->len; i++) {
        const SheetLine *line = &g_array_index(lines, SheetLine, i);
        if (line->row)
            cb_layout_load(sheet->printer->layout, line->row);
        visit(sheet, line);
    }
}

static void put_globals(CbPrinter *printer)
{
    const gboolean is_calipers = printer->query->in_calipers_layout;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(printer->globals, entries);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    size_t name_width = 0, number_width = 0;
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        GString *value = g_string_new(NULL);
        cb_datum_append(value, cb_datum_of(entry->attribute, entry->value));
        name_width = MAX(name_width, strlen(entry->attribute->name));
        if (cb_type_is_quantity(entry->attribute->type))
            number_width = MAX(number_width, value->len);
        g_ptr_array_add(values, g_string_free(value, FALSE));
    }
    name_width = MIN(name_width, is_calipers ? GLOBAL_NAME_WIDTH : 40);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const CbAttribute *attribute = g_array_index(entries, CbEntry, i).attribute;
        g_autofree char *name = fit(TRUE, attribute->name, is_calipers ? name_width : SIZE_MAX);
        g_autofree char *value =
            fit(TRUE, values->pdata[i], is_calipers ? GLOBAL_TEXT_WIDTH : SIZE_MAX);
        append_padded(g_string_truncate(line, 0), name, name_width, FALSE);
        g_string_append(line, ": ");
        if (is_calipers && cb_type_is_quantity(attribute->type))
            append_padded(line, values->pdata[i], number_width, TRUE);
        else
            g_string_append(line, value);
        fprintf(printer->out, "%s\n", line->str);
    }
}

/* `columns` are some of the printer's layout. Obeys the options column-width and print-globals. */
static void print_sheet(CbPrinter *printer, const char *label_title, const GPtrArray *columns,
                        const GArray *lines)
{
    if (cb_query_option(printer->query, "print-globals"))
        put_globals(printer);
    const gboolean is_calipers = printer->query->in_calipers_layout;
    const char *option = cb_query_option(printer->query, "column-width");
    gint64 max_width = is_calipers ? (label_title ? TREE_WIDTH : TABLE_WIDTH) : 0;
    if (option)
        max_width = g_ascii_strtoll(option, NULL, 10);
    const guint n_labels = label_title != NULL;
    if (n_labels + columns->len == 0)
        return;
    g_autofree size_t *widths = g_new0(size_t, n_labels + columns->len);
    const Sheet sheet = {printer,     is_calipers,
                         label_title, columns,
                         n_labels,    max_width > 0 ? (size_t)MAX(max_width, MIN_WIDTH) : SIZE_MAX,
                         widths};
    each_line(&sheet, lines, measure_line);
    each_line(&sheet, lines, draw_line);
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
static GArray *list_lines(const Tree *tree, gboolean is_newest_first)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(SheetLine));
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, tree->root);
    while (stack->len > 0) {
        const TreeBranch *branch = g_ptr_array_remove_index(stack, stack->len - 1);
        if (branch != tree->root)
            add_lines(branch, lines);
        for (guint n = branch->children->len, i = 0; i < n; i++)
            g_ptr_array_add(stack, branch->children->pdata[is_newest_first ? i : n - 1 - i]);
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
        if (column->attribute ? !makes_level(&tree, column->attribute)
                              : !column->name.is_path && !printer->query->in_calipers_layout)
            g_ptr_array_add(columns, column);
    }
    g_autoptr(GArray) lines =
        list_lines(&tree, printer->query->reverses_ties && printer->query->order->len == 0);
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
