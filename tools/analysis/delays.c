#include "tools/analysis/delays.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

#include <math.h>

#define LEAST_LATE                                                                                 \
    0.01 /* of a class's bursts: on a busy machine the late rank waits a little too */
#define LEAST_EXCESS 0.03 /* of the waiter's work, for a match that the wait does not confirm */
/* Bounds on a burst's excess, over a wait. One between NEAR and its inverse is all of that wait. */
#define EXACT 0.92
#define NEAR 0.75
#define FAR 4
#define SAME 0.5 /* of the waiter's work: with so much in common, two bursts ran the same code */

/* Long calls of one kind: one rank's for a known peer, or else all ranks' together. */
typedef struct Wait {
    CbCause *after;
    const CbLikeCalls *like;
    uint64_t lag;
    const GPtrArray *peer; /* its classes */
    struct Wait *pool;     /* the one of all ranks that it is in */
    double count, sum_ns;
    double earlier_ns; /* the sum of the waits between each and its burst */
    double left_ns;    /* that has no cause yet */
    double before_ns;  /* of a pool: that, before the present rule */
} Wait;

typedef enum {
    PEER,      /* the bursts of the rank that it waited for */
    SAME_SITE, /* any rank's that ended at the same call as the waiter's, or at the one that waited
                */
    SAME_WORK, /* any rank's that ran the waiter's regions */
    SAME_CALL, /* any rank's that ended at the waiter's collective, in another branch of the code */
    KNOWN_DELAY, /* those that an earlier rule has blamed; the wait was passed on */
} Candidates;

typedef enum {
    BESIDE, /* they began when the waiter's did */
    USUAL,  /* they took longer than is usual at their site */
    AFTER,  /* they began when the waiter's ended */
} Base;

typedef struct {
    Candidates candidates;
    Base base;
    double least, most; /* the excess, over the wait */
} Rule;

/* Each takes what the earlier ones left. Close matches come first. */
static const Rule rules[] = {
    {PEER, BESIDE, EXACT, 1 / EXACT},      {SAME_SITE, BESIDE, EXACT, 1 / EXACT},
    {SAME_WORK, BESIDE, EXACT, 1 / EXACT}, {PEER, USUAL, EXACT, 1 / EXACT},
    {PEER, AFTER, EXACT, 1 / EXACT},       {PEER, BESIDE, NEAR, 1 / NEAR},
    {SAME_SITE, BESIDE, NEAR, 1 / NEAR},   {SAME_WORK, BESIDE, NEAR, 1 / NEAR},
    {PEER, USUAL, NEAR, 1 / NEAR},         {KNOWN_DELAY, BESIDE, NEAR, 1 / NEAR},
    {SAME_CALL, BESIDE, NEAR, 1 / NEAR},   {PEER, BESIDE, 0, FAR},
    {SAME_SITE, BESIDE, 0, FAR},           {SAME_WORK, BESIDE, 0, FAR},
    {KNOWN_DELAY, BESIDE, 0, 1 / NEAR},    {PEER, AFTER, 0, 1 / NEAR},
    {SAME_SITE, AFTER, NEAR, 1 / NEAR},    {KNOWN_DELAY, BESIDE, 0, 1 / NEAR},
};

typedef struct {
    const CbMpiJob *job;
    double others;         /* how many ranks one delay can hold up */
    GPtrArray *ranks;      /* CbMpiRank, in order */
    GPtrArray *causes;     /* owns them all */
    GPtrArray *sums;       /* those of all ranks */
    GHashTable *of_bursts; /* CbBursts -> CbCause */
    GHashTable *of_rank;   /* CbMpiRank -> its CbCause */
    GPtrArray *pools;      /* Wait */
    GPtrArray *of_peers;   /* Wait */
    double long_ns;        /* all their waits */
} Search;

/* ---- The classes of bursts ---- */

/* A set whose items begin with their key, in the order of those: so the result is always the same.
 */
static int compare_keys(gconstpointer a, gconstpointer b)
{
    return CB_COMPARE(**(const int64_t *const *)a, **(const int64_t *const *)b);
}

static GPtrArray *in_order(GHashTable *set)
{
    GPtrArray *items = g_ptr_array_sized_new(g_hash_table_size(set));
    GHashTableIter iter;
    gpointer item = NULL;
    for (g_hash_table_iter_init(&iter, set); g_hash_table_iter_next(&iter, &item, NULL);)
        g_ptr_array_add(items, item);
    g_ptr_array_sort(items, compare_keys);
    return items;
}

