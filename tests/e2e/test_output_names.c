/* A recording gets its name whatever happens to its directory, and never takes another's. */
#include "tests/e2e/harness.h"

#include <glob.h>
#include <stdio.h>

#define IN_PROCESS "--collector in-process "
#define PROFILE "env 'CALI_CONFIG=runtime-profile(output=out.cali)' "

static const char *const accidents[] = {
    "rm -r out; mkdir out",
    "rm -r out",
    "mv out old",
    "mv out old; mkdir out",
    "rm -f out/d/*",
    "echo junk >new; mv new out/d/$1",
    "cp -r out new; rm -r out; mv new out",
};

static void make_directories(void)
{
    output_of("sh -c 'rm -rf out old; mkdir -p out/d'");
}

static int64_t events_in(const char *file)
{
    json_t *rows = parse_json(output_of(
        "cali-bpf query -q 'select count() where event.end#region=work format json' %s", file));
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += number(json_array_get(rows, i), "count");
    return count;
}

DEFINE_TEST(file_is_under_its_name_after_an_accident)
{
    const char *options = *state;
    const char *name = strstr(options, ".gz") ? "x.cali.gz" : "x.cali";
    const char *path = text_of("out/d/%s", name);
    /* Loading BPF is slow, and the file is the same. */
    const int count = strstr(options, IN_PROCESS) ? scaled(G_N_ELEMENTS(accidents), 2) : 1;
    for (int i = 0; i < count; i++) {
        make_directories();
        expect_exit(spawn_recorder(NULL,
                                   "run %s -- sh -c './puppet work 3; %s; ./puppet work 7' - %s",
                                   options, accidents[i], name),
                    0);
        expect_only_work(report("%s", path), 10);
        if (strstr(options, "--trace"))
            EXPECT_EQUAL(events_in(path), 10);
    }
}

DEFINE_TEST(working_directory_is_made_again)
{
    make_directories();
    output_of("sh -c 'top=$PWD; cd out/d; " CALI_BPF_COMMAND " run " IN_PROCESS
              "-o x.cali -- sh -c \"cd $top; rm -r out; ./puppet work 2\"'");
    expect_only_work(report("out/d/x.cali"), 2);
}

DEFINE_TEST(self_profile_is_under_its_name)
{
    make_directories();
    Child *program =
        await_pause(spawn(NULL,
                          "env 'CALI_CONFIG=%s(output=out/d/x.cali),"
                          "detailed-report(output=out/r.txt)' ./puppet work 3 pause work 7",
                          (char *)*state));
    output_of("rm -r out");
    resume(program);
    expect_exit(program, 0);
    expect_only_work(report("out/d/x.cali"), 10);
    expect_match(read_file("out/r.txt", NULL), "^work +10 ");
}

DEFINE_TEST(benchmark_is_under_its_name)
{
    make_directories();
    output_of("cali-bpf bench -n 2 " IN_PROCESS
              "-o out/d/x.cali -- sh -c 'rm -rf out; ./puppet work 4'");
    expect_visits(report("out/d/x.cali"), "work", 4);
}

DEFINE_TEST(name_that_cannot_be_had_loses_nothing)
{
    make_directories();
    Child *run = spawn_recorder(
        NULL,
        "run " IN_PROCESS
        "%s -o out/d/x.cali -- sh -c 'rm -r out; : >out; exec ./puppet tell-pid pid work 5'",
        (char *)*state);
    expect_exit(run, 1);
    const char *path = text_of("x.%" PRId64 ".cali", told(run, "pid"));
    expect_match(run->err.text->str, text_of("cannot write out/d/x.cali.*saved as %s", path));
    EXPECT(!strstr(run->err.text->str, "wrote"));
    expect_only_work(report("%s", path), 5);
}

DEFINE_TEST(directory_is_not_made_behind_a_strangers_link)
{
    make_directories();
    MUST(mkdir("private", 0700) == 0);
    Child *run = await_pause(
        spawn_recorder(NULL, "run " IN_PROCESS "-o out/d/x.cali -- ./puppet work 1 pause"));
    MUST(rename("out", "old") == 0 && symlink("private", "out") == 0 &&
         lchown("out", OTHER_USER, OTHER_GROUP) == 0);
    resume(run);
    expect_exit(run, 1);
    expect_match(run->err.text->str, "symbolic link.*saved as");
    MUST(rmdir("private") == 0);
}

DEFINE_TEST(overwritten_trace_keeps_its_totals)
{
    Child *run = await_pause(
        spawn_recorder(NULL, "run --trace " IN_PROCESS "-- ./puppet work 3 pause work 7"));
    POLL_UNTIL(access("out.cali", F_OK) == 0 && strstr(read_file("out.cali", NULL), "run.command"));
    output_of("sh -c 'echo junk >out.cali'");
    resume(run);
    json_t *profile = collect(run);
    expect_work(profile, "", 10);
    EXPECT_EQUAL(loss(profile, "trace_file"), 10 * MARKS_PER_WORK);
}

/* ---- Several writers ---- */

static const char *files_like(const char *pattern, int64_t count)
{
    glob_t found;
    EXPECT_EQUAL(glob(pattern, 0, NULL, &found), 0);
    const char *names = keep(g_strjoinv(" ", found.gl_pathv), g_free);
    const int64_t n_found = (int64_t)found.gl_pathc;
    globfree(&found);
    CHECK(n_found == count, "the files are %s", names);
    return names;
}

