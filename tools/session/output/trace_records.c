#include "tools/session/output/trace_records.h"

#include "tools/cali/writer.h"
#include "usdt/job.h"

#define SCOPE_MASK 60
#define HOT static inline __attribute__((always_inline))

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
        [COLUMN_RANK] = {"mpi.rank", NULL, CB_TYPE_INT,
                         CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS |
                             CB_PROPERTY_AS_VALUE},
    };
    CbTraceFile *file = &trace->file;
    const CbTraceStyle *style = trace->style;
    const gboolean wanted[N_COLUMNS] = {
        [COLUMN_OFFSET] = !style || style->has_times,
        [COLUMN_DURATION] = !style || style->has_times,
        [COLUMN_COUNT] = !style || style->has_events,
        [COLUMN_INCLUSIVE] = !style || style->has_inclusive_times,
        [COLUMN_INCLUSIVE_US] = !style,
        [COLUMN_RANK] = style && style->has_rank,
    };
    for (Column c = 0; c < N_COLUMNS; c++) {
        if (!wanted[c])
            continue;
        uint64_t metadata = columns[c].type;
        trace->wanted_columns |= 1U << c;
        if (columns[c].unit)
            metadata = cb_trace_add_node(trace, metadata, "time.unit", CB_TYPE_STRING,
                                         CB_PROPERTIES_QUIET, (CbValue){.s = columns[c].unit});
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

HOT char *put_frames(char *at, const GArray *frames, Part part)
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

/* As event.begin#NAME. It is declared at its first use. */
static uint64_t event_attribute(CbTrace *trace, const CbTraceAttribute *subject,
                                CbTraceAction action)
{
    static const char *const names[N_EVENTS] = {
        [CB_TRACE_BEGIN] = "begin", [CB_TRACE_SET] = "set", [CB_TRACE_END] = "end"};
    if (subject->event_ids[action])
        return subject->event_ids[action];
    CbTraceAttribute *attribute = (CbTraceAttribute *)subject;
    g_autofree char *marker = g_strconcat("cali.event.", names[action], NULL);
    g_autofree char *name = g_strconcat("event.", names[action], "#", attribute->file_name, NULL);
    const uint64_t metadata =
        cb_trace_add_node(trace, attribute->type, marker, CB_TYPE_UINT, CB_PROPERTIES_HIDDEN,
                          (CbValue){.u = attribute->id});
    attribute->event_ids[action] = cb_trace_file_attribute(
        &trace->file, name, metadata,
        (attribute->properties & ~(CB_PROPERTY_NESTED | CB_PROPERTY_GLOBAL)) |
            CB_PROPERTY_SKIP_EVENTS);
    attribute->event_words[action] = id_word(attribute->event_ids[action]);
    return attribute->event_ids[action];
}

static const Word *event_node(CbTrace *trace, Value *value, CbTraceAction action)
{
    const CbTraceAttribute *attribute = value->attribute;
    if (value->event_words[action].length == 0)
        value->event_words[action] = id_word(
            cb_trace_file_node(&trace->file, CB_NO_NODE, event_attribute(trace, attribute, action),
                               attribute->type, value->value));
    return &value->event_words[action];
}

static char *put_microseconds(char *at, uint64_t ns)
{
    at = put_number(at, ns / 1000);
    char *end = put_uint(at, 1000 + ns % 1000);
    *at = '.';
    return end;
}

HOT size_t bytes_for_all(const GArray *frames)
{
    size_t bytes = 0;
    for (guint i = 0; frames && i < frames->len; i++)
        bytes += bytes_for(frame_at(frames, i));
    return bytes;
}

/* All of a record that is not in its thread's context. */
typedef struct {
    const GArray *triggers;
    const Frame *subject; /* if it is immediate */
    const Word *event;    /* the attribute that then has it */
    unsigned columns;
    uint64_t numbers[N_COLUMNS];
} Entries;

HOT char *put_column(char *at, const CbTrace *trace, const Entries *entries, Column column,
                     Part part)
{
    if (!(entries->columns >> column & 1))
        return at;
    if (part == PART_ATTRIBUTES)
        return put_word(at, &trace->columns[column]);
    return (column == COLUMN_INCLUSIVE_US ? put_microseconds
                                          : put_number)(at, entries->numbers[column]);
}

/* With a style, in Caliper's order, which is that of the columns of `SELECT *`. */
HOT char *put_entries(char *at, const CbTraceThread *thread, const Entries *entries, Part part)
{
    const CbTrace *trace = thread->trace;
    if (!trace->style)
        at = put_frames(at, entries->triggers, part);
    at = put_column(put_frames(at, thread->beside, part), trace, entries, COLUMN_RANK, part);
    if (entries->subject)
        at = part == PART_DATA ? put_value(at, entries->subject) : put_word(at, entries->event);
    if (trace->style)
        at =
            put_column(put_frames(at, entries->triggers, part), trace, entries, COLUMN_COUNT, part);
    at = put_frames(at, thread->readings, part);
    at = put_column(at, trace, entries, COLUMN_OFFSET, part);
    at = put_column(at, trace, entries, COLUMN_DURATION, part);
    if (!trace->style)
        at = put_column(at, trace, entries, COLUMN_COUNT, part);
    at = put_column(at, trace, entries, COLUMN_INCLUSIVE, part);
    return put_column(at, trace, entries, COLUMN_INCLUSIVE_US, part);
}

void cb_trace_write_record(CbTraceThread *thread, const CbTraceEvent *event, const Frame *subject)
{
    CbTrace *trace = thread->trace;
    const gboolean is_end = subject && event->action == CB_TRACE_END;
    const gboolean is_named = subject && (!trace->style || trace->style->names_events);
    const gboolean immediate = is_named && subject->attribute->immediate;
    const Word *node =
        is_named && !immediate ? event_node(trace, subject->value, event->action) : NULL;
    if (immediate)
        event_attribute(trace, subject->attribute, event->action);
    const uint64_t now_ns = MAX(event->clock_ns, thread->has_clock ? thread->clock_ns : 0);
    const uint64_t inclusive_ns = is_end ? now_ns - MIN(subject->begin_ns, now_ns) : 0;
    const Entries entries = {
        .triggers = event->action == CB_TRACE_SNAPSHOT ? thread->triggers : NULL,
        .subject = immediate ? subject : NULL,
        .event = immediate ? &subject->attribute->event_words[event->action] : NULL,
        .columns =
            trace->wanted_columns &
            (1U << COLUMN_OFFSET | thread->has_clock << COLUMN_DURATION | is_end << COLUMN_COUNT |
             trace->rank.known << COLUMN_RANK |
             (is_end && subject->has_begin) * (1U << COLUMN_INCLUSIVE | 1U << COLUMN_INCLUSIVE_US)),
        .numbers = {event->offset_ns, now_ns - thread->clock_ns, 1, inclusive_ns, inclusive_ns,
                    (uint64_t)trace->rank.rank},
    };

    GString *out = trace->file.out;
    if (thread->identity && trace->writing != thread)
        g_string_append(out, thread->identity);
    trace->writing = thread;
    const size_t start = out->len;
    const size_t room = sizeof(Word) * (2 * N_COLUMNS + 8) + (subject ? bytes_for(subject) : 0) +
                        bytes_for_all(thread->beside) + bytes_for_all(entries.triggers) +
                        bytes_for_all(thread->readings);
    trace->records++;
    char *at = stpcpy(g_string_set_size(out, start + room)->str + start, "__rec=ctx,ref");

    const Frame *top = top_of(thread->stack);
    if (top && top->path)
        at = put_word(at, &top->path->word);
    at = put_frames(put_frames(at, thread->beside, PART_REFS), entries.triggers, PART_REFS);
    if (node)
        at = put_word(at, node);
    at = put_frames(put_word(at, &thread->word), thread->readings, PART_REFS);

    char *attributes = stpcpy(at, ",attr");
    char *end = put_entries(attributes, thread, &entries, PART_ATTRIBUTES);
    if (end > attributes)
        at = put_entries(stpcpy(end, ",data"), thread, &entries, PART_DATA);
    *at++ = '\n';
    g_string_truncate(out, (size_t)(at - out->str));
    thread->has_clock = TRUE;
    thread->clock_ns = now_ns;
}

/* ---- Attributes and values, and the nodes that stand for them ---- */

/* Past this, the values that have nodes are forgotten, and get new ones if they come again. */
#define CACHE_BYTES (8 << 20)

static gboolean is_built_in(const char *name, const CbTraceAttribute *attribute)
{
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++)
        if (strcmp(name, cb_kind_name(kind)) == 0)
            return attribute->type == CB_TYPE_STRING && attribute->properties & CB_PROPERTY_NESTED;
    return FALSE;
}

