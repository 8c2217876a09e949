#include "tools/query/accumulator.h"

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
