#include "loader/probes/files.h"

#include "loader/machine.h"
#include "loader/probes/placing.h"

#include <errno.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_PLAIN_FILES 8192
/* Without uprobe-multi, the kernel takes a tenth of a second to remove each. */
#define MAX_SINGLE_PROBES 512
#define SURVEY_LASTS_US 1000000

typedef struct {
    uint32_t id;
    uint64_t inode; /* as mappings show it */
    char *path;
    CbPlan *plan;
    int fd, watch;    /* -1 once it has been written to, or if it could not be probed */
    GArray *everyone; /* its probes for all who map it, or NULL */
} File;

typedef struct {
    int pidfd;
    GHashTable *placed; /* File -> GArray of its probes in this process alone */
} Process;

struct CbProbedFiles {
    CbKernel *kernel;
    CbScope *scope;
    CbPlanner *planner;
    GPtrArray *all;        /* File, by id less one */
    GHashTable *by_inode;  /* "device inode" -> File; we hold it open, so nothing else gets those */
    GHashTable *plain;     /* the same with size and time, of files that have nothing to probe */
    GHashTable *processes; /* pid -> Process */
    GHashTable *of_others; /* inodes that processes out of scope had mapped, at `surveyed_us` */
    gint64 surveyed_us;
    int changes;
    gboolean narrow;
};

static gboolean has_regions(const File *file)
{
    return file->plan->functions || file->plan->pairs;
}

static void give_up(File *file)
{
    g_clear_pointer(&file->everyone, g_array_unref);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = file->watch = -1;
}

static void free_file(gpointer data)
{
    File *file = data;
    give_up(file);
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
        .of_others = g_hash_table_new(NULL, NULL),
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
    g_hash_table_unref(files->of_others);
    cb_uprobe_remove(files->changes); /* this too waits for the kernel */
    g_free(files);
}

static void report_errno(CbProbedFiles *files, const File *file)
{
    const int cause = errno;
    cb_planner_add_problem(
        files->planner, "cannot probe %s: %s; %s", file->path, g_strerror(cause),
        cause == EMFILE ? "raise the limit of open files (ulimit -n)"
        : cause == E2BIG
            ? "a recording has room for " G_STRINGIFY(CB_MAX_SITES) " probes, so ask for fewer"
        : cause == EACCES || cause == EPERM ? "run with sudo, or add CAP_SYS_ADMIN"
                                            : "`cali-bpf doctor` shows what this kernel allows");
}

/* ---- Files ---- */

static gboolean others_run(CbProbedFiles *files, uint64_t inode)
{
    if (!files->surveyed_us || g_get_monotonic_time() - files->surveyed_us > SURVEY_LASTS_US) {
        g_autoptr(GArray) pids = cb_list_ids("/proc");
        g_hash_table_remove_all(files->of_others);
        for (guint i = 0; i < pids->len; i++) {
            const pid_t pid = g_array_index(pids, pid_t, i);
            g_autoptr(CbTarget) other =
                cb_scope_contains(files->scope, pid) ? NULL : cb_target_open(pid);
            for (guint m = 0; other && m < other->mappings->len; m++)
                if (g_array_index(other->mappings, CbMapping, m).executable)
                    g_hash_table_add(files->of_others,
                                     (gpointer)g_array_index(other->mappings, CbMapping, m).inode);
        }
        files->surveyed_us = g_get_monotonic_time();
    }
    return g_hash_table_contains(files->of_others, (gpointer)inode);
}

static gboolean prepare(CbProbedFiles *files, File *file)
{
    const CbRecordOptions *options = files->planner->options;
    if (!cb_has(CB_FEATURE_UPROBE_MULTI) && file->plan->sites->len > MAX_SINGLE_PROBES) {
        cb_planner_add_problem(files->planner,
                               "cannot probe %s: it would take %u probes, and without uprobe-multi "
                               "(Linux 6.6) the limit is %d, as each takes 0.1 s to remove; ask "
                               "for fewer",
                               file->path, file->plan->sites->len, MAX_SINGLE_PROBES);
        return FALSE;
    }
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file->fd);
    file->watch = inotify_add_watch(files->changes, path, IN_MODIFY);
    const gboolean for_everyone =
        !file->plan->twin.offset && (options->all || (has_regions(file) && !options->no_children &&
                                                      !others_run(files, file->inode)));
    files->narrow |= has_regions(file) && !for_everyone;
    errno = E2BIG;
    if (file->id < CB_MAX_PROBED_FILES && cb_placing_load(files->kernel, file->plan, file->id) &&
        (!for_everyone ||
         (file->everyone = cb_placing_place(files->kernel, file->plan, file->id, file->fd, NULL))))
        return TRUE;
    report_errno(files, file);
    return FALSE;
}

