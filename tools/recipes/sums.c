#include "tools/recipes/sums.h"

#include "loader/base/keys.h"
#include "tools/cali/schema.h"

#include <math.h>

#define N_PARTS 4
#define NO_PREFIX N_PARTS
#define VALUE (CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE)

typedef struct {
    CbQuantity values;
    CbFigureParts parts;
} Figure;

struct CbSums {
    CbStore *store;
    GPtrArray *list;
    GHashTable *known;
    GHashTable *results[CB_N_TYPES]; /* from a name to the attributes of its parts */
};

static guint hash_sum(gconstpointer key)
{
    const CbSum *sum = key;
    return CB_HASH((uintptr_t)sum->refs[0], (uintptr_t)sum->refs[1]);
}

static gboolean equal_sums(gconstpointer left, gconstpointer right)
{
    const CbSum *a = left, *b = right;
    return a->refs[0] == b->refs[0] && a->refs[1] == b->refs[1];
}

static void free_sum(gpointer sum)
{
    g_array_unref(((CbSum *)sum)->figures);
    g_free(sum);
}

CbSums *cb_sums_new(CbStore *store)
{
    CbSums *sums = g_new(CbSums, 1);
    sums->store = store;
    sums->list = g_ptr_array_new_with_free_func(free_sum);
    sums->known = g_hash_table_new(hash_sum, equal_sums);
    for (CbType type = 0; type < CB_N_TYPES; type++)
        sums->results[type] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return sums;
}

void cb_sums_free(CbSums *sums)
{
    for (CbType type = 0; type < CB_N_TYPES; type++)
        g_hash_table_unref(sums->results[type]);
    g_hash_table_unref(sums->known);
    g_ptr_array_unref(sums->list);
    g_free(sums);
}

CbSum *cb_sums_at(CbSums *sums, const CbNode *path, const CbNode *context, uint64_t order)
{
    const CbSum key = {{path, context}, order, 0, NULL};
    CbSum *sum = g_hash_table_lookup(sums->known, &key);
    if (!sum) {
        *(sum = g_new(CbSum, 1)) = key;
        sum->figures = g_array_new(FALSE, FALSE, sizeof(Figure));
        g_hash_table_add(sums->known, sum);
        g_ptr_array_add(sums->list, sum);
    }
    sum->order = MIN(sum->order, order);
    return sum;
}

void cb_sum_add(CbSum *sum, const CbQuantity *values, CbFigureParts parts)
{
    for (guint i = 0; i < sum->figures->len; i++) {
        Figure *figure = &g_array_index(sum->figures, Figure, i);
        CbQuantity *known = &figure->values;
        if (known->type != values->type || !g_str_equal(known->attribute, values->attribute))
            continue;
        known->count += values->count;
        known->sum += values->sum;
        known->min = fminl(known->min, values->min);
        known->max = fmaxl(known->max, values->max);
        figure->parts &= parts;
        return;
    }
    g_array_append_vals(sum->figures, (&(Figure){*values, parts}), 1);
}

void cb_sum_add_number(CbSum *sum, const char *attribute, uint64_t value, CbFigureParts part)
{
    cb_sum_add(sum, &(CbQuantity){attribute, CB_TYPE_UINT, 0, value, value, value}, part);
}

void cb_sum_add_durations(CbSum *sum, const char *attribute, const CbStats *stats)
{
    if (stats->count > 0 && !stats->untimed)
        cb_sum_add(sum,
                   &(CbQuantity){attribute, CB_TYPE_UINT, stats->count, stats->sum_ns,
                                 stats->min_ns, stats->max_ns},
                   CB_PARTS_OF_ALL);
}

static const CbAttribute *result_attribute(CbSums *sums, const char *name, CbType type, int part)
{
    static const char *const prefixes[] = {"min#", "max#", "sum#", "avg#", ""};
    const CbAttribute **parts = g_hash_table_lookup(sums->results[type], name);
    if (!parts)
        g_hash_table_insert(sums->results[type], g_strdup(name),
                            parts = g_new0(const CbAttribute *, G_N_ELEMENTS(prefixes)));
    if (!parts[part]) {
        g_autofree char *whole = g_strconcat(prefixes[part], name, NULL);
        parts[part] = cb_store_attribute(sums->store, whole, type, VALUE, NULL);
    }
    return parts[part];
}

static void put_figure(CbSums *sums, const Figure *figure, uint64_t snapshots, GArray *entries)
{
    const CbQuantity *values = &figure->values;
    const uint64_t count = values->count ? values->count : snapshots;
    const long double mean = count ? values->sum / count : 0;
    const gboolean is_whole = values->type != CB_TYPE_DOUBLE;
    const long double numbers[N_PARTS] = {values->min, values->max, values->sum,
                                          is_whole ? truncl(mean) : mean};
    for (int part = 0; part < N_PARTS; part++) {
        if (!(figure->parts >> part & 1) || (1 << part == CB_PART_OF_AVG && !count))
            continue;
        /* A sum that its type cannot hold. */
        const CbType type =
            cb_number_of(values->type, cb_number_value(values->type, numbers[part])) ==
                    numbers[part]
                ? values->type
                : CB_TYPE_DOUBLE;
        const CbEntry entry = {
            result_attribute(sums, values->attribute, type,
                             figure->parts & CB_PART_HAS_NO_PREFIX ? NO_PREFIX : part),
            cb_number_value(type, numbers[part])};
        g_array_append_val(entries, entry);
    }
}

static int compare_orders(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE((*(CbSum *const *)left)->order, (*(CbSum *const *)right)->order);
}

void cb_sums_flush(CbSums *sums, const CbEntry *extra, CbRecordFunc *take, void *data)
{
    const CbAttribute *count = cb_store_attribute(sums->store, "count", CB_TYPE_UINT, VALUE, NULL);
    const CbAttribute *slot =
        cb_store_attribute(sums->store, "aggregate.slot", CB_TYPE_UINT, VALUE, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    g_ptr_array_sort(sums->list, compare_orders);
    for (guint i = 0; i < sums->list->len; i++) {
        const CbSum *sum = sums->list->pdata[i];
        g_array_set_size(entries, 0);
        g_array_append_vals(entries, extra, extra != NULL);
        for (guint f = 0; f < sum->figures->len; f++)
            put_figure(sums, &g_array_index(sum->figures, Figure, f), sum->count, entries);
        const CbEntry last[] = {{count, {.u = sum->count}}, {slot, {.u = i}}};
        g_array_append_vals(entries, last, G_N_ELEMENTS(last));
        take(&(CbRecord){CB_RECORD_SNAPSHOT, (size_t)(!!sum->refs[0] + !!sum->refs[1]),
                         sum->refs + !sum->refs[0], entries->len, (CbEntry *)entries->data},
             data);
    }
    g_hash_table_remove_all(sums->known);
    g_ptr_array_set_size(sums->list, 0);
}
