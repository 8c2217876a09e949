#include "loader/tables/harvest.h"

#include "loader/base/memory.h"
#include "loader/model/endings.h"
#include "loader/tables/monitor_log.h"

#include <errno.h>
#include <signal.h>

/* Threads and processes that come and go keep rows of their own up to here. Later ones are summed
 * for each process or program, so that memory stays flat. */
#define OWN_THREADS_PER_PROCESS 1024
#define OWN_THREADS 4096
#define MIN_OWN_ROWS 100000
#define OWN_PROCESSES 1024
#define OWN_PROGRAMS 1024
#define OTHER_PROGRAMS "(overflow: too many programs)"
/* A name may be behind another CPU's unfinished entry in the ring buffer. */
#define NAME_WAIT_US 200000
/* Each pruning asks the kernel about every process that has left the tables. */
#define PRUNE_INTERVAL_US 50000

/* The tables have a cb_process for each program image, so a process that calls exec appears several
 * times. This tells it from a new one, so that it is counted once. */
typedef struct {
    uint64_t image;        /* the serial of the one that counts the process */
    uint64_t leader_image; /* and its main thread; exec makes its caller the main thread */
    uint32_t leader;       /* that thread's index, or 0 */
    uint64_t started_ns;   /* of the main thread, which exec keeps; 0 if not known */
    gboolean exited;
} Identity;

/* A CbProcess of `done`. */
typedef struct {
    CbProcess *process;
    guint position; /* among the profile's processes */
    guint own_threads;
    GHashTable *summed_threads; /* origin -> CbThread */
} Owner;

struct CbHarvest {
    CbTables *tables;
    CbTexts *texts;
    CbTracer *tracer;
    const CbRecordOptions *options;
    CbProfile *done;              /* the rows of the threads that have ended */
    GHashTable *identities;       /* pid -> Identity */
    GHashTable *owner_of_process; /* index -> Owner; owns those that are not in the next */
    GHashTable *owner_of_program; /* name -> Owner */
    GHashTable *keys_of_program;  /* name -> how many paths and groups it has brought */
    GHashTable *admitted;         /* if `monotonic`: name -> the set of its paths and groups */
    guint own_threads, own_processes;
    CbHarvestExtension extension; /* all zero if there is none */
    uint64_t retirements;
    gint64 prune_due_us;
    gint64 waiting_since_us; /* for the ring buffer; 0 if not */
};

static void free_owner(gpointer data)
{
    Owner *owner = data;
    g_hash_table_unref(owner->summed_threads);
    g_free(owner);
}

static void free_own_owner(gpointer owner)
{
    if (((Owner *)owner)->process->pid)
        free_owner(owner);
}

CbHarvest *cb_harvest_new(CbTables *tables, CbTexts *texts, CbTracer *tracer,
                          const CbRecordOptions *options)
{
    CbHarvest *harvest = g_new(CbHarvest, 1);
    *harvest = (CbHarvest){
        tables,
        texts,
        tracer,
        options,
        cb_profile_new(),
        .identities = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .owner_of_process = g_hash_table_new_full(NULL, NULL, NULL, free_own_owner),
        .keys_of_program = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .admitted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)g_hash_table_unref),
        .owner_of_program = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_owner)};
    return harvest;
}

void cb_harvest_free(CbHarvest *harvest)
{
    g_hash_table_unref(harvest->owner_of_process);
    g_hash_table_unref(harvest->owner_of_program);
    g_hash_table_unref(harvest->keys_of_program);
    g_hash_table_unref(harvest->admitted);
    cb_profile_free(harvest->done);
    g_hash_table_unref(harvest->identities);
    g_free(harvest);
}

void cb_harvest_extend(CbHarvest *harvest, const CbHarvestExtension *extension)
{
    harvest->extension = *extension;
}

static gboolean owns_process(const CbHarvest *harvest, uint32_t index)
{
    return !harvest->options->member ||
           harvest->tables->processes[index].member == harvest->options->member;
}

/* Other members' threads are as good as free. */
static uint32_t thread_state(const CbHarvest *harvest, uint32_t index)
{
    const struct cb_thread *thread = &harvest->tables->threads[index];
    const uint32_t state = cb_state_of(&thread->state);
    return state != CB_FREE && owns_process(harvest, thread->process) ? state : CB_FREE;
}

