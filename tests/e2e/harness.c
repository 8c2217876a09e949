#include "tests/e2e/harness.h"

#include "loader/base/optional.h"
#include <fcntl.h>
#include <ftw.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SKIPPED 77

typedef struct {
    void *thing;
    GDestroyNotify release;
} Kept;

static GArray *kept;
static char *scratch;
static gboolean direct;
static gboolean own_mounts;

/* ---- The program ---- */

static gboolean in_ci(void)
{
    return g_strcmp0(getenv("CI"), "true") == 0;
}

_Noreturn static void skip_program(const char *reason)
{
    fprintf(stderr, "%s: %s\n", in_ci() ? "FAILED, as CI may not skip" : "SKIPPED", reason);
    exit(in_ci() ? 1 : SKIPPED);
}

static gboolean is_privileged(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    /* Root of a user namespace has every capability, but BPF counts none of them. */
    g_autofree char *users = NULL;
    if (g_file_get_contents("/proc/self/uid_map", &users, NULL, NULL) &&
        !strstr(users, "4294967295"))
        return FALSE;
    return geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0 &&
           sets[0].effective & 1U << CAP_SYS_ADMIN;
}

static void enter_pid_namespace(void)
{
    if (unshare(CLONE_NEWPID) != 0)
        skip_program("cannot make a PID namespace");
    const pid_t pid = fork();
    if (pid != 0) {
        int status = 0;
        _exit(pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                              : 1);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!mount_own_proc())
        skip_program("cannot mount /proc");
}

static gboolean has_need(int needs, int need)
{
    return (needs & need) == need;
}

static void prepare_program(int needs)
{
    if (has_need(needs, NEEDS_PRIVILEGE) && !has_need(needs, MOSTLY_WITHOUT_BPF) &&
        !cb_is_built(CB_OPTIONAL_KERNEL, NULL))
        skip_program("this build has no BPF");
    if (has_need(needs, NEEDS_PRIVILEGE) && !is_privileged())
        skip_program("these tests load BPF programs and change users; run them as root");
    if (has_need(needs, NEEDS_MOUNT_NAMESPACE)) {
        if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
            skip_program("cannot make a mount namespace");
        own_mounts = TRUE;
    }
    if (has_need(needs, NEEDS_PID_NAMESPACE))
        enter_pid_namespace();

    static const char *const inherited[] = {
        "SUDO_UID",           "SUDO_GID",    "SUDO_USER",        "NO_COLOR",           "COLUMNS",
        "CALI_BPF_MAX_NAMES", "CALI_CONFIG", "CALI_CONFIG_FILE", "CALI_CONFIG_PROFILE"};
    for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
        unsetenv(inherited[i]);
    setenv("LC_ALL", "C", 1);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    umask(022);
}

static gboolean applies(const char *name)
{
    return !(in_process() && g_pattern_match_simple("* (*)*", name)) &&
           (emulated() || !strstr(name, " (guest)"));
}

int run_cases(const struct CMUnitTest *tests, size_t n_tests, char **patterns, int needs)
{
    g_autofree struct CMUnitTest *chosen = g_new(struct CMUnitTest, n_tests);
    g_autofree gboolean *used = g_new0(gboolean, g_strv_length(patterns) + 1);
    size_t n_chosen = 0;
    for (size_t i = 0; i < n_tests; i++) {
        gboolean wanted = !patterns[0];
        for (size_t p = 0; patterns[p]; p++)
            if (g_pattern_match_simple(patterns[p], tests[i].name))
                wanted = used[p] = TRUE;
        if (wanted && applies(tests[i].name))
            chosen[n_chosen++] = tests[i];
    }
    for (size_t p = 0; patterns[p]; p++) {
        if (!used[p]) {
            fprintf(stderr, "FAILED: no case matches '%s'\n", patterns[p]);
            return 1;
        }
    }
    prepare_program(in_process() ? NEEDS_NOTHING : needs);
    return _cmocka_run_group_tests("tests", chosen, n_chosen, NULL, NULL) != 0;
}

/* ---- Each test ---- */

int set_up(void **state G_GNUC_UNUSED)
{
    kept = g_array_new(FALSE, FALSE, sizeof(Kept));
    direct = FALSE;
    scratch = g_dir_make_tmp("cali-bpf-e2e-XXXXXX", NULL);
    if (!scratch || chmod(scratch, 0755) != 0 || chdir(scratch) != 0)
        return -1;
    bring("puppet");
    return 0;
}

