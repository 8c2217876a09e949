#include "loader/probes/files.h"

#include "loader/attach/machine.h"
#include "loader/base/linux_abi.h"
#include "loader/probes/bystanders.h"
#include "loader/probes/placing.h"

#include <errno.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PLAIN_FILES 8192
/* Without uprobe-multi, the kernel takes a tenth of a second to remove each. */
#define MAX_SINGLE_PROBES 512
/* An emulator takes longer than this from mapping a file to running its code. */
#define EMULATOR_GRACE_US 10000

typedef struct {
    uint32_t id;
    uint64_t inode; /* as mappings show it */
    char *path;
    CbPlan *plan;
    int fd, watch;       /* -1 once it has been written to, or if it could not be probed */
    GArray *system_wide; /* its probes, if they are in all processes; or NULL */
    gboolean shared;     /* with some process that must not get probes */
    guint traits;
} ProbedFile;

typedef struct {
    int pidfd;
    GHashTable *placed; /* ProbedFile -> GArray of its probes in this process alone */
    gboolean seen_ended;
} Process;

struct CbProbedFiles {
    CbKernel *kernel;
    CbScope *scope;
    CbPlanner *planner;
    GPtrArray *all; /* ProbedFile, by id less one */
    GHashTable
        *by_inode; /* "device inode" -> ProbedFile; we hold it open, so nothing else gets those */
    GHashTable *plain;     /* cb_file_identity of a file that has nothing to probe -> CbTrait */
    GHashTable *processes; /* pid -> Process */
    CbBystanders bystanders;
    GHashTable *emulated, *copiers; /* pids in scope */
    uint64_t epoch;
    uint64_t late; /* processes that ran without their probes for a moment */
    int changes;
    gboolean forking; /* some process in scope may fork */
};

static gboolean has_regions(const ProbedFile *file)
{
    return file->plan->functions || file->plan->pairs;
}

static void close_file(ProbedFile *file)
{
    g_clear_pointer(&file->system_wide, g_array_unref);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = file->watch = -1;
}

static void free_file(gpointer data)
{
    ProbedFile *file = data;
    close_file(file);
    cb_plan_free(file->plan);
    g_free(file->path);
    g_free(file);
}

static void free_process(gpointer data)
{
    Process *process = data;
    close(process->pidfd);
    g_hash_table_unref(process->placed);
    g_free(process);
}

CbProbedFiles *cb_probed_files_new(CbKernel *kernel, CbScope *scope, CbPlanner *planner)
{
    CbProbedFiles *files = g_new(CbProbedFiles, 1);
    *files = (CbProbedFiles){
        kernel,
        scope,
        planner,
        .all = g_ptr_array_new_with_free_func(free_file),
        .by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .plain = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
        .bystanders = {scope, planner->options->all, .inodes = g_hash_table_new(NULL, NULL)},
        .emulated = g_hash_table_new(NULL, NULL),
        .copiers = g_hash_table_new(NULL, NULL),
        .changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
    };
    return files;
}

void cb_probed_files_free(CbProbedFiles *files)
{
    if (!files)
        return;
    g_hash_table_unref(files->processes);
    g_ptr_array_unref(files->all);
    g_hash_table_unref(files->by_inode);
    g_hash_table_unref(files->plain);
    g_hash_table_unref(files->bystanders.inodes);
    g_hash_table_unref(files->emulated);
    g_hash_table_unref(files->copiers);
    cb_uprobe_remove(files->changes); /* this too waits for the kernel */
    g_free(files);
}

static void report_errno(CbProbedFiles *files, const ProbedFile *file)
{
    g_autofree char *reason = cb_uprobe_explain(errno);
    cb_planner_add_problem(files->planner, "cannot probe %s: %s", file->path, reason);
}

/* ---- Files ---- */

