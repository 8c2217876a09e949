#include "loader/attach/blackboard.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Past this, the list is taken to have been written over. */
#define MAX_RECORDS 1048576

uint64_t cb_blackboard_address(const CbTarget *target, const CbMapping *code,
                               const CbMarkSites *sites)
{
    struct cali_abi_process process;
    uint64_t address = cb_target_data_address(target, code, sites->process);
    if (!address) /* the second mapping of cali:drain lies anywhere */
        address = cb_target_data_address(
            target, &(CbMapping){.inode = code->inode, .path = code->path}, sites->process);
    return address && cb_read_memory(target->tid, &process, sizeof process, address) &&
                   process.magic == CALI_ABI_MAGIC
               ? address
               : 0;
}

gboolean cb_blackboard_is_emulated(const CbTarget *target, uint64_t process)
{
    uint32_t flags;
    return cb_read_memory(target->tid, &flags, sizeof flags,
                          process + offsetof(struct cali_abi_process, flags)) &&
           flags & CALI_ABI_EMULATED;
}

/* From the ids that threads know themselves by to ours. */
static GHashTable *our_tids(const CbTarget *target)
{
    GHashTable *tids = g_hash_table_new(NULL, NULL);
    g_autofree char *levels = cb_proc_field(target->pid, "NSpid");
    const gboolean nested = levels && strchr(levels, '\t');
    g_autoptr(GArray) threads = cb_list_threads(target->pid);
    for (guint i = 0; i < threads->len; i++) {
        const pid_t tid = g_array_index(threads, pid_t, i);
        g_autofree char *ids = nested ? cb_proc_field(tid, "NSpid") : NULL;
        const char *innermost = ids ? strrchr(ids, '\t') : NULL;
        g_hash_table_insert(tids, GINT_TO_POINTER(innermost ? strtol(innermost, NULL, 10) : tid),
                            GINT_TO_POINTER(tid));
    }
    return tids;
}

GArray *cb_blackboard_threads(const CbTarget *target, uint64_t process_address, uint64_t *unseen)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(CbMarkingThread));
    struct cali_abi_process process;
    if (!cb_read_memory(target->tid, &process, sizeof process, process_address) || !process.threads)
        return threads;

    g_autoptr(GHashTable) tids = our_tids(target);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct {
        struct cali_abi_head head;
        uint32_t owner[12];
        struct cali_abi_counts counts;
    } start;
    G_STATIC_ASSERT(offsetof(struct cali_abi_thread, stack) == sizeof start);
    CbMarkingThread inherited = {.tid = target->pid};
    guint strangers = 0;

    for (uint64_t at = process.threads;
         at && g_hash_table_size(seen) < MAX_RECORDS && g_hash_table_add(seen, (gpointer)at) &&
         cb_read_memory(target->tid, &start, sizeof start, at) && start.head.self == at;
         at = start.head.next) {
        gpointer tid;
        const gboolean ended = ((start.owner[0] | start.owner[1]) & FUTEX_OWNER_DIED) != 0;
        const gboolean trapped =
            start.counts.unseen & CALI_ABI_HAS_TRAPPED ||
            (start.head.written && !(start.counts.unseen & CALI_ABI_KEEPS_COUNTS));
        if (unseen)
            *unseen += (start.counts.unseen & CALI_ABI_UNSEEN_MASK) +
                       (ended && !trapped ? start.head.position >> CALI_ABI_DEPTH_BITS : 0);
        if (ended)
            continue;
        if (g_hash_table_lookup_extended(tids, GINT_TO_POINTER(start.head.tid), NULL, &tid)) {
            g_hash_table_remove(tids, GINT_TO_POINTER(start.head.tid));
            const CbMarkingThread thread = {GPOINTER_TO_INT(tid), at,
                                            start.head.position >> CALI_ABI_DEPTH_BITS, trapped};
            g_array_append_val(threads, thread);
        } else if (start.head.tid) {
            strangers++;
            inherited.record = at;
        }
    }
    /* After _Fork or a raw clone, the child's record still has the id of the thread that forked. */
    CbBirth birth;
    if (strangers == 1 && !threads->len && cb_birth_of(target->pid, &birth) &&
        !birth.has_called_exec)
        g_array_append_val(threads, inherited);
    return threads;
}

void cb_blackboard_stop_marks(const struct cb_no_counter *event)
{
    const int memory = cb_open_memory_to_write((pid_t)event->tid, event->executable_inode);
    struct cali_abi_head head;
    uint64_t magic;
    const uint64_t none = 0;
    if (pread(memory, &head, sizeof head, (off_t)event->header.address) == sizeof head &&
        head.self == event->header.address && head.busy &&
        pread(memory, &magic, sizeof magic,
              (off_t)(head.semaphores + offsetof(struct cali_abi_process, magic))) ==
            sizeof magic &&
        magic == CALI_ABI_MAGIC)
        (void)!pwrite(memory, &none, sizeof none,
                      (off_t)(event->header.address + offsetof(struct cali_abi_head, mask)));
    if (memory >= 0)
        close(memory);
}
