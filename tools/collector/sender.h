/* Sending events to an arena's reader from inside a mark, and the system calls that marks need.
 * All of it is safe in a signal handler, and none is a cancellation point. */
#pragma once

#include "loader/tables/arena.h"

void cb_mask_signals(const uint64_t *mask, uint64_t *before);
void cb_nap(void);
#define CB_PATIENT_NAPS 20000 /* a few seconds */

/* As cb_arena_send, but waits for room for as long as the reader is making any. */
gboolean cb_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                 size_t tail_size);

/* Names go only to arenas that another process reads. */
gboolean cb_name_is_news(const CbArena *arena, uint64_t address);
void cb_send_name(CbArena *arena, uint32_t process, uint64_t address);
void cb_forget_sent_names(void);
