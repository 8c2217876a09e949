/* A region of next to no time, one of 20 ms, and one that calls a function very often. */
#include <caliper/cali.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void t_lone(void)
{
    __asm__ volatile("");
}

static volatile sig_atomic_t signals;

static void on_alarm(int number)
{
    (void)number;
    CALI_MARK_BEGIN("handler");
    CALI_MARK_END("handler");
    signals++;
}

/* Nearly every signal comes within a mark. */
static int mark_under_signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    ualarm(200, 200);
    while (signals < 500) {
        CALI_MARK_BEGIN("empty");
        CALI_MARK_END("empty");
    }
    ualarm(0, 0);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "signals") == 0)
        return mark_under_signals();
    if (argc > 1) {
        puts("paused");
        fflush(stdout);
        getchar();
    }
    for (int i = 0; i < 20000; i++) {
        CALI_MARK_BEGIN("empty");
        CALI_MARK_END("empty");
    }
    CALI_MARK_BEGIN("nap");
    usleep(20000);
    CALI_MARK_END("nap");
    CALI_MARK_BEGIN("calls");
    for (int i = 0; i < 200000; i++)
        t_lone();
    CALI_MARK_END("calls");
    return 0;
}
