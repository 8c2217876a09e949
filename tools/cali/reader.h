/* Reads a .cali stream one record at a time. Memory grows with its nodes, not with its records.
 * A file in one of Caliper's JSON layouts gives records too (json_reader.h). */
#pragma once

#include "loader/base/lines.h"
#include "tools/cali/record.h"

#define CB_MAX_NODE_DEPTH 16384

typedef struct CbReader CbReader;

/* "-" is standard input. Nodes go into `store`, which must outlive the reader; readers may share
 * one. */
CbReader *cb_reader_open(const char *path, CbStore *store, GError **error);
/* The same for any lines, such as those of a buffer. Takes them. */
CbReader *cb_reader_new(CbLines *lines, CbStore *store);
void cb_reader_free(CbReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbReader, cb_reader_free)

/* As cb_lines_watch. */
void cb_reader_watch(CbReader *reader, const CbProgress *progress);

/* It can tell before the first record, and without reading far. */
gboolean cb_reader_is_json(CbReader *reader);

/* From now on, each record of a channel's trace also has the nodes that say whose it is, as one of
 * our own traces has (CB_TRACE_OWNER_PREFIX). */
void cb_reader_add_owners(CbReader *reader);

/* NULL at the end, or with *error set. The record and its immediate strings last until the next
 * call; its nodes are the store's. */
const CbRecord *cb_reader_next(CbReader *reader, GError **error);

/* Whether an id got a new meaning just before that record, as where files were joined. */
gboolean cb_reader_began_anew(const CbReader *reader);

/* At the end: whether the file was cut short. Every record that was returned is whole. */
gboolean cb_reader_truncated(const CbReader *reader);

/* Sets *error to a complaint about the last record, with its file and line. Returns FALSE. */
gboolean cb_reader_fail(const CbReader *reader, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
