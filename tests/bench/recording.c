#include "tests/bench/recording.h"

#include "tests/bench/programs/workload.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

Child recording_start(GPid pid, const char *file, const char *options)
{
    const Child profiler =
        child_start("'" CALI_BPF_COMMAND "' attach -p %d -o %s %s", pid, file, options);
    child_await(&profiler, "cali-bpf: recording");
    return profiler;
}

void recording_stop(const Child *profiler)
{
    g_free(child_finish(profiler, SIGINT));
}

static long integer(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        die("the report lacks '%s'", key);
    return (long)json_integer_value(value);
}

/* Remarks may follow, from the command's standard error. */
static json_t *parse(const char *output)
{
    return json_loads(output, JSON_DISABLE_EOF_CHECK, NULL);
}

json_t *recording_regions(const char *file)
{
    const Child reporter = child_start("'" CALI_BPF_COMMAND "' report --format json %s", file);
    g_autofree char *text = child_finish(&reporter, 0);
    json_auto_t *report = parse(text);
    if (!report || integer(json_object_get(report, "health"), "lost_marks"))
        die("the recording is not whole:\n%.3000s", text);
    return json_incref(json_object_get(report, "regions"));
}

/* Level 0 is the region's own name, and 1 its parent's. */
static const char *name_of(const json_t *region, size_t level)
{
    const json_t *path = json_object_get(region, "path");
    const char *name = json_string_value(json_array_get(path, json_array_size(path) - 1 - level));
    return name ? name : "";
}

void recording_tally(const char *file, Tally *tally)
{
    const Load *load = &tally->load;
    const long visits =
        load->iterations * load->threads * (load->shape->has_laps ? 1 : tally->turns);
    json_auto_t *regions = recording_regions(file);
    for (size_t i = 0; i < json_array_size(regions); i++) {
        const json_t *region = json_array_get(regions, i);
        const char *name = name_of(region, 0), *parent = name_of(region, 1);
        const long count = integer(region, "count");
        if (strcmp(name, ROUND) != 0 && !g_str_has_prefix(name, LAP) && count != visits)
            die("%ld visits to '%s' in '%s' were recorded, not %ld", count, name, parent, visits);
        tally_add(tally, name, count, (double)integer(region, "self_ns"));
        if (g_str_has_prefix(parent, LAP))
            tally_add_lap(tally, strtol(parent + strlen(LAP), NULL, 10),
                          (double)integer(region, "inclusive_ns"));
    }
}

long recording_count(const char *file, const char *selection)
{
    const Child query = child_start("'" CALI_BPF_COMMAND
                                    "' query -q 'SELECT %s GROUP BY process.id FORMAT json' %s",
                                    selection, file);
    g_autofree char *text = child_finish(&query, 0);
    json_auto_t *rows = parse(text);
    return integer(json_array_get(rows, 0), "count");
}
