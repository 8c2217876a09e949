/* What a user's rule can and cannot do. */
#include "tests/advice/support.h"

#define GOOD_RULE "advise { index = 50, class = 'cpu', title = 'Fine' }"

/* Runs the source as a.lua, and a good rule after it. */
static json_t *try_rule(const char *source, CbRuleLimits limits)
{
    write_file("a.lua", source);
    write_file("b.lua", GOOD_RULE);
    CbAdviceOptions options = test_options();
    options.rules = (const char *const[]){".", NULL};
    options.no_default_rules = TRUE;
    options.limits = limits;
    CbProfile *profile = new_run(0);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_times(profile, thread, "main", 100, 0, 0);
    add_times(profile, thread, "main/solve", 900, 0, 0);
    cb_profile_set_global(profile, "size", CB_TYPE_INT, (CbValue){.i = -3});
    return advise_with(&options, (CbProfile *const[]){profile, NULL});
}

static void expect_broken_within(CbRuleLimits limits, const char *source, int line, const char *why)
{
    json_auto_t *advice = try_rule(source, limits);
    const json_t *broken = entry_of(advice, "broken_rules", "a");
    assert_json_has(broken, why);
    assert_json_has(broken, "\"file\":\"./a.lua\"");
    assert_int_equal(json_integer_value(json_object_get(broken, "line")), line);
    assert_ranking(advice, "b 50");
}

static void expect_broken(const char *source, int line, const char *why)
{
    expect_broken_within(test_options().limits, source, line, why);
}

static void expect_title(const char *source, const char *title)
{
    g_autofree char *rule = g_strdup_printf(
        "local function title() %s end advise { index = 1, class = 'io', title = title() }",
        source);
    json_auto_t *advice = try_rule(rule, test_options().limits);
    assert_text(json_dumps(json_object_get(advice, "broken_rules"), 0), "[]");
    assert_string_equal(
        json_string_value(json_object_get(entry_of(advice, "advice", "a"), "title")), title);
}

TEST(queries_give_typed_rows)
{
    expect_title("local row = runs[1]:query('SELECT path, sum(time.cpu.ns) AS ns, sum(io.reads) "
                 "GROUP BY path ORDER BY ns DESC')[1] "
                 "return ('%s %s %s %s'):format(row.path, row.ns, row['sum#io.reads'], "
                 "runs[1].globals.size)",
                 "main/solve 900000000 nil -3");
    expect_title("return runs[1]:query('SELECT * WHERE region=solve')[1].path", "main/solve");
    expect_title("return select(2, pcall(error, 'caught', 0))", "caught");
}

TEST(nothing_reaches_outside)
{
    expect_title("local found = '' for name in ([[io os package require load loadstring loadfile "
                 "dofile debug coroutine print warn collectgarbage xpcall]]):gmatch('%S+') do "
                 "found = found .. (_G[name] and name or '') end "
                 "return found .. tostring(string.dump) .. tostring(('').dump)",
                 "nilnil");
    expect_broken("\nio.open('written', 'w')", 2, "global 'io'");
    expect_broken("\033Lua", 0, "binary chunk");
}

TEST(one_rule_cannot_spoil_the_next)
{
    json_auto_t *advice = try_rule("advise = nil; runs[1] = nil; getmetatable('').__index = nil",
                                   test_options().limits);
    assert_ranking(advice, "b 50");
}

TEST(errors_have_their_line)
{
    expect_broken("local a = 1\nlocal b = = 2", 2, "unexpected symbol");
    expect_broken("\xef\xbb\xbf-- comment\r\n\r\nlocal a = nil + 1\r\n", 3, "arithmetic");
    expect_broken(GOOD_RULE "\nerror('mine')", 2, "\"message\":\"mine\"");
    expect_broken("error({})", 1, "not text");
    expect_broken("\n\nreturn sum_of(nil, 'x')", 3, "nil");
    expect_broken("\nruns[1]:query('SELECT sum(')", 2, "the query");
    expect_broken("runs[1]:query('SELECT sum(time.cpu.n)')", 1, "time.cpu.ns");
    expect_broken("runs[1].query('SELECT *')", 1, "run:query(TEXT)");
    expect_broken("local function f() return string.gsub('a', 'a', f) end\nf()", 1, "overflow");
}

