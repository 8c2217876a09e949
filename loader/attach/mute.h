/*
 * Makes the marks of left-out regions cheap, by telling the program to skip them. The profile is
 * the same without it, so whatever fails here fails in silence.
 *
 * This is the only write to a recorded process: a token, into the annotation library's own records.
 * It counts only while our cali:mute probe is in place and no other recorder is attached.
 */
#pragma once

#include "loader/attach/modules.h"

typedef struct CbMuter CbMuter;

CbMuter *cb_muter_new(CbKernel *kernel, CbModules *modules);
void cb_muter_free(CbMuter *muter);

void cb_muter_add(CbMuter *muter, uint32_t process, uint64_t name);

/* Mutes what was added, in the processes that still run. */
void cb_muter_tick(CbMuter *muter);
