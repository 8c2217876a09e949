/* One job, one result, under Open MPI or, with CALI_BPF_TEST_MPI=mpich, under MPICH. */
#include "tests/mpi/jobs.h"

#include <glob.h>

#define N_RANKS 3
#define ALL_VISITS 6 /* of a step "work:" */
#define PROFILE "runtime-profile(output=out.cali)"
#define REPORT "detailed-report(output=stdout)"

static const char *mpi(void)
{
    const char *name = g_getenv("CALI_BPF_TEST_MPI");
    return name ? name : "openmpi";
}

static Child *launch_as(const Launch *who, const char *command)
{
    const char *launcher = mpirun(mpi(), N_RANKS);
    if (access("steps", F_OK) != 0)
        copy_file(text_of(TARGETS_DIRECTORY "/steps.%s", mpi()), "steps");
    set_variable("NO_COLOR", "1"); /* Open MPI gives a rank a terminal */
    set_variable("OMPI_MCA_odls_base_sigkill_timeout", "0");
    set_variable("ASAN_OPTIONS", "detect_leaks=0"); /* both MPIs have some */
    return spawn(who, "%s %s", launcher, command);
}

G_GNUC_PRINTF(1, 2) static Child *job(const char *format, ...)
{
    Child *child = launch_as(NULL, FORMATTED(format));
    expect_exit(child, 0);
    return child;
}

static int64_t count_of(const Stream *stream, const char *part)
{
    int64_t n = 0;
    for (const char *at = stream->text->str; (at = strstr(at, part)); at++)
        n++;
    return n;
}

static const char *files_like(const char *pattern, int64_t count)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const char *names =
        keep(found.gl_pathc ? g_strjoinv(" ", found.gl_pathv) : g_strdup(""), g_free);
    const int64_t n_found = (int64_t)found.gl_pathc;
    globfree(&found);
    CHECK(n_found == count, "%s is '%s'", pattern, names);
    return names;
}

static json_t *expect_whole_job(const char *files, const char *path)
{
    json_t *merged = report("%s", files);
    expect_visits(merged, path, ALL_VISITS);
    EXPECT_EQUAL(number(merged, "totals/ranks"), N_RANKS);
    json_t *split = report("--by rank %s", files);
    for (int64_t rank = 0; rank < N_RANKS; rank++)
        expect_visits(rows_with(split, "rank", rank), path, rank + 1);
    return merged;
}

static void expect_reports(const Child *child, int64_t count)
{
    EXPECT_EQUAL(count_of(&child->out, "\nRegion "), count);
}

/* ---- Recipes ---- */

/* Rank 1 stays until its checkpoint is there, which is after the others' patience has run out. */
DEFINE_TEST(one_report_and_one_file_though_a_rank_is_late)
{
    const Child *child = job("env CALI_BPF_FINALIZE_WAIT=1 CALI_CONFIG='" PROFILE "," REPORT "'"
                             " ./steps begin: main init work: w talk on 1 await: out.rank1.cali"
                             " on 1 sleep: 700 finalize end: main");
    json_t *merged = expect_whole_job(files_like("*.cali", 1), "main/w");
    expect_visits(merged, "main", N_RANKS);
    EXPECT_EQUAL(n_regions(merged), 2);
    expect_healthy(merged);
    expect_reports(child, 1);
    expect_match(child->out.text->str, "Min/rank +Mean/rank +Max/rank");
    expect_match(child->err.text->str, "\\Acali-bpf: wrote out.cali [^\n]*\n\\z");
}

DEFINE_TEST(a_trace_stays_each_ranks_beside_the_jobs_reports)
{
    const Child *child = job("env CALI_CONFIG='event-trace(output=t.cali)," REPORT "'"
                             " ./steps init work: w cali-flush work: w finalize");
    expect_visits(report("%s", files_like("t.rank*.cali", N_RANKS)), "w", 2 * (int64_t)ALL_VISITS);
    expect_reports(child, 2);
    expect_match(child->out.text->str, "(?s)^w \\(3 threads\\) +6 .*^w \\(3 threads\\) +12 ");
}

DEFINE_TEST(finalize_writes_a_report_of_the_ranks_events)
{
    const char *command =
        "env CALI_CHANNEL_FLUSH_ON_EXIT=false CALI_SERVICES_ENABLE=event,mpi,mpireport,trace "
        "CALI_MPI_WHITELIST=MPI_Barrier CALI_MPIREPORT_LOCAL_CONFIG='SELECT count() WHERE "
        "mpi.function,mpi.rank GROUP BY mpi.function' CALI_MPIREPORT_CONFIG='SELECT mpi.function,"
        "count() GROUP BY mpi.function FORMAT expand' ./steps init barrier finalize";
    assert_string_equal(job("%s", command)->out.text->str, "mpi.function=MPI_Barrier,count=3\n");
    assert_string_equal(output_of("%s %s", mpirun(mpi(), 1), command),
                        "mpi.function=MPI_Barrier,count=1\n");
}

