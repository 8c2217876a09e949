/*
 * Where the time went and why. The puppet measures each region from just inside its marks and from
 * just outside them, and the report must lie between the two.
 */
#include "tests/e2e/harness.h"

#include <math.h>
#include <stdlib.h>

/* Within 5% of the range, unless the clocks are an emulator's. */
static void expect_time(json_t *row, const char *key, int64_t low_ns, int64_t high_ns)
{
    const int64_t value_ns = number(row, key);
    if (!emulated())
        expect_between(text_of("%s of %s", key, name_of(row)), value_ns, low_ns - low_ns / 20,
                       high_ns + high_ns / 20);
}

static json_t *expect_as_measured(json_t *profile, const Child *target, const char *name)
{
#define TOLD(what) told(target, text_of("%s.%s", name, what))
    json_t *row = region(profile, name);
    EXPECT_EQUAL(number(row, "count"), 1);
    EXPECT_BETWEEN(number(row, "context_switches"), TOLD("inner.switches"), TOLD("outer.switches"));
    EXPECT_BETWEEN(number(row, "page_faults"), TOLD("inner.faults"), TOLD("outer.faults"));
    EXPECT_EQUAL(number(row, "cpu_ns") + number(row, "blocked_ns") + number(row, "runqueue_ns"),
                 number(row, "self_ns"));
    /* The puppet's clock runs on while the profiler handles its faults and switches. */
    expect_time(row, "inclusive_ns", TOLD("inner.wall_ns") - number(profile, "health/overhead_ns"),
                TOLD("outer.wall_ns"));
    return row;
#undef TOLD
}

DEFINE_TEST(sleeping_spinning_and_touching)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    Child *target = start("./puppet pause measure sleep { repeat 100 { sleep 2000 } }"
                          " measure spin { spin 200000 } measure touch { touch 1000 }");
    json_t *profile = record_rest(target, "");
    expect_healthy(profile);
    EXPECT_EQUAL(loss(profile, "kernel_events"), 0);

    json_t *sleep = expect_as_measured(profile, target, "sleep");
    expect_time(sleep, "blocked_ns", 150 * MS, told(target, "sleep.outer.wall_ns"));
    expect_time(sleep, "cpu_ns", 0, number(sleep, "self_ns") / 3);

    json_t *spin = expect_as_measured(profile, target, "spin");
    expect_time(spin, "cpu_ns", 190 * MS, told(target, "spin.outer.wall_ns"));
    expect_time(spin, "blocked_ns", 0, number(spin, "self_ns") / 20);

    json_t *touch = expect_as_measured(profile, target, "touch");
    EXPECT_BETWEEN(number(touch, "page_faults"), 1000, 1020);
    EXPECT_AT_MOST(number(sleep, "page_faults") + number(spin, "page_faults"), 20);
}

DEFINE_TEST(waiting_for_a_cpu)
{
    Child *target = start("./puppet pin repeat 2 { thread { spin 100000000 } } pause"
                          " measure crowded { spin 100000 }");
    json_t *row = expect_as_measured(record_rest(target, ""), target, "crowded");
    const int64_t off_cpu_ns =
        told(target, "crowded.outer.wall_ns") - told(target, "crowded.inner.cpu_ns");
    EXPECT_AT_LEAST(number(row, "runqueue_ns"), 1);
    expect_time(row, "runqueue_ns", 50 * MS, off_cpu_ns + 10 * MS);
    expect_time(row, "cpu_ns", 90 * MS, number(row, "self_ns") - 50 * MS);
    expect_time(row, "blocked_ns", 0, number(row, "self_ns") / 20);
}

static int64_t delay_between(const Child *target, const char *from, const char *to)
{
    return told(target, to) - told(target, from);
}

