/* Numbers as people read them, and the fields of a section's identity. The caller frees results. */
#pragma once

#include "tools/analysis/view.h"

#include <jansson.h>
#include <stdio.h>

char *cb_format_value(CbUnit unit, uint64_t value);

/* Why some cells begin with "~", for a legend to explain. */
typedef struct {
    gboolean has_approximate;
    gboolean has_estimate;
    gboolean has_inferred;
} CbTildes;

/* NULL if the figures have no value for the column. Adds to `tildes`. */
char *cb_format_cell(const CbColumn *column, const CbFigures *figures, CbTildes *tildes);

/* A percentage with one decimal, without the sign. NULL if `whole` is 0. */
char *cb_format_share(uint64_t part, uint64_t whole);

/* Tells apart the trees that --group-by gives, as "(solver=cg)". NULL for no values. */
char *cb_format_values_tag(const CbGroup *values);

/* A new object of the fields that are present. */
json_t *cb_identity_json(const CbReport *report, const CbIdentity *identity);

/* A comma and a cell for each field: its value, or its name if `identity` is NULL. */
void cb_identity_put_csv(const CbReport *report, const CbIdentity *identity, FILE *out);
