/* The thread that turns marks into a trace's records, which a mark, being allowed in a signal
 * handler, cannot do itself. It runs only while a trace is open. Use in a call. */
#pragma once

#include <glib.h>

gboolean cb_trace_thread_start(GError **error);

/* In a forked child. */
void cb_trace_thread_forget(void);
