#include "loader/base/installed.h"
#include "loader/base/paths.h"

#include <dlfcn.h>
#include <glib.h>
#include <link.h>
#include <stdlib.h>

/* Within libcali-bpf, the executable is somebody else's, so the library's own place counts. */
static char *command_folder;

/* On loading, since the library's name may be relative to the working directory of that time. */
__attribute__((constructor)) static void find_library(void)
{
    Dl_info symbol;
    struct link_map *self;
    if (!dladdr1(&command_folder, &symbol, (void **)&self, RTLD_DL_LINKMAP) || !*self->l_name)
        return;
    g_autofree char *file = realpath(self->l_name, NULL);
    g_autofree char *folder = g_path_get_dirname(file ? file : "/");
    command_folder = cb_absolute_path(CB_LIBRARY_TO_COMMAND, folder);
}

char *cb_beside_command(const char *relative)
{
    if (command_folder)
        return cb_absolute_path(relative, command_folder);
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(command ? command : "/");
    return cb_absolute_path(relative, folder);
}

char *cb_installed_path(const char *relative)
{
    g_autofree char *beside = cb_beside_command(relative);
    return command_folder || g_file_test(beside, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&beside)
               : cb_absolute_path(relative, CB_COMMAND_FOLDER);
}
