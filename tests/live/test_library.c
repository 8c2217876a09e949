/* libcali-bpf, through its header alone. */
#include "loader/base/paths.h"
#include "tests/e2e/harness.h"

#include <cali-bpf/libcali-bpf.h>
#include <stdio.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SUCCEEDS(call) CHECK((call) == 0, "line %d: %s", __LINE__, cali_bpf_error())

static cali_bpf_recording *record(const char *const *words)
{
    cali_bpf_recording *recording;
    SUCCEEDS(cali_bpf_recording_start(words, &recording));
    return keep(recording, (GDestroyNotify)cali_bpf_recording_free);
}

static cali_bpf_profile *read_now(cali_bpf_recording *recording)
{
    cali_bpf_profile *profile;
    SUCCEEDS(cali_bpf_recording_read(recording, &profile));
    return keep(profile, (GDestroyNotify)cali_bpf_profile_free);
}

static cali_bpf_table *table_of(const cali_bpf_profile *profile, const char *by)
{
    const struct cali_bpf_table_options options = {.size = sizeof options, .by = by};
    cali_bpf_table *table;
    SUCCEEDS(cali_bpf_table_new(profile, &options, &table));
    return keep(table, (GDestroyNotify)cali_bpf_table_free);
}

static const char *text_at(const cali_bpf_table *table, size_t row, const char *column)
{
    const char *text;
    SUCCEEDS(cali_bpf_table_text(table, row, column, &text));
    return text;
}

static int64_t number_at(const cali_bpf_table *table, size_t row, const char *column)
{
    uint64_t value;
    SUCCEEDS(cali_bpf_table_number(table, row, column, &value));
    return (int64_t)value;
}

static int64_t number_of(const cali_bpf_profile *profile, const char *name)
{
    uint64_t value;
    SUCCEEDS(cali_bpf_profile_number(profile, name, &value));
    return (int64_t)value;
}

static int64_t calls(const cali_bpf_profile *profile, const char *path)
{
    const cali_bpf_table *table = table_of(profile, NULL);
    for (size_t row = 0; row < cali_bpf_table_rows(table); row++)
        if (g_str_equal(text_at(table, row, "path"), path))
            return number_at(table, row, "count");
    return 0;
}

static void expect_failure(int result, int number, const char *pattern)
{
    EXPECT_EQUAL(result, -number);
    expect_match(cali_bpf_error(), pattern);
}

DEFINE_TEST(read_while_it_runs_and_after)
{
    Child *target = start("./puppet pause work 100 pause work 23");
    cali_bpf_recording *recording = record(WORDS("-p", text_of("%d", target->pid), "-o", "o.cali"));
    advance(target);
    POLL_UNTIL(calls(read_now(recording), "work/left") == 100);
    EXPECT_EQUAL(number_of(read_now(recording), "complete"), 0);
    expect_failure(cali_bpf_recording_wait(recording, 0), ETIMEDOUT, "going on");

    resume(target);
    expect_exit(target, 0);
    SUCCEEDS(cali_bpf_recording_wait(recording, -1));
    SUCCEEDS(cali_bpf_recording_stop(recording));
    const cali_bpf_profile *profile = read_now(recording);
    EXPECT_EQUAL(number_of(profile, "complete"), 1);
    EXPECT_EQUAL(number_of(profile, "marks"), 123 * MARKS_PER_WORK);
    EXPECT_EQUAL(number_of(profile, "losses.ring"), 0);
    expect_match(cali_bpf_profile_text(profile, "command"), "puppet pause");
    expect_match(cali_bpf_profile_remark(profile, 0), "overhead");
    EXPECT(!cali_bpf_profile_remark(profile, 100));

    json_t *written = report("o.cali");
    expect_only_work(written, 123);
    const cali_bpf_table *table = table_of(profile, "thread");
    EXPECT_EQUAL(cali_bpf_table_rows(table), 3);
    EXPECT_EQUAL(number_at(table, 0, "p99_ns"), number(region(written, "work"), "p99_ns"));
    EXPECT_EQUAL(number_at(table, 2, "tid"), target->pid);
    EXPECT_EQUAL(number_at(table, 2, "parent"), 0);
    EXPECT_EQUAL(number_at(table, 2, "depth"), 2);
    assert_string_equal(text_at(table, 2, "program"), "puppet");

    uint64_t value;
    expect_failure(cali_bpf_table_number(table, 0, "parent", &value), ENODATA, "parent");
    expect_failure(cali_bpf_table_number(table, 0, "io.reads", &value), ENODATA, "io.reads");
    expect_failure(cali_bpf_table_number(table, 0, "colour", &value), ENOENT, "colour");
    expect_failure(cali_bpf_table_number(table, 3, "count", &value), ERANGE, "row 3");

    cali_bpf_profile *again;
    SUCCEEDS(cali_bpf_profile_save(profile, "copy.cali.gz"));
    SUCCEEDS(cali_bpf_profile_open("copy.cali.gz", &again));
    EXPECT_EQUAL(calls(keep(again, (GDestroyNotify)cali_bpf_profile_free), "work/right"), 123);
    expect_failure(cali_bpf_profile_save(profile, "no/such.cali"), ENOENT, "no/such.cali");
}

