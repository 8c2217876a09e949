/*
 * defects NAME defect|mended
 * A small program for each rule of advise, and its mended twin. Work is measured in the thread's
 * own CPU time, so a busy machine changes only how long it waits for a CPU.
 */
#include <caliper/cali.h>

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 4096

static bool mended;

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(1);
    }
}

static double cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return 1e3 * (double)used.tv_sec + 1e-6 * (double)used.tv_nsec;
}

#define FOR_CPU_MS(ms) for (const double until_ms_ = cpu_ms() + (ms); cpu_ms() < until_ms_;)
/* Long against the system call that reads the clock. A macro, so that samples name the caller. */
#define COMPUTE(ms)                                                                                \
    FOR_CPU_MS(ms)                                                                                 \
    for (volatile int turn_ = 0; turn_ < 30000; turn_++)

static void compute(double ms)
{
    COMPUTE(ms);
}

static void region(const char *name, double ms)
{
    CALI_MARK_BEGIN(name);
    compute(ms);
    CALI_MARK_END(name);
}

static pthread_barrier_t barrier;

static void in_threads(int n_threads, void *(*body)(void *))
{
    static pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&barrier, NULL, (unsigned)n_threads);
    for (intptr_t i = 0; i < n_threads; i++)
        must(pthread_create(&threads[i], NULL, body, (void *)i) == 0, "pthread_create");
    for (int i = 0; i < n_threads; i++)
        pthread_join(threads[i], NULL);
}

/* ---- One thread ---- */

#define STAGE(name, ms)                                                                            \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        COMPUTE(ms);                                                                               \
    }
STAGE(search, mended ? 20 : 400)
STAGE(parse, 21)
STAGE(check, 22)
STAGE(sort, 23)
STAGE(merge, 24)
STAGE(pack, 25)
STAGE(sign, 26)
STAGE(store, 27)

static void hot_functions(void)
{
    search();
    parse();
    check();
    sort();
    merge();
    pack();
    sign();
    store();
}

static void io_wait(void)
{
    FILE *server = popen("sleep 0.4; echo reply", "r");
    must(server, "popen");
    struct pollfd reply = {.fd = fileno(server), .events = POLLIN};
    while (mended && poll(&reply, 1, 0) == 0)
        region("other work", 5);
    CALI_MARK_BEGIN("fetch");
    must(poll(&reply, 1, -1) == 1, "poll");
    must(fgetc(server) == 'r', "fgetc");
    CALI_MARK_END("fetch");
    region("use", 30);
}

static void sleeping(void)
{
    for (int i = 0; i < 10; i++) {
        CALI_MARK_BEGIN("retry");
        if (!mended && i % 3 == 0)
            usleep(30000);
        else if (!mended && i % 3 == 1)
            poll(NULL, 0, 30);
        else if (!mended)
            select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 30000});
        CALI_MARK_END("retry");
        region("work", 5);
    }
}

static void page_faults(void)
{
    const size_t size = 1 << 20; /* too small for a huge page */
    char *buffer = NULL;
    CALI_MARK_BEGIN("fill");
    FOR_CPU_MS(200)
    {
        if (!buffer)
            buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        must(buffer != MAP_FAILED, "mmap");
        memset(buffer, 1, size);
        if (!mended && munmap(buffer, size) == 0)
            buffer = NULL;
    }
    CALI_MARK_END("fill");
}

static void system_time(void)
{
    struct stat status;
    CALI_MARK_BEGIN("look up");
    FOR_CPU_MS(300)
    {
        for (int i = 0; i < (mended ? 1 : 2000); i++)
            must(stat("/proc/self/../self/../self/.", &status) == 0, "stat");
        compute(0.5);
    }
    CALI_MARK_END("look up");
}

static void small_io(void)
{
    FILE *log = tmpfile();
    must(log && (mended || setvbuf(log, NULL, _IONBF, 0) == 0), "tmpfile");
    CALI_MARK_BEGIN("log");
    FOR_CPU_MS(200)
    {
        for (int i = 0; i < 20000; i++)
            fputc('.', log);
    }
    CALI_MARK_END("log");
    fclose(log);
}

