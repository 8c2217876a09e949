/*
 * pprof's gzipped protocol buffer. Messages that follow one another are read as one, so each
 * string, location and sample is written as a profile of its own, when it is first needed.
 */
#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/export/export.h"

#include "loader/base/memory.h"
#include "pprof.pb-c.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

typedef struct {
    ProtobufCBuffer buffer;
    gzFile file;
    gboolean has_samples;
    guint count; /* the measure that is written first */
    /* From their text, or their parts' bytes, to their numbers. */
    GHashTable *strings, *mappings, *functions, *locations;
} Pprof;

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    gzfwrite(bytes, 1, size, ((Pprof *)buffer)->file);
}

#define PUT_ONE(writer, field, item)                                                               \
    do {                                                                                           \
        Pprof__Profile one = PPROF__PROFILE__INIT;                                                 \
        one.n_##field = 1;                                                                         \
        one.field = (__typeof__(one.field[0])[]){item};                                            \
        pprof__profile__pack_to_buffer(&one, &(writer)->buffer);                                   \
    } while (0)

static GHashTable *new_numbers(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* Numbers the keys from 1. TRUE if this one is new. */
static gboolean find_number(GHashTable *numbers, const void *key, size_t size, uint64_t *number)
{
    g_autoptr(GBytes) bytes = g_bytes_new(key, size);
    *number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, bytes));
    if (*number)
        return FALSE;
    *number = g_hash_table_size(numbers) + 1;
    return g_hash_table_insert(numbers, g_steal_pointer(&bytes), GUINT_TO_POINTER(*number));
}

static int64_t put_string(Pprof *writer, const char *text)
{
    uint64_t number = 0;
    text = text ? text : "";
    if (find_number(writer->strings, text, strlen(text), &number))
        PUT_ONE(writer, strings, (char *)text);
    return (int64_t)number - 1;
}

/* It says that everything is resolved, so that pprof does not go looking in the file. */
static uint64_t put_mapping(Pprof *writer, const char *module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.file = put_string(writer, module);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined = TRUE;
    if (find_number(writer->mappings, &mapping.file, sizeof mapping.file, &mapping.id))
        PUT_ONE(writer, mappings, &mapping);
    return mapping.id;
}

/* pprof merges by name, and a region is often named after a function. There is no system name:
 * given the same one twice, pprof would cut all that is in () or <> out of it. */
static uint64_t put_function(Pprof *writer, const CbTreeNode *call)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    const void *const key[] = {call->flat, cb_call_site(call)->file};
    if (find_number(writer->functions, key, sizeof key, &function.id)) {
        const gboolean bracket = writer->has_samples && cb_call_is_region(call);
        g_autofree char *name = g_strdup_printf(bracket ? "[%s]" : "%s", cb_call_name(call));
        function.name = put_string(writer, name);
        function.file = put_string(writer, cb_call_site(call)->file);
        PUT_ONE(writer, functions, &function);
    }
    return function.id;
}

/* The frame that `call` is, or is inlined into. */
static const CbTreeNode *real_frame(const CbTreeNode *call)
{
    while (cb_call_site(call)->inlined && call->parent->level == CB_LEVEL_FRAME)
        call = call->parent;
    return call;
}

static uint64_t put_location(Pprof *writer, const CbTreeNode *call)
{
    g_autoptr(GArray) key = g_array_new(FALSE, FALSE, sizeof(uint64_t[2]));
    for (const CbTreeNode *at = call, *end = real_frame(call)->parent; at != end; at = at->parent)
        g_array_append_vals(key, (uint64_t[]){put_function(writer, at), cb_call_site(at)->line}, 1);
    Pprof__Location location = PPROF__LOCATION__INIT;
    if (!find_number(writer->locations, key->data, key->len * sizeof(uint64_t[2]), &location.id))
        return location.id;

    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < key->len; i++) {
        const uint64_t *parts = (const uint64_t *)key->data + (size_t)2 * i;
        Pprof__Line line = PPROF__LINE__INIT;
        line.function = parts[0];
        line.line = (int64_t)parts[1];
        g_ptr_array_add(lines, cb_memdup(&line, sizeof line));
    }
    location.mapping =
        put_mapping(writer, cb_call_module(call) ? cb_call_module(call) : "[regions]");
    location.n_lines = lines->len;
    location.lines = (Pprof__Line **)lines->pdata;
    PUT_ONE(writer, locations, &location);
    return location.id;
}

/* By convention the first value counts what the others are sums of, and pprof -mean divides by it.
 */
