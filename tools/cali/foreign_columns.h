/*
 * Reads the columns of Caliper's records, by what foreign_names.h makes of each. Times and counts
 * go to the caller. Any other column is shown under its alias: as a counter if it adds up, and
 * otherwise as a quantity whose name begins with CB_FILE_COLUMN. What is left is named in a note.
 */
#pragma once

#include "tools/cali/context.h"
#include "tools/cali/foreign_names.h"

/* Such a quantity has NaN for whichever of its sum, least and greatest would mean nothing.
 * One that has all three is CB_SHOWN_AS_EACH. */
#define CB_FILE_COLUMN "column#"

typedef struct {
    CbForeignMetric metric;
    const CbAttribute *attribute;
    const char *name; /* of its counter or quantity; NULL until it is first shown */
    gboolean is_named;
} CbForeignColumn;

typedef struct {
    CbForeignColumn *column;
    double number; /* a time is in nanoseconds */
} CbForeignValue;

/* One record. */
typedef struct {
    guint8 found[CB_N_FOREIGN_KINDS]; /* as 1 << CbForeignStat; only those values are set */
    gboolean has_results, has_raw_time, has_others;
    uint32_t places;        /* as 1 << CbForeignPlace */
    gboolean is_of_series;  /* by its spot.channel */
    const CbNode *activity; /* a GPU's kernel, or else its kind of work */
    CbForeignValue of[CB_N_FOREIGN_KINDS][CB_N_FOREIGN_STATS];
} CbForeignValues;

static inline gboolean cb_foreign_has(const CbForeignValues *values, CbForeignKind kind,
                                      CbForeignStat stat)
{
    return (values->found[kind] >> stat & 1) != 0;
}

/* 0 if the record lacks it. */
static inline double cb_foreign_get(const CbForeignValues *values, CbForeignKind kind,
                                    CbForeignStat stat)
{
    return cb_foreign_has(values, kind, stat) ? values->of[kind][stat].number : 0;
}

static inline uint64_t cb_foreign_round(double number)
{
    return cb_value_to_uint(CB_TYPE_DOUBLE, (CbValue){.d = number});
}

/* What a row's records add up to. */
typedef struct {
    double of[CB_FOREIGN_ENDS + 1]; /* by CbForeignKind */
    const CbForeignColumn *from[CB_FOREIGN_ENDS + 1];
} CbForeignTotals;

typedef struct CbForeignColumns CbForeignColumns;

CbForeignColumns *cb_foreign_columns_new(void);
void cb_foreign_columns_free(CbForeignColumns *columns);

void cb_foreign_columns_read(CbForeignColumns *columns, const CbRecord *record, const CbRole *roles,
                             CbForeignValues *values);

/* Of an attribute or node of a record that has been read. */
CbForeignPlace cb_foreign_columns_place(const CbForeignColumns *columns,
                                        const CbAttribute *attribute);
gboolean cb_foreign_columns_is_stack(const CbForeignColumns *columns, const CbNode *node);

/* Adds the record's columns of no kind to `metrics`, or with NULL to the note. */
void cb_foreign_columns_show_others(CbForeignColumns *columns, const CbRecord *record,
                                    CbMetrics *metrics);
/* The same for a least, mean or greatest that found no other use. */
void cb_foreign_columns_show(CbForeignColumns *columns, const CbForeignValue *value,
                             CbMetrics *metrics);
/* Adds the attributes of a record's stack to the note. */
void cb_foreign_columns_name_stacks(CbForeignColumns *columns);

/* Whether the times with no unit look like microseconds: all whole, and some large. */
gboolean cb_foreign_columns_seem_microseconds(const CbForeignColumns *columns);

void cb_foreign_columns_add_note(const CbForeignColumns *columns, CbProfile *profile);
