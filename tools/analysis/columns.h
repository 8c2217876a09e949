/* Every number that a report can show, under its one name in options, CSV and JSON. */
#pragma once

#include "loader/model/profile.h"

/* Sums over a path and all below it. */
typedef struct {
    uint64_t time_ns;
    uint64_t cpu_ns;
    uint64_t user_ticks;
    uint64_t ticks;
    /* The part of cpu_ns that lies in regions with ticks of their own, and its user share. */
    uint64_t split_cpu_ns;
    uint64_t split_user_ns;
    uint32_t measured;
    uint32_t unknown;
} CbInclusive;

/* What efficiency.h tells of a line. Each of three levels has the same three factors. */
typedef enum {
    CB_PARALLEL,
    CB_LOAD_BALANCE,
    CB_COMMUNICATION,
    CB_MPI_PARALLEL,
    CB_MPI_LOAD_BALANCE,
    CB_MPI_COMMUNICATION,
    CB_OPENMP_PARALLEL,
    CB_OPENMP_LOAD_BALANCE,
    CB_OPENMP_COMMUNICATION,
    CB_SHARE_MPI, /* of the ranks' elapsed time */
    CB_SHARE_WAITING,
    CB_N_FACTORS
} CbFactor;

#define CB_FACTORS_FROM(first) (7U << (first))

typedef struct {
    uint32_t known;          /* as 1 << CbFactor */
    gboolean is_partial;     /* some of the job's ranks, or of their time in MPI, are missing */
    gboolean is_in_parallel; /* the line lies within one of OpenMP's parallel regions */
    uint64_t mpi_wait_ns;    /* inclusive */
} CbEfficiency;

/* What is known of one line of a report. */
typedef struct {
    CbMetrics own;
    CbInclusive inclusive;
    CbRankSpread ranks; /* all zero unless several ranks are merged */
    CbTimeUsage usage;  /* all zero without MPI or OpenMP */
    CbEfficiency efficiency;
    gboolean self_unknown; /* it would be a difference with a time that is unknown */
    uint64_t total_ns;     /* what its percentages are of */
} CbFigures;

#define CB_WHOLE 1000000

/* A split into user and system time is approximate below this. At 100, it is good to about 5%. */
#define CB_ENOUGH_TICKS 100

typedef enum {
    CB_COLUMN_EXPORTED = 1 << 0, /* in JSON, and in CSV by default */
    CB_COLUMN_SELF_TICKS = 1 << 1,
    CB_COLUMN_INCLUSIVE_TICKS = 1 << 2,
    CB_COLUMN_OF_RANKS = 1 << 3, /* has values only where several ranks are merged */
} CbColumnFlags;

typedef struct {
    const char *name;
    const char *heading;
    CbUnit unit;
    unsigned flags;
    gboolean (*get)(const CbFigures *figures, int which, uint64_t *value);
    int which;
} CbColumn;

/* The fixed metrics and what is derived from them. Ends with a NULL name. */
const CbColumn *cb_columns(void);

/* FALSE if it was not measured. */
static inline gboolean cb_column_get(const CbColumn *column, const CbFigures *figures,
                                     uint64_t *value)
{
    return column->get(figures, column->which, value);
}

gboolean cb_column_is_approximate(const CbColumn *column, const CbFigures *figures);

/* By its name, with or without the "_ns"; a counter's too. NULL if there is none. */
const CbColumn *cb_column_find(const char *name);

/* From a list of names and presets with commas between. The caller frees the array. */
GPtrArray *cb_columns_parse(const char *list, GError **error);

/* The names and the presets, for --help. The caller frees the text. */
char *cb_columns_describe(void);

/* What the statistics columns read from a set of durations; a positive value is that percentile. */
typedef enum {
    CB_STAT_MIN = -1,
    CB_STAT_MAX = -2,
    CB_STAT_MEAN = -3,
    CB_STAT_STDDEV = -4,
} CbStat;

gboolean cb_stat_get(const CbStats *stats, int which, uint64_t *value_ns);

/* Whether the column is one of those, with a CbStat or a percentile for its `which`. */
gboolean cb_column_is_stat(const CbColumn *column);

/* ---- The columns of counters and of their ratios, which last as long as the program ---- */

/* By a counter's name, or a ratio's such as "ipc". NULL if it can be neither. */
const CbColumn *cb_counter_column(const char *name);

/* IPC and the miss rates. Ends with a NULL name. */
extern const CbColumn cb_ratio_columns[];

/* The factors, by CbFactor, and then the times behind them. Ends with a NULL name. */
extern const CbColumn cb_efficiency_columns[];

/* Whether its value here is worked out from the ranks' files together, and is an estimate. */
gboolean cb_column_is_inferred(const CbColumn *column, const CbFigures *figures);

/* The columns that have a value in these figures. The caller frees the array. */
GPtrArray *cb_counter_columns(const CbFigures *figures, CbDetail detail);

/* Whether the column is inferred, or is a counter's or a ratio's and rests on an estimate here. */
gboolean cb_counter_is_estimate(const CbColumn *column, const CbFigures *figures);

typedef struct {
    const char *name;
    uint64_t count;
    uint64_t time_ns;
    gboolean timed;
} CbSyscall;

/* The calls that were made, the longest in sum first. The caller frees the array. */
GArray *cb_syscalls_list(const CbCounters *counters);
