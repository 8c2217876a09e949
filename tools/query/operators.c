#include "tools/query/operators.h"

/* ---- Accumulators ---- */

static CbWide widen(CbDatum number)
{
    if (number.type == CB_TYPE_DOUBLE)
        return number.value.d;
    return number.type == CB_TYPE_INT ? (CbWide)number.value.i : (CbWide)number.value.u;
}

static void add_wide(CbAccumulator *accumulator, CbWide term)
{
    accumulator->wide += term;
    accumulator->value = cb_datum_double((double)accumulator->wide);
}

static gboolean replaces(CbAccumulatorKind kind, CbDatum challenger, CbDatum holder)
{
    if (!challenger.present || !holder.present)
        return challenger.present;
    if (kind == CB_ACCUMULATE_FIRST)
        return FALSE;
    int order = cb_datum_compare(challenger, holder);
    return kind == CB_ACCUMULATE_MIN ? order < 0 : order > 0;
}

void cb_accumulator_merge(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum other,
                          CbStore *store)
{
    switch (kind) {
    case CB_ACCUMULATE_RECORDS:
    case CB_ACCUMULATE_NUMBERS:
        cb_datum_add(&accumulator->value, cb_datum_uint(cb_value_to_uint(other.type, other.value)));
        break;
    case CB_ACCUMULATE_SUM:
        cb_datum_add(&accumulator->value, other);
        break;
    case CB_ACCUMULATE_WIDE_SUM:
    case CB_ACCUMULATE_WIDE_SQUARES:
        if (cb_datum_is_number(other))
            add_wide(accumulator, widen(other));
        break;
    default:
        if (!replaces(kind, other, accumulator->value))
            break;
        accumulator->value = other;
        if (cb_type_is_text(other.type))
            accumulator->value.value.s = cb_store_intern(store, other.value.s);
    }
}

void cb_accumulator_add_any(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum operand,
                            CbStore *store)
{
    if (kind == CB_ACCUMULATE_RECORDS ||
        (kind == CB_ACCUMULATE_NUMBERS && cb_datum_is_number(operand)))
        cb_datum_add(&accumulator->value, cb_datum_uint(1));
    else if (kind == CB_ACCUMULATE_WIDE_SQUARES && cb_datum_is_number(operand))
        add_wide(accumulator, widen(operand) * widen(operand));
    else if (kind != CB_ACCUMULATE_NUMBERS)
        cb_accumulator_merge(accumulator, kind, operand, store);
}

/* ---- Operators ---- */

/* Has no value, or is 0: nothing to divide by. */
static gboolean is_nothing(CbDatum datum)
{
    return !datum.present || cb_datum_to_double(datum) == 0;
}

static CbDatum scaled(const CbFormulaInput *totals)
{
    CbDatum sum = totals->parts[0]->value;
    return sum.present ? cb_datum_double(totals->factor * cb_datum_to_double(sum)) : sum;
}

static CbDatum quotient(double factor, CbDatum above, CbDatum below)
{
    if (!above.present || is_nothing(below))
        return (CbDatum){0};
    return cb_datum_double(factor * cb_datum_to_double(above) / cb_datum_to_double(below));
}

static CbDatum ratio(const CbFormulaInput *totals)
{
    return quotient(totals->factor, totals->parts[0]->value, totals->parts[1]->value);
}

static CbDatum percent(const CbFormulaInput *totals)
{
    const CbAccumulator *share = totals->parts[1] ? totals->parts[1] : totals->parts[0];
    return quotient(100, share->value, totals->grand_total);
}

/* As in Caliper, the average of whole numbers is whole. */
static CbDatum average(const CbFormulaInput *totals)
{
    CbDatum sum = totals->parts[0]->value;
    CbDatum count = totals->parts[1]->value;
    if (!sum.present || is_nothing(count) || sum.type == CB_TYPE_DOUBLE ||
        count.type == CB_TYPE_DOUBLE)
        return quotient(1, sum, count);
    if (sum.type == CB_TYPE_INT)
        sum.value.i = (int64_t)(sum.value.i / (__int128)count.value.u);
    else
        sum.value.u /= count.value.u;
    return sum;
}

static CbDatum variance(const CbFormulaInput *totals)
{
    if (is_nothing(totals->parts[2]->value))
        return (CbDatum){0};
    CbWide count = cb_datum_to_double(totals->parts[2]->value);
    CbWide mean = totals->parts[0]->wide / count;
    double result = (double)(totals->parts[1]->wide / count - mean * mean);
    return cb_datum_double(result < 0 ? 0 : result);
}

#define HIDDEN CB_PART_HIDDEN
#define INCLUSIVE CB_PART_INCLUSIVE

