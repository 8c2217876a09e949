#include "tools/query/parser.h"

#include "loader/base/error.h"
#include "loader/base/lines.h"
#include "loader/base/text.h"
#include "tools/query/let.h"
#include "tools/query/operators.h"
#include "tools/query/printer.h"
#include "tools/query/query.h"

#include <math.h>
#include <string.h>

/* ---- Words and signs, and errors that say where in the text they are ---- */

typedef struct {
    CbQuery *query; /* keeps the words */
    const char *origin;
    const char *text;
    const char *at;
    const char *token; /* the start of what was last looked at, where an error points */
    GError **error;
} Scanner;

#define WORD_ENDS ",;()=<>"
#define ARGUMENT_ENDS ",;()"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with queries that are copied from web pages */

static size_t space_length(const char *at)
{
    return g_ascii_isspace(*at) ? 1 : g_str_has_prefix(at, NO_BREAK_SPACE) ? 2 : 0;
}

static void start_token(Scanner *scanner)
{
    while (space_length(scanner->at) > 0)
        scanner->at += space_length(scanner->at);
    scanner->token = scanner->at;
}

static gboolean ends_word(const char *at, const char *ends)
{
    return strchr(ends, *at) || space_length(at) > 0 ||
           (at[0] == '!' && at[1] == '=' && strchr(ends, '='));
}

/* Sets the error, pointing at the last token, and returns FALSE. */
G_GNUC_PRINTF(2, 3) static gboolean scan_fail(Scanner *scanner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);

    size_t line = 1;
    size_t column = 1;
    for (const char *c = scanner->text; c < scanner->token; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    if (!strchr(scanner->text, '\n'))
        return cb_fail_usage(scanner->error, "%s, column %zu: %s", scanner->origin, column, what);
    return cb_fail_usage(scanner->error, "%s, line %zu, column %zu: %s", scanner->origin, line,
                         column, what);
}

static gboolean scan_at_end(Scanner *scanner)
{
    start_token(scanner);
    return *scanner->at == '\0';
}

/* The same, pointing at the next token. */
static gboolean scan_expected(Scanner *scanner, const char *what)
{
    if (scan_at_end(scanner))
        return scan_fail(scanner, "expected %s, but the text ends", what);
    int length = 0;
    while (length < 40 && !ends_word(scanner->at + length, WORD_ENDS))
        length++;
    return scan_fail(scanner, "expected %s, not '%.*s'", what, MAX(length, 1), scanner->at);
}

/* This and scan_keyword take what they are asked for if that comes next. A keyword is never quoted.
 */
static gboolean scan_sign(Scanner *scanner, const char *sign)
{
    start_token(scanner);
    if (!g_str_has_prefix(scanner->at, sign))
        return FALSE;
    scanner->at += strlen(sign);
    return TRUE;
}

/* Whether one of the keywords, which end with NULL, comes next. It is not taken. */
static gboolean scan_sees(Scanner *scanner, const char *const *keywords)
{
    start_token(scanner);
    for (; *keywords; keywords++) {
        size_t length = strlen(*keywords);
        if (g_ascii_strncasecmp(scanner->at, *keywords, length) == 0 &&
            ends_word(scanner->at + length, WORD_ENDS))
            return TRUE;
    }
    return FALSE;
}

static gboolean scan_keyword(Scanner *scanner, const char *keyword)
{
    if (!scan_sees(scanner, (const char *[]){keyword, NULL}))
        return FALSE;
    scanner->at += strlen(keyword);
    return TRUE;
}

