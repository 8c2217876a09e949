/* cali-bpf env */
#include "loader/base/paths.h"
#include "tools/cli/cli.h"
#include "usdt/handshake.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define SEPARATORS ": " /* of LD_PRELOAD, which has no way to quote them */

/* Ours goes last: it wraps nothing, and a sanitizer's library must be the first. */
static char *extend_preload(const char *file)
{
    const char *present = g_getenv("LD_PRELOAD");
    g_auto(GStrv) others = g_strsplit_set(present ? present : "", SEPARATORS, -1);
    GString *list = g_string_new(NULL);
    for (char **other = others; *other; other++)
        if (**other && !g_str_has_suffix(*other, ADAPTERS_FILE))
            g_string_append_printf(list, "%s:", *other);
    return g_string_free(g_string_append(list, file), FALSE);
}

/* Adapters belong with the collector, if that is named and has them. */
static char *find_adapters(void)
{
    const char *collector = g_getenv(COLLECTOR_VARIABLE);
    g_autofree char *folder = collector && *collector ? g_path_get_dirname(collector) : NULL;
    g_autofree char *path = folder ? g_build_filename(folder, ADAPTERS_FILE, NULL) : NULL;
    return path && access(path, R_OK) == 0 ? cb_absolute_path(path, NULL)
                                           : cb_find_library(ADAPTERS_FILE);
}

gboolean cb_preload_adapters(CbAdapters adapters, GError **error)
{
    g_autofree char *file = find_adapters();
    if (access(file, R_OK) != 0)
        return cb_fail(error, "cannot read %s: %s; install it", file, g_strerror(errno));
    if (strpbrk(file, SEPARATORS))
        return cb_fail(error,
                       "LD_PRELOAD cannot name %s; install cali-bpf where the path has no "
                       "blank or colon",
                       file);
    cb_adapters_parse((char *[]){(char *)g_getenv(ADAPTERS_VARIABLE), NULL}, &adapters, NULL);
    g_autofree char *preload = extend_preload(file);
    g_autofree char *names = cb_adapters_list(adapters);
    g_setenv("LD_PRELOAD", preload, TRUE);
    g_setenv(ADAPTERS_VARIABLE, names, TRUE);
    return TRUE;
}

/* Quotes only where it must, since `env $(...)` would take them literally. */
static void print_variable(const char *name)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./:,+@%=-";
    const char *value = g_getenv(name);
    g_autofree char *word = value[strspn(value, plain)] ? g_shell_quote(value) : g_strdup(value);
    printf("%s=%s\n", name, word);
}

static const CbUsage usage = {
    .summary = "Print the variables that load adapters into a program. They stay dormant until\n"
               "`cali-bpf attach`, `cali-bpf top` or CALI_CONFIG records it.",
    .example = "mpirun env $(cali-bpf env --with mpi) ./solver\n"
               "export $(cali-bpf env --with all)",
};

int cb_cmd_env(int argc, char **argv, GError **error)
{
    g_auto(GStrv) with = NULL;
    const GOptionEntry options[] = {
        {"with", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &with,
         cb_adapters_help(": the adapters to load"), "LIST"},
        {0},
    };
    CbAdapters adapters = 0;
    if (!cb_parse_options(&usage, options, &argc, &argv, error) ||
        !cb_adapters_parse(with, &adapters, error))
        return 2;
    if (!adapters)
        return cb_fail_usage(error, "env needs --with, as in `cali-bpf env --with mpi`");
    if (!cb_preload_adapters(adapters, error))
        return 1;
    print_variable("LD_PRELOAD");
    print_variable(ADAPTERS_VARIABLE);
    return 0;
}
