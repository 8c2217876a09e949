/* Named timers, with no collector and no privilege. Times are checked only against bounds that
 * hold however busy the machine is. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cali-bpf/self_profile.h>
#include <cmocka.h>
#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define THIS CALI_BPF_THIS_THREAD
#define ALL CALI_BPF_ALL_THREADS

static struct cali_bpf_region_stats stats_of(const char *name, int threads)
{
    struct cali_bpf_region_stats stats;
    assert_int_equal(cali_bpf_self_get(name, threads, &stats), 0);
    assert_true(stats.has_cpu_times && stats.user_ns + stats.system_ns <= stats.wall_ns);
    return stats;
}

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

static void *occur(void *name)
{
    cali_bpf_self_start(name);
    cali_bpf_self_end(name);
    return NULL;
}

static void on_a_thread(void *(*function)(void *), char *name)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, name), 0);
    pthread_join(thread, NULL);
}

static void expect_report(int (*print)(FILE *), const char *pattern)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_int_equal(print(out), 0);
    fclose(out);
    if (!g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0))
        fail_msg("no /%s/ in\n%s", pattern, text);
    free(text);
}

static void test_timed_if_active_at_its_start(void **state G_GNUC_UNUSED)
{
    assert_false(cali_bpf_self_is_active());
    assert_int_equal(cali_bpf_self_start("early"), 0);
    expect_report(cali_bpf_self_print, "^No timer has run");
    cali_bpf_self_activate();
    assert_true(cali_bpf_self_is_active());
    assert_int_equal(cali_bpf_self_end("early"), 0);
    assert_int_equal(stats_of("early", THIS).occurrences, 0);

    cali_bpf_self_start("late");
    cali_bpf_self_deactivate();
    cali_bpf_self_end("late");
    occur("late");
    assert_int_equal(stats_of("late", THIS).occurrences, 1);
    cali_bpf_self_activate();
}

static void test_timers_overlap(void **state G_GNUC_UNUSED)
{
    char name[] = "a";
    const uint64_t before_ns = now_ns(CLOCK_MONOTONIC);
    cali_bpf_self_start(name);
    g_usleep(10000);
    name[0] = 'b';
    cali_bpf_self_start(name);
    g_usleep(10000);
    assert_int_equal(cali_bpf_self_end("a"), 0);
    const uint64_t a_within_ns = now_ns(CLOCK_MONOTONIC) - before_ns;
    g_usleep(30000);
    assert_int_equal(cali_bpf_self_end("b"), 0);

    assert_in_range(stats_of("a", THIS).wall_ns, 20 * MS, a_within_ns);
    const struct cali_bpf_region_stats b = stats_of("b", THIS);
    assert_in_range(b.wall_ns, 40 * MS, now_ns(CLOCK_MONOTONIC) - before_ns - 10 * MS);
    assert_true(b.user_ns + b.system_ns < b.wall_ns - 30 * MS); /* sleep is neither */
    assert_int_equal(cali_bpf_self_ticks_per_second(), 1000 * MS);
}

static void test_only_the_outermost_is_timed(void **state G_GNUC_UNUSED)
{
    assert_int_equal(cali_bpf_self_start_nested("deep", 2), 0);
    g_usleep(5000);
    assert_int_equal(cali_bpf_self_start_nested("deep", 2), 0);
    assert_int_equal(cali_bpf_self_start_nested("deep", 2), -EBUSY);
    assert_non_null(strstr(cali_bpf_self_error(), "'deep' was started too often: 2 may"));
    assert_int_equal(cali_bpf_self_end("deep"), 0);
    assert_int_equal(stats_of("deep", THIS).occurrences, 0);
    g_usleep(5000);
    assert_int_equal(cali_bpf_self_end("deep"), 0);
    assert_int_equal(cali_bpf_self_end("deep"), -ENOENT);
    assert_non_null(strstr(cali_bpf_self_error(), "'deep' was ended with no start"));

    assert_int_equal(stats_of("deep", THIS).occurrences, 1);
    assert_true(stats_of("deep", THIS).wall_ns >= 10 * MS);
    expect_report(cali_bpf_self_print, "^ +1 .* deep  \\(refused starts and ends: 2\\)$");
}

static void test_bad_arguments(void **state G_GNUC_UNUSED)
{
    struct cali_bpf_region_stats stats = {.occurrences = 9};
    assert_int_equal(cali_bpf_self_start(NULL), -EINVAL);
    assert_int_equal(cali_bpf_self_get("a", 7, &stats), -EINVAL);
    assert_int_equal(cali_bpf_self_get("never", ALL, &stats), -ENOENT);
    assert_non_null(strstr(cali_bpf_self_error(), "'never'"));
    assert_true(stats.occurrences == 0 && !stats.has_cpu_times);
    assert_int_equal(cali_bpf_self_reset("never", ALL), 0);

    FILE *full = fopen("/dev/full", "w");
    assert_int_equal(cali_bpf_self_print(full), -ENOSPC);
    fclose(full);
}

