/*
 * Free of races: threads come and go, and mark in every way, while the main one flushes and forks.
 * It has 4,800 visits of "step". An argument is a ConfigManager's recipe.
 */
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 6
#define THREADS 4
#define STEPS 200

static void *work(void *unused)
{
    CALI_MARK_BEGIN("thread");
    for (int i = 0; i < STEPS; i++) {
        char name[16];
        snprintf(name, sizeof name, "part %d", i % 7);
        CALI_MARK_BEGIN("step");
        cali_begin_int_byname("level", i % 3);
        cali_set_global_string_byname("last", name);
        cali_begin_region(name);
        cali_end_region(name);
        cali_end_byname("level");
        CALI_MARK_END("step");
        if (i % 50 == 0)
            usleep(1000);
    }
    CALI_MARK_END("thread");
    return unused;
}

int main(int argc, char **argv)
{
    cali_ConfigManager manager;
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, argc > 1 ? argv[1] : "");
    cali_ConfigManager_start(&manager);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            if (pthread_create(&threads[i], NULL, work, NULL) != 0)
                return 2;
            if (round == 0) /* so that each takes over the record of the last, unjoined */
                usleep(30000);
        }
        usleep(500);
        cali_flush(0);
        cali_ConfigManager_flush(&manager);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    if (fork() == 0) {
        CALI_MARK_BEGIN("child");
        CALI_MARK_END("child");
        exit(0);
    }
    int status = 1;
    wait(&status);
    cali_ConfigManager_flush(&manager);
    cali_ConfigManager_delete(&manager);
    return status != 0;
}
