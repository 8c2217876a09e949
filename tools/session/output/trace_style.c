#include "tools/session/output/trace_style.h"

#include "loader/base/error.h"
#include "loader/tables/readings.h"

#include <caliper/common/cali_types.h>
#include <string.h>

#define PRESETS "CALI_CALIPER_ATTRIBUTE_PROPERTIES"

static const struct {
    const char *service;
    uint32_t readings;
} services[] = {
    {"cpuinfo", CB_READS_CPU},     {"memstat", CB_READS_MEMORY}, {"callpath", CB_READS_STACKS},
    {"alloc", CB_READS_ONE_ORDER}, {"io", CB_READS_IO},          {"sampler", CB_READS_SAMPLES},
};

void cb_trace_style_plan(const CbChannelSpec *spec, CbRecordOptions *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        if (cb_spec_has_service(spec, services[i].service))
            options->readings |= services[i].readings;
    if (cb_spec_has_service(spec, "alloc") && cb_spec_has_service(spec, "sysalloc"))
        options->readings |= CB_READS_HEAP;
    if (options->readings && cb_spec_has_service(spec, "event"))
        options->readings |= CB_READS_EVENTS;
    options->skipped_calls = (uint32_t)cb_spec_number(spec, "CALI_CALLPATH_SKIP_FRAMES", 0);
}

void cb_trace_style_note_unserved(const CbConfig *config, CbProfile *profile)
{
    g_autoptr(GString) names = g_string_new(config->validator ? ", validator" : "");
    for (size_t i = 0; config->trace_spec && i < G_N_ELEMENTS(services); i++)
        if (cb_spec_has_service(config->trace_spec, services[i].service))
            g_string_append_printf(names, ", %s", services[i].service);
    if (names->len > 0)
        cb_profile_add_notef(profile,
                             "The trace lacks what these services add, since only a program's own "
                             "has it: %s; put the settings in the program's environment.",
                             names->str + 2);
}

static gboolean add_property(const char *word, uint32_t *properties, GError **error)
{
    static const struct {
        const char *word;
        uint32_t bits;
    } known[] = {
        {"default", CALI_ATTR_DEFAULT},
        {"asvalue", CALI_ATTR_ASVALUE},
        {"nomerge", CALI_ATTR_NOMERGE},
        {"process_scope", CALI_ATTR_SCOPE_PROCESS},
        {"thread_scope", CALI_ATTR_SCOPE_THREAD},
        {"skip_events", CALI_ATTR_SKIP_EVENTS},
        {"hidden", CALI_ATTR_HIDDEN},
        {"nested", CALI_ATTR_NESTED},
        {"global", CALI_ATTR_GLOBAL},
        {"unaligned", CALI_ATTR_UNALIGNED},
        {"aggregatable", CALI_ATTR_AGGREGATABLE},
    };
    guint64 level;
    if (g_str_has_prefix(word, "level_") &&
        g_ascii_string_to_unsigned(word + strlen("level_"), 10, 0, 7, &level, NULL)) {
        *properties |= (uint32_t)level * CALI_ATTR_LEVEL_1;
        return TRUE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (strcmp(word, known[i].word) == 0) {
            *properties |= known[i].bits;
            return TRUE;
        }
    }
    return cb_fail(error, PRESETS ": '%s' is no property; see `man cali-bpf-config`", word);
}

/* NAME=PROPERTY:PROPERTY,NAME=... */
static gboolean read_presets(CbTraceStyle *style, GError **error)
{
    g_auto(GStrv) items = g_strsplit(cb_spec_text(style->spec, PRESETS, ""), ",", -1);
    for (char **item = items; *item; item++) {
        char *equals = strchr(*item, '=');
        if (!equals)
            return cb_fail(error, PRESETS ": '%s' is not NAME=PROPERTY:...", *item);
        *equals = '\0';
        g_auto(GStrv) words = g_strsplit(equals + 1, ":", -1);
        uint32_t properties = 0;
        for (char **word = words; *word; word++)
            if (!add_property(g_strstrip(*word), &properties, error))
                return FALSE;
        g_hash_table_insert(style->presets, g_strdup(g_strstrip(*item)),
                            GUINT_TO_POINTER(properties));
    }
    return TRUE;
}

CbTraceStyle *cb_trace_style_new(const CbChannelSpec *spec, GError **error)
{
    CbTraceStyle *style = g_new(CbTraceStyle, 1);
    const gboolean has_events = cb_spec_has_service(spec, "event");
    const gboolean names_events = cb_spec_flag(spec, "CALI_EVENT_ENABLE_SNAPSHOT_INFO", TRUE);
    const gboolean has_times =
        cb_spec_has_service(spec, "timer") || cb_spec_has_service(spec, "timestamp");
    *style = (CbTraceStyle){
        .spec = spec,
        .filter = cb_region_filter_new(spec, error),
        .presets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .has_events = has_events,
        .names_events = names_events,
        .has_times = has_times,
        .has_inclusive_times = has_times && has_events && names_events &&
                               cb_spec_flag(spec, "CALI_TIMER_INCLUSIVE_DURATION", FALSE),
        .has_threads = cb_spec_has_service(spec, "pthread"),
        .has_rank = cb_spec_has_service(spec, "mpi"),
        .has_process_scope =
            g_str_equal(cb_spec_text(spec, "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", ""), "process"),
    };
    if (!style->filter || !read_presets(style, error))
        g_clear_pointer(&style, cb_trace_style_free);
    return style;
}

