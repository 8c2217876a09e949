/* What code each process had where, at the time of a sample. The process may be gone by now. */
#pragma once

#include "loader/attach/watch.h"
#include "loader/samples/space.h"

typedef struct CbSpaces CbSpaces;

/* Reads the processes that are in scope, and follows all changes from then on. */
CbSpaces *cb_spaces_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch, CbImages *images);
void cb_spaces_free(CbSpaces *spaces);

/* Receives the mappings. Gives the time up to which they are complete. */
uint64_t cb_spaces_receive(CbSpaces *spaces);
/* No sample from before this time is left, so the processes that had ended can be forgotten. */
void cb_spaces_expire(CbSpaces *spaces, uint64_t ktime_ns);

/* Times must not go back by more than a moment. The result lasts until the next of these calls. */
const CbSpace *cb_spaces_at(CbSpaces *spaces, const struct cb_process *process, uint64_t ktime_ns);
