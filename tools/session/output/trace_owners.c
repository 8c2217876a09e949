#include "tools/session/output/trace_owners.h"

#include <caliper/caliper-config.h>
#include <caliper/common/cali_types.h>

/* What Caliper's own attributes add to each of a thread's records. */
static uint64_t add_context(CbTraceThread *thread, gboolean with_id)
{
    enum {
        OF_RUN = CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS,
        OF_THREAD = CALI_ATTR_SCOPE_THREAD | CALI_ATTR_UNALIGNED
    };
    CbTrace *trace = thread->trace;
    uint64_t node = cb_trace_add_node(trace, CB_NO_NODE, "cali.caliper.version", CB_TYPE_STRING,
                                      OF_RUN, (CbValue){.s = CALIPER_VERSION});
    if ((thread->world_size = trace->world_size) && trace->style->has_rank)
        node = cb_trace_add_node(trace, node, "mpi.world.size", CB_TYPE_INT, OF_RUN,
                                 (CbValue){.u = trace->world_size});
    if (trace->style->has_threads)
        node =
            cb_trace_add_node(trace, node, "pthread.is_master", CB_TYPE_BOOL,
                              OF_THREAD | CALI_ATTR_SKIP_EVENTS, (CbValue){.u = thread->is_master});
    if (trace->style->has_threads && with_id)
        node = cb_trace_add_node(trace, node, "pthread.id", CB_TYPE_UINT, OF_THREAD,
                                 (CbValue){.i = thread->tid});
    return node;
}

void cb_trace_renew_context(CbTraceThread *thread)
{
    thread->word = id_word(add_context(thread, TRUE));
}

void cb_trace_announce(CbTraceThread *thread, const CbTraceEvent *first)
{
    CbTrace *trace = thread->trace;
    thread->is_announced = TRUE;
    if (!trace->style->has_threads || thread->is_master)
        return;
    const CbTraceEvent event = {
        CB_TRACE_SET,
        cb_trace_intern_attribute(trace, "pthread.id", CB_TYPE_UINT,
                                  CALI_ATTR_SCOPE_THREAD | CALI_ATTR_UNALIGNED),
        {.i = thread->tid},
        .offset_ns = first->offset_ns,
        .clock_ns = first->clock_ns};
    if (!event.attribute->has_events || cb_region_filter_has_branches(trace->style->filter))
        return;
    Frame frame;
    cb_trace_fill_frame(trace, &frame, &event, NULL);
    const Word word = thread->word;
    thread->word = id_word(add_context(thread, FALSE));
    cb_trace_write_record(thread, &event, &frame);
    thread->word = word;
    cb_trace_clear_frame(&frame);
}

/* With a style, it is of hidden attributes that no record refers to (CB_TRACE_OWNER_PREFIX). */
static void chain(CbTrace *trace, uint64_t *node, CbField field, CbValue value)
{
    const CbFieldInfo *info = &cb_fields[field];
    g_autofree char *name =
        g_strconcat(trace->style ? CB_TRACE_OWNER_PREFIX : "", info->name, NULL);
    if (info->type != CB_TYPE_STRING || value.s)
        *node = cb_trace_add_node(trace, *node, name, info->type,
                                  trace->style ? CB_PROPERTIES_HIDDEN : info->properties, value);
}

void cb_trace_identify(CbTraceThread *made, const CbThread *thread)
{
    CbTrace *trace = made->trace;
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
    if (!trace->style) {
        /* Caliper's tools tell threads apart by this one. */
        made->word = id_word(cb_trace_add_node(trace, node, "pthread.id", CB_TYPE_UINT,
                                               CB_PROPERTIES_QUIET, (CbValue){.i = thread->tid}));
        return;
    }
    const GString *out = trace->file.out;
    made->identity = g_strdup((const char *)memrchr(out->str, '\n', out->len - 1) + 1);
    trace->writing = made;
    if (rank.known && !trace->rank.known) {
        trace->rank = rank;
        trace->world_size = (uint64_t)rank.size;
    }
    cb_trace_renew_context(made);
}
