/* What a program sees of its own attributes, with nobody listening. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <caliper/cali.h>
#include <cmocka.h>
#include <errno.h>
#include <glib.h>

static const char *text_of(cali_id_t id)
{
    const cali_variant_t value = cali_get(id);
    return cali_variant_is_empty(value) ? "(none)" : value.value.unmanaged_const_ptr;
}

static int64_t number_of(cali_id_t id)
{
    return cali_variant_is_empty(cali_get(id)) ? -999 : cali_variant_to_int64(cali_get(id), NULL);
}

static void test_making_and_finding(void **state G_GNUC_UNUSED)
{
    assert_int_equal(cali_find_attribute("size"), CALI_INV_ID);
    const cali_id_t id = cali_create_attribute("size", CALI_TYPE_UINT, CALI_ATTR_ASVALUE);
    assert_int_equal(cali_find_attribute("size"), id);
    assert_int_equal(cali_create_attribute("size", CALI_TYPE_STRING, 0), id);
    assert_string_equal(cali_attribute_name(id), "size");
    assert_int_equal(cali_attribute_type(id), CALI_TYPE_UINT);
    assert_int_equal(cali_attribute_properties(id), CALI_ATTR_ASVALUE | CALI_ATTR_SCOPE_THREAD);
    assert_int_equal(cali_create_attribute("blob", (cali_attr_type)(CALI_MAXTYPE + 1), 0),
                     CALI_INV_ID);
    assert_null(cali_attribute_name(CALI_INV_ID));
    assert_null(cali_attribute_name(1000));
}

static void test_values_stack_for_each_attribute(void **state G_GNUC_UNUSED)
{
    char buffer[] = "cg";
    cali_begin_string_byname("solver", buffer);
    cali_begin_int_byname("level", 1);
    cali_begin_int_byname("level", -2);
    buffer[0] = 'x';
    const cali_id_t solver = cali_find_attribute("solver"), level = cali_find_attribute("level");
    assert_string_equal(text_of(solver), "cg");
    cali_end(solver); /* not the last to begin */
    assert_string_equal(text_of(solver), "(none)");
    assert_int_equal(number_of(level), -2);
    cali_set_int(level, 5);
    assert_int_equal(number_of(level), 5);
    cali_end_byname("level");
    assert_int_equal(number_of(level), 1);
    cali_end(level);
    cali_end(level);
    assert_int_equal(number_of(level), -999);
}

static void test_types(void **state G_GNUC_UNUSED)
{
    const cali_id_t real = cali_create_attribute("real", CALI_TYPE_DOUBLE, 0);
    const cali_id_t whole = cali_create_attribute("whole", CALI_TYPE_UINT, 0);
    const cali_id_t small = cali_create_attribute("small", CALI_TYPE_INT, 0);
    const cali_id_t word = cali_create_attribute("word", CALI_TYPE_STRING, 0);
    cali_set_int(real, 3);
    assert_true(cali_variant_to_double(cali_get(real), NULL) == 3.0);
    cali_set(real, &(float){0.5F}, sizeof(float));
    assert_true(cali_variant_to_double(cali_get(real), NULL) == 0.5);
    cali_set_uint(whole, UINT64_MAX);
    cali_set_int(whole, -1);
    cali_set_string(whole, "7");
    assert_int_equal(cali_variant_to_uint(cali_get(whole), NULL), UINT64_MAX);
    cali_set(small, &(int16_t){-4}, sizeof(int16_t));
    assert_int_equal(number_of(small), -4);
    cali_set(word, "abcdef", 3);
    cali_set_string(word, NULL);
    assert_string_equal(text_of(word), "abc");
    cali_begin_byname("flag");
    assert_true(cali_variant_to_bool(cali_get(cali_find_attribute("flag")), NULL));
    cali_end_byname("flag");
}

static void test_nested_values_are_regions(void **state G_GNUC_UNUSED)
{
    const cali_id_t grid = cali_create_attribute("grid", CALI_TYPE_INT, CALI_ATTR_NESTED);
    assert_string_equal(cali_get_current_region_or("none"), "none");
    CALI_MARK_PHASE_BEGIN("setup");
    CALI_MARK_LOOP_BEGIN(loop, "sweep");
    CALI_MARK_ITERATION_BEGIN(loop, 41);
    assert_string_equal(cali_get_current_region_or("none"), "sweep");
    assert_string_equal(text_of(cali_find_attribute("phase")), "setup");
    assert_int_equal(number_of(cali_make_loop_iteration_attribute("sweep")), 41);
    cali_begin_int(grid, -3);
    cali_set_int(grid, 8);
    assert_string_equal(cali_get_current_region_or("none"), "8");
    assert_int_equal(number_of(grid), 8);
    cali_end(grid);
    cali_end_byname("iteration#sweep");
    cali_end_byname("loop");
    cali_begin_string_byname("region", "inner");
    CALI_MARK_END("inner");
    assert_string_equal(cali_get_current_region_or("none"), "setup");
    CALI_MARK_PHASE_END("setup");
    assert_string_equal(cali_get_current_region_or("none"), "none");
}

