#include "tools/session/recipes.h"

#include "loader/base/error.h"
#include "tools/report/format.h"
#include "tools/session/options.h"
#include "tools/session/output/file_names.h"
#include "tools/session/terms.h"

#include <string.h>

#define CALIPER_SAMPLE_HZ 200

typedef enum {
    REPORT = 1 << 0,
    LOOPS = 1 << 1,
    PROFILE = 1 << 2,
    TRACE = 1 << 3,
    SAMPLES = 1 << 4, /* beside REPORT or PROFILE */
    ANY = REPORT | LOOPS | PROFILE | TRACE,
} Kind;

static const struct {
    const char *name;
    Kind kind;
    CbAdapters adapters;
    const char *description;
    CbSubject subject; /* of its report */
} recipes[] = {
    {"runtime-report", REPORT, 0,
     .description = "Print the tree of regions, with their counts and times"},
    {"loop-report", LOOPS, 0, .description = "Print the loops, with their iterations over time"},
    {"mpi-report", REPORT, CB_WITH(mpi), .subject = CB_SHOW_MPI,
     .description = "Print the MPI calls, with their times and bytes"},
    {"sample-report", REPORT | SAMPLES, 0,
     .description = "Print the regions, and the sampled functions in each"},
    {"openmp-report", REPORT, CB_WITH(openmp), .subject = CB_SHOW_EFFICIENCY,
     .description = "Print the parallel regions, with their work, waits and efficiencies"},
    {"runtime-profile", PROFILE, 0, .description = "Write a recording of the regions"},
    {"hatchet-region-profile", PROFILE, 0, .description = "The same as runtime-profile"},
    {"sample-profile", PROFILE | SAMPLES, 0,
     .description = "Write a recording of the regions and of sampled stacks"},
    {"hatchet-sample-profile", PROFILE | SAMPLES, 0, .description = "The same as sample-profile"},
    {"event-trace", TRACE, 0, .description = "Write a recording with every begin, end and set"},
    {"thread-trace", TRACE, 0, .description = "The same as event-trace"},
    {"serial-trace", TRACE, 0, .description = "The same as event-trace"},
};

typedef enum {
    OUTPUT,
    FORMAT,
    INCLUDE,
    EXCLUDE,
    GROUP_BY,
    TARGET_LOOPS,
    FREQUENCY,
    /* From here on they are true or false. */
    STATS,
    SUMMARY,
    SERIES,
    STACKS,
    LINES,
    CPU_TIMES,
    MEMORY,
    IO,
    IO_RATES,
    WITH_MPI,
    ALWAYS, /* asks for what is always there */
    ACROSS_RANKS,
} Effect;

typedef struct {
    const char *name;
    unsigned kinds;
    Effect effect;
} Option;

static const Option options[] = {
    {"output", ANY, OUTPUT},
    {"output.format", PROFILE, FORMAT},
    {"include_regions", ANY, INCLUDE},
    {"exclude_regions", ANY, EXCLUDE},
    {"group_by", ANY, GROUP_BY},
    {"target_loops", LOOPS, TARGET_LOOPS},
    {"region.stats", REPORT | PROFILE, STATS},
    {"summary", LOOPS, SUMMARY},
    {"timeseries", LOOPS, SERIES},
    {"sample.frequency", SAMPLES, FREQUENCY},
    {"callpath", SAMPLES, STACKS},
    {"source.location", SAMPLES, LINES},
    {"source.function", SAMPLES, ALWAYS},
    {"source.module", SAMPLES, ALWAYS},
    {"cpu_times", ANY, CPU_TIMES},
    {"mem.highwatermark", ANY, MEMORY},
    {"mem.pages", ANY, MEMORY},
    {"io.bytes", ANY, IO},
    {"io.bytes.read", ANY, IO},
    {"io.bytes.written", ANY, IO},
    {"io.read.bandwidth", ANY, IO_RATES},
    {"io.write.bandwidth", ANY, IO_RATES},
    {"profile.mpi", ANY, WITH_MPI},
    {"mpi.message.size", ANY, WITH_MPI},
    {"mpi.message.count", ANY, WITH_MPI},
    {"async_events", ANY, ALWAYS},
    {"calc.inclusive", REPORT, ALWAYS},
    {"time.inclusive", REPORT | PROFILE | TRACE, ALWAYS},
    {"time.exclusive", REPORT, ALWAYS},
    {"region.count", REPORT | PROFILE, ALWAYS},
    {"loop.stats", REPORT | PROFILE, ALWAYS},
    {"order_by_time", REPORT, ALWAYS},
    {"print.metadata", REPORT, ALWAYS},
    {"event.timestamps", TRACE, ALWAYS},
    {"aggregate_across_ranks", REPORT | LOOPS, ACROSS_RANKS},
    {"use.mpi", PROFILE, ACROSS_RANKS},
};

