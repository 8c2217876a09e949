/* The program's attributes as a report shows them: the values of groups, quantities and globals. */
#pragma once

#include "loader/model/profile.h"

#include <jansson.h>

/* By each attribute's value, the first attribute first; no value comes before any. */
int cb_groups_compare(const CbGroup *a, const CbGroup *b);

/* The group's value of the attribute, or NULL. */
const CbGroup *cb_group_find(const CbGroup *group, const char *attribute);

/* As the program gave it, so not yet safe for a terminal. The caller frees it. */
char *cb_value_to_text(CbType type, CbValue value);

/* The sum, least and greatest of a quantity. */
#define CB_N_QUANTITY_COLUMNS 3
extern const char *const cb_quantity_columns[CB_N_QUANTITY_COLUMNS];

/* One of those three, over all types of that name: whole, or rounded and grouped for people. NULL
 * if there is none. The caller frees it. */
char *cb_quantity_text(const CbMetrics *metrics, const char *attribute, int column,
                       gboolean for_people);

/* These give new values. A number that JSON cannot hold, such as inf, is a string. */
json_t *cb_json_value(CbType type, CbValue value);
json_t *cb_json_group(const CbGroup *group);
json_t *cb_json_quantities(const CbMetrics *metrics);
