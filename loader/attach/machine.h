/*
 * What this machine lets us do. Distributions backport, so a kernel's version says little: each
 * feature is tried, once, when first asked about. docs/limits.md lists them.
 */
#pragma once

#include "loader/attach/features.h"
#include "loader/tables/options.h"

typedef struct {
    const char *name; /* CALI_BPF_WITHOUT=name,name makes us do without */
    const char *purpose;
    gboolean required;
    gboolean tried; /* FALSE for want of privilege or of BTF */
    gboolean present;
    const char *without; /* if it is missing: what exactly, and the cure or the consequence */
} CbFeatureReport;

CbFeatureReport cb_feature_report(CbFeature feature);

gboolean cb_has(CbFeature feature);

/* Quick: it leaves out what loading the programs will prove. Fails with CB_ERROR_NO_BPF, and then
 * names all that is missing. */
gboolean cb_require_features(GError **error);

/* After that. Fails in the same way if an option needs more than there is. */
gboolean cb_require_features_of(const CbRecordOptions *options, GError **error);

/* After loading or attaching has failed: if a required feature is missing, *error says that
 * instead. */
void cb_blame_features(GError **error);
