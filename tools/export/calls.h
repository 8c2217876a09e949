/*
 * Regions and samples as one tree of calls: a level for the group if there are several, then the
 * regions, then the sampled frames. A region's measures lie at the region, and a sample's at its
 * innermost frame, so no measure counts anything twice.
 */
#pragma once

#include "tools/export/export.h"
#include "tools/export/measures.h"

typedef enum {
    CB_SYMBOL_GROUP, /* also the root, and what lies outside every region */
    CB_SYMBOL_REGION,
    CB_SYMBOL_FUNCTION,
} CbSymbolKind;

typedef struct {
    CbSymbolKind kind;
    const char *name;   /* this and the next are safe for a terminal; the name is never empty */
    const char *module; /* NULL unless it is a function */
    guint index;
} CbSymbol;

typedef struct CbCall {
    struct CbCall *parent; /* NULL for the root */
    const CbSymbol *symbol;
    const char *file; /* safe for a terminal; NULL if unknown */
    uint32_t line;
    gboolean inlined;
    guint index;     /* a parent's is the smaller */
    uint64_t count;  /* a region's visits, or the samples that a function's call is part of */
    uint64_t self[]; /* by measure */
} CbCall;

/* Read its members freely. Equal strings are one pointer. */
typedef struct {
    CbReport *report;
    GArray *measures;   /* CbMeasure */
    GPtrArray *symbols; /* CbSymbol, by index */
    GPtrArray *calls;   /* CbCall, by index */
    GStringChunk *strings;
} CbCalls;

/* Reads the job's files. Without lines, the calls from one function to another are one. */
CbCalls *cb_calls_read(const CbExport *job, gboolean with_lines, GError **error);
void cb_calls_free(CbCalls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbCalls, cb_calls_free)

/* The command that was recorded, safe for a terminal; NULL if unknown. The caller frees it. */
char *cb_calls_command(const CbCalls *calls);
