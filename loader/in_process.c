#include "loader/in_process.h"

#include "loader/clock.h"
#include "loader/machine.h"
#include "loader/outside_fold.h"
#include "loader/readout.h"
#include "tools/profile/error.h"
#include "usdt/collector_names.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Also how much too long an open region may seem when its process ends without warning. */
#define WORK_MS 5
#define SURVEY_US 100000
/* How long the command's children, none annotated, get to call exec once it has gone. */
#define ORPHAN_GRACE_US 200000
#define FOLD_WAIT_US 1000
#define FOLD_WAITS 1000

struct CbInProcess {
    const CbRecordOptions *options;
    CbReadout *readout;
    pid_t root;
    uint64_t inode; /* the memory file's */
    gboolean stopped;
    gint64 surveyed_us, orphaned_us;
};

int cb_in_process_invite(const char *collector, GError **error)
{
    /* The name tells a program that the pid and the descriptor are still ours. */
    g_autofree char *name = g_strdup_printf("cali-bpf-%08x%08x", g_random_int(), g_random_int());
    const int fd = memfd_create(name, MFD_CLOEXEC);
    g_autofree char *self = fd < 0 ? NULL : g_file_read_link("/proc/self", NULL);
    if (!self) {
        cb_fail(error, "cannot share memory with the command: %s; check `ulimit -a`, and /proc",
                g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    g_autofree char *way = g_strdup_printf("%s/proc/%s/fd/%d", name, self, fd);
    g_setenv(TABLES_VARIABLE, way, TRUE);
    g_setenv(COLLECTOR_VARIABLE, collector, TRUE);
    return fd;
}

CbInProcess *cb_in_process_start(const CbRecordOptions *options, GError **error)
{
    if (!options->invitation) {
        cb_fail_usage(error, "the in-process collector cannot attach; start the program with "
                             "`cali-bpf run`, or with CALI_CONFIG=runtime-profile");
        return NULL;
    }
    const pid_t root = g_array_index(options->pids, pid_t, 0);
    CbReadout *readout =
        cb_readout_new(options, options->tables, root, cb_has(CB_FEATURE_CYCLE_COUNTER), error);
    if (!readout)
        return NULL;
    struct stat file = {0};
    fstat(options->tables, &file);
    readout->arena.header->only_pid = options->no_children ? (uint32_t)root : 0;
    CbInProcess *self = g_new(CbInProcess, 1);
    *self = (CbInProcess){options, readout, root, .inode = file.st_ino};
    return self;
}

void cb_in_process_free(CbInProcess *self)
{
    if (self)
        cb_readout_free(self->readout);
    g_free(self);
}

/* ---- Threads and processes that have gone ---- */

static void end_thread(CbInProcess *self, struct cb_thread *thread, uint64_t end_ns)
{
    CbArena *arena = &self->readout->arena;
    here.kernel = &arena->tables;
    here.texts = self->readout->texts;
    cb_arena_receive(arena); /* its trace must stay in order */
    /* It gave no warning, so how much of the time since its last mark it ran is unknown. */
    if (arena->header->cpu_times && !thread->leaving && thread->top != thread->root)
        thread->lost[CB_LOST_KERNEL_EVENTS]++;
    retire_thread(thread, thread->leaving ? thread->last_ns : end_ns);
}

/* The kernel does not mark the lock of a thread that calls exec, unless it is the main one. */
static gboolean has_vanished(const CbArena *arena, const struct cb_thread *thread)
{
    return tgkill((pid_t)arena->tables.processes[thread->process].pid, (pid_t)thread->tid, 0) !=
               0 &&
           errno == ESRCH;
}

static void end_dead_threads(CbInProcess *self, gboolean thorough)
{
    CbArena *arena = &self->readout->arena;
    const uint64_t now_ns = cb_clock_now_ns(&arena->tables);
    for (uint32_t i = 1, used = cb_arena_used(arena, CB_POOL_THREADS); i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) == CB_LIVE &&
            (cb_arena_holder_died(&arena->lives[i]) || (thorough && has_vanished(arena, thread)))) {
            memset(&arena->lives[i], 0, sizeof arena->lives[i]);
            end_thread(self, thread, MIN(now_ns, arena->tables.control->stop_ns));
        }
    }
}

static gboolean maps_arena(const CbInProcess *self, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    if (!target)
        return errno != ESRCH;
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *mapping = &g_array_index(target->mappings, CbMapping, i);
        if (mapping->inode == self->inode && g_str_has_prefix(mapping->path, "/memfd:cali-bpf-"))
            return TRUE;
    }
    return FALSE;
}

