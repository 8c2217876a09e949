/* The running values that aggregations are made of. A group has one of each that its query needs.
 */
#pragma once

#include "tools/query/datum.h"

typedef enum {
    CB_TALLY_RECORDS,
    CB_TALLY_NUMBERS, /* how many records had the operand */
    CB_TALLY_SUM,
    CB_TALLY_MIN,
    CB_TALLY_MAX,
    CB_TALLY_FIRST,
    CB_TALLY_WIDE_SUM,
    CB_TALLY_WIDE_SQUARES,
} CbTallyKind;

/* 113 bits, since a variance is the small difference of two huge sums. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 CbWide;
#else
typedef long double CbWide;
#endif

/* All zero is the empty tally. */
typedef struct {
    CbDatum value;
    union {
        CbDatum rising; /* in an inclusive tally: the part of `value` that its parent lacks */
        CbWide wide;    /* in a wide one: `value` before it is rounded */
    };
} CbTally;

void cb_tally_add_any(CbTally *tally, CbTallyKind kind, CbDatum operand, CbStore *store);

/* Takes in one record's operand. Text that it keeps is copied into the store. Most of a long
 * query is counting and adding unsigned numbers, which is done in line. */
static inline void cb_tally_add(CbTally *tally, CbTallyKind kind, CbDatum operand, CbStore *store)
{
    CbDatum term = kind == CB_TALLY_RECORDS ? cb_datum_uint(1) : operand;
    uint64_t sum = 0;
    if ((kind == CB_TALLY_RECORDS || kind == CB_TALLY_SUM) && term.type == CB_TYPE_UINT &&
        tally->value.type == CB_TYPE_UINT &&
        !__builtin_add_overflow(tally->value.value.u, term.value.u, &sum))
        tally->value.value.u = sum;
    else
        cb_tally_add_any(tally, kind, operand, store);
}

/* Takes in the value of another tally of this kind. */
void cb_tally_merge(CbTally *tally, CbTallyKind kind, CbDatum other, CbStore *store);