static uint32_t process_state(const CbHarvest *harvest, uint32_t index)
{
    const uint32_t state = cb_state_of(&harvest->tables->processes[index].state);
    return owns_process(harvest, index) ? state : CB_FREE;
}

void cb_harvest_extend_like(CbHarvest *harvest, const CbHarvest *other)
{
    harvest->extension = other->extension;
}

gboolean cb_harvest_awaits_extension(const CbHarvest *harvest)
{
    const CbHarvestExtension *extension = &harvest->extension;
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_THREADS); i < size; i++)
        if (extension->has_all && thread_state(harvest, i) == CB_RETIRED &&
            !extension->has_all(&harvest->tables->threads[i], extension->data))
            return TRUE;
    return FALSE;
}

static void add_rows(const CbHarvest *harvest, const CbRows *rows, const CbThread *owner)
{
    cb_rows_add(rows, owner);
    if (owner && harvest->extension.add)
        harvest->extension.add(rows, owner, harvest->extension.data);
}

/* ---- Processes that call exec ---- */

/* Whether another image has been counted for the thread's process, and for the thread itself. */
typedef struct {
    gboolean process, thread;
} Continued;

/* Counts the thread and its image unless they are continued. It may be called again. */
static Continued count_identity(CbHarvest *harvest, const struct cb_thread *thread)
{
    const struct cb_process *image = &harvest->tables->processes[thread->process];
    const gboolean leads = thread->tid == image->pid;
    Identity *known = g_hash_table_lookup(harvest->identities, GUINT_TO_POINTER(image->pid));
    if (!known || (leads && known->started_ns && thread->started_ns &&
                   known->started_ns != thread->started_ns)) {
        known = cb_memdup(&(Identity){.image = image->serial}, sizeof *known);
        g_hash_table_insert(harvest->identities, GUINT_TO_POINTER(image->pid), known);
    }
    if (leads && !known->leader)
        *known = (Identity){known->image, image->serial, thread->index, thread->started_ns, FALSE};
    return (Continued){
        known->image != image->serial,
        leads && (known->leader_image != image->serial || known->leader != thread->index)};
}

/* Not until the pruning after its exit: it may have brought a new image since the tables were read.
 */
static gboolean is_gone(gpointer pid, gpointer data, gpointer in_tables)
{
    Identity *identity = data;
    if (g_hash_table_contains(in_tables, pid))
        return FALSE;
    const gboolean had_exited = identity->exited;
    identity->exited = had_exited || (kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH);
    return had_exited;
}

/* Forgets the processes that are gone, whose pids may be given out again. */
static void prune_identities(CbHarvest *harvest)
{
    const gint64 now_us = g_get_monotonic_time();
    if (now_us < harvest->prune_due_us)
        return;
    harvest->prune_due_us = now_us + PRUNE_INTERVAL_US;
    const struct cb_process *images = harvest->tables->processes;
    g_autoptr(GHashTable) in_tables = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_PROCESSES); i < size; i++)
        if (cb_state_of(&images[i].state) != CB_FREE)
            g_hash_table_add(in_tables, GUINT_TO_POINTER(images[i].pid));
    g_hash_table_foreach_remove(harvest->identities, is_gone, in_tables);
}

/* ---- Whose rows they are ---- */

/* In a monotonic recording, whether a program keeps its name is decided when it first appears, so
 * that its counts never move to the overflow row later. */
static const char *program_of(CbHarvest *harvest, uint32_t index)
{
    const char *program = harvest->tables->processes[index].program;
    if (!harvest->options->monotonic || g_hash_table_contains(harvest->admitted, program))
        return program;
    if (g_hash_table_size(harvest->admitted) >= OWN_PROGRAMS)
        program = OTHER_PROGRAMS;
    if (!g_hash_table_contains(harvest->admitted, program))
        g_hash_table_insert(harvest->admitted, g_strdup(program), g_hash_table_new(NULL, NULL));
    return program;
}

static CbProcess *describe_process(CbHarvest *harvest, CbProfile *profile, uint32_t index,
                                   gboolean own)
{
    const struct cb_process *process = &harvest->tables->processes[index];
    const CbProcess description = {
        .pid = own ? process->pid : 0,
        .merged = own,
        .has_continued = TRUE,
        .program = program_of(harvest, index),
        .command = own ? cb_texts_command(harvest->texts, index) : NULL,
        .build_id = harvest->tables->build_id(harvest->tables, process->executable_inode),
    };
    return cb_profile_add_process(profile, &description);
}

