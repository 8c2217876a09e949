/* The processes, threads and rows of a file of Caliper's, while foreign.c adds its records up. */
#pragma once

#include "tools/cali/foreign_columns.h"
#include "tools/cali/pairing.h"

typedef struct {
    /* By kind and name, the CbPairing of what was begun in it. They cannot go by path, since a
     * begin comes before the file says whether its attribute is nested. */
    GHashTable *begun[CB_N_KINDS];
    CbPairing *visits; /* its parent's */
    CbPairing iterations;
} CbForeignEvents;

typedef struct CbForeignRow {
    struct CbForeignRow *parent; /* that of an outermost region is the row without a path */
    const CbPath *path;
    CbMetrics *metrics;
    CbForeignEvents *events; /* NULL until it has any; a profile may have very many rows */
    CbForeignTotals totals;
    uint64_t below_ns;
    gboolean has_records;
    gboolean lacks_some_self; /* a record of it has only an inclusive time */
    gboolean is_activity;     /* of a GPU */
    /* Of aggregated events: whether some are its own ends, and some of those have no count. */
    gboolean has_summed_ends, has_uncounted_ends;
    /* The other marked attributes that some of its records have, and that some lack. */
    uint64_t with_marks;
    uint64_t without_marks;
} CbForeignRow;

typedef struct {
    gboolean has_rank;
    int64_t rank;
    uint64_t number;
    const CbNode *traced;
} CbForeignThreadKey;

typedef struct {
    CbForeignThreadKey key;
    const CbThread *thread;
    GHashTable *rows; /* by path */
    CbMoment now;
    double block_ns; /* since loop_monitor's last record */
} CbForeignThread;

/* Read its members freely. */
typedef struct {
    CbProfile *profile;
    GPtrArray *all; /* CbForeignRow, of all threads; a parent comes before its children */
    GHashTable *threads;
    GHashTable *processes;        /* by rank */
    GHashTable *traced_processes; /* by node */
    CbProcess *unranked;
    CbForeignThread *current;
    GPtrArray *missing;
} CbForeignRows;

CbForeignRows *cb_foreign_rows_new(CbProfile *profile);
void cb_foreign_rows_free(CbForeignRows *rows);

/* Each of these finds it, or makes it. */
CbForeignThread *cb_foreign_thread(CbForeignRows *rows, const CbContext *context);
/* Makes the ancestors' rows too, so that they have the same unknowns. */
CbForeignRow *cb_foreign_row(CbForeignRows *rows, CbForeignThread *thread, const CbPath *path);
CbForeignEvents *cb_foreign_events(CbForeignRow *row);
/* Of what was begun in the row under this name. */
CbPairing *cb_foreign_spans(CbForeignRow *row, CbKind kind, const char *name);
