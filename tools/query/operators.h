/*
 * The aggregation operators. Each is a few accumulators and a formula over them. A row carries its
 * accumulators under Caliper's names, so the result of one query can be aggregated again by the
 * next.
 */
#pragma once

#include "tools/query/accumulator.h"
#include "tools/query/query.h"

#define CB_MAX_PARTS 3

typedef enum {
    CB_PART_HIDDEN = 1 << 0,
    CB_PART_INCLUSIVE = 1 << 1, /* takes in the paths below */
    CB_PART_PRIVATE = 1 << 2, /* no row carries it; its name is that of an exclusive accumulator */
} CbPartFlags;

typedef struct {
    const char *prefix; /* of its name; NULL past the operator's last part */
    CbAccumulatorKind kind;
    unsigned flags;
    guint operand;
} CbPart;

/* What a formula reads. */
typedef struct {
    const CbAccumulator *parts[CB_MAX_PARTS];
    CbDatum grand_total; /* of the first part, over all groups */
    double factor;
} CbTotals;

typedef struct {
    CbSignature signature;
    const char *prefix; /* of the result's name; NULL if the result is its one part */
    CbDatum (*formula)(const CbTotals *totals);
    CbPart parts[CB_MAX_PARTS];
} CbOperator;

/* NULL past the last operator. */
const CbOperator *cb_operator_at(size_t index);

static inline const CbOperator *cb_operator_of(const CbCall *aggregation)
{
    return (const CbOperator *)aggregation->signature;
}

/* The caller frees both names. */
char *cb_operator_result_name(const CbCall *aggregation);
char *cb_operator_part_name(const CbCall *aggregation, const CbPart *part);