static gboolean prepare(CbProbedFiles *files, ProbedFile *file)
{
    if (!cb_has(CB_FEATURE_UPROBE_MULTI) && file->plan->sites->len > MAX_SINGLE_PROBES) {
        cb_planner_add_problem(files->planner,
                               "cannot probe %s: it would take %u probes, and without uprobe-multi "
                               "(Linux 6.6) the limit is %d, as each takes 0.1 s to remove; ask "
                               "for fewer",
                               file->path, file->plan->sites->len, MAX_SINGLE_PROBES);
        return FALSE;
    }
    file->watch = cb_uprobe_watch_file(files->changes, file->fd);
    errno = E2BIG;
    if (file->id < CB_MAX_PROBED_FILES && cb_placing_load(files->kernel, file->plan, file->id))
        return TRUE;
    report_errno(files, file);
    return FALSE;
}

/* NULL unless it has probes. Adds its traits to `traits`. */
static ProbedFile *find(CbProbedFiles *files, pid_t tid, const CbMapping *code, guint *traits)
{
    struct stat status = {0};
    const int fd = cb_mapping_open(tid, code);
    if (fd < 0)
        return NULL;
    fstat(fd, &status);
    g_autofree char *inode =
        g_strdup_printf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    g_autofree char *version = cb_file_identity(&status);
    ProbedFile *file = g_hash_table_lookup(files->by_inode, inode);
    gpointer plain = NULL;
    if (file && file->fd < 0)
        file = NULL;
    if (file || g_hash_table_lookup_extended(files->plain, version, NULL, &plain)) {
        close(fd);
        *traits |= file ? file->traits : GPOINTER_TO_UINT(plain);
        return file;
    }

    const guint its_traits = cb_traits_of(fd, code->path);
    CbPlan *plan = cb_planner_plan(files->planner, fd, code->path);
    *traits |= its_traits;
    if (plan) {
        file = g_new(ProbedFile, 1);
        *file = (ProbedFile){files->all->len + 1, code->inode, g_strdup(code->path), plan, fd, -1,
                             .traits = its_traits};
        g_ptr_array_add(files->all, file);
        if (prepare(files, file)) {
            g_hash_table_insert(files->by_inode, g_steal_pointer(&inode), file);
            return file;
        }
        close_file(file);
    } else {
        close(fd);
    }
    if (g_hash_table_size(files->plain) >= MAX_PLAIN_FILES)
        g_hash_table_remove_all(files->plain);
    g_hash_table_insert(files->plain, g_steal_pointer(&version), GUINT_TO_POINTER(its_traits));
    return NULL;
}

/* ---- Processes ---- */

static gboolean has_ended(int pidfd)
{
    return poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) > 0;
}

static gboolean has_long_ended(gpointer pid, gpointer data, gpointer unused)
{
    Process *process = data;
    const gboolean seen_before = process->seen_ended;
    (void)pid;
    (void)unused;
    process->seen_ended = has_ended(process->pidfd);
    return seen_before;
}

void cb_probed_files_forget_ended(CbProbedFiles *files)
{
    g_hash_table_foreach_remove(files->processes, has_long_ended, NULL);
}

/* News of a process can come after its end, and must not make it seem to have had no probes. So an
 * ended one is kept for a tick, unless a living process has its pid. */
