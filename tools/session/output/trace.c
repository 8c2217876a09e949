#include "tools/session/output/trace.h"

#include "loader/base/error.h"
#include "tools/session/output/trace_blocks.h"
#include "tools/session/output/trace_owners.h"
#include "tools/session/output/trace_validator.h"

#define MAX_TRIGGERS 256

/* ---- A thread's context ---- */

static Frame *innermost_beside(const CbTraceThread *thread, const CbTraceAttribute *attribute)
{
    for (guint i = thread->beside->len; i-- > 0;)
        if (frame_at(thread->beside, i)->attribute == attribute)
            return frame_at(thread->beside, i);
    return NULL;
}

static Frame *innermost(const CbTraceThread *thread, const CbTraceEvent *event)
{
    return event->on_stack ? top_of(thread->stack) : innermost_beside(thread, event->attribute);
}

static void pop_beside(CbTraceThread *thread, const CbTraceAttribute *attribute, gboolean on_stack)
{
    Frame *frame = innermost_beside(thread, attribute);
    if (!frame)
        return;
    g_array_remove_index(thread->beside, (guint)(frame - frame_at(thread->beside, 0)));
    frame = innermost_beside(thread, attribute);
    /* Caliper keeps one value of an immediate attribute, so an end leaves it none. */
    if (frame && (!thread->trace->style || !attribute->immediate || on_stack))
        frame->covered = FALSE;
}

static void drop_from(CbTraceThread *thread, const CbTraceEvent *event, uint64_t level)
{
    for (const Frame *frame; (frame = innermost(thread, event)) && frame->level >= level;) {
        thread->open_branches -= frame->opens_branch;
        if (!event->on_stack || !frame->attribute->in_path)
            pop_beside(thread, frame->attribute, event->on_stack);
        if (event->on_stack)
            g_array_remove_index(thread->stack, thread->stack->len - 1);
    }
}

static void push(CbTraceThread *thread, const Frame *frame, gboolean on_stack)
{
    if (on_stack) {
        g_array_append_vals(thread->stack, frame, 1);
        if (frame->attribute->in_path)
            return;
        if (frame->value)
            frame->value->references++;
    }
    Frame *below = innermost_beside(thread, frame->attribute);
    if (below)
        below->covered = TRUE;
    g_array_append_vals(thread->beside, frame, 1);
}

/* The innermost of those frames below the event's level; with an attribute, of that one. */
static const Frame *frame_below(const GArray *frames, const CbTraceEvent *event,
                                const CbTraceAttribute *attribute)
{
    for (guint i = frames->len; i-- > 0;) {
        const Frame *frame = frame_at(frames, i);
        if (frame->level < event->level && (!attribute || frame->attribute == attribute))
            return frame;
    }
    return NULL;
}

static void fill_frame(const CbTraceThread *thread, Frame *frame, const CbTraceEvent *event)
{
    const gboolean in_path = event->on_stack && event->attribute->in_path;
    const Frame *outer = event->on_stack ? frame_below(thread->stack, event, NULL) : NULL;
    const Frame *own = in_path ? NULL : frame_below(thread->beside, event, event->attribute);
    const Value *path = outer ? outer->path : NULL;
    cb_trace_fill_frame(thread->trace, frame, event, in_path ? path : own ? own->value : NULL);
    frame->path = in_path ? frame->value : path;
}

/* ---- Events ---- */

static void record(CbTraceThread *thread, const CbTraceEvent *event, const Frame *subject)
{
    CbTrace *trace = thread->trace;
    if (thread->world_size != trace->world_size)
        cb_trace_renew_context(thread);
    if (trace->blocks)
        cb_trace_blocks_measure(thread);
    cb_trace_write_record(thread, event, subject);
}

static gboolean passes_filter(const Frame *frame)
{
    return frame->value ? frame->value->has_events : frame->attribute->has_events;
}

static gboolean is_in_branch(const CbTraceThread *thread)
{
    const CbTraceStyle *style = thread->trace->selection;
    return thread->open_branches || !style || !cb_region_filter_has_branches(style->filter);
}

