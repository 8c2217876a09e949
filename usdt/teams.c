#include "usdt/teams.h"

#include "usdt/adapters/hooks.h"
#include "usdt/hash.h"
#include "usdt/linker.h"

#include <errno.h>

#define TASK_STUBS (N_STUBS - MOST_ENTRIES)
#define KMPC_FIXED_ARGUMENTS 3 /* the source location, a count, and the body */

enum {
    WITH_REDUCTIONS = 1
};

static const struct entry *entries[MOST_ENTRIES];
static void *task_bodies[TASK_STUBS]; /* by stub: a hash table that only grows */
typedef int level_getter(void);
static level_getter *level_getters[2];

/* GCC's runtime and LLVM's may both be loaded, privately, and each knows only its own teams. */
static level_getter **level_getter_for(const char *name)
{
    return &level_getters[*name == '_'];
}

/* The calling thread's level of nesting, or -1. */
static int level_in(const struct entry *entry)
{
    level_getter *get_level = __atomic_load_n(level_getter_for(entry->name), __ATOMIC_RELAXED);
    return get_level ? get_level() : -1;
}

static const struct team_observer *observer_of(const struct process *process)
{
    return __atomic_load_n(&process->team_observer, __ATOMIC_ACQUIRE);
}

/* The calling thread, if a recorder could have a use for its teams. */
static struct thread *recorded_thread(void)
{
    struct process *process = cali_usdt_find_process();
    const volatile uint64_t *semaphores = (const uint64_t *)process->abi.semaphores;
    if (!(*semaphores & __atomic_load_n(&process->mask, __ATOMIC_RELAXED) & RECORDER_BITS))
        return NULL;
    /* Until the program marks, it has no regions to work for, and may still make settings. */
    if (!__atomic_load_n(&process->initialized, __ATOMIC_RELAXED)) {
        if (!observer_of(process))
            return NULL;
        __atomic_store_n(&process->begun_by_adapter, true, __ATOMIC_RELAXED);
    }
    struct thread *thread = cali_usdt_thread();
    return thread && cali_listeners_(&thread->abi) & RECORDER_BITS ? thread : NULL;
}

void cali_usdt_begin_serial_work(void)
{
    /* With process scope, it matters which thread is the first to mark. */
    struct thread *thread = has_process_scope(cali_usdt_find_process()) ? NULL : recorded_thread();
    if (thread)
        cali_usdt_work_for(thread, tail_of(thread)->origin);
}

/* ---- Parallel regions ---- */

static void run_body(const struct team *team, const uintptr_t *words, size_t n_words)
{
    struct thread *thread = cali_usdt_thread();
    if (!thread) {
        cali_usdt_call(team->body, words, n_words);
        return;
    }
    struct thread_tail *tail = tail_of(thread);
    const bool is_worker = thread != team->starter;
    if (is_worker) {
        tail->team_level = tail->last_team_level = team->level;
        tail->last_origin = team->origin;
        cali_usdt_work_for(thread, team->origin);
    }
    if (team->observer)
        team->observer->body(team, !is_worker, words, n_words);
    else
        cali_usdt_call(team->body, words, n_words);
    if (is_worker) {
        cali_usdt_work_for(thread, 0);
        tail->team_level = 0;
    }
}

static void run_gomp_body(const struct team *team)
{
    const uintptr_t words[ROOM_FOR_WORDS(1)] = {team->data};
    run_body(team, words, 1);
}

static void run_kmpc_body(int32_t *global_id, int32_t *bound_id, const struct team *team)
{
    const size_t n_shared = (uint32_t)team->call->registers[1];
    uintptr_t words[ROOM_FOR_WORDS(n_shared)];
    words[0] = (uintptr_t)global_id;
    words[1] = (uintptr_t)bound_id;
    for (size_t i = 0; i < n_shared; i++)
        words[2 + i] = argument_of(team->call, KMPC_FIXED_ARGUMENTS + i);
    run_body(team, words, 2 + n_shared);
}

static void run_team(struct team *team)
{
    struct stub_call call = *team->call;
    const bool is_shared = has_process_scope(team->starter->process);
    team->origin = cali_usdt_origin_for(
        team->starter, CALI_ABI_IN_TEAM | (is_shared ? CALI_ABI_IN_PROCESS_SCOPE : 0));
    if (team->entry->n_arguments) {
        call.registers[0] = (uintptr_t)run_gomp_body;
        call.registers[1] = (uintptr_t)team;
    } else {
        call.registers[1] = 1;
        call.registers[2] = (uintptr_t)run_kmpc_body;
        call.registers[3] = (uintptr_t)team;
    }
    struct thread_tail *tail = tail_of(team->starter);
    const int outer_level = tail->team_level;
    tail->team_level = team->level;
    make_call(*team->entry->next, &call, team->entry->n_arguments);
    team->call->result = call.result;
    tail->team_level = outer_level;
}

