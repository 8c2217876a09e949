/* The services that say what to measure. */
#include "loader/base/error.h"
#include "loader/base/lists.h"
#include "loader/model/monitor.h"
#include "tools/query/parser.h"
#include "tools/recipes/counter_names.h"
#include "tools/recipes/measurements.h"
#include "tools/recipes/region_filter.h"
#include "tools/recipes/snapshots.h"
#include "tools/recipes/terms.h"

#include <string.h>

#define UNUSED_SPEC CbChannelSpec *spec G_GNUC_UNUSED, GError **error G_GNUC_UNUSED

#define OPENMP_THREAD "omp.thread.id"

static const char *const always_kept[] = {
    "path",  "prop:nested", "region",   "function",   "annotation",        "loop",
    "phase", "comm.region", "mpi.rank", "pthread.id", "pthread.is_master", "mpi.function",
    NULL};

static char **parse_names(const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (term->value || term->inside) {
            cb_fail_usage(error, "'%s' is no list of names; put a name that has = or ( in quotes",
                          text);
            return NULL;
        }
        g_ptr_array_add(names, g_strdup(term->name));
    }
    return terms ? cb_take_strv(names) : NULL;
}

static gboolean add_group_by(CbConfig *config, const char *text, GError **error)
{
    g_auto(GStrv) names = parse_names(text, error);
    for (char **name = names; names && *name; name++) {
        if (!g_strv_contains(always_kept, *name) && !g_str_has_prefix(*name, "event."))
            g_ptr_array_add(config->group_by, g_strdup(*name));
    }
    return names != NULL;
}

/* ---- What a channel's own queries read ---- */

