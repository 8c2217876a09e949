#include "tools/analysis/reduce.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "tools/analysis/view.h"

#define MAX_NOTES 64
#define MAX_GLOBALS 4096

CbProfile *cb_profile_copy(const CbProfile *profile)
{
    CbProfile *copy = profile ? cb_profile_new() : NULL;
    if (profile)
        cb_profile_append(copy, profile);
    return copy;
}

void cb_reduce_begin(CbProfile *profile, int64_t rank, uint64_t n_ranks)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    if (processes->len == 0) /* it has made no mark, but is not missing */
        cb_profile_add_process(profile, &(CbProcess){.merged = 1});
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        process->has_rank = TRUE;
        process->rank = rank;
    }
    cb_profile_unset_meta(profile, "rank");
    cb_profile_set_number(profile, "world_size", n_ranks);
    cb_profile_set_number(profile, CB_META_REDUCED, 1);
}

/* ---- The summary ---- */

static uint64_t take_number(CbProfile *profile, const char *key)
{
    const uint64_t number = cb_profile_number(profile, key);
    cb_profile_unset_meta(profile, key);
    return number;
}

/* What only some ranks say of themselves, such as their host, is not true of the job. */
static void drop_disputed(CbProfile *profile, const CbProfile *other)
{
    static const char *const of_any[] = {"start", "start_us", "command", "counters_missing", NULL};
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    for (guint i = all->len; i-- > 0;) {
        const CbMeta *own = all->pdata[i], *theirs = cb_profile_meta(other, own->key);
        if (!g_strv_contains(of_any, own->key) &&
            (!theirs || g_strcmp0(own->text, theirs->text) != 0 || own->number != theirs->number))
            cb_profile_unset_meta(profile, own->key);
    }
}

static void join(CbProfile *into, CbProfile *from)
{
    const uint64_t n_ranks =
        take_number(into, CB_META_REDUCED) + take_number(from, CB_META_REDUCED);
    const uint64_t own_ns = take_number(into, "duration_ns");
    const uint64_t other_ns = take_number(from, "duration_ns");
    drop_disputed(into, from);
    drop_disputed(from, into);
    cb_profile_append(into, from);
    cb_profile_set_number(into, CB_META_REDUCED, n_ranks);
    cb_profile_set_number(into, "duration_ns", MAX(own_ns, other_ns));
    if (cb_profile_limit_summary(into, MAX_NOTES, MAX_GLOBALS))
        cb_profile_add_note(into, "The ranks have more notes or globals than a job's profile "
                                  "holds; use.mpi=false keeps each rank's.");
}

/* ---- Which ranks stay whole ---- */

/* The greatest of each are kept. */
enum {
    BY_LEAST_MPI,
    BY_EXCESS, /* its self times beyond the mean of their paths: for a job whose MPI calls were not
                  recorded */
    BY_MOST_MPI,
    BY_LONGEST,
    BY_LEAST_USEFUL,
    BY_LOWEST,
    N_CRITERIA
};
static const guint quotas[N_CRITERIA] = {12, 11, 4, 2, 2, 1};

typedef struct {
    int64_t rank;
    double scores[N_CRITERIA];
    gboolean stays;
} Candidate;

static Candidate *candidate_of(GHashTable *candidates, const CbProcess *process)
{
    return process->has_rank ? g_hash_table_lookup(candidates, &process->rank) : NULL;
}

