#include "usdt/compat/timers.h"

#include "usdt/collector.h"
#include "usdt/compat/compat.h"
#include "usdt/sanitizers.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define FIRST_CAPACITY 32

/* ---- Tables ---- */

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* A forked child has the parent's timers running, but none of its totals, and new CPU clocks. A
 * reader that did not come along may have held the lock; none takes it until the pid is ours. */
static void take_after_fork(struct timer_table *table)
{
    pthread_mutex_init(&table->lock, NULL);
    for (struct timer *p = table->slots; p && p < table->slots + table->capacity; p++)
        *p = (struct timer){.name = p->name,
                            .since.wall_ns = p->since.wall_ns,
                            .running = p->running,
                            .timed = p->timed};
}

static void take_from_ended_thread(struct timer_table *table)
{
    for (struct timer *p = table->slots; p && p < table->slots + table->capacity; p++) {
        add_stats(&p->earlier, &p->own);
        *p = (struct timer){.name = p->name, .earlier = p->earlier, .mistakes = p->mistakes};
    }
}

static struct timer_table *take_table(struct thread *thread)
{
    HIDDEN_FROM_SANITIZERS;
    struct timer_table *table = thread->timers ? thread->timers : map_zeros(sizeof *table);
    if (!table)
        return NULL;
    const pid_t pid = getpid();
    if (table->pid != pid)
        take_after_fork(table);
    pthread_mutex_lock(&table->lock);
    if (table->pid == pid)
        take_from_ended_thread(table);
    table->generation = thread->generation;
    table->tid = thread->abi.head.tid;
    table->error[0] = '\0';
    __atomic_store_n(&table->pid, pid, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&table->lock);
    __atomic_store_n(&thread->timers, table, __ATOMIC_RELEASE);
    return table;
}

/* NULL if there is no memory. */
static struct timer_table *own_table(void)
{
    struct thread *thread = cali_usdt_thread();
    if (!thread)
        return NULL;
    return thread->timers && thread->timers->generation == thread->generation ? thread->timers
                                                                              : take_table(thread);
}

void cali_usdt_each_table(void (*visit)(struct timer_table *table, void *data), void *data)
{
    HIDDEN_FROM_SANITIZERS;
    const struct timer_table *own = own_table();
    const uint64_t first =
        __atomic_load_n(&cali_usdt_find_process()->abi.threads, __ATOMIC_ACQUIRE);
    for (struct thread *t = thread_at(first); own && t; t = thread_at(t->abi.head.next)) {
        struct timer_table *table = __atomic_load_n(&t->timers, __ATOMIC_ACQUIRE);
        if (!table || __atomic_load_n(&table->pid, __ATOMIC_ACQUIRE) != own->pid)
            continue;
        pthread_mutex_lock(&table->lock);
        visit(table, data);
        pthread_mutex_unlock(&table->lock);
    }
}

/* The name's slot, or the free one where it belongs. */
static struct timer *slot_of(struct timer *slots, size_t capacity, const struct name *name)
{
    size_t at = name->abi.hash & (capacity - 1);
    while (slots[at].name && slots[at].name != name)
        at = (at + 1) & (capacity - 1);
    return &slots[at];
}

static struct timer *find_timer(const struct timer_table *table, const struct name *name)
{
    struct timer *timer = table->slots ? slot_of(table->slots, table->capacity, name) : NULL;
    return timer && timer->name ? timer : NULL;
}

static bool grow(struct timer_table *table)
{
    const size_t capacity = table->slots ? 2 * table->capacity : FIRST_CAPACITY;
    struct timer *slots = map_zeros(capacity * sizeof *slots);
    if (!slots)
        return false;
    if (table->slots) {
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].name)
                *slot_of(slots, capacity, table->slots[i].name) = table->slots[i];
        munmap(table->slots, table->capacity * sizeof *slots);
    }
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

static struct timer *add_timer(struct timer_table *table, const struct name *name)
{
    struct timer *timer = NULL;
    pthread_mutex_lock(&table->lock);
    if (table->count < table->capacity / 2 || grow(table)) {
        timer = slot_of(table->slots, table->capacity, name);
        timer->name = name;
        table->count++;
    }
    pthread_mutex_unlock(&table->lock);
    return timer;
}