static const char *local_query_key(const CbChannelSpec *spec)
{
    static const char *const keys[] = {"CALI_BPF_SPOT_LOCAL_CONFIG", "CALI_MPIREPORT_LOCAL_CONFIG",
                                       "CALI_REPORT_CONFIG", "CALI_MPIREPORT_CONFIG"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (cb_spec_text(spec, keys[i], NULL))
            return keys[i];
    return NULL;
}

/* The query that takes the snapshots. NULL if there is none, or if it is wrong, which its output
 * says. */
static CbQuery *local_query(const CbChannelSpec *spec)
{
    const char *key = local_query_key(spec);
    return key ? cb_query_parse(cb_spec_text(spec, key, NULL), key, NULL, NULL) : NULL;
}

/* Whether the attribute may be the program's, and is neither a service's nor the query's. */
static gboolean is_programs(const CbQuery *query, const char *name)
{
    static const char *const prefixes[] = {"aggregate.", "alloc.", "async.", "cali.",   "class.",
                                           "event.",     "io.",    "iter.",  "libpfm.", "loop.",
                                           "memstat.",   "mpi.",   "omp.",   "papi.",   "pthread.",
                                           "region.",    "time.",  "total."};
    if (!name || g_str_equal(name, "count") || g_strv_contains(always_kept, name) ||
        (strchr(name, '#') && !g_str_has_prefix(name, "iteration#")))
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return FALSE;
    for (guint i = 0; query && i < query->lets->len; i++)
        if (g_str_equal(name, g_array_index(query->lets, CbQueryCall, i).result))
            return FALSE;
    return TRUE;
}

static void keep_apart(CbConfig *config, CbChannelSpec *spec, const CbQuery *query,
                       const char *name)
{
    if ((!is_programs(query, name) && g_strcmp0(name, OPENMP_THREAD) != 0) ||
        g_ptr_array_find_with_equal_func(config->group_by, name, g_str_equal, NULL))
        return;
    g_autofree char *rest = g_strconcat("the values of ", name, NULL);
    if (config->group_by->len < CB_MAX_GROUP_BY)
        g_ptr_array_add(config->group_by, g_strdup(name));
    else
        cb_spec_note_unserved(spec, rest);
}

/* Caliper keeps the values of all attributes apart. We do for those that the query looks at. */
static void group_as_queried(CbConfig *config, CbChannelSpec *spec)
{
    g_autoptr(CbQuery) query = local_query(spec);
    if (!query)
        return;
    for (guint i = 0; query->group_by && i < query->group_by->len; i++)
        keep_apart(config, spec, query, query->group_by->pdata[i]);
    for (guint i = 0; !query->group_by && i < query->selections->len; i++)
        keep_apart(config, spec, query, g_array_index(query->selections, CbSelection, i).name);
    for (guint i = 0; i < query->conditions->len; i++)
        keep_apart(config, spec, query, g_array_index(query->conditions, CbCondition, i).attribute);
    for (guint i = 0; i < query->lets->len; i++)
        keep_apart(config, spec, query,
                   g_array_index(query->lets, CbQueryCall, i).condition.attribute);
}

static gboolean is_level_of_programs(const CbQuery *query, const char *name)
{
    return (g_str_has_prefix(name, "min#") || g_str_has_prefix(name, "max#") ||
            g_str_has_prefix(name, "avg#")) &&
           is_programs(query, name + strlen("min#"));
}

static gboolean reads_levels(const CbQuery *query, const GArray *calls)
{
    for (guint i = 0; i < calls->len; i++) {
        const CbQueryCall *call = &g_array_index(calls, CbQueryCall, i);
        for (guint operand = 0; operand < call->n_operands; operand++)
            if (is_level_of_programs(query, call->operands[operand]))
                return TRUE;
    }
    return FALSE;
}

uint32_t cb_spec_gauges(const CbChannelSpec *spec)
{
    g_autoptr(CbQuery) query = local_query(spec);
    uint32_t gauges = 0;
    if (query && (reads_levels(query, query->lets) || reads_levels(query, query->aggregations)))
        gauges |= CB_READ_VALUES;
    if (cb_spec_has_service(spec, "memstat"))
        gauges |= CB_READ_PAGES;
    if (cb_spec_has_service(spec, "allocstats") && cb_spec_has_service(spec, "sysalloc"))
        gauges |= CB_READ_HEAP;
    if (cb_spec_has_service(spec, "mpi") && cb_spec_flag(spec, "CALI_MPI_MSG_PATTERN", FALSE))
        gauges |= CB_READ_MESSAGES;
    if (cb_spec_has_service(spec, "io") && cb_spec_flag(spec, "CALI_BPF_IO_TIME", FALSE))
        gauges |= CB_READ_IO_TIME;
    return gauges;
}

/* ---- For the collectors ---- */

static void note_unless_nested(CbProfile *profile, const char *attribute)
{
    const GPtrArray *paths = cb_profile_contents(profile)->paths;
    for (guint i = 0; i < paths->len; i++)
        if (g_str_equal(cb_path_attribute(paths->pdata[i]), attribute))
            return;
    if (is_programs(NULL, attribute))
        cb_profile_add_notef(profile,
                             "There are no events of %s, since no region is of that attribute. "
                             "With the service trace in place of aggregate, every attribute has "
                             "them.",
                             attribute);
}

/* The events that its trigger or its query names. */
static void note_missing_events(const CbChannelSpec *spec, CbProfile *profile)
{
    g_auto(GStrv) triggers = cb_terms_split(cb_spec_text(spec, "CALI_EVENT_TRIGGER", ""), ",:");
    for (char **name = triggers; *name; name++)
        if (!g_str_has_prefix(*name, "iteration#"))
            note_unless_nested(profile, *name);
    const char *key = local_query_key(spec);
    g_auto(GStrv) words = g_strsplit_set(key ? cb_spec_text(spec, key, "") : "", " \t\n,()=<>!", 0);
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, "event.begin#") || g_str_has_prefix(*word, "event.end#") ||
            g_str_has_prefix(*word, "event.set#"))
            note_unless_nested(profile, strchr(*word, '#') + 1);
}

