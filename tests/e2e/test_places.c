/* Programs whose files and process ids are not what they seem from outside. */
#include "tests/e2e/harness.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

#define SCRIPT "in outer { pause work 100 }"

static void expect_attaches(Child *target)
{
    json_t *profile = record_rest(target, "");
    expect_work(profile, "outer/", 100);
    expect_visits(profile, "outer", 1);
    expect_healthy(profile);
    expect_work(rows_with(report("--by process out.cali"), "pid", target->pid), "outer/", 100);
}

DEFINE_TEST(deleted_binary)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    Child *target = start("./puppet " SCRIPT);
    MUST(unlink("puppet") == 0);
    expect_attaches(target);
}

DEFINE_TEST(replaced_binary)
{
    bring("outside-main");
    Child *target = start("./puppet " SCRIPT);
    MUST(rename("outside-main", "puppet") == 0);
    expect_attaches(target);
}

DEFINE_TEST(deleted_library)
{
    bring("puppet-shared");
    bring_shared_library();
    Child *target = start("./puppet-shared " SCRIPT);
    MUST(unlink(strrchr(SHARED_LIBRARY, '/') + 1) == 0);
    expect_attaches(target);
}

DEFINE_TEST(odd_path)
{
    MUST(mkdir("my  programs", 0755) == 0);
    copy_file("puppet", "my  programs/a) b\nc (deleted)");
    expect_attaches(start("'my  programs/a) b\nc (deleted)' " SCRIPT));
    expect_only_work(record_run("-- 'my  programs/a) b\nc (deleted)' work 5"), 5);
}

static gboolean mount_overlay(const char *directory)
{
    return mount_at(directory, "overlay",
                    text_of("lowerdir=layers/lower,upperdir=layers/%1$s-upper,"
                            "workdir=layers/%1$s-work",
                            directory));
}

static void make_layers(void)
{
    EXPECT(mount_at("layers", "tmpfs", NULL));
    static const char *const layers[] = {"lower", "a-upper", "a-work", "b-upper", "b-work"};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
        MUST(mkdir(text_of("layers/%s", layers[i]), 0755) == 0);
    copy_file("puppet", "layers/lower/puppet");
    if (!mount_overlay("a") || !mount_overlay("b"))
        skip_test("this kernel has no overlayfs");
}

DEFINE_TEST(overlayfs)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    make_layers();
    expect_attaches(start("a/puppet " SCRIPT));
    expect_only_work(record_run("-- b/puppet work 5"), 5);
}

/* Two containers of one image: one file to the kernel, under two device numbers. */
DEFINE_TEST(one_file_in_two_overlays)
{
    make_layers();
    Child *a = start("a/puppet pause work 100"), *b = start("b/puppet pause work 2000");
    Child *recorder = attach("-p %d,%d", a->pid, b->pid);
    resume(a);
    resume(b);
    expect_only_work(collect(recorder), 2100);
}

/* From outside, the same path names another program. */
static gboolean cover_decoy(void)
{
    return mount("inside", "place", NULL, MS_BIND, NULL) == 0;
}

static void make_decoy(void)
{
    MUST(mkdir("inside", 0755) == 0 && mkdir("place", 0755) == 0);
    bring("outside-main");
    MUST(rename("outside-main", "place/puppet") == 0 && rename("puppet", "inside/puppet") == 0);
}

DEFINE_TEST(target_in_a_mount_namespace)
{
    make_decoy();
    const Launch launch = {.namespaces = CLONE_NEWNS, .prepare = cover_decoy};
    expect_attaches(await_pause(spawn(&launch, "place/puppet " SCRIPT)));
}

DEFINE_TEST(target_in_a_pid_namespace)
{
    const Launch launch = {.namespaces = CLONE_NEWPID};
    Child *target = await_pause(spawn(&launch, "./puppet thread { in stuck { meet 2 hang } } meet 2"
                                               " tell-pid inside " SCRIPT));
    EXPECT_EQUAL(told(target, "inside"), 1);
    expect_attaches(target);
    json_t *profile = report("--by thread out.cali");
    EXPECT_EQUAL(number(region(profile, "outer"), "tid"), target->pid);
    EXPECT_EQUAL(number(region(profile, "stuck"), "open"), 1);
    EXPECT_AT_LEAST(number(region(profile, "stuck"), "tid"), 3);
}

DEFINE_TEST(profiler_in_a_pid_namespace)
{
    const Launch launch = {.namespaces = CLONE_NEWPID | CLONE_NEWNS, .prepare = mount_own_proc};
    Child *runner = spawn_recorder(&launch, "run -- ./puppet tell-pid pid work 100"
                                            " fork { tell-pid child work 20 }");
    expect_only_work(collect(runner), 120);
    json_t *profile = report("--by process out.cali");
    expect_only_work(rows_with(profile, "pid", told(runner, "pid")), 100);
    expect_only_work(rows_with(profile, "pid", told(runner, "child")), 20);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(deleted_binary, ""),
        CASE(deleted_binary, "uprobe-multi"),
        TEST(replaced_binary),
        TEST(deleted_library),
        TEST(odd_path),
        CASE(overlayfs, ""),
        CASE(overlayfs, "uprobe-multi"),
        BOTH_MODES(one_file_in_two_overlays),
        TEST(target_in_a_mount_namespace),
        TEST(target_in_a_pid_namespace),
        TEST(profiler_in_a_pid_namespace),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