/* With a style, the program's names are kept, as in Caliper's files, unless our own reader would
 * then take the records for a profile's. */
static gboolean keeps_name(const CbTrace *trace, const char *name)
{
    return trace->style && *name && !g_str_has_prefix(name, CB_GLOBAL_PREFIX) &&
           !g_str_has_prefix(name, "cali.attribute.") &&
           strcmp(name, cb_fields[CB_FIELD_PROCESS_INDEX].name) != 0;
}

static void declare(CbTrace *trace, CbTraceAttribute *attribute, const CbDeclaration *declaration,
                    gboolean is_ours)
{
    CbTraceFile *file = &trace->file;
    const char *name = declaration->name;
    uint64_t metadata = attribute->type;
    if (g_str_has_prefix(name, "iteration#") && !declaration->n_metadata)
        metadata = cb_trace_add_node(trace, metadata, "class.iteration", CB_TYPE_BOOL,
                                     CB_PROPERTIES_QUIET, (CbValue){.u = 1});
    for (size_t i = 0; i < declaration->n_metadata; i++) {
        const CbMetadata *item = &declaration->metadata[i];
        metadata = cb_trace_add_node(trace, metadata, item->attribute, item->type, item->properties,
                                     item->value);
        attribute->is_memory_address |= strcmp(item->attribute, "class.memoryaddress") == 0 &&
                                        item->value.u && !cb_type_is_text(attribute->type);
    }
    const CbUse use = attribute->in_path ? CB_USE_PATH : CB_USE_GROUP;
    if (!is_ours && !is_built_in(name, attribute) &&
        (use == CB_USE_PATH || !keeps_name(trace, name)))
        metadata = cb_trace_add_node(trace, metadata, cb_use_marker(use), CB_TYPE_STRING,
                                     CB_PROPERTIES_HIDDEN, (CbValue){.s = name});
    if (!is_ours && !is_built_in(name, attribute) && !keeps_name(trace, name))
        name = cb_names_claim(file->names, name, use, attribute->type);
    /* What cali_datatracker gives in other types than a record has (trace_blocks.h). Caliper's
     * tools would look for those records under the first attribute of the name. */
    if (trace->style && attribute->type == CB_TYPE_UINT && strcmp(name, "alloc.total_size") == 0)
        name = CB_GLOBAL_PREFIX "alloc.total_size";
    if (trace->style && attribute->type == CB_TYPE_BOOL && strcmp(name, "mem.free") == 0)
        name = CB_GLOBAL_PREFIX "mem.free";
    attribute->id = cb_trace_file_attribute(file, name, metadata, attribute->properties);
    attribute->word = id_word(attribute->id);
    attribute->file_name = name == declaration->name ? attribute->name : name;
}

