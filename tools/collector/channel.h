/* One configuration at work in the process: its own tables, and what it writes. Use in a call. */
#pragma once

#include "loader/model/profile.h"
#include "tools/collector/shares.h"
#include "usdt/collector.h"

typedef struct channel CbChannel;

void cb_channels_init(void);

/* Takes the configuration. With `checkpoints`, its files are written without a flush too. It is
 * appended to `list`, which may be NULL. */
CbChannel *cb_channel_new(CbConfig *config, gboolean checkpoints, CbChannel **list);
CbChannel *cb_channel_next(const CbChannel *channel);
const CbConfig *cb_channel_config(const CbChannel *channel);
/* -1 unless it is running. */
int cb_channel_running_slot(const CbChannel *channel);
gboolean cb_channel_has_cpu_times(const CbChannel *channel);
void cb_channel_free(CbChannel *channel);

gboolean cb_channel_start(CbChannel *channel, GError **error);
void cb_channel_stop(CbChannel *channel);
/* Writes all so far, unless it has never been started. A forked child's must have a mark. */
gboolean cb_channel_flush(CbChannel *channel, gboolean even_empty, GError **error);
/* The same, and starts again from nothing. What threads mark during the writing goes to the next.
 */
gboolean cb_channel_flush_and_clear(CbChannel *channel, GError **error);
/* Starts again from nothing, and writes nothing. */
gboolean cb_channel_clear(CbChannel *channel, GError **error);

/* A new profile of all so far, or NULL if it has never been started. */
CbProfile *cb_channel_profile(CbChannel *channel);
/* Appends what a query makes of all so far, with the records of one of its specs. */
gboolean cb_channel_report(CbChannel *channel, const CbChannelSpec *spec, const char *query,
                           GString *text, GError **error);
/* What entry.c's regions_reset keeps for as long as the tables last. It must have been started. */
GData **cb_channel_notes(CbChannel *channel);
/* The oldest that has been started, or NULL. */
CbChannel *cb_channels_first(void);

/* Moves what waits in the queues to the traces, and frees the room of threads that have ended.
 * Gives how many traces are open. */
guint cb_channels_poll(void);

/* ---- For job.h ---- */

/* NULL if none of its outputs is the job's. */
CbShare *cb_channel_share(const CbChannel *channel);
/* It is flushed collectively from now on, and has no part in MPI_Finalize. */
void cb_channel_adopt(CbChannel *channel);
/* As cb_channel_profile, with all else that the job's outputs need. */
CbFlush *cb_channel_take_flush(CbChannel *channel);
/* A flush of only these outputs, and at once. */
gboolean cb_channel_flush_part(CbChannel *channel, CbOutputPart part, GError **error);
/* Offers each one's profile so far; the settings' not if it is empty and `skips_empty`. */
void cb_channels_offer(gboolean skips_empty);
/* Whether MPI_Finalize writes some output of it, even with no flush. */
gboolean cb_writes_at_finalize(const CbConfig *config);
/* A job of one rank adds nothing up. This writes those outputs where exit will not. */
void cb_channels_finalize_alone(void);
/* Where the launcher gives no rank, a checkpoint would replace the job's file. */
void cb_channels_stop_standing_in(const CbShare *share);
/* Acts on which offers were reduced. All else stays this rank's own. */
void cb_channels_leave_job(void);

/* ---- Forks, and the end ---- */

/* A forked child starts from nothing, in three steps. The first two need no call, and are safe in
 * a signal handler; `in_fold` is as cb_threads_forget gives it. */
void cb_channels_forget(gboolean in_fold);
void cb_channels_restart(void);
void cb_channels_open_results(void);

/* Completes the traces that have grown since they were flushed, and ends the writers. */
void cb_channels_end(void);
