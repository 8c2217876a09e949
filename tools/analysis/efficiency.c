#include "tools/analysis/efficiency.h"

#include "loader/base/keys.h"
#include "loader/base/lists.h"
#include "loader/base/text.h"
#include "tools/analysis/warnings.h"

#include <string.h>

/* Threads' efficiencies may leave out one part in so many of their time. */
#define UNCOUNTED_PART 20

/* What a node's self time is. */
enum {
    SERIAL = 1 << 0,   /* work outside parallel regions */
    PARALLEL = 1 << 1, /* work in them */
    IN_OPENMP = 1 << 2,
    MPI_IN_SERIAL = 1 << 3,
    MPI_IN_PARALLEL = 1 << 4,
    SETUP = 1 << 5,
    IN_MPI = MPI_IN_SERIAL | MPI_IN_PARALLEL,
    ELAPSED = SETUP - 1,
};

/* What is summed of a team. */
typedef enum {
    SUM_LEADER,
    SUM_SERIAL,
    SUM_TEAM_WORK,
    SUM_TEAM_BUSIEST,
    SUM_MPI,
    SUM_MPI_IN_PARALLEL,
    SUM_THREAD,
    SUM_THREAD_WORK,
    N_SUMS
} TeamSum;

/* One team's part in a line. */
typedef struct {
    uint64_t sums_ns[N_SUMS];
    uint64_t longest_ns, busiest_ns; /* of one thread */
    uint64_t n_entered;
} TeamPart;

typedef struct {
    const CbReport *report;
    CbTree *names;
    guint8 *kinds;   /* by node */
    TeamPart *parts; /* by node, and then by name */
    GPtrArray *entered;
    GArray *chosen;
} Summing;

gboolean cb_path_is_overhead(const CbPath *path)
{
    return cb_path_is_mpi(path) || cb_path_is_openmp_wait(path);
}

static TeamPart *part_of(const Summing *summing, const CbTreeNode *line)
{
    const GPtrArray *nodes = summing->report->tree->nodes;
    const gboolean is_name = line->index >= nodes->len || nodes->pdata[line->index] != line;
    return &summing->parts[line->index + (is_name ? nodes->len : 0)];
}

/* All below an MPI call is MPI's. A task that runs in a barrier is work again. */
static unsigned kind_below(unsigned above, const CbPath *path)
{
    const gboolean in_parallel = (above & (PARALLEL | IN_OPENMP)) != 0;
    if (above & (IN_MPI | SETUP))
        return above;
    if (cb_path_is_mpi(path))
        return cb_path_is_mpi_setup(path) ? SETUP : in_parallel ? MPI_IN_PARALLEL : MPI_IN_SERIAL;
    if (in_parallel && cb_path_is_openmp_wait(path))
        return IN_OPENMP;
    return in_parallel || cb_path_is_openmp_parallel(path) ? PARALLEL : SERIAL;
}

static void classify(const Summing *summing)
{
    const CbTree *tree = summing->report->tree;
    for (guint i = 0; i < tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(tree, i);
        const unsigned above = node->parent ? summing->kinds[node->parent->index] : SERIAL;
        summing->kinds[i] = kind_below(above, node->level == CB_LEVEL_REGION ? node->path : NULL);
        if (above & (PARALLEL | IN_OPENMP))
            (node->flat ? node->flat : node)->figures->efficiency.is_in_parallel = TRUE;
    }
}

/* The lines, the sections and the root that these kinds of the times reach, each with its sum in
 * CB_COST_RANK_NS. The caller frees the array. */
