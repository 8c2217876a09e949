#include "tools/recipes/counter_names.h"

#include "loader/model/metrics.h"
#include "tools/recipes/terms.h"

#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

/* PAPI's presets that a generic event counts on every processor that has both. */
static const char *const presets[][2] = {
    {"PAPI_TOT_CYC", "cycles"},
    {"PAPI_REF_CYC", "ref-cycles"},
    {"PAPI_TOT_INS", "instructions"},
    {"PAPI_BR_INS", "branches"},
    {"PAPI_BR_MSP", "branch-misses"},
    {"PAPI_L1_DCW", "L1-dcache-stores"},
    {"PAPI_L1_ICM", "L1-icache-load-misses"},
    {"PAPI_L1_STM", "L1-dcache-store-misses"},
    {"PAPI_L3_LDM", "LLC-load-misses"},
    {"PAPI_L3_STM", "LLC-store-misses"},
    {"PAPI_TLB_IM", "iTLB-load-misses"},
    /* libpfm's for perf's own, where they are not just in capitals. */
    {"UNHALTED_CORE_CYCLES", "cycles"},
    {"UNHALTED_REFERENCE_CYCLES", "ref-cycles"},
    {"INSTRUCTIONS_RETIRED", "instructions"},
    {"INSTRUCTION_RETIRED", "instructions"},
    {"BRANCH_INSTRUCTIONS_RETIRED", "branches"},
    {"MISPREDICTED_BRANCH_RETIRED", "branch-misses"},
    {"LLC_REFERENCES", "cache-references"},
    {"LLC_MISSES", "cache-misses"},
    {"REF_CPU_CYCLES", "ref-cycles"},
    {"PAGE_FAULTS_MIN", "minor-faults"},
    {"PAGE_FAULTS_MAJ", "major-faults"},
};

/* On other processors these events count other levels, or stores too. */
static const char *const presets_of_intel[][2] = {
    {"PAPI_LD_INS", "L1-dcache-loads"},  {"PAPI_SR_INS", "L1-dcache-stores"},
    {"PAPI_L1_DCR", "L1-dcache-loads"},  {"PAPI_L1_LDM", "L1-dcache-load-misses"},
    {"PAPI_L3_TCA", "cache-references"}, {"PAPI_L3_TCM", "cache-misses"},
};

static gboolean is_intel(void)
{
#ifdef __x86_64__
    unsigned words[4] = {0};
    return __get_cpuid(0, &words[0], &words[1], &words[2], &words[3]) &&
           words[1] == signature_INTEL_ebx;
#else
    return FALSE;
#endif
}

/* Both libraries count in user mode unless they are told otherwise. */
static gboolean find_event(const char *name, CbPerfEvent *event)
{
    static const char *const prefixes[] = {"perf::", "PERF_COUNT_HW_", "PERF_COUNT_SW_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        name += g_str_has_prefix(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        if (g_ascii_strcasecmp(name, presets[i][0]) == 0)
            name = presets[i][1];
    for (size_t i = 0; i < G_N_ELEMENTS(presets_of_intel); i++)
        if (g_ascii_strcasecmp(name, presets_of_intel[i][0]) == 0 && is_intel())
            name = presets_of_intel[i][1];
    g_autofree char *bare = g_strdelimit(g_strdup(name), "_", '-');
    g_autofree char *of_user = g_strconcat(bare, ":u", NULL);
    return cb_perf_event_parse(of_user, event, NULL) || cb_perf_event_parse(bare, event, NULL);
}

static void free_name(gpointer data)
{
    CbCounterName *name = data;
    g_free(name->attribute);
    g_free(name->counter);
    g_free(name);
}

static void add_names(GPtrArray *names, const char *list, const char *prefix)
{
    g_auto(GStrv) words = cb_terms_split(list, ",");
    for (char **word = words; *word; word++) {
        CbCounterName *name = g_new0(CbCounterName, 1);
        name->attribute = g_strconcat(prefix, *word, NULL);
        if (find_event(*word, &name->event))
            name->counter = g_strconcat(CB_ATTRIBUTE(EVENTS), name->event.name, NULL);
        gboolean is_new = TRUE;
        for (guint i = 0; i < names->len; i++)
            is_new &= !g_str_equal(((CbCounterName *)names->pdata[i])->attribute, name->attribute);
        if (is_new)
            g_ptr_array_add(names, name);
        else
            free_name(name);
    }
}

GPtrArray *cb_counter_names(const CbChannelSpec *spec)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(free_name);
    if (cb_spec_has_service(spec, "papi"))
        add_names(names, cb_spec_text(spec, "CALI_PAPI_COUNTERS", ""), "papi.");
    if (cb_spec_has_service(spec, "libpfm"))
        add_names(names, cb_spec_text(spec, "CALI_LIBPFM_EVENTS", "cycles"), "libpfm.counter.");
    return names;
}
