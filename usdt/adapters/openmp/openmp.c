/*
 * The OpenMP adapter. The library sees teams and tasks by itself (usdt/teams.h); this makes regions
 * of them, and of the runtime's calls that wait.
 *
 * A parallel region is a region of the thread that starts it, so the tree stays in wall time. Each
 * thread times what it does for the team, and adds that to the team's sums when it has no more to
 * do. The starting thread then gives those sums to its region, as the values of attributes that the
 * loader knows as metrics.
 *
 * No call brings a worker back from the barrier that ends a region. So the team's waits at barriers
 * are not timed, but are what is left of its time.
 */
#include "usdt/adapters/adapters.h"
#include "usdt/adapters/hooks.h"
#include "usdt/adapters/openmp/names.h"
#include "usdt/hash.h"

#include <caliper/cali.h>
#include <errno.h>
#include <pthread.h>

#define MOST_TEAMS 1024 /* at one time */
#define KNOWN_REGIONS 16384

enum activity {
    IDLE, /* in a team's sums: until a worker began */
    WORK,
    IN_INNER_TEAM,
    INNER_BUSIEST, /* the part of that for which an inner team's busiest thread worked */
    BARRIER,       /* the waits from here on */
    CRITICAL,
    TASKWAIT,
    LOCK,
    ACTIVITIES
};

/* Not on the stack: a thread keeps the address after it has left the body, for tasks. */
struct __attribute__((aligned(64))) sums {
    bool is_taken;
    uint32_t size;
    uint64_t began_ns, most_busy_ns;
    uint64_t ns[ACTIVITIES];
    struct sums *outermost;                     /* of an inner team; else NULL */
    uint64_t inner_workers, most_inner_workers; /* of an outermost team */
};

/* A thread's part in a team. */
struct share {
    struct sums *sums;
    enum activity activity;
    uint64_t since_ns, busy_ns;
    uint64_t ns[ACTIVITIES]; /* not yet in the sums */
};

static __thread struct share own __attribute__((tls_model("initial-exec")));

/* ---- Names ---- */

enum metric {
    THREADS = ACTIVITIES,
    TIME,
    IMBALANCE,
    BUSIEST,
    PEAK_THREADS,
    METRICS
};

static const struct name *parallel_attribute, *metrics[METRICS];
static uint64_t waits[ACTIVITIES];

static const struct name *make_attribute(const char *name, cali_attr_type type, int properties)
{
    const cali_id_t id = cali_create_attribute(name, type, properties | CALI_ATTR_SCOPE_THREAD);
    return id == CALI_INV_ID ? NULL : cali_usdt_find_process()->attributes[id];
}

static uint64_t make_region(const struct name *attribute, const char *text)
{
    const struct cali_abi_name like = {.kind = attribute ? CALI_ABI_NESTED : CALI_ABI_REGION,
                                       .attribute = attribute ? address_of(attribute) : 0};
    return address_of(cali_usdt_intern_like(cali_usdt_thread(), &like, text, strlen(text)));
}

static void make_names(void)
{
    static const char *const wait_names[ACTIVITIES] = {[BARRIER] = "omp barrier",
                                                       [CRITICAL] = "omp critical",
                                                       [TASKWAIT] = "omp taskwait",
                                                       [LOCK] = "omp lock"};
    static const char *const metric_names[METRICS] = {
        [WORK] = "omp.work.ns",         [BARRIER] = "omp.barrier.ns",
        [CRITICAL] = "omp.critical.ns", [TASKWAIT] = "omp.taskwait.ns",
        [LOCK] = "omp.lock.ns",         [THREADS] = "omp.threads",
        [TIME] = "omp.time.ns",         [IMBALANCE] = "omp.imbalance.ns",
        [BUSIEST] = "omp.busiest.ns",   [PEAK_THREADS] = "omp.peak.threads"};
    parallel_attribute = make_attribute("omp.parallel", CALI_TYPE_STRING, CALI_ATTR_NESTED);
    const struct name *sync = make_attribute("omp.sync", CALI_TYPE_STRING, CALI_ATTR_NESTED);
    for (int wait = BARRIER; wait < ACTIVITIES; wait++)
        waits[wait] = make_region(sync, wait_names[wait]);
    for (int metric = 0; metric < METRICS; metric++)
        if (metric_names[metric])
            metrics[metric] = make_attribute(metric_names[metric], CALI_TYPE_UINT,
                                             CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE);
}

static uint64_t name_region(const struct team *team)
{
    HIDDEN_FROM_SANITIZERS;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char text[REGION_NAME_SIZE];
    const int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_once(&once, make_names);
    cali_openmp_name_region(team, text);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return make_region(parallel_attribute, text);
}

/* Goes up as modules come, since one may have the addresses of another that was unloaded. */
static uint64_t generation = 1;

