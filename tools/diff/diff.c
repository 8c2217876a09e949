#include "tools/diff/diff.h"

#include "loader/base/keys.h"
#include "loader/base/lists.h"
#include "loader/base/text.h"
#include "loader/model/intervals.h"
#include "tools/analysis/tree.h"
#include "tools/analysis/warnings.h"
#include "tools/diff/statistics.h"

#include <math.h>
#include <string.h>

enum {
    OLD,
    NEW,
    N_SIDES
};

/* What is known of a node of the tree that has both sides' regions. */
typedef struct {
    const CbMeasured *measured[N_SIDES];
    double time_ns[N_SIDES]; /* 0 if unknown */
    CbDiffLine *line;
} Pair;

typedef struct {
    CbDiff *diff;
    const CbSide *sides[N_SIDES];
    GHashTable *families; /* from a measure to the CbChange that were tested */
    guint n_unproven;     /* lines that are over the limit, but not significantly slower */
} Work;

static CbSummary summarise(const CbSide *side, const CbMeasured *measured, const char *measure)
{
    const double *values = measured ? cb_side_values(side, measured, measure) : NULL;
    return values ? cb_summarise(values, side->n_runs) : (CbSummary){.mean = NAN};
}

static double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : NAN;
}

static CbChange compare(const Work *work, const CbMeasured *const measured[N_SIDES],
                        const char *measure)
{
    const CbSummary old = summarise(work->sides[OLD], measured[OLD], measure);
    const CbSummary new = summarise(work->sides[NEW], measured[NEW], measure);
    const CbTest test = old.n > 1 && new.n > 1 ? cb_test_means(&old, &new) : (CbTest){NAN, NAN};
    return (CbChange){
        .measure = measure,
        .old_mean = old.mean,
        .new_mean = new.mean,
        .percent = old.mean == new.mean ? 0 : percent_of(new.mean - old.mean, old.mean),
        .margin_percent = percent_of(test.margin, old.mean),
        .p = test.p,
        .adjusted_p = test.p,
    };
}

static void enlist(Work *work, CbChange *change, const char *family)
{
    GPtrArray *members = g_hash_table_lookup(work->families, family);
    if (!members)
        g_hash_table_insert(work->families, (gpointer)family, members = g_ptr_array_new());
    g_ptr_array_add(members, change);
}

static CbDiffLine *make_line(Work *work, const CbMeasured *const measured[N_SIDES],
                             const char *time)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (gpointer)g_intern_static_string(time));
    for (int side = OLD; side < N_SIDES; side++)
        if (measured[side])
            cb_measured_list(measured[side], names);

    CbDiffLine *line = g_new0(CbDiffLine, 1);
    line->presence = !measured[OLD] ? CB_ADDED : !measured[NEW] ? CB_GONE : CB_IN_BOTH;
    line->changes = g_new(CbChange, names->len);
    for (guint i = 0; i < names->len; i++) {
        CbChange *change = &line->changes[line->n_changes];
        *change = compare(work, measured, names->pdata[i]);
        line->n_changes += i == 0 || !isnan(change->old_mean) || !isnan(change->new_mean);
        /* The command's time can fail a comparison as a region's can, so they are one family. */
        if (!isnan(change->p))
            enlist(work, change, i == 0 ? CB_MEASURE_INCLUSIVE : change->measure);
    }
    return line;
}

static void free_line(gpointer line)
{
    if (line)
        g_free(((CbDiffLine *)line)->changes);
    g_free(line);
}

/* ---- The tree ---- */

static void measure_side(const Work *work, Pair *pair, int side, const CbPath *path)
{
    pair->measured[side] = cb_side_region(work->sides[side], path);
    pair->time_ns[side] =
        fmax(0, summarise(work->sides[side], pair->measured[side], CB_MEASURE_INCLUSIVE).mean);
}

static void add_side(const Work *work, CbTree *tree, GArray *pairs, int side)
{
    const CbProfile *summary = work->sides[side]->summary;
    const GPtrArray *theirs = cb_profile_contents(summary)->paths;
    g_autofree const CbPath **ours = cb_profile_copy_paths(work->diff->paths, summary);
    measure_side(work, &g_array_index(pairs, Pair, 0), side, NULL);
    for (guint i = 0; i < theirs->len; i++) {
        if (!cb_side_region(work->sides[side], theirs->pdata[i]))
            continue;
        const CbTreeNode *node = cb_tree_region(tree, tree->root, ours[i]);
        g_array_set_size(pairs, tree->nodes->len);
        measure_side(work, &g_array_index(pairs, Pair, node->index), side, theirs->pdata[i]);
    }
}

