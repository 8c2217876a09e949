#include "tools/cali/foreign_ranks.h"

#include <math.h>
#include <string.h>

#define N_KINDS (CB_FOREIGN_ENDS + 1)
/* Files have six decimals, so shorter times say too little of how many ranks made a sum. */
#define LEAST_MEAN_NS 1e5
#define WHOLE_WITHIN 0.05

typedef struct {
    const CbPath *path;
    CbMetrics *metrics;
    CbForeignTotals *totals;
    CbForeignValue of[N_KINDS][CB_N_FOREIGN_STATS]; /* one with no column is absent */
    double n_ranks;                                 /* that have the path; 0 if unknown */
} Reduced;

CbForeignRanks *cb_foreign_ranks_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Reduced));
}

void cb_foreign_ranks_add(CbForeignRanks *ranks, const CbForeignValues *values, const CbPath *path,
                          CbMetrics *metrics, CbForeignTotals *totals)
{
    Reduced record = {path, metrics, .totals = totals};
    for (CbForeignKind kind = 0; kind < N_KINDS; kind++)
        for (CbForeignStat stat = 0; stat < CB_N_FOREIGN_STATS; stat++)
            if (cb_foreign_has(values, kind, stat))
                record.of[kind][stat] = values->of[kind][stat];
    g_array_append_val(ranks, record);
}

/* ---- How many ranks ---- */

/* The time that has a mean; the inclusive one if both have. */
static const CbForeignValue *main_time(const Reduced *record)
{
    const CbForeignValue *inclusive = record->of[CB_FOREIGN_INCLUSIVE_TIME];
    return inclusive[CB_OVER_MEAN].column ? inclusive : record->of[CB_FOREIGN_SELF_TIME];
}

static double if_whole(double number)
{
    return number < 1e15 && fabs(number - round(number)) < WHOLE_WITHIN ? round(number) : 0;
}

static double stated_ranks(const Reduced *record)
{
    for (CbForeignKind kind = CB_FOREIGN_SELF_TIME; kind < CB_FOREIGN_ENDS; kind++)
        if (record->of[kind][CB_OVER_COUNT].column)
            return if_whole(record->of[kind][CB_OVER_COUNT].number);
    const CbForeignValue *time = main_time(record);
    const double mean_ns = time[CB_OVER_MEAN].number, sum_ns = time[CB_OVER_SUM].number;
    if (mean_ns == 0 || !time[CB_OVER_SUM].column)
        return 0;
    /* The mean may be off by half a microsecond. */
    const double n = sum_ns / mean_ns;
    return n < 1e15 && n * 500 / mean_ns < 0.5 ? round(n) : 0;
}

/* A share of the total, over the mean, is in proportion to the ranks that have the path. */
static double share_per_mean(const Reduced *record)
{
    const double mean_ns = main_time(record)[CB_OVER_MEAN].number;
    const double share = record->of[CB_FOREIGN_INCLUSIVE_TIME][CB_OVER_SHARE].column
                             ? record->of[CB_FOREIGN_INCLUSIVE_TIME][CB_OVER_SHARE].number
                             : record->of[CB_FOREIGN_SELF_TIME][CB_OVER_SHARE].number;
    return mean_ns >= LEAST_MEAN_NS && share >= 1e-3 ? share / mean_ns : 0;
}

/* Unless all come out whole, the shares are of some other time. */
static void count_by_shares(CbForeignRanks *ranks, double n_ranks)
{
    Reduced *const first = (Reduced *)ranks->data, *const end = first + ranks->len;
    double most = 0;
    for (const Reduced *record = first; record < end; record++)
        most = MAX(most, share_per_mean(record));
    for (const Reduced *record = first; record < end; record++)
        if (share_per_mean(record) > 0 && if_whole(n_ranks * share_per_mean(record) / most) == 0)
            return;
    for (Reduced *record = first; record < end && most > 0; record++)
        record->n_ranks = if_whole(n_ranks * share_per_mean(record) / most);
}

/* Of the job; 0 if that is unknown, or if the figures are over something else than its ranks. */
static double count_ranks(CbForeignRanks *ranks, const CbProfile *profile)
{
    double most = 0;
    for (guint i = 0; i < ranks->len; i++) {
        Reduced *record = &g_array_index(ranks, Reduced, i);
        record->n_ranks = stated_ranks(record);
        most = MAX(most, record->n_ranks);
    }
    const double world = floor(cb_foreign_global(profile, "mpi.world.size"));
    /* Each rank of a job may have written a file of its own. */
    if (most > 0)
        return most == 1 || world == 0 ? most : most <= world ? world : 0;
    const double said = world > 0 ? world : floor(cb_foreign_global(profile, "jobsize"));
    if (said > 1)
        count_by_shares(ranks, said);
    return said;
}

/* ---- Rows and spreads ---- */

typedef struct {
    CbProfile *profile;
    CbForeignColumns *columns;
    CbProcess *process;
    double n_ranks;
    GHashTable *of_path, *of_name; /* how many records each has */
    GHashTable *parents;
    gboolean assumes_ranks;
} Reducing;

static void count_in(GHashTable *counts, gconstpointer key)
{
    const guint n = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
    g_hash_table_insert(counts, (gpointer)key, GUINT_TO_POINTER(n + 1));
}