static uint64_t region_of(const struct team *team)
{
    static struct {
        void *body;
        uint64_t name, generation;
    } known[KNOWN_REGIONS];
    const size_t first = hash_mix(0, (uintptr_t)team->body);
    for (size_t i = 0; i < KNOWN_REGIONS; i++) {
        __typeof__(&known[0]) slot = &known[(first + i) % KNOWN_REGIONS];
        void *body = __atomic_load_n(&slot->body, __ATOMIC_RELAXED);
        if ((body || !__atomic_compare_exchange_n(&slot->body, &body, team->body, false,
                                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED)) &&
            body != team->body)
            continue;
        const uint64_t now = __atomic_load_n(&generation, __ATOMIC_RELAXED);
        if (__atomic_load_n(&slot->generation, __ATOMIC_ACQUIRE) != now) {
            __atomic_store_n(&slot->name, name_region(team), __ATOMIC_RELEASE);
            __atomic_store_n(&slot->generation, now, __ATOMIC_RELEASE);
        }
        return __atomic_load_n(&slot->name, __ATOMIC_ACQUIRE);
    }
    return name_region(team);
}

/* ---- A thread's time ---- */

static void begin_activity(enum activity activity, uint64_t now_ns)
{
    own.activity = activity;
    own.since_ns = now_ns;
    if (activity >= BARRIER)
        cali_usdt_push(waits[activity], 0);
}

/* Gives the time. What a wait's marks cost is part of the wait. */
static uint64_t switch_to(enum activity activity)
{
    if (own.activity >= BARRIER)
        cali_usdt_pop(waits[own.activity]);
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    own.ns[own.activity] += own.activity == IDLE ? 0 : now_ns - own.since_ns;
    begin_activity(activity, now_ns);
    return now_ns;
}

static void raise_to(uint64_t *most, uint64_t value)
{
    for (uint64_t known = __atomic_load_n(most, __ATOMIC_RELAXED);
         known < value && !__atomic_compare_exchange_n(most, &known, value, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED);)
        ;
}

static void add_to_sums(void)
{
    own.busy_ns += own.ns[WORK] + own.ns[INNER_BUSIEST];
    for (int activity = 0; activity < ACTIVITIES; activity++) {
        if (own.sums && own.ns[activity] && activity != BARRIER)
            __atomic_add_fetch(&own.sums->ns[activity], own.ns[activity], __ATOMIC_RELAXED);
        own.ns[activity] = 0;
    }
    if (own.sums)
        raise_to(&own.sums->most_busy_ns, own.busy_ns);
}

/* ---- Teams ---- */

/* NULL if all are taken. */
static struct sums *take_sums(void)
{
    static struct sums pool[MOST_TEAMS];
    const size_t first = hash_mix(0, arch_thread_pointer());
    for (size_t i = 0; i < MOST_TEAMS; i++) {
        struct sums *sums = &pool[(first + i) % MOST_TEAMS];
        if (!__atomic_exchange_n(&sums->is_taken, true, __ATOMIC_ACQUIRE))
            return sums;
    }
    return NULL;
}

static uint64_t take(uint64_t *sum)
{
    return __atomic_exchange_n(sum, 0, __ATOMIC_RELAXED);
}

/* Gives the work of the busiest thread. */
static uint64_t give_metrics(struct thread *thread, struct sums *sums, uint64_t ended_ns)
{
    uint64_t values[METRICS], accounted_ns = 0;
    for (int activity = 0; activity < ACTIVITIES; activity++)
        accounted_ns += values[activity] = take(&sums->ns[activity]);
    accounted_ns -= values[INNER_BUSIEST];
    const uint64_t size = __atomic_exchange_n(&sums->size, 0, __ATOMIC_RELAXED);
    const uint64_t all_ns = size * (ended_ns - sums->began_ns);
    values[THREADS] = size;
    values[TIME] = all_ns - values[IN_INNER_TEAM];
    values[BARRIER] = all_ns > accounted_ns ? all_ns - accounted_ns : 0;
    values[BUSIEST] = take(&sums->most_busy_ns);
    values[IMBALANCE] =
        values[BUSIEST] - (size ? (values[WORK] + values[INNER_BUSIEST]) / size : 0);
    const uint64_t inner_workers = take(&sums->most_inner_workers);
    values[PEAK_THREADS] = inner_workers ? size + inner_workers : 0;
    if (sums->outermost && size > 1)
        __atomic_sub_fetch(&sums->outermost->inner_workers, size - 1, __ATOMIC_RELAXED);
    __atomic_store_n(&sums->is_taken, false, __ATOMIC_RELEASE);
    for (int metric = 0; metric < METRICS; metric++)
        if (metrics[metric] && values[metric])
            cali_usdt_mark(thread, CALI_ABI_OP_TRIGGER, cali_usdt_value_flags(metrics[metric]) | 1,
                           address_of(metrics[metric]), values[metric]);
    return values[BUSIEST];
}

