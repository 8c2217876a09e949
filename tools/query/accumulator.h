/* The running values that aggregations are made of. A group has one of each that its query needs.
 */
#pragma once

#include "tools/query/datum.h"

typedef enum {
    CB_ACCUMULATE_RECORDS,
    CB_ACCUMULATE_NUMBERS, /* how many records had the operand */
    CB_ACCUMULATE_SUM,
    CB_ACCUMULATE_MIN,
    CB_ACCUMULATE_MAX,
    CB_ACCUMULATE_FIRST,
    CB_ACCUMULATE_WIDE_SUM,
    CB_ACCUMULATE_WIDE_SQUARES,
} CbAccumulatorKind;

/* 113 bits, since a variance is the small difference of two huge sums. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 CbWide;
#else
typedef long double CbWide;
#endif

/* All zero is the empty accumulator. */
typedef struct {
    CbDatum value;
    union {
        CbDatum rising; /* in an inclusive accumulator: the part of `value` that its parent lacks */
        CbWide wide;    /* in a wide one: `value` before it is rounded */
    };
} CbAccumulator;

void cb_accumulator_add_any(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum operand,
                            CbStore *store);

/* Takes in one record's operand. Text that it keeps is copied into the store. Most of a long
 * query is counting and adding unsigned numbers, which is done in line. */
static inline void cb_accumulator_add(CbAccumulator *accumulator, CbAccumulatorKind kind,
                                      CbDatum operand, CbStore *store)
{
    CbDatum term = kind == CB_ACCUMULATE_RECORDS ? cb_datum_uint(1) : operand;
    uint64_t sum = 0;
    if ((kind == CB_ACCUMULATE_RECORDS || kind == CB_ACCUMULATE_SUM) && term.type == CB_TYPE_UINT &&
        accumulator->value.type == CB_TYPE_UINT &&
        !__builtin_add_overflow(accumulator->value.value.u, term.value.u, &sum))
        accumulator->value.value.u = sum;
    else
        cb_accumulator_add_any(accumulator, kind, operand, store);
}

/* Takes in the value of another accumulator of this kind. */
void cb_accumulator_merge(CbAccumulator *accumulator, CbAccumulatorKind kind, CbDatum other,
                          CbStore *store);