DEFINE_TEST(options_and_names_keep_ranks_apart)
{
    const Child *child = job(
        "env CALI_CONFIG='" PROFILE ",use.mpi=false," REPORT ",aggregate_across_ranks=false,"
        "detailed-report(output=r%%r.txt,aggregate_across_ranks),detailed-report(output=all.txt,"
        "aggregate_across_ranks)' ./steps init work: w finalize");
    expect_whole_job(files_like("out.rank*.cali", N_RANKS), "w");
    expect_reports(child, N_RANKS);
    expect_match(child->out.text->str, "rank 2 of 3");
    files_like("r?.txt", N_RANKS);
    expect_match(read_file(files_like("all*.txt", 1), NULL), "^w \\(.*\\) +6 ");
}

DEFINE_TEST(a_managers_flush)
{
    const Child *child = job("./steps %s", (const char *)*state);
    expect_whole_job(files_like("*.cali", 1), "w");
    expect_reports(child, 1);
}
#define MANAGER "manager: " PROFILE "," REPORT " "

DEFINE_TEST(each_flush_has_its_report_of_the_ranks_that_made_it)
{
    const Child *child = job("./steps init manager: " REPORT " work: w flush talk"
                             " on 0 flush-in-thread talk on 2 flush on 2 flush talk finalize");
    expect_reports(child, 3);
    expect_match(child->out.text->str, "^w \\(.*\\) +6 ");
    expect_match(child->out.text->str, "^w \\(.*\\) +4 ");
    expect_match(child->out.text->str, "rank 2 of 3");
    EXPECT_EQUAL(count_of(&child->out, "2 of the job's 3 ranks"), 1);
}

DEFINE_TEST(each_flush_that_clears_has_its_files)
{
    job("env CALI_CONFIG='spot,runtime-profile,runtime-report(output=r.txt)' ./steps init work: a "
        "cali-clear work: b finalize");
    files_like("*.txt", 1);
    files_like("*.cali", 4);
    expect_whole_job("region_profile.cali", "a");
    expect_whole_job("region_profile-2.cali", "b");
    json_t *both = report("%s", files_like("[0-9]*.cali", 2));
    expect_visits(both, "a", ALL_VISITS);
    expect_visits(both, "b", ALL_VISITS);
}

DEFINE_TEST(a_flush_that_clears_outlives_a_job_that_fails)
{
    finish(launch_as(NULL,
                     "env CALI_CONFIG=runtime-report,output=r.txt ./steps init work: a cali-clear"
                     " work: b cali-clear talk abort"));
    expect_match(output_of("sh -c 'cat r.rank1*'"), "^a ");
    expect_match(output_of("sh -c 'cat r.rank1*'"), "^b ");
}

DEFINE_TEST(a_file_that_lacks_ranks_says_so)
{
    const Child *child =
        job("./steps init manager: spot,output=s.cali work: w on 0 flush finalize");
    EXPECT_EQUAL(count_of(&child->err, "1 of the job's 3 ranks"), 1);
    expect_match(output_of("cali-bpf query -G -e s.cali"), "note=[^,]*1 of the job's 3 ranks");
}

DEFINE_TEST(the_file_has_each_ranks_last_flush)
{
    expect_reports(job("./steps init " MANAGER "work: w flush on 0 flush finalize"), 2);
    expect_whole_job(files_like("*.cali", 1), "w");
}

DEFINE_TEST(a_late_flush_that_rank_0_lacks_is_told_of)
{
    const Child *child = job("./steps init " MANAGER "work: w finalize on 1 flush");
    expect_match(child->err.text->str, "\\Acali-bpf: [^\n]*rank 0 never flushed[^\n]*\n\\z");
}

DEFINE_TEST(a_job_of_one_rank_has_the_same_names)
{
    const char *launcher = mpirun(mpi(), 1);
    set_variable("ASAN_OPTIONS", "detect_leaks=0");
    expect_exit(spawn(NULL,
                      "%s " TARGETS_DIRECTORY "/steps.%s init " MANAGER "work: w flush finalize",
                      launcher, mpi()),
                0);
    files_like("*.cali", 1);
    expect_visits(report("out.cali"), "w", 1);
}

