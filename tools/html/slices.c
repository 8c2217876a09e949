/* As much of a trace as a page can hold: its longest slices. */
#include "tools/html/html.h"

#include "loader/base/memory.h"
#include "loader/base/text.h"
#include "tools/export/timeline.h"
#include "tools/report/cells.h"

#include <inttypes.h>

/* Bits, as assets/data.js has them. */
enum {
    BEGIN_UNSEEN = 1,
    END_UNSEEN = 2,
    ITERATION = 4,
};

typedef struct {
    const char *name;
    uint64_t begin_ns, duration_ns;
    int64_t iteration;
    guint track, depth, flags;
} Slice;

typedef struct {
    guint index;
    GArray *open; /* Slice */
} Track;

typedef struct {
    CbTimeline *timeline;
    json_t *labels;
    GStringChunk *names;
    GHashTable *tracks; /* of the file that is being read, by tid */
    GArray *kept;       /* Slice */
    uint64_t last_ns;
    uint64_t n_slices, n_points, n_tracks;
    uint64_t longest_cut_ns;
    guint n_traces, n_pipes;
} Keeper;

static void free_track(gpointer track)
{
    g_array_unref(((Track *)track)->open);
    g_free(track);
}

static void add_track(const CbTrack *from, void *data)
{
    Keeper *keeper = data;
    if (keeper->n_tracks++ >= CB_MAX_PAGE_TRACKS)
        return;
    const Track track = {(guint)keeper->n_tracks - 1, g_array_new(FALSE, FALSE, sizeof(Slice))};
    g_hash_table_insert(keeper->tracks, GINT_TO_POINTER(from->tid),
                        cb_memdup(&track, sizeof track));
    g_autofree char *rank = g_strdup_printf(", rank %" PRId64, from->rank);
    /* Linux has no numbers this high; the timeline made them up. */
    g_autofree char *tid =
        from->tid < 1 << 22 ? g_strdup_printf(" (%" PRId64 ")", from->tid) : NULL;
    json_array_append_new(keeper->labels, cb_page_printf("%s%s: %s%s", from->process_name,
                                                         from->has_rank ? rank : "",
                                                         from->thread_name, tid ? tid : ""));
}

