/* Frames of aarch64 code with no call frame information. Any processor can read such code. */
#include "loader/symbols/aarch64_frames.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)
#define HELD CB_IN_REGISTER

static const uint32_t function[] = {
    0xa9bd7bfd, /* stp x29, x30, [sp, -48]! */
    0x910003fd, /* mov x29, sp */
    0xf9000bf3, /* str x19, [sp, 16] */
    0x94000000, /* 1: bl */
    0xb4000040, /* cbz x0, 2f */
    0x17fffffe, /* b 1b */
    0xf9400bf3, /* 2: ldr x19, [sp, 16] */
    0xa8c37bfd, /* ldp x29, x30, [sp], 48 */
    0xd65f03c0, /* ret */
};

#define FIND(code, at, interrupted, frame)                                                         \
    cb_aarch64_frame(code, G_N_ELEMENTS(code), at, interrupted, frame)
#define EXPECT_FRAME(code, at, interrupted, ...)                                                   \
    do {                                                                                           \
        const CbAarch64Frame wanted = {__VA_ARGS__};                                               \
        CbAarch64Frame frame;                                                                      \
        assert_true(FIND(code, at, interrupted, &frame));                                          \
        assert_memory_equal(&frame, &wanted, sizeof frame);                                        \
    } while (0)

DEFINE_TEST(each_instruction_of_a_function)
{
    EXPECT_FRAME(function, 0, TRUE, 0, HELD, HELD, HELD);
    for (size_t at = 1; at < 8; at++)
        EXPECT_FRAME(function, at, TRUE, 48, 0, 8, HELD);
    EXPECT_FRAME(function, 8, TRUE, 0, HELD, HELD, HELD);
    EXPECT_FRAME(function, 4, FALSE, 48, 0, 8, HELD);
}

DEFINE_TEST(a_frame_with_no_frame_pointer)
{
    /* sub sp, sp, 32; str x30, [sp, 24]; bl; ldr x30, [sp, 24]; add sp, sp, 32; ret */
    static const uint32_t code[] = {0xd10083ff, 0xf9000ffe, 0x94000000,
                                    0xf9400ffe, 0x910083ff, 0xd65f03c0};
    EXPECT_FRAME(code, 0, TRUE, 0, HELD, HELD, HELD);
    EXPECT_FRAME(code, 1, TRUE, 32, HELD, HELD, HELD);
    EXPECT_FRAME(code, 3, FALSE, 32, HELD, 24, HELD);
}

DEFINE_TEST(plt_stubs)
{
    /* stp x16, x30, [sp, -16]!; then twice adrp x16; ldr x17; add x16; br x17 */
    static const uint32_t code[] = {0xa9bf7bf0, 0x90000010, 0xf9400611, 0x91002210, 0xd61f0220,
                                    0x90000010, 0xf9400611, 0x91002210, 0xd61f0220};
    for (size_t at = 0; at < G_N_ELEMENTS(code); at++)
        EXPECT_FRAME(code, at, TRUE, at >= 1 && at <= 4 ? 16 : 0, HELD, HELD, HELD);
}

DEFINE_TEST(the_return_from_a_signal)
{
    static const uint32_t code[] = {0xd503201f, 0xd2801168, 0xd4000001}; /* nop; rt_sigreturn */
    EXPECT_FRAME(code, 1, FALSE, 0, HELD, HELD, 312);
    EXPECT_FRAME(code, 2, TRUE, 0, HELD, HELD, 312);
}

DEFINE_TEST(nothing_is_guessed)
{
    static const uint32_t before_ret[] = {
        0x910003bf, /* mov sp, x29 */
        0xd61f0060, /* br x3 */
        0x14000000, /* b . */
        0x14001000, /* b, to beyond the code */
        0x94000000, /* bl, to a function that cannot return */
    };
    CbAarch64Frame frame;
    for (size_t i = 0; i < G_N_ELEMENTS(before_ret); i++) {
        const uint32_t code[] = {before_ret[i], 0xd65f03c0};
        assert_false(FIND(code, 0, TRUE, &frame));
    }
    assert_false(FIND(function, 0, FALSE, &frame)); /* which follows such a call */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_of_a_function),
        cmocka_unit_test(a_frame_with_no_frame_pointer),
        cmocka_unit_test(plt_stubs),
        cmocka_unit_test(the_return_from_a_signal),
        cmocka_unit_test(nothing_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