/* Nothing preempts the sleeper, and the wait at the end of each sleep is not the next region's. */
DEFINE_TEST(waiting_for_a_cpu_after_a_wake_up)
{
    Child *run = spawn_recorder(
        NULL, "run -- ./puppet pin thread { spin 100000000 } wake-meekly tell-delay before"
              " in meek { tell-delay first repeat 60 { sleep 500 } tell-delay last }"
              " tell-delay after priority 1 in urgent { repeat 100 { sleep 500 } } tell-delay end");
    json_t *profile = collect(run);
    const int64_t delay_ns = delay_between(run, "first", "last");
    EXPECT_AT_LEAST(delay_ns, 20 * MS);
    expect_time(region(profile, "meek"), "runqueue_ns", delay_ns * 9 / 10,
                delay_between(run, "before", "after"));
    expect_time(region(profile, "urgent"), "runqueue_ns", 0,
                delay_between(run, "after", "end") + delay_ns / 10);
}

/* Many times what the in-process collector's ring holds. */
DEFINE_TEST(a_long_region_with_many_waits)
{
    Child *target = start("./puppet pin thread { spin 100000000 } pause tell-delay before"
                          " measure many { tell-delay first repeat 800 { sleep 100 spin 100 }"
                          " touch 2000 tell-delay last } tell-delay after");
    json_t *profile = record_rest(target, "");
    json_t *row = expect_as_measured(profile, target, "many");
    EXPECT_EQUAL(loss(profile, "kernel_events"), 0);
    expect_time(row, "runqueue_ns", delay_between(target, "first", "last") * 9 / 10,
                delay_between(target, "before", "after"));
    expect_time(row, "blocked_ns", 50 * MS,
                told(target, "many.outer.wall_ns") - told(target, "many.inner.cpu_ns") -
                    delay_between(target, "first", "last") + number(profile, "health/overhead_ns"));
}

DEFINE_TEST(blocked_from_before_the_start_to_the_end)
{
    Child *target = start("./puppet thread { in stuck { meet 2 hang } } meet 2 sleep 20000 pause"
                          " sleep 100000");
    json_t *stuck = region(record_rest(target, ""), "stuck");
    expect_time(stuck, "blocked_ns", MAX(99 * MS, number(stuck, "self_ns") * 8 / 10),
                number(stuck, "self_ns"));
}

DEFINE_TEST(user_against_system_time)
{
    json_t *profile = record_run("%s-- ./puppet in user { spin 400000 } in system { spin-in-kernel"
                                 " 400000 } visit instant 1",
                                 in_process() ? "--cpu-times " : "");
    json_t *user = region(profile, "user"), *system = region(profile, "system");
    EXPECT_EQUAL(number(user, "user_ns") + number(user, "system_ns"), number(user, "cpu_ns"));
    EXPECT_AT_LEAST(number(user, "user_ns"), number(user, "system_ns"));
    EXPECT_AT_LEAST(number(system, "system_ns"), number(system, "user_ns"));

    json_t *instant = region(profile, "instant");
    if (json_integer_value(json_object_get(instant, "ticks")) == 0)
        EXPECT(!json_object_get(instant, "user_ns") && !json_object_get(instant, "system_ns"));
}

DEFINE_TEST(counters_are_self_values)
{
    json_t *profile =
        record_run("-- ./puppet in parent { in child { touch 500 sleep 100000 } spin 20000 }");
    json_t *parent = region(profile, "parent"), *child = region(profile, "parent/child");
    EXPECT_EQUAL(number(parent, "inclusive_ns"),
                 number(parent, "self_ns") + number(child, "inclusive_ns"));
    EXPECT_EQUAL(number(parent, "max_ns"), number(parent, "inclusive_ns"));
    EXPECT_AT_LEAST(number(child, "page_faults"), 500);
    EXPECT_AT_MOST(number(parent, "page_faults"), 20);
    expect_time(parent, "blocked_ns", 0, number(child, "blocked_ns") / 2);
}

#define VISITS 200

static void read_durations(const Child *target, const char *key, int64_t durations_ns[VISITS])
{
    const char *at = target->out.text->str;
    for (int i = 0; i < VISITS; i++) {
        at = strstr(at, key);
        EXPECT(at);
        at += strlen(key);
        durations_ns[i] = g_ascii_strtoll(at, NULL, 10);
    }
}

