#include "tools/diff/listing.h"

#include "loader/base/text.h"
#include "tools/diff/side.h"
#include "tools/report/labels.h"

#include <math.h>
#include <string.h>

#define ROOM_FOR_LABELS 24

struct CbListingTable {
    const CbListing *listing;
    const char *const *headings;
    CbGrid *grid;       /* for a terminal */
    GPtrArray *labels;  /* for Markdown */
    GPtrArray *columns; /* each a GPtrArray of cells */
};

/* The entity keeps a forge from making a mention or a reference of what follows. */
static char *to_markdown(const char *safe)
{
    GString *text = g_string_new(NULL);
    for (const char *c = safe; *c; c++) {
        if (strchr("\\`*_[]<>&|~#!$", *c) || (*c == ':' && c[1] && c[1] != ' '))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *c);
        if (*c == '@' || (*c == '#' && g_ascii_isdigit(c[1])))
            g_string_append(text, "&#8288;");
    }
    return g_string_free(text, FALSE);
}

static void print(const CbListing *listing, gboolean is_item, CbStyle style, char *text)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    g_autofree char *escaped = listing->markdown ? to_markdown(safe) : NULL;
    g_autofree char *item = g_strconcat("- ", safe, NULL);
    const char *stress = style == CB_STYLE_PLAIN ? "" : "**";
    if (!listing->markdown)
        cb_print_text(is_item ? item : safe, is_item ? 2 : 0, style, listing->options,
                      listing->out);
    else if (is_item)
        fprintf(listing->out, "- %s\n", escaped);
    else
        fprintf(listing->out, "%s%s%s\n\n", stress, escaped, stress);
    g_free(text);
}

void cb_listing_text(const CbListing *listing, CbStyle style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(listing, FALSE, style, g_strdup_vprintf(format, args));
    va_end(args);
}

void cb_listing_item(const CbListing *listing, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(listing, TRUE, CB_STYLE_PLAIN, g_strdup_vprintf(format, args));
    va_end(args);
}

void cb_listing_section(const CbListing *listing, const char *title)
{
    fputc('\n', listing->out);
    if (title)
        cb_listing_text(listing, CB_STYLE_TITLE, "%s", title);
}

CbListingTable *cb_listing_table(const CbListing *listing, const char *const *headings)
{
    CbListingTable *table = g_new(CbListingTable, 1);
    *table = (CbListingTable){listing, headings, cb_grid_new(headings[0], listing->options),
                              g_ptr_array_new_with_free_func(g_free),
                              g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    while (headings[table->columns->len + 1])
        g_ptr_array_add(table->columns, g_ptr_array_new_with_free_func(g_free));
    return table;
}

void cb_listing_row(CbListingTable *table, const CbPath *path, const char *label, const char *tag,
                    CbStyle style, char **cells)
{
    for (guint c = 0; c < table->columns->len; c++) {
        g_ptr_array_add(table->columns->pdata[c], cells[c] ? cb_text_for_terminal(cells[c]) : NULL);
        g_free(cells[c]);
    }
    if (!table->listing->markdown) {
        cb_grid_add_row(table->grid, path ? path->depth : 1,
                        cb_text_for_terminal(path ? path->name : label), g_strdup(tag), style);
        return;
    }
    g_autofree char *safe = path ? cb_path_to_text(path) : cb_text_for_terminal(label);
    g_autofree char *escaped = to_markdown(safe);
    g_ptr_array_add(table->labels, g_strconcat(escaped, tag ? " **" : NULL, tag, "**", NULL));
}

static void print_grid(const CbListingTable *table)
{
    for (gboolean tight = FALSE; tight <= TRUE; tight++) {
        cb_grid_start_columns(table->grid, tight);
        for (guint c = 0; c < table->columns->len; c++)
            cb_grid_add_column(table->grid, table->headings[c + 1],
                               g_ptr_array_ref(table->columns->pdata[c]));
        if (cb_grid_fits(table->grid, ROOM_FOR_LABELS))
            break;
    }
    cb_grid_print(table->grid, table->listing->out);
}

static gboolean has_values(const GPtrArray *cells)
{
    for (guint i = 0; i < cells->len; i++)
        if (cells->pdata[i])
            return TRUE;
    return FALSE;
}

static void print_markdown(const CbListingTable *table)
{
    FILE *out = table->listing->out;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    fprintf(out, "\n| %s |", table->headings[0]);
    for (guint c = 0; c < table->columns->len; c++) {
        if (has_values(table->columns->pdata[c])) {
            g_ptr_array_add(shown, table->columns->pdata[c]);
            fprintf(out, " %s |", table->headings[c + 1]);
        }
    }
    fputs("\n| --- |", out);
    for (guint c = 0; c < shown->len; c++)
        fputs(" ---: |", out);
    for (guint r = 0; r < table->labels->len; r++) {
        fprintf(out, "\n| %s |", (const char *)table->labels->pdata[r]);
        for (guint c = 0; c < shown->len; c++) {
            const char *cell = ((const GPtrArray *)shown->pdata[c])->pdata[r];
            g_autofree char *escaped = to_markdown(cell ? cell : "-");
            fprintf(out, " %s |", escaped);
        }
    }
    fputc('\n', out);
}

void cb_listing_print(CbListingTable *table)
{
    if (!table->listing->markdown)
        print_grid(table);
    else if (table->labels->len > 0)
        print_markdown(table);
    cb_grid_free(table->grid);
    g_ptr_array_unref(table->labels);
    g_ptr_array_unref(table->columns);
    g_free(table);
}

char *cb_format_measure(const char *measure, double value)
{
    if (isnan(value))
        return NULL;
    const uint64_t whole = cb_number_value(CB_TYPE_UINT, round(value)).u;
    if (cb_measure_is_time(measure))
        return cb_format_duration(whole);
    return value < 1000 && value != round(value) ? g_strdup_printf("%.1f", value)
                                                 : cb_format_count(whole);
}
