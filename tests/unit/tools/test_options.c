/* The command line as a whole: --help, the man pages, and the slips that every command meets. */
#include "loader/base/lists.h"
#include "loader/base/optional.h"
#include "loader/base/text.h"
#include "tests/unit/tools/support.h"

#define NO_SUCH_PID "2147483647"
#define MAX_HELP_WIDTH 100

/* Each match's first group. */
static GStrv find_all(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, 1);
        g_ptr_array_add(found, g_strdup(group));
    }
    return cb_take_strv(found);
}

static char *help_of(const char *command)
{
    g_autofree char *line = g_strdup_printf("$0 %s --help", command);
    return run(line, 0);
}

static GStrv list_commands(void)
{
    g_autofree char *help = help_of("");
    GStrv commands = find_all("^  ([a-z]+)  +[A-Z]", help);
    assert_true(g_strv_length(commands) >= 13);
    return commands;
}

/* As "-o, --output=FILE". One process and several are the same kind of value. */
static GStrv list_options(const char *command)
{
    g_autofree char *help = help_of(command);
    return find_all("^  ((?:-[a-zA-Z], )?--(?!help)[a-z-]+(?:=PID|=\\S+)?)", help);
}

static char *name_of(const char *option)
{
    const char *name = strstr(option, "--");
    return g_strndup(name, strcspn(name, "="));
}

static void assert_agrees(GHashTable *seen, char *key, const char *option, const char *command)
{
    const char *earlier = g_hash_table_lookup(seen, key);
    if (earlier && strcmp(earlier, option) != 0)
        fail_msg("%s has %s, and another command has %s", command, option, earlier);
    g_hash_table_replace(seen, key, g_strdup(option));
}

static void a_name_has_one_letter_and_one_kind_of_value(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) commands = list_commands();
    for (char **command = commands; *command; command++) {
        g_auto(GStrv) options = list_options(*command);
        for (char **option = options; *option; option++) {
            assert_agrees(seen, name_of(*option), *option, *command);
            if ((*option)[1] != '-')
                assert_agrees(seen, g_strndup(*option, 2), *option, *command);
        }
    }
    assert_string_equal(g_hash_table_lookup(seen, "-o"), "-o, --output=FILE");
}

/* With plain hyphens, and no quotes or changes of font. */
static char *read_page(const char *command)
{
    g_autofree char *path =
        g_strdup_printf(MAN_DIRECTORY "/cali-bpf%s%s.1", *command ? "-" : "", command);
    g_autofree char *source = read_file(path);
    g_autoptr(GRegex) markup = g_regex_new("\\\\f[BIR]|[\\\\\"]", 0, 0, NULL);
    return g_regex_replace_literal(markup, source, -1, 0, "", 0, NULL);
}

/* The lines that head the entries of its OPTIONS. */
static char *entries_of(const char *command)
{
    g_autofree char *page = read_page(command);
    g_auto(GStrv) section = find_all("^\\.SH OPTIONS\\n((?s).*?)^\\.SH", page);
    g_auto(GStrv) heads = find_all("^\\.TP\\n(.*)", *section ? *section : "");
    return g_strjoinv("\n", heads);
}

static gboolean has_entry(const char *entries, const char *option)
{
    g_autofree char *name = name_of(option);
    g_autofree char *pattern = option[1] == '-'
                                   ? g_strdup_printf("%s(?![a-z-])", name)
                                   : g_strdup_printf("%.2s *, +%s(?![a-z-])", option, name);
    return g_regex_match_simple(pattern, entries, 0, 0);
}

