/* The kernel's news of mapped code, when there is more than its rings hold. */
#include "loader/perf/watch.h"
#include "tests/e2e/harness.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

/* A ring has at most 128 pages, and a record at least 80 bytes. */
#define MAPPINGS ((int64_t)getpagesize() * 2)

static void count_ours(pid_t pid, pid_t tid G_GNUC_UNUSED, const CbMapping *code G_GNUC_UNUSED,
                       uint64_t ktime_ns G_GNUC_UNUSED, void *count)
{
    *(int64_t *)count += pid == getpid();
}

DEFINE_TEST(a_loss_is_known_without_later_news)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
    int64_t told_of = 0;
    CbWatch *watch = cb_watch_new(count_ours, &told_of, NULL);
    MUST(watch);
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    for (int i = 0; i < MAPPINGS; i++)
        MUST(munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 1) == 0);
    close(fd);
    const int64_t lost = (int64_t)cb_watch_receive(watch);
    cb_watch_free(watch);
    EXPECT_AT_MOST(told_of, MAPPINGS - 1);
    EXPECT_AT_LEAST(lost, MAPPINGS - told_of); /* other processes' news may be lost too */
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(a_loss_is_known_without_later_news)};
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
