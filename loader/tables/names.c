#include "loader/tables/names.h"

#include "loader/base/target.h"
#include "usdt/hash.h"
#include "usdt/metadata.h"

#include <string.h>

#define ITERATION_PREFIX "iteration#"

/* User data and types come as text. */
static CbType type_of(uint64_t type)
{
    return is_text_type(type)      ? CB_TYPE_STRING
           : type == CALI_TYPE_PTR ? CB_TYPE_ADDR
                                   : (CbType)(type - CALI_TYPE_INT + CB_TYPE_INT);
}

static gboolean is_type(uint64_t type)
{
    return type > CALI_TYPE_INV && type <= CALI_MAXTYPE;
}

CbName *cb_name_new(const struct cali_abi_name *header, const char *text)
{
    const gboolean is_attribute = header->kind == CALI_ABI_ATTRIBUTE;
    if (header->kind >= CALI_ABI_KINDS || memchr(text, 0, header->length) ||
        (is_attribute && !is_type(header->type)))
        return NULL;
    CbName *name = g_malloc0(sizeof *name + header->length + 1);
    name->kind = header->kind;
    name->attribute = header->attribute;
    name->type = is_attribute ? type_of(header->type) : CB_TYPE_INT;
    name->properties =
        is_attribute ? header->properties : CB_PROPERTY_AS_VALUE | CB_PROPERTY_THREAD_SCOPE;
    memcpy(name->text, text, header->length);
    return name;
}

CbName *cb_name_read(pid_t tid, uint64_t address)
{
    struct cali_abi_name header;
    char text[CALI_ABI_MAX_NAME];
    if (!cb_read_memory(tid, &header, sizeof header, address) || header.length > sizeof text ||
        !cb_read_memory(tid, text, header.length, address + sizeof header))
        return NULL;
    return cb_name_new(&header, text);
}

const CbDeclaration *cb_name_declare(const CbName *attribute, const CbName *metadata,
                                     CbProfile *profile)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbMetadata));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    const char *at = metadata ? metadata->text : "";
    for (struct metadatum read; next_metadatum(&at, &read) && is_type(read.type);) {
        CbMetadata entry = {g_string_chunk_insert_len(texts, read.name, (gssize)read.name_length),
                            type_of(read.type),
                            (uint32_t)read.properties,
                            {.u = read.bits}};
        if (is_text_type(read.type))
            entry.value.s = g_string_chunk_insert_len(texts, read.text, (gssize)read.bits);
        g_array_append_val(entries, entry);
    }
    return cb_profile_declare(profile, &(CbDeclaration){attribute->text, attribute->type,
                                                        attribute->properties, entries->len,
                                                        (const void *)entries->data});
}

const char *cb_name_label(const CbName *name)
{
    if (!name)
        return "(unreadable name)";
    return name->kind == CALI_ABI_TOO_DEEP         ? "(overflow: too deep)"
           : name->kind == CALI_ABI_TOO_MANY_NAMES ? "(overflow: too many names)"
                                                   : name->text;
}

CbKind cb_name_kind(const CbName *name)
{
    static const CbKind kinds[CALI_ABI_KINDS] = {
        [CALI_ABI_REGION] = CB_KIND_REGION,           [CALI_ABI_PHASE] = CB_KIND_PHASE,
        [CALI_ABI_COMM_REGION] = CB_KIND_COMM_REGION, [CALI_ABI_LOOP] = CB_KIND_LOOP,
        [CALI_ABI_ITERATION] = CB_KIND_LOOP,          [CALI_ABI_TOO_DEEP] = CB_KIND_OVERFLOW,
        [CALI_ABI_TOO_MANY_NAMES] = CB_KIND_OVERFLOW,
        /* The rest are regions when nothing more is known of them. */
    };
    return name ? kinds[name->kind] : CB_KIND_OVERFLOW;
}

char *cb_name_attribute(const CbName *name)
{
    return g_strconcat(name && name->kind == CALI_ABI_ITERATION ? ITERATION_PREFIX : "",
                       cb_name_label(name), NULL);
}

uint64_t cb_attribute_hash(const char *attribute)
{
    const gboolean iteration = g_str_has_prefix(attribute, ITERATION_PREFIX);
    const char *text = iteration ? attribute + strlen(ITERATION_PREFIX) : attribute;
    return hash_name(iteration ? CALI_ABI_ITERATION : CALI_ABI_ATTRIBUTE, 0, text, strlen(text));
}

gboolean cb_filter_keeps(const CbRecordOptions *options, const CbName *name)
{
    if (!name || (name->kind > CALI_ABI_ITERATION && name->kind != CALI_ABI_NESTED))
        return TRUE;
    return cb_filter_keeps_text(options, name->text);
}
