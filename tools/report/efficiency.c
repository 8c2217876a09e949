/* The efficiencies of a parallel job (analysis/efficiency.h), for people and in JSON. */
#include "tools/analysis/efficiency.h"

#include "loader/base/error.h"
#include "loader/base/lists.h"
#include "tools/analysis/warnings.h"
#include "tools/report/cells.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"

#define FACTORS "parallel_percent,load_balance_percent,communication_percent"
#define OF_MPI "mpi_parallel_percent,mpi_load_balance_percent,mpi_communication_percent"
#define OF_OPENMP "openmp_parallel_percent,openmp_load_balance_percent,openmp_communication_percent"

static const CbGridLayout job_layouts[] = {
    {"elapsed," FACTORS ",mpi_percent,mpi_wait_percent", 24, FALSE},
    {"elapsed," FACTORS, 16, FALSE},
    {FACTORS, 0, TRUE},
};

static const CbGridLayout runtime_layouts[] = {
    {OF_MPI "," OF_OPENMP, 24, FALSE},
    {OF_MPI "," OF_OPENMP, 16, TRUE},
    {"mpi_parallel_percent,openmp_parallel_percent", 0, TRUE},
};

gboolean cb_parallel_check(const CbView *view, CbSubject subject, GError **error)
{
    const CbTeams *teams = view->report->teams;
    if (subject != CB_SHOW_MPI && view->report->n_jobs > 1)
        return cb_fail(error,
                       "efficiencies and delays are of one job, and these are %u; record "
                       "and report each by itself",
                       view->report->n_jobs);
    if (subject == CB_SHOW_EFFICIENCY)
        return teams->has_mpi || teams->has_openmp ||
               cb_fail(error, "efficiencies need the time in MPI or in OpenMP, since a rank or "
                              "thread that waits looks busy; record with --with mpi, --with openmp "
                              "or both");
    if (!teams->has_mpi)
        return cb_fail(error, "no MPI call was recorded; record them with --with mpi");
    return subject != CB_SHOW_DELAYS || cb_report_knows_waits(view->report) ||
           cb_fail(error, "traces and Caliper's files do not tell who made whom wait; record a "
                          "profile with --with mpi");
}

GStrv cb_format_warnings(const CbView *view, const CbFormatOptions *options)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    if (cb_subject_is_parallel(options->subject)) {
        g_auto(GStrv) of_subject = cb_efficiency_warnings(view->report);
        cb_append_strv(warnings, of_subject);
    }
    g_auto(GStrv) general = cb_report_warnings(view->report);
    cb_append_strv(warnings, general);
    g_autofree char *suggestion = cb_adapter_suggestion(view->report->summary);
    if (suggestion && !options->loop_summary && !options->loop_series &&
        !g_strv_contains((const char *const *)general, suggestion))
        g_ptr_array_add(warnings, g_strdup(suggestion));
    return cb_take_strv(warnings);
}

/* Tells of ranks that were left out. */
static char *make_tag(const CbTreeNode *line, const CbSection *section, gboolean as_tree)
{
    const uint64_t n_ranks = line->figures->usage.n_ranks;
    const gboolean is_below = as_tree && line->path->parent;
    const uint64_t expected = (is_below ? line->parent : section->node)->figures->usage.n_ranks;
    g_autofree char *values = is_below ? NULL : cb_format_values_tag(cb_line_values(line));
    if (n_ranks == expected || n_ranks == 0)
        return g_steal_pointer(&values);
    return g_strdup_printf("%s%s(%" G_GUINT64_FORMAT " rank%s)", values ? values : "",
                           values ? " " : "", n_ranks, n_ranks == 1 ? "" : "s");
}

/* Calls, waits and helper threads' regions have no efficiencies, nor has what lies below them. */
static void add_lines(CbFigureTable *table, const CbSection *section, gboolean as_tree)
{
    uint32_t hidden_below = UINT32_MAX;
    for (guint i = 0; i < section->lines->len; i++) {
        const CbTreeNode *line = section->lines->pdata[i];
        const uint32_t depth = line->path->depth;
        if (as_tree && depth > hidden_below)
            continue;
        const gboolean is_hidden =
            cb_path_is_overhead(line->path) || line->figures->usage.max_elapsed_ns == 0;
        hidden_below = is_hidden ? depth : UINT32_MAX;
        if (!is_hidden)
            cb_figure_table_add(table, as_tree ? depth : 1, cb_path_label(line->path, !as_tree),
                                make_tag(line, section, as_tree), line->figures);
    }
}

typedef struct {
    const CbView *view;
    const CbFormatOptions *options;
    gboolean as_tree, only_whole;
    FILE *out;
} EfficiencyPage;

