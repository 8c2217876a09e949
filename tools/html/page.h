/*
 * One HTML file: a fixed script and style, and one JSON object that the script draws. The object is
 * written a member at a time; assets/data.js describes it. Users' text is nowhere else in the file.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

typedef struct CbPage CbPage;

typedef enum {
    CB_BOX_GROUP,
    CB_BOX_REGION,
    CB_BOX_FUNCTION,
    CB_BOX_KERNEL,
} CbBoxKind;

/* The caller checks `out` for errors, after cb_page_end. The title may be any bytes. */
CbPage *cb_page_begin(const char *title, FILE *out);
/* Frees the page. */
void cb_page_end(CbPage *page);

/* Both take the value. The items of a list must be appended with nothing else between them. */
void cb_page_set(CbPage *page, const char *key, json_t *value);
void cb_page_append(CbPage *page, const char *list, json_t *item);

/* Adds a node to the tree, after its parent. The root's is -1. */
void cb_page_add_node(CbPage *page, int parent, CbBoxKind kind, const char *name);

/* A new string of any bytes, with the escapes of a text report; null for NULL. */
json_t *cb_page_text(const char *bytes);
G_GNUC_PRINTF(1, 2) json_t *cb_page_printf(const char *format, ...);

/* For text that repeats: a new integer, its place in the page's "names". */
json_t *cb_page_name(CbPage *page, const char *bytes);