static gboolean is_context(CbTrace *trace, const CbTraceEvent *event)
{
    const CbTraceAttribute *attribute = event->attribute;
    if (attribute->is_place) {
        trace->rank = (CbRank){.known = TRUE, .rank = (uint32_t)event->value.u};
        trace->world_size = event->value.u >> 32;
    }
    return !(attribute->properties & CB_PROPERTY_HIDDEN) &&
           (!attribute->is_mpi_function ||
            cb_region_filter_shows_mpi(trace->selection->filter, event->value.s));
}

/* A thread's context is read during its first mark, when a set has stored its value already. */
static gboolean was_shown_early(const CbTraceThread *thread, const CbTraceEvent *event)
{
    const Frame *old = thread->has_marked ? NULL : innermost(thread, event);
    if (!old || old->attribute != event->attribute)
        return FALSE;
    return cb_type_is_text(event->attribute->type)
               ? strcmp(old->value->value.s, event->value.s) == 0
               : old->bits == event->value.u;
}

static void begin(CbTraceThread *thread, const CbTraceEvent *event)
{
    /* The time before a set belongs to the old value, which therefore stays for the record. */
    const gboolean keeps_old = event->action == CB_TRACE_SET && !was_shown_early(thread, event);
    drop_from(thread, event, (uint64_t)event->level + keeps_old);
    if (!is_context(thread->trace, event))
        return;
    Frame frame;
    fill_frame(thread, &frame, event);
    const gboolean passes = passes_filter(&frame);
    frame.opens_branch = passes && frame.value && frame.value->opens_branch;
    thread->open_branches += frame.opens_branch;
    if (event->action != CB_TRACE_SHOW && passes && is_in_branch(thread))
        record(thread, event, &frame);
    else
        frame.has_begin = FALSE;
    if (thread->trace->validator && frame.is_begun)
        cb_validator_count(thread->trace->validator, event->attribute, 1);
    drop_from(thread, event, event->level);
    push(thread, &frame, event->on_stack);
}

static void end(CbTraceThread *thread, const CbTraceEvent *event)
{
    drop_from(thread, event, (uint64_t)event->level + 1);
    if (thread->trace->validator)
        cb_validator_count(thread->trace->validator, event->attribute, -1);
    Frame *frame = innermost(thread, event);
    if (!frame || frame->level != event->level)
        return;
    frame->covered = FALSE;
    if (passes_filter(frame) && is_in_branch(thread))
        record(thread, event, frame);
    drop_from(thread, event, event->level);
}

static void add_entry(CbTraceThread *thread, GArray *frames, const CbTraceEvent *event)
{
    Frame *last = event->level > 0 ? top_of(frames) : NULL;
    if (event->attribute->properties & CB_PROPERTY_HIDDEN || (!last && frames->len == MAX_TRIGGERS))
        return;
    Frame frame;
    cb_trace_fill_frame(thread->trace, &frame, event, last ? last->value : NULL);
    if (last)
        g_array_remove_index(frames, frames->len - 1);
    g_array_append_val(frames, frame);
}

static void take_snapshot(CbTraceThread *thread, const CbTraceEvent *event)
{
    gboolean is_wanted = TRUE;
    for (guint i = 0; i < thread->triggers->len; i++)
        is_wanted &= frame_at(thread->triggers, i)->attribute->is_subscribed;
    if (is_wanted && (!thread->trace->blocks || cb_trace_blocks_take(thread)))
        record(thread, event, NULL);
    g_array_set_size(thread->triggers, 0);
}

static void forget_process(CbTraceThread *thread)
{
    for (guint i = thread->beside->len; i-- > 0;) {
        const Frame *frame = frame_at(thread->beside, i);
        if (frame->attribute->is_of_process && !frame->on_stack) {
            thread->open_branches -= frame->opens_branch;
            g_array_remove_index(thread->beside, i);
        }
    }
}