TEST(advice_is_checked)
{
    expect_broken("advise { index = 101, class = 'cpu', title = 'x' }", 1, "from 0 to 100");
    expect_broken("advise { index = 0/0, class = 'cpu', title = 'x' }", 1, "from 0 to 100");
    expect_broken("advise { index = 1, class = 'gpu', title = 'x' }", 1, "not 'gpu'");
    expect_broken("advise { index = 1, class = 'cpu' }", 1, "'title' must be text");
    expect_broken("advise { index = 1, class = 'cpu', titel = 'x' }", 1, "no field 'titel'");
    expect_broken("advise { index = 1, class = 'io', title = 'x', evidence = { {} } }", 1,
                  "'evidence' must be text");
    expect_broken("while true do " GOOD_RULE " end", 1, "longer than 1024 KiB");
}

TEST(instructions_are_limited)
{
    CbRuleLimits limits = test_options().limits;
    limits.instructions = 100000;
    expect_broken_within(limits, "\nwhile true do end", 2, "instructions");
    expect_broken_within(limits, "while true do pcall(function() while true do end end) end", 1,
                         "instructions");
}

TEST(memory_is_limited)
{
    CbRuleLimits limits = test_options().limits;
    limits.memory_bytes = 8 << 20;
    static const char *const greedy[] = {
        "\nlocal text = ('x'):rep(1 << 30)",
        "\nwhile true do pcall(string.rep, 'x', 1 << 30) end",
        "local text = 'x'\nwhile true do text = text .. text end",
        "local all = {}\nwhile true do all[#all + 1] = {} end",
        "local all = {}\nwhile true do all[#all + 1] = runs[1]:query('SELECT *') end",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(greedy); i++)
        expect_broken_within(limits, greedy[i], 2, "8 MiB of memory");
}

/* The query gives Lua no row, so all the memory is in its groups. */
TEST(a_query_is_limited_in_memory)
{
    write_file("a.lua", "local terms = {} for i = 1, 800 do terms[i] = ('x%d = scale(time.cpu.ns, "
                        "1) AGGREGATE sum(x%d)'):format(i, i) end\n"
                        "runs[1]:query('SELECT overflow GROUP BY path LET ' .. "
                        "table.concat(terms, ' LET '))");
    CbAdviceOptions options = test_options();
    options.rules = (const char *const[]){"a.lua", NULL};
    options.no_default_rules = TRUE;
    options.limits.memory_bytes = 8 << 20;
    options.limits.cpu_ns *= 100;
    CbProfile *profile = new_run(0);
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *name = g_strdup_printf("%d", i);
        add_times(profile, thread, name, 1, 0, 0);
    }
    json_auto_t *advice = advise_with(&options, (CbProfile *const[]){profile, NULL});
    assert_json_has(entry_of(advice, "broken_rules", "a"), "MiB of memory\",\"line\":2");
}

TEST(time_in_c_functions_is_limited)
{
    CbRuleLimits limits = test_options().limits;
    limits.cpu_ns = 200 * MS;
    limits.instructions = UINT64_MAX / 2;
    static const char *const endless[] = {
        "\nstring.rep('', math.maxinteger)",
        "\npcall(string.find, ('a'):rep(100), ('a*'):rep(30) .. 'b')",
        "\ntable.move({}, 1, math.maxinteger - 1, 2)",
        "\nwhile true do runs[1]:query('SELECT count() WHERE overflow') end",
        "\nlocal m = {__gc = function() repeat until nil end} repeat setmetatable({}, m) until nil",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(endless); i++)
        expect_broken_within(limits, endless[i], 2, "of CPU time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(queries_give_typed_rows),
        SCRATCH_TEST(nothing_reaches_outside),
        SCRATCH_TEST(one_rule_cannot_spoil_the_next),
        SCRATCH_TEST(errors_have_their_line),
        SCRATCH_TEST(advice_is_checked),
        SCRATCH_TEST(instructions_are_limited),
        SCRATCH_TEST(memory_is_limited),
        SCRATCH_TEST(a_query_is_limited_in_memory),
        SCRATCH_TEST(time_in_c_functions_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
