/* Each rule on a real recording of a program with its defect, and of the mended twin. */
#include "tests/e2e/harness.h"

#define SYSCALLS "--counters syscalls,io"

typedef struct {
    const char *rule;
    const char *options;
    const char *place; /* the region or function that it must name first */
} Defect;

/* Ahead of other tests, whose load would make the defect a small part of the time. */
static json_t *advice_on(const Defect *defect, const char *variant)
{
    const int n_ranks = g_str_equal(defect->rule, "rank-imbalance") ? 2 : 1;
    for (int rank = 0; rank < n_ranks; rank++) {
        const char *launcher = n_ranks > 1 ? text_of("PMI_RANK=%d PMI_SIZE=2", rank) : "";
        output_of("nice -n -15 env %s " CALI_BPF_COMMAND " run -o %s.%%r.cali %s %s -- " DEFECTS
                  " %s %s",
                  launcher, variant, in_process() ? "--collector in-process" : "", defect->options,
                  defect->rule, variant);
    }
    json_t *advice = parse_json(output_of("cali-bpf advise --format json %s.0.cali %s", variant,
                                          n_ranks > 1 ? text_of("%s.1.cali", variant) : ""));
    EXPECT_EQUAL((int64_t)json_array_size(member(advice, "broken_rules")), 0);
    return advice;
}

/* -1 if the rule is not in the list. */
static int place_of(json_t *advice, const char *list, const char *rule)
{
    json_t *items = member(advice, list);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (g_str_equal(string(json_array_get(items, i), "rule"), rule))
            return (int)i;
    return -1;
}

static void expect_found(const Defect *defect)
{
    json_t *advice = advice_on(defect, "defect");
    const int place = place_of(advice, "advice", defect->rule);
    EXPECT_BETWEEN(place, 0, 2);
    json_t *piece = member(advice, text_of("advice/%d", place));
    const gboolean by_function = g_str_equal(defect->rule, "hot-functions");
    expect_match(string(piece, by_function ? "functions/0" : "regions/0"),
                 text_of("^%s$", defect->place));
    expect_match(string(piece, "evidence/0"), "[0-9]");
    if (!matches(string(piece, "command"), " -- "))
        output_of("%s", string(piece, "command"));
}

DEFINE_TEST(found_and_then_mended)
{
    const Defect *defect = *state;
    expect_found(defect);
    json_t *advice = advice_on(defect, "mended");
    EXPECT_EQUAL(place_of(advice, "advice", defect->rule), -1);
    EXPECT_EQUAL(place_of(advice, "lacking", defect->rule), -1);
    EXPECT_EQUAL(number(advice, "cutoffs/hidden"), 0);
}

DEFINE_TEST(a_poll_of_nothing_is_a_sleep)
{
    json_t *advice = advice_on(&(Defect){"sleeping", SYSCALLS, NULL}, "defect");
    EXPECT_EQUAL(place_of(advice, "advice", "io-wait"), -1);
    const int place = place_of(advice, "advice", "sleeping");
    expect_match(string(advice, text_of("advice/%d/evidence/1", place)), "^retry: .* in 10 sleeps");
}

/* No twin: on a busy machine this rule is right about any program. */
DEFINE_TEST(a_rival_takes_the_cpu)
{
    expect_found(&(Defect){"cpu-wait", "", "work"});
}

DEFINE_TEST(a_healthy_program_gets_no_advice)
{
    const Defect twin = {"hot-functions", "--sample 499 --off-cpu " SYSCALLS ",memory", NULL};
    json_t *advice = advice_on(&twin, "mended");
    EXPECT_EQUAL((int64_t)json_array_size(member(advice, "advice")),
                 place_of(advice, "advice", "cpu-wait") + 1);
    expect_match(string(advice, "focus/executable"), "/defects$");
    expect_match(string(advice, "focus/executable_modified"), "^2\\d\\d\\d-\\d\\d-\\d\\dT");
}

DEFINE_TEST(the_suggested_measurement_finds_the_cause)
{
    json_t *advice = advice_on(&(Defect){"blocked", "", NULL}, "defect");
    const int lack = place_of(advice, "lacking", "sleeping");
    EXPECT_AT_LEAST(lack, 0);
    output_of("%s", string(advice, text_of("lacking/%d/command", lack)));
    advice = parse_json(output_of("cali-bpf advise --format json"));
    EXPECT_EQUAL((int64_t)json_array_size(member(advice, "recordings")), 2);
    EXPECT_BETWEEN(place_of(advice, "advice", "sleeping"), 0, 2);
    EXPECT_EQUAL(place_of(advice, "advice", "blocked"), -1);
}

DEFINE_TEST(the_suggested_measurement_records_the_same_regions)
{
    record_run("--exclude 'l*' -- ./puppet work 7");
    json_t *advice = parse_json(output_of("cali-bpf advise -f json out.cali"));
    MUST(unlink("out.cali") == 0);
    const int lack = place_of(advice, "lacking", "hot-functions");
    output_of("%s", string(advice, text_of("lacking/%d/command", lack)));
    json_t *again = report("%s", "");
    EXPECT_EQUAL(visits(again, "work/right"), 7);
    EXPECT_EQUAL(visits(again, "work/left"), 0);
}

// clang-format off
#define DEFECT(rule, options, place) \
    {rule " " options, found_and_then_mended, set_up, tear_down, &(Defect){rule, options, place}}
#define BPF_DEFECT(rule, options, place) \
    {rule " (bpf) " options, found_and_then_mended, set_up, tear_down, &(Defect){rule, options, place}}
// clang-format on

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        DEFECT("blocked", "", "retry"),
        DEFECT("hot-functions", "--sample 499", "search"),
        BPF_DEFECT("io-wait", SYSCALLS, "fetch"),
        BPF_DEFECT("io-wait", "--off-cpu", "fetch"),
        DEFECT("latency-tail", "", "request"),
        BPF_DEFECT("lock-contention", SYSCALLS, "update"),
        BPF_DEFECT("lock-contention", "--off-cpu", "update"),
        DEFECT("losses", "", "step"),
        DEFECT("oversubscription", "", "work"),
        DEFECT("page-faults", "--counters memory", "fill"),
        DEFECT("rank-imbalance", "", "solve"),
        DEFECT("serial-part", "", "main/prepare"),
        BPF_DEFECT("sleeping", SYSCALLS, "retry"),
        DEFECT("slowing-iterations", "", "steps"),
        BPF_DEFECT("small-io", SYSCALLS, "log"),
        DEFECT("small-io", "--counters io", "log"),
        BPF_DEFECT("system-time", "", "look up"),
        DEFECT("system-time", "--cpu-times", "look up"),
        DEFECT("thread-imbalance", "", "work"),
        DEFECT("tiny-regions", "", "add"),
        BPF_ONLY(a_poll_of_nothing_is_a_sleep),
        TEST(a_rival_takes_the_cpu),
        BPF_ONLY(a_healthy_program_gets_no_advice),
        BPF_ONLY(the_suggested_measurement_finds_the_cause),
        TEST(the_suggested_measurement_records_the_same_regions),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
