#include "tools/session/output/trace_file.h"

#include "loader/base/error.h"
#include "tools/cali/embedded.h"
#include "tools/cali/schema.h"
#include "tools/cali/summary.h"
#include "tools/cali/writer.h"
#include "tools/recipes/globals.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define NAME_ATTRIBUTE 8
#define PROPERTIES_ATTRIBUTE 10

static void append_id(GString *out, const char *prefix, uint64_t id)
{
    g_string_append(out, prefix);
    cb_value_append(out, CB_TYPE_UINT, (CbValue){.u = id});
}

uint64_t cb_trace_file_node(CbTraceFile *file, uint64_t parent, uint64_t attribute, CbType type,
                            CbValue value)
{
    /* The value is never last, where Caliper's readers would lose its trailing white space. */
    append_id(file->out, "__rec=node,id=", file->next_id);
    if (parent != CB_NO_NODE)
        append_id(file->out, ",attr=", attribute);
    g_string_append(file->out, ",data=");
    cb_writer_append_value(file->out, type, value);
    if (parent != CB_NO_NODE)
        append_id(file->out, ",parent=", parent);
    else
        append_id(file->out, ",attr=", attribute);
    g_string_append_c(file->out, '\n');
    return file->next_id++;
}

uint64_t cb_trace_file_attribute(CbTraceFile *file, const char *name, uint64_t metadata,
                                 uint32_t properties)
{
    uint64_t parent = cb_trace_file_node(file, metadata, PROPERTIES_ATTRIBUTE, CB_TYPE_INT,
                                         (CbValue){.i = properties});
    return cb_trace_file_node(file, parent, NAME_ATTRIBUTE, CB_TYPE_STRING, (CbValue){.s = name});
}

static void write_globals(CbTraceFile *file, const CbStore *store, const CbNode *const *refs,
                          size_t n_refs)
{
    CbWriter *writer = cb_writer_new_text(file->out, file->next_id - CB_N_BUILTIN_NODES);
    cb_writer_add(writer, &(CbRecord){.kind = CB_RECORD_GLOBALS, .n_refs = n_refs, .refs = refs});
    cb_writer_finish(writer, NULL);
    file->next_id += cb_store_n_nodes(store) - CB_N_BUILTIN_NODES;
}

gboolean cb_trace_file_open(CbTraceFile *file, CbOutput *output, GError **error)
{
    *file = (CbTraceFile){
        .out = g_string_new(NULL),
        .names = cb_names_new(),
        .output = output,
        .fd = cb_output_stream(output, error),
        .next_id = CB_N_BUILTIN_NODES,
        .number = g_random_int(),
    };
    if (file->fd < 0)
        return FALSE;
    const char *stamp = cb_output_stamp(output);
    file->next_id += stamp ? cb_writer_append_stamp(file->out, stamp) : 0;

    g_autoptr(CbStore) store = cb_store_new();
    const CbNode *chain = NULL;
    cb_summary_add(store, &chain, CB_GLOBAL_FORMAT, CB_TYPE_UINT,
                   (CbValue){.u = CB_FORMAT_VERSION});
    cb_summary_add(store, &chain, CB_GLOBAL_TRACE, CB_TYPE_UINT, (CbValue){.u = file->number});
    write_globals(file, store, &chain, 1);

    uint64_t padding =
        cb_trace_file_attribute(file, "cali-bpf.padding", CB_TYPE_STRING, CB_PROPERTIES_HIDDEN);
    g_autofree char *filler = g_strdup_printf(
        "__rec=node,id=%" PRIu64 ",attr=%" PRIu64 ",data=", file->next_id++, padding);
    file->appender =
        cb_appender_new(file->fd, g_str_has_suffix(cb_output_path(output), ".gz"), filler);
    cb_trace_file_send(file);
    return TRUE;
}

void cb_trace_file_clear(CbTraceFile *file)
{
    if (file->appender)
        cb_appender_close(file->appender);
    cb_names_free(file->names);
    g_string_free(file->out, TRUE);
}

