/* Caliper's aggregated, reduced and sampled files, through the commands. */
#include "tests/unit/tools/support.h"

/* Nested strings (20), quiet strings (21), and values: doubles (22), integers (23). */
#define DECLARE                                                                                    \
    "__rec=node,id=20,attr=10,data=276,parent=3\n"                                                 \
    "__rec=node,id=21,attr=10,data=84,parent=3\n"                                                  \
    "__rec=node,id=22,attr=10,data=85,parent=5\n"                                                  \
    "__rec=node,id=23,attr=10,data=85,parent=1\n"                                                  \
    "__rec=node,id=24,attr=8,data=region,parent=20\n"                                              \
    "__rec=node,id=25,attr=8,data=loop,parent=20\n"                                                \
    "__rec=node,id=26,attr=8,data=mpi.world.size,parent=23\n"                                      \
    "__rec=node,id=27,attr=8,data=count,parent=23\n"                                               \
    "__rec=node,id=28,attr=8,data=sum#time.duration.ns,parent=23\n"                                \
    "__rec=node,id=30,attr=24,data=top\n"                                                          \
    "__rec=node,id=31,attr=24,data=work,parent=30\n"                                               \
    "__rec=node,id=32,attr=24,data=wait,parent=30\n"                                               \
    "__rec=node,id=33,attr=25,data=steps,parent=30\n"

#define SPOT                                                                                       \
    DECLARE "__rec=node,id=40,attr=8,data=min#inclusive#sum#time.duration,parent=22\n"             \
            "__rec=node,id=41,attr=8,data=avg#inclusive#sum#time.duration,parent=22\n"             \
            "__rec=node,id=42,attr=8,data=max#inclusive#sum#time.duration,parent=22\n"             \
            "__rec=node,id=43,attr=8,data=sum#inclusive#sum#time.duration,parent=22\n"             \
            "__rec=node,id=44,attr=8,data=avg.count#inclusive#sum#time.duration,parent=23\n"

#define UNEVEN                                                                                     \
    SPOT "__rec=ctx,ref=30,attr=40=41=42=43,data=9=9=9=36\n"                                       \
         "__rec=ctx,ref=31,attr=40=41=42=43,data=1=2.5=7=10\n"                                     \
         "__rec=ctx,ref=32,attr=40=41=42=43,data=7=8=9=24\n"

#define SERIES                                                                                     \
    SPOT "__rec=node,id=50,attr=8,data=block,parent=23\n"                                          \
         "__rec=node,id=51,attr=8,data=max#sum#loop.iterations,parent=23\n"                        \
         "__rec=node,id=52,attr=8,data=max#sum#time.duration,parent=22\n"                          \
         "__rec=node,id=53,attr=25,data=steps\n"                                                   \
         "__rec=ctx,ref=30,attr=40=41=42=43,data=5=5=5=10\n"

#define BLOCKS                                                                                     \
    "__rec=ctx,ref=53,attr=50=51=52,data=5=4=3\n"                                                  \
    "__rec=ctx,ref=53,attr=50=51=52,data=0=5=1\n"

/* The cells after each row's path and name. */
static void assert_columns(const char *columns, const char *expected)
{
    g_autofree char *command = g_strdup_printf(
        "report -f csv --sort name --columns %s in.cali | tail -n +2 | cut -d, -f2-", columns);
    assert_text(run(command, 0), expected);
}

static void assert_prints(const char *command, const char *part)
{
    g_autofree char *text = run(command, 0);
    assert_contains(text, part);
}

static void summed_events_are_as_many_calls(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", DECLARE "__rec=node,id=40,attr=8,data=event.begin#region,parent=21\n"
                                  "__rec=node,id=41,attr=8,data=event.end#region,parent=21\n"
                                  "__rec=ctx,attr=40=27=28,data=top=1=5\n"
                                  "__rec=ctx,ref=30,attr=40=27=28,data=work=21=100\n"
                                  "__rec=ctx,ref=30,attr=40=27=28,data=wait=3=100\n"
                                  "__rec=ctx,ref=31,attr=41=27=28,data=work=20=2000\n"
                                  "__rec=ctx,ref=32,attr=41=27=28,data=wait=3=900\n");
    assert_columns("count,open,self,mean,max",
                   "\"top\",0,1,200,,\n\"wait\",3,0,900,300,\n\"work\",20,1,2000,,\n");
}

