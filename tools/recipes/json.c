#include "tools/recipes/json.h"

#include "loader/base/error.h"
#include "loader/base/lines.h"

#include <string.h>

#define MOST_BYTES (1U << 20)
#define MOST_DEPTH 64
#define BLOCK_VALUES 256
#define BLANKS " \t\r\n"

/* Every program with a recipe parses the built-in specs, so nothing is allocated value by value. */
struct CbJsonPool {
    GPtrArray *blocks;
    CbJson *room;
    size_t n_free;
};

typedef struct {
    CbJsonPool *pool;
    const char *start, *at;
    char *out; /* room for the scalars' texts */
    GError **error;
} Parser;

CbJsonPool *cb_json_pool_new(void)
{
    CbJsonPool *pool = g_new0(CbJsonPool, 1);
    pool->blocks = g_ptr_array_new_with_free_func(g_free);
    return pool;
}

void cb_json_pool_free(CbJsonPool *pool)
{
    g_ptr_array_unref(pool->blocks);
    g_free(pool);
}

static CbJson *new_value(CbJsonPool *pool, const char *typed)
{
    if (!pool->n_free) {
        pool->n_free = BLOCK_VALUES;
        g_ptr_array_add(pool->blocks, pool->room = g_new(CbJson, BLOCK_VALUES));
    }
    pool->n_free--;
    *pool->room = (CbJson){.typed = typed};
    return pool->room++;
}

static void *expected(const Parser *parser, const char *what)
{
    size_t line = 1;
    const char *line_start = parser->start;
    for (const char *at = parser->start; at < parser->at; at++) {
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    cb_fail_usage(parser->error, "parse error at line %zu, column %td: expected %s", line,
                  parser->at - line_start + 1, what);
    return NULL;
}

static char peek(Parser *parser)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    return *parser->at;
}

/* Of \uXXXX; 0 if that is not what stands there. */
static gunichar utf16_unit(const char *at)
{
    gunichar unit = 0;
    for (int i = 2; at[0] == '\\' && at[1] == 'u' && i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return 0;
        unit = unit * 16 + (gunichar)g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

static void read_escape(Parser *parser)
{
    gunichar unit = utf16_unit(parser->at);
    if (!unit && !g_str_has_prefix(parser->at, "\\u0000")) {
        static const char letters[] = "bfnrt", meant[] = "\b\f\n\r\t";
        const char *letter = strchr(letters, parser->at[1]);
        *parser->out++ = *(letter ? &meant[letter - letters] : &parser->at[1]);
        parser->at += 2;
        return;
    }
    parser->at += 6;
    const gunichar low = utf16_unit(parser->at);
    if (unit >> 10 == 0x36 && low >> 10 == 0x37) {
        unit = 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
        parser->at += 6;
    }
    parser->out += unit ? g_unichar_to_utf8(unit, parser->out) : 0;
}

static const char *read_word(Parser *parser, const char *stops)
{
    const char *word = parser->out, *start = parser->at;
    for (gboolean quoted = FALSE;;) {
        const size_t n = *parser->at == '"' ? 0 : strcspn(parser->at, quoted ? "\"\\" : stops);
        parser->out = mempcpy(parser->out, parser->at, n);
        parser->at += n;
        if (*parser->at == '"') {
            quoted = !quoted;
            parser->at++;
        } else if (*parser->at == '\\' && parser->at[1]) {
            read_escape(parser);
        } else if (quoted || parser->at == start) {
            parser->at = start;
            return expected(parser, quoted ? "this string to be closed" : "a value");
        } else {
            *parser->out++ = '\0';
            return word;
        }
    }
}

static CbJson *read_value(Parser *parser, int depth);

/* Up to `closing`, which is left. */
// NOLINTNEXTLINE(misc-no-recursion)
static CbJson *read_inside(Parser *parser, CbJson *parent, char closing, int depth)
{
    for (CbJson **link = &parent->first; peek(parser) != closing; link = &(*link)->next) {
        const char *key = NULL;
        if (closing == '}' && !(key = read_word(parser, "\"\\:,}" BLANKS)))
            return NULL;
        if (key && peek(parser) != ':')
            return expected(parser, "a colon");
        parser->at += key != NULL;
        if (!(*link = read_value(parser, depth + 1)))
            return NULL;
        (*link)->key = key;
        if (peek(parser) == ',')
            parser->at++;
        else if (!closing && !parser->at[strspn(parser->at, ";" BLANKS)])
            break; /* some of Caliper's own specs end in a semicolon */
        else if (*parser->at != closing)
            return expected(parser, closing == '}' ? "a comma or }"
                                    : closing      ? "a comma or ]"
                                                   : "the end");
    }
    return parent;
}

static CbJson *read_value(Parser *parser, int depth) // NOLINT(misc-no-recursion)
{
    const char opening = peek(parser);
    CbJson *value = new_value(parser->pool, parser->at);
    if (depth > MOST_DEPTH)
        return expected(parser, "no more than " G_STRINGIFY(MOST_DEPTH) " levels");
    if (opening == '{' || opening == '[') {
        value->opening = opening;
        parser->at++;
        if (!read_inside(parser, value, opening == '{' ? '}' : ']', depth))
            return NULL;
        parser->at++;
    } else if (!(value->text = read_word(parser, "\"\\,]}" BLANKS))) {
        return NULL;
    }
    value->length = (size_t)(parser->at - value->typed);
    return value;
}

const CbJson *cb_json_parse(CbJsonPool *pool, const char *text, GError **error)
{
    /* A word is followed by a byte that is in no word, or else it is the last. */
    const size_t size = strlen(text) + 1;
    char *copy = g_malloc(2 * size);
    g_ptr_array_add(pool->blocks, memcpy(copy, text, size));
    Parser parser = {pool, copy, copy, copy + size, error};
    CbJson *list = new_value(pool, copy);
    list->opening = '[';
    list->length = size - 1;
    if (!read_inside(&parser, list, '\0', 0))
        return NULL;
    if (!list->first)
        return expected(&parser, "a value");
    return list->first->next ? list : list->first;
}

const CbJson *cb_json_read(CbJsonPool *pool, const char *path, const char *what, GError **error)
{
    /* Not "-", which would take the program's own input. */
    g_autofree char *text =
        cb_lines_read_text(g_str_equal(path, "-") ? "./-" : path, what, MOST_BYTES, error);
    if (!text) {
        g_prefix_error(error, "Could not open file %s: ", path);
        return NULL;
    }
    const CbJson *value = NULL;
    if (strlen(text) > MOST_BYTES)
        cb_fail_usage(error, "a file of %s may have up to 1 MiB", what);
    else
        value = cb_json_parse(pool, text, error);
    if (!value)
        g_prefix_error(error, "%s: ", path);
    return value;
}

const CbJson *cb_json_member(const CbJson *object, const char *key)
{
    const CbJson *found = NULL;
    CB_JSON_EACH_MEMBER(member, object)
    {
        if (*member->key == *key && strcmp(member->key, key) == 0)
            found = member;
    }
    return found;
}

const char *cb_json_get(const CbJson *object, const char *key, const char *otherwise)
{
    const CbJson *member = cb_json_member(object, key);
    return member && member->text ? member->text : otherwise;
}

gboolean cb_json_has_word(const CbJson *list, const char *word)
{
    CB_JSON_EACH_ITEM(item, list)
    {
        if (g_strcmp0(item->text, word) == 0)
            return TRUE;
    }
    return FALSE;
}