static void *start_team(const struct entry *entry, struct stub_call *call)
{
    struct thread *thread = recorded_thread();
    const int outer_level = thread ? level_in(entry) : -1;
    if (outer_level < 0)
        return *entry->next;
    struct team team = {.call = call,
                        .starter = thread,
                        .entry = entry,
                        .observer = observer_of(thread->process),
                        .level = outer_level + 1};
    if (entry->n_arguments) {
        team.body = (void *)call->registers[0];
        team.data = call->registers[1];
        team.reductions = entry->detail == WITH_REDUCTIONS ? *(const uintptr_t *)team.data : 0;
    } else {
        const struct {
            int32_t flags[4];
            const char *source;
        } *location = (const void *)call->registers[0];
        team.body = (void *)call->registers[2];
        team.source = location && location->source ? location->source : "";
    }
    if (team.observer)
        team.observer->team(run_team, &team);
    else
        run_team(&team);
    return NULL;
}

/* ---- Tasks ---- */

static void *run_task(void *body, struct stub_call *call)
{
    struct thread *thread = cali_usdt_thread();
    if (!thread)
        return body;
    struct thread_tail *tail = tail_of(thread);
    const struct team_observer *observer = observer_of(thread->process);
    const bool has_left = !tail->team_level;
    if (!has_left && !observer)
        return body;
    if (has_left) {
        tail->team_level = tail->last_team_level;
        cali_usdt_work_for(thread, tail->last_origin);
    }
    if (observer)
        observer->task(body, call);
    else
        make_call(body, call, 2);
    if (has_left) {
        cali_usdt_work_for(thread, 0);
        tail->team_level = 0;
    }
    return NULL;
}

/* Gives 0 if all are taken. */
static uintptr_t stub_for_task(void *body)
{
    const size_t first = hash_mix(0, (uintptr_t)body) % TASK_STUBS;
    for (size_t i = 0; i < TASK_STUBS; i++) {
        const size_t slot = (first + i) % TASK_STUBS;
        void *known = __atomic_load_n(&task_bodies[slot], __ATOMIC_RELAXED);
        if ((!known && __atomic_compare_exchange_n(&task_bodies[slot], &known, body, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED)) ||
            known == body)
            return (uintptr_t)cali_usdt_stubs[MOST_ENTRIES + slot];
    }
    return 0;
}

/* Only if the task's team is one that we saw start: all its threads have then run our body. */
static void *make_task(const struct entry *entry, struct stub_call *call)
{
    struct thread *thread = recorded_thread();
    const int level = thread ? tail_of(thread)->team_level : 0;
    if (!level || level != level_in(entry))
        return *entry->next;
    const uintptr_t stub = stub_for_task((void *)call->registers[entry->detail]);
    if (stub)
        call->registers[entry->detail] = stub;
    else
        cali_usdt_mark(thread, CALI_ABI_OP_ESCAPE, CALI_ABI_WORKS_FOR, CALI_ABI_SKIPPED,
                       CALI_ABI_UNKNOWN_TASK);
    const struct team_observer *observer = observer_of(thread->process);
    if (!observer || !entry->n_arguments)
        return *entry->next;
    observer->task_loop(*entry->next, call, entry->n_arguments);
    return NULL;
}

void *cali_usdt_handle_stub(uint32_t stub, struct stub_call *call)
{
    if (stub < MOST_ENTRIES)
        return entries[stub]->handle(entries[stub], call);
    return run_task(__atomic_load_n(&task_bodies[stub - MOST_ENTRIES], __ATOMIC_RELAXED), call);
}

/* ---- Putting the stubs in ---- */

#define GOMP_LOOP(schedule, n)                                                                     \
    {                                                                                              \
        "GOMP_parallel_loop_" schedule, start_team, n, 0, NULL                                     \
    }

