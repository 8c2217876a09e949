#include "tests/unit/tools/support.h"

#include "loader/base/optional.h"
#include "tools/analysis/warnings.h"

static char *remarks_of(const CbProfile *profile)
{
    g_auto(GStrv) remarks = cb_profile_warnings(profile);
    return g_strjoinv("\n", remarks);
}

static void a_sound_recording_has_none_and_an_empty_one_says_why(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    g_autofree char *empty = remarks_of(profile);
    assert_contains(empty, "Nothing fired");
    cb_profile_set_text(profile, CB_META_UNUSED_ADAPTERS, "mpi");
    assert_text(remarks_of(profile), "Nothing fired: no region was recorded.\nThe program uses "
                                     "MPI; to see who waits for whom, record with --with mpi.");
    add_row(profile, add_thread(profile, "app", 1, 1), "main", 1, 10);
    assert_text(remarks_of(profile), "");
}

static void cures_fit_the_collector(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_row(profile, add_thread(profile, "app", 1, 1), "tiny", 1000000, 1000000)->overhead_ns =
        50000000;
    cb_profile_health(profile)->losses[CB_LOSS_RING] = 2;
    cb_profile_health(profile)->losses[CB_LOSS_TRACE] = 2;
    g_autofree char *with_bpf = remarks_of(profile);
    assert_contains(with_bpf, "--marks direct");
    assert_contains(with_bpf, "--exclude 'tiny'");

    cb_profile_set_text(profile, "collector", "in-process");
    cb_profile_set_text(profile, "mode", "self");
    g_autofree char *in_process = remarks_of(profile);
    assert_contains(in_process, "2 marks were lost to signal handlers");
    assert_contains(in_process, "mark the loop around it");
    assert_lacks(in_process, "--");
    assert_lacks(in_process, "Those options");

    cb_profile_health(profile)->losses[CB_LOSS_PATHS] = 1;
    g_autofree char *with_option = remarks_of(profile);
    assert_contains(with_option, "raise --max-paths");
    assert_contains(with_option, "Those options are for `cali-bpf run`");
    assert_lacks(with_option, "exclude_regions"); /* which would cure nothing */
}

static void a_cure_that_was_tried_is_not_offered(void **state G_GNUC_UNUSED)
{
    static const struct {
        CbLoss loss;
        const char *key, *without, *with, *cure;
    } cases[] = {
        {CB_LOSS_BEFORE_ATTACH, "mode", "attach", "run", "cali-bpf run"},
        {CB_LOSS_UNSEEN_PROGRAMS, "mode", "attach", "bench", "cali-bpf run"},
        {CB_LOSS_RING, "marks", "auto", "direct", "--marks direct"},
        {CB_LOSS_SAMPLES, "unwind", "dwarf", "fp", "--unwind fp"},
        {CB_LOSS_SAMPLE_CALLERS, "unwind", "fp", "dwarf", "--unwind dwarf"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CbProfile) profile = new_profile();
        cb_profile_health(profile)->losses[cases[i].loss] = 2;
        cb_profile_set_text(profile, cases[i].key, cases[i].without);
        g_autofree char *untried = cb_loss_warning(profile, cases[i].loss);
        assert_contains(untried, cases[i].cure);
        cb_profile_set_text(profile, cases[i].key, cases[i].with);
        g_autofree char *tried = cb_loss_warning(profile, cases[i].loss);
        assert_lacks(tried, cases[i].cure);
    }
}

