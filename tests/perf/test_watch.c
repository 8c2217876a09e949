/* The watch of mappings: its subscribers, and more records than its perf buffers hold. */
#include "loader/attach/watch.h"
#include "tests/e2e/harness.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

/* A ring has at most 512 KiB, and a record at least 80 bytes. */
#define MAPPINGS INT64_C(8192)

static void count_ours(pid_t pid, pid_t tid G_GNUC_UNUSED, const CbMapping *code G_GNUC_UNUSED,
                       uint64_t ktime_ns G_GNUC_UNUSED, void *count)
{
    *(int64_t *)count += pid == getpid();
}

static void map_code(int64_t times)
{
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    for (int i = 0; i < times; i++)
        MUST(munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 1) == 0);
    close(fd);
}

static CbWatch *new_watch(void)
{
    static const CbRecordOptions options;
    CbWatch *watch = cb_watch_new(NULL, &options, NULL);
    MUST(watch);
    return watch;
}

static CbSubscriber *subscribe(CbWatch *watch, int64_t *count)
{
    *count = 0;
    return cb_watch_subscribe(watch, &(CbSubscriber){count_ours, .data = count});
}

DEFINE_TEST(a_loss_is_known_to_all_without_later_records)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
    int64_t told_of, other_told_of;
    CbWatch *watch = new_watch();
    CbSubscriber *first = subscribe(watch, &told_of), *other = subscribe(watch, &other_told_of);
    map_code(MAPPINGS);
    const gboolean both_know = cb_watch_receive(first) && cb_watch_receive(other);
    const gboolean both_scan = first->must_scan && other->must_scan;
    const int64_t lost = (int64_t)first->lost;
    cb_watch_free(watch);
    EXPECT(both_know && both_scan);
    EXPECT_AT_MOST(told_of, MAPPINGS - 1);
    EXPECT_EQUAL(other_told_of, told_of);
    EXPECT_AT_LEAST(lost, MAPPINGS - told_of); /* other processes' records may be lost too */
}

DEFINE_TEST(each_subscriber_gets_what_came_since_it_subscribed)
{
    int64_t early_count, late_count;
    CbWatch *watch = new_watch();
    CbSubscriber *early = subscribe(watch, &early_count);
    map_code(3);
    CbSubscriber *late = subscribe(watch, &late_count);
    map_code(2);
    cb_watch_receive(late);
    const gboolean kept_for_early = cb_watch_has_queued(watch) && early_count == 0;
    map_code(1);
    cb_watch_reopen(watch);
    const gboolean told_of_gap = cb_watch_receive(early);
    cb_watch_receive(late);
    cb_watch_free(watch);
    EXPECT(kept_for_early);
    EXPECT(told_of_gap);
    EXPECT_EQUAL(early_count, 6);
    EXPECT_EQUAL(late_count, 3);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(a_loss_is_known_to_all_without_later_records),
                                       TEST(each_subscriber_gets_what_came_since_it_subscribed)};
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
