#include "tests/bench/machine.h"

#include "tests/bench/child.h"
#include "tests/bench/programs/timing.h"
#include "tests/bench/series.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>

#define UNIT_PAIRS 10000
#define UNIT_ROUNDS 51

static cpu_set_t allowed;

double machine_unit_ns(void)
{
    struct timespec now;
    const double start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 2 * UNIT_PAIRS; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / UNIT_PAIRS;
}

static void allow(GPid thread, const cpu_set_t *cpus)
{
    if (sched_setaffinity(thread, sizeof *cpus, cpus) != 0)
        die("cannot choose a CPU: %s", g_strerror(errno));
}

void machine_pin(GPid thread)
{
    if (CPU_COUNT(&allowed) == 0)
        sched_getaffinity(0, sizeof allowed, &allowed);
    int last = CPU_SETSIZE - 1;
    while (last > 0 && !CPU_ISSET(last, &allowed))
        last--;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(last, &one);
    allow(thread, &one);
}

void machine_unpin(void)
{
    allow(0, &allowed);
}

char *machine_describe(void)
{
    struct utsname system;
    uname(&system);
    g_autofree char *cpus = NULL;
    g_file_get_contents("/proc/cpuinfo", &cpus, NULL, NULL);
    g_auto(GStrv) model = g_regex_split_simple("model name\\s*: (.*)", cpus ? cpus : "", 0, 0);
    Series unit_ns = {0};
    for (int i = 0; i < UNIT_ROUNDS; i++)
        series_add(&unit_ns, machine_unit_ns());
    return g_strdup_printf(
        "%s, %u CPUs%s, Linux %s. The unit, two clock_gettime calls, is %.1f ns.",
        g_strv_length(model) > 1 ? model[1] : system.machine, g_get_num_processors(),
        g_regex_match_simple("\\bhypervisor\\b", cpus ? cpus : "", 0, 0) ? " (virtual)" : "",
        system.release, figure_of(&unit_ns).median);
}
