#include "tools/cali/foreign_columns.h"

#include "loader/base/memory.h"
#include "loader/base/text.h"

#include <math.h>
#include <string.h>

#define MAX_SHOWN 256
#define MAX_NAMED 24
#define MAX_NAME_COLUMNS 60
#define STACK_PLACES (~0U << CB_PLACE_ADDRESS)

/* What a node and its ancestors say. */
typedef struct {
    gboolean is_known, is_of_series;
    uint32_t places;
    const CbNode *activity;
} Chain;

struct CbForeignColumns {
    GPtrArray *all;     /* CbForeignColumn or NULL, by attribute index */
    GArray *chains;     /* Chain, by node index */
    GHashTable *titles; /* from a column's `name` to its attribute's */
    gboolean has_fraction, has_large;
    uint64_t n_not_finite; /* of the times and counts */
};

CbForeignColumns *cb_foreign_columns_new(void)
{
    const CbForeignColumns columns = {g_ptr_array_new_with_free_func(g_free),
                                      g_array_new(FALSE, TRUE, sizeof(Chain)),
                                      .titles = g_hash_table_new(NULL, NULL)};
    return cb_memdup(&columns, sizeof columns);
}

void cb_foreign_columns_free(CbForeignColumns *columns)
{
    g_ptr_array_unref(columns->all);
    g_array_unref(columns->chains);
    g_hash_table_unref(columns->titles);
    g_free(columns);
}

/* ---- Reading ---- */

static CbForeignColumn *add_column(CbForeignColumns *columns, const CbAttribute *attribute,
                                   const CbRole *role)
{
    if (attribute->index >= columns->all->len)
        g_ptr_array_set_size(columns->all, (gint)attribute->index + 1);
    CbForeignColumn *column = columns->all->pdata[attribute->index] = g_new0(CbForeignColumn, 1);
    const gboolean is_context = role->in_path || role->in_origin || role->in_row_origin ||
                                role->event || role->is_thread ||
                                (role->field != CB_NO_FIELD && role->field < CB_FIELD_METRICS);
    column->attribute = attribute;
    if (!is_context)
        column->metric = cb_foreign_metric_recognise(attribute);
    return column;
}

static inline CbForeignColumn *find_column(CbForeignColumns *columns, const CbAttribute *attribute,
                                           const CbRole *roles)
{
    CbForeignColumn *column =
        attribute->index < columns->all->len ? columns->all->pdata[attribute->index] : NULL;
    return column ? column : add_column(columns, attribute, &roles[attribute->index]);
}

static Chain *chain_of(const CbForeignColumns *columns, const CbNode *node)
{
    return &g_array_index(columns->chains, Chain, node->index);
}

/* A parent's index is the smaller, so it has room too. */
static const Chain *learn_chain(CbForeignColumns *columns, const CbNode *last, const CbRole *roles)
{
    if (last->index >= columns->chains->len)
        g_array_set_size(columns->chains, last->index + 1);
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    const CbNode *node = last;
    for (; node && !chain_of(columns, node)->is_known; node = node->parent)
        g_ptr_array_add(unknown, (gpointer)node);
    Chain chain = node ? *chain_of(columns, node) : (Chain){.is_known = TRUE};
    for (guint i = unknown->len; i-- > 0;) {
        node = unknown->pdata[i];
        CbForeignColumn *column = find_column(columns, node->attribute, roles);
        const CbForeignPlace place = column->metric.place;
        column->is_named |= column->metric.show || column->metric.kind;
        chain.places |= 1U << place;
        if (cb_type_is_text(node->attribute->type)) {
            if (place == CB_PLACE_KERNEL || (place == CB_PLACE_ACTIVITY && !chain.activity))
                chain.activity = node;
            chain.is_of_series |=
                place == CB_PLACE_CHANNEL && g_str_equal(node->value.s, "timeseries");
        }
        *chain_of(columns, node) = chain;
    }
    return chain_of(columns, last);
}