static GPtrArray *sum_kinds(const Summing *summing, const GArray *times, unsigned kinds)
{
    g_array_set_size(summing->chosen, 0);
    for (guint i = 0; i < times->len; i++)
        if (summing->kinds[g_array_index(times, CbNodeTime, i).node->index] & kinds)
            g_array_append_vals(summing->chosen, &g_array_index(times, CbNodeTime, i), 1);
    g_autoptr(GPtrArray) nodes = cb_tree_sum_times(summing->report->tree, summing->chosen);
    if (!summing->names)
        return g_steal_pointer(&nodes);
    GPtrArray *lines = cb_tree_sum_times_by_name(summing->names, nodes);
    for (guint i = 0; i < nodes->len; i++)
        if (((const CbTreeNode *)nodes->pdata[i])->level < CB_LEVEL_VALUES)
            g_ptr_array_add(lines, nodes->pdata[i]);
    return lines;
}

static uint64_t sum_of(const CbTreeNode *line)
{
    return line->costs[CB_COST_RANK_NS].inclusive;
}

static void add_times(const Summing *summing, const GArray *times, unsigned kinds, TeamSum sum)
{
    g_autoptr(GPtrArray) lines = sum_kinds(summing, times, kinds);
    for (guint i = 0; i < lines->len; i++) {
        TeamPart *part = part_of(summing, lines->pdata[i]);
        const uint64_t time_ns = sum_of(lines->pdata[i]);
        part->sums_ns[sum] += time_ns;
        if (sum == SUM_THREAD_WORK)
            part->busiest_ns = MAX(part->busiest_ns, time_ns);
        if (sum != SUM_THREAD)
            continue;
        part->longest_ns = MAX(part->longest_ns, time_ns);
        if (part->n_entered++ == 0)
            g_ptr_array_add(summing->entered, lines->pdata[i]);
    }
}

static void add_member(const Summing *summing, const CbRankTimes *member)
{
    const GArray *times = member->times;
    if (member->rank == CB_TEAM_WORK || member->rank == CB_TEAM_BUSIEST) {
        add_times(summing, times, PARALLEL,
                  member->rank == CB_TEAM_WORK ? SUM_TEAM_WORK : SUM_TEAM_BUSIEST);
        return;
    }
    add_times(summing, times, ELAPSED, SUM_THREAD);
    add_times(summing, times, IN_MPI, SUM_MPI);
    add_times(summing, times, MPI_IN_PARALLEL, SUM_MPI_IN_PARALLEL);
    add_times(summing, times, SERIAL | PARALLEL, SUM_THREAD_WORK);
    if (member->rank == CB_TEAM_LEADER) {
        add_times(summing, times, ELAPSED, SUM_LEADER);
        add_times(summing, times, SERIAL, SUM_SERIAL);
    }
}

static uint64_t less(uint64_t time_ns, uint64_t part_ns)
{
    return time_ns - MIN(part_ns, time_ns);
}

/* A parallel region's counters have its team's work, with their MPI calls. Within one there are
 * only the threads' own regions. */
static CbTimeUsage usage_of(const TeamPart *part, const CbTeam *team, gboolean is_in_parallel)
{
    const uint64_t *ns = part->sums_ns;
    uint64_t n_threads = team->n_threads, elapsed_ns = ns[SUM_LEADER];
    uint64_t useful_ns = ns[SUM_SERIAL] + less(ns[SUM_TEAM_WORK], ns[SUM_MPI_IN_PARALLEL]);
    uint64_t busiest_ns = ns[SUM_SERIAL] + less(ns[SUM_TEAM_BUSIEST], ns[SUM_MPI_IN_PARALLEL]);
    if (is_in_parallel) {
        n_threads = MAX(MIN(part->n_entered, n_threads), 1);
        useful_ns = ns[SUM_THREAD_WORK];
        busiest_ns = part->busiest_ns;
        elapsed_ns = MAX(part->longest_ns, useful_ns / n_threads);
    }
    /* The counters and the regions are timed apart, and differ by the profiler's own time. */
    useful_ns = MIN(useful_ns, n_threads * elapsed_ns);
    busiest_ns = CLAMP(busiest_ns, useful_ns / n_threads, elapsed_ns);
    /* Calls that overlap another thread's calls or work hold the rank up for less than their sum.
     */
    const uint64_t outside_mpi_ns = MAX(less(elapsed_ns, ns[SUM_MPI]), busiest_ns);
    return (CbTimeUsage){
        .n_ranks = 1,
        .n_threads = n_threads,
        .elapsed_ns = elapsed_ns,
        .mpi_ns = elapsed_ns - outside_mpi_ns,
        .useful_ns = useful_ns,
        .busiest_thread_ns = n_threads * busiest_ns,
        .outside_mpi_ns = n_threads * outside_mpi_ns,
        .max_elapsed_ns = elapsed_ns,
        .max_useful_ns = busiest_ns,
        .max_outside_mpi_ns = outside_mpi_ns,
    };
}

