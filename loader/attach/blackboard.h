/* Reads what the annotation library keeps in another process, which may have written over it. */
#pragma once

#include "bpf/shared.h"
#include "loader/base/target.h"
#include "loader/symbols/binary.h"
#include "loader/tables/names.h"

typedef struct {
    pid_t tid;           /* in our PID namespace */
    uint64_t record;     /* the address of its cali_abi_thread */
    uint64_t unrecorded; /* marks, when it was listed */
    gboolean has_trapped;
} CbMarkingThread;

/* The address of the cali_abi_process of the module that `code` maps; 0 if it is not there yet. */
uint64_t cb_blackboard_address(const CbTarget *target, const CbMapping *code,
                               const CbMarkSites *sites);

gboolean cb_blackboard_is_emulated(const CbTarget *target, uint64_t process);

/* The live threads that have ever marked, as CbMarkingThread. Adds to `unseen`, unless it is NULL,
 * the marks of threads that ended without ever trapping. */
GArray *cb_blackboard_threads(const CbTarget *target, uint64_t process, uint64_t *unseen);

/* Makes a thread that may not read the cycle counter ignore every recorder (bpf/no_counter.h). */
void cb_blackboard_stop_marks(const struct cb_no_counter *event);