void cb_config_note_missing_events(const CbConfig *config, CbProfile *profile)
{
    for (guint i = 0; i < config->specs->len; i++)
        if (cb_spec_has_service(config->specs->pdata[i], "aggregate"))
            note_missing_events(config->specs->pdata[i], profile);
}

void cb_config_note_unmeasured(const CbConfig *config, CbProfile *profile)
{
    static const char *const names[] = {
        "the values of attributes in the regions after they were set",
        "VmSize and Data",
        "the heap",
        "the messages of each visit of a comm region",
        "the bandwidth of I/O",
        "the snapshots that the program pushes"}; /* by CbGauges */
    cb_config_note_missing_events(config, profile);
    if (g_strcmp0(cb_profile_text(profile, "collector"), "in-process") == 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (config->monitors.gauges >> i & 1)
            cb_profile_add_notef(profile, "Not measured with BPF: %s; use --collector in-process.",
                                 names[i]);
}

static void add_events(const GPtrArray *names, CbCounterList *list)
{
    for (guint i = 0; i < names->len; i++) {
        const CbCounterName *name = names->pdata[i];
        if (name->counter)
            cb_counter_list_add(list, name->event.name, NULL);
    }
}

void cb_config_add_counters(const CbConfig *config, CbCounterList *list)
{
    for (guint i = 0; i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        g_autoptr(GPtrArray) names = cb_counter_names(spec);
        for (guint n = names->len; n-- > 0;)
            if (g_ptr_array_find_with_equal_func(spec->unserved,
                                                 ((CbCounterName *)names->pdata[n])->attribute,
                                                 g_str_equal, NULL))
                g_ptr_array_remove_index(names, n);
        add_events(names, list);
    }
}

static void wish_for_mpi(const CbChannelSpec *spec, GString *words)
{
    g_auto(GStrv) only = cb_terms_split(cb_spec_text(spec, "CALI_MPI_WHITELIST", ""), ",:");
    g_auto(GStrv) except = cb_terms_split(cb_spec_text(spec, "CALI_MPI_BLACKLIST", ""), ",:");
    const gboolean has_patterns = cb_spec_flag(spec, "CALI_MPI_MSG_PATTERN", FALSE);
    if (!*only && !*except)
        return;
    g_string_append(words, !*only || g_str_equal(*only, "all") ? ",mpi," MPI_WISH_ALL : ",mpi");
    for (char **name = only; *name; name++)
        if (g_str_has_prefix(*name, "MPI_"))
            g_string_append_printf(words, ",%s", *name);
    for (char **name = except; *name; name++)
        g_string_append_printf(words, "," MPI_WISH_WITHOUT "%s", *name);
    if (has_patterns || cb_spec_flag(spec, "CALI_MPI_MSG_TRACING", FALSE))
        g_string_append(words, "," MPI_WISH_MESSAGES);
    if (has_patterns)
        g_string_append(words, "," MPI_WISH_GAPS);
}

GStrv cb_config_adapter_wishes(const CbConfig *config)
{
    GPtrArray *all = g_ptr_array_new();
    for (guint i = 0; i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        g_autoptr(GString) words = g_string_new(NULL);
        /* Our own report has the calls that --with mpi has. */
        if (cb_spec_has_service(spec, "mpi") && !cb_spec_has_service(spec, "detailed_report"))
            wish_for_mpi(spec, words);
        if (cb_spec_has_service(spec, "ompt") &&
            (cb_spec_has_service(spec, "trace") ||
             g_ptr_array_find_with_equal_func(config->group_by, OPENMP_THREAD, g_str_equal, NULL)))
            g_string_append(words, ",openmp," OPENMP_WISH_IDS);
        if (words->len > 0)
            g_ptr_array_add(all, g_strdup(words->str + 1));
    }
    g_ptr_array_add(all, NULL);
    return (GStrv)g_ptr_array_free(all, FALSE);
}

/* ---- The services ---- */

gboolean cb_serve_event(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    g_autoptr(CbRegionFilter) filter = cb_region_filter_new(spec, error);
    return filter && add_group_by(config, cb_spec_text(spec, "CALI_BPF_GROUP_BY", ""), error);
}

gboolean cb_serve_aggregate(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    g_autoptr(CbRegionFilter) filter = cb_region_filter_new(spec, error);
    if (!filter || !add_group_by(config, cb_spec_text(spec, "CALI_AGGREGATE_KEY", ""), error))
        return FALSE;
    group_as_queried(config, spec);
    if (cb_spec_has_service(spec, "event") && !cb_spec_has_service(spec, "detailed_report"))
        config->monitors.gauges |= cb_spec_gauges(spec);
    else if (!cb_spec_has_trigger(spec))
        config->monitors.gauges |= CB_READ_PUSHES;
    return TRUE;
}

/* One that perf has no name for, or that this process cannot count, is left out by name. */
gboolean cb_serve_counters(CbConfig *config G_GNUC_UNUSED, CbChannelSpec *spec,
                           GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) names = cb_counter_names(spec);
    CbCounterList list = {0};
    add_events(names, &list);
    if (cb_spec_has_service(spec, "libpfm") &&
        cb_spec_flag(spec, "CALI_LIBPFM_ENABLE_SAMPLING", TRUE))
        cb_spec_note_unserved(spec, "libpfm's samples");
    cb_counter_list_find_missing(&list, TRUE, NULL);
    if (cb_spec_has_service(spec, "event") && !cb_spec_has_service(spec, "aggregate"))
        cb_spec_note_unserved(spec, "counters in each event");
    for (guint i = 0; i < names->len; i++) {
        const CbCounterName *name = names->pdata[i];
        gboolean is_counted = FALSE;
        for (unsigned e = 0; name->counter && e < list.n_events; e++)
            is_counted |= !list.missing[e] && g_str_equal(list.events[e].name, name->event.name);
        if (!is_counted)
            cb_spec_note_unserved(spec, name->attribute);
    }
    return TRUE;
}

