#include "loader/attach/mute.h"

#include "loader/attach/blackboard.h"

#include <unistd.h>

typedef struct {
    uint32_t process;
    uint64_t serial;
    GArray *names; /* addresses still to be muted */
    int probe;
} MuteQueue;

struct CbMuter {
    CbKernel *kernel;
    CbModules *modules;
    uint32_t token;
    GHashTable *entries; /* serial -> MuteQueue */
};

static void free_entry(gpointer data)
{
    MuteQueue *entry = data;
    cb_uprobe_remove(entry->probe);
    g_array_unref(entry->names);
    g_free(entry);
}

CbMuter *cb_muter_new(CbKernel *kernel, CbModules *modules)
{
    CbMuter *muter = g_new(CbMuter, 1);
    *muter = (CbMuter){kernel, modules, g_random_int() | 1,
                       g_hash_table_new_full(NULL, NULL, NULL, free_entry)};
    return muter;
}

void cb_muter_free(CbMuter *muter)
{
    if (muter)
        g_hash_table_unref(muter->entries);
    g_free(muter);
}

void cb_muter_add(CbMuter *muter, uint32_t process, uint64_t name)
{
    const uint64_t serial = muter->kernel->tables.processes[process].serial;
    MuteQueue *entry = g_hash_table_lookup(muter->entries, (gpointer)serial);
    if (!entry) {
        entry = g_new(MuteQueue, 1);
        *entry = (MuteQueue){process, serial, g_array_new(FALSE, FALSE, sizeof name), -1};
        g_hash_table_insert(muter->entries, (gpointer)serial, entry);
    }
    g_array_append_val(entry->names, name);
}

static gboolean is_running(const CbMuter *muter, const MuteQueue *entry)
{
    const struct cb_process *process = &muter->kernel->tables.processes[entry->process];
    return cb_state_of(&process->state) == CB_LIVE && process->serial == entry->serial;
}

static gboolean write_token(const CbMuter *muter, int memory, uint64_t address)
{
    return pwrite(memory, &muter->token, sizeof muter->token, (off_t)address) ==
           sizeof muter->token;
}

/* Whether the process obeys our token. One recorder at a time can have that. */
static gboolean claim(CbMuter *muter, MuteQueue *entry, const CbTarget *target, int memory)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        const CbModule *module =
            code->executable ? cb_modules_find(muter->modules, target->tid, code) : NULL;
        const uint64_t address = module && module->probed_ktime_ns
                                     ? cb_blackboard_address(target, code, &module->binary->sites)
                                     : 0;
        struct cali_abi_process state;
        if (!address || pread(memory, &state, sizeof state, (off_t)address) != sizeof state ||
            state.magic != CALI_ABI_MAGIC || !state.threads)
            continue;
        if (state.semaphores[CALI_ABI_MUTING])
            return state.mute_token == muter->token;
        cb_uprobe_remove(entry->probe);
        entry->probe =
            write_token(muter, memory, address + offsetof(struct cali_abi_process, mute_token))
                ? cb_modules_place_mute(muter->modules, module, target)
                : -1;
        return entry->probe >= 0;
    }
    return FALSE;
}

static void mute(CbMuter *muter, MuteQueue *entry)
{
    const struct cb_process *process = &muter->kernel->tables.processes[entry->process];
    g_autoptr(CbTarget) target = cb_target_open((pid_t)process->pid);
    if (!target)
        return;
    const int memory = cb_open_memory_to_write(target->tid, process->executable_inode);
    if (memory < 0)
        return;
    if (is_running(muter, entry) && claim(muter, entry, target, memory))
        for (guint i = 0; i < entry->names->len; i++)
            write_token(muter, memory,
                        g_array_index(entry->names, uint64_t, i) +
                            offsetof(struct cali_abi_name, muted));
    close(memory);
}

static gboolean tick_entry(gpointer serial, gpointer data, gpointer muter)
{
    MuteQueue *entry = data;
    (void)serial;
    if (!is_running(muter, entry))
        return TRUE;
    if (entry->names->len &&
        cb_selections_are_exclusive(cb_modules_selections(((CbMuter *)muter)->modules)))
        mute(muter, entry);
    g_array_set_size(entry->names, 0);
    return FALSE;
}

void cb_muter_tick(CbMuter *muter)
{
    g_hash_table_foreach_remove(muter->entries, tick_entry, muter);
}
