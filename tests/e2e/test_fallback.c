/* Where BPF fails, for whatever reason: what `run` does instead, and what `doctor` says. */
#include "tests/e2e/harness.h"

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define BTF_FILE "/sys/kernel/btf/vmlinux"
#define FELL_BACK ", so the in-process collector records\n"
#define REFUSE (SECCOMP_RET_ERRNO | EPERM)
#define ANY (-1)

/* ---- Obstacles, which a child puts in its own way ---- */

static const struct Obstacle {
    const char *name, *reason;
    int call, command; /* of the seccomp filter, if `action` is not 0 */
    uint32_t action;
} obstacles[] =
    {
        {"no bpf", "bpf\\(\\) fails \\(Function not", SYS_bpf, ANY, SECCOMP_RET_ERRNO | ENOSYS},
        {"fatal bpf", "kills whoever calls bpf", SYS_bpf, ANY, SECCOMP_RET_KILL_PROCESS},
        {"fatal perf", "kills whoever calls perf", SYS_perf_event_open, ANY,
         SECCOMP_RET_KILL_PROCESS},
        {"no maps", "does not offer .*\\(bpf-maps\\)", SYS_bpf, BPF_MAP_CREATE, REFUSE},
        {"no links", "does not offer .*\\(bpf-cookies\\)", SYS_bpf, BPF_LINK_CREATE, REFUSE},
        {"no attaching", "cannot attach the BPF programs", SYS_bpf, BPF_RAW_TRACEPOINT_OPEN,
         REFUSE},
        {"no memory", "cannot create .*memory", SYS_bpf, BPF_MAP_CREATE,
         SECCOMP_RET_ERRNO | ENOMEM},
        {"few descriptors", "limit of 24 open files", 0, 0, 0},
        {"empty btf", "has no BTF", 0, 0, 0},
},
  *obstacle;

static gboolean filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, obstacle->call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, obstacle->command, 0, obstacle->command != ANY),
        BPF_STMT(BPF_RET | BPF_K, obstacle->action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {G_N_ELEMENTS(code), code};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static gboolean show_as_btf(const char *file)
{
    return mount(file, BTF_FILE, NULL, MS_BIND, NULL) == 0;
}

static gboolean obstruct(void)
{
    if (obstacle->action)
        return filter();
    if (g_str_equal(obstacle->name, "empty btf"))
        return show_as_btf("/dev/null");
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){24, 24}) == 0;
}

static const Launch *behind(const char *name)
{
    static const Launch launch = {.prepare = obstruct, .namespaces = CLONE_NEWNS};
    for (obstacle = obstacles; !g_str_equal(obstacle->name, name);)
        obstacle++;
    return &launch;
}

static void expect_fallback(const Child *run, const char *reason)
{
    expect_match(run->err.text->str, text_of("\\Acali-bpf: .*%s.*" FELL_BACK, reason));
    EXPECT(!matches(run->err.text->str, "(?s)" FELL_BACK ".*" FELL_BACK));
}

static void expect_recorded_in_process(Child *run, const char *reason)
{
    json_t *profile = collect(run);
    expect_only_work(profile, 10);
    assert_string_equal(string(profile, "meta/collector"), "in-process");
    expect_fallback(run, reason);
}

DEFINE_TEST(run_falls_back_unless_bpf_is_demanded)
{
    const Launch *launch = behind(*state);
    expect_refusal(spawn_recorder(launch, "run --collector bpf -- ./puppet tell-pid ran"), 1,
                   obstacle->reason);
    EXPECT(access("out.cali", F_OK) != 0);
    expect_recorded_in_process(spawn_recorder(launch, "run -- ./puppet work 10"), obstacle->reason);
}

DEFINE_TEST(an_option_that_needs_bpf_does_not_fall_back)
{
    const Launch *launch = behind("no maps");
    expect_refusal(spawn_recorder(launch, "run --counters syscalls -- ./puppet tell-pid ran"), 1,
                   obstacle->reason);
}

static gboolean obstruct_with_a_soft_limit(void)
{
    return obstruct() && setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 1000}) == 0;
}

DEFINE_TEST(the_failed_start_leaves_no_trace_in_the_command)
{
    behind("no maps");
    const Launch launch = {.prepare = obstruct_with_a_soft_limit};
    const char *command = "grep -hE 'SigIgn|SigBlk|open files' /proc/self/status /proc/self/limits";
    Child *alone = spawn(&launch, "%s", command);
    Child *run = spawn_recorder(&launch, "run -- %s", command);
    expect_exit(alone, 0);
    expect_exit(run, 0);
    expect_fallback(run, obstacle->reason);
    assert_string_equal(run->out.text->str, alone->out.text->str);
}

DEFINE_TEST(other_commands_fall_back)
{
    install_for_other_user();
    set_variable("SUDO_UID", G_STRINGIFY(OTHER_USER));
    set_variable("SUDO_GID", G_STRINGIFY(OTHER_GROUP));
    Child *run =
        spawn(behind("no maps"), "bin/cali-bpf %s -o out.cali -- ./puppet work 10", (char *)*state);
    expect_exit(run, 0);
    expect_fallback(run, obstacle->reason);
    json_t *profile = report("out.cali");
    assert_string_equal(string(profile, "meta/collector"), "in-process");
    EXPECT_AT_LEAST(visits(profile, "work"), 10);
}

