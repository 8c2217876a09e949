/* The benchmark's processes. Anything that goes wrong ends the benchmark, and they end with it. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct {
    GPid pid;
    char *command;
    FILE *in;
    FILE *out; /* its stdout and stderr */
} Child;

_Noreturn void die(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The command is split into words as a shell would, but no shell runs it. */
Child child_start(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Reads up to a line that starts with `prefix`, which it gives. */
char *child_expect(const Child *child, const char *prefix);
void child_await(const Child *child, const char *prefix);
/* Closes its input, sends it `signal` unless 0, and gives the rest of its output. */
char *child_finish(const Child *child, int signal);
