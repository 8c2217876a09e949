/*
 * The inside of a trace. trace.c keeps each thread's context as frames. This module gives their
 * attributes and values nodes, and writes a record as text, from pieces that are made once.
 */
#pragma once

#include "loader/model/trace_sink.h"
#include "tools/cali/schema.h"
#include "tools/session/output/ranks.h"
#include "tools/session/output/trace_file.h"

#include <string.h>

#define N_EVENTS (CB_TRACE_END + 1)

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

/* Declares what every trace has, once the file is open. */
void cb_trace_declare(CbTrace *trace);

const CbTraceAttribute *cb_trace_intern_attribute(CbTrace *trace, const char *name, CbType type,
                                                  uint32_t properties);

/* The frame holds a reference to its value until it is cleared. */
void cb_trace_fill_frame(CbTrace *trace, Frame *frame, const CbTraceEvent *event,
                         const Value *parent);
void cb_trace_clear_frame(gpointer data);

/* `subject` is the value that begins or ends, or NULL for a snapshot. */
void cb_trace_write_record(CbTraceThread *thread, const CbTraceEvent *event, const Frame *subject);

static inline Frame *frame_at(const GArray *frames, guint index)
{
    return &g_array_index(frames, Frame, index);
}

static inline Frame *top_of(const GArray *frames)
{
    return frames->len > 0 ? frame_at(frames, frames->len - 1) : NULL;
}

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

static inline Word make_word(CbType type, CbValue value)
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

static inline Word id_word(uint64_t id)
{
    return make_word(CB_TYPE_UINT, (CbValue){.u = id});
}
