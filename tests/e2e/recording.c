#include "loader/base/text.h"
#include "tests/e2e/harness.h"

#include <stdio.h>

static const char *last_report;

/* ---- Recording ---- */

Child *spawn_recorder(const Launch *launch, const char *format, ...)
{
    const char *line = FORMATTED(format);
    const int verb = (int)strcspn(line, " ");
    return spawn(launch, "cali-bpf %.*s --marks %s%s%s%s", verb, line, marks_mode(),
                 in_process() ? " --collector in-process" : "",
                 strstr(line, " -o ") ? "" : " -o out.cali", line + verb);
}

Child *await_recording(Child *recorder)
{
    await_text(recorder, &recorder->err, "cali-bpf: recording");
    return recorder;
}

Child *attach(const char *format, ...)
{
    return await_recording(spawn_recorder(NULL, "attach %s", FORMATTED(format)));
}

json_t *collect(Child *recorder)
{
    expect_exit(recorder, 0);
    json_t *profile = report("out.cali");
    if (in_process())
        assert_string_equal(string(profile, "meta/collector"), "in-process");
    return profile;
}

json_t *stop(Child *recorder)
{
    CHECK(is_running(recorder), "the recorder ended early, with status %d", finish(recorder));
    kill(recorder->pid, SIGINT);
    return collect(recorder);
}

json_t *record_run(const char *format, ...)
{
    return collect(spawn_recorder(NULL, "run %s", FORMATTED(format)));
}

static json_t *record_rest_in_process(Child *puppet, const char *options)
{
    g_autoptr(GString) groups = g_string_new(options);
    const gboolean trace = cb_text_replace(groups, "--trace", "") > 0;
    cb_text_replace(groups, "--group-by ", ",");
    const char *config = text_of("%s(output=out.cali,group_by=\"path%s\")",
                                 trace ? "event-trace" : "runtime-profile", groups->str);
    write_file("late.config", config, strlen(config));
    resume(puppet);
    expect_exit(puppet, 0);
    return report("out.cali");
}

json_t *record_rest(Child *puppet, const char *options)
{
    if (in_process())
        return record_rest_in_process(puppet, options);
    Child *recorder = attach("-p %d %s", puppet->pid, options);
    resume(puppet);
    expect_exit(puppet, 0);
    return collect(recorder);
}

/* ---- Reading ---- */

static void release_json(void *json)
{
    json_decref(json);
    last_report = NULL;
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    CHECK(json, "not JSON (%s): %.2000s", error.text, text);
    last_report = text;
    return keep(json, release_json);
}

json_t *report(const char *format, ...)
{
    return parse_json(output_of("cali-bpf report --format json %s", FORMATTED(format)));
}

void show_last_report(void)
{
    if (last_report)
        fprintf(stderr, "%.5000s\n", last_report);
}

json_t *member(json_t *object, const char *keys)
{
    g_auto(GStrv) parts = g_strsplit(keys, "/", -1);
    for (char **part = parts; *part; part++)
        object = json_is_array(object) ? json_array_get(object, g_ascii_strtoull(*part, NULL, 10))
                                       : json_object_get(object, *part);
    CHECK(object, "there is no \"%s\"", keys);
    return object;
}

int64_t number(json_t *object, const char *keys)
{
    const json_t *value = member(object, keys);
    CHECK(json_is_integer(value), "\"%s\" is not an integer", keys);
    return json_integer_value(value);
}

const char *string(json_t *object, const char *keys)
{
    const char *value = json_string_value(member(object, keys));
    CHECK(value, "\"%s\" is not a string", keys);
    return value;
}

static const char *joined(const json_t *strings, const char *between)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(strings); i++)
        g_string_append_printf(text, "%s%s", i ? between : "",
                               json_string_value(json_array_get(strings, i)));
    return keep(g_string_free(text, FALSE), g_free);
}

static json_t *row_at(json_t *profile, size_t index)
{
    return json_array_get(member(profile, "regions"), index);
}

static gboolean has_path(json_t *row, const char *path)
{
    return strcmp(joined(member(row, "path"), "/"), path) == 0;
}

json_t *rows_with(json_t *profile, const char *key, int64_t value)
{
    json_t *rows = json_array(), *row;
    for (size_t i = 0; (row = row_at(profile, i)); i++)
        if (json_integer_value(json_object_get(row, key)) == value)
            json_array_append(rows, row);
    return keep(json_pack("{sosO}", "regions", rows, "health", member(profile, "health")),
                release_json);
}

json_t *region(json_t *profile, const char *path)
{
    json_t *row;
    for (size_t i = 0; (row = row_at(profile, i)); i++)
        if (has_path(row, path))
            return row;
    fail_test("there is no region %.200s", path);
}

json_t *row_of_kind(json_t *profile, const char *kind)
{
    json_t *row;
    for (size_t i = 0; (row = row_at(profile, i)); i++)
        if (strcmp(string(row, "kind"), kind) == 0)
            return row;
    fail_test("there is no row of kind %s", kind);
}

const char *name_of(json_t *row)
{
    const json_t *path = member(row, "path");
    return json_string_value(json_array_get(path, json_array_size(path) - 1));
}

int64_t n_regions(json_t *profile)
{
    return (int64_t)json_array_size(member(profile, "regions"));
}

int64_t visits(json_t *profile, const char *path)
{
    int64_t count = 0;
    json_t *row;
    for (size_t i = 0; (row = row_at(profile, i)); i++)
        count += has_path(row, path) ? number(row, "count") : 0;
    return count;
}

int64_t loss(json_t *profile, const char *cause)
{
    return json_integer_value(json_object_get(member(profile, "health/losses"), cause));
}

const char *remarks(json_t *profile)
{
    return joined(member(profile, "health/remarks"), "\n");
}

/* ---- Judging ---- */

void expect_visits(json_t *profile, const char *path, int64_t count)
{
    expect_between(text_of("the count of %.200s", path), visits(profile, path), count, count);
}

void expect_work(json_t *profile, const char *parent, int64_t count)
{
    expect_visits(profile, text_of("%swork", parent), count);
    expect_visits(profile, text_of("%swork/left", parent), count);
    expect_visits(profile, text_of("%swork/right", parent), count);
}

void expect_healthy(json_t *profile)
{
    EXPECT(json_is_false(member(profile, "health/checkpoint")));
    EXPECT(json_is_false(member(profile, "health/truncated")));
    EXPECT_EQUAL(number(profile, "health/lost_marks"), 0);
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 0);
    EXPECT_EQUAL(loss(profile, "name_text"), 0);
}

void expect_only_work(json_t *profile, int64_t count)
{
    expect_work(profile, "", count);
    EXPECT_EQUAL(n_regions(profile), 3);
    EXPECT_EQUAL(number(region(profile, "work"), "open"), 0);
    expect_healthy(profile);
}

void expect_accounted_for(json_t *profile, int64_t marks)
{
    EXPECT_EQUAL(number(profile, "health/marks") + loss(profile, "before_attach"), marks);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), loss(profile, "before_attach"));
    if (loss(profile, "before_attach") > 0)
        expect_match(remarks(profile), "before the profiler reached");
}

json_t *await_checkpoint(const char *path, int64_t count)
{
    json_t *profile = NULL;
    POLL_UNTIL(access("out.cali", F_OK) == 0 &&
               visits(profile = report("out.cali"), path) >= count);
    return profile;
}
