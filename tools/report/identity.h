/* Whose lines a section of a report holds: as fields for programs, and as a title for people. */
#pragma once

#include "tools/analysis/report.h"

#include <jansson.h>
#include <stdio.h>

/* A new object of the fields that are present. */
json_t *cb_identity_json(const CbReport *report, const CbThread *group);

/* A comma and a cell for each field: its value, or its name if `group` is NULL. */
void cb_identity_put_csv(const CbReport *report, const CbThread *group, FILE *out);

/* Such as `Thread 12 "worker" of process 10 (solver)`, safe for a terminal. The caller frees it. */
char *cb_identity_title(const CbReport *report, const CbThread *group);
