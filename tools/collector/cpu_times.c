#include "tools/collector/cpu_times.h"

#include <time.h>

/* The kernel's numbering of a thread's clocks. The C library only ever asks for the last. */
enum clock {
    USER_AND_SYSTEM = 4,
    USER,
    ON_CPU
};

static uint64_t read_ns(pid_t tid, enum clock clock)
{
    struct timespec time = {0};
    clock_gettime((clockid_t)(~(unsigned)tid << 3 | clock), &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

void cb_cpu_times_read(pid_t tid, CbCpuTimes *times)
{
    const uint64_t cpu_ns = read_ns(tid, ON_CPU);
    const uint64_t both_ms = read_ns(tid, USER_AND_SYSTEM) / 1000000;
    if (cpu_ns > times->cpu_ns)
        times->cpu_ns = cpu_ns;
    if (both_ms <= times->user_ms + times->system_ms)
        return;
    const uint64_t user_ms = read_ns(tid, USER) / 1000000;
    if (user_ms > times->user_ms)
        times->user_ms = user_ms;
    if (both_ms > times->user_ms + times->system_ms)
        times->system_ms = both_ms - times->user_ms;
}
