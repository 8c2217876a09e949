/* Another OMPT tool. It tells how many parallel regions it saw. */
#include <stdio.h>

#define PARALLEL_BEGIN 3

/* As in <omp-tools.h>, which GCC lacks. */
typedef void *look_up(const char *name);
struct start_result {
    int (*initialize)(look_up *find);
    void (*finalize)(void);
    void *data;
};

static int seen;

static void begin_parallel(void)
{
    seen++;
}

static int initialize(look_up *find)
{
    ((int (*)(int, void *))find("ompt_set_callback"))(PARALLEL_BEGIN, (void *)begin_parallel);
    return 1;
}

static void finalize(void)
{
    printf("seen %d\n", seen);
}

struct start_result *ompt_start_tool(void);
struct start_result *ompt_start_tool(void)
{
    static struct start_result result = {initialize, finalize, NULL};
    return &result;
}