DEFINE_TEST(two_at_once_and_stopping_early)
{
    Child *target = start("./puppet pause work 10 pause work 5 show-semaphores pause");
    const char *pid = text_of("%d", target->pid);
    cali_bpf_recording *first = record(WORDS("-p", pid, "--trace", "-o", "out.cali"));
    cali_bpf_recording *second = record(WORDS("-p", pid, "--exclude", "left"));
    advance(target);
    SUCCEEDS(cali_bpf_recording_stop(first));
    advance(target);
    SUCCEEDS(cali_bpf_recording_stop(second));
    EXPECT_EQUAL(calls(read_now(first), "work/left"), 10);
    EXPECT_EQUAL(query_number("count()", "event.end#region=left"), 10);
    EXPECT_EQUAL(calls(read_now(second), "work/right"), 15);
    EXPECT_EQUAL(calls(read_now(second), "work/left"), 0);
    await_no_semaphores(target);
}

DEFINE_TEST(groups_and_a_time_limit)
{
    Child *target =
        start("./puppet attribute solver string - pause with solver cg { work 7 } pause");
    const char *pid = text_of("%d", target->pid);
    cali_bpf_recording *recording = record(WORDS("-p", pid, "--group-by", "solver"));
    advance(target);
    SUCCEEDS(cali_bpf_recording_stop(recording));
    const cali_bpf_table *table = table_of(read_now(recording), NULL);
    assert_string_equal(text_at(table, 0, "group.solver"), "cg");
    EXPECT_EQUAL(number_at(table, 0, "count"), 7);
    SUCCEEDS(cali_bpf_recording_wait(record(WORDS("-p", pid, "-d", "0.01")), -1));
}

static int start_with(const char *const *words)
{
    cali_bpf_recording *recording = (void *)words;
    const int result = cali_bpf_recording_start(words, &recording);
    EXPECT(!recording);
    return result;
}

DEFINE_TEST(failures_have_a_number_and_a_message)
{
    const char *pid = text_of("%d", start("./puppet pause")->pid);
    expect_failure(start_with(NULL), EINVAL, "exactly one of -p");
    expect_failure(start_with(WORDS("--help")), EINVAL, "--help");
    expect_failure(start_with(WORDS("-p", pid, "\033[2J")), EINVAL, "word '\\\\x1b");
    expect_failure(start_with(WORDS("-p", pid, "--trace")), EINVAL, "-o");
    expect_failure(start_with(WORDS("-p", pid, "--config", "runtime-report")), EINVAL, "prints");
    expect_failure(start_with(WORDS("-p", pid, "-o", "no/x.cali")), ENOENT, "no/x.cali");
    expect_failure(start_with(WORDS("-p", "2147483647")), ESRCH, "2147483647");

    cali_bpf_profile *profile;
    expect_failure(cali_bpf_profile_open("absent", &profile), ENOENT, "absent");
    expect_failure(cali_bpf_profile_open("puppet", &profile), EBADMSG, "puppet");
    expect_failure(cali_bpf_profile_open(".", &profile), EISDIR, ".");
}

