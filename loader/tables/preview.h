/* What a thread that still runs has done since its last mark. */
#pragma once

#include "loader/tables/tables.h"

/* Brings copies of a live thread and of its top node up to `now_ns`. */
void cb_preview(CbTables *tables, struct cb_thread *thread, struct cb_node *top, uint64_t now_ns);
