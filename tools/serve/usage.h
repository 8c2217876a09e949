/* What this process uses, under the names that every exporter for Prometheus gives it. */
#pragma once

#include <glib.h>

void cb_append_process_metrics(GString *text, gint64 start_time_us);