/* Set only if a recipe asks for Caliper's omp.thread.id. */
static int (*thread_number)(void);

void cali_adapter_take_wishes(const char *words)
{
    if (adapters_list_has(words, OPENMP_WISH_IDS))
        __atomic_store_n(&thread_number, cali_modules_find("omp_get_thread_num"), __ATOMIC_RELAXED);
}

static cali_id_t begin_thread_id(bool is_starter)
{
    int (*const ask)(void) = __atomic_load_n(&thread_number, __ATOMIC_RELAXED);
    const cali_id_t id = ask ? cali_create_attribute("omp.thread.id", CALI_TYPE_INT,
                                                     CALI_ATTR_SCOPE_THREAD | CALI_ATTR_SKIP_EVENTS)
                             : CALI_INV_ID;
    if (id != CALI_INV_ID)
        cali_begin_int(id, is_starter ? 0 : ask());
    return id;
}

static void observe_team(void (*run)(struct team *team), struct team *team)
{
    const uint64_t region = region_of(team);
    const enum activity outer_activity = own.activity;
    const cali_id_t thread_id = begin_thread_id(true);
    cali_usdt_push(region, 0);
    struct sums *sums = team->observed = take_sums();
    const uint64_t began_ns = switch_to(outer_activity == WORK ? IN_INNER_TEAM : IDLE);
    const struct share outer = own;
    own.activity = IDLE;
    if (sums) {
        struct sums *around = outer_activity == WORK ? outer.sums : NULL;
        sums->began_ns = began_ns;
        sums->outermost = around && around->outermost ? around->outermost : around;
    }

    run(team);

    const uint64_t ended_ns = switch_to(IDLE);
    add_to_sums();
    own = outer;
    const uint64_t busiest_ns = sums ? give_metrics(team->starter, sums, ended_ns) : 0;
    if (!sums)
        drop_update(team->starter);
    if (outer_activity == WORK) {
        own.ns[IN_INNER_TEAM] += ended_ns - began_ns;
        own.ns[INNER_BUSIEST] += busiest_ns;
    }
    cali_usdt_pop(region);
    if (thread_id != CALI_INV_ID)
        cali_end(thread_id);
    begin_activity(outer_activity, ended_ns);
}

static void observe_body(const struct team *team, bool is_starter, const uintptr_t *words,
                         size_t n_words)
{
    own = (struct share){.sums = team->observed};
    const uint64_t now_ns = switch_to(WORK);
    if (own.sums) {
        own.ns[IDLE] = now_ns - own.sums->began_ns;
        __atomic_add_fetch(&own.sums->size, 1, __ATOMIC_RELAXED);
        struct sums *outermost = own.sums->outermost;
        if (outermost && !is_starter)
            raise_to(&outermost->most_inner_workers,
                     __atomic_add_fetch(&outermost->inner_workers, 1, __ATOMIC_RELAXED));
    }
    const cali_id_t thread_id = is_starter ? CALI_INV_ID : begin_thread_id(false);
    cali_usdt_call(team->body, words, n_words);
    if (thread_id != CALI_INV_ID)
        cali_end(thread_id);
    switch_to(is_starter ? BARRIER : IDLE);
    if (!is_starter)
        add_to_sums();
}

/* A task interrupts a wait. As a region within it, it would bend the paths of the program's. */
static void observe_task(void *body, struct stub_call *call)
{
    const enum activity before = own.activity;
    if (before != WORK)
        switch_to(WORK);
    make_call(body, call, 2);
    if (before != WORK)
        switch_to(before);
    if (before == IDLE)
        add_to_sums();
}

/* ---- Waits ---- */

static void *wait_in(enum activity wait, void *function, struct stub_call *call, size_t n_arguments)
{
    switch_to(wait);
    make_call(function, call, n_arguments);
    switch_to(WORK);
    return NULL;
}

static void observe_task_loop(void *function, struct stub_call *call, size_t n_arguments)
{
    if (own.activity == WORK)
        wait_in(TASKWAIT, function, call, n_arguments);
    else
        make_call(function, call, n_arguments);
}

static void *handle_wait(const struct entry *entry, struct stub_call *call)
{
    return own.activity == WORK ? wait_in(entry->detail, *entry->next, call, entry->n_arguments)
                                : *entry->next;
}

#define N_LOCKS 4
static const char *const lock_tests[N_LOCKS] = {"omp_test_lock", "omp_test_lock_",
                                                "omp_test_nest_lock", "omp_test_nest_lock_"};
static int (*try_lock[N_LOCKS])(uintptr_t lock);