static void add_team(const Summing *summing, const CbTeam *team, GArray *ranks)
{
    const CbReport *report = summing->report;
    g_autoptr(GList) members = g_hash_table_get_keys(team->times);
    for (const GList *item = members; item; item = item->next)
        add_member(summing, item->data);

    for (guint i = 0; i < summing->entered->len; i++) {
        CbTreeNode *line = summing->entered->pdata[i];
        TeamPart *part = part_of(summing, line);
        const CbTimeUsage usage = usage_of(part, team, line->figures->efficiency.is_in_parallel);
        cb_usage_merge(&line->figures->usage, &usage);
        if (line == report->tree->root && report->teams->has_mpi && team->rank != CB_NO_RANK)
            g_array_append_vals(ranks, &(CbRankMpi){team->rank, usage.elapsed_ns, usage.mpi_ns}, 1);
        *part = (TeamPart){0};
    }
    g_ptr_array_set_size(summing->entered, 0);
}

static void sum_waits(const Summing *summing)
{
    const CbTree *tree = summing->report->tree;
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(CbNodeTime));
    for (guint i = 0; i < tree->nodes->len; i++) {
        CbNodeTime wait = {cb_tree_node(tree, i), 0};
        if (cb_counters_get(&wait.node->figures->own.counters, CB_ATTRIBUTE(MPI_WAIT_NS),
                            &wait.self_ns))
            g_array_append_val(waits, wait);
    }
    g_autoptr(GPtrArray) lines = sum_kinds(summing, waits, IN_MPI);
    for (guint i = 0; i < lines->len; i++) {
        CbTreeNode *line = lines->pdata[i];
        line->figures->efficiency.mpi_wait_ns = sum_of(line);
    }
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbRankMpi *)left)->rank, ((const CbRankMpi *)right)->rank);
}

GArray *cb_usage_sum(const CbReport *report, CbTree *names)
{
    const CbTeams *teams = report->teams;
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(CbRankMpi));
    if (!teams->has_mpi && !teams->has_openmp)
        return ranks;
    const guint n_nodes = report->tree->nodes->len;
    g_autofree guint8 *kinds = g_new(guint8, n_nodes);
    g_autofree TeamPart *parts = g_new0(TeamPart, n_nodes + (names ? names->nodes->len : 0));
    g_autoptr(GPtrArray) entered = g_ptr_array_new();
    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(CbNodeTime));
    const Summing summing = {report, names, kinds, parts, entered, chosen};
    classify(&summing);

    /* Among ranks, a process that has none is no part of the job. */
    const gboolean has_ranks = g_hash_table_size(teams->all) >
                               (guint)g_hash_table_contains(teams->all, &(int64_t){CB_NO_RANK});
    g_autoptr(GList) all = g_hash_table_get_keys(teams->all);
    for (const GList *item = all; item; item = item->next) {
        const CbTeam *team = item->data;
        if ((team->has_mpi || !teams->has_mpi) && (team->rank != CB_NO_RANK || !has_ranks))
            add_team(&summing, team, ranks);
    }
    sum_waits(&summing);
    g_array_sort(ranks, compare_ranks);
    return ranks;
}

/* ---- What the sums can tell ---- */

static uint64_t number_at(const CbReport *report, const char *key)
{
    const CbMeta *meta = cb_report_meta(report, key);
    return !meta ? 0 : meta->text ? g_ascii_strtoull(meta->text, NULL, 10) : meta->number;
}