static const char *scan_until(Scanner *scanner, const char *ends, const char *what)
{
    start_token(scanner);
    if (ends_word(scanner->at, ends)) {
        scan_expected(scanner, what);
        return NULL;
    }
    if (g_str_has_prefix(scanner->at, "\u201c") || g_str_has_prefix(scanner->at, "\u201e")) {
        scan_fail(scanner, "this is a typographic quote; type a plain \"");
        return NULL;
    }
    /* Taken as a letter, SQL's quote would make a condition that nothing meets. */
    if (*scanner->at == '\'' || g_str_has_prefix(scanner->at, "\u2018")) {
        scan_fail(scanner, "this is a single quote; text goes in double quotes");
        return NULL;
    }
    g_autoptr(GString) word = g_string_new(NULL);
    const char *quote = NULL;
    const char *at = scanner->at;
    for (; *at && (quote || !ends_word(at, ends)); at++) {
        if (*at == '"')
            quote = quote ? NULL : at;
        else if (*at == '\\' && at[1])
            g_string_append_c(word, *++at);
        else
            g_string_append_c(word, *at);
    }
    if (quote) {
        scanner->token = quote;
        scan_fail(scanner, "this quote is never closed");
        return NULL;
    }
    scanner->at = at;
    return cb_query_keep(scanner->query, word->str);
}

/* A word, without its quotes and backslashes; NULL, and an error that expects `what`, if there is
 * none. An argument is a word that may also hold '=', '<' and '>'. */
static const char *scan_word(Scanner *scanner, const char *what)
{
    return scan_until(scanner, WORD_ENDS, what);
}

static const char *scan_argument(Scanner *scanner, const char *what)
{
    return scan_until(scanner, ARGUMENT_ENDS, what);
}

/* Takes a word that is one of the names that `name_at` gives until it returns NULL, in any case. */
static gboolean scan_choice(Scanner *scanner, const char *what, const char *(*name_at)(size_t),
                            size_t *index)
{
    CbSuggestion suggestion = {.typed = scan_word(scanner, what)};
    if (!suggestion.typed)
        return FALSE;
    for (*index = 0; name_at(*index); ++*index)
        if (g_ascii_strcasecmp(suggestion.typed, name_at(*index)) == 0)
            return TRUE;

    g_autoptr(GString) all = g_string_new("use one of");
    for (size_t i = 0; name_at(i); i++) {
        cb_suggestion_offer(&suggestion, name_at(i));
        g_string_append_printf(all, "%s %s", i > 0 ? "," : "", name_at(i));
    }
    g_autofree char *advice = cb_suggestion_text(&suggestion, all->str);
    return scan_fail(scanner, "'%.40s' is not %s; %s", suggestion.typed, what, advice);
}

/* ---- The grammar ---- */

#define MAX_QUERY_BYTES ((size_t)CB_MAX_QUERY_KIB << 10)

/* A stray comma would otherwise turn the next clause's keyword into an attribute. The word `format`
 * or `order` at the end of a list, where no clause can start, is one. */
static gboolean starts_clause(Scanner *scanner)
{
    static const char *const keywords[] = {"select", "where",     "group", "order",
                                           "format", "aggregate", "let",   NULL};
    static const char *const modifiers[] = {"as", "unit", "asc", "desc", NULL};
    Scanner ahead = *scanner;
    if (!scan_sees(&ahead, keywords))
        return FALSE;
    scan_word(&ahead, "");
    return !scan_at_end(&ahead) && !strchr(",;=<>!", *ahead.at) && !scan_sees(&ahead, keywords) &&
           !scan_sees(&ahead, modifiers);
}

static gboolean parse_name(Scanner *scanner, const char **name)
{
    if (starts_clause(scanner))
        return scan_expected(scanner, "an attribute");
    const char *word = scan_word(scanner, "an attribute");
    *name = word ? cb_query_keep_name(scanner->query, word) : NULL;
    return word != NULL;
}

static gboolean parse_condition(Scanner *scanner, CbCondition *condition)
{
    static const struct {
        const char *sign;
        unsigned relations;
    } comparisons[] = {
        {"<=", CB_LESS | CB_EQUAL},
        {">=", CB_GREATER | CB_EQUAL},
        {"<", CB_LESS},
        {">", CB_GREATER},
        {"!=", CB_EQUAL},
        {"=", CB_EQUAL},
    };
    condition->negated = scan_keyword(scanner, "not");
    if (!parse_name(scanner, &condition->attribute))
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++) {
        if (!scan_sign(scanner, comparisons[i].sign))
            continue;
        condition->relations = comparisons[i].relations;
        condition->negated ^= *comparisons[i].sign == '!';
        /* In Caliper, NOT a<b means a>=b, and so needs an `a`. */
        if (condition->negated && condition->relations != CB_EQUAL) {
            condition->relations ^= CB_LESS | CB_EQUAL | CB_GREATER;
            condition->negated = FALSE;
        }
        condition->value = scan_word(scanner, "a value");
        return condition->value != NULL;
    }
    return TRUE;
}

