/* Entering a call; forks, and the ends of threads and of the process. */
#pragma once

#include "tools/collector/threads.h"

void cb_lifecycle_init(struct process *library);

/* After a fork of any kind, this first starts the child's own recordings. */
CbCallState cb_lifecycle_enter_call(void);

/* The rest of the block is a call. */
#define CB_IN_A_CALL G_GNUC_UNUSED g_auto(CbCallState) call = cb_lifecycle_enter_call()
