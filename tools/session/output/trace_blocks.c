#include "tools/session/output/trace_blocks.h"

#define NUMBER (CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE)

typedef struct {
    uint64_t start, bytes, element_bytes, uid;
    char label[];
} Block;

struct CbTraceBlocks {
    GTree *tree; /* Block, by its start */
    uint64_t uids, active_bytes, peak_bytes;
    uint64_t shown_bytes; /* a call's own record has the total from before it */
    gboolean records_calls, resolves, records_active, records_peak;
};

static int compare_starts(gconstpointer left, gconstpointer right, gpointer unused)
{
    (void)unused;
    const uint64_t a = ((const Block *)left)->start, b = ((const Block *)right)->start;
    return (a > b) - (a < b);
}

static int locate(gconstpointer key, gconstpointer address)
{
    const Block *block = key;
    const uint64_t at = *(const uint64_t *)address;
    return at < block->start ? -1 : at - block->start >= block->bytes;
}

CbTraceBlocks *cb_trace_blocks_new(const CbChannelSpec *spec)
{
    CbTraceBlocks *blocks = g_new(CbTraceBlocks, 1);
    *blocks = (CbTraceBlocks){
        .tree = g_tree_new_full(compare_starts, NULL, g_free, NULL),
        .records_calls = cb_spec_flag(spec, "CALI_ALLOC_TRACK_ALLOCATIONS", TRUE),
        .resolves = cb_spec_flag(spec, "CALI_ALLOC_RESOLVE_ADDRESSES", FALSE),
        .records_active = cb_spec_flag(spec, "CALI_ALLOC_RECORD_ACTIVE_MEM", FALSE),
        .records_peak = cb_spec_flag(spec, "CALI_ALLOC_RECORD_HIGHWATERMARK", FALSE),
    };
    return blocks;
}

void cb_trace_blocks_free(CbTraceBlocks *blocks)
{
    g_tree_unref(blocks->tree);
    g_free(blocks);
}

static const Frame *find(const GArray *triggers, const char *name, gboolean is_text)
{
    for (guint i = 0; i < triggers->len; i++) {
        const CbTraceAttribute *attribute = frame_at(triggers, i)->attribute;
        if (strcmp(attribute->name, name) == 0 && cb_type_is_text(attribute->type) == is_text)
            return frame_at(triggers, i);
    }
    return NULL;
}

static uint64_t number_in(const GArray *triggers, const char *name)
{
    const Frame *frame = find(triggers, name, FALSE);
    return frame ? frame->bits : 0;
}

static void add(CbTrace *trace, GArray *frames, const char *name, CbType type, uint32_t properties,
                CbValue value)
{
    const CbTraceEvent event = {
        .attribute = cb_trace_intern_attribute(trace, name, type, properties), .value = value};
    Frame frame;
    cb_trace_fill_frame(trace, &frame, &event, NULL);
    g_array_append_val(frames, frame);
}

static void describe(CbTraceThread *thread, const Block *block, gboolean is_freed)
{
    CbTrace *trace = thread->trace;
    GArray *triggers = g_array_set_size(thread->triggers, 0);
    add(trace, triggers, "alloc.total_size", CB_TYPE_INT, NUMBER | CB_PROPERTY_AGGREGATABLE,
        (CbValue){.u = is_freed ? -block->bytes : block->bytes});
    add(trace, triggers, "alloc.uid", CB_TYPE_UINT, NUMBER, (CbValue){.u = block->uid});
    add(trace, triggers, "alloc.address", CB_TYPE_ADDR, NUMBER, (CbValue){.u = block->start});
    add(trace, triggers, is_freed ? "mem.free" : "mem.alloc", CB_TYPE_STRING, CB_PROPERTIES_QUIET,
        (CbValue){.s = block->label});
}

static void forget(CbTraceBlocks *blocks, const Block *block)
{
    blocks->active_bytes -= block->bytes;
    g_tree_remove(blocks->tree, block);
}

static void track(CbTraceThread *thread, const Block *old, const char *label)
{
    CbTraceBlocks *blocks = thread->trace->blocks;
    const size_t size = strlen(label) + 1;
    Block *block = g_malloc(sizeof *block + size);
    *block = (Block){number_in(thread->triggers, "alloc.address"),
                     number_in(thread->triggers, "alloc.total_size"),
                     MAX(number_in(thread->triggers, "alloc.elem_size"), 1), ++blocks->uids};
    memcpy(block->label, label, size);
    if (old)
        forget(blocks, old);
    g_tree_insert(blocks->tree, block, block);
    blocks->active_bytes += block->bytes;
    describe(thread, block, FALSE);
}

static void resolve(CbTraceThread *thread, const char *name, uint64_t address)
{
    CbTrace *trace = thread->trace;
    const Block *block = g_tree_search(trace->blocks->tree, locate, &address);
    if (!block)
        return;
    g_autofree char *uid = g_strconcat("alloc.uid#", name, NULL);
    g_autofree char *index = g_strconcat("alloc.index#", name, NULL);
    g_autofree char *label = g_strconcat("alloc.label#", name, NULL);
    add(trace, thread->readings, uid, CB_TYPE_UINT, NUMBER, (CbValue){.u = block->uid});
    add(trace, thread->readings, index, CB_TYPE_UINT, NUMBER,
        (CbValue){.u = (address - block->start) / block->element_bytes});
    add(trace, thread->readings, label, CB_TYPE_STRING, CB_PROPERTIES_QUIET,
        (CbValue){.s = block->label});
}

static void catch_up(CbTraceBlocks *blocks)
{
    blocks->shown_bytes = blocks->active_bytes;
    blocks->peak_bytes = MAX(blocks->peak_bytes, blocks->active_bytes);
}

gboolean cb_trace_blocks_take(CbTraceThread *thread)
{
    CbTraceBlocks *blocks = thread->trace->blocks;
    const GArray *triggers = thread->triggers;
    catch_up(blocks);
    const Frame *label = find(triggers, "mem.alloc", TRUE);
    const Block key = {.start = number_in(triggers, "alloc.address")};
    const Block *old = g_tree_lookup(blocks->tree, &key);
    if (label) {
        track(thread, old, label->value->value.s);
        return blocks->records_calls;
    }
    if (find(triggers, "mem.free", FALSE)) {
        if (!old)
            return FALSE;
        describe(thread, old, TRUE);
        forget(blocks, old);
        return blocks->records_calls;
    }
    for (guint i = 0; blocks->resolves && i < triggers->len; i++)
        if (frame_at(triggers, i)->attribute->is_memory_address)
            resolve(thread, frame_at(triggers, i)->attribute->name, frame_at(triggers, i)->bits);
    return TRUE;
}

void cb_trace_blocks_measure(CbTraceThread *thread)
{
    CbTrace *trace = thread->trace;
    CbTraceBlocks *blocks = trace->blocks;
    if (!blocks->records_calls)
        catch_up(blocks);
    if (blocks->records_active)
        add(trace, thread->readings, "mem.active", CB_TYPE_UINT, NUMBER,
            (CbValue){.u = blocks->shown_bytes});
    if (blocks->records_peak)
        add(trace, thread->readings, "alloc.region.highwatermark", CB_TYPE_UINT,
            CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS | CB_PROPERTY_AS_VALUE |
                CB_PROPERTY_AGGREGATABLE,
            (CbValue){.u = blocks->peak_bytes});
    blocks->peak_bytes = blocks->shown_bytes;
    catch_up(blocks);
}
