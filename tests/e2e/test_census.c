/* What the header says of a recording: its processes, threads and globals. */
#include "tests/e2e/harness.h"

static void expect_census(json_t *profile, int64_t processes, int64_t threads)
{
    EXPECT_EQUAL(number(profile, "totals/processes"), processes);
    EXPECT_EQUAL(number(profile, "totals/threads"), threads);
}

DEFINE_TEST(a_process_counts_once_across_exec)
{
    expect_census(record_run("-- ./puppet work 1 threads 2 { work 1 } fork { work 1 }"
                             " exec ./puppet { work 1 exec ./puppet { work 1 } }"),
                  2, 4);
}

DEFINE_TEST(the_same_command_again_is_the_same_process)
{
    const char script[] = "[ -e again ] && exit; : >again; exec sh script\n";
    write_file("script", script, strlen(script));
    expect_census(record_run("--counters syscalls -- sh script"), 1, 1);
}

/* Most get no sample, and past 1,024 they are summed for each program. */
DEFINE_TEST(short_processes_all_count)
{
    const int count = scaled(700, 20);
    expect_census(record_run("--sample 9 -- sh -c 'i=0; while [ $i -lt %d ]; do ./puppet-unmarked;"
                             " i=$((i + 1)); done; exit'",
                             count),
                  count + 1, count + 1);
}

DEFINE_TEST(fprof_takes_the_unwinder_that_reports_recommend)
{
    output_of("cali-bpf fprof --unwind dwarf -o out.cali -- ./puppet work 1");
    assert_string_equal(string(report("out.cali"), "meta/unwind"), "dwarf");
}

static void a_global_keeps_its_name(void **state)
{
    json_t *profile = record_run("%s -- ./puppet attribute size int global set size 64"
                                 " attribute deck string global set deck wide work 1",
                                 (const char *)*state);
    EXPECT_EQUAL(number(profile, "globals/size"), 64);
    expect_match(output_of("cali-bpf query -G -e out.cali"), "(^|,)size=64");
    expect_match(output_of("cali-bpf query -G -e out.cali"), "(^|,)deck=wide");
    EXPECT(!matches(read_file("out.cali", NULL), "user\\.(size|deck)"));
    if (*(const char *)*state)
        EXPECT_EQUAL(query_number("sum(region.count)", "size=64, deck=wide, region=left"), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_process_counts_once_across_exec),
        BPF_ONLY(the_same_command_again_is_the_same_process),
        BPF_ONLY(short_processes_all_count),
        BPF_ONLY(fprof_takes_the_unwinder_that_reports_recommend),
        CASE(a_global_keeps_its_name, ""),
        CASE(a_global_keeps_its_name, "--trace"),
        CASE(a_global_keeps_its_name, "--group-by size --group-by deck"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