/* In our own format a path is made of nodes. Elsewhere a number needs none, so that it may always
 * be new. */
static uint32_t own_properties(CbType type, uint32_t properties)
{
    const gboolean immediate = !(properties & CB_PROPERTY_NESTED) &&
                               (!cb_type_is_text(type) || properties & CB_PROPERTY_AS_VALUE);
    return (properties & ~(CB_PROPERTY_AS_VALUE | CB_PROPERTY_GLOBAL)) |
           (immediate ? CB_PROPERTY_AS_VALUE : 0);
}

static CbTraceAttribute *new_attribute(const CbTrace *trace, const CbDeclaration *declaration)
{
    const CbTraceStyle *style = trace->style, *selection = trace->selection;
    const char *name = declaration->name;
    const uint32_t filtered =
        selection ? cb_trace_style_properties(selection, name, declaration->properties)
                  : declaration->properties;
    const uint32_t properties =
        style ? filtered : own_properties(declaration->type, declaration->properties);
    const gboolean is_subscribed = !style || cb_trace_style_subscribes(style, name);
    const size_t size = strlen(name) + 1;
    CbTraceAttribute *attribute = g_malloc(sizeof *attribute + size);
    *attribute = (CbTraceAttribute){
        .type = declaration->type,
        .properties = properties,
        .filtered_properties = filtered,
        .immediate = (properties & CB_PROPERTY_AS_VALUE) != 0,
        .in_path = (properties & (CB_PROPERTY_NESTED | CB_PROPERTY_AS_VALUE)) == CB_PROPERTY_NESTED,
        .is_of_process = (declaration->properties & SCOPE_MASK) == CB_PROPERTY_PROCESS_SCOPE,
        .is_subscribed = is_subscribed,
        .has_events =
            !(filtered & CB_PROPERTY_SKIP_EVENTS) && is_subscribed &&
            (!selection || (selection->has_events &&
                            cb_region_filter_triggers(selection->filter, name, filtered, NULL))),
        .is_mpi_function =
            selection && declaration->type == CB_TYPE_STRING && strcmp(name, "mpi.function") == 0,
        .is_place = style && strcmp(name, JOB_PLACE_NAME) == 0,
    };
    attribute->name = memcpy(attribute + 1, name, size);
    return attribute;
}

