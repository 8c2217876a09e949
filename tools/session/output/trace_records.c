#include "tools/session/output/trace_records.h"

#include "tools/cali/writer.h"

/* ---- Records ---- */

static void declare_columns(CbTrace *trace)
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

/* ---- Attributes and values, and the nodes that stand for them ---- */

/* Past this, the values that have nodes are forgotten, and get new ones if they come again. */
#define CACHE_BYTES (8 << 20)

static const char *const event_names[N_EVENTS] = {
    [CB_TRACE_BEGIN] = "begin", [CB_TRACE_SET] = "set", [CB_TRACE_END] = "end"};

static gboolean is_built_in(const char *name, const CbTraceAttribute *attribute)
{
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++)
        if (strcmp(name, cb_kind_name(kind)) == 0)
            return attribute->type == CB_TYPE_STRING && attribute->properties & CB_PROPERTY_NESTED;
    return FALSE;
}

static void declare(CbTrace *trace, CbTraceAttribute *attribute, const char *name)
{
    CbTraceFile *file = &trace->file;
    uint32_t properties = attribute->properties & ~(CB_PROPERTY_AS_VALUE | CB_PROPERTY_GLOBAL);
    properties |= attribute->immediate ? CB_PROPERTY_AS_VALUE : 0;
    uint64_t metadata = attribute->type;
    if (g_str_has_prefix(name, "iteration#"))
        metadata = cb_trace_file_node(file, metadata, trace->iteration_class, CB_TYPE_BOOL,
                                      (CbValue){.u = 1});
    if (!is_built_in(name, attribute)) {
        CbUse use = properties & CB_PROPERTY_NESTED ? CB_USE_PATH : CB_USE_GROUP;
        metadata = cb_trace_file_node(file, metadata, trace->use_markers[use], CB_TYPE_STRING,
                                      (CbValue){.s = name});
        name = cb_names_claim(file->names, name, use, attribute->type);
    }
    attribute->id = cb_trace_file_attribute(file, name, metadata, properties);
    attribute->word = id_word(attribute->id);

    for (int e = 0; e < N_EVENTS && !(properties & CB_PROPERTY_SKIP_EVENTS); e++) {
        g_autofree char *event = g_strconcat("event.", event_names[e], "#", name, NULL);
        metadata = cb_trace_file_node(file, attribute->type, trace->event_markers[e], CB_TYPE_UINT,
                                      (CbValue){.u = attribute->id});
        attribute->event_ids[e] = cb_trace_file_attribute(
            file, event, metadata, (properties & ~CB_PROPERTY_NESTED) | CB_PROPERTY_SKIP_EVENTS);
        attribute->event_words[e] = id_word(attribute->event_ids[e]);
    }
}

const CbTraceAttribute *cb_trace_intern_attribute(CbTrace *trace, const char *name, CbType type,
                                                  uint32_t properties)
{
    g_autofree char *key = g_strdup_printf("%d %u %s", type, properties, name);
    CbTraceAttribute *attribute = g_hash_table_lookup(trace->attributes, key);
    if (attribute)
        return attribute;
    attribute = g_new0(CbTraceAttribute, 1);
    attribute->type = type;
    attribute->properties = properties;
    /* A path is made of nodes. Elsewhere a number needs none, so that it may always be new. */
    attribute->immediate = !(properties & CB_PROPERTY_NESTED) &&
                           (!cb_type_is_text(type) || properties & CB_PROPERTY_AS_VALUE);
    if (!(properties & CB_PROPERTY_HIDDEN))
        declare(trace, attribute, name);
    g_hash_table_insert(trace->attributes, g_steal_pointer(&key), attribute);
    return attribute;
}

static guint hash_value(gconstpointer key)
{
    const Value *value = key;
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t own =
        cb_type_is_text(value->attribute->type) ? g_str_hash(value->value.s) : value->value.u;
    return (guint)(((value->parent * odd + value->attribute->id) * odd + (own ^ own >> 32)) * odd >>
                   32);
}

