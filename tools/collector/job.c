#include "tools/collector/job.h"

#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"
#include "tools/collector/channel.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/settings.h"
#include "tools/session/end_report.h"
#include "tools/session/output/launcher.h"
#include "tools/session/output/peers.h"
#include "usdt/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define WAIT_VARIABLE "CALI_BPF_FINALIZE_WAIT"
#define LEAST_WAIT_S 10 /* and one more for each rank */
#define MOST_WAIT_S 600
#define ON_ITS_WAY "before MPI_Finalize" /* a flag of peers.h */

/* What goes up the tree begins with one of these. */
#define WHOLE '+'
#define SPOILT '-'

static const struct job_transport *transport;
static uint64_t job; /* the launcher's */
static pid_t rank_pid;
static gboolean has_opened;

static const struct job_transport *find_transport(void)
{
    const struct job_transport *found = __atomic_load_n(&transport, __ATOMIC_RELAXED);
    if (!found && (found = cali_modules_find(JOB_TRANSPORT)))
        __atomic_store_n(&transport, found, __ATOMIC_RELAXED);
    return found;
}

void cb_job_look(void)
{
    int rank = 0, size = 0;
    if (!find_transport())
        return;
    const gboolean is_in_use = transport->world(&rank, &size);
    CB_IN_A_CALL;
    cb_world.is_expected = !is_in_use && !rank_pid;
    if (is_in_use && !rank_pid) {
        rank_pid = cb_host.pid;
        cb_world = (CbWorld){.rank = rank, .size = size};
        job = cb_rank_from_environment(environ).job;
    }
    if (is_in_use && !has_opened && size > 1 && rank_pid == cb_host.pid && cb_shares_are_wanted()) {
        has_opened = cb_world.is_open = TRUE;
        cb_peers_raise(job, ON_ITS_WAY);
    } else if (!is_in_use && cb_world.is_open) { /* it was finalized behind the adapter's back */
        cb_channels_leave_job();
    }
}

/* ---- The tree ---- */

typedef struct {
    struct job_link *link;
    int rank, size;
} Tree;

static int parent_of(const Tree *tree)
{
    return tree->rank & (tree->rank - 1);
}

/* The children are `step` = 1, 2, 4, ... ranks above. */
static gboolean has_child(const Tree *tree, int64_t step)
{
    return !(tree->rank & step) && tree->rank + step < tree->size;
}

/* Rank 0's text, on every rank; NULL if a message failed. The caller frees it with free. */
static char *broadcast(const Tree *tree, const char *own)
{
    size_t size;
    char *text = tree->rank ? transport->receive(tree->link, parent_of(tree), &size) : strdup(own);
    for (int64_t step = 1; text && has_child(tree, step); step *= 2)
        if (!transport->send(tree->link, tree->rank + (int)step, text, strlen(text)))
            g_clear_pointer(&text, free);
    return text;
}

static gboolean add_received(CbProfile **sum, const char *text, size_t size)
{
    CB_IN_A_CALL;
    if (!text || text[0] != WHOLE)
        return FALSE;
    CbProfile *part = size > 1 ? cb_profile_parse("a rank", text + 1, size - 1, NULL) : NULL;
    *sum = cb_share_add(*sum, part);
    return part || size == 1;
}

static void append_encoded(GString *text, const CbProfile *profile)
{
    CbWriter *writer = cb_writer_new_text(text, 0);
    cb_profile_write(profile, writer);
    cb_writer_finish(writer, NULL);
}

static GString *encode_sum(const Tree *tree, const CbProfile *own, CbProfile *others)
{
    CB_IN_A_CALL;
    g_autoptr(CbProfile) sum = cb_share_add(cb_share_label(own, tree->size), others);
    GString *text = g_string_append_c(g_string_new(NULL), WHOLE);
    if (sum)
        append_encoded(text, sum);
    return text;
}

/* On rank 0, sets `others` to the sum of all but its own, and gives whether that is whole. `own`
 * may be NULL. */
