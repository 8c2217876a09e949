#include "tests/unit/compare/made_up.h"

#include "loader/model/benchmark.h"

#include <math.h>

CbProfile *new_benchmark(void)
{
    CbProfile *benchmark = new_profile();
    cb_profile_set_text(benchmark, "command", "./solver");
    return benchmark;
}

void add_run(CbProfile *benchmark, guint number, CbProfile *recording, uint64_t elapsed_ns)
{
    CbCounters figures = {0};
    cb_counters_add(&figures, CB_RUN_ELAPSED, elapsed_ns);
    cb_runs_add(benchmark, number, recording, &figures);
    cb_counters_clear(&figures);
    cb_profile_free(recording);
}

CbProfile *solver_benchmark(const guint *solve_us, guint n_runs)
{
    CbProfile *benchmark = new_benchmark();
    for (guint i = 0; i < n_runs; i++) {
        const uint64_t solve_ns = solve_us[i] * UINT64_C(1000);
        CbProfile *recording = new_profile();
        const CbThread *thread = add_thread(recording, "solver", 100 + i, 100 + i);
        add_row(recording, thread, "main", 1, 1000000);
        add_row(recording, thread, "main/solve", 4, solve_ns);
        cb_profile_health(recording)->marks = 10;
        add_run(benchmark, i + 1, recording, solve_ns + 3000000);
    }
    return benchmark;
}

void save_and_free(CbProfile *profile, const char *name)
{
    save_profile(profile, name);
    cb_profile_free(profile);
}

json_t *run_for_json(const char *command, int expected_status)
{
    g_autofree char *text = run(command, expected_status);
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (!root)
        fail_msg("not JSON: %s", text);
    return root;
}

json_t *json_at(json_t *root, const char *keys)
{
    g_auto(GStrv) parts = g_strsplit(keys, "/", -1);
    for (char **key = parts; *key; key++)
        root = json_is_array(root) ? json_array_get(root, g_ascii_strtoull(*key, NULL, 10))
                                   : json_object_get(root, *key);
    return root;
}

double number_at(json_t *root, const char *keys)
{
    json_t *value = json_at(root, keys);
    if (!json_is_number(value) && !json_is_boolean(value))
        fail_msg("%s is no number in %s", keys, json_dumps(root, 0));
    return json_is_true(value) ? 1 : json_number_value(value);
}

const char *text_at(json_t *root, const char *keys)
{
    const char *text = json_string_value(json_at(root, keys));
    if (!text)
        fail_msg("%s is no text in %s", keys, json_dumps(root, 0));
    return text;
}

void check_close(const char *what, double value, double expected, double share)
{
    if (!(fabs(value - expected) <= share * fabs(expected)))
        fail_msg("%s is %.12g, not %.12g", what, value, expected);
}
