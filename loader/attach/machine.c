#include "loader/attach/machine.h"

#include "loader/base/error.h"

#include <bpf/libbpf.h>

typedef struct {
    gboolean asked, tried, present;
    char *without;
} Result;

static gboolean can_try(const CbFeatureInfo *info)
{
    for (CbFeature other = 0; info->given >> other; other++)
        if (info->given >> other & 1 && !cb_has(other))
            return FALSE;
    return TRUE;
}

static char *describe_lack(const CbFeatureInfo *info, const GString *lacks)
{
    const char *text = lacks->len ? lacks->str : info->without;
    return g_strconcat(info->need == CB_ACCESS     ? ""
                       : info->need == CB_OPTIONAL ? "without it, "
                                                   : "this kernel does not offer ",
                       text, NULL);
}

/* libcali-bpf may start several recordings at once. */
static GRecMutex trying;

static const Result *result_of(CbFeature feature)
{
    static Result results[CB_N_FEATURES];
    const CbFeatureInfo *info = &cb_features[feature];
    Result *result = &results[feature];
    g_rec_mutex_lock(&trying);
    if (!result->asked && can_try(info)) {
        const libbpf_print_fn_t print = libbpf_set_print(NULL); /* a failure is an answer */
        g_autoptr(GString) lacks = g_string_new(NULL);
        result->tried = TRUE;
        result->present = !cb_feature_is_unwanted(feature) && info->try(lacks);
        result->without = result->present ? NULL : describe_lack(info, lacks);
        libbpf_set_print(print);
    }
    result->asked = TRUE;
    g_rec_mutex_unlock(&trying);
    return result;
}

static gboolean is_required(CbFeature feature)
{
    return cb_features[feature].need <= CB_LOAD_PROVES;
}

CbFeatureReport cb_feature_report(CbFeature feature)
{
    const Result *result = result_of(feature);
    return (CbFeatureReport){cb_features[feature].name, cb_features[feature].purpose,
                             is_required(feature),      result->tried,
                             result->present,           result->without};
}

gboolean cb_has(CbFeature feature)
{
    return result_of(feature)->present;
}

static gboolean require_all(GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (CbFeature feature = 0; is_required(feature); feature++) {
        if (cb_has(feature))
            continue;
        if (cb_features[feature].need == CB_ACCESS) {
            g_set_error_literal(error, CB_ERROR, CB_ERROR_NO_BPF, result_of(feature)->without);
            return FALSE;
        }
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", cb_features[feature].name);
    }
    if (names->len)
        g_set_error(error, CB_ERROR, CB_ERROR_NO_BPF,
                    "this kernel does not offer what recording with BPF needs (%s); `cali-bpf "
                    "doctor` has the details",
                    names->str);
    return !names->len;
}

gboolean cb_require_features(GError **error)
{
    for (CbFeature feature = 0; is_required(feature); feature++)
        if (cb_features[feature].need == CB_LOAD_PROVES ? cb_feature_is_unwanted(feature)
                                                        : !cb_has(feature))
            return require_all(error);
    return TRUE;
}

static gboolean require_for(const char *option, gboolean given, CbFeature feature, GError **error)
{
    if (!given || cb_has(feature))
        return TRUE;
    g_set_error(error, CB_ERROR, CB_ERROR_NO_BPF, "%s, which %s needs with BPF (%s); leave it out",
                result_of(feature)->without, option, cb_features[feature].name);
    return FALSE;
}

gboolean cb_require_features_of(const CbRecordOptions *options, GError **error)
{
    const CbSampling *sampling = &options->sampling;
    const CbCounterList *counters = &options->counters;
    gboolean has_events = FALSE;
    for (unsigned i = 0; i < counters->n_events; i++)
        has_events |= cb_counter_source(counters, i) >= CB_SOURCE_EACH;
    return require_for("--off-cpu", sampling->off_cpu, CB_FEATURE_TASK_ITERATOR, error) &&
           require_for(sampling->off_cpu ? "--off-cpu" : "--sample", cb_sampling_is_on(sampling),
                       CB_FEATURE_STACKS, error) &&
           require_for("--counters", has_events, CB_FEATURE_COUNTER_VALUES, error) &&
           require_for(counters->syscalls ? "--counters syscalls" : "--counters io",
                       counters->syscalls || counters->io, CB_FEATURE_SYSCALL_HOOKS, error) &&
           require_for("--counters memory", counters->memory, CB_FEATURE_RESIDENT_SIZE, error) &&
           require_for("--func or --usdt", options->probes != NULL, CB_FEATURE_FUNCTION_PROBES,
                       error);
}

void cb_blame_features(GError **error)
{
    GError *lack = NULL;
    if (!error || require_all(&lack))
        return;
    g_clear_error(error);
    g_propagate_error(error, lack);
}
