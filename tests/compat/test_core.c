/* The scenarios of programs/core.cpp: Caliper.h, attributes' metadata, and channels. */
#include "tests/e2e/harness.h"

static Child *play(const char *scenario)
{
    Child *program = spawn(NULL, "'%s' %s", CORE_PROGRAM, scenario);
    expect_exit(program, 0);
    return program;
}

static void expect_file(const char *path, const char *text)
{
    size_t size;
    assert_string_equal(read_file(path, &size), text);
}

DEFINE_TEST(attributes)
{
    assert_string_equal(play("attributes")->out.text->str,
                        "path /outer/middle/inner\nregion outer\nsolvers /cg/gmres 2\n"
                        "exchanged 4 5 1\nsame 1\nlevel 4\nunknown 0\nended 1\n"
                        "global cali.caliper.version=2.15.0-cali-bpf\n"
                        "global size=64\nglobal case=small\n");
    json_t *profile = record_run("-- '%s' attributes", CORE_PROGRAM);
    expect_healthy(profile);
    expect_visits(profile, "outer/middle/inner", 1);
}

static void expect_attribute(const char *name, const char *pattern)
{
    expect_match(output_of("cali-bpf query --list-attributes -q 'SELECT * WHERE "
                           "cali.attribute.name=\"%s\" FORMAT json' out.cali",
                           name),
                 pattern);
}

DEFINE_TEST(metadata_reaches_the_file)
{
    assert_string_equal(play("metadata")->out.text->str, "described mass 1\n");
    json_t *profile = record_run("%s -- '%s' metadata", (char *)*state, CORE_PROGRAM);
    expect_healthy(profile);
    EXPECT_EQUAL((int64_t)json_object_size(member(profile, "globals")), 1);
    expect_attribute("size", "\"category\": ?\"input\"");
    expect_attribute("stage", "\"weight\": ?-2.5");
    expect_attribute(strstr(*state, "--trace") ? "mass" : "sum#mass",
                     "\"attribute.unit\": ?\"k g,\\\\n=\"");
}

DEFINE_TEST(channels_record_while_active)
{
    assert_string_equal(play("channels")->out.text->str,
                        "active 10\nchannel first\nchannel late\nchannel silent\n");
    expect_file("first.txt", "region=a,n=2\nregion=c,n=4\n");
    expect_file("late.txt", "region=b,n=3\nregion=c,n=4\n");
    EXPECT(access("deleted.txt", F_OK) != 0 && access("silent.txt", F_OK) != 0);
}

DEFINE_TEST(stopped_channels_make_room)
{
    EXPECT(!matches(play("turns")->err.text->str, "running|lost|incomplete"));
    for (int64_t i = 0; i < 40; i += 13) {
        json_t *profile = report("%" PRId64 ".cali", i);
        expect_healthy(profile);
        expect_visits(profile, "all/own", 3 * (i + 1));
        EXPECT_EQUAL(number(region(profile, "all/own"), "threads"), 1);
        expect_visits(profile, "other", 6);
        EXPECT_EQUAL(number(region(profile, "other"), "threads"), 3);
    }
}

DEFINE_TEST(mistakes_are_named)
{
    const Child *program = play("mistakes");
    assert_string_equal(program->out.text->str, "refused 1\n");
    expect_match(program->err.text->str,
                 "\\A.*'bad' is not made.*CALI_CHANNEL_FLUSH_ON_EXIT.*\n.*CALI_NONESUCH.*\n"
                 ".*query.*'odd'.*\n(.*\n)*.*there is no channel \\d+\n\\z");
}

DEFINE_TEST(environment_gives_what_is_lacking)
{
    set_variable("CALI_REPORT_FILENAME", "environment.txt");
    assert_string_equal(play("environment")->out.text->str, "region=a,n=1\n");
    expect_file("own.txt", "region=a,n=1\n");
    expect_file("environment.txt", "region=a,n=1\n");
}

DEFINE_TEST(pushed_snapshots_stay_in_their_channel)
{
    const Child *program = play("reports");
    assert_string_equal(program->out.text->str,
                        "mine:\nregion=send,b=4001\nother:\nregion=send,b=20\n"
                        "traced:\nregion=send,bytes=300\n"
                        "traced:\nregion=send,bytes=300\nregion=send,bytes=5\n"
                        "mine:\nregion=send,b=6\ntraced:\nregion=send,bytes=7\n");
    assert_string_equal(program->err.text->str, "");
}

DEFINE_TEST(controllers)
{
    assert_string_equal(play("controllers")->out.text->str,
                        "own 00\nown 11\nregion-profile 00\nregion-profile 11\n"
                        "own 10\nregion-profile 10\n");
    json_t *profile = report("out.cali");
    expect_visits(profile, "a", 3);
    EXPECT_EQUAL(n_regions(profile), 1);
    const char *globals = output_of("cali-bpf query -G -e out.cali");
    expect_match(globals, "made.by=constructor");
    expect_match(globals, "made.as=own");
    expect_match(globals, "cali.channel=own");
    expect_file("new/folder/names.txt", "ab");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(attributes),
        CASE(metadata_reaches_the_file, ""),
        CASE(metadata_reaches_the_file, "--trace"),
        CASE(metadata_reaches_the_file, "--collector in-process"),
        TEST(channels_record_while_active),
        TEST(stopped_channels_make_room),
        TEST(mistakes_are_named),
        TEST(environment_gives_what_is_lacking),
        TEST(pushed_snapshots_stay_in_their_channel),
        TEST(controllers),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
