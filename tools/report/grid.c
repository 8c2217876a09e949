#include "tools/report/grid.h"

#include "loader/base/text.h"
#include "tools/report/cells.h"

#include <libsmartcols.h>
#include <stdlib.h>
#include <string.h>

#define INDENT 2      /* a level, as libsmartcols draws it */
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
    GridColumn column = {heading, cells};
    g_array_append_val(grid->columns, column);
    grid->columns_width += strlen(grid->gap) + MAX(width, cb_text_width(heading));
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

void cb_print_text(const char *text, size_t indent, CbStyle style, const CbFormatOptions *options,
                   FILE *out)
{
    g_autofree char *wrapped = cb_text_wrap(text, options->width, indent);
    if (options->colour && escapes[style])
        fprintf(out, "%s%s\033[0m\n", escapes[style], wrapped);
    else
        fprintf(out, "%s\n", wrapped);
}

static size_t room_for_labels(const CbGrid *grid)
{
    size_t width = grid->options->width;
    if (width == 0)
        return grid->labels_width;
    size_t left = width - MIN(grid->columns_width, width);
    return MIN(grid->labels_width, MAX(left, least_room(grid, MIN_LEVELS)));
}

static struct libscols_table *make_table(const CbGrid *grid)
{
    struct libscols_table *table = cb_table_new(grid->gap);
    scols_table_enable_ascii(table, !grid->options->unicode);
    scols_table_new_column(table, grid->heading, 0, SCOLS_FL_TREE);
    for (guint c = 0; c < grid->columns->len; c++)
        scols_table_new_column(table, g_array_index(grid->columns, GridColumn, c).heading, 0,
                               SCOLS_FL_RIGHT);

    size_t room = room_for_labels(grid);
    uint32_t max_level = MAX_LEVELS;
    while (max_level > MIN_LEVELS && least_room(grid, max_level) > room)
        max_level--;

    struct libscols_line *above[MAX_LEVELS + 1] = {0};
    for (guint r = 0; r < grid->rows->len; r++) {
        const GridRow *row = &g_array_index(grid->rows, GridRow, r);
        uint32_t level = CLAMP(row->depth, 1, max_level);
        struct libscols_line *line = scols_table_new_line(table, above[level - 1]);
        above[level] = line;
        g_autofree char *label = fit_label(row, max_level, room);
        scols_line_set_data(line, 0, label);
        for (guint c = 0; c < grid->columns->len; c++) {
            const char *cell = g_array_index(grid->columns, GridColumn, c).cells->pdata[r];
            scols_line_set_data(line, c + 1, cell ? cell : "-");
        }
    }
    return table;
}

/* It is drawn as one table, so that the sections line up, and the titles go between its lines. */
void cb_grid_print(const CbGrid *grid, FILE *out)
{
    if (grid->rows->len == 0)
        return;
    CbFormatOptions unwrapped = *grid->options;
    unwrapped.width = 0;
    g_autofree char *text = cb_table_draw(make_table(grid));
    char *rest = text;
    const char *headings = strsep(&rest, "\n");
    for (guint r = 0; r < grid->rows->len && rest; r++) {
        const GridRow *row = &g_array_index(grid->rows, GridRow, r);
        if (r == 0 || row->title) {
            fputc('\n', out);
            if (row->title)
                cb_print_text(row->title, 2, CB_STYLE_TITLE, grid->options, out);
            cb_print_text(headings, 0, row->title ? CB_STYLE_PLAIN : CB_STYLE_TITLE, &unwrapped,
                          out);
        }
        cb_print_text(g_strchomp(strsep(&rest, "\n")), 0, row->style, &unwrapped, out);
    }
}
