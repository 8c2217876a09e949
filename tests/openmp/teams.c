/* usage: teams SCENE...   Each is a region of its own name. It is C and C++, and checks its own
 * results. Threads sleep rather than compute, unless samples are wanted. */
#include <caliper/cali.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define CHECK(condition) ((condition) ? (void)0 : abort())

static long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Gives how long it took. */
static long nap(long ns)
{
    const long start = clock_ns(CLOCK_MONOTONIC);
    usleep((useconds_t)(ns / 1000));
    return clock_ns(CLOCK_MONOTONIC) - start;
}

static long leaf(long ns)
{
    CALI_MARK_BEGIN("leaf");
    const long took_ns = ns ? nap(ns) : 0;
    CALI_MARK_END("leaf");
    return took_ns;
}

static void team_in(const char *name, int size, long ns)
{
    long all_ns = 0;
    CALI_MARK_BEGIN(name);
#pragma omp parallel num_threads(size) reduction(+ : all_ns)
    all_ns += leaf(ns);
    CALI_MARK_END(name);
    if (ns)
        printf("%s %ld\n", name, all_ns);
}

/* ---- Whose the workers are ---- */

static void phases(void)
{
    team_in("short", 4, 1 * MS);
    team_in("long", 4, 20 * MS);
    team_in("narrow", 2, 0);
    team_in("wide", 6, 0);
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int step = 0; step < 5; step++) {
        CALI_MARK_ITERATION_BEGIN(loop, step);
        team_in("step", 3, 0);
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
}

#define LOOP(kind)                                                                                 \
    _Pragma(kind) for (int i = 0; i < 10; i++) leaf(MS / 10), __sync_fetch_and_add(&sum, i)
#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define MANY(f) EIGHT(f, 1) EIGHT(f, 2) EIGHT(f, 3) f(4)
#define DECLARE(n) volatile long shared##n = n;
#define VERIFY(n) CHECK(shared##n == (n));

/* Each way to start a team has its own arguments. */
static void forms(void)
{
    int sum = 0;
    omp_set_num_threads(3);
    LOOP("omp parallel for schedule(dynamic)");
    LOOP("omp parallel for schedule(guided)");
    LOOP("omp parallel for schedule(runtime)");
    LOOP("omp parallel for schedule(monotonic : dynamic, 3)");
    CHECK(sum == 4 * 45);
#pragma omp parallel sections
    {
#pragma omp section
        leaf(MS);
#pragma omp section
        leaf(MS);
    }
    sum = 0;
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 1 + (int)leaf(0);
    }
    CHECK(sum == 3);
    MANY(DECLARE)
#pragma omp parallel
    {
        MANY(VERIFY)
        leaf(0);
    }
}

static void allow_nesting(void)
{
    omp_set_max_active_levels(2);
#if !defined(__clang__) && __GNUC__ < 11
    omp_set_nested(1);
#endif
}

static void nested(void)
{
    allow_nesting();
#pragma omp parallel num_threads(2)
    team_in(omp_get_thread_num() ? "second" : "first", 3 + omp_get_thread_num(), 40 * MS);
    omp_set_max_active_levels(1);
}

/* The workers' regions last from one parallel region into the next. */
static void span(void)
{
    CALI_MARK_BEGIN("before");
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num())
        CALI_MARK_BEGIN("held");
    CALI_MARK_END("before");
    CALI_MARK_BEGIN("after");
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num())
            CALI_MARK_END("held");
        leaf(0);
    }
    CALI_MARK_END("after");
}

/* Most run in the barrier that ends the region. */
static void tasks(void)
{
    long all_ns = 0;
#pragma omp parallel num_threads(4)
#pragma omp single nowait
    {
#pragma omp taskloop num_tasks(8)
        for (int i = 0; i < 8; i++)
            __sync_fetch_and_add(&all_ns, leaf(MS));
        for (int i = 0; i < 40; i++) {
#pragma omp task shared(all_ns)
            __sync_fetch_and_add(&all_ns, leaf(MS));
        }
    }
    printf("tasks %ld\n", all_ns);
}