DEFINE_TEST(options_of_other_versions)
{
    cali_bpf_profile *profile;
    cali_bpf_table *table;
    SUCCEEDS(cali_bpf_profile_open(SOURCE_DIRECTORY "/tests/fuzz/seed/recording.cali", &profile));
    keep(profile, (GDestroyNotify)cali_bpf_profile_free);
    struct {
        struct cali_bpf_table_options known;
        uint64_t later;
    } options = {{.size = sizeof options, .sort = "colour"}, 1};
    expect_failure(cali_bpf_table_new(profile, &options.known, &table), E2BIG, "later");
    options.later = 0;
    expect_failure(cali_bpf_table_new(profile, &options.known, &table), EINVAL, "colour");
    options.known.size = 0;
    expect_failure(cali_bpf_table_new(profile, &options.known, &table), EINVAL, "size");
    options.known.size = offsetof(struct cali_bpf_table_options, sort);
    SUCCEEDS(cali_bpf_table_new(profile, &options.known, &table));
    EXPECT_AT_LEAST(cali_bpf_table_rows(table), 1);
    cali_bpf_table_free(table);
}

/* As a user of the installed package builds it. */
DEFINE_TEST(the_example)
{
    output_of("cmake --install '%s' --prefix staging", BUILD_DIRECTORY);
    MUST(rename("staging", "prefix") == 0);
    const char *prefix = keep(cb_absolute_path("prefix", NULL), g_free);
    const char *libraries = text_of("%s/%s", prefix, INSTALL_LIBDIR);
    const char *source = SOURCE_DIRECTORY "/docs/examples/library";
    output_of("cmake -S '%s' -B by-cmake -DCMAKE_PREFIX_PATH=%s", source, prefix);
    output_of("cmake --build by-cmake");
    set_variable("PKG_CONFIG_LIBDIR", text_of("%s/pkgconfig", libraries));
    output_of("cc -std=c99 -pedantic -Wall -Werror '%s/hottest.c' -o hottest -Wl,-rpath,%s %s",
              source, libraries, output_of("pkg-config --cflags --libs cali-bpf"));
    const char *symbols = output_of("nm -D --defined-only %s/libcali-bpf.so", libraries);
    EXPECT(!matches(symbols, " [A-Z] (?!cali_bpf_)"));

    Child *target = start("./puppet pause work 77");
    Child *tool = spawn(NULL, "./hottest -p %d -o out.cali", target->pid);
    await_text(tool, &tool->out, "\n");
    resume(target);
    expect_exit(tool, 0);
    expect_match(tool->out.text->str, "^left: 77 calls");
    expect_match(output_of("by-cmake/hottest out.cali"), "^work: 77 calls");

    Child *lost = spawn(NULL, "./hottest --usdt absent"); /* it finds the installed presets */
    expect_exit(lost, 1);
    expect_match(lost->err.text->str, "postgresql");

    const Launch unprivileged = {.prepare = become_other_user};
    Child *refused = spawn(&unprivileged, "./hottest -p %d", start("./puppet pause")->pid);
    expect_exit(refused, 1);
    expect_match(refused->err.text->str, "^hottest: .*no privilege");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(read_while_it_runs_and_after), TEST(two_at_once_and_stopping_early),
        TEST(groups_and_a_time_limit),      TEST(failures_have_a_number_and_a_message),
        TEST(options_of_other_versions),    TEST(the_example),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
