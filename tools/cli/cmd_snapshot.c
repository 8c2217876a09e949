/* cali-bpf snapshot */
#include "loader/attach/inspect.h"
#include "loader/base/text.h"
#include "loader/model/profile.h"
#include "tools/analysis/attributes.h"
#include "tools/cli/cli.h"
#include "tools/report/cells.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#define MAX_INDENT 32

static const CbUsage usage = {
    .summary =
        "Show where every thread of a process is right now: its open regions, loop\n"
        "iterations and attributes. The process may be hung, and need never have been recorded.",
    .example = "cali-bpf snapshot -p 4242",
};

static gboolean is_iteration(const CbOpenRegion *region)
{
    return region->name && region->name->kind == CALI_ABI_ITERATION;
}

/* An iteration is shown on its loop; a worker's iteration of another thread's loop as that loop. */
static json_t *loop_for(json_t *regions, json_t *name)
{
    for (size_t i = json_array_size(regions); i-- > 0;) {
        json_t *region = json_array_get(regions, i);
        if (json_equal(json_object_get(region, "name"), name) &&
            g_str_equal(json_string_value(json_object_get(region, "kind")), "loop"))
            return region;
    }
    return NULL;
}

static json_t *json_value(const CbSetValue *set)
{
    const CbType type = set->attribute->type;
    return type == CB_TYPE_STRING ? cb_json_text(cb_name_label(set->text))
                                  : cb_json_value(type, (CbValue){.u = set->bits});
}

/* An inner value takes the place of an outer one. */
static void set_attribute(json_t *attributes, const CbName *attribute, json_t *value)
{
    g_autofree char *name = cb_name_attribute(attribute);
    g_autofree char *key = cb_text_for_json(name);
    json_object_set_new(attributes, key, value);
}

static json_t *describe_thread(const CbThreadStack *stack)
{
    json_t *regions = json_array(), *attributes = json_object();
    for (guint i = 0; i < stack->regions->len; i++) {
        const CbOpenRegion *open = &g_array_index(stack->regions, CbOpenRegion, i);
        json_t *name = cb_json_text(cb_name_label(open->name));
        json_t *region = is_iteration(open) ? loop_for(regions, name) : NULL;
        if (!region) {
            region =
                json_pack("{sOss}", "name", name, "kind", cb_kind_name(cb_name_kind(open->name)));
            json_array_append_new(regions, region);
        }
        if (is_iteration(open)) {
            json_object_set_new(region, "iteration", json_integer(open->iteration));
            set_attribute(attributes, open->name, json_integer(open->iteration));
        }
        if (open->attribute)
            set_attribute(attributes, open->attribute, json_incref(name));
        json_decref(name);
    }
    for (guint i = 0; i < stack->values->len; i++) {
        const CbSetValue *set = &g_array_index(stack->values, CbSetValue, i);
        set_attribute(attributes, set->attribute, json_value(set));
    }
    return json_pack("{sisoss#sbsoso}", "tid", stack->tid, "name", cb_json_text(stack->name),
                     "state", &stack->state, 1, "steady", stack->steady, "regions", regions,
                     "attributes", attributes);
}

static char *shown(const json_t *object, const char *key)
{
    return cb_text_for_terminal(json_string_value(json_object_get(object, key)));
}

static const char *state_in_words(char state)
{
    return state == 'R'                   ? "running"
           : state == 'S'                 ? "sleeping"
           : state == 'D'                 ? "waiting in the kernel"
           : state == 'T' || state == 't' ? "stopped"
                                          : "idle";
}

static void print_thread(const json_t *thread)
{
    g_autofree char *name = shown(thread, "name");
    printf("\nThread %" JSON_INTEGER_FORMAT " (%s), %s%s\n",
           json_integer_value(json_object_get(thread, "tid")), name,
           state_in_words(json_string_value(json_object_get(thread, "state"))[0]),
           json_is_true(json_object_get(thread, "steady"))
               ? ""
               : "; its innermost regions changed while they were read");
    const json_t *regions = json_object_get(thread, "regions");
    if (json_array_size(regions) == 0)
        puts("  (in no region)");
    for (size_t i = 0; i < json_array_size(regions); i++) {
        const json_t *region = json_array_get(regions, i);
        const json_t *iteration = json_object_get(region, "iteration");
        g_autofree char *label = shown(region, "name");
        printf("%*s%s", 2 * (int)MIN(i + 1, MAX_INDENT), "", label);
        if (iteration)
            printf("  [iteration %" JSON_INTEGER_FORMAT "]", json_integer_value(iteration));
        putchar('\n');
    }
    const char *key;
    const json_t *value;
    json_object_foreach(json_object_get(thread, "attributes"), key, value)
    {
        g_autofree char *number = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        g_autofree char *line = g_strconcat(
            key, " = ", json_is_string(value) ? json_string_value(value) : number, NULL);
        g_autofree char *safe = cb_text_for_terminal(line);
        if (!g_str_has_prefix(key, "iteration#"))
            printf("  with %s\n", safe);
    }
}

static json_t *describe(const CbTarget *target, const GArray *stacks)
{
    g_autofree char *command = cb_proc_command(target->tid);
    json_t *threads = json_array();
    for (guint i = 0; i < stacks->len; i++)
        json_array_append_new(threads, describe_thread(&g_array_index(stacks, CbThreadStack, i)));
    return json_pack("{sisoso}", "pid", target->pid, "command",
                     cb_json_text(command ? command : ""), "threads", threads);
}

int cb_cmd_snapshot(int argc, char **argv, GError **error)
{
    g_auto(GStrv) value = NULL;
    g_autofree char *format = NULL;
    const GOptionEntry options[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &value, "The process to look at", "PID"},
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json", "FORMAT"},
        {0},
    };
    static const char *const formats[] = {"text", "json", NULL};
    guint as_json = 0;
    if (!cb_parse_options(&usage, options, &argc, &argv, error) ||
        !CB_PARSE_CHOICE("--format", format, formats, &as_json, error))
        return 2;
    if (!value)
        return cb_fail_usage(error, "snapshot needs -p PID");
    pid_t pid;
    g_autoptr(CbTarget) target =
        cb_parse_pid(value, &pid, error) ? cb_target_open_named(pid, error) : NULL;
    g_autoptr(GArray) stacks = target ? cb_inspect_stacks(target, error) : NULL;
    if (!stacks)
        return 1;

    json_auto_t *snapshot = describe(target, stacks);
    if (as_json) {
        json_dumpf(snapshot, stdout, JSON_INDENT(2));
        putchar('\n');
        return 0;
    }
    g_autofree char *command = shown(snapshot, "command");
    printf("Process %d: %s\n", target->pid, command);
    const json_t *threads = json_object_get(snapshot, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++)
        print_thread(json_array_get(threads, i));
    return 0;
}
