/* The signals of a command that records. They are blocked, and read from a descriptor. */
#pragma once

#include <glib.h>

#define CB_STATUS_SIGNALLED 128

/* Call first of all, so that none ends the start half way. Later calls change nothing. */
void cb_signals_hold(void);
/* In a child, before its exec. */
void cb_signals_release(void);

/* Holds them, and gives a signalfd. */
int cb_signals_open(void);

/* Launchers send the others to a job to have it save its state. */
gboolean cb_signal_asks_to_stop(int signal_number);

/* If such a signal has come, says so and gives the status to exit with; otherwise 0. */
int cb_signals_check_start(void);
