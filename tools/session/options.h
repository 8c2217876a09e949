/* Command lines, and the values of their options. */
#pragma once

#include "loader/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* A subcommand's --help. */
typedef struct {
    const char *operands; /* "[FILE...]"; NULL if it takes none, and then any is refused */
    const char *summary;
    const char *details;    /* printed below the options; may be NULL */
    const char *example;    /* one or more lines */
    gboolean takes_command; /* options end at the first operand, which starts a command line */
    /* Shared options that it has no use for. They are still read, so as to be refused by name. */
    const char *unlisted[3];
} CbUsage;

/*
 * Leaves the operands in (*argv)[1] onwards, without the "--". Prints --help and exits if asked to.
 * With no `usage`, as for a library's caller, there is no --help and there are no operands.
 * Declare text options as G_OPTION_ARG_FILENAME: a STRING fails on bytes outside the locale.
 *
 * Unlike GOption:
 * - a value may follow its letter, as in -p4242;
 * - a flag takes no value, where GOption would read --trace=no as --trace;
 * - an option whose value was left out does not swallow "--" or the next long option;
 * - an unknown option is told with the one that was probably meant.
 */
gboolean cb_parse_options(const CbUsage *usage, const GOptionEntry *options, int *argc,
                          char ***argv, GError **error);

/* ---- Values, each read and refused in one way. A NULL text leaves the result alone ---- */

/* A whole number. UINT32_MAX as `most` is named only to those who come near it. */
gboolean cb_parse_count(const char *option, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count, GError **error);

/* From 0 to `most`, with or without a percent sign. */
gboolean cb_parse_percent(const char *option, const char *text, double most, double *percent,
                          GError **error);

/* More than 0. */
gboolean cb_parse_seconds(const char *option, const char *text, double *seconds, GError **error);

/* `table` is of names, or of structs that begin with one, and ends with a NULL name. */
#define CB_PARSE_CHOICE(option, text, table, index, error)                                         \
    cb_parse_choice(option, text, table, sizeof(table)[0], index, error)
gboolean cb_parse_choice(const char *option, const char *text, const void *table, size_t stride,
                         guint *index, GError **error);

/* Each value of -p is pids with commas or blanks between, as pgrep and pidof print them. Gives
 * pid_t. */
GArray *cb_parse_pids(char **values, GError **error);

/* The same, for a command that looks at one process. */
gboolean cb_parse_pid(char **values, pid_t *pid, GError **error);
