/*
 * One job, one result. The profiles of an MPI job's ranks go up a binomial tree, on a communicator
 * of our own (usdt/job.h). Each rank adds what its children send to its own, in bounded size
 * (tools/analysis/reduce.h); that is only their losses and notes, unless an output shows or embeds
 * the profile. Then rank 0 sends each section's queries down the tree, and their partial results
 * come up it (tools/recipes/sections.h), exact for any number of ranks. Rank 0 writes the outputs.
 *
 * That happens in MPI_Finalize, and in a collective_flush. An ordinary flush calls no MPI: it may
 * be made by some ranks only, or by a thread that MPI does not allow. It writes the rank's own
 * files, and its profile waits for MPI_Finalize (shares.h). A rank removes its files only when it
 * hears that the job's are written; if it never does, its results stay its own.
 *
 * Use these outside a call, so that the program's signals are not blocked while ranks wait.
 */
#pragma once

#include "usdt/collector.h"

/* Learns whether MPI is in use. Call it after the adapters are loaded, and before a flush. */
void cb_job_look(void);

/* As in usdt/collector.h. */
void cb_job_event(enum job_event event);
void cb_job_adopt(struct channel *channel);
char *cb_job_flush(struct channel *channel, const void *communicator, cali_bpf_text_fn sink,
                   void *data);
