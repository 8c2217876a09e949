#include "tools/collector/channel_call.h"

#include "tools/collector/adapters.h"
#include "tools/collector/created.h"
#include "tools/collector/every_thread.h"
#include "tools/collector/heap.h"
#include "tools/collector/io.h"
#include "tools/collector/job.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/marks.h"

void cb_channel_call(struct channel_call *request)
{
    const enum channel_op op = request->op;
    const gboolean writes =
        op == CHANNEL_FLUSH || op == CHANNEL_REPORT || op == CHANNEL_FLUSH_COLLECTIVELY;
    const gboolean starts = op == CHANNEL_CREATE || op == CHANNEL_START;
    cb_heap_own(1);
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) text = g_string_new(NULL);
    cb_heap_own(-1);
    CbCallRest rest = {-1, settings, text};
    if (writes)
        cb_host_import_adiak(ADIAK_AT_FLUSH);
    if (writes || starts)
        cb_job_look();
    {
        CB_IN_A_CALL;
        cb_created_act(request, &rest);
    }

    if (starts || op == CHANNEL_FLUSH_COLLECTIVELY) { /* which needs MPI's, started or not */
        cb_adapters_load_wanted();
        cb_job_look();
    }
    if (starts) {
        cb_io_redirect_if_wanted();
        cb_every_thread_hook();
    }
    if (rest.slot >= 0)
        cb_marks_push(rest.slot, request->marks, request->n_marks);
    for (guint i = 0; i < settings->len; i += 2)
        request->visit(settings->pdata[i], settings->pdata[i + 1], request->data);
    if (text->len)
        request->sink(text->str, text->len, request->data);
}
