/*
 * A channel's share in its job's results (job.h): the flushes that wait for MPI_Finalize, and on
 * rank 0 what the other ranks have sent. It outlives the channel if it must. Use in a call.
 */
#pragma once

#include "tools/collector/results.h"

typedef struct {
    char *id; /* the same on each rank that has such a channel */
    CbConfig *config;
    char *directory; /* from the channel's first start */
    gboolean is_of_settings, is_withdrawn;
    guint n_flushes;
    guint n_clears;        /* of the last flush; 0 unless they begin other files of the job's */
    GHashTable *own_files; /* the rank's, until the job's are written; each with its n_clears */

    gboolean has_joined;
    uint64_t n_visits; /* at MPI_Finalize */
    /* On rank 0. The first is NULL if no other rank had anything. */
    CbProfile *others;
    CbFlush *own;
    CbDestinations *destinations; /* from the first write on */
    gboolean is_written;          /* by a flush of the program's */
} CbShare;

typedef struct {
    char *key;
    CbShare *share;
    CbFlush *flush;
    CbOutputPart part; /* which of the job's outputs it is for */
    gboolean is_final; /* taken at MPI_Finalize, and not flushed */
    gboolean is_reduced;
    guint n_clears;
} CbOffer;

/* This process's place in MPI_COMM_WORLD. Flushes wait while `is_open`. */
typedef struct {
    int rank, size;
    gboolean is_expected; /* MPI is loaded, but yet to be initialized */
    gboolean is_open;
} CbWorld;

extern CbWorld cb_world;

/* NULL if the configuration has no output of the job's. */
CbShare *cb_share_new(const CbConfig *config, gboolean is_of_settings);
/* It will have no part in MPI_Finalize. */
void cb_share_withdraw(CbShare *share);
/* Its channel has ended. */
void cb_share_release(CbShare *share);
/* In a forked child, which is no rank. Safe in a signal handler. */
void cb_shares_forget(void);
/* Whether the other ranks may expect this one at MPI_Finalize. */
gboolean cb_shares_are_wanted(void);

/* At the end, on rank 0: tells of managers whose results it has, but was never asked to write. */
void cb_shares_tell_of_unwritten(void);

/* Which of the outputs a flush of the channel is to write. `share` may be NULL. */
CbOutputPart cb_share_part(const CbShare *share);
/* Call it before each flush and offer of a recording that followed so many clears. */
void cb_share_set_clears(CbShare *share, guint n_clears);
/* Takes the flush, unless that part was CB_PART_ALL. */
gboolean cb_share_flush(CbShare *share, CbFlush *flush, GError **error);

/* The CbOffer that wait, oldest first. */
GPtrArray *cb_offers(void);
/* Takes the flush. */
void cb_offer_final(CbShare *share, CbFlush *flush);
/* Sets `has_joined` where a final one was reduced. Gives whether there are any offers. */
gboolean cb_offers_note_joined(void);
/* Removes the files that stood in for those that were reduced, prints the reports of the others as
 * this rank's own, and forgets all. */
void cb_offers_end(void);

/* A copy of this rank's flush to send, as one of `n_ranks`. NULL for NULL. */
CbFlush *cb_share_label(const CbFlush *flush, int n_ranks);
/* Either may be NULL. Takes both. */
CbProfile *cb_share_add(CbProfile *first, CbProfile *second);
/* `own` has been labelled, and has the other ranks' rows. `others` is their sum, or NULL. With a
 * `text`, the outputs are appended to that. */
gboolean cb_share_write(CbShare *share, CbFlush *own, const CbProfile *others, CbOutputPart part,
                        GString *text, GError **error);
