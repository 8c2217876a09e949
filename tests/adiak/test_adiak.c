/* Adiak's values as globals, with a mock of Adiak. */
#include "tests/adiak/values.h"
#include "tests/e2e/harness.h"

#define PROFILE "runtime-profile(output=out.cali)"

static json_t *file(void)
{
    return parse_json(output_of("cali-bpf query -q 'FORMAT json(object)' out.cali"));
}

/* NULL if there is none. */
static const char *global(json_t *whole, const char *name)
{
    return json_string_value(json_object_get(member(whole, "globals"), name));
}

static void expect_global(json_t *whole, const char *name, const char *text)
{
    CHECK(g_strcmp0(global(whole, name), text) == 0, "%s is %.200s, not %.200s", name,
          global(whole, name), text);
}

static void expect_each(json_t *whole, const char *size)
{
    static const char *const expected[][3] = {
        {"cells", "int", "-5000000000"},   {"seed", "uint", "4294967295"},
        {"a name=", "string", "1 2 3 \n"}, {"launchdate", "uint", "1700000000"},
        {"set", "string", "[-1,4]"},       {"range", "string", "-1-4"},
        {"empty", "string", "{}"},         {"pairs", "string", "{(a,b,0.333333),(,1e+10)}"},
    };
    expect_global(whole, "size", size);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        expect_global(whole, expected[i][0], expected[i][2]);
        assert_string_equal(
            string(whole, text_of("attributes/%s/cali.attribute.type", expected[i][0])),
            expected[i][1]);
    }
    const char *listed = output_of("cali-bpf query -G -q 'FORMAT cali' out.cali");
    expect_match(listed, "data=0\\.123456789\\b");
    expect_match(listed, "data=2\\.5\\b");
    char *text = keep(g_malloc0(LONG_TEXT_BYTES + 1), g_free);
    for (int i = 0; i < LONG_TEXT_BYTES; i++)
        text[i] = LONG_TEXT_AT(i);
    expect_global(whole, "long", text);
    assert_string_equal(string(whole, "attributes/size/adiak.type"), "type 3");
    assert_string_equal(string(whole, "attributes/size/adiak.subcategory"), "none");
    assert_string_equal(string(whole, "attributes/walltime/adiak.subcategory"), "timing");
    assert_string_equal(string(whole, "attributes/walltime/adiak.category"), "3");
    expect_global(whole, "fini", NULL);
    expect_global(whole, "cali-bpf.adiak", NULL);
}

static void run(const char *program, const char *steps)
{
    bring(program);
    Child *child = spawn(NULL, "./%s %s", program, steps);
    expect_exit(child, 0);
    CHECK(!matches(child->err.text->str, "no effect|lack|dropped"), "%s", child->err.text->str);
}

DEFINE_TEST(a_manager_has_values_from_before_and_after_its_start)
{
    run(*state, "each start '" PROFILE "' mark thread change fini flush");
    expect_each(file(), "45");
}

DEFINE_TEST(one_that_is_loaded_later_is_read_at_a_flush_and_at_exit)
{
    bring("libmock-adiak.so");
    run("adiak-late", "start '" PROFILE "' load ./libmock-adiak.so each mark flush change flush");
    expect_each(file(), "45");
    expect_healthy(record_run("-- ./adiak-late mark load ./libmock-adiak.so each"));
    expect_each(file(), "-30");
}

DEFINE_TEST(settings_may_follow_values_which_outlast_adiak)
{
    run("adiak-static", "each configure '" PROFILE "' mark count clean");
    json_t *whole = file();
    expect_each(whole, "-30");
    expect_global(whole, "step", G_STRINGIFY(LAST_STEP));
}

DEFINE_TEST(a_killed_program_keeps_its_values_and_has_no_stale_one)
{
    bring("adiak-static");
    set_variable("CALI_CONFIG", PROFILE);
    expect_exit(spawn(NULL, "./adiak-static each mark count change die"), 128 + SIGKILL);
    await_checkpoint("work", 1);
    POLL_UNTIL(g_strcmp0(global(file(), "size"), "45") == 0);
    expect_each(file(), "45");
    expect_global(file(), "step", NULL);
    expect_match(remarks(report("out.cali")), "lack Adiak's 'step'");
}

DEFINE_TEST(run_has_every_category)
{
    bring("adiak-static");
    json_t *profile =
        record_run("--collector %s -- ./adiak-static thread each mark many fork change"
                   " count",
                   (char *)*state);
    expect_healthy(profile);
    EXPECT_EQUAL(loss(profile, "attributes"), 0);
    EXPECT_AT_MOST(number(profile, "health/marks"), MANY_VALUES + 500);
    EXPECT_AT_MOST((int64_t)strlen(output_of("cali-bpf report out.cali")), 4000);
    json_t *whole = file();
    expect_each(whole, "45");
    expect_global(whole, "private", "7");
    expect_global(whole, "step", G_STRINGIFY(LAST_STEP));
    for (int i = 0; i < MANY_VALUES; i++)
        expect_global(whole, text_of("v%d", i), text_of("%d", i));
}

DEFINE_TEST(attach_has_the_values_from_before)
{
    bring("adiak-static");
    expect_healthy(record_rest(start("./adiak-static each mark pause mark"), ""));
    expect_each(file(), "-30");
}

DEFINE_TEST(a_reference_is_read_again_at_a_flush)
{
    run("adiak-static", "start '" PROFILE "' refer mark flush");
    expect_global(file(), "own", "{1,3}");
}

DEFINE_TEST(a_wild_pointer_is_told_of)
{
    bring("adiak-static");
    expect_match(remarks(record_run("-- ./adiak-static null mark")), "lack Adiak's 'unset'");
    expect_global(file(), "unset", NULL);
}

/* The mock aborts where Adiak would crash. */
DEFINE_TEST(a_plugin_with_marks_may_come_and_go)
{
    bring("alpha.so");
    run("adiak-shared", "load ./alpha.so each clean load ./alpha.so");
}

DEFINE_TEST(the_log_is_not_of_the_programs_heap)
{
    set_variable("CALI_CONFIG", "runtime-profile(output=out.cali,alloc.stats)");
    run("adiak-static", "begin count end");
    const char *row = output_of("cali-bpf query -q 'WHERE region=setup FORMAT expand' out.cali");
    CHECK(matches(row, "highwatermark=0\\b") && !matches(row, "alloc.size"), "%s", row);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(a_manager_has_values_from_before_and_after_its_start, "adiak-static"),
        CASE(a_manager_has_values_from_before_and_after_its_start, "adiak-shared"),
        CASE(a_manager_has_values_from_before_and_after_its_start, "adiak-old"),
        TEST(one_that_is_loaded_later_is_read_at_a_flush_and_at_exit),
        TEST(settings_may_follow_values_which_outlast_adiak),
        TEST(a_killed_program_keeps_its_values_and_has_no_stale_one),
        CASE(run_has_every_category, "bpf"),
        CASE(run_has_every_category, "in-process"),
        TEST(attach_has_the_values_from_before),
        TEST(a_reference_is_read_again_at_a_flush),
        TEST(the_log_is_not_of_the_programs_heap),
        TEST(a_wild_pointer_is_told_of),
        TEST(a_plugin_with_marks_may_come_and_go),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
