#include "loader/attach/selections.h"

#include "usdt/arch.h"

#include <fcntl.h>
#include <unistd.h>

#define SITES_PER_GENERATION (CALI_ABI_SELECT_SITES / 2)

typedef struct {
    int fd;
    gconstpointer module;
} Selection;

struct CbSelections {
    unsigned site; /* successive generations use opposite halves */
    int claim;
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

/* The file opens only for reading, so the lock is shared, and we check that it is ours alone. */
static gboolean claim_site(int claim, unsigned site)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = site, .l_len = 1}, other = lock;
    other.l_type = F_WRLCK;
    if (fcntl(claim, F_OFD_SETLK, &lock) == 0 && fcntl(claim, F_OFD_GETLK, &other) == 0 &&
        other.l_type == F_UNLCK)
        return TRUE;
    lock.l_type = F_UNLCK;
    fcntl(claim, F_OFD_SETLK, &lock);
    return FALSE;
}

/*
 * Two recorders on one site would count as one, and what one leaves out would be missing from both.
 * So each locks a byte of the one file that all of them share, whatever their containers: BPF needs
 * the initial user namespace.
 */
CbSelections *cb_selections_new(void)
{
    CbSelections *selections = g_new(CbSelections, 1);
    *selections = (CbSelections){(unsigned)g_random_int_range(0, SITES_PER_GENERATION),
                                 open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC), new_generation(),
                                 new_generation()};
    for (int tries = 0; selections->claim >= 0 && !claim_site(selections->claim, selections->site);
         selections->site = (selections->site + 1) % SITES_PER_GENERATION)
        if (++tries == SITES_PER_GENERATION) {
            close(selections->claim);
            selections->claim = -1;
        }
    return selections;
}

void cb_selections_free(CbSelections *selections)
{
    g_array_unref(selections->current);
    g_array_unref(selections->old);
    if (selections->claim >= 0)
        close(selections->claim);
    g_free(selections);
}

gboolean cb_selections_are_exclusive(const CbSelections *selections)
{
    return selections->claim >= 0;
}

gboolean cb_selections_add(CbSelections *selections, gconstpointer module, CbUprobe first,
                           const CbTarget *only)
{
    first.offset += selections->site * ARCH_NOP_SIZE;
    const Selection selection = {cb_uprobe_place(&first, only), module};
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
    selections->site = (selections->site + SITES_PER_GENERATION) % CALI_ABI_SELECT_SITES;
}

void cb_selections_end_renewal(CbSelections *selections)
{
    g_array_set_size(selections->old, 0);
}