static void free_report(gpointer data)
{
    CbConfigReport *report = data;
    g_free(report->output);
    g_strfreev(report->loops);
    g_free(report);
}

CbConfig *cb_config_new(void)
{
    CbConfig *config = g_new0(CbConfig, 1);
    config->include = g_ptr_array_new_with_free_func(g_free);
    config->exclude = g_ptr_array_new_with_free_func(g_free);
    config->group_by = g_ptr_array_new_with_free_func(g_free);
    config->reports = g_ptr_array_new_with_free_func(free_report);
    return config;
}

void cb_config_free(CbConfig *config)
{
    if (!config)
        return;
    g_free(config->output);
    g_ptr_array_unref(config->include);
    g_ptr_array_unref(config->exclude);
    g_ptr_array_unref(config->group_by);
    g_ptr_array_unref(config->reports);
    g_free(config);
}

gboolean cb_config_records_for_job(const CbConfig *config)
{
    return config->records && config->across_ranks && !config->trace &&
           !(config->output && cb_name_is_per_process(config->output));
}

gboolean cb_config_report_is_for_job(const CbConfigReport *report)
{
    return report->across_ranks && !cb_name_is_per_process(report->output);
}

static Kind kind_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++)
        if (strcmp(name, recipes[i].name) == 0)
            return recipes[i].kind;
    return 0;
}

gboolean cb_is_recipe(const char *name)
{
    return kind_of(name) != 0;
}

static const Option *find_option(const char *name, unsigned kinds)
{
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].kinds & kinds && strcmp(name, options[i].name) == 0)
            return &options[i];
    return NULL;
}

static char *list_options(unsigned kinds)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].kinds & kinds)
            g_string_append_printf(list, "%s%s", list->len > 0 ? ", " : "", options[i].name);
    return g_string_free(list, FALSE);
}

const char *cb_recipe_name(size_t index)
{
    return index < G_N_ELEMENTS(recipes) ? recipes[index].name : NULL;
}

char *cb_recipe_describe(const char *name, gboolean with_options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        if (strcmp(name, recipes[i].name) != 0)
            continue;
        g_autofree char *known = list_options(recipes[i].kind);
        return with_options
                   ? g_strdup_printf("%s\n %s\n  Options: %s", name, recipes[i].description, known)
                   : g_strdup(recipes[i].description);
    }
    return NULL;
}

gboolean cb_config_parse_flag(const char *name, const char *text, gboolean *flag, GError **error)
{
    g_autofree char *word = g_ascii_strdown(text ? text : "true", -1);
    *flag = g_strv_contains((const char *const[]){"true", "t", "1", NULL}, word);
    return *flag || g_strv_contains((const char *const[]){"false", "f", "0", NULL}, word) ||
           cb_fail_usage(error, "%s takes true or false, not '%s'", name, text);
}

static void add_glob(GPtrArray *globs, const char *name, const char *suffix)
{
    GString *glob = g_string_new(NULL);
    for (; *name; name++)
        g_string_append_printf(glob, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
    g_ptr_array_add(globs, g_string_free(g_string_append(glob, suffix), FALSE));
}

gboolean cb_config_add_regions(GPtrArray *globs, const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        gboolean is_prefix = strcmp(term->name, "startswith") == 0;
        if (term->value || (term->inside && !is_prefix && strcmp(term->name, "match") != 0))
            return cb_fail_usage(error,
                                 "regions cannot be chosen with '%s'; use their names, "
                                 "match(NAME), startswith(TEXT), or --include and --exclude",
                                 term->name);
        if (!term->inside) {
            add_glob(globs, term->name, "");
            continue;
        }
        g_autoptr(GPtrArray) names = cb_terms_parse(term->inside, error);
        if (!names)
            return FALSE;
        for (guint n = 0; n < names->len; n++)
            add_glob(globs, ((const CbConfigTerm *)names->pdata[n])->name, is_prefix ? "*" : "");
    }
    return terms != NULL;
}

static char **parse_names(const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (term->value || term->inside) {
            cb_fail_usage(error, "'%s' is no list of names; put a name that has = or ( in quotes",
                          text);
            return NULL;
        }
        g_strv_builder_add(names, term->name);
    }
    return terms ? g_strv_builder_end(names) : NULL;
}

