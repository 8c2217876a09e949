/* The program's channel calls: what must come before and after the part that created.h does. */
#pragma once

#include "usdt/collector.h"

void cb_channel_call(struct channel_call *request);
