/* The table of Caliper's aggregate service: one thread's snapshots, summed by their context. */
#pragma once

#include "loader/model/metrics.h"
#include "tools/cali/record.h"

/* What a record says of an aggregatable attribute. A part that some addend lacks is left out. */
typedef enum {
    CB_PART_OF_MIN = 1,
    CB_PART_OF_MAX = 2,
    CB_PART_OF_SUM = 4,
    CB_PART_OF_AVG = 8, /* with a count of 0, over all the record's snapshots */
    CB_PARTS_OF_ALL = 15,
    CB_PART_HAS_NO_PREFIX = 16, /* beside one other: the attribute itself has that part */
} CbFigureParts;

typedef struct {
    const CbNode *refs[2]; /* the path with its event, and all other context; either may be NULL */
    uint64_t order;        /* the earliest that it was asked for with */
    uint64_t count;        /* of snapshots */
    GArray *figures;
} CbSum;

typedef struct CbSums CbSums;

CbSums *cb_sums_new(CbStore *store);
void cb_sums_free(CbSums *sums);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbSums, cb_sums_free)

CbSum *cb_sums_at(CbSums *sums, const CbNode *path, const CbNode *context, uint64_t order);

/* The attribute's name must last until the flush. */
void cb_sum_add(CbSum *sum, const CbQuantity *values, CbFigureParts parts);
/* Only the sum, or only the greatest. */
void cb_sum_add_number(CbSum *sum, const char *attribute, uint64_t value, CbFigureParts part);
void cb_sum_add_durations(CbSum *sum, const char *attribute, const CbStats *stats);

/* Gives the records in their order, each with `extra` if that is not NULL, and empties the table.
 */
void cb_sums_flush(CbSums *sums, const CbEntry *extra, CbRecordFunc *take, void *data);
