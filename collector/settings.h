/* The channel that CALI_CONFIG and the other settings ask for. Use in a call. */
#pragma once

#include "usdt/collector.h"

void cb_settings_init(struct process *process);

/* As in usdt/collector.h. They say what goes wrong. */
void cb_settings_configure(void);
void cb_settings_flush(int options);
void cb_settings_flush_at_exit(void);

/* CALI_LOG_VERBOSITY: 0 for errors only. */
int cb_settings_verbosity(void);
