/* What the subcommands share. Nothing outside this folder prints or exits. */
#pragma once

#include "loader/base/error.h"
#include "tools/cali/output.h"

/*
 * A subcommand gets its own name as argv[0] and returns the exit status. If it sets *error, main
 * prints the message and exits with 2 for CB_ERROR_USAGE and 1 otherwise, whatever was returned.
 */
int cb_cmd_advise(int argc, char **argv, GError **error);
int cb_cmd_attach(int argc, char **argv, GError **error);
int cb_cmd_bench(int argc, char **argv, GError **error);
int cb_cmd_diff(int argc, char **argv, GError **error);
int cb_cmd_dcache(int argc, char **argv, GError **error);
int cb_cmd_ecount(int argc, char **argv, GError **error);
int cb_cmd_fprof(int argc, char **argv, GError **error);
int cb_cmd_doctor(int argc, char **argv, GError **error);
int cb_cmd_export(int argc, char **argv, GError **error);
int cb_cmd_list(int argc, char **argv, GError **error);
int cb_cmd_run(int argc, char **argv, GError **error);
int cb_cmd_serve(int argc, char **argv, GError **error);
int cb_cmd_top(int argc, char **argv, GError **error);
int cb_cmd_snapshot(int argc, char **argv, GError **error);
int cb_cmd_query(int argc, char **argv, GError **error);
int cb_cmd_report(int argc, char **argv, GError **error);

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
 * Declare text options as G_OPTION_ARG_FILENAME: a STRING fails on bytes outside the locale.
 */
gboolean cb_parse_options(const CbUsage *usage, const GOptionEntry *options, int *argc,
                          char ***argv, GError **error);

/* One line on stderr, after "cali-bpf: ". All of it is made safe for a terminal, newlines too. */
void cb_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says why a file is not under the name that was asked for, if it is not. */
void cb_say_if_renamed(const CbOutput *output);

/* Tells of a finished recording, and of the command that shows it. */
void cb_say_wrote(const char *path, const char *amount);
