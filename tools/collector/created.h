/* The channels that a program knows by id: those that it has created from settings of its own, a
 * ConfigManager's that it has asked for, and as 0 that of the process's settings. Use in a call. */
#pragma once

#include "tools/collector/channel.h"

/* What is left to do after the call, where marks are folded and the program's code may run. */
typedef struct {
    int slot;            /* to push a snapshot to, or -1 */
    GPtrArray *settings; /* key, value, ... */
    GString *text;
} CbCallRest;

/* Says what goes wrong. */
void cb_created_act(struct channel_call *call, CbCallRest *rest);

/* An id for a channel that stays the caller's, who must forget it before freeing it. */
cali_id_t cb_created_lend(CbChannel *channel, const CbChannelSpec *spec);
void cb_created_forget(const CbChannel *channel);

void cb_created_flush_at_exit(void);
