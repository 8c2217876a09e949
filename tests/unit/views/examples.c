#include "tests/unit/views/examples.h"

#include <stdlib.h>

void add_samples(CbProfile *profile, const CbThread *thread, const char *path, const char *event,
                 const char *stack, uint64_t count, uint64_t weight)
{
    g_auto(GStrv) frames = g_strsplit(stack, "|", -1);
    const CbFrame *caller = NULL;
    for (char **text = frames; *text; text++) {
        char *place = strrchr(*text, '@');
        *place++ = '\0';
        CbFrame frame = {
            .function = *text + (**text == '+'), .module = place, .inlined = **text == '+'};
        char *colon = strchr(place, ':');
        if (colon) {
            *colon = '\0';
            frame.module = "/opt/app";
            frame.file = place;
            frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
        }
        caller = cb_profile_frame(profile, caller, &frame);
    }
    cb_profile_add_sample(profile, &(CbSample){thread, path ? make_path(profile, path) : NULL, NULL,
                                               caller, event, count, weight});
}

static void add_regions(CbProfile *profile, const CbThread *thread)
{
    set_counter(add_row(profile, thread, "main", 1, 100 * MS), CB_METRIC_PAGE_FAULTS, 1);
    set_counter(add_row(profile, thread, "main/solve", 4, 600 * MS), CB_METRIC_PAGE_FAULTS, 20);
    set_counter(add_row(profile, thread, "main/io", 2, 300 * MS), CB_METRIC_PAGE_FAULTS, 300);
}

void save_example(const char *name, Contents contents)
{
    static const struct {
        const char *path, *event, *stack;
        uint64_t count, weight;
    } samples[] = {
        {"main/solve", CB_SAMPLE_CPU, "main@app.c:2|solve@app.c:6|sweep@app.c:20", 40, 400 * MS},
        {"main/solve", CB_SAMPLE_CPU, "main@app.c:2|solve@app.c:7|solve@app.c:7|solve@app.c:8", 9,
         90 * MS},
        {"main/solve", CB_SAMPLE_CPU, "main@app.c:2|solve@app.c:6|sweep@app.c:21|+dot@vec.h:5", 11,
         110 * MS},
        {"main", CB_SAMPLE_CPU, "main@app.c:1", 12, 120 * MS},
        /* Cut short, as without frame pointers. */
        {NULL, CB_SAMPLE_CPU, "solve@app.c:8", 20, 200 * MS},
        {"main/io", CB_SAMPLE_CPU, "main@app.c:3|write@/lib/libc.so|vfs_write@[kernel]", 8,
         80 * MS},
        {"main/io", CB_SAMPLE_OFF_CPU, "main@app.c:3|write@/lib/libc.so|schedule@[kernel]", 2,
         220 * MS},
        {"main/solve", "cache-misses", "main@app.c:2|solve@app.c:6|sweep@app.c:20", 3, 30000},
    };
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "command", "./app");
    cb_profile_set_text(profile, "start", "2020-01-02T03:04:05+00:00");
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    if (contents & WITH_REGIONS)
        add_regions(profile, thread);
    for (size_t i = 0; i < G_N_ELEMENTS(samples) && contents & WITH_SAMPLES; i++)
        add_samples(profile, thread, contents & WITH_REGIONS ? samples[i].path : NULL,
                    samples[i].event, samples[i].stack, samples[i].count, samples[i].weight);
    save_profile(profile, name);
}

void save_named(const char *file, const char *name)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_set_text(profile, "command", name);
    const CbThread *thread = add_thread(profile, name, 10, 10);
    const CbPath *path = cb_profile_path(profile, NULL, CB_KIND_REGION, name);
    *cb_profile_row(profile, thread, path) = (CbMetrics){.count = 1, .self_ns = 5 * MS};
    const CbFrame *frame = cb_profile_frame(
        profile, NULL, &(CbFrame){.function = name, .module = name, .file = name, .line = 1});
    cb_profile_add_sample(profile,
                          &(CbSample){thread, path, NULL, frame, CB_SAMPLE_CPU, 1, 7 * MS});
    save_profile(profile, file);
}

void assert_prints(const char *command, const char *expected)
{
    assert_text(run(command, 0), expected);
}

void assert_shows(const char *command, const char *part)
{
    g_autofree char *out = run(command, 0);
    assert_contains(out, part);
}

void assert_hides(const char *command, const char *part)
{
    g_autofree char *out = run(command, 0);
    assert_lacks(out, part);
}

json_t *run_json(const char *command)
{
    g_autofree char *out = run(command, 0);
    json_t *root = json_loads(out, JSON_REJECT_DUPLICATES, NULL);
    if (!root)
        fail_msg("not JSON: %s", out);
    return root;
}

void assert_json(const json_t *value, const char *expected)
{
    g_autofree char *text =
        json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    assert_non_null(text);
    assert_string_equal(g_strdelimit(text, "\"", '\''), expected);
}