static gpointer look_from_another_thread(gpointer seen)
{
    ((int64_t *)seen)[0] = number_of(cali_find_attribute("mine"));
    ((int64_t *)seen)[1] = number_of(cali_find_attribute("ours"));
    cali_set_int_byname("mine", 9); /* which the next thread to use this record must not see */
    return NULL;
}

static void test_scopes(void **state G_GNUC_UNUSED)
{
    cali_set_int_byname("mine", 1);
    cali_set_int(cali_create_attribute("ours", CALI_TYPE_INT, CALI_ATTR_SCOPE_PROCESS), 2);
    for (int round = 0; round < 20; round++) {
        int64_t seen[2];
        g_thread_join(g_thread_new("other", look_from_another_thread, seen));
        assert_int_equal(seen[0], -999);
        assert_int_equal(seen[1], 2);
    }
    assert_int_equal(number_of(cali_find_attribute("mine")), 1);
}

static void test_too_many_values_leave_the_outer_ones_right(void **state G_GNUC_UNUSED)
{
    const cali_id_t depth = cali_create_attribute("depth", CALI_TYPE_INT, 0);
    errno = EDOM;
    for (int i = 0; i < 500; i++)
        cali_begin_int(depth, i);
    for (int i = 499; i > 10; i--)
        cali_end(depth);
    assert_int_equal(number_of(depth), 10);
    assert_int_equal(errno, EDOM);
}

static void test_user_data_pointers_and_types(void **state G_GNUC_UNUSED)
{
    char bytes[] = {1, 0, 0, 'x'}, too_long[2000] = "";
    const cali_variant_t values[] = {cali_make_variant(CALI_TYPE_USR, bytes, sizeof bytes),
                                     cali_make_variant_from_ptr(bytes),
                                     cali_make_variant_from_type(CALI_TYPE_DOUBLE)};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        const cali_attr_type type = cali_variant_get_type(values[i]);
        const cali_id_t id = cali_create_attribute(cali_type2string(type), type, 0);
        cali_bpf_set_variant(id, values[i]);
        cali_set_int(id, 3);
        assert_true(cali_variant_eq(cali_get(id), values[i]));
    }
    cali_set(cali_find_attribute("usr"), too_long, sizeof too_long);
    bytes[3] = 'y';
    const cali_variant_t kept = cali_get(cali_find_attribute("usr"));
    assert_int_equal(cali_variant_get_size(kept), sizeof bytes);
    assert_memory_equal(cali_variant_get_data(&kept), "\1\0\0x", sizeof bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        cali_end_byname(cali_type2string(cali_variant_get_type(values[i])));
}

static void test_metadata(void **state G_GNUC_UNUSED)
{
    g_autofree char *too_long = g_strnfill(5000, 'x');
    const cali_id_t ids[] = {cali_find_attribute("attribute.alias"), CALI_INV_ID,
                             cali_find_attribute("attribute.unit"),
                             cali_class_aggregatable_attr_id};
    const cali_variant_t values[] = {
        cali_make_variant_from_string(too_long), cali_make_variant_from_int(1),
        cali_make_variant_from_string("1 2 "), cali_make_variant_from_bool(true)};
    const cali_id_t id =
        cali_create_attribute_with_metadata("heat", CALI_TYPE_DOUBLE, 0, 4, ids, values);
    assert_true(cali_variant_is_empty(cali_bpf_attribute_metadata(id, ids[0])));
    assert_true(cali_variant_eq(cali_bpf_attribute_metadata(id, ids[2]), values[2]));
    assert_true(cali_attribute_properties(id) & CALI_ATTR_AGGREGATABLE);
    assert_int_equal(cali_find_attribute("heat"), id);

    assert_int_equal(
        cali_create_attribute_with_metadata("heat", CALI_TYPE_INT, 0, 1, ids, &values[2]), id);
    assert_true(cali_variant_is_empty(cali_bpf_attribute_metadata(id, ids[0])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_making_and_finding),
        cmocka_unit_test(test_values_stack_for_each_attribute),
        cmocka_unit_test(test_types),
        cmocka_unit_test(test_nested_values_are_regions),
        cmocka_unit_test(test_scopes),
        cmocka_unit_test(test_user_data_pointers_and_types),
        cmocka_unit_test(test_metadata),
        cmocka_unit_test(test_too_many_values_leave_the_outer_ones_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
