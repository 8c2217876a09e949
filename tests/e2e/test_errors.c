/* What can't be done gets one sentence, with the cure. */
#include "tests/e2e/harness.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

static const Launch as_other_user = {.prepare = become_other_user};

/* The build tree may be closed to other users. */
static void prepare_for_other_user(void)
{
    copy_file(CALI_BPF_COMMAND, "cali-bpf");
    MUST(chown(".", OTHER_USER, OTHER_GROUP) == 0);
}

DEFINE_TEST(no_privilege)
{
    prepare_for_other_user();
    Child *target = await_pause(spawn(&as_other_user, "./puppet pause"));
    expect_refusal(spawn(&as_other_user, "./cali-bpf attach -o out.cali -p %d", target->pid), 1,
                   "sudo");
    expect_refusal(spawn(&as_other_user,
                         "./cali-bpf run --collector bpf -o out.cali -- ./puppet tell-pid ran"),
                   1, "sudo");
    EXPECT(access("out.cali", F_OK) != 0);

    Child *doctor = spawn(&as_other_user, "./cali-bpf doctor");
    expect_exit(doctor, 1);
    expect_match(text_of("%s%s", doctor->out.text->str, doctor->err.text->str), "sudo");
}

static gboolean keep_only_capabilities(void)
{
    static const int wanted[] = {CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE};
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(wanted[i])];
        set->effective = set->inheritable = set->permitted |= CAP_TO_MASK(wanted[i]);
    }
    gboolean done = prctl(PR_SET_KEEPCAPS, 1) == 0 && become_other_user() &&
                    syscall(SYS_capset, &header, sets) == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        done = done && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, wanted[i], 0, 0) == 0;
    return done;
}

/* Before uprobe links, and at Debian's level 3 of this setting, only CAP_SYS_ADMIN will do. */
static gboolean kernel_allows_capabilities(void)
{
    struct utsname system;
    uname(&system);
    return strverscmp(system.release, "6.10") >= 0 &&
           g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_paranoid", NULL), NULL, 10) <= 2;
}

DEFINE_TEST(capabilities_in_place_of_root)
{
    prepare_for_other_user();
    const Launch capable = {.prepare = keep_only_capabilities};
    Child *target = await_pause(spawn(&as_other_user, "./puppet in outer { pause work 100 }"));
    Child *recorder = spawn(&capable, "./cali-bpf attach -o out.cali -p %d", target->pid);
    if (!text_comes(recorder, &recorder->err, "cali-bpf: recording")) {
        CHECK(!kernel_allows_capabilities(), "the three capabilities were not enough");
        expect_refusal(recorder, 1, "sudo|CAP_SYS_ADMIN");
        return;
    }
    resume(target);
    expect_work(collect(recorder), "outer/", 100);
    expect_only_work(collect(spawn(&capable, "./cali-bpf run -o out.cali -- ./puppet work 5")), 5);
}

DEFINE_TEST(no_btf)
{
    Child *target = start("./puppet pause");
    EXPECT(mount_at("/sys/kernel/btf", "tmpfs", NULL));
    expect_refusal(spawn_recorder(NULL, "attach -p %d", target->pid), 1, "CONFIG_DEBUG_INFO_BTF");
    Child *doctor = spawn(NULL, "cali-bpf doctor");
    expect_exit(doctor, 1);
    expect_match(doctor->out.text->str, "CONFIG_DEBUG_INFO_BTF");
}

DEFINE_TEST(libbpf_speaks_only_when_asked)
{
    Child *quiet = spawn_recorder(NULL, "run -- ./puppet work 1");
    expect_exit(quiet, 0);
    EXPECT(!strstr(quiet->err.text->str, "libbpf"));
    expect_only_work(record_run("--verbose -- ./puppet work 1"), 1);
}

/* Above the largest pid_max that Linux allows. */
#define NO_SUCH_PID "4194305"

DEFINE_TEST(no_such_process)
{
    expect_refusal(spawn(NULL, "cali-bpf %s -p " NO_SUCH_PID, (char *)*state), 1,
                   "no (such )?process.*" NO_SUCH_PID "|" NO_SUCH_PID ".*no such process");
}

DEFINE_TEST(no_probes)
{
    bring("puppet-unmarked");
    Child *target = start("./puppet-unmarked pause");
    const char *pattern = "no .*(probes|marks|annotations).*(cali-usdt|caliper/cali.h)";
    expect_refusal(spawn_recorder(NULL, "attach -d 1 -p %d", target->pid), 1, pattern);
    expect_refusal(spawn(NULL, "cali-bpf snapshot -p %d", target->pid), 1, pattern);
    EXPECT(access("out.cali", F_OK) != 0);
}

DEFINE_TEST(not_a_profile)
{
    expect_refusal(spawn(NULL, "cali-bpf report puppet"), 1, "puppet.* not ");
    expect_refusal(spawn(NULL, "cali-bpf report missing.cali"), 1, "missing.cali");
    expect_refusal(spawn(NULL, "cali-bpf report"), 1, "no .*recording|no .*\\.cali");
}

DEFINE_TEST(wrong_usage)
{
    static const char *const lines[] = {
        "attach",
        "attach -p",
        "attach -p twelve",
        "attach -p 0",
        "attach -p " NO_SUCH_PID " --cgroup missing",
        "attach -p " NO_SUCH_PID " -d soon",
        "attach -p " NO_SUCH_PID " -d -1",
        "attach -p " NO_SUCH_PID " stray",
        "run",
        "run --marks some -- ./puppet",
        "run --max-paths 0 -- ./puppet",
        "run --max-threads many -- ./puppet",
        "snapshot",
        "list",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        expect_refusal(spawn(NULL, "cali-bpf %s", lines[i]), 2, ".");
}

static rlim_t descriptor_limit;

static gboolean lower_limits(void)
{
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptor_limit, descriptor_limit}) == 0 &&
           setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}) == 0;
}

/* Each limit runs out at another step of the attach. */
DEFINE_TEST(low_limits)
{
    for (descriptor_limit = 8; descriptor_limit <= 128; descriptor_limit += descriptor_limit / 2) {
        Child *target = start("./puppet pause work 100");
        Child *recorder =
            spawn_recorder(&(Launch){.prepare = lower_limits}, "attach -p %d", target->pid);
        if (text_comes(recorder, &recorder->err, "cali-bpf: recording")) {
            resume(target);
            expect_only_work(collect(recorder), 100);
            return;
        }
        expect_refusal(recorder, 1, "ulimit -n|RLIMIT_NOFILE");
    }
    fail_test("128 descriptors were not enough for one process");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(no_privilege),
        TEST(capabilities_in_place_of_root),
        TEST(no_btf),
        TEST(libbpf_speaks_only_when_asked),
        CASE(no_such_process, "attach"),
        CASE(no_such_process, "snapshot"),
        CASE(no_such_process, "list"),
        TEST(no_probes),
        TEST(not_a_profile),
        TEST(wrong_usage),
        TEST(low_limits),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
