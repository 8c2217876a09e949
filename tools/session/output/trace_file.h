/* The lines of a trace file: its nodes, its first and last globals, and the exact profile. */
#pragma once

#include "tools/cali/names.h"
#include "tools/recipes/spec.h"
#include "tools/session/output/appender.h"
#include "tools/session/output/output.h"

typedef void CbTraceLinesFunc(const GString *lines, void *data);

/* Records are appended to `out` directly. */
typedef struct {
    GString *out;
    CbNames *names;
    CbTraceLinesFunc *take; /* or NULL */
    void *take_data;
    /* Private. */
    CbOutput *output;
    int fd;
    CbAppender *appender;
    uint64_t next_id;
    uint64_t number;
} CbTraceFile;

#define CB_NO_NODE UINT64_MAX

gboolean cb_trace_file_open(CbTraceFile *file, CbOutput *output, GError **error);
void cb_trace_file_clear(CbTraceFile *file);

/* Both give the new node's id. `metadata` is a node below the type's, or the type itself. */
uint64_t cb_trace_file_node(CbTraceFile *file, uint64_t parent, uint64_t attribute, CbType type,
                            CbValue value);
uint64_t cb_trace_file_attribute(CbTraceFile *file, const char *name, uint64_t metadata,
                                 uint32_t properties);

/* Hands `out` to the writing thread. */
void cb_trace_file_send(CbTraceFile *file);

/* As in trace.h. */
void cb_trace_file_describe(CbTraceFile *file, const CbProfile *profile);
gboolean cb_trace_file_flush(CbTraceFile *file, GError **error);
/* With a spec, the last globals are that channel's. */
gboolean cb_trace_file_finish(CbTraceFile *file, const CbProfile *profile,
                              const CbChannelSpec *spec, GError **error);