gboolean cb_config_add_group_by(CbConfig *config, const char *text, GError **error)
{
    static const char *const always[] = {"path",       "prop:nested", "region", "function",
                                         "annotation", "loop",        "phase",  "comm.region",
                                         "mpi.rank",   "pthread.id",  NULL};
    g_auto(GStrv) names = parse_names(text, error);
    for (char **name = names; names && *name; name++) {
        if (g_str_has_prefix(*name, "event."))
            return cb_fail_usage(
                error,
                "rows cannot be grouped by %s; record a trace, and group it with `cali-bpf query`",
                *name);
        if (!g_strv_contains(always, *name))
            g_ptr_array_add(config->group_by, g_strdup(*name));
    }
    return names != NULL;
}

gboolean cb_config_set_output(CbConfig *config, const char *name, GError **error)
{
    if (strcmp(name, "stdout") == 0 || strcmp(name, "stderr") == 0)
        return cb_fail_usage(error, "a recording cannot go to %s; give the name of a file", name);
    GString *pattern = g_string_new(name);
    g_string_replace(pattern, "%mpi.rank%", "%r", 0);
    g_autofree char *output = g_string_free(pattern, FALSE);
    if (config->output && strcmp(config->output, output) != 0)
        return cb_fail_usage(
            error, "a recording is one file, not both %s and %s; a trace holds the profile too",
            config->output, output);
    if (!config->output)
        config->output = g_steal_pointer(&output);
    return TRUE;
}

CbConfigReport *cb_config_add_report(CbConfig *config)
{
    CbConfigReport *report = g_new0(CbConfigReport, 1);
    report->output = g_strdup("stderr");
    g_ptr_array_add(config->reports, report);
    return report;
}

static gboolean apply_flag(CbConfig *config, CbConfigReport *report, const Option *option,
                           const char *text, GError **error)
{
    gboolean flag = FALSE;
    if (!cb_config_parse_flag(option->name, text, &flag, error))
        return FALSE;
    if (option->effect == ACROSS_RANKS)
        *(report ? &report->across_ranks : &config->across_ranks) = flag;
    if (report && option->effect == IO_RATES)
        report->io_rates |= flag;
    if (option->effect == CPU_TIMES)
        config->cpu_times |= flag;
    else if (option->effect == MEMORY)
        config->memory |= flag;
    else if (option->effect == IO || option->effect == IO_RATES)
        config->io |= flag;
    else if (option->effect == WITH_MPI)
        config->adapters |= flag ? CB_WITH(mpi) : 0;
    else if (report && option->effect == STATS)
        report->stats = flag;
    else if (report && option->effect == SUMMARY)
        report->loop_summary = flag;
    else if (report && option->effect == SERIES)
        report->loop_series = flag;
    else if (report && flag && option->effect == STACKS)
        report->subject = CB_SHOW_STACKS;
    else if (report && flag && option->effect == LINES && report->subject != CB_SHOW_STACKS)
        report->subject = CB_SHOW_LINES; /* stacks show their lines too */
    return TRUE;
}

/* `report` is NULL for a recipe that prints none. */
static gboolean apply(CbConfig *config, CbConfigReport *report, const Option *option,
                      const CbConfigTerm *term, GError **error)
{
    const char *value = term->value ? term->value : term->inside;
    if (option->effect >= STATS)
        return apply_flag(config, report, option, value, error);
    if (!value || !*value)
        return cb_fail_usage(error, "%s needs a value, as in %s=...", term->name, term->name);
    if (option->effect == INCLUDE || option->effect == EXCLUDE)
        return cb_config_add_regions(option->effect == INCLUDE ? config->include : config->exclude,
                                     value, error);
    if (option->effect == GROUP_BY)
        return cb_config_add_group_by(config, value, error);
    if (option->effect == FREQUENCY)
        return cb_parse_count(term->name, value, 1, CB_MOST_SAMPLE_HZ, &config->sample_hz, error);
    if (option->effect == FORMAT)
        return strcmp(value, "cali") == 0 ||
               cb_fail_usage(error,
                             "cali-bpf does not have output.format=%s; record cali, and convert it "
                             "with `cali-bpf query`",
                             value);
    if (!report)
        return cb_config_set_output(config, value, error);
    if (option->effect == TARGET_LOOPS) {
        g_strfreev(report->loops);
        report->loops = parse_names(value, error);
        return report->loops != NULL;
    }
    g_free(report->output);
    report->output = g_strdup(value);
    return TRUE;
}

