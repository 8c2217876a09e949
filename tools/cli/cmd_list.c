/* cali-bpf list */
#include "loader/attach/inspect.h"
#include "loader/base/procfs.h"
#include "loader/base/text.h"
#include "tools/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const CbUsage usage = {
    .operands = "(FILE | -p PID | --all)",
    .summary = "Show the USDT probes in a file or a process, or the processes that have marks.",
    .details = "All the marks of a file share the few probes of provider cali.",
    .example = "cali-bpf list ./solver\nsudo cali-bpf list --all",
};

static void print_binary(const char *path, const CbBinary *binary)
{
    g_autofree char *shown = cb_text_for_terminal(path);
    if (binary->problem)
        printf("%s: marked, but %s\n", shown, binary->problem);
    else if (CALI_ABI_UNKNOWN_FEATURES(binary->features))
        printf(
            "%s: marked (format version %d), with features (%#x) that only a newer cali-bpf uses\n",
            shown, CALI_ABI_VERSION, CALI_ABI_UNKNOWN_FEATURES(binary->features));
    else if (binary->annotated)
        printf("%s: marked (format version %d)\n", shown, CALI_ABI_VERSION);
    else
        printf("%s: not marked\n", shown);

    for (guint i = 0; i < binary->probes->len; i++) {
        const CbProbe *probe = binary->probes->pdata[i];
        g_autofree char *name = g_strconcat(probe->provider, ":", probe->name, NULL);
        g_autofree char *line =
            g_strdup_printf("  %-32s 0x%08" PRIx64 "  %s", name, probe->address, probe->arguments);
        g_autofree char *safe = cb_text_for_terminal(g_strchomp(line));
        puts(safe);
    }
}

static gboolean list_file(const char *path, GError **error)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return cb_fail(error, "cannot open %s: %s", path, g_strerror(errno));
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    close(fd);
    if (!binary)
        return cb_fail(error, "%s is not a 64-bit ELF file; give a program or a shared library",
                       path);
    print_binary(path, binary);
    if (!binary->annotated)
        cb_say("%s has no cali probes; unless a library of it has, " CB_HOW_TO_ANNOTATE, path);
    return TRUE;
}

static gboolean has_marks(const GArray *files)
{
    for (guint i = 0; i < files->len; i++)
        if (g_array_index(files, CbLoadedFile, i).binary->annotated)
            return TRUE;
    return FALSE;
}

static gboolean list_process(char **values, GError **error)
{
    pid_t pid;
    g_autoptr(CbTarget) target =
        cb_parse_pid(values, &pid, error) ? cb_target_open_named(pid, error) : NULL;
    if (!target)
        return FALSE;
    g_autoptr(GArray) files = cb_inspect_files(target);
    for (guint i = 0; i < files->len; i++) {
        const CbLoadedFile *file = &g_array_index(files, CbLoadedFile, i);
        print_binary(file->code->path, file->binary);
    }
    if (!has_marks(files))
        cb_say("process %d has no cali probes; " CB_HOW_TO_ANNOTATE, target->pid);
    return TRUE;
}

static void list_all(void)
{
    g_autoptr(GArray) pids = cb_list_ids("/proc");
    guint found = 0, hidden = 0;
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(CbTarget) target = cb_target_open(g_array_index(pids, pid_t, i));
        hidden += !target && errno == EACCES;
        g_autoptr(GArray) files = target ? cb_inspect_files(target) : NULL;
        if (!files || !has_marks(files))
            continue;
        g_autofree char *command = cb_proc_command(target->tid);
        g_autofree char *shown = cb_text_for_terminal(command ? command : "?");
        if (found++ == 0)
            puts("    PID  COMMAND");
        printf("%7d  %s\n", target->pid, shown);
    }
    if (!found)
        cb_say("no running process has marks");
    if (hidden)
        cb_say("%u of the processes could not be read; run with sudo to see them", hidden);
}

int cb_cmd_list(int argc, char **argv, GError **error)
{
    g_auto(GStrv) pid = NULL;
    gboolean all = FALSE;
    const GOptionEntry options[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pid, "The files that this process runs",
         "PID"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Every process that has marks", NULL},
        {0},
    };
    if (!cb_parse_options(&usage, options, &argc, &argv, error))
        return 2;
    if (argc - 1 + (pid != NULL) + all != 1)
        return cb_fail_usage(error, "list needs exactly one of FILE, -p PID and --all");
    if (!all)
        return !(pid ? list_process(pid, error) : list_file(argv[1], error));
    list_all();
    return 0;
}
