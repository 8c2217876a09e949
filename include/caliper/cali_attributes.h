/*
 * Attributes: named values that describe what the program is doing, beside its regions. A recording
 * can group by them, sum them, or trace them. <caliper/cali.h> includes this.
 *
 * An attribute has a stack of values: begin pushes, end pops, and set replaces the innermost. A
 * number is converted to the attribute's type. Strings are copied. An update that cannot be made,
 * such as one of the wrong type or with an invalid id, is dropped, and counted by a recording.
 */
#ifndef CALI_CALI_ATTRIBUTES_H
#define CALI_CALI_ATTRIBUTES_H

#include "common/cali_variant.h"

// clang-format off
#include "../cali-bpf/api_begin.h"

/* `properties` are cali_attr_properties. If the name exists, that attribute is given as it is.
 * "region", "phase", "comm.region", "loop" and "iteration#LOOP" are those of the macros. */
CALI_API_(cali_id_t, cali_create_attribute(const char *name, cali_attr_type type, int properties), CALI_INV_ID)
/* The same, described by values of other attributes, such as "attribute.unit". With their names,
 * they may take about 4,000 bytes. "class.aggregatable" is as CALI_ATTR_AGGREGATABLE. */
CALI_API_(cali_id_t, cali_create_attribute_with_metadata(const char *name, cali_attr_type type, int properties, int count, const cali_id_t ids[], const cali_variant_t values[]), CALI_INV_ID)
/* Gives such metadata to an attribute that has yet to be made. */
CALI_API_(void, cali_bpf_describe_attribute(const char *name, int count, const cali_id_t ids[], const cali_variant_t values[]), )
/* The value of `describing` in the metadata of `id`, or an empty variant. */
CALI_API_(cali_variant_t, cali_bpf_attribute_metadata(cali_id_t id, cali_id_t describing), cali_make_empty_variant())
/* The ids of all attributes are below this. */
CALI_API_(cali_id_t, cali_bpf_attribute_count(void), 0)
CALI_API_(cali_id_t, cali_make_loop_iteration_attribute(const char *loop), CALI_INV_ID)
CALI_API_(cali_id_t, cali_find_attribute(const char *name), CALI_INV_ID)
CALI_API_(const char *, cali_attribute_name(cali_id_t id), NULL)
CALI_API_(cali_attr_type, cali_attribute_type(cali_id_t id), CALI_TYPE_INV)
CALI_API_(int, cali_attribute_properties(cali_id_t id), CALI_ATTR_DEFAULT)

CALI_API_(void, cali_begin(cali_id_t id), ) /* with the value true */
CALI_API_(void, cali_begin_int(cali_id_t id, int value), )
CALI_API_(void, cali_begin_uint(cali_id_t id, uint64_t value), )
CALI_API_(void, cali_begin_double(cali_id_t id, double value), )
CALI_API_(void, cali_begin_bool(cali_id_t id, bool value), )
CALI_API_(void, cali_begin_string(cali_id_t id, const char *value), )
CALI_API_(void, cali_bpf_begin_variant(cali_id_t id, cali_variant_t value), )
CALI_API_(void, cali_end(cali_id_t id), )

CALI_API_(void, cali_set(cali_id_t id, const void *value, size_t size), ) /* see cali_make_variant */
CALI_API_(void, cali_set_int(cali_id_t id, int value), )
CALI_API_(void, cali_set_uint(cali_id_t id, uint64_t value), )
CALI_API_(void, cali_set_double(cali_id_t id, double value), )
CALI_API_(void, cali_set_bool(cali_id_t id, bool value), )
CALI_API_(void, cali_set_string(cali_id_t id, const char *value), )
CALI_API_(void, cali_bpf_set_variant(cali_id_t id, cali_variant_t value), )

/* By name. One that does not exist yet is made, of the value's type and of thread scope. */
CALI_API_(void, cali_begin_byname(const char *name), )
CALI_API_(void, cali_begin_int_byname(const char *name, int value), )
CALI_API_(void, cali_begin_uint_byname(const char *name, uint64_t value), )
CALI_API_(void, cali_begin_double_byname(const char *name, double value), )
CALI_API_(void, cali_begin_bool_byname(const char *name, bool value), )
CALI_API_(void, cali_begin_string_byname(const char *name, const char *value), )
CALI_API_(void, cali_end_byname(const char *name), )

CALI_API_(void, cali_set_int_byname(const char *name, int value), )
CALI_API_(void, cali_set_uint_byname(const char *name, uint64_t value), )
CALI_API_(void, cali_set_double_byname(const char *name, double value), )
CALI_API_(void, cali_set_bool_byname(const char *name, bool value), )
CALI_API_(void, cali_set_string_byname(const char *name, const char *value), )

/* The same, but one that is made is global. */
CALI_API_(void, cali_set_global_int_byname(const char *name, int value), )
CALI_API_(void, cali_set_global_uint_byname(const char *name, uint64_t value), )
CALI_API_(void, cali_set_global_double_byname(const char *name, double value), )
CALI_API_(void, cali_set_global_bool_byname(const char *name, bool value), )
CALI_API_(void, cali_set_global_string_byname(const char *name, const char *value), )

/* The innermost value, or an empty variant. A string ends in a NUL, and lasts for good. */
CALI_API_(cali_variant_t, cali_get(cali_id_t id), cali_make_empty_variant())
/* The name of this thread's innermost region, phase or loop, or `otherwise` if there is none. */
CALI_API_(const char *, cali_get_current_region_or(const char *otherwise), otherwise)

/* An event with `count` values of its own. A trace gets a record of it, with the whole context
 * whatever `scope` says, and the values of aggregatable attributes are summed. */
CALI_API_(void, cali_push_snapshot(int scope, int count, const cali_id_t ids[], const cali_variant_t values[]), )

/* Every call takes these for the attributes that they name, but cali_find_attribute gives others. */
#ifndef CALI_DISABLE
extern __attribute__((visibility("default"))) cali_id_t cali_region_attr_id, cali_annotation_attr_id,
    cali_phase_attr_id, cali_loop_attr_id, cali_class_aggregatable_attr_id,
    cali_class_symboladdress_attr_id, cali_class_memoryaddress_attr_id, cali_class_iteration_attr_id;
#else
#define cali_annotation_attr_id CALI_INV_ID
#define cali_loop_attr_id CALI_INV_ID
#endif

#include "../cali-bpf/api_end.h"
// clang-format on

#endif
