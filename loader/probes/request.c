#include "loader/probes/request.h"

#include "loader/base/error.h"
#include "loader/base/installed.h"
#include "loader/base/keys.h"
#include "loader/base/lines.h"
#include "loader/base/lists.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".ini" /* of presets */

static void free_pattern(gpointer data)
{
    CbFunctionPattern *pattern = data;
    g_free(pattern->option);
    g_free(pattern->library);
    g_free(pattern->glob);
    g_free(pattern);
}

static void free_pair(gpointer data)
{
    CbPair *pair = data;
    g_free(pair->option);
    g_free(pair->title);
    g_free(pair->provider);
    g_free(pair->enable);
    g_free(pair->slows);
    g_strfreev(pair->begins);
    g_strfreev(pair->ends);
    g_strfreev(pair->aborts);
    for (size_t i = 0; i < G_N_ELEMENTS(pair->text); i++)
        g_free(pair->text[i]);
    g_free(pair);
}

void cb_probe_request_free(CbProbeRequest *request)
{
    if (!request)
        return;
    g_ptr_array_unref(request->functions);
    g_ptr_array_unref(request->pairs);
    g_free(request);
}

/* ---- Functions ---- */

/* Not one of C++'s "::", nor one within brackets, as in [abi:cxx11] or [[:digit:]]. */
static const char *library_colon(const char *text)
{
    for (const char *at = text; *at && *at != '['; at++) {
        if (at[0] == ':' && at[1] != ':')
            return at;
        at += at[0] == ':';
    }
    return NULL;
}

static gboolean add_function(CbProbeRequest *request, const char *text, GError **error)
{
    const char *colon = library_colon(text);
    if (!*text || colon == text || (colon && !colon[1]))
        return cb_fail_usage(
            error, "--func takes GLOB or LIB:GLOB, such as 'solve*' or libm:exp, not '%s'", text);
    CbFunctionPattern *pattern = g_new(CbFunctionPattern, 1);
    *pattern = (CbFunctionPattern){g_strconcat("--func ", text, NULL),
                                   colon ? g_strndup(text, (size_t)(colon - text)) : NULL,
                                   g_strdup(colon ? colon + 1 : text)};
    /* The kernel names a mapped file without its links. */
    char *real = colon && strchr(pattern->library, '/') ? realpath(pattern->library, NULL) : NULL;
    if (real) {
        g_free(pattern->library);
        pattern->library = real;
    }
    g_ptr_array_add(request->functions, pattern);
    return TRUE;
}

gboolean cb_pattern_is_for_file(const CbFunctionPattern *pattern, const char *path,
                                gboolean is_program)
{
    if (!pattern->library)
        return is_program;
    g_autofree char *name =
        strchr(pattern->library, '/') ? g_strdup(path) : g_path_get_basename(path);
    if (g_str_has_suffix(name, " (deleted)"))
        name[strlen(name) - strlen(" (deleted)")] = '\0';
    /* libm.so.6 is also libm.so and libm; libopenblas-r0.3.so is also libopenblas. */
    for (char *end = name + strlen(name); end > name; end--) {
        if (*end && *end != '.' && *end != '-')
            continue;
        *end = '\0';
        if (strcmp(pattern->library, name) == 0 || fnmatch(pattern->library, name, 0) == 0)
            return TRUE;
    }
    return FALSE;
}

/* ---- Pairs ---- */

static CbPair *new_pair(CbProbeRequest *request, const char *option, const char *title)
{
    CbPair *pair = g_new(CbPair, 1);
    *pair =
        (CbPair){g_strconcat("--usdt ", option, NULL), g_strdup(title), .match = CB_NO_ARGUMENT};
    g_ptr_array_add(request->pairs, pair);
    return pair;
}

static gboolean parse_argument(const char *text, int *argument, GError **error)
{
    guint64 number;
    if (!g_str_has_prefix(text, "arg") ||
        !g_ascii_string_to_unsigned(text + strlen("arg"), 10, 0, CB_MAX_ARGUMENTS - 1, &number,
                                    NULL))
        return cb_fail_usage(error, "'%s' is no argument; they are arg0 to arg%d", text,
                             CB_MAX_ARGUMENTS - 1);
    *argument = (int)number;
    return TRUE;
}

static gboolean set_name(CbPair *pair, const char *pattern, GError **error)
{
    for (const char *open; (open = strchr(pattern, '{'));) {
        const char *close = strchr(open, '}');
        if (!close || pair->n_parts == CB_NAME_PARTS)
            return cb_fail_usage(error, "a name takes up to %d arguments, each written as {argN}",
                                 CB_NAME_PARTS);
        g_autofree char *argument = g_strndup(open + 1, (size_t)(close - open - 1));
        pair->text[pair->n_parts] = g_strndup(pattern, (size_t)(open - pattern));
        if (!parse_argument(argument, &pair->parts[pair->n_parts++], error))
            return FALSE;
        pattern = close + 1;
    }
    pair->text[pair->n_parts] = g_strdup(pattern);
    return TRUE;
}

