/* Finds the annotated code of the processes in scope, at the start and whenever more appears. */
#pragma once

#include "loader/attach/modules.h"
#include "loader/attach/watch.h"
#include "loader/model/profile.h"
#include "loader/tables/texts.h"

typedef struct CbFinder CbFinder;

CbFinder *cb_finder_new(CbKernel *kernel, CbTexts *texts, CbModules *modules, CbScope *scope,
                        CbWatch *watch, const CbRecordOptions *options, GError **error);
void cb_finder_free(CbFinder *finder);

/* Serves the launch handshake of options->member, and keeps its losses apart, until it is removed.
 */
gboolean cb_finder_add_member(CbFinder *finder, const CbRecordOptions *options, GError **error);
void cb_finder_remove_member(CbFinder *finder, uint8_t member);
/* Some processes have left the scope, and so should stop sending their marks. */
void cb_finder_renew_selections(CbFinder *finder);

/* Probes the processes that run already, so that they send their marks. Fails if a process that
 * the user named has none that can be probed, in it or in a descendant. */
gboolean cb_finder_probe_existing(CbFinder *finder, GError **error);
/* Reads their threads' stacks. Call once the recording is on. */
void cb_finder_adopt_existing(CbFinder *finder);

void cb_finder_fds(const CbFinder *finder, int fds[2]); /* either may be -1 */

void cb_finder_respond(CbFinder *finder); /* urgent, as a new program is marking meanwhile */
void cb_finder_tick(CbFinder *finder);    /* ten times per second */

/* How many processes in `scope` are running, and how many of those are annotated. */
guint cb_finder_count(CbFinder *finder, const CbScope *scope, guint *annotated);

/* Adds what may have been missed to the profile's losses and notes. */
void cb_finder_account(const CbFinder *finder, uint8_t member, CbProfile *profile);
