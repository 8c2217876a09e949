/* The puppet's steps for attributes. A value is read as its attribute's type; a new one is text. */
#include "puppet.h"

#include <caliper/cali.h>
#include <stdlib.h>

/* attribute NAME TYPE PROPERTY[,PROPERTY] */
STEP(attribute, "attribute")
{
    static const char *const types[] = {[CALI_TYPE_INT] = "int",
                                        [CALI_TYPE_UINT] = "uint",
                                        [CALI_TYPE_STRING] = "string",
                                        [CALI_TYPE_DOUBLE] = "double",
                                        [CALI_TYPE_BOOL] = "bool"};
    const char *name = take_word(script), *type_name = take_word(script),
               *words = take_word(script);
    cali_attr_type type = CALI_TYPE_BOOL;
    while (type > CALI_TYPE_INV && !(types[type] && strcmp(types[type], type_name) == 0))
        type--;
    const int properties = (strstr(words, "process") ? CALI_ATTR_SCOPE_PROCESS : 0) |
                           (strstr(words, "nested") ? CALI_ATTR_NESTED : 0) |
                           (strstr(words, "summed") ? CALI_ATTR_AGGREGATABLE : 0) |
                           (strstr(words, "global") ? CALI_ATTR_GLOBAL : 0);
    REQUIRE(cali_create_attribute(name, type, properties) != CALI_INV_ID);
}

static cali_variant_t take_value(Script *script, cali_id_t *id)
{
    *id = cali_create_attribute(take_word(script), CALI_TYPE_STRING, CALI_ATTR_DEFAULT);
    const char *text = take_word(script);
    switch (cali_attribute_type(*id)) {
    case CALI_TYPE_INT:
        return cali_make_variant_from_int64(strtoll(text, NULL, 10));
    case CALI_TYPE_UINT:
        return cali_make_variant_from_uint(strtoull(text, NULL, 10));
    case CALI_TYPE_DOUBLE:
        return cali_make_variant_from_double(strtod(text, NULL));
    case CALI_TYPE_BOOL:
        return cali_make_variant_from_bool(text[0] == 't');
    default:
        return cali_make_variant_from_string(text);
    }
}

/* set NAME VALUE */
STEP(set, "set")
{
    cali_id_t id;
    const cali_variant_t value = take_value(script, &id);
    cali_set(id, cali_variant_get_data(&value), cali_variant_get_size(value));
}

/* with NAME VALUE { steps }, for text and ints */
STEP(with, "with")
{
    cali_id_t id;
    const cali_variant_t value = take_value(script, &id);
    if (cali_attribute_type(id) == CALI_TYPE_STRING)
        cali_begin_string(id, cali_variant_get_data(&value));
    else
        cali_begin_int(id, cali_variant_to_int(value, NULL));
    perform(take_block(script));
    cali_end(id);
}

/* event NAME VALUE */
STEP(event, "event")
{
    cali_id_t id;
    const cali_variant_t value = take_value(script, &id);
    cali_push_snapshot(CALI_SCOPE_THREAD, 1, &id, &value);
}

/* each-value NAME COUNT { steps }: the int attribute is 0, 1, 2 and so on */
STEP(each_value, "each-value")
{
    const char *name = take_word(script);
    const long count = take_number(script);
    char **block = take_block(script);
    for (int i = 0; i < count; i++) {
        cali_set_int_byname(name, i);
        perform(block);
    }
}

/* A function with a phase and a loop of four iterations. */
STEP(example, "example")
{
    CALI_MARK_FUNCTION_BEGIN;
    CALI_MARK_PHASE_BEGIN("initialization");
    CALI_MARK_PHASE_END("initialization");
    CALI_MARK_LOOP_BEGIN(loop, "mainloop");
    for (int i = 0; i < 4; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        sleep_us(2000);
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
    CALI_MARK_FUNCTION_END;
}
