/* cali-bpf diff */
#include "tools/cali/decode.h"
#include "tools/cli/cli.h"
#include "tools/cli/reading.h"
#include "tools/diff/diff.h"
#include "tools/session/output/file_names.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    void (*print)(const CbDiff *diff, const CbFormatOptions *options, FILE *out);
    gboolean is_data;
} Format;

static const Format formats[] = {
    {"text", cb_diff_format_text, FALSE},
    {"markdown", cb_diff_format_markdown, FALSE},
    {"json", cb_diff_format_json, TRUE},
    {"html", cb_diff_format_html, TRUE},
    {0},
};

static const CbUsage usage = {
    .operands = "OLD NEW",
    .summary = "Compare two recordings region by region, and tell change from noise.",
    .details = "OLD and NEW are each a file of `cali-bpf bench`, a single recording, or a\n"
               "directory whose recordings are repeated runs. It takes two runs a side to test.",
    .example = "cali-bpf diff before.cali after.cali\n"
               "cali-bpf diff --fail-above 5 --format markdown main.cali branch.cali",
};

static int compare_names(gconstpointer left, gconstpointer right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static GStrv list_recordings(const char *operand, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (strcmp(operand, "-") == 0 || !g_file_test(operand, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(paths, g_strdup(operand));
    } else {
        g_autoptr(GDir) directory = g_dir_open(operand, 0, error);
        if (!directory)
            return NULL;
        for (const char *name; (name = g_dir_read_name(directory));)
            if (cb_is_recording_name(name))
                g_ptr_array_add(paths, g_build_filename(operand, name, NULL));
    }
    if (paths->len == 0) {
        cb_fail(error, "the directory %s holds no .cali or .cali.gz file", operand);
        return NULL;
    }
    g_ptr_array_sort(paths, compare_names);
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&paths), FALSE);
}

static gboolean add_file(const char *path, const CbProgress *progress, gboolean *truncated,
                         void *side, GError **error)
{
    g_autoptr(CbProfile) profile = cb_profile_read_runs(path, progress, error);
    *truncated = profile && cb_profile_health(profile)->truncated;
    return profile && cb_side_add(side, profile, path, error);
}

static gboolean read_side(const char *operand, CbSide *side, GError **error)
{
    g_auto(GStrv) paths = list_recordings(operand, error);
    if (paths)
        cb_inputs_drop_stale(paths, FALSE);
    return paths && cb_inputs_read(paths, TRUE, add_file, side, error) &&
           cb_side_finish(side, error);
}

int cb_cmd_diff(int argc, char **argv, GError **error)
{
    g_autofree char *format_name = NULL;
    g_autofree char *limit = NULL;
    g_autofree char *min_percent = NULL;
    const GOptionEntry entries[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format_name,
         "text (the default), markdown, json or html", "FORMAT"},
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &limit,
         "Exit with 1 on a significant slow-down of more than this", "PERCENT"},
        {"min-percent", 0, 0, G_OPTION_ARG_FILENAME, &min_percent,
         "Neither show nor test regions with a smaller share of the time", "PERCENT"},
        {0},
    };
    if (!cb_parse_options(&usage, entries, &argc, &argv, error))
        return 2;
    CbDiffOptions options = {.has_limit = limit != NULL};
    guint format = 0;
    if (!CB_PARSE_CHOICE("--format", format_name, formats, &format, error) ||
        !cb_parse_percent("--fail-above", limit, 100000, &options.limit_percent, error) ||
        !cb_parse_percent("--min-percent", min_percent, 100, &options.min_percent, error))
        return 2;
    if (argc != 3)
        return cb_fail_usage(error, "diff takes two recordings, OLD and NEW; for several runs a "
                                    "side, give two directories");
    if (strcmp(argv[1], "-") == 0 && strcmp(argv[2], "-") == 0)
        return cb_fail_usage(error, "only one side can come from standard input");

    g_autoptr(CbSide) old_side = cb_side_new();
    g_autoptr(CbSide) new_side = cb_side_new();
    if (!read_side(argv[1], old_side, error) || !read_side(argv[2], new_side, error))
        return 1;
    cb_sides_align(old_side, new_side);
    g_autoptr(CbDiff) diff = cb_diff_new(old_side, new_side, &options);
    const CbFormatOptions terminal = cb_describe_terminal(STDOUT_FILENO);
    formats[format].print(diff, &terminal, stdout);
    fflush(stdout);
    if (formats[format].is_data) {
        cb_inputs_tell_losses(diff->old_side->summary);
        cb_inputs_tell_losses(diff->new_side->summary);
    }

    /* Not 0, or a check that can never fail would pass for one; and not 1, which means slower. */
    if (limit && cb_diff_why_unjudged(diff))
        return cb_fail_usage(error, "--fail-above has no verdict: %s", cb_diff_why_unjudged(diff));
    return diff->failures->len > 0;
}
