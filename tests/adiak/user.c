/* Takes each argument as a step: one of those below, or else of values.c. */
#include "tests/adiak/values.h"

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LOADS_ADIAK
static void (*use)(const char *step);
#else
static void (*use)(const char *step) = use_adiak;
#endif

static void *use_in_thread(void *step)
{
    use(step);
    return NULL;
}

static void load(const char *file)
{
    void *plugin = dlopen(file, RTLD_NOW);
    if (!plugin)
        abort();
    if (!use)
        use = dlsym(plugin, "use_adiak");
    else
        dlclose(plugin);
}

static void fork_and_use(const char *step)
{
    if (use && fork() == 0) {
        use(step);
        exit(0);
    }
    int status;
    if (wait(&status) < 0 || status != 0)
        abort();
}

int main(int argc, char **argv)
{
    cali_ConfigManager manager;
    cali_ConfigManager_new(&manager);
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        pthread_t thread;
        if (strcmp(step, "mark") == 0) {
            CALI_MARK_BEGIN("work");
            CALI_MARK_END("work");
        } else if (strcmp(step, "begin") == 0) {
            CALI_MARK_BEGIN("setup");
        } else if (strcmp(step, "end") == 0) {
            CALI_MARK_END("setup");
        } else if (strcmp(step, "pause") == 0) {
            puts("paused");
            fflush(stdout);
            getchar();
        } else if (strcmp(step, "start") == 0) {
            cali_ConfigManager_add(&manager, argv[++i]);
            cali_ConfigManager_start(&manager);
        } else if (strcmp(step, "flush") == 0) {
            cali_ConfigManager_flush(&manager);
        } else if (strcmp(step, "configure") == 0) {
            cali_config_set("CALI_CONFIG", argv[++i]);
        } else if (strcmp(step, "thread") == 0) {
            pthread_create(&thread, NULL, use_in_thread, argv[++i]);
            pthread_join(thread, NULL);
        } else if (strcmp(step, "fork") == 0) {
            fork_and_use(argv[++i]);
        } else if (strcmp(step, "load") == 0) {
            load(argv[++i]);
        } else if (strcmp(step, "die") == 0) {
            raise(SIGKILL);
        } else if (use) {
            use(step);
        }
    }
    cali_ConfigManager_delete(&manager);
    return 0;
}
