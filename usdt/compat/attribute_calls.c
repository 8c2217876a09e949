/* Caliper's calls for each type of value, by id and by name. */
#include "usdt/compat/compat.h"

#define GLOBAL_PROPERTIES (CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS | CALI_ATTR_UNALIGNED)

#define CALLS_FOR(suffix, c_type, type)                                                            \
    void cali_begin_##suffix(cali_id_t id, c_type value)                                           \
    {                                                                                              \
        cali_usdt_update(CALI_ABI_OP_PUSH, id, cali_make_variant_from_##suffix(value));            \
    }                                                                                              \
    void cali_set_##suffix(cali_id_t id, c_type value)                                             \
    {                                                                                              \
        cali_usdt_update(CALI_ABI_OP_SET, id, cali_make_variant_from_##suffix(value));             \
    }                                                                                              \
    void cali_begin_##suffix##_byname(const char *name, c_type value)                              \
    {                                                                                              \
        cali_begin_##suffix(cali_create_attribute(name, type, CALI_ATTR_DEFAULT), value);          \
    }                                                                                              \
    void cali_set_##suffix##_byname(const char *name, c_type value)                                \
    {                                                                                              \
        cali_set_##suffix(cali_create_attribute(name, type, CALI_ATTR_UNALIGNED), value);          \
    }                                                                                              \
    void cali_set_global_##suffix##_byname(const char *name, c_type value)                         \
    {                                                                                              \
        cali_set_##suffix(cali_create_attribute(name, type, GLOBAL_PROPERTIES), value);            \
    }

CALLS_FOR(int, int, CALI_TYPE_INT)
CALLS_FOR(uint, uint64_t, CALI_TYPE_UINT)
CALLS_FOR(double, double, CALI_TYPE_DOUBLE)
CALLS_FOR(bool, bool, CALI_TYPE_BOOL)
CALLS_FOR(string, const char *, CALI_TYPE_STRING)

void cali_begin(cali_id_t id)
{
    cali_begin_bool(id, true);
}

void cali_begin_byname(const char *name)
{
    cali_begin_bool_byname(name, true);
}

void cali_set(cali_id_t id, const void *value, size_t size)
{
    cali_usdt_update(CALI_ABI_OP_SET, id, cali_make_variant(cali_attribute_type(id), value, size));
}

void cali_bpf_begin_variant(cali_id_t id, cali_variant_t value)
{
    cali_usdt_update(CALI_ABI_OP_PUSH, id, value);
}

void cali_bpf_set_variant(cali_id_t id, cali_variant_t value)
{
    cali_usdt_update(CALI_ABI_OP_SET, id, value);
}

void cali_end(cali_id_t id)
{
    cali_usdt_update(CALI_ABI_OP_POP, id, cali_make_empty_variant());
}

void cali_end_byname(const char *name)
{
    cali_end(cali_find_attribute(name));
}