int set_up_direct(void **state)
{
    const int result = set_up(state);
    direct = TRUE;
    return result;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

int tear_down(void **state G_GNUC_UNUSED)
{
    end_children();
    for (guint i = kept->len; i-- > 0;)
        g_array_index(kept, Kept, i).release(g_array_index(kept, Kept, i).thing);
    g_clear_pointer(&kept, g_array_unref);
    g_autofree char *directory = g_steal_pointer(&scratch);
    return chdir("/") || nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void *keep(void *thing, GDestroyNotify release)
{
    const Kept entry = {thing, release};
    g_array_append_val(kept, entry);
    return thing;
}

char *text_of(const char *format, ...)
{
    return FORMATTED(format);
}

static void restore_variable(void *name_and_value)
{
    char **pair = name_and_value;
    if (pair[1])
        setenv(pair[0], pair[1], 1);
    else
        unsetenv(pair[0]);
    g_strfreev(pair);
}

void set_variable(const char *name, const char *value)
{
    keep(g_strdupv((char *[]){(char *)name, getenv(name), NULL}), restore_variable);
    setenv(name, value, 1);
}

gboolean emulated(void)
{
    return g_strcmp0(getenv("CALI_BPF_TEST_EMULATED"), "1") == 0;
}

int scaled(int usual, int when_emulated)
{
    return emulated() ? when_emulated : usual;
}

const char *marks_mode(void)
{
    return direct ? "direct" : "auto";
}

void need_bpf(void)
{
    if (!cb_is_built(CB_OPTIONAL_KERNEL, NULL))
        skip_test("this build has no BPF");
}

gboolean in_process(void)
{
    return g_strcmp0(getenv("CALI_BPF_TEST_COLLECTOR"), "in-process") == 0;
}

int past_the_window(void)
{
    return direct ? 2000 : 120000;
}

/* ---- Verdicts ---- */

void fail_test(const char *format, ...)
{
    const char *message = FORMATTED(format);
    show_children();
    show_last_report();
    fprintf(stderr, "FAULT: %s\n", message);
    fail();
    abort();
}

void expect_between(const char *what, int64_t value, int64_t low, int64_t high)
{
    CHECK(value >= low, "%s is %" PRId64 ", less than %" PRId64, what, value, low);
    CHECK(value <= high, "%s is %" PRId64 ", more than %" PRId64, what, value, high);
}

gboolean matches(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW,
                                0);
}

void expect_match(const char *text, const char *pattern)
{
    CHECK(matches(text, pattern), "nothing matches /%s/ in: %.2000s", pattern, text);
}

void skip_test(const char *reason)
{
    CHECK(!in_ci(), "CI may not skip: %s", reason);
    fprintf(stderr, "SKIPPED: %s\n", reason);
    skip();
}

void need_program(const char *name)
{
    if (!keep(g_find_program_in_path(name), g_free))
        skip_test(text_of("%s is not installed", name));
}

void check_patience(int64_t since_us, const char *what)
{
    CHECK(g_get_monotonic_time() - since_us < (int64_t)scaled(90, 400) * G_USEC_PER_SEC,
          "gave up waiting for %s", what);
}

void nap(int64_t since_us, const char *what)
{
    check_patience(since_us, what);
    g_usleep((gulong)CLAMP((g_get_monotonic_time() - since_us) / 4, 1000, 250000));
}

/* ---- Files ---- */

char *read_file(const char *path, size_t *size)
{
    char *bytes = NULL;
    CHECK(g_file_get_contents(path, &bytes, size, NULL), "cannot read %s", path);
    return keep(bytes, g_free);
}

void write_file(const char *path, const void *bytes, size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    CHECK(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && close(fd) == 0,
          "cannot write %s: %s", path, g_strerror(errno));
}

void copy_file(const char *from, const char *to)
{
    size_t size = 0;
    const char *bytes = read_file(from, &size);
    write_file(to, bytes, size);
}

void bring(const char *target)
{
    copy_file(text_of("%s/%s", TARGETS_DIRECTORY, target), target);
}

void bring_shared_library(void)
{
    copy_file(SHARED_LIBRARY, strrchr(SHARED_LIBRARY, '/') + 1);
    set_variable("LD_LIBRARY_PATH", scratch);
}

static void unmount(void *directory)
{
    umount2(directory, MNT_DETACH);
}

void install_for_other_user(void)
{
    const char *libraries = keep(g_path_get_dirname(COLLECTOR_LIBRARY), g_free);
    g_autoptr(GDir) folder = g_dir_open(libraries, 0, NULL);
    MUST(folder && mkdir("bin", 0755) == 0 && mkdir("lib", 0755) == 0);
    copy_file(CALI_BPF_COMMAND, "bin/cali-bpf");
    for (const char *name; (name = g_dir_read_name(folder));)
        if (matches(name, "^(libcali-(?!bpf).*\\.so(\\.1)?|cali-bpf-writer)$"))
            copy_file(text_of("%s/%s", libraries, name), text_of("lib/%s", name));
    set_variable("CALI_BPF_COLLECTOR_FILE", "lib/libcali-collector.so");
    MUST(chown(".", OTHER_USER, OTHER_GROUP) == 0);
}

gboolean mount_at(const char *directory, const char *type, const char *options)
{
    EXPECT(own_mounts);
    MUST(g_mkdir_with_parents(directory, 0755) == 0);
    if (mount(type, directory, type, 0, options) != 0) {
        CHECK(errno == ENODEV, "cannot mount %s: %s", type, g_strerror(errno));
        return FALSE;
    }
    keep(text_of("%s", directory), unmount);
    return TRUE;
}