static gboolean gather(const Tree *tree, const CbProfile *own, CbProfile **others)
{
    gboolean is_whole = TRUE;
    for (int64_t step = 1; has_child(tree, step); step *= 2) {
        size_t size = 0;
        char *text = transport->receive(tree->link, tree->rank + (int)step, &size);
        is_whole &= add_received(others, text, size);
        free(text);
    }
    if (tree->rank) {
        g_autoptr(GString) text = encode_sum(tree, own, g_steal_pointer(others));
        text->str[0] = is_whole ? WHOLE : SPOILT;
        transport->send(tree->link, parent_of(tree), text->str, text->len);
    }
    return is_whole;
}

static gboolean tell_all(const Tree *tree, gboolean is_written)
{
    char *answer = broadcast(tree, is_written ? "written" : "");
    is_written = tree->rank ? answer && *answer : is_written;
    free(answer);
    return is_written;
}

/* ---- At MPI_Finalize ---- */

static guint64 wait_s(void)
{
    const char *given = g_getenv(WAIT_VARIABLE);
    guint64 seconds = (guint64)MIN(LEAST_WAIT_S + (int64_t)cb_world.size, MOST_WAIT_S);
    if (given)
        g_ascii_string_to_unsigned(given, 10, 1, UINT32_MAX, &seconds, NULL);
    return seconds;
}

/* While a rank is known to be on its way, MPI_Finalize would wait for it anyway. But it may be
 * waiting for something that this one does only in there. */
static bool is_patient(void)
{
    static gint64 began_us, since_us;
    const gint64 now_us = g_get_monotonic_time();
    if (!began_us)
        began_us = since_us = now_us;
    if (now_us - began_us < MOST_WAIT_S * G_TIME_SPAN_SECOND &&
        cb_peers_have_raised(job, ON_ITS_WAY))
        since_us = now_us;
    return (guint64)(now_us - since_us) < wait_s() * G_USEC_PER_SEC;
}

