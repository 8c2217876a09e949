#include "loader/attach/modules.h"

#include "loader/attach/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PLAIN_FILES 8192
#define SPARE_MODULES 16
#define LEASE_CHECK_US 20000

struct CbModules {
    CbKernel *kernel;
    const CbRecordOptions *options;
    GHashTable *by_identity; /* cb_file_identity -> CbModule */
    GHashTable *by_inode;    /* the newest of those; all that /proc and BPF agree on */
    int changes;
    gint64 leases_checked_us;
    guint dropped;
    guint annotated, annotated_after_sweep; /* modules */
    CbSelections *selections;
};

static void remove_probes(CbModule *module)
{
    cb_uprobe_remove(module->drain);
    cb_uprobe_remove(module->direct);
    if (module->file >= 0)
        close(module->file);
    module->drain = module->direct = module->file = -1;
}

static void free_module(gpointer data)
{
    CbModule *module = data;
    remove_probes(module);
    cb_binary_free(module->binary);
    g_free(module->problem);
    g_free(module->path);
    g_free(module);
}

CbModules *cb_modules_new(CbKernel *kernel, const CbRecordOptions *options)
{
    CbModules *modules = g_new(CbModules, 1);
    *modules = (CbModules){
        kernel,
        options,
        .by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module),
        .by_inode = g_hash_table_new(NULL, NULL),
        .changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .selections = cb_selections_new(),
    };
    return modules;
}

void cb_modules_free(CbModules *modules)
{
    if (!modules)
        return;
    cb_selections_free(modules->selections);
    g_hash_table_unref(modules->by_inode);
    g_hash_table_unref(modules->by_identity);
    cb_uprobe_remove(modules->changes); /* this too waits for the kernel */
    g_free(modules);
}

static void report(CbModule *module, const char *path, const char *reason)
{
    g_free(module->problem);
    module->problem = g_strdup_printf("cannot probe %s: %s", path, reason);
}

static void report_errno(CbModule *module, const char *path)
{
    g_autofree char *reason = cb_uprobe_explain(errno);
    report(module, path, reason);
}

static CbUprobe aim(CbUprobe uprobe, const CbModule *module, uint64_t offset, int semaphore)
{
    uprobe.file = module->file;
    uprobe.offset = offset;
    uprobe.semaphore_offset = cb_semaphore_offset(&module->binary->sites, semaphore);
    return uprobe;
}

static int place(CbUprobe uprobe, const CbModule *module, uint64_t offset, int semaphore,
                 const CbTarget *only)
{
    uprobe = aim(uprobe, module, offset, semaphore);
    return cb_uprobe_place(&uprobe, only);
}

static gboolean add_selection(CbModules *modules, const CbModule *module, uint64_t first,
                              const CbTarget *only)
{
    return cb_selections_add(modules->selections, module,
                             aim(modules->kernel->hold, module, first, CALI_ABI_SELECTED), only);
}

static gboolean probe(CbModules *modules, CbModule *module)
{
    const CbMarkSites *sites = &module->binary->sites;
    const CbKernel *kernel = modules->kernel;
    module->watch = cb_uprobe_watch_file(modules->changes, module->file);

    /* Whoever opens it to write now waits until our probes have gone. We poll the lease, so its
     * signal is one that is ignored by default, and has no owner to go to. */
    fcntl(module->file, F_SETSIG, SIGURG);
    module->leased = fcntl(module->file, F_SETLEASE, F_RDLCK) == 0;
    fcntl(module->file, F_SETOWN, 0);

    if ((modules->options->direct || !kernel->tables.control->ns_per_tick) &&
        (module->direct = place(kernel->hold, module, sites->direct, CALI_ABI_DIRECT, NULL)) < 0)
        return FALSE;
    if ((module->drain = place(kernel->trap, module, sites->drain, CALI_ABI_PRESENT, NULL)) < 0)
        return FALSE;
    if (modules->options->all && !add_selection(modules, module, sites->select, NULL))
        return FALSE;
    module->probed_ktime_ns = cb_kernel_ktime_ns(kernel);
    return TRUE;
}

static gboolean is_plain(gpointer key, gpointer value, gpointer unused)
{
    const CbModule *module = value;
    (void)key;
    (void)unused;
    return !module->binary || !module->binary->annotated;
}

static gboolean is_same(gpointer key, gpointer value, gpointer other)
{
    (void)key;
    return value == other;
}

static void drop(CbModules *modules, CbModule *module)
{
    const int lease = dup(module->file);
    cb_selections_drop(modules->selections, module);
    remove_probes(module);
    module->probed_ktime_ns = 0;
    modules->dropped++;
    /* A new probe at the place of an old one would take over the old instruction. */
    cb_uprobe_wait_for_removals();
    if (lease >= 0)
        close(lease);
}

static void drop_modified(CbModules *modules)
{
    for (int watch; (watch = cb_uprobe_next_written(modules->changes)) >= 0;) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, modules->by_identity);
        for (CbModule *module; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&module);)
            if (module->watch == watch && module->probed_ktime_ns)
                drop(modules, module);
    }
}

