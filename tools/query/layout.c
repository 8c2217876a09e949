#include "tools/query/layout.h"

#include <string.h>

static void free_column(gpointer data)
{
    CbQueryColumn *column = data;
    g_array_unref(column->values);
    g_free(column);
}

static void free_targets(gpointer targets)
{
    if (targets)
        g_ptr_array_unref(targets);
}

CbLayout *cb_layout_new(CbStore *store, unsigned flags)
{
    CbLayout *layout = g_new(CbLayout, 1);
    *layout = (CbLayout){
        .store = store,
        .flags = flags,
        .columns = g_ptr_array_new_with_free_func(free_column),
        .entries = g_array_new(FALSE, FALSE, sizeof(CbEntry)),
        .targets = g_ptr_array_new_with_free_func(free_targets),
        .text = g_string_new(NULL),
    };
    return layout;
}

void cb_layout_free(CbLayout *layout)
{
    if (!layout)
        return;
    g_ptr_array_unref(layout->columns);
    g_array_unref(layout->entries);
    g_ptr_array_unref(layout->targets);
    g_string_free(layout->text, TRUE);
    g_free(layout);
}

CbQueryColumn *cb_layout_add(CbLayout *layout, const char *name, const char *title)
{
    CbQueryColumn *column = g_new0(CbQueryColumn, 1);
    column->name = cb_term_new(layout->store, name);
    column->title = title ? title : column->name.text;
    column->values = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    g_ptr_array_add(layout->columns, column);
    return column;
}

static gboolean is_omitted(const CbQuery *query, const char *name)
{
    return g_ptr_array_find_with_equal_func(query->omitted, name, g_str_equal, NULL);
}

void cb_layout_select(CbLayout *layout, const CbQuery *query)
{
    layout->star = cb_query_selects_all(query) ? query : NULL;
    if (query->source == CB_QUERY_OF_GLOBALS)
        layout->flags |= CB_LAYOUT_EVERYTHING;
    for (guint i = 0; i < query->selections->len; i++) {
        const CbSelection *selection = &g_array_index(query->selections, CbSelection, i);
        /* Beside a star, the others find their places as rows come. */
        if (!is_omitted(query, selection->name) &&
            (!layout->star || strcmp(selection->name, CB_PATH) == 0))
            cb_layout_add(layout, selection->name, selection->alias);
    }
}

static CbQueryColumn *need_column(CbLayout *layout, const char *name, const char *title)
{
    for (guint c = 0; c < layout->columns->len; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (strcmp(column->name.text, name) == 0)
            return column;
    }
    return cb_layout_add(layout, name, title);
}

static gboolean star_takes(const CbLayout *layout, const CbAttribute *attribute)
{
    const CbQuery *query = layout->star;
    if (!query || is_omitted(query, attribute->name) ||
        (attribute->properties & CB_PROPERTY_NESTED && is_omitted(query, CB_PATH)))
        return FALSE;
    return layout->flags & CB_LAYOUT_EVERYTHING || cb_query_selection(query, attribute->name) ||
           !(attribute->properties & (CB_PROPERTY_HIDDEN | CB_PROPERTY_GLOBAL));
}

static void adopt(const CbLayout *layout, CbQueryColumn *column, const CbAttribute *attribute)
{
    if (column->attribute)
        return;
    column->attribute = attribute;
    const CbNode *alias = cb_node_find(attribute->node, "attribute.alias");
    if (layout->flags & CB_LAYOUT_FILE_ALIASES && alias &&
        cb_type_is_text(alias->attribute->type) && column->title == attribute->name)
        column->title = alias->value.s;
}

static GPtrArray *find_targets(CbLayout *layout, const CbAttribute *attribute)
{
    gboolean joins =
        layout->flags & CB_LAYOUT_JOIN_PATH && attribute->properties & CB_PROPERTY_NESTED;
    if (star_takes(layout, attribute)) {
        const CbSelection *selection = cb_query_selection(layout->star, attribute->name);
        need_column(layout, joins ? CB_PATH : attribute->name,
                    selection && !joins ? selection->alias : NULL);
    }
    GPtrArray *targets = g_ptr_array_new();
    for (guint c = 0, n_columns = layout->columns->len; c < n_columns; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (!cb_term_covers(column->name, attribute))
            continue;
        if (joins && !column->name.is_path) {
            column = need_column(layout, CB_PATH, NULL);
            /* One that is made here must not take the nested attributes that were not selected. */
            column->name.is_path &= layout->columns->len == n_columns;
        }
        adopt(layout, column, attribute);
        if (!g_ptr_array_find(targets, column, NULL))
            g_ptr_array_add(targets, column);
    }
    return targets;
}

gboolean cb_layout_load(CbLayout *layout, const CbRecord *row)
{
    g_array_set_size(layout->entries, 0);
    cb_record_unfold(row, layout->entries);
    const CbEntry *entries = (const CbEntry *)layout->entries->data;
    g_ptr_array_set_size(layout->targets, (gint)cb_store_n_attributes(layout->store));
    for (guint i = 0; i < layout->entries->len; i++)
        if (!layout->targets->pdata[entries[i].attribute->index])
            layout->targets->pdata[entries[i].attribute->index] =
                find_targets(layout, entries[i].attribute);

    for (guint c = 0; c < layout->columns->len; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (column->values->len > 0)
            g_array_set_size(column->values, 0);
    }
    gboolean filled = FALSE;
    for (guint i = layout->entries->len; i-- > 0;) {
        const GPtrArray *targets = layout->targets->pdata[entries[i].attribute->index];
        gboolean from_node = i < layout->entries->len - row->n_entries;
        for (guint t = 0; t < targets->len; t++) {
            CbQueryColumn *column = targets->pdata[t];
            /* An immediate value, such as a LET's, hides the nodes of its name. */
            if (column->values->len > 0 && !column->from_node) {
                if (from_node || layout->flags & CB_LAYOUT_LAST_VALUE)
                    continue;
                g_array_set_size(column->values, 0);
            }
            g_array_append_val(column->values, entries[i]);
            column->from_node = from_node;
            filled = TRUE;
        }
    }
    return filled;
}

const char *cb_layout_text(CbLayout *layout, const CbQueryColumn *column)
{
    g_string_truncate(layout->text, 0);
    for (guint i = 0; i < column->values->len; i++) {
        const CbEntry *entry = &g_array_index(column->values, CbEntry, i);
        if (i > 0)
            g_string_append_c(layout->text, '/');
        cb_datum_append(layout->text, cb_datum_of(entry->attribute, entry->value));
    }
    return layout->text->str;
}

CbDatum cb_layout_datum(CbLayout *layout, const CbQueryColumn *column)
{
    if (column->values->len == 0)
        return (CbDatum){0};
    const CbEntry *innermost = &g_array_index(column->values, CbEntry, column->values->len - 1);
    CbDatum datum = cb_datum_of(innermost->attribute, innermost->value);
    if (cb_datum_is_number(datum) && !column->name.is_path)
        return datum;
    return (CbDatum){TRUE, CB_TYPE_STRING, {.s = cb_layout_text(layout, column)}};
}
