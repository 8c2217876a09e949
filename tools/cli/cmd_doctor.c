/* cali-bpf doctor */
#include "loader/attach/machine.h"
#include "loader/base/optional.h"
#include "loader/base/perf_events.h"
#include "loader/recorder.h"
#include "tools/cli/cli.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static const CbUsage usage = {
    .summary = "Try what cali-bpf needs of this machine, and say how to mend what is missing.",
    .details = "The exit status is 0 if recording with BPF works. `run` can do without.",
    .example = "sudo cali-bpf doctor",
};

/* The features can all be there, and the verifier still refuse our programs. */
static gboolean try_recording(GError **error)
{
    g_autoptr(GArray) nobody = g_array_new(FALSE, FALSE, sizeof(pid_t));
    const CbRecordOptions options = {.pids = nobody, .max_paths = 1, .max_threads = 1};
    g_autoptr(CbRecorder) recorder = cb_recorder_start(&options, error);
    return recorder != NULL;
}

static void print_left_out(void)
{
    const char *title = "\nThis cali-bpf was built without:\n";
    for (CbOptional feature = 0; feature < CB_N_OPTIONAL; feature++) {
        if (cb_is_built(feature, NULL))
            continue;
        printf("%s  %s: %s\n", title, cb_optional[feature].what, cb_optional[feature].why_left_out);
        title = "";
    }
}

static void print_features(void)
{
    printf("\n%-19s%-9s%s\n", "Feature", "State", "Used for");
    for (CbFeature feature = 0; feature < CB_N_FEATURES; feature++) {
        const CbFeatureReport report = cb_feature_report(feature);
        printf("%-19s%-9s%s\n", report.name,
               !report.tried     ? "unknown"
               : report.present  ? "yes"
               : report.required ? "MISSING"
                                 : "no",
               report.purpose);
        if (report.without)
            printf("%28s%s\n", "", report.without);
    }
}

static void print_offer(const char *what, const char *lack)
{
    printf("  %-53s%s%s\n", what, lack ? "no: " : "yes", lack ? lack : "");
}

static void print_offers(void)
{
    const int refusal = cb_perf_try(FALSE);
    g_autofree char *why = refusal ? cb_perf_explain_refusal(refusal) : NULL;
    CbCounterList cycles = {0};
    const gboolean has_cycles = cb_counter_list_add(&cycles, "cycles", NULL) &&
                                cb_counter_list_find_missing(&cycles, TRUE, NULL);
    puts("\nWithout BPF, `cali-bpf run` and CALI_CONFIG record from inside the program. An "
         "ordinary user gets:");
    print_offer("regions, traces, samples, I/O and resident memory", NULL);
    print_offer("CPU, blocked and run-queue time, switches and faults", why);
    print_offer("hardware counters", why          ? "the same"
                                     : has_cycles ? NULL
                                                  : "this machine has none");
    if (!refusal)
        print_offer("faults and counts within the kernel",
                    cycles.user_only ? "kernel.perf_event_paranoid is above 1" : NULL);
    fflush(stdout);
}

/* In a child, which can give up root. */
static void try_as_ordinary_user(void)
{
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        if (geteuid() != 0 || setuid(NOBODY) == 0)
            print_offers();
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

int cb_cmd_doctor(int argc, char **argv, GError **error)
{
    if (!cb_parse_options(&usage, NULL, &argc, &argv, error))
        return 2;

    struct utsname system;
    uname(&system);
    printf("Linux %s on %s\n", system.release, system.machine);
    print_left_out();
    if (cb_is_built(CB_OPTIONAL_KERNEL, NULL))
        print_features();
    try_as_ordinary_user();
    if (!try_recording(error)) {
        puts("\nThese work here, as you are: `run`, `bench`, `fprof`, `ecount` and `dcache` on a "
             "command,\nCALI_CONFIG, and all that reads recordings.\n"
             "These need BPF, and do not: `attach`, `top` and `serve` on running programs, "
             "--off-cpu,\n"
             "--func, --usdt and --counters syscalls. The exit status is 1 for that reason alone.");
        fflush(stdout);
        return 1;
    }
    puts("\nThe BPF programs load and attach: recording works here.");
    return 0;
}
