#include "tools/cli/collector_choice.h"

#include "loader/attach/machine.h"
#include "loader/in_process.h"
#include "loader/probes/request.h"
#include "tools/cli/launch.h"
#include "usdt/collector_names.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first option that the in-process collector cannot serve, or NULL. */
static const char *needs_bpf(const CbRecordOptions *options)
{
    if (options->sampling.off_cpu)
        return "--off-cpu";
    if (options->sampling.hz || options->sampling.period)
        return "--sample";
    if (!cb_counter_list_is_empty(&options->counters))
        return "--counters";
    if (options->probes)
        return options->probes->functions->len ? "--func" : "--usdt";
    return options->every_thread ? "recording threads that have no marks" : NULL;
}

/* The one that came with this command, in its installation or in the build tree. */
static char *find_collector(GError **error)
{
    const char *given = g_getenv(COLLECTOR_VARIABLE);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(self ? self : "/");
    g_autofree char *installed = g_canonicalize_filename(BIN_TO_LIB "/" COLLECTOR_FILE, bin);
    g_autofree char *built = g_canonicalize_filename("../lib/" COLLECTOR_FILE, bin);
    g_autofree char *file =
        given && *given
            ? g_canonicalize_filename(given, NULL)
            : g_strdup(access(built, R_OK) == 0 && access(installed, R_OK) != 0 ? built
                                                                                : installed);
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

gboolean cb_choose_collector(CbRecordArguments *arguments, GError **error)
{
    CbRecordOptions *options = &arguments->record;
    g_autoptr(GError) no_bpf = NULL;
    if (!options->in_process && (arguments->demands_bpf || cb_require_features(&no_bpf)))
        return TRUE;
    const char *option = needs_bpf(options);
    if (option && no_bpf)
        return cb_fail(error, "%s needs BPF, and %s", option, no_bpf->message);
    if (option)
        return cb_fail_usage(error, "%s needs BPF, so it does not go with --collector in-process",
                             option);

    g_autofree char *collector = give_up_privilege(error) ? find_collector(error) : NULL;
    if (!collector ||
        (options->tables = cb_in_process_invite(options->invitation, collector, error)) < 0)
        return FALSE;
    options->in_process = TRUE;
    if (no_bpf)
        cb_say("%.*s, so the in-process collector records: no %swaiting times, context switches or "
               "page faults",
               (int)strcspn(no_bpf->message, ";"), no_bpf->message,
               options->cpu_times ? "" : "CPU times (but see --cpu-times), ");
    return TRUE;
}
