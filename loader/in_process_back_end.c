/*
 * Recording without BPF. The command and its descendants load the in-process collector, which
 * folds each mark at once into an arena that they share with us. So nothing is left in a process
 * when it is killed, or calls exec or _exit. With no tracepoints to tell us of such ends, we poll
 * for them, and retire the threads ourselves.
 */
#include "loader/attach/guests.h"
#include "loader/attach/invitation.h"
#include "loader/attach/machine.h"
#include "loader/back_end.h"
#include "loader/base/error.h"
#include "loader/tables/arena.h"
#include "loader/tables/outside_fold.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Also how much too short an open region may be when its process ends without warning. */
#define WORK_MS 5
#define SURVEY_US 100000
#define NOTABLE_GAP_NS 500000000
#define PROBES_AT_A_TIME 64
#define FOLD_WAIT_US 1000
#define FOLD_WAITS 1000

/* What we know of a process of the tables. */
typedef struct {
    uint64_t serial;     /* of the process that this is about */
    gboolean is_foreign; /* in another PID namespace, whose thread ids mean nothing here */
    gboolean is_located; /* its pid is one of ours */
} Image;

typedef struct {
    CbRecorder base;
    CbArena arena;
    CbGuests *guests;
    pid_t root;
    GArray *images;   /* Image, by process */
    GArray *alive_ns; /* by thread: when it was last known to run */
    uint32_t next_probed;
    gint64 surveyed_us;
} InProcess;

static gboolean start(CbRecorder *base, GError **error)
{
    InProcess *self = (InProcess *)base;
    const CbRecordOptions *options = &base->options;
    self->images = g_array_new(FALSE, TRUE, sizeof(Image));
    self->alive_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    if (!options->invitation)
        return cb_fail_usage(error,
                             "the in-process collector cannot attach; start the program with "
                             "`cali-bpf run`, or with CALI_CONFIG=runtime-profile");
    const CbClockReading began = cb_clock_read();
    if (!cb_arena_create(&self->arena, options, options->tables, error))
        return FALSE;
    self->root = g_array_index(options->pids, pid_t, 0);
    self->arena.header->only_pid = options->no_children ? (uint32_t)self->root : 0;
    cb_arena_start(&self->arena, cb_has(CB_FEATURE_CYCLE_COUNTER) ? &began : NULL);
    cb_table_reader_init(&base->reader, &self->arena.tables, options);
    cb_table_reader_describe(&base->reader, self->root, "run");
    self->guests = cb_guests_new(options, base->reader.metadata, error);
    return self->guests != NULL;
}

static void clear(CbRecorder *base)
{
    InProcess *self = (InProcess *)base;
    cb_guests_free(self->guests);
    cb_table_reader_clear(&base->reader);
    cb_arena_clear(&self->arena);
    g_array_unref(self->images);
    g_array_unref(self->alive_ns);
}

static void *element_of(GArray *array, uint32_t index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
    return array->data + (size_t)index * g_array_get_element_size(array);
}

/* Looks into a new process, and gives it our number for it. One that is still being entered is not
 * located yet. */
static Image image_of(InProcess *self, uint32_t index)
{
    struct cb_process *process = &self->arena.tables.processes[index];
    Image *image = element_of(self->images, index);
    const uint32_t pid_namespace = __atomic_load_n(&process->pid_namespace, __ATOMIC_ACQUIRE);
    if (!pid_namespace)
        return (Image){0};
    if (image->serial == process->serial)
        return *image;
    const pid_t pid = cb_guests_translate(self->guests, pid_namespace, (pid_t)process->pid);
    const pid_t parent = cb_guests_translate(self->guests, pid_namespace, (pid_t)process->parent);
    *image = (Image){process->serial, pid != (pid_t)process->pid, pid != 0};
    if (pid) {
        process->pid = (uint32_t)pid;
        cb_guests_add(self->guests, pid, parent, process->program);
    }
    return *image;
}

/* ---- Threads and processes that have gone ---- */

static void end_thread(InProcess *self, struct cb_thread *thread, uint64_t end_ns)
{
    CbArena *arena = &self->arena;
    here.tables = &arena->tables;
    here.texts = self->base.reader.texts;
    cb_arena_receive(arena); /* its trace must stay in order */
    /* It gave no warning, so how much of the time since its last mark it ran is unknown. */
    if (arena->header->cpu_times && !thread->leaving && thread->top != thread->root)
        thread->lost[CB_LOST_KERNEL_EVENTS]++;
    retire_thread(thread, thread->leaving ? thread->last_ns : end_ns);
}

/* Its open regions get no time past the last moment at which it is known to have run. */
static void end_dead_thread(InProcess *self, struct cb_thread *thread)
{
    CbArena *arena = &self->arena;
    const uint64_t end_ns =
        MAX(*(uint64_t *)element_of(self->alive_ns, thread->index), thread->last_ns);
    if (!thread->leaving && thread->top != thread->root &&
        cb_clock_now_ns(&arena->tables) > end_ns + NOTABLE_GAP_NS)
        cb_profile_add_note(self->base.reader.metadata,
                            "A process ended abruptly while the profiler was held up, so the "
                            "regions that were open in it may lack their last moments.");
    memset(&arena->lives[thread->index], 0, sizeof *arena->lives);
    end_thread(self, thread, end_ns);
}

/* The kernel does not mark the lock of a thread that calls exec, unless it is the main one. So the
 * others take a system call each, and unless `thorough`, they take turns. */
