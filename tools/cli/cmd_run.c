/* cali-bpf run */
#include "loader/attach/handshake.h"
#include "loader/attach/machine.h"
#include "loader/base/installed.h"
#include "loader/base/paths.h"
#include "loader/base/target.h"
#include "loader/probes/probes.h"
#include "tools/cli/cli.h"
#include "tools/cli/fallback.h"
#include "tools/cli/launch.h"
#include "tools/cli/recording.h"
#include "tools/recipes/measurements.h"
#include "tools/session/output/launcher.h"
#include "usdt/handshake.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- The in-process collector ---- */

char *cb_find_library(const char *name)
{
    g_autofree char *libraries = cb_beside_command(BIN_TO_LIB);
    g_autofree char *built_libraries = cb_beside_command("../lib");
    g_autofree char *installed = g_build_filename(libraries, name, NULL);
    g_autofree char *built = g_build_filename(built_libraries, name, NULL);
    return g_strdup(access(built, R_OK) == 0 && access(installed, R_OK) != 0 ? built : installed);
}

static char *find_collector(GError **error)
{
    const char *given = g_getenv(COLLECTOR_VARIABLE);
    g_autofree char *file =
        given && *given ? cb_absolute_path(given, NULL) : cb_find_library(COLLECTOR_FILE);
    if (access(file, R_OK) == 0)
        return g_steal_pointer(&file);
    cb_fail(error,
            "cannot read the in-process collector, %s: %s; install it, or set " COLLECTOR_VARIABLE
            " to its path",
            file, g_strerror(errno));
    return NULL;
}

/* The command can write to the tables that we read, so we must have no more rights than it. It
 * reaches them through /proc, which the kernel allows on the same condition. */
static gboolean give_up_privilege(GError **error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    return (cb_launch_become_caller() &&
            (getuid() == 0 || syscall(SYS_capset, &header, none) == 0) &&
            prctl(PR_SET_DUMPABLE, 1) == 0) ||
           cb_fail(error, "cannot give up privilege for the in-process collector: %s",
                   g_strerror(errno));
}

/* Capabilities are each thread's own, and a failed start with BPF may have left one behind. */
static gboolean check_threads(GError **error)
{
    g_autofree char *threads = cb_proc_field(getpid(), "Threads");
    return getuid() == 0 || !cb_has(CB_FEATURE_BPF) || g_strcmp0(threads, "1") == 0 ||
           cb_fail(error, "cannot turn from BPF to the in-process collector; ask for that with "
                          "--collector in-process");
}

/* Call this before the command's process is made. */
static gboolean prepare_collector(CbRecordOptions *options, const GError *no_bpf, GError **error)
{
    if (no_bpf && !check_threads(error))
        return FALSE;
    g_autofree char *collector = give_up_privilege(error) ? find_collector(error) : NULL;
    if (!collector || (options->tables = cb_handshake_share_tables(options->handshake_name,
                                                                   collector, error)) < 0)
        return FALSE;
    if (options->every_thread &&
        !(cb_preload_adapters(0, error) && g_setenv(EVERY_PROGRAM_VARIABLE, "1", TRUE)))
        return FALSE;
    options->is_rank = cb_rank_is_one_of_several(cb_rank_from_environment(environ));
    cb_say_fallback(no_bpf);
    return TRUE;
}

/* ---- Running ---- */

char *cb_run_command_line(char **words)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    for (; *words; words++)
        g_string_append_len(packed, *words, (gssize)strlen(*words) + 1);
    return cb_command_line(packed->str, packed->len);
}

gboolean cb_run_spare_program(const char *program, const char *output, GError **error)
{
    g_autofree char *path = output ? g_find_program_in_path(program) : NULL;
    struct stat one, other;
    return !path || stat(path, &one) != 0 || stat(output, &other) != 0 ||
           one.st_dev != other.st_dev || one.st_ino != other.st_ino ||
           cb_fail_usage(error, "%s is the program itself; give -o another file", output);
}

/* After the adapters' names, which are in the variable already. */
static void pass_on_wishes(const CbConfig *config)
{
    g_auto(GStrv) wishes = cb_config_adapter_wishes(config);
    for (char **words = wishes; *words; words++) {
        g_autofree char *all = g_strjoin(",", g_getenv(ADAPTERS_VARIABLE), *words, NULL);
        g_setenv(ADAPTERS_VARIABLE, all, TRUE);
    }
}

static int record(CbRecordArguments *arguments, const GError *no_bpf, void *data, GError **error)
{
    char **words = data;
    g_auto(CbLaunch) launch = {0};
    g_autofree char *handshake_name = cb_handshake_name();
    arguments->record.handshake_name = handshake_name;
    if ((arguments->adapters && !cb_preload_adapters(arguments->adapters, error)) ||
        (arguments->record.in_process && !prepare_collector(&arguments->record, no_bpf, error)))
        return 1;
    if (arguments->config)
        pass_on_wishes(arguments->config);
    g_autofree char *command = cb_run_command_line(words);
    if (arguments->record.probes)
        cb_probes_set_gate();
    if (!cb_launch_prepare(&launch, words, handshake_name, arguments->record.in_process, error))
        return 1;
    arguments->record.command = command;
    g_clear_pointer(&arguments->record.pids, g_array_unref);
    arguments->record.pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(arguments->record.pids, launch.pid);

    g_autoptr(CbRecording) recording = cb_recording_start(arguments, launch.pid, error);
    const int stopped = recording ? cb_signals_check_start() : 1;
    if (stopped) {
        cb_launch_cancel(&launch);
        return stopped;
    }
    g_autoptr(CbFamily) family = cb_family_new(&launch, !arguments->record.no_children);
    g_autoptr(GError) cannot_run = NULL;
    const int failure = cb_launch_go(&launch, words[0], &cannot_run);
    if (cannot_run) {
        cb_say("%s", cannot_run->message);
        return failure;
    }
    cb_recording_complete(recording, 0, family, error);
    return cb_launch_wait(&launch);
}

int cb_run_command(CbRecordArguments *arguments, char **words, GError **error)
{
    cb_signals_hold();
    return cb_run_spare_program(words[0], arguments->output, error)
               ? cb_record_with_fallback(arguments, record, words, error)
               : 1;
}

static const CbUsage usage = {
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command and record its marked regions, from its very first mark.",
    .details = "Where BPF is not to be had, a collector inside the command records it.\n"
               "Under sudo the command runs as the user who called sudo.\n"
               "The exit status is the command's.",
    .example = "cali-bpf run -o solver.cali -- ./solver --steps 100",
    .takes_command = TRUE,
};

int cb_cmd_run(int argc, char **argv, GError **error)
{
    g_auto(CbRecordArguments) arguments = {0};
    if (!cb_parse_record_options(&usage, NULL, &argc, &argv, &arguments, error))
        return 2;
    if (argc < 2)
        return cb_fail_usage(error, "run needs a command, as in `cali-bpf run -- ./app`");
    return cb_run_command(&arguments, argv + 1, error);
}
