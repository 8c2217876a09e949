/*
 * Flags that the processes of one job see on one host. Each is a lock on a byte of /dev/null, so
 * it needs no file and no rights, and goes with its process however that ends. Where there are no
 * such locks, or `job` is 0, each process acts as if it were alone.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Any number of processes may raise one flag. */
void cb_peers_raise(uint64_t job, const char *flag);
void cb_peers_lower(uint64_t job, const char *flag);
/* By another process. */
gboolean cb_peers_have_raised(uint64_t job, const char *flag);

/* Raises it, unless another process has. FALSE only then. */
gboolean cb_peers_raise_first(uint64_t job, const char *flag);
