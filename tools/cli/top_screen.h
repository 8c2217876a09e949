/* Shows a browser on the terminal, with ncurses. */
#pragma once

#include "tools/top/browser.h"

/* Fails unless standard input and output are a terminal that can do it. Leaves the signals that
 * concern the screen blocked, so that only the thread of cb_screen_run gets them. */
gboolean cb_screen_prepare(GError **error);

/* Until the user quits, the terminal goes, or *stop is set. */
void cb_screen_run(const CbSnapshotSource *source, double interval_seconds, const gint *stop);