/* Most locks are free, and taking one costs less than timing it. */
static void *handle_lock(const struct entry *entry, struct stub_call *call)
{
    if (own.activity != WORK)
        return *entry->next;
    if (try_lock[entry->detail] && try_lock[entry->detail](call->registers[0]))
        return NULL;
    return wait_in(LOCK, *entry->next, call, entry->n_arguments);
}

#define WAIT(name, wait, n_arguments)                                                              \
    {                                                                                              \
        name, handle_wait, n_arguments, wait, NULL                                                 \
    }

static struct entry wait_entries[] = {
    {"omp_set_lock", handle_lock, 1, 0, NULL},
    {"omp_set_lock_", handle_lock, 1, 1, NULL},
    {"omp_set_nest_lock", handle_lock, 1, 2, NULL},
    {"omp_set_nest_lock_", handle_lock, 1, 3, NULL},
    WAIT("GOMP_barrier", BARRIER, 0),
    WAIT("GOMP_barrier_cancel", BARRIER, 0),
    WAIT("GOMP_loop_end", BARRIER, 0),
    WAIT("GOMP_loop_end_cancel", BARRIER, 0),
    WAIT("GOMP_sections_end", BARRIER, 0),
    WAIT("GOMP_sections_end_cancel", BARRIER, 0),
    WAIT("GOMP_single_copy_start", BARRIER, 0),
    WAIT("GOMP_single_copy_end", BARRIER, 1),
    WAIT("GOMP_workshare_task_reduction_unregister", BARRIER, 1),
    WAIT("GOMP_critical_start", CRITICAL, 0),
    WAIT("GOMP_critical_name_start", CRITICAL, 1),
    WAIT("GOMP_atomic_start", CRITICAL, 0),
    WAIT("GOMP_ordered_start", CRITICAL, 0),
    WAIT("GOMP_taskwait", TASKWAIT, 0),
    WAIT("GOMP_taskwait_depend", TASKWAIT, 1),
    WAIT("GOMP_taskgroup_end", TASKWAIT, 0),
    WAIT("__kmpc_barrier", BARRIER, 2),
    WAIT("__kmpc_cancel_barrier", BARRIER, 2),
    WAIT("__kmpc_copyprivate", BARRIER, 6),
    WAIT("__kmpc_reduce", BARRIER, 7),
    WAIT("__kmpc_reduce_nowait", BARRIER, 7),
    WAIT("__kmpc_end_reduce", BARRIER, 3),
    WAIT("__kmpc_critical", CRITICAL, 3),
    WAIT("__kmpc_critical_with_hint", CRITICAL, 4),
    WAIT("__kmpc_ordered", CRITICAL, 2),
    WAIT("__kmpc_doacross_wait", CRITICAL, 3),
    WAIT("__kmpc_omp_taskwait", TASKWAIT, 2),
    WAIT("__kmpc_omp_wait_deps", TASKWAIT, 6),
    WAIT("__kmpc_omp_taskwait_deps_51", TASKWAIT, 7),
    WAIT("__kmpc_end_taskgroup", TASKWAIT, 2),
};

#define N_WAITS (sizeof wait_entries / sizeof wait_entries[0])
_Static_assert(N_WAITS + N_TEAM_ENTRIES <= MOST_ENTRIES, "each needs a stub");

/* A runtime's calls of its own functions are part of a call that we have seen. */
static bool is_user(const struct module *module, const struct hook *hook)
{
    __atomic_add_fetch(&generation, 1, __ATOMIC_RELAXED);
    return !cali_module_find(module, hook->name) &&
           cali_usdt_adopt_function(hook->name, hook->next);
}

__attribute__((constructor)) static void on_load(void)
{
    static const struct team_observer observer = {observe_team, observe_body, observe_task,
                                                  observe_task_loop};
    static struct hook hooks[N_TEAM_ENTRIES + N_WAITS];
    struct entry *team_entries = cali_usdt_team_entries();
    for (size_t i = 0; i < N_TEAM_ENTRIES + N_WAITS; i++) {
        struct entry *entry =
            i < N_TEAM_ENTRIES ? &team_entries[i] : &wait_entries[i - N_TEAM_ENTRIES];
        hooks[i] = (struct hook){entry->name, cali_usdt_stub_for(entry), .is_filtered = true};
        entry->next = &hooks[i].next;
    }
    for (int i = 0; i < N_LOCKS; i++)
        try_lock[i] = cali_modules_find(lock_tests[i]);
    cali_hooks_install(hooks, N_TEAM_ENTRIES + N_WAITS, is_user);
    __atomic_store_n(&cali_usdt_find_process()->team_observer, &observer, __ATOMIC_RELEASE);
    cali_usdt_begin_serial_work();
}
