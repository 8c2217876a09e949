/*
 * The rows below their paths. Branches keep the order in which their first rows came, so after
 * ORDER BY, siblings are sorted by the foremost row in each one's subtree.
 */
#include "tools/query/formats/sheet.h"

typedef struct {
    char *label;
    uint32_t level;
    GPtrArray *rows;
    GPtrArray *children;
} Branch;

typedef struct {
    GArray *names;        /* CbTerm: the attributes that make the levels */
    GHashTable *branches; /* by parent, attribute and label */
    Branch *root;
} Tree;

static void free_branch(gpointer data)
{
    Branch *branch = data;
    g_free(branch->label);
    g_ptr_array_unref(branch->rows);
    g_ptr_array_unref(branch->children);
    g_free(branch);
}

static Branch *add_branch(Tree *tree, const char *key, const char *label, uint32_t level)
{
    Branch *branch = g_new(Branch, 1);
    *branch = (Branch){g_strdup(label), level, g_ptr_array_new(), g_ptr_array_new()};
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

static Branch *find_branch(Tree *tree, const GArray *entries)
{
    Branch *branch = tree->root;
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = entries->len; i-- > 0;) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        if (!makes_level(tree, entry->attribute))
            continue;
        g_string_printf(key, "%p %p ", (void *)branch, (const void *)entry->attribute->name);
        size_t label_start = key->len;
        cb_datum_append(key, cb_datum_of(entry->attribute, entry->value));
        Branch *child = g_hash_table_lookup(tree->branches, key->str);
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
static void add_lines(const Branch *branch, GArray *lines)
{
    const GPtrArray *rows = branch->rows;
    CbSheetLine line = {rows->len == 1 ? rows->pdata[0] : NULL, branch->label, branch->level};
    g_array_append_val(lines, line);
    for (guint i = 0; i < rows->len && rows->len > 1; i++)
        g_array_append_vals(lines, &(CbSheetLine){rows->pdata[i], " |-", branch->level}, 1);
}

/* Paths may be too deep to recurse over. */
static GArray *list_lines(const Tree *tree)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(CbSheetLine));
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, tree->root);
    while (stack->len > 0) {
        const Branch *branch = g_ptr_array_steal_index(stack, stack->len - 1);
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

static gboolean end(CbPrinter *printer, GError **error G_GNUC_UNUSED)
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
        Branch *branch = find_branch(&tree, entries);
        g_ptr_array_add(branch->rows, printer->held->pdata[i]);
        if (branch != tree.root)
            cb_layout_load(layout, printer->held->pdata[i]);
    }
    if (printer->held->len > 0 && tree.root->children->len == 0)
        printer->remark = "no row has a path to make a tree of; GROUP BY path, or use a table";

    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (guint c = 0; c < layout->columns->len; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (!column->attribute ? !column->name.is_path : !makes_level(&tree, column->attribute))
            g_ptr_array_add(columns, column);
    }
    g_autoptr(GArray) lines = list_lines(&tree);
    cb_sheet_print(printer, "Path", columns, lines);
    return TRUE;
}

const CbPrinterKind cb_tree_printer = {
    .name = "tree",
    .options = {{"path-attributes", CB_OPTION_TEXT},
                {"column-width", CB_OPTION_WIDTH},
                {"print-globals", CB_OPTION_FLAG}},
    .layout_flags = CB_LAYOUT_FILE_ALIASES,
    .row = hold,
    .end = end,
};
