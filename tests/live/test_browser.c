/* What top shows, without a terminal. */
#include "loader/base/text.h"
#include "tests/unit/tools/support.h"
#include "tools/top/browser.h"

/* Every two seconds: 50 calls of 1 ms in the first, and of 8 ms from then on. */
static CbProfile *snapshot(void *data)
{
    const uint64_t snapshots = ++*(uint64_t *)data;
    CbProfile *profile = new_profile();
    cb_profile_set_number(profile, "duration_ns", snapshots * 2000000000);
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    add_row(profile, thread, "main", 0, snapshots * 300);
    CbMetrics *solve = add_row(profile, thread, "main/solve", snapshots * 50, snapshots * 100);
    set_counter(solve, CB_METRIC_CPU_NS, snapshots * 20);
    for (uint64_t i = 0; i < snapshots * 50; i++)
        cb_stats_add(&solve->visits, i < 50 ? 1000000 : 8000000);
    if (snapshots > 3) {
        thread = add_thread(profile, "other\033", 20, 20);
        add_row(profile, thread, "\xe6\x97\xa5\xe6\x9c\xac\xff/a/b/c/d/e/f/g/h/i/j/k", snapshots,
                snapshots);
        add_row(profile, thread, "e\xcc\x81\n\xe2\x80\xae and a name that goes on and on",
                snapshots, 1);
    }
    return profile;
}

static gboolean has_ended(void *data G_GNUC_UNUSED)
{
    return FALSE;
}

static gboolean save(CbProfile *profile G_GNUC_UNUSED, const char *path G_GNUC_UNUSED,
                     GError **error G_GNUC_UNUSED)
{
    return TRUE;
}

static void assert_shows(CbBrowser *browser, const char *pattern)
{
    g_autoptr(GArray) lines = cb_browser_draw(browser, 84, 24, TRUE);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(text, "%s %s\n", g_array_index(lines, CbScreenLine, i).left,
                               g_array_index(lines, CbScreenLine, i).right);
    if (!g_regex_match_simple(pattern, text->str, 0, 0))
        fail_msg("no %s in\n%s", pattern, text->str);
}