static gboolean is_single(GHashTable *counts, gconstpointer key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) == 1;
}

static double ranks_of(const Reducing *reducing, const Reduced *record)
{
    return record->n_ranks > 0 ? record->n_ranks : MAX(reducing->n_ranks, 1);
}

static void add_sums(Reducing *reducing, Reduced *record)
{
    for (CbForeignKind kind = CB_FOREIGN_SELF_TIME; kind < CB_FOREIGN_ENDS; kind++) {
        CbForeignValue *time = record->of[kind];
        if (time[CB_OVER_SUM].column || !time[CB_OVER_MEAN].column)
            continue;
        time[CB_OVER_SUM] = time[CB_OVER_MEAN];
        time[CB_OVER_SUM].number *= ranks_of(reducing, record);
        record->totals->of[kind] += time[CB_OVER_SUM].number;
        record->totals->from[kind] = time[CB_OVER_SUM].column;
        reducing->assumes_ranks |= record->path && record->n_ranks == 0 && reducing->n_ranks != 1;
    }
}

/* Gives the kind of time that the spread was made of. */
static CbForeignKind add_spread(const Reducing *reducing, const Reduced *record)
{
    const CbPath *path = record->path;
    const CbForeignKind kind = record->of[CB_FOREIGN_INCLUSIVE_TIME][CB_OVER_SUM].column
                                   ? CB_FOREIGN_INCLUSIVE_TIME
                                   : CB_FOREIGN_SELF_TIME;
    const CbForeignValue *time = record->of[kind];
    if (reducing->n_ranks < 2 || !time[CB_OVER_SUM].column || !is_single(reducing->of_path, path) ||
        (kind == CB_FOREIGN_SELF_TIME && g_hash_table_contains(reducing->parents, path)))
        return CB_FOREIGN_NONE;
    const CbRankSpread inclusive = {
        .n_ranks = cb_foreign_round(ranks_of(reducing, record)),
        .sum_ns = cb_foreign_round(time[CB_OVER_SUM].number),
        .min_ns = cb_foreign_round(time[CB_OVER_MIN].number),
        .max_ns = cb_foreign_round(time[CB_OVER_MAX].number),
        .lacks = CB_SPREAD_LACKS_SLOWEST | (time[CB_OVER_MIN].column ? 0 : CB_SPREAD_LACKS_MIN) |
                 (time[CB_OVER_MAX].column ? 0 : CB_SPREAD_LACKS_MAX) |
                 (record->n_ranks > 0 ? 0 : CB_SPREAD_LACKS_COUNT),
        .max_self_ns = cb_foreign_round(record->of[CB_FOREIGN_SELF_TIME][CB_OVER_MAX].number),
    };
    CbSpread spread = {reducing->process, path, .inclusive = inclusive};
    cb_profile_add_spread(reducing->profile, &spread);
    spread.by_name = 1;
    if (is_single(reducing->of_name, path->name))
        cb_profile_add_spread(reducing->profile, &spread);
    return kind;
}

/* One rank's least, mean and greatest only repeat its sums. */
static void show_rest(const Reducing *reducing, const Reduced *record, CbForeignKind used)
{
    for (CbForeignKind kind = CB_FOREIGN_SELF_TIME; kind < N_KINDS; kind++) {
        const CbForeignValue *values = record->of[kind];
        if (kind == used || (reducing->n_ranks == 1 && values[CB_OVER_SUM].column))
            continue;
        for (CbForeignStat stat = CB_OVER_MIN; stat <= CB_OVER_MAX; stat++)
            if (values[stat].column)
                cb_foreign_columns_show(reducing->columns, &values[stat], record->metrics);
    }
}

void cb_foreign_ranks_finish(CbForeignRanks *ranks, CbForeignColumns *columns, CbProcess *process,
                             CbProfile *profile)
{
    if (ranks->len == 0)
        return;
    g_autoptr(GHashTable) of_path = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    const double n_ranks = count_ranks(ranks, profile);
    Reducing reducing = {profile, columns, process, process ? n_ranks : 0,
                         of_path, of_name, parents, FALSE};
    for (guint i = 0; i < ranks->len; i++) {
        const CbPath *path = g_array_index(ranks, Reduced, i).path;
        count_in(of_path, path);
        if (path)
            count_in(of_name, path->name);
        while (path && g_hash_table_add(parents, (gpointer)path->parent))
            path = path->parent;
    }
    for (guint i = 0; i < ranks->len; i++) {
        Reduced *record = &g_array_index(ranks, Reduced, i);
        add_sums(&reducing, record);
        if (record->path)
            show_rest(&reducing, record, add_spread(&reducing, record));
    }

    if (process && n_ranks > 1) {
        process->n_ranks = cb_foreign_round(n_ranks);
        const CbRankSpread all = {process->n_ranks, .lacks = CB_SPREAD_LACKS_SLOWEST};
        cb_profile_add_spread(profile, &(CbSpread){process, .inclusive = all});
    }
    if (reducing.assumes_ranks)
        cb_profile_add_note(profile,
                            reducing.n_ranks > 1
                                ? "Where the file does not say how many ranks have a region, its "
                                  "sum is the mean times all the ranks."
                                : "The file does not say how many ranks it is of, so its times are "
                                  "their mean, not their sum.");
}
