/*
 * Takes a configuration's outputs (tools/recipes/outputs.h) to their files and streams.
 *
 * Most files are replaced at each flush, and by checkpoints in between. But a file that is appended
 * to, or has an attribute in its name, keeps every flush, as a stream does. Its checkpoints go to a
 * file beside it, NAME.checkpoint-PID, which the next flush removes. In a job, a flush of such a
 * file waits for MPI_Finalize; its checkpoint is then left for the job to remove, as its other
 * files are.
 */
#pragma once

#include "tools/recipes/sections.h"
#include "tools/session/output/file_names.h"
#include "tools/session/parts.h"
#include "tools/session/session.h"

#define CB_CHECKPOINT ".checkpoint-"

typedef struct CbDestinations CbDestinations;

/* Whose outputs they are. */
typedef struct {
    const char *directory; /* for relative names; NULL: the working directory */
    pid_t pid;
    gboolean is_child;         /* its files get its pid */
    const CbTerminal *streams; /* the stdout and stderr that they are meant for; NULL: our own */
    CbSerial serial;
    CbRank rank;
    gboolean keeps_ranks_apart; /* as for cb_rank_file_name */
    gboolean has_job_names;     /* the job's outputs are written for the job, not for the rank */
    gboolean tells_losses;      /* on stderr, where no report shows them */
    const char *title;          /* of the profile, in our own reports; NULL: the program's name */
} CbOwner;

CbDestinations *cb_destinations_new(const CbOwner *owner);
void cb_destinations_free(CbDestinations *destinations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbDestinations, cb_destinations_free)

/* Fixes the output's name, as far as it can be known. With `checks`, it makes its directory and
 * sees that it can be written. The output must outlive the destinations. */
gboolean cb_destinations_add(CbDestinations *destinations, const CbConfigOutput *output,
                             gboolean checks, GError **error);
/* Gives new names to those that the user has not named, unless they are of so many clears. */
void cb_destinations_set_clears(CbDestinations *destinations, guint n_clears);
/* Whether one of them has this file. */
gboolean cb_destinations_have(const CbDestinations *destinations, const char *path);
/* The first trace's file, if it can grow in place. The caller writes and frees it. NULL with no
 * error if there is no such file. */
CbOutput *cb_destinations_take_trace(CbDestinations *destinations, GError **error);

/* The outputs of that part. The caller frees the array. */
GPtrArray *cb_destinations_list(const CbDestinations *destinations, CbOutputPart part);
/* Whether one of those shows the profile's warnings on a standard stream. */
gboolean cb_destinations_show_warnings(const CbDestinations *destinations, CbOutputPart part);

/* Goes on after a failure, and gives the first and says the others. With `verbosity`, it tells of
 * .cali files. */
gboolean cb_destinations_write(CbDestinations *destinations, const CbFlush *flush,
                               CbOutputPart part, int verbosity, GError **error);
/* As that does at its end. Each is told once. */
void cb_destinations_tell_losses(CbDestinations *destinations, const CbProfile *profile,
                                 CbOutputPart part);
/* Appends to `text` instead, whatever their names. */
gboolean cb_destinations_print(const CbDestinations *destinations, const CbFlush *flush,
                               CbOutputPart part, GString *text, GError **error);

/* Only the files, and without a word: a failure is told when the program asks for them. The part
 * CB_PART_JOB_STREAMS alone is for a flush that waits. */
gboolean cb_destinations_have_files(const CbDestinations *destinations);
void cb_destinations_write_checkpoint(CbDestinations *destinations, const CbFlush *flush,
                                      CbOutputPart part);
/* Removes the checkpoints that are beside those files. */
void cb_destinations_drop_checkpoints(CbDestinations *destinations, CbOutputPart part);

/* The absolute names of the files of CB_PART_JOB_FILES that have been written, and of the
 * checkpoints of flushes that wait, as a set. */
GHashTable *cb_destinations_job_files(const CbDestinations *destinations);