DEFINE_TEST(ranks_fall_back_and_one_says_why)
{
    Child *ranks[2];
    set_variable("PMIX_NAMESPACE", text_of("fallback-%d", getpid()));
    set_variable("OMPI_COMM_WORLD_SIZE", "2");
    for (int i = 0; i < 2; i++) {
        set_variable("OMPI_COMM_WORLD_RANK", text_of("%d", i));
        ranks[i] = await_pause(
            spawn(behind("no maps"), "cali-bpf run -o 'r%%r.cali' -- ./puppet work 10 pause"));
    }
    resume(ranks[0]);
    resume(ranks[1]);
    for (int i = 0; i < 2; i++) {
        expect_exit(ranks[i], 0);
        expect_only_work(report("r%d.cali", i), 10);
    }
    expect_fallback(ranks[0], obstacle->reason);
    EXPECT(!strstr(ranks[1]->err.text->str, FELL_BACK));
}

/* ---- Other kernels ---- */

static gboolean show_edited_btf(void)
{
    return show_as_btf("btf");
}

/* The kernel's own types, but for one name. libbpf and the trials read them from this file. */
static const Launch *with_btf_that_lacks(const char *name)
{
    static const Launch launch = {.prepare = show_edited_btf, .namespaces = CLONE_NEWNS};
    size_t size;
    char *types = read_file(BTF_FILE, &size), *whole = text_of("-%s", name);
    whole[0] = 0;
    char *found = memmem(types, size, whole, strlen(name) + 2);
    CHECK(found, "this kernel has no %s", name);
    found[strlen(name)] = 'X';
    write_file("btf", types, size);
    return &launch;
}

static const char *doctor_says(const Launch *launch, int status)
{
    Child *doctor = spawn(launch, "cali-bpf doctor");
    expect_exit(doctor, status);
    return doctor->out.text->str;
}

static void expect_only_missing(const char *table, const char *feature, const char *part)
{
    expect_match(table,
                 text_of("^%s +MISSING .*\n +this kernel does not offer %s$", feature, part));
    EXPECT(!matches(table, "(?s-i) MISSING .* MISSING "));
    expect_match(table, "^These work here.*`run`");
}

DEFINE_TEST(a_missing_field_is_named)
{
    const Launch *launch = with_btf_that_lacks("group_exit_code");
    expect_only_missing(doctor_says(launch, 1), "kernel-fields", "signal_struct.group_exit_code");
    expect_recorded_in_process(spawn_recorder(launch, "run -- ./puppet work 10"), "kernel-fields");
}

DEFINE_TEST(a_missing_tracepoint_is_named)
{
    expect_only_missing(doctor_says(with_btf_that_lacks("btf_trace_cpuhp_exit"), 1), "tracepoints",
                        "cpuhp_exit");
}

DEFINE_TEST(what_an_option_needs_stops_only_that_option)
{
    const Launch *launch = with_btf_that_lacks("btf_trace_sys_exit");
    expect_match(doctor_says(launch, 0), "^syscall-hooks +no .*\n.* does not offer sys_exit$");
    expect_refusal(spawn_recorder(launch, "run --counters syscalls -- ./puppet tell-pid ran"), 1,
                   "sys_exit, which --counters syscalls needs");
    expect_recorded_in_process(spawn_recorder(launch, "run --counters io -- ./puppet work 10"),
                               "--counters io");
}

DEFINE_TEST(each_option_names_its_feature)
{
    static const char *const needs[][2] = {
        {"stacks", "--sample 99"},
        {"task-iterator", "--off-cpu"},
        {"counter-values", "--counters minor-faults"},
        {"resident-size", "--counters memory"},
        {"function-probes", "--func main"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
        set_variable("CALI_BPF_WITHOUT", needs[i][0]);
        expect_refusal(spawn_recorder(NULL, "run --collector bpf %s -- ./puppet", needs[i][1]), 1,
                       needs[i][0]);
    }
}

/* The trials must not find fault with a kernel on which the other tests pass. */
DEFINE_TEST(this_kernel_has_all_that_is_needed)
{
    const char *table = doctor_says(NULL, 0);
    expect_match(table, "^Feature.*\n(\\S+ +yes .*\n)+function-probes +yes ");
    EXPECT(!matches(table, "These work here"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(run_falls_back_unless_bpf_is_demanded, "no bpf"),
        CASE(run_falls_back_unless_bpf_is_demanded, "fatal bpf"),
        CASE(run_falls_back_unless_bpf_is_demanded, "fatal perf"),
        CASE(run_falls_back_unless_bpf_is_demanded, "no maps"),
        CASE(run_falls_back_unless_bpf_is_demanded, "no links"),
        CASE(run_falls_back_unless_bpf_is_demanded, "no attaching"),
        CASE(run_falls_back_unless_bpf_is_demanded, "no memory"),
        CASE(run_falls_back_unless_bpf_is_demanded, "few descriptors"),
        CASE(run_falls_back_unless_bpf_is_demanded, "empty btf"),
        TEST(an_option_that_needs_bpf_does_not_fall_back),
        TEST(the_failed_start_leaves_no_trace_in_the_command),
        CASE(other_commands_fall_back, "run --trace"),
        CASE(other_commands_fall_back, "bench --runs 2"),
        CASE(other_commands_fall_back, "fprof"),
        CASE(other_commands_fall_back, "ecount --counters page-faults"),
        TEST(ranks_fall_back_and_one_says_why),
        TEST(a_missing_field_is_named),
        TEST(a_missing_tracepoint_is_named),
        TEST(what_an_option_needs_stops_only_that_option),
        TEST(each_option_names_its_feature),
        TEST(this_kernel_has_all_that_is_needed),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
