/* Recognises Caliper's time and count attributes, under the names that its aggregations give them.
 */
#pragma once

#include "tools/cali/record.h"

typedef enum {
    CB_FOREIGN_NONE,
    CB_FOREIGN_SELF_TIME,
    CB_FOREIGN_INCLUSIVE_TIME,
    CB_FOREIGN_ENDS,
    CB_FOREIGN_OFFSET, /* when the record was made */
    CB_N_FOREIGN_KINDS
} CbForeignKind;

typedef struct {
    CbForeignKind kind;
    double unit_ns;
    gboolean unit_assumed; /* the file does not state it, and seconds were taken */
} CbForeignMetric;

/* Only what can be added up is recognised: sum#time.duration is, and max#time.duration is not. */
CbForeignMetric cb_foreign_metric_recognise(const CbAttribute *attribute);

uint64_t cb_foreign_metric_ns(const CbForeignMetric *metric, const CbEntry *entry);
