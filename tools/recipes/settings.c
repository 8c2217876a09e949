#include "tools/recipes/settings.h"

#include "loader/base/error.h"
#include "loader/base/lines.h"
#include "tools/recipes/recipes.h"
#include "tools/recipes/services.h"
#include "tools/recipes/snapshots.h"
#include "tools/recipes/terms.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_PROFILE "default"

typedef struct {
    const char *profile;
    const char *key;
    const char *value;
    const char *path; /* NULL if it is not from a file */
    uint64_t line;
} Setting;

/* All that has been said, with the later settings to win. */
typedef struct {
    const char *path; /* of the last file; NULL if there is none */
    GStringChunk *strings;
    GArray *settings;
    GPtrArray *profiles;     /* the names, without the default's */
    const CbSettings *given; /* NULL for --config */
    const char *profile;     /* that of the line being read */
} File;

#define QUIET_MPI_CALLS "MPI_Comm_rank,MPI_Comm_size,MPI_Wtick,MPI_Wtime"
#define SECONDS "LET sum#time.duration=scale(sum#time.duration.ns,1e-9) "

/* Caliper's built-in profiles: a name, a key and a value. */
static const char *const built_in[][3] = {
    {"serial-trace", CB_SERVICES, "event,timer,trace,recorder"},
    {"serial-trace", "CALI_TIMER_INCLUSIVE_DURATION", "true"},
    {"event-trace", CB_SERVICES, "event,timer,trace,recorder"},
    {"thread-trace", CB_SERVICES, "event,timer,pthread,trace,recorder"},
    {"mpi-msg-trace", CB_SERVICES, "event,timer,mpi,trace,recorder"},
    {"mpi-msg-trace", "CALI_MPI_BLACKLIST", QUIET_MPI_CALLS},
    {"mpi-msg-trace", "CALI_MPI_MSG_TRACING", "true"},
    {"mpi-msg-trace", "CALI_RECORDER_FILENAME", "%mpi.rank%.cali"},
    {"flat-function-profile", CB_SERVICES, "event,timer,aggregate,report"},
    {"flat-function-profile", "CALI_TIMER_INCLUSIVE_DURATION", "true"},
    {"flat-function-profile", "CALI_REPORT_CONFIG",
     "LET t=scale(sum#time.inclusive.duration.ns,1e-9) WHERE event.end#region "
     "GROUP BY event.end#region SELECT event.end#region, sum(t) AS sum#time.inclusive.duration "
     "ORDER BY sum#t DESC FORMAT table"},
    {"runtime-report", CB_SERVICES, "event,timer,aggregate,report"},
    {"runtime-report", "CALI_EVENT_ENABLE_SNAPSHOT_INFO", "false"},
    {"runtime-report", "CALI_REPORT_FILENAME", "stderr"},
    {"runtime-report", "CALI_REPORT_CONFIG",
     SECONDS "GROUP BY path SELECT inclusive_sum(sum#time.duration) AS \"Inclusive time\", "
             "sum(sum#time.duration) AS \"Exclusive time\", "
             "percent_total(sum#time.duration) AS \"Time %\" FORMAT tree"},
    {"mpi-runtime-report", CB_SERVICES, "event,timer,mpi,aggregate,mpireport"},
    {"mpi-runtime-report", "CALI_MPI_BLACKLIST", QUIET_MPI_CALLS},
    {"mpi-runtime-report", "CALI_EVENT_ENABLE_SNAPSHOT_INFO", "false"},
    {"mpi-runtime-report", "CALI_MPIREPORT_FILENAME", "stderr"},
    {"mpi-runtime-report", "CALI_MPIREPORT_LOCAL_CONFIG",
     "LET t=scale(sum#time.duration.ns,1e-9) GROUP BY path SELECT sum(t)"},
    {"mpi-runtime-report", "CALI_MPIREPORT_CONFIG",
     "GROUP BY path SELECT min(sum#t) AS \"Min time/rank\", max(sum#t) AS \"Max time/rank\", "
     "avg(sum#t) AS \"Avg time/rank\", percent_total(sum#t) AS \"Time % (total)\" FORMAT tree"},
};

static File new_file(const CbSettings *given)
{
    return (File){.strings = g_string_chunk_new(1024),
                  .settings = g_array_new(FALSE, FALSE, sizeof(Setting)),
                  .profiles = g_ptr_array_new(),
                  .given = given};
}

static void clear_file(File *file)
{
    g_string_chunk_free(file->strings);
    g_array_unref(file->settings);
    g_ptr_array_unref(file->profiles);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, clear_file)

/* ---- Reading ---- */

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
                       file->path, line->number};
    g_array_append_val(file->settings, setting);
    return TRUE;
}

