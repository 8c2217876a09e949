/*
 * The command of `run` and all that it starts. Orphans become our children, so none is overlooked.
 * One that is not recorded may be about to start a marked program, or may be a daemon that never
 * will; so those are waited for, but only for a few seconds.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/cli/launch.h"

typedef struct CbFamily CbFamily;

/* Call before the command is let go. Without `follows_children`, only the command counts. */
CbFamily *cb_family_new(CbLaunch *launch, gboolean follows_children);
void cb_family_free(CbFamily *family);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbFamily, cb_family_free)

/* Waits for those that have ended. Gives whether the command still runs. */
gboolean cb_family_reap(CbFamily *family);

/* Passes a signal on to the command; FALSE if that has ended. After one that asks to stop, little
 * is waited for. */
gboolean cb_family_signal(CbFamily *family, int signal_number);

/* Whether to go on, when nothing has been recorded for so long. */
gboolean cb_family_is_awaited(CbFamily *family, gint64 idle_us);

/* Notes the fatal signals; and if the profile is complete, those that are left running. */
void cb_family_account(CbFamily *family, CbProfile *profile);
