/* Presets and the like are found from where the library is, not from its user's program. */
#include "loader/base/installed.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdlib.h>

static char *command_folder;

/* On loading, since the library's name may be relative to the working directory of that time. */
__attribute__((constructor)) static void find_home(void)
{
    Dl_info self = {0};
    dladdr(&command_folder, &self);
    g_autofree char *file = self.dli_fname ? realpath(self.dli_fname, NULL) : NULL;
    g_autofree char *folder = g_path_get_dirname(file ? file : "/");
    command_folder = g_canonicalize_filename(CB_LIBRARY_TO_COMMAND, folder);
    cb_set_command_folder(command_folder);
}
