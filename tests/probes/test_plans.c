/* From the options to the instructions to probe. Nothing is run. */
#include "loader/probes/plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})
#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

static void assert_refused(char **functions, char **pairs, const char *reason)
{
    g_autoptr(GError) error = NULL;
    assert_null(cb_probe_request_new(functions, pairs, &error));
    assert_has(error->message, reason);
}

DEFINE_TEST(libraries_and_globs)
{
    g_autoptr(CbProbeRequest) request = cb_probe_request_new(
        LIST("ns::f*", "libm:ns::g", "name[abi:cxx11]", "/no/lib*.so:h"), NULL, NULL);
    CbFunctionPattern **patterns = (CbFunctionPattern **)request->functions->pdata;
    assert_string_equal(patterns[0]->glob, "ns::f*");
    assert_string_equal(patterns[1]->glob, "ns::g");
    assert_null(patterns[2]->library);
    assert_true(cb_pattern_is_for_file(patterns[0], "/bin/app", TRUE));
    assert_false(cb_pattern_is_for_file(patterns[0], "/lib/libm.so.6", FALSE));
    assert_true(cb_pattern_is_for_file(patterns[1], "/lib/libm.so.6", FALSE));
    assert_true(cb_pattern_is_for_file(patterns[1], "/lib/libm-2.31.so (deleted)", FALSE));
    assert_false(cb_pattern_is_for_file(patterns[1], "/lib/libmpi.so.40", FALSE));
    assert_true(cb_pattern_is_for_file(patterns[3], "/no/libx.so.1", FALSE));
    assert_false(cb_pattern_is_for_file(patterns[3], "/other/libx.so.1", FALSE));
    assert_refused(LIST(""), NULL, "--func takes");
    assert_refused(LIST("libm:"), NULL, "--func takes");
    assert_refused(LIST(":f"), NULL, "--func takes");
}

DEFINE_TEST(pairs_on_the_command_line)
{
    g_autoptr(CbProbeRequest) request =
        cb_probe_request_new(NULL,
                             LIST("p:query__parse__start,query__parse__done",
                                  "p:open,close,name=arg2", "p:open,close,name=arg2"),
                             NULL);
    CbPair **pairs = (CbPair **)request->pairs->pdata;
    assert_int_equal(request->pairs->len, 2);
    assert_string_equal(pairs[0]->title, "query__parse");
    assert_string_equal(pairs[1]->title, "open");
    assert_int_equal(pairs[1]->parts[0], 2);
    assert_refused(NULL, LIST("p:only"), "--usdt takes");
    assert_refused(NULL, LIST("p:"), "--usdt takes");
    assert_refused(NULL, LIST("p:a,b,c"), "--usdt takes");
    assert_refused(NULL, LIST("p:a,b,name=arg12"), "arg0 to arg11");
    assert_refused(NULL, LIST("p:a,b,name={arg0}{arg1}{arg2}{arg3}"), "up to 3");
    assert_refused(NULL, LIST("postgres"), "no preset 'postgres'");
}

static char *file_with(const char *bytes, size_t size, int *fd)
{
    *fd = memfd_create("input", 0);
    assert_int_equal(write(*fd, bytes, size), size);
    return g_strdup_printf("/proc/self/fd/%d", *fd);
}

DEFINE_TEST(preset_files)
{
    static const char saved_on_windows[] = "\xef\xbb\xbf; mine\r\n[ a b ]\r\nBegin=x, y\r\n"
                                           " end = z \r\nname = <{arg1}>\r\nnests = False";
    static const char *const bad[][2] = {
        {"", "has no [REGION]"},
        {"begin = x\n", ":1: expected [REGION]"},
        {"[a]\nbegin = x\n", "needs both"},
        {"[a]\nbegin = x\nbegin = y\n", ":3: begin is given twice"},
        {"[a]\nstart = x\n", "no key 'start'"},
        {"[a]\nbegin = x # why\n", "a line of its own"},
        {"[a]\nname = \"x\"\n", "without quotes"},
        {"[a]\nname =\n", ":2: name has no value"},
        {"[a]\nkind = lop\n", "not 'lop'"},
        {"[a]\rbegin = x\r", "CR alone"},
    };
    int fd;
    g_autofree char *path = file_with(saved_on_windows, strlen(saved_on_windows), &fd);
    g_autoptr(CbProbeRequest) request = cb_probe_request_new(NULL, LIST(path), NULL);
    const CbPair *pair = request->pairs->pdata[0];
    assert_string_equal(pair->title, "a b");
    assert_string_equal(pair->begins[1], "y");
    assert_string_equal(pair->ends[0], "z");
    assert_string_equal(pair->text[1], ">");
    assert_true(pair->never_nests);
    close(fd);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *other = file_with(bad[i][0], strlen(bad[i][0]), &fd);
        assert_refused(NULL, LIST(other), bad[i][1]);
        close(fd);
    }
}