static void score(GHashTable *candidates, const CbContents *contents)
{
    struct {
        double self_ns, threads;
    } *sums = g_malloc0_n(contents->paths->len + 1, sizeof *sums);
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (row->path) {
            sums[row->path->index].self_ns += (double)row->metrics.self_ns;
            sums[row->path->index].threads += (double)MAX(row->metrics.threads, 1);
        }
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        Candidate *candidate = candidate_of(candidates, row->thread->process);
        if (!candidate || !row->path)
            continue;
        const double self_ns = (double)row->metrics.self_ns;
        const double mean_ns = sums[row->path->index].self_ns / sums[row->path->index].threads;
        candidate->scores[BY_LONGEST] += self_ns;
        if (!cb_path_is_mpi(row->path)) {
            candidate->scores[BY_LEAST_USEFUL] -= self_ns;
            candidate->scores[BY_EXCESS] += MAX(self_ns - mean_ns, 0);
        } else if (!cb_path_is_mpi_setup(row->path)) {
            candidate->scores[BY_MOST_MPI] += self_ns;
            candidate->scores[BY_LEAST_MPI] -= self_ns;
        }
    }
    g_free(sums);
}

static int best_first(gconstpointer left, gconstpointer right, gpointer criterion)
{
    const Candidate *a = left, *b = right;
    const int by = GPOINTER_TO_INT(criterion);
    int order = CB_COMPARE(b->scores[by], a->scores[by]);
    order = order ? order : CB_COMPARE(b->scores[BY_EXCESS], a->scores[BY_EXCESS]);
    return order ? order : CB_COMPARE(a->rank, b->rank);
}

/* Gives a set of Candidate. */
static GHashTable *choose(const CbContents *contents)
{
    GHashTable *candidates = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < contents->processes->len; i++) {
        const CbProcess *process = contents->processes->pdata[i];
        const Candidate new = {.rank = process->rank, .scores[BY_LOWEST] = -(double)process->rank};
        if (process->has_rank)
            g_hash_table_add(candidates, cb_memdup(&new, sizeof new));
    }
    score(candidates, contents);
    g_autoptr(GList) all = g_hash_table_get_keys(candidates);
    for (int by = 0; by < N_CRITERIA; by++) {
        all = g_list_sort_with_data(all, best_first, GINT_TO_POINTER(by));
        guint n = 0;
        for (const GList *item = all; item && n < quotas[by]; item = item->next, n++)
            ((Candidate *)item->data)->stays = TRUE;
    }
    return candidates;
}

static gboolean stays(const CbProcess *process, const void *candidates)
{
    const Candidate *candidate = candidate_of((GHashTable *)candidates, process);
    return candidate && candidate->stays;
}

/* ---- Adding up the others ---- */

typedef struct {
    GHashTable *candidates;
    const char *program; /* interned */
} Merging;

static gboolean is_merged(const CbProcess *process, const Merging *merging)
{
    return process->program == merging->program && !stays(process, merging->candidates);
}

static gboolean is_newly_merged(const CbProcess *process, const void *merging)
{
    return process->has_rank && is_merged(process, merging);
}

/* From a report of those ranks, so that the figures are the very ones that it would show. */
static void add_spreads_of_lines(CbProfile *into, const CbProcess *sum, const CbProfile *part,
                                 gboolean flat)
{
    g_autoptr(CbReport) report = cb_report_new(CB_BY_NOTHING, flat, FALSE);
    report->is_part_of_job = report->mpi->only_waits = TRUE;
    cb_report_add(report, part, "");
    g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){0});
    const CbTree *tree = view->report->tree;
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tree->nodes->len; i++) {
        CbTreeNode *node = cb_tree_node(tree, i), *line = flat ? node->flat : node;
        if (node->level == CB_LEVEL_REGION && g_hash_table_add(lines, line))
            cb_profile_add_spread(into,
                                  &(CbSpread){sum, cb_profile_graft(into, NULL, node->path),
                                              cb_profile_group_like(into, cb_line_values(node)),
                                              flat, line->figures->ranks, line->figures->usage});
    }
    if (!flat)
        cb_profile_add_spread(into,
                              &(CbSpread){.process = sum, .usage = tree->root->figures->usage});
}

