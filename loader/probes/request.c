#include "loader/probes/request.h"

#include "loader/base/error.h"
#include "loader/probes/preset.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void free_wish(gpointer data)
{
    CbFunctionWish *wish = data;
    g_free(wish->option);
    g_free(wish->library);
    g_free(wish->glob);
    g_free(wish);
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
    CbFunctionWish *wish = g_new(CbFunctionWish, 1);
    *wish = (CbFunctionWish){g_strconcat("--func ", text, NULL),
                             colon ? g_strndup(text, (size_t)(colon - text)) : NULL,
                             g_strdup(colon ? colon + 1 : text)};
    /* The kernel names a mapped file without its links. */
    char *real = colon && strchr(wish->library, '/') ? realpath(wish->library, NULL) : NULL;
    if (real) {
        g_free(wish->library);
        wish->library = real;
    }
    g_ptr_array_add(request->functions, wish);
    return TRUE;
}

gboolean cb_wish_is_for(const CbFunctionWish *wish, const char *path, gboolean is_program)
{
    if (!wish->library)
        return is_program;
    g_autofree char *name = strchr(wish->library, '/') ? g_strdup(path) : g_path_get_basename(path);
    if (g_str_has_suffix(name, " (deleted)"))
        name[strlen(name) - strlen(" (deleted)")] = '\0';
    /* libm.so.6 is also libm.so and libm; libopenblas-r0.3.so is also libopenblas. */
    for (char *end = name + strlen(name); end > name; end--) {
        if (*end && *end != '.' && *end != '-')
            continue;
        *end = '\0';
        if (strcmp(wish->library, name) == 0 || fnmatch(wish->library, name, 0) == 0)
            return TRUE;
    }
    return FALSE;
}

/* ---- Pairs ---- */

CbPair *cb_probe_request_add_pair(CbProbeRequest *request, const char *option, const char *title)
{
    CbPair *pair = g_new(CbPair, 1);
    *pair =
        (CbPair){g_strconcat("--usdt ", option, NULL), g_strdup(title), .match = CB_NO_ARGUMENT};
    g_ptr_array_add(request->pairs, pair);
    return pair;
}

gboolean cb_parse_argument(const char *text, int *argument, GError **error)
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

gboolean cb_pair_set_name(CbPair *pair, const char *pattern, GError **error)
{
    for (const char *open; (open = strchr(pattern, '{'));) {
        const char *close = strchr(open, '}');
        if (!close || pair->n_parts == CB_NAME_PARTS)
            return cb_fail_usage(error, "a name takes up to %d arguments, each written as {argN}",
                                 CB_NAME_PARTS);
        g_autofree char *argument = g_strndup(open + 1, (size_t)(close - open - 1));
        pair->text[pair->n_parts] = g_strndup(pattern, (size_t)(open - pattern));
        if (!cb_parse_argument(argument, &pair->parts[pair->n_parts++], error))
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
    CbPair *pair = cb_probe_request_add_pair(request, text, title);
    pair->provider = g_strndup(text, (size_t)(colon - text));
    pair->begins = g_strsplit(words[0], ",", 1);
    pair->ends = g_strsplit(words[1], ",", 1);
    if (!words[2])
        return TRUE;
    const char *name = words[2] + strlen("name=");
    g_autofree char *pattern = strchr(name, '{') ? g_strdup(name) : g_strdup_printf("{%s}", name);
    if (cb_pair_set_name(pair, pattern, error))
        return TRUE;
    g_prefix_error(error, "%s: ", pair->option);
    return FALSE;
}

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
    *request = (CbProbeRequest){g_ptr_array_new_with_free_func(free_wish),
                                g_ptr_array_new_with_free_func(free_pair)};
    for (char **at = functions; at && *at; at++)
        if (!add_function(request, *at, error))
            return NULL;
    for (char **at = pairs; at && *at; at++) {
        const gboolean is_pair = strchr(*at, ':') && !g_file_test(*at, G_FILE_TEST_EXISTS);
        if (!is_repeat(pairs, at) &&
            !(is_pair ? add_pair(request, *at, error) : cb_preset_read(request, *at, error)))
            return NULL;
    }
    if (request->pairs->len <= CB_MAX_PAIRS)
        return g_steal_pointer(&request);
    cb_fail_usage(error, "--usdt takes up to %d regions, not %u", CB_MAX_PAIRS,
                  request->pairs->len);
    return NULL;
}
