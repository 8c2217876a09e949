#include "tools/query/check.h"

#include "loader/base/text.h"
#include "tools/query/filter.h"
#include "tools/query/operators.h"

#include <string.h>

typedef struct {
    const CbQuery *query;
    GHashTable *types;   /* by name, a bit for each type that it has; 0 if that is not known */
    GPtrArray *warnings; /* each once */
} Check;

G_GNUC_PRINTF(2, 3) static void warn(Check *check, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *warning = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(check->warnings, warning, g_str_equal, NULL))
        g_ptr_array_add(check->warnings, g_steal_pointer(&warning));
}

static guint types_of(const Check *check, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(check->types, name));
}

static void add_name(Check *check, const char *name, guint types)
{
    g_hash_table_insert(check->types, (gpointer)name,
                        GUINT_TO_POINTER(types | types_of(check, name)));
}

static void check_name(Check *check, const char *name)
{
    if (g_hash_table_contains(check->types, name))
        return;
    CbSuggestion suggestion = {.typed = name};
    g_autoptr(GList) known = g_list_sort(g_hash_table_get_keys(check->types), (GCompareFunc)strcmp);
    for (const GList *item = known; item; item = item->next)
        cb_suggestion_offer(&suggestion, item->data);
    g_autofree char *advice = cb_suggestion_text(&suggestion, "--list-attributes -t shows them");
    warn(check, "there is no attribute '%s'; %s", name, advice);
}

static void check_condition(Check *check, const CbCondition *condition)
{
    if (!condition->attribute)
        return;
    check_name(check, condition->attribute);
    for (CbType type = 0; type < CB_N_TYPES; type++)
        if (types_of(check, condition->attribute) == 1U << type &&
            !cb_condition_suits(condition, type))
            warn(check, "'%s' is of type %s, and cannot be compared with '%s'",
                 condition->attribute, cb_type_name(type), condition->value);
}

static void check_operand(Check *check, const CbQueryCall *call, const char *name)
{
    check_name(check, name);
    if (!call->signature->takes_text && types_of(check, name) == 1U << CB_TYPE_STRING)
        warn(check, "%s() needs a number, and '%s' is text", call->signature->name, name);
}

static void check_let(Check *check, const CbQueryCall *call)
{
    /* The operators that take a list are there for attributes that some files lack. */
    gboolean may_lack = FALSE;
    for (guint i = 0; i < call->n_operands && call->signature->max_operands == CB_MAX_OPERANDS; i++)
        may_lack |= g_hash_table_contains(check->types, call->operands[i]);
    for (guint i = 0; i < call->n_operands; i++)
        if (!may_lack || g_hash_table_contains(check->types, call->operands[i]))
            check_operand(check, call, call->operands[i]);
    check_condition(check, &call->condition);
    add_name(check, call->result, 0);
}

/* The rows of an earlier query have the accumulator in place of the operand. */
static void check_aggregation(Check *check, const CbQueryCall *call)
{
    const CbOperatorPart *parts = cb_operator_of(call)->parts;
    for (guint p = 0; p < CB_MAX_PARTS && parts[p].prefix && call->n_operands > 0; p++) {
        g_autofree char *accumulator = cb_operator_part_name(call, &parts[p]);
        if (types_of(check, accumulator) == 0)
            check_operand(check, call, call->operands[parts[p].operand]);
    }
}

static void check_grouping(Check *check)
{
    const CbQuery *query = check->query;
    for (guint i = 0; query->group_by && i < query->group_by->len; i++)
        check_name(check, query->group_by->pdata[i]);
    if (query->group_by && query->aggregations->len == 0)
        warn(check, "records are grouped only with an aggregation, such as count()");
    for (guint i = 0; i < query->aggregations->len; i++)
        check_aggregation(check, &g_array_index(query->aggregations, CbQueryCall, i));
    for (guint i = 0; i < query->aggregations->len; i++)
        add_name(check, g_array_index(query->aggregations, CbQueryCall, i).result, 0);
}

/* A sum over the runs of a benchmark is easily taken for one run's. */
static void check_runs(Check *check)
{
    const CbQuery *query = check->query;
    const char *run = "bench.run";
    if (!types_of(check, "bench.command.elapsed_ns") || !query->group_by ||
        g_ptr_array_find_with_equal_func(query->group_by, run, g_str_equal, NULL))
        return;
    for (guint i = 0; i < query->conditions->len; i++)
        if (g_strcmp0(g_array_index(query->conditions, CbCondition, i).attribute, run) == 0)
            return;
    for (guint i = 0; i < query->aggregations->len; i++) {
        const CbQueryCall *call = &g_array_index(query->aggregations, CbQueryCall, i);
        if (call->n_operands == 0 || !g_str_has_prefix(call->operands[0], "bench."))
            warn(check, "this is over all the runs of a benchmark; GROUP BY %s keeps them apart",
                 run);
    }
}

GStrv cb_query_check(const CbQuery *query, const CbStore *store)
{
    g_autoptr(GHashTable) types = g_hash_table_new(g_str_hash, g_str_equal);
    Check check = {query, types, g_ptr_array_new()};
    add_name(&check, CB_PATH, 0);
    for (uint32_t i = 0; i < cb_store_n_attributes(store); i++) {
        const CbAttribute *attribute = cb_store_get_attribute(store, i);
        add_name(&check, attribute->name, 1U << attribute->type);
    }

    for (guint i = 0; i < query->lets->len; i++)
        check_let(&check, &g_array_index(query->lets, CbQueryCall, i));
    for (guint i = 0; i < query->conditions->len; i++)
        check_condition(&check, &g_array_index(query->conditions, CbCondition, i));
    check_grouping(&check);
    check_runs(&check);
    for (guint i = 0; i < query->selections->len; i++)
        check_name(&check, g_array_index(query->selections, CbSelection, i).name);
    for (guint i = 0; i < query->omitted->len; i++)
        check_name(&check, query->omitted->pdata[i]);
    for (guint i = 0; i < query->order->len; i++)
        check_name(&check, cb_order_attribute(query, &g_array_index(query->order, CbSortKey, i)));
    g_ptr_array_add(check.warnings, NULL);
    return (GStrv)g_ptr_array_free(check.warnings, FALSE);
}
