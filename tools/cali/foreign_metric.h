/* Recognises Caliper's time and count attributes, under the names that its aggregations give them.
 */
#pragma once

#include "tools/cali/record.h"

typedef enum {
    CB_METRIC_NONE,
    CB_METRIC_SELF_TIME,
    CB_METRIC_INCLUSIVE_TIME,
    CB_METRIC_ENDS,
    CB_METRIC_OFFSET, /* when the record was made */
    CB_N_METRIC_KINDS
} CbMetricKind;

typedef struct {
    CbMetricKind kind;
    double unit_ns;
    gboolean unit_assumed; /* the file does not state it, and seconds were taken */
} CbMetric;

/* Only what can be added up is recognised: sum#time.duration is, and max#time.duration is not. */
CbMetric cb_metric_recognise(const CbAttribute *attribute);

uint64_t cb_metric_ns(const CbMetric *metric, const CbEntry *entry);