static int compare_durations(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static double mean_of(const int64_t values[VISITS])
{
    double sum = 0;
    for (int i = 0; i < VISITS; i++)
        sum += (double)values[i];
    return sum / VISITS;
}

DEFINE_TEST(statistics_of_visits)
{
    Child *target = start("./puppet pause repeat %d { measure v { spin-longer 15 } }", VISITS);
    json_t *row = region(record_rest(target, ""), "v");
    EXPECT_EQUAL(number(row, "count"), VISITS);
    int64_t inner[VISITS], outer[VISITS];
    read_durations(target, "v.inner.wall_ns ", inner);
    read_durations(target, "v.outer.wall_ns ", outer);

    /* Two series' deviations differ by no more than the root mean square of their differences. */
    const double mean = mean_of(inner);
    double variance = 0, doubt = 0;
    for (int i = 0; i < VISITS; i++) {
        variance += pow((double)inner[i] - mean, 2) / VISITS;
        doubt += pow((double)(outer[i] - inner[i]), 2) / VISITS;
    }
    expect_time(row, "stddev_ns", (int64_t)(sqrt(variance) - sqrt(doubt)),
                (int64_t)(sqrt(variance) + sqrt(doubt)));
    expect_time(row, "mean_ns", (int64_t)mean, (int64_t)mean_of(outer));

    qsort(inner, VISITS, sizeof *inner, compare_durations);
    qsort(outer, VISITS, sizeof *outer, compare_durations);
    expect_time(row, "min_ns", inner[0] - 100 * US, outer[0]);
    expect_time(row, "max_ns", inner[VISITS - 1], outer[VISITS - 1]);
    static const int percents[] = {50, 90, 99};
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        const int rank = VISITS * percents[i] / 100;
        expect_time(row, text_of("p%d_ns", percents[i]), inner[rank - 1], outer[rank]);
    }
}

DEFINE_TEST(summed_and_elapsed_time_are_told_apart)
{
    json_t *profile = record_run("-- ./puppet threads 8 { in together { meet 8 sleep 100000 } }");
    json_t *row = region(profile, "together");
    EXPECT_EQUAL(number(row, "threads"), 8);
    EXPECT_EQUAL(number(profile, "totals/region_ns"), number(row, "inclusive_ns"));
    EXPECT(fabs(json_number_value(member(row, "percent")) - 100) < 0.01);
    expect_time(row, "inclusive_ns", 800 * MS, 8 * number(profile, "meta/duration_ns"));
    expect_time(row, "max_ns", 100 * MS, number(profile, "meta/duration_ns"));
}

/* A trap costs many times what an empty region does, so most of this run is overhead. */
DEFINE_TEST(own_cost_is_kept_out_and_flagged)
{
    Child *target = start("./puppet pause measure all { work %d }", scaled(50000, 1000));
    json_t *profile = record_rest(target, "");
    json_t *all = region(profile, "all");
    const int64_t overhead_ns = number(profile, "health/overhead_ns");
    EXPECT_AT_LEAST(overhead_ns, 1);
    expect_time(all, "inclusive_ns", told(target, "all.inner.wall_ns") - overhead_ns,
                told(target, "all.outer.wall_ns") - overhead_ns * 9 / 10);
    if (!emulated() && strcmp(marks_mode(), "direct") == 0) {
        EXPECT_AT_MOST(number(region(profile, "all/work/left"), "p50_ns"),
                       overhead_ns / number(profile, "health/marks") / 2);
        expect_match(remarks(profile), "overhead.*--exclude '?(left|right)");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE_IN_BOTH_MODES(sleeping_spinning_and_touching, ""),
        CASE(sleeping_spinning_and_touching, "cycle-counter"),
        BOTH_MODES(waiting_for_a_cpu),
        TEST(waiting_for_a_cpu_after_a_wake_up),
        TEST(a_long_region_with_many_waits),
        TEST(blocked_from_before_the_start_to_the_end),
        TEST(user_against_system_time),
        TEST(counters_are_self_values),
        BOTH_MODES(statistics_of_visits),
        TEST(summed_and_elapsed_time_are_told_apart),
        BOTH_MODES(own_cost_is_kept_out_and_flagged),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
