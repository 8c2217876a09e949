/*
 * A timeline in the JSON Trace Event Format, which Perfetto and chrome://tracing open. It has no
 * "X" events: with any of those, Perfetto sorts an end before the begin that has the same time.
 */
#include "loader/base/lists.h"
#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/warnings.h"
#include "tools/export/export.h"
#include "tools/export/timeline.h"
#include "tools/report/cells.h"

#include <inttypes.h>

#define OPENING "{\"displayTimeUnit\":\"ns\",\"traceEvents\":["
/* Perfetto drops a deeper begin, and would take its end for that of the slice around it. */
#define MOST_DEPTH 512

typedef struct {
    FILE *out;
    gboolean has_begun;
    GHashTable *depths; /* by tid */
    uint64_t n_too_deep;
} Perfetto;

/* Most names need no escapes, and a trace has millions of them. */
static void put_text(const char *text, FILE *out)
{
    const char *c = text;
    while (*c >= ' ' && *c <= '~' && *c != '"' && *c != '\\')
        c++;
    if (*c) {
        cb_json_dump("", cb_json_text(text), out);
        return;
    }
    putc_unlocked('"', out);
    fputs_unlocked(text, out);
    putc_unlocked('"', out);
}

static void begin_event(Perfetto *writer, char phase, int64_t pid, int64_t tid)
{
    fprintf(writer->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64,
            writer->has_begun ? "," : OPENING, phase, pid, tid);
    writer->has_begun = TRUE;
}

static void put_metadata(Perfetto *writer, const CbTrack *track, const char *kind, const char *name)
{
    begin_event(writer, 'M', track->pid, track->tid);
    fprintf(writer->out, ",\"name\":\"%s\",\"args\":{\"name\":", kind);
    put_text(name, writer->out);
    fputs("}}", writer->out);
}

static void add_track(const CbTrack *track, void *writer)
{
    g_autofree char *name =
        track->has_rank ? g_strdup_printf("%s, rank %" PRId64, track->process_name, track->rank)
                        : g_strdup(track->process_name);
    if (track->is_new_process)
        put_metadata(writer, track, "process_name", name);
    put_metadata(writer, track, "thread_name", track->thread_name);
}

static void put_arguments(const CbSlice *slice, FILE *out)
{
    if (slice->is_unseen) {
        fprintf(out, ",\"args\":{\"%s_unseen\":true}",
                slice->step == CB_SLICE_END ? "end" : "begin");
        return;
    }
    for (guint i = 0; slice->entries && i < slice->entries->len; i++) {
        const CbEntry *entry = &g_array_index(slice->entries, CbEntry, i);
        fputs(i == 0 ? ",\"args\":{" : ",", out);
        put_text(slice->step == CB_SLICE_VALUE ? "value" : entry->attribute->name, out);
        cb_json_dump(":", cb_json_value(entry->attribute->type, entry->value), out);
        fputs(i + 1 == slice->entries->len ? "}" : "", out);
    }
}

/* A counter takes numbers only, and JSON has no infinity. */
static gboolean can_be_plotted(const CbSlice *slice)
{
    const CbEntry *entry = &g_array_index(slice->entries, CbEntry, 0);
    json_auto_t *value = cb_json_value(entry->attribute->type, entry->value);
    return json_is_number(value);
}

static gboolean is_too_deep(Perfetto *writer, int64_t tid, CbSliceStep step)
{
    gpointer key = GSIZE_TO_POINTER(tid);
    const guint around =
        GPOINTER_TO_UINT(g_hash_table_lookup(writer->depths, key)) - (step == CB_SLICE_END);
    g_hash_table_insert(writer->depths, key, GUINT_TO_POINTER(around + (step == CB_SLICE_BEGIN)));
    const gboolean too_deep = around >= MOST_DEPTH && step != CB_SLICE_VALUE;
    writer->n_too_deep += too_deep && step != CB_SLICE_END;
    return too_deep;
}

static void add_slice(const CbSlice *slice, void *data)
{
    static const char phases[] = {[CB_SLICE_BEGIN] = 'B',
                                  [CB_SLICE_END] = 'E',
                                  [CB_SLICE_INSTANT] = 'i',
                                  [CB_SLICE_VALUE] = 'C'};
    Perfetto *writer = data;
    const CbSliceStep step =
        slice->step == CB_SLICE_VALUE && !can_be_plotted(slice) ? CB_SLICE_INSTANT : slice->step;
    if (is_too_deep(writer, slice->tid, step))
        return;
    begin_event(writer, phases[step], slice->pid, slice->tid);
    fprintf(writer->out, ",\"ts\":%" PRIu64 ".%03" PRIu64, slice->time_ns / 1000,
            slice->time_ns % 1000);
    if (slice->name) {
        fputs_unlocked(",\"name\":", writer->out);
        put_text(slice->name, writer->out);
        fputs_unlocked(",\"cat\":", writer->out);
        put_text(slice->category, writer->out);
    }
    /* Counters belong to a process; the id gives each thread its own. */
    if (step == CB_SLICE_VALUE)
        fprintf(writer->out, ",\"id\":\"%" PRId64 "\"", slice->tid);
    else if (step == CB_SLICE_INSTANT)
        fputs(",\"s\":\"t\"", writer->out);
    put_arguments(slice, writer->out);
    putc_unlocked('}', writer->out);
}

gboolean cb_export_perfetto(const CbExport *job, FILE *out, GError **error)
{
    g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
    Perfetto writer = {.out = out, .depths = depths};
    g_autoptr(CbTimeline) timeline =
        cb_timeline_new(&(CbTimelineSink){add_track, add_slice, &writer});
    if (!job->read_each(job->paths, job->show_progress, cb_timeline_read, timeline, error))
        return FALSE;
    fprintf(out, "%s]}\n", writer.has_begun ? "" : OPENING);

    const CbProfile *summary = cb_timeline_summary(timeline);
    g_auto(GStrv) doubts = cb_health_warnings(summary);
    if (!cb_health_is_sound(&cb_profile_contents(summary)->health))
        cb_append_strv(job->warnings, doubts);
    if (!writer.has_begun)
        g_ptr_array_add(job->warnings, g_strdup("The trace has no events."));
    if (job->paths[1])
        g_ptr_array_add(job->warnings,
                        g_strdup("Each file's times count from its own start, so the files "
                                 "line up only as well as their starts did."));
    if (cb_timeline_n_gaps(timeline) > 0) {
        g_autofree char *gaps = cb_format_count_of(cb_timeline_n_gaps(timeline), "gap", "gaps");
        cb_warnings_add(job->warnings, "The timeline has %s where events were dropped.", gaps);
    }
    if (writer.n_too_deep > 0) {
        g_autofree char *slices = cb_format_count_of(writer.n_too_deep, "slice", "slices");
        cb_warnings_add(job->warnings,
                        "The timeline leaves out %s below the %d levels that Perfetto can show.",
                        slices, MOST_DEPTH);
    }
    return TRUE;
}