static void forget_all(CbTraceThread *thread, const CbTraceEvent *event)
{
    g_array_set_size(thread->stack, 0);
    g_array_set_size(thread->beside, 0);
    g_array_set_size(thread->triggers, 0);
    thread->open_branches = 0;
    thread->setting = NULL;
    thread->has_marked = FALSE;
    thread->has_clock = event->clock_ns != 0;
    thread->clock_ns = event->clock_ns;
}

/* The library sets a nested attribute by an end and a begin. Gives whether this was one of those.
 */
static gboolean continue_set(CbTraceThread *thread, const CbTraceEvent *event)
{
    if (event->attribute != thread->setting || event->action > CB_TRACE_END)
        return FALSE;
    if (event->action != CB_TRACE_END) {
        CbTraceEvent set = *event;
        set.action = CB_TRACE_SET;
        thread->setting = NULL;
        begin(thread, &set);
    }
    return TRUE;
}

static void dispatch(CbTraceThread *thread, const CbTraceEvent *event)
{
    switch (event->action) {
    case CB_TRACE_BEGIN:
    case CB_TRACE_SET:
    case CB_TRACE_SHOW:
        begin(thread, event);
        break;
    case CB_TRACE_END:
        end(thread, event);
        break;
    case CB_TRACE_LEAVE:
        drop_from(thread, event, event->level);
        break;
    case CB_TRACE_TRIGGER:
        add_entry(thread, thread->triggers, event);
        break;
    case CB_TRACE_READING:
        add_entry(thread, thread->readings, event);
        break;
    case CB_TRACE_SNAPSHOT:
        take_snapshot(thread, event);
        break;
    case CB_TRACE_SAMPLE:
        record(thread, event, NULL);
        break;
    case CB_TRACE_WILL_SET:
        thread->setting = thread->trace->style ? event->attribute : NULL;
        break;
    case CB_TRACE_FORGET_ALL:
        forget_all(thread, event);
        break;
    case CB_TRACE_FORGET_PROCESS:
        forget_process(thread);
        break;
    }
}

static void add_event(CbTraceThread *thread, const CbTraceEvent *event)
{
    if (!thread->is_announced && event->offset_ns)
        cb_trace_announce(thread, event);
    if (!thread->setting || !continue_set(thread, event))
        dispatch(thread, event);
    thread->has_marked |= event->action <= CB_TRACE_END || event->action == CB_TRACE_SNAPSHOT;
    if (thread->readings->len > 0 && event->action != CB_TRACE_READING)
        g_array_set_size(thread->readings, 0);
    /* Short of a block's size, so that the next record seldom has to move it. */
    if (thread->trace->file.out->len >= CB_APPENDER_BLOCK_BYTES - CB_APPENDER_BLOCK_BYTES / 16)
        cb_trace_file_send(&thread->trace->file);
}

/* ---- Threads ---- */

static GArray *new_frames(void)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    g_array_set_clear_func(frames, cb_trace_clear_frame);
    return frames;
}

static CbTraceThread *new_thread(CbTrace *trace, const CbThread *thread)
{
    CbTraceThread *made = g_new(CbTraceThread, 1);
    *made = (CbTraceThread){.trace = trace,
                            .tid = thread->tid,
                            .is_master = thread->tid == thread->process->pid,
                            .is_announced = !trace->style,
                            .stack = new_frames(),
                            .beside = new_frames(),
                            .triggers = new_frames(),
                            .readings = new_frames()};
    cb_trace_identify(made, thread);
    g_hash_table_add(trace->threads, made);
    return made;
}

static void free_thread(CbTraceThread *thread)
{
    if (!thread)
        return;
    CbTrace *trace = thread->trace;
    if (trace->validator)
        cb_validator_add_thread(trace->validator, thread);
    if (trace->writing == thread)
        trace->writing = NULL;
    g_hash_table_remove(trace->threads, thread);
    g_array_unref(thread->stack);
    g_array_unref(thread->beside);
    g_array_unref(thread->triggers);
    g_array_unref(thread->readings);
    g_free(thread->identity);
    g_free(thread);
}

