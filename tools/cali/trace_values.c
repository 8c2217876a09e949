/* A trace's attributes and values, and the nodes that stand for them. */
#include "tools/cali/trace_parts.h"
#include "tools/cali/writer.h"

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

void cb_trace_values_init(CbTrace *trace)
{
    CbTraceFile *file = &trace->file;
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
