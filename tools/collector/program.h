/* The process's own entry in an arena. */
#pragma once

#include "loader/tables/arena.h"

/* Learns what the program is, once: a forked child may not be able to. */
void cb_program_init(void);

/* Gives the new entry's index, or 0 if there is no room. Safe in a forked child. */
uint32_t cb_program_enter(CbArena *arena);
