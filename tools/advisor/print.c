#include "tools/advisor/advisor.h"

#include "loader/base/text.h"
#include "tools/report/grid.h"

#include <string.h>

#define INDENT 7
#define MAX_LISTED 10

typedef struct {
    const CbFormatOptions *options;
    FILE *out;
} AdvicePage;

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* The text is wrapped, and stays to the right of its label. */
static void put(const AdvicePage *page, const char *label, const char *text, CbStyle style)
{
    const size_t margin = strlen(label);
    CbFormatOptions options = *page->options;
    options.width = options.width > 2 * margin ? options.width - margin : 0;
    g_autofree char *safe = cb_text_for_terminal(text);
    g_autofree char *wrapped = cb_text_wrap(safe, options.width, 0);
    g_auto(GStrv) lines = g_strsplit(*wrapped ? wrapped : " ", "\n", -1);
    options.width = 0;
    for (char **line = lines; *line; line++) {
        fprintf(page->out, "%-*s", (int)margin, line == lines ? label : "");
        cb_print_text(*line, 0, style, &options, page->out);
    }
}

/* On one line, however long, so that it can be pasted. */
static void put_command(const AdvicePage *page, const char *label, const char *command)
{
    g_autofree char *safe = cb_text_for_terminal(command);
    fprintf(page->out, "%s%s\n", label, safe);
}

static void put_heading(const AdvicePage *page, const char *heading)
{
    fputc('\n', page->out);
    put(page, "", heading, CB_STYLE_TITLE);
}

static void add_fact(GString *facts, const char *label, const char *value)
{
    if (value)
        g_string_append_printf(facts, "%s%s%s", facts->len ? ", " : "", label, value);
}

static void put_facts(const AdvicePage *page, const char *label, GString *facts)
{
    put(page, label, facts->len ? facts->str : "not recorded", CB_STYLE_PLAIN);
    g_string_truncate(facts, 0);
}

/* ---- What it is about ---- */

static void print_focus(const AdvicePage *page, const json_t *focus)
{
    const char *executable = text_at(focus, "executable");
    const json_int_t n_cpus = number_at(focus, "cpus");
    g_autofree char *cpus = n_cpus ? cb_format_count_of((uint64_t)n_cpus, "CPU", "CPUs") : NULL;
    g_autoptr(GString) facts = g_string_new(NULL);
    put(page, "", "Focus", CB_STYLE_TITLE);
    add_fact(facts, "", executable ? executable : text_at(focus, "program"));
    put_facts(page, "  Executable  ", facts);
    add_fact(facts, "", text_at(focus, "executable_modified"));
    put_facts(page, "  Modified    ", facts);
    add_fact(facts, "", text_at(focus, "cpu"));
    add_fact(facts, "", cpus);
    add_fact(facts, "allowed: CPU ", text_at(focus, "affinity"));
    put_facts(page, "  Processor   ", facts);
    add_fact(facts, "", text_at(focus, "host"));
    add_fact(facts, "Linux ", text_at(focus, "kernel"));
    add_fact(facts, "", text_at(focus, "architecture"));
    put_facts(page, "  System      ", facts);
}

static void print_recordings(const AdvicePage *page, const json_t *recordings)
{
    put_heading(page, "Recordings");
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) facts = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(recordings); i++) {
        const json_t *recording = json_array_get(recordings, i);
        const json_int_t duration_ns = number_at(recording, "duration_ns");
        g_autofree char *duration = duration_ns ? cb_format_duration((uint64_t)duration_ns) : NULL;
        g_autofree char *label = g_strdup_printf("  run %-3d ", (int)number_at(recording, "run"));
        add_fact(facts, "", text_at(recording, "file"));
        add_fact(facts, "", text_at(recording, "start"));
        add_fact(facts, "", duration);
        if (json_is_false(json_object_get(recording, "complete")))
            add_fact(facts, "", "incomplete");
        const json_t *others = json_object_get(recording, "other_programs");
        for (size_t p = 0; p < MIN(json_array_size(others), MAX_LISTED); p++)
            add_fact(facts, p == 0 ? "leaving out " : "",
                     json_string_value(json_array_get(others, p)));
        add_fact(facts, "", json_array_size(others) > MAX_LISTED ? "and others" : NULL);
        put_facts(page, label, facts);
        const json_t *notes = json_object_get(recording, "remarks");
        for (size_t n = 0; n < json_array_size(notes); n++) {
            const char *note = json_string_value(json_array_get(notes, n));
            if (g_hash_table_add(told, (gpointer)note))
                put(page, "          ", note, CB_STYLE_PLAIN);
        }
    }
}

