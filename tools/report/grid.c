#include "tools/report/grid.h"

#include "loader/base/text.h"

#include <string.h>

#define INDENT 2      /* a level */
#define MAX_LEVELS 32 /* deeper rows get their depth as a number instead of more indentation */
#define MIN_LEVELS 2
#define MIN_LABEL 10

typedef struct {
    uint32_t depth;
    char *label;
    size_t label_width;
    char *tag;
    char *title; /* to print before it */
    CbStyle style;
} GridRow;

typedef struct {
    const char *heading;
    GPtrArray *cells;
    size_t width;
} GridColumn;

struct CbGrid {
    const char *heading;
    const CbFormatOptions *options;
    GArray *rows;
    GArray *columns;
    char *next_title;
    size_t labels_width; /* what they would take if none were cut */
    size_t columns_width;
    const char *gap;
};

static const char *const escapes[] = {
    [CB_STYLE_TITLE] = "\033[1m",
    [CB_STYLE_HOT] = "\033[1;33m",
    [CB_STYLE_FAINT] = "\033[2m",
};

static void clear_row(gpointer data)
{
    GridRow *row = data;
    g_free(row->label);
    g_free(row->tag);
    g_free(row->title);
}

static void clear_column(gpointer data)
{
    g_ptr_array_unref(((GridColumn *)data)->cells);
}

CbGrid *cb_grid_new(const char *heading, const CbFormatOptions *options)
{
    CbGrid *grid = g_new0(CbGrid, 1);
    grid->heading = heading;
    grid->options = options;
    grid->rows = g_array_new(FALSE, FALSE, sizeof(GridRow));
    grid->columns = g_array_new(FALSE, FALSE, sizeof(GridColumn));
    g_array_set_clear_func(grid->rows, clear_row);
    g_array_set_clear_func(grid->columns, clear_column);
    grid->labels_width = strlen(heading);
    return grid;
}

void cb_grid_free(CbGrid *grid)
{
    g_array_unref(grid->rows);
    g_array_unref(grid->columns);
    g_free(grid->next_title);
    g_free(grid);
}

/* What a row takes beside its label: indentation, its depth if that is not enough, and the tag. */
static size_t trimmings_width(const GridRow *row, uint32_t max_level)
{
    size_t width = (size_t)INDENT * (MIN(row->depth, max_level) - 1);
    if (row->depth > max_level) {
        width += strlen("[] ");
        for (uint32_t rest = row->depth; rest > 0; rest /= 10)
            width++;
    }
    return width + (row->tag ? strlen(row->tag) + 1 : 0);
}

/* The room below which some label would be cut beyond recognition. */
static size_t least_room(const CbGrid *grid, uint32_t max_level)
{
    size_t room = 0;
    for (guint r = 0; r < grid->rows->len; r++) {
        const GridRow *row = &g_array_index(grid->rows, GridRow, r);
        size_t needed = trimmings_width(row, max_level) + MIN(row->label_width, MIN_LABEL);
        room = MAX(room, needed);
    }
    return room;
}

static char *fit_label(const GridRow *row, uint32_t max_level, size_t room)
{
    size_t taken = trimmings_width(row, max_level);
    g_autofree char *depth = row->depth > max_level ? g_strdup_printf("[%u] ", row->depth) : NULL;
    g_autofree char *label = cb_text_shorten(row->label, room - MIN(taken, room));
    return g_strconcat(depth ? depth : "", label, row->tag ? " " : NULL, row->tag, NULL);
}

void cb_grid_add_row(CbGrid *grid, uint32_t depth, char *label, char *tag, CbStyle style)
{
    GridRow row = {depth, label, cb_text_width(label), tag, g_steal_pointer(&grid->next_title),
                   style};
    g_array_append_val(grid->rows, row);
    size_t width = trimmings_width(&row, MAX_LEVELS) + row.label_width;
    grid->labels_width = MAX(grid->labels_width, width);
}

void cb_grid_add_title(CbGrid *grid, char *title)
{
    g_free(grid->next_title);
    grid->next_title = title;
}

void cb_grid_add_column(CbGrid *grid, const char *heading, GPtrArray *cells)
{
    size_t width = 0;
    for (guint i = 0; i < cells->len; i++)
        if (cells->pdata[i])
            width = MAX(width, cb_text_width(cells->pdata[i]));
    if (width == 0) {
        g_ptr_array_unref(cells);
        return;
    }
    GridColumn column = {heading, cells, MAX(width, cb_text_width(heading))};
    g_array_append_val(grid->columns, column);
    grid->columns_width += strlen(grid->gap) + column.width;
}

void cb_grid_start_columns(CbGrid *grid, gboolean tight)
{
    grid->gap = tight ? " " : "  ";
    g_array_set_size(grid->columns, 0);
    grid->columns_width = 0;
}

