#include "tests/bench/programs/shapes.h"

#include "tests/bench/programs/regions.h"
#include "tests/bench/programs/timing.h"
#include "tests/bench/programs/work.h"
#include "tests/bench/programs/workload.h"

#include <string.h>

#define DEFINE_REGION(function, name, ...)                                                         \
    REGION void function(long size __attribute__((unused)))                                        \
    {                                                                                              \
        BEGIN(name);                                                                               \
        __VA_ARGS__;                                                                               \
        END(name);                                                                                 \
    }

DEFINE_REGION(hot_left, LEFT, )
DEFINE_REGION(hot_right, RIGHT, )
DEFINE_REGION(hot_parent, PARENT, hot_left(size), hot_right(size))

static void literal(long iterations, long size)
{
    for (long i = 0; i < iterations; i++)
        hot_parent(size);
}

static void named(long iterations, long size __attribute__((unused)))
{
    char parent[] = PARENT, left[] = LEFT, right[] = RIGHT;
    for (long i = 0; i < iterations; i++) {
        BEGIN(parent);
        BEGIN(left);
        END(left);
        BEGIN(right);
        END(right);
        END(parent);
    }
}

static void paced(long iterations, long size)
{
    const double start_ns = read_clock_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < iterations; i++) {
        hot_parent(size);
        while (read_clock_ns(CLOCK_MONOTONIC) < start_ns + (double)(i * PACED_NS))
            ;
    }
}

#define EACH_BRANCH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9)
#define DEFINE_BRANCH(n) DEFINE_REGION(hot_##n, "hot_" #n, if (size > 1) tree(size - 1))
#define CALL_BRANCH(n) hot_##n(depth);

static void tree(long depth);
EACH_BRANCH(DEFINE_BRANCH)

static void tree(long depth)
{
    EACH_BRANCH(CALL_BRANCH)
}

static void tree_1(long iterations, long size __attribute__((unused)))
{
    for (long i = 0; i < iterations; i++)
        tree(1);
}

static void tree_4(long iterations, long size __attribute__((unused)))
{
    for (long i = 0; i < iterations; i++)
        tree(4);
}

DEFINE_REGION(hot_smooth, SMOOTH, work_smooth(size))
DEFINE_REGION(hot_compare, COMPARE, work_compare(size))
DEFINE_REGION(hot_relax, RELAX, work_relax(size))
DEFINE_REGION(hot_step, STEP, hot_smooth(size), hot_compare(size), hot_relax(size))

static void solver(long iterations, long size)
{
    for (long i = 0; i < iterations; i++)
        hot_step(size);
}

DEFINE_REGION(hot_timed, TIMED, work_chain(size))

static void timed(long iterations, long size)
{
    static int laps;
    char lap[32];
    snprintf(lap, sizeof lap, LAP "%d", laps++);
    BEGIN(lap);
    for (long i = 0; i < iterations; i++)
        hot_timed(size);
    END(lap);
}

Shape *shape_named(const char *name)
{
    static const struct {
        const char *name;
        Shape *run;
    } shapes[] = {
        {"literal", literal}, {"named", named},   {"paced", paced}, {"tree-1", tree_1},
        {"tree-4", tree_4},   {"solver", solver}, {"timed", timed},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(shapes[i].name, name) == 0)
            return shapes[i].run;
    return NULL;
}