void cb_trace_style_free(CbTraceStyle *style)
{
    if (!style)
        return;
    cb_region_filter_free(style->filter);
    g_hash_table_unref(style->presets);
    g_free(style);
}

uint32_t cb_trace_style_properties(const CbTraceStyle *style, const char *name, uint32_t properties)
{
    const gboolean is_phase = strcmp(name, "phase") == 0;
    const gboolean is_comm = strcmp(name, "comm.region") == 0;
    gpointer preset;
    if (g_hash_table_lookup_extended(style->presets, name, NULL, &preset))
        properties = GPOINTER_TO_UINT(preset);
    else if (is_phase || is_comm || strcmp(name, "region") == 0 || strcmp(name, "loop") == 0)
        properties = CALI_ATTR_NESTED | is_phase * CALI_ATTR_LEVEL_4 | is_comm * CALI_ATTR_LEVEL_1;
    else if (g_str_has_prefix(name, "iteration#"))
        properties = CALI_ATTR_ASVALUE;
    else if (strcmp(name, "async.end") == 0) /* ours is on the path for a moment */
        properties &= ~(uint32_t)CALI_ATTR_NESTED;

    if (properties & CALI_ATTR_GLOBAL)
        return (properties & ~(uint32_t)CALI_ATTR_SCOPE_MASK) | CALI_ATTR_SCOPE_PROCESS |
               CALI_ATTR_UNALIGNED;
    if (properties & CALI_ATTR_SCOPE_MASK)
        return properties;
    return properties |
           (style->has_process_scope ? CALI_ATTR_SCOPE_PROCESS : CALI_ATTR_SCOPE_THREAD);
}

gboolean cb_trace_style_subscribes(const CbTraceStyle *style, const char *name)
{
    static const struct {
        const char *attribute, *service, *setting;
    } owners[] = {
        {"mpi.function", "mpi", NULL},
        {"mpi.msg.size", "mpi", "CALI_MPI_MSG_TRACING"},
        {"mpi.coll.type", "mpi", "CALI_MPI_MSG_TRACING"},
        {"omp.parallel", "ompt", NULL},
        {"omp.sync", "ompt", NULL},
        {"async.begin", "async_event", NULL},
        {"event.duration.ns", "async_event", NULL},
        {"mem.alloc", "alloc", NULL},
        {"mem.free", "alloc", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        if (strcmp(name, owners[i].attribute) == 0)
            return cb_spec_has_service(style->spec, owners[i].service) &&
                   (!owners[i].setting || cb_spec_flag(style->spec, owners[i].setting, FALSE));
    return TRUE;
}

gboolean cb_trace_style_shows(const CbTraceStyle *style, const char *name)
{
    static const struct {
        const char *prefix, *setting;
        gboolean by_default;
    } lookups[] = {
        {"source.function#", "CALI_SYMBOLLOOKUP_LOOKUP_FUNCTIONS", TRUE},
        {"sourceloc#", "CALI_SYMBOLLOOKUP_LOOKUP_SOURCELOC", TRUE},
        {"source.file#", "CALI_SYMBOLLOOKUP_LOOKUP_FILE", FALSE},
        {"source.line#", "CALI_SYMBOLLOOKUP_LOOKUP_LINE", FALSE},
        {"module#", "CALI_SYMBOLLOOKUP_LOOKUP_MODULE", TRUE},
    };
    const CbChannelSpec *spec = style->spec;
    if (strcmp(name, "callpath.address") == 0)
        return cb_spec_flag(spec, "CALI_CALLPATH_USE_ADDRESS", TRUE);
    if (strcmp(name, "callpath.regname") == 0)
        return cb_spec_flag(spec, "CALI_CALLPATH_USE_NAME", FALSE);
    for (size_t i = 0; i < G_N_ELEMENTS(lookups); i++) {
        const char *of = name + strlen(lookups[i].prefix);
        if (!g_str_has_prefix(name, lookups[i].prefix) ||
            (strcmp(of, "cali.sampler.pc") != 0 && strcmp(of, "callpath.address") != 0))
            continue;
        g_auto(GStrv) wanted = cb_spec_list(spec, "CALI_SYMBOLLOOKUP_ATTRIBUTES");
        return cb_spec_has_service(spec, "symbollookup") &&
               cb_spec_flag(spec, lookups[i].setting, lookups[i].by_default) &&
               (!wanted || !*wanted || g_strv_contains((const char *const *)wanted, of)) &&
               (!g_str_has_prefix(of, "callpath") ||
                cb_spec_flag(spec, "CALI_CALLPATH_USE_ADDRESS", TRUE));
    }
    return TRUE;
}