static void end_dead_threads(InProcess *self, gboolean thorough)
{
    CbArena *arena = &self->arena;
    const uint64_t now_ns = cb_clock_now_ns(&arena->tables);
    const uint32_t first_probed = self->next_probed;
    guint probes = 0;
    self->next_probed = 0;
    for (uint32_t i = 1, used = cb_arena_used(arena, CB_POOL_THREADS); i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) != CB_LIVE)
            continue;
        const Image image = image_of(self, thread->process);
        const pid_t pid = (pid_t)arena->tables.processes[thread->process].pid;
        const gboolean lock_tells = image.is_foreign || (pid_t)thread->tid == pid;
        const gboolean is_probed =
            !lock_tells && (thorough || (i >= first_probed && probes < PROBES_AT_A_TIME &&
                                         thread->top != thread->root));
        if (is_probed && ++probes == PROBES_AT_A_TIME)
            self->next_probed = i + 1;
        if (cb_arena_holder_died(&arena->lives[i]) ||
            (is_probed && tgkill(pid, (pid_t)thread->tid, 0) != 0 && errno == ESRCH))
            end_dead_thread(self, thread);
        else if (lock_tells || is_probed)
            *(uint64_t *)element_of(self->alive_ns, i) = now_ns;
    }
}

static void end_process(InProcess *self, struct cb_process *process)
{
    CbArena *arena = &self->arena;
    const uint32_t used =
        process->held[CB_POOL_THREADS] ? cb_arena_used(arena, CB_POOL_THREADS) : 0;
    for (uint32_t i = 1; i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) == CB_LIVE &&
            &arena->tables.processes[thread->process] == process)
            end_dead_thread(self, thread);
    }
    here.tables = &arena->tables;
    retire(&process->state);
}

/* Gives how many still run. One with a live thread needs no closer look, unless `thorough`. */
static guint end_dead_processes(InProcess *self, gboolean thorough)
{
    CbArena *arena = &self->arena;
    g_autoptr(GHashTable) newest = g_hash_table_new(NULL, NULL); /* pid -> cb_process */
    for (uint32_t i = 1, used = cb_arena_used(arena, CB_POOL_PROCESSES); i < used; i++) {
        struct cb_process *process = &arena->tables.processes[i];
        const Image image =
            cb_state_of(&process->state) == CB_LIVE ? image_of(self, i) : (Image){0};
        if (!image.is_located)
            continue;
        struct cb_process *gone = process;
        struct cb_process *twin = g_hash_table_lookup(newest, GUINT_TO_POINTER(process->pid));
        const gboolean has_threads = process->held[CB_POOL_THREADS] > 0 && !image.is_foreign;
        if (twin ? twin->serial < process->serial /* one has called exec to become the other */
                 : (has_threads && !thorough) ||
                       cb_guests_has_joined(self->guests, (pid_t)process->pid)) {
            g_hash_table_insert(newest, GUINT_TO_POINTER(process->pid), process);
            gone = twin;
        }
        if (gone)
            end_process(self, gone);
    }
    return g_hash_table_size(newest);
}

static void work(CbRecorder *base, int wake_fd)
{
    InProcess *self = (InProcess *)base;
    struct pollfd waits[] = {{wake_fd, POLLIN, 0}, {cb_guests_fd(self->guests), POLLIN, 0}};
    poll(waits, G_N_ELEMENTS(waits), cb_arena_receive(&self->arena) ? 1 : WORK_MS);
    cb_guests_respond(self->guests);
    const gboolean is_due = cb_is_due(&self->surveyed_us, SURVEY_US);
    end_dead_threads(self, is_due);
    cb_guests_check_endings(self->guests);
    cb_harvest_collect(base->reader.harvest, FALSE);
    if (is_due) {
        end_dead_processes(self, FALSE);
        cb_guests_survey(self->guests);
    }
}

static gboolean targets_ended(CbRecorder *base)
{
    InProcess *self = (InProcess *)base;
    siginfo_t state = {0};
    if (waitid(P_PID, (id_t)self->root, &state, WEXITED | WNOHANG | WNOWAIT) == 0 && !state.si_pid)
        return FALSE;
    return base->options.no_children || !end_dead_processes(self, TRUE);
}

static void stop(CbRecorder *base)
{
    InProcess *self = (InProcess *)base;
    CbArena *arena = &self->arena;
    struct cb_control *control = arena->tables.control;
    __atomic_store_n(&control->stop_ns, cb_clock_now_ns(&arena->tables), __ATOMIC_SEQ_CST);
    __atomic_store_n(&control->on, 0, __ATOMIC_SEQ_CST);
    for (int i = 0; i < SOMAXCONN / CB_ANSWERS_AT_A_TIME; i++)
        cb_guests_respond(self->guests);
    end_dead_threads(self, TRUE);
    cb_guests_finish(self->guests);
    cb_harvest_collect(base->reader.harvest, FALSE);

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
}

static void finish_profile(CbRecorder *base, CbProfile *profile)
{
    if (base->stopped && !base->reader.tables->control->serial)
        cb_profile_add_note(profile, "No program loaded the in-process collector. One that has "
                                     "marks does, unless it is linked statically or is set-uid.");
}

const CbBackEnd cb_in_process_back_end = {sizeof(InProcess), start, clear,         work,
                                          targets_ended,     stop,  finish_profile};
