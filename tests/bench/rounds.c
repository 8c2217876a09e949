#include "tests/bench/rounds.h"

#include <stdlib.h>

Child start_workload(const char *program, const char *environment, const Load *load)
{
    const Child child = child_start("env %s '" BENCH_FOLDER "/bench-%s' %s %ld %d", environment,
                                    program, load->shape, load->iterations, load->threads);
    child_await(&child, "ready");
    return child;
}

Cost run_rounds(const Child *child, int rounds)
{
    double ns[MAX_ROUNDS], units[MAX_ROUNDS];
    for (int i = 0; i < rounds; i++) {
        fputc('\n', child->in);
        fflush(child->in);
        g_autofree char *line = child_expect(child, "");
        char *rest = NULL;
        ns[i] = strtod(line, &rest);
        const double unit_ns = strtod(rest, NULL);
        if (unit_ns <= 0)
            die("%s said: %s", child->command, line);
        units[i] = ns[i] / unit_ns;
    }
    return (Cost){median(ns, rounds), median(units, rounds)};
}

long visits_of(const Load *load)
{
    return load->iterations * load->threads * load->rounds;
}

static int compare(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double median(double *values, int count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}
