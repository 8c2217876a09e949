/*
 * An unmarked program that calls each plug-in of its arguments ten times, and then once more in a
 * forked child. One whose name follows a "+" goes into a linker namespace of its own.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int count_collectors(void)
{
    char line[4096];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        count += strstr(line, "libcali-collector") && strstr(line, " r-xp ");
    if (maps)
        fclose(maps);
    return count;
}

int main(int argc, char **argv)
{
    void (*work)(long times) = NULL;
    for (int i = 1; i < argc; i++) {
        void *plugin = argv[i][0] == '+' ? dlmopen(LM_ID_NEWLM, argv[i] + 1, RTLD_NOW)
                                         : dlopen(argv[i], RTLD_NOW);
        if (!plugin || !(work = dlsym(plugin, "plugin_work"))) {
            fprintf(stderr, "%s\n", dlerror());
            return 2;
        }
        work(10);
    }
    if (work && fork() == 0) {
        work(1);
        exit(0);
    }
    int status = 1;
    wait(&status);
    printf("collectors %d\n", count_collectors());
    return status != 0;
}
