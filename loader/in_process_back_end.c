/*
 * Recording without BPF. The command and its descendants load the in-process collector, which
 * folds each mark at once into an arena that they share with us. So nothing is left in a process
 * when it is killed, or calls exec or _exit. With no tracepoints to tell us of such ends, we poll
 * for them, and retire the threads ourselves.
 */
#include "loader/attach/handshake.h"
#include "loader/attach/machine.h"
#include "loader/back_end.h"
#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "loader/base/procfs.h"
#include "loader/base/target.h"
#include "loader/model/endings.h"
#include "loader/samples/arena_source.h"
#include "loader/symbols/binary.h"
#include "loader/tables/arena.h"
#include "loader/tables/outside_fold.h"
#include "loader/tables/polling.h"
#include "usdt/handshake.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Also how much too short an open region may be when its process ends without warning. */
#define WORK_MS 5
/* Each wake-up takes a rank's CPU, and all ranks then wait for that one. So a rank's recorder wakes
 * less often, once it has had nothing to receive for a while. */
#define RANK_WORK_MS 50
#define QUIET_US 1000000
#define POLL_US 100000
#define SCAN_PAUSE 100 /* times as long as the last scan for outsiders took */
#define RANK_SCAN_PAUSE 1000
#define QUICK_SCANS 8 /* at the start; one more follows whenever an outsider has been seen once */
#define QUICK_SCAN_PAUSE 10
#define MAX_NAMED 8
#define WRITER_NAME "cali-bpf-writer" /* of a command that profiles itself too */
#define MAX_TRANSLATIONS 65536
#define NOTABLE_GAP_NS 500000000
#define PROBES_AT_A_TIME 64
#define FOLD_WAIT_US 1000
#define FOLD_WAITS 1000

/* A client of the handshake that has been answered, and has yet to hang up. */
typedef struct {
    int fd;
    CbProcessStatus status;
    const char *cause; /* if it should fail */
} Connection;

/* Wanted, and not recorded. It may be starting, so it counts only once it has gone like that. */
typedef struct {
    CbProcessStatus status;
    guint sightings;
    gboolean is_there, is_marked;
} Outsider;

/* What we know of a process of the tables. */
typedef struct {
    uint64_t serial;     /* of the process that this is about */
    gboolean is_foreign; /* in another PID namespace, whose thread ids mean nothing here */
    gboolean is_located; /* its pid is one of ours */
} Image;

typedef struct {
    CbRecorder base;
    CbArena arena;
    CbArenaSamples *samples;
    CbHandshake *handshake;
    CbEndings *endings;
    pid_t root;
    GArray *images;   /* Image, by process */
    GArray *alive_ns; /* by thread: when it was last known to run */
    uint32_t next_probed;
    uint64_t inode; /* the memory file's */
    uint32_t pid_namespace;
    GArray *connections;
    GHashTable *translations; /* "namespace pid" -> our pid */
    GHashTable *marked_files; /* "inode path" -> whether it is */
    GHashTable *joined;       /* pids that have connected, or are in the tables */
    GHashTable *outsiders;    /* pid -> Outsider */
    gint64 polled_us, next_scan_us, received_us;
    guint quick_scans;
} InProcess;

/* ---- PID namespaces ---- */

static uint32_t namespace_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

static char *translation_key(uint32_t pid_namespace, long pid)
{
    return g_strdup_printf("%u %ld", pid_namespace, pid);
}

static void learn_translation(InProcess *self, pid_t pid)
{
    const uint32_t pid_namespace = namespace_of(pid);
    g_autofree char *numbers =
        pid_namespace != self->pid_namespace ? cb_proc_field(pid, "NSpid") : NULL;
    const char *own = numbers ? strrchr(numbers, '\t') : NULL;
    if (g_hash_table_size(self->translations) == MAX_TRANSLATIONS)
        g_hash_table_remove_all(self->translations);
    if (own)
        g_hash_table_insert(self->translations,
                            translation_key(pid_namespace, strtol(own, NULL, 10)),
                            GINT_TO_POINTER(pid));
}

