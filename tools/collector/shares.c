#include "tools/collector/shares.h"

#include "tools/analysis/reduce.h"
#include "tools/collector/collector.h"
#include "tools/collector/mailbox.h"
#include "tools/session/output/ranks.h"

#include <unistd.h>

#define MAX_WAITING_REPORTS 256 /* of one channel */

CbWorld cb_world;

static GQueue shares = G_QUEUE_INIT; /* so that those which outlive their channels are reachable */
static guint n_wanted;
static GPtrArray *offers;

CbShare *cb_share_new(const CbConfig *config, gboolean is_of_settings)
{
    static GHashTable *counts; /* of the managers' channels, by configuration */
    if (!cb_job_parts(config))
        return NULL;
    if (!counts)
        counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *packed = cb_config_pack(config);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, packed, -1);
    const guint number =
        is_of_settings ? 0 : GPOINTER_TO_UINT(g_hash_table_lookup(counts, digest)) + 1;
    if (number)
        g_hash_table_insert(counts, g_strdup(digest), GUINT_TO_POINTER(number));
    CbShare *share = g_new(CbShare, 1);
    *share = (CbShare){.id = g_strdup_printf("%s/%u", digest, number),
                       .config = cb_config_unpack(packed),
                       .is_of_settings = is_of_settings,
                       .own_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_queue_push_tail(&shares, share);
    n_wanted++;
    return share;
}

void cb_share_withdraw(CbShare *share)
{
    n_wanted -= !share->is_withdrawn;
    share->is_withdrawn = TRUE;
}

void cb_shares_forget(void)
{
    static GPtrArray *volatile inherited; /* for leak checkers */
    inherited = offers ? g_steal_pointer(&offers) : inherited;
    cb_world.is_open = FALSE;
    for (const GList *item = shares.head; item; item = item->next)
        ((CbShare *)item->data)->has_joined = FALSE;
}

/* A manager that has gone stays wanted: the other ranks may have flushed theirs. */
void cb_share_release(CbShare *share)
{
    if (!share)
        return;
    if (share->is_of_settings)
        cb_share_withdraw(share);
    if (share->n_flushes)
        return;
    g_queue_remove(&shares, share);
    cb_outputs_free(share->outputs);
    cb_profile_free(share->others);
    cb_profile_free(share->own);
    g_hash_table_unref(share->own_files);
    cb_config_free(share->config);
    g_free(share->directory);
    g_free(share->id);
    g_free(share);
}

gboolean cb_shares_are_wanted(void)
{
    return n_wanted > 0;
}

/* A rank that flushes after MPI_Finalize cannot know whether rank 0 will. */
void cb_shares_tell_of_unwritten(void)
{
    for (const GList *item = shares.head; item; item = item->next) {
        const CbShare *share = item->data;
        if (share->has_joined && share->own && !share->is_of_settings && !share->outputs) {
            cb_say("a ConfigManager's results were not written, since rank 0 never flushed it; "
                   "after MPI_Finalize only rank 0 has the job's");
            return;
        }
    }
}

CbOutputPart cb_share_part(const CbShare *share)
{
    return !share              ? CB_PART_ALL
           : share->has_joined ? CB_PART_OWN
           : cb_world.is_open  ? CB_PART_MEANWHILE
                               : CB_PART_ALL;
}

/* ---- Profiles ---- */

CbProfile *cb_share_label(const CbProfile *profile, int n_ranks)
{
    CbProfile *copy = cb_profile_copy(profile);
    if (!copy)
        return NULL;
    g_autoptr(CbRanks) ranks = cb_ranks_new(cb_rank_from_environment(environ));
    cb_ranks_apply(ranks, copy);
    cb_reduce_begin(copy, cb_world.rank, (uint64_t)n_ranks);
    return copy;
}

CbProfile *cb_share_add(CbProfile *first, CbProfile *second)
{
    return first && second ? cb_reduce(first, second) : first ? first : second;
}

/* What is open at MPI_Finalize, such as main, ends there for the job. Gives the visits. */
static uint64_t end_visits(CbProfile *profile)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    uint64_t n_visits = 0;
    for (guint i = 0; i < rows->len; i++) {
        CbRow *row = rows->pdata[i];
        row->metrics.count += row->metrics.open;
        row->metrics.open = 0;
        n_visits += row->path && !cb_path_is_mpi(row->path) ? row->metrics.count : 0;
    }
    return n_visits;
}

gboolean cb_share_write(CbShare *share, CbProfile *sum, CbOutputPart part, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    const CbResultsOwner owner = {.directory = share->directory ? share->directory : here,
                                  .pid = cb_host.pid,
                                  .is_job = TRUE};
    if (!share->outputs && !(share->outputs = cb_outputs_open(share->config, &owner, error)))
        return FALSE;
    cb_outputs_flush_stdout(share->config);
    /* The settings' file was told of at MPI_Finalize. */
    const gboolean is_quiet = share->is_of_settings && share->has_joined;
    return cb_outputs_write(share->outputs, sum, part, is_quiet ? 0 : cb_host_verbosity(), error);
}

