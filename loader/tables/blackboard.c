#include "loader/tables/blackboard.h"

#include "usdt/hash.h"

#include <caliper/common/cali_types.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>

/* Past this, the list is taken to have been written over. */
#define MAX_RECORDS 1048576
#define ITERATION_PREFIX "iteration#"

uint64_t cb_blackboard_address(const CbTarget *target, const CbMapping *code, const CbSites *sites)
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
        if (g_hash_table_steal_extended(tids, GINT_TO_POINTER(start.head.tid), NULL, &tid)) {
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

CbName *cb_name_new(const struct cali_abi_name *header, const char *text)
{
    const gboolean is_attribute = header->kind == CALI_ABI_ATTRIBUTE;
    if (header->kind >= CALI_ABI_KINDS || memchr(text, 0, header->length) ||
        (is_attribute && (header->type < CALI_TYPE_INT || header->type > CALI_TYPE_BOOL)))
        return NULL;
    CbName *name = g_malloc0(sizeof *name + header->length + 1);
    name->kind = header->kind;
    name->attribute = header->attribute;
    name->type = is_attribute ? (CbType)(header->type - CALI_TYPE_INT + CB_TYPE_INT) : CB_TYPE_INT;
    name->properties =
        is_attribute ? header->properties : CB_PROPERTY_AS_VALUE | CB_PROPERTY_THREAD_SCOPE;
    memcpy(name->text, text, header->length);
    return name;
}

CbName *cb_name_read(pid_t tid, uint64_t address)
{
    struct cali_abi_name header;
    char text[CALI_ABI_MAX_NAME];
    if (!cb_read_memory(tid, &header, sizeof header, address) || header.length > sizeof text ||
        !cb_read_memory(tid, text, header.length, address + sizeof header))
        return NULL;
    return cb_name_new(&header, text);
}

const char *cb_name_label(const CbName *name)
{
    if (!name)
        return "(unreadable name)";
    return name->kind == CALI_ABI_TOO_DEEP         ? "(overflow: too deep)"
           : name->kind == CALI_ABI_TOO_MANY_NAMES ? "(overflow: too many names)"
                                                   : name->text;
}

CbKind cb_name_kind(const CbName *name)
{
    static const CbKind kinds[CALI_ABI_KINDS] = {
        [CALI_ABI_REGION] = CB_KIND_REGION,           [CALI_ABI_PHASE] = CB_KIND_PHASE,
        [CALI_ABI_COMM_REGION] = CB_KIND_COMM_REGION, [CALI_ABI_LOOP] = CB_KIND_LOOP,
        [CALI_ABI_ITERATION] = CB_KIND_LOOP,          [CALI_ABI_TOO_DEEP] = CB_KIND_OVERFLOW,
        [CALI_ABI_TOO_MANY_NAMES] = CB_KIND_OVERFLOW,
        /* The rest are regions when nothing more is known of them. */
    };
    return name ? kinds[name->kind] : CB_KIND_OVERFLOW;
}

char *cb_name_attribute(const CbName *name)
{
    return g_strconcat(name && name->kind == CALI_ABI_ITERATION ? ITERATION_PREFIX : "",
                       cb_name_label(name), NULL);
}

uint64_t cb_attribute_hash(const char *attribute)
{
    const gboolean iteration = g_str_has_prefix(attribute, ITERATION_PREFIX);
    const char *text = iteration ? attribute + strlen(ITERATION_PREFIX) : attribute;
    return hash_name(iteration ? CALI_ABI_ITERATION : CALI_ABI_ATTRIBUTE, 0, text, strlen(text));
}
