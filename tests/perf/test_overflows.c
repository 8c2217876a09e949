/* Perf events on a made-up machine, whose CPUs have gaps in their numbers and are of two kinds. */
#include "bpf/shared.h"
#include "loader/perf/overflows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <bpf/libbpf.h>
#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CPUS 6
#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)
/* What the linker's --wrap calls in place of `name`. */
#define MOCK(type, name, ...)                                                                      \
    type mock_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type mock_##name(__VA_ARGS__)

static struct {
    int refusals[CPUS]; /* an errno, or 0 */
    int fds[CPUS];
    gboolean refuses_programs;
    uint64_t cookie;
} machine;

MOCK(int, cb_perf_event_open, const struct perf_event_attr *attr, int cpu)
{
    assert_true(attr->disabled);
    if (machine.refusals[cpu]) {
        errno = machine.refusals[cpu];
        return -1;
    }
    machine.fds[cpu] = memfd_create("event", 0);
    assert_int_equal(ftruncate(machine.fds[cpu], getpagesize()), 0);
    return machine.fds[cpu];
}

MOCK(gboolean, g_file_get_contents, const char *path, char **text, gsize *size G_GNUC_UNUSED,
     GError **error G_GNUC_UNUSED)
{
    *text = g_strdup(strstr(path, "possible") ? "0-1,3-5\n" : "2000\n");
    return TRUE;
}

/* As in libbpf, the descriptor becomes the link's only if there is one. */
MOCK(void *, bpf_program__attach_perf_event_opts, const void *program G_GNUC_UNUSED, int fd,
     const struct bpf_perf_event_opts *options)
{
    machine.cookie = options->bpf_cookie;
    errno = EPERM;
    return machine.refuses_programs ? NULL : GINT_TO_POINTER(fd);
}

MOCK(int, bpf_link__destroy, void *link)
{
    return close(GPOINTER_TO_INT(link));
}

static int set_up(void **state G_GNUC_UNUSED)
{
    machine = (__typeof__(machine)){.refusals = {[2] = ENODEV, [3] = ENODEV}};
    return 0;
}

static int expect_all_closed(void **state G_GNUC_UNUSED)
{
    for (int cpu = 0; cpu < CPUS; cpu++)
        if (machine.fds[cpu] && fcntl(machine.fds[cpu], F_GETFD) >= 0)
            return -1;
    return 0;
}

static CbOverflows *open_event(const char *name)
{
    CbPerfEvent event;
    assert_true(cb_perf_event_parse(name, &event, NULL));
    event.attr.sample_period = 1000;
    return cb_overflows_new(&event, NULL, 3);
}

/* `start` is how the one note begins, or NULL if there is to be none. */
static void assert_note(const CbOverflows *overflows, const char *start)
{
    g_autoptr(CbProfile) profile = cb_profile_new();
    cb_overflows_describe(overflows, profile);
    const GPtrArray *notes = cb_profile_contents(profile)->notes;
    assert_int_equal(notes->len, start != NULL);
    assert_int_equal(cb_profile_health(profile)->losses[CB_LOSS_PERF_EVENTS] > 0, start != NULL);
    assert_true(!start || g_str_has_prefix(notes->pdata[0], start));
}

DEFINE_TEST(every_online_cpu_has_it)
{
    assert_int_equal(cb_perf_cpu_limit(), CPUS);
    assert_int_equal(cb_perf_max_rate_hz(), 2000);
    CbOverflows *overflows = open_event("cycles");
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        assert_int_equal(cb_overflows_fd(overflows, cpu) >= 0, cpu != 2 && cpu != 3);
    assert_int_equal(machine.cookie, 3);
    assert_note(overflows, NULL);
    assert_false(cb_overflows_reopen(overflows, 2));
    machine.refusals[2] = 0;
    assert_true(cb_overflows_reopen(overflows, 2));
    assert_int_equal(cb_overflows_fd(overflows, 2), machine.fds[2]);
    assert_note(overflows, NULL);
    cb_overflows_free(overflows);
}

DEFINE_TEST(cores_that_lack_it_are_told_of)
{
    machine.refusals[4] = ENOENT;
    machine.refusals[5] = EINVAL;
    CbOverflows *overflows = open_event("r01c2");
    assert_note(overflows, "2 of the 4 CPUs have no counter for r01c2");
    cb_overflows_free(overflows);

    assert_null(open_event("cpu-clock")); /* which every core has, so the fault is another */
    machine.refusals[0] = machine.refusals[1] = ENOENT;
    assert_null(open_event("r01c2"));
}

DEFINE_TEST(a_failure_keeps_its_cause)
{
    machine.refusals[5] = EMFILE;
    assert_null(open_event("cycles"));
    assert_int_equal(errno, EMFILE);
    machine.refuses_programs = TRUE;
    assert_null(open_event("cycles"));
    assert_int_equal(errno, EPERM);
}

DEFINE_TEST(throttles_are_counted_past_the_size_of_the_ring)
{
    CbOverflows *overflows = open_event("minor-faults");
    assert_int_equal(machine.cookie, 3 | CB_COOKIE_OF_FAULT);
    const off_t at = offsetof(struct perf_event_mmap_page, data_head);
    /* One CPU has been let go 1,000 times; the other is in its first pause. */
    assert_int_equal(pwrite(machine.fds[0], &(uint64_t){64000}, 8, at), 8);
    assert_int_equal(pwrite(machine.fds[5], &(uint64_t){32}, 8, at), 8);
    assert_int_equal(cb_overflows_throttles(overflows), 1001);
    cb_overflows_free(overflows);
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, expect_all_closed)
    const struct CMUnitTest tests[] = {
        TEST(every_online_cpu_has_it),
        TEST(cores_that_lack_it_are_told_of),
        TEST(a_failure_keeps_its_cause),
        TEST(throttles_are_counted_past_the_size_of_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
