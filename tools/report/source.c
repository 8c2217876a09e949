/* The hot lines in their source files. The recording has no text, so that comes from this machine.
 */
#include "loader/base/lines.h"
#include "loader/base/paths.h"
#include "loader/base/text.h"
#include "tools/report/grid.h"
#include "tools/report/labels.h"
#include "tools/report/parts.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define TOP_LINES 10
#define CONTEXT 2
#define TAB_STOP 8
#define MARGIN "%6s %6s %6s  "
#define MARGIN_WIDTH 22

typedef struct {
    const char *name;
    GHashTable *costs; /* by line */
    GTree *shown;      /* from a line to its text, or to NULL if that was not read */
    uint32_t last_line;
    uint64_t self_weight;
} Source;

static int compare_lines(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    return (left > right) - (left < right);
}

static void free_source(gpointer data)
{
    Source *source = data;
    g_hash_table_unref(source->costs);
    g_tree_unref(source->shown);
    g_free(source);
}

static void show_around(GPtrArray *sources, GHashTable *by_name, const CbTreeNode *cost)
{
    Source *source = g_hash_table_lookup(by_name, cost->frame->file);
    if (!source) {
        source = g_new0(Source, 1);
        source->name = cost->frame->file;
        source->costs = g_hash_table_new(NULL, NULL);
        source->shown = g_tree_new_full(compare_lines, NULL, NULL, g_free);
        g_hash_table_insert(by_name, (gpointer)cost->frame->file, source);
        g_ptr_array_add(sources, source);
    }
    for (size_t line = MAX(cb_frame_line(cost->frame), CONTEXT + 1) - CONTEXT;
         line <= (size_t)cb_frame_line(cost->frame) + CONTEXT; line++)
        g_tree_insert(source->shown, GSIZE_TO_POINTER(line), NULL);
}

/* The files of the hot lines, that of the hottest first. */
static GPtrArray *choose_sources(const CbSampled *sampled, uint64_t *unplaced_weight)
{
    const CbFormatOptions *options = sampled->options;
    CbTreeNode *first = sampled->tree->root->first_child;
    const double least = sampled->view->options.min_percent * (double)sampled->total / 100;
    GPtrArray *sources = g_ptr_array_new_with_free_func(free_source);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    guint n_left = options->top ? options->top : TOP_LINES;
    for (const CbTreeNode *cost = first; cost && n_left > 0; cost = cost->next_sibling) {
        const CbCost *count = &cost->costs[CB_COST_SAMPLES], *weight = &cost->costs[CB_COST_WEIGHT];
        if (cb_frame_line(cost->frame) > 0 &&
            (options->by_inclusive ? count->inclusive : count->self) > 0 &&
            (double)(options->by_inclusive ? weight->inclusive : weight->self) >= least) {
            show_around(sources, by_name, cost);
            n_left--;
        }
    }
    for (CbTreeNode *cost = first; cost; cost = cost->next_sibling) {
        Source *source = g_hash_table_lookup(by_name, cost->frame->file);
        *unplaced_weight += cb_frame_line(cost->frame) == 0 ? cost->costs[CB_COST_WEIGHT].self : 0;
        if (!source)
            continue;
        g_hash_table_insert(source->costs, GSIZE_TO_POINTER(cb_frame_line(cost->frame)), cost);
        source->self_weight += cost->costs[CB_COST_WEIGHT].self;
        source->last_line = MAX(source->last_line, cb_frame_line(cost->frame));
    }
    return sources;
}