static void latency_tail(void)
{
    for (int i = 0; i < 120; i++)
        region("request", mended ? 2.2 : i % 20 == 19 ? 40 : 0.2);
}

static void slowing_iterations(void)
{
    double ms = mended ? 5 : 0.1;
    CALI_MARK_LOOP_BEGIN(steps, "steps");
    for (int i = 0; i < 32; i++) {
        CALI_MARK_ITERATION_BEGIN(steps, i);
        compute(ms);
        ms *= mended ? 1 : 1.22;
        CALI_MARK_ITERATION_END(steps);
    }
    CALI_MARK_LOOP_END(steps);
}

static void tiny_regions(void)
{
    CALI_MARK_BEGIN("sum");
    for (volatile int i = 0; i < 1000000; i++) {
        if (!mended) {
            CALI_MARK_BEGIN("add");
            CALI_MARK_END("add");
        }
    }
    CALI_MARK_END("sum");
}

static void losses(void)
{
    for (int i = 0; i < 10; i++) {
        CALI_MARK_BEGIN("step");
        CALI_MARK_BEGIN("attempt");
        compute(5);
        if (mended || i % 2 == 0)
            CALI_MARK_END("attempt");
        CALI_MARK_END("step");
    }
}

static void rank_imbalance(void)
{
    const char *rank = getenv("PMI_RANK");
    region("solve", mended ? 100 : rank && strcmp(rank, "1") == 0 ? 250 : 20);
}

/* Its rival is another program, on the one CPU that both may use. */
static void cpu_wait(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    must(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    pid_t rival = 0;
    char *words[] = {"sh", "-c", "while kill -0 $PPID; do :; done", NULL};
    must(posix_spawnp(&rival, words[0], NULL, NULL, words, environ) == 0, "posix_spawnp");
    region("work", 100);
    kill(rival, SIGKILL);
    waitpid(rival, NULL, 0);
}

/* ---- Several ---- */

static void *update(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_barrier_wait(&barrier);
    CALI_MARK_BEGIN("update");
    for (int i = 0; i < 60; i++) {
        compute(mended ? 2 : 0.2);
        if (!mended) {
            pthread_mutex_lock(&lock);
            compute(1.8);
            pthread_mutex_unlock(&lock);
        }
    }
    CALI_MARK_END("update");
    return unused;
}

static void lock_contention(void)
{
    in_threads(3, update);
}

static void *share(void *unused)
{
    pthread_barrier_wait(&barrier);
    region("work", 60);
    return unused;
}

static void oversubscription(void)
{
    cpu_set_t allowed;
    must(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
    in_threads(CPU_COUNT(&allowed) * (mended ? 1 : 4), share);
}

static void *uneven_share(void *number)
{
    region("work", mended ? 150 : number ? 300 : 20);
    CALI_MARK_BEGIN("barrier");
    pthread_barrier_wait(&barrier);
    CALI_MARK_END("barrier");
    return NULL;
}

static void thread_imbalance(void)
{
    in_threads(2, uneven_share);
}

static void *prepare_and_share(void *unused)
{
    region("prepare", 150);
    return share(unused);
}

static void serial_part(void)
{
    CALI_MARK_BEGIN("main");
    if (!mended)
        region("prepare", 400);
    in_threads(2, mended ? prepare_and_share : share);
    CALI_MARK_END("main");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        {"blocked", sleeping},
        {"cpu-wait", cpu_wait},
        {"hot-functions", hot_functions},
        {"io-wait", io_wait},
        {"latency-tail", latency_tail},
        {"lock-contention", lock_contention},
        {"losses", losses},
        {"oversubscription", oversubscription},
        {"page-faults", page_faults},
        {"rank-imbalance", rank_imbalance},
        {"serial-part", serial_part},
        {"sleeping", sleeping},
        {"slowing-iterations", slowing_iterations},
        {"small-io", small_io},
        {"system-time", system_time},
        {"thread-imbalance", thread_imbalance},
        {"tiny-regions", tiny_regions},
    };
    for (size_t i = 0; argc == 3 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            mended = strcmp(argv[2], "mended") == 0;
            programs[i].run();
            return 0;
        }
    }
    fputs("usage: defects NAME defect|mended\n", stderr);
    return 2;
}
