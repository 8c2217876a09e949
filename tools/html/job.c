/* A parallel job's part of the page. The regions' efficiencies are columns, like any figure. */
#include "tools/html/html.h"

#include "tools/analysis/efficiency.h"
#include "tools/report/parallel.h"

static json_t *list_delays(const CbView *view)
{
    g_autoptr(GArray) rows = cb_delay_rows(view, 0);
    json_t *list = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const CbDelayRow *row = &g_array_index(rows, CbDelayRow, i);
        json_t *cells = json_array();
        for (size_t c = 0; c < CB_N_DELAY_CELLS; c++)
            json_array_append_new(cells, cb_page_text(row->cells[c] ? row->cells[c] : ""));
        json_array_append_new(list,
                              json_pack("{so si sb so}", "label", cb_page_text(row->label), "depth",
                                        (int)row->depth, "isPath", row->is_path, "cells", cells));
    }
    return list;
}

void cb_page_write_job(const CbView *view, CbPage *page)
{
    if (!cb_parallel_check(view, CB_SHOW_EFFICIENCY, NULL))
        return;
    g_auto(GStrv) warnings = cb_efficiency_warnings(view->report);
    g_autofree char *legend = cb_efficiency_legend(view);
    g_autofree char *waiting = cb_delays_summary(view);
    json_t *notes = json_pack("[o]", cb_page_text(legend));
    for (char **warning = warnings; *warning; warning++)
        json_array_append_new(notes, cb_page_text(*warning));
    cb_page_set(page, "job",
                json_pack("{so so so}", "notes", notes, "waiting", cb_page_text(waiting), "delays",
                          list_delays(view)));
}
