/*
 * A snapshot of each message and blocking collective, with the attributes of Caliper's message
 * tracing. A profile then has the sizes and counts as quantities, and a trace each message. Only a
 * recipe turns this on; the shortcuts, which have none of it, are then not taken.
 */
#pragma once

#include "usdt/adapters/mpi/functions.h"

#pragma GCC visibility push(hidden)

extern bool cali_mpi_traces_messages;
/* Also the time from each MPI_Irecv to the call that completes it, as an async event. */
extern bool cali_mpi_times_gaps;

INLINE bool traces_messages(const struct call *call)
{
    return !call->is_alone &&
           __builtin_expect(__atomic_load_n(&cali_mpi_traces_messages, __ATOMIC_RELAXED), 0);
}

/* All are called under the lock. */

/* Of an operation that the call has just described. */
void cali_mpi_trace_call(const struct call *call, struct operation *operation);
/* Of a persistent one. */
void cali_mpi_trace_start(const struct operation *operation);
/* Before a call that may complete requests. It needs no lock. */
void cali_mpi_note_wait(void);
void cali_mpi_trace_end(const struct operation *operation, const int *status);

#pragma GCC visibility pop