static CbCause *add_cause(Search *search, uint64_t key, const CbMpiRank *rank)
{
    CbCause *cause = cb_cause_new(key, rank);
    g_ptr_array_add(search->causes, cause);
    return cause;
}

static void add_rank(Search *search, GHashTable *sums, const CbMpiRank *rank)
{
    g_autoptr(GPtrArray) classes = in_order(rank->bursts);
    GPtrArray *own = g_ptr_array_new();
    g_hash_table_insert(search->of_rank, (gpointer)rank, own);
    for (guint i = 0; i < classes->len; i++) {
        const CbBursts *bursts = classes->pdata[i];
        CbCause *cause = add_cause(search, bursts->key, rank);
        if (!(cause->sum = g_hash_table_lookup(sums, &bursts->key)))
            g_hash_table_add(sums, cause->sum = add_cause(search, bursts->key, NULL));
        cb_cause_add(cause, bursts);
        cb_cause_add(cause->sum, bursts);
        cause->late = cause->count;
        g_ptr_array_add(cause->sum->members, cause);
        g_ptr_array_add(own, cause);
        g_hash_table_insert(search->of_bursts, (gpointer)bursts, cause);
    }
}

static gboolean is_same_site(const CbCause *a, const CbCause *b)
{
    return CB_MPI_SITE(a->key) == CB_MPI_SITE(b->key);
}

static void find_usual(const GPtrArray *sums, CbCause *sum)
{
    for (guint i = 0; i < sums->len; i++) {
        const CbCause *other = sums->pdata[i];
        if (is_same_site(sum, other) && other->work_ns < sum->work_ns * (1 - LEAST_EXCESS) &&
            other->count > (sum->usual ? sum->usual->count : 0))
            sum->usual = other;
    }
}

static void add_causes(Search *search)
{
    g_autoptr(GHashTable) sums = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < search->ranks->len; i++)
        add_rank(search, sums, search->ranks->pdata[i]);
    for (guint i = 0; i < search->causes->len; i++)
        cb_cause_finish(search->causes->pdata[i]);
    search->sums = in_order(sums);
    for (guint i = 0; i < search->sums->len; i++)
        find_usual(search->sums, search->sums->pdata[i]);
}

/* ---- The waits ---- */

static guint hash_pool(gconstpointer key)
{
    const Wait *pool = key;
    return CB_HASH((uintptr_t)pool->after, (uintptr_t)pool->like, pool->lag, !pool->peer);
}

static gboolean equal_pools(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(Wait, pool)) == 0;
}

static void add_wait(Search *search, GHashTable *pools, const CbLongCalls *calls)
{
    Wait wait = {g_hash_table_lookup(search->of_bursts, calls->after),
                 calls->like,
                 calls->lag,
                 .count = calls->count,
                 .sum_ns = calls->sum_ns - calls->count * cb_like_calls_rest_ns(calls->like),
                 .earlier_ns = MAX(calls->lag_ns - calls->sum_ns, 0)};
    if (!(wait.sum_ns > 0))
        return;
    search->long_ns += wait.left_ns = wait.sum_ns;
    wait.after->late -= MIN(wait.count, 8 * wait.sum_ns / MAX(wait.after->work_ns, 1));
    const CbMpiRank *peer = g_hash_table_lookup(search->job->ranks, &(int64_t){calls->peer - 1L});
    wait.peer = calls->peer ? g_hash_table_lookup(search->of_rank, peer) : NULL;

    /* Those with a peer have pools of their own, whose `peer` only says so. */
    const Wait key = {wait.after->sum, wait.like, wait.lag,
                      .peer = wait.peer ? search->sums : NULL};
    if (!(wait.pool = g_hash_table_lookup(pools, &key))) {
        g_hash_table_add(pools, wait.pool = cb_memdup(&key, sizeof key));
        g_ptr_array_add(search->pools, wait.pool);
    }
    wait.pool->count += wait.count;
    wait.pool->sum_ns += wait.sum_ns;
    wait.pool->earlier_ns += wait.earlier_ns;
    wait.pool->left_ns += wait.left_ns;
    if (wait.peer)
        g_ptr_array_add(search->of_peers, cb_memdup(&wait, sizeof wait));
}

static int compare_waits(gconstpointer a, gconstpointer b)
{
    return CB_COMPARE((*(const Wait *const *)b)->sum_ns, (*(const Wait *const *)a)->sum_ns);
}

