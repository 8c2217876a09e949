/* cali-bpf bench */
#include "loader/base/paths.h"
#include "loader/base/text.h"
#include "loader/model/benchmark.h"
#include "loader/symbols/binary.h"
#include "loader/tables/run_metadata.h"
#include "tools/bench/conditions.h"
#include "tools/bench/result.h"
#include "tools/cli/bench_runs.h"
#include "tools/cli/cli.h"
#include "tools/cli/fallback.h"
#include "tools/cli/launch.h"
#include "tools/session/destinations.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/output.h"
#include "tools/session/output/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_RUNS 10
#define DEFAULT_WARMUP 1

static const struct {
    const char *name;
    void (*print)(const CbBenchResult *result, const CbFormatOptions *options, FILE *out);
} formats[] = {
    {"text", cb_bench_format_text},
    {"markdown", cb_bench_format_markdown},
    {"json", cb_bench_format_json},
    {0},
};

typedef struct {
    guint n_runs, n_warmup;
    guint format; /* its place in `formats` */
    CbBenchSetup setup;
} Plan;

static const CbUsage usage = {
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command again and again, and sum up its time and that of its regions.",
    .details = "It needs neither root nor marks. The command gets no input, and a run that fails\n"
               "stops the benchmark. `cali-bpf diff` compares the files of two benchmarks.",
    .example = "cali-bpf bench -n 20 -o before.cali -- ./solver --steps 100",
    .takes_command = TRUE,
    .unlisted = {"trace", "trace-buffer"},
};

static gboolean parse_plan(int argc, char **argv, CbRecordArguments *arguments, Plan *plan,
                           GError **error)
{
    g_autofree char *runs = NULL;
    g_autofree char *warmup = NULL;
    g_autofree char *cpus = NULL;
    g_autofree char *format = NULL;
    gboolean no_regions = FALSE;
    const GOptionEntry options[] = {
        {"runs", 'n', 0, G_OPTION_ARG_FILENAME, &runs,
         "Measure this many runs (" G_STRINGIFY(DEFAULT_RUNS) ")", "N"},
        {"warmup", 0, 0, G_OPTION_ARG_FILENAME, &warmup,
         "First make this many that do not count (" G_STRINGIFY(DEFAULT_WARMUP) ")", "N"},
        {"cpus", 0, 0, G_OPTION_ARG_FILENAME, &cpus, "Pin the command to these, as in 0-3,8",
         "LIST"},
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format, "text (the default), markdown or json",
         "FORMAT"},
        {"no-regions", 0, 0, G_OPTION_ARG_NONE, &no_regions,
         "Time only the whole command, with no profiler", NULL},
        {"show-output", 0, 0, G_OPTION_ARG_NONE, &plan->setup.show_output,
         "Send the command's output to standard error", NULL},
        {0},
    };
    if (!cb_parse_record_options(&usage, options, &argc, &argv, arguments, error))
        return FALSE;
    if (argc < 2)
        return cb_fail_usage(error, "bench needs a command, as in `cali-bpf bench -- ./app`");
    if (arguments->trace || cb_config_has_reports(arguments->config))
        return cb_fail_usage(error, "bench makes no trace and no report of --config; use "
                                    "`cali-bpf run` for those");
    if (no_regions && arguments->record.every_thread)
        return cb_fail_usage(
            error, "--no-regions runs no profiler, so it takes no samples, counters or probes");
    plan->setup.words = argv + 1;
    plan->setup.arguments = no_regions ? NULL : arguments;
    plan->setup.pinned = cpus != NULL;
    plan->setup.cpus = cb_cpus_own();
    return CB_PARSE_CHOICE("--format", format, formats, &plan->format, error) &&
           cb_parse_count("--runs", runs, 1, CB_MAX_RUNS, &plan->n_runs, error) &&
           cb_parse_count("--warmup", warmup, 0, CB_MAX_RUNS, &plan->n_warmup, error) &&
           (!cpus || (cb_cpus_parse(cpus, &plan->setup.cpus, error) &&
                      cb_cpus_check(&plan->setup.cpus, error)));
}

/* With the in-process collector each run gives up root, and must still reach our files. */
static gboolean match_rights_of_runs(const CbRecordArguments *arguments, GError **error)
{
    if (!arguments || !arguments->record.in_process)
        return TRUE;
    return cb_launch_become_caller() ||
           cb_fail(error, "cannot become the user who called sudo: %s", g_strerror(errno));
}