/* `is_ours`: it is declared under its name, though a program's would have to give way. */
static const CbTraceAttribute *intern(CbTrace *trace, const CbDeclaration *declaration,
                                      gboolean is_ours)
{
    /* With a style there is one process, in which a name has one meaning. */
    g_autofree char *key =
        trace->style ? g_strdup_printf("%d %s", declaration->type, declaration->name)
                     : g_strdup_printf("%d %u %d %s", declaration->type, declaration->properties,
                                       is_ours, declaration->name);
    CbTraceAttribute *attribute = g_hash_table_lookup(trace->attributes, key);
    if (!attribute) {
        attribute = new_attribute(trace, declaration);
        if (is_ours && !trace->style)
            attribute->properties = declaration->properties;
        g_hash_table_insert(trace->attributes, g_steal_pointer(&key), attribute);
    }
    if (!attribute->id && (is_ours || !(attribute->properties & CB_PROPERTY_HIDDEN)))
        declare(trace, attribute, declaration, is_ours);
    return attribute;
}

const CbTraceAttribute *cb_trace_intern_attribute(CbTrace *trace, const char *name, CbType type,
                                                  uint32_t properties)
{
    return intern(trace, &(CbDeclaration){.name = name, .type = type, .properties = properties},
                  FALSE);
}

const CbTraceAttribute *cb_trace_intern_declared(CbTrace *trace, const CbDeclaration *declaration)
{
    return !trace->style || cb_trace_style_shows(trace->style, declaration->name)
               ? intern(trace, declaration, FALSE)
               : NULL;
}

uint64_t cb_trace_add_node(CbTrace *trace, uint64_t parent, const char *name, CbType type,
                           uint32_t properties, CbValue value)
{
    const CbDeclaration declaration = {.name = name, .type = type, .properties = properties};
    return cb_trace_file_node(&trace->file, parent, intern(trace, &declaration, TRUE)->id, type,
                              value);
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

static void release_value(gpointer data)
{
    Value *value = data;
    if (--value->references > 0)
        return;
    g_free(value->escaped);
    g_free(value);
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

    Value *value = g_malloc(sizeof *key + text_size);
    *value = (Value){
        .references = 1, .parent = key->parent, .attribute = attribute, .value = key->value};
    if (text_size > 0)
        value->value.s = memcpy(value + 1, key->value.s, text_size);
    const CbRegionFilter *filter =
        trace->selection && text_size > 0 ? trace->selection->filter : NULL;
    value->has_events =
        attribute->has_events &&
        (!filter || cb_region_filter_triggers(filter, attribute->name,
                                              attribute->filtered_properties, key->value.s));
    value->opens_branch = filter && cb_region_filter_has_branches(filter) &&
                          cb_region_filter_opens_branch(filter, key->value.s);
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
        .bits = event->value.u,
        .level = event->level,
        .on_stack = event->on_stack,
        .has_begin =
            event->action == CB_TRACE_BEGIN || (event->action == CB_TRACE_SET && !trace->style),
        .is_begun = event->action == CB_TRACE_BEGIN,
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
    frame->value = value ? value : add_value(trace, &key);
    frame->value->references++;
}

void cb_trace_clear_frame(gpointer data)
{
    Frame *frame = data;
    if (frame->value)
        release_value(frame->value);
}

void cb_trace_declare(CbTrace *trace)
{
    trace->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    trace->values = g_hash_table_new_full(hash_value, equal_values, release_value, NULL);
    declare_columns(trace);
}
