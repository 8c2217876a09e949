/* What a reader of a profile must know to trust its numbers, in sentences. */
#pragma once

#include "loader/model/profile.h"

/* The adapters that were off, although the program has their libraries, with commas between. */
#define CB_META_UNUSED_ADAPTERS "adapters_unused"

/* Of two uint64_t. The cause follows. */
#define CB_SOME_RANKS "This is %" G_GUINT64_FORMAT " of the job's %" G_GUINT64_FORMAT " ranks; "
#define CB_OTHERS_HAD_NONE "the others had no such results at the time"

/* "12 marks", "80 samples" or both. The caller frees it. */
char *cb_profile_amount(const CbProfile *profile);

/*
 * Losses and their cures, mismatched ends, an incomplete or empty recording, the overhead, regions
 * too small to mark, and the recorder's notes. Each is one line, safe for a terminal.
 * The caller frees the list with g_strfreev.
 */
GStrv cb_profile_warnings(const CbProfile *profile);

/* The same without the overhead, and without the notes and lost details of a recording in which
 * nothing went wrong. Those can wait for its report. */
GStrv cb_profile_faults(const CbProfile *profile);

typedef struct {
    const CbPath *path;
    const CbMetrics *metrics;
} CbRegionMetrics;

/* What the warnings need to know of the rows and samples. */
typedef struct {
    const GArray *regions; /* CbRegionMetrics */
    gboolean has_counters_outside;
    gboolean has_samples;
    uint64_t n_samples;
} CbRecordedSum;

/* The same, where those are not in the profile. */
GStrv cb_summary_warnings(const CbProfile *profile, const CbRecordedSum *sum);

/* Those of the warnings that need no rows: why it is incomplete, losses, mismatched ends, notes. */
GStrv cb_health_warnings(const CbProfile *profile);

/* Which adapters the program could have used, or NULL. The caller frees it. */
char *cb_adapter_suggestion(const CbProfile *profile);

/* The count, cause and cure of one loss. The caller frees it. */
char *cb_loss_warning(const CbProfile *profile, CbLoss loss);

G_GNUC_PRINTF(2, 3) void cb_warnings_add(GPtrArray *warnings, const char *format, ...);
