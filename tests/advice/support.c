#include "tests/advice/support.h"

#include <stdlib.h>

CbProfile *new_run(int minute)
{
    CbProfile *profile = new_profile();
    g_autofree char *start = g_strdup_printf("2026-03-01T10:%02d:00+00:00", minute);
    cb_profile_set_text(profile, "start", start);
    cb_profile_set_text(profile, "command", "./app");
    cb_profile_set_text(profile, "affinity", "0-3");
    cb_profile_set_number(profile, "cpus", 8);
    cb_profile_set_number(profile, "duration_ns", 1000 * MS);
    return profile;
}

CbMetrics *add_times(CbProfile *profile, const CbThread *thread, const char *names, uint64_t cpu_ms,
                     uint64_t blocked_ms, uint64_t runqueue_ms)
{
    CbMetrics *row = add_row(profile, thread, names, 1, (cpu_ms + blocked_ms + runqueue_ms) * MS);
    set_counter(row, CB_METRIC_CPU_NS, cpu_ms * MS);
    set_counter(row, CB_METRIC_BLOCKED_NS, blocked_ms * MS);
    set_counter(row, CB_METRIC_RUNQUEUE_NS, runqueue_ms * MS);
    for (CbMetricId counter = CB_METRIC_CONTEXT_SWITCHES; counter < CB_N_FIXED_METRICS; counter++)
        set_counter(row, counter, 0);
    return row;
}

void add_calls(CbMetrics *metrics, const char *call, uint64_t count, uint64_t ms)
{
    g_autofree char *count_name = g_strconcat(CB_ATTRIBUTE(SYSCALL_COUNT), call, NULL);
    g_autofree char *time_name = g_strconcat(CB_ATTRIBUTE(SYSCALL_NS), call, NULL);
    cb_counters_add(&metrics->counters, count_name, count);
    cb_counters_add(&metrics->counters, time_name, ms * MS);
    metrics->context_switches += count;
}

void add_samples(CbProfile *profile, const CbThread *thread, const char *names, const char *event,
                 const char *stack, uint64_t count, uint64_t weight)
{
    g_auto(GStrv) functions = g_strsplit(stack, "/", -1);
    const CbFrame *frame = NULL;
    for (char **function = functions; *function; function++)
        frame =
            cb_profile_frame(profile, frame, &(CbFrame){.function = *function, .module = "app"});
    cb_profile_add_sample(
        profile, &(CbSample){thread, make_path(profile, names), NULL, frame, event, count, weight});
}

CbAdviceOptions test_options(void)
{
    CbAdviceOptions options = cb_advice_defaults();
    options.data_directory = ADVICE_DIRECTORY;
    return options;
}

json_t *advise_with(const CbAdviceOptions *options, CbProfile *const *profiles)
{
    g_autoptr(CbAdvisor) advisor = cb_advisor_new();
    for (int i = 0; profiles[i]; i++) {
        g_autofree char *file = g_strdup_printf("%d.cali", i);
        cb_advisor_add(advisor, profiles[i], file);
        cb_profile_free(profiles[i]);
    }
    g_autoptr(GError) error = NULL;
    json_t *advice = cb_advisor_advise(advisor, options, &error);
    if (!advice)
        fail_msg("%s", error->message);
    return advice;
}

json_t *advise_on(CbProfile *const *profiles)
{
    const CbAdviceOptions options = test_options();
    json_t *advice = advise_with(&options, profiles);
    assert_text(json_dumps(json_object_get(advice, "broken_rules"), 0), "[]");
    return advice;
}

json_t *entry_of(const json_t *advice, const char *list, const char *rule)
{
    const json_t *entries = json_object_get(advice, list);
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (g_str_equal(json_string_value(json_object_get(json_array_get(entries, i), "rule")),
                        rule))
            return json_array_get(entries, i);
    return NULL;
}

void assert_ranking(const json_t *advice, const char *expected)
{
    const json_t *pieces = json_object_get(advice, "advice");
    g_autoptr(GString) ranking = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i);
        g_string_append_printf(ranking, "%s%s %g", i ? ", " : "",
                               json_string_value(json_object_get(piece, "rule")),
                               json_number_value(json_object_get(piece, "index")));
    }
    assert_string_equal(ranking->str, expected);
}

void assert_json_has(const json_t *value, const char *part)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    assert_contains(text ? text : "(nothing)", part);
}