static void add_waits(Search *search)
{
    g_autoptr(GHashTable) pools = g_hash_table_new(hash_pool, equal_pools);
    for (guint r = 0; r < search->ranks->len; r++) {
        const GArray *calls = ((const CbMpiRank *)search->ranks->pdata[r])->long_calls;
        for (guint i = 0; i < calls->len; i++)
            add_wait(search, pools, &g_array_index(calls, CbLongCalls, i));
    }
    g_ptr_array_sort(search->pools, compare_waits);
    for (guint i = 0; i < search->causes->len; i++) {
        CbCause *cause = search->causes->pdata[i];
        if (cause->rank)
            cause->sum->late += cause->late = MAX(cause->late, LEAST_LATE * cause->count);
    }
}

/* ---- Matching ---- */

typedef struct {
    CbCause *cause;
    const CbCause *base;
    double excess_ns; /* of one burst */
    double weight;
    gboolean is_near;
} Match;

/* How often more the class can have held a rank up. Only bursts that were seen to delay one rank
 * can have passed that on to others. */
static double room_in(const Search *search, const Rule *rule, const CbCause *cause)
{
    const CbCause *sum = cause->sum;
    const double bursts =
        rule->candidates == KNOWN_DELAY ? MIN(sum->count, sum->delayed) : sum->count;
    return MAX(search->others * bursts - sum->delayed - sum->passed_on, 0);
}

/* How much longer than its base each burst was, if the rule holds. */
static double excess_of(const Rule *rule, const Wait *wait, const CbCause *cause)
{
    if (rule->candidates == KNOWN_DELAY)
        return cause->delayed > 0 ? cause->caused_ns / cause->delayed : 0;
    if (rule->base == BESIDE)
        return cause->work_ns - wait->after->work_ns - wait->earlier_ns / wait->count;
    if (rule->base == USUAL)
        return cause->sum->usual ? cause->work_ns - cause->sum->usual->work_ns : 0;
    return cause->work_ns;
}

static gboolean is_at_site(const Rule *rule, const Wait *wait, const CbCause *cause)
{
    if (rule->candidates == SAME_CALL)
        return cb_like_calls_are_collective(wait->like) &&
               CB_MPI_FUNCTION(cause->key) == CB_MPI_FUNCTION(wait->lag);
    return rule->candidates != SAME_SITE || CB_MPI_SITE(cause->key) == CB_MPI_SITE(wait->lag) ||
           (rule->base != AFTER && is_same_site(cause, wait->after));
}

static Match match(const Search *search, const Rule *rule, const Wait *wait, CbCause *cause)
{
    const CbCause *usual = cause->sum->usual;
    Match found = {cause, rule->base == USUAL ? usual : NULL, excess_of(rule, wait, cause), 0,
                   FALSE};
    const double ratio = found.excess_ns / (wait->sum_ns / wait->count);
    if (!(ratio > rule->least && ratio < rule->most) || room_in(search, rule, cause) <= 0 ||
        !is_at_site(rule, wait, cause))
        return found;
    found.is_near = ratio > NEAR;
    const double closeness = pow(1 + pow((ratio - 1) / 0.1, 2), -2);
    if (rule->candidates == KNOWN_DELAY) {
        found.weight = cause->caused_ns;
    } else if (rule->base != BESIDE) {
        /* Bursts after which the ranks waited themselves may just be the waiter's own. */
        const double late = cause->late > cause->count / 2 ? cause->late : 0;
        found.weight = (rule->candidates == PEER ? cause->count : late) * closeness;
    } else if (rule->least > 0 || found.excess_ns > LEAST_EXCESS * wait->after->work_ns) {
        const double overlap = cb_cause_overlap(cause, wait->after);
        /* A waiter that ran other code says nothing of which region was long. */
        const gboolean is_unusual =
            overlap < SAME && usual &&
            fabs(cause->work_ns - usual->work_ns - found.excess_ns) < (1 - NEAR) * found.excess_ns;
        found.base = is_unusual ? usual : wait->after;
        if (rule->candidates != SAME_WORK || overlap >= SAME)
            found.weight = cause->late * closeness * pow(0.05 + overlap, 4);
    }
    return found;
}

