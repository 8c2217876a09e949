/* In place of this folder, in a build without it. No request is ever made, so none is served. */
#include "loader/base/optional.h"
#include "loader/probes/probes.h"
#include "loader/probes/request.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

CbProbeRequest *cb_probe_request_new(char **functions, char **pairs, GError **error)
{
    cb_is_built(CB_OPTIONAL_FUNC, error);
    return NULL;
}

CbProbes *cb_probes_new(CbKernel *kernel, CbTexts *texts, CbScope *scope, CbWatch *watch,
                        const CbRecordOptions *options, GError **error)
{
    cb_is_built(CB_OPTIONAL_FUNC, error);
    return NULL;
}

void cb_probes_fds(const CbProbes *probes, int fds[2])
{
    fds[0] = fds[1] = -1;
}

gboolean cb_probes_take(CbProbes *probes, const struct cb_event *event)
{
    return FALSE;
}

// clang-format off
void cb_probe_request_free(CbProbeRequest *request) {}
void cb_probes_free(CbProbes *probes) {}
void cb_probes_respond(CbProbes *probes) {}
void cb_probes_tick(CbProbes *probes) {}
void cb_probes_account(const CbProbes *probes, CbProfile *profile) {}
void cb_probes_set_gate(void) {}
// clang-format on
