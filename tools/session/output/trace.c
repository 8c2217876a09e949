#include "tools/session/output/trace.h"

#include "loader/base/error.h"
#include "tools/session/output/trace_records.h"

#define SCOPE_MASK 60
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

static void pop_beside(CbTraceThread *thread, const CbTraceAttribute *attribute)
{
    Frame *frame = innermost_beside(thread, attribute);
    if (!frame)
        return;
    g_array_remove_index(thread->beside, (guint)(frame - frame_at(thread->beside, 0)));
    frame = innermost_beside(thread, attribute);
    if (frame)
        frame->covered = FALSE;
}

static void drop_from(CbTraceThread *thread, const CbTraceEvent *event, uint64_t level)
{
    for (const Frame *frame; (frame = innermost(thread, event)) && frame->level >= level;) {
        if (!event->on_stack || frame->attribute->immediate)
            pop_beside(thread, frame->attribute);
        if (event->on_stack)
            g_array_remove_index(thread->stack, thread->stack->len - 1);
    }
}

static void push(CbTraceThread *thread, const Frame *frame, gboolean on_stack)
{
    if (on_stack) {
        g_array_append_vals(thread->stack, frame, 1);
        if (!frame->attribute->immediate)
            return;
        if (frame->value)
            g_rc_box_acquire(frame->value);
    }
    Frame *below = innermost_beside(thread, frame->attribute);
    if (below)
        below->covered = TRUE;
    g_array_append_vals(thread->beside, frame, 1);
}

/* The node that a new value at the event's level goes below. */
static const Value *parent_for(const CbTraceThread *thread, const CbTraceEvent *event)
{
    const GArray *frames = event->on_stack ? thread->stack : thread->beside;
    for (guint i = frames->len; i-- > 0;) {
        const Frame *frame = frame_at(frames, i);
        if (frame->level < event->level &&
            (event->on_stack || frame->attribute == event->attribute))
            return frame->path;
    }
    return NULL;
}

static void begin(CbTraceThread *thread, const CbTraceEvent *event)
{
    /* The time before a set belongs to the old value, which therefore stays for the record. */
    drop_from(thread, event, (uint64_t)event->level + (event->action == CB_TRACE_SET));
    if (event->attribute->properties & CB_PROPERTY_HIDDEN)
        return;
    Frame frame;
    cb_trace_fill_frame(thread->trace, &frame, event, parent_for(thread, event));
    if (event->action != CB_TRACE_SHOW)
        cb_trace_write_record(thread, event, &frame);
    drop_from(thread, event, event->level);
    push(thread, &frame, event->on_stack);
}

static void end(CbTraceThread *thread, const CbTraceEvent *event)
{
    drop_from(thread, event, (uint64_t)event->level + 1);
    const Frame *frame = innermost(thread, event);
    if (frame && frame->level == event->level) {
        cb_trace_write_record(thread, event, frame);
        drop_from(thread, event, event->level);
    }
}

static void add_trigger(CbTraceThread *thread, const CbTraceEvent *event)
{
    if (event->attribute->properties & CB_PROPERTY_HIDDEN || thread->triggers->len == MAX_TRIGGERS)
        return;
    Frame frame;
    cb_trace_fill_frame(thread->trace, &frame, event, NULL);
    g_array_append_val(thread->triggers, frame);
}

static void forget_process(CbTraceThread *thread)
{
    for (guint i = thread->beside->len; i-- > 0;)
        if ((frame_at(thread->beside, i)->attribute->properties & SCOPE_MASK) ==
            CB_PROPERTY_PROCESS_SCOPE)
            g_array_remove_index(thread->beside, i);
}

static void add_event(CbTraceThread *thread, const CbTraceEvent *event)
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
        add_trigger(thread, event);
        break;
    case CB_TRACE_SNAPSHOT:
        cb_trace_write_record(thread, event, NULL);
        g_array_set_size(thread->triggers, 0);
        break;
    case CB_TRACE_FORGET_ALL:
        g_array_set_size(thread->stack, 0);
        g_array_set_size(thread->beside, 0);
        g_array_set_size(thread->triggers, 0);
        thread->has_clock = event->clock_ns != 0;
        thread->clock_ns = event->clock_ns;
        break;
    case CB_TRACE_FORGET_PROCESS:
        forget_process(thread);
        break;
    }
    /* Short of a block's size, so that the next record seldom has to move it. */
    if (thread->trace->file.out->len >= CB_APPENDER_BLOCK_BYTES - CB_APPENDER_BLOCK_BYTES / 16)
        cb_trace_file_send(&thread->trace->file);
}