static gboolean read_file(File *file, const char *path, GError **error)
{
    file->path = g_string_chunk_insert(file->strings, path);
    file->profile = DEFAULT_PROFILE;
    return cb_lines_each(path, read_line, file, error);
}

static void add_pairs(File *file, char **pairs)
{
    for (; *pairs; pairs++) {
        const char *equals = strchr(*pairs, '=');
        const Setting setting = {DEFAULT_PROFILE,
                                 g_string_chunk_insert_len(file->strings, *pairs, equals - *pairs),
                                 .value = equals + 1};
        g_array_append_val(file->settings, setting);
    }
}

/* ---- Choosing profiles ---- */

/* The last setting of the key in the profile. */
static const Setting *find(const File *file, const char *profile, const char *key)
{
    for (guint i = file->settings->len; i-- > 0;) {
        const Setting *setting = &g_array_index(file->settings, Setting, i);
        if (strcmp(setting->profile, profile) == 0 && strcmp(setting->key, key) == 0)
            return setting;
    }
    return NULL;
}

static gboolean has_profile(const File *file, const char *name)
{
    return strcmp(name, DEFAULT_PROFILE) == 0 ||
           g_ptr_array_find_with_equal_func(file->profiles, name, g_str_equal, NULL);
}

static gboolean is_built_in(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (g_str_equal(built_in[i][0], name))
            return TRUE;
    return FALSE;
}

/* `name` is NULL if none was chosen. */
static gboolean refuse_profile(const File *file, const char *name, GError **error)
{
    g_autoptr(GString) list = g_string_new(file->profiles->len > 0 ? NULL : DEFAULT_PROFILE);
    for (guint i = 0; i < file->profiles->len; i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (char *)file->profiles->pdata[i]);
    if (name && file->path)
        return cb_fail_usage(error, "%s has no profile '%s'; it has %s", file->path, name,
                             list->str);
    if (name) {
        g_autofree char *advice = cb_recipes_suggest(NULL, name);
        return cb_fail_usage(
            error,
            "there is no profile or recipe '%s', and no caliper.config or CALI_CONFIG_FILE; %s",
            name, advice);
    }
    if (file->given)
        return cb_fail_usage(error, "%s has the profiles %s; choose one with CALI_CONFIG_PROFILE",
                             file->path, list->str);
    return cb_fail_usage(error, "%s has the profiles %s; choose one with --config %s:NAME",
                         file->path, list->str, file->path);
}

/* Without names, those that the shared settings choose, or the file's only profile. */
static const char *choose(const File *file, const char *names, GError **error)
{
    const Setting *chosen = find(file, DEFAULT_PROFILE, "CALI_CONFIG_PROFILE");
    if (names || chosen)
        return names ? names : chosen->value;
    if (file->profiles->len == 0 || find(file, DEFAULT_PROFILE, "CALI_CONFIG") ||
        find(file, DEFAULT_PROFILE, CB_SERVICES))
        return DEFAULT_PROFILE;
    if (file->profiles->len == 1)
        return file->profiles->pdata[0];
    refuse_profile(file, NULL, error);
    return NULL;
}

/* Makes a profile's settings the latest of the shared ones. A recipe's name is one too. */
static gboolean take_profile(File *file, const char *name, GError **error)
{
    if (g_str_equal(name, DEFAULT_PROFILE))
        return TRUE;
    if (!has_profile(file, name) && !is_built_in(name)) {
        const Setting recipe = {DEFAULT_PROFILE, "CALI_CONFIG",
                                .value = g_string_chunk_insert(file->strings, name)};
        g_array_append_val(file->settings, recipe);
        return cb_catalog_recipe(NULL, name) || refuse_profile(file, name, error);
    }
    for (size_t i = 0; !has_profile(file, name) && i < G_N_ELEMENTS(built_in); i++) {
        const Setting setting = {DEFAULT_PROFILE, built_in[i][1], .value = built_in[i][2]};
        if (g_str_equal(built_in[i][0], name))
            g_array_append_val(file->settings, setting);
    }
    for (guint i = 0, n = file->settings->len; i < n; i++) {
        Setting setting = g_array_index(file->settings, Setting, i);
        if (!g_str_equal(setting.profile, name))
            continue;
        setting.profile = DEFAULT_PROFILE;
        g_array_append_val(file->settings, setting);
    }
    return TRUE;
}

static gboolean take_profiles(File *file, const char *names, GError **error)
{
    if (!(names = choose(file, names, error)))
        return FALSE;
    if (has_profile(file, names))
        return take_profile(file, names, error);
    g_auto(GStrv) list = cb_terms_split(names, ",");
    for (char **name = list; *name; name++)
        if (!take_profile(file, *name, error))
            return FALSE;
    return TRUE;
}

