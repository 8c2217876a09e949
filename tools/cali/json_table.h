/*
 * A JSON document that is mostly one long array of rows: the document itself, or its member "data"
 * or "records". As a tree of Jansson's it would take thirty times the room of its text, so the rows
 * are scanned into flat cells. Jansson parses all else, and words the errors.
 */
#pragma once

#include "loader/base/lines.h"
#include "tools/cali/record.h"

#include <jansson.h>

#define CB_MAX_JSON_MIB 512

typedef struct {
    CbValue value;
    CbType type;  /* an integer, a double or a string, which is the store's; or CB_JSON_NULL */
    uint32_t key; /* in an object, a place in `keys` */
} CbJsonCell;

#define CB_JSON_NULL CB_TYPE_USR

typedef struct {
    guint first, n_cells;
    char opening; /* '[' or '{'; 0 for a scalar, which has no cells */
} CbJsonRow;

typedef struct {
    GArray *rows; /* CbJsonRow; NULL if there is no such array */
    GArray *cells;
    GPtrArray *keys;
    gboolean is_data; /* the rows are that member */
    json_t *members;  /* all the others */
} CbJsonTable;

/* Reads the rest of `lines`. `store` must outlive the result. */
CbJsonTable *cb_json_table_read(CbLines *lines, CbStore *store, GError **error);
void cb_json_table_free(CbJsonTable *table);

/* What is no number and no string becomes its JSON text. `value` may be NULL. */
CbJsonCell cb_json_cell_of(const json_t *value, CbStore *store);
