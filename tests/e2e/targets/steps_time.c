/* Ways to spend time, and the puppet's own measure of them. */
#include "puppet.h"

#include <caliper/cali.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* sleep MICROSECONDS */
STEP(sleep, "sleep")
{
    sleep_us(take_number(script));
}

static void spin_us(long duration_us)
{
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_us * 1000;
    /* Reading this clock is a system call, so it is done seldom. */
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        for (volatile int i = 0; i < 30000; i++)
            ;
}

/* spin MICROSECONDS: of CPU time, in user mode. */
STEP(spin, "spin")
{
    spin_us(take_number(script));
}

/* spin-longer MICROSECONDS: by so much more each time. */
STEP(spin_longer, "spin-longer")
{
    static long duration_us = 500;
    spin_us(duration_us += take_number(script));
}

/* spin-in-kernel MICROSECONDS */
STEP(spin_in_kernel, "spin-in-kernel")
{
    static char buffer[1 << 20];
    const int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + take_number(script) * 1000;
    const int fd = open("/dev/zero", O_RDONLY);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        REQUIRE(read(fd, buffer, sizeof buffer) > 0);
    close(fd);
}

/* touch PAGES: fresh ones. */
STEP(touch, "touch")
{
    const long page = sysconf(_SC_PAGESIZE), size = take_number(script) * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (long at = 0; at < size; at += page)
        ((volatile char *)pages)[at] = 1;
}

/* priority LEVEL: real-time unless it is 0, with the threads that it starts later. */
STEP(priority, "priority")
{
    const struct sched_param level = {(int)take_number(script)};
    REQUIRE(sched_setscheduler(0, level.sched_priority ? SCHED_FIFO : SCHED_OTHER, &level) == 0);
}

/* To one CPU, with the threads that it starts later. */
STEP(pin, "pin")
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

typedef struct {
    int64_t wall_ns, cpu_ns, switches, faults;
} Usage;

static Usage usage_now(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (Usage){clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_THREAD_CPUTIME_ID),
                   usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_minflt + usage.ru_majflt};
}

static void tell_usage(const char *name, const char *side, Usage from, Usage to)
{
    say("%s.%s.wall_ns %" PRId64, name, side, to.wall_ns - from.wall_ns);
    say("%s.%s.cpu_ns %" PRId64, name, side, to.cpu_ns - from.cpu_ns);
    say("%s.%s.switches %" PRId64, name, side, to.switches - from.switches);
    say("%s.%s.faults %" PRId64, name, side, to.faults - from.faults);
}

/* measure NAME { ... }: a region, measured just inside its marks and just outside them. The truth
 * lies between the two, however busy the machine is. */
STEP(measure, "measure")
{
    const char *name = take_word(script);
    char **block = take_block(script);
    const Usage before = usage_now();
    CALI_MARK_BEGIN(name);
    const Usage first = usage_now();
    perform(block);
    const Usage last = usage_now();
    CALI_MARK_END(name);
    const Usage after = usage_now();
    tell_usage(name, "inner", first, last);
    tell_usage(name, "outer", before, after);
}
