/* A name comes out as it went in, and does no harm on the way. */
#include "tests/e2e/harness.h"

static const char *const odd_names[] = {
    "new\nline",
    "a,b",
    "key=value",
    "a/b",
    "back\\slash\\",
    "\"quoted\" 'twice'",
    "\033[31mred\033]0;title\a",
    "tab\tand\rreturn",
    "r\xc3\xa9gion \xe5\x8c\xba\xe5\x9f\x9f \xf0\x9f\x94\xa5",
    "<script>alert(1)</script>",
    "=1+1",
    "%s%n",
    " ",
    "",
};

/* A script that visits name i, i + 1 times. */
static const char *visiting(const char *const *names, size_t count)
{
    const char *script = "";
    for (size_t i = 0; i < count; i++)
        script = text_of("%s visit %s %zu", script, (char *)keep(g_shell_quote(names[i]), g_free),
                         i + 1);
    return script;
}

static json_t *record_whole_names(const char *const *names, size_t count)
{
    json_t *profile = record_run("-- ./puppet %s", visiting(names, count));
    for (size_t i = 0; i < count; i++) {
        expect_visits(profile, names[i], (int64_t)i + 1);
        EXPECT_EQUAL(json_array_size(member(region(profile, names[i]), "path")), 1);
    }
    EXPECT_EQUAL(n_regions(profile), (int64_t)count);
    expect_healthy(profile);
    return profile;
}

DEFINE_TEST(odd_characters)
{
    record_whole_names(odd_names, G_N_ELEMENTS(odd_names));
    static const char *const formats[] = {"tree", "table", "csv", "json"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const char *text = output_of("cali-bpf report --format %s out.cali", formats[i]);
        CHECK(!strpbrk(text, "\033\a"), "the %s report holds an escape code", formats[i]);
    }
    EXPECT(!matches(output_of("cali-bpf report --format csv out.cali"), "(^|,)\"?=1\\+1"));
}

static const char *long_name(size_t length, char last)
{
    char *name = keep(g_strnfill(length, 'T'), g_free);
    name[length - 1] = last;
    return name;
}

DEFINE_TEST(long_names_are_whole)
{
    const char *const names[] = {long_name(1000, 'a'), long_name(1000, 'b'), long_name(1024, 'a'),
                                 long_name(4096, 'a'), long_name(4096, 'b')};
    record_whole_names(names, G_N_ELEMENTS(names));
}

static void expect_apart(const char *first, const char *second)
{
    json_t *profile = record_run("-- ./puppet %s", visiting((const char *[]){first, second}, 2));
    EXPECT_EQUAL(n_regions(profile), 2);
    EXPECT_EQUAL(number(profile, "regions/0/count") * number(profile, "regions/1/count"), 2);
    EXPECT(strcmp(string(profile, "regions/0/path/0"), string(profile, "regions/1/path/0")) != 0);
    expect_healthy(profile);
}

DEFINE_TEST(names_past_the_limit_stay_apart)
{
    expect_apart(long_name(10000, 'a'), long_name(10000, 'b'));
}

DEFINE_TEST(names_that_are_not_utf8_stay_apart)
{
    expect_apart("bad\xfe", "bad\xff");
}

DEFINE_TEST(name_on_an_untouched_page)
{
    json_t *profile = record_rest(start("./puppet pause untouched-name"), "");
    expect_visits(profile, "untouched", 1);
    expect_healthy(profile);
}

DEFINE_TEST(full_signatures)
{
    bring("signatures");
    json_t *profile = record_run("-- ./signatures");
    static const char *const patterns[] = {"overloaded\\(int\\)", "overloaded\\(double\\)",
                                           "generic.*char", "generic.*long"};
    for (size_t p = 0; p < G_N_ELEMENTS(patterns); p++) {
        int64_t count = 0;
        for (int i = 0; i < n_regions(profile); i++) {
            json_t *row = member(profile, text_of("regions/%d", i));
            count += matches(name_of(row), patterns[p]) ? number(row, "count") : 0;
        }
        expect_between(patterns[p], count, 1, 1);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(odd_characters),
        TEST(long_names_are_whole),
        TEST(names_past_the_limit_stay_apart),
        TEST(names_that_are_not_utf8_stay_apart),
        BOTH_MODES(name_on_an_untouched_page),
        TEST(full_signatures),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
