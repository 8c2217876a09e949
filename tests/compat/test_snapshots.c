/* A thread's snapshot of its own attributes, as entries and through Caliper's calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cali-bpf/self_profile.h>
#include <caliper/cali.h>
#include <cmocka.h>
#include <glib.h>

#define OF_THREAD "phase=run loop=steps iteration#steps=-3 level=2.5 solver=cg solver=gmres "
#define OF_PROCESS "mesh=64 "
#define BOTH (CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS)

static int set_context(void **state G_GNUC_UNUSED)
{
    cali_set_global_int_byname("mesh", 64);
    cali_begin_string_byname("solver", "cg");
    CALI_MARK_PHASE_BEGIN("run");
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    CALI_MARK_ITERATION_BEGIN(loop, -3);
    cali_begin_double(cali_create_attribute("level", CALI_TYPE_DOUBLE, CALI_ATTR_NESTED), 2.5);
    cali_begin_int(cali_create_attribute("secret", CALI_TYPE_INT, CALI_ATTR_HIDDEN), 1);
    cali_begin_string_byname("solver", "gmres");
    return 0;
}

static int append(void *text, cali_id_t id, cali_variant_t value)
{
    if (cali_variant_get_type(value) == CALI_TYPE_STRING)
        g_string_append_printf(text, "%s=%s ", cali_attribute_name(id),
                               (const char *)cali_variant_get_data(&value));
    else
        g_string_append_printf(text, "%s=%g ", cali_attribute_name(id),
                               cali_variant_to_double(value, NULL));
    return 1;
}

static int append_one(void *text, cali_id_t id, cali_variant_t value)
{
    return !append(text, id, value);
}

static void test_entries(void **state G_GNUC_UNUSED)
{
    struct cali_bpf_entry entries[7] = {0};
    assert_int_equal(cali_bpf_self_snapshot(NULL, 0), 7);
    assert_int_equal(cali_bpf_self_snapshot(entries, 2), 7);
    assert_string_equal(entries[1].attribute, "loop");
    assert_null(entries[2].attribute);

    g_autoptr(GString) text = g_string_new(NULL);
    cali_bpf_self_snapshot(entries, 7);
    for (int i = 0; i < 7; i++)
        append(text, entries[i].id, entries[i].value);
    assert_string_equal(text->str, OF_THREAD OF_PROCESS);
}

static void expect_pulled(int scope, cali_entry_proc_fn visit, const char *expected)
{
    unsigned char packed[80];
    size_t read = 0;
    g_autoptr(GString) text = g_string_new(NULL);
    const cali_id_t channel = cali_create_channel("plain", 0, NULL);
    const size_t size = cali_channel_pull_snapshot(channel, scope, sizeof packed, packed);
    CALI_WRAP_STATEMENT("later", cali_unpack_snapshot(packed, &read, visit, text));
    assert_string_equal(text->str, expected);
    assert_int_equal(read, size);
    cali_delete_channel(channel);
}

static void test_pulled(void **state G_GNUC_UNUSED)
{
    expect_pulled(BOTH, append, OF_THREAD OF_PROCESS);
    expect_pulled(CALI_SCOPE_THREAD, append, OF_THREAD);
    expect_pulled(CALI_SCOPE_PROCESS, append, OF_PROCESS);
    expect_pulled(BOTH, append_one, "phase=run ");
}

static void test_found_in_a_snapshot(void **state G_GNUC_UNUSED)
{
    unsigned char packed[80];
    const cali_id_t solver = cali_find_attribute("solver");
    g_autoptr(GString) text = g_string_new(NULL);
    cali_channel_pull_snapshot(cali_create_channel("plain", 0, NULL), BOTH, sizeof packed, packed);
    cali_find_all_in_snapshot(packed, solver, NULL, append, text);
    append(text, solver, cali_find_first_in_snapshot(packed, solver, NULL));
    assert_string_equal(text->str, "solver=cg solver=gmres solver=gmres ");
    assert_true(cali_variant_is_empty(cali_find_first_in_snapshot(packed, CALI_INV_ID, NULL)));
}

static void test_small_buffer_tells_the_size(void **state G_GNUC_UNUSED)
{
    unsigned char packed[80] = {[10] = 99};
    const cali_id_t channel = cali_create_channel("plain", 0, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    const size_t needed = cali_channel_pull_snapshot(channel, BOTH, 10, packed);
    assert_int_equal(packed[10], 99);
    cali_unpack_snapshot(packed, NULL, append, text);
    assert_string_equal(text->str, "");
    assert_int_equal(cali_channel_pull_snapshot(channel, BOTH, sizeof packed, packed), needed);
}

static void test_invalid_channel_gives_nothing(void **state G_GNUC_UNUSED)
{
    assert_int_equal(cali_channel_pull_snapshot(CALI_INV_ID, BOTH, 0, NULL), 0);
    assert_true(
        cali_variant_is_empty(cali_channel_get(CALI_INV_ID, cali_find_attribute("solver"))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_entries),
        cmocka_unit_test(test_pulled),
        cmocka_unit_test(test_found_in_a_snapshot),
        cmocka_unit_test(test_small_buffer_tells_the_size),
        cmocka_unit_test(test_invalid_channel_gives_nothing),
    };
    return cmocka_run_group_tests(tests, set_context, NULL);
}
