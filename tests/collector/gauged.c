/* Does known amounts of what recipes read at each mark. Its argument says which. */
#include <caliper/cali.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define BLOCKS 20000

static void *volatile kept[THREADS][BLOCKS];

static void need(int condition)
{
    if (!condition)
        abort();
}

static void *churn(void *blocks)
{
    CALI_MARK_BEGIN("churn");
    for (int i = 0; i < BLOCKS; i++)
        ((void *volatile *)blocks)[i] = malloc(10);
    CALI_MARK_END("churn");
    return NULL;
}

static void allocate(void)
{
    void *volatile outside = malloc(1000000);
    CALI_MARK_BEGIN("grow");
    void *volatile block = calloc(100, 10);
    block = realloc(block, 3000);
    void *aligned = NULL;
    need(posix_memalign(&aligned, 64, 500) == 0);
    free(*(void *volatile *)&aligned);
    CALI_MARK_END("grow");
    CALI_WRAP_STATEMENT("hold", free(outside));
    free(block);

    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++)
        need(pthread_create(&threads[t], NULL, churn, (void *)kept[t]) == 0);
    const pid_t child = fork(); /* while they hold the table's locks */
    if (child == 0) {
        for (int i = 0; i < BLOCKS; i++)
            free(kept[0][i]);
        _exit(0);
    }
    int status = -1;
    need(waitpid(child, &status, 0) == child && status == 0);
    for (int t = 0; t < THREADS; t++)
        pthread_join(threads[t], NULL);
    errno = EDOM;
    for (int i = 0; i < THREADS * BLOCKS; i++)
        free(kept[i % THREADS][i / THREADS]);
    CALI_WRAP_STATEMENT("empty", need(errno == EDOM));
}

/* Of pool.c. */
__attribute__((weak)) void *new_object(size_t size) __asm__("_Znwm");
__attribute__((weak)) void *new_array(size_t size) __asm__("_Znam");
__attribute__((weak)) void delete_object(void *block) __asm__("_ZdlPv");

static void use_operators(void)
{
    CALI_MARK_BEGIN("new");
    delete_object(new_object(300));
    free(new_array(200));
    CALI_MARK_END("new");
}

static void call_the_profiler(void)
{
    const cali_id_t channel = cali_create_channel("idle", 0, NULL);
    CALI_MARK_BEGIN("ask");
    need(cali_channel_is_active(channel));
    cali_channel_push_snapshot(channel, CALI_SCOPE_THREAD, 0, NULL, NULL);
    kept[0][0] = malloc(7);
    CALI_MARK_END("ask");
}

static void map(void)
{
    const size_t size = (size_t)10000 * (size_t)getpagesize();
    CALI_WRAP_STATEMENT("before", (void)0);
    CALI_MARK_BEGIN("mapped");
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CALI_MARK_END("mapped");
    munmap(memory, size);
}

static void set_values(void)
{
    const cali_id_t size = cali_create_attribute(
        "size", CALI_TYPE_INT, CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE | CALI_ATTR_SKIP_EVENTS);
    for (int i = 1; i <= 2; i++) {
        cali_set_int(size, 100 * i);
        cali_set_string_byname("order", i == 1 ? "N" : "NlogN");
        CALI_WRAP_STATEMENT(i == 1 ? "small" : "large", (void)0);
    }
}

static void push_snapshots(void)
{
    CALI_MARK_BEGIN("pushing");
    for (int i = 0; i < 3; i++)
        cali_push_snapshot(0, 0, NULL, NULL);
    CALI_MARK_END("pushing");
    CALI_WRAP_STATEMENT("quiet", (void)0);
}

static void read_and_sleep(void)
{
    static char bytes[1 << 16];
    const int fd = open("/dev/zero", O_RDONLY);
    CALI_MARK_BEGIN("load");
    need(read(fd, bytes, sizeof bytes) == sizeof bytes);
    usleep(50000);
    CALI_MARK_END("load");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {{"heap", allocate},      {"pages", map},         {"values", set_values},
                 {"io", read_and_sleep},  {"new", use_operators}, {"ask", call_the_profiler},
                 {"push", push_snapshots}};
    cali_init();
    for (size_t i = 0; argc > 1 && i < sizeof steps / sizeof *steps; i++)
        if (strcmp(argv[1], steps[i].name) == 0)
            steps[i].run();
    return 0;
}