/* The kernel splits CPU time by its ticks, so this goes on until one has fallen in the kernel. */
static void test_user_and_system_time(void **state G_GNUC_UNUSED)
{
    static char buffer[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    const uint64_t before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t inside_ns = 0;
    do {
        cali_bpf_self_start("kernel");
        const uint64_t from_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < 100; i++)
            assert_true(read(zeros, buffer, sizeof buffer) > 0);
        inside_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - from_ns;
        cali_bpf_self_end("kernel");
    } while (stats_of("kernel", THIS).system_ns <= stats_of("kernel", THIS).user_ns &&
             inside_ns < 5000 * MS);
    close(zeros);

    const struct cali_bpf_region_stats stats = stats_of("kernel", THIS);
    assert_true(stats.system_ns > stats.user_ns);
    assert_in_range(stats.user_ns + stats.system_ns, inside_ns - inside_ns / 100,
                    now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

static void *leave_running(void *name)
{
    return cali_bpf_self_start(name) == 0 ? NULL : occur("refused");
}

static void test_ended_threads_count_for_all(void **state G_GNUC_UNUSED)
{
    struct cali_bpf_region_stats stats;
    for (int i = 0; i < 50; i++) {
        on_a_thread(occur, "shared");
        on_a_thread(leave_running, "shared");
    }
    assert_int_equal(cali_bpf_self_get("refused", ALL, &stats), -ENOENT);
    assert_int_equal(stats_of("shared", THIS).occurrences, 0);
    occur("shared");
    assert_int_equal(stats_of("shared", ALL).occurrences, 51);
    expect_report(cali_bpf_self_print_wall,
                  "^ +51( +\\d+\\.\\d{9}){2}  shared\n(.* thread \\d+\n)+.* earlier threads$");

    cali_bpf_self_reset("shared", THIS);
    assert_int_equal(stats_of("shared", ALL).occurrences, 50);
    cali_bpf_self_start("shared");
    cali_bpf_self_reset("shared", ALL);
    assert_int_equal(stats_of("shared", ALL).wall_ns, 0);
    assert_int_equal(cali_bpf_self_end("shared"), 0);
    assert_int_equal(stats_of("shared", ALL).occurrences, 1);
}

#define NAMES 1000

static void *many_names(void *unused)
{
    char name[32];
    for (int i = 0; i < NAMES; i++) {
        snprintf(name, sizeof name, "name %d", i);
        occur(name);
        occur("between");
    }
    return unused;
}

static void test_read_while_tables_grow(void **state G_GNUC_UNUSED)
{
    pthread_t threads[3];
    occur("between");
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, many_names, NULL), 0);
    uint64_t last = 0;
    for (int i = 0; i < 20000; i++) {
        const uint64_t count = stats_of("between", ALL).occurrences;
        assert_true(count >= last);
        last = count;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(stats_of("between", ALL).occurrences, 3 * NAMES + 1);
    assert_int_equal(stats_of("name 0", ALL).occurrences, 3);
    assert_int_equal(stats_of("name 999", ALL).occurrences, 3);
}

static void test_forked_child_starts_from_nothing(void **state G_GNUC_UNUSED)
{
    occur("forked");
    on_a_thread(occur, "forked");
    cali_bpf_self_start("forked");
    const pid_t child = fork();
    if (child == 0) {
        struct cali_bpf_region_stats stats;
        const int ended = cali_bpf_self_end("forked");
        cali_bpf_self_get("forked", ALL, &stats);
        _exit(ended || stats.occurrences != 1 ||
              stats.user_ns + stats.system_ns > now_ns(CLOCK_THREAD_CPUTIME_ID));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    cali_bpf_self_end("forked");
    assert_int_equal(stats_of("forked", ALL).occurrences, 3);
}

static void test_report_has_averages_and_harmless_names(void **state G_GNUC_UNUSED)
{
    char name[] = "\033[2J\n\xc2\x9b\xff é%s";
    occur(name);
    occur(name);
    const struct cali_bpf_region_stats stats = stats_of(name, THIS);
    const uint64_t times_ns[] = {stats.wall_ns, stats.user_ns, stats.system_ns};
    g_autoptr(GString) row = g_string_new("^ +2");
    for (int i = 0; i < 6; i++)
        g_string_append_printf(row, " +%.9f", (double)(times_ns[i / 2] >> i % 2) / 1e9);
    g_string_append(row, "  \\Q\\x1b[2J\\x0a\\xc2\\x9b\\xff é%s\\E$");
    expect_report(cali_bpf_self_print, row->str);
    expect_report(cali_bpf_self_print_wall, "\\A +Count +Wall \\(s\\) +Wall avg  Timer$");

    g_autofree char *long_name = g_strnfill(5000, '\a');
    assert_int_equal(cali_bpf_self_end(long_name), -ENOENT);
    assert_non_null(strstr(cali_bpf_self_error(), "\\x07...' was ended"));
    expect_report(cali_bpf_self_print, "\\\\x07\\.\\.\\.#[0-9a-f]{16}  \\(refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_timed_if_active_at_its_start), /* first: it activates */
        cmocka_unit_test(test_timers_overlap),
        cmocka_unit_test(test_only_the_outermost_is_timed),
        cmocka_unit_test(test_bad_arguments),
        cmocka_unit_test(test_user_and_system_time),
        cmocka_unit_test(test_ended_threads_count_for_all),
        cmocka_unit_test(test_read_while_tables_grow),
        cmocka_unit_test(test_forked_child_starts_from_nothing),
        cmocka_unit_test(test_report_has_averages_and_harmless_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
