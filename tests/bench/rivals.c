#include "tests/bench/rivals.h"
#include "tests/bench/workload.h"

#include <signal.h>

/* Both tools print, for each region, a line with its name that ends in its count. */
static void check_counts(const char *tool, const char *output, const Load *load)
{
    const char *const names[] = {PARENT, LEFT, RIGHT};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *row = g_strdup_printf("%s.* %ld *$", names[i], visits_of(load));
        if (!g_regex_match_simple(row, output, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
            die("%s did not count %ld of '%s':\n%s", tool, visits_of(load), names[i], output);
    }
}

Cost cost_with_caliper(const Load *load)
{
    const Child workload =
        start_workload("caliper", "CALI_CONFIG=runtime-report,region.count", load);
    const Cost cost = run_rounds(&workload, load->rounds);
    g_autofree char *output = child_finish(&workload, 0);
    check_counts("Caliper", output, load);
    return cost;
}

/* Less than we keep: a count and a sum for each name, not for each path. */
#define SCRIPT                                                                                     \
    "usdt:" BENCH_FOLDER "/bench-workload:cali:begin { @depth[tid]++; "                            \
    "@began[tid, @depth[tid]] = nsecs; } "                                                         \
    "usdt:" BENCH_FOLDER "/bench-workload:cali:end { $name = str(arg0); @count[$name] = count(); " \
    "@ns[arg0] = sum(nsecs - @began[tid, @depth[tid]]); @depth[tid]--; } "                         \
    "interval:ms:200 { printf(\"tracing\\n\"); }"

Cost cost_with_bpftrace(const Load *load)
{
    const Child workload = start_workload("workload", "", load);
    const Child tracer = child_start("bpftrace -B line -p %d -e '%s'", workload.pid, SCRIPT);
    child_await(&tracer, "tracing");
    const Cost cost = run_rounds(&workload, load->rounds);
    g_autofree char *output = child_finish(&tracer, SIGINT);
    g_free(child_finish(&workload, 0));
    check_counts("bpftrace", output, load);
    return cost;
}
