#include "tools/bench/cpus.h"

#include "loader/base/error.h"
#include "loader/model/value.h"

#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define PACE_STEPS 50000
#define PACE_TRIES 20 /* the quickest was not interrupted */
#define RESOLUTION_STEPS 100

CbCpus cb_cpus_own(void)
{
    CbCpus cpus = {0};
    sched_getaffinity(0, sizeof cpus, cpus.bits);
    return cpus;
}

gboolean cb_cpus_take(const CbCpus *cpus)
{
    return sched_setaffinity(0, sizeof *cpus, cpus->bits) == 0;
}

void cb_cpus_leave(const CbCpus *cpus)
{
    CbCpus rest = cb_cpus_own();
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++)
        if (cb_cpus_have(cpus, cpu))
            CPU_CLR_S(cpu, sizeof rest, rest.bits);
    cb_cpus_take(&rest);
}

gboolean cb_cpus_parse(const char *list, CbCpus *cpus, GError **error)
{
    *cpus = (CbCpus){0};
    for (const char *at = list;; at++) {
        uint64_t first = 0;
        at = cb_scan_uint(at, &first);
        uint64_t last = first;
        if (at && *at == '-')
            at = cb_scan_uint(at + 1, &last);
        if (!at || (*at && *at != ',') || last < first || last >= CB_MAX_CPUS)
            return cb_fail_usage(error, "--cpus takes numbers below %d, as in 2 or 0-3,8, not '%s'",
                                 CB_MAX_CPUS, list);
        for (size_t cpu = first; cpu <= last; cpu++)
            CPU_SET_S(cpu, sizeof *cpus, cpus->bits);
        if (!*at)
            return TRUE;
    }
}

/* By trying: isolated CPUs are not among our own, yet may be asked for. */
gboolean cb_cpus_check(const CbCpus *cpus, GError **error)
{
    const CbCpus own = cb_cpus_own();
    const CbCpus given = cb_cpus_take(cpus) ? cb_cpus_own() : (CbCpus){0};
    cb_cpus_take(&own);
    g_autofree char *usual = cb_cpus_to_text(&own);
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++)
        if (cb_cpus_have(cpus, cpu) && !cb_cpus_have(&given, cpu))
            return cb_fail(error,
                           "--cpus: CPU %zu is absent, offline or outside this cpuset; this "
                           "process runs on %s",
                           cpu, usual);
    return TRUE;
}

char *cb_cpus_to_text(const CbCpus *cpus)
{
    GString *text = g_string_new(NULL);
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++) {
        if (!cb_cpus_have(cpus, cpu))
            continue;
        if (cpu == 0 || !cb_cpus_have(cpus, cpu - 1))
            g_string_append_printf(text, "%s%zu", text->len ? "," : "", cpu);
        else if (!cb_cpus_have(cpus, cpu + 1))
            g_string_append_printf(text, "-%zu", cpu);
    }
    return g_string_free(text, FALSE);
}

guint cb_cpus_count(const CbCpus *cpus)
{
    return (guint)CPU_COUNT_S(sizeof *cpus, cpus->bits);
}

uint64_t cb_cpus_busy_ns(const CbCpus *cpus, const char *stat)
{
    enum {
        IDLE = 3,
        IO_WAIT,
        STOLEN = 7
    }; /* the guests' time that follows is in the first two */
    g_auto(GStrv) lines = g_strsplit(stat, "\n", -1);
    uint64_t busy_ticks = 0;
    for (char **line = lines; *line; line++) {
        uint64_t cpu = 0, ticks = 0;
        const char *at = g_str_has_prefix(*line, "cpu") ? cb_scan_uint(*line + 3, &cpu) : NULL;
        if (!at || !cb_cpus_have(cpus, cpu))
            continue;
        for (int field = 0; field <= STOLEN && *at && (at = cb_scan_uint(at + 1, &ticks)); field++)
            busy_ticks += field == IDLE || field == IO_WAIT ? 0 : ticks;
    }
    return busy_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t cb_bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t cb_cpu_pace_ns(void)
{
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; i < PACE_TRIES; i++) {
        const uint64_t start_ns = cb_bench_now_ns();
        uint64_t value = start_ns;
        for (int step = 0; step < PACE_STEPS; step++) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
        const uint64_t taken_ns = cb_bench_now_ns() - start_ns;
        least_ns = MIN(least_ns, taken_ns);
    }
    return least_ns;
}

uint64_t cb_bench_resolution_ns(void)
{
    uint64_t least_ns = UINT64_MAX, last_ns = cb_bench_now_ns();
    for (int steps = 0; steps < RESOLUTION_STEPS;) {
        const uint64_t now_ns = cb_bench_now_ns();
        if (now_ns != last_ns) {
            least_ns = MIN(least_ns, now_ns - last_ns);
            steps++;
        }
        last_ns = now_ns;
    }
    return least_ns;
}