gboolean cb_serve_sampler(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    const double hz = cb_spec_number(spec, "CALI_SAMPLER_FREQUENCY", 50);
    if (hz < 1 || hz > CB_MOST_SAMPLE_HZ)
        return cb_fail_usage(error, "the sampling frequency must be from 1 to %d",
                             CB_MOST_SAMPLE_HZ);
    config->sample_hz = MAX(config->sample_hz, (guint32)hz); /* a profile thins them to its own */
    return add_group_by(config, cb_spec_text(spec, "CALI_BPF_GROUP_BY", ""), error);
}

/* As in Caliper, it makes no regions until a list says which. */
gboolean cb_serve_mpi(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    if (cb_spec_text(spec, "CALI_MPI_WHITELIST", NULL) ||
        cb_spec_text(spec, "CALI_MPI_BLACKLIST", NULL))
        config->adapters |= CB_WITH(mpi);
    return TRUE;
}

gboolean cb_serve_ompt(CbConfig *config, UNUSED_SPEC)
{
    config->adapters |= CB_WITH(openmp);
    return TRUE;
}

gboolean cb_serve_cpu_times(CbConfig *config, UNUSED_SPEC)
{
    config->cpu_times = TRUE;
    return TRUE;
}

gboolean cb_serve_io(CbConfig *config, UNUSED_SPEC)
{
    config->io = TRUE;
    return TRUE;
}

/* Monitors, traces and gauges take their own readings. Our report, and a recording, have the peak
 * resident size. */
gboolean cb_serve_memory(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    config->memory |=
        cb_spec_has_service(spec, "detailed_report") ||
        cb_spec_flag(spec, "CALI_BPF_EMBED_PROFILE", FALSE) ||
        (cb_spec_has_service(spec, "aggregate") && cb_spec_has_service(spec, "recorder"));
    return TRUE;
}

/* What it asks for is always measured. */
gboolean cb_serve_nothing(CbConfig *config G_GNUC_UNUSED, UNUSED_SPEC)
{
    return TRUE;
}
