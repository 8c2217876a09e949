/*
 * The aggregation operators. Each is a few accumulators and a formula over them. A row carries its
 * accumulators under Caliper's names, so the result of one query can be aggregated again by the
 * next.
 */
#pragma once

#include "tools/query/datum.h"
#include "tools/query/query.h"

/* ---- Accumulators: running values, of which a group has each that its query needs ---- */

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

/* ---- Operators ---- */

#define CB_MAX_PARTS 3

typedef enum {
    CB_PART_HIDDEN = 1 << 0,
    CB_PART_INCLUSIVE = 1 << 1, /* takes in the paths below */
    CB_PART_PRIVATE = 1 << 2, /* no row carries it; its name is that of an exclusive accumulator */
} CbOperatorPartFlags;

typedef struct {
    const char *prefix; /* of its name; NULL past the operator's last part */
    CbAccumulatorKind kind;
    unsigned flags;
    guint operand;
} CbOperatorPart;

/* What a formula reads. */
typedef struct {
    const CbAccumulator *parts[CB_MAX_PARTS];
    CbDatum grand_total; /* of the first part, over all groups */
    double factor;
} CbFormulaInput;

typedef struct {
    CbSignature signature;
    const char *prefix; /* of the result's name; NULL if the result is its one part */
    CbDatum (*formula)(const CbFormulaInput *totals);
    CbOperatorPart parts[CB_MAX_PARTS];
} CbOperator;

/* NULL past the last operator. */
const CbOperator *cb_operator_at(size_t index);

static inline const CbOperator *cb_operator_of(const CbQueryCall *aggregation)
{
    return (const CbOperator *)aggregation->signature;
}

/* The caller frees both names. */
char *cb_operator_result_name(const CbQueryCall *aggregation);
char *cb_operator_part_name(const CbQueryCall *aggregation, const CbOperatorPart *part);