/* The words that both start with: "query" for query__start and query__done. */
static char *title_of(const char *begin, const char *end)
{
    size_t length = 0;
    for (size_t i = 1; begin[i - 1] == end[i - 1] && begin[i] && end[i]; i++)
        if (begin[i] == end[i] && strchr("_-", begin[i]) && !strchr("_-", begin[i - 1]))
            length = i;
    return length && strcmp(begin, end) != 0 ? g_strndup(begin, length) : g_strdup(begin);
}

static gboolean add_pair(CbProbeRequest *request, const char *text, GError **error)
{
    const char *colon = strchr(text, ':');
    g_auto(GStrv) words = g_strsplit(colon + 1, ",", 3);
    if (colon == text || g_strv_length(words) < 2 || !*g_strstrip(words[0]) ||
        !*g_strstrip(words[1]) || (words[2] && !g_str_has_prefix(g_strchug(words[2]), "name=")))
        return cb_fail_usage(error,
                             "--usdt takes a preset or PROVIDER:BEGIN,END[,name=argN], such as "
                             "python:gc__start,gc__done, not '%s'",
                             text);
    g_autofree char *title = title_of(words[0], words[1]);
    CbPair *pair = new_pair(request, text, title);
    pair->provider = g_strndup(text, (size_t)(colon - text));
    pair->begins = g_strsplit(words[0], ",", 1);
    pair->ends = g_strsplit(words[1], ",", 1);
    if (!words[2])
        return TRUE;
    const char *name = words[2] + strlen("name=");
    g_autofree char *pattern = strchr(name, '{') ? g_strdup(name) : g_strdup_printf("{%s}", name);
    if (set_name(pair, pattern, error))
        return TRUE;
    g_prefix_error(error, "%s: ", pair->option);
    return FALSE;
}

/* ---- Presets: files that list the regions of another's program (man cali-bpf-probes) ---- */

static char **split_points(const char *value)
{
    g_auto(GStrv) words = g_strsplit_set(value, " \t,;", -1);
    g_autoptr(GPtrArray) points = g_ptr_array_new_with_free_func(g_free);
    for (char **word = words; *word; word++)
        if (**word)
            g_ptr_array_add(points, g_strdup(*word));
    return cb_take_strv(points);
}

static gboolean set_kind(CbPair *pair, const char *value, GError **error)
{
    static const char *const kinds[] = {[CALI_ABI_REGION] = "region",
                                        [CALI_ABI_PHASE] = "phase",
                                        [CALI_ABI_COMM_REGION] = "comm.region",
                                        [CALI_ABI_LOOP] = "loop"};
    for (pair->kind = 0; pair->kind < G_N_ELEMENTS(kinds); pair->kind++)
        if (g_ascii_strcasecmp(value, kinds[pair->kind]) == 0)
            return TRUE;
    return cb_fail_usage(error, "kind is region, phase, comm.region or loop, not '%s'", value);
}

static gboolean set_key(CbPair *pair, const char *key, const char *value, GError **error)
{
    if (g_str_equal(key, "begin")) {
        pair->begins = split_points(value);
    } else if (g_str_equal(key, "end")) {
        pair->ends = split_points(value);
    } else if (g_str_equal(key, "abort")) {
        pair->aborts = split_points(value);
    } else if (g_str_equal(key, "provider")) {
        pair->provider = g_strdup(value);
    } else if (g_str_equal(key, "enable")) {
        pair->enable = g_strdup(value);
    } else if (g_str_equal(key, "slows")) {
        pair->slows = g_strdup(value);
    } else if (g_str_equal(key, "name")) {
        return set_name(pair, value, error);
    } else if (g_str_equal(key, "match")) {
        return parse_argument(value, &pair->match, error);
    } else if (g_str_equal(key, "kind")) {
        return set_kind(pair, value, error);
    } else if (g_str_equal(key, "nests")) {
        pair->never_nests = g_ascii_strcasecmp(value, "false") == 0;
        if (!pair->never_nests && g_ascii_strcasecmp(value, "true") != 0)
            return cb_fail_usage(error, "nests is true or false, not '%s'", value);
    } else {
        return cb_fail_usage(error,
                             "there is no key '%s'; the keys are provider, begin, end, abort, "
                             "enable, slows, name, match, kind and nests",
                             key);
    }
    return TRUE;
}

typedef struct {
    CbProbeRequest *request;
    const char *name;
    CbPair *pair;
    GHashTable *keys; /* that it has been given */
} PairParser;

