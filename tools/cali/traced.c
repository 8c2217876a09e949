#include "tools/cali/traced.h"

#include "loader/base/error.h"
#include "tools/cali/decode.h"
#include "tools/cali/schema.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static gboolean is_piece(const CbNode *node)
{
    return node && node->attribute->type == CB_TYPE_STRING &&
           strcmp(node->attribute->name, CB_TRACE_PROFILE) == 0;
}

GString *cb_traced_profile_text(const CbStore *store, uint64_t number)
{
    for (uint32_t i = cb_store_n_nodes(store); i-- > 0;) {
        g_autoptr(GPtrArray) pieces = g_ptr_array_new();
        const CbNode *node = cb_store_get_node(store, i);
        for (; is_piece(node); node = node->parent)
            g_ptr_array_add(pieces, (gpointer)node->value.s);
        if (pieces->len == 0 || !node || node->value.u != number)
            continue;
        GString *text = g_string_new(NULL);
        for (guint p = pieces->len; p-- > 0;)
            g_string_append(text, pieces->pdata[p]);
        return text;
    }
    return NULL;
}

/* The reader takes files, so the text becomes one. */
CbProfile *cb_traced_profile_read(const GString *text, GError **error)
{
    int fd = memfd_create("profile", MFD_CLOEXEC);
    size_t done = 0;
    for (ssize_t n;
         fd >= 0 && done < text->len && (n = write(fd, text->str + done, text->len - done)) > 0;)
        done += (size_t)n;

    CbProfile *profile = NULL;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    if (done < text->len)
        cb_fail(error, "%s", g_strerror(errno));
    else
        profile = cb_profile_read(path, error);
    if (fd >= 0)
        close(fd);
    return profile;
}

void cb_traced_adopt(CbProfile *profile, const CbProfile *events)
{
    const CbContents *from = cb_profile_contents(events);
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    cb_profile_append_summary(profile, events);
    for (guint i = 0; i < from->processes->len; i++) {
        CbProcess *process = from->processes->pdata[i];
        g_hash_table_insert(copies, process, cb_profile_add_process(profile, process));
    }
    for (guint i = 0; i < from->threads->len; i++) {
        CbThread *thread = from->threads->pdata[i];
        CbThread *copy = cb_profile_add_thread(profile, thread);
        copy->process = g_hash_table_lookup(copies, thread->process);
        g_hash_table_insert(copies, thread, copy);
    }
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        cb_metrics_merge(
            cb_profile_row(profile, g_hash_table_lookup(copies, row->thread), row->path),
            &row->metrics);
    }
    cb_profile_add_note(profile, "The trace does not end with its exact profile, so these figures "
                                 "are from its events, and lack any that were dropped.");
}
