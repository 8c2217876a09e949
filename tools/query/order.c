#include "tools/query/order.h"

#include "tools/query/layout.h"

typedef struct {
    CbDatum key;
    gpointer row;
} Keyed;

const char *cb_order_attribute(const CbQuery *query, const CbSortKey *key)
{
    for (guint i = 0; i < query->selections->len; i++) {
        const CbSelection *selection = &g_array_index(query->selections, CbSelection, i);
        if (g_strcmp0(selection->alias, key->name) == 0 && !cb_query_selection(query, key->name))
            return selection->name;
    }
    return key->name;
}

static int compare(gconstpointer left, gconstpointer right, gpointer key)
{
    int order = cb_datum_compare(((const Keyed *)left)->key, ((const Keyed *)right)->key);
    return ((const CbSortKey *)key)->descending ? -order : order;
}

static void sort_by(const CbQuery *query, CbStore *store, CbSortKey *key, GPtrArray *rows)
{
    g_autoptr(CbLayout) layout = cb_layout_new(store, 0);
    const CbQueryColumn *column = cb_layout_add(layout, cb_order_attribute(query, key), NULL);
    g_autoptr(GArray) keyed = g_array_sized_new(FALSE, FALSE, sizeof(Keyed), rows->len);
    for (guint i = 0; i < rows->len; i++) {
        cb_layout_load(layout, rows->pdata[i]);
        Keyed item = {cb_layout_datum(layout, column), rows->pdata[i]};
        if (item.key.present && cb_type_is_text(item.key.type))
            item.key.value.s = cb_store_intern(store, item.key.value.s);
        g_array_append_val(keyed, item);
    }
    g_array_sort_with_data(keyed, compare, key);
    for (guint i = 0; i < rows->len; i++)
        rows->pdata[i] = g_array_index(keyed, Keyed, i).row;
}

/* One stable sort after another, so that the last key decides first, as in Caliper. */
void cb_order_rows(const CbQuery *query, CbStore *store, GPtrArray *rows)
{
    for (guint k = 0; k < query->order->len; k++)
        sort_by(query, store, &g_array_index(query->order, CbSortKey, k), rows);
}
