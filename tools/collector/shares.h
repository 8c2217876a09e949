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
    GHashTable *own_files; /* the rank's, until the job's are written */

    gboolean has_joined;
    uint64_t n_visits; /* at MPI_Finalize */
    /* On rank 0. The first is NULL if no other rank had anything. */
    CbProfile *others, *own;
    CbOutputs *outputs;
} CbShare;

typedef struct {
    char *key;
    CbShare *share;
    CbProfile *profile;
    CbOutputPart part; /* which of the job's outputs it is for */
    gboolean is_final; /* taken at MPI_Finalize, and not flushed */
    gboolean is_reduced;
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
/* Takes the flushed profile, unless that part was CB_PART_ALL. */
gboolean cb_share_flush(CbShare *share, CbProfile *profile, GError **error);

/* The CbOffer that wait, oldest first. */
GPtrArray *cb_offers(void);
/* Takes the profile. */
void cb_offer_final(CbShare *share, CbProfile *profile);
/* Sets `has_joined` where a final one was reduced. Gives whether there are any offers. */
gboolean cb_offers_note_joined(void);
/* Removes the files that stood in for those that were reduced, prints the reports of the others as
 * this rank's own, and forgets all. */
void cb_offers_end(void);

/* A copy of this rank's profile to send, as one of `n_ranks`. */
CbProfile *cb_share_label(const CbProfile *profile, int n_ranks);
/* Either may be NULL. Takes both. */
CbProfile *cb_share_add(CbProfile *first, CbProfile *second);
gboolean cb_share_write(CbShare *share, CbProfile *sum, CbOutputPart part, GError **error);
