/* In place of this folder, in a build without it. No request is ever made, so none is served. */
#include "loader/base/optional.h"
#include "loader/probes/probes.h"
#include "loader/probes/request.h"

CbProbeRequest *cb_probe_request_new(G_GNUC_UNUSED char **functions, G_GNUC_UNUSED char **pairs,
                                     GError **error)
{
    cb_is_built(CB_OPTIONAL_FUNC, error);
    return NULL;
}

CbProbes *cb_probes_new(G_GNUC_UNUSED CbKernel *kernel, G_GNUC_UNUSED CbTexts *texts,
                        G_GNUC_UNUSED CbScope *scope, G_GNUC_UNUSED CbWatch *watch,
                        G_GNUC_UNUSED const CbRecordOptions *options, GError **error)
{
    cb_is_built(CB_OPTIONAL_FUNC, error);
    return NULL;
}

void cb_probes_fds(G_GNUC_UNUSED const CbProbes *probes, int fds[2])
{
    fds[0] = fds[1] = -1;
}

gboolean cb_probes_take(G_GNUC_UNUSED CbProbes *probes, G_GNUC_UNUSED const struct cb_event *event)
{
    return FALSE;
}

void cb_probe_request_free(G_GNUC_UNUSED CbProbeRequest *request)
{
}

void cb_probes_free(G_GNUC_UNUSED CbProbes *probes)
{
}

void cb_probes_respond(G_GNUC_UNUSED CbProbes *probes)
{
}

void cb_probes_tick(G_GNUC_UNUSED CbProbes *probes)
{
}

void cb_probes_account(G_GNUC_UNUSED const CbProbes *probes, G_GNUC_UNUSED CbProfile *profile)
{
}

void cb_probes_set_gate(void)
{
}