/* ---- Plans ---- */

static void collect_name(uint64_t name, enum cali_abi_kind kind, const char *text, void *names)
{
    (void)name;
    (void)kind;
    g_string_append_printf(names, "%s;", text);
}

/* Gives the names that it defines, and after them its problems. */
static char *plan_for(int fd, char **functions, char **pairs, CbPlan **plan)
{
    g_autoptr(CbProbeRequest) request = cb_probe_request_new(functions, pairs, NULL);
    const CbRecordOptions options = {.probes = request};
    GString *told = g_string_new(NULL);
    g_autoptr(CbPlanner) planner = cb_planner_new(&options, collect_name, told);
    *plan = cb_planner_plan(planner, fd, "file");
    const GPtrArray *problems = planner->problems;
    for (guint i = 0; i < problems->len; i++)
        g_string_append(told, problems->pdata[i]);
    return g_string_free(told, FALSE);
}

static char *plan_target(const char *target, char **functions, char **pairs, CbPlan **plan)
{
    g_autofree char *path = g_build_filename(TARGETS_DIRECTORY, target, NULL);
    const int fd = open(path, O_RDONLY);
    char *told = plan_for(fd, functions, pairs, plan);
    close(fd);
    return told;
}

DEFINE_TEST(names_of_cxx_functions)
{
    static const char *const cases[][2] = {
        {"app::leaf(d*", "app::leaf(double);"},
        {"app::solve", "app::solve();"},
        {"_ZN3app5solveEv", "app::solve();"},
        {"*::~Guard", "app::Guard::~Guard();"},
        {"app::catcher*", "app::catcher();"}, /* and not its cold part */
        {"cali_usdt_*", ""},
        {"_start", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CbPlan) plan = NULL;
        g_autofree char *told = plan_target("mixed", LIST((char *)cases[i][0]), NULL, &plan);
        assert_string_equal(told, cases[i][1]);
    }
}

DEFINE_TEST(a_switch_is_no_way_out)
{
    g_autoptr(CbPlan) plan = NULL;
    g_free(plan_target("calls", LIST("f_switch"), NULL, &plan));
    assert_int_equal(plan->functions, 1);
    for (guint i = 0; i < plan->sites->len; i++)
        assert_false(((CbSite *)plan->sites->pdata[i])->site.flags & CB_SITE_ESCAPE);
}

#if defined(__x86_64__)

DEFINE_TEST(risky_instructions_are_passed_over)
{
    g_autoptr(CbPlan) plan = NULL;
    g_autofree char *file = NULL;
    g_free(plan_target("awkward", LIST("odd_vector", "odd_locked", "odd_padded"), NULL, &plan));
    assert_true(g_file_get_contents(TARGETS_DIRECTORY "/awkward", &file, NULL, NULL));
    assert_int_equal(plan->sites->len, 6);
    for (guint i = 0; i < plan->sites->len; i++) { /* each is a mov or a ret */
        const uint8_t opcode = (uint8_t)file[((CbSite *)plan->sites->pdata[i])->offset];
        assert_true(opcode == 0x8b || opcode == 0xb8 || opcode == 0xc3);
    }
}

