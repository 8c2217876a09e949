#include "loader/base/installed.h"

#include <glib.h>

static const char *command_folder;

void cb_set_command_folder(const char *folder)
{
    command_folder = folder;
}

char *cb_beside_command(const char *relative)
{
    if (command_folder)
        return g_canonicalize_filename(relative, command_folder);
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(command ? command : "/");
    return g_canonicalize_filename(relative, folder);
}

char *cb_installed_path(const char *relative)
{
    g_autofree char *beside = cb_beside_command(relative);
    return command_folder || g_file_test(beside, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&beside)
               : g_canonicalize_filename(relative, CB_COMMAND_FOLDER);
}