static void chain(CbTrace *trace, uint64_t *node, CbField field, CbValue value)
{
    const CbFieldInfo *info = &cb_fields[field];
    if (info->type == CB_TYPE_STRING && !value.s)
        return;
    if (!trace->identity[field])
        trace->identity[field] =
            cb_trace_file_attribute(&trace->file, info->name, info->type, info->properties);
    *node = cb_trace_file_node(&trace->file, *node, trace->identity[field], info->type, value);
}

static GArray *new_frames(void)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    g_array_set_clear_func(frames, cb_trace_clear_frame);
    return frames;
}

static CbTraceThread *new_thread(CbTrace *trace, const CbThread *thread)
{
    const CbProcess *process = thread->process;
    CbRank rank = {.known = process->has_rank, .rank = process->rank};
    if (!rank.known && trace->ranks)
        rank = cb_ranks_get(trace->ranks, process->pid);

    uint64_t node = CB_NO_NODE;
    chain(trace, &node, CB_FIELD_PROGRAM, (CbValue){.s = process->program});
    if (rank.known)
        chain(trace, &node, CB_FIELD_RANK, (CbValue){.i = rank.rank});
    chain(trace, &node, CB_FIELD_PID, (CbValue){.i = process->pid});
    chain(trace, &node, CB_FIELD_THREAD_NAME, (CbValue){.s = thread->name});
    chain(trace, &node, CB_FIELD_TID, (CbValue){.i = thread->tid});
    /* Caliper's tools tell threads apart by this one. */
    node = cb_trace_file_node(&trace->file, node, trace->pthread_id, CB_TYPE_UINT,
                              (CbValue){.i = thread->tid});

    CbTraceThread *made = g_new(CbTraceThread, 1);
    *made =
        (CbTraceThread){trace, id_word(node), new_frames(), new_frames(), new_frames(), FALSE, 0};
    return made;
}

static void free_thread(CbTraceThread *thread)
{
    if (!thread)
        return;
    g_array_unref(thread->stack);
    g_array_unref(thread->beside);
    g_array_unref(thread->triggers);
    g_free(thread);
}

/* ---- The trace ---- */

CbTrace *cb_trace_open(CbOutput *output, CbRanks *ranks, GError **error)
{
    g_autoptr(CbTrace) trace = g_new0(CbTrace, 1);
    CbTraceFile *file = &trace->file;
    trace->ranks = ranks;
    if (!cb_trace_file_open(file, output, error))
        return NULL;

    cb_trace_declare(trace);
    return g_steal_pointer(&trace);
}

void cb_trace_write_directly(CbTrace *trace)
{
    cb_appender_finish(trace->file.appender);
}

uint64_t cb_trace_records(const CbTrace *trace)
{
    return trace->records;
}

void cb_trace_describe(CbTrace *trace, const CbProfile *profile)
{
    cb_trace_file_describe(&trace->file, profile);
}

gboolean cb_trace_flush(CbTrace *trace, GError **error)
{
    return cb_trace_file_flush(&trace->file, error);
}

gboolean cb_trace_finish(CbTrace *trace, const CbProfile *profile, GError **error)
{
    CbOutput *output = trace->file.output;
    g_autoptr(GError) failure = NULL;
    const gboolean whole = cb_trace_file_finish(&trace->file, profile, &failure);
    if (!whole || !cb_output_is_overwritten(output))
        return cb_output_publish(output, error) &&
               (whole || cb_fail(error, "%s", failure->message));
    g_autoptr(CbProfile) totals = cb_profile_new();
    cb_profile_append(totals, profile);
    cb_profile_health(totals)->losses[CB_LOSS_TRACE_FILE] += trace->records;
    return cb_output_write_profile(output, totals, error);
}

void cb_trace_free(CbTrace *trace)
{
    if (!trace)
        return;
    cb_trace_file_clear(&trace->file);
    g_clear_pointer(&trace->values, g_hash_table_unref);
    g_clear_pointer(&trace->attributes, g_hash_table_unref);
    g_free(trace);
}

const CbTraceSink cb_trace_sink = {cb_trace_intern_attribute, new_thread, free_thread, add_event};