static Process *process_of(CbProbedFiles *files, pid_t pid)
{
    Process *process = g_hash_table_lookup(files->processes, GINT_TO_POINTER(pid));
    if (process && !has_ended(process->pidfd))
        return process;
    const int pidfd = (int)syscall(CB_SYS_PIDFD_OPEN, pid, 0);
    if (pidfd < 0)
        return process;
    if (process && has_ended(pidfd)) {
        close(pidfd);
        return process;
    }
    process = g_new(Process, 1);
    *process = (Process){
        pidfd, .placed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    g_hash_table_insert(files->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static gboolean is_too_early(const ProbedFile *file, pid_t pid)
{
    const CbAliasedSemaphore *aliased = &file->plan->aliased;
    g_autoptr(CbTarget) target = aliased->offset ? cb_target_open(pid) : NULL;
    for (guint i = 0; target && i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        const uint64_t into = aliased->probe_offset - code->offset;
        if (code->inode == file->inode && code->executable && into < code->end - code->start)
            return cb_target_data_address(target, code, aliased->offset) !=
                   code->start + into + aliased->distance;
    }
    return target != NULL; /* it has yet to map the file */
}

/* Such probes stay through an exec, and wait for the file to be mapped. */
static CbProbeState place_in(CbProbedFiles *files, ProbedFile *file, const CbTarget *target)
{
    Process *process = process_of(files, target->pid);
    if (process && g_hash_table_contains(process->placed, file))
        return CB_IN_PLACE;
    if (is_too_early(file, target->pid))
        return CB_TOO_EARLY;
    if (target->tid != target->pid && cb_has(CB_FEATURE_UPROBE_MULTI) && has_regions(file))
        cb_planner_add_problem(files->planner,
                               "cannot probe %s in process %d alone, since its main thread has "
                               "left; record the others that run the file too",
                               file->path, target->pid);
    cb_placing_watch_forks(files->kernel);
    GArray *placed = process ? cb_placing_place(files->kernel, file->plan, file->id, file->fd,
                                                target, files->epoch)
                             : NULL;
    if (placed)
        g_hash_table_insert(process->placed, file, placed);
    else if (errno != ESRCH)
        report_errno(files, file);
    return has_regions(file) ? CB_JUST_PLACED : CB_IN_PLACE;
}

static void unplace(gpointer pid, gpointer process, gpointer file)
{
    (void)pid;
    g_hash_table_remove(((Process *)process)->placed, file);
}

/* Whether a process may come to run the file before we can know of it. `traits` are those of one
 * that has it now. */
static gboolean may_start_unseen(const CbProbedFiles *files, const ProbedFile *file, guint traits)
{
    const CbRecordOptions *options = files->planner->options;
    const gboolean gated = options->handshake_name && !(file->traits & CB_TRAIT_STATIC);
    return options->all ||
           (has_regions(file) && !options->no_children &&
            (options->cgroup || traits & CB_TRAIT_FORKS || (files->forking && !gated)));
}

/* Gives whether it did. Each change of mode starts an epoch (bpf/probe_sites.h). */
static gboolean place_system_wide(CbProbedFiles *files, ProbedFile *file, guint traits)
{
    if (file->shared || file->plan->aliased.offset || files->epoch >= CB_MAX_EPOCH ||
        !may_start_unseen(files, file, traits))
        return FALSE;
    if (!cb_bystanders_map(&files->bystanders, file->inode)) {
        file->system_wide =
            cb_placing_place(files->kernel, file->plan, file->id, file->fd, NULL, files->epoch + 1);
        files->epoch += 2;
    }
    file->shared = !file->system_wide;
    if (file->system_wide)
        g_hash_table_foreach(files->processes, unplace, file);
    return !file->shared;
}

static CbProbeState place(CbProbedFiles *files, ProbedFile *file, const CbTarget *target,
                          guint traits)
{
    const Process *process = process_of(files, target->pid);
    const gboolean had_them = process && g_hash_table_contains(process->placed, file);
    if (!file->system_wide && !place_system_wide(files, file, traits))
        return place_in(files, file, target);
    return had_them || !has_regions(file) ? CB_IN_PLACE : CB_JUST_PLACED;
}

static void refuse(CbProbedFiles *files, ProbedFile *file, pid_t pid, const CbEmulator *emulator)
{
    file->shared = TRUE;
    if (has_regions(file) && g_hash_table_add(files->emulated, GINT_TO_POINTER(pid)))
        cb_planner_add_problem(files->planner,
                               "cannot probe %s in process %d: it runs under %s, which would die "
                               "of a probe; run it natively",
                               file->path, pid, emulator->name);
}

CbProbeState cb_probed_files_probe_mapping(CbProbedFiles *files, pid_t pid, pid_t tid,
                                           const CbMapping *code)
{
    guint traits = 0;
    ProbedFile *file = find(files, tid, code, &traits);
    CbProbeState state = file ? CB_IN_PLACE : CB_NOTHING_TO_PLACE;
    g_autoptr(CbTarget) target = file ? cb_target_open(pid) : NULL;
    const CbEmulator *emulator = cb_emulator_of(target);
    if (file && emulator)
        refuse(files, file, pid, emulator);
    else if (file && !file->system_wide && has_regions(file))
        state = place(files, file, &(CbTarget){.pid = pid, .tid = pid}, traits);
    files->forking |= (traits & CB_TRAIT_FORKS) != 0;
    return state;
}

/* `narrowing` is a file whose system-wide probes are about to go, so the process needs its own. */
static CbProbeState probe_process(CbProbedFiles *files, pid_t pid, const ProbedFile *narrowing)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    if (!target)
        return CB_NOTHING_TO_PLACE;
    const CbEmulator *emulator = cb_emulator_of(target);
    g_autoptr(GPtrArray) mapped = g_ptr_array_new();
    gboolean has_functions = FALSE;
    guint traits = 0;
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        ProbedFile *file = code->executable || (emulator && emulator->maps_as_data)
                               ? find(files, target->tid, code, &traits)
                               : NULL;
        if (file) {
            g_ptr_array_add(mapped, file);
            has_functions |= file->plan->functions > 0;
        }
    }
    files->forking |= (traits & CB_TRAIT_FORKS) != 0;
    CbProbeState state = mapped->len ? CB_IN_PLACE : CB_NOTHING_TO_PLACE;
    for (guint i = 0; i < mapped->len; i++) {
        ProbedFile *file = mapped->pdata[i];
        CbProbeState now = CB_IN_PLACE;
        if (emulator)
            refuse(files, file, pid, emulator);
        else if ((!file->system_wide || file == narrowing) && (has_regions(file) || has_functions))
            now = file->system_wide ? place_in(files, file, target)
                                    : place(files, file, target, traits);
        state = MAX(state, now);
    }
    return state;
}

CbProbeState cb_probed_files_probe_process(CbProbedFiles *files, pid_t pid)
{
    return probe_process(files, pid, NULL);
}

/* ---- Processes that must not have probes ---- */

/* Recorded processes get their own probes first, while `patience_us` lasts. */
static void narrow(CbProbedFiles *files, ProbedFile *file, gint64 patience_us)
{
    const gint64 began_us = g_get_monotonic_time();
    file->shared = TRUE;
    if (!file->system_wide)
        return;
    cb_placing_watch_forks(files->kernel);
    g_autoptr(GArray) pids = cb_scope_members(files->scope);
    for (guint i = 0; i < pids->len; i++) {
        if (g_get_monotonic_time() - began_us >= patience_us)
            g_clear_pointer(&file->system_wide, g_array_unref);
        files->late +=
            probe_process(files, g_array_index(pids, pid_t, i), file) == CB_JUST_PLACED &&
            !file->system_wide;
    }
    g_clear_pointer(&file->system_wide, g_array_unref);
}

void cb_probed_files_narrow(CbProbedFiles *files, uint32_t id)
{
    if (!files->planner->options->all) /* or it is outside our PID namespace */
        narrow(files, files->all->pdata[id - 1], G_MAXINT64);
}

void cb_probed_files_check_mapping(CbProbedFiles *files, pid_t pid, const CbMapping *code)
{
    const CbEmulator *starting = cb_emulator_of_file(code->path);
    cb_bystanders_note(&files->bystanders, pid, code);
    if (starting) /* its own have stayed through the exec */
        g_hash_table_remove(files->processes, GINT_TO_POINTER(pid));
    for (guint i = 0; i < files->all->len; i++) {
        ProbedFile *file = files->all->pdata[i];
        if (starting && starting->maps_as_data) {
            narrow(files, file, 0);
        } else if (file->system_wide && file->inode == code->inode) {
            g_autoptr(CbTarget) target = cb_target_open(pid);
            if (cb_emulator_of(target))
                narrow(files, file, EMULATOR_GRACE_US);
            else if (target && cb_is_bystander(&files->bystanders, pid))
                narrow(files, file, G_MAXINT64);
        }
    }
}

void cb_probed_files_check_all(CbProbedFiles *files)
{
    files->bystanders.until_us = 0;
    for (guint i = 0; i < files->all->len; i++) {
        ProbedFile *file = files->all->pdata[i];
        if (file->system_wide && cb_bystanders_map(&files->bystanders, file->inode))
            narrow(files, file, G_MAXINT64);
    }
}

void cb_probed_files_check_copies(CbProbedFiles *files, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    for (guint i = 0; target && !cb_emulator_of(target) && i < files->all->len; i++) {
        const ProbedFile *file = files->all->pdata[i];
        if (file->fd >= 0 && has_regions(file) &&
            cb_plan_is_displaced(file->plan, target, file->inode))
            g_hash_table_add(files->copiers, GINT_TO_POINTER(pid));
    }
}

gboolean cb_probed_files_have_refused(const CbProbedFiles *files, pid_t pid)
{
    return g_hash_table_contains(files->emulated, GINT_TO_POINTER(pid));
}

void cb_probed_files_note_fork(CbProbedFiles *files, pid_t parent, gboolean shares_memory)
{
    const Process *process = g_hash_table_lookup(files->processes, GINT_TO_POINTER(parent));
    g_autoptr(GList) placed = process ? g_hash_table_get_keys(process->placed) : NULL;
    gboolean late = FALSE;
    for (const GList *at = placed; at; at = at->next) {
        const ProbedFile *file = at->data;
        late |= !file->system_wide &&
                (shares_memory ? file->plan->functions && file->traits & CB_TRAIT_RUNS_AFTER_VFORK
                               : has_regions(file));
    }
    files->late += late != FALSE;
}

void cb_probed_files_count_losses(const CbProbedFiles *files, CbHealth *health)
{
    health->losses[CB_LOSS_UNPROBED] += files->late;
    /* Those with marks have been counted already. */
    health->losses[CB_LOSS_EMULATED] =
        MAX(health->losses[CB_LOSS_EMULATED], g_hash_table_size(files->emulated));
    health->losses[CB_LOSS_COPIED_CODE] += g_hash_table_size(files->copiers);
}

gboolean cb_probed_files_any(const CbProbedFiles *files)
{
    for (guint i = 0; i < files->all->len; i++) {
        const ProbedFile *file = files->all->pdata[i];
        if (file->fd >= 0 && has_regions(file))
            return TRUE;
    }
    return FALSE;
}

/* ---- Changes ---- */

int cb_probed_files_changes_fd(const CbProbedFiles *files)
{
    return files->changes;
}

gboolean cb_probed_files_drop_changed(CbProbedFiles *files)
{
    gboolean dropped = FALSE;
    for (int watch; (watch = cb_uprobe_next_written(files->changes)) >= 0;) {
        for (guint i = 0; i < files->all->len; i++) {
            ProbedFile *file = files->all->pdata[i];
            if (file->fd < 0 || file->watch != watch)
                continue;
            g_hash_table_foreach(files->processes, unplace, file);
            close_file(file);
            dropped = TRUE;
        }
    }
    if (dropped)
        cb_uprobe_wait_for_removals();
    return dropped;
}

uint64_t cb_probed_files_cut_short(const CbProbedFiles *files, const char **function)
{
    uint64_t total = 0, most = 0;
    for (guint i = 0; i < files->all->len; i++) {
        const ProbedFile *file = files->all->pdata[i];
        for (guint s = 0; s < file->plan->sites->len; s++) {
            const CbSite *site = file->plan->sites->pdata[s];
            const uint64_t count =
                site->function ? cb_placing_cut_short(files->kernel, site, file->id) : 0;
            total += count;
            if (count > most) {
                most = count;
                *function = site->function;
            }
        }
    }
    return total;
}
