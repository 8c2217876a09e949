/* Whose lines a section of a report holds: as fields for programs, and as a title for people. */
#pragma once

#include "tools/analysis/report.h"

#include <jansson.h>
#include <stdio.h>

/* A new object of the fields that are present. */
json_t *cb_identity_json(const CbReport *report, const CbIdentity *identity);

/* A comma and a cell for each field: its value, or its name if `identity` is NULL. */
void cb_identity_put_csv(const CbReport *report, const CbIdentity *identity, FILE *out);