/* A start with no count of arguments is LLVM's. A task's detail is the place of its function. */
static struct entry own_entries[] = {
    {"GOMP_parallel", start_team, 4, 0, NULL},
    {"GOMP_parallel_reductions", start_team, 4, WITH_REDUCTIONS, NULL},
    {"GOMP_parallel_sections", start_team, 5, 0, NULL},
    GOMP_LOOP("static", 8),
    GOMP_LOOP("dynamic", 8),
    GOMP_LOOP("guided", 8),
    GOMP_LOOP("nonmonotonic_dynamic", 8),
    GOMP_LOOP("nonmonotonic_guided", 8),
    GOMP_LOOP("runtime", 7),
    GOMP_LOOP("nonmonotonic_runtime", 7),
    GOMP_LOOP("maybe_nonmonotonic_runtime", 7),
    {"__kmpc_fork_call", start_team, 0, 0, NULL},
    {"GOMP_task", make_task, 0, 0, NULL},
    {"GOMP_taskloop", make_task, 11, 0, NULL},
    {"GOMP_taskloop_ull", make_task, 11, 0, NULL},
    {"__kmpc_omp_task_alloc", make_task, 0, 5, NULL},
};

_Static_assert(sizeof own_entries / sizeof own_entries[0] == N_TEAM_ENTRIES, "see teams.h");

void *cali_usdt_stub_for(struct entry *entry)
{
    size_t stub = 0;
    while (stub < MOST_ENTRIES - 1 && entries[stub] && entries[stub] != entry)
        stub++;
    entries[stub] = entry;
    return (void *)cali_usdt_stubs[stub];
}

struct entry *cali_usdt_team_entries(void)
{
    return own_entries;
}

struct definitions {
    const char *name;
    unsigned count;
};

static bool count_definition(const struct module *module, void *data)
{
    struct definitions *definitions = data;
    definitions->count += cali_module_find(module, definitions->name) != NULL;
    return definitions->count > 1;
}

static bool binds_to(const char *name, const void *function)
{
    if (!cali_modules_each(count_definition, &(struct definitions){name, 0}))
        return true;
    __typeof__(dlopen) *open_module = LINKER(dlopen);
    void *program = open_module ? open_module(NULL, RTLD_LAZY) : NULL;
    return program && LINKER(dlsym)(program, name) == function;
}

bool cali_usdt_adopt_function(const char *name, const void *function)
{
    struct module runtime;
    if (!binds_to(name, function))
        return false;
    if (!*level_getter_for(name) && cali_module_at(function, &runtime)) {
        void *getter = cali_module_find(&runtime, "omp_get_level"); /* a tool's wrapper has none */
        __atomic_store_n(level_getter_for(name),
                         (level_getter *)(getter ? getter : cali_modules_find("omp_get_level")),
                         __ATOMIC_RELAXED);
    }
    return true;
}

/* Each search goes through all modules, so a plug-in makes only those for its own calls. */
static void *function_of(struct entry *entry)
{
    static void *functions[N_TEAM_ENTRIES];
    if (!entry->next) {
        void *function = cali_modules_find(entry->name);
        entry->next = &functions[entry - own_entries];
        *entry->next =
            function && cali_usdt_adopt_function(entry->name, function) ? function : NULL;
    }
    return *entry->next;
}

/* Asked of every symbol that any module imports, so it is inline. */
static bool begins_with(const char *name, const char *prefix)
{
    while (*prefix && *name == *prefix)
        name++, prefix++;
    return !*prefix;
}

static uintptr_t choose_stub(const struct module *module, const struct slot *slot, void *unused)
{
    (void)unused;
    if (!begins_with(slot->name, "GOMP_") && !begins_with(slot->name, "__kmpc_"))
        return 0;
    for (size_t i = 0; i < N_TEAM_ENTRIES; i++)
        if (strcmp(slot->name, own_entries[i].name) == 0 && function_of(&own_entries[i]) &&
            (slot->is_unbound || slot->target == (uintptr_t)function_of(&own_entries[i])) &&
            !cali_module_find(module, slot->name)) /* a runtime's own calls are within one */
            return (uintptr_t)cali_usdt_stub_for(&own_entries[i]);
    return 0;
}

static bool redirect(const struct module *module, void *unused)
{
    cali_module_redirect(module, choose_stub, unused);
    return false;
}

void cali_usdt_watch_teams(void)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    struct module own;
    /* The adapter's copy leaves this to the adapter, which also hears of later modules. */
    if (cali_modules_find("omp_get_level") && cali_module_at(entries, &own) &&
        !cali_module_find(&own, ADAPTER_ENTRY)) {
        /* No other module may be left pointing into a plug-in that is unloaded. */
        if (*own.file && !CALI_USDT_IS_SHARED) {
            redirect(&own, NULL);
        } else {
            for (size_t i = 0; i < N_TEAM_ENTRIES; i++) /* not under the lock of the list */
                function_of(&own_entries[i]);
            cali_modules_each(redirect, NULL);
        }
    }
    errno = saved_errno;
}
