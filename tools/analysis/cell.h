/* Other people's text as a cell of CSV, JSON or a table. Reports and queries both print through it.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

struct libscols_table;

/* Quoted, and harmless to terminals and spreadsheets. */
void cb_csv_put_text(const char *text, FILE *out);

/* A new string of any bytes, or null for NULL. */
json_t *cb_json_text(const char *bytes);

/* A new integer. What is past JSON's range becomes its limit. */
json_t *cb_json_uint(uint64_t value);

/* Writes `before`, and then the value on one line. Takes the value. */
void cb_json_dump(const char *before, json_t *value, FILE *out);

/* A table for cells that are already safe for a terminal, and already cut to fit it. */
struct libscols_table *cb_table_new(const char *gap);

/* Takes the table, and gives its lines with no newline after the last. The caller frees them. */
char *cb_table_draw(struct libscols_table *table);
