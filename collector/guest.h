/* Collecting for the `cali-bpf run` that started the process: see loader/in_process.h. */
#pragma once

#include <glib.h>

/* `way` is the value of TABLES_VARIABLE. */
void cb_guest_join(const char *way);
gboolean cb_guest_has_joined(void);

/* In a forked child, as a process of its own. */
void cb_guest_join_again(void);
