#include "tools/session/config.h"

#include "loader/base/error.h"
#include "loader/base/lines.h"
#include "tools/session/terms.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_PROFILE "default"

typedef struct {
    const char *profile;
    const char *key;
    const char *value;
    uint64_t line; /* 0 if it is not from the file */
} Setting;

typedef struct {
    const char *path;
    GStringChunk *strings;
    GArray *settings;
    GPtrArray *profiles;             /* the names, without the default's */
    void (*ignore)(const char *key); /* NULL for --config */
    const char *profile;             /* that of the line being read */
} File;

/* GKeyFile would take "# [name]" for a comment, and refuse keys before the first profile. */
static char *take_heading(char *text)
{
    char *open = text + (*text == '#');
    open += strspn(open, " \t");
    char *close = strchr(open, ']');
    /* As in Caliper, a comment may follow "# [name]". */
    if (*open != '[' || !close || (close[1] && *text != '#'))
        return NULL;
    *close = '\0';
    return g_strstrip(open + 1);
}

/* A # within a word, as in iteration#step, or within quotes starts none. */
static char *cut_comment(char *value)
{
    gboolean quoted = FALSE;
    for (char *at = value; *at; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted && g_ascii_isspace(*at) && at[1] == '#') {
            *at = '\0';
            break;
        }
    }
    return value;
}

static gboolean read_line(const CbLine *line, void *data, GError **error)
{
    File *file = data;
    if (memchr(line->text, '\0', line->length))
        return cb_fail_usage(error, "it is not text, or is UTF-16; save it as UTF-8");
    char *text = g_strstrip(line->text);
    if (strchr(text, '\r'))
        return cb_fail_usage(error, "lines end with CR alone; convert them to LF");
    const char *heading = take_heading(text);
    if (heading) {
        char *name = g_string_chunk_insert_const(file->strings, heading);
        if (strcmp(name, DEFAULT_PROFILE) != 0 && !g_ptr_array_find(file->profiles, name, NULL))
            g_ptr_array_add(file->profiles, name);
        file->profile = name;
    }
    if (heading || *text == '#' || *text == '\0')
        return TRUE;

    char *equals = strchr(text, '=');
    if (!equals)
        return cb_fail_usage(error, "expected KEY=VALUE, '# [PROFILE]' or a comment");
    *equals = '\0';
    const char *value = g_strstrip(cut_comment(equals + 1));
    g_autofree char *unquoted = *value == '"' ? cb_term_unquote(value, strlen(value)) : NULL;
    Setting setting = {file->profile, g_string_chunk_insert(file->strings, g_strstrip(text)),
                       g_string_chunk_insert(file->strings, unquoted ? unquoted : value),
                       line->number};
    g_array_append_val(file->settings, setting);
    return TRUE;
}

/* The last setting of the key in the profile, or else in the default one. */
static const Setting *find(const File *file, const char *profile, const char *key)
{
    for (guint i = file->settings->len; i-- > 0;) {
        const Setting *setting = &g_array_index(file->settings, Setting, i);
        if (strcmp(setting->profile, profile) == 0 && strcmp(setting->key, key) == 0)
            return setting;
    }
    return strcmp(profile, DEFAULT_PROFILE) != 0 ? find(file, DEFAULT_PROFILE, key) : NULL;
}

static gboolean has_profile(const File *file, const char *name)
{
    return strcmp(name, DEFAULT_PROFILE) == 0 ||
           g_ptr_array_find_with_equal_func(file->profiles, name, g_str_equal, NULL);
}

