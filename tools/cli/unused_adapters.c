#include "tools/cli/unused_adapters.h"

#include "loader/base/target.h"
#include "loader/symbols/symbols.h"
#include "tools/analysis/teams.h"
#include "tools/analysis/warnings.h"

#include <string.h>
#include <unistd.h>

/* A launcher's options come before the program. */
#define MAX_WORDS 32

typedef struct {
    gboolean mpi, openmp;
} Runtimes;

static void add_imports(const char *program, Runtimes *used)
{
    static const char *const mpi[] = {
        "MPI_Init",         "MPI_Init_thread", "MPI_Comm_rank",        "mpi_init_",
        "mpi_init_thread_", "mpi_init_f08_",   "mpi_init_thread_f08_", NULL};
    static const char *const openmp[] = {"GOMP_parallel", "GOMP_loop_end_nowait",
                                         "GOMP_sections_end_nowait", "__kmpc_fork_call", NULL};
    g_autofree char *path = g_find_program_in_path(program);
    const int fd = path ? cb_open_regular(path, 0) : -1;
    if (fd < 0)
        return;
    Elf *elf = cb_elf_open(fd);
    used->mpi |= elf && cb_elf_imports(elf, mpi);
    used->openmp |= elf && cb_elf_imports(elf, openmp);
    elf_end(elf);
    close(fd);
}

/* A program with no marks is known only by its command. */
static Runtimes find_runtimes(const CbProfile *profile)
{
    const char *executable = cb_profile_text(profile, "executable");
    const char *command = cb_profile_text(profile, "command");
    Runtimes used = {0};
    g_auto(GStrv) words = NULL;
    if (executable)
        add_imports(executable, &used);
    else if (command && g_shell_parse_argv(command, NULL, &words, NULL))
        for (int i = 0; words[i] && i < MAX_WORDS; i++)
            add_imports(words[i], &used);
    return used;
}

void cb_note_unused_adapters(CbProfile *profile)
{
    const char *with = cb_profile_text(profile, "with");
    Runtimes unused = find_runtimes(profile);
    unused.mpi &= !with || !strstr(with, "mpi");
    unused.openmp &= !with || !strstr(with, "openmp");
    /* An attach finds its adapters loaded. */
    unused.mpi &= !cb_profile_has_path(profile, cb_path_is_mpi);
    unused.openmp &= !cb_profile_has_path(profile, cb_path_is_openmp_parallel);
    if (unused.mpi || unused.openmp)
        cb_profile_set_text(profile, CB_META_UNUSED_ADAPTERS,
                            !unused.openmp ? "mpi"
                            : unused.mpi   ? "mpi,openmp"
                                           : "openmp");
}