/* Below `directory`, the longest end of the name that is a file there; or else the name itself. */
static char *locate(const char *name, const char *directory)
{
    for (const char *end = name; directory && end; end = strchr(end + 1, '/')) {
        g_autofree char *path = g_build_filename(directory, end, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return cb_absolute_path(name, NULL);
}

static char *clean_line(const char *text)
{
    g_auto(GStrv) pieces = g_strsplit(text, "\t", -1);
    GString *line = g_string_new(NULL);
    for (char **piece = pieces; *piece; piece++) {
        g_autofree char *safe = cb_text_for_terminal(*piece);
        g_string_append_printf(line, "%s%*s", safe,
                               piece[1] ? (int)(TAB_STOP - cb_text_width(safe) % TAB_STOP) : 0, "");
    }
    return g_string_free(line, FALSE);
}

/* Fills in the texts. Gives a warning that the caller frees, or NULL if all is well. */
static char *read_source(const CbSampled *sampled, Source *source, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return g_strdup_printf("The file cannot be read (%s); --source-dir says where to look.",
                               g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return g_strdup("This is not a regular file; --source-dir says where to look.");

    g_autoptr(GError) error = NULL;
    CbLines *lines = cb_lines_open(path, &error);
    CbLine line = {0};
    uint64_t n_lines = 0;
    while (lines && n_lines < (uint64_t)source->last_line + CONTEXT &&
           cb_lines_next(lines, &line, &error)) {
        gpointer key = GSIZE_TO_POINTER(n_lines = line.number);
        if (g_tree_lookup_extended(source->shown, key, NULL, NULL))
            g_tree_insert(source->shown, key, clean_line(line.text));
    }
    if (lines)
        cb_lines_free(lines);
    if (error)
        return g_strdup_printf("The file cannot be read: %s.", error->message);
    if (n_lines < source->last_line)
        return g_strdup("The file has changed: it ends before a line that was sampled, so its text "
                        "does not match the figures.");
    const int64_t start_s = cb_profile_time_s(sampled->view->report->summary, "start");
    if (start_s && status.st_mtime > start_s)
        return g_strdup("The file is newer than the recording, so its text may not match the "
                        "figures.");
    return NULL;
}

static void print_line(const CbSampled *sampled, size_t line, const CbTreeNode *cost,
                       const char *text, FILE *out)
{
    const uint64_t total = sampled->total;
    CbFormatOptions unwrapped = *sampled->options;
    const size_t room =
        unwrapped.width ? MAX(unwrapped.width, MARGIN_WIDTH + 10) - MARGIN_WIDTH : SIZE_MAX;
    unwrapped.width = 0;
    g_autofree char *self = cost && cost->costs[CB_COST_SAMPLES].self
                                ? cb_format_share(cost->costs[CB_COST_WEIGHT].self, total)
                                : NULL;
    g_autofree char *inclusive =
        cost ? cb_format_share(cost->costs[CB_COST_WEIGHT].inclusive, total) : NULL;
    g_autofree char *number = g_strdup_printf("%zu", line);
    g_autofree char *fitted = cb_text_shorten(text ? text : "", room);
    g_autofree char *row =
        g_strdup_printf(MARGIN "%s", self ? self : "", inclusive ? inclusive : "", number, fitted);
    cb_print_text(g_strchomp(row), 0, cost ? CB_STYLE_PLAIN : CB_STYLE_FAINT, &unwrapped, out);
}

static gboolean add_line(gpointer line, G_GNUC_UNUSED gpointer text, gpointer lines)
{
    g_ptr_array_add(lines, line);
    return FALSE;
}

static void print_source(const CbSampled *sampled, Source *source, FILE *out)
{
    g_autofree char *path = locate(source->name, sampled->options->source_directory);
    g_autofree char *warning = read_source(sampled, source, path);
    g_autofree char *share = cb_format_share(source->self_weight, sampled->total);
    g_autofree char *name = cb_text_for_terminal(path);
    g_autofree char *title = g_strconcat(name, share ? ": " : NULL, share, "%", NULL);
    fputc('\n', out);
    cb_print_text(title, 2, CB_STYLE_TITLE, sampled->options, out);
    if (warning) {
        g_autofree char *safe = cb_text_for_terminal(warning);
        cb_print_text(safe, 2, CB_STYLE_HOT, sampled->options, out);
    }

    fprintf(out, MARGIN "Source\n", "Self%", "Incl.%", "Line");
    size_t previous = 0;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    g_tree_foreach(source->shown, add_line, lines);
    for (guint i = 0; i < lines->len; i++) {
        const size_t line = GPOINTER_TO_SIZE(lines->pdata[i]);
        const CbTreeNode *cost = g_hash_table_lookup(source->costs, lines->pdata[i]);
        const char *text = g_tree_lookup(source->shown, lines->pdata[i]);
        if (!cost && !text)
            continue;
        if (text && previous > 0 && line > previous + 1)
            fprintf(out, "%*s\n", MARGIN_WIDTH - 2, "...");
        print_line(sampled, line, cost, text, out);
        previous = line;
    }
}

void cb_print_source(const CbSampled *sampled, FILE *out)
{
    uint64_t unplaced_weight = 0;
    g_autoptr(GPtrArray) sources = choose_sources(sampled, &unplaced_weight);
    for (guint i = 0; i < sources->len; i++)
        print_source(sampled, sources->pdata[i], out);
    if (unplaced_weight == 0)
        return;
    g_autofree char *share = cb_format_share(unplaced_weight, sampled->total);
    g_autofree char *sentence = g_strdup_printf(
        "%s%% is in code without line numbers: the kernel, or what was built without -g.", share);
    fputc('\n', out);
    cb_print_text(sentence, 0, CB_STYLE_PLAIN, sampled->options, out);
}