static int longest_first(const CbTreeNode *a, const CbTreeNode *b, const void *pairs)
{
    const double *a_ns = ((const Pair *)pairs)[a->index].time_ns;
    const double *b_ns = ((const Pair *)pairs)[b->index].time_ns;
    int order = CB_COMPARE(MAX(b_ns[OLD], b_ns[NEW]), MAX(a_ns[OLD], a_ns[NEW]));
    order = order ? order : strcmp(a->path->name, b->path->name);
    return order ? order : CB_COMPARE(b->index, a->index);
}

/* A child is never the larger, so it goes with its parent. */
static gboolean is_large_enough(const Pair *pair, const Pair *root, double min_percent)
{
    gboolean large = FALSE;
    for (int side = OLD; side < N_SIDES; side++)
        large |=
            pair->measured[side] && pair->time_ns[side] * 100 >= min_percent * root->time_ns[side];
    return large;
}

static void compare_regions(Work *work)
{
    CbDiff *diff = work->diff;
    g_autoptr(CbTree) tree = cb_tree_new(0, FALSE);
    g_autoptr(GArray) all = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Pair)), 1);
    add_side(work, tree, all, OLD);
    add_side(work, tree, all, NEW);
    Pair *pairs = (Pair *)all->data;
    if (pairs->measured[OLD] || pairs->measured[NEW])
        diff->total = make_line(work, pairs->measured, CB_MEASURE_INCLUSIVE);

    cb_tree_sort(tree, longest_first, pairs);
    for (const CbTreeNode *node = tree->root; (node = cb_tree_next(node, tree->root));) {
        Pair *pair = &pairs[node->index];
        /* What lies outside the regions comes and goes with the options, not with the program. */
        if (node->path->kind != CB_KIND_REGION && !(pair->measured[OLD] && pair->measured[NEW]))
            continue;
        const CbDiffLine *parent = pairs[node->parent->index].line;
        if ((node->path->parent && !parent) ||
            !is_large_enough(pair, pairs, diff->options.min_percent)) {
            diff->n_hidden++;
            continue;
        }
        pair->line = make_line(work, pair->measured, CB_MEASURE_INCLUSIVE);
        pair->line->path = node->path;
        pair->line->parent = parent;
        g_ptr_array_add(diff->regions, pair->line);
    }
}

/* ---- Verdicts ---- */

static void judge_family(gpointer measure G_GNUC_UNUSED, gpointer data,
                         gpointer unused G_GNUC_UNUSED)
{
    const GPtrArray *members = data;
    g_autofree double **p_values = g_new(double *, members->len);
    for (guint i = 0; i < members->len; i++)
        p_values[i] = &((CbChange *)members->pdata[i])->adjusted_p;
    cb_holm_adjust(p_values, members->len);
    for (guint i = 0; i < members->len; i++) {
        CbChange *change = members->pdata[i];
        change->verdict = change->adjusted_p >= CB_SIGNIFICANCE ? CB_VERDICT_UNCLEAR
                          : change->new_mean > change->old_mean ? CB_VERDICT_HIGHER
                                                                : CB_VERDICT_LOWER;
    }
}

static void apply_limit(gpointer data, gpointer state)
{
    const CbDiffLine *line = data;
    Work *work = state;
    CbDiff *diff = work->diff;
    if (!line)
        return;
    const CbChange *time = &line->changes[0];
    diff->n_tested += time->verdict != CB_VERDICT_UNTESTED;
    if (!diff->options.has_limit || time->percent <= diff->options.limit_percent)
        return;
    if (time->verdict == CB_VERDICT_HIGHER)
        g_ptr_array_add(diff->failures, data);
    work->n_unproven += time->verdict == CB_VERDICT_UNCLEAR;
}

/* ---- What differed between the machines and builds ---- */