DEFINE_TEST(an_argument_matters_only_if_it_is_needed)
{
    static const char *const cases[][2] = {
        {"shop:batch__start,batch__done", "batch;"},
        {"shop:batch__start,batch__done,name=arg1", "arg1 of batch__start is 8@%xmm0"},
        {"shop:batch__start,batch__done,name=arg3", "batch__start has no arg3"},
        {"shop:tally,batch__done,name=arg3", "arg3 of tally is 4f@(%rsp)"},
        {"shop:tally,batch__done,name=arg4", "tally has no arg4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CbPlan) plan = NULL;
        g_autofree char *told = plan_target("foreign", NULL, LIST((char *)cases[i][0]), &plan);
        assert_has(told, cases[i][1]);
        assert_int_equal(plan != NULL, i == 0);
    }
}

#define AT(name) ((int16_t)offsetof(struct user_regs_struct, name))

DEFINE_TEST(operands)
{
    static const struct {
        const char *text;
        struct cb_operand wanted;
        const char *symbol;
    } good[] = {
        {"%r13d", {0, AT(r13), -1, 1, 0, 4, 0}, NULL},
        {"%ah", {0, AT(rax) + 1, -1, 1, 0, 1, 0}, NULL},
        {"%sil", {0, AT(rsi), -1, 1, 0, 1, 0}, NULL},
        {"$-12", {-12, -1, -1, 1, 0, 8, 0}, NULL},
        {"(%rsp)", {0, AT(rsp), -1, 1, 1, 8, 0}, NULL},
        {"-144(%rbp)", {-144, AT(rbp), -1, 1, 1, 8, 0}, NULL},
        {"0x10(%rax, %rdx, 8)", {16, AT(rax), AT(rdx), 8, 1, 8, 0}, NULL},
        {"8(,%rcx,4)", {8, -1, AT(rcx), 4, 1, 8, 0}, NULL},
        {"40+Stats(%rip)", {40, AT(rip), -1, 1, 1, 8, 0}, "Stats"},
        {"Stats-8(%rip)", {-8, AT(rip), -1, 1, 1, 8, 0}, "Stats"},
        {"Stats(%rax)", {0, AT(rip), AT(rax), 1, 1, 8, 0}, "Stats"},
    };
    static const char *const bad[] = {
        "%xmm0",  "%fs:8", "%fs:x@tpoff", "8(%rip)", "a+b(%rip)", "x(%rax,%rbx)",
        "(%eax)", "5",     "8f@(%rsp)",   "",        "-"};
    struct cb_operand got;
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        g_autofree char *symbol = NULL;
        assert_true(cb_parse_operand(good[i].text, &got, &symbol));
        assert_memory_equal(&got, &good[i].wanted, sizeof got);
        assert_int_equal(g_strcmp0(symbol, good[i].symbol), 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *symbol = NULL;
        assert_false(cb_parse_operand(bad[i], &got, &symbol));
    }
}

#else

DEFINE_TEST(a_function_with_a_literal_in_it_is_refused)
{
    g_autoptr(CbPlan) plan = NULL;
    g_autofree char *told = plan_target("awkward", LIST("with_literal"), NULL, &plan);
    assert_has(told, "with_literal: it holds bytes that are not instructions");
}

#endif

DEFINE_TEST(damaged_files_give_sites_within_them)
{
    static const char *const targets[] = {TARGETS_DIRECTORY "/calls", TARGETS_DIRECTORY "/foreign"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint planned = 0;
    for (int round = 0; round < 600; round++) {
        g_autofree char *bytes = NULL;
        gsize size;
        assert_true(g_file_get_contents(targets[round % 2], &bytes, &size, NULL));
        for (int i = 0; i < round % 200; i++)
            bytes[g_rand_int_range(random, 0, (gint32)size)] = (char)g_rand_int(random);
        int fd;
        g_autoptr(CbPlan) plan = NULL;
        g_free(file_with(bytes, size, &fd));
        g_free(plan_for(fd, LIST("*"), LIST("shop:batch__start,batch__done,name=arg2"), &plan));
        close(fd);
        planned += plan != NULL;
        for (guint i = 0; plan && i < plan->sites->len; i++) {
            const CbSite *site = plan->sites->pdata[i];
            assert_in_range(site->offset, 1, size - 1);
            assert_in_range(site->semaphore_offset, 0, size - 2);
        }
    }
    assert_in_range(planned, 100, 600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries_and_globs),
        cmocka_unit_test(pairs_on_the_command_line),
        cmocka_unit_test(preset_files),
        cmocka_unit_test(names_of_cxx_functions),
        cmocka_unit_test(a_switch_is_no_way_out),
#if defined(__x86_64__)
        cmocka_unit_test(risky_instructions_are_passed_over),
        cmocka_unit_test(an_argument_matters_only_if_it_is_needed),
        cmocka_unit_test(operands),
#else
        cmocka_unit_test(a_function_with_a_literal_in_it_is_refused),
#endif
        cmocka_unit_test(damaged_files_give_sites_within_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
