/* What the kernel programs and the loader share about the tallies of system calls. */
#pragma once

#include "bpf/shared.h"

/* Added to the number of a poll or select that only sleeps, which so has a tally of its own. */
#define CB_CALL_AS_SLEEP (2 * CB_CALLS)