static void man_pages_have_every_option_and_no_other(void **state G_GNUC_UNUSED)
{
    g_autofree char *index = read_page("");
    g_autofree char *of_attach = entries_of("attach");
    g_autofree char *of_run = entries_of("run");
    g_auto(GStrv) commands = list_commands();
    for (char **command = commands; *command; command++) {
        g_autofree char *reference = g_strdup_printf("cali-bpf-%s (1)", *command);
        assert_contains(index, reference);

        /* A page may leave the options of a recording to those two, if it says so. */
        g_autofree char *page = read_page(*command);
        const gboolean refers =
            g_regex_match_simple("options of\\n\\.BR cali-bpf-(attach|run) ", page, 0, 0);
        g_autofree char *own = entries_of(*command);
        g_autofree char *all = g_strjoin("\n", own, refers ? of_attach : NULL, of_run, NULL);
        g_auto(GStrv) options = list_options(*command);
        for (char **option = options; *option; option++)
            if (!has_entry(all, *option))
                fail_msg("the man page of %s lacks %s", *command, *option);

        g_autofree char *real = g_strjoinv("\n", options);
        g_auto(GStrv) described = find_all("(--[a-z-]+)", own);
        for (char **option = described; *option; option++)
            if (!has_entry(real, *option))
                fail_msg("%s has no %s, which its man page describes", *command, *option);
    }
}

/* The example's files and processes are not there, so it fails; but not as wrong usage. */
static void assert_is_understood(const char *example)
{
    const char *inner = strstr(example, "$(cali-bpf ");
    if (inner) { /* it needs no files, and its output is for the rest of the line */
        inner += strlen("$(cali-bpf");
        g_autofree char *command = g_strdup_printf("$0%.*s", (int)strcspn(inner, ")"), inner);
        g_autofree char *variables = run(command, 0);
        assert_contains(variables, "=");
        return;
    }
    g_autoptr(GString) line = g_string_new(example);
    g_string_truncate(line, strcspn(example, "|"));
    cb_text_replace(line, "sudo ", "");
    const gssize command = strstr(line->str, "cali-bpf") - line->str;
    g_string_insert(g_string_erase(line, command, strlen("cali-bpf")), command, "$0");
    cb_text_replace(line, "4242", NO_SUCH_PID);
    cb_text_replace(line, "--all", "-p " NO_SUCH_PID);
    if (strstr(example, "cali-bpf serve"))
        g_string_append(line, " --listen 127.0.0.1:0");
    g_string_prepend(line, "CALI_BPF_WITHOUT=bpf ");
    g_string_append(line, " >out </dev/null; echo $?");
    g_autofree char *status = run(line->str, 0);
    g_autofree char *err = read_file("err");
    if (!g_str_has_prefix(err, "cali-bpf: ") || !g_regex_match_simple("^(1|127)$", status, 0, 0))
        fail_msg("%s: %sstatus %s", example, err, status);
}

static void each_help_fits_and_has_an_example(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) commands = list_commands();
    for (char **command = commands; *command; command++) {
        g_autofree char *help = help_of(*command);
        g_auto(GStrv) wide = find_all("^(.{" G_STRINGIFY(MAX_HELP_WIDTH) "}.+)", help);
        if (*wide)
            fail_msg("too wide in the help of %s: %s", *command, *wide);

        assert_contains(help, "\nExample:\n");
        const char *section = strstr(help, "\nExample:\n");
        g_autofree char *own = g_strconcat("cali-bpf ", *command, NULL);
        assert_contains(section, own);
        g_auto(GStrv) examples = find_all("^  (.+)", section);
        for (char **example = examples; *example; example++)
            assert_is_understood(*example);
    }
}