static void *start_teams(void *name)
{
    for (int i = 0; i < 20; i++)
        team_in((const char *)name, (int)strlen((const char *)name) - 2, 0);
    return NULL;
}

static void starters(void)
{
    pthread_t left, right;
    pthread_create(&left, NULL, start_teams, (void *)"left");
    pthread_create(&right, NULL, start_teams, (void *)"right");
    pthread_join(left, NULL);
    pthread_join(right, NULL);
}

static void deep(void)
{
    for (int i = 0; i < 600; i++)
        CALI_MARK_BEGIN("level");
    team_in("bottom", 3, 0);
    for (int i = 0; i < 600; i++)
        CALI_MARK_END("level");
}

static void plugin(void)
{
    void *module = dlopen("./plugin.so", RTLD_NOW);
    CHECK(module);
    ((void (*)(void))dlsym(module, "enter"))();
    dlclose(module);
    team_in("after", 2, 0);
}

#ifdef IS_PLUGIN
void enter(void);
void enter(void)
{
    team_in("inside", 3, 0);
}
#endif

static void pause_here(void)
{
    puts("paused");
    fflush(stdout);
    CHECK(getchar() == '\n');
}

static void midway(void)
{
#pragma omp parallel num_threads(3)
    {
#pragma omp master
        pause_here();
#pragma omp barrier
        leaf(0);
    }
    team_in("later", 3, 0);
}

/* ---- Samples ---- */

static __attribute__((noinline)) void compute(void)
{
    for (const long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 40 * MS;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i = i + 1)
            ;
}

static void samples(void)
{
    team_in("init", 2, 0);
    CALI_MARK_BEGIN("solve");
#pragma omp parallel num_threads(2)
    compute();
    CALI_MARK_END("solve");
    CALI_MARK_BEGIN("serial");
    nap(100 * MS);
    CALI_MARK_END("serial");
}

/* ---- A pool of the program's own ---- */

static pthread_barrier_t turn;

static void *serve(void *unused)
{
    pthread_barrier_wait(&turn);
    leaf(MS);
    compute();
    pthread_barrier_wait(&turn);
    return unused;
}

static void pool(void)
{
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    CALI_MARK_BEGIN("init");
    pthread_create(&thread, NULL, serve, NULL);
    CALI_MARK_END("init");
    CALI_MARK_BEGIN("solve");
    nap(MS);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    CALI_MARK_END("solve");
    pthread_join(thread, NULL);
}

static void *take_over(void *unused)
{
    CHECK(cali_variant_to_int(cali_get(cali_find_attribute("step")), NULL) == 7);
    CALI_MARK_END("handed");
    return unused;
}

static void handover(void)
{
    pthread_t thread;
    cali_set_int_byname("step", 7);
    CALI_MARK_BEGIN("handed");
    pthread_create(&thread, NULL, take_over, NULL);
    pthread_join(thread, NULL);
    leaf(0);
}

/* ---- Waits. Each tells what its threads measured ---- */

#define TEAM 4

static void tell_team(const char *name, const long work_ns[TEAM], long wait_ns)
{
    long all_ns = 0, most_ns = 0;
    for (int i = 0; i < TEAM; i++) {
        all_ns += work_ns[i];
        most_ns = work_ns[i] > most_ns ? work_ns[i] : most_ns;
    }
    printf("%s-work %ld\n%s-most %ld\n%s-wait %ld\n", name, all_ns, name, most_ns, name, wait_ns);
}

#define TIMED(total, statement)                                                                    \
    do {                                                                                           \
        const long since_ns = clock_ns(CLOCK_MONOTONIC);                                           \
        statement;                                                                                 \
        __sync_fetch_and_add(&(total), clock_ns(CLOCK_MONOTONIC) - since_ns);                      \
    } while (0)

static __attribute__((noinline)) void uneven(void)
{
    long work_ns[TEAM], wait_ns = 0;
#pragma omp parallel num_threads(TEAM)
    {
        work_ns[omp_get_thread_num()] = leaf((omp_get_thread_num() == 2 ? 120 : 40) * MS);
        const long since_ns = clock_ns(CLOCK_MONOTONIC);
#pragma omp barrier
        __sync_fetch_and_add(&wait_ns, clock_ns(CLOCK_MONOTONIC) - since_ns);
    }
    tell_team("uneven", work_ns, wait_ns);
}