static void print_table(const EfficiencyPage *page, const CbGridLayout *layouts)
{
    const CbView *view = page->view;
    const CbFigures *job = view->report->tree->root->figures;
    const gboolean has_lines = !page->only_whole;
    CbFigureTable table = cb_figure_table_new(!has_lines      ? "Efficiency"
                                              : page->as_tree ? "Region"
                                                              : "Path",
                                              page->options);
    cb_figure_table_add(&table, 1, g_strdup(CB_WHOLE_JOB_LABEL), NULL, job);
    for (guint s = 0; s < view->sections->len && has_lines; s++) {
        const CbSection *section = view->sections->pdata[s];
        if (section->node->figures->usage.n_ranks == 0)
            continue;
        /* A launcher or a shell is a program too, but has no part in the job. */
        if (section->title && (view->report->by > CB_BY_PROGRAM ||
                               section->node->figures->usage.n_ranks < job->usage.n_ranks)) {
            cb_grid_add_title(table.grid, g_strdup(section->title));
            cb_figure_table_add(&table, 1, g_strdup(CB_WHOLE_SECTION_LABEL), NULL,
                                section->node->figures);
        }
        add_lines(&table, section, page->as_tree);
    }
    cb_figure_table_finish(&table, layouts, page->out);
}

char *cb_efficiency_legend(const CbView *view)
{
    const CbTeams *teams = view->report->teams;
    return g_strdup_printf(
        "Parallel%% is the share of the %s that is useful: not in %s. It is "
        "Balance%% (the mean useful "
        "time over the greatest) times Comm%% (the greatest over the elapsed "
        "time). Comm%% falls with %s.",
        teams->has_openmp ? "threads' time" : "ranks' time",
        !teams->has_openmp ? "MPI"
        : teams->has_mpi   ? "MPI, in OpenMP's waits, or idle"
                           : "OpenMP's waits, or idle",
        !teams->has_openmp ? "transfers, and when ranks take turns to be late"
        : teams->has_mpi
            ? "transfers, when ranks take turns to be late, and with OpenMP's locks and own work"
            : "locks, and the runtime's own work");
}

void cb_print_efficiency(const CbView *view, const CbFormatOptions *options, gboolean as_tree,
                         gboolean only_whole, FILE *out)
{
    const EfficiencyPage page = {view, options, as_tree, only_whole, out};
    const CbTeams *teams = view->report->teams;
    const gboolean are_apart = cb_efficiency_has_runtimes_apart(view->report);
    if (teams->has_mpi || !are_apart) {
        print_table(&page, job_layouts);
        g_autofree char *legend = cb_efficiency_legend(view);
        if (view->report->tree->root->figures->efficiency.known & CB_FACTORS_FROM(CB_PARALLEL))
            cb_print_paragraph(CB_STYLE_FAINT, options, out, "%s", legend);
    }
    if (are_apart) {
        print_table(&page, runtime_layouts);
        cb_print_paragraph(CB_STYLE_FAINT, options, out,
                           "MPI's factors take all time outside MPI for useful, and OpenMP's say "
                           "how well each rank's threads used that time. Parallel%% is MPI.par%% "
                           "times OMP.par%%.");
    }
}

/* ---- JSON ---- */

static void set_factors(json_t *object, const CbFigures *figures, CbFactor first)
{
    static const char *const names[] = {"parallel", "load_balance", "communication"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t value = 0;
        if (cb_column_get(&cb_efficiency_columns[first + i], figures, &value))
            json_object_set_new(object, names[i], json_real((double)value / CB_WHOLE));
    }
}

static void set_runtime(json_t *object, const char *name, const CbFigures *figures, CbFactor first)
{
    if (!(figures->efficiency.known & CB_FACTORS_FROM(first)))
        return;
    json_object_set_new(object, name, json_object());
    set_factors(json_object_get(object, name), figures, first);
}

json_t *cb_efficiency_json(const CbFigures *figures)
{
    const CbTimeUsage *usage = &figures->usage;
    const uint32_t known = figures->efficiency.known;
    if (!(known & ((1U << CB_SHARE_MPI) - 1)))
        return NULL;
    json_t *object = json_object();
    set_factors(object, figures, CB_PARALLEL);
    set_runtime(object, "mpi", figures, CB_MPI_PARALLEL);
    set_runtime(object, "openmp", figures, CB_OPENMP_PARALLEL);
    if (figures->efficiency.is_partial)
        json_object_set_new(object, "estimated", json_true());
    json_object_set_new(object, "ranks", cb_json_uint(usage->n_ranks));
    json_object_set_new(object, "threads", cb_json_uint(usage->n_threads));
    json_object_set_new(object, "elapsed_ns", cb_json_uint(usage->max_elapsed_ns));
    if (known & 1U << CB_SHARE_MPI)
        json_object_set_new(object, "mpi_ns", cb_json_uint(usage->mpi_ns));
    return object;
}
