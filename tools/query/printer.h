/* FORMAT: prints an engine's rows. Each format is in formats/, with a line in printer.c. */
#pragma once

#include "tools/query/layout.h"

#include <stdio.h>

/* Formats read its members freely. */
typedef struct {
    const CbQuery *query;
    const CbPrinterKind *kind;
    CbStore *store;
    FILE *out;
    const char *out_name;
    CbLayout *layout;
    GPtrArray *held;         /* CbRecord: see cb_printer_hold */
    uint64_t n_printed;      /* the format's to count */
    const CbRecord *globals; /* at the end */
    const char *warning;     /* what the format has to tell the user, or NULL */
    void *state;             /* the format's */
} CbPrinter;

typedef enum {
    CB_OPTION_FLAG,
    CB_OPTION_TEXT,
    CB_OPTION_WIDTH,
} CbOptionType;

typedef struct {
    const char *name;
    CbOptionType type;
} CbPrinterOption;

#define CB_MAX_PRINTER_OPTIONS 6

/* Any of the functions but `row` may be NULL. */
struct CbPrinterKind {
    const char *name;
    CbPrinterOption options[CB_MAX_PRINTER_OPTIONS + 1]; /* in the order of their positions */
    unsigned layout_flags;
    gboolean takes_globals; /* `row` gets the files' globals records too */
    gboolean (*check)(const CbQuery *query, GError **error);
    void (*begin)(CbPrinter *printer);
    void (*row)(CbPrinter *printer, const CbRecord *row);
    gboolean (*end)(CbPrinter *printer, GError **error);
    GDestroyNotify free_state;
};

extern const CbPrinterKind cb_cali_printer, cb_csv_printer, cb_expand_printer, cb_json_printer,
    cb_json_split_printer, cb_table_printer, cb_template_printer, cb_tree_printer;

/* NULL past the last format. */
const CbPrinterKind *cb_printer_kind_at(size_t index);

/* Sets an option of the query's format from "name", "name=value" or a value in this position. */
gboolean cb_printer_take_argument(CbQuery *query, const char *argument, size_t position,
                                  GError **error);

/* Whether the query's format can work with its options. */
gboolean cb_printer_check(const CbQuery *query, GError **error);

/* Prints in the query's format, or else as .cali. The stream stays the caller's, to check for
 * errors.
 */
CbPrinter *cb_printer_new(const CbQuery *query, CbStore *store, FILE *out, const char *out_name);
void cb_printer_free(CbPrinter *printer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPrinter, cb_printer_free)

/* A CbRecordFunc. */
void cb_printer_add(const CbRecord *record, void *printer);

gboolean cb_printer_finish(CbPrinter *printer, const CbRecord *globals, GError **error);

/* For formats: keeps the row until the end, where every column of the layout is then known. */
void cb_printer_hold(CbPrinter *printer, const CbRecord *row);

/* For formats: prints text so that it does nothing to a terminal. */
void cb_printer_put(CbPrinter *printer, const char *text);