static void summed_events_without_a_count_give_no_calls(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", DECLARE "__rec=node,id=41,attr=8,data=event.end#region,parent=21\n"
                                  "__rec=ctx,ref=30,attr=41=28,data=top=2000\n");
    assert_columns("count,self", "\"top\",,2000\n");
}

static void ranks_follow_from_the_sum_and_the_mean(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", UNEVEN);
    const char *const rows = "\"top\",2000000000,4,9000000000,9000000000,9000000000,\n"
                             "\"wait\",24000000000,3,7000000000,8000000000,9000000000,\n"
                             "\"work\",10000000000,4,1000000000,2500000000,7000000000,\n";
    assert_columns("self,balance", rows);
    assert_columns("self,balance --flat", rows);
    g_autofree char *text = run("report in.cali", 0);
    assert_contains(text, "4 ranks");
    assert_contains(text, "Max/rank");
    assert_lacks(text, "Slowest");
    assert_prints("\"$0\" export -f html in.cali", "\"rank_max_ns\"");
}

static void sums_follow_from_the_mean_and_the_count(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SPOT "__rec=ctx,ref=30,attr=41=44,data=3=4\n"
                               "__rec=ctx,ref=31,attr=41=44,data=2=1\n"
                               "__rec=globals,attr=26,data=4\n");
    assert_columns("inclusive,ranks,rank_min,rank_max",
                   "\"top\",12000000000,4,,\n\"work\",2000000000,1,,\n");
}

static void a_mean_of_more_than_the_ranks_is_no_spread(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SPOT "__rec=ctx,ref=30,attr=41=42=44,data=3=5=6\n"
                               "__rec=globals,attr=26,data=4\n");
    assert_columns("inclusive,rank_max", "\"top\",18000000000,\n");
    assert_prints("report in.cali", "max#inclusive#sum#time.duration");
}

/* A rank makes 4 calls of `work` on each of two paths, and so 8 in all. */
static void figures_over_ranks_of_parts_are_not_the_wholes(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SPOT "__rec=node,id=50,attr=24,data=work,parent=32\n"
                               "__rec=node,id=51,attr=8,data=max#sum#rc.count,parent=23\n"
                               "__rec=node,id=52,attr=8,data=max#sum#mpi.coll.count,parent=23\n"
                               "__rec=ctx,ref=31,attr=41=44=51=52,data=3=2=4=1\n"
                               "__rec=ctx,ref=50,attr=41=44=51=52,data=3=2=4=5\n");
    assert_text(run("report -f csv in.cali | grep top/work | grep -o ',[^,]*,[^,]*$'", 0),
                ",1,4\n");
    assert_prints("report --flat in.cali", "1 to 5 each");
    assert_prints("report --flat -f csv in.cali", ",1 to 5 each,4 each\n");
    assert_prints("report --flat -f json in.cali",
                  "\"max#sum#rc.count\": {\"min\": 4.0, \"max\": 4.0}");
}

static void diff_leaves_out_the_start_of_mpi(void **state G_GNUC_UNUSED)
{
#define TWO_ROOTS                                                                                  \
    UNEVEN "__rec=node,id=49,attr=24,data=end\n"                                                   \
           "__rec=ctx,ref=49,attr=40=41=42=43,data=1=1=1=4\n"
#define TIMED_AS(attribute)                                                                        \
    TWO_ROOTS "__rec=node,id=50,attr=8,data=mpi.function,parent=20\n"                              \
              "__rec=node,id=51,attr=" attribute ",data=MPI_Init\n"                                \
              "__rec=ctx,ref=51,attr=40=41=42=43,data=9=9=9=36\n"
    write_file("old.cali", TWO_ROOTS);
    write_file("call.cali", TIMED_AS("50"));
    write_file("region.cali", TIMED_AS("24"));
    g_autofree char *text = run("\"$0\" diff old.cali call.cali", 0);
    assert_contains(text, "(all regions)  10.0 s  10.0 s");
    assert_lacks(text, "MPI_Init");
    assert_prints("\"$0\" diff old.cali region.cali", "MPI_Init (added)");
}

