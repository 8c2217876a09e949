#include "tools/export/html/details.h"

#include "tools/analysis/cell.h"
#include "tools/report/identity.h"

#include <inttypes.h>

/* Of more threads or ranks than these together, the page has only the longest and shortest. */
#define N_LONGEST 12
#define N_SHORTEST 4

typedef struct {
    char *label;
    gboolean is_pool; /* it stands for several threads, or for an unknown number */
} Member;

struct CbThreadTimes {
    CbRankTimes *times; /* with a place in `members` for a rank */
    GArray *members;
    GHashTable *places; /* by CbThread, of the file that is being added */
};

typedef struct {
    int64_t who;
    uint64_t inclusive_ns;
} Share;

static Member describe(const CbThread *thread)
{
    GPtrArray no_files = {0};
    return (Member){cb_identity_title(&(CbReport){.by = CB_BY_THREAD, .files = &no_files}, thread),
                    thread->tid == 0 && thread->merged != 1};
}

static void add_row(const CbThread *group, const CbPath *path, const CbRow *row, void *data)
{
    CbThreadTimes *threads = data;
    gpointer place = NULL;
    if (!g_hash_table_lookup_extended(threads->places, row->thread, NULL, &place)) {
        place = GUINT_TO_POINTER(threads->members->len);
        g_hash_table_insert(threads->places, (gpointer)row->thread, place);
        const Member member = describe(row->thread);
        g_array_append_val(threads->members, member);
    }
    cb_rank_times_add(threads->times, group, GPOINTER_TO_UINT(place), path, row->metrics.self_ns);
}

CbThreadTimes *cb_thread_times_new(CbReport *report)
{
    CbThreadTimes *threads = g_new(CbThreadTimes, 1);
    *threads = (CbThreadTimes){cb_rank_times_new(), g_array_new(FALSE, FALSE, sizeof(Member)),
                               g_hash_table_new(NULL, NULL)};
    report->on_row = add_row;
    report->on_row_data = threads;
    return threads;
}

void cb_thread_times_free(CbThreadTimes *threads)
{
    for (guint i = 0; i < threads->members->len; i++)
        g_free(g_array_index(threads->members, Member, i).label);
    g_array_unref(threads->members);
    g_hash_table_unref(threads->places);
    cb_rank_times_free(threads->times);
    g_free(threads);
}

void cb_thread_times_next_file(CbThreadTimes *threads)
{
    g_hash_table_remove_all(threads->places);
}

/* ---- Spreads ---- */

static int deepest_first(gconstpointer left, gconstpointer right)
{
    const CbBox *a = *(CbBox *const *)left, *b = *(CbBox *const *)right;
    return (a->index < b->index) - (a->index > b->index);
}

static Share *last_share(GArray *const *spreads, const CbBox *box)
{
    GArray *shares = spreads[box->index];
    return shares ? &g_array_index(shares, Share, shares->len - 1) : NULL;
}

static void add_member(GArray **spreads, GHashTable *by_path, const CbRankTime *member)
{
    const CbBox *root = g_hash_table_lookup(by_path, NULL);
    g_autoptr(GPtrArray) visited = g_ptr_array_new();
    for (guint i = 0; i < member->times->len; i++) {
        const CbPathTime *time = &g_array_index(member->times, CbPathTime, i);
        CbBox *innermost = g_hash_table_lookup(by_path, time->path);
        for (CbBox *box = innermost; box != root->parent; box = box->parent) {
            const Share *last = last_share(spreads, box);
            if (last && last->who == member->rank)
                break;
            if (!last)
                spreads[box->index] = g_array_new(FALSE, FALSE, sizeof(Share));
            g_array_append_val(spreads[box->index], ((Share){member->rank, 0}));
            g_ptr_array_add(visited, box);
        }
        last_share(spreads, innermost)->inclusive_ns += time->self_ns;
    }
    g_ptr_array_sort(visited, deepest_first);
    for (guint i = 0; i + 1 < visited->len; i++) {
        const CbBox *box = visited->pdata[i];
        last_share(spreads, box->parent)->inclusive_ns += last_share(spreads, box)->inclusive_ns;
    }
}

static void add_members(GArray **spreads, GHashTable *by_path, const CbRankTimes *times,
                        const CbThread *group)
{
    g_autoptr(GPtrArray) members = cb_rank_times_of(times, group);
    for (guint i = 0; i < members->len; i++)
        add_member(spreads, by_path, members->pdata[i]);
}