/* Takes `others`. A manager's final profile is kept for a flush after MPI_Finalize. */
static gboolean deliver(const Tree *tree, const CbOffer *offer, CbProfile *others)
{
    CB_IN_A_CALL;
    CbShare *share = offer->share;
    if (offer->is_final) {
        share->own = cb_share_label(offer->profile, tree->size);
        share->others = cb_profile_copy(others);
    }
    if (offer->is_final && !share->is_of_settings) {
        cb_profile_free(others);
        return TRUE;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(CbProfile) sum = cb_share_add(cb_share_label(offer->profile, tree->size), others);
    /* The settings are inherited by programs that never get to a mark. */
    if (offer->is_final && !cb_host.library->initialized && !cb_profile_contents(sum)->rows->len)
        return TRUE;
    if (offer->is_final)
        cb_channels_stop_standing_in(share);
    if (!cb_share_write(share, sum, offer->part, &error))
        cb_say("%s; each rank keeps its own results", error->message);
    return !error;
}

static CbOffer *find_offer(const GPtrArray *offers, const char *key)
{
    for (guint i = 0; i < offers->len; i++)
        if (g_str_equal(((CbOffer *)offers->pdata[i])->key, key))
            return offers->pdata[i];
    return NULL;
}

/* Rank 0 calls for each of its own offers. Those that it lacks stay with their ranks. */
static void reduce_offers(const Tree *tree, const GPtrArray *offers)
{
    for (guint i = 0;; i++) {
        char *key = broadcast(tree, i < offers->len ? ((CbOffer *)offers->pdata[i])->key : "");
        CbOffer *offer = key ? find_offer(offers, key) : NULL;
        const gboolean is_over = !key || !*key;
        free(key);
        if (is_over)
            return;
        g_autoptr(CbProfile) others = NULL;
        const gboolean is_written = gather(tree, offer ? offer->profile : NULL, &others) &&
                                    tree->rank == 0 && offer &&
                                    deliver(tree, offer, g_steal_pointer(&others));
        if (tell_all(tree, is_written) && offer)
            offer->is_reduced = TRUE;
    }
}

/* NULL if this process takes no part. From here on, no flush adds to them. */
static const GPtrArray *collect_offers(void)
{
    CB_IN_A_CALL;
    if (!cb_world.is_open)
        return NULL;
    cb_world.is_open = FALSE;
    cb_channels_offer(cb_settings_have_cleared());
    cb_peers_lower(job, ON_ITS_WAY);
    return cb_offers();
}

void cb_job_event(enum job_event event)
{
    cb_job_look();
    if (event == JOB_ENDS)
        cb_host_import_adiak(ADIAK_AT_EXIT);
    const GPtrArray *offers = event == JOB_ENDS ? collect_offers() : NULL;
    if (!offers)
        return;
    Tree tree;
    if ((tree.link = transport->open_at_end(is_patient, &tree.rank, &tree.size))) {
        reduce_offers(&tree, offers);
        transport->close(tree.link);
    }
    CB_IN_A_CALL;
    if (!tree.link)
        cb_say("each rank keeps its own results, since some did not come to MPI_Finalize with a "
               "recipe within %" G_GUINT64_FORMAT " s; give all the same one, or set " WAIT_VARIABLE
               " to more seconds",
               wait_s());
    cb_channels_leave_job();
}

/* ---- Collective flushes ---- */

void cb_job_adopt(CbChannel *channel)
{
    CB_IN_A_CALL;
    for (; channel; channel = cb_channel_next(channel))
        cb_channel_adopt(channel);
    if (cb_world.is_open && !cb_shares_are_wanted()) {
        cb_world.is_open = has_opened = FALSE;
        cb_peers_lower(job, ON_ITS_WAY);
    }
}

/* Takes `others`. Appends to `text`, if there is one, in place of the job's outputs. */
static void write_sum(CbShare *share, const CbProfile *own, CbProfile *others, int n_ranks,
                      GString *text, GError **error)
{
    CB_IN_A_CALL;
    g_autoptr(CbProfile) sum = cb_share_add(cb_share_label(own, n_ranks), others);
    if (sum && !text)
        cb_share_write(share, sum, CB_PART_JOB, error);
    else if (sum && share->config->reports->len)
        cb_end_reports_append(text, share->config->reports, sum, program_invocation_short_name);
    else if (sum)
        append_encoded(text, sum);
}

static CbProfile *take_profile(CbChannel *channel)
{
    CB_IN_A_CALL;
    return cb_channel_profile(channel);
}

static void flush_own(CbChannel *channel, gboolean has_joined, GError **error)
{
    CB_IN_A_CALL;
    cb_channel_flush_part(channel, has_joined ? CB_PART_OWN : CB_PART_ALL, *error ? NULL : error);
    if (*error)
        cb_say("%s", (*error)->message);
}

/* A tree without a link is this rank alone. */
static void flush_channel(const Tree *tree, CbChannel *channel, GString *text, GError **error)
{
    CbShare *share = cb_channel_share(channel);
    g_autoptr(CbProfile) own = share ? take_profile(channel) : NULL;
    g_autoptr(CbProfile) others = NULL;
    gboolean has_joined = share && (tree->link || text) && gather(tree, own, &others);
    if (has_joined && tree->rank == 0)
        write_sum(share, own, g_steal_pointer(&others), tree->size, text, error);
    if (share && tree->link)
        has_joined = tell_all(tree, has_joined && !*error);
    flush_own(channel, has_joined, error);
}

char *cb_job_flush(CbChannel *channel, const void *communicator, cali_bpf_text_fn sink, void *data)
{
    cb_job_look();
    cb_host_import_adiak(ADIAK_AT_FLUSH);
    Tree tree = {0};
    if (communicator && transport && rank_pid == getpid())
        tree.link = transport->open(communicator, &tree.rank, &tree.size);
    if (!tree.link)
        tree = (Tree){.size = 1};
    g_autoptr(GString) text = sink ? g_string_new(NULL) : NULL;
    char *first_error = NULL;
    for (; channel; channel = cb_channel_next(channel)) {
        g_autoptr(GError) error = NULL;
        flush_channel(&tree, channel, text, &error);
        if (error && !first_error)
            first_error = strdup(error->message);
    }
    if (tree.link)
        transport->close(tree.link);
    if (text && text->len)
        sink(text->str, text->len, data);
    return first_error;
}