/* These differ between any two recordings. The last four are Caliper's. */
static const char *const passing[] = {
    "start",
    "start_us",
    "pid",
    "targets",
    "duration_ns",
    "rank",
    "mpi.rank",
    CB_META_JOB,
    CB_META_RANK_START,
    CB_META_RANK_END,
    "clock_resolution_ns",
    "load",
    "runs",
    CB_META_SERVE_ID,
    CB_META_SERVE_INTERVAL,
    "launchdate",
    "starttime.sec",
    "starttime.nsec",
    "opts:output",
    NULL,
};

/* The same of the globals: Adiak's. */
static const char *const passing_globals[] = {"launchdate", "launchday", "walltime",
                                              "cputime",    "systime",   NULL};

/* Options that any recording states if they were given, and that change what the regions hold. */
static const char *const filters[] = {"include", "exclude", NULL};

static void free_difference(gpointer data)
{
    CbDifference *difference = data;
    g_free(difference->key);
    g_free(difference->old_text);
    g_free(difference->new_text);
    g_free(difference);
}

static char *join_values(GHashTable *table, const char *key)
{
    const GPtrArray *values = g_hash_table_lookup(table, key);
    if (!values)
        return NULL;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    cb_append_all(sorted, values);
    g_ptr_array_sort(sorted, cb_compare_texts);
    if (sorted->len > CB_MAX_DISTINCT)
        sorted->pdata[CB_MAX_DISTINCT] = "...";
    g_ptr_array_add(sorted, NULL);
    return g_strjoinv(" | ", (char **)sorted->pdata);
}

static GList *sorted_keys(GHashTable *first, GHashTable *second)
{
    GList *keys = g_hash_table_get_keys(first);
    return g_list_sort(second ? g_list_concat(keys, g_hash_table_get_keys(second)) : keys,
                       (GCompareFunc)strcmp);
}

/* Unless the sides are `alike`, a key that one lacks is most likely one that it never looked for.
 */
static void compare_tables(GPtrArray *differences, GHashTable *old_table, GHashTable *new_table,
                           gboolean is_global, gboolean alike)
{
    g_autoptr(GList) keys = sorted_keys(old_table, new_table);
    for (const GList *item = keys; item; item = item->next) {
        const char *key = item->data;
        if ((item->prev && strcmp(item->prev->data, key) == 0) ||
            g_strv_contains(is_global ? passing_globals : passing, key))
            continue;
        CbDifference *difference = g_new(CbDifference, 1);
        *difference = (CbDifference){g_strdup(key), join_values(old_table, key),
                                     join_values(new_table, key), is_global};
        if (g_strcmp0(difference->old_text, difference->new_text) != 0 &&
            (alike || g_strv_contains(filters, key) ||
             (difference->old_text && difference->new_text)))
            g_ptr_array_add(differences, difference);
        else
            free_difference(difference);
    }
}

static gboolean is_ours(const CbSide *side)
{
    return cb_profile_meta(side->summary, "version") != NULL;
}

/* CbDifference, by key. */
static GPtrArray *find_differences(const CbSide *old_side, const CbSide *new_side)
{
    GPtrArray *differences = g_ptr_array_new_with_free_func(free_difference);
    const gboolean same_tool = is_ours(old_side) == is_ours(new_side);
    compare_tables(differences, old_side->meta, new_side->meta, FALSE,
                   same_tool && old_side->from_bench == new_side->from_bench);
    compare_tables(differences, old_side->globals, new_side->globals, TRUE, same_tool);
    return differences;
}

static void add_warning(GPtrArray *warnings, const char *name, const char *sentence)
{
    g_autofree char *text = g_strconcat(name, ": ", sentence, NULL);
    g_autofree char *safe = cb_text_for_terminal(text);
    g_ptr_array_add(warnings, g_strdup(safe));
}

static gboolean names_ranks(const CbSide *side)
{
    for (guint run = 0; run < side->n_ranks->len; run++)
        if (g_array_index(side->n_ranks, double, run) > 0)
            return TRUE;
    return FALSE;
}