/* Our number for the process that has `pid` in the PID namespace of that inode; 0 if it is gone. */
static pid_t translate_pid(InProcess *self, uint32_t pid_namespace, pid_t pid)
{
    if (pid_namespace == self->pid_namespace)
        return pid;
    g_autofree char *key = translation_key(pid_namespace, pid);
    const pid_t known = GPOINTER_TO_INT(g_hash_table_lookup(self->translations, key));
    if (!pid || (known && namespace_of(known) == pid_namespace))
        return known;
    g_autoptr(GArray) all = cb_list_descendants(); /* namespaces' inodes are used again */
    for (guint i = 0; i < all->len; i++)
        learn_translation(self, g_array_index(all, CbProcessStatus, i).pid);
    return GPOINTER_TO_INT(g_hash_table_lookup(self->translations, key));
}

/* ---- Processes that join ---- */

static void count_unreached(InProcess *self, const CbProcessStatus *status, const char *cause)
{
    if (cb_profile_health(self->base.reader.metadata)->losses[CB_LOSS_UNREACHED]++ < MAX_NAMED)
        cb_profile_add_notef(self->base.reader.metadata,
                             "Process %d (%s) has marks, and is not recorded: %s.", status->pid,
                             status->name, cause);
}

/* For one that has connected, or appeared in the tables: a forked child does not wait for us. */
static void add_client(InProcess *self, pid_t pid, pid_t parent, const char *program)
{
    g_hash_table_add(self->joined, GINT_TO_POINTER(pid));
    g_hash_table_remove(self->outsiders, GINT_TO_POINTER(pid));
    cb_report_process(&self->base.options, pid, parent);
    cb_endings_watch(self->endings, pid, program, -1);
}

/* The handshake gives the tables to a process that has lost its environment or cannot see us in
 * /proc, tells us of one that cannot join, and lets us read /proc while it is sure to be there. */
static gboolean admit(CbClient *client, void *data)
{
    InProcess *self = data;
    const gboolean only_root = self->base.options.no_children, is_ours = client->uid == geteuid();
    Connection connection = {
        client->fd,
        {.pid = client->pid, .name = "ended"},
        is_ours ? "it could not load the collector or map its tables, as when it is "
                  "linked statically"
                : "it runs as another user"};
    const gboolean is_wanted =
        only_root ? client->pid == self->root : cb_is_descendant(client->pid);
    if (!cb_procfs_status(client->pid, &connection.status) ? !is_ours || only_root : !is_wanted)
        return FALSE;
    learn_translation(self, client->pid);
    cb_endings_watch(self->endings, client->pid, connection.status.name, client->fd);
    add_client(self, client->pid, 0, connection.status.name);
    g_array_append_val(self->connections, connection);
    client->is_kept = TRUE;
    return is_wanted;
}

static void serve_clients(InProcess *self)
{
    cb_handshake_respond(self->handshake, admit, self);
    for (guint i = self->connections->len; i-- > 0;) {
        const Connection *connection = &g_array_index(self->connections, Connection, i);
        char word = 0;
        if (read(connection->fd, &word, 1) < 0 && errno == EAGAIN)
            continue;
        if (word == HANDSHAKE_FAILED)
            count_unreached(self, &connection->status, connection->cause);
        close(connection->fd);
        g_array_remove_index_fast(self->connections, i);
    }
}

/* ---- Marked processes that do not join ---- */

static gboolean maps_tables(const InProcess *self, const CbTarget *target)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *mapping = &g_array_index(target->mappings, CbMapping, i);
        if (mapping->inode == self->inode &&
            g_str_has_prefix(mapping->path, "/memfd:" HANDSHAKE_NAME_PREFIX))
            return TRUE;
    }
    return FALSE;
}

/* If we may not read its mappings, it is taken to have. */
static gboolean has_joined(const InProcess *self, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    return target ? maps_tables(self, target) : errno != ESRCH;
}

static gboolean is_marked(InProcess *self, const CbTarget *target, const CbMapping *code)
{
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %s", code->inode, code->path);
    gpointer known;
    if (g_hash_table_lookup_extended(self->marked_files, key, NULL, &known))
        return known != NULL;
    const int fd = cb_mapping_open(target->tid, code);
    if (fd < 0)
        return FALSE;
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    close(fd);
    const gboolean marked = binary && binary->annotated;
    g_hash_table_insert(self->marked_files, g_steal_pointer(&key), GINT_TO_POINTER(marked));
    return marked;
}

