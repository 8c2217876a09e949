/* The program's attributes as a report shows them: the values of groups, quantities and globals. */
#pragma once

#include "loader/model/profile.h"

/* By each attribute's value, the first attribute first; no value comes before any. */
int cb_groups_compare(const CbGroup *a, const CbGroup *b);

/* The group's value of the attribute, or NULL. */
const CbGroup *cb_group_find(const CbGroup *group, const char *attribute);

/* Both are as the program gave them, so not yet safe for a terminal. The caller frees them. */
char *cb_group_to_text(const CbGroup *group); /* "solver=cg, level=2" */
char *cb_value_to_text(CbType type, CbValue value);

/* The sum, least and greatest of a quantity. */
#define CB_N_QUANTITY_COLUMNS 3
extern const char *const cb_quantity_columns[CB_N_QUANTITY_COLUMNS];

/* Over all types of that name. Its count is 0 if there is none. */
CbQuantity cb_quantity_find(const CbMetrics *metrics, const char *attribute);
long double cb_quantity_number(const CbQuantity *quantity, int column);

/* One of the three numbers: whole, or rounded and grouped for people. NULL
 * if there is none. The caller frees it. */
char *cb_quantity_text(const CbMetrics *metrics, const char *attribute, int column,
                       gboolean for_people);

/* ---- The quantities that are columns of a file of Caliper's (cali/foreign_columns.h) ---- */

/* How the title of one that is a time ends. For people, each value gets a unit of its own. */
#define CB_IN_SECONDS " [sec]"

/* NULL if the attribute is no such quantity's. */
const char *cb_file_column_title(const char *attribute);

typedef struct {
    gboolean is_known;
    gboolean is_range; /* the line has several values that cannot be combined */
    /* Those are figures over ranks of its parts, and even if they agree, the line's own differs. */
    gboolean is_of_each;
    double least, greatest;
} CbFileColumn;

CbFileColumn cb_file_column_get(const CbMetrics *metrics, const char *attribute);

/* The value, or "LEAST to GREATEST" and perhaps "each"; NULL if there is none. The caller frees it.
 */
char *cb_file_column_text(const CbMetrics *metrics, const char *attribute, gboolean for_people);
