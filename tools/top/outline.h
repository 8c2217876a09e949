/* The lines of the region tree that are left after folding and filtering. */
#pragma once

#include "tools/analysis/view.h"

typedef struct {
    unsigned sort; /* a CbFigure; CB_N_FIGURES sorts by name */
    gboolean flat;
    char *filter;       /* part of a name, in any case; or NULL */
    GHashTable *folded; /* a set of keys */
} CbOutlineOptions;

typedef struct {
    uint64_t key; /* the same for the same line of another outline */
    uint32_t level;
    gboolean has_children, folded;
    const CbTreeNode *region; /* NULL for the heading of a program, or of attributes' values */
    const char *heading;
} CbOutlineLine;

typedef struct {
    GArray *lines; /* CbOutlineLine */
    CbReport *report;
    CbView *view;
    GPtrArray *headings;
} CbOutline;

/* Keeps nothing of its arguments. */
CbOutline *cb_outline_new(const CbProfile *profile, const CbOutlineOptions *options);
void cb_outline_free(CbOutline *outline);