static gboolean fail_arguments(Scanner *scanner, const CbSignature *signature)
{
    g_autoptr(GString) form = g_string_new(NULL);
    for (guint i = 0; i < signature->min_operands; i++)
        g_string_append(form, i > 0 ? ", ATTRIBUTE" : "ATTRIBUTE");
    if (signature->max_operands > signature->min_operands)
        g_string_append(form, form->len > 0 ? ", ... up to " G_STRINGIFY(CB_MAX_OPERANDS)
                                            : "[ATTRIBUTE]");
    if (signature->factor == CB_REQUIRED_FACTOR)
        g_string_append(form, form->len > 0 ? ", NUMBER" : "NUMBER");
    else if (signature->factor == CB_OPTIONAL_FACTOR)
        g_string_append(form, "[, NUMBER]");
    return scan_fail(scanner, "wrong number of arguments; write %s(%s)", signature->name,
                     form->str);
}

static gboolean parse_argument(Scanner *scanner, CbQueryCall *call)
{
    const CbSignature *signature = call->signature;
    const char *word = scan_argument(scanner, "an argument");
    if (!word)
        return FALSE;
    if (call->n_operands < signature->max_operands) {
        call->operands[call->n_operands++] = cb_query_keep_name(scanner->query, word);
        return TRUE;
    }
    if (signature->factor == CB_NO_FACTOR || call->factor_text)
        return fail_arguments(scanner, signature);
    CbValue factor;
    if (!cb_value_parse(CB_TYPE_DOUBLE, word, &factor) || !isfinite(factor.d))
        return scan_fail(scanner, "expected a number, such as 100 or 1e-9, not '%.40s'", word);
    call->factor = factor.d;
    call->factor_text = word;
    return TRUE;
}

/* What follows an operator's name. With no arguments, the parentheses may be left out. */
static gboolean parse_arguments(Scanner *scanner, const CbSignature *signature, CbQueryCall *call)
{
    *call = (CbQueryCall){.signature = signature, .factor = 1};
    if (scan_sign(scanner, "(") && !scan_sign(scanner, ")")) {
        do {
            if (!parse_argument(scanner, call))
                return FALSE;
        } while (scan_sign(scanner, ","));
        if (!scan_sign(scanner, ")"))
            return scan_expected(scanner, "',' or ')'");
    }
    if (call->n_operands < signature->min_operands ||
        (signature->factor == CB_REQUIRED_FACTOR && !call->factor_text))
        return fail_arguments(scanner, signature);
    return TRUE;
}

static const CbQueryCall *find_call(const GArray *calls, const char *kept_result)
{
    for (guint i = 0; i < calls->len; i++)
        if (g_array_index(calls, CbQueryCall, i).result == kept_result)
            return &g_array_index(calls, CbQueryCall, i);
    return NULL;
}

static const char *let_name_at(size_t index)
{
    return cb_let_signature(index) ? cb_let_signature(index)->name : NULL;
}

static gboolean parse_let(Scanner *scanner)
{
    const char *result = NULL;
    if (!parse_name(scanner, &result))
        return FALSE;
    if (find_call(scanner->query->lets, result))
        return scan_fail(scanner, "'%.80s' is defined twice", result);
    if (!scan_sign(scanner, "="))
        return scan_expected(scanner, "'='");

    size_t index = 0;
    CbQueryCall call;
    if (!scan_choice(scanner, "a LET operator", let_name_at, &index) ||
        !parse_arguments(scanner, cb_let_signature(index), &call) ||
        (scan_keyword(scanner, "if") && !parse_condition(scanner, &call.condition)))
        return FALSE;
    call.result = result;
    g_array_append_val(scanner->query->lets, call);
    return TRUE;
}

