#include "tools/query/tally.h"

static CbWide widen(CbDatum number)
{
    if (number.type == CB_TYPE_DOUBLE)
        return number.value.d;
    return number.type == CB_TYPE_INT ? (CbWide)number.value.i : (CbWide)number.value.u;
}

static void add_wide(CbTally *tally, CbWide term)
{
    tally->wide += term;
    tally->value = cb_datum_double((double)tally->wide);
}

static gboolean replaces(CbTallyKind kind, CbDatum challenger, CbDatum holder)
{
    if (!challenger.present || !holder.present)
        return challenger.present;
    if (kind == CB_TALLY_FIRST)
        return FALSE;
    int order = cb_datum_compare(challenger, holder);
    return kind == CB_TALLY_MIN ? order < 0 : order > 0;
}

void cb_tally_merge(CbTally *tally, CbTallyKind kind, CbDatum other, CbStore *store)
{
    switch (kind) {
    case CB_TALLY_RECORDS:
    case CB_TALLY_NUMBERS:
        cb_datum_add(&tally->value, cb_datum_uint(cb_value_to_uint(other.type, other.value)));
        break;
    case CB_TALLY_SUM:
        cb_datum_add(&tally->value, other);
        break;
    case CB_TALLY_WIDE_SUM:
    case CB_TALLY_WIDE_SQUARES:
        if (cb_datum_is_number(other))
            add_wide(tally, widen(other));
        break;
    default:
        if (!replaces(kind, other, tally->value))
            break;
        tally->value = other;
        if (cb_type_is_text(other.type))
            tally->value.value.s = cb_store_intern(store, other.value.s);
    }
}

void cb_tally_add_any(CbTally *tally, CbTallyKind kind, CbDatum operand, CbStore *store)
{
    if (kind == CB_TALLY_RECORDS || (kind == CB_TALLY_NUMBERS && cb_datum_is_number(operand)))
        cb_datum_add(&tally->value, cb_datum_uint(1));
    else if (kind == CB_TALLY_WIDE_SQUARES && cb_datum_is_number(operand))
        add_wide(tally, widen(operand) * widen(operand));
    else if (kind != CB_TALLY_NUMBERS)
        cb_tally_merge(tally, kind, operand, store);
}
