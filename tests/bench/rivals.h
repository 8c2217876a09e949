/* Other tools on a "literal" load. Their counts are checked too. */
#pragma once

#include "tests/bench/rounds.h"

/* Only in a build that was given a Caliper. */
Cost cost_with_caliper(const Load *load);
Cost cost_with_bpftrace(const Load *load);