static uint64_t job_size(const CbReport *report)
{
    const CbTeam *unranked = g_hash_table_lookup(report->teams->all, &(int64_t){CB_NO_RANK});
    const uint64_t n_ranks = cb_report_n_ranks(report);
    const uint64_t said = MAX(number_at(report, "world_size"), number_at(report, "mpi.world.size"));
    /* Processes of an unknown launcher are ranks, though nothing says which. */
    return MAX(said, n_ranks ? n_ranks : unranked && unranked->has_mpi ? unranked->n_processes : 1);
}

static gboolean lacks_ranks(const CbReport *report)
{
    return report->teams->has_mpi && report->tree->root->figures->usage.n_ranks < job_size(report);
}

/* A parallel region's counters come with the end of a visit. */
static gboolean lacks_teams(const CbTeams *teams)
{
    return teams->counted_ns < teams->parallel_ns - teams->parallel_ns / UNCOUNTED_PART;
}

static uint32_t factors_of_ranks(const CbReport *report, const CbTreeNode *line, uint64_t n_ranks)
{
    const CbTeams *teams = report->teams;
    const CbTimeUsage *usage = &line->figures->usage;
    const gboolean is_region = line->level == CB_LEVEL_REGION;
    if (usage->max_elapsed_ns == 0 || (is_region && cb_path_is_overhead(line->path)) ||
        (is_region ? (line->figures->own.unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)) != 0
                   : teams->lacks_outside))
        return 0;
    if (teams->lacks_workers && line->figures->efficiency.is_in_parallel)
        return 0;
    /* Time in MPI would pass for work. */
    if (!teams->has_mpi && n_ranks > 1)
        return CB_FACTORS_FROM(CB_OPENMP_PARALLEL);

    uint32_t known = CB_FACTORS_FROM(CB_PARALLEL) | (teams->has_mpi ? 1U << CB_SHARE_MPI : 0);
    if (teams->has_mpi && teams->has_openmp)
        known |= CB_FACTORS_FROM(CB_MPI_PARALLEL) | CB_FACTORS_FROM(CB_OPENMP_PARALLEL);
    if (usage->n_ranks > 1 || n_ranks == 1)
        return known;
    /* One rank shows no balance. Nor is a region efficient that the others have no part in. */
    const gboolean is_apart = report->by >= CB_BY_RANK && line->parent && cb_report_n_ranks(report);
    return known & (CB_FACTORS_FROM(CB_OPENMP_PARALLEL) | 1U << CB_SHARE_MPI |
                    (is_apart ? 1U << CB_PARALLEL | 1U << CB_MPI_PARALLEL : 0));
}

static uint32_t known_factors(const CbReport *report, const CbTreeNode *line, uint64_t n_ranks)
{
    const uint32_t known = factors_of_ranks(report, line, n_ranks);
    const gboolean is_unfinished = line->level == CB_LEVEL_REGION &&
                                   cb_path_is_openmp_parallel(line->path) &&
                                   line->figures->own.count == 0;
    return lacks_teams(report->teams) || is_unfinished
               ? known & (CB_FACTORS_FROM(CB_MPI_PARALLEL) | 1U << CB_SHARE_MPI)
               : known;
}

/* Caliper begins to time MPI calls when MPI_Init is all but over. */
static void doubt_callers_of_init(const CbReport *report)
{
    for (guint i = 0; cb_profile_health(report->summary)->uncounted && i < report->tree->nodes->len;
         i++) {
        const CbTreeNode *node = cb_tree_node(report->tree, i);
        if (node->level != CB_LEVEL_REGION || !cb_path_is_mpi_setup(node->path) ||
            !g_str_has_prefix(node->path->name, "MPI_Init"))
            continue;
        for (; node; node = node->parent) {
            node->figures->efficiency.is_partial = TRUE;
            if (node->flat)
                node->flat->figures->efficiency.is_partial = TRUE;
        }
    }
}