/* Teams of 3 and 4, side by side. In each, one thread works at a time. */
static void queues(void)
{
    long all_ns = 0, most_ns = 0, n_inside = 0, own_ns[2 * TEAM] = {0};
    allow_nesting();
#pragma omp parallel num_threads(2)
    {
        const int outer = omp_get_thread_num();
        omp_lock_t turns;
        omp_init_lock(&turns);
#pragma omp parallel num_threads(3 + outer)
        {
            __sync_fetch_and_add(&n_inside, 1);
            omp_set_lock(&turns);
            const long since_ns = clock_ns(CLOCK_MONOTONIC);
            for (leaf(30 * MS); __atomic_load_n(&n_inside, __ATOMIC_RELAXED) < 7;)
                nap(MS);
            own_ns[outer * TEAM + omp_get_thread_num()] = clock_ns(CLOCK_MONOTONIC) - since_ns;
            omp_unset_lock(&turns);
        }
    }
    omp_set_max_active_levels(1);
    for (int i = 0; i < 2 * TEAM; i++) {
        all_ns += own_ns[i];
        most_ns = own_ns[i] > most_ns ? own_ns[i] : most_ns;
    }
    printf("queues-work %ld\nqueues-most %ld\n", all_ns, most_ns);
}

static void critical(void)
{
    long work_ns[TEAM], wait_ns = 0;
#pragma omp parallel num_threads(TEAM)
    {
        const long since_ns = clock_ns(CLOCK_MONOTONIC);
#pragma omp critical
        {
            wait_ns += clock_ns(CLOCK_MONOTONIC) - since_ns;
            work_ns[omp_get_thread_num()] = nap(15 * MS);
        }
    }
    tell_team("critical", work_ns, wait_ns);
}

static void lock(void)
{
    long work_ns[TEAM], wait_ns = 0;
    omp_lock_t own;
    omp_init_lock(&own);
#pragma omp parallel num_threads(TEAM)
    {
        TIMED(wait_ns, omp_set_lock(&own));
        work_ns[omp_get_thread_num()] = nap(15 * MS);
        omp_unset_lock(&own);
    }
    tell_team("lock", work_ns, wait_ns);
}

static void taskwait(void)
{
    long work_ns[TEAM] = {0}, wait_ns = 0;
    int is_taken = 0;
#pragma omp parallel num_threads(TEAM)
#pragma omp master
    {
#pragma omp task shared(work_ns, is_taken)
        {
            __atomic_store_n(&is_taken, 1, __ATOMIC_RELAXED);
            work_ns[omp_get_thread_num()] = nap(60 * MS);
        }
        while (!__atomic_load_n(&is_taken, __ATOMIC_RELAXED))
            work_ns[0] += nap(MS / 10);
        const long since_ns = clock_ns(CLOCK_MONOTONIC);
#pragma omp taskwait
        wait_ns = clock_ns(CLOCK_MONOTONIC) - since_ns;
    }
    tell_team("taskwait", work_ns, wait_ns);
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(phases),   SCENE(forms),  SCENE(nested),   SCENE(tasks),   SCENE(starters),
                  SCENE(plugin),   SCENE(deep),   SCENE(midway),   SCENE(samples), SCENE(pool),
                  SCENE(handover), SCENE(uneven), SCENE(critical), SCENE(lock),    SCENE(taskwait),
                  SCENE(span),     SCENE(queues)};
    if (argc > 1 && strcmp(argv[1], "process-scope") == 0)
        cali_config_set("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process");
    for (int i = 1; i < argc; i++)
        for (size_t s = 0; s < sizeof scenes / sizeof scenes[0]; s++)
            if (strcmp(argv[i], scenes[s].name) == 0) {
                CALI_MARK_BEGIN(argv[i]);
                scenes[s].play();
                CALI_MARK_END(argv[i]);
            }
    return 0;
}
