/* A new program's meeting with the `cali-bpf run` above it, which ticket.h tells how to find. */
#pragma once

#include "usdt/state.h"

#pragma GCC visibility push(hidden)

/* With BPF: waits until our file is probed. Gives whether we are wanted. */
bool cali_usdt_meet_recorder(void);

/* With the in-process collector: loads that and joins the recording, or tells `run` that we cannot.
 */
void cali_usdt_join_run(struct process *process);

#pragma GCC visibility pop
