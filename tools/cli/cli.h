/*
 * The `cali-bpf` command. main.c picks a subcommand from its table, and each cmd_NAME.c parses its
 * options, calls the folders that do the work, and prints. No other folder depends on this one.
 *
 * The commands that record share recording.h, the loop around the loader's recorder: the status
 * line, checkpoints, and the file at the end. launch.h has their signals, and for `run` the child
 * process and its descendants. short_form.c makes `fprof`, `ecount` and `dcache` out of `run` or
 * `attach` and a few options. bench_runs.h times repeated runs.
 *
 * The commands that read share reading.h: which files they are given, and where their output goes.
 *
 * A new subcommand is a cmd_NAME.c, its declaration below, and a line in main.c.
 */
#pragma once

#include "tools/session/record_options.h"
#include "tools/session/session.h"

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
int cb_cmd_env(int argc, char **argv, GError **error);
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

/* ---- What other subcommands use of `run` and `attach` ---- */

/* Records a command, and gives its status as a shell would. Call it once in a process, before any
 * thread is started. */
int cb_run_command(CbRecordArguments *arguments, char **words, GError **error);

/* The path of a library that came with this command, in its installation or in the build tree. The
 * caller frees it. */
char *cb_find_library(const char *name);

/* Sets our own environment, so that the programs that we start load these adapters too. */
gboolean cb_preload_adapters(CbAdapters adapters, GError **error);

/* As one line that a shell would take. The caller frees it. */
char *cb_run_command_line(char **words);

/* Fails if the recording, named `output` or NULL, would take the program's place. */
gboolean cb_run_spare_program(const char *program, const char *output, GError **error);

/* Records running programs, and gives the exit status. */
int cb_attach(const CbTargets *targets, GError **error);

/* ---- Subcommands that are `run` or `attach` with fitting options, and print a report ---- */

typedef struct {
    const char *name;
    const char *summary, *example;
    uint32_t hz; /* at which it samples unless the options give a pace; 0: it does not */
    CbSubject subject;
    /* Adds its own options to those that the user gave. May be NULL. */
    gboolean (*complete)(CbRecordOptions *record, GError **error);
} CbShortForm;

int cb_short_form(const CbShortForm *form, int argc, char **argv, GError **error);
