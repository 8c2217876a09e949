#include "loader/attach/inspect.h"

#include "loader/base/error.h"

#include <unistd.h>

#define STACK_TRIES 1000

static void clear_file(gpointer file)
{
    cb_binary_free(((CbLoadedFile *)file)->binary);
}

GArray *cb_inspect_files(const CbTarget *target)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(CbLoadedFile));
    g_array_set_clear_func(files, clear_file);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        if (!code->executable || !g_hash_table_add(seen, code->path))
            continue;
        const int fd = cb_mapping_open(target->tid, code);
        if (fd < 0)
            continue;
        CbLoadedFile file = {code, cb_binary_read(fd)};
        close(fd);
        if (file.binary && (file.binary->annotated || file.binary->probes->len))
            g_array_append_val(files, file);
        else
            clear_file(&file);
    }
    return files;
}

static void clear_region(gpointer region)
{
    g_free(((CbOpenRegion *)region)->name);
    g_free(((CbOpenRegion *)region)->attribute);
}

static void clear_value(gpointer value)
{
    g_free(((CbSetValue *)value)->attribute);
    g_free(((CbSetValue *)value)->text);
}

static void read_values(CbThreadStack *stack, uint64_t address)
{
    struct cali_abi_values values;
    uint32_t version = 1;
    for (int i = 0; i == 0 || version & 1 || version != values.version; i++) {
        if (i == STACK_TRIES || !cb_read_memory(stack->tid, &values, sizeof values, address) ||
            !cb_read_memory(stack->tid, &version, sizeof version,
                            address + offsetof(struct cali_abi_values, version))) {
            stack->steady = FALSE;
            return;
        }
    }
    for (uint32_t i = 0; i < MIN(values.count, CALI_ABI_MAX_VALUES); i++) {
        CbSetValue value = {cb_name_read(stack->tid, CALI_ABI_WORD_NAME(values.entries[i].word)),
                            NULL, values.entries[i].stamp};
        if (!value.attribute || value.attribute->properties & CB_PROPERTY_HIDDEN) {
            g_free(value.attribute);
            continue;
        }
        if (value.attribute->type == CB_TYPE_STRING)
            value.text = cb_name_read(stack->tid, value.bits);
        g_array_append_val(stack->values, value);
    }
}

static void clear_stack(gpointer data)
{
    CbThreadStack *stack = data;
    g_free(stack->name);
    g_array_unref(stack->regions);
    g_array_unref(stack->values);
}

static void read_stack(CbThreadStack *stack, uint64_t record)
{
    struct cali_abi_frame frames[CALI_ABI_MAX_DEPTH + 1];
    size_t count = 0;
    stack->steady = FALSE;
    /* Every mark moves the position or the ring, so equal heads mean an unchanged stack. */
    for (int i = 0; i < STACK_TRIES && !stack->steady; i++) {
        struct cali_abi_head before, after;
        if (!cb_read_memory(stack->tid, &before, sizeof before, record))
            return;
        stack->depth = before.position & CALI_ABI_DEPTH_MASK;
        count = MIN(stack->depth, G_N_ELEMENTS(frames));
        if (!cb_read_memory(stack->tid, frames, count * sizeof frames[0],
                            record + offsetof(struct cali_abi_thread, stack)) ||
            !cb_read_memory(stack->tid, &after, sizeof after, record))
            return;
        stack->steady = before.position == after.position && before.written == after.written;
    }
    for (size_t i = 0; i < count; i++) {
        CbOpenRegion region = {cb_name_read(stack->tid, frames[i].name), frames[i].iteration, NULL};
        if (region.name && region.name->kind == CALI_ABI_NESTED)
            region.attribute = cb_name_read(stack->tid, region.name->attribute);
        g_array_append_val(stack->regions, region);
    }
}

/* From tid to the address of its record; NULL if the process has none that we can read. */
static GHashTable *find_records(const CbTarget *target, uint64_t *process, GError **error)
{
    g_autoptr(GArray) files = cb_inspect_files(target);
    g_autoptr(GHashTable) records = NULL;
    for (guint i = 0; i < files->len; i++) {
        const CbLoadedFile *file = &g_array_index(files, CbLoadedFile, i);
        if (file->binary->problem) {
            cb_fail(error, "cannot read %s: %s", file->code->path, file->binary->problem);
            return NULL;
        }
        if (!file->binary->annotated)
            continue;
        const uint64_t address = cb_blackboard_address(target, file->code, &file->binary->sites);
        if (!address) {
            cb_fail(error,
                    "cannot read the memory of process %d; run with sudo, or with "
                    "CAP_SYS_PTRACE",
                    target->pid);
            return NULL;
        }
        g_autoptr(GArray) threads = cb_blackboard_threads(target, address, NULL);
        if (threads->len || !*process)
            *process = address;
        if (!records)
            records = g_hash_table_new(NULL, NULL);
        for (guint t = 0; t < threads->len; t++) {
            const CbMarkingThread *thread = &g_array_index(threads, CbMarkingThread, t);
            g_hash_table_insert(records, GINT_TO_POINTER(thread->tid), (gpointer)thread->record);
        }
    }
    if (!records)
        cb_fail(error, "process %d has no cali probes; " CB_HOW_TO_ANNOTATE, target->pid);
    return g_steal_pointer(&records);
}

GArray *cb_inspect_stacks(const CbTarget *target, GError **error)
{
    uint64_t process = 0;
    g_autoptr(GHashTable) records = find_records(target, &process, error);
    if (!records)
        return NULL;
    GArray *stacks = g_array_new(FALSE, FALSE, sizeof(CbThreadStack));
    g_array_set_clear_func(stacks, clear_stack);
    g_autoptr(GArray) tids = cb_list_threads(target->pid);
    for (guint i = 0; i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        g_autofree char *name = cb_proc_text(tid, "comm");
        g_autofree char *state = cb_proc_field(tid, "State");
        if (!name || !state || state[0] == 'Z')
            continue;
        CbThreadStack stack = {tid,
                               g_strchomp(g_steal_pointer(&name)),
                               state[0],
                               TRUE,
                               0,
                               g_array_new(FALSE, FALSE, sizeof(CbOpenRegion)),
                               g_array_new(FALSE, FALSE, sizeof(CbSetValue))};
        g_array_set_clear_func(stack.values, clear_value);
        g_array_set_clear_func(stack.regions, clear_region);
        const uint64_t record = (uint64_t)g_hash_table_lookup(records, GINT_TO_POINTER(tid));
        if (record)
            read_stack(&stack, record);
        read_values(&stack, process + offsetof(struct cali_abi_process, values));
        if (record)
            read_values(&stack, record + offsetof(struct cali_abi_thread, values));
        if (record && cb_has_begun_to_exit(tid)) { /* these may be a later thread's */
            stack.depth = 0;
            g_array_set_size(stack.regions, 0);
            g_array_set_size(stack.values, 0);
        }
        g_array_append_val(stacks, stack);
    }
    return stacks;
}
