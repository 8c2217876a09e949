/* Paragraphs and tables, as text for a terminal or as Markdown. They take any bytes, as text. */
#pragma once

#include "tools/report/grid.h"

typedef struct {
    FILE *out;
    const CbFormatOptions *options;
    gboolean markdown;
} CbListing;

G_GNUC_PRINTF(3, 4)
void cb_listing_text(const CbListing *listing, CbStyle style, const char *format, ...);
G_GNUC_PRINTF(2, 3) void cb_listing_item(const CbListing *listing, const char *format, ...);
/* An empty line, and the title unless it is NULL. */
void cb_listing_section(const CbListing *listing, const char *title);

typedef struct CbListingTable CbListingTable;

/* The headings end with NULL and must outlive the table. The first is that of the labels. */
CbListingTable *cb_listing_table(const CbListing *listing, const char *const *headings);

/* Rows are a tree if they have paths, and `label` is for one that has none. The tag may be NULL.
 * Takes the cells, one for each further heading, of which any may be NULL. */
void cb_listing_row(CbListingTable *table, const CbPath *path, const char *label, const char *tag,
                    CbStyle style, char **cells);

/* After an empty line, and without the columns that are empty. Frees the table. */
void cb_listing_print(CbListingTable *table);

/* A mean or the like, as a duration or a count; NULL for NAN. The caller frees it. */
char *cb_format_measure(const char *measure, double value);
