#include "tools/cli/unused_adapters.h"

#include "loader/base/target.h"
#include "loader/base/text.h"
#include "loader/symbols/symbols.h"
#include "tools/analysis/teams.h"
#include "tools/analysis/warnings.h"

#include <string.h>
#include <unistd.h>

/* A launcher's options come before the program. */
#define MAX_WORDS 32

#define MAX_LIBRARIES 256
#define SYSTEM_FOLDERS "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib"

typedef struct {
    gboolean mpi, openmp;
} Runtimes;

/* The files that the program needs, in the order in which the dynamic linker finds them. */
typedef struct {
    GPtrArray *paths;
    GHashTable *names;
    GString *inherited; /* the folders of DT_RPATH */
} Closure;

/* The texts of the dynamic section that have this tag. */
static GPtrArray *dynamic_texts(Elf *elf, int64_t tag)
{
    GPtrArray *texts = g_ptr_array_new();
    Elf_Scn *section = cb_elf_section(elf, ".dynamic");
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        char *text = entry.d_tag == tag ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (text)
            g_ptr_array_add(texts, text);
    }
    return texts;
}

static void append_folders(GString *folders, Elf *elf, int64_t tag, const char *path)
{
    g_autoptr(GPtrArray) lists = dynamic_texts(elf, tag);
    g_autofree char *origin = g_path_get_dirname(path);
    for (guint i = 0; i < lists->len; i++)
        g_string_append_printf(folders, ":%s", (const char *)lists->pdata[i]);
    cb_text_replace(folders, "${ORIGIN}", origin);
    cb_text_replace(folders, "$ORIGIN", origin);
}

/* Gives whether one of them, by its name, may be a runtime. */
static gboolean add_needed(Closure *closure, Elf *elf, const char *path)
{
    append_folders(closure->inherited, elf, DT_RPATH, path);
    g_autoptr(GString) list = g_string_new(closure->inherited->str);
    g_string_append_printf(list, ":%s",
                           g_getenv("LD_LIBRARY_PATH") ? g_getenv("LD_LIBRARY_PATH") : "");
    append_folders(list, elf, DT_RUNPATH, path);
    g_auto(GStrv) folders = g_strsplit(g_string_append(list, ":" SYSTEM_FOLDERS)->str, ":", 0);
    g_autoptr(GPtrArray) needed = dynamic_texts(elf, DT_NEEDED);
    gboolean has_runtime = FALSE;
    for (guint i = 0; i < needed->len; i++) {
        const char *name = needed->pdata[i];
        has_runtime |= strstr(name, "mpi") || strstr(name, "omp");
        if (!g_hash_table_add(closure->names, g_strdup(name)))
            continue;
        for (char **folder = folders; *folder; folder++) {
            g_autofree char *file = g_build_filename(*name == '/' ? "" : *folder, name, NULL);
            if (**folder && access(file, R_OK) == 0) {
                g_ptr_array_add(closure->paths, g_steal_pointer(&file));
                break;
            }
        }
    }
    return has_runtime;
}

static void add_imports(const char *program, gboolean with_libraries, Runtimes *used)
{
    static const char *const mpi[] = {
        "MPI_Init",         "MPI_Init_thread", "MPI_Comm_rank",        "mpi_init_",
        "mpi_init_thread_", "mpi_init_f08_",   "mpi_init_thread_f08_", NULL};
    static const char *const openmp[] = {"GOMP_parallel", "GOMP_loop_end_nowait",
                                         "GOMP_sections_end_nowait", "__kmpc_fork_call", NULL};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) inherited = g_string_new(NULL);
    g_ptr_array_add(paths, g_find_program_in_path(program));
    for (guint i = 0; i < MIN(paths->len, MAX_LIBRARIES) && !(used->mpi && used->openmp); i++) {
        const char *path = paths->pdata[i];
        const int fd = path ? cb_open_regular(path, 0) : -1;
        if (fd < 0)
            continue;
        Elf *elf = cb_elf_open(fd);
        const gboolean has_runtime =
            elf && with_libraries && add_needed(&(Closure){paths, names, inherited}, elf, path);
        if (has_runtime || (elf && i == 0)) {
            used->mpi |= cb_elf_imports(elf, mpi);
            used->openmp |= cb_elf_imports(elf, openmp);
        }
        elf_end(elf);
        close(fd);
    }
}

/* A program with no marks is known only by its command. */
static Runtimes find_runtimes(const CbProfile *profile)
{
    const char *executable = cb_profile_text(profile, "executable");
    const char *command = cb_profile_text(profile, "command");
    /* If every rank searched again, a large job's file system would feel it. */
    const gboolean with_libraries = cb_profile_number(profile, "rank") == 0;
    Runtimes used = {0};
    g_auto(GStrv) words = NULL;
    if (executable)
        add_imports(executable, with_libraries, &used);
    else if (command && g_shell_parse_argv(command, NULL, &words, NULL))
        for (int i = 0; words[i] && i < MAX_WORDS; i++)
            add_imports(words[i], with_libraries, &used);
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