static gboolean has_marks(InProcess *self, const CbTarget *target)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        if (code->executable && is_marked(self, target, code))
            return TRUE;
    }
    return FALSE;
}

static void look_at_stranger(InProcess *self, const CbProcessStatus *status)
{
    g_autoptr(CbTarget) target = cb_target_open(status->pid);
    if (!target || maps_tables(self, target) || g_str_equal(status->name, WRITER_NAME))
        return;
    const Outsider *known = g_hash_table_lookup(self->outsiders, GINT_TO_POINTER(status->pid));
    const Outsider outsider = {*status, known ? known->sightings + 1 : 1, TRUE,
                               has_marks(self, target)};
    if (!outsider.is_marked && !self->base.options.every_thread)
        return;
    g_hash_table_insert(self->outsiders, GINT_TO_POINTER(status->pid),
                        cb_memdup(&outsider, sizeof outsider));
    if (!known)
        self->quick_scans = MAX(self->quick_scans, 1);
}

static gboolean count_if_gone(gpointer pid, gpointer value, gpointer data)
{
    Outsider *outsider = value;
    const gboolean is_gone = !outsider->is_there;
    (void)pid;
    outsider->is_there = FALSE;
    if (!is_gone || outsider->sightings < 2)
        return is_gone;
    CbProfile *metadata = ((InProcess *)data)->base.reader.metadata;
    if (outsider->is_marked)
        count_unreached(data, &outsider->status,
                        "it is in a sandbox, or its annotation library is an older one");
    else if (cb_profile_health(metadata)->losses[CB_LOSS_NOT_PRELOADED]++ < MAX_NAMED)
        cb_profile_add_notef(metadata, "Process %d (%s) is not recorded.", outsider->status.pid,
                             outsider->status.name);
    return is_gone;
}

static gint64 cpu_time_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

static void scan_for_outsiders(InProcess *self)
{
    if (g_get_monotonic_time() < self->next_scan_us)
        return;
    const gint64 used_us = cpu_time_us();
    g_autoptr(GArray) all = cb_list_descendants();
    g_autoptr(GHashTable) joined = self->joined;
    self->joined = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len && !self->base.options.no_children; i++) {
        const CbProcessStatus *status = &g_array_index(all, CbProcessStatus, i);
        gpointer pid = GINT_TO_POINTER(status->pid);
        if (g_hash_table_contains(joined, pid))
            g_hash_table_add(self->joined, pid);
        else
            look_at_stranger(self, status);
    }
    g_hash_table_foreach_remove(self->outsiders, count_if_gone, self);
    const gint64 pause = self->quick_scans            ? QUICK_SCAN_PAUSE
                         : self->base.options.is_rank ? RANK_SCAN_PAUSE
                                                      : SCAN_PAUSE;
    self->quick_scans -= self->quick_scans > 0;
    self->next_scan_us = g_get_monotonic_time() + MAX(POLL_US, pause * (cpu_time_us() - used_us));
}

/* ---- Threads and processes that have gone ---- */

static void *element_of(GArray *array, uint32_t index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
    return array->data + (size_t)index * g_array_get_element_size(array);
}

/* Inspects a new process, and replaces its pid with the one in our namespace. One that is still
 * being entered is not located yet. */
static Image image_of(InProcess *self, uint32_t index)
{
    struct cb_process *process = &self->arena.tables.processes[index];
    Image *image = element_of(self->images, index);
    const uint32_t pid_namespace = __atomic_load_n(&process->pid_namespace, __ATOMIC_ACQUIRE);
    if (!pid_namespace)
        return (Image){0};
    if (image->serial == process->serial)
        return *image;
    const pid_t pid = translate_pid(self, pid_namespace, (pid_t)process->pid);
    const pid_t parent = translate_pid(self, pid_namespace, (pid_t)process->parent);
    *image = (Image){process->serial, pid != (pid_t)process->pid, pid != 0};
    if (pid) {
        process->pid = (uint32_t)pid;
        add_client(self, pid, parent, process->program);
    }
    return *image;
}