void cb_efficiency_judge(const CbReport *report, CbTree *names)
{
    if (report->tree->root->figures->usage.n_ranks == 0 || report->teams->has_sums)
        return;
    const uint64_t n_ranks = job_size(report);
    const gboolean is_partial = lacks_ranks(report), has_waits = cb_report_knows_waits(report);
    for (const CbTree *tree = report->tree; tree; tree = tree == names ? NULL : names) {
        for (guint i = 0; i < tree->nodes->len; i++) {
            const CbTreeNode *line = cb_tree_node(tree, i);
            CbEfficiency *efficiency = &line->figures->efficiency;
            const uint32_t known = known_factors(report, line, n_ranks);
            efficiency->known =
                known | (known & 1U << CB_SHARE_MPI && has_waits ? 1U << CB_SHARE_WAITING : 0);
            efficiency->is_partial = is_partial && (report->by < CB_BY_RANK || !line->parent);
        }
    }
    doubt_callers_of_init(report);
}

gboolean cb_efficiency_has_runtimes_apart(const CbReport *report)
{
    return report->teams->has_openmp && (report->teams->has_mpi || job_size(report) > 1);
}

static gboolean may_hide_calls(const CbReport *report)
{
    const char *excluded = cb_profile_text(report->summary, "exclude");
    return cb_profile_text(report->summary, "include") ||
           (excluded && strstr(excluded, "MPI") != NULL);
}

GStrv cb_efficiency_warnings(const CbReport *report)
{
    const CbTeams *teams = report->teams;
    const uint64_t n_ranks = job_size(report);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *counted = cb_format_count(report->tree->root->figures->usage.n_ranks);
    g_autofree char *all = cb_format_count(n_ranks);
    g_autofree char *helpers = cb_format_count_of(teams->n_mpi_helpers, "thread", "threads");
    if (teams->has_sums) {
        cb_warnings_add(warnings,
                        "There are no efficiencies, since `serve` adds up a program's ranks "
                        "and threads; use `cali-bpf attach`.");
        return cb_take_strv(warnings);
    }
    if (lacks_ranks(report) && g_hash_table_size(report->ranks) == 0)
        cb_warnings_add(warnings,
                        "There are no efficiencies, since the times are not kept apart by rank.");
    else if (lacks_ranks(report) && report->tree->root->figures->usage.n_ranks == 1)
        cb_warnings_add(warnings, "Efficiencies compare ranks, and only one's MPI calls are here.");
    else if (lacks_ranks(report))
        cb_warnings_add(warnings,
                        "The efficiencies are estimates: they rest on the MPI calls of %s of the "
                        "job's %s ranks, and the latest may be among the others.",
                        counted, all);
    else if (report->tree->root->figures->efficiency.is_partial)
        cb_warnings_add(
            warnings, "~ marks the figures in which most of MPI_Init counts as useful time, since "
                      "Caliper times only its end.");
    if (!teams->has_mpi && n_ranks > 1)
        cb_warnings_add(warnings, "MPI's efficiencies need --with mpi. Without it, OpenMP's take a "
                                  "rank's time in MPI for serial work.");
    if (teams->lacks_outside)
        cb_warnings_add(warnings, "The whole job has no efficiencies, since the time outside "
                                  "regions was not recorded.");
    if (lacks_teams(teams))
        cb_warnings_add(warnings,
                        "The threads have no efficiencies, since much of their time is in "
                        "parallel regions that were not seen from begin to end.");
    if (teams->n_mpi_helpers > 0)
        cb_warnings_add(warnings,
                        "A rank is its main thread and that thread's OpenMP workers; the "
                        "efficiencies leave out %s beside those that called MPI.",
                        helpers);
    if (may_hide_calls(report))
        cb_warnings_add(warnings, "Calls and waits that --include or --exclude left out count as "
                                  "useful time.");
    return cb_take_strv(warnings);
}
