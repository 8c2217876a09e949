#include "loader/tables/names.h"

#include "loader/base/target.h"
#include "usdt/hash.h"

#include <caliper/common/cali_types.h>
#include <string.h>

#define ITERATION_PREFIX "iteration#"

CbName *cb_name_new(const struct cali_abi_name *header, const char *text)
{
    const gboolean is_attribute = header->kind == CALI_ABI_ATTRIBUTE;
    if (header->kind >= CALI_ABI_KINDS || memchr(text, 0, header->length) ||
        (is_attribute && (header->type < CALI_TYPE_INT || header->type > CALI_TYPE_BOOL)))
        return NULL;
    CbName *name = g_malloc0(sizeof *name + header->length + 1);
    name->kind = header->kind;
    name->attribute = header->attribute;
    name->type = is_attribute ? (CbType)(header->type - CALI_TYPE_INT + CB_TYPE_INT) : CB_TYPE_INT;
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
