/* What a client of the launch handshake works out before it opens a socket. */
#include "usdt/handshake.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)
#define GROUPS 4000

DEFINE_TEST(a_name_gives_the_address_and_the_recorders_filters)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    struct handshake_server server;
    handshake_locate(&server, HANDSHAKE_GATE, "cali-bpf-0123456789-12/proc/7/fd/3");
    assert_int_equal(server.address_size, start + 28);
    assert_memory_equal(server.address.sun_path, "\0gate-cali-bpf-0123456789-12", 28);
    assert_int_equal(server.filters, 12);

    handshake_locate(&server, HANDSHAKE_FILE, "cali-bpf-99-0");
    assert_int_equal(server.address_size, start + 19);
    assert_memory_equal(server.address.sun_path, "/tmp/.cali-bpf-99-0", 19);
    assert_int_equal(server.filters, 0);

    g_autofree char *too_long = g_strnfill(1000, '9');
    handshake_locate(&server, HANDSHAKE_ABSTRACT, too_long);
    assert_int_equal(server.address_size, sizeof server.address);
}

/* Only root can have the groups, which push the count 28 kB into the file. */
DEFINE_TEST(filters_are_counted_after_any_number_of_groups)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const long before = handshake_own_filters();
    assert_true(before >= 0);
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    long added = 0; /* an emulator takes none */
    for (int i = 0; i < 11; i++)
        added += prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0;
    assert_int_equal(handshake_own_filters(), before + added);

    static gid_t groups[GROUPS];
    for (gid_t i = 0; i < GROUPS; i++)
        groups[i] = 100000 + i;
    if (setgroups(GROUPS, groups) == 0)
        assert_int_equal(handshake_own_filters(), before + added);
}

/* As Linux shows it before 5.9. Only root can put that in place of the real one. */
DEFINE_TEST(a_status_without_the_count_still_tells_of_a_filter)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "/proc", "tmpfs", 0, NULL) != 0)
        skip();
    assert_int_equal(handshake_own_filters(), -1);
    assert_int_equal(mkdir("/proc/thread-self", 0755), 0);
    for (int mode = 0; mode <= 2; mode += 2) {
        g_autofree char *text = g_strdup_printf("Name:\ta\nSeccomp:\t%d\nCpus_allowed:\t3\n", mode);
        assert_true(g_file_set_contents("/proc/thread-self/status", text, -1, NULL));
        assert_int_equal(handshake_own_filters(), mode / 2);
    }
    assert_int_equal(umount("/proc"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_gives_the_address_and_the_recorders_filters),
        cmocka_unit_test(a_status_without_the_count_still_tells_of_a_filter),
        cmocka_unit_test(filters_are_counted_after_any_number_of_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