/* NULL unless it has probes. */
static File *find(CbProbedFiles *files, pid_t tid, const CbMapping *code, CbPlacement *placement)
{
    struct stat status = {0};
    const int fd = cb_mapping_open(tid, code);
    if (fd < 0)
        return NULL;
    fstat(fd, &status);
    g_autofree char *inode =
        g_strdup_printf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    g_autofree char *version =
        g_strdup_printf("%s %jx %jx %lx", inode, (uintmax_t)status.st_size,
                        (uintmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    File *file = g_hash_table_lookup(files->by_inode, inode);
    if ((file && file->fd >= 0) || g_hash_table_contains(files->plain, version)) {
        close(fd);
        return file && file->fd >= 0 ? file : NULL;
    }

    CbPlan *plan = cb_planner_plan(files->planner, fd, code->path);
    if (plan) {
        file = g_new(File, 1);
        *file = (File){files->all->len + 1, code->inode, g_strdup(code->path), plan, fd, -1, NULL};
        g_ptr_array_add(files->all, file);
        if (prepare(files, file)) {
            g_hash_table_insert(files->by_inode, g_steal_pointer(&inode), file);
            *placement =
                MAX(*placement, file->everyone && has_regions(file) ? CB_JUST_PLACED : CB_IN_PLACE);
            return file;
        }
        give_up(file);
    } else {
        close(fd);
    }
    if (g_hash_table_size(files->plain) >= MAX_PLAIN_FILES)
        g_hash_table_remove_all(files->plain);
    g_hash_table_add(files->plain, g_steal_pointer(&version));
    return NULL;
}

/* ---- Processes ---- */

static gboolean has_ended(gpointer pid, gpointer process, gpointer unused)
{
    (void)pid;
    (void)unused;
    return poll(&(struct pollfd){((Process *)process)->pidfd, POLLIN, 0}, 1, 0) > 0;
}

void cb_probed_files_forget_ended(CbProbedFiles *files)
{
    g_hash_table_foreach_remove(files->processes, has_ended, NULL);
}

static Process *process_of(CbProbedFiles *files, pid_t pid)
{
    Process *process = g_hash_table_lookup(files->processes, GINT_TO_POINTER(pid));
    if (process && !has_ended(NULL, process, NULL))
        return process;
    const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return NULL;
    process = g_new(Process, 1);
    *process =
        (Process){pidfd, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    g_hash_table_insert(files->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static gboolean is_too_early(const File *file, pid_t pid)
{
    const CbTwinSemaphore *twin = &file->plan->twin;
    g_autoptr(CbTarget) target = twin->offset ? cb_target_open(pid) : NULL;
    for (guint i = 0; target && i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        const uint64_t into = twin->probe_offset - code->offset;
        if (code->inode == file->inode && code->executable && into < code->end - code->start)
            return cb_target_data_address(target, code, twin->offset) !=
                   code->start + into + twin->distance;
    }
    return target != NULL; /* it has yet to map the file */
}

/* Such probes stay through an exec, and wait for the file to be mapped. */
static CbPlacement place_in(CbProbedFiles *files, File *file, const CbTarget *target)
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
    GArray *placed =
        process ? cb_placing_place(files->kernel, file->plan, file->id, file->fd, target) : NULL;
    if (placed)
        g_hash_table_insert(process->placed, file, placed);
    else if (errno != ESRCH)
        report_errno(files, file);
    return has_regions(file) ? CB_JUST_PLACED : CB_IN_PLACE;
}

CbPlacement cb_probed_files_meet(CbProbedFiles *files, pid_t pid, pid_t tid, const CbMapping *code)
{
    CbPlacement placement = CB_NOTHING_TO_PLACE;
    File *file = find(files, tid, code, &placement);
    if (file && !file->everyone && has_regions(file))
        return place_in(files, file, &(CbTarget){.pid = pid, .tid = pid});
    return MAX(placement, file ? CB_IN_PLACE : CB_NOTHING_TO_PLACE);
}

/* `narrowing` is a file to place in it although it is still placed for everyone. */
static CbPlacement visit(CbProbedFiles *files, pid_t pid, const File *narrowing)
{
    CbPlacement placement = CB_NOTHING_TO_PLACE;
    g_autoptr(CbTarget) target = cb_target_open(pid);
    if (!target)
        return placement;
    g_autoptr(GPtrArray) mapped = g_ptr_array_new();
    gboolean has_functions = FALSE;
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        File *file = code->executable ? find(files, target->tid, code, &placement) : NULL;
        if (file) {
            g_ptr_array_add(mapped, file);
            has_functions |= file->plan->functions > 0;
        }
    }
    for (guint i = 0; i < mapped->len; i++) {
        File *file = mapped->pdata[i];
        const gboolean needed =
            (!file->everyone || file == narrowing) && (has_regions(file) || has_functions);
        const CbPlacement now = needed ? place_in(files, file, target) : CB_IN_PLACE;
        placement = MAX(placement, now);
    }
    return placement;
}

CbPlacement cb_probed_files_visit(CbProbedFiles *files, pid_t pid)
{
    return visit(files, pid, NULL);
}

void cb_probed_files_narrow(CbProbedFiles *files, uint32_t id)
{
    File *file = files->all->pdata[id - 1];
    if (!file->everyone || files->planner->options->all)
        return;
    files->narrow = TRUE;
    cb_placing_watch_forks(files->kernel);
    g_autoptr(GArray) pids = cb_scope_members(files->scope);
    for (guint i = 0; i < pids->len; i++)
        visit(files, g_array_index(pids, pid_t, i), file);
    g_clear_pointer(&file->everyone, g_array_unref);
}

gboolean cb_probed_files_are_narrow(const CbProbedFiles *files)
{
    return files->narrow;
}

gboolean cb_probed_files_any(const CbProbedFiles *files)
{
    for (guint i = 0; i < files->all->len; i++) {
        const File *file = files->all->pdata[i];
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

static void unplace(gpointer pid, gpointer process, gpointer file)
{
    (void)pid;
    g_hash_table_remove(((Process *)process)->placed, file);
}

/* The kernel would put our breakpoints into the new contents, at offsets that meant the old. */
gboolean cb_probed_files_drop_changed(CbProbedFiles *files)
{
    gboolean dropped = FALSE;
    for (struct inotify_event event; read(files->changes, &event, sizeof event) == sizeof event;) {
        for (guint i = 0; i < files->all->len && event.mask & IN_MODIFY; i++) {
            File *file = files->all->pdata[i];
            if (file->fd < 0 || file->watch != event.wd)
                continue;
            g_hash_table_foreach(files->processes, unplace, file);
            give_up(file);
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
        const File *file = files->all->pdata[i];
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
