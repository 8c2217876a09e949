/* How much slower sampling makes a program. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/recording.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#define ROUNDS 15
#define SAMPLE_HZ 99
#define RECORDING "samples.cali"

/* The machine's speed drifts by more than the effect, so each round has one without on each side.
 */
static void time_sampling(const char *options, Target target)
{
    const Child cruncher = child_start("'" BENCH_FOLDER "/bench-cruncher'");
    const long steps = amount_of(200000000);
    await_ready(&cruncher);
    Series on_ns = {0}, off_ns = {0};
    double before_ns = median_round_ns(&cruncher, steps, 3);
    long samples = 0;
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        const Child profiler = recording_start(cruncher.pid, RECORDING, options);
        series_add(&on_ns, median_round_ns(&cruncher, steps, 3));
        recording_stop(&profiler);
        const long taken =
            recording_count(RECORDING, "sum(sample.count) AS count WHERE sample.count");
        const double after_ns = median_round_ns(&cruncher, steps, 3);
        series_add(&off_ns, (before_ns + after_ns) / 2);
        before_ns = after_ns;
        samples += taken;
        /* The three rounds took at least twice their median. */
        if (!quick && (double)taken < 1.8 * on_ns.at[i] * SAMPLE_HZ / 1e9)
            die("only %ld samples were taken in three rounds of %.0f ms", taken, on_ns.at[i] / 1e6);
    }
    g_free(child_finish(&cruncher, 0));
    g_autofree char *label = g_strconcat("slower: ", options, NULL);
    table_print(
        &(Row){.label = label, .unit = "%", .ours = excess_of(&on_ns, &off_ns), .target = target},
        "%ld taken", samples);
}

/* The in-process collector cannot attach, so two copies of the program take turns. */
static void time_self_sampling(const char *label, const char *environment)
{
    const Child plain = child_start("'" BENCH_FOLDER "/bench-cruncher'");
    const Child sampled = child_start("env %s '" CALI_BPF_COMMAND
                                      "' run --collector in-process --sample %d -o " RECORDING
                                      " '" BENCH_FOLDER "/bench-cruncher'",
                                      environment, SAMPLE_HZ);
    const long steps = amount_of(200000000);
    await_ready(&plain);
    await_ready(&sampled);
    Series on_ns = {0}, off_ns = {0};
    double before_ns = median_round_ns(&plain, steps, 3), total_ns = 0;
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        series_add(&on_ns, median_round_ns(&sampled, steps, 3));
        const double after_ns = median_round_ns(&plain, steps, 3);
        series_add(&off_ns, (before_ns + after_ns) / 2);
        before_ns = after_ns;
        total_ns += on_ns.at[i];
    }
    g_free(child_finish(&plain, 0));
    g_free(child_finish(&sampled, 0));
    const long taken = recording_count(RECORDING, "sum(sample.count) AS count WHERE sample.count");
    if ((double)taken < 1.8 * total_ns * SAMPLE_HZ / 1e9)
        die("only %ld samples were taken in three times %.0f ms", taken, total_ns / 1e6);
    table_print(
        &(Row){
            .label = label, .unit = "%", .ours = excess_of(&on_ns, &off_ns), .target = {UNDER, 1}},
        "%ld taken", taken);
}

void case_samples(void)
{
    time_sampling("--sample " G_STRINGIFY(SAMPLE_HZ), (Target){AT_MOST, 1});
    time_sampling("--sample " G_STRINGIFY(SAMPLE_HZ) " --unwind dwarf", (Target){NO_TARGET, 0});
    time_self_sampling("slower: the same, in-process", "");
    time_self_sampling("slower: and with no perf events", "CALI_BPF_WITHOUT=perf-events");
}