static const char *choose(const File *file, const char *name, GError **error)
{
    const Setting *chosen = find(file, DEFAULT_PROFILE, "CALI_CONFIG_PROFILE");
    if (!name && chosen)
        name = chosen->value;
    if (!name && (file->profiles->len == 0 || find(file, DEFAULT_PROFILE, "CALI_CONFIG") ||
                  find(file, DEFAULT_PROFILE, "CALI_SERVICES_ENABLE")))
        return DEFAULT_PROFILE;
    if (!name && file->profiles->len == 1)
        return file->profiles->pdata[0];
    if (name && (has_profile(file, name) || cb_is_recipe(name)))
        return name;

    g_autoptr(GString) list = g_string_new(file->profiles->len > 0 ? NULL : DEFAULT_PROFILE);
    for (guint i = 0; i < file->profiles->len; i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (char *)file->profiles->pdata[i]);
    if (!file->path)
        cb_fail_usage(error,
                      "there is no recipe '%s', and no caliper.config or CALI_CONFIG_FILE; the "
                      "recipes are " CB_RECIPE_NAMES,
                      name);
    else if (!name && file->ignore)
        cb_fail_usage(error, "%s has the profiles %s; choose one with CALI_CONFIG_PROFILE",
                      file->path, list->str);
    else if (name)
        cb_fail_usage(error,
                      "%s has no profile '%s'; it has %s, and the recipes are " CB_RECIPE_NAMES,
                      file->path, name, list->str);
    else
        cb_fail_usage(error, "%s has the profiles %s; choose one with --config %s:NAME", file->path,
                      list->str, file->path);
    return NULL;
}

static gboolean add_services(CbConfig *config, const char *text, const Setting *output,
                             GError **error)
{
    static const char *const always[] = {"",          "event",   "timestamp", "timer",
                                         "aggregate", "pthread", NULL};
    g_auto(GStrv) services = g_strsplit_set(text, ",:", -1);
    for (char **service = services; *service; service++) {
        if (strcmp(g_strstrip(*service), "trace") == 0) {
            config->trace = TRUE;
        } else if (strcmp(*service, "recorder") == 0) {
            config->records = TRUE;
        } else if (strcmp(*service, "report") == 0) {
            CbConfigReport *report = cb_config_add_report(config);
            g_free(report->output);
            report->output = g_strdup(output ? output->value : "stdout");
        } else if (!g_strv_contains(always, *service)) {
            return cb_fail_usage(error,
                                 "cali-bpf has no service '%s'; it has aggregate, event, pthread, "
                                 "recorder, report, timer, timestamp and trace",
                                 *service);
        }
    }
    return TRUE;
}

static gboolean apply(CbConfig *config, const File *file, const char *profile,
                      const Setting *setting, GError **error)
{
    static const char *const read_elsewhere[] = {"CALI_CONFIG_PROFILE", "CALI_CONFIG_FILE",
                                                 "CALI_LOG_VERBOSITY", "CALI_REPORT_FILENAME",
                                                 NULL};
    static const char *const always[] = {"CALI_TIMER_INCLUSIVE_DURATION",
                                         "CALI_TIMER_SNAPSHOT_DURATION", "CALI_TIMER_OFFSET", NULL};
    const char *key = setting->key;
    const char *value = setting->value;
    gboolean flag = FALSE;
    const gboolean names_file =
        strcmp(key, "CALI_RECORDER_FILENAME") == 0 || strcmp(key, "CALI_REPORT_FILENAME") == 0;
    if (names_file && !cb_terms_check_quotes(value, error))
        return FALSE;
    if (strcmp(key, "CALI_CONFIG") == 0)
        return cb_config_add_recipes(config, value, NULL, NULL, error);
    if (strcmp(key, "CALI_SERVICES_ENABLE") == 0)
        return add_services(config, value, find(file, profile, "CALI_REPORT_FILENAME"), error);
    if (strcmp(key, "CALI_RECORDER_FILENAME") == 0)
        return cb_config_set_output(config, value, error);
    if (strcmp(key, "CALI_AGGREGATE_KEY") == 0)
        return cb_config_add_group_by(config, value, error);
    if (strcmp(key, "CALI_EVENT_INCLUDE_REGIONS") == 0)
        return cb_config_add_regions(config->include, value, error);
    if (strcmp(key, "CALI_EVENT_EXCLUDE_REGIONS") == 0)
        return cb_config_add_regions(config->exclude, value, error);
    if (strcmp(key, "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE") == 0) {
        config->process_scope = g_str_equal(value, "process");
        if (config->process_scope && !file->ignore)
            return cb_fail_usage(error, "set %s in the program's environment instead", key);
        if (config->process_scope || g_str_equal(value, "thread"))
            return TRUE;
    }
    if (g_strv_contains(always, key))
        return cb_config_parse_flag(key, value, &flag, error);
    if (g_strv_contains(read_elsewhere, key))
        return TRUE;
    /* Settings that were made for Caliper must not cost a long job its profile. */
    if (file->ignore)
        file->ignore(key);
    return file->ignore ||
           cb_fail_usage(
               error, "cali-bpf has no setting '%s'; cali-bpf-config(5) lists those it has", key);
}