static CbOutput *open_output(const char *pattern, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *default_name = cb_output_default_name(getpid());
    g_autofree char *path = cb_rank_file_name(
        pattern ? pattern : default_name, cb_rank_from_environment(environment), getpid(), TRUE);
    return cb_output_reserve(path, getpid(), cb_caller().uid, cb_caller().gid, error);
}

static CbProfile *begin_benchmark(const Plan *plan)
{
    CbProfile *benchmark = cb_profile_new();
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *command = cb_run_command_line(plan->setup.words);
    cb_profile_health(benchmark)->complete = cb_profile_health(benchmark)->uncounted = TRUE;
    cb_note_run_metadata(benchmark, 0, 0);
    cb_profile_set_text(benchmark, "command", command);
    cb_profile_set_text(benchmark, "mode", "bench");
    cb_profile_set_number(benchmark, "pid", (uint64_t)getpid());
    cb_profile_set_number(benchmark, "warmup", plan->n_warmup);
    if (!plan->setup.arguments)
        cb_profile_set_text(benchmark, "collector", "none");
    cb_note_machine(benchmark, "/", &plan->setup.cpus);
    cb_note_environment(benchmark, environment);
    return benchmark;
}

/* The marked program, which a script or launcher may have started; or else the command itself. */
static void note_build(CbProfile *benchmark, const char *program)
{
    const CbMeta *known = cb_profile_meta(benchmark, "executable");
    g_autofree char *found =
        known && known->text ? g_strdup(known->text) : g_find_program_in_path(program);
    g_autofree char *path = found ? cb_absolute_path(found, NULL) : NULL;
    const int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct stat status;
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    const gboolean dated = fstat(fd, &status) == 0;
    close(fd);
    const char *build_id = binary ? binary->build_id : NULL;
    const CbMeta *recorded = cb_profile_meta(benchmark, "build_id");
    if (recorded && g_strcmp0(recorded->text, build_id) != 0)
        return; /* a launcher of the marked program, or a later build of it */
    if (!known && dated)
        cb_note_executable(benchmark, path, status.st_mtime);
    cb_profile_set_text(benchmark, "build_id", build_id);
    cb_note_compiler(benchmark, path);
}

static char *name_run(const Plan *plan, guint done)
{
    return done < plan->n_warmup
               ? g_strdup_printf("warm-up run %u of %u", done + 1, plan->n_warmup)
               : g_strdup_printf("run %u of %u", done - plan->n_warmup + 1, plan->n_runs);
}

/* Only between runs, so that drawing it disturbs none. */
static void show_progress(const Plan *plan, guint done, uint64_t since_ns)
{
    g_autofree char *name = name_run(plan, done);
    const uint64_t each_ns = done ? (cb_bench_now_ns() - since_ns) / done : 0;
    g_autofree char *left = cb_format_duration(each_ns * (plan->n_warmup + plan->n_runs - done));
    fprintf(stderr, "\r\033[Kcali-bpf: %s%s%s%s", name, done ? ", about " : "", done ? left : "",
            done ? " left" : "");
}

/* Gives the runs that count, as CbRunUsage; fewer if it was interrupted. */
static GArray *make_runs(const Plan *plan, CbBenchRuns *bench, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(CbRunUsage));
    const gboolean on_terminal = isatty(STDERR_FILENO) && !plan->setup.show_output &&
                                 g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    const uint64_t since_ns = cb_bench_now_ns();
    guint done = 0;
    for (CbRunUsage measured; runs->len < plan->n_runs; done++) {
        if (on_terminal)
            show_progress(plan, done, since_ns);
        if (!cb_bench_runs_next(bench, runs->len + 1, &measured, error))
            break;
        if (done >= plan->n_warmup)
            g_array_append_val(runs, measured);
    }
    if (on_terminal)
        fputs("\r\033[K", stderr);
    if (!*error)
        return g_steal_pointer(&runs);
    if (g_error_matches(*error, CB_ERROR, CB_ERROR_NO_BPF)) /* the command is not at fault */
        return NULL;

    g_autofree char *name = name_run(plan, done);
    g_auto(GStrv) last_errors = cb_bench_runs_last_errors(bench);
    for (char **line = last_errors; *line; line++)
        cb_say("> %s", *line);
    g_prefix_error(error, "%s failed: ", name);
    return NULL;
}

