/* The text of a trace's records. */
#include "tools/cali/trace_parts.h"

void cb_trace_declare_columns(CbTrace *trace)
{
    enum {
        VALUE = CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE,
        SUM = VALUE | CB_PROPERTY_AGGREGATABLE
    };
    static const struct {
        const char *name, *unit;
        CbType type;
        uint32_t properties;
    } columns[N_COLUMNS] = {
        [COLUMN_OFFSET] = {"time.offset.ns", "nsec", CB_TYPE_UINT, VALUE},
        [COLUMN_DURATION] = {"time.duration.ns", "nsec", CB_TYPE_UINT, SUM},
        [COLUMN_COUNT] = {"region.count", NULL, CB_TYPE_UINT, SUM},
        [COLUMN_INCLUSIVE] = {"time.inclusive.duration.ns", "nsec", CB_TYPE_UINT, SUM},
        [COLUMN_INCLUSIVE_US] = {"time.inclusive.duration", "usec", CB_TYPE_DOUBLE, SUM},
    };
    CbTraceFile *file = &trace->file;
    uint64_t unit = cb_trace_file_attribute(file, "time.unit", CB_TYPE_STRING, CB_PROPERTIES_QUIET);
    for (Column c = 0; c < N_COLUMNS; c++) {
        uint64_t metadata = columns[c].type;
        if (columns[c].unit)
            metadata = cb_trace_file_node(file, metadata, unit, CB_TYPE_STRING,
                                          (CbValue){.s = columns[c].unit});
        trace->columns[c] = id_word(
            cb_trace_file_attribute(file, columns[c].name, metadata, columns[c].properties));
    }
}

static inline size_t bytes_for(const Frame *frame)
{
    return 2 * sizeof(Word) +
           (frame->value && frame->value->escaped ? strlen(frame->value->escaped) : 0);
}

static inline char *put_value(char *at, const Frame *frame)
{
    return frame->value ? stpcpy(at, frame->value->escaped) : put_word(at, &frame->number);
}

typedef enum {
    PART_REFS,
    PART_ATTRIBUTES,
    PART_DATA,
} Part;

static inline char *put_frames(char *at, const GArray *frames, Part part)
{
    for (guint i = 0; frames && i < frames->len; i++) {
        const Frame *frame = frame_at(frames, i);
        if (frame->covered || frame->attribute->immediate == (part == PART_REFS))
            continue;
        if (part == PART_DATA)
            at = put_value(at, frame);
        else
            at = put_word(at, part == PART_REFS ? &frame->value->word : &frame->attribute->word);
    }
    return at;
}

static const Word *event_node(CbTrace *trace, Value *value, CbTraceAction action)
{
    const CbTraceAttribute *attribute = value->attribute;
    if (value->event_words[action].length == 0)
        value->event_words[action] = id_word(cb_trace_file_node(
            &trace->file, CB_NO_NODE, attribute->event_ids[action], attribute->type, value->value));
    return &value->event_words[action];
}

static char *put_inclusive(char *at, uint64_t inclusive_ns)
{
    at = put_number(at, inclusive_ns);
    at = put_number(at, inclusive_ns / 1000);
    char *end = put_uint(at, 1000 + inclusive_ns % 1000);
    *at = '.';
    return end;
}

void cb_trace_write_record(CbTraceThread *thread, const CbTraceEvent *event, const Frame *subject)
{
    CbTrace *trace = thread->trace;
    if (subject && subject->attribute->properties & CB_PROPERTY_SKIP_EVENTS)
        return;
    const gboolean immediate = subject && subject->attribute->immediate;
    const gboolean is_end = subject && event->action == CB_TRACE_END;
    const gboolean has_inclusive = is_end && subject->has_begin;
    const Word *node =
        subject && !immediate ? event_node(trace, subject->value, event->action) : NULL;
    const GArray *triggers = subject ? NULL : thread->triggers;

    size_t room = sizeof(Word) * (2 * N_COLUMNS + 8) + (subject ? bytes_for(subject) : 0);
    for (guint i = 0; i < thread->beside->len; i++)
        room += bytes_for(frame_at(thread->beside, i));
    for (guint i = 0; triggers && i < triggers->len; i++)
        room += bytes_for(frame_at(triggers, i));
    GString *out = trace->file.out;
    const size_t start = out->len;
    trace->records++;
    char *at = stpcpy(g_string_set_size(out, start + room)->str + start, "__rec=ctx,ref");

    const Frame *top = top_of(thread->stack);
    if (top && top->path)
        at = put_word(at, &top->path->word);
    at = put_frames(put_frames(at, thread->beside, PART_REFS), triggers, PART_REFS);
    if (node)
        at = put_word(at, node);
    at = stpcpy(put_word(at, &thread->word), ",attr");

    at = put_frames(put_frames(at, triggers, PART_ATTRIBUTES), thread->beside, PART_ATTRIBUTES);
    if (immediate)
        at = put_word(at, &subject->attribute->event_words[event->action]);
    const gboolean present[N_COLUMNS] = {TRUE, thread->has_clock, is_end, has_inclusive,
                                         has_inclusive};
    for (Column column = 0; column < N_COLUMNS; column++)
        if (present[column])
            at = put_word(at, &trace->columns[column]);

    at =
        put_frames(put_frames(stpcpy(at, ",data"), triggers, PART_DATA), thread->beside, PART_DATA);
    if (immediate)
        at = put_value(at, subject);
    at = put_number(at, event->offset_ns);
    const uint64_t now_ns = MAX(event->clock_ns, thread->has_clock ? thread->clock_ns : 0);
    if (thread->has_clock)
        at = put_number(at, now_ns - thread->clock_ns);
    if (is_end)
        at = stpcpy(at, "=1");
    if (has_inclusive)
        at = put_inclusive(at, now_ns - MIN(subject->begin_ns, now_ns));
    *at++ = '\n';
    g_string_truncate(out, (size_t)(at - out->str));
    thread->has_clock = TRUE;
    thread->clock_ns = now_ns;
}
