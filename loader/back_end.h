/* What recorder.c needs of a way to record. */
#pragma once

#include "loader/tables/reader.h"

typedef struct CbRecorder CbRecorder;

typedef struct {
    size_t size; /* of its state, which begins with a CbRecorder and is zeroed */
    /* Sets up the reader too. `clear` undoes all of it, also after a failure. */
    gboolean (*start)(CbRecorder *recorder, GError **error);
    void (*clear)(CbRecorder *recorder);
    /* As in recorder.h. `stop` retires every thread. */
    void (*work)(CbRecorder *recorder, int wake_fd);
    gboolean (*targets_ended)(CbRecorder *recorder);
    void (*stop)(CbRecorder *recorder);
    /* Adds its own notes and losses to what was read from the tables. */
    void (*finish_profile)(CbRecorder *recorder, CbProfile *profile);
} CbBackEnd;

struct CbRecorder {
    CbTableReader reader; /* first, so that tables->receiver is also the back end's state */
    const CbBackEnd *back_end;
    CbRecordOptions options;
    gboolean stopped;
    uint64_t stop_ns;

    /* In place of the reader, for one whose tables are in another process; else NULL. */
    CbProfile *(*profile)(CbRecorder *recorder);
    CbActivity (*activity)(const CbRecorder *recorder);
    gint64 remote_cost_us; /* what that process spent on the last profile, and its like */
};

extern const CbBackEnd cb_bpf_back_end, cb_in_process_back_end;

/* Whether `period_us` has passed since this last gave TRUE. */
static inline gboolean cb_is_due(gint64 *last_us, gint64 period_us)
{
    const gint64 now_us = g_get_monotonic_time();
    if (now_us - *last_us < period_us)
        return FALSE;
    *last_us = now_us;
    return TRUE;
}
