#include "tests/bench/recording.h"
#include "tests/bench/workload.h"

#include <signal.h>
#include <unistd.h>

#define RECORDING "bench.cali"

Child recording_start(const Child *workload, const char *options)
{
    const Child profiler = child_start("'" CALI_BPF_COMMAND "' attach -p %d -o " RECORDING " %s",
                                       workload->pid, options);
    child_await(&profiler, "cali-bpf: recording");
    return profiler;
}

void recording_stop(const Child *profiler)
{
    g_free(child_finish(profiler, SIGINT));
}

static const char *name_of(const json_t *region)
{
    const json_t *path = json_object_get(region, "path");
    return json_string_value(json_array_get(path, json_array_size(path) - 1));
}

static long integer(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        die("the report lacks '%s'", key);
    return (long)json_integer_value(value);
}

json_t *recording_check(const Load *load, size_t hot_paths)
{
    const Child reporter = child_start("'" CALI_BPF_COMMAND "' report --format json " RECORDING);
    g_autofree char *text = child_finish(&reporter, 0);
    unlink(RECORDING);
    json_auto_t *report = json_loads(text, 0, NULL);
    json_t *regions = json_object_get(report, "regions");
    if (json_array_size(regions) != hot_paths + 1)
        die("%zu paths were recorded, not %zu:\n%.3000s", json_array_size(regions), hot_paths + 1,
            text);
    if (integer(json_object_get(report, "health"), "lost_marks"))
        die("marks were lost:\n%.3000s", text);

    for (size_t i = 0; i <= hot_paths; i++) {
        const json_t *region = json_array_get(regions, i);
        const long wanted = g_strcmp0(name_of(region), ROUND) == 0
                                ? (long)load->rounds * load->threads
                                : visits_of(load);
        if (integer(region, "count") != wanted)
            die("%ld visits to '%s' were recorded, not %ld", integer(region, "count"),
                name_of(region), wanted);
    }
    return json_incref(regions);
}

static long query_count(const char *selection)
{
    const Child query = child_start(
        "'" CALI_BPF_COMMAND "' query -q 'SELECT %s GROUP BY process.id FORMAT json' " RECORDING,
        selection);
    g_autofree char *text = child_finish(&query, 0);
    json_auto_t *rows = json_loads(text, 0, NULL);
    return integer(json_array_get(rows, 0), "count");
}

long recording_count_traced(void)
{
    return query_count("count()");
}

long recording_count_samples(void)
{
    const long count = query_count("sum(sample.count) AS count WHERE sample.count");
    unlink(RECORDING);
    return count;
}

double self_ns_a_visit(const json_t *regions, const char *name)
{
    for (size_t i = 0; i < json_array_size(regions); i++) {
        const json_t *region = json_array_get(regions, i);
        if (g_strcmp0(name_of(region), name) == 0)
            return (double)integer(region, "self_ns") / (double)integer(region, "count");
    }
    die("'%s' was not recorded", name);
}