static void explain(const Search *search, const Rule *rule, Wait *wait, const GPtrArray *candidates)
{
    if (wait->left_ns < 1)
        return;
    g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
    double weights = 0;
    for (guint i = 0; i < candidates->len; i++) {
        const Match found = match(search, rule, wait, candidates->pdata[i]);
        weights += found.weight;
        if (found.weight > 0)
            g_array_append_val(matches, found);
    }
    const double wait_ns = wait->sum_ns / wait->count, open_ns = wait->left_ns;
    for (guint i = 0; i < matches->len; i++) {
        const Match *found = &g_array_index(matches, Match, i);
        CbCause *cause = found->cause;
        const gboolean is_passed_on = rule->candidates == KNOWN_DELAY;
        /* A delay that is passed on may add to others in one wait. */
        const double each_ns =
            is_passed_on ? found->excess_ns : MIN(wait_ns, 1.05 * found->excess_ns);
        const double closed_ns = found->is_near && !is_passed_on ? wait_ns : each_ns;
        const double share = found->weight / weights;
        double times = MIN(share * open_ns / closed_ns, room_in(search, rule, cause));
        if (!is_passed_on)
            times = MIN(times, share * wait->count);
        if (rule->candidates == PEER)
            times = MIN(times, cause->count);
        wait->left_ns -= times * closed_ns;
        if (is_passed_on) {
            cause->passed_on += times;
        } else {
            cause->sum->delayed += times;
            cause->sum->caused_ns += times * each_ns;
            cb_cause_blame(cause, found->base, MIN(each_ns, found->excess_ns), times * each_ns);
        }
    }
}

static void apply(const Search *search, const Rule *rule)
{
    for (guint i = 0; i < search->pools->len; i++) {
        Wait *pool = search->pools->pdata[i];
        pool->before_ns = pool->left_ns;
        if (rule->candidates != PEER)
            explain(search, rule, pool, search->sums);
    }
    for (guint i = 0; i < search->of_peers->len; i++) {
        Wait *wait = search->of_peers->pdata[i];
        const double before_ns = wait->left_ns;
        if (rule->candidates == PEER) {
            explain(search, rule, wait, wait->peer);
            wait->pool->left_ns -= before_ns - wait->left_ns;
        } else if (wait->pool->before_ns > 0) {
            wait->left_ns *= wait->pool->left_ns / wait->pool->before_ns;
        }
    }
}

/* ---- The whole run, for what is left ---- */

typedef struct {
    const CbPath *path;
    double sum_ns[CB_N_STATES], most_ns;
    double blamed_ns;
    double weights; /* of the ranks that are near the most */
} Region;

static Region *find_region(GHashTable *regions, const CbPath *path)
{
    Region *region = g_hash_table_lookup(regions, path);
    if (!region)
        g_hash_table_insert(regions, (gpointer)path,
                            region = cb_memdup(&(Region){.path = path}, sizeof *region));
    return region;
}

/* A class with no count, and so of sums. */
static CbCause *whole_run_of(Search *search, const CbMpiRank *rank)
{
    g_autoptr(GPtrArray) classes = in_order(rank->bursts);
    CbCause *run = add_cause(search, 0, rank);
    for (guint i = 0; i < classes->len; i++)
        cb_cause_add(run, classes->pdata[i]);
    run->count = rank->n_ranks;
    cb_cause_finish(run);
    return run;
}

static double mean_ns(const Region *region, double n_ranks)
{
    return (region->sum_ns[0] + region->sum_ns[1] + region->sum_ns[2]) / n_ranks;
}

/* The wait that a region's imbalance can have caused, and has not been blamed for. */
static double unblamed_ns(const Region *region, double n_ranks)
{
    return MAX((region->most_ns - mean_ns(region, n_ranks)) * n_ranks - region->blamed_ns, 0);
}

static double lateness(const CbCause *run, const CbBurstPart *part, const Region *region,
                       double n_ranks)
{
    const double near_ns =
        region->most_ns - (1 - NEAR) * (region->most_ns - mean_ns(region, n_ranks));
    return run->count * MAX(cb_part_ns(part) - near_ns, 0);
}

#define EACH_PART(runs, run, part)                                                                 \
    for (guint r_ = 0; r_ < (runs)->len && ((run) = (runs)->pdata[r_]); r_++)                      \
        for (guint i_ = 0;                                                                         \
             i_ < (run)->parts->len && ((part) = &g_array_index((run)->parts, CbBurstPart, i_));   \
             i_++)