DEFINE_TEST(regions_after_finalize_are_rank_0s_or_told_of)
{
    const Child *child = job("./steps init " MANAGER "work: w finalize work: late flush");
    json_t *merged = expect_whole_job(files_like("*.cali", 1), "w");
    expect_visits(merged, "late", 1);
    expect_match(remarks(merged), "only rank 0");
    expect_match(child->err.text->str, "began after MPI_Finalize");
}

DEFINE_TEST(a_forked_child_keeps_its_own_and_a_rank_needs_no_marks)
{
    job("env CALI_CONFIG=" PROFILE " ./steps init on 1 work: w on 1 fork: child finalize");
    json_t *merged = report("out.cali");
    expect_visits(merged, "w", 2);
    EXPECT_EQUAL(n_regions(merged), 1);
    EXPECT_EQUAL(number(merged, "meta/reduced_ranks"), N_RANKS);
    expect_visits(report("%s", files_like("out.*.cali", 1)), "child", 2);
}

DEFINE_TEST(a_rank_without_a_recipe_is_not_disturbed)
{
    const Child *child =
        job("sh -c '[ $OMPI_COMM_WORLD_RANK$PMI_RANK = 1 ] || export CALI_CONFIG=\"" PROFILE "\";"
            " CALI_BPF_FINALIZE_WAIT=1 exec ./steps init work: w talk finalize'");
    expect_visits(report("%s", files_like("out.rank[02].cali", 2)), "w", 4);
    files_like("*.cali", 2);
    EXPECT_EQUAL(count_of(&child->err, "each rank keeps its own results"), 1);
}

DEFINE_TEST(a_flush_outlives_a_job_that_fails)
{
    Child *child =
        launch_as(NULL, text_of("./steps init " MANAGER "work: w flush barrier on 1 %s barrier",
                                (const char *)*state));
    EXPECT(finish(child) != 0);
    expect_whole_job(files_like("out.rank*.cali", N_RANKS), "w");
}

/* A launcher stops passing output on when its job fails, so here each rank has a file. */
DEFINE_TEST(a_report_outlives_a_rank_that_is_killed)
{
    finish(launch_as(NULL, text_of("sh -c 'exec ./steps init manager: \"" REPORT "\" work: w %s"
                                   " barrier on 1 kill barrier"
                                   " >$OMPI_COMM_WORLD_RANK$PMI_RANK.txt'",
                                   (const char *)*state)));
    POLL_UNTIL(matches(read_file("1.txt", NULL), "^w +2 "));
}

/* ---- Cross queries ---- */

static void expect_spot(const char *file)
{
    assert_string_equal(
        output_of(
            "cali-bpf query -q 'SELECT region,min#sum#rc.count AS min,max#sum#rc.count AS max,"
            "sum#sum#rc.count AS sum WHERE region FORMAT expand' %s",
            file),
        "region=w,min=1,max=3,sum=6\nregion=rare,min=2,max=2,sum=2\n");
    expect_whole_job(file, "w");
}

DEFINE_TEST(spot_has_the_paths_of_all_ranks)
{
    job("%s work: w on 1 work: rare %s", (const char *)*state,
        strstr(*state, "manager:") ? "finalize flush" : "finalize");
    expect_spot(files_like("s*.cali", 1));
    files_like("s3.cali", 1);
}
#define SPOT "spot(output=s%mpi.world.size%.cali)"

DEFINE_TEST(settings_give_no_row_for_a_bare_init)
{
    job("env CALI_CONFIG=spot,profile.mpi,output=s.cali ./steps init work: w finalize");
    const char *rows = output_of("cali-bpf query -e s.cali");
    expect_match(rows, "region=w,");
    EXPECT(!strstr(rows, "MPI_Init"));
    expect_visits(report("s.cali"), "MPI_Init_thread", N_RANKS);
}

DEFINE_TEST(ranks_add_up_though_their_names_and_metadata_differ)
{
    job("sh -c 'r=$OMPI_COMM_WORLD_RANK$PMI_RANK; CALI_CONFIG=\"spot(output=s$r.cali),"
        "metadata(node=$r)\" exec ./steps init work: w on 1 work: rare finalize'");
    files_like("*.cali", 1);
    expect_spot("s0.cali");
}

DEFINE_TEST(blocks_of_iterations_are_the_jobs)
{
    const Child *child = job("./steps init manager: loop-report(iteration_interval=1,"
                             "timeseries.maxrows=2,mpi.message.count) loop: steps"
                             " on 2 lone-loop: rare finalize flush");
    EXPECT_EQUAL(count_of(&child->out, "Loop summary"), 1);
    expect_match(child->out.text->str, "^ +0 +5 +[0-9.]+ +[0-9.]+( +5){4} *\r?\n +5 +5 ");
    expect_match(child->out.text->str, "\\(rare\\):\\s+-+\\s+Block .*\n(.*\n)? +7 +1 ");
}