static gboolean equal_values(gconstpointer left, gconstpointer right)
{
    const Value *a = left;
    const Value *b = right;
    if (a->parent != b->parent || a->attribute != b->attribute)
        return FALSE;
    return cb_type_is_text(a->attribute->type) ? strcmp(a->value.s, b->value.s) == 0
                                               : a->value.u == b->value.u;
}

static void clear_value(gpointer data)
{
    g_free(((Value *)data)->escaped);
}

static void release_value(gpointer value)
{
    g_rc_box_release_full(value, clear_value);
}

static Value *add_value(CbTrace *trace, const Value *key)
{
    const CbTraceAttribute *attribute = key->attribute;
    size_t text_size = cb_type_is_text(attribute->type) ? strlen(key->value.s) + 1 : 0;
    if (trace->cached_bytes > CACHE_BYTES) {
        g_hash_table_remove_all(trace->values);
        trace->cached_bytes = 0;
    }
    trace->cached_bytes += sizeof *key + 2 * text_size;

    Value *value = g_rc_box_alloc(sizeof *key + text_size);
    *value = (Value){.parent = key->parent, .attribute = attribute, .value = key->value};
    if (text_size > 0)
        value->value.s = memcpy(value + 1, key->value.s, text_size);
    if (attribute->immediate) {
        GString *escaped = g_string_new("=");
        cb_writer_append_value(escaped, attribute->type, value->value);
        value->escaped = g_string_free(escaped, FALSE);
    } else {
        value->id = cb_trace_file_node(&trace->file, key->parent, attribute->id, attribute->type,
                                       value->value);
        value->word = id_word(value->id);
    }
    g_hash_table_add(trace->values, value);
    return value;
}

void cb_trace_fill_frame(CbTrace *trace, Frame *frame, const CbTraceEvent *event,
                         const Value *parent)
{
    const CbTraceAttribute *attribute = event->attribute;
    *frame = (Frame){
        .attribute = attribute,
        .path = parent,
        .level = event->level,
        .has_begin = event->action != CB_TRACE_SHOW,
        .begin_ns = event->clock_ns,
    };
    if (attribute->immediate && !cb_type_is_text(attribute->type)) {
        frame->number = make_word(attribute->type, event->value);
        return;
    }
    Value key; /* the rest is large, and never read */
    key.parent = parent && !attribute->immediate ? parent->id : CB_NO_NODE;
    key.attribute = attribute;
    key.value = event->value;
    Value *value = g_hash_table_lookup(trace->values, &key);
    frame->value = g_rc_box_acquire(value ? value : add_value(trace, &key));
    if (!attribute->immediate)
        frame->path = frame->value;
}

void cb_trace_clear_frame(gpointer data)
{
    Frame *frame = data;
    if (frame->value)
        release_value(frame->value);
}

void cb_trace_declare(CbTrace *trace)
{
    CbTraceFile *file = &trace->file;
    declare_columns(trace);
    trace->pthread_id =
        cb_trace_file_attribute(file, "pthread.id", CB_TYPE_UINT, CB_PROPERTIES_QUIET);
    trace->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    trace->values = g_hash_table_new_full(hash_value, equal_values, release_value, NULL);
    trace->iteration_class =
        cb_trace_file_attribute(file, "class.iteration", CB_TYPE_BOOL, CB_PROPERTIES_QUIET);
    for (int e = 0; e < N_EVENTS; e++) {
        g_autofree char *name = g_strconcat("cali.event.", event_names[e], NULL);
        trace->event_markers[e] =
            cb_trace_file_attribute(file, name, CB_TYPE_UINT, CB_PROPERTIES_HIDDEN);
    }
    for (CbUse use = CB_USE_PATH; use <= CB_USE_GROUP; use++)
        trace->use_markers[use] =
            cb_trace_file_attribute(file, cb_use_marker(use), CB_TYPE_STRING, CB_PROPERTIES_HIDDEN);
}