static gboolean gather(CbProfile *benchmark, const Plan *plan, const CbBenchRuns *bench,
                       const GArray *runs, CbMachineState *seen, GError **error)
{
    uint64_t elapsed_ns = 0;
    *seen = (CbMachineState){.least_pace_ns = UINT64_MAX};
    for (guint i = 0; i < runs->len; i++) {
        const CbRunUsage *measured = &g_array_index(runs, CbRunUsage, i);
        g_autoptr(CbProfile) recording = cb_bench_runs_recording(bench, i + 1, error);
        if (!recording)
            return FALSE;
        CbCounters figures = {0};
        cb_counters_add(&figures, CB_RUN_ELAPSED, measured->elapsed_ns);
        cb_counters_add(&figures, CB_RUN_USER, measured->user_ns);
        cb_counters_add(&figures, CB_RUN_SYSTEM, measured->system_ns);
        cb_counters_add(&figures, CB_RUN_CONTEXT_SWITCHES, measured->context_switches);
        cb_counters_add(&figures, CB_RUN_PAGE_FAULTS, measured->page_faults);
        cb_runs_add(benchmark, i + 1, recording, &figures);
        cb_counters_clear(&figures);
        elapsed_ns += measured->elapsed_ns;
        seen->others_ns += measured->others_ns;
        seen->least_pace_ns = MIN(seen->least_pace_ns, measured->pace_ns);
        seen->most_pace_ns = MAX(seen->most_pace_ns, measured->pace_ns);
    }
    seen->capacity_ns = elapsed_ns * cb_cpus_count(&plan->setup.cpus);
    cb_profile_set_number(benchmark, "runs", runs->len);
    cb_profile_set_number(benchmark, "duration_ns", elapsed_ns);
    note_build(benchmark, plan->setup.words[0]);
    g_autofree char *note = g_strdup_printf("The benchmark was interrupted after %u of %u runs.",
                                            runs->len, plan->n_runs);
    if (runs->len < plan->n_runs)
        cb_profile_add_note(benchmark, note);
    return TRUE;
}

/* All runs have the same collector, so a fallback begins the benchmark again. */
static int run_benchmark(CbRecordArguments *arguments, const GError *no_bpf, void *data,
                         GError **error)
{
    const Plan *plan = data;
    if (!match_rights_of_runs(plan->setup.arguments, error))
        return 1;
    g_autoptr(CbOutput) output = open_output(arguments->output, error);
    g_autoptr(CbBenchRuns) bench = output ? cb_bench_runs_new(&plan->setup, error) : NULL;
    if (!bench)
        return 1;
    cb_say_fallback(no_bpf);
    g_autoptr(CbProfile) benchmark = begin_benchmark(plan);
    g_autoptr(GArray) runs = make_runs(plan, bench, error);
    const int interruption = cb_bench_runs_interruption(bench);
    if (runs && runs->len == 0) {
        cb_say("interrupted before any run was done; nothing was written");
        return CB_STATUS_SIGNALLED + interruption;
    }
    CbMachineState seen;
    if (!runs || !gather(benchmark, plan, bench, runs, &seen, error))
        return 1;
    g_autoptr(CbBenchResult) result = cb_bench_result_new(benchmark, &seen, error);
    if (!result)
        return 1;

    /* The figures are shown even if the file fails, and the file is there even if the pipe does. */
    const gboolean written = cb_output_write_profile(output, benchmark, error);
    cb_bench_runs_free(g_steal_pointer(&bench));
    const CbFormatOptions terminal = cb_describe_terminal(STDOUT_FILENO);
    formats[plan->format].print(result, &terminal, stdout);
    fflush(stdout);
    cb_say_if_renamed(output);
    if (written)
        cb_say("wrote %s; `cali-bpf diff` compares it with another", cb_output_path(output));
    return interruption ? CB_STATUS_SIGNALLED + interruption : 0;
}

int cb_cmd_bench(int argc, char **argv, GError **error)
{
    g_auto(CbRecordArguments) arguments = {0};
    Plan plan = {.n_runs = DEFAULT_RUNS, .n_warmup = DEFAULT_WARMUP};
    if (!parse_plan(argc, argv, &arguments, &plan, error) ||
        !cb_run_spare_program(plan.setup.words[0], arguments.output, error))
        return 2;
    return plan.setup.arguments ? cb_record_with_fallback(&arguments, run_benchmark, &plan, error)
                                : run_benchmark(&arguments, NULL, &plan, error);
}
