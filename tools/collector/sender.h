/* What an arena's reader is told beside the tables. All but cb_program_init is safe in a signal
 * handler, and none is a cancellation point. */
#pragma once

#include "tools/collector/collector.h"

/* As cb_arena_send, but waits for room for as long as the reader is making any. */
gboolean cb_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                 size_t tail_size);

/* Names go only to arenas that another process reads. */
gboolean cb_name_is_unsent(const CbArena *arena, uint64_t address);
void cb_send_name(CbArena *arena, uint32_t process, uint64_t address);
void cb_forget_sent_names(void);

/* Learns what the program is, once: a forked child may not be able to. */
void cb_program_init(void);

/* Adds the process to the arena's table. Gives its index, or 0 if there is no room. */
uint32_t cb_program_enter(CbArena *arena);