static void every_recording_command_has_the_options_that_cures_name(void **state G_GNUC_UNUSED)
{
    static const char *const commands[] = {"run",    "attach", "fprof", "ecount",
                                           "dcache", "bench",  "top",   "serve"};
    g_autoptr(CbProfile) profile = new_profile();
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++)
        cb_profile_health(profile)->losses[loss] = 1;
    g_autofree char *run_help = run("\"$0\" run --help", 0); /* for a cure that names the command */
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if ((g_str_equal(commands[i], "top") && !cb_is_built(CB_OPTIONAL_TOP, NULL)) ||
            (g_str_equal(commands[i], "serve") && !cb_is_built(CB_OPTIONAL_SERVE, NULL)))
            continue;
        /* bench makes no trace. */
        cb_profile_health(profile)->losses[CB_LOSS_TRACE] = !g_str_equal(commands[i], "bench");
        g_autofree char *text = remarks_of(profile);
        assert_contains(text, " --");
        g_autofree char *command = g_strdup_printf("\"$0\" %s --help", commands[i]);
        g_autofree char *help = run(command, 0);
        for (const char *at = text; (at = strstr(at + 1, " --"));) {
            g_autofree char *option = g_strndup(at, 1 + strspn(at + 1, G_CSET_a_2_z "-"));
            const gboolean of_run = at - text > 13 && g_str_has_prefix(at - 13, "`cali-bpf run");
            assert_contains(of_run ? run_help : help, option);
        }
    }
}

static void faults_are_told_with_their_cures(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = cb_profile_new();
    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_PATHS] = 1200;
    health->losses[CB_LOSS_THREADS] = 1;
    health->losses[CB_LOSS_KERNEL_EVENTS] = 50;
    cb_profile_add_mismatch(profile, "a", "b\033", 1);
    cb_profile_add_mismatch(profile, "a", "b\033", 2);
    cb_profile_add_mismatch(profile, "c", NULL, 1);
    cb_profile_add_note(profile, "A note.");

    g_autofree char *text = remarks_of(profile);
    assert_int_equal(cb_health_lost_marks(health), 1201);
    assert_contains(text, "it is a checkpoint");
    assert_contains(text, "1,200 marks were past the limit of call paths; raise --max-paths");
    assert_contains(text, "--max-threads");
    assert_contains(text, "\"a\" was ended while \"b\\x1b\" was open (3 times)");
    assert_contains(text, "\"c\" was ended while no region was open (1 time)");
    assert_contains(text, "\nA note.");
}

static void a_rank_speaks_only_of_faults(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_row(profile, add_thread(profile, "app", 1, 1), "work", 1, 1000);
    CbHealth *health = cb_profile_health(profile);
    health->overhead_ns = 100;
    health->losses[CB_LOSS_SAMPLE_UNWIND] = 2;
    cb_profile_add_note(profile, "A note.");
    g_auto(GStrv) none = cb_profile_faults(profile);
    assert_null(none[0]);

    health->losses[CB_LOSS_PATHS] = 1;
    g_auto(GStrv) faults = cb_profile_faults(profile);
    assert_int_equal(g_strv_length(faults), 3);
    assert_contains(faults[0], "--max-paths");
    assert_string_equal(faults[2], "A note.");
}

static void only_costly_tiny_regions_are_flagged(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "big", 1000, 900000000)->overhead_ns = 20000000;
    add_row(profile, thread, "big/rare", 3000, 10)->overhead_ns = 7000;
    add_row(profile, thread, "big/flushed", 999, 10)->overhead_ns = 50000000;
    add_row(profile, thread, "big/it's tiny", 1000000, 5000000)->overhead_ns = 90000000;
    assert_text(remarks_of(profile),
                "\"it's tiny\" is too short to time well: it takes 5 ns and its marks cost 90 ns, "
                "an overhead of 90.0 ms in all; leave it out with --exclude 'it'\\''s tiny'.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_recording_has_none_and_an_empty_one_says_why),
        cmocka_unit_test(cures_fit_the_collector),
        cmocka_unit_test(a_cure_that_was_tried_is_not_offered),
        SCRATCH_TEST(every_recording_command_has_the_options_that_cures_name),
        cmocka_unit_test(faults_are_told_with_their_cures),
        cmocka_unit_test(a_rank_speaks_only_of_faults),
        cmocka_unit_test(only_costly_tiny_regions_are_flagged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
