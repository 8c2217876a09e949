/* Where the files are that come with the command. */
#pragma once

/* A file or folder that is installed with the command, by its path from the command's folder. */
char *cb_installed_path(const char *relative);
/* For a program other than the command, before any of that. The folder must last. */
void cb_set_command_folder(const char *folder);
