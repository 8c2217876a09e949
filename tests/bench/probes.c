#include "tests/bench/probes.h"

#include "tests/bench/recording.h"

#include <jansson.h>
#include <unistd.h>

#define FUNCTIONS 1000
#define LAPS 100

/* Gives the time that is left in the functions, which are all but empty. */
static double checked_self_ns(void)
{
    const Child reporter = child_start("'" CALI_BPF_COMMAND "' report --format json bench.cali");
    g_autofree char *text = child_finish(&reporter, 0);
    json_auto_t *report = json_loads(text, 0, NULL);
    const json_t *regions = json_object_get(report, "regions");
    double self_ns = 0;
    unlink("bench.cali");
    if (json_array_size(regions) != FUNCTIONS)
        die("%zu functions were recorded, not %d", json_array_size(regions), FUNCTIONS);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const json_t *region = json_array_get(regions, i);
        if (json_integer_value(json_object_get(region, "count")) != LAPS)
            die("a function's count is wrong:\n%.3000s", text);
        self_ns += json_number_value(json_object_get(region, "self_ns"));
    }
    return self_ns;
}

static ProbeCost measure(const Child *workload)
{
    ProbeCost round;
    g_autoptr(GTimer) timer = g_timer_new();
    const Child profiler = recording_start(workload, "--func 'tiny_*'");
    round.attach_s = g_timer_elapsed(timer, NULL);

    g_timer_start(timer);
    fprintf(workload->in, "%d\n", LAPS);
    fflush(workload->in);
    child_await(workload, "done");
    round.call_ns = g_timer_elapsed(timer, NULL) * 1e9 / (FUNCTIONS * LAPS);

    g_timer_start(timer);
    recording_stop(&profiler);
    round.detach_s = g_timer_elapsed(timer, NULL);
    round.left_ns = checked_self_ns() / (FUNCTIONS * LAPS);
    return round;
}

ProbeCost cost_of_function_probes(int rounds)
{
    double attach_s[MAX_ROUNDS], detach_s[MAX_ROUNDS], call_ns[MAX_ROUNDS], left_ns[MAX_ROUNDS];
    const Child workload = child_start("'" BENCH_FOLDER "/bench-many-functions'");
    child_await(&workload, "done");
    for (int i = 0; i < rounds; i++) {
        const ProbeCost round = measure(&workload);
        attach_s[i] = round.attach_s;
        detach_s[i] = round.detach_s;
        call_ns[i] = round.call_ns;
        left_ns[i] = round.left_ns;
    }
    g_free(child_finish(&workload, 0));
    return (ProbeCost){median(attach_s, rounds), median(detach_s, rounds), median(call_ns, rounds),
                       median(left_ns, rounds)};
}