DEFINE_TEST(a_jobs_report_is_appended_for_each_flush)
{
    job("./steps init manager: runtime-report(output=r.txt,region.count) work: w flush work: w "
        "flush"
        " finalize");
    expect_match(read_file(files_like("r*.txt", 1), NULL),
                 "\\APath +Min time/rank.*\nw .* 6 \nPath.*\nw .* 12 \n\\z");
}

DEFINE_TEST(a_cross_query_reads_each_ranks_trace)
{
    const Child *child =
        job("env CALI_SERVICES_ENABLE=event,trace,mpireport"
            " 'CALI_MPIREPORT_LOCAL_CONFIG=SELECT count() WHERE event.end#region"
            " GROUP BY region' 'CALI_MPIREPORT_CONFIG=SELECT region,max(count),"
            "sum(count) GROUP BY region FORMAT expand' ./steps init work: w finalize");
    expect_match(child->out.text->str, "\\Aregion=w,max#count=3,sum#count=6\\s*\\z");
}

DEFINE_TEST(mpireport_writes_at_finalize_unasked)
{
    const Child *child = job("./steps init channel: 'SELECT region,sum(region.count) WHERE region"
                             " GROUP BY region FORMAT expand' work: w finalize");
    expect_match(child->out.text->str, "\\Aregion=w,sum#region.count=6\\s*\\z");
}

DEFINE_TEST(a_collective_flush_prints_its_ranks_report)
{
    job("./steps init halves: runtime-report(region.count) finalize");
    expect_match(read_file("half0.cali", NULL), "^work .* 1 +2 +3 +4 $");
    expect_match(read_file("half1.cali", NULL), "^work .* 2 +2 +2 +2 $");
}

/* ---- Caliper's classes ---- */

DEFINE_TEST(a_controller_is_flushed_collectively_and_only_so)
{
    const Child *child = job("./steps init controller: new/sum.txt finalize");
    assert_string_equal(read_file("new/sum.txt", NULL), "region=work,n=3\n");
    assert_string_equal(child->out.text->str, "");
}

DEFINE_TEST(communicators_of_the_programs_choice)
{
    const Child *child =
        job("./steps init halves: runtime-profile talk all-but-first: " PROFILE " talk finalize");
    files_like("*.cali", 3);
    expect_visits(report("half0.cali"), "work", 1 + 3);
    expect_visits(report("half1.cali"), "work", 2);
    expect_visits(report("out.cali"), "work", 2 + 3);
    expect_visits(rows_with(report("--by rank out.cali"), "rank", 2), "work", 3);
    EXPECT_EQUAL(count_of(&child->err, "cali-bpf:"), 1);
}

/* ---- run ---- */

DEFINE_TEST(an_ordinary_user_gets_one_line_and_one_report)
{
    const Launch *other_user = prepare_ordinary_user();
    Child *child = launch_as(other_user, "bin/cali-bpf run --config " REPORT
                                         " -- ./steps init work: w finalize");
    expect_exit(child, 0);
    expect_reports(child, 1);
    expect_match(child->out.text->str, "^w \\(.*\\) +6 ");
    expect_match(child->err.text->str, "\\Acali-bpf: wrote [^\n]* 3 ranks[^\n]*\n\\z");
    const char *command = strstr(child->err.text->str, "report ") + strlen("report ");
    expect_whole_job(files_like(text_of("%.*s", (int)strcspn(command, "`"), command), N_RANKS),
                     "w");

    set_variable("CALI_BPF_COLLECTOR_FILE", "lib/libcali-collector.so");
    expect_exit(launch_as(other_user, "env CALI_CONFIG=" PROFILE " ./steps init work: w finalize"),
                0);
    expect_whole_job(files_like("out*.cali", 1), "w");
}

DEFINE_TEST(one_recorder_around_the_launcher_tells_ranks_apart)
{
    const char *settings = text_of(
        "CALI_SERVICES_ENABLE=event,%s,mpireport\n"
        "CALI_MPIREPORT_LOCAL_CONFIG=SELECT count() WHERE event.end#region GROUP BY region\n"
        "CALI_MPIREPORT_CONFIG=SELECT max(count),sum(count) GROUP BY region FORMAT expand\n",
        (const char *)*state);
    write_file("my.config", settings, strlen(settings));
    set_variable("ASAN_OPTIONS", "detect_leaks=0");
    expect_match(output_of("cali-bpf run --config my.config -- %s " TARGETS_DIRECTORY
                           "/steps.%s init work: w finalize",
                           mpirun(mpi(), N_RANKS), mpi()),
                 "\\Amax#count=3,sum#count=6\n\\z");
}

