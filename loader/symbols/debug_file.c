#include "loader/symbols/debug_file.h"

#include "loader/base/linux_abi.h"
#include "loader/base/paths.h"
#include "loader/base/target.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

typedef struct {
    const guchar *build_id;
    ssize_t length; /* not above 0: go by the checksum */
    GElf_Word checksum;
} Wanted;

static GElf_Word checksum_of(int fd)
{
    guchar bytes[65536];
    uLong sum = 0;
    for (ssize_t n; (n = read(fd, bytes, sizeof bytes)) > 0;)
        sum = crc32(sum, bytes, (uInt)n);
    return (GElf_Word)sum;
}

static gboolean is_wanted(int fd, const Wanted *wanted)
{
    Elf *elf = cb_elf_open(fd);
    const void *build_id = NULL;
    const gboolean same =
        elf_kind(elf) == ELF_K_ELF &&
        (wanted->length > 0 ? dwelf_elf_gnu_build_id(elf, &build_id) == wanted->length &&
                                  memcmp(build_id, wanted->build_id, wanted->length) == 0
                            : checksum_of(fd) == wanted->checksum) &&
        /* A link may bear the name of the stripped file itself. */
        (cb_elf_section(elf, ".symtab") || cb_elf_section(elf, ".debug_info") ||
         cb_elf_section(elf, ".debug_str"));
    elf_end(elf);
    return same;
}

/* A container's symbolic links lead to its own files. */
static int open_below(int root, const char *path)
{
    if (root < 0)
        return cb_open_regular(path, 0);
    const CbOpenHow how = {.flags = O_PATH | O_CLOEXEC, .resolve = CB_RESOLVE_IN_ROOT};
    const int handle = (int)syscall(CB_SYS_OPENAT2, root, path, &how, sizeof how);
    if (handle < 0)
        return -1;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
    const int fd = cb_open_regular(link, 0);
    close(handle);
    return fd;
}

static int open_first(const GPtrArray *paths, const CbFileOrigin *origin, const Wanted *wanted)
{
    for (guint i = 0; i < paths->len * (origin->root < 0 ? 1 : 2); i++) {
        const int fd = i < paths->len ? open_below(origin->root, paths->pdata[i])
                                      : open_below(-1, paths->pdata[i - paths->len]);
        if (fd >= 0 && is_wanted(fd, wanted))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

static GPtrArray *paths_by_build_id(const Wanted *wanted)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (wanted->length > 0) {
        GString *path = g_string_new(DEBUG_DIRECTORY "/.build-id/");
        for (ssize_t i = 0; i < wanted->length; i++)
            g_string_append_printf(path, "%02x%s", wanted->build_id[i], i ? "" : "/");
        g_ptr_array_add(paths, g_string_free(g_string_append(path, ".debug"), FALSE));
    }
    return paths;
}

int cb_debug_file_open(Elf *elf, const CbFileOrigin *origin)
{
    Wanted wanted = {0};
    wanted.length = dwelf_elf_gnu_build_id(elf, (const void **)&wanted.build_id);
    const char *link = dwelf_elf_gnu_debuglink(elf, &wanted.checksum);
    g_autoptr(GPtrArray) paths = paths_by_build_id(&wanted);
    g_autofree char *directory = g_path_get_dirname(origin->path);
    if (link) {
        g_ptr_array_add(paths, g_build_filename(directory, ".debug", link, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
        g_ptr_array_add(paths, g_build_filename(directory, link, NULL));
    }
    return open_first(paths, origin, &wanted);
}

int cb_debug_supplement_open(Dwarf *dwarf, const CbFileOrigin *origin)
{
    Wanted wanted = {0};
    const char *link = NULL;
    wanted.length = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, (const void **)&wanted.build_id);
    if (wanted.length <= 0)
        return -1;
    g_autoptr(GPtrArray) paths = paths_by_build_id(&wanted);
    g_autofree char *directory = g_path_get_dirname(origin->path);
    g_ptr_array_add(paths, cb_absolute_path(link, directory));
    return open_first(paths, origin, &wanted);
}