static void print_set_aside(const AdvicePage *page, const json_t *files)
{
    const size_t n_files = json_array_size(files);
    if (n_files > 0)
        put_heading(page, "Set aside");
    for (size_t i = 0; i < MIN(n_files, MAX_LISTED); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *line =
            g_strdup_printf("%s: %s", text_at(file, "file"), text_at(file, "reason"));
        put(page, "  ", line, CB_STYLE_PLAIN);
    }
    if (n_files > MAX_LISTED)
        fprintf(page->out, "  and %zu more, which --format json lists\n", n_files - MAX_LISTED);
}

/* Files of one directory share a paragraph. */
static void print_rule_files(const AdvicePage *page, const json_t *paths)
{
    put_heading(page, "Rule files");
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        const char *next = json_string_value(json_array_get(paths, i + 1));
        g_autofree char *directory = g_path_get_dirname(path);
        g_autofree char *next_directory = next ? g_path_get_dirname(next) : NULL;
        g_autofree char *name = g_path_get_basename(path);
        const gboolean is_last = g_strcmp0(directory, next_directory) != 0;
        if (is_last && names->len == 0) {
            put(page, "  ", path, CB_STYLE_PLAIN);
            continue;
        }
        if (names->len == 0)
            g_string_printf(names, "%s: %s", directory, name);
        else
            add_fact(names, "", name);
        if (is_last)
            put_facts(page, "  ", names);
    }
}

/* ---- What the rules said ---- */

static gboolean has_own_line(const json_t *evidence, const char *name)
{
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        const char *line = json_string_value(json_array_get(evidence, i));
        if (g_str_has_prefix(line, name) && line[strlen(name)] == ':')
            return TRUE;
    }
    return FALSE;
}

static void print_piece(const AdvicePage *page, const json_t *piece)
{
    const json_t *evidence = json_object_get(piece, "evidence");
    g_autofree char *index =
        g_strdup_printf("%*.1f  ", INDENT - 2, json_number_value(json_object_get(piece, "index")));
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%s [%s, %s", text_at(piece, "title"), text_at(piece, "class"),
                    text_at(piece, "rule"));
    if (number_at(piece, "run"))
        g_string_append_printf(title, ", run %d", (int)number_at(piece, "run"));
    fputc('\n', page->out);
    put(page, index, g_string_append_c(title, ']')->str, CB_STYLE_HOT);
    for (size_t i = 0; i < json_array_size(evidence); i++)
        put(page, "       - ", json_string_value(json_array_get(evidence, i)), CB_STYLE_PLAIN);

    static const char *const lists[][2] = {{"regions", "       Regions: "},
                                           {"functions", "       Functions: "}};
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t l = 0; l < G_N_ELEMENTS(lists); l++) {
        const json_t *list = json_object_get(piece, lists[l][0]);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const char *name = json_string_value(json_array_get(list, i));
            add_fact(names, "", has_own_line(evidence, name) ? NULL : name);
        }
        if (names->len > 0)
            put_facts(page, lists[l][1], names);
    }
    if (text_at(piece, "try"))
        put(page, "       Try: ", text_at(piece, "try"), CB_STYLE_PLAIN);
    if (text_at(piece, "command"))
        put_command(page, "       More: ", text_at(piece, "command"));
}

