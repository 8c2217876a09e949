/*
 * What a column of one of Caliper's files holds, told from its name.
 *
 * Each step of aggregation puts its operator before a name, so max#inclusive#sum#time.duration is
 * the greatest, over ranks, of each rank's inclusive sum. A least, mean or greatest is over ranks
 * only if what it is taken of is a sum already: max#time.duration is the longest snapshot. JSON
 * has only the aliases that the recipes gave their columns, so those are known too.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"

typedef enum {
    CB_FOREIGN_NONE,
    CB_FOREIGN_SELF_TIME,
    CB_FOREIGN_INCLUSIVE_TIME,
    CB_FOREIGN_ENDS,
    CB_FOREIGN_OFFSET,  /* when the record was made */
    CB_FOREIGN_RECORDS, /* how many snapshots it stands for */
    /* Of a time series. */
    CB_FOREIGN_ITERATIONS,
    CB_FOREIGN_FIRST_ITERATION,
    CB_FOREIGN_BLOCK_TIME,
    CB_FOREIGN_BLOCK_NUMBER,
    CB_N_FOREIGN_KINDS
} CbForeignKind;

/* All but the first are over ranks. */
typedef enum {
    CB_OVER_SUM,
    CB_OVER_MIN,
    CB_OVER_MEAN,
    CB_OVER_MAX,
    CB_OVER_COUNT,
    CB_OVER_SHARE, /* the sum as a percentage */
    CB_N_FOREIGN_STATS
} CbForeignStat;

/* How a column of no kind is shown. */
typedef enum {
    CB_SHOWN_NEVER,   /* it is bookkeeping */
    CB_SHOWN_BY_NAME, /* in a note, since its values cannot be combined */
    CB_SHOWN_AS_COUNTER,
    CB_SHOWN_AS_SUM,
    CB_SHOWN_AS_MIN,
    CB_SHOWN_AS_MAX,
    CB_SHOWN_AS_RANGE, /* the least and greatest of a row's values */
    CB_SHOWN_AS_EACH, /* the same, of a statistic of sums, which is no figure for several records */
} CbForeignShow;

/* What an attribute says of where the record belongs. */
typedef enum {
    CB_PLACE_NONE,
    CB_PLACE_KERNEL, /* a GPU's */
    CB_PLACE_ACTIVITY,
    CB_PLACE_CHANNEL,
    /* Of the sampled instruction. */
    CB_PLACE_ADDRESS,
    CB_PLACE_FUNCTION,
    CB_PLACE_MODULE,
    CB_PLACE_LOCATION, /* FILE:LINE */
    CB_PLACE_FILE,
    CB_PLACE_LINE,
    CB_PLACE_OF_CALLERS, /* the same six, with a value for each frame */
    CB_N_PLACES = 2 * CB_PLACE_OF_CALLERS - CB_PLACE_ADDRESS
} CbForeignPlace;

typedef struct {
    CbForeignKind kind;
    CbForeignStat stat;
    double unit_ns;        /* 1 unless it is a time */
    gboolean unit_assumed; /* the file does not state it, and seconds were taken */
    gboolean is_result;    /* of an aggregation */
    gboolean is_sampled;   /* a count of samples, times their period */
    int preference;        /* among columns that say the same */
    CbForeignShow show;
    CbMetricId counter; /* for CB_SHOWN_AS_COUNTER */
    CbForeignPlace place;
} CbForeignMetric;

CbForeignMetric cb_foreign_metric_recognise(const CbAttribute *attribute);

uint64_t cb_foreign_metric_ns(const CbForeignMetric *metric, const CbEntry *entry);

/* Whether the name begins with one of CalQL's operators. */
gboolean cb_name_is_result(const char *name);

/* The attribute's metadata of this name if it is text and not empty, or NULL. */
const char *cb_attribute_text(const CbAttribute *attribute, const char *metadata);

/* A run's global as a number, whether the file has it as one or as text; 0 if there is none. */
double cb_foreign_global(const CbProfile *profile, const char *name);
