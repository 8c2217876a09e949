/* CalQL's syntax, and what is said of a query that breaks it. */
#include "tests/unit/query/sample.h"

#include "tools/query/parser.h"

static void assert_refused(const char *text, const char *message)
{
    g_autoptr(GError) error = NULL;
    assert_null(cb_query_parse(text, "q", NULL, &error));
    assert_fails_with(&error, message);
}

static void errors_point_at_their_column(void **state G_GNUC_UNUSED)
{
    assert_refused("SELECT sum(t", "q, column 13: expected ',' or ')', but the text ends");
    assert_refused("SELECT t, FORMAT table", "column 11: expected an attribute, not 'FORMAT'");
    assert_refused("SELECT é WHERE a=", "column 18: expected a value");
    assert_refused("SELECT t\n"
                   "  GROUP path\n",
                   "q, line 2, column 9: expected BY, not 'path'");
    assert_refused("WHERE a=\"b", "column 9: this quote is never closed");
    assert_refused("LET a=leaf(), a=leaf()", "column 15: 'a' is defined twice");
    assert_refused("SELECT scale(t,1x)", "column 16: expected a number");
    assert_refused("SELECT t; WHERE a", "column 11: expected nothing after ';'");
    assert_refused("WHERE a=“b”", "column 9: this is a typographic quote");
    assert_refused("WHERE a='b'", "column 9: this is a single quote");
    assert_refused("WHERE a=‘b’", "column 9: this is a single quote");
}

static void mistyped_words_get_suggestions(void **state G_GNUC_UNUSED)
{
    assert_refused("SELCET t", "did you mean 'SELECT'?");
    assert_refused("SELECT inclusve_sum(t)", "did you mean 'inclusive_sum'?");
    assert_refused("LET a=trunc(t)", "did you mean 'truncate'?");
    assert_refused("FORMAT yaml", "use one of table, tree, json");
    assert_refused("FORMAT json(prety)", "which has object, pretty");
}

static void arguments_are_checked(void **state G_GNUC_UNUSED)
{
    assert_refused("SELECT ratio(t)", "write ratio(ATTRIBUTE, ATTRIBUTE[, NUMBER])");
    assert_refused("SELECT count(t)", "write count()");
    assert_refused("LET a=scale(t)", "write scale(ATTRIBUTE, NUMBER)");
    assert_refused("SELECT scale(t,1), scale(t,2)", "column 20: two results are named");
    assert_refused("FORMAT table(wide)", "column-width takes a whole number");
    assert_refused("FORMAT format", "needs a template");
    assert_refused("FORMAT format(\"%[x]t%\")", "is no field");
    g_autofree char *long_text = g_strnfill(65537, ' ');
    assert_refused(long_text, "over 64 KiB");
}

static void spelling_is_free(void **state G_GNUC_UNUSED)
{
    assert_rows("where  NOT\tkind = \"c\"g ,i>0 sElEcT t aS \"a b\";", "a b=41\n");
    assert_rows("SELECT t AS a\\,b WHERE kind=lu AND loop", "a,b=41\n");
    assert_rows("AGGREGATE count SELECT count WHERE loop GROUP BY prop:nested", "count=1\n"
                                                                                "count=2\n");
    assert_rows("LET format=first(t), order=first(i) SELECT format, order WHERE order<0",
                "format=100,order=-3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(errors_point_at_their_column),
        SAMPLE_TEST(mistyped_words_get_suggestions),
        SAMPLE_TEST(arguments_are_checked),
        SAMPLE_TEST(spelling_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
