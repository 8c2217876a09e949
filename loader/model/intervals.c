#include "loader/model/intervals.h"

typedef struct {
    CbMetrics *sum;
    uint64_t count;
} OpenCount;

typedef struct {
    uint64_t duration_ns;
    uint64_t earliest, latest;
    char *start;  /* of the earliest */
    GArray *open; /* what the latest interval added */
} IntervalSeries;

struct CbIntervals {
    GHashTable *series_by_id;
    guint n_whole;           /* files that are no interval */
    IntervalSeries *current; /* NULL if the file being added is one of those */
    gboolean outdated;
};

static void free_series(gpointer data)
{
    IntervalSeries *series = data;
    g_array_unref(series->open);
    g_free(series->start);
    g_free(series);
}

CbIntervals *cb_intervals_new(void)
{
    CbIntervals *intervals = g_new0(CbIntervals, 1);
    intervals->series_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_series);
    return intervals;
}

void cb_intervals_free(CbIntervals *intervals)
{
    g_hash_table_unref(intervals->series_by_id);
    g_free(intervals);
}

static IntervalSeries *find_series(CbIntervals *intervals, const char *id)
{
    IntervalSeries *series = g_hash_table_lookup(intervals->series_by_id, id);
    if (!series) {
        series = g_new0(IntervalSeries, 1);
        series->open = g_array_new(FALSE, FALSE, sizeof(OpenCount));
        g_hash_table_insert(intervals->series_by_id, g_strdup(id), series);
    }
    return series;
}

uint64_t cb_intervals_begin_file(CbIntervals *intervals, const CbProfile *profile)
{
    const char *id = cb_profile_text(profile, CB_META_SERVE_ID);
    const uint64_t duration_ns = cb_profile_number(profile, "duration_ns");
    IntervalSeries *series = intervals->current = id ? find_series(intervals, id) : NULL;
    if (!series) {
        intervals->n_whole++;
        return duration_ns;
    }

    const uint64_t number = cb_profile_number(profile, CB_META_SERVE_INTERVAL);
    const CbMeta *start = cb_profile_meta(profile, "start");
    if (start && (!series->start || number < series->earliest)) {
        g_free(series->start);
        series->start = g_strdup(start->text);
        series->earliest = number;
    }
    intervals->outdated = number <= series->latest;
    if (!intervals->outdated) {
        for (guint i = 0; i < series->open->len; i++) {
            const OpenCount *open = &g_array_index(series->open, OpenCount, i);
            open->sum->open -= open->count;
        }
        g_array_set_size(series->open, 0);
        series->latest = number;
    }
    series->duration_ns += duration_ns;
    return series->duration_ns;
}

void cb_intervals_note_open(CbIntervals *intervals, CbMetrics *sum, uint64_t open)
{
    if (!intervals->current || open == 0)
        return;
    if (intervals->outdated)
        sum->open -= open;
    else
        g_array_append_vals(intervals->current->open, &(OpenCount){sum, open}, 1);
}

guint cb_intervals_n_recordings(const CbIntervals *intervals)
{
    return intervals->n_whole + g_hash_table_size(intervals->series_by_id);
}

void cb_intervals_describe(const CbIntervals *intervals, CbProfile *sum)
{
    if (!intervals->current || cb_intervals_n_recordings(intervals) > 1)
        return;
    cb_profile_set_number(sum, "duration_ns", intervals->current->duration_ns);
    cb_profile_set_number(sum, CB_META_SERVE_INTERVAL, intervals->current->latest);
    if (intervals->current->start)
        cb_profile_set_text(sum, "start", intervals->current->start);
}
