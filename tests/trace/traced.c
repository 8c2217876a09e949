/* usage: traced SCENE */
#include <caliper/cali.h>
#include <caliper/cali_datatracker.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EVERY_SCOPE (CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS)

static void values(void)
{
    const cali_id_t unit = cali_create_attribute("unit", CALI_TYPE_STRING, CALI_ATTR_SKIP_EVENTS);
    const cali_variant_t metres = cali_make_variant_from_string("m");
    const cali_id_t depth = cali_create_attribute_with_metadata(
        "depth", CALI_TYPE_INT, CALI_ATTR_NESTED, 1, &unit, &metres);
    cali_set_global_int_byname("size", 8);
    cali_begin_int_byname("count", 1);
    cali_begin_int_byname("count", 2);
    cali_begin_int(depth, 10);
    cali_set_int(depth, 20);
    cali_push_snapshot(EVERY_SCOPE, 0, NULL, NULL);
    cali_end(depth);
    cali_end_byname("count");
    cali_end_byname("count");
}

static void regions(void)
{
    CALI_MARK_BEGIN("main");
    CALI_MARK_PHASE_BEGIN("solve");
    CALI_MARK_BEGIN("step");
    CALI_MARK_END("step");
    CALI_MARK_PHASE_END("solve");
    CALI_MARK_END("main");
}

static void *work(void *unused)
{
    CALI_MARK_BEGIN("work");
    CALI_MARK_END("work");
    return unused;
}

static void in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    pthread_join(thread, NULL);
}

static void threads(void)
{
    CALI_MARK_BEGIN("main");
    in_thread(work, NULL);
    in_thread(work, NULL);
    CALI_MARK_END("main");
}

static void *untrack(void *block)
{
    cali_datatracker_untrack(block);
    return NULL;
}

static void blocks(void)
{
    static double grid[6][7];
    const cali_variant_t yes = cali_make_variant_from_bool(true);
    const cali_id_t at = cali_create_attribute_with_metadata(
        "at", CALI_TYPE_ADDR, CALI_ATTR_ASVALUE, 1, &cali_class_memoryaddress_attr_id, &yes);
    const void *places[] = {&grid[5][6], &grid + 1};
    cali_datatracker_track_dimensional(grid, "grid", sizeof **grid, (const size_t[]){6, 7}, 2);
    for (int i = 0; i < 2; i++) {
        const cali_variant_t place = cali_make_variant(CALI_TYPE_ADDR, &places[i], sizeof *places);
        cali_push_snapshot(EVERY_SCOPE, 1, &at, &place);
    }
    in_thread(untrack, grid);
    cali_datatracker_untrack(grid);
}

static void heap(void)
{
    CALI_MARK_BEGIN("grow");
    void *volatile block = calloc(6, 7);
    void *volatile larger = realloc(block, 100);
    free(larger ? larger : block);
    CALI_MARK_END("grow");
}

static void machine(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    printf("cpu %d\npages %ld\n", sched_getcpu(), (1L << 30) / getpagesize());
    work(NULL);
    CALI_MARK_BEGIN("map");
    if (mmap(NULL, 1L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        CALI_MARK_END("map");
}

static void io(void)
{
    char bytes[16];
    CALI_MARK_BEGIN("load");
    FILE *file =
        fopen("/proc/self/stat", "re"); /* a sanitizer would take a plain read for itself */
    if (!file)
        return;
    setvbuf(file, NULL, _IONBF, 0);
    if (fread(bytes, sizeof bytes, 1, file) == 1)
        CALI_MARK_END("load");
    fclose(file);
}

static void write_nothing(int number)
{
    (void)number;
    // NOLINTNEXTLINE(bugprone-signal-handler, cert-sig30-c, cert-msc54-cpp): a plain system call
    (void)!pwritev2(STDOUT_FILENO, NULL, 0, -1, 0); /* which no sanitizer takes */
}

/* A mark is under way while its thread's record is busy. */
static void interrupted(void)
{
    signal(SIGUSR1, write_nothing);
    CALI_MARK_BEGIN("main");
    volatile struct cali_abi_thread *thread = cali_usdt_self;
    thread->head.busy = 1;
    raise(SIGUSR1);
    void *volatile block = malloc(1);
    thread->head.busy = 0;
    free(block);
    CALI_MARK_END("main");
}

static __attribute__((noinline)) void burn(void)
{
    CALI_MARK_BEGIN("burn");
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
        for (volatile int i = 0; i < 100000; i++)
            ;
    CALI_MARK_END("burn");
    CALI_MARK_BEGIN("nap");
    usleep(50000);
    CALI_MARK_END("nap");
}

static void iterate(void)
{
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int i = 0; i < 30000; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
}

static void steps(void)
{
    iterate();
    cali_flush(0);
    iterate();
}

static void *leave_open(void *unused)
{
    CALI_MARK_BEGIN("outer");
    CALI_MARK_BEGIN("inner");
    return unused;
}

static void mistakes(void)
{
    in_thread(leave_open, NULL);
    cali_set_int_byname("setting", 1);
    cali_begin_int_byname("attempt", 3);
    CALI_MARK_BEGIN("first");
    CALI_MARK_END("second");
    CALI_MARK_END("first");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"values", values}, {"regions", regions},        {"threads", threads},
                  {"blocks", blocks}, {"machine", machine},        {"io", io},
                  {"burn", burn},     {"mistakes", mistakes},      {"steps", steps},
                  {"heap", heap},     {"interrupted", interrupted}};
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