static CbThread *describe_thread(CbProfile *profile, const CbProcess *process,
                                 const struct cb_thread *thread, const CbPath *origin)
{
    g_autofree char *name = thread ? g_strndup(thread->name, sizeof thread->name) : NULL;
    const CbThread description = {process, thread ? thread->tid : 0, thread != NULL, name, origin,
                                  0};
    return cb_profile_add_thread(profile, &description);
}

static gboolean has_rows_to_spare(const CbHarvest *harvest)
{
    const CbContents *done = cb_profile_contents(harvest->done);
    return !harvest->options->sum_ended &&
           MAX(done->rows->len, done->samples->len) < MAX(harvest->tables->max_paths, MIN_OWN_ROWS);
}

static Owner *owner_of(CbHarvest *harvest, uint32_t index, gboolean continued, gboolean last)
{
    Owner *owner = g_hash_table_lookup(harvest->owner_of_process, GUINT_TO_POINTER(index));
    if (owner)
        return owner;
    const gboolean own =
        last || (has_rows_to_spare(harvest) && harvest->own_processes++ < OWN_PROCESSES);
    const char *program = program_of(harvest, index);
    const gboolean named = own || harvest->options->monotonic ||
                           g_hash_table_contains(harvest->owner_of_program, program) ||
                           g_hash_table_size(harvest->owner_of_program) < OWN_PROGRAMS;
    if (!own)
        owner = g_hash_table_lookup(harvest->owner_of_program, named ? program : OTHER_PROGRAMS);
    if (!owner) {
        owner = g_new0(Owner, 1);
        owner->position = cb_profile_contents(harvest->done)->processes->len;
        owner->process =
            named ? describe_process(harvest, harvest->done, index, own)
                  : cb_profile_add_process(harvest->done, &(CbProcess){.program = OTHER_PROGRAMS,
                                                                       .has_continued = TRUE});
        owner->summed_threads = g_hash_table_new(NULL, NULL);
        if (!own)
            g_hash_table_insert(harvest->owner_of_program, (gpointer)owner->process->program,
                                owner);
    }
    owner->process->merged += !own;
    owner->process->continued += continued;
    g_hash_table_insert(harvest->owner_of_process, GUINT_TO_POINTER(index), owner);
    return owner;
}

static const CbThread *thread_for(CbHarvest *harvest, const struct cb_thread *thread,
                                  const CbPath *origin, gboolean last)
{
    const Continued continued = count_identity(harvest, thread);
    Owner *owner = owner_of(harvest, thread->process, continued.process, last);
    const gboolean own = last || (owner->process->pid && has_rows_to_spare(harvest) &&
                                  owner->own_threads++ < OWN_THREADS_PER_PROCESS &&
                                  harvest->own_threads++ < OWN_THREADS);
    CbThread *into = own ? NULL : g_hash_table_lookup(owner->summed_threads, origin);
    if (!into)
        into = describe_thread(harvest->done, owner->process, own ? thread : NULL, origin);
    if (!own) {
        g_hash_table_insert(owner->summed_threads, (gpointer)origin, into);
        into->merged++;
    }
    into->continued += continued.thread;
    return into;
}

/* ---- What has retired ---- */

static gboolean has_all_names(CbHarvest *harvest, const struct cb_thread *thread)
{
    const struct cb_node *nodes = harvest->tables->nodes;
    for (uint32_t at = thread->nodes; at; at = nodes[at].next)
        if (nodes[at].role <= CB_ROLE_QUANTITY && nodes[at].name > CB_NAME_OVERFLOW &&
            !cb_texts_name(harvest->texts, thread->process, nodes[at].name))
            return FALSE;
    return TRUE;
}

static void free_thread(CbTables *tables, struct cb_thread *thread)
{
    struct cb_process *process = &tables->processes[thread->process];
    for (uint32_t node = thread->nodes, next_node; node; node = next_node) {
        for (uint32_t bucket = tables->nodes[node].buckets, next; bucket; bucket = next) {
            next = tables->buckets[bucket].next;
            cb_pools_give_back(tables, CB_POOL_BUCKETS, bucket, process);
        }
        if (tables->nodes[node].series)
            cb_pools_give_back(tables, CB_POOL_SERIES, tables->nodes[node].series, process);
        next_node = tables->nodes[node].next;
        cb_pools_give_back(tables, CB_POOL_NODES, node, process);
    }
    if (tables->monitored)
        tables->monitored[thread->index] = (CbMonitored){0};
    cb_pools_give_back(tables, CB_POOL_THREADS, thread->index, process);
}