DEFINE_TEST(a_warning_of_every_rank_is_given_once)
{
    const Child *child =
        job(CALI_BPF_COMMAND " run -o out.cali -- ./steps init work: w end: never finalize");
    expect_match(child->err.text->str, "^cali-bpf: rank .*never");
    EXPECT_EQUAL(count_of(&child->err, "never"), 1);
    EXPECT_EQUAL(count_of(&child->err, "wrote"), 1);
}

/* The launcher's variables are made to lie: all ranks say that they are the 7th of 9. */
DEFINE_TEST(recordings_know_their_job_and_mpis_ranks)
{
    expect_match(
        job(CALI_BPF_COMMAND " run -o a.cali -- ./steps init work: w finalize")->err.text->str,
        "\\Acali-bpf: wrote a.rank0.cali, .* `cali-bpf report a.rank\\*.cali` merges them\n\\z");
    job(CALI_BPF_COMMAND " run -o b.cali -- ./steps init work: w finalize");
    const char *first = string(report("%s", files_like("a.*", N_RANKS)), "meta/job");
    EXPECT(!g_str_equal(first, string(report("%s", files_like("b.*", N_RANKS)), "meta/job")));
    expect_visits(report("a.rank0.cali b.rank1.cali b.rank2.cali"), "w", 2 + 3);
    expect_match(remarks(report("%s", files_like("?.rank*", 2 * (int64_t)N_RANKS))), "2 jobs");

    job("sh -c 'OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=9 exec " CALI_BPF_COMMAND
        " run --with mpi -o c%%p.cali -- sh -c \"./steps init work: w finalize; true\"'");
    json_t *merged = expect_whole_job(files_like("c*.rank7.cali", N_RANKS), "w");
    EXPECT_EQUAL(number(merged, "meta/world_size"), N_RANKS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(one_report_and_one_file_though_a_rank_is_late),
        TEST(a_trace_stays_each_ranks_beside_the_jobs_reports),
        TEST(finalize_writes_a_report_of_the_ranks_events),
        TEST(options_and_names_keep_ranks_apart),
        CASE(a_managers_flush, "init " MANAGER "work: w flush delete finalize"),
        CASE(a_managers_flush, MANAGER "init work: w finalize flush"),
        CASE(a_managers_flush, "init " MANAGER "work: w finalize on 0 flush"),
        TEST(each_flush_has_its_report_of_the_ranks_that_made_it),
        TEST(each_flush_that_clears_has_its_files),
        TEST(a_flush_that_clears_outlives_a_job_that_fails),
        TEST(a_file_that_lacks_ranks_says_so),
        TEST(the_file_has_each_ranks_last_flush),
        TEST(a_late_flush_that_rank_0_lacks_is_told_of),
        TEST(a_job_of_one_rank_has_the_same_names),
        TEST(regions_after_finalize_are_rank_0s_or_told_of),
        TEST(a_forked_child_keeps_its_own_and_a_rank_needs_no_marks),
        TEST(a_rank_without_a_recipe_is_not_disturbed),
        CASE(a_flush_outlives_a_job_that_fails, "abort"),
        CASE(a_report_outlives_a_rank_that_is_killed, "flush"),
        CASE(a_report_outlives_a_rank_that_is_killed, "flush delete"),
        CASE(spot_has_the_paths_of_all_ranks, "./steps init manager: " SPOT),
        CASE(spot_has_the_paths_of_all_ranks,
             CALI_BPF_COMMAND " run --config " SPOT " -- ./steps init"),
        TEST(settings_give_no_row_for_a_bare_init),
        TEST(ranks_add_up_though_their_names_and_metadata_differ),
        TEST(blocks_of_iterations_are_the_jobs),
        TEST(a_jobs_report_is_appended_for_each_flush),
        TEST(a_cross_query_reads_each_ranks_trace),
        TEST(mpireport_writes_at_finalize_unasked),
        TEST(a_collective_flush_prints_its_ranks_report),
        TEST(a_controller_is_flushed_collectively_and_only_so),
        TEST(communicators_of_the_programs_choice),
        TEST(an_ordinary_user_gets_one_line_and_one_report),
        CASE(one_recorder_around_the_launcher_tells_ranks_apart, "aggregate"),
        CASE(one_recorder_around_the_launcher_tells_ranks_apart, "trace"),
        TEST(a_warning_of_every_rank_is_given_once),
        TEST(recordings_know_their_job_and_mpis_ranks),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