/* ---- The trace ---- */

CbTrace *cb_trace_open_for(const CbConfig *config, CbOutput *output, CbRanks *ranks, GError **error)
{
    g_autoptr(CbTrace) trace = g_new0(CbTrace, 1);
    CbTraceFile *file = &trace->file;
    const CbChannelSpec *spec = !config              ? NULL
                                : config->trace_spec ? config->trace_spec
                                                     : config->validator;
    trace->ranks = ranks;
    trace->threads = g_hash_table_new(NULL, NULL);
    if (!cb_trace_file_open(file, output, error) ||
        (spec && !(trace->selection = trace->style = cb_trace_style_new(spec, error))))
        return NULL;
    if (spec && cb_spec_has_service(spec, "alloc"))
        trace->blocks = cb_trace_blocks_new(spec);
    if (config && config->validator)
        trace->validator = cb_validator_new();
    cb_trace_declare(trace);
    return g_steal_pointer(&trace);
}

CbTrace *cb_trace_open(CbOutput *output, CbRanks *ranks, GError **error)
{
    return cb_trace_open_for(NULL, output, ranks, error);
}

gboolean cb_trace_select(CbTrace *trace, const CbConfig *config, GError **error)
{
    return !config || !config->trace_spec ||
           (trace->selection = cb_trace_style_new(config->trace_spec, error));
}

void cb_trace_write_directly(CbTrace *trace)
{
    cb_appender_finish(trace->file.appender);
}

void cb_trace_divert(CbTrace *trace, CbTraceLinesFunc *take, void *data)
{
    trace->file.take = take;
    trace->file.take_data = data;
}

uint64_t cb_trace_records(const CbTrace *trace)
{
    return trace->records;
}

void cb_trace_describe(CbTrace *trace, const CbProfile *profile)
{
    cb_trace_file_describe(&trace->file, profile);
    trace->writing = NULL;
}

gboolean cb_trace_flush(CbTrace *trace, GError **error)
{
    return cb_trace_file_flush(&trace->file, error);
}

gboolean cb_trace_finish(CbTrace *trace, const CbProfile *profile, GError **error)
{
    CbOutput *output = trace->file.output;
    g_autoptr(GError) failure = NULL;
    const gboolean whole = cb_trace_file_finish(&trace->file, profile,
                                                trace->style ? trace->style->spec : NULL, &failure);
    trace->writing = NULL;
    if (!whole || !cb_output_is_overwritten(output))
        return cb_output_publish(output, error) &&
               (whole || cb_fail(error, "%s", failure->message));
    g_autoptr(CbProfile) totals = cb_profile_new();
    cb_profile_append(totals, profile);
    cb_profile_health(totals)->losses[CB_LOSS_TRACE_FILE] += trace->records;
    return cb_output_write_profile(output, totals, error);
}

GStrv cb_trace_validate(CbTrace *trace, const CbProfile *profile)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, trace->threads);
    for (gpointer thread; g_hash_table_iter_next(&iterator, &thread, NULL);)
        cb_validator_add_thread(trace->validator, thread);
    return cb_validator_errors(trace->validator, profile);
}

void cb_trace_free(CbTrace *trace)
{
    if (!trace)
        return;
    cb_trace_file_clear(&trace->file);
    g_clear_pointer(&trace->values, g_hash_table_unref);
    g_clear_pointer(&trace->attributes, g_hash_table_unref);
    g_clear_pointer(&trace->validator, cb_validator_free);
    g_clear_pointer(&trace->blocks, cb_trace_blocks_free);
    g_hash_table_unref(trace->threads);
    cb_trace_style_free(trace->selection);
    g_free(trace);
}

static gboolean keeps_types(const CbTrace *trace)
{
    return trace->style != NULL;
}

const CbTraceSink cb_trace_sink = {cb_trace_intern_attribute,
                                   cb_trace_intern_declared,
                                   keeps_types,
                                   new_thread,
                                   free_thread,
                                   add_event};
