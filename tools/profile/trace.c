#include "tools/profile/trace.h"

#include "tools/profile/schema.h"
#include "tools/profile/trace_file.h"
#include "tools/profile/writer.h"

#include <string.h>

/* Past this, the values that have nodes are forgotten, and get new ones if they come again. */
#define CACHE_BYTES (8 << 20)
#define SCOPE_MASK 60
#define N_EVENTS (CB_TRACE_END + 1)
#define MAX_TRIGGERS 256

/* Text that many records repeat: "=" and a number. It is copied whole, which needs no loop. */
typedef struct {
    char text[31];
    uint8_t length;
} Word;

struct CbTraceAttribute {
    CbType type;
    uint32_t properties;
    gboolean immediate;
    uint64_t id;
    uint64_t event_ids[N_EVENTS];
    Word word;
    Word event_words[N_EVENTS];
};

/* A value that is not an immediate number. Counted: the cache and the threads hold references. */
typedef struct {
    uint64_t parent;
    const CbTraceAttribute *attribute;
    CbValue value;
    uint64_t id;
    Word word;
    Word event_words[N_EVENTS]; /* empty until the event's node is written */
    char *escaped;              /* with its "=", for an immediate string */
} Value;

typedef struct {
    const CbTraceAttribute *attribute;
    Value *value; /* NULL for an immediate number, which is in `number` */
    Word number;
    const Value *path; /* on the stack: the innermost node at or below this level */
    uint32_t level;
    gboolean covered; /* by a later value of its attribute */
    gboolean has_begin;
    uint64_t begin_ns;
} Frame;

typedef enum {
    COLUMN_OFFSET,
    COLUMN_DURATION,
    COLUMN_COUNT,
    COLUMN_INCLUSIVE,
    COLUMN_INCLUSIVE_US,
    N_COLUMNS
} Column;

struct CbTrace {
    CbTraceFile file;
    CbRanks *ranks;
    GHashTable *attributes;
    GHashTable *values;
    size_t cached_bytes;
    uint64_t records;
    Word columns[N_COLUMNS];
    uint64_t identity[CB_FIELD_THREAD_INDEX]; /* by field; 0 until it is declared */
    uint64_t pthread_id;
    uint64_t event_markers[N_EVENTS];
    uint64_t use_markers[CB_USE_GROUP + 1];
    uint64_t iteration_class;
};

struct CbTraceThread {
    CbTrace *trace;
    Word word;
    GArray *stack;    /* Frame */
    GArray *beside;   /* Frame: all else, and the stack's immediate values again */
    GArray *triggers; /* Frame */
    gboolean has_clock;
    uint64_t clock_ns;
};

/* ---- Text ---- */

static inline char *put_uint(char *at, uint64_t number)
{
    char digits[40];
    char *first = digits + 20;
    memset(first, 0, 20);
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    memcpy(at, first, 20);
    return at + (digits + 20 - first);
}

static inline char *put_number(char *at, uint64_t number)
{
    *at = '=';
    return put_uint(at + 1, number);
}

static inline char *put_word(char *at, const Word *word)
{
    memcpy(at, word, sizeof *word);
    return at + word->length;
}

static Word make_word(CbType type, CbValue value)
{
    Word word = {"=", 0};
    if (type == CB_TYPE_UINT || (type == CB_TYPE_INT && value.i >= 0)) {
        word.length = (uint8_t)(put_number(word.text, value.u) - word.text);
        return word;
    }
    g_autoptr(GString) text = g_string_new("=");
    cb_value_append(text, type, value);
    word.length = (uint8_t)g_strlcpy(word.text, text->str, sizeof word.text);
    return word;
}

static Word id_word(uint64_t id)
{
    return make_word(CB_TYPE_UINT, (CbValue){.u = id});
}

/* ---- Attributes and values ---- */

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

