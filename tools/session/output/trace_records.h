/*
 * The inside of a trace. trace.c keeps each thread's context as frames. This module gives their
 * attributes and values nodes, and writes a record as text, from pieces that are made once.
 */
#pragma once

#include "loader/model/trace_sink.h"
#include "tools/cali/schema.h"
#include "tools/session/output/ranks.h"
#include "tools/session/output/trace_file.h"
#include "tools/session/output/trace_style.h"

#include <string.h>

#define N_EVENTS (CB_TRACE_END + 1)

/* Text that many records repeat: "=" and a number. It is copied whole, which needs no loop. */
typedef struct {
    char text[31];
    uint8_t length;
} Word;

struct CbTraceAttribute {
    const char *name, *file_name;
    CbType type;
    uint32_t properties;          /* as in the file */
    uint32_t filtered_properties; /* as the selection sees them */
    gboolean immediate;
    gboolean in_path;       /* else its frames are kept beside the stack */
    gboolean is_of_process; /* in the program */
    gboolean is_subscribed; /* see cb_trace_style_subscribes */
    gboolean has_events;    /* unless a filter rejects the value */
    gboolean is_mpi_function, is_place, is_memory_address;
    uint64_t id;
    uint64_t event_ids[N_EVENTS]; /* 0 until it is declared */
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
    gboolean has_events, opens_branch;
    guint references;
} Value;

typedef struct {
    const CbTraceAttribute *attribute;
    Value *value; /* NULL for an immediate number, which is in `number` */
    Word number;
    uint64_t bits;     /* of a number */
    const Value *path; /* on the stack: the innermost node at or below this level */
    uint32_t level;
    gboolean covered; /* by a later value of its attribute */
    gboolean has_begin;
    gboolean is_begun; /* and not set, so that an end is due */
    gboolean opens_branch, on_stack;
    uint64_t begin_ns;
} Frame;

typedef enum {
    COLUMN_OFFSET,
    COLUMN_DURATION,
    COLUMN_COUNT,
    COLUMN_INCLUSIVE,
    COLUMN_INCLUSIVE_US,
    COLUMN_RANK,
    N_COLUMNS
} Column;

typedef struct CbTraceBlocks CbTraceBlocks;
typedef struct CbValidator CbValidator;

struct CbTrace {
    CbTraceFile file;
    CbTraceStyle *style;     /* NULL for our own format */
    CbTraceStyle *selection; /* whose filters choose the events: that, another, or NULL */
    CbTraceBlocks *blocks;   /* NULL without the alloc service */
    GHashTable *threads;
    CbValidator *validator;       /* or NULL */
    const CbTraceThread *writing; /* the thread that the file has last named */
    CbRank rank;                  /* of a trace with a style, which has one process */
    uint64_t world_size;          /* 0 until MPI has told it */
    CbRanks *ranks;
    GHashTable *attributes;
    GHashTable *values;
    size_t cached_bytes;
    uint64_t records;
    unsigned wanted_columns; /* a bit for each */
    Word columns[N_COLUMNS];
};

struct CbTraceThread {
    CbTrace *trace;
    Word word;           /* the node that all its records have */
    uint64_t world_size; /* as in that */
    char *identity;      /* with a style: the line that names it */
    int64_t tid;
    gboolean is_master, is_announced;
    GArray *stack;                   /* Frame */
    GArray *beside;                  /* Frame: all else, and the stack's immediate values again */
    GArray *triggers;                /* Frame */
    GArray *readings;                /* Frame */
    const CbTraceAttribute *setting; /* see CB_TRACE_WILL_SET */
    guint open_branches;
    gboolean has_marked; /* since its context was last shown */
    gboolean has_clock;
    uint64_t clock_ns;
};

/* Declares what every trace has, once the file is open. */
void cb_trace_declare(CbTrace *trace);

const CbTraceAttribute *cb_trace_intern_attribute(CbTrace *trace, const char *name, CbType type,
                                                  uint32_t properties);

const CbTraceAttribute *cb_trace_intern_declared(CbTrace *trace, const CbDeclaration *declaration);

/* The node of a value that is not immediate. */
uint64_t cb_trace_add_node(CbTrace *trace, uint64_t parent, const char *name, CbType type,
                           uint32_t properties, CbValue value);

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
#define TEN(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
    static const char pairs[] =
        TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");
#undef TEN
    for (; number >= 100; number /= 100)
        memcpy(first -= 2, pairs + 2 * (number % 100), 2);
    memcpy(first -= 2, pairs + 2 * number, 2);
    first += number < 10;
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
