/*
 * What a benchmark found, how far to trust it, and its formats.
 *
 * `cali-bpf bench` runs a command several times, and keeps all the runs in one profile
 * (loader/model/benchmark.h). Here that profile is read as one side of a comparison
 * (tools/diff/side.h), which gives each region a time for each run, and those are summarised. So a
 * benchmark's numbers and those of `diff` on its file cannot disagree.
 *
 * The rest of the folder looks for reasons to distrust the result. conditions.h notes the machine's
 * settings, such as the governor and turbo. cpus.h pins the command, and measures around each run
 * how much other work its CPUs did and how fast they were. What they find becomes warnings, which
 * are saved in the file as notes.
 */
#pragma once

#include "tools/diff/side.h"
#include "tools/diff/statistics.h"
#include "tools/report/format.h"

/* What was seen of the machine around the runs. */
typedef struct {
    uint64_t capacity_ns; /* the elapsed time, times the CPUs that the command could use */
    int64_t others_ns;    /* how much of that went to other work; by ticks, so it may be below 0 */
    uint64_t least_pace_ns, most_pace_ns; /* of cb_cpu_pace_ns */
} CbMachineState;

typedef struct {
    const CbPath *path;   /* NULL for the command */
    const double *values; /* its time in each run: elapsed for the command, otherwise inclusive */
    CbSummary time;
    double calls; /* the mean of a run; NAN for the command */
} CbBenchLine;

typedef struct {
    CbSide *side;
    GArray *lines;  /* CbBenchLine: the command, then the regions, each before its children */
    GStrv warnings; /* safe for a terminal */
} CbBenchResult;

/* Also adds its warnings to the benchmark's notes, so that they stay with the file. */
CbBenchResult *cb_bench_result_new(CbProfile *benchmark, const CbMachineState *machine,
                                   GError **error);
void cb_bench_result_free(CbBenchResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBenchResult, cb_bench_result_free)

/* Of one of the command's figures, such as "user_ns"; NAN if it was not measured. */
double cb_bench_mean(const CbBenchResult *result, const char *measure);

/* Each writes to a stream, which the caller checks for errors. */
void cb_bench_format_text(const CbBenchResult *result, const CbFormatOptions *options, FILE *out);
void cb_bench_format_markdown(const CbBenchResult *result, const CbFormatOptions *options,
                              FILE *out);
void cb_bench_format_json(const CbBenchResult *result, const CbFormatOptions *options, FILE *out);