static void joined_runs_keep_times_that_are_only_inclusive(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", UNEVEN "__rec=ctx,ref=30,attr=28=43,data=1000000000=3\n"
                                 "__rec=ctx,ref=31,attr=28=43,data=2000000000=2\n");
    assert_columns("inclusive,self", "\"top\",39000000000,3000000000\n"
                                     "\"wait\",24000000000,24000000000\n"
                                     "\"work\",12000000000,12000000000\n");
}

static void a_reduced_file_is_exported_with_its_ranks(void **state G_GNUC_UNUSED)
{
#define TIME "#inclusive#sum#time.duration"
#define EXPORT                                                                                     \
    "\"$0\" export -f spot in.cali | query -q 'select min" TIME " as a,avg" TIME " as b,max" TIME  \
    " as c where region=work format expand'"
    write_file("in.cali", UNEVEN);
    assert_text(run(EXPORT, 0), "a=1.000000,b=2.500000,c=7.000000\n");
    write_file("in.cali", SPOT "__rec=ctx,ref=31,attr=41=44,data=3=4\n"
                               "__rec=ctx,ref=30,attr=41=44,data=3=4\n");
    assert_text(run(EXPORT, 0), "b=3.000000\n");
}

static void diff_compares_time_per_rank(void **state G_GNUC_UNUSED)
{
    write_file("four.cali", UNEVEN);
    write_file("eight.cali", SPOT "__rec=ctx,ref=30,attr=40=41=42=43,data=4.5=4.5=4.5=36\n");
    g_autofree char *text = run("\"$0\" diff four.cali eight.cali", 0);
    assert_contains(text, "9.00 s  4.50 s  -50.0%");
    assert_contains(text, "per rank");
    assert_lacks(text, "names no ranks");
    write_file("sum.cali", SPOT "__rec=ctx,ref=30,attr=43,data=36\n");
    assert_prints("\"$0\" diff four.cali sum.cali", "New: It names no ranks");
}

#if CALI_BPF_TEST_LUA
static void the_imbalance_is_advised_without_a_rank(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", UNEVEN);
    g_autofree char *text = run("\"$0\" advise in.cali", 0);
    assert_contains(text, "50.0  Imbalance across ranks");
    assert_contains(text, "top/work: one rank took 7.00 s, and the mean is 2.50 s");
    assert_lacks(text, "top/wait");
}

/* Neither part of `work` is worth a word by itself, and `steps` only holds a wait. */
static void an_imbalance_of_many_parts_is_their_parents(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SPOT "__rec=node,id=50,attr=24,data=a,parent=31\n"
                               "__rec=node,id=51,attr=24,data=b,parent=31\n"
                               "__rec=node,id=52,attr=24,data=MPI_Allreduce,parent=33\n"
                               "__rec=ctx,ref=30,attr=41=42=44,data=100=100=4\n"
                               "__rec=ctx,ref=31,attr=41=42=44,data=40=56=4\n"
                               "__rec=ctx,ref=50,attr=41=42=44,data=20=29=4\n"
                               "__rec=ctx,ref=51,attr=41=42=44,data=20=28=4\n"
                               "__rec=ctx,ref=33,attr=41=42=44,data=30=50=4\n"
                               "__rec=ctx,ref=52,attr=41=42=44,data=30=50=4\n");
    g_autofree char *text = run("\"$0\" advise in.cali", 0);
    assert_contains(text, "16.0  Imbalance across ranks");
    assert_contains(text, "Also uneven: top/work/a, top/work/b.");
}

