#include "tools/cali/writer.h"

#include "loader/base/error.h"
#include "tools/cali/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#define FLUSH_BYTES (1 << 16)

struct CbWriter {
    gzFile file;
    char *name;
    int failure; /* an errno value */
    GString *out;
    gboolean is_text; /* `out` is the caller's, and all there is */
    uint64_t id_offset;
    GArray *written;   /* by node index */
    GPtrArray *needed; /* nodes that wait for their parent or attribute to be written */
};

CbWriter *cb_writer_new(int fd, const char *name, gboolean gzip)
{
    CbWriter *writer = g_new0(CbWriter, 1);
    writer->name = g_strdup(name);
    writer->out = g_string_sized_new(FLUSH_BYTES);
    writer->written = g_array_new(FALSE, TRUE, 1);
    writer->needed = g_ptr_array_new();
    /* The fastest level, since a recording is written anew at every checkpoint. */
    writer->file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), gzip ? "wb1" : "wbT");
    if (!writer->file)
        writer->failure = errno;
    return writer;
}

CbWriter *cb_writer_new_text(GString *text, uint64_t id_offset)
{
    CbWriter *writer = g_new0(CbWriter, 1);
    writer->out = text;
    writer->is_text = TRUE;
    writer->id_offset = id_offset;
    writer->written = g_array_new(FALSE, TRUE, 1);
    writer->needed = g_ptr_array_new();
    return writer;
}

uint64_t cb_writer_append_stamp(GString *out, const char *stamp)
{
    const int id = CB_N_BUILTIN_NODES;
    g_string_append_printf(out,
                           "__rec=node,id=%d,attr=10,data=%d,parent=%d\n"
                           "__rec=node,id=%d,attr=8,data=cali-bpf.stamp,parent=%d\n"
                           "__rec=node,id=%d,attr=%d,data=%s\n",
                           id, CB_PROPERTIES_HIDDEN, CB_TYPE_STRING, id + 1, id, id + 2, id + 1,
                           stamp);
    return CB_STAMP_IDS;
}

void cb_writer_stamp(CbWriter *writer, const char *stamp)
{
    writer->id_offset = cb_writer_append_stamp(writer->out, stamp);
}

static void put(CbWriter *writer, const GString *text)
{
    if (!writer->failure && text->len > 0 && gzfwrite(text->str, text->len, 1, writer->file) != 1)
        writer->failure = errno ? errno : EIO;
}

static void flush(CbWriter *writer)
{
    if (writer->is_text)
        return;
    put(writer, writer->out);
    g_string_truncate(writer->out, 0);
}

void cb_writer_add_text(CbWriter *writer, const GString *text)
{
    flush(writer);
    put(writer, text);
}

/*
 * Caliper's Python reader ends a line at a CR and fails on bytes that are not UTF-8, so those are
 * written as \\\xHH. Caliper's readers make the text \xHH of that, and ours the byte.
 */
static void append_text(GString *out, const char *text)
{
    const char *valid_end = text;
    for (; *text; text++) {
        if (text >= valid_end)
            g_utf8_validate(text, -1, &valid_end);
        if (text == valid_end || *text == '\r') {
            g_string_append_printf(out, "\\\\\\x%02x", (guchar)*text);
            continue;
        }
        if (*text == '\n' || *text == '\\' || *text == ',' || *text == '=')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text == '\n' ? 'n' : *text);
    }
}

void cb_writer_append_value(GString *out, CbType type, CbValue value)
{
    if (cb_type_is_text(type))
        append_text(out, value.s);
    else
        cb_value_append(out, type, value);
}

static void append_id(const CbWriter *writer, const char *prefix, const CbNode *node)
{
    uint64_t id = node->index + (node->index < CB_N_BUILTIN_NODES ? 0 : writer->id_offset);
    g_string_append(writer->out, prefix);
    cb_value_append(writer->out, CB_TYPE_UINT, (CbValue){.u = id});
}

/* Caliper's readers lose white space and an empty value at the end of a line. */
static gboolean can_end_line(CbType type, CbValue value)
{
    return !cb_type_is_text(type) || (*value.s && g_ascii_isgraph(value.s[strlen(value.s) - 1]));
}