DEFINE_TEST(writers_at_one_time_keep_their_files)
{
    Child *writers[4];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 4; i++)
            writers[i] =
                await_pause(spawn(NULL, "%s ./puppet work %d pause", (char *)*state, 1 << i));
        for (int i = 0; i < 4; i++)
            resume(writers[i]);
        int renamed = 0;
        for (int i = 0; i < 4; i++) {
            expect_exit(writers[i], 0);
            renamed += matches(writers[i]->err.text->str, "out.cali is kept.* out\\.\\d+\\.cali");
        }
        EXPECT_EQUAL(renamed, 3);
        expect_only_work(report("%s", files_like("out*.cali", 4)), 15);
        output_of("sh -c 'rm out.*.cali'"); /* the second round finds an old file */
    }
}

DEFINE_TEST(one_family_keeps_its_files)
{
    Child *parent = spawn(NULL, PROFILE "%s", (char *)*state);
    expect_exit(parent, 0);
    expect_match(parent->err.text->str, "out.cali is kept");
    expect_only_work(report("%s", files_like("out*.cali", 3)), 7);
}

DEFINE_TEST(child_that_outlives_its_parent_keeps_its_file)
{
    Child *parent = await_pause(
        spawn(NULL, PROFILE "./puppet work 1 daemon { exec ./puppet { work 2 pause } } sleep 0"));
    POLL_UNTIL(access("out.cali", F_OK) == 0);
    resume(parent);
    await_text(parent, &parent->err, "is kept");
    expect_only_work(report("%s", files_like("out*.cali", 2)), 3);
}

DEFINE_TEST(one_family_keeps_its_reports)
{
    output_of("env 'CALI_CONFIG=detailed-report(output=r.txt)' ./puppet work 1"
              " vfork { exec ./puppet { work 2 } }");
    const char *both = output_of("cat %s", files_like("r*.txt", 2));
    expect_match(both, "^work +1 ");
    expect_match(both, "^work +2 ");
}

DEFINE_TEST(later_run_replaces_its_file)
{
    output_of("%s ./puppet work 1", (char *)*state);
    output_of("%s ./puppet work 2", (char *)*state);
    expect_only_work(report("%s", files_like("out*.cali", 1)), 2);
}

DEFINE_TEST(launchers_job_keeps_its_files)
{
    const int jobs[] = {1, 2, 2};
    for (int i = 0; i < 3; i++)
        output_of("env FLUX_JOB_ID=f%d FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2 " CALI_BPF_COMMAND
                  " run " IN_PROCESS "-o out.%%r.cali -- ./puppet work %d",
                  jobs[i], 1 << i);
    expect_only_work(report("%s", files_like("out.1*.cali", 2)), 6);
}

/* These launchers say neither how many ranks there are nor, here, which job it is. */
DEFINE_TEST(smaller_job_is_told_from_the_one_before)
{
    for (int size = 4; size >= 2; size -= 2) {
        g_usleep(20000); /* a process's start is known to a hundredth of a second */
        for (int rank = 0; rank < size; rank++)
            output_of("env %s=%d " CALI_BPF_COMMAND " run " IN_PROCESS
                      "-o out.cali -- ./puppet work %d",
                      (char *)*state, rank, size);
        expect_only_work(report("%s", files_like("out.rank*.cali", 4)), (int64_t)size * size);
    }
}

/* The outer launcher's variables would come first in the table. */
DEFINE_TEST(innermost_launcher_gives_the_rank)
{
    output_of("env OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 sh -c 'FLUX_TASK_RANK=5"
              " FLUX_JOB_SIZE=8 " CALI_BPF_COMMAND " run " IN_PROCESS
              "-o out.cali -- ./puppet work 1; :'");
    EXPECT_EQUAL(number(report("out.rank5.cali"), "meta/rank"), 5);
}

#define RUN CALI_BPF_COMMAND " run " IN_PROCESS "-o out.cali "

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(file_is_under_its_name_after_an_accident, "-o out/d/x.cali"),
        CASE(file_is_under_its_name_after_an_accident, "--trace -o out/d/x.cali"),
        CASE(file_is_under_its_name_after_an_accident, IN_PROCESS "-o out/d/x.cali"),
        CASE(file_is_under_its_name_after_an_accident, IN_PROCESS "--trace -o out/d/x.cali"),
        CASE(file_is_under_its_name_after_an_accident, IN_PROCESS "--trace -o out/d/x.cali.gz"),
        TEST(working_directory_is_made_again),
        CASE(self_profile_is_under_its_name, "runtime-profile"),
        CASE(self_profile_is_under_its_name, "event-trace"),
        TEST(benchmark_is_under_its_name),
        CASE(name_that_cannot_be_had_loses_nothing, ""),
        CASE(name_that_cannot_be_had_loses_nothing, "--trace"),
        TEST(directory_is_not_made_behind_a_strangers_link),
        TEST(overwritten_trace_keeps_its_totals),
        CASE(writers_at_one_time_keep_their_files, RUN "--"),
        CASE(writers_at_one_time_keep_their_files, RUN "--trace --"),
        CASE(writers_at_one_time_keep_their_files, PROFILE),
        CASE(one_family_keeps_its_files, "./puppet work 1 vfork { exec ./puppet { work 2 } } vfork "
                                         "{ exec ./puppet { work 4 } }"),
        CASE(one_family_keeps_its_files,
             "sh -c './puppet work 1; ./puppet work 2; ./puppet work 4'"),
        TEST(child_that_outlives_its_parent_keeps_its_file),
        TEST(one_family_keeps_its_reports),
        CASE(later_run_replaces_its_file, RUN "--"),
        CASE(later_run_replaces_its_file, RUN "--trace --"),
        CASE(later_run_replaces_its_file, PROFILE),
        TEST(launchers_job_keeps_its_files),
        CASE(smaller_job_is_told_from_the_one_before, "PALS_RANKID"),
        CASE(smaller_job_is_told_from_the_one_before, "ALPS_APP_PE"),
        TEST(innermost_launcher_gives_the_rank),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