void cb_trace_file_send(CbTraceFile *file)
{
    if (file->out->len > 0 && file->take)
        file->take(file->out, file->take_data);
    else if (file->out->len > 0)
        file->out = cb_appender_swap(file->appender, file->out);
    g_string_truncate(file->out, 0);
}

void cb_trace_file_describe(CbTraceFile *file, const CbProfile *profile)
{
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    g_autoptr(CbStore) store = cb_store_new();
    const CbNode *chain = NULL;
    for (guint i = 0; i < all->len; i++) {
        const CbMeta *meta = all->pdata[i];
        if (strcmp(meta->key, "duration_ns") != 0) /* not known yet */
            cb_summary_add_meta(store, &chain, meta);
    }
    if (chain)
        write_globals(file, store, &chain, 1);
}

static gboolean check(const CbTraceFile *file, int failure, GError **error)
{
    return failure == 0 ||
           cb_fail(error,
                   "cannot write %s: %s; the events before that are kept; make room, leave busy "
                   "regions out, or choose another file",
                   cb_output_path(file->output), g_strerror(failure));
}

gboolean cb_trace_file_flush(CbTraceFile *file, GError **error)
{
    cb_trace_file_send(file);
    return check(file, cb_appender_failure(file->appender), error);
}

static void embed(CbTraceFile *file, const CbProfile *profile)
{
    g_autoptr(CbStore) store = cb_store_new();
    CbWriter *writer = cb_writer_new_text(file->out, file->next_id - CB_N_BUILTIN_NODES);
    cb_writer_add_node(writer,
                       cb_embed_profile(store, CB_EMBEDDED_IN_TRACE, file->number, profile));
    cb_writer_finish(writer, NULL);
    file->next_id += cb_store_n_nodes(store) - CB_N_BUILTIN_NODES;
}

/* A query words a trace's warnings itself, from its losses and from whether it is complete. */
static void keep_globals(const CbRecord *record, void *refs)
{
    for (size_t i = 0; i < record->n_refs; i++) {
        const char *name = record->refs[i]->attribute->name;
        if (!g_str_equal(name, CB_GLOBAL_COMPLETE) && !g_str_equal(name, CB_GLOBAL_NOTE))
            g_ptr_array_add(refs, (gpointer)record->refs[i]);
    }
}

static GPtrArray *list_globals(CbStore *store, const CbProfile *profile, const CbChannelSpec *spec)
{
    GPtrArray *refs = g_ptr_array_new();
    cb_snapshots_globals(profile, spec, store, keep_globals, refs);
    const GPtrArray *notes = cb_profile_contents(profile)->notes;
    for (guint i = 0; i < notes->len; i++) {
        const CbNode *note = NULL;
        cb_summary_add(store, &note, CB_GLOBAL_NOTE, CB_TYPE_STRING,
                       (CbValue){.s = notes->pdata[i]});
        g_ptr_array_add(refs, (gpointer)note);
    }
    return refs;
}

gboolean cb_trace_file_finish(CbTraceFile *file, const CbProfile *profile,
                              const CbChannelSpec *spec, GError **error)
{
    if (file->take)
        return cb_trace_file_flush(file, error);
    embed(file, profile);
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(GPtrArray) refs =
        spec ? list_globals(store, profile, spec) : cb_summary_make(store, file->names, profile);
    const CbNode *chain = NULL;
    cb_summary_add(store, &chain, CB_GLOBAL_TRACE, CB_TYPE_UINT, (CbValue){.u = file->number});
    cb_summary_add(store, &chain, CB_GLOBAL_COMPLETE, CB_TYPE_BOOL,
                   (CbValue){.u = cb_profile_contents(profile)->health.complete != FALSE});
    g_ptr_array_add(refs, (gpointer)chain);
    write_globals(file, store, (const CbNode *const *)refs->pdata, refs->len);
    cb_trace_file_send(file);

    int failure = cb_appender_finish(file->appender);
    /* Some file systems tell of a full disk only now. */
    if (!failure && fdatasync(file->fd) != 0)
        failure = errno;
    return check(file, failure, error);
}