/* A slice comes after those around it, so a cut never leaves one without them. */
static int longest_first(gconstpointer left, gconstpointer right)
{
    const Slice *a = left, *b = right;
    if (a->duration_ns != b->duration_ns)
        return a->duration_ns < b->duration_ns ? 1 : -1;
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static void cut(Keeper *keeper)
{
    if (keeper->kept->len <= CB_MAX_PAGE_SLICES)
        return;
    g_array_sort(keeper->kept, longest_first);
    keeper->longest_cut_ns = g_array_index(keeper->kept, Slice, CB_MAX_PAGE_SLICES).duration_ns;
    g_array_set_size(keeper->kept, CB_MAX_PAGE_SLICES);
}

static void end_slice(Keeper *keeper, const Track *track, uint64_t end_ns, gboolean is_unseen)
{
    Slice slice = g_array_index(track->open, Slice, track->open->len - 1);
    g_array_set_size(track->open, track->open->len - 1);
    slice.duration_ns = end_ns - slice.begin_ns;
    slice.flags |= is_unseen ? END_UNSEEN : 0;
    keeper->n_slices++;
    if (slice.duration_ns < keeper->longest_cut_ns)
        return;
    g_array_append_val(keeper->kept, slice);
    if (keeper->kept->len == 2 * CB_MAX_PAGE_SLICES)
        cut(keeper);
}

static void begin_slice(const Keeper *keeper, const Track *track, const CbSlice *from)
{
    Slice slice = {g_string_chunk_insert_const(keeper->names, from->name), from->time_ns,
                   .track = track->index, .depth = track->open->len,
                   .flags = from->is_unseen ? BEGIN_UNSEEN : 0};
    if (g_str_equal(from->category, "iteration") && from->entries && from->entries->len > 0) {
        const CbEntry *number = &g_array_index(from->entries, CbEntry, from->entries->len - 1);
        const CbType type = number->attribute->type;
        if (g_str_equal(number->attribute->name, from->name) &&
            (type == CB_TYPE_INT || type == CB_TYPE_UINT)) {
            slice.flags |= ITERATION;
            slice.iteration = number->value.i;
        }
    }
    g_array_append_val(track->open, slice);
}

static void add_slice(const CbSlice *slice, void *data)
{
    Keeper *keeper = data;
    const Track *track = g_hash_table_lookup(keeper->tracks, GINT_TO_POINTER(slice->tid));
    keeper->last_ns = MAX(keeper->last_ns, slice->time_ns);
    if (!track)
        return;
    if (slice->step == CB_SLICE_BEGIN)
        begin_slice(keeper, track, slice);
    else if (slice->step == CB_SLICE_END)
        end_slice(keeper, track, slice->time_ns, slice->is_unseen);
    else
        keeper->n_points++;
}

static gboolean end_track(gpointer tid G_GNUC_UNUSED, gpointer value, gpointer data)
{
    const Track *track = value;
    Keeper *keeper = data;
    while (track->open->len > 0)
        end_slice(keeper, track, keeper->last_ns, TRUE);
    return TRUE;
}

/* The file has been read whole once, so a failure means that it is no trace. */
static gboolean read_trace(const char *path, const CbProgress *progress,
                           gboolean *truncated G_GNUC_UNUSED, void *data,
                           GError **error G_GNUC_UNUSED)
{
    Keeper *keeper = data;
    gboolean was_told = FALSE;
    if (g_str_equal(path, "-") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        keeper->n_pipes++;
    else if (cb_timeline_read(path, progress, &was_told, keeper->timeline, NULL))
        keeper->n_traces++;
    g_hash_table_foreach_remove(keeper->tracks, end_track, keeper);
    keeper->last_ns = 0;
    return TRUE;
}

static void tell(json_t *notes, uint64_t count, const char *before, const char *one,
                 const char *many, const char *after)
{
    g_autofree char *counted = cb_format_count_of(count, one, many);
    if (count > 0)
        json_array_append_new(notes, cb_page_printf("%s%s%s", before, counted, after));
}

static json_t *list_omissions(const Keeper *keeper, guint n_files)
{
    json_t *notes = json_array();
    g_autofree char *longest = cb_format_duration(keeper->longest_cut_ns);
    g_autofree char *all = cb_format_count(keeper->n_slices);
    g_autofree char *rest = g_strdup_printf(
        " of %s, none longer than %s; --format perfetto has them all.", all, longest);
    const char *leaves = "The timeline leaves out ";
    tell(notes, keeper->n_slices - keeper->kept->len, leaves, "slice", "slices", rest);
    tell(notes, keeper->n_tracks - json_array_size(keeper->labels), leaves, "thread", "threads",
         " after the first " G_STRINGIFY(CB_MAX_PAGE_TRACKS) "; --format perfetto has them all.");
    tell(notes, keeper->n_points, leaves, "attribute update or snapshot",
         "attribute updates or snapshots", "; --format perfetto has them.");
    tell(notes, cb_timeline_n_gaps(keeper->timeline), "The timeline has ", "gap", "gaps",
         " where events were dropped; raise --trace-buffer.");
    tell(notes, n_files - keeper->n_traces - keeper->n_pipes, leaves, "file that is no trace",
         "files that are no traces", ".");
    if (keeper->n_traces > 1)
        json_array_append_new(notes, json_string("Each file's times count from its own start."));
    return notes;
}

static json_t *list_slices(const Keeper *keeper, CbPage *page)
{
    json_t *slices = json_array();
    for (guint i = 0; i < keeper->kept->len; i++) {
        const Slice *slice = &g_array_index(keeper->kept, Slice, i);
        g_autofree char *label = cb_path_label(&(CbPath){.name = slice->name}, FALSE);
        json_array_append_new(slices,
                              json_pack("[iioooiI]", (int)slice->track, (int)slice->depth,
                                        cb_json_uint(slice->begin_ns),
                                        cb_json_uint(slice->duration_ns), cb_page_name(page, label),
                                        (int)slice->flags, (json_int_t)slice->iteration));
    }
    return slices;
}

void cb_page_write_timeline(const CbExport *job, CbPage *page)
{
    json_auto_t *labels = json_array();
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(NULL, NULL, NULL, free_track);
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Slice));
    g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
    Keeper keeper = {.names = names, .labels = labels, .tracks = tracks, .kept = kept};
    g_autoptr(CbTimeline) timeline =
        cb_timeline_new(&(CbTimelineSink){add_track, add_slice, &keeper});
    keeper.timeline = timeline;
    job->read_each(job->paths, job->show_progress, read_trace, &keeper, NULL);
    cut(&keeper);

    if (keeper.n_pipes > 0)
        g_ptr_array_add(
            job->warnings,
            g_strdup("A trace that comes through a pipe gets no timeline; name its file."));
    if (keeper.n_traces == 0)
        return;
    json_t *notes = list_omissions(&keeper, g_strv_length(job->paths));
    cb_page_set(page, "timeline",
                json_pack("{sO so so}", "tracks", labels, "slices", list_slices(&keeper, page),
                          "notes", notes));
}