static inline double number_of(const CbEntry *entry)
{
    const CbType type = entry->attribute->type;
    return type == CB_TYPE_DOUBLE ? entry->value.d
           : type == CB_TYPE_INT  ? (double)entry->value.i
                                  : (double)entry->value.u;
}

static inline void read_value(CbForeignColumns *columns, CbForeignColumn *column,
                              const CbEntry *entry, CbForeignValues *values)
{
    const CbForeignMetric *metric = &column->metric;
    CbForeignValue *value = &values->of[metric->kind][metric->stat];
    const double number = number_of(entry);
    if (cb_foreign_has(values, metric->kind, metric->stat) &&
        value->column->metric.preference >= metric->preference)
        return;
    if (!isfinite(number)) {
        columns->n_not_finite++;
        return;
    }
    if (metric->unit_assumed) {
        columns->has_fraction |= number != floor(number);
        columns->has_large |= number >= 1000;
    }
    const gboolean is_lost = number < 0 && metric->kind != CB_FOREIGN_FIRST_ITERATION;
    *value = (CbForeignValue){column, is_lost ? 0 : number * metric->unit_ns};
    values->found[metric->kind] |= (guint8)(1U << metric->stat);
    values->has_results |= metric->is_result;
    values->has_raw_time |=
        !metric->is_result && (metric->kind < CB_FOREIGN_ENDS || metric->kind == CB_FOREIGN_OFFSET);
}

void cb_foreign_columns_read(CbForeignColumns *columns, const CbRecord *record, const CbRole *roles,
                             CbForeignValues *values)
{
    memset(values, 0, offsetof(CbForeignValues, of));
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbNode *node = record->refs[i];
        const Chain *chain = node->index < columns->chains->len ? chain_of(columns, node) : NULL;
        if (!chain || !chain->is_known)
            chain = learn_chain(columns, node, roles);
        if (chain->activity && (!values->activity || chain->places & 1U << CB_PLACE_KERNEL))
            values->activity = chain->activity;
        values->places |= chain->places;
        values->is_of_series |= chain->is_of_series;
    }
    for (size_t i = 0; i < record->n_entries; i++) {
        CbForeignColumn *column = find_column(columns, record->entries[i].attribute, roles);
        if (column->metric.kind) {
            read_value(columns, column, &record->entries[i], values);
            continue;
        }
        values->places |= 1U << column->metric.place;
        values->has_others |= column->metric.show > CB_SHOWN_BY_NAME;
        column->is_named |= column->metric.show == CB_SHOWN_BY_NAME;
    }
}

CbForeignPlace cb_foreign_columns_place(const CbForeignColumns *columns,
                                        const CbAttribute *attribute)
{
    return ((const CbForeignColumn *)columns->all->pdata[attribute->index])->metric.place;
}

gboolean cb_foreign_columns_is_stack(const CbForeignColumns *columns, const CbNode *node)
{
    return (chain_of(columns, node)->places & STACK_PLACES) != 0;
}

gboolean cb_foreign_columns_seem_microseconds(const CbForeignColumns *columns)
{
    return columns->has_large && !columns->has_fraction;
}

/* ---- Showing ---- */

/* A counter is printed with its unit. */
static const char *make_name(const CbForeignColumn *column, const char *title)
{
    if (column->metric.show == CB_SHOWN_AS_COUNTER) {
        g_autofree char *name =
            g_strconcat(cb_metric_table[column->metric.counter].attribute, title, NULL);
        return g_intern_string(name);
    }
    g_autofree char *trimmed = g_strstrip(g_strdup(title));
    const char *unit = cb_attribute_text(column->attribute, "attribute.unit");
    if (!unit && column->metric.kind && column->metric.unit_ns == 1e9)
        unit = "sec";
    g_autofree char *lower_title = g_ascii_strdown(trimmed, -1);
    g_autofree char *lower_unit = g_ascii_strdown(unit ? unit : "", -1);
    const gboolean is_plain = g_str_equal(lower_unit, "count") || strstr(lower_title, lower_unit);
    g_autofree char *name =
        g_strconcat(CB_FILE_COLUMN, trimmed, is_plain ? NULL : " [", unit, "]", NULL);
    return g_intern_string(name);
}

