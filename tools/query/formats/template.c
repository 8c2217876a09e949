/* The format "format": a line of the user's own for each row, such as "%[20]region% %[8r]count%".
 */
#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/query/printer.h"

#include <string.h>

#define MAX_WIDTH 1000

typedef struct {
    char *before;
    char *name; /* NULL in the last piece */
    uint64_t width;
    char alignment;
} Piece;

static void clear_piece(gpointer data)
{
    g_free(((Piece *)data)->before);
    g_free(((Piece *)data)->name);
}

/* The width may stand before the name or after it. */
static gboolean parse_field(const char *field, Piece *piece)
{
    const char *open = strchr(field, '[');
    const char *end = open ? cb_scan_uint(open + 1, &piece->width) : NULL;
    if (end && *end && strchr("lrc", *end))
        piece->alignment = *end++;
    if (open && (!end || *end != ']' || piece->width > MAX_WIDTH))
        return FALSE;
    piece->name =
        open ? g_strdup_printf("%.*s%s", (int)(open - field), field, end + 1) : g_strdup(field);
    return TRUE;
}

static GArray *parse(const char *text, GError **error)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(pieces, clear_piece);
    g_auto(GStrv) parts = g_strsplit(text, "%", -1);
    for (char **part = parts; *part; part += part[1] ? 2 : 1) {
        Piece piece = {.alignment = 'l'};
        if (part[1] && !parse_field(part[1], &piece)) {
            cb_fail_usage(error,
                          "'%.40s' is no field; write %%NAME%% or %%[20r]NAME%%, up to %d wide",
                          part[1], MAX_WIDTH);
            return NULL;
        }
        piece.before = g_strdup(*part);
        g_array_append_val(pieces, piece);
    }
    return g_steal_pointer(&pieces);
}

static gboolean check(const CbQuery *query, GError **error)
{
    const char *text = cb_query_option(query, "format");
    if (!text)
        return cb_fail_usage(error, "format needs a template, as in format(\"%%region%%\")");
    g_autoptr(GArray) pieces = parse(text, error);
    return pieces != NULL;
}

/* The template and the title are the user's own, and are printed as typed. */
static void begin(CbPrinter *printer)
{
    GArray *pieces = printer->state = parse(cb_query_option(printer->query, "format"), NULL);
    g_assert(pieces); /* `check` has passed it */
    cb_layout_free(printer->layout);
    printer->layout = cb_layout_new(printer->store, 0);
    for (guint i = 0; i < pieces->len && g_array_index(pieces, Piece, i).name; i++)
        cb_layout_add(printer->layout, g_array_index(pieces, Piece, i).name, NULL);
    const char *title = cb_query_option(printer->query, "title");
    if (title)
        fprintf(printer->out, "%s\n", title);
}

static void put_field(const Piece *piece, const char *text, FILE *out)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    size_t width = cb_text_width(safe);
    int room = (int)(piece->width - MIN(piece->width, width));
    int left = piece->alignment == 'r' ? room : piece->alignment == 'c' ? room / 2 : 0;
    fprintf(out, "%*s%s%*s", left, "", safe, room - left, "");
}

static void put_row(CbPrinter *printer, const CbRecord *row)
{
    const GArray *pieces = printer->state;
    CbLayout *layout = printer->layout;
    cb_layout_load(layout, row);
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        fputs(piece->before, printer->out);
        if (piece->name)
            put_field(piece, cb_layout_text(layout, layout->columns->pdata[i]), printer->out);
    }
    putc_unlocked('\n', printer->out);
}

const CbPrinterKind cb_template_printer = {
    .name = "format",
    .options = {{"format", CB_OPTION_TEXT}, {"title", CB_OPTION_TEXT}},
    .check = check,
    .begin = begin,
    .row = put_row,
    .free_state = (GDestroyNotify)g_array_unref,
};