static gboolean apply_profile(CbConfig *config, const File *file, const char *profile,
                              GError **error)
{
    if (!has_profile(file, profile) && !cb_config_add_recipes(config, profile, NULL, NULL, error))
        return FALSE;
    for (guint i = 0; i < file->settings->len; i++) {
        const Setting *setting = &g_array_index(file->settings, Setting, i);
        if (find(file, profile, setting->key) != setting ||
            apply(config, file, profile, setting, error))
            continue;
        if (setting->line)
            g_prefix_error(error, "%s:%" PRIu64 ": ", file->path, setting->line);
        else
            g_prefix_error(error, "%s: ", setting->key);
        return FALSE;
    }
    return TRUE;
}

/* Adds the profile of this name, over the settings that come before the first profile. Without a
 * name, it is the one that those settings choose, or the file's only one. */
static gboolean add_file(CbConfig *config, const char *path, const char *name, GError **error)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(Setting));
    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    File file = {path, strings, settings, profiles, NULL, DEFAULT_PROFILE};
    const char *profile =
        cb_lines_each(path, read_line, &file, error) ? choose(&file, name, error) : NULL;
    if (!profile)
        return FALSE;
    if (settings->len == 0)
        return cb_fail_usage(
            error, "%s has no settings; add a line such as CALI_CONFIG=runtime-report", path);
    return apply_profile(config, &file, profile, error);
}

static void add_pairs(File *file, const char *profile, char **pairs)
{
    for (; *pairs; pairs++) {
        const char *equals = strchr(*pairs, '=');
        const Setting setting = {profile,
                                 g_string_chunk_insert_len(file->strings, *pairs, equals - *pairs),
                                 equals + 1, 0};
        g_array_append_val(file->settings, setting);
    }
}

/* `path` may be NULL. */
static gboolean add_settings(CbConfig *config, const char *path, const CbSettings *given,
                             GError **error)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(Setting));
    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    File file = {path, strings, settings, profiles, given->ignore, DEFAULT_PROFILE};
    add_pairs(&file, DEFAULT_PROFILE, given->presets);
    if (path && !cb_lines_each(path, read_line, &file, error))
        return FALSE;
    add_pairs(&file, DEFAULT_PROFILE, given->overrides);
    const char *profile = choose(&file, NULL, error);
    if (profile)
        add_pairs(&file, profile, given->overrides);
    return profile && apply_profile(config, &file, profile, error);
}

/* ---- Finding it ---- */

static gboolean exists(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean add(CbConfig *config, const char *text, char **environment, GError **error)
{
    g_autofree char *first = g_strstrip(g_strndup(text, strcspn(text, ",(=")));
    if (cb_is_recipe(first))
        return cb_config_add_recipes(config, text, NULL, NULL, error);
    if (exists(text))
        return add_file(config, text, g_environ_getenv(environment, "CALI_CONFIG_PROFILE"), error);

    const char *colon = strrchr(text, ':');
    g_autofree char *path = colon ? g_strndup(text, (size_t)(colon - text)) : NULL;
    if (colon && exists(path))
        return add_file(config, path, colon + 1, error);
    if (!*first || strpbrk(text, ",(="))
        return cb_config_add_recipes(config, text, NULL, NULL, error);

    const char *usual = g_environ_getenv(environment, "CALI_CONFIG_FILE");
    if (!strpbrk(text, "/:") && (usual || exists("caliper.config")))
        return add_file(config, usual ? usual : "caliper.config", text, error);
    return cb_fail_usage(error, "there is no recipe or file '%s'; the recipes are " CB_RECIPE_NAMES,
                         path ? path : text);
}

CbConfig *cb_config_load(const char *text, char **environment, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    return add(config, text, environment, error) ? g_steal_pointer(&config) : NULL;
}

CbConfig *cb_config_from_settings(const CbSettings *settings, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    const char *path = g_environ_getenv(settings->overrides, "CALI_CONFIG_FILE");
    if (!path)
        path = g_environ_getenv(settings->presets, "CALI_CONFIG_FILE");
    if (!path && settings->reads_usual_file && exists("caliper.config"))
        path = "caliper.config";
    return add_settings(config, path, settings, error) ? g_steal_pointer(&config) : NULL;
}
