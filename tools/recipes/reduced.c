#include "tools/recipes/reduced.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "tools/query/datum.h"

#include <string.h>

#define INCLUSIVE_TIME "inclusive#sum#time.duration" /* in seconds */
#define SECONDS_PER_NS 1e-9

gboolean cb_profile_is_reduced(const CbProfile *profile)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    for (guint i = 0; i < processes->len; i++)
        if (((const CbProcess *)processes->pdata[i])->n_ranks)
            return TRUE;
    return FALSE;
}

static gboolean is_of_path(const CbSpread *spread)
{
    return spread->path && !spread->by_name && !spread->group;
}

/* They do not where they are of a rank's longest thread, or of a team's work below its origin. */
static gboolean spreads_are_of_sums(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autofree uint64_t *rest_ns = g_new0(uint64_t, contents->paths->len + 1);
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (row->thread->process->n_ranks && row->path)
            rest_ns[row->path->index] += row->metrics.self_ns;
    }
    for (guint i = contents->paths->len; i-- > 0;) {
        const CbPath *path = contents->paths->pdata[i];
        if (path->parent)
            rest_ns[path->parent->index] += rest_ns[i];
    }
    for (guint i = 0; i < contents->spreads->len; i++) {
        const CbSpread *spread = contents->spreads->pdata[i];
        if (!is_of_path(spread))
            continue;
        const CbRankSpread *ranks = &spread->inclusive;
        uint64_t *rest = &rest_ns[spread->path->index];
        if (ranks->lacks & (CB_SPREAD_LACKS_MIN | CB_SPREAD_LACKS_MAX))
            return FALSE;
        /* Caliper's files, whose spreads all lack something, have times of six digits. */
        const uint64_t slack_ns = ranks->lacks ? ranks->sum_ns / 1000 + 1000 : 0;
        const gboolean agrees = MAX(*rest, ranks->sum_ns) - MIN(*rest, ranks->sum_ns) <= slack_ns;
        *rest = agrees ? 0 : *rest - ranks->sum_ns;
    }
    for (guint i = 0; i < contents->paths->len; i++)
        if (rest_ns[i])
            return FALSE;
    return TRUE;
}

static gboolean is_sum(const char *name)
{
    return g_str_has_prefix(name, "sum#") || g_str_has_prefix(name, "scale#") ||
           g_str_has_prefix(name, "inclusive#") || g_str_has_prefix(name, "iscale#");
}

static gboolean can_be_had(const CbQueryCall *call, gboolean has_extremes)
{
    const char *applied = call->signature->name;
    const char *operand = call->n_operands == 1 ? call->operands[0] : "";
    if (g_str_equal(applied, "sum") || g_str_equal(applied, "avg"))
        return is_sum(operand);
    return (g_str_equal(applied, "min") || g_str_equal(applied, "max")) &&
           (g_str_has_prefix(operand, applied) ||
            (has_extremes && g_str_equal(operand, INCLUSIVE_TIME)));
}

void cb_reduced_prune(const CbProfile *profile, CbQuery *cross, GString *dropped)
{
    const gboolean has_extremes = spreads_are_of_sums(profile);
    for (guint i = 0; i < cross->aggregations->len;) {
        const CbQueryCall *call = &g_array_index(cross->aggregations, CbQueryCall, i);
        if (can_be_had(call, has_extremes)) {
            i++;
            continue;
        }
        const CbSelection *selection = cb_query_selection(cross, call->result);
        if (dropped)
            g_string_append_printf(dropped, "%s%s", dropped->len ? ", " : "",
                                   selection && selection->alias ? selection->alias : call->result);
        g_array_remove_index(cross->aggregations, i);
    }
    g_array_append_vals(cross->conditions, &(CbCondition){.attribute = CB_PATH}, 1);
}

struct CbDealer {
    GHashTable *spreads; /* by the key of the path */
    CbRecordFunc *take;
    void *data;
    gboolean lacks_spread;
};

static void add_level(GString *key, const char *attribute, const char *name)
{
    g_string_append_printf(key, "%zu %s%zu %s", strlen(attribute), attribute, strlen(name), name);
}

CbDealer *cb_dealer_new(const CbProfile *profile, const CbProcess *sum, CbRecordFunc *take,
                        void *data)
{
    CbDealer dealer = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), take, data,
                       FALSE};
    const GPtrArray *spreads = cb_profile_contents(profile)->spreads;
    for (guint i = 0; i < spreads->len; i++) {
        CbSpread *spread = spreads->pdata[i];
        if (spread->process != sum || !is_of_path(spread) ||
            spread->inclusive.lacks & CB_SPREAD_LACKS_COUNT)
            continue;
        GString *key = g_string_new(NULL);
        for (const CbPath *path = spread->path; path; path = path->parent)
            add_level(key, cb_path_attribute(path), path->name);
        g_hash_table_insert(dealer.spreads, g_string_free(key, FALSE), &spread->inclusive);
    }
    return cb_memdup(&dealer, sizeof dealer);
}

static CbValue share_of(const CbEntry *entry, const CbRankSpread *spread, uint64_t rank)
{
    const uint64_t n = spread->n_ranks;
    if (!is_sum(entry->attribute->name))
        return entry->value;
    if (entry->attribute->type != CB_TYPE_DOUBLE)
        return (CbValue){.u = rank == 0 ? entry->value.u : 0};
    if (!g_str_equal(entry->attribute->name, INCLUSIVE_TIME) || n == 1)
        return (CbValue){.d = rank == 0 ? entry->value.d : 0};
    const double least = (double)spread->min_ns * SECONDS_PER_NS;
    const double most = (double)spread->max_ns * SECONDS_PER_NS;
    return (CbValue){.d = rank == n - 1 && n == 2 ? entry->value.d - least
                          : rank == 0             ? least
                          : rank == 1             ? most
                                      : (entry->value.d - least - most) / (double)(n - 2)};
}

void cb_dealer_add(const CbRecord *row, void *data)
{
    CbDealer *dealer = data;
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < row->n_refs; i++)
        for (const CbNode *node = row->refs[i]; node; node = node->parent) {
            cb_value_append(g_string_truncate(name, 0), node->attribute->type, node->value);
            if (node->attribute->properties & CB_PROPERTY_NESTED)
                add_level(key, node->attribute->name, name->str);
        }
    const CbRankSpread *spread = g_hash_table_lookup(dealer->spreads, key->str);
    dealer->lacks_spread |= key->len > 0 && !spread;
    g_autofree CbEntry *entries = g_new(CbEntry, row->n_entries + 1);
    for (uint64_t rank = 0; spread && rank < spread->n_ranks; rank++) {
        for (size_t i = 0; i < row->n_entries; i++)
            entries[i] =
                (CbEntry){row->entries[i].attribute, share_of(&row->entries[i], spread, rank)};
        dealer->take(&(CbRecord){row->kind, row->n_refs, row->refs, row->n_entries, entries},
                     dealer->data);
    }
}

gboolean cb_dealer_finish(CbDealer *dealer, GError **error)
{
    const gboolean lacks_spread = dealer->lacks_spread;
    g_hash_table_unref(dealer->spreads);
    g_free(dealer);
    return !lacks_spread ||
           cb_fail(error,
                   "the recording has most ranks only as a sum, and does not say how many of "
                   "them had each of these rows; record the job with the recipe spot");
}
