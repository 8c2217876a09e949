#include "loader/samples/traced_stacks.h"

#include "loader/samples/stacks.h"

#include <string.h>

#define SYMBOL_WAIT_US 50
/* Static functions of the annotation library may lie between two that are known by their names. */
#define MOST_UNRECOGNISED 3

static CbTracedCall describe(const CbCodeAddress *address, gboolean is_caller)
{
    const GArray *lines = cb_code_address_lines(address);
    const CbSourceLine *innermost = &g_array_index(lines, CbSourceLine, lines->len - 1);
    return (CbTracedCall){address->address + (is_caller && address->address),
                          g_intern_string(g_array_index(lines, CbSourceLine, 0).function),
                          g_intern_string(address->image->origin.path),
                          g_intern_string(innermost->file), innermost->line};
}

static gboolean is_profilers(const CbCodeAddress *address)
{
    const char *function = g_array_index(cb_code_address_lines(address), CbSourceLine, 0).function;
    return strstr(address->image->origin.path, "/libcali-") ||
           (function &&
            (g_str_has_prefix(function, "cali_") || g_str_has_prefix(function, "cali::")));
}

/* A tail call can leave one of those as the library's outermost frame. */
static gboolean is_librarys_own(const CbCodeAddress *address)
{
    const CbSourceLine *outermost = &g_array_index(cb_code_address_lines(address), CbSourceLine, 0);
    const char *function = outermost->function ? outermost->function : "";
    return (!outermost->file || strstr(outermost->file, "usdt/")) &&
           (strstr(function, "_slowly") || strstr(function, "_plainly") ||
            g_str_has_prefix(function, "update_stack"));
}

static guint count_profilers(const CbStack *stack)
{
    guint n = 0;
    for (guint i = 0; i < stack->n && i <= n + MOST_UNRECOGNISED; i++)
        if (is_profilers(stack->addresses[i]) || (i == n && is_librarys_own(stack->addresses[i])))
            n = i + 1;
    return n;
}

CbTracedStack *cb_traced_stack_new(CbImages *images, const CbSpace *space,
                                   const struct cb_sample *sample, guint skipped)
{
    CbStack *stack = cb_stack_unwind(images, space, sample);
    while (!cb_stack_is_symbolized(stack))
        g_usleep(SYMBOL_WAIT_US);
    const guint first =
        sample->weight ? 0 : (guint)MIN((uint64_t)count_profilers(stack) + skipped, stack->n);
    CbTracedStack *traced = g_malloc(sizeof *traced + (stack->n - first) * sizeof *traced->calls);
    *traced = (CbTracedStack){
        sample->ktime_ns, sample->weight ? sample->registers[CB_REGISTER_PC] : 0, stack->n - first};
    for (guint i = first; i < stack->n; i++)
        traced->calls[i - first] = describe(stack->addresses[i], i > 0);
    cb_stack_free(stack);
    return traced;
}
