/* A run-time name is its text and kind at the time of the mark, wherever that text is kept. */
#include <caliper/cali.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint64_t depth(void)
{
    return cali_usdt_self->head.position & CALI_ABI_DEPTH_MASK;
}

static const struct cali_abi_name *top(void)
{
    return (const struct cali_abi_name *)cali_usdt_self->stack[depth() - 1].name;
}

static void test_one_buffer_for_many_names(void **state G_GNUC_UNUSED)
{
    static const char *const texts[] = {"solve", "solve", "solv", "solver", "", "Solve", "solve"};
    char buffer[16];
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_strlcpy(buffer, texts[i], sizeof buffer);
        CALI_MARK_BEGIN(buffer);
        assert_string_equal((const char *)(top() + 1), texts[i]);
        assert_int_equal(top()->kind, CALI_ABI_REGION);
        CALI_MARK_PHASE_BEGIN(buffer);
        assert_string_equal((const char *)(top() + 1), texts[i]);
        assert_int_equal(top()->kind, CALI_ABI_PHASE);
        CALI_MARK_PHASE_END(buffer);
        CALI_MARK_END(buffer);
        assert_int_equal(depth(), 0);
    }
}

static void test_many_buffers_for_one_name(void **state G_GNUC_UNUSED)
{
    CALI_MARK_BEGIN("solve");
    const struct cali_abi_name *literal = top();
    char copies[200][8];
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        g_strlcpy(copies[i], "solve", sizeof copies[i]);
        CALI_MARK_BEGIN(copies[i]);
        assert_ptr_equal(top(), literal);
        CALI_MARK_END(copies[i / 2]);
        assert_int_equal(depth(), 1);
    }
    CALI_MARK_END("solve");
}

static void test_null_is_a_name(void **state G_GNUC_UNUSED)
{
    const char *volatile none = NULL;
    for (int i = 0; i < 2; i++) {
        CALI_MARK_BEGIN(none);
        assert_string_equal((const char *)(top() + 1), "(null)");
        CALI_MARK_END(none);
        assert_int_equal(depth(), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_buffer_for_many_names),
        cmocka_unit_test(test_many_buffers_for_one_name),
        cmocka_unit_test(test_null_is_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