gboolean cb_grid_fits(const CbGrid *grid, size_t enough)
{
    size_t least = least_room(grid, MIN_LEVELS);
    return grid->options->width == 0 ||
           MIN(grid->labels_width, MAX(enough, least)) + grid->columns_width <=
               grid->options->width;
}

static void print_line(const char *text, CbStyle style, const CbFormatOptions *options, FILE *out)
{
    if (options->colour && escapes[style])
        fprintf(out, "%s%s\033[0m", escapes[style], text);
    else
        fputs(text, out);
    fputc('\n', out);
}

void cb_print_text(const char *text, size_t indent, CbStyle style, const CbFormatOptions *options,
                   FILE *out)
{
    g_autofree char *wrapped = cb_text_wrap(text, options->width, indent);
    print_line(wrapped, style, options, out);
}

static size_t room_for_labels(const CbGrid *grid)
{
    size_t width = grid->options->width;
    if (width == 0)
        return grid->labels_width;
    size_t left = width - MIN(grid->columns_width, width);
    return MIN(grid->labels_width, MAX(left, least_room(grid, MIN_LEVELS)));
}

typedef struct {
    char *text;
    size_t width; /* with the branches before it */
    uint32_t level;
    uint64_t continued; /* as 1 << level: where a later row has the same parent */
} Label;

static void clear_label(gpointer data)
{
    g_free(((Label *)data)->text);
}

static GArray *fit_labels(const CbGrid *grid)
{
    const size_t room = room_for_labels(grid);
    uint32_t max_level = MAX_LEVELS;
    while (max_level > MIN_LEVELS && least_room(grid, max_level) > room)
        max_level--;

    GArray *labels = g_array_new(FALSE, FALSE, sizeof(Label));
    g_array_set_clear_func(labels, clear_label);
    g_array_set_size(labels, grid->rows->len);
    uint64_t continued = 0;
    for (guint r = grid->rows->len; r-- > 0;) {
        const GridRow *row = &g_array_index(grid->rows, GridRow, r);
        const uint32_t level = CLAMP(row->depth, 1, max_level);
        char *text = fit_label(row, max_level, room);
        g_array_index(labels, Label, r) =
            (Label){text, (size_t)INDENT * (level - 1) + cb_text_width(text), level, continued};
        const uint64_t own = UINT64_C(1) << level;
        continued = (continued & (own - 1)) | own;
    }
    return labels;
}

static void append_label(GString *line, const Label *label, gboolean unicode)
{
    static const char *const branches[2][2][2] = {{{"  ", "| "}, {"`-", "|-"}},
                                                  {{"  ", "│ "}, {"└─", "├─"}}};
    for (uint32_t level = 2; level <= label->level; level++)
        g_string_append(
            line, branches[unicode != 0][level == label->level][label->continued >> level & 1]);
    g_string_append(line, label->text);
}

/* The cells of a row, or with -1 the headings, after `padding` more spaces. */
static void append_cells(GString *line, const CbGrid *grid, gssize row, size_t padding)
{
    const size_t gap = grid->columns->len ? strlen(grid->gap) : 0;
    for (guint c = 0; c < grid->columns->len; c++, padding = 0) {
        const GridColumn *column = &g_array_index(grid->columns, GridColumn, c);
        const char *cell = row < 0 ? column->heading : column->cells->pdata[row];
        cell = cell ? cell : "-";
        const size_t start = line->len, length = strlen(cell);
        padding += gap + column->width - cb_text_width(cell);
        g_string_set_size(line, start + padding + length);
        memset(line->str + start, ' ', padding);
        memcpy(line->str + start + padding, cell, length);
    }
}

/* All sections have the same widths, so that they line up. */
void cb_grid_print(const CbGrid *grid, FILE *out)
{
    const CbFormatOptions *options = grid->options;
    g_autoptr(GArray) labels = fit_labels(grid);
    size_t width = cb_text_width(grid->heading);
    for (guint r = 0; r < labels->len; r++)
        width = MAX(width, g_array_index(labels, Label, r).width);
    g_autoptr(GString) headings = g_string_new(grid->heading);
    append_cells(headings, grid, -1, width - cb_text_width(grid->heading));

    g_autoptr(GString) line = g_string_new(NULL);
    for (guint r = 0; r < grid->rows->len; r++) {
        const GridRow *row = &g_array_index(grid->rows, GridRow, r);
        const Label *label = &g_array_index(labels, Label, r);
        if (r == 0 || row->title) {
            fputc('\n', out);
            if (row->title)
                cb_print_text(row->title, 2, CB_STYLE_TITLE, options, out);
            print_line(headings->str, row->title ? CB_STYLE_PLAIN : CB_STYLE_TITLE, options, out);
        }
        g_string_truncate(line, 0);
        append_label(line, label, options->unicode);
        append_cells(line, grid, r, width - label->width);
        print_line(g_strchomp(line->str), row->style, options, out);
    }
}
