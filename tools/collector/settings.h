/* The channels that CALI_CONFIG and CALI_SERVICES_ENABLE ask for. Use in a call. */
#pragma once

#include "tools/collector/channel.h"

/* Whether the settings are the ones that were last applied. If the program has begun to mark by
 * now, what was wrong with them is said. This needs no call, and is safe in a signal handler. */
gboolean cb_settings_confirm(void);

/* As in usdt/collector.h. They say what goes wrong. */
void cb_settings_configure(void);
/* For the configuration of any new channel: gives it the settings that are the whole process's, and
 * says its warnings, each once. */
void cb_settings_admit(CbConfig *config);
void cb_settings_flush(int options);
void cb_settings_flush_at_exit(void);
/* The services', or else the recipes'; NULL if they ask for none. */
CbChannel *cb_settings_channel(void);
/* Whether a flush has started the recording again from nothing. */
gboolean cb_settings_have_cleared(void);