const CbTraceAttribute *cb_trace_attribute(CbTrace *trace, const char *name, CbType type,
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

static void fill_frame(CbTrace *trace, Frame *frame, const CbTraceEvent *event, const Value *parent)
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

static void clear_frame(gpointer data)
{
    Frame *frame = data;
    if (frame->value)
        release_value(frame->value);
}

/* ---- Records ---- */

static inline Frame *frame_at(const GArray *frames, guint index)
{
    return &g_array_index(frames, Frame, index);
}

static inline Frame *top_of(const GArray *frames)
{
    return frames->len > 0 ? frame_at(frames, frames->len - 1) : NULL;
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

/* `subject` is the value that begins or ends, or NULL for a snapshot. */
static void write_record(CbTraceThread *thread, const CbTraceEvent *event, const Frame *subject)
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
    fill_frame(thread->trace, &frame, event, parent_for(thread, event));
    if (event->action != CB_TRACE_SHOW)
        write_record(thread, event, &frame);
    drop_from(thread, event, event->level);
    push(thread, &frame, event->on_stack);
}

static void end(CbTraceThread *thread, const CbTraceEvent *event)
{
    drop_from(thread, event, (uint64_t)event->level + 1);
    const Frame *frame = innermost(thread, event);
    if (frame && frame->level == event->level) {
        write_record(thread, event, frame);
        drop_from(thread, event, event->level);
    }
}

static void add_trigger(CbTraceThread *thread, const CbTraceEvent *event)
{
    if (event->attribute->properties & CB_PROPERTY_HIDDEN || thread->triggers->len == MAX_TRIGGERS)
        return;
    Frame frame;
    fill_frame(thread->trace, &frame, event, NULL);
    g_array_append_val(thread->triggers, frame);
}

static void forget_process(CbTraceThread *thread)
{
    for (guint i = thread->beside->len; i-- > 0;)
        if ((frame_at(thread->beside, i)->attribute->properties & SCOPE_MASK) ==
            CB_PROPERTY_PROCESS_SCOPE)
            g_array_remove_index(thread->beside, i);
}

void cb_trace_add(CbTraceThread *thread, const CbTraceEvent *event)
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
    case CB_TRACE_TRIGGER:
        add_trigger(thread, event);
        break;
    case CB_TRACE_SNAPSHOT:
        write_record(thread, event, NULL);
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
    if (thread->trace->file.out->len >= CB_SINK_BLOCK_BYTES - CB_SINK_BLOCK_BYTES / 16)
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
    g_array_set_clear_func(frames, clear_frame);
    return frames;
}

CbTraceThread *cb_trace_thread_new(CbTrace *trace, const CbThread *thread)
{
    const CbProcess *process = thread->process;
    CbRank rank = {process->has_rank, process->rank, 0};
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

void cb_trace_thread_free(CbTraceThread *thread)
{
    if (!thread)
        return;
    g_array_unref(thread->stack);
    g_array_unref(thread->beside);
    g_array_unref(thread->triggers);
    g_free(thread);
}

/* ---- The trace ---- */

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

CbTrace *cb_trace_open(CbOutput *output, CbRanks *ranks, GError **error)
{
    g_autoptr(CbTrace) trace = g_new0(CbTrace, 1);
    CbTraceFile *file = &trace->file;
    trace->ranks = ranks;
    trace->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    trace->values = g_hash_table_new_full(hash_value, equal_values, release_value, NULL);
    if (!cb_trace_file_open(file, output, error))
        return NULL;

    declare_columns(trace);
    trace->pthread_id =
        cb_trace_file_attribute(file, "pthread.id", CB_TYPE_UINT, CB_PROPERTIES_QUIET);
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
    return g_steal_pointer(&trace);
}

void cb_trace_write_directly(CbTrace *trace)
{
    cb_sink_finish(trace->file.sink);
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
    return cb_trace_file_finish(&trace->file, profile, error);
}

void cb_trace_free(CbTrace *trace)
{
    if (!trace)
        return;
    cb_trace_file_clear(&trace->file);
    g_hash_table_unref(trace->values);
    g_hash_table_unref(trace->attributes);
    g_free(trace);
}
