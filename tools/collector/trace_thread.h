/* Where no writer could be started (launch.h), this thread turns marks into a trace's records,
 * which a mark cannot do itself. It runs only while such a trace is open. Use in a call. */
#pragma once

#include <glib.h>

gboolean cb_trace_thread_start(GError **error);

/* In a forked child. */
void cb_trace_thread_forget(void);