static void a_series_that_slows_down_is_advised(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(SERIES);
    for (int block = 0; block < 16; block++)
        g_string_append_printf(text, "__rec=ctx,ref=53,attr=50=51=52,data=%d=10=0.%d\n", 10 * block,
                               1 + block / 4);
    write_file("in.cali", text->str);
    /* 2.4 s of each rank's 5 s. */
    assert_prints("\"$0\" advise in.cali", "48.0  Iterations slow down");
}
#endif

static void a_series_goes_to_its_loop_and_adds_no_time(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SERIES "__rec=ctx,ref=33,attr=40=41=42=43,data=4=4=4=8\n" BLOCKS);
    assert_columns("inclusive", "\"top\",10000000000\n\"steps\",8000000000\n");
    assert_text(run("report --loops -f csv in.cali | tail -n +2", 0),
                "\"top/steps\",\"steps\",0,5,1000000000,200000000,\n"
                "\"top/steps\",\"steps\",5,4,3000000000,750000000,\n");
    assert_prints("\"$0\" export -f html in.cali", "[[0,5,1000000000,null],[5,4,3000000000,null]]");
}

static void a_series_without_its_loop_is_no_region(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", SERIES BLOCKS);
    assert_columns("inclusive", "\"top\",10000000000\n");
    assert_prints("report --loops -f json in.cali", "\"iterations\": {\"count\": 9,");
    assert_text(run("\"$0\" export -f folded in.cali", 0), "top 10000000000\n");
}

static void the_monitors_records_are_blocks(void **state G_GNUC_UNUSED)
{
#define MONITOR                                                                                    \
    DECLARE "__rec=node,id=40,attr=8,data=loop.start_iteration,parent=23\n"                        \
            "__rec=node,id=41,attr=8,data=loop.iterations,parent=23\n"                             \
            "__rec=node,id=42,attr=8,data=time.duration.ns,parent=23\n"                            \
            "__rec=node,id=43,attr=8,data=timeseries.snapshot,parent=23\n"                         \
            "__rec=node,id=44,attr=8,data=timeseries.duration,parent=22\n"
    const char *const files[] = {MONITOR "__rec=ctx,ref=30,attr=41=42,data=0=7\n"
                                         "__rec=ctx,ref=33,attr=40=41=42,data=0=2=1000\n"
                                         "__rec=ctx,ref=33,attr=40=41=42,data=2=2=3000\n",
                                 MONITOR "__rec=ctx,ref=30,attr=41=43=28,data=0=0=7\n"
                                         "__rec=ctx,ref=33,attr=40=41=43=28,data=0=2=1=1000\n"
                                         "__rec=ctx,ref=33,attr=40=41=43=44,data=0=2=1=1e-6\n"
                                         "__rec=ctx,ref=33,attr=40=41=43=28,data=2=2=2=3000\n"
                                         "__rec=ctx,ref=33,attr=40=41=43=44,data=2=2=2=3e-6\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        write_file("in.cali", files[i]);
        assert_columns("self", "\"top\",7\n\"steps\",4000\n");
        assert_text(run("report --loops -f csv in.cali | tail -n +2 | cut -d, -f3-", 0),
                    "0,2,1000,500,\n2,2,3000,1500,\n");
    }
}

