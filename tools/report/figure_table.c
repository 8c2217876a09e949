#include "tools/report/labels.h"
#include "tools/report/parallel.h"

#include <string.h>

CbFigureTable cb_figure_table_new(const char *heading, const CbFormatOptions *options)
{
    return (CbFigureTable){cb_grid_new(heading, options), options, g_ptr_array_new()};
}

void cb_figure_table_add(CbFigureTable *table, uint32_t depth, char *label, char *tag,
                         const CbFigures *figures)
{
    cb_grid_add_row(table->grid, depth, label, tag, CB_STYLE_PLAIN);
    g_ptr_array_add(table->rows, (gpointer)figures);
}

static void add_columns(const CbFigureTable *table, const CbGridLayout *layout)
{
    g_auto(GStrv) names = g_strsplit(layout->columns, ",", -1);
    cb_grid_start_columns(table->grid, layout->tight);
    for (char **name = names; *name; name++) {
        char *heading = *name;
        const CbColumn *column = cb_column_find(strsep(&heading, "="));
        GPtrArray *cells = g_ptr_array_new_full(table->rows->len, g_free);
        for (guint i = 0; i < table->rows->len; i++)
            g_ptr_array_add(cells, cb_format_cell(column, table->rows->pdata[i], &(CbTildes){0}));
        cb_grid_add_column(table->grid, heading ? g_intern_string(heading) : column->heading,
                           cells);
    }
}

void cb_figure_table_finish(CbFigureTable *table, const CbGridLayout *layouts, FILE *out)
{
    do
        add_columns(table, layouts);
    while (!cb_grid_fits(table->grid, layouts->enough) && (layouts++)->enough > 0);
    cb_grid_print(table->grid, out);
    cb_grid_free(table->grid);
    g_ptr_array_unref(table->rows);
}

void cb_print_paragraph(CbStyle style, const CbFormatOptions *options, FILE *out,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fputc('\n', out);
    cb_print_text(text, 0, style, options, out);
}
