/* --func and --usdt during a recording: keeps their probes in every process that is in scope. */
#pragma once

#include "loader/attach/watch.h"
#include "loader/tables/texts.h"

typedef struct CbProbes CbProbes;

/* Probes what runs already, or the command that is about to. Fails if an option comes to nothing in
 * the processes that the user named. */
CbProbes *cb_probes_new(CbKernel *kernel, CbTexts *texts, CbScope *scope, CbWatch *watch,
                        const CbRecordOptions *options, GError **error);

/* These do nothing with NULL. */
void cb_probes_free(CbProbes *probes);
void cb_probes_fds(const CbProbes *probes, int fds[2]); /* readable when there is work; or -1 */
/* Gives whether the event was one of ours. */
gboolean cb_probes_take(CbProbes *probes, const struct cb_event *event);
void cb_probes_respond(CbProbes *probes);
void cb_probes_tick(CbProbes *probes);
/* Adds notes on what is missing. */
void cb_probes_account(const CbProbes *probes, CbProfile *profile);

/* Has the programs that we start from now on wait for their probes (gate/gate.c). */
void cb_probes_set_gate(void);