/* Where the launcher gives no rank, the job's file has taken the place of rank 0's. */
static gboolean remove_own_file(gpointer name, gpointer value G_GNUC_UNUSED, gpointer job_outputs)
{
    if (!job_outputs || !cb_outputs_have_written(job_outputs, name))
        unlink(name);
    return TRUE;
}

/* ---- Offers ---- */

static void free_offer(gpointer data)
{
    CbOffer *offer = data;
    cb_profile_free(offer->profile);
    g_free(offer->key);
    g_free(offer);
}

GPtrArray *cb_offers(void)
{
    if (!offers)
        offers = g_ptr_array_new_with_free_func(free_offer);
    return offers;
}

/* Takes the key and the profile. It replaces one with that key. */
static void add_offer(const CbOffer *offer)
{
    for (guint i = cb_offers()->len; i-- > 0;)
        if (g_str_equal(((CbOffer *)offers->pdata[i])->key, offer->key))
            g_ptr_array_remove_index(offers, i);
    g_ptr_array_add(offers, g_memdup2(offer, sizeof *offer));
}

void cb_offer_final(CbShare *share, CbProfile *profile)
{
    share->n_flushes += !share->n_flushes; /* another thread may free the channel meanwhile */
    share->n_visits = end_visits(profile);
    add_offer(&(CbOffer){g_strconcat(share->id, " final", NULL), share, profile, CB_PART_JOB,
                         .is_final = TRUE});
}

/* A file holds each rank's last flush, however many that has made. A stream gets each flush. */
static void defer(CbShare *share, const CbProfile *profile)
{
    const guint number = ++share->n_flushes;
    const CbOutputPart parts = cb_job_parts(share->config);
    if (parts & CB_PART_JOB_FILES)
        add_offer(&(CbOffer){g_strconcat(share->id, " files", NULL), share,
                             cb_profile_copy(profile), .part = CB_PART_JOB_FILES});
    if (!(parts & CB_PART_JOB_STREAMS))
        return;
    if (number == MAX_WAITING_REPORTS + 1)
        cb_say("only %d reports wait for MPI_Finalize, so each further flush replaces the last; "
               "MpiChannelManager's collective_flush prints at once",
               MAX_WAITING_REPORTS);
    add_offer(&(CbOffer){g_strdup_printf("%s %u", share->id, MIN(number, MAX_WAITING_REPORTS)),
                         share, cb_profile_copy(profile), .part = CB_PART_JOB_STREAMS});
}

gboolean cb_offers_note_joined(void)
{
    for (guint i = 0; offers && i < offers->len; i++) {
        const CbOffer *offer = offers->pdata[i];
        offer->share->has_joined |= offer->is_final && offer->is_reduced;
    }
    return offers != NULL;
}

void cb_offers_end(void)
{
    /* A share's files hold its last flush. A manager's final offer is written only when asked. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = offers->len; i-- > 0;) {
        const CbOffer *offer = offers->pdata[i];
        CbShare *share = offer->share;
        if (offer->part & CB_PART_JOB_FILES && (!offer->is_final || share->is_of_settings) &&
            g_hash_table_add(seen, share) && offer->is_reduced)
            g_hash_table_foreach_remove(share->own_files, remove_own_file, share->outputs);
    }
    for (guint i = 0; i < offers->len; i++) {
        const CbOffer *offer = offers->pdata[i];
        if (offer->is_reduced || offer->part != CB_PART_JOB_STREAMS)
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(CbProfile) own = cb_share_label(offer->profile, cb_world.size);
        if (!cb_share_write(offer->share, own, CB_PART_JOB_STREAMS, &error))
            cb_say("%s", error->message);
    }
    g_clear_pointer(&offers, g_ptr_array_unref);
}

/* ---- Flushes ---- */

static gboolean flush_after_finalize(CbShare *share, CbProfile *now, GError **error)
{
    const gboolean has_more = end_visits(now) > share->n_visits;
    /* The settings' reports were printed at MPI_Finalize. */
    const CbOutputPart part = share->is_of_settings ? CB_PART_JOB_FILES : CB_PART_JOB;
    if (has_more && (!share->own || cb_job_parts(share->config) & ~part))
        cb_say("some regions began after MPI_Finalize, where the job's results end; "
               "aggregate_across_ranks=false or use.mpi=false keeps each rank's");
    if (!share->own || (share->is_of_settings && !has_more))
        return TRUE;
    g_autoptr(CbProfile) sum = cb_share_add(
        cb_share_label(has_more ? now : share->own, cb_world.size), cb_profile_copy(share->others));
    if (has_more)
        cb_profile_add_note(sum, "Only rank 0's profile goes on past MPI_Finalize.");
    return cb_share_write(share, sum, part, error);
}

gboolean cb_share_flush(CbShare *share, CbProfile *profile, GError **error)
{
    g_autoptr(CbProfile) taken = profile;
    if (taken && share->has_joined)
        return flush_after_finalize(share, taken, error);
    if (taken)
        defer(share, taken);
    return TRUE;
}