static gboolean read_line(const CbLine *line, void *data, GError **error)
{
    PairParser *reader = data;
    if (!g_utf8_validate(line->text, (gssize)line->length, NULL))
        return cb_fail_usage(error, "it is not UTF-8 text; save it as that");
    char *text = g_strstrip(line->text);
    if (strchr(text, '\r'))
        return cb_fail_usage(error, "lines end with CR alone; convert them to LF");
    if (!*text || *text == '#' || *text == ';')
        return TRUE;
    for (char *at = text; (at = strchr(at + 1, '#'));)
        if (g_ascii_isspace(at[-1]))
            return cb_fail_usage(error, "a comment needs a line of its own");
    if (*text == '[' && g_str_has_suffix(text, "]")) {
        text[strlen(text) - 1] = '\0';
        if (reader->request->pairs->len == CB_MAX_PAIRS)
            return cb_fail_usage(error, "--usdt takes up to %d regions", CB_MAX_PAIRS);
        reader->pair = new_pair(reader->request, reader->name, g_strstrip(text + 1));
        g_hash_table_remove_all(reader->keys);
        return TRUE;
    }
    char *equals = strchr(text, '=');
    if (!equals || !reader->pair)
        return cb_fail_usage(error, "expected [REGION], and after it lines of KEY = VALUE");
    *equals = '\0';
    char *key = g_ascii_strdown(g_strstrip(text), -1), *value = g_strstrip(equals + 1);
    if (!g_hash_table_add(reader->keys, key))
        return cb_fail_usage(error, "%s is given twice; several probes go on one line", key);
    if (!*value)
        return cb_fail_usage(error, "%s has no value; give one, or remove the line", key);
    if (*value == '"' || *value == '\'')
        return cb_fail_usage(error, "write the value of %s without quotes", key);
    return set_key(reader->pair, key, value, error);
}

static gboolean read_file(PairParser *reader, const char *path, GError **error)
{
    const guint first = reader->request->pairs->len;
    if (!cb_lines_each(path, read_line, reader, error))
        return FALSE;
    for (guint i = first; i < reader->request->pairs->len; i++) {
        const CbPair *pair = reader->request->pairs->pdata[i];
        if (!pair->begins || !pair->begins[0] || !pair->ends || !pair->ends[0])
            return cb_fail_usage(error, "%s: [%s] needs both begin and end", path, pair->title);
    }
    return reader->pair || cb_fail_usage(error, "%s has no [REGION]", path);
}

static gboolean fail_as_unknown(const char *name, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *file; entries && (file = g_dir_read_name(entries));)
        if (g_str_has_suffix(file, SUFFIX))
            g_ptr_array_add(names, g_strndup(file, strlen(file) - strlen(SUFFIX)));
    g_ptr_array_sort(names, cb_compare_texts);
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return cb_fail_usage(error,
                         "--usdt: there is no preset '%s'; give PROVIDER:BEGIN,END, a file, or one "
                         "of those in %s: %s",
                         name, folder, *list ? list : "it has none");
}

static gboolean read_preset(CbProbeRequest *request, const char *name, GError **error)
{
    g_autofree char *folder = cb_installed_path(CB_PRESETS_FOLDER);
    g_autofree char *installed = g_strconcat(folder, "/", name, SUFFIX, NULL);
    const gboolean is_path = strchr(name, '/') || g_str_has_suffix(name, SUFFIX);
    if (!is_path && !g_file_test(installed, G_FILE_TEST_EXISTS))
        return fail_as_unknown(name, folder, error);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    PairParser reader = {request, name, NULL, keys};
    return read_file(&reader, is_path ? name : installed, error);
}

/* ---- The options ---- */

static gboolean is_repeat(char **list, char **at)
{
    for (; list < at; list++)
        if (strcmp(*list, *at) == 0)
            return TRUE;
    return FALSE;
}

CbProbeRequest *cb_probe_request_new(char **functions, char **pairs, GError **error)
{
    g_autoptr(CbProbeRequest) request = g_new(CbProbeRequest, 1);
    *request = (CbProbeRequest){g_ptr_array_new_with_free_func(free_pattern),
                                g_ptr_array_new_with_free_func(free_pair)};
    for (char **at = functions; at && *at; at++)
        if (!add_function(request, *at, error))
            return NULL;
    for (char **at = pairs; at && *at; at++) {
        const gboolean is_pair = strchr(*at, ':') && !g_file_test(*at, G_FILE_TEST_EXISTS);
        if (!is_repeat(pairs, at) &&
            !(is_pair ? add_pair(request, *at, error) : read_preset(request, *at, error)))
            return NULL;
    }
    if (request->pairs->len <= CB_MAX_PAIRS)
        return g_steal_pointer(&request);
    cb_fail_usage(error, "--usdt takes up to %d regions, not %u", CB_MAX_PAIRS,
                  request->pairs->len);
    return NULL;
}
