#include "tools/query/let.h"

#include "tools/query/datum.h"
#include "tools/query/filter.h"

#include <math.h>

/* Those operands that a record lacks, or that the call does not name, have no value. */
typedef CbDatum Compute(const CbDatum operands[CB_MAX_OPERANDS], double factor);

static CbDatum ratio(const CbDatum *operands, double factor)
{
    if (!cb_datum_is_number(operands[0]) || !cb_datum_is_number(operands[1]) ||
        cb_datum_to_double(operands[1]) == 0)
        return (CbDatum){0};
    return cb_datum_double(factor *
                           (cb_datum_to_double(operands[0]) / cb_datum_to_double(operands[1])));
}

static CbDatum scale(const CbDatum *operands, double factor)
{
    if (!cb_datum_is_number(operands[0]))
        return (CbDatum){0};
    return cb_datum_double(factor * cb_datum_to_double(operands[0]));
}

/* Towards zero, to a multiple of the step. A whole number stays whole. */
static CbDatum truncate_to(const CbDatum *operands, double step)
{
    CbDatum datum = operands[0];
    if (!cb_datum_is_number(datum) || step == 0)
        return (CbDatum){0};
    if (datum.type == CB_TYPE_INT) {
        datum.value.i = (int64_t)(datum.value.i - fmodl(datum.value.i, step));
    } else if (datum.type == CB_TYPE_UINT) {
        datum.value.u = (uint64_t)(datum.value.u - fmodl(datum.value.u, step));
    } else {
        double number = cb_datum_to_double(datum);
        datum = cb_datum_double(number - fmod(number, step));
    }
    return datum;
}

static CbDatum first(const CbDatum *operands, double factor G_GNUC_UNUSED)
{
    for (size_t i = 0; i < CB_MAX_OPERANDS; i++)
        if (operands[i].present)
            return operands[i];
    return (CbDatum){0};
}

static CbDatum sum(const CbDatum *operands, double factor G_GNUC_UNUSED)
{
    CbDatum total = {0};
    for (size_t i = 0; i < CB_MAX_OPERANDS; i++)
        cb_datum_add(&total, operands[i]);
    return total;
}

typedef struct {
    CbSignature signature;
    Compute *compute;
} Operator;

/* An operand is always the innermost value, so leaf is first with the path as its default. */
static const Operator operators[] = {
    {{"ratio", 2, 2, CB_OPTIONAL_FACTOR, FALSE}, ratio},
    {{"scale", 1, 1, CB_REQUIRED_FACTOR, FALSE}, scale},
    {{"truncate", 1, 1, CB_OPTIONAL_FACTOR, FALSE}, truncate_to},
    {{"first", 1, CB_MAX_OPERANDS, CB_NO_FACTOR, TRUE}, first},
    {{"sum", 1, CB_MAX_OPERANDS, CB_NO_FACTOR, FALSE}, sum},
    {{"leaf", 0, 1, CB_NO_FACTOR, TRUE}, first},
};

const CbSignature *cb_let_signature(size_t index)
{
    return index < G_N_ELEMENTS(operators) ? &operators[index].signature : NULL;
}

typedef struct {
    const CbQueryCall *call;
    CbFilter *condition;
    guint n_operands;
    CbLookup operands[CB_MAX_OPERANDS];
    const CbAttribute *results[CB_N_TYPES]; /* declared when first needed */
} Let;

struct CbLets {
    const CbQuery *query;
    CbStore *store;
    CbRecord record;
    CbEntry *entries;
    size_t capacity;
    Let lets[];
};

CbLets *cb_lets_new(const CbQuery *query, CbStore *store)
{
    CbLets *lets = g_malloc0(sizeof *lets + query->lets->len * sizeof(Let));
    lets->query = query;
    lets->store = store;
    for (guint i = 0; i < query->lets->len; i++) {
        Let *let = &lets->lets[i];
        let->call = &g_array_index(query->lets, CbQueryCall, i);
        let->condition = cb_filter_new(&let->call->condition, 1, store);
        let->n_operands = MAX(let->call->n_operands, 1);
        for (guint k = 0; k < let->n_operands; k++)
            let->operands[k] =
                cb_lookup_new(store, let->call->n_operands ? let->call->operands[k] : CB_PATH);
    }
    return lets;
}

void cb_lets_free(CbLets *lets)
{
    for (guint i = 0; i < lets->query->lets->len; i++) {
        cb_filter_free(lets->lets[i].condition);
        for (guint k = 0; k < lets->lets[i].n_operands; k++)
            cb_lookup_clear(&lets->lets[i].operands[k]);
    }
    g_free(lets->entries);
    g_free(lets);
}

/* A result takes the place of an immediate value of its name. */
static void put_result(CbLets *lets, Let *let, CbDatum result)
{
    const CbAttribute **attribute = &let->results[result.type];
    if (!*attribute)
        *attribute = cb_query_declare(lets->query, lets->store, let->call->result, result.type, 0);
    size_t at = 0;
    while (at < lets->record.n_entries && lets->entries[at].attribute->name != (*attribute)->name)
        at++;
    lets->entries[at] = (CbEntry){*attribute, result.value};
    lets->record.n_entries += at == lets->record.n_entries;
}

const CbRecord *cb_lets_apply(CbLets *lets, const CbRecord *record)
{
    guint n_lets = lets->query->lets->len;
    if (lets->capacity < record->n_entries + n_lets) {
        lets->capacity = record->n_entries + n_lets;
        lets->entries = g_renew(CbEntry, lets->entries, lets->capacity);
    }
    for (size_t i = 0; i < record->n_entries; i++)
        lets->entries[i] = record->entries[i];
    lets->record = *record;
    lets->record.entries = lets->entries;

    for (Let *let = lets->lets; let < lets->lets + n_lets; let++) {
        if (!cb_filter_passes(let->condition, &lets->record))
            continue;
        CbDatum operands[CB_MAX_OPERANDS] = {0};
        for (guint k = 0; k < let->n_operands; k++)
            operands[k] = cb_lookup_value(&let->operands[k], &lets->record);
        CbDatum result =
            ((const Operator *)let->call->signature)->compute(operands, let->call->factor);
        if (result.present)
            put_result(lets, let, result);
    }
    return &lets->record;
}