static void slips_are_named(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"$0 reprot", "did you mean 'report'?"},
        {"$0 ./app", "`cali-bpf run` or `cali-bpf attach` records"},
        {"$0 -p 7 attach", "the command comes first"},
        {"report --fromat json", "did you mean --format?"},
        {"report --counters", "did you mean --counts?"},
        {"report -flat", "did you mean --flat?"},
        {"report --flat=no", "--flat takes no value"},
        {"report --depth", "--depth needs N after it"},
        {"report --depth 4294967296", "from 1 to 4294967295"},
        {"$0 run -o -- ./app", "-o needs FILE after it"},
        {"$0 run -o --trace ./app", "-o needs FILE after it"},
        {"$0 run -vox.cali ./app", "-o takes a value, so write it apart"},
        {"$0 run -o - ./app", "a recording needs a file"},
        {"$0 attach " NO_SUCH_PID, "as in -p " NO_SUCH_PID},
        {"$0 fprof " NO_SUCH_PID, "as in -p " NO_SUCH_PID},
        {"$0 attach -- ./app", "`cali-bpf run` starts a command"},
        {"$0 snapshot -p " NO_SUCH_PID " -p " NO_SUCH_PID, "one process id here"},
        {"query 'SELECT *'", "a query goes after -q"},
        {"query -P runtime-report", "-P (--caliper-config) has cali-query profile itself"},
        {"query -f json -t", "only one of --format and --table"},
        {"${0%/*}/cali-query --frob", "see `cali-query --help`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_says(cases[i][0], 2, cases[i][1]);
    assert_says("report --source --source-dir scr", 1, "there is no directory scr");
}

static void ways_to_say_the_same(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "large", 1, 970);
    add_row(profile, thread, "small", 1, 30);
    save_profile(profile, "a.cali");
    static const char *const cases[][2] = {
        {"report -fcsv a.cali", "report a.cali --format=csv"},
        {"report --min-percent 5% -- a.cali", "report --min-percent 5 a.cali"},
        {"query -f json a.cali", "query -j a.cali"},
        {"query -f csv a.cali", "query -q 'FORMAT csv' a.cali"},
        {"query -es -absent a.cali", "query --expand --select=-absent a.cali"},
        {"query -e -o stderr a.cali 2>&1 >/dev/null", "query -e a.cali"},
        {"$0 export -f folded -o /dev/fd/3 a.cali 3>&1 >/dev/null", "$0 export -f folded a.cali"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *expected = run(cases[i][1], 0);
        assert_true(*expected);
        assert_text(run(cases[i][0], 0), expected);
    }
}

#define RUN "$0 run --collector in-process "

static void commands_as_people_type_them(void **state G_GNUC_UNUSED)
{
    g_free(run("echo '#!/bin/sh' >app; echo '#!/no/sh' >odd; chmod +x app odd", 0));
    assert_says(RUN "app", 127, "put ./ before its name");
    assert_says(RUN "'./app 10'", 127, "a word of its own");
    assert_says(RUN "N=1 ./app", 127, "put `env` before it");
    assert_says(RUN "./odd", 127, "its interpreter");
    assert_says(RUN "-o app ./app", 2, "app is the program itself");
    assert_says("$0 bench -o app ./app", 2, "app is the program itself");
    assert_text(read_file("app"), "#!/bin/sh\n");

    assert_says(RUN "-o a.cali ./app --trace=no -o", 0, "`cali-bpf report` shows it");
    assert_says("PMI_RANK=1 " RUN "-o a.cali ./app", 0, "`cali-bpf report a.rank1.cali` shows it");
    assert_says(RUN "-o 'a b' ./app", 0, "`cali-bpf report 'a b'` shows it");
    assert_says("mkdir d; " RUN "-o d/a.cali ./app", 0, "`cali-bpf report d/a.cali` shows it");
    assert_says("CALI_BPF_WITHOUT=bpf $0 fprof -p $$", 1,
                cb_is_built(CB_OPTIONAL_KERNEL, NULL) ? "cali-bpf: there is no privilege"
                                                      : "built without BPF");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_name_has_one_letter_and_one_kind_of_value),
        SCRATCH_TEST(man_pages_have_every_option_and_no_other),
        SCRATCH_TEST(each_help_fits_and_has_an_example),
        SCRATCH_TEST(slips_are_named),
        SCRATCH_TEST(ways_to_say_the_same),
        SCRATCH_TEST(commands_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