CbModule *cb_modules_find(CbModules *modules, pid_t tid, const CbMapping *code)
{
    struct stat status;
    const int file = cb_mapping_open(tid, code);
    if (file < 0 || fstat(file, &status) != 0)
        return NULL;
    drop_modified(modules);
    g_autofree char *identity = cb_file_identity(&status);
    CbModule *module = g_hash_table_lookup(modules->by_identity, identity);
    /* One that was dropped may be back as it was: cp -p keeps the time. */
    if (module && (module->probed_ktime_ns || module->problem || is_plain(NULL, module, NULL))) {
        close(file);
        return module;
    }
    if (module)
        g_hash_table_foreach_remove(modules->by_inode, is_same, module);
    if (g_hash_table_size(modules->by_identity) >= MAX_PLAIN_FILES) {
        g_hash_table_foreach_remove(modules->by_inode, is_plain, NULL);
        g_hash_table_foreach_remove(modules->by_identity, is_plain, NULL);
    }

    module = g_new(CbModule, 1);
    *module =
        (CbModule){cb_binary_read(file), .file = file, .drain = -1, .direct = -1, .watch = -1};
    module->path = g_strdup(code->path);
    module->inode = code->inode;
    module->modified_s = status.st_mtim.tv_sec;
    g_hash_table_insert(modules->by_identity, g_steal_pointer(&identity), module);
    g_hash_table_insert(modules->by_inode, (gpointer)code->inode, module);
    modules->annotated += !is_plain(NULL, module, NULL);
    if (module->binary)
        g_ptr_array_set_size(module->binary->probes, 0);
    if (module->binary && module->binary->problem)
        report(module, code->path, module->binary->problem);
    else if (!is_plain(NULL, module, NULL) && !probe(modules, module))
        report_errno(module, code->path);
    if (!module->probed_ktime_ns)
        remove_probes(module);
    return module;
}

char *cb_modules_forbid_selecting(CbModules *modules, const CbTarget *target)
{
    g_autofree char *mode = cb_proc_field(target->tid, "Seccomp");
    if (modules->options->all || g_strcmp0(mode, G_STRINGIFY(SECCOMP_MODE_STRICT)) != 0)
        return NULL;
    return g_strdup_printf("cannot record process %d: it is in strict seccomp mode, which forbids "
                           "reading the cycle counter; give it a seccomp filter instead",
                           target->pid);
}

void cb_modules_select(CbModules *modules, CbModule *module, const CbTarget *target,
                       const CbMapping *code)
{
    const CbMarkSites *sites = &module->binary->sites;
    const gboolean spare = !cb_target_maps_code(target, code->inode, sites->select);
    if ((spare ? sites->spare_select != 0 : !modules->options->all) &&
        !add_selection(modules, module, spare ? sites->spare_select : sites->select, target) &&
        errno != ESRCH && !module->problem)
        report_errno(module, code->path);
}

int cb_modules_place_mute(CbModules *modules, const CbModule *module, const CbTarget *target)
{
    return place(modules->kernel->hold, module, module->binary->sites.mute, CALI_ABI_MUTING,
                 target);
}

CbSelections *cb_modules_selections(CbModules *modules)
{
    return modules->selections;
}

int cb_modules_changes_fd(const CbModules *modules)
{
    return modules->changes;
}

guint cb_modules_drop_changed(CbModules *modules)
{
    GHashTableIter iterator;
    CbModule *module;
    const gint64 now_us = g_get_monotonic_time();
    drop_modified(modules);
    if (now_us - modules->leases_checked_us < LEASE_CHECK_US)
        return modules->dropped;
    modules->leases_checked_us = now_us;
    g_hash_table_iter_init(&iterator, modules->by_identity);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&module))
        if (module->probed_ktime_ns && module->leased && fcntl(module->file, F_GETLEASE) != F_RDLCK)
            drop(modules, module);
    return modules->dropped;
}

static gboolean is_obsolete(const CbModule *module)
{
    struct stat status;
    return module->file < 0 || (fstat(module->file, &status) == 0 && status.st_nlink == 0);
}

gboolean cb_modules_sweep(CbModules *modules)
{
    if (modules->annotated < 2 * modules->annotated_after_sweep + SPARE_MODULES)
        return FALSE;
    g_autoptr(GHashTable) used = NULL;
    gboolean swept = FALSE;
    GHashTableIter iterator;
    CbModule *module;
    modules->annotated = 0;
    g_hash_table_iter_init(&iterator, modules->by_identity);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&module)) {
        if (is_plain(NULL, module, NULL))
            continue;
        const gboolean obsolete = is_obsolete(module);
        if (obsolete && !used) { /* twice: a process may fork and exit while /proc is read */
            cb_add_mapped_inodes(used = g_hash_table_new(NULL, NULL), NULL, NULL);
            cb_add_mapped_inodes(used, NULL, NULL);
        }
        if (!obsolete || g_hash_table_contains(used, (gpointer)module->inode)) {
            modules->annotated++;
            continue;
        }
        cb_selections_drop(modules->selections, module);
        g_hash_table_foreach_remove(modules->by_inode, is_same, module);
        g_hash_table_iter_remove(&iterator);
        swept = TRUE;
    }
    modules->annotated_after_sweep = modules->annotated;
    return swept;
}

const char *cb_modules_build_id(const CbModules *modules, uint64_t inode)
{
    const CbModule *module = g_hash_table_lookup(modules->by_inode, (gpointer)inode);
    return module && module->binary ? module->binary->build_id : NULL;
}

static gboolean has_build_id(gpointer key, gpointer value, gpointer id)
{
    const CbModule *module = value;
    (void)key;
    return module->binary && g_strcmp0(module->binary->build_id, id) == 0;
}

const CbModule *cb_modules_with_build_id(const CbModules *modules, const char *id)
{
    return id ? g_hash_table_find(modules->by_inode, has_build_id, (gpointer)id) : NULL;
}

gboolean cb_modules_is_known(const CbModules *modules, uint64_t inode)
{
    return g_hash_table_contains(modules->by_inode, (gpointer)inode);
}
