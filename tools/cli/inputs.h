/* The files that a reading command is given: which they are, and how far their reading has come. */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"

/* The operands, or else the newest recording here, which it names. The caller frees the list. */
GStrv cb_inputs_choose(int n_operands, char **operands, GError **error);

/* Takes the files of earlier jobs (jobs.h) out of the list, and names them. */
void cb_inputs_drop_stale(char **paths, gboolean are_summed);

/* Fails if writing to `output` would be a loss: it is one of the inputs, or one is not there. */
gboolean cb_inputs_spare(char **paths, const char *output, GError **error);

typedef gboolean CbReadInput(const char *path, const CbProgress *progress, gboolean *truncated,
                             void *data, GError **error);

/* Reads each file in turn, and warns of those that are truncated. With `show_progress`, a long
 * reading shows on standard error if that is a terminal. */
gboolean cb_inputs_read(char **paths, gboolean show_progress, CbReadInput *read_input, void *data,
                        GError **error);

/* After output that is data, or has no room for remarks: says what the recordings lack, if
 * anything. */
void cb_inputs_tell_losses(const CbProfile *summary);