static void end_thread(InProcess *self, struct cb_thread *thread, uint64_t end_ns)
{
    CbArena *arena = &self->arena;
    here.tables = &arena->tables;
    here.texts = self->base.reader.texts;
    cb_arena_receive(arena); /* its trace must stay in order */
    cb_polling_finish(arena, here.texts, thread, end_ns);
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
    for (uint32_t i = 1, used = cb_pool_used(&arena->tables, CB_POOL_THREADS); i < used; i++) {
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
            (is_probed && syscall(SYS_tgkill, pid, (pid_t)thread->tid, 0) != 0 && errno == ESRCH))
            end_dead_thread(self, thread);
        else if (lock_tells || is_probed)
            *(uint64_t *)element_of(self->alive_ns, i) = now_ns;
    }
}

static void end_process(InProcess *self, struct cb_process *process)
{
    CbArena *arena = &self->arena;
    const uint32_t used =
        process->held[CB_POOL_THREADS] ? cb_pool_used(&arena->tables, CB_POOL_THREADS) : 0;
    for (uint32_t i = 1; i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) == CB_LIVE &&
            &arena->tables.processes[thread->process] == process)
            end_dead_thread(self, thread);
    }
    here.tables = &arena->tables;
    retire(&process->state);
}

/* Gives how many still run. One with a live thread needs no further check, unless `thorough`. */
static guint end_dead_processes(InProcess *self, gboolean thorough)
{
    CbArena *arena = &self->arena;
    g_autoptr(GHashTable) newest = g_hash_table_new(NULL, NULL); /* pid -> cb_process */
    for (uint32_t i = 1, used = cb_pool_used(&arena->tables, CB_POOL_PROCESSES); i < used; i++) {
        struct cb_process *process = &arena->tables.processes[i];
        const Image image =
            cb_state_of(&process->state) == CB_LIVE ? image_of(self, i) : (Image){0};
        if (!image.is_located)
            continue;
        struct cb_process *gone = process;
        struct cb_process *twin = g_hash_table_lookup(newest, GUINT_TO_POINTER(process->pid));
        const gboolean has_threads = process->held[CB_POOL_THREADS] > 0 && !image.is_foreign;
        if (twin ? twin->serial < process->serial /* one has called exec to become the other */
                 : (has_threads && !thorough) || has_joined(self, (pid_t)process->pid)) {
            g_hash_table_insert(newest, GUINT_TO_POINTER(process->pid), process);
            gone = twin;
        }
        if (gone)
            end_process(self, gone);
    }
    return g_hash_table_size(newest);
}

/* ---- The back end ---- */

static gboolean start(CbRecorder *base, GError **error)
{
    InProcess *self = (InProcess *)base;
    const CbRecordOptions *options = &base->options;
    self->images = g_array_new(FALSE, TRUE, sizeof(Image));
    self->alive_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    self->connections = g_array_new(FALSE, FALSE, sizeof(Connection));
    self->translations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->marked_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->joined = g_hash_table_new(NULL, NULL);
    self->outsiders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (!options->handshake_name)
        return cb_fail_usage(error,
                             "the in-process collector cannot attach; start the program with "
                             "`cali-bpf run`, or with CALI_CONFIG=runtime-profile");
    const CbClockReading began = cb_clock_read();
    if (!cb_counter_list_find_missing(&base->options.counters, TRUE, error) ||
        !cb_arena_create(&self->arena, options, options->tables, error))
        return FALSE;
    self->arena.header->harmless_filters = cb_perf_harmless_filters();
    cb_polling_start(&self->arena);
    struct stat file = {0};
    fstat(options->tables, &file);
    self->inode = file.st_ino;
    self->pid_namespace = namespace_of(getpid());
    self->root = g_array_index(options->pids, pid_t, 0);
    self->arena.header->only_pid = options->no_children ? (uint32_t)self->root : 0;
    cb_arena_start(&self->arena, cb_has(CB_FEATURE_CYCLE_COUNTER) ? &began : NULL);
    cb_table_reader_init(&base->reader, &self->arena.tables, options);
    cb_table_reader_describe(&base->reader, self->root, "run");
    if (cb_sampling_is_on(&options->sampling) &&
        !(self->samples = cb_arena_samples_new(&self->arena, &base->reader, error)))
        return FALSE;
    self->endings = cb_endings_new(base->reader.metadata);
    self->next_scan_us = g_get_monotonic_time() + POLL_US;
    self->quick_scans = QUICK_SCANS;
    self->handshake = cb_handshake_new(options, FALSE, error);
    return self->handshake != NULL;
}

