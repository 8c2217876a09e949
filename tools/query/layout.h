/* SELECT: the columns of a result, and the values that one row has in each. */
#pragma once

#include "tools/query/datum.h"
#include "tools/query/query.h"

typedef enum {
    CB_LAYOUT_JOIN_PATH = 1 << 0,    /* nested attributes share the column CB_PATH */
    CB_LAYOUT_EVERYTHING = 1 << 1,   /* a star takes hidden and global attributes too */
    CB_LAYOUT_FILE_ALIASES = 1 << 2, /* an alias that is stored in the file is a title */
    CB_LAYOUT_LAST_VALUE = 1 << 3,   /* of an immediate that is repeated; otherwise the first */
} CbLayoutFlags;

typedef struct {
    CbTerm name;
    const char *title;
    const CbAttribute *attribute; /* of its first value in any row; NULL while it has had none */
    /* Of the loaded row. */
    GArray *values; /* CbEntry, outermost first */
    gboolean from_node;
} CbQueryColumn;

/* Read its members freely; they are the layout's. */
typedef struct {
    CbStore *store;
    const CbQuery *star; /* if set, each attribute gets a column when a row first has it */
    unsigned flags;
    GPtrArray *columns; /* CbQueryColumn */
    GArray *entries;    /* the loaded row, unfolded */
    GPtrArray *targets; /* by attribute index: the columns that take its values */
    GString *text;
} CbLayout;

CbLayout *cb_layout_new(CbStore *store, unsigned flags);
void cb_layout_free(CbLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbLayout, cb_layout_free)

/* Both only before the first row. The title may be NULL; it and the query must outlive the layout.
 */
CbQueryColumn *cb_layout_add(CbLayout *layout, const char *name, const char *title);
void cb_layout_select(CbLayout *layout, const CbQuery *query);

/* Fills the columns from a row, which must last while they are read. FALSE if all stay empty. */
gboolean cb_layout_load(CbLayout *layout, const CbRecord *row);

/* The column's values with "/" between them. It lasts until the next text is asked for. */
const char *cb_layout_text(CbLayout *layout, const CbQueryColumn *column);

/* The innermost value if that is a number, and otherwise the text. */
CbDatum cb_layout_datum(CbLayout *layout, const CbQueryColumn *column);
