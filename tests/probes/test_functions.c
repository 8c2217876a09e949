/* --func and --usdt, as far as they depend on the kernel. */
#include "tests/e2e/harness.h"

#define NAP (20 * MS)

DEFINE_TEST(calls_of_every_kind)
{
    bring("calls");
    json_t *profile = record_run("--func main --func 'f*' -- ./calls counts recursion tails leaps "
                                 "signals");
    expect_healthy(profile);
    expect_visits(profile, "main", 1);
    expect_visits(profile, "main/f1", 20);
    expect_visits(profile, "main/f1/f3", 2000);
    expect_visits(profile, "main/f2", 20 + 2);

    expect_visits(profile, "main/f_recursive", 2);
    expect_visits(profile, "main/f_recursive/f_recursive", 2);
    expect_visits(profile, "main/f_recursive/f_recursive/f_recursive", 1);

    expect_visits(profile, "main/f_to_probed/f3", 1);
    expect_visits(profile, "main/f_through_pointer/f3", 1);
    const int64_t nap_ns = NAP * scaled(9, 3) / 10;
    EXPECT_AT_LEAST(number(region(profile, "main/f_to_unprobed"), "self_ns"), nap_ns);
    EXPECT_AT_LEAST(number(region(profile, "main/f_to_library"), "self_ns"), nap_ns);
    expect_visits(profile, "main/f_switch", 7);
    expect_visits(profile, "main/f_spin", 1);
    EXPECT(!matches(remarks(profile), "ended in a jump"));

    expect_visits(profile, "main/f_catcher/f_deep/f_leap", 5);
    expect_visits(profile, "main/f_catcher/f2", 5);
    expect_visits(profile, "main/f_interrupted/f2", 1);
    expect_visits(profile, "main/f_interrupted/f3", 1);
    EXPECT_EQUAL(n_regions(profile), 22);
}

DEFINE_TEST(among_marks_and_exceptions)
{
    bring("mixed");
    json_t *profile =
        record_run("--trace --group-by iteration#none --func 'app::*' --func main -- ./mixed");
    expect_healthy(profile);
    expect_visits(profile, "main/app::solve()/steps/app::leaf(int)", 10);
    expect_visits(profile, "main/app::catcher()/app::middle()/scope/app::thrower()", 3);
    expect_visits(profile, "main/app::catcher()/app::middle()/app::Guard::~Guard()", 3);
    expect_visits(profile, "main/app::catcher()/app::leaf(int)", 3);
    /* One function begins the region, and another ends it. */
    expect_visits(profile, "main/app::start_timer()", 3);
    expect_visits(profile, "main/timer", 3);
    expect_visits(profile, "main/timer/app::leaf(int)", 3);
    expect_visits(profile, "main/app::stop_timer()", 3);
    expect_visits(profile, "main/app::stop_timer()/app::leaf(double)", 3);

    EXPECT_EQUAL(
        query_number("count()", "event.begin#region=\"app::thrower()\", region=scope, region=main"),
        3);
    EXPECT_EQUAL(query_number("count()", "event.end#region=timer"), 3);
    EXPECT_EQUAL(
        query_number("sum(time.inclusive.duration.ns)", "event.end#region=\"app::rest()\""),
        number(region(profile, "main/app::rest()"), "inclusive_ns"));
}

DEFINE_TEST(children_and_libraries_from_their_start)
{
    bring("calls");
    bring("libplain.so");
    json_t *profile = record_run("--func f_family --func 'f[123]' --func 'libplain:plain_*' -- "
                                 "sh -c './calls family plugin; true'");
    expect_visits(profile, "f1/f3", 300);
    expect_visits(profile, "f_family/f2", 4);
    expect_visits(profile, "plain_start/plain_step", 1);
    expect_visits(profile, "plain_work/plain_step", 20);
    EXPECT(!matches(remarks(profile), "without the probes"));
}

DEFINE_TEST(a_confined_process_lives)
{
    bring("calls");
    Child *target = start("./calls confine pause counts");
    json_t *profile = record_rest(target, "--func 'f[123]'");
    expect_exit(target, 0);
    expect_visits(profile, "f1", 20);
    expect_visits(profile, "f2", 20);
    expect_visits(profile, "f1/f3", 2000);
}

/* The first byte of a function that is probed. */
static int64_t code_of(Child *puppet)
{
    advance(puppet);
    return told(puppet, "code");
}

DEFINE_TEST(a_bystander_gets_no_probes)
{
    bring("calls");
    Child *bystander = start("./calls show-code pause counts show-code pause");
    const int64_t untouched = told(bystander, "code");
    Child *target = start("./calls pause counts show-code pause");
    Child *recorder = attach("-p %d --func f3", target->pid);
    EXPECT_EQUAL(code_of(bystander), untouched);
    EXPECT(code_of(target) != untouched);
    expect_visits(stop(recorder), "f3", 2000);
}

DEFINE_TEST(a_later_bystander_is_rid_of_them)
{
    bring("calls");
    Child *target = start("./calls show-code pause counts pause counts pause");
    const int64_t untouched = told(target, "code");
    Child *recorder = attach("-p %d --func f3", target->pid);
    resume(target);
    Child *bystander = start("./calls counts watch-code");
    POLL_UNTIL(code_of(bystander) == untouched);
    await_pause(target);
    advance(target);
    expect_visits(stop(recorder), "f3", 4000);
}

DEFINE_TEST(pairs_of_probes)
{
    static const char preset[] = "[order]\nprovider = shop\nbegin = order-start\nend = order-done\n"
                                 "abort = order-failed\nname = {arg0} x {arg1}\n";
    bring("foreign");
    write_file("shop.ini", preset, strlen(preset));
    json_t *profile = record_run(
        "--usdt shop.ini --usdt 'shop:batch__start,batch__done,name={arg0}{arg2}' -- ./foreign");
    expect_healthy(profile);
    expect_visits(profile, "morning-3", 1);
    expect_visits(profile, "morning-3/item 0 x -7", 3);
    expect_visits(profile, "morning-3/item 1 x -7", 3);
    expect_visits(profile, "late x 1", 1);
    expect_visits(profile, "doomed x 1", 1);
    expect_visits(profile, "doomed x 1/doomed x 1", 1);
    expect_visits(profile, "last x 1", 1);
    expect_visits(profile, " x 2", 1); /* an empty text is a text */
    /* Two long names, which differ only in their last byte, stay apart. */
    int long_names = 0;
    for (int64_t i = 0; i < n_regions(profile); i++)
        long_names += matches(name_of(json_array_get(member(profile, "regions"), (size_t)i)),
                              "^x{1024}\\.{3}[0-9a-f]{16} x 1$");
    EXPECT_EQUAL(long_names, 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(calls_of_every_kind),
        TEST(among_marks_and_exceptions),
        TEST(children_and_libraries_from_their_start),
        TEST(a_confined_process_lives),
        TEST(a_bystander_gets_no_probes),
        TEST(a_later_bystander_is_rid_of_them),
        TEST(pairs_of_probes),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
