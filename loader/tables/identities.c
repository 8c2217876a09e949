#include "loader/tables/identities.h"

#include <errno.h>
#include <signal.h>

/* Each pruning asks the kernel about every process that has left the tables. */
#define PRUNE_INTERVAL_US 50000

typedef struct {
    uint64_t image;        /* the serial of the one that counts the process */
    uint64_t leader_image; /* and its main thread; exec makes its caller the main thread */
    uint32_t leader;       /* that thread's index, or 0 */
    uint64_t started_ns;   /* of the main thread, which exec keeps; 0 if not known */
    gboolean exited;
} Identity;

struct CbIdentities {
    const CbTables *tables;
    GHashTable *by_pid;
    gint64 prune_due_us;
};

CbIdentities *cb_identities_new(const CbTables *tables)
{
    const CbIdentities identities = {tables, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0};
    return g_memdup2(&identities, sizeof identities);
}

void cb_identities_free(CbIdentities *identities)
{
    g_hash_table_unref(identities->by_pid);
    g_free(identities);
}

CbContinued cb_identities_count(CbIdentities *identities, const struct cb_thread *thread)
{
    const struct cb_process *image = &identities->tables->processes[thread->process];
    const gboolean leads = thread->tid == image->pid;
    Identity *known = g_hash_table_lookup(identities->by_pid, GUINT_TO_POINTER(image->pid));
    if (!known || (leads && known->started_ns && thread->started_ns &&
                   known->started_ns != thread->started_ns)) {
        known = g_memdup2(&(Identity){.image = image->serial}, sizeof *known);
        g_hash_table_insert(identities->by_pid, GUINT_TO_POINTER(image->pid), known);
    }
    if (leads && !known->leader)
        *known = (Identity){known->image, image->serial, thread->index, thread->started_ns, FALSE};
    return (CbContinued){
        known->image != image->serial,
        leads && (known->leader_image != image->serial || known->leader != thread->index)};
}

/* Not until the pruning after its exit: it may have brought a new image since the tables were read.
 */
static gboolean is_gone(gpointer pid, gpointer data, gpointer in_tables)
{
    Identity *identity = data;
    if (g_hash_table_contains(in_tables, pid))
        return FALSE;
    const gboolean had_exited = identity->exited;
    identity->exited = had_exited || (kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH);
    return had_exited;
}

void cb_identities_prune(CbIdentities *identities, uint32_t n_images)
{
    const gint64 now_us = g_get_monotonic_time();
    if (now_us < identities->prune_due_us)
        return;
    identities->prune_due_us = now_us + PRUNE_INTERVAL_US;
    const struct cb_process *images = identities->tables->processes;
    g_autoptr(GHashTable) in_tables = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 1; i < n_images; i++)
        if (cb_state_of(&images[i].state) != CB_FREE)
            g_hash_table_add(in_tables, GUINT_TO_POINTER(images[i].pid));
    g_hash_table_foreach_remove(identities->by_pid, is_gone, in_tables);
}
