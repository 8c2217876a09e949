#include "tools/collector/shares.h"

#include "loader/base/memory.h"
#include "tools/analysis/reduce.h"
#include "tools/analysis/warnings.h"
#include "tools/collector/collector.h"
#include "tools/collector/mailbox.h"
#include "tools/session/output/ranks.h"

#include <errno.h>
#include <unistd.h>

#define MAX_WAITING_REPORTS 256 /* of one channel */

CbWorld cb_world;

static GQueue shares = G_QUEUE_INIT; /* so that those which outlive their channels are reachable */
static guint n_wanted;
static GPtrArray *offers;

static void add_to_digest(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* What must be equal for ranks to add up. Their metadata and the names of their files may differ,
 * by a host or a time stamp; as in Caliper, rank 0's are taken. */
static char *digest_of(const CbConfig *config)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        g_autoptr(GList) keys =
            g_list_sort(g_hash_table_get_keys(spec->settings), (GCompareFunc)g_strcmp0);
        for (const GList *key = keys; key; key = key->next) {
            if (g_str_has_suffix(key->data, "_FILENAME") ||
                g_str_has_suffix(key->data, "_DIRECTORY"))
                continue;
            add_to_digest(digest, key->data);
            add_to_digest(digest, cb_spec_text(spec, key->data, ""));
        }
        add_to_digest(digest, spec->name);
    }
    for (guint i = 0; i < config->outputs->len; i++)
        g_checksum_update(digest, &(guchar){cb_part_of(config->outputs->pdata[i])}, 1);
    return g_strdup(g_checksum_get_string(digest));
}