/* Gives how many still run. One with a live thread needs no closer look, unless `thorough`. */
static guint end_dead_processes(CbInProcess *self, gboolean thorough)
{
    CbArena *arena = &self->readout->arena;
    g_autoptr(GHashTable) newest = g_hash_table_new(NULL, NULL); /* pid -> cb_process */
    for (uint32_t i = 1, used = cb_arena_used(arena, CB_POOL_PROCESSES); i < used; i++) {
        struct cb_process *process = &arena->tables.processes[i];
        if (cb_state_of(&process->state) != CB_LIVE)
            continue;
        struct cb_process *gone = process;
        struct cb_process *twin = g_hash_table_lookup(newest, GUINT_TO_POINTER(process->pid));
        const gboolean has_threads = process->held[CB_POOL_THREADS] > 0;
        if (twin ? twin->serial < process->serial /* one has called exec to become the other */
                 : (has_threads && !thorough) || maps_arena(self, (pid_t)process->pid)) {
            g_hash_table_insert(newest, GUINT_TO_POINTER(process->pid), process);
            gone = twin;
        }
        here.kernel = &arena->tables;
        if (gone)
            retire(&gone->state);
    }
    return g_hash_table_size(newest);
}

void cb_in_process_work(CbInProcess *self, int wake_fd)
{
    struct pollfd wait = {wake_fd, POLLIN, 0};
    poll(&wait, 1, cb_arena_receive(&self->readout->arena) ? 1 : WORK_MS);
    end_dead_threads(self, FALSE);
    cb_harvest_collect(self->readout->harvest, FALSE);
    if (g_get_monotonic_time() - self->surveyed_us >= SURVEY_US) {
        self->surveyed_us = g_get_monotonic_time();
        end_dead_threads(self, TRUE);
        end_dead_processes(self, FALSE);
    }
}

/* Whether any other process has been started with our variable. */
static gboolean has_orphans(void)
{
    g_autofree char *variable = g_strconcat(TABLES_VARIABLE "=", g_getenv(TABLES_VARIABLE), NULL);
    g_autoptr(GArray) pids = cb_list_ids("/proc");
    for (guint i = 0; i < pids->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/environ", g_array_index(pids, pid_t, i));
        g_autofree char *text = NULL;
        gsize size = 0;
        if (g_file_get_contents(path, &text, &size, NULL) &&
            memmem(text, size, variable, strlen(variable)))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_in_process_targets_ended(CbInProcess *self)
{
    siginfo_t state = {0};
    if (waitid(P_PID, (id_t)self->root, &state, WEXITED | WNOHANG | WNOWAIT) == 0 && !state.si_pid)
        return FALSE;
    const gint64 now_us = g_get_monotonic_time();
    if (self->orphaned_us && now_us - self->orphaned_us < ORPHAN_GRACE_US)
        return FALSE;
    const gboolean graced = self->orphaned_us != 0;
    self->orphaned_us = now_us;
    /* Twice: a daemon may fork and go between the listing and the look. */
    return self->options->no_children ||
           (!end_dead_processes(self, TRUE) && (graced || !has_orphans()) &&
            !end_dead_processes(self, TRUE));
}

CbActivity cb_in_process_activity(const CbInProcess *self)
{
    return cb_harvest_activity(self->readout->harvest);
}

void cb_in_process_stop(CbInProcess *self)
{
    CbArena *arena = &self->readout->arena;
    struct cb_control *control = arena->tables.control;
    __atomic_store_n(&control->stop_ns, cb_clock_now_ns(&arena->tables), __ATOMIC_SEQ_CST);
    __atomic_store_n(&control->on, 0, __ATOMIC_SEQ_CST);
    self->stopped = TRUE;
    end_dead_threads(self, FALSE);
    cb_harvest_collect(self->readout->harvest, FALSE);

    /* A thread sets its lock with a plain store, which the first wait gives time to show. */
    int waits = 0;
    for (uint32_t i = 1, used = cb_arena_used(arena, CB_POOL_THREADS); i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) != CB_LIVE)
            continue;
        for (; !waits || (cb_state_of(&thread->lock) && waits < FOLD_WAITS); waits++) {
            cb_arena_receive(arena);
            g_usleep(FOLD_WAIT_US);
        }
        end_thread(self, thread, control->stop_ns);
    }
    cb_harvest_collect(self->readout->harvest, TRUE);
}

CbProfile *cb_in_process_profile(CbInProcess *self)
{
    const CbKernel *tables = &self->readout->arena.tables;
    CbProfile *profile = cb_readout_profile(
        self->readout, self->stopped ? tables->control->stop_ns : cb_clock_now_ns(tables),
        self->stopped);
    if (self->stopped && !tables->control->serial)
        cb_profile_add_note(profile, "No program loaded the in-process collector. One that has "
                                     "marks does, unless it is linked statically, is set-uid, or "
                                     "was started without the command's environment.");
    return profile;
}
