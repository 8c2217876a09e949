/* Files laid out as Caliper lays out its profiles and traces. */
#include "tests/unit/tools/support.h"

/* Properties: nested strings (40), plain strings (41), integers (42), doubles (43). */
#define DECLARE                                                                                    \
    "__rec=node,id=40,attr=10,data=276,parent=3\n"                                                 \
    "__rec=node,id=41,attr=10,data=84,parent=3\n"                                                  \
    "__rec=node,id=42,attr=10,data=85,parent=1\n"                                                  \
    "__rec=node,id=43,attr=10,data=85,parent=5\n"                                                  \
    "__rec=node,id=50,attr=8,data=function,parent=40\n"                                            \
    "__rec=node,id=51,attr=8,data=loop,parent=40\n"                                                \
    "__rec=node,id=60,attr=50,data=top\n"                                                          \
    "__rec=node,id=61,attr=51,data=steps,parent=60\n"

static CbProfile *load_text(const char *text)
{
    write_file("in.cali", text);
    return load_profile("in.cali");
}

/* In two pieces, the newer first; the second iteration crosses from one to the other. */
static void a_trace_gives_visits_and_iterations(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile =
        load_text(DECLARE "__rec=node,id=69,attr=8,data=time.offset.ns,parent=42\n"
                          "__rec=node,id=70,attr=8,data=time.duration.ns,parent=42\n"
                          "__rec=node,id=71,attr=8,data=event.begin#function,parent=41\n"
                          "__rec=node,id=72,attr=8,data=event.begin#loop,parent=41\n"
                          "__rec=node,id=73,attr=8,data=event.end#loop,parent=41\n"
                          "__rec=node,id=74,attr=8,data=event.begin#iteration#steps,parent=42\n"
                          "__rec=node,id=75,attr=8,data=event.end#iteration#steps,parent=42\n"
                          "__rec=ctx,ref=61,attr=75=70=69,data=7=20=167\n"
                          "__rec=ctx,ref=61,attr=73=70=69,data=steps=3=170\n"
                          "__rec=ctx,attr=71=70=69,data=top=100=100\n"
                          "__rec=ctx,ref=60,attr=72=70=69,data=steps=5=105\n"
                          "__rec=ctx,ref=61,attr=74=70=69,data=6=1=106\n"
                          "__rec=ctx,ref=61,attr=75=70=69,data=6=40=146\n"
                          "__rec=ctx,ref=61,attr=74=70=69,data=7=1=147\n");
    const CbMetrics *top = &find_row(profile, "top")->metrics;
    const CbMetrics *loop = &find_row(profile, "top/steps")->metrics;
    assert_int_equal(top->count, 0);
    assert_int_equal(top->open, 1);
    assert_int_equal(top->self_ns, 5);
    assert_int_equal(loop->count, 1);
    assert_int_equal(loop->visits.sum_ns, 65);
    assert_int_equal(loop->iterations.count, 2);
    assert_int_equal(loop->iterations.min_ns, 20);
    assert_int_equal(loop->slowest_iteration, 6);
    assert_int_equal(loop->measured, 0);
    assert_true(cb_profile_health(profile)->uncounted);
    assert_true(cb_profile_health(profile)->complete);
}

static void a_profile_gives_self_times_by_rank_and_no_visits(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile =
        load_text(DECLARE "__rec=node,id=70,attr=8,data=max#time.duration,parent=43\n"
                          "__rec=node,id=71,attr=8,data=sum#time.duration,parent=43\n"
                          "__rec=node,id=72,attr=8,data=count,parent=42\n"
                          "__rec=node,id=73,attr=8,data=mpi.rank,parent=42\n"
                          "__rec=ctx,ref=60,attr=70=71=72=73,data=9=0.25=7=3\n"
                          "__rec=ctx,ref=60,attr=70=71=72=73,data=9=0.5=7=4\n");
    const CbContents *contents = cb_profile_contents(profile);
    const CbRow *row = find_row(profile, "top");
    assert_int_equal(contents->processes->len, 2);
    assert_int_equal(row->thread->process->rank, 3);
    assert_int_equal(row->metrics.self_ns, 250000000);
    assert_int_equal(row->metrics.visits.count, 0);
    assert_true(row->metrics.unknown & CB_UNKNOWN_COUNT);
    assert_contains(contents->notes->pdata[0], "no unit for sum#time.duration");
}

static void ends_are_calls_except_in_loops(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile =
        load_text(DECLARE "__rec=node,id=70,attr=8,data=sum#region.count,parent=43\n"
                          "__rec=ctx,ref=60,attr=70,data=2.000000\n"
                          "__rec=ctx,ref=61,attr=70,data=22.000000\n");
    assert_int_equal(find_row(profile, "top")->metrics.count, 2);
    assert_true(find_row(profile, "top")->metrics.unknown & CB_UNKNOWN_TIME);
    assert_true(find_row(profile, "top/steps")->metrics.unknown & CB_UNKNOWN_COUNT);
}

static void self_time_follows_from_inclusive_time(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile =
        load_text(DECLARE "__rec=node,id=70,attr=8,data=attribute.unit,parent=41\n"
                          "__rec=node,id=71,attr=70,data=msec,parent=43\n"
                          "__rec=node,id=72,attr=8,data=sum#inclusive#sum#time.duration,parent=71\n"
                          "__rec=ctx,ref=60,attr=72,data=5\n"
                          "__rec=ctx,ref=61,attr=72,data=1.5\n");
    assert_int_equal(find_row(profile, "top")->metrics.self_ns, 3500000);
    assert_int_equal(find_row(profile, "top/steps")->metrics.self_ns, 1500000);
}

static void in_an_early_trace_strings_with_events_are_regions(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile =
        load_text("__rec=node,id=20,attr=8,data=cali.snapshot.event.begin,parent=2\n"
                  "__rec=node,id=21,attr=8,data=event.set#stage,parent=3\n"
                  "__rec=node,id=22,attr=8,data=stage,parent=3\n"
                  "__rec=node,id=23,attr=25,data=usec,parent=2\n"
                  "__rec=node,id=24,attr=8,data=time.inclusive.duration,parent=23\n"
                  "__rec=node,id=25,attr=8,data=time.unit,parent=3\n"
                  "__rec=node,id=30,attr=22,data=load\n"
                  "__rec=ctx,ref=30,attr=21=24,data=run=12\n");
    assert_int_equal(find_row(profile, "load")->metrics.count, 1);
    assert_int_equal(find_row(profile, "load")->metrics.self_ns, 12000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_trace_gives_visits_and_iterations),
        SCRATCH_TEST(a_profile_gives_self_times_by_rank_and_no_visits),
        SCRATCH_TEST(ends_are_calls_except_in_loops),
        SCRATCH_TEST(self_time_follows_from_inclusive_time),
        SCRATCH_TEST(in_an_early_trace_strings_with_events_are_regions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