/* What a side lacks, and how its files disagree, each after its name, as in "Old: ". */
static void warn_of_side(const CbSide *side, const CbSide *other, const char *name,
                         GPtrArray *warnings)
{
    g_autoptr(GList) keys = sorted_keys(side->meta, NULL);
    g_autoptr(GString) mixed = g_string_new(NULL);
    for (const GList *item = keys; item && side->n_runs > 1; item = item->next) {
        const GPtrArray *values = g_hash_table_lookup(side->meta, item->data);
        if (values->len > 1 && !g_strv_contains(passing, item->data))
            g_string_append_printf(mixed, "%s%s", mixed->len ? ", " : "", (char *)item->data);
    }
    if (mixed->len > 0) {
        g_string_prepend(mixed, "The recordings are taken for repeated runs, but differ in ");
        add_warning(warnings, name, g_string_append_c(mixed, '.')->str);
    }
    if (side->per_rank && !names_ranks(side) && names_ranks(other))
        add_warning(warnings, name, "It names no ranks, and is taken as one rank.");
    if (side->n_samples > 0) {
        g_autofree char *count = cb_format_count_of(side->n_samples, "sample", "samples");
        g_autofree char *sentence = g_strdup_printf(
            "It has %s. Functions are not compared; `cali-bpf report --functions` shows them.",
            count);
        add_warning(warnings, name, sentence);
    }
    g_auto(GStrv) doubts = cb_health_warnings(side->summary);
    for (char **doubt = doubts; *doubt; doubt++)
        add_warning(warnings, name, *doubt);
}

/* ---- The whole ---- */

CbDiff *cb_diff_new(const CbSide *old_side, const CbSide *new_side, const CbDiffOptions *options)
{
    CbDiff *diff = g_new(CbDiff, 1);
    *diff = (CbDiff){
        .old_side = old_side,
        .new_side = new_side,
        .options = *options,
        .regions = g_ptr_array_new_with_free_func(free_line),
        .failures = g_ptr_array_new(),
        .paths = cb_profile_new(),
    };
    diff->tested = diff->old_side->n_runs > 1 && diff->new_side->n_runs > 1;
    g_autoptr(GHashTable) families =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    Work work = {diff, {old_side, new_side}, families, 0};

    const CbMeasured *commands[] = {cb_side_command(old_side), cb_side_command(new_side)};
    if (commands[OLD] && commands[NEW])
        diff->command = make_line(&work, commands, CB_MEASURE_ELAPSED);
    compare_regions(&work);
    g_hash_table_foreach(families, judge_family, NULL);
    apply_limit(diff->command, &work);
    apply_limit(diff->total, &work);
    g_ptr_array_foreach(diff->regions, apply_limit, &work);

    diff->differences = find_differences(diff->old_side, diff->new_side);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    if (!diff->tested)
        g_ptr_array_add(warnings, g_strdup("With a single run on a side, noise cannot be told from "
                                           "change. Repeat both with `cali-bpf bench`."));
    if (work.n_unproven > 0)
        cb_warnings_add(warnings,
                        "Over the limit, but within the noise: %u of the times. More runs, or a "
                        "quieter machine, would tell.",
                        work.n_unproven);
    warn_of_side(diff->old_side, diff->new_side, "Old", warnings);
    warn_of_side(diff->new_side, diff->old_side, "New", warnings);
    diff->warnings = cb_take_strv(warnings);
    return diff;
}

void cb_diff_free(CbDiff *diff)
{
    if (!diff)
        return;
    free_line(diff->command);
    free_line(diff->total);
    g_ptr_array_unref(diff->regions);
    g_ptr_array_unref(diff->failures);
    g_ptr_array_unref(diff->differences);
    g_strfreev(diff->warnings);
    cb_profile_free(diff->paths);
    g_free(diff);
}

const CbChange *cb_diff_change(const CbDiffLine *line, const char *measure)
{
    for (guint i = 0; i < line->n_changes; i++)
        if (strcmp(line->changes[i].measure, measure) == 0)
            return &line->changes[i];
    return NULL;
}

const char *cb_diff_why_unjudged(const CbDiff *diff)
{
    const CbHealth *old = &cb_profile_contents(diff->old_side->summary)->health;
    const CbHealth *new = &cb_profile_contents(diff->new_side->summary)->health;
    if (old->truncated || new->truncated)
        return "a file was cut short; copy or record it again";
    if (!old->complete || !new->complete)
        return "a recording is a checkpoint, which has only part of a run; record it again";
    if (cb_health_lost_marks(old) > 0 || cb_health_lost_marks(new) > 0)
        return "marks were lost, so some regions lack time; do as the warning says, and record "
               "it again";
    if (!diff->tested)
        return "a single run cannot show that a slow-down is significant; record each side with "
               "`cali-bpf bench`, or give directories of several recordings";
    return diff->n_tested == 0 ? "the two sides have no time in common to compare" : NULL;
}
