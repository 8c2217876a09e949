/* What a mark costs when it is folded at once, which is kept out of the regions' times. */
#pragma once

#include "loader/arena.h"

/* Sets the arena's mark_cost_ns, unless another process has. Use in a call. */
void cb_calibrate_marks(CbArena *arena);
