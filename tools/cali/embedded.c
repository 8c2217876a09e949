#include "tools/cali/embedded.h"

#include "tools/cali/encode.h"
#include "tools/cali/schema.h"

#include <string.h>
#include <zlib.h>

#define PLAIN "cali-bpf.profile"
#define DEFLATED "cali-bpf.profile.deflated"

/* A chunk's line stays within a page, until there would be too many to nest. */
#define CHUNK_BYTES 3600
#define MAX_CHUNKS 8192
#define INFLATED_BYTES (1 << 14)
#define ANY_TEXT_BYTES (1 << 22)
#define MAX_RATIO 32

/* So that a small file cannot take much memory. */
static gboolean may_inflate(size_t deflated_bytes, size_t bytes)
{
    return bytes <= ANY_TEXT_BYTES + MAX_RATIO * deflated_bytes;
}

static char *pack(const CbProfile *profile)
{
    g_autoptr(GString) text = g_string_new(NULL);
    CbWriter *writer = cb_writer_new_text(text, 0);
    cb_profile_write(profile, writer);
    cb_writer_finish(writer, NULL);
    g_autofree guchar *deflated = g_malloc(compressBound(text->len));
    for (int level = Z_BEST_SPEED; level >= Z_NO_COMPRESSION; level--) {
        uLongf size = compressBound(text->len);
        if (compress2(deflated, &size, (const Bytef *)text->str, text->len, level) == Z_OK &&
            may_inflate(size, text->len))
            return g_base64_encode(deflated, size);
    }
    return g_strdup("");
}

const CbNode *cb_embed_profile(CbStore *store, const char *root, uint64_t number,
                               const CbProfile *profile)
{
    const CbNode *last = cb_store_node(
        store, NULL, cb_store_attribute(store, root, CB_TYPE_UINT, CB_PROPERTIES_HIDDEN, NULL),
        (CbValue){.u = number});
    const CbAttribute *chunks =
        cb_store_attribute(store, DEFLATED, CB_TYPE_STRING, CB_PROPERTIES_HIDDEN, NULL);
    g_autofree char *packed = pack(profile);
    const size_t length = strlen(packed), chunk_bytes = MAX(CHUNK_BYTES, length / MAX_CHUNKS);
    for (size_t at = 0; at < length; at += chunk_bytes) {
        g_autofree char *chunk = g_strndup(packed + at, chunk_bytes);
        last = cb_store_node(store, last, chunks, (CbValue){.s = chunk});
    }
    return last;
}

static gboolean is_chunk(const CbNode *node)
{
    return node && node->attribute->type == CB_TYPE_STRING &&
           (g_str_equal(node->attribute->name, PLAIN) ||
            g_str_equal(node->attribute->name, DEFLATED));
}

const CbNode *cb_embedded_find(const CbStore *store, uint32_t first, const char *root,
                               const uint64_t *number)
{
    const CbNode *passed = NULL; /* the next of a chain that is not the one */
    for (uint32_t i = cb_store_n_nodes(store); i-- > first;) {
        const CbNode *last = cb_store_get_node(store, i), *node = last;
        while (last != passed && is_chunk(node))
            node = node->parent;
        if (node && node != last && g_str_equal(node->attribute->name, root) &&
            (!number || node->value.u == *number))
            return last;
        passed = is_chunk(last) ? last->parent : passed;
    }
    return NULL;
}

static GString *unpack(GString *packed)
{
    gsize size = 0;
    g_autofree guchar *deflated = g_base64_decode(packed->str, &size);
    z_stream stream = {.next_in = deflated, .avail_in = (uInt)size};
    g_autoptr(GString) text = g_string_new(NULL);
    int status = inflateInit(&stream);
    while (status == Z_OK && may_inflate(size, text->len)) {
        char block[INFLATED_BYTES];
        stream.next_out = (Bytef *)block;
        stream.avail_out = sizeof block;
        status = inflate(&stream, Z_NO_FLUSH);
        g_string_append_len(text, block, (gssize)(sizeof block - stream.avail_out));
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END ? g_steal_pointer(&text) : NULL;
}

GString *cb_embedded_text(const CbNode *last)
{
    g_autoptr(GPtrArray) chunks = g_ptr_array_new();
    for (const CbNode *node = last; is_chunk(node); node = node->parent)
        g_ptr_array_add(chunks, (gpointer)node->value.s);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = chunks->len; i-- > 0;)
        g_string_append(text, chunks->pdata[i]);
    return g_str_equal(last->attribute->name, PLAIN) ? g_steal_pointer(&text) : unpack(text);
}