static void samples_have_their_stacks_and_lines(void **state G_GNUC_UNUSED)
{
    write_file("in.cali",
               DECLARE "__rec=node,id=40,attr=8,data=source.function#callpath.address,parent=21\n"
                       "__rec=node,id=41,attr=8,data=source.function#cali.sampler.pc,parent=21\n"
                       "__rec=node,id=42,attr=8,data=sourceloc#cali.sampler.pc,parent=21\n"
                       "__rec=node,id=43,attr=8,data=module#cali.sampler.pc,parent=21\n"
                       "__rec=node,id=44,attr=8,data=sample.frequency,parent=23\n"
                       "__rec=node,id=50,attr=40,data=main\n"
                       "__rec=node,id=51,attr=40,data=solve,parent=50\n"
                       "__rec=ctx,ref=31=51,attr=41=42=43,data=solve=a.c:7=/bin/app\n"
                       "__rec=ctx,ref=31=51,attr=41=42=43=27,data=solve=a.c:7=/bin/app=2\n"
                       "__rec=ctx,ref=30=50,attr=41=42=43,data=main=UNKNOWN:0=/bin/app\n"
                       "__rec=globals,attr=44,data=200\n");
    assert_text(run("\"$0\" export -f folded in.cali | sort", 0),
                "top;main 5000000\ntop;work;main;solve 15000000\n");
    assert_columns("inclusive,count", "\"top\",20000000,\n\"work\",15000000,\n");
    g_autofree char *text = run("report --lines in.cali", 0);
    assert_contains(text, "a.c:7");
    assert_contains(text, "in 4 samples");
    assert_lacks(text, "UNKNOWN");
    /* As a caller it has no module in the file, and must still be one function. */
    assert_text(run("report --functions -f csv in.cali | grep main | grep -vc /bin/app", 1), "0\n");
}

static void other_columns_are_shown_or_named(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", DECLARE "__rec=node,id=40,attr=8,data=attribute.alias,parent=21\n"
                                  "__rec=node,id=41,attr=40,data=Retiring,parent=22\n"
                                  "__rec=node,id=42,attr=8,data=any#topdown.retiring,parent=41\n"
                                  "__rec=node,id=43,attr=8,data=sum#papi.PAPI_TOT_CYC,parent=22\n"
                                  "__rec=node,id=44,attr=8,data=max#size,parent=22\n"
                                  "__rec=node,id=45,attr=8,data=solver,parent=21\n"
                                  "__rec=node,id=46,attr=8,data=cupti.activity.duration,parent=23\n"
                                  "__rec=node,id=47,attr=8,data=cupti.kernel.name,parent=21\n"
                                  "__rec=node,id=48,attr=47,data=axpy\n"
                                  "__rec=ctx,ref=30,attr=28=42=43=44=45,data=10=-0.25=100=3=cg\n"
                                  "__rec=ctx,ref=30,attr=28=42=43=44=45,data=10=0.5=200=8=gmres\n"
                                  "__rec=ctx,ref=31,attr=28=42,data=10=0.75\n"
                                  "__rec=ctx,ref=31=48,attr=46,data=40\n"
                                  "__rec=globals,attr=45=26,data=amg=1\n");
    assert_columns("inclusive,column.count#sum#papi.PAPI_TOT_CYC,column.ns#cupti.activity.duration",
                   "\"top\",30,300,\n\"work\",10,,\n\"axpy\",,,40\n");
    g_autofree char *json = run("report -f json in.cali", 0);
    assert_contains(json, "\"Retiring\": {\"min\": -0.25, \"max\": 0.5}, \"max#size\": 8.0");
    assert_contains(json, "\"globals\": {\"solver\": \"amg\"}");
    g_autofree char *text = run("report in.cali", 0);
    assert_contains(text, "-0.25 to 0.5");
    assert_contains(text, "The file also has solver, which `cali-bpf query` shows");
    assert_prints("\"$0\" export -f html in.cali", "\"heading\":\"Retiring\",\"unit\":\"real\"");
}

static void whole_times_without_a_unit_are_microseconds(void **state G_GNUC_UNUSED)
{
    write_file("in.cali", DECLARE "__rec=node,id=40,attr=8,data=sum#time.duration,parent=22\n"
                                  "__rec=ctx,ref=30,attr=40,data=21948.000000\n");
    assert_columns("self", "\"top\",21948000\n");
    assert_prints("report in.cali", "taken as microseconds");
}