/* Reads into `done`. Threads that come and go could bring new paths for ever, so with `bounded`
 * each program gets a fair share of max_paths, as each process does of the pools. */
static CbRows *read_thread(CbHarvest *harvest, const struct cb_thread *thread, gboolean bounded,
                           uint64_t now_ns)
{
    const char *program = program_of(harvest, thread->process);
    const size_t held = GPOINTER_TO_SIZE(g_hash_table_lookup(harvest->keys_of_program, program));
    const size_t used = cb_profile_n_keys(harvest->done);
    const size_t room = harvest->tables->max_paths + harvest->tables->max_paths / CB_FAIR_SHARE;
    const gboolean closed = bounded && held >= (room - MIN(used, room)) * CB_FAIR_SHARE;
    CbRows *rows =
        cb_rows_read(harvest->tables, harvest->texts, harvest->options, harvest->done, closed,
                     g_hash_table_lookup(harvest->admitted, program), thread, now_ns);
    if (cb_profile_n_keys(harvest->done) > used)
        g_hash_table_insert(harvest->keys_of_program, g_strdup(program),
                            GSIZE_TO_POINTER(held + cb_profile_n_keys(harvest->done) - used));
    return rows;
}

static void collect_thread(CbHarvest *harvest, struct cb_thread *thread, gboolean last)
{
    g_autoptr(CbRows) rows = read_thread(harvest, thread, !last || harvest->options->monotonic, 0);
    add_rows(harvest, rows,
             cb_rows_empty(rows) ? NULL : thread_for(harvest, thread, cb_rows_origin(rows), last));
    cb_tracer_forget(harvest->tracer, thread);
    if (harvest->extension.forget)
        harvest->extension.forget(thread, harvest->extension.data);
    if (!last)
        free_thread(harvest->tables, thread);
    else /* the scheduler's hook may still be reading it */
        thread->state = CB_FREE;
}

static char *mismatch_label(CbHarvest *harvest, uint32_t process, uint64_t address)
{
    const CbName *name = address ? cb_texts_name(harvest->texts, process, address) : NULL;
    return address ? cb_name_attribute(name) : NULL;
}

static void add_mismatches(CbHarvest *harvest, CbProfile *profile, uint32_t index)
{
    const uint64_t total = cb_profile_health(profile)->mismatched_ends; /* the threads bring it */
    for (int i = 0; i < CB_MISMATCH_SLOTS; i++) {
        const struct cb_mismatch *slot = &harvest->tables->processes[index].mismatches[i];
        g_autofree char *ended = mismatch_label(harvest, index, slot->ended);
        g_autofree char *open = mismatch_label(harvest, index, slot->open);
        if (ended && slot->count)
            cb_profile_add_mismatch(profile, ended, open, slot->count);
    }
    cb_profile_health(profile)->mismatched_ends = total;
}

/* What a process adds to its threads' rows. */
static void add_process_summary(CbHarvest *harvest, CbProfile *profile, uint32_t index)
{
    const struct cb_process *process = &harvest->tables->processes[index];
    add_mismatches(harvest, profile, index);
    if (process->fatal_signal)
        cb_note_fatal_signal(profile, (pid_t)process->pid, process->program,
                             (int)process->fatal_signal);
}