/* ---- From the shared settings to specs ---- */

/* Puts the place of a setting before the error. Gives FALSE. */
static gboolean blame(const Setting *setting, GError **error)
{
    if (setting && setting->path)
        g_prefix_error(error, "%s:%" PRIu64 ": ", setting->path, setting->line);
    return FALSE;
}

/* The setting that the error names, or else the list of services. */
static gboolean blame_named(const File *file, GError **error)
{
    const char *named = error && *error ? strstr((*error)->message, "CALI_") : NULL;
    g_autofree char *key = named ? g_strndup(named, strspn(named, G_CSET_A_2_Z "_")) : NULL;
    return blame(find(file, DEFAULT_PROFILE, key ? key : CB_SERVICES), error);
}

static gboolean check_key(const File *file, const Setting *setting, GError **error)
{
    if (cb_setting_is_known(setting->key))
        return TRUE;
    /* Settings that were made for Caliper must not cost a long job its profile. */
    if (file->given) {
        file->given->ignore(setting->key);
        return TRUE;
    }
    cb_fail_usage(error, "cali-bpf has no setting '%s'; cali-bpf-config(5) lists those it has",
                  setting->key);
    return blame(setting, error);
}

/* With no services to have them, a few settings go to the recipes. */
static void hand_settings_on(const CbChannelSpec *spec, CbRecipes *recipes)
{
    static const char *const options[][3] = {
        {"CALI_AGGREGATE_KEY", "group_by"},
        {"CALI_EVENT_INCLUDE_REGIONS", "include_regions"},
        {"CALI_EVENT_EXCLUDE_REGIONS", "exclude_regions"},
        {"CALI_RECORDER_FILENAME", "output", "runtime-profile"},
        {"CALI_RECORDER_FILENAME", "output", "event-trace"},
        {"CALI_RECORDER_FILENAME", "output", "thread-trace"},
        {"CALI_RECORDER_FILENAME", "output", "serial-trace"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (cb_spec_text(spec, options[i][0], NULL))
            cb_recipes_set_default(recipes, options[i][2], options[i][1],
                                   cb_spec_text(spec, options[i][0], NULL));
}

static gboolean has_any(const CbChannelSpec *spec, const char *const *services)
{
    while (*services && !cb_spec_has_service(spec, *services))
        services++;
    return *services != NULL;
}

/* An output that has no service to keep its snapshots gets a profile. */
static void complete_services(CbChannelSpec *spec)
{
    if (!has_any(spec, (const char *const[]){"aggregate", "trace", "textlog", "validator", "debug",
                                             NULL})) {
        cb_spec_add_service(spec, "aggregate");
        cb_spec_add_service(spec, "event");
        cb_spec_add_service(spec, "timer");
    } else if (cb_spec_flag(spec, "CALI_CHANNEL_CONFIG_CHECK", TRUE) &&
               !cb_spec_has_trigger(spec) &&
               has_any(spec, (const char *const[]){"aggregate", "trace", NULL}) &&
               cb_spec_number(spec, "CALI_LOG_VERBOSITY", 1) > 0) {
        cb_spec_warn(spec, "only the snapshots that the program pushes are kept; for its regions, "
                           "add event to " CB_SERVICES);
    }
}

static gboolean has_recording(const CbConfig *config)
{
    for (guint i = 0; i < config->specs->len; i++)
        if (cb_spec_has_service(config->specs->pdata[i], "recorder") ||
            cb_spec_flag(config->specs->pdata[i], "CALI_BPF_EMBED_PROFILE", FALSE))
            return TRUE;
    return FALSE;
}

/* The last of each known key. */
static CbChannelSpec *gather(const File *file)
{
    CbChannelSpec *spec = cb_spec_new(DEFAULT_PROFILE);
    for (guint i = 0; i < file->settings->len; i++) {
        const Setting *setting = &g_array_index(file->settings, Setting, i);
        if (g_str_equal(setting->profile, DEFAULT_PROFILE) && cb_setting_is_known(setting->key))
            cb_spec_set(spec, setting->key, setting->value);
    }
    return spec;
}

static gboolean apply(const File *file, CbConfig *of_recipes, CbConfig *of_services, GError **error)
{
    g_autoptr(CbChannelSpec) spec = gather(file);
    if (file->given) {
        file->given->adopt(spec);
    } else if (!g_str_equal(cb_spec_text(spec, CB_SCOPE, "thread"), "thread")) {
        cb_fail_usage(error, "set " CB_SCOPE " in the program's environment instead");
        return blame_named(file, error);
    }
    for (guint i = 0; i < file->settings->len; i++) {
        const Setting *setting = &g_array_index(file->settings, Setting, i);
        if (g_str_equal(setting->profile, DEFAULT_PROFILE) && !check_key(file, setting, error))
            return FALSE;
    }

    const char *list = cb_spec_text(spec, "CALI_CONFIG", NULL);
    const gboolean has_channel = cb_spec_text(spec, CB_SERVICES, NULL) || !list;
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    if (!has_channel)
        hand_settings_on(spec, recipes);
    if (list && !cb_recipes_add_each(recipes, list, of_recipes,
                                     file->given ? file->given->more : NULL, error)) {
        g_prefix_error(error, "CALI_CONFIG: error: ");
        return blame_named(file, error);
    }
    /* The command writes a recording in any case, and this names it. */
    if (!file->given && cb_spec_text(spec, "CALI_RECORDER_FILENAME", NULL) &&
        (has_channel || !has_recording(of_recipes)))
        cb_spec_add_service(spec, "recorder");
    else if (!has_channel)
        return TRUE;
    complete_services(spec);
    return cb_config_add_spec(of_services, g_steal_pointer(&spec), error) ||
           blame_named(file, error);
}

/* ---- Finding it ---- */

static gboolean exists(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* `path` may be NULL for a built-in profile. */
static gboolean add_file(CbConfig *config, const char *path, const char *names, GError **error)
{
    g_auto(File) file = new_file(NULL);
    if ((path && !read_file(&file, path, error)) || !take_profiles(&file, names, error))
        return FALSE;
    if (file.settings->len == 0)
        return cb_fail_usage(
            error, "%s has no settings; add a line such as CALI_CONFIG=runtime-report", path);
    return apply(&file, config, config, error);
}

static gboolean add_recipes(CbConfig *config, const char *text, GError **error)
{
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    return cb_recipes_add(recipes, text, config, error) &&
           (config->specs->len ||
            cb_fail_usage(error, "no recipe is named; `cali-bpf query --help=configs` lists them"));
}

static gboolean add(CbConfig *config, const char *text, char **environment, GError **error)
{
    g_autofree char *first = g_strstrip(g_strndup(text, strcspn(text, ",(=")));
    if (cb_catalog_recipe(NULL, first))
        return add_recipes(config, text, error);
    if (exists(text))
        return add_file(config, text, g_environ_getenv(environment, "CALI_CONFIG_PROFILE"), error);

    const char *colon = strrchr(text, ':');
    g_autofree char *path = colon ? g_strndup(text, (size_t)(colon - text)) : NULL;
    if (colon && exists(path))
        return add_file(config, path, colon + 1, error);
    if (!*first || strpbrk(text, ",(="))
        return add_recipes(config, text, error);

    const char *usual = g_environ_getenv(environment, "CALI_CONFIG_FILE");
    if (!usual && exists("caliper.config"))
        usual = "caliper.config";
    if (!strpbrk(text, "/:") && (usual || is_built_in(text)))
        return add_file(config, usual, text, error);
    g_autofree char *advice = cb_recipes_suggest(NULL, text);
    return cb_fail_usage(error, "there is no recipe or file '%s'; %s", path ? path : text, advice);
}

CbConfig *cb_config_load(const char *text, char **environment, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    return add(config, text, environment, error) ? g_steal_pointer(&config) : NULL;
}

/* As in Caliper, there may be several, and those of a list need not be there. */
static gboolean read_files(File *file, const char *paths, GError **error)
{
    if (exists(paths) || !strchr(paths, ','))
        return read_file(file, paths, error);
    g_auto(GStrv) list = cb_terms_split(paths, ",");
    for (char **path = list; *path; path++)
        if (exists(*path) && !read_file(file, *path, error))
            return FALSE;
    return TRUE;
}

gboolean cb_settings_apply(const CbSettings *settings, CbConfig *of_recipes, CbConfig *of_services,
                           GError **error)
{
    const char *paths = g_environ_getenv(settings->overrides, "CALI_CONFIG_FILE");
    if (!paths)
        paths = g_environ_getenv(settings->presets, "CALI_CONFIG_FILE");
    if (!paths && settings->reads_usual_file && exists("caliper.config"))
        paths = "caliper.config";
    g_auto(File) file = new_file(settings);
    add_pairs(&file, settings->presets);
    if (paths && !read_files(&file, paths, error))
        return FALSE;
    add_pairs(&file, settings->overrides);
    if (!take_profiles(&file, NULL, error))
        return FALSE;
    add_pairs(&file, settings->overrides);
    return apply(&file, of_recipes, of_services, error);
}
