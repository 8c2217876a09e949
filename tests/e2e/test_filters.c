/* --include and --exclude. */
#include "tests/e2e/harness.h"

DEFINE_TEST(exclude)
{
    json_t *profile = record_run("--exclude 'w*' --exclude 'r?ght' -- ./puppet in outer"
                                 " { work 20000 in wait { sleep 100000 touch 300 } }");
    expect_visits(profile, "outer", 1);
    expect_visits(profile, "outer/left", 20000);
    EXPECT_EQUAL(n_regions(profile), 2);
    expect_healthy(profile);

    json_t *outer = region(profile, "outer");
    EXPECT_AT_LEAST(number(outer, "page_faults"), 300);
    EXPECT_AT_LEAST(number(outer, "blocked_ns"), emulated() ? 1 : 90 * MS);
    EXPECT_AT_LEAST(number(outer, "self_ns"), number(outer, "blocked_ns"));
}

DEFINE_TEST(include)
{
    json_t *profile =
        record_rest(start("./puppet in outer { in middle { pause work 100 } } work 5"),
                    "--include outer --include 'l*'");
    expect_visits(profile, "outer", 1);
    expect_visits(profile, "outer/left", 100);
    expect_visits(profile, "left", 5);
    EXPECT_EQUAL(n_regions(profile), 3);
    expect_healthy(profile);
}

DEFINE_TEST(exclude_wins_over_include)
{
    json_t *profile =
        record_run("--include 'n*' --exclude 'n1*' -- ./puppet each-name 20 { work 1 }");
    expect_visits(profile, "n0", 1);
    EXPECT_EQUAL(n_regions(profile), 9);
}

DEFINE_TEST(excluded_loop)
{
    json_t *profile = record_run("--exclude steps -- ./puppet loop steps 50 0 { }");
    expect_only_work(profile, 50);
    EXPECT(!json_object_get(region(profile, "work"), "iterations"));
}

DEFINE_TEST(everything_left_out)
{
    json_t *profile = record_run("--include nothing -- ./puppet work 10");
    EXPECT_EQUAL(n_regions(profile), 0);
    expect_match(remarks(profile), "--include");
}

#define BATCH 1000

/* Gives the number of batches that it took. */
static int64_t advance_until_muted(Child *target)
{
    int64_t batches = 0;
    POLL_UNTIL((advance(target), batches++, told(target, "sent") < BATCH / 10));
    return batches;
}

static Child *start_batches(void)
{
    return start("./puppet begin outer repeat 1000000 { pause count-sent { visit tiny %d }"
                 " visit kept 1 }",
                 BATCH);
}

/* A mark that reaches no ring and no trap costs about what a dormant one does. */
DEFINE_TEST(excluded_marks_are_not_even_sent)
{
    Child *target = start_batches();
    Child *recorder = attach("--exclude tiny -p %d", target->pid);
    const int64_t batches = advance_until_muted(target);
    json_t *profile = stop(recorder);
    expect_visits(profile, "outer/kept", batches);
    EXPECT_EQUAL(n_regions(profile), 2);
    expect_healthy(profile);

    recorder = attach("-p %d", target->pid);
    advance(target);
    expect_visits(stop(recorder), "outer/tiny", BATCH);
}

/* A process that asks to be selected may be so already, by itself or through its parent. */
static void excluded_marks_are_not_sent_under_run(void **state)
{
    Child *recorder = await_pause(
        spawn_recorder(NULL,
                       "run --exclude tiny -- ./puppet work 1 %s { work %d repeat 1000000 {"
                       " pause count-sent { visit tiny %d } } }",
                       (const char *)*state, 2 * past_the_window(), BATCH));
    EXPECT_AT_LEAST(advance_until_muted(recorder), 1);
}

DEFINE_TEST(filter_of_one_recording_hides_nothing_from_another)
{
    Child *target = start_batches();
    Child *filtered = attach("--exclude tiny -o filtered.cali -p %d", target->pid);
    const int64_t batches = advance_until_muted(target);
    Child *whole = attach("-p %d", target->pid);
    advance(target);
    json_t *profile = stop(whole);
    expect_visits(profile, "outer/tiny", BATCH);
    expect_healthy(profile);

    kill(filtered->pid, SIGINT);
    expect_exit(filtered, 0);
    profile = report("filtered.cali");
    expect_visits(profile, "outer/kept", batches + 1);
    EXPECT_EQUAL(n_regions(profile), 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_MODES(exclude),
        BOTH_MODES(include),
        TEST(exclude_wins_over_include),
        TEST(excluded_loop),
        TEST(everything_left_out),
        BOTH_MODES(excluded_marks_are_not_even_sent),
        CASE(excluded_marks_are_not_sent_under_run, "repeat 1"),
        CASE(excluded_marks_are_not_sent_under_run, "fork"),
        TEST(filter_of_one_recording_hides_nothing_from_another),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
