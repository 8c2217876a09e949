/*
 * Tells a process that called exec from a new one. The tables have a cb_process for each program
 * image, so one process may come several times, and it is to be counted once.
 */
#pragma once

#include "loader/tables/tables.h"

typedef struct CbIdentities CbIdentities;

CbIdentities *cb_identities_new(const CbTables *tables);
void cb_identities_free(CbIdentities *identities);

/* Whether another image has been counted for the thread's process, and for the thread itself. */
typedef struct {
    gboolean process, thread;
} CbContinued;

/* Counts the thread and its image unless they are continued. It may be asked again. */
CbContinued cb_identities_count(CbIdentities *identities, const struct cb_thread *thread);

/* Forgets the processes that are gone, whose pids may be given out again. The first `n_images` of
 * the table of processes are those that can be in use. */
void cb_identities_prune(CbIdentities *identities, uint32_t n_images);
