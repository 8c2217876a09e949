/* Writes records as a .cali stream. All the records of one writer are of one store. */
#pragma once

#include "tools/cali/record.h"

typedef struct CbWriter CbWriter;

/* The descriptor stays the caller's. `name` is for messages. */
CbWriter *cb_writer_new(int fd, const char *name, gboolean gzip);

/* Appends to `text` instead, and cannot fail. `id_offset` is added to the id of each node that is
 * not built in, so that the lines can go after others. */
CbWriter *cb_writer_new_text(GString *text, uint64_t id_offset);

/* Begins the file with a node that nothing refers to (stamp.h). Call it before any record. */
void cb_writer_stamp(CbWriter *writer, const char *stamp);
#define CB_STAMP_IDS 3
/* The same lines, for a file that is written as text. Gives how many ids they take. */
uint64_t cb_writer_append_stamp(GString *out, const char *stamp);

/* Appends a value as it stands in a line. */
void cb_writer_append_value(GString *out, CbType type, CbValue value);

/* Writes the record, after the nodes that it is the first to need. A failure is kept for
 * cb_writer_finish, and nothing more is written after it. */
void cb_writer_add(CbWriter *writer, const CbRecord *record);

/* Writes a node that no record need refer to, after those that it rests on. */
void cb_writer_add_node(CbWriter *writer, const CbNode *node);

/* Writes the text as it is, to a writer with a descriptor. */
void cb_writer_add_text(CbWriter *writer, const GString *text);

/* Writes what is buffered and frees the writer, whether or not it succeeds. */
gboolean cb_writer_finish(CbWriter *writer, GError **error);
