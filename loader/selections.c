#include "loader/selections.h"

#include "usdt/arch.h"

#include <string.h>

#define SITES_A_GENERATION (CALI_ABI_SELECT_SITES / 2)

typedef struct {
    int fd;
    gconstpointer module;
    uint64_t offset;
    pid_t pid; /* 0: every process */
    uint64_t placed_ticks;
} Selection;

struct CbSelections {
    unsigned site;         /* the first to try; successive generations use opposite halves */
    GArray *current, *old; /* Selection */
};

static void remove_selection(gpointer selection)
{
    cb_uprobe_remove(((Selection *)selection)->fd);
}

static GArray *new_generation(void)
{
    GArray *generation = g_array_new(FALSE, FALSE, sizeof(Selection));
    g_array_set_clear_func(generation, remove_selection);
    return generation;
}

CbSelections *cb_selections_new(void)
{
    CbSelections *selections = g_new(CbSelections, 1);
    *selections = (CbSelections){(unsigned)g_random_int_range(0, CALI_ABI_SELECT_SITES),
                                 new_generation(), new_generation()};
    return selections;
}

void cb_selections_free(CbSelections *selections)
{
    g_array_unref(selections->current);
    g_array_unref(selections->old);
    g_free(selections);
}

static uint64_t site_offset(const CbSelections *selections, uint64_t first, unsigned skip)
{
    const unsigned half = selections->site / SITES_A_GENERATION * SITES_A_GENERATION;
    return first + (half + (selections->site + skip) % SITES_A_GENERATION) * ARCH_NOP_SIZE;
}

/* Whether the process has that site from us: it was selected before, or forked from one that was
 * by then. A child that is older, or has called exec, may have the same site from another. */
static gboolean is_own_site(const CbSelections *selections, gconstpointer module, uint64_t offset,
                            pid_t pid)
{
    CbBirth birth;
    for (uint64_t fork_ticks = UINT64_MAX; pid > 0 && cb_birth_of(pid, &birth);
         fork_ticks = birth.ticks, pid = birth.has_called_exec ? 0 : birth.parent)
        for (guint i = 0; i < selections->current->len; i++) {
            const Selection *selection = &g_array_index(selections->current, Selection, i);
            if (selection->pid == pid && selection->module == module &&
                selection->offset == offset && selection->placed_ticks >= birth.ticks &&
                selection->placed_ticks <= fork_ticks)
                return TRUE;
        }
    return FALSE;
}

static uint64_t own_site(const CbSelections *selections, gconstpointer module, uint64_t first,
                         pid_t tid, pid_t pid, const CbMapping *code)
{
    for (unsigned skip = 0; skip < SITES_A_GENERATION; skip++) {
        char bytes[ARCH_NOP_SIZE];
        const uint64_t offset = site_offset(selections, first, skip);
        if (!cb_read_memory(tid, bytes, sizeof bytes, code->start + offset - code->offset) ||
            memcmp(bytes, ARCH_NOP_BYTES, sizeof bytes) == 0 ||
            is_own_site(selections, module, offset, pid))
            return offset;
    }
    return site_offset(selections, first, 0);
}

gboolean cb_selections_add(CbSelections *selections, gconstpointer module, CbUprobe first,
                           pid_t tid, const CbMapping *code, const CbTarget *only)
{
    Selection selection = {
        .module = module, .pid = only ? only->pid : 0, .placed_ticks = cb_ticks_since_boot()};
    CbUprobe site = first;
    site.offset = selection.offset =
        own_site(selections, module, first.offset, tid, selection.pid, code);
    selection.fd = cb_uprobe_place(&site, only);
    if (selection.fd >= 0)
        g_array_append_val(selections->current, selection);
    return selection.fd >= 0;
}

static void drop_from(GArray *generation, gconstpointer module)
{
    for (guint i = generation->len; i-- > 0;)
        if (g_array_index(generation, Selection, i).module == module)
            g_array_remove_index_fast(generation, i);
}

void cb_selections_drop(CbSelections *selections, gconstpointer module)
{
    drop_from(selections->current, module);
    drop_from(selections->old, module);
}

guint cb_selections_count(const CbSelections *selections)
{
    return selections->current->len;
}

void cb_selections_start_renewal(CbSelections *selections)
{
    g_array_unref(selections->old);
    selections->old = selections->current;
    selections->current = new_generation();
    selections->site = (selections->site + SITES_A_GENERATION) % CALI_ABI_SELECT_SITES;
}

void cb_selections_end_renewal(CbSelections *selections)
{
    g_array_set_size(selections->old, 0);
}
