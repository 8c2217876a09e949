/* In place of bpf_back_end.c and attach/machine.c, in a build without BPF. */
#include "loader/attach/machine.h"
#include "loader/back_end.h"
#include "loader/base/optional.h"
#include "loader/recorder.h"
#include "loader/tables/clock.h"

CbFeatureReport cb_feature_report(G_GNUC_UNUSED CbFeature feature)
{
    return (CbFeatureReport){0};
}

gboolean cb_has(CbFeature feature)
{
    return feature == CB_FEATURE_CYCLE_COUNTER && cb_clock_has_counter();
}

gboolean cb_require_features(GError **error)
{
    return cb_is_built(CB_OPTIONAL_KERNEL, error);
}

static gboolean start(G_GNUC_UNUSED CbRecorder *recorder, GError **error)
{
    return cb_require_features(error);
}

static void clear(G_GNUC_UNUSED CbRecorder *recorder)
{
}

const CbBackEnd cb_bpf_back_end = {.size = sizeof(CbRecorder), .start = start, .clear = clear};

CbRecorder *cb_recorder_join(G_GNUC_UNUSED CbRecorder *host,
                             G_GNUC_UNUSED const CbRecordOptions *command, GError **error)
{
    cb_require_features(error);
    return NULL;
}