/* ---- Errors ---- */

int cali_usdt_self_fail(int code, const char *name, const char *problem)
{
    HIDDEN_FROM_SANITIZERS;
    struct timer_table *table = own_table();
    char escaped[sizeof table->error / 2];
    if (table && name)
        snprintf(table->error, sizeof table->error, "'%s' %s",
                 cali_usdt_escape(name, escaped, sizeof escaped), problem);
    else if (table)
        snprintf(table->error, sizeof table->error, "%s", problem);
    return -code;
}

const char *cali_bpf_self_error(void)
{
    const struct timer_table *table = own_table();
    return table ? table->error : "out of memory";
}

/* The macros have no result to check, so a timer's first mistake on a thread is also printed. */
static int note_mistake(struct timer_table *table, struct timer *timer, int code,
                        const char *problem)
{
    pthread_mutex_lock(&table->lock);
    const bool first = timer->mistakes++ == 0;
    pthread_mutex_unlock(&table->lock);
    cali_usdt_self_fail(code, timer->name->text, problem);
    const int saved_errno = errno;
    if (first)
        dprintf(STDERR_FILENO, "cali-bpf: timer %s\n", table->error);
    errno = saved_errno;
    return -code;
}

/* ---- Timing ---- */

/* The clock comes first: reading it brings the kernel's sums up to date, which getrusage does not.
 */
