#include "tests/unit/tools/support.h"

#include "loader/base/text.h"

static void the_terminal_gets_only_text(void **state G_GNUC_UNUSED)
{
    assert_text(cb_text_for_terminal("größe 日本 a\\b"), "größe 日本 a\\b");
    assert_text(cb_text_for_terminal("a\n\r\t\033[2J\177"), "a\\n\\r\\t\\x1b[2J\\x7f");
    assert_text(cb_text_for_terminal("\xc2\x9b \xe2\x80\xae\xe2\x80\xac"),
                "\\u009b \\u202e\\u202c");
    assert_text(cb_text_for_terminal("\xff \xed\xa0\x80 \xe6\x97"),
                "\\xff \\xed\\xa0\\x80 \\xe6\\x97");
}

static void different_names_stay_different_in_json(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {"",  "\xff", "\xef", "\xbf", "\xbd", "\xef\xbf\xbd",
                                         "F", "FF",   "EF"};
    const size_t n = G_N_ELEMENTS(pieces);
    g_autoptr(GHashTable) sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < n * n * n * n; i++) {
        char *name = g_strconcat(pieces[i % n], pieces[i / n % n], pieces[i / n / n % n],
                                 pieces[i / n / n / n], NULL);
        char *json = cb_text_for_json(name);
        assert_true(g_utf8_validate(json, -1, NULL));
        const char *other = g_hash_table_lookup(sources, json);
        assert_string_equal(other ? other : name, name);
        g_hash_table_replace(sources, json, name);
    }
    assert_text(cb_text_for_json("a\n\"é\xff"), "a\n\"é\uFFFDFF");
}

static void numbers_are_short_and_round_into_the_next_unit(void **state G_GNUC_UNUSED)
{
    assert_text(cb_format_duration(999), "999 ns");
    assert_text(cb_format_duration(1000), "1.00 us");
    assert_text(cb_format_duration(9996), "10.0 us");
    assert_text(cb_format_duration(999499), "999 us");
    assert_text(cb_format_duration(999500), "1.00 ms");
    assert_text(cb_format_duration(UINT64_C(1234000000000)), "1234 s");
    assert_text(cb_format_duration(UINT64_C(5400000000000)), "1.50 h");
    assert_text(cb_format_duration(1125), "1.12 us");
    assert_text(cb_format_duration(1375), "1.38 us");
    assert_text(cb_format_duration(1005), "1.00 us");
    assert_text(cb_format_duration(UINT64_MAX), "5124096 h");
    assert_text(cb_format_count(0), "0");
    assert_text(cb_format_count(UINT64_MAX), "18,446,744,073,709,551,615");
    assert_text(cb_format_count(999), "999");
    assert_text(cb_format_count(100200300), "100,200,300");
}

static void text_is_fitted_by_columns(void **state G_GNUC_UNUSED)
{
    assert_text(cb_text_shorten("0123456789", 10), "0123456789");
    assert_text(cb_text_shorten("0123456789", 8), "012...89");
    assert_text(cb_text_shorten("一二三四五六七八", 10), "一二...八");
    assert_text(cb_text_wrap("takes 12 ms.", 9, 0), "takes\n12 ms.");
    assert_text(cb_text_wrap("one two three four", 9, 2), "one two\n  three\n  four");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_terminal_gets_only_text),
        cmocka_unit_test(different_names_stay_different_in_json),
        cmocka_unit_test(numbers_are_short_and_round_into_the_next_unit),
        cmocka_unit_test(text_is_fitted_by_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