static void blame_imbalance(Search *search, GHashTable *blame, double left_ns)
{
    g_autoptr(GHashTable) regions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    double n_ranks = 0, all_ns = 0;
    for (guint i = 0; i < search->ranks->len; i++) {
        CbCause *whole = whole_run_of(search, search->ranks->pdata[i]);
        n_ranks += whole->count;
        g_ptr_array_add(runs, whole);
    }
    const CbCause *run = NULL;
    const CbBurstPart *part = NULL;
    EACH_PART (runs, run, part) {
        Region *region = find_region(regions, part->path);
        region->most_ns = MAX(region->most_ns, cb_part_ns(part));
        for (int state = 0; state < CB_N_STATES; state++)
            region->sum_ns[state] += run->count * part->ns[state];
    }
    EACH_PART (runs, run, part) {
        Region *region = find_region(regions, part->path);
        region->weights += lateness(run, part, region, n_ranks);
    }
    GHashTableIter iter;
    gpointer item = NULL;
    for (g_hash_table_iter_init(&iter, blame); g_hash_table_iter_next(&iter, &item, NULL);)
        find_region(regions, ((CbDelay *)item)->path)->blamed_ns +=
            (double)((CbDelay *)item)->caused_wait_ns;
    for (g_hash_table_iter_init(&iter, regions); g_hash_table_iter_next(&iter, NULL, &item);)
        all_ns += unblamed_ns(item, n_ranks);

    EACH_PART (runs, run, part) {
        const Region *region = find_region(regions, part->path);
        const double weight = lateness(run, part, region, n_ranks);
        double excess_ns[CB_N_STATES];
        for (int state = 0; state < CB_N_STATES; state++)
            excess_ns[state] = part->ns[state] - region->sum_ns[state] / n_ranks;
        if (weight > 0 && all_ns > 0)
            cb_blame_add(blame, run->rank, part->path,
                         unblamed_ns(region, n_ranks) * MIN(left_ns / all_ns, 1) * weight /
                             region->weights,
                         excess_ns);
    }
}

/* ---- The result ---- */

static int compare_delays(gconstpointer left, gconstpointer right)
{
    const CbDelay *a = left, *b = right;
    if (a->caused_wait_ns != b->caused_wait_ns)
        return CB_COMPARE(b->caused_wait_ns, a->caused_wait_ns);
    return a->rank != b->rank
               ? CB_COMPARE(a->rank, b->rank)
               : CB_COMPARE(a->path ? a->path->index + 1 : 0, b->path ? b->path->index + 1 : 0);
}

static void list_delay(gpointer delay, gpointer value G_GNUC_UNUSED, gpointer delays)
{
    g_array_append_vals(delays, delay, 1);
}

CbDelays *cb_delays_find(CbMpiJob *job)
{
    cb_mpi_job_estimate_waits(job);
    g_autoptr(GPtrArray) ranks = in_order(job->ranks);
    g_autoptr(GPtrArray) causes = g_ptr_array_new_with_free_func((GDestroyNotify)cb_cause_free);
    g_autoptr(GHashTable) of_bursts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) of_rank =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) of_peers = g_ptr_array_new_with_free_func(g_free);
    Search search = {job, -1, ranks, causes, NULL, of_bursts, of_rank, pools, of_peers, 0};
    for (guint i = 0; i < ranks->len; i++)
        search.others += ((const CbMpiRank *)ranks->pdata[i])->n_ranks;
    add_causes(&search);
    add_waits(&search);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        apply(&search, &rules[i]);

    g_autoptr(GHashTable) blame = cb_blame_new();
    for (guint i = 0; i < search.sums->len; i++)
        cb_blame_add_sum(blame, search.sums->pdata[i]);
    g_ptr_array_unref(search.sums);
    const uint64_t wait_ns =
        job->wait_ns + (uint64_t)CLAMP(job->polled_ns - job->fruitless_ns, 0, 0x1p62);
    double left_ns = MAX((double)wait_ns - search.long_ns, 0);
    for (guint i = 0; i < pools->len; i++)
        left_ns += ((const Wait *)pools->pdata[i])->left_ns;
    blame_imbalance(&search, blame, left_ns);

    const CbDelays found = {g_array_new(FALSE, FALSE, sizeof(CbDelay)), wait_ns};
    g_hash_table_foreach(blame, list_delay, found.delays);
    g_array_sort(found.delays, compare_delays);
    return cb_memdup(&found, sizeof found);
}

void cb_delays_free(CbDelays *delays)
{
    if (delays)
        g_array_unref(delays->delays);
    g_free(delays);
}
