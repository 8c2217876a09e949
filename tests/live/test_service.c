/* serve, with no more than its systemd unit gives it. */
#include "tests/e2e/harness.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static uint64_t capabilities;

static gboolean become_the_service(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    const uint32_t low = (uint32_t)capabilities, high = (uint32_t)(capabilities >> 32);
    struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
    gboolean done = unshare(CLONE_NEWNS) == 0 && mount("none", "home", "tmpfs", 0, NULL) == 0 &&
                    prctl(PR_SET_KEEPCAPS, 1) == 0 && become_other_user() &&
                    syscall(SYS_capset, &header, sets) == 0;
    for (int one = 0; one < 64 && done; one++)
        if (capabilities >> one & 1)
            done = prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, one, 0, 0) == 0;
    return done && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static gboolean needs_sys_admin(void)
{
    return g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_paranoid", NULL), NULL, 10) > 2 ||
           matches(output_of("cali-bpf doctor"), "each takes about");
}

/* The programs are another user's, in a folder that the service can neither see nor enter. */
DEFINE_TEST(its_capabilities_suffice)
{
    const int listed[] = {UNIT_CAPABILITIES};
    capabilities = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
        capabilities |= UINT64_C(1) << listed[i];
    if (g_str_equal(*state, "the fewest") && !needs_sys_admin())
        capabilities &= ~(UINT64_C(1) << CAP_SYS_ADMIN);
    MUST(mkdir("home", 0700) == 0 && mkdir("state", 0700) == 0 &&
         chown("state", OTHER_USER, OTHER_GROUP) == 0);
    copy_file("puppet", "home/puppet");
    MUST(chmod("home/puppet", 0700) == 0);

    Child *early = start("home/puppet pause work 100");
    const Launch service = {.prepare = become_the_service};
    Child *server =
        await_recording(spawn(&service, "cali-bpf serve --all --listen 0 --record-dir state "
                                        "--record-interval 1e6"));
    resume(early);
    expect_exit(early, 0);
    output_of("home/puppet fork { work 20 } work 3");
    kill(server->pid, SIGTERM);
    expect_exit(server, 0);
    g_autoptr(GDir) folder = g_dir_open("state", 0, NULL);
    expect_only_work(report("state/%s", g_dir_read_name(folder)), 123);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(its_capabilities_suffice, "as shipped"),
        CASE(its_capabilities_suffice, "the fewest"),
    };
    return RUN_TESTS(tests, NEEDS_PID_NAMESPACE);
}
