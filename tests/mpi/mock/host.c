/*
 * usage: host [CONFIG] PLUGIN...
 * Has no MPI until it opens a plug-in of caller.c, as Python does mpi4py. It finds that by its own
 * RUNPATH, which a wrapper of dlopen would spoil.
 */
#include <dlfcn.h>
#include <stdio.h>

#ifdef MANAGER
#include <caliper/cali-manager.h>
#endif

int main(int argc, char **argv)
{
#ifdef MANAGER
    cali_ConfigManager manager;
    cali_ConfigManager_add(cali_ConfigManager_new(&manager), *++argv);
    cali_ConfigManager_start(&manager);
#endif
    if (argc < 2 || dlsym(RTLD_DEFAULT, "MPI_Init"))
        return puts("there seems to be an MPI already");
    for (char **plugin = argv + 1; *plugin; plugin++) {
        void *library = dlopen(*plugin, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            return puts(dlerror());
        int (*take_steps)(char **) = dlsym(library, "take_steps");
        if (take_steps((char *[]){"reduce", "barriers", NULL}) || dlclose(library))
            return 1;
    }
#ifdef MANAGER
    cali_ConfigManager_flush(&manager);
#endif
    return 0;
}