static void add_spreads(CbProfile *into, CbProcess *sum, const CbProfile *from,
                        const Merging *merging)
{
    g_autoptr(CbProfile) part = cb_profile_new();
    cb_profile_append_some(part, from, is_newly_merged, merging);
    const GPtrArray *processes = cb_profile_contents(part)->processes;
    g_autoptr(GHashTable) ranks = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < processes->len; i++)
        g_hash_table_add(ranks, &((CbProcess *)processes->pdata[i])->rank);
    sum->n_ranks += g_hash_table_size(ranks);
    cb_profile_add_spread(
        into, &(CbSpread){.process = sum, .inclusive.n_ranks = g_hash_table_size(ranks)});
    add_spreads_of_lines(into, sum, part, FALSE);
    add_spreads_of_lines(into, sum, part, TRUE);
}

/* Threads are told apart only by where they were started, since their names may hold a rank. */
static void add_threads(CbProfile *into, const CbProcess *sum, const CbContents *from,
                        GHashTable *owners)
{
    g_autoptr(GHashTable) by_origin = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < from->threads->len; i++) {
        CbThread *thread = from->threads->pdata[i];
        if (!g_hash_table_contains(owners, thread->process))
            continue;
        CbThread *pool = g_hash_table_lookup(by_origin, thread->origin);
        if (!pool) {
            pool = cb_profile_add_thread(
                into, &(CbThread){.process = sum,
                                  .origin = cb_profile_graft(into, NULL, thread->origin)});
            g_hash_table_insert(by_origin, (gpointer)thread->origin, pool);
        }
        pool->merged += thread->merged;
        pool->continued += thread->continued;
        g_hash_table_insert(owners, thread, pool);
    }
}

static void merge_program(CbProfile *into, const CbProfile *from, const Merging *merging)
{
    const CbContents *contents = cb_profile_contents(from);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    CbProcess *sum = NULL;
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        if (!is_merged(process, merging))
            continue;
        if (!sum)
            sum = cb_profile_add_process(into, &(CbProcess){.program = process->program,
                                                            .build_id = process->build_id,
                                                            .has_continued = TRUE});
        sum->merged += process->merged;
        sum->continued += process->continued;
        sum->n_ranks += process->n_ranks;
        g_hash_table_insert(owners, process, sum);
    }
    if (!sum)
        return;
    add_threads(into, sum, contents, owners);
    const GPtrArray *rows = cb_profile_contents(into)->rows;
    const guint first_row = rows->len;
    cb_profile_append_data(into, from, owners);
    for (guint i = first_row; i < rows->len; i++)
        cb_mpi_times_forget_peers(&((CbRow *)rows->pdata[i])->metrics.mpi);
    add_spreads(into, sum, from, merging);
}

CbProfile *cb_reduce(CbProfile *first, CbProfile *second)
{
    g_autoptr(CbProfile) both = first;
    join(both, second);
    cb_profile_free(second);
    if (cb_profile_number(both, CB_META_REDUCED) <= CB_WHOLE_RANKS)
        return g_steal_pointer(&both);

    const CbContents *contents = cb_profile_contents(both);
    g_autoptr(GHashTable) candidates = choose(contents);
    CbProfile *reduced = cb_profile_new();
    cb_profile_append_some(reduced, both, stays, candidates);
    g_autoptr(GHashTable) programs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->processes->len; i++) {
        const char *program = ((const CbProcess *)contents->processes->pdata[i])->program;
        if (g_hash_table_add(programs, (gpointer)program))
            merge_program(reduced, both, &(Merging){candidates, program});
    }
    return reduced;
}

void cb_reduction_add(CbReduction *reduction, CbProfile *profile)
{
    CbProfile **sum = reduction->sums;
    for (; *sum; sum++)
        profile = cb_reduce(g_steal_pointer(sum), profile);
    *sum = profile;
}

CbProfile *cb_reduction_finish(CbReduction *reduction)
{
    CbProfile *sum = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(reduction->sums); i++) {
        CbProfile *earlier = g_steal_pointer(&reduction->sums[i]);
        if (earlier)
            sum = sum ? cb_reduce(earlier, sum) : earlier;
    }
    return sum;
}