CbShare *cb_share_new(const CbConfig *config, gboolean is_of_settings)
{
    static GHashTable *counts; /* of the managers' channels, by configuration */
    if (!cb_job_parts(config))
        return NULL;
    if (!counts)
        counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *packed = cb_config_pack(config);
    g_autofree char *digest = digest_of(config);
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
    cb_destinations_free(share->destinations);
    cb_profile_free(share->others);
    cb_flush_free(share->own);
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
        if (share->has_joined && share->own && !share->is_of_settings && !share->is_written) {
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

void cb_share_set_clears(CbShare *share, guint n_clears)
{
    share->n_clears = cb_job_files_are_renewed(share->config) ? n_clears : 0;
}

/* ---- Profiles ---- */

CbFlush *cb_share_label(const CbFlush *flush, int n_ranks)
{
    if (!flush)
        return NULL;
    CbFlush *copy = cb_flush_copy(flush);
    g_autoptr(CbRanks) ranks = cb_ranks_new(cb_rank_from_environment(environ));
    cb_ranks_apply(ranks, copy->profile);
    cb_reduce_begin(copy->profile, cb_world.rank, (uint64_t)n_ranks);
    copy->has_mpi = cb_world.size > 0;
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

static void open_destinations(CbShare *share)
{
    const GPtrArray *outputs = share->config->outputs;
    share->destinations = cb_destinations_new(
        &(CbOwner){.directory = share->directory, .pid = cb_host.pid, .tells_losses = TRUE});
    for (guint i = 0; i < outputs->len; i++)
        cb_destinations_add(share->destinations, outputs->pdata[i], FALSE, NULL);
}

gboolean cb_share_write(CbShare *share, CbFlush *own, const CbProfile *others, CbOutputPart part,
                        GString *text, GError **error)
{
    if (!share->destinations)
        open_destinations(share);
    cb_destinations_set_clears(share->destinations, share->n_clears);
    cb_profile_free(own->sum);
    own->sum = cb_share_add(cb_profile_copy(own->profile), cb_profile_copy(others));
    const uint64_t n_ranks = cb_profile_number(own->sum, CB_META_REDUCED),
                   world_size = cb_profile_number(own->sum, "world_size");
    if (own->sections && n_ranks < world_size) /* the others have been asked */
        cb_profile_add_notef(own->sum, CB_SOME_RANKS CB_OTHERS_HAD_NONE ".", n_ranks, world_size);
    if (text) {
        cb_destinations_tell_losses(share->destinations, own->sum, part);
        return cb_destinations_print(share->destinations, own, part, text, error);
    }
    share->is_written = TRUE;
    cb_outputs_flush_stdout(share->config);
    /* The settings' file was told of at MPI_Finalize. */
    const gboolean is_quiet = share->is_of_settings && share->has_joined;
    return cb_destinations_write(share->destinations, own, part, is_quiet ? 0 : cb_host_verbosity(),
                                 error);
}

/* Where the launcher gives no rank, the job's file has taken the place of rank 0's. */
static gboolean remove_own_file(gpointer name, gpointer n_clears, gpointer data)
{
    const CbOffer *offer = data;
    const CbDestinations *of_job = offer->share->destinations;
    if (GPOINTER_TO_UINT(n_clears) != offer->n_clears)
        return FALSE;
    if (!of_job || !g_hash_table_contains(cb_destinations_job_files(of_job), name))
        unlink(name);
    return TRUE;
}

static gboolean remove_checkpoint(gpointer name, gpointer n_clears G_GNUC_UNUSED,
                                  gpointer data G_GNUC_UNUSED)
{
    g_autofree char *part = g_strdup_printf(CB_CHECKPOINT "%d", (int)cb_host.pid);
    return strstr(name, part) && (unlink(name) == 0 || errno == ENOENT);
}

/* ---- Offers ---- */

static void free_offer(gpointer data)
{
    CbOffer *offer = data;
    cb_flush_free(offer->flush);
    g_free(offer->key);
    g_free(offer);
}

GPtrArray *cb_offers(void)
{
    if (!offers)
        offers = g_ptr_array_new_with_free_func(free_offer);
    return offers;
}

/* Takes the key and the flush. It replaces one with that key. */
static void add_offer(const CbOffer *offer)
{
    for (guint i = cb_offers()->len; i-- > 0;)
        if (g_str_equal(((CbOffer *)offers->pdata[i])->key, offer->key))
            g_ptr_array_remove_index(offers, i);
    CbOffer *copy = cb_memdup(offer, sizeof *offer);
    copy->n_clears = offer->share->n_clears;
    g_ptr_array_add(offers, copy);
}

void cb_offer_final(CbShare *share, CbFlush *flush)
{
    share->n_flushes += !share->n_flushes; /* another thread may free the channel meanwhile */
    share->n_visits = end_visits(flush->profile);
    add_offer(&(CbOffer){g_strconcat(share->id, " final", NULL), share, flush, CB_PART_JOB,
                         .is_final = TRUE});
}

/* A file holds each rank's last flush, however many that has made. A stream gets each flush. The
 * files of too many clears stay each rank's own. */
static void defer(CbShare *share, const CbFlush *flush)
{
    const guint number = ++share->n_flushes;
    const CbOutputPart parts = cb_job_parts(share->config);
    if (parts & CB_PART_JOB_FILES)
        add_offer(&(CbOffer){
            g_strdup_printf("%s files %u", share->id, MIN(share->n_clears, MAX_WAITING_REPORTS)),
            share, cb_flush_copy(flush), .part = CB_PART_JOB_FILES});
    if (!(parts & CB_PART_JOB_STREAMS))
        return;
    if (number == MAX_WAITING_REPORTS + 1)
        cb_say("only %d reports wait for MPI_Finalize, so each further flush replaces the last; "
               "MpiChannelManager's collective_flush prints at once",
               MAX_WAITING_REPORTS);
    add_offer(&(CbOffer){g_strdup_printf("%s %u", share->id, MIN(number, MAX_WAITING_REPORTS)),
                         share, cb_flush_copy(flush), .part = CB_PART_JOB_STREAMS});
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
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = offers->len; i-- > 0;) {
        const CbOffer *offer = offers->pdata[i];
        CbShare *share = offer->share;
        if (offer->part & CB_PART_JOB_FILES && (!offer->is_final || share->is_of_settings) &&
            g_hash_table_add(seen, g_strdup_printf("%s %u", share->id, offer->n_clears)) &&
            offer->is_reduced)
            g_hash_table_foreach_remove(share->own_files, remove_own_file, (gpointer)offer);
    }
    for (guint i = 0; i < offers->len; i++) {
        const CbOffer *offer = offers->pdata[i];
        if (offer->is_reduced || offer->part != CB_PART_JOB_STREAMS)
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(CbFlush) own = cb_share_label(offer->flush, cb_world.size);
        if (!cb_share_write(offer->share, own, NULL, CB_PART_JOB_STREAMS, NULL, &error))
            cb_say("%s", error->message);
    }
    for (const GList *item = shares.head; item; item = item->next)
        g_hash_table_foreach_remove(((CbShare *)item->data)->own_files, remove_checkpoint, NULL);
    g_clear_pointer(&offers, g_ptr_array_unref);
}

/* ---- Flushes ---- */

static gboolean flush_after_finalize(CbShare *share, CbFlush *now, GError **error)
{
    const gboolean has_more = end_visits(now->profile) > share->n_visits;
    /* The settings' reports were printed at MPI_Finalize. */
    const CbOutputPart part = share->is_of_settings ? CB_PART_JOB_FILES : CB_PART_JOB;
    if (has_more && (!share->own || cb_job_parts(share->config) & ~part))
        cb_say("some regions began after MPI_Finalize, where the job's results end; "
               "aggregate_across_ranks=false or use.mpi=false keeps each rank's");
    if (!share->own || (share->is_of_settings && !has_more))
        return TRUE;
    g_autoptr(CbFlush) own = cb_share_label(has_more ? now : share->own, cb_world.size);
    /* Attributes, for the name and the globals, are as they are now. */
    g_clear_pointer(&own->context, g_hash_table_unref);
    own->context = g_hash_table_ref(now->context);
    own->sections = share->own->sections ? g_hash_table_ref(share->own->sections) : NULL;
    if (has_more)
        cb_profile_add_note(own->profile, "Only rank 0's profile goes on past MPI_Finalize.");
    const GPtrArray *globals = cb_profile_contents(now->profile)->globals;
    for (guint i = 0; i < globals->len; i++) {
        const CbGlobal *global = globals->pdata[i];
        cb_profile_set_global(own->profile, global->attribute, global->type, global->value);
    }
    return cb_share_write(share, own, share->others, part, NULL, error);
}

gboolean cb_share_flush(CbShare *share, CbFlush *flush, GError **error)
{
    g_autoptr(CbFlush) taken = flush;
    if (taken && share->has_joined)
        return flush_after_finalize(share, taken, error);
    if (taken)
        defer(share, taken);
    return TRUE;
}
