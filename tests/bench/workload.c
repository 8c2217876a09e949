/*
 * workload SHAPE ITERATIONS THREADS: empty regions, as fast as they go. The cost is CPU time, so
 * that it means the same with more threads than CPUs. The same source builds against Caliper.
 */
#include "tests/bench/workload.h"
#include "tests/bench/timing.h"

#include <caliper/cali.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 64

static void literal(long iterations)
{
    for (long i = 0; i < iterations; i++) {
        CALI_MARK_BEGIN(PARENT);
        CALI_MARK_BEGIN(LEFT);
        CALI_MARK_END(LEFT);
        CALI_MARK_BEGIN(RIGHT);
        CALI_MARK_END(RIGHT);
        CALI_MARK_END(PARENT);
    }
}

static void named(long iterations)
{
    char parent[] = PARENT, left[] = LEFT, right[] = RIGHT;
    for (long i = 0; i < iterations; i++) {
        CALI_MARK_BEGIN(parent);
        CALI_MARK_BEGIN(left);
        CALI_MARK_END(left);
        CALI_MARK_BEGIN(right);
        CALI_MARK_END(right);
        CALI_MARK_END(parent);
    }
}

static void paced(long iterations)
{
    const double start_ns = read_clock_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < iterations; i++) {
        literal(1);
        while (read_clock_ns(CLOCK_MONOTONIC) < start_ns + (double)(i * PACED_NS))
            ;
    }
}

#define BRANCH(name)                                                                               \
    CALI_MARK_BEGIN(name);                                                                         \
    if (depth > 1)                                                                                 \
        tree(depth - 1);                                                                           \
    CALI_MARK_END(name)

static void tree(int depth)
{
    BRANCH("0");
    BRANCH("1");
    BRANCH("2");
    BRANCH("3");
    BRANCH("4");
    BRANCH("5");
    BRANCH("6");
    BRANCH("7");
    BRANCH("8");
    BRANCH("9");
}

static void tree_1(long iterations)
{
    for (long i = 0; i < iterations; i++)
        tree(1);
}

static void tree_4(long iterations)
{
    for (long i = 0; i < iterations; i++)
        tree(4);
}

static const struct shape {
    const char *name;
    void (*run)(long iterations);
    double regions;
} shapes[] = {
    {"literal", literal, 3},
    {"named", named, 3},
    {"paced", paced, 3},
    {"tree-1", tree_1, TREE_WIDTH},
    {"tree-4", tree_4, TREE_4_PATHS},
    {NULL, NULL, 0},
};

static const struct shape *shape = shapes;
static long iterations, threads;
static double spent_ns[MAX_THREADS];
static pthread_barrier_t barrier;

static void run_part(double *ns)
{
    pthread_barrier_wait(&barrier);
    CALI_MARK_BEGIN(ROUND);
    const double start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    shape->run(iterations);
    *ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    CALI_MARK_END(ROUND);
    pthread_barrier_wait(&barrier);
}

static void *help(void *ns)
{
    for (;;)
        run_part(ns);
    return NULL;
}

static double run_round(void)
{
    double total_ns = 0;
    run_part(&spent_ns[0]);
    for (long i = 0; i < threads; i++)
        total_ns += spent_ns[i];
    return total_ns / (shape->regions * (double)(iterations * threads));
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    while (shape->name && strcmp(shape->name, argv[1]) != 0)
        shape++;
    iterations = strtol(argv[2], NULL, 10);
    threads = strtol(argv[3], NULL, 10);
    if (!shape->name || iterations < 1 || threads < 1 || threads > MAX_THREADS)
        return 2;

    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (long i = 1; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, help, &spent_ns[i]))
            return 1;
    }
    serve_rounds(run_round);
    return 0;
}
