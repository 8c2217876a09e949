/* A region of next to no time, one of 20 ms, and one that calls a function very often. */
#include <caliper/cali.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) void t_lone(void)
{
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    (void)argv;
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
