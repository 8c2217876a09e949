/* What a mark costs when it is folded at once, which is kept out of the regions' times. */
#pragma once

#include "loader/tables/arena.h"

/* Sets the arena's mark_cost_ns, unless another process has. Only the first time needs a call. */
void cb_calibrate_marks(CbArena *arena);
