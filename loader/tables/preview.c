#include "loader/tables/preview.h"

#include "loader/tables/outside_fold.h"

void cb_preview(CbTables *tables, struct cb_thread *thread, struct cb_node *top, uint64_t now_ns)
{
    if (thread->leaving &&
        tables->map_elements) /* in an arena, it has ended and is not yet retired */
        return;
    here.tables = tables;
    collect_time_until(thread, now_ns);
    split_time(thread, top, now_ns, 0);
}
