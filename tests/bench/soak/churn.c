/* From its first line of input to its second, starts one short-lived marked program after another.
 * Then it tells how many processes there were, and how many visits of "job" they made. */
#include <caliper/cali.h>

#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define JOBS 50
#define STEPS 19
#define REST_MS 3

static void *work(void *unused)
{
    for (int job = 0; job < JOBS; job++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", job % STEPS);
        CALI_MARK_BEGIN("job");
        cali_begin_region(name);
        cali_end_region(name);
        CALI_MARK_END("job");
    }
    return unused;
}

static int be_short_lived(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return be_short_lived();
    setlinebuf(stdout);
    puts("ready");
    getchar();
    long processes = 0;
    for (; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, REST_MS) == 0; processes++) {
        pid_t pid;
        int status;
        if (posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){argv[0], "child", NULL}, environ) ||
            waitpid(pid, &status, 0) < 0 || status != 0)
            return 1;
    }
    printf("%ld %ld\n", processes, processes * THREADS * JOBS);
    return 0;
}