static int longest_first(gconstpointer left, gconstpointer right)
{
    const Share *a = left, *b = right;
    if (a->inclusive_ns != b->inclusive_ns)
        return a->inclusive_ns < b->inclusive_ns ? 1 : -1;
    return (a->who > b->who) - (a->who < b->who);
}

/* Of ranks if `members` is NULL. */
static json_t *make_spread(CbPage *page, GArray *shares, const GArray *members)
{
    g_array_sort(shares, longest_first);
    json_t *shown = json_array();
    gboolean has_pool = FALSE;
    for (guint i = 0; i < shares->len; i++) {
        const Share *share = &g_array_index(shares, Share, i);
        const Member *member = members ? &g_array_index(members, Member, share->who) : NULL;
        has_pool |= member && member->is_pool;
        if (i >= N_LONGEST && i + N_SHORTEST < shares->len)
            continue;
        json_array_append_new(shown, member ? cb_page_name(page, member->label)
                                            : json_integer(share->who));
        json_array_append_new(shown, cb_json_uint(share->inclusive_ns));
    }
    json_t *spread = json_pack("{so}", "shown", shown);
    if (shares->len > N_LONGEST + N_SHORTEST)
        json_object_set_new(
            spread, "gap", json_pack("[ii]", N_LONGEST, (int)shares->len - N_LONGEST - N_SHORTEST));
    if (has_pool)
        json_object_set_new(spread, "pooled", json_true());
    return spread;
}

/* ---- Durations ---- */

static void add_histogram(json_t *detail, const char *key, const CbStats *stats)
{
    if (stats->count == 0)
        return;
    json_t *numbers = json_pack("[ooo]", cb_json_uint(stats->count), cb_json_uint(stats->min_ns),
                                cb_json_uint(stats->max_ns));
    for (uint32_t i = 0; i < stats->n_buckets; i++) {
        json_array_append_new(numbers, json_integer(stats->buckets[i].bucket));
        json_array_append_new(numbers, cb_json_uint(stats->buckets[i].count));
    }
    json_object_set_new(detail, key, numbers);
}

static void add_series(json_t *detail, const CbSeries *series)
{
    json_auto_t *spans = json_array();
    for (const CbSpan *span = series->spans; span != series->spans + series->n_spans; span++)
        json_array_append_new(
            spans, json_pack("[Iooo]", (json_int_t)span->first_iteration, cb_json_uint(span->count),
                             cb_json_uint(span->sum_ns), cb_json_uint(span->max_ns)));
    json_object_set(detail, "series", spans);
}

static json_t *make_detail(CbPage *page, const CbBox *box)
{
    json_t *detail = json_object();
    if (box->module)
        json_object_set_new(detail, "module", cb_page_name(page, box->module));
    if (!box->figures)
        return detail;
    add_histogram(detail, "visits", &box->figures->own.visits);
    add_histogram(detail, "iterations", &box->figures->own.iterations);
    if (box->figures->own.series.n_spans > 0)
        add_series(detail, &box->figures->own.series);
    return detail;
}

void cb_details_write(const CbBoxes *tree, const CbThreadTimes *threads)
{
    const CbView *view = tree->view;
    g_autofree GArray **of_threads = g_new0(GArray *, tree->boxes->len);
    g_autofree GArray **of_ranks = g_new0(GArray *, tree->boxes->len);
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        g_autoptr(GHashTable) by_path = cb_boxes_by_path(tree, section);
        add_members(of_threads, by_path, threads->times, section->group);
        add_members(of_ranks, by_path, view->report->rank_times, section->group);
    }

    for (guint i = 0; i < tree->boxes->len; i++) {
        const CbBox *box = tree->boxes->pdata[i];
        g_autoptr(GArray) by_thread = of_threads[i];
        g_autoptr(GArray) by_rank = of_ranks[i];
        json_t *detail = make_detail(tree->page, box);
        const gboolean timed =
            box->figures && !(box->figures->own.unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE));
        if (timed && by_thread && threads->members->len > 1)
            json_object_set_new(detail, "threads",
                                make_spread(tree->page, by_thread, threads->members));
        if (timed && by_rank && g_hash_table_size(view->report->ranks) > 1)
            json_object_set_new(detail, "ranks", make_spread(tree->page, by_rank, NULL));
        cb_page_append(tree->page, "details", detail);
    }
    json_t *starts = json_array();
    for (uint32_t bucket = 0; bucket <= 64 * CB_STEPS_PER_OCTAVE; bucket++)
        json_array_append_new(starts, json_real(cb_stats_bucket_start(bucket)));
    cb_page_set(tree->page, "bucketStarts", starts);
}