/* clang-format off */
static const CbOperator operators[] = {
    {{"count", 0, 0, CB_NO_FACTOR, FALSE}, NULL, NULL, {{"count", CB_ACCUMULATE_RECORDS, 0, 0}}},
    {{"sum", 1, 1, CB_NO_FACTOR, FALSE}, NULL, NULL, {{"sum#", CB_ACCUMULATE_SUM, 0, 0}}},
    {{"min", 1, 1, CB_NO_FACTOR, TRUE}, NULL, NULL, {{"min#", CB_ACCUMULATE_MIN, 0, 0}}},
    {{"max", 1, 1, CB_NO_FACTOR, TRUE}, NULL, NULL, {{"max#", CB_ACCUMULATE_MAX, 0, 0}}},
    {{"any", 1, 1, CB_NO_FACTOR, TRUE}, NULL, NULL, {{"any#", CB_ACCUMULATE_FIRST, 0, 0}}},
    {{"avg", 1, 1, CB_NO_FACTOR, FALSE}, "avg#", average,
     {{"avg.sum#", CB_ACCUMULATE_SUM, HIDDEN, 0}, {"avg.count#", CB_ACCUMULATE_NUMBERS, HIDDEN, 0}}},
    {{"variance", 1, 1, CB_NO_FACTOR, FALSE}, "variance#", variance,
     {{"var.sum#", CB_ACCUMULATE_WIDE_SUM, HIDDEN, 0}, {"var.sqsum#", CB_ACCUMULATE_WIDE_SQUARES, HIDDEN, 0},
      {"var.count#", CB_ACCUMULATE_NUMBERS, HIDDEN, 0}}},
    {{"scale", 1, 1, CB_REQUIRED_FACTOR, FALSE}, "scale#", scaled,
     {{"scsum#", CB_ACCUMULATE_SUM, HIDDEN, 0}}},
    {{"scale_count", 0, 0, CB_REQUIRED_FACTOR, FALSE}, "scount", scaled,
     {{"scount#", CB_ACCUMULATE_RECORDS, 0, 0}}},
    {{"ratio", 2, 2, CB_OPTIONAL_FACTOR, FALSE}, "ratio#", ratio,
     {{"sr.sum#", CB_ACCUMULATE_SUM, HIDDEN, 0}, {"sr.sum#", CB_ACCUMULATE_SUM, HIDDEN, 1}}},
    {{"percent_total", 1, 1, CB_NO_FACTOR, FALSE}, "percent_total#", percent,
     {{"pct.sum#", CB_ACCUMULATE_SUM, HIDDEN, 0}}},
    {{"inclusive_sum", 1, 1, CB_NO_FACTOR, FALSE}, NULL, NULL,
     {{"inclusive#", CB_ACCUMULATE_SUM, INCLUSIVE, 0}}},
    {{"inclusive_min", 1, 1, CB_NO_FACTOR, TRUE}, NULL, NULL,
     {{"imin#", CB_ACCUMULATE_MIN, INCLUSIVE, 0}}},
    {{"inclusive_max", 1, 1, CB_NO_FACTOR, TRUE}, NULL, NULL,
     {{"imax#", CB_ACCUMULATE_MAX, INCLUSIVE, 0}}},
    {{"inclusive_scale", 1, 1, CB_REQUIRED_FACTOR, FALSE}, "iscale#", scaled,
     {{"iscsum#", CB_ACCUMULATE_SUM, HIDDEN | INCLUSIVE, 0}}},
    {{"inclusive_ratio", 2, 2, CB_OPTIONAL_FACTOR, FALSE}, "iratio#", ratio,
     {{"isr.sum#", CB_ACCUMULATE_SUM, HIDDEN | INCLUSIVE, 0},
      {"isr.sum#", CB_ACCUMULATE_SUM, HIDDEN | INCLUSIVE, 1}}},
    {{"inclusive_percent_total", 1, 1, CB_NO_FACTOR, FALSE}, "ipercent_total#", percent,
     {{"ipct.sum#", CB_ACCUMULATE_SUM, HIDDEN, 0},
      {"ipct.sum#", CB_ACCUMULATE_SUM, INCLUSIVE | CB_PART_PRIVATE, 0}}},
};
/* clang-format on */

const CbOperator *cb_operator_at(size_t index)
{
    return index < G_N_ELEMENTS(operators) ? &operators[index] : NULL;
}

char *cb_operator_part_name(const CbQueryCall *aggregation, const CbOperatorPart *part)
{
    const char *subject = aggregation->n_operands > 0 ? aggregation->operands[part->operand]
                                                      : aggregation->factor_text;
    return g_strconcat(part->prefix, subject, NULL);
}

char *cb_operator_result_name(const CbQueryCall *aggregation)
{
    const CbOperator *applied = cb_operator_of(aggregation);
    if (!applied->prefix)
        return cb_operator_part_name(aggregation, &applied->parts[0]);
    const char *const *operands = aggregation->operands;
    return g_strconcat(applied->prefix, operands[0], operands[1] ? "/" : NULL, operands[1], NULL);
}