/* FALSE if there are too many. */
static gboolean give_name(CbForeignColumns *columns, CbForeignColumn *column)
{
    if (column->name || g_hash_table_size(columns->titles) >= MAX_SHOWN)
        return column->name != NULL;
    const char *own = column->attribute->name;
    const char *alias = cb_attribute_text(column->attribute, "attribute.alias");
    column->name = make_name(column, alias ? alias : own);
    const char *holder = g_hash_table_lookup(columns->titles, column->name);
    if (holder && holder != own)
        column->name = make_name(column, own);
    g_hash_table_insert(columns->titles, (gpointer)column->name, (gpointer)own);
    return TRUE;
}

static void show(CbForeignColumns *columns, CbForeignColumn *column, CbForeignShow how,
                 double number, CbMetrics *metrics)
{
    if (!metrics || !give_name(columns, column)) {
        column->is_named = TRUE;
    } else if (how == CB_SHOWN_AS_COUNTER) {
        const CbCounter counter = {column->name, &cb_metric_table[column->metric.counter],
                                   cb_foreign_round(number * column->metric.unit_ns)};
        cb_counters_put(&metrics->counters, &counter);
    } else if (isfinite(number)) {
        const gboolean has_range = how == CB_SHOWN_AS_RANGE || how == CB_SHOWN_AS_EACH;
        const CbQuantity quantity = {
            column->name,
            CB_TYPE_DOUBLE,
            .count = 1,
            .sum = how == CB_SHOWN_AS_SUM || how == CB_SHOWN_AS_EACH ? number : NAN,
            .min = how == CB_SHOWN_AS_MIN || has_range ? number : NAN,
            .max = how == CB_SHOWN_AS_MAX || has_range ? number : NAN};
        cb_metrics_add_quantity(metrics, &quantity);
    }
}

void cb_foreign_columns_show_others(CbForeignColumns *columns, const CbRecord *record,
                                    CbMetrics *metrics)
{
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        CbForeignColumn *column = columns->all->pdata[entry->attribute->index];
        if (column->metric.show > CB_SHOWN_BY_NAME)
            show(columns, column, column->metric.show, number_of(entry), metrics);
    }
}

void cb_foreign_columns_show(CbForeignColumns *columns, const CbForeignValue *value,
                             CbMetrics *metrics)
{
    show(columns, value->column, CB_SHOWN_AS_EACH, value->number / value->column->metric.unit_ns,
         metrics);
}

void cb_foreign_columns_name_stacks(CbForeignColumns *columns)
{
    for (guint i = 0; i < columns->all->len; i++) {
        CbForeignColumn *column = columns->all->pdata[i];
        if (column)
            column->is_named |= column->metric.place >= CB_PLACE_ADDRESS;
    }
}

void cb_foreign_columns_add_note(const CbForeignColumns *columns, CbProfile *profile)
{
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < columns->all->len; i++) {
        const CbForeignColumn *column = columns->all->pdata[i];
        if (!column || !column->is_named ||
            !g_hash_table_add(told, (gpointer)column->attribute->name) ||
            g_hash_table_size(told) > MAX_NAMED)
            continue;
        g_autofree char *safe = cb_text_for_terminal(column->attribute->name);
        g_autofree char *name = cb_text_shorten(safe, MAX_NAME_COLUMNS);
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
    }
    if (g_hash_table_size(told) > MAX_NAMED)
        g_string_append_printf(list, " and %u more", g_hash_table_size(told) - MAX_NAMED);
    if (list->len > 0)
        cb_profile_add_notef(profile,
                             "The file also has %s, which `cali-bpf query` shows. Records that "
                             "differ only in such a column are added up here.",
                             list->str);
    if (columns->n_not_finite)
        cb_profile_add_notef(profile,
                             "The totals are short: %" G_GUINT64_FORMAT
                             " of the file's times and counts %s NaN or infinite.",
                             columns->n_not_finite, columns->n_not_finite == 1 ? "is" : "are");
}
