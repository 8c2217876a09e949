/* Attributes that describe other attributes. usdt/metadata.h has the form in which they are kept.
 */
#include "usdt/metadata.h"

#include "usdt/compat/compat.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Gives the new length, which is the old one if the entry cannot be added. */
static size_t add_entry(struct thread *thread, char *text, size_t length, cali_id_t id,
                        cali_variant_t value)
{
    const struct name *attribute = cali_usdt_attribute(thread, id);
    const size_t room = CALI_ABI_MAX_NAME + 1 - length;
    uint64_t bits;
    if (!attribute || !cali_usdt_to_bits(thread, attribute, value, &bits))
        return length;
    const struct cali_abi_name *abi = &attribute->abi;
    const struct name *string = is_text_type(abi->type) ? name_at(bits) : NULL;
    const size_t size = (size_t)snprintf(
        text + length, room, "%x %x %x %" PRIx64 " %s%s", abi->type, abi->properties, abi->length,
        string ? string->abi.length : bits, attribute->text, string ? string->text : "");
    length += size < room ? size : 0;
    text[length] = '\0';
    return length;
}

void cali_bpf_describe_attribute(const char *name, int count, const cali_id_t ids[],
                                 const cali_variant_t values[])
{
    struct thread *thread = cali_usdt_thread();
    if (!thread || !name || count <= 0 ||
        cali_usdt_look_up(thread->process, CALI_ABI_ATTRIBUTE, name))
        return;
    const int saved_errno = errno;
    char text[CALI_ABI_MAX_NAME + 1] = "";
    size_t length = 0;
    for (int i = 0; i < count; i++) {
        const size_t before = length;
        if ((length = add_entry(thread, text, length, ids[i], values[i])) == before)
            drop_update(thread);
    }
    mark_initialized(text, sizeof text);
    struct name *planned = cali_usdt_intern(thread, PLANNED_ATTRIBUTE, name, false);
    struct name *metadata = cali_usdt_intern(thread, CALI_ABI_STRING, text, false);
    if (planned->abi.kind == PLANNED_ATTRIBUTE && metadata->abi.kind == CALI_ABI_STRING)
        __atomic_store_n(&planned->metadata, metadata, __ATOMIC_RELEASE);
    else
        drop_update(thread);
    errno = saved_errno;
}

cali_id_t cali_create_attribute_with_metadata(const char *name, cali_attr_type type, int properties,
                                              int count, const cali_id_t ids[],
                                              const cali_variant_t values[])
{
    cali_bpf_describe_attribute(name, count, ids, values);
    return cali_create_attribute(name, type, properties);
}

cali_variant_t cali_bpf_attribute_metadata(cali_id_t id, cali_id_t describing)
{
    struct thread *thread = cali_usdt_thread();
    const struct name *attribute = cali_usdt_attribute(thread, id);
    const struct name *wanted = cali_usdt_attribute(thread, describing);
    struct metadatum entry;
    if (!attribute || !wanted || !attribute->abi.attribute ||
        !find_metadatum(name_at(attribute->abi.attribute)->text, wanted->text, &entry))
        return cali_make_empty_variant();
    const struct cali_abi_name like = {.kind = CALI_ABI_STRING};
    return cali_usdt_from_bits(
        wanted, is_text_type(entry.type)
                    ? address_of(cali_usdt_intern_like(thread, &like, entry.text, entry.bits))
                    : entry.bits);
}

cali_id_t cali_bpf_attribute_count(void)
{
    const uint32_t made =
        __atomic_load_n(&cali_usdt_find_process()->n_attributes, __ATOMIC_RELAXED);
    return made < MAX_ATTRIBUTES ? made : MAX_ATTRIBUTES;
}