static void print_needs(const AdvicePage *page, const json_t *lacks)
{
    for (size_t i = 0; i < json_array_size(lacks); i++) {
        const json_t *lack = json_array_get(lacks, i);
        g_autofree char *line =
            g_strdup_printf("%s needs %s", text_at(lack, "rule"), text_at(lack, "needs"));
        put(page, "  ", line, CB_STYLE_PLAIN);
    }
}

/* Each command once, with all that it would bring; then what no command brings. */
static void print_lacking(const AdvicePage *page, const json_t *lacking)
{
    json_auto_t *by_command = json_object();
    json_auto_t *out_of_reach = json_array();
    for (size_t i = 0; i < json_array_size(lacking); i++) {
        json_t *lack = json_array_get(lacking, i);
        const char *key = text_at(lack, "command");
        if (key && !json_object_get(by_command, key))
            json_object_set_new(by_command, key, json_array());
        json_array_append(key ? json_object_get(by_command, key) : out_of_reach, lack);
    }
    if (json_array_size(lacking) > 0)
        put_heading(page, "Not measured");
    const char *command = NULL;
    json_t *lacks = NULL;
    json_object_foreach(by_command, command, lacks)
    {
        print_needs(page, lacks);
        put_command(page, "       Take: ", command);
    }
    print_needs(page, out_of_reach);
}

char *cb_broken_rule_text(const json_t *broken)
{
    const int line = (int)number_at(broken, "line");
    const char *file = text_at(broken, "file");
    return line ? g_strdup_printf("%s:%d: %s", file, line, text_at(broken, "message"))
                : g_strdup_printf("%s: %s", file, text_at(broken, "message"));
}

static void print_broken(const AdvicePage *page, const json_t *rules)
{
    if (json_array_size(rules) > 0)
        put_heading(page, "Broken rules");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        g_autofree char *line = cb_broken_rule_text(json_array_get(rules, i));
        put(page, "  ", line, CB_STYLE_PLAIN);
    }
}

static void print_cutoffs(const AdvicePage *page, const json_t *cutoffs)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Cut-offs: minimum index %g, minimum count %lld, maximum count %lld",
                    json_number_value(json_object_get(cutoffs, "min_index")),
                    number_at(cutoffs, "min_count"), number_at(cutoffs, "max_count"));
    if (number_at(cutoffs, "hidden") > 0)
        g_string_append_printf(line, "; %lld not shown", number_at(cutoffs, "hidden"));
    fputc('\n', page->out);
    put(page, "", g_string_append_c(line, '.')->str, CB_STYLE_PLAIN);
}

static const char *advice_heading(const json_t *advice)
{
    if (json_array_size(json_object_get(advice, "advice")) > 0)
        return "Advice, by index: the percentage of the time that is at stake";
    if (number_at(json_object_get(advice, "cutoffs"), "hidden") > 0)
        return "No advice within the cut-offs.";
    if (json_array_size(json_object_get(advice, "broken_rules")) > 0)
        return "No advice from the rules that ran to their end.";
    return "No advice: no rule found a fault in what was measured.";
}

void cb_advice_print(const json_t *advice, const CbFormatOptions *options, FILE *out)
{
    const AdvicePage page = {options, out};
    const json_t *pieces = json_object_get(advice, "advice");
    const json_t *cutoffs = json_object_get(advice, "cutoffs");
    print_focus(&page, json_object_get(advice, "focus"));
    print_recordings(&page, json_object_get(advice, "recordings"));
    print_set_aside(&page, json_object_get(advice, "set_aside"));
    print_rule_files(&page, json_object_get(advice, "rule_files"));
    put_heading(&page, advice_heading(advice));
    for (size_t i = 0; i < json_array_size(pieces); i++)
        print_piece(&page, json_array_get(pieces, i));
    print_lacking(&page, json_object_get(advice, "lacking"));
    print_broken(&page, json_object_get(advice, "broken_rules"));
    print_cutoffs(&page, cutoffs);
}
