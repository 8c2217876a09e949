/* A view's lines with the sampled functions below them, numbered as the page has them. Unlike in
 * calls.h, regions that share a name but not a kind stay apart, as in a report. */
#pragma once

#include "tools/export/measures.h"
#include "tools/html/page.h"

typedef struct CbBox {
    struct CbBox *parent;     /* NULL for the root */
    const void *key;          /* a region's CbPath, or a function's name from the tree's strings */
    const char *module;       /* NULL unless it is a function */
    guint index;              /* a parent's is the smaller */
    const CbFigures *figures; /* NULL if it has none */
    uint64_t self[];          /* by measure, of those that are sampled */
} CbBox;

/* Read its members freely. */
typedef struct {
    const CbView *view;
    const GArray *measures; /* CbMeasure */
    CbPage *page;
    GPtrArray *boxes;  /* by index */
    guint n_of_view;   /* those from here on have samples alone */
    GHashTable *found; /* the same boxes */
    GHashTable *roots; /* by group */
    GStringChunk *strings;
    GPtrArray *totals; /* the figures of the root and the groups */
} CbBoxes;

/* Adds each box to the page. All three must outlive the result. */
CbBoxes *cb_boxes_new(const CbView *view, const GArray *measures, CbPage *page);
void cb_boxes_free(CbBoxes *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBoxes, cb_boxes_free)

/* From each CbPath of a group's lines to its box. The caller frees the table. */
GHashTable *cb_boxes_by_path(const CbBoxes *tree, const CbSection *section);

/* Writes the measures and the columns. */
void cb_boxes_write(const CbBoxes *tree);
