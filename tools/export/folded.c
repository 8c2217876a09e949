/* Folded stacks, as flamegraph.pl reads them: names with semicolons between, a space, a number. */
#include "loader/model/samples.h"
#include "tools/export/calls.h"

#include <inttypes.h>
#include <string.h>

static char *make_name(const CbSymbol *symbol)
{
    const gboolean in_kernel = g_strcmp0(symbol->module, CB_KERNEL_MODULE) == 0;
    char *name = g_strdelimit(g_strconcat(symbol->name, in_kernel ? "_[k]" : NULL, NULL), ";", ':');
    /* A second number at the end of a line would make it a comparison of two profiles. */
    char *space = strrchr(name, ' ');
    if (space && space[1 + strspn(space + 1, G_CSET_DIGITS ".")] == '\0')
        *space = '_';
    return name;
}

gboolean cb_export_folded(const CbExport *job, FILE *out, GError **error)
{
    g_autoptr(CbCalls) calls = cb_calls_read(job, FALSE, error);
    if (!calls)
        return FALSE;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < calls->symbols->len; i++)
        g_ptr_array_add(names, make_name(calls->symbols->pdata[i]));

    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (guint i = 0; i < calls->calls->len; i++) {
        const CbCall *leaf = calls->calls->pdata[i];
        if (leaf->self[0] == 0)
            continue;
        for (const CbCall *call = leaf; call->parent; call = call->parent)
            g_ptr_array_add(stack, names->pdata[call->symbol->index]);
        while (stack->len > 0) {
            fputs(g_ptr_array_steal_index(stack, stack->len - 1), out);
            fputc(stack->len > 0 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", leaf->self[0]);
    }
    return TRUE;
}
