/* Folded stacks, as flamegraph.pl reads them: names with semicolons between, a space, a number. */
#include "tools/export/export.h"

#include <inttypes.h>
#include <string.h>

static char *make_name(const CbTreeNode *symbol)
{
    const gboolean in_kernel = g_strcmp0(cb_call_module(symbol), CB_KERNEL_MODULE) == 0;
    char *name =
        g_strdelimit(g_strconcat(cb_call_name(symbol), in_kernel ? "_[k]" : NULL, NULL), ";", ':');
    /* A second number at the end of a line would make it a comparison of two profiles. */
    char *space = strrchr(name, ' ');
    if (space && space[1 + strspn(space + 1, G_CSET_DIGITS ".")] == '\0')
        *space = '_';
    return name;
}

gboolean cb_export_folded(const CbExport *job, FILE *out, GError **error)
{
    g_auto(CbExportInput) input = {0};
    if (!cb_export_read(job, CB_CALLS_BY_NAME, &input, error))
        return FALSE;
    const CbCallTree *calls = input.calls;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < calls->names->nodes->len; i++)
        g_ptr_array_add(names, make_name(cb_tree_node(calls->names, i)));

    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (guint i = 0; i < calls->tree->nodes->len; i++) {
        const CbTreeNode *leaf = cb_tree_node(calls->tree, i);
        if (leaf->costs[0].self == 0)
            continue;
        for (const CbTreeNode *call = leaf; call->parent; call = call->parent)
            g_ptr_array_add(stack, names->pdata[call->flat->index]);
        while (stack->len > 0) {
            fputs(g_ptr_array_remove_index(stack, stack->len - 1), out);
            fputc(stack->len > 0 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", leaf->costs[0].self);
    }
    return TRUE;
}