void cb_harvest_collect(CbHarvest *harvest, gboolean last)
{
    CbTables *tables = harvest->tables;
    const uint64_t retirements = __atomic_load_n(&tables->control->retirements, __ATOMIC_ACQUIRE);
    cb_pools_refill(tables);
    if (retirements == harvest->retirements && !harvest->waiting_since_us && !last)
        return;
    harvest->retirements = retirements;

    /* Listed first: what a thread sent before it retired is then sure to be in the ring buffer. */
    g_autoptr(GPtrArray) retired = g_ptr_array_new();
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_THREADS); i < size; i++)
        if (thread_state(harvest, i) == CB_RETIRED)
            g_ptr_array_add(retired, &tables->threads[i]);
    gboolean received;
    while (!(received = tables->receive(tables)) && last)
        ;

    const gint64 now_us = g_get_monotonic_time();
    const gint64 since_us =
        harvest->waiting_since_us && received ? harvest->waiting_since_us : now_us;
    const gboolean patient = now_us - since_us < NAME_WAIT_US;
    harvest->waiting_since_us = 0;
    for (guint i = 0; i < retired->len; i++) {
        struct cb_thread *thread = retired->pdata[i];
        /* A trace that never lets up must not keep threads from being collected. Its batches come
         * after the names that they need. */
        const gboolean ready = cb_tracer_has_all(harvest->tracer, thread) &&
                               (!harvest->extension.has_all ||
                                harvest->extension.has_all(thread, harvest->extension.data)) &&
                               (received || thread->batches_sent) &&
                               (!patient || has_all_names(harvest, thread));
        if (ready || last)
            collect_thread(harvest, thread, last);
        else
            harvest->waiting_since_us = since_us;
    }

    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_PROCESSES); i < size && !last;
         i++) {
        struct cb_process *process = &tables->processes[i];
        if (process_state(harvest, i) != CB_RETIRED || process->held[CB_POOL_THREADS])
            continue;
        add_process_summary(harvest, harvest->done, i);
        g_hash_table_remove(harvest->owner_of_process, GUINT_TO_POINTER(i));
        cb_texts_forget(harvest->texts, i);
        cb_pools_give_back(tables, CB_POOL_PROCESSES, i, NULL);
    }
    prune_identities(harvest);
}

/* ---- What still runs ---- */

/* `added` has the processes that are new in `profile`, by index. */
static const CbThread *running_thread(CbHarvest *harvest, CbProfile *profile, GHashTable *added,
                                      const struct cb_thread *thread, const CbPath *origin)
{
    const Continued continued = count_identity(harvest, thread);
    gpointer index = GUINT_TO_POINTER(thread->process);
    const Owner *owner = g_hash_table_lookup(harvest->owner_of_process, index);
    CbProcess *process = owner ? cb_profile_contents(profile)->processes->pdata[owner->position]
                               : g_hash_table_lookup(added, index);
    if (!process) {
        process = describe_process(harvest, profile, thread->process, TRUE);
        process->continued = continued.process;
        g_hash_table_insert(added, index, process);
    }
    CbThread *described = describe_thread(profile, process, thread, origin);
    described->continued = continued.thread;
    return described;
}

/* A monotonic recording reserves the thread's paths in `done` now. Otherwise its counts could move
 * to an overflow row when it exits, and a Prometheus counter would go down. */
static CbRows *read_running(CbHarvest *harvest, CbProfile *profile, const struct cb_thread *thread,
                            uint64_t now_ns)
{
    if (!harvest->options->monotonic)
        return cb_rows_read(harvest->tables, harvest->texts, harvest->options, profile, FALSE, NULL,
                            thread, now_ns);
    CbRows *rows = read_thread(harvest, thread, TRUE, now_ns);
    cb_rows_move(rows, profile);
    return rows;
}

CbProfile *cb_harvest_profile(CbHarvest *harvest, uint64_t now_ns)
{
    CbTables *tables = harvest->tables;
    CbProfile *profile = cb_profile_new();
    g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);
    tables->receive(tables);
    cb_profile_append(profile, harvest->done);

    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_THREADS); i < size; i++) {
        const struct cb_thread *thread = &tables->threads[i];
        if (thread_state(harvest, i) == CB_FREE)
            continue;
        g_autoptr(CbRows) rows = read_running(harvest, profile, thread, now_ns);
        add_rows(harvest, rows,
                 cb_rows_empty(rows)
                     ? NULL
                     : running_thread(harvest, profile, added, thread, cb_rows_origin(rows)));
    }
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_PROCESSES); i < size; i++)
        if (process_state(harvest, i) != CB_FREE)
            add_process_summary(harvest, profile, i);
    return profile;
}

CbActivity cb_harvest_activity(const CbHarvest *harvest)
{
    const CbTables *tables = harvest->tables;
    CbActivity activity = {.marks = cb_profile_contents(harvest->done)->health.marks};
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_THREADS); i < size; i++) {
        if (!owns_process(harvest, tables->threads[i].process))
            continue;
        activity.threads += tables->threads[i].state == CB_LIVE &&
                            (tables->threads[i].record || harvest->options->every_thread);
        activity.marks += tables->threads[i].marks;
    }
    for (uint32_t i = 1, size = cb_pool_used(harvest->tables, CB_POOL_PROCESSES); i < size; i++)
        activity.processes += process_state(harvest, i) == CB_LIVE;
    return activity;
}
