/*
 * A program with no marks that loads plug-ins of plugin.c:
 *
 *     plugin-host reload FILE TIMES     each time calls it here and on a thread; tells its own size
 *     plugin-host many COUNT            loads and calls 0.so, 1.so, ..., and then unloads them all
 *     plugin-host apart FIRST SECOND    a file that starts with "+" gets a linker namespace of its
 * own
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *load(const char *file)
{
    void *plugin =
        file[0] == '+' ? dlmopen(LM_ID_NEWLM, file + 1, RTLD_NOW) : dlopen(file, RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return plugin;
}

static void *call(void *plugin)
{
    ((void (*)(long))dlsym(plugin, "plugin_work"))(1);
    return NULL;
}

static void call_here_and_on_a_thread(void *plugin)
{
    pthread_t thread;
    call(plugin);
    if (pthread_create(&thread, NULL, call, plugin) || pthread_join(thread, NULL))
        exit(1);
}

static void tell_size(const char *key)
{
    char pages[32] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || !fgets(pages, sizeof pages, statm))
        exit(1);
    fclose(statm);
    printf("%s %ld\n", key, strtol(pages, NULL, 10));
}

static void load_many(long count)
{
    void **plugins = calloc((size_t)count, sizeof *plugins);
    char file[32];
    long left = 0;
    for (long i = 0; plugins && i < count; i++) {
        snprintf(file, sizeof file, "./%ld.so", i);
        call_here_and_on_a_thread(plugins[i] = load(file));
    }
    for (long i = 0; plugins && i < count; i++)
        dlclose(plugins[i]);
    for (long i = 0; i < count; i++) {
        snprintf(file, sizeof file, "./%ld.so", i);
        left += dlopen(file, RTLD_NOW | RTLD_NOLOAD) != NULL;
    }
    printf("still-loaded %ld\n", left);
    free(plugins);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "reload") == 0) {
        for (long i = 0, times = strtol(argv[3], NULL, 10); i < times; i++) {
            void *plugin = load(argv[2]);
            call_here_and_on_a_thread(plugin);
            dlclose(plugin);
            if (i == 9 || i == times - 1)
                tell_size(i == 9 ? "early-pages" : "late-pages");
        }
    } else if (argc == 3 && strcmp(argv[1], "many") == 0) {
        load_many(strtol(argv[2], NULL, 10));
    } else if (argc == 4 && strcmp(argv[1], "apart") == 0) {
        void *first = load(argv[2]), *second = load(argv[3]);
        for (int i = 0; i < 3000; i++) {
            call(first);
            call(second);
        }
    } else {
        return 2;
    }
    return 0;
}
