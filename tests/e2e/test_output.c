/* The recording's file: where it goes, whose it is, and what is left after an accident. */
#include "tests/e2e/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

static const char *files_in(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    MUST(listing);
    const char *names = "";
    for (const char *name; (name = g_dir_read_name(listing));)
        names = text_of("%s%s\n", names, name);
    return names;
}

DEFINE_TEST(default_name_and_newest_recording)
{
    output_of("cali-bpf run -- ./puppet work 5");
    expect_match(files_in("."), "^\\d{6}-\\d{6}_\\d+_\\w+\\.cali$");
    expect_only_work(report(" "), 5);
}

DEFINE_TEST(gzip)
{
    expect_exit(spawn_recorder(NULL, "run -o out.cali.gz -- ./puppet work 5"), 0);
    EXPECT(g_str_has_prefix(read_file("out.cali.gz", NULL), "\x1f\x8b"));
    expect_only_work(report("out.cali.gz"), 5);
}

static void expect_run_metadata(json_t *profile)
{
    struct utsname system;
    uname(&system);
    json_t *meta = member(profile, "meta");
    expect_match(string(meta, "command"), "puppet.* work 5$");
    EXPECT(strstr(string(meta, "kernel"), system.release));
    EXPECT_AT_LEAST(number(meta, "duration_ns"), 1);
    const char *all = keep(json_dumps(meta, JSON_INDENT(1)), free);
    EXPECT(strstr(all, system.nodename));
    expect_match(all, "build.id\": \"[0-9a-f]{16}");
    static const char *const keys[] = {"host", "cpu", "clock", "affinity", "start"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        expect_match(all, text_of("^ \"\\w*%s\\w*\": (\"[^\"]|\\d)", keys[i]));
}

DEFINE_TEST(circumstances_of_the_run)
{
    expect_run_metadata(record_run("-- ./puppet work 5"));
    expect_run_metadata(record_rest(start("./puppet pause work 5"), ""));
    expect_match(read_file("out.cali", NULL), "\\A__rec=node,");
}

DEFINE_TEST(profiler_is_killed)
{
    Child *target = start("./puppet pause begin outer work 100 show-semaphores pause"
                          " count-sent { work 1000 }");
    MUST(mkdir("out", 0755) == 0 && chdir("out") == 0);
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    EXPECT(json_is_false(member(await_checkpoint("outer/work", 100), "health/complete")));
    kill(recorder->pid, SIGKILL);
    finish(recorder);

    await_no_semaphores(target);
    resume(target);
    expect_exit(target, 0);
    EXPECT_EQUAL(told(target, "sent"), 0);

    json_t *profile = report("out.cali");
    expect_work(profile, "outer/", 100);
    EXPECT_EQUAL(number(region(profile, "outer"), "open"), 1);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(output_of("cali-bpf report out.cali"), "incomplete");
    expect_match(files_in("."), "\\Aout.cali\n\\z");
}

static void fill_disk(const char *file)
{
    static const char block[4096] = {1};
    const int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    MUST(fd >= 0);
    while (write(fd, block, sizeof block) > 0)
        ;
    MUST(errno == ENOSPC);
    close(fd);
}

DEFINE_TEST(full_disk_keeps_the_last_good_file)
{
    Child *target = start("./puppet pause work 100 pause work 20 pause");
    EXPECT(mount_at("small", "tmpfs", "size=256k"));
    MUST(symlink("small/real.cali", "out.cali") == 0);
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    await_checkpoint("work", 100);
    fill_disk("small/filler");
    advance(target);
    kill(recorder->pid, SIGINT);
    expect_exit(recorder, 1);
    expect_match(recorder->err.text->str, "out.cali.*no space");

    json_t *profile = report("small/real.cali");
    expect_work(profile, "", 100);
    EXPECT(json_is_false(member(profile, "health/complete")));
    EXPECT(!strstr(files_in("small"), ".tmp"));

    expect_refusal(spawn_recorder(NULL, "run -o small/new.cali -- ./puppet tell-pid ran"), 1,
                   "no space");
}

DEFINE_TEST(run_fails_if_its_recording_is_lost)
{
    EXPECT(mount_at("small", "tmpfs", "size=256k"));
    Child *runner =
        await_pause(spawn_recorder(NULL, "run -o small/out.cali -- ./puppet work 1 pause"));
    fill_disk("small/filler");
    resume(runner);
    expect_exit(runner, 1);
    expect_match(runner->err.text->str, "out.cali.*no space");
}

DEFINE_TEST(unwritable_file_is_found_out_first)
{
    Child *target = start("./puppet pause");
    const char *path = *state;
    expect_refusal(spawn_recorder(NULL, "attach -o %s -p %d", path, target->pid), 1,
                   text_of("cannot write \\Q%s\\E.*; ", path));
    expect_refusal(spawn_recorder(NULL, "run -o %s -- ./puppet tell-pid ran", path), 1,
                   "cannot write");
}

static void plant_link(const char *target, const char *link)
{
    MUST(symlink(target, link) == 0 && lchown(link, OTHER_USER, OTHER_GROUP) == 0);
}

DEFINE_TEST(link_of_another_user_is_not_followed)
{
    MUST(mkdir("private", 0700) == 0);
    write_file("private/precious", "precious", 8);
    plant_link("private/precious", "file.cali");
    plant_link("private", "directory");
    expect_refusal(spawn_recorder(NULL, "run -o file.cali -- ./puppet work 1"), 1, "symbolic link");
    expect_refusal(spawn_recorder(NULL, "run -o directory/precious -- ./puppet work 1"), 1,
                   "symbolic link");

    Child *target = start("./puppet pause work 1");
    Child *recorder = attach("-p %d", target->pid);
    plant_link("private/precious", "planted");
    MUST(rename("planted", "out.cali") == 0);
    resume(target);
    finish(recorder);
    expect_match(read_file("private/precious", NULL), "\\Aprecious\\z");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(default_name_and_newest_recording),
        TEST(gzip),
        TEST(circumstances_of_the_run),
        TEST(profiler_is_killed),
        TEST(full_disk_keeps_the_last_good_file),
        TEST(run_fails_if_its_recording_is_lost),
        CASE(unwritable_file_is_found_out_first, "missing/out.cali"),
        CASE(unwritable_file_is_found_out_first, "."),
        TEST(link_of_another_user_is_not_followed),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
