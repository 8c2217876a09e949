#include "tools/analysis/teams.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "loader/model/intervals.h"

/* What a path is, or lies in; and what a thread has. */
enum {
    CALL = 1 << 0,
    SETUP = 1 << 1,
    PARALLEL = 1 << 2,
    /* Only threads have these. */
    REGION = 1 << 3,
    OUTSIDE = 1 << 4,
    UNMARKED = 1 << 5, /* a call or a parallel region in no other region */
};

typedef struct {
    const CbThread *thread;
    unsigned has;          /* in its own rows, and not those of work for another */
    gboolean starts_teams; /* outermost ones */
    uint64_t mpi_ns, time_ns;
    int64_t key; /* of its times; 0 until a worker has any */
    /* Only a leader has these. */
    CbTeam *team;
    int64_t n_workers;
} TeamMember;

/* What is known while one profile is being added. */
typedef struct {
    CbTeams *teams;
    gboolean attached;
    guint8 *paths;       /* by index */
    GHashTable *members; /* by thread */
    GHashTable *leaders; /* by process */
} Joining;

gboolean cb_path_is_mpi_setup(const CbPath *path)
{
    static const char *const names[] = {"MPI_Init",         "MPI_Init_thread",      "MPI_Finalize",
                                        "MPI_Session_init", "MPI_Session_finalize", NULL};
    return cb_path_is_mpi(path) && g_strv_contains(names, path->name);
}

gboolean cb_profile_has_path(const CbProfile *profile, gboolean (*is)(const CbPath *path))
{
    const GPtrArray *paths = cb_profile_contents(profile)->paths;
    for (guint i = 0; i < paths->len; i++)
        if (is(paths->pdata[i]))
            return TRUE;
    return FALSE;
}

static void free_team(gpointer data)
{
    g_hash_table_unref(((CbTeam *)data)->times);
    g_free(data);
}

CbTeams *cb_teams_new(void)
{
    CbTeams *teams = g_new0(CbTeams, 1);
    /* Each team begins with its rank, and so is its own key. */
    teams->all = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_team, NULL);
    return teams;
}

void cb_teams_free(CbTeams *teams)
{
    g_hash_table_unref(teams->all);
    g_free(teams);
}

static unsigned kind_of(const Joining *joining, const CbPath *path)
{
    return path ? joining->paths[path->index] : 0;
}

/* FALSE if none is MPI's or OpenMP's. */
static gboolean classify_paths(const Joining *joining, const GPtrArray *paths)
{
    unsigned any = 0;
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        unsigned kind = kind_of(joining, path->parent);
        if (cb_path_is_mpi(path) && !(kind & (CALL | SETUP)))
            kind |= cb_path_is_mpi_setup(path) ? SETUP : CALL;
        any |= joining->paths[i] = kind | (cb_path_is_openmp_parallel(path) ? PARALLEL : 0);
    }
    return any != 0;
}

static void add_thread(const Joining *joining, const CbRow *row)
{
    TeamMember *member = g_hash_table_lookup(joining->members, row->thread);
    if (!member) {
        member = cb_memdup(&(TeamMember){.thread = row->thread}, sizeof *member);
        g_hash_table_insert(joining->members, (gpointer)row->thread, member);
    }
    member->starts_teams |=
        cb_path_is_openmp_parallel(row->path) &&
        !((kind_of(joining, row->origin) | kind_of(joining, row->path->parent)) & PARALLEL);
}

/* Whether it is a worker's. With process scope, the origin is part of the path. */
static gboolean is_for_another(const Joining *joining, const TeamMember *member, const CbRow *row)
{
    return kind_of(joining, row->origin) & PARALLEL ||
           (kind_of(joining, row->path) & PARALLEL && !member->starts_teams);
}

static void describe_thread(const Joining *joining, const CbRow *row)
{
    TeamMember *member = g_hash_table_lookup(joining->members, row->thread);
    const unsigned kind = kind_of(joining, row->path);
    if (is_for_another(joining, member, row))
        return;
    if (row->path)
        member->has |=
            kind | REGION | (kind & (CALL | PARALLEL) && !row->path->parent ? UNMARKED : 0);
    else if (!(row->metrics.unknown & CB_UNKNOWN_TIME))
        member->has |= OUTSIDE;
    member->mpi_ns += kind & CALL ? row->metrics.self_ns : 0;
    member->time_ns += row->metrics.self_ns;
}

/* How well a thread stands for its process; 0 if not at all. After an attach, a rank may have
 * worked throughout, and made no call. */
static int claim_to_lead(const Joining *joining, const TeamMember *member)
{
    const CbProcess *process = member->thread->process;
    const gboolean is_main = member->thread->tid == process->pid;
    if (process->n_ranks > 0) /* its spreads have what its team would give */
        return 0;
    if (member->has & (CALL | PARALLEL))
        return is_main ? 4 : member->has & CALL ? 3 : 2;
    return member->has & SETUP ||
           (joining->attached && is_main && process->has_rank && member->has & REGION);
}

static void offer_leader(const Joining *joining, TeamMember *member)
{
    gpointer process = (gpointer)member->thread->process;
    const TeamMember *best = g_hash_table_lookup(joining->leaders, process);
    int order = CB_COMPARE(claim_to_lead(joining, member), best ? claim_to_lead(joining, best) : 0);
    order = order || !best ? order : CB_COMPARE(member->mpi_ns, best->mpi_ns);
    order = order || !best ? order : CB_COMPARE(member->time_ns, best->time_ns);
    if (order > 0)
        g_hash_table_insert(joining->leaders, process, member);
}