static void clear(CbRecorder *base)
{
    InProcess *self = (InProcess *)base;
    for (guint i = 0; i < self->connections->len; i++)
        close(g_array_index(self->connections, Connection, i).fd);
    g_array_unref(self->connections);
    g_hash_table_unref(self->translations);
    g_hash_table_unref(self->marked_files);
    g_hash_table_unref(self->joined);
    g_hash_table_unref(self->outsiders);
    g_clear_pointer(&self->endings, cb_endings_free);
    cb_handshake_free(self->handshake);
    cb_arena_samples_free(self->samples);
    cb_table_reader_clear(&base->reader);
    cb_arena_clear(&self->arena);
    g_array_unref(self->images);
    g_array_unref(self->alive_ns);
}

static gboolean has_our_ids(uint32_t process, void *self)
{
    const Image image = image_of(self, process);
    return image.is_located && !image.is_foreign;
}

static void work(CbRecorder *base, int wake_fd)
{
    InProcess *self = (InProcess *)base;
    struct pollfd waits[] = {{wake_fd, POLLIN, 0}, {cb_handshake_fd(self->handshake), POLLIN, 0}};
    const gboolean has_received = cb_arena_receive(&self->arena);
    if (has_received || !self->received_us)
        self->received_us = g_get_monotonic_time();
    const gboolean is_quiet = base->options.is_rank && !base->options.counters.memory &&
                              g_get_monotonic_time() - self->received_us > QUIET_US;
    poll(waits, G_N_ELEMENTS(waits), has_received ? 1 : is_quiet ? RANK_WORK_MS : WORK_MS);
    serve_clients(self);
    const gboolean is_due = cb_is_due(&self->polled_us, POLL_US);
    end_dead_threads(self, is_due);
    cb_polling_work(&self->arena, WORK_MS, has_our_ids, self);
    cb_endings_check(self->endings);
    cb_arena_samples_poll(self->samples);
    cb_harvest_collect(base->reader.harvest, FALSE);
    if (is_due) {
        end_dead_processes(self, FALSE);
        scan_for_outsiders(self);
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
        serve_clients(self);
    end_dead_threads(self, TRUE);
    cb_endings_check(self->endings);
    g_hash_table_foreach_remove(self->outsiders, count_if_gone, self);
    cb_harvest_collect(base->reader.harvest, FALSE);

    /* A thread sets its lock with a plain store, which the first wait gives time to show. */
    int waits = 0;
    for (uint32_t i = 1, used = cb_pool_used(&arena->tables, CB_POOL_THREADS); i < used; i++) {
        struct cb_thread *thread = &arena->tables.threads[i];
        if (cb_state_of(&thread->state) != CB_LIVE)
            continue;
        for (; !waits || (cb_state_of(&thread->lock) && waits < FOLD_WAITS); waits++) {
            cb_arena_receive(arena);
            g_usleep(FOLD_WAIT_US);
        }
        end_thread(self, thread, control->stop_ns);
    }
    cb_arena_samples_finish(self->samples);
}

static void finish_profile(CbRecorder *base, CbProfile *profile)
{
    cb_polling_describe(&((InProcess *)base)->arena, profile);
    cb_arena_samples_describe(((InProcess *)base)->samples, profile);
    if (base->stopped && !base->reader.tables->control->serial)
        cb_profile_add_notef(profile,
                             "No program loaded the in-process collector. %s does, unless it is "
                             "linked statically or is set-uid.",
                             base->options.every_thread ? "Any" : "One that has marks");
}

const CbBackEnd cb_in_process_back_end = {sizeof(InProcess), start, clear,         work,
                                          targets_ended,     stop,  finish_profile};