static void read_cpu(struct reading *reading)
{
    struct rusage usage;
    reading->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    getrusage(RUSAGE_THREAD, &usage);
    reading->system_ns =
        (uint64_t)usage.ru_stime.tv_sec * NS_PER_SECOND + (uint64_t)usage.ru_stime.tv_usec * 1000;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The CPU readings enclose the wall ones, so that their system calls are not in the wall time. What
 * they add to the CPU time is cut off where it can be seen. */
static struct cali_bpf_region_stats occurrence_since(const struct reading *since)
{
    struct reading now = {.wall_ns = clock_ns(CLOCK_MONOTONIC)};
    read_cpu(&now);
    const uint64_t wall_ns = now.wall_ns - since->wall_ns;
    const uint64_t cpu_ns = smaller(now.cpu_ns - since->cpu_ns, wall_ns);
    const uint64_t system_ns = smaller(now.system_ns - since->system_ns, cpu_ns);
    return (struct cali_bpf_region_stats){.occurrences = 1,
                                          .wall_ns = wall_ns,
                                          .user_ns = cpu_ns - system_ns,
                                          .system_ns = system_ns};
}

static int own_timer(const char *text, struct timer_table **table, struct timer **timer)
{
    if (!text)
        return cali_usdt_self_fail(EINVAL, NULL, "a timer's name is NULL");
    *table = own_table();
    if (!*table)
        return -ENOMEM;
    const struct name *name = cali_usdt_intern(cali_usdt_thread(), CALI_ABI_STRING, text, false);
    if (name->abi.kind != CALI_ABI_STRING)
        return cali_usdt_self_fail(ENOSPC, text, "is one name too many; raise CALI_BPF_MAX_NAMES");
    *timer = find_timer(*table, name);
    if (!*timer)
        *timer = add_timer(*table, name);
    return *timer ? 0 : cali_usdt_self_fail(ENOMEM, text, "found no memory");
}

int cali_bpf_self_start_nested(const char *name, unsigned max_running)
{
    HIDDEN_FROM_SANITIZERS;
    struct timer_table *table = NULL;
    struct timer *timer = NULL;
    const int result = own_timer(name, &table, &timer);
    if (!timer)
        return result;
    if (timer->running >= max_running) {
        char problem[128];
        snprintf(problem, sizeof problem,
                 "was started too often: %u may be running at once on a thread", max_running);
        return note_mistake(table, timer, EBUSY, problem);
    }
    if (timer->running++ > 0)
        return 0;
    timer->timed = cali_bpf_self_is_active();
    if (timer->timed) {
        read_cpu(&timer->since);
        timer->since.wall_ns = clock_ns(CLOCK_MONOTONIC);
    }
    return 0;
}

int cali_bpf_self_start(const char *name)
{
    return cali_bpf_self_start_nested(name, 1);
}

int cali_bpf_self_end(const char *name)
{
    HIDDEN_FROM_SANITIZERS;
    struct timer_table *table = NULL;
    struct timer *timer = NULL;
    const int result = own_timer(name, &table, &timer);
    if (!timer)
        return result;
    if (timer->running == 0)
        return note_mistake(table, timer, ENOENT, "was ended with no start running on this thread");
    if (--timer->running > 0 || !timer->timed)
        return 0;
    const struct cali_bpf_region_stats occurrence = occurrence_since(&timer->since);
    pthread_mutex_lock(&table->lock);
    add_stats(&timer->own, &occurrence);
    pthread_mutex_unlock(&table->lock);
    return 0;
}

void cali_bpf_self_activate(void)
{
    __atomic_store_n(&cali_usdt_find_process()->timers_on, true, __ATOMIC_RELAXED);
}

void cali_bpf_self_deactivate(void)
{
    __atomic_store_n(&cali_usdt_find_process()->timers_on, false, __ATOMIC_RELAXED);
}

bool cali_bpf_self_is_active(void)
{
    return __atomic_load_n(&cali_usdt_find_process()->timers_on, __ATOMIC_RELAXED);
}

uint64_t cali_bpf_self_ticks_per_second(void)
{
    return NS_PER_SECOND;
}

/* ---- Reading and resetting ---- */

struct search {
    const struct name *name;
    const struct timer_table *only; /* NULL for all threads */
    bool resets;
    bool found; /* on any thread */
    struct cali_bpf_region_stats sum;
};

static void search_table(struct timer_table *table, void *data)
{
    static const struct cali_bpf_region_stats nothing;
    struct search *search = data;
    struct timer *timer = find_timer(table, search->name);
    search->found |= timer != NULL;
    if (!timer || (search->only && search->only != table))
        return;
    add_stats(&search->sum, &timer->own);
    if (!search->only)
        add_stats(&search->sum, &timer->earlier);
    if (search->resets)
        timer->own = nothing;
    if (search->resets && !search->only)
        timer->earlier = nothing;
}

static int search_tables(const char *name, int threads, struct search *search)
{
    HIDDEN_FROM_SANITIZERS;
    struct timer_table *own = own_table();
    if (!own)
        return -ENOMEM;
    if (!name)
        return cali_usdt_self_fail(EINVAL, NULL, "a timer's name is NULL");
    if (threads != CALI_BPF_THIS_THREAD && threads != CALI_BPF_ALL_THREADS)
        return cali_usdt_self_fail(EINVAL, name, "needs CALI_BPF_THIS_THREAD or _ALL_THREADS");
    search->name = cali_usdt_look_up(cali_usdt_find_process(), CALI_ABI_STRING, name);
    if (search->name && threads == CALI_BPF_THIS_THREAD) { /* as a rule, no other is disturbed */
        search->only = own;
        pthread_mutex_lock(&own->lock);
        search_table(own, search);
        pthread_mutex_unlock(&own->lock);
    }
    if (search->name && !search->found)
        cali_usdt_each_table(search_table, search);
    return 0;
}

int cali_bpf_self_get(const char *name, int threads, struct cali_bpf_region_stats *stats)
{
    struct search search = {0};
    const int result = search_tables(name, threads, &search);
    mark_initialized(stats, sizeof *stats);
    if (result == 0 && !search.found && cali_bpf_regions_get(name, threads, stats) == 0)
        return 0;
    *stats = search.sum;
    stats->has_cpu_times = search.found;
    if (result || search.found)
        return result;
    return cali_usdt_self_fail(ENOENT, name, "is not a timer, and no collector is timing regions");
}

int cali_bpf_self_reset(const char *name, int threads)
{
    struct search search = {.resets = true};
    const int result = search_tables(name, threads, &search);
    if (result == 0 && !search.found && COLLECTOR_WITH(regions_reset))
        COLLECTOR_WITH(regions_reset)->regions_reset(name, threads);
    return result;
}
