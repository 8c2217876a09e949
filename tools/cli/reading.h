/* What the commands that read recordings share. */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"
#include "tools/analysis/report.h"

#include <glib.h>
#include <stdio.h>

/* The value of --by. With a NULL text, it leaves *by alone. */
gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error);

/* ---- The files that a command is given ---- */

/* The operands, or else the newest recording or job here, which it names. The caller frees them. */
GStrv cb_inputs_choose(int n_operands, char **operands, GError **error);

/* Takes the files of earlier jobs (jobs.h) out of the list, and names them. */
void cb_inputs_drop_stale(char **paths, gboolean are_summed);
/* Only names them. Whole jobs of different sizes, which a query may well compare, pass. */
void cb_inputs_warn_of_stale(char **paths);

/* Fails if writing to `output` would be a loss: it is one of the inputs, or one is not there. */
gboolean cb_inputs_spare(char **paths, const char *output, GError **error);

typedef gboolean CbReadInput(const char *path, const CbProgress *progress, gboolean *truncated,
                             void *data, GError **error);

/* Reads each file in turn, and warns of those that are truncated. With `show_progress`, a long
 * reading shows on standard error if that is a terminal. */
gboolean cb_inputs_read(char **paths, gboolean show_progress, CbReadInput *read_input, void *data,
                        GError **error);

/* After output that is data, or has no room for warnings: says what the recordings lack, if
 * anything. */
void cb_inputs_tell_losses(const CbProfile *summary);

/* ---- The output: standard output, or what -o names ---- */

/* `name` is for messages. The caller looks for write errors. */
typedef gboolean CbWriteOutput(FILE *out, const char *name, void *data, GError **error);

/* NULL and "-" are standard output. So is "stdout", and "stderr" the other, as in Caliper. */
FILE *cb_standard_stream(const char *path);

/* For output that is no recording: with its name forgotten, -o takes the first input's. */
gboolean cb_spares_recordings(const char *path, GError **error);

/* An old file stays unless the whole output is written, and none of `inputs` is ever replaced. */
gboolean cb_write_to(const char *path, char **inputs, CbWriteOutput *write, void *data,
                     GError **error);