static void lead(const Joining *joining, TeamMember *leader)
{
    CbTeams *teams = joining->teams;
    const CbProcess *process = leader->thread->process;
    const int64_t rank = process->has_rank && process->rank >= 0 ? process->rank : CB_NO_RANK;
    CbTeam *team = g_hash_table_lookup(teams->all, &rank);
    if (!team) {
        team = cb_memdup(&(CbTeam){rank, cb_rank_times_new(), .n_threads = 1}, sizeof *team);
        g_hash_table_add(teams->all, team);
    }
    leader->team = team;
    team->n_processes += MAX(process->merged, 1);
    team->has_mpi |= leader->has & (CALL | SETUP) || joining->attached;
    teams->lacks_outside |= (leader->has & (UNMARKED | OUTSIDE)) == UNMARKED;
}

static uint64_t counter_of(const CbRow *row, CbMetricId id)
{
    uint64_t value = 0;
    cb_counters_get(&row->metrics.counters, cb_metric_table[id].attribute, &value);
    return value;
}

/* An outer team's counters leave out the work of the teams within it, but its busiest thread and
 * its peak cover them. */
static void add_parallel_region(CbTeams *teams, CbTeam *team, const CbRow *row, gboolean is_inner,
                                CbTreeNode *node)
{
    const uint64_t size = CLAMP(counter_of(row, CB_METRIC_OMP_THREADS), 1, UINT16_MAX);
    const uint64_t peak = CLAMP(counter_of(row, CB_METRIC_OMP_PEAK_THREADS), size, UINT16_MAX);
    team->n_threads = MAX(team->n_threads, peak);
    cb_rank_times_add(team->times, CB_TEAM_WORK, node, counter_of(row, CB_METRIC_OMP_WORK_NS));
    if (is_inner)
        return;
    const uint64_t team_ns = counter_of(row, CB_METRIC_OMP_TIME_NS);
    teams->counted_ns += team_ns ? MAX(row->metrics.visits.sum_ns, team_ns / size) : 0;
    cb_rank_times_add(team->times, CB_TEAM_BUSIEST, node,
                      counter_of(row, CB_METRIC_OMP_BUSIEST_NS));
}

static void add_row(const Joining *joining, const CbRow *row, CbFindNode *find_node, void *data)
{
    TeamMember *member = g_hash_table_lookup(joining->members, row->thread);
    TeamMember *leader = g_hash_table_lookup(joining->leaders, row->thread->process);
    const gboolean is_work = is_for_another(joining, member, row);
    if (!leader || (is_work ? !row->path : member != leader))
        return;
    CbTreeNode *node = find_node(row, leader->thread, data);
    if (!node)
        return;
    if (member != leader && !member->key)
        member->key = CB_TEAM_FIRST_WORKER + leader->n_workers++;
    joining->teams->lacks_workers |= member != leader && row->thread->merged > 1;
    cb_rank_times_add(leader->team->times, member->key, node, row->metrics.self_ns);
    if (member == leader && (is_work || kind_of(joining, row->path) & PARALLEL))
        joining->teams->parallel_ns += row->metrics.self_ns;
    if (cb_path_is_openmp_parallel(row->path))
        add_parallel_region(joining->teams, leader->team, row,
                            is_work || kind_of(joining, row->path->parent) & PARALLEL, node);
}

void cb_teams_add(CbTeams *teams, const CbProfile *profile, CbFindNode *find_node, void *data)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autofree guint8 *paths = g_new(guint8, contents->paths->len);
    g_autoptr(GHashTable) members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) leaders = g_hash_table_new(NULL, NULL);
    const gboolean attached = g_strcmp0(cb_profile_text(profile, "mode"), "attach") == 0;
    const Joining joining = {teams, attached, paths, members, leaders};
    if (!classify_paths(&joining, contents->paths) && !attached)
        return;
    teams->has_sums |= cb_profile_meta(profile, CB_META_SERVE_ID) != NULL;
    for (guint i = 0; i < contents->rows->len; i++)
        add_thread(&joining, contents->rows->pdata[i]);
    for (guint i = 0; i < contents->rows->len; i++)
        describe_thread(&joining, contents->rows->pdata[i]);

    g_autoptr(GPtrArray) in_order = g_ptr_array_new();
    for (guint i = 0; i < contents->threads->len; i++) {
        TeamMember *member = g_hash_table_lookup(members, contents->threads->pdata[i]);
        if (member) {
            offer_leader(&joining, member);
            g_ptr_array_add(in_order, member);
        }
    }
    for (guint i = 0; i < in_order->len; i++) {
        TeamMember *member = in_order->pdata[i];
        teams->has_mpi |= (member->has & (CALL | SETUP)) != 0;
        teams->has_openmp |= (member->has & PARALLEL) != 0;
        if (member == g_hash_table_lookup(leaders, member->thread->process))
            lead(&joining, member);
        else if (member->has & CALL && member->thread->process->n_ranks == 0)
            teams->n_mpi_helpers += MAX(member->thread->merged, 1);
    }
    for (guint i = 0; i < contents->rows->len; i++)
        add_row(&joining, contents->rows->pdata[i], find_node, data);
}