static gboolean has_term(const GPtrArray *terms, const char *name)
{
    for (guint i = 0; i < terms->len; i++)
        if (strcmp(((const CbConfigTerm *)terms->pdata[i])->name, name) == 0)
            return TRUE;
    return FALSE;
}

/* The newest that is for this recipe, or else for any. */
static const CbRecipeDefault *find_default(const GArray *defaults, const char *recipe,
                                           const char *option)
{
    const CbRecipeDefault *general = NULL;
    for (guint i = 0; defaults && i < defaults->len; i++) {
        const CbRecipeDefault *at = &g_array_index(defaults, CbRecipeDefault, i);
        if (strcmp(at->option, option) != 0)
            continue;
        if (g_strcmp0(at->recipe, recipe) == 0)
            return at;
        if (!at->recipe && !general)
            general = at;
    }
    return general;
}

/* An option in the outer list goes to every recipe that takes it, and has not got its own. */
static gboolean add_recipe(CbConfig *config, const CbConfigTerm *recipe, const GPtrArray *outer,
                           const GArray *defaults, GError **error)
{
    const Kind kind = kind_of(recipe->name);
    if (recipe->value)
        return cb_fail_usage(error, "the options of %s go in parentheses", recipe->name);
    g_autoptr(GPtrArray) own = cb_terms_parse(recipe->inside ? recipe->inside : "", error);
    if (!own)
        return FALSE;
    CbConfigReport *report = kind & (REPORT | LOOPS) ? cb_config_add_report(config) : NULL;
    if (kind == LOOPS)
        report->loop_summary = report->loop_series = TRUE;
    config->trace |= kind == TRACE;
    config->records |= !report;
    *(report ? &report->across_ranks : &config->across_ranks) = TRUE;
    if (kind & SAMPLES && !config->sample_hz)
        config->sample_hz = CALIPER_SAMPLE_HZ;
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        if (strcmp(recipe->name, recipes[i].name) != 0)
            continue;
        config->adapters |= recipes[i].adapters;
        if (report)
            report->subject = recipes[i].subject;
    }

    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        const CbRecipeDefault *given = find_default(defaults, recipe->name, option->name);
        if (given && option->kinds & kind && !has_term(own, option->name) &&
            !has_term(outer, option->name) &&
            !apply(config, report, option,
                   &(CbConfigTerm){(char *)given->option, (char *)given->value, NULL}, error))
            return FALSE;
    }
    for (guint i = 0; i < outer->len; i++) {
        const CbConfigTerm *term = outer->pdata[i];
        const Option *option = find_option(term->name, kind);
        if (option && !has_term(own, term->name) && !apply(config, report, option, term, error))
            return FALSE;
    }
    for (guint i = 0; i < own->len; i++) {
        const CbConfigTerm *term = own->pdata[i];
        const Option *option = find_option(term->name, kind);
        g_autofree char *known = list_options(kind);
        if (!option)
            return cb_fail_usage(error, "cali-bpf's %s has no option '%s'; it has %s", recipe->name,
                                 term->name, known);
        if (!apply(config, report, option, term, error))
            return FALSE;
    }
    return kind != LOOPS || report->loop_summary || report->loop_series ||
           cb_fail_usage(error, "loop-report has nothing to show without summary and timeseries");
}

gboolean cb_config_add_recipes(CbConfig *config, const char *text, const GArray *defaults,
                               GPtrArray *extras, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    if (!terms)
        return FALSE;
    unsigned kinds = 0;
    for (guint i = 0; i < terms->len; i++)
        kinds |= kind_of(((const CbConfigTerm *)terms->pdata[i])->name);
    for (guint i = 0; i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (cb_is_recipe(term->name) && !add_recipe(config, term, terms, defaults, error))
            return FALSE;
        if (cb_is_recipe(term->name) || find_option(term->name, kinds))
            continue;
        if (!extras || !term->value)
            return cb_fail_usage(error, "cali-bpf has no %s '%s'; the recipes are " CB_RECIPE_NAMES,
                                 kinds ? "recipe, and these have no option," : "recipe",
                                 term->name);
        g_ptr_array_add(extras, g_strdup(term->name));
        g_ptr_array_add(extras, g_strdup(term->value));
    }
    return kinds != 0 || extras ||
           cb_fail_usage(error, "no recipe is named; they are " CB_RECIPE_NAMES);
}
