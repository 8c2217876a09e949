/* Forks, and the ends of threads and of the process. */
#pragma once

void cb_life_init(void);

/* The calling thread is about to be followed. It is not in a call, and may be in a handler. */
void cb_life_thread_marks(void);

/* Catches up with a fork that ran no handlers. The caller is not in a call. */
void cb_life_check_for_fork(void);