static void saving_takes_a_tilde_for_home(void **state G_GNUC_UNUSED)
{
    uint64_t snapshots = 0;
    const CbSnapshotSource source = {"app", snapshot, has_ended, save, &snapshots};
    g_autoptr(CbBrowser) browser = cb_browser_new(&source);
    g_setenv("HOME", "/home/nobody-at-all", TRUE);
    g_unsetenv("SUDO_USER");
    const char *const cases[][2] = {
        {"w~/a.cali\n", "Wrote /home/nobody-at-all/a.cali"},
        {"w~root/b~.cali\n", "Wrote /root/b~.cali"},
        {"w~no-such-user.cali\n", "Wrote ~no-such-user.cali"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (const char *key = cases[i][0]; *key; key++)
            cb_browser_press(browser, (gunichar)*key);
        assert_shows(browser, cases[i][1]);
    }
}

static void figures_of_an_interval(void **state G_GNUC_UNUSED)
{
    uint64_t snapshots = 0;
    g_autoptr(CbBrowser) browser =
        cb_browser_new(&(CbSnapshotSource){"", snapshot, has_ended, save, &snapshots});
    assert_shows(browser, "solve +25\\.0 +50 +25\\.0 +25\\.0 +100 ns +1\\.00 ms +20\\.0 +80\\.0\n");
    assert_shows(browser, "main +0 +0 +100\\.0 +75\\.0 +300 ns +- +- +-\n");
    cb_browser_tick(browser);
    assert_shows(browser,
                 "last 2\\.00 s(?s).*solve +25\\.0 +50 +25\\.0 +25\\.0 +100 ns +8\\.00 ms ");
    cb_browser_press(browser, 'i');
    assert_shows(browser, "4\\.00 s since the start(?s).*solve +25\\.0 +100 ");
}

static CbProfile *snapshot_with_mpi(void *data)
{
    CbProfile *profile = snapshot(data);
    const CbPath *path = cb_profile_attribute_path(profile, NULL, "mpi.function", "MPI_Sendrecv");
    CbMetrics *call =
        cb_profile_row(profile, cb_profile_contents(profile)->threads->pdata[0], path);
    cb_metrics_add(call, CB_METRIC_MPI_BYTES_SENT, NULL, 6000000);
    cb_metrics_add(call, CB_METRIC_MPI_BYTES_RECEIVED, NULL, 4000000);
    return profile;
}

static void mpi_calls_have_their_bytes_per_second(void **state G_GNUC_UNUSED)
{
    uint64_t snapshots = 0;
    g_autoptr(CbBrowser) browser =
        cb_browser_new(&(CbSnapshotSource){"", snapshot_with_mpi, has_ended, save, &snapshots});
    assert_shows(browser, "MPI B/s\n(?s).*MPI_Sendrecv [^\n]* 5\\.00M\n");
}

static void folds_and_the_cursor_outlast_an_update(void **state G_GNUC_UNUSED)
{
    uint64_t snapshots = 3;
    g_autoptr(CbBrowser) browser =
        cb_browser_new(&(CbSnapshotSource){"", snapshot, has_ended, save, &snapshots});
    cb_browser_press(browser, CB_KEY_DOWN);
    cb_browser_press(browser, '\n');
    cb_browser_tick(browser);
    assert_shows(browser, "\n- app *\n  \\+ main .*\n- other\\\\x1b(?s).*\nmain \n");
}

static void left_stops_at_the_outermost_line(void **state G_GNUC_UNUSED)
{
    uint64_t snapshots = 3;
    g_autoptr(CbBrowser) browser =
        cb_browser_new(&(CbSnapshotSource){"", snapshot, has_ended, save, &snapshots});
    cb_browser_press(browser, '-');
    cb_browser_press(browser, CB_KEY_DOWN);
    cb_browser_press(browser, CB_KEY_LEFT);
    assert_int_equal(browser->scrolls[CB_BROWSE_REGIONS].cursor, 1);
}

static void any_keys_fit_any_screen(void **state G_GNUC_UNUSED)
{
    static const char letters[] = "\n\n\033 -+s<f/iprtw?jjka";
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    uint64_t snapshots = 0;
    g_autoptr(CbBrowser) browser =
        cb_browser_new(&(CbSnapshotSource){"", snapshot, has_ended, save, &snapshots});
    for (int round = 0; round < 3000; round++) {
        const gunichar key =
            g_rand_boolean(random)
                ? (gunichar)letters[g_rand_int_range(random, 0, sizeof letters - 1)]
                : (gunichar)g_rand_int_range(random, CB_KEY_UP, CB_KEY_ERASE + 1);
        assert_true(cb_browser_press(browser, key));
        if (round % 100 == 0)
            cb_browser_tick(browser);
        const guint width = (guint)g_rand_int_range(random, 1, 140);
        const guint height = (guint)g_rand_int_range(random, 1, 30);
        g_autoptr(GArray) lines = cb_browser_draw(browser, width, height, round % 2);
        assert_int_equal(lines->len, height);
        for (guint i = 0; i < height; i++) {
            const CbScreenLine *line = &g_array_index(lines, CbScreenLine, i);
            assert_in_range(cb_text_width(line->left) + strlen(line->right), 0, width);
            assert_text(cb_text_for_terminal(line->left), line->left);
            assert_true(round % 2 || g_str_is_ascii(line->left));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_takes_a_tilde_for_home),
        cmocka_unit_test(figures_of_an_interval),
        cmocka_unit_test(mpi_calls_have_their_bytes_per_second),
        cmocka_unit_test(folds_and_the_cursor_outlast_an_update),
        cmocka_unit_test(left_stops_at_the_outermost_line),
        cmocka_unit_test(any_keys_fit_any_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
