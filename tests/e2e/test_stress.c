/*
 * Whatever a program does (targets/stress.c) and whatever happens to its profiler, the marks that
 * it made are those that were recorded plus those that are told of as lost.
 *
 * CALI_BPF_STRESS="SEED SECONDS" sets the seed, and how long each case runs.
 */
#include "tests/e2e/harness.h"

#include <stdio.h>
#include <stdlib.h>

static uint32_t seed = 1;
static int64_t duration_ms = 2000;

static const char *command(void)
{
    bring("stress");
    bring("alpha.so");
    return text_of("./stress %u %" PRId64, seed, duration_ms);
}

/* Stops the profiler for up to a second now and then, for as long as the program runs. */
static void harass(const Child *recorder, int64_t for_ms)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const int64_t end_us = g_get_monotonic_time() + for_ms * 1000;
    while (g_get_monotonic_time() < end_us) {
        g_usleep((gulong)g_rand_int_range(random, 1000, 500000));
        kill(recorder->pid, SIGSTOP);
        g_usleep((gulong)g_rand_int_range(random, 1000,
                                          g_rand_int_range(random, 0, 4) ? 100000 : 1000000));
        kill(recorder->pid, SIGCONT);
    }
}

static void expect_balance(json_t *profile, const Child *program)
{
    const int64_t made = told(program, "made"), marks = number(profile, "health/marks");
    const int64_t lost = number(profile, "health/lost_marks");
    printf("%" PRId64 " processes made %" PRId64 " marks: %" PRId64 " recorded, %" PRId64 " lost\n",
           told(program, "processes"), made, marks, lost);
    CHECK(marks + lost == made, "they do not add up: %s", remarks(profile));
    EXPECT_AT_LEAST(marks, made / 2);
    EXPECT_EQUAL(loss(profile, "unaccounted") + loss(profile, "corrupt"), 0);
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 0);
}

DEFINE_TEST(under_run)
{
    Child *recorder = await_pause(spawn_recorder(NULL, "run -- %s", command()));
    resume(recorder);
    harass(recorder, duration_ms);
    expect_balance(collect(recorder), recorder);
}

DEFINE_TEST(beside_a_recorder_that_is_killed)
{
    Child *program = start("%s", command());
    Child *victim = attach("-p %d -o killed.cali --exclude literal", program->pid);
    Child *recorder = attach("-p %d", program->pid);
    resume(program);
    harass(victim, duration_ms / 2);
    POLL_UNTIL(access("killed.cali", F_OK) == 0);
    kill(victim->pid, SIGKILL);
    harass(recorder, duration_ms / 2);
    expect_exit(program, 0);
    expect_balance(collect(recorder), program);
}

DEFINE_TEST(whose_run_is_killed)
{
    Child *recorder = await_pause(spawn_recorder(NULL, "run -- %s", command()));
    resume(recorder);
    harass(recorder, duration_ms / 2);
    POLL_UNTIL(access("out.cali", F_OK) == 0);
    kill(recorder->pid, SIGKILL);
    await_text(recorder, &recorder->out, "made ");
    json_t *profile = report("out.cali");
    EXPECT_BETWEEN(number(profile, "health/marks") + number(profile, "health/lost_marks"), 0,
                   told(recorder, "made"));
    EXPECT(json_is_false(member(profile, "health/complete")) ||
           number(profile, "health/marks") == told(recorder, "made"));
}

int main(int argc, char **argv)
{
    char *rest = getenv("CALI_BPF_STRESS");
    if (rest) {
        seed = (uint32_t)strtoul(rest, &rest, 10);
        duration_ms = strtol(rest, NULL, 10) * 1000;
    }
    const struct CMUnitTest tests[] = {
        TEST(under_run),
        BPF_ONLY(beside_a_recorder_that_is_killed),
        TEST(whose_run_is_killed),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
