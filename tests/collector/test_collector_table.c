/* A program copes with a collector whose table is shorter or longer than the one it was built for.
 */
#include "tests/e2e/harness.h"
#include "usdt/collector.h"

static Child *run_with_size(size_t size)
{
    set_variable("REAL_COLLECTOR", COLLECTOR_LIBRARY);
    set_variable("CALI_BPF_COLLECTOR_FILE", TARGETS_DIRECTORY "/other-collector.so");
    Child *child =
        spawn(NULL,
              "env TABLE_SIZE=%zu CALI_LOG_VERBOSITY=0 "
              "CALI_CONFIG='runtime-profile(output=out.cali)' " TARGETS_DIRECTORY "/every-entry",
              size);
    expect_exit(child, 0);
    return child;
}

static void expect_all_served(size_t size)
{
    const Child *child = run_with_size(size);
    EXPECT_EQUAL(child->err.text->len, 0);
    expect_match(child->out.text->str, "^started 0\nvisits 1$");
    expect_visits(report("out.cali"), "work", 1);
    expect_visits(report("manager.cali"), "work", 1);
}

DEFINE_TEST(longer)
{
    expect_all_served(sizeof(struct collector) + 8 * sizeof(void *));
}

DEFINE_TEST(with_no_size)
{
    expect_all_served(0);
}

static void expect_one_complaint(size_t size, const char *consequence)
{
    const Child *child = run_with_size(size);
    expect_match(child->err.text->str, text_of("\\Acali-bpf: .*%s.*too old.*\n\\z", consequence));
    expect_match(child->out.text->str, text_of("^started %d\nvisits 0$", -ENOSYS));
}

DEFINE_TEST(without_its_last_entry)
{
    expect_one_complaint(offsetof(struct collector, regions_reset), "no effect");
    expect_visits(report("out.cali"), "work", 1);
    expect_visits(report("manager.cali"), "work", 1);
}

DEFINE_TEST(with_only_what_every_table_has)
{
    expect_one_complaint(offsetof(struct collector, add), "no effect");
    expect_visits(report("out.cali"), "work", 1);
    EXPECT(access("manager.cali", F_OK) != 0);
}

DEFINE_TEST(with_less)
{
    expect_one_complaint(offsetof(struct collector, flush), "runs on without");
    EXPECT(access("out.cali", F_OK) != 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(longer),
        TEST(with_no_size),
        TEST(without_its_last_entry),
        TEST(with_only_what_every_table_has),
        TEST(with_less),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
