/* The shared-memory client of the `cali-bpf run` that started the process: it folds into tables
 * that `run` reads (loader/in_process_back_end.c). */
#pragma once

#include <glib.h>

/* `locator` is the value of TABLES_VARIABLE. */
void cb_client_join(const char *locator);

/* In a forked child, as a process of its own, if the parent had joined. Safe in a signal handler;
 * `in_fold` is as cb_threads_forget gives it. */
void cb_client_join_again(gboolean in_fold);