static const char *operator_name_at(size_t index)
{
    return cb_operator_at(index) ? cb_operator_at(index)->signature.name : NULL;
}

static gboolean parse_operator(Scanner *scanner, CbQueryCall *call)
{
    size_t index = 0;
    if (!scan_choice(scanner, "an aggregation", operator_name_at, &index) ||
        !parse_arguments(scanner, &cb_operator_at(index)->signature, call))
        return FALSE;
    g_autofree char *result = cb_operator_result_name(call);
    call->result = cb_query_keep(scanner->query, result);
    return TRUE;
}

static gboolean sees_call(const Scanner *scanner)
{
    Scanner ahead = *scanner;
    ahead.error = NULL;
    return scan_word(&ahead, "") && scan_sign(&ahead, "(");
}

/* A result's name leaves out the factor, so of two that differ only there, one needs an alias. */
static gboolean add_aggregation(Scanner *scanner, const char *start, CbQueryCall *call,
                                const char *alias)
{
    GArray *aggregations = scanner->query->aggregations;
    const CbQueryCall *twin = find_call(aggregations, call->result);
    if (twin && twin->factor == call->factor)
        return TRUE;
    if (twin && (!alias || find_call(aggregations, alias))) {
        scanner->token = start;
        return scan_fail(scanner, "two results are named '%.80s'; name this one with AS",
                         call->result);
    }
    call->result = twin ? alias : call->result;
    g_array_append_val(aggregations, *call);
    return TRUE;
}

static gboolean parse_label(Scanner *scanner, const char *keyword, const char *what,
                            const char **label)
{
    if (!scan_keyword(scanner, keyword))
        return TRUE;
    *label = scan_word(scanner, what);
    return *label != NULL;
}

static gboolean parse_selection(Scanner *scanner)
{
    if (scan_sign(scanner, "*")) {
        scanner->query->star = TRUE;
        return TRUE;
    }
    const char *start = scanner->token;
    CbSelection selection = {0};
    CbQueryCall call = {0};
    if (!(sees_call(scanner) ? parse_operator(scanner, &call)
                             : parse_name(scanner, &selection.name)) ||
        !parse_label(scanner, "as", "a name", &selection.alias) ||
        !parse_label(scanner, "unit", "a unit", &selection.unit) ||
        (call.signature && !add_aggregation(scanner, start, &call, selection.alias)))
        return FALSE;
    selection.name = call.signature ? call.result : selection.name;
    g_array_append_val(scanner->query->selections, selection);
    return TRUE;
}

static gboolean parse_aggregation(Scanner *scanner)
{
    scan_at_end(scanner);
    const char *start = scanner->token;
    CbQueryCall call;
    return parse_operator(scanner, &call) && add_aggregation(scanner, start, &call, NULL);
}

static gboolean parse_where(Scanner *scanner)
{
    do {
        CbCondition condition = {0};
        if (!parse_condition(scanner, &condition))
            return FALSE;
        g_array_append_val(scanner->query->conditions, condition);
    } while (scan_keyword(scanner, "and"));
    return TRUE;
}

static gboolean parse_group(Scanner *scanner)
{
    const char *name = NULL;
    if (!parse_name(scanner, &name))
        return FALSE;
    if (!scanner->query->group_by)
        cb_query_reset_groups(scanner->query);
    g_ptr_array_add(scanner->query->group_by, (gpointer)name);
    return TRUE;
}

static gboolean parse_sort_key(Scanner *scanner)
{
    CbSortKey key = {0};
    CbQueryCall call = {0};
    if (!(sees_call(scanner) ? parse_operator(scanner, &call) : parse_name(scanner, &key.name)))
        return FALSE;
    key.name = call.signature ? call.result : key.name;
    key.descending = !scan_keyword(scanner, "asc") && scan_keyword(scanner, "desc");
    g_array_append_val(scanner->query->order, key);
    return TRUE;
}

static const char *format_name_at(size_t index)
{
    return cb_printer_kind_at(index) ? cb_printer_kind_at(index)->name : NULL;
}

