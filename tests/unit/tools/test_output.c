#include "loader/base/descriptor.h"
#include "tests/unit/tools/support.h"

#include "tools/session/output/file_names.h"
#include "tools/session/output/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define INVOKER 1234
#define STRANGER 4321

static CbOutput *open_output(const char *path, GError **error)
{
    return cb_output_open(path, (uid_t)-1, (gid_t)-1, error);
}

static void assert_refused(const char *path, const char *reason)
{
    GError *error = NULL;
    assert_null(open_output(path, &error));
    assert_fails_with(&error, reason);
}

static int count_entries(void)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, NULL);
    int count = 0;
    while (g_dir_read_name(directory))
        count++;
    return count;
}

static void nothing_is_there_until_it_is_written(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    g_autoptr(CbOutput) output = open_output("p.cali.gz", NULL);
    assert_int_equal(count_entries(), 0);
    for (uint64_t marks = 1; marks <= 2; marks++) {
        cb_profile_health(profile)->marks = marks;
        assert_true(cb_output_write_profile(output, profile, NULL));
        g_autoptr(CbProfile) read = load_profile("p.cali.gz");
        assert_int_equal(cb_profile_health(read)->marks, marks);
        assert_int_equal(count_entries(), 1);
    }
    g_autofree char *bytes = read_file("p.cali.gz");
    assert_memory_equal(bytes, "\x1f\x8b", 2);
}

static void what_cannot_be_written_is_refused_at_once(void **state G_GNUC_UNUSED)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(symlink("loop", "loop"), 0);
    g_autofree char *too_long = g_strnfill(300, 'x');
    assert_refused("fifo", "it is a pipe");
    assert_refused("/dev/null", "it is a device");
    assert_refused(".", "it is a directory");
    assert_refused("missing/p.cali", "its directory does not exist");
    assert_refused("fifo/p.cali", "Not a directory");
    assert_refused("loop", "Too many levels of symbolic links");
    assert_refused(too_long, "File name too long");
    assert_refused("", "name is empty");
}

static void a_failed_write_keeps_the_last_file(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    g_autoptr(CbOutput) output = open_output("p.cali", NULL);
    assert_true(cb_output_write_profile(output, profile, NULL));
    g_autofree char *before = read_file("p.cali");
    add_row(profile, add_thread(profile, "app", 1, 1), "main", 1, 1);

    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max}), 0);
    GError *error = NULL;
    gboolean written = cb_output_write_profile(output, profile, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);

    assert_false(written);
    assert_fails_with(&error, "cannot write p.cali: File too large");
    assert_text(read_file("p.cali"), before);
    assert_int_equal(count_entries(), 1);
}

static void links_are_not_written_through(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    write_file("precious", "keep");
    assert_int_equal(link("precious", "hard.cali"), 0);
    save_profile(profile, "hard.cali");

    g_autoptr(CbOutput) output = open_output("late.cali", NULL);
    assert_int_equal(symlink("precious", "late.cali"), 0);
    GError *error = NULL;
    assert_false(cb_output_write_profile(output, profile, &error));
    assert_fails_with(&error, "it is now a symbolic link");
    assert_text(read_file("precious"), "keep");
}

static void the_name_is_looked_up_anew(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    assert_int_equal(mkdir("first", 0700), 0);
    assert_int_equal(symlink("first", "own"), 0);
    g_autoptr(CbOutput) output = open_output("own//./p.cali", NULL);
    assert_int_equal(rename("first", "moved"), 0);
    assert_int_equal(symlink(".", "first"), 0);
    assert_true(cb_output_write_profile(output, profile, NULL));
    assert_int_not_equal(access("moved/p.cali", F_OK), 0);
    assert_int_equal(access("own/p.cali", F_OK), 0);
}

/* The program may be about to make it again, and would fail. */
static void a_checkpoint_makes_no_directory(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    assert_int_equal(mkdir("out", 0700), 0);
    g_autoptr(CbOutput) output = open_output("out/p.cali", NULL);
    assert_int_equal(rmdir("out"), 0);
    cb_profile_health(profile)->complete = FALSE;
    assert_false(cb_output_write_profile(output, profile, NULL));
    assert_int_equal(count_entries(), 0);
    cb_profile_health(profile)->complete = TRUE;
    assert_true(cb_output_write_profile(output, profile, NULL));
    assert_int_equal(access("out/p.cali", F_OK), 0);
}

static void make_link(const char *target, const char *name, uid_t owner)
{
    assert_int_equal(symlink(target, name), 0);
    assert_int_equal(lchown(name, owner, owner), 0);
}

static void root_writes_for_the_invoker_and_follows_no_stranger(void **state G_GNUC_UNUSED)
{
    write_file("probe", "");
    if (chown("probe", INVOKER, INVOKER) != 0) {
        print_message("only root can make other users' files\n");
        skip();
    }
    make_link("target", "last", STRANGER);
    make_link(".", "middle", STRANGER);
    make_link("last", "chained", INVOKER);
    make_link("target", "invokers", INVOKER);
    static const char *const refused[] = {"last", "middle/p.cali", "chained"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        GError *error = NULL;
        assert_null(cb_output_open(refused[i], INVOKER, INVOKER, &error));
        assert_fails_with(&error, "belongs to another user (uid 4321)");
    }

    g_autoptr(CbProfile) profile = new_profile();
    g_autoptr(CbOutput) output = cb_output_open("invokers", INVOKER, INVOKER + 1, NULL);
    assert_true(cb_output_write_profile(output, profile, NULL));
    struct stat status;
    assert_int_equal(stat("target", &status), 0);
    assert_int_equal(status.st_uid, INVOKER);
    assert_int_equal(status.st_gid, INVOKER + 1);
}

static gpointer drain(gpointer fd)
{
    char block[4096];
    size_t size = 0;
    for (ssize_t n; (n = read(GPOINTER_TO_INT(fd), block, sizeof block)) > 0;)
        size += (size_t)n;
    return GSIZE_TO_POINTER(size);
}

static void a_stream_that_does_not_block_gets_it_all(void **state G_GNUC_UNUSED)
{
    static char bytes[1 << 22];
    int ends[2];
    assert_true(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
    GThread *reader = g_thread_new("drain", drain, GINT_TO_POINTER(ends[0]));
    const gboolean is_written = cb_descriptor_write(ends[1], bytes, sizeof bytes);
    close(ends[1]);
    assert_int_equal(GPOINTER_TO_SIZE(g_thread_join(reader)), sizeof bytes);
    close(ends[0]);
    assert_true(is_written);
}

static void default_names_differ(void **state G_GNUC_UNUSED)
{
    g_autofree char *first = cb_output_default_name(42);
    g_autofree char *second = cb_output_default_name(42);
    assert_true(g_regex_match_simple("^\\d{6}-\\d{6}_42_[0-9a-f]+\\.cali$", first, 0, 0));
    assert_string_not_equal(first, second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(nothing_is_there_until_it_is_written),
        SCRATCH_TEST(what_cannot_be_written_is_refused_at_once),
        SCRATCH_TEST(a_failed_write_keeps_the_last_file),
        SCRATCH_TEST(links_are_not_written_through),
        SCRATCH_TEST(the_name_is_looked_up_anew),
        SCRATCH_TEST(a_checkpoint_makes_no_directory),
        SCRATCH_TEST(root_writes_for_the_invoker_and_follows_no_stranger),
        cmocka_unit_test(default_names_differ),
        cmocka_unit_test(a_stream_that_does_not_block_gets_it_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
