/*
 * What the files that implement reader.h share. reader.c parses lines and knows when a file is
 * whole, reader_nodes.c keeps the file's nodes, and reader_plain.c is a short cut for usual
 * records.
 */
#pragma once

#include "tools/cali/reader.h"

#define SHORT_RECORD 64 /* nodes, and values, that there is always room for */
#define NO_ID UINT64_MAX

typedef struct {
    uint64_t id;
    uint64_t attribute;
    uint64_t parent;
    uint64_t line;
    const char *data;
} NodeLine;

struct CbReader {
    CbLines *lines;
    CbStore *store;
    CbLine line;
    char *at; /* in the line */

    /* From the file's ids to nodes. Most are small. */
    GPtrArray *dense;
    GHashTable *sparse;
    /* NodeLines by id. Early Caliper wrote some nodes before those that they refer to. */
    GHashTable *deferred;

    CbRecord record;
    size_t capacity;
    const CbNode **refs;
    CbEntry *entries;
    const char **texts;

    /* Every writer ends with a globals record, which is how a cut between lines shows. */
    gboolean globals_due;
    gboolean seen_globals;
    gboolean complete_due; /* ours has one at its start too, and marks the last */
    gboolean seen_line;
    gboolean truncated;
};

gboolean cb_reader_parse_value(const CbReader *reader, const CbAttribute *attribute,
                               const char *text, CbValue *value, GError **error);

/* A node that refers to unknown ones waits until it is used, or until cb_reader_define_deferred. */
gboolean cb_reader_add_node(CbReader *reader, const NodeLine *line, GError **error);
const CbNode *cb_reader_find_node(CbReader *reader, uint64_t id, gboolean must_be_attribute,
                                  GError **error);
void cb_reader_define_deferred(CbReader *reader, GError **error);

/* Whether it read the rest of the line into the record. If not, the line is as it was. */
gboolean cb_reader_read_plain(CbReader *reader);