static void append_node(const CbWriter *writer, const CbNode *node)
{
    GString *out = writer->out;
    gboolean data_first = !node->parent && !can_end_line(node->attribute->type, node->value);
    append_id(writer, "__rec=node,id=", node);
    if (!data_first)
        append_id(writer, ",attr=", node->attribute->node);
    g_string_append(out, ",data=");
    cb_writer_append_value(out, node->attribute->type, node->value);
    if (data_first)
        append_id(writer, ",attr=", node->attribute->node);
    if (node->parent)
        append_id(writer, ",parent=", node->parent);
    g_string_append_c(out, '\n');
}

static gboolean is_written(const CbWriter *writer, const CbNode *node)
{
    return !node || node->index < CB_N_BUILTIN_NODES ||
           (node->index < writer->written->len && writer->written->data[node->index]);
}

static void need_node(CbWriter *writer, const CbNode *wanted)
{
    GPtrArray *needed = writer->needed;
    if (!is_written(writer, wanted))
        g_ptr_array_add(needed, (gpointer)wanted);
    while (needed->len > 0) {
        const CbNode *node = needed->pdata[needed->len - 1];
        if (!is_written(writer, node->parent)) {
            g_ptr_array_add(needed, (gpointer)node->parent);
        } else if (!is_written(writer, node->attribute->node)) {
            g_ptr_array_add(needed, (gpointer)node->attribute->node);
        } else {
            append_node(writer, node);
            if (node->index >= writer->written->len)
                g_array_set_size(writer->written, node->index + 1);
            writer->written->data[node->index] = TRUE;
            g_ptr_array_remove_index(needed, needed->len - 1);
        }
    }
}

static void append_attributes(const CbWriter *writer, const CbRecord *record)
{
    for (size_t i = 0; i < record->n_entries; i++)
        append_id(writer, i == 0 ? ",attr=" : "=", record->entries[i].attribute->node);
}

static void append_entries(const CbWriter *writer, const CbRecord *record)
{
    GString *out = writer->out;
    const CbEntry *last = &record->entries[record->n_entries - 1];
    gboolean data_first = !can_end_line(last->attribute->type, last->value);
    if (!data_first)
        append_attributes(writer, record);
    g_string_append(out, ",data");
    for (size_t i = 0; i < record->n_entries; i++) {
        g_string_append_c(out, '=');
        cb_writer_append_value(out, record->entries[i].attribute->type, record->entries[i].value);
    }
    if (data_first)
        append_attributes(writer, record);
}

void cb_writer_add(CbWriter *writer, const CbRecord *record)
{
    GString *out = writer->out;
    for (size_t i = 0; i < record->n_refs; i++)
        need_node(writer, record->refs[i]);
    for (size_t i = 0; i < record->n_entries; i++)
        need_node(writer, record->entries[i].attribute->node);

    g_string_append(out, record->kind == CB_RECORD_GLOBALS ? "__rec=globals" : "__rec=ctx");
    for (size_t i = 0; i < record->n_refs; i++)
        append_id(writer, i == 0 ? ",ref=" : "=", record->refs[i]);
    if (record->n_entries > 0)
        append_entries(writer, record);
    g_string_append_c(out, '\n');
    if (out->len >= FLUSH_BYTES)
        flush(writer);
}

void cb_writer_add_node(CbWriter *writer, const CbNode *node)
{
    need_node(writer, node);
}

gboolean cb_writer_finish(CbWriter *writer, GError **error)
{
    flush(writer);
    if (writer->file && gzclose(writer->file) != Z_OK && !writer->failure)
        writer->failure = errno ? errno : EIO;
    gboolean ok = writer->failure == 0;
    if (!ok)
        cb_fail(error, "cannot write %s: %s", writer->name, g_strerror(writer->failure));
    if (!writer->is_text)
        g_string_free(writer->out, TRUE);
    g_array_unref(writer->written);
    g_ptr_array_unref(writer->needed);
    g_free(writer->name);
    g_free(writer);
    return ok;
}
