/* What the two JSON formats share. */
#pragma once

#include "tools/query/printer.h"
#include "tools/report/cells.h"

/* Prints the value and drops the reference to it. */
void cb_json_put(json_t *owned, FILE *out);

void cb_json_put_text(const char *text, FILE *out);

/* The column's cell in the loaded row: one number or boolean bare, anything else as text. Numbers
 * do not go through Jansson, which has neither 64 unsigned bits nor six fixed decimals. */
void cb_json_put_cell(CbPrinter *printer, const CbQueryColumn *column);

/* A new object with the text of each global. */
json_t *cb_json_globals(const CbPrinter *printer);

/* Adds the attribute's metadata, its alias and its unit; with `whole`, its declaration too. */
void cb_json_describe(const CbPrinter *printer, const CbAttribute *attribute, gboolean whole,
                      json_t *object);
