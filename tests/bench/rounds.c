#include "tests/bench/rounds.h"

#include "tests/bench/series.h"

#include <string.h>

GPid await_ready(const Child *child)
{
    g_autofree char *line = child_expect(child, "ready ");
    return (GPid)strtol(line + strlen("ready "), NULL, 10);
}

Timing run_round(const Child *child, long size)
{
    fprintf(child->in, "%ld\n", size);
    fflush(child->in);
    g_autofree char *line = child_expect(child, "");
    char *second, *end;
    const double ns = strtod(line, &second), waited_ns = strtod(second, &end);
    if (end == second)
        die("%s said: %s", child->command, line);
    return (Timing){ns, waited_ns};
}

double median_round_ns(const Child *child, long size, int rounds)
{
    Series ns = {0};
    for (int i = 0; i < rounds; i++)
        series_add(&ns, run_round(child, size).ns);
    return figure_of(&ns).median;
}
