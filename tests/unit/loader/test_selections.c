/* Which site of cali:select a process gets. Its code is made up, and its relatives are real. */
#include "loader/selections.h"
#include "usdt/arch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static char code[CALI_ABI_SELECT_SITES * ARCH_NOP_SIZE];
static CbSelections *selections;
static uint64_t probed;
static pid_t child;

int mock_place(const CbUprobe *uprobe, const CbTarget *only) __asm__("__wrap_cb_uprobe_place");
int mock_place(const CbUprobe *uprobe, const CbTarget *only G_GNUC_UNUSED)
{
    probed = uprobe->offset;
    code[probed] = (char)~ARCH_NOP_BYTES[0];
    return memfd_create("link", MFD_CLOEXEC);
}

/* Every process has the same sites taken: by inheritance, or else by other recorders. */
static uint64_t site_for(pid_t pid)
{
    const CbMapping mapping = {.start = (uint64_t)code};
    assert_true(cb_selections_add(selections, code, (CbUprobe){0}, getpid(), &mapping,
                                  &(CbTarget){.pid = pid, .tid = pid}));
    return probed;
}

static void start_child(gboolean calls_exec)
{
    int ready[2];
    char none;
    assert_int_equal(pipe2(ready, O_CLOEXEC), 0);
    child = fork();
    assert_true(child >= 0);
    if (child == 0 && calls_exec) {
        execlp("sleep", "sleep", "600", NULL);
        _exit(1);
    }
    close(ready[1]);
    while (child == 0)
        pause();
    assert_int_equal(read(ready[0], &none, 1), 0);
    close(ready[0]);
}

static int set_up(void **state G_GNUC_UNUSED)
{
    for (size_t at = 0; at < sizeof code; at++)
        code[at] = ARCH_NOP_BYTES[at % ARCH_NOP_SIZE];
    selections = cb_selections_new();
    child = 0;
    return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    cb_selections_free(selections);
    cb_uprobe_wait_for_removals();
    return 0;
}

DEFINE_TEST(a_process_keeps_its_site)
{
    const uint64_t site = site_for(getpid());
    assert_int_equal(site_for(getpid()), site);
}

DEFINE_TEST(a_child_keeps_the_site_that_it_inherited)
{
    const uint64_t site = site_for(getpid());
    start_child(FALSE);
    assert_int_equal(site_for(child), site);
}

DEFINE_TEST(an_older_child_has_its_parents_site_from_another_recorder)
{
    start_child(FALSE);
    for (const uint64_t born = cb_ticks_since_boot(); cb_ticks_since_boot() == born;)
        g_usleep(1000);
    const uint64_t site = site_for(getpid());
    assert_int_not_equal(site_for(child), site);
}

DEFINE_TEST(so_has_a_child_that_called_exec)
{
    const uint64_t site = site_for(getpid());
    start_child(TRUE);
    assert_int_not_equal(site_for(child), site);
}

DEFINE_TEST(a_renewal_takes_another_site)
{
    const uint64_t site = site_for(getpid());
    cb_selections_start_renewal(selections);
    assert_int_equal(cb_selections_count(selections), 0);
    assert_int_not_equal(site_for(getpid()), site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_process_keeps_its_site),
        TEST(a_child_keeps_the_site_that_it_inherited),
        TEST(an_older_child_has_its_parents_site_from_another_recorder),
        TEST(so_has_a_child_that_called_exec),
        TEST(a_renewal_takes_another_site),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
