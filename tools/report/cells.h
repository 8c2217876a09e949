/* Other people's text and numbers as the cells of CSV or JSON, for every command. */
#pragma once

#include "loader/model/profile.h"

#include <jansson.h>
#include <stdio.h>

/* Quoted, and harmless to terminals and spreadsheets. */
void cb_csv_put_text(const char *text, FILE *out);

/* These give new values. Texts may be any bytes. */
json_t *cb_json_text(const char *bytes); /* null for NULL */
json_t *cb_json_texts(char *const *texts, guint n);
json_t *cb_json_uint(uint64_t value);              /* what is past JSON's range becomes its limit */
json_t *cb_json_real(double value);                /* an integer if it is whole */
json_t *cb_json_value(CbType type, CbValue value); /* a string if JSON cannot hold it, as for inf */
json_t *cb_json_path(const CbPath *path);
json_t *cb_json_group(const CbGroup *group);
json_t *cb_json_quantities(const CbMetrics *metrics);
json_t *cb_json_meta(const CbProfile *profile, GHashTable *omitted_keys); /* those may be NULL */

/* The key may be any bytes. Takes the value. */
void cb_json_set(json_t *object, const char *key, json_t *value);
/* Sets nothing for NAN. */
void cb_json_set_number(json_t *object, const char *key, double value);

/* Writes `before`, and then the value on one line. Takes the value. */
void cb_json_dump(const char *before, json_t *value, FILE *out);
