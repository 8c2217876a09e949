#include "tools/top/outline.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/top/figures.h"

#include <string.h>

/* FNV-1a, with the final NUL. */
static uint64_t extend_key(uint64_t key, const char *text)
{
    do
        key = (key ^ (guchar)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return key;
}

static void append_values(GString *text, const CbGroup *values)
{
    if (!values)
        return;
    append_values(text, values->parent);
    g_autofree char *value = cb_value_to_text(values->type, values->value);
    g_string_append_printf(text, "%s%s=%s", text->len ? ", " : "", values->attribute, value);
}

static char *heading_of(const CbSection *section, const CbGroup *values)
{
    GString *text = g_string_new(section->identity.program);
    append_values(text, values);
    return g_string_free(text, FALSE);
}

static void add_section(CbOutline *outline, const CbSection *section)
{
    const guint headed = outline->view->sections->len > 1 || outline->view->attributes->len > 0;
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint64_t)); /* by depth */
    g_array_set_size(keys, 1);
    const CbTreeNode *last = NULL;
    for (guint i = 0; i < section->lines->len; i++) {
        const CbTreeNode *region = section->lines->pdata[i];
        if (!last || cb_line_values(last) != cb_line_values(region)) {
            char *heading = heading_of(section, cb_line_values(region));
            const CbOutlineLine line = {.key = extend_key(1, heading), .heading = heading};
            g_ptr_array_add(outline->headings, heading);
            g_array_index(keys, uint64_t, 0) = line.key;
            g_array_append_vals(outline->lines, &line, headed);
        }
        const CbPath *path = region->path;
        const uint64_t parent = g_array_index(keys, uint64_t, path->depth - 1);
        const CbOutlineLine line = {.key = extend_key(parent + path->kind, path->name),
                                    .level = path->depth - 1 + headed,
                                    .region = region};
        g_array_append_val(outline->lines, line);
        g_array_set_size(keys, path->depth);
        g_array_append_val(keys, line.key);
        last = region;
    }
}

static char *comparable(const char *text)
{
    g_autofree char *shown = cb_text_for_terminal(text);
    return g_utf8_casefold(shown, -1);
}

/* Keeps the lines that match, and those above them. */
static void filter(GArray *lines, const char *text)
{
    g_autofree char *wanted = comparable(text);
    CbOutlineLine *all = (CbOutlineLine *)lines->data;
    guint first = lines->len;
    for (guint i = lines->len; i-- > 0;) {
        g_autofree char *name = all[i].region ? comparable(all[i].region->path->name) : NULL;
        if ((first < lines->len && all[i].level < all[first].level) ||
            (name && strstr(name, wanted)))
            all[--first] = all[i];
    }
    g_array_remove_range(lines, 0, first);
}

static void fold(GArray *lines, GHashTable *folded)
{
    CbOutlineLine *all = (CbOutlineLine *)lines->data;
    guint n = 0;
    for (guint i = 0; i < lines->len; i++) {
        if (n > 0 && all[n - 1].folded && all[i].level > all[n - 1].level)
            continue;
        all[i].has_children = i + 1 < lines->len && all[i + 1].level > all[i].level;
        all[i].folded = all[i].has_children && g_hash_table_contains(folded, &all[i].key);
        all[n++] = all[i];
    }
    g_array_set_size(lines, n);
}

CbOutline *cb_outline_new(const CbProfile *profile, const CbOutlineOptions *options)
{
    CbOutline *outline = g_new(CbOutline, 1);
    const CbViewOptions order = {
        .sort = options->sort < CB_N_FIGURES ? cb_figure_column(options->sort) : NULL,
        .reach = CB_SORT_GROUPS};
    outline->report = cb_report_new(CB_BY_PROGRAM, options->flat, FALSE);
    cb_report_add(outline->report, profile, "");
    outline->view = cb_view_new(outline->report, &order);
    outline->lines = g_array_new(FALSE, FALSE, sizeof(CbOutlineLine));
    outline->headings = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < outline->view->sections->len; i++)
        add_section(outline, outline->view->sections->pdata[i]);
    if (options->filter)
        filter(outline->lines, options->filter);
    fold(outline->lines, options->folded);
    return outline;
}

void cb_outline_free(CbOutline *outline)
{
    if (!outline)
        return;
    g_array_unref(outline->lines);
    g_ptr_array_unref(outline->headings);
    cb_view_free(outline->view);
    cb_report_free(outline->report);
    g_free(outline);
}