static gboolean parse_format_option(Scanner *scanner, size_t position)
{
    const char *argument = scan_argument(scanner, "an option");
    g_autoptr(GError) failure = NULL;
    return argument && (cb_printer_take_argument(scanner->query, argument, position, &failure) ||
                        scan_fail(scanner, "%s", failure->message));
}

static gboolean parse_format(Scanner *scanner)
{
    size_t index = 0;
    if (!scan_choice(scanner, "a format", format_name_at, &index))
        return FALSE;
    const char *start = scanner->token;
    scanner->query->format = cb_printer_kind_at(index);
    g_hash_table_remove_all(scanner->query->format_options);
    if (scan_sign(scanner, "(") && !scan_sign(scanner, ")")) {
        size_t position = 0;
        do {
            if (!parse_format_option(scanner, position++))
                return FALSE;
        } while (scan_sign(scanner, ","));
        if (!scan_sign(scanner, ")"))
            return scan_expected(scanner, "',' or ')'");
    }
    g_autoptr(GError) failure = NULL;
    scanner->token = start;
    return cb_printer_check(scanner->query, &failure) || scan_fail(scanner, "%s", failure->message);
}

typedef struct {
    const char *keyword;
    gboolean (*parse_item)(Scanner *scanner);
    gboolean has_by;
    gboolean is_list;
} Clause;

static const Clause clauses[] = {
    {"LET", parse_let, FALSE, TRUE},
    {"SELECT", parse_selection, FALSE, TRUE},
    {"WHERE", parse_where, FALSE, TRUE},
    {"GROUP", parse_group, TRUE, TRUE},
    {"ORDER", parse_sort_key, TRUE, TRUE},
    {"FORMAT", parse_format, FALSE, FALSE},
    {"AGGREGATE", parse_aggregation, FALSE, TRUE},
};

static const char *clause_name_at(size_t index)
{
    return index < G_N_ELEMENTS(clauses) ? clauses[index].keyword : NULL;
}

static gboolean parse_items(Scanner *scanner, gboolean (*parse_item)(Scanner *), gboolean is_list)
{
    do {
        if (!parse_item(scanner))
            return FALSE;
    } while (is_list && scan_sign(scanner, ","));
    return TRUE;
}

static gboolean parse_clauses(Scanner *scanner)
{
    while (!scan_at_end(scanner)) {
        if (scan_sign(scanner, ";"))
            return scan_at_end(scanner) || scan_expected(scanner, "nothing after ';'");
        size_t index = 0;
        if (!scan_choice(scanner, "the start of a clause", clause_name_at, &index))
            return FALSE;
        const Clause *clause = &clauses[index];
        if (clause->has_by && !scan_keyword(scanner, "by"))
            return scan_expected(scanner, "BY");
        if (!parse_items(scanner, clause->parse_item, clause->is_list))
            return FALSE;
    }
    return TRUE;
}

CbQuery *cb_query_parse(const char *text, const char *origin, size_t *error_offset, GError **error)
{
    g_autoptr(CbQuery) query = cb_query_new();
    Scanner scanner = {query, origin, text, text, text, error};
    if (strlen(text) > MAX_QUERY_BYTES)
        cb_fail_usage(error, "%s is over %d KiB long; is it a query?", origin, CB_MAX_QUERY_KIB);
    else if (parse_clauses(&scanner))
        return g_steal_pointer(&query);
    if (error_offset)
        *error_offset = (size_t)(scanner.token - text);
    return NULL;
}

gboolean cb_query_parse_aggregations(CbQuery *query, const char *text, const char *origin,
                                     GError **error)
{
    Scanner scanner = {query, origin, text, text, text, error};
    return parse_items(&scanner, parse_aggregation, TRUE) &&
           (scan_at_end(&scanner) || scan_expected(&scanner, "','"));
}

char *cb_query_read_file(const char *path, GError **error)
{
    /* What is too long is left for the parser to refuse. */
    g_autofree char *text = cb_lines_read_text(path, "query", MAX_QUERY_BYTES, error);
    if (!text || text[strspn(text, " \t\n")])
        return g_steal_pointer(&text);
    cb_fail(error, "%s holds no query", g_str_equal(path, "-") ? "standard input" : path);
    return NULL;
}