static guint find_count(const GArray *measures)
{
    const gboolean is_sampled = g_array_index(measures, CbMeasure, 0).event != NULL;
    for (guint m = 0; m < measures->len; m++) {
        const CbMeasure *measure = &g_array_index(measures, CbMeasure, m);
        if (is_sampled ? measure->counts_samples : g_str_equal(measure->name, "calls"))
            return m;
    }
    return 0;
}

static guint measure_at(const Pprof *writer, guint position)
{
    return position == 0 ? writer->count : position - (position <= writer->count);
}

static void put_samples(Pprof *writer, const CbCallTree *calls)
{
    g_autofree uint64_t *locations = g_new0(uint64_t, calls->tree->nodes->len);
    g_autofree int64_t *values = g_new(int64_t, calls->measures->len);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 1; i < calls->tree->nodes->len; i++) {
        const CbTreeNode *leaf = cb_tree_node(calls->tree, i);
        gboolean has_cost = FALSE;
        for (guint m = 0; m < calls->measures->len; m++) {
            values[m] = (int64_t)MIN(leaf->costs[measure_at(writer, m)].self, INT64_MAX);
            has_cost |= values[m] > 0;
        }
        if (!has_cost)
            continue;
        g_array_set_size(stack, 0);
        for (const CbTreeNode *call = leaf; call->parent; call = real_frame(call)->parent) {
            if (!locations[call->index])
                locations[call->index] = put_location(writer, call);
            g_array_append_val(stack, locations[call->index]);
        }
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        sample.n_locations = stack->len;
        sample.locations = (uint64_t *)stack->data;
        sample.n_values = calls->measures->len;
        sample.values = values;
        PUT_ONE(writer, samples, &sample);
    }
}

static void put_header(Pprof *writer, const CbCallTree *calls, const char *command)
{
    Pprof__Profile header = PPROF__PROFILE__INIT;
    put_string(writer, "");
    for (guint position = 0; position < calls->measures->len; position++) {
        const guint m = measure_at(writer, position);
        const CbMeasure *measure = &g_array_index(calls->measures, CbMeasure, m);
        g_autofree char *name = cb_text_for_terminal(measure->name);
        Pprof__Measure type = PPROF__MEASURE__INIT;
        type.name = put_string(writer, name);
        type.unit = put_string(writer, measure->unit == CB_UNIT_NS      ? "nanoseconds"
                                       : measure->unit == CB_UNIT_BYTES ? "bytes"
                                                                        : "count");
        PUT_ONE(writer, measures, &type);
        header.default_measure = m == 0 ? type.name : header.default_measure;
    }

    const int64_t start_s = cb_profile_time_s(calls->view->report->summary, "start");
    if (cb_report_meta(calls->view->report, "start") &&
        __builtin_mul_overflow(start_s, 1000000000, &header.start_ns))
        header.start_ns = 0;
    const CbMeta *duration = cb_report_meta(calls->view->report, "duration_ns");
    header.duration_ns = duration ? (int64_t)duration->number : 0;
    pprof__profile__pack_to_buffer(&header, &writer->buffer);

    if (command)
        PUT_ONE(writer, comments, put_string(writer, command));
}

/* The first mapping is the program's, and pprof names the profile after it. */
static void put_program(Pprof *writer, const CbCallTree *calls)
{
    const char *name = cb_tree_node(calls->view->report->tree, 1)->section->identity.program;
    g_autofree char *program = cb_text_for_terminal(name ? name : "[regions]");
    const char *file = program;
    for (guint i = 0; i < calls->names->nodes->len && file == program; i++) {
        const char *module = cb_call_module(cb_tree_node(calls->names, i));
        const char *slash = module ? strrchr(module, '/') : NULL;
        file = slash && g_str_equal(slash + 1, program) ? module : program;
    }
    put_mapping(writer, file);
}

gboolean cb_export_pprof(const CbExport *job, FILE *out, GError **error)
{
    g_auto(CbExportInput) input = {0};
    if (!cb_export_read(job, CB_CALLS_BY_LINE, &input, error))
        return FALSE;
    const CbCallTree *calls = input.calls;
    g_autoptr(GHashTable) strings = new_numbers();
    g_autoptr(GHashTable) mappings = new_numbers();
    g_autoptr(GHashTable) functions = new_numbers();
    g_autoptr(GHashTable) locations = new_numbers();
    Pprof writer = {{append},
                    gzdopen(dup(fileno(out)), "wb"),
                    calls->view->report->samples->len > 0,
                    find_count(calls->measures),
                    strings,
                    mappings,
                    functions,
                    locations};
    if (writer.file) {
        put_header(&writer, calls, input.command);
        put_program(&writer, calls);
        put_samples(&writer, calls);
    }
    return gzclose(writer.file) == Z_OK ||
           cb_fail(error, "cannot write the export: %s", g_strerror(errno));
}
