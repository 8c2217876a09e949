/* Which site of cali:select a recorder gets. */
#include "loader/attach/selections.h"
#include "usdt/arch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/mman.h>

#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)
#define RECORDERS 64

static uint64_t probed;

int mock_place(const CbUprobe *uprobe, const CbTarget *only) __asm__("__wrap_cb_uprobe_place");
int mock_place(const CbUprobe *uprobe, const CbTarget *only G_GNUC_UNUSED)
{
    probed = uprobe->offset / ARCH_NOP_SIZE;
    return memfd_create("link", MFD_CLOEXEC);
}

static uint64_t site_of(CbSelections *selections)
{
    assert_true(cb_selections_add(selections, &probed, (CbUprobe){0}, NULL));
    assert_in_range(probed, 0, CALI_ABI_SELECT_SITES - 1);
    return probed;
}

DEFINE_TEST(a_recorder_keeps_its_site_until_a_renewal)
{
    CbSelections *selections = cb_selections_new();
    const uint64_t site = site_of(selections);
    assert_int_equal(site_of(selections), site);
    cb_selections_start_renewal(selections);
    assert_int_equal(cb_selections_count(selections), 0);
    assert_int_not_equal(site_of(selections), site);
    cb_selections_free(selections);
    cb_uprobe_wait_for_removals();
}

DEFINE_TEST(recorders_that_draw_the_same_site_never_share_one)
{
    CbSelections *recorders[RECORDERS];
    gboolean taken[CALI_ABI_SELECT_SITES] = {FALSE};
    for (int i = 0; i < RECORDERS; i++) {
        g_random_set_seed(1);
        recorders[i] = cb_selections_new();
        assert_true(cb_selections_are_exclusive(recorders[i]));
        for (int generation = 0; generation < 2; generation++) {
            assert_false(taken[site_of(recorders[i])]);
            taken[probed] = TRUE;
            cb_selections_start_renewal(recorders[i]);
        }
    }
    for (int i = 0; i < RECORDERS; i++)
        cb_selections_free(recorders[i]);
    cb_uprobe_wait_for_removals();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recorder_keeps_its_site_until_a_renewal),
        cmocka_unit_test(recorders_that_draw_the_same_site_never_share_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
