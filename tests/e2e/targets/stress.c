/*
 * stress SEED MILLISECONDS: starts processes that mix everything that has ever lost a mark, and
 * then says "made N", the marks of them all. Their threads come and go, fork, take signals whose
 * handlers mark, reload a plug-in and have their pages moved; and they end in every way.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <caliper/cali.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

#define WORKERS 4
#define PROCESSES 2
#define HUGE_PAGE ((uintptr_t)2 << 20)
#define COLLAPSE 25 /* MADV_COLLAPSE */

static uint64_t *made; /* shared by all the processes */
static uintptr_t some_record;
static bool calm;

static void count(uint64_t marks)
{
    __atomic_add_fetch(made, marks, __ATOMIC_RELAXED);
}

static uint64_t draw(uint64_t *state, uint64_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % below;
}

/* ---- Marks ---- */

static void mark_somehow(uint64_t *random)
{
    const uint64_t kind = draw(random, 4), times = 1 + draw(random, draw(random, 8) ? 200 : 5000);
    char name[16];
    snprintf(name, sizeof name, "name %d", (int)draw(random, 20));
    CALI_MARK_LOOP_BEGIN(loop, "loop");
    for (uint64_t i = 0; i < times; i++) {
        if (kind == 0) {
            CALI_WRAP_STATEMENT("literal", (void)0);
        } else if (kind == 1) {
            CALI_WRAP_STATEMENT(name, (void)0);
        } else if (kind == 2) {
            CALI_MARK_ITERATION_BEGIN(loop, i);
            CALI_MARK_ITERATION_END(loop);
        } else {
            cali_begin_int_byname("level", (int)i);
            cali_end_byname("level");
        }
    }
    CALI_MARK_LOOP_END(loop);
    count(2 + 2 * times);
}

static void on_signal(int number)
{
    (void)number;
    // NOLINTBEGIN(bugprone-signal-handler): marks are promised to be safe here
    CALI_WRAP_STATEMENT("handler", (void)0);
    count(2);
    // NOLINTEND(bugprone-signal-handler)
}

static void reload_plugin(uint64_t *random)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* so that each load is a new one */
    const long times = (long)draw(random, 300);
    pthread_mutex_lock(&lock);
    void *plugin = dlopen("./alpha.so", RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(long))dlsym(plugin, "plugin_work"))(times);
    dlclose(plugin);
    pthread_mutex_unlock(&lock);
    count(2 + 4 * (uint64_t)times);
}

/* ---- Threads ---- */

static void *work(void *seed)
{
    uint64_t random = (uint64_t)seed;
    for (uint64_t left = 1 + draw(&random, 3); left > 0; left--)
        if (draw(&random, 8))
            mark_somehow(&random);
        else
            reload_plugin(&random);
    __atomic_store_n(&some_record, (uintptr_t)cali_usdt_self, __ATOMIC_RELAXED);
    return NULL;
}

static pthread_barrier_t all_started;

static void *take_record(void *unused)
{
    CALI_WRAP_STATEMENT("crowd", (void)0);
    count(2);
    pthread_barrier_wait(&all_started);
    return unused;
}

/* Enough threads at once for their records to fill huge pages, as later threads then share them. */
static void gather_crowd(void)
{
    enum {
        CROWD = 64,
        STACK_BYTES = 131072 /* the least on aarch64 */
    };
    static char stacks[CROWD][STACK_BYTES] __attribute__((aligned(4096)));
    pthread_t crowd[CROWD];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_barrier_init(&all_started, NULL, CROWD);
    for (int i = 0; i < CROWD; i++) {
        REQUIRE(pthread_attr_setstack(&attributes, stacks[i], STACK_BYTES) == 0);
        REQUIRE(pthread_create(&crowd[i], &attributes, take_record, NULL) == 0);
    }
    for (int i = 0; i < CROWD; i++)
        pthread_join(crowd[i], NULL);
}

/* Does on demand what khugepaged and compaction do by themselves. */
static void *move_pages(void *unused)
{
    while (!__atomic_load_n(&calm, __ATOMIC_RELAXED)) {
        void *page = (void *)(__atomic_load_n(&some_record, __ATOMIC_RELAXED) & -HUGE_PAGE);
        if (page && madvise(page, HUGE_PAGE, COLLAPSE) == 0) { /* and split it again */
            madvise(page, 1, MADV_DONTDUMP);
            madvise(page, 1, MADV_DODUMP);
        }
        usleep(200);
    }
    return unused;
}

/* ---- Processes ---- */

static void await(pid_t child)
{
    int status;
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0);
    REQUIRE(status == 0 || status == SIGKILL);
}

static __attribute__((noreturn)) void end_somehow(uint64_t *random)
{
    switch (draw(random, 4)) {
    case 0:
        _exit(0);
    case 1:
        raise(SIGKILL);
        abort();
    case 2:
        count(2);
        execl("./stress", "stress", NULL);
        abort();
    default:
        exit(0);
    }
}

static void churn_threads(uint64_t *random)
{
    pthread_t workers[WORKERS];
    const uint64_t n_workers = 1 + draw(random, WORKERS);
    for (uint64_t i = 0; i < n_workers; i++)
        REQUIRE(pthread_create(&workers[i], NULL, work, (void *)draw(random, INT32_MAX)) == 0);
    for (uint64_t signals = draw(random, 20); signals > 0; signals--) {
        pthread_kill(workers[draw(random, n_workers)], SIGUSR1);
        usleep((useconds_t)draw(random, 50));
    }
    for (uint64_t i = 0; i < n_workers; i++)
        pthread_join(workers[i], NULL);
}

static __attribute__((noreturn)) void live(uint64_t random)
{
    pthread_t mover;
    const bool moves = draw(&random, 2);
    CALI_MARK_BEGIN("process");
    count(1);
    if (moves) {
        gather_crowd();
        REQUIRE(pthread_create(&mover, NULL, move_pages, NULL) == 0);
    }
    for (uint64_t rounds = 1 + draw(&random, 30); rounds > 0; rounds--) {
        churn_threads(&random);
        const pid_t child = draw(&random, 8) ? -1 : fork();
        if (child == 0) {
            mark_somehow(&random);
            end_somehow(&random);
        }
        mark_somehow(&random);
        if (child > 0)
            await(child);
    }
    /* Only an exit can wait for a page that is being moved. */
    if (moves && draw(&random, 2))
        exit(0);
    __atomic_store_n(&calm, true, __ATOMIC_RELAXED);
    if (moves)
        pthread_join(mover, NULL);
    end_somehow(&random);
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv)
{
    if (argc < 3) { /* after an exec, which has counted these */
        CALI_WRAP_STATEMENT("after exec", (void)0);
        return 0;
    }
    uint64_t random = strtoull(argv[1], NULL, 10);
    made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(made != MAP_FAILED);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    char byte;
    REQUIRE(write(STDOUT_FILENO, "paused\n", 7) == 7 && read(STDIN_FILENO, &byte, 1) == 1);

    const int64_t end_ms = now_ms() + strtol(argv[2], NULL, 10);
    long running = 0, processes = 0;
    do {
        const uint64_t seed = draw(&random, INT32_MAX);
        const pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0)
            live(seed);
        processes++;
        for (running++; running >= PROCESSES; running--)
            await(-1);
    } while (now_ms() < end_ms);
    for (; running > 0; running--)
        await(-1);
    printf("processes %ld\nmade %lu\n", processes, (unsigned long)*made);
    return 0;
}