static void save_recording(void)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "top", 1, 100);
    cb_metrics_add_quantity(add_row(profile, thread, "top/work", 4, 200),
                            &(CbQuantity){"cells", CB_TYPE_INT, 2, 9, 4, 5});
    const CbFrame frame = {.function = "solve", .module = "/bin/app", .file = "a.c", .line = 7};
    cb_profile_add_sample(profile, &(CbSample){thread, make_path(profile, "top/work"), NULL,
                                               cb_profile_frame(profile, NULL, &frame),
                                               CB_SAMPLE_CPU, 3, 30});
    save_profile(profile, "own.cali");
}

/* As cali-query writes it: one globals record, at the end, and no value in a hidden node. */
#define REWRITE                                                                                    \
    "awk -F, -v OFS=, '/^__rec=globals/ && !seen++ { next }"                                       \
    " $4 ~ /^data=(stack.(module|file|line)|cali-bpf.quantity)$/ { hidden[substr($2, 4)] }"        \
    " /^__rec=node/ && substr($3, 6) in hidden { $4 = \"data=\" } 1' "

static void a_rewritten_recording_keeps_its_numbers(void **state G_GNUC_UNUSED)
{
    save_recording();
    g_free(run(REWRITE "own.cali >in.cali", 0));
    assert_text(run("grep -c data=, in.cali | grep -vx 0 | wc -l", 0), "1\n");
    assert_columns("count,self", "\"top\",1,100\n\"work\",4,200\n");
    assert_prints("report in.cali", "sum#cells");
    assert_prints("report --lines in.cali", "a.c:7");
}

static void a_filtered_recording_invents_no_calls(void **state G_GNUC_UNUSED)
{
    save_recording();
    g_free(run("query -q 'where region=work format cali' own.cali | " REWRITE ">in.cali", 0));
    assert_columns("count,inclusive", "\"top\",,200\n\"work\",4,200\n");
    assert_prints("report in.cali", "left records out");
}

static void an_aggregated_recording_keeps_its_times(void **state G_GNUC_UNUSED)
{
    save_recording();
    g_free(run("query -o in.cali -q 'select *,sum(time.duration.ns),sum(region.count) "
               "group by path,process.index,thread.index format cali' own.cali",
               0));
    assert_columns("count,self", "\"top\",1,100\n\"work\",4,200\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(summed_events_are_as_many_calls),
        SCRATCH_TEST(summed_events_without_a_count_give_no_calls),
        SCRATCH_TEST(ranks_follow_from_the_sum_and_the_mean),
        SCRATCH_TEST(sums_follow_from_the_mean_and_the_count),
        SCRATCH_TEST(a_mean_of_more_than_the_ranks_is_no_spread),
        SCRATCH_TEST(figures_over_ranks_of_parts_are_not_the_wholes),
        SCRATCH_TEST(joined_runs_keep_times_that_are_only_inclusive),
        SCRATCH_TEST(a_reduced_file_is_exported_with_its_ranks),
        SCRATCH_TEST(diff_compares_time_per_rank),
        SCRATCH_TEST(diff_leaves_out_the_start_of_mpi),
#if CALI_BPF_TEST_LUA
        SCRATCH_TEST(the_imbalance_is_advised_without_a_rank),
        SCRATCH_TEST(an_imbalance_of_many_parts_is_their_parents),
        SCRATCH_TEST(a_series_that_slows_down_is_advised),
#endif
        SCRATCH_TEST(a_series_goes_to_its_loop_and_adds_no_time),
        SCRATCH_TEST(a_series_without_its_loop_is_no_region),
        SCRATCH_TEST(the_monitors_records_are_blocks),
        SCRATCH_TEST(samples_have_their_stacks_and_lines),
        SCRATCH_TEST(other_columns_are_shown_or_named),
        SCRATCH_TEST(whole_times_without_a_unit_are_microseconds),
        SCRATCH_TEST(a_rewritten_recording_keeps_its_numbers),
        SCRATCH_TEST(a_filtered_recording_invents_no_calls),
        SCRATCH_TEST(an_aggregated_recording_keeps_its_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
