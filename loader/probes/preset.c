#include "loader/probes/preset.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"
#include "loader/base/lines.h"
#include "loader/probes/installed.h"

#include <string.h>

#define SUFFIX ".ini"

static char **split_points(const char *value)
{
    g_auto(GStrv) words = g_strsplit_set(value, " \t,;", -1);
    g_autoptr(GStrvBuilder) points = g_strv_builder_new();
    for (char **word = words; *word; word++)
        if (**word)
            g_strv_builder_add(points, *word);
    return g_strv_builder_end(points);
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

static gboolean set(CbPair *pair, const char *key, const char *value, GError **error)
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
        return cb_pair_set_name(pair, value, error);
    } else if (g_str_equal(key, "match")) {
        return cb_parse_argument(value, &pair->match, error);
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
} Reader;

static gboolean read_line(const CbLine *line, void *data, GError **error)
{
    Reader *reader = data;
    if (!g_utf8_validate_len(line->text, line->length, NULL))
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
        reader->pair =
            cb_probe_request_add_pair(reader->request, reader->name, g_strstrip(text + 1));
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
    return set(reader->pair, key, value, error);
}

static gboolean read_file(Reader *reader, const char *path, GError **error)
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

gboolean cb_preset_read(CbProbeRequest *request, const char *name, GError **error)
{
    g_autofree char *folder = cb_installed_path(CB_PRESETS_FOLDER);
    g_autofree char *installed = g_strconcat(folder, "/", name, SUFFIX, NULL);
    const gboolean is_path = strchr(name, '/') || g_str_has_suffix(name, SUFFIX);
    if (!is_path && !g_file_test(installed, G_FILE_TEST_EXISTS))
        return fail_as_unknown(name, folder, error);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {request, name, NULL, keys};
    return read_file(&reader, is_path ? name : installed, error);
}
