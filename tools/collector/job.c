#include "tools/collector/job.h"

#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"
#include "tools/collector/channel.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/settings.h"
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

/* What a rank has for one result. The first two are NULL if it only passes the others' on. */
typedef struct {
    const CbConfig *config;
    CbFlush *own; /* labelled */
    CbOutputPart part;
    CbProfile *others; /* the sum of the ranks below it */
} Gathering;

static void gathering_clear(Gathering *gathering)
{
    CB_IN_A_CALL;
    cb_flush_free(gathering->own);
    cb_profile_free(gathering->others);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathering, gathering_clear)

static void gathering_init(Gathering *gathering, const Tree *tree, const CbShare *share,
                           const CbFlush *flush, CbOutputPart part)
{
    CB_IN_A_CALL;
    *gathering = (Gathering){share->config, cb_share_label(flush, tree->size), part, NULL};
}

/* One trip up the tree. `add` takes what a child has sent, and `append` gives what goes to the
 * parent. Gives whether all of it was whole. */
static gboolean send_up(const Tree *tree,
                        gboolean (*add)(void *data, const char *text, size_t size),
                        gboolean (*append)(void *data, GString *text), void *data)
{
    gboolean is_whole = TRUE;
    for (int64_t step = 1; has_child(tree, step); step *= 2) {
        size_t size = 0;
        char *text = transport->receive(tree->link, tree->rank + (int)step, &size);
        CB_IN_A_CALL;
        is_whole &= text && text[0] == WHOLE && (size == 1 || add(data, text + 1, size - 1));
        free(text);
    }
    if (!tree->rank)
        return is_whole;
    g_autoptr(GString) text = g_string_append_c(g_string_new(NULL), WHOLE);
    {
        CB_IN_A_CALL;
        if (!is_whole || !append(data, text))
            text->str[0] = SPOILT;
    }
    transport->send(tree->link, parent_of(tree), text->str, text->len);
    return is_whole;
}

/* ---- Profiles ---- */

static gboolean add_profile(void *data, const char *text, size_t size)
{
    Gathering *gathering = data;
    CbProfile *part = cb_profile_parse("a rank", text, size, NULL);
    gathering->others = cb_share_add(gathering->others, part);
    return part != NULL;
}

static gboolean is_wanted(const Gathering *gathering, const CbConfigOutput *output)
{
    return (cb_part_of(output) & gathering->part) != 0;
}

/* Unless an output needs more, it is only the summary, for the losses and notes. */
static CbProfile *profile_to_send(const Gathering *gathering)
{
    const GPtrArray *outputs = gathering->config->outputs;
    for (guint i = 0; i < outputs->len; i++)
        if (is_wanted(gathering, outputs->pdata[i]) &&
            cb_config_output_needs_profile(outputs->pdata[i]))
            return cb_profile_copy(gathering->own->profile);
    CbProfile *summary = cb_profile_new();
    cb_profile_append_summary(summary, gathering->own->profile);
    return summary;
}

static gboolean append_profile(void *data, GString *text)
{
    Gathering *gathering = data;
    g_autoptr(CbProfile) sum = cb_share_add(gathering->own ? profile_to_send(gathering) : NULL,
                                            g_steal_pointer(&gathering->others));
    CbWriter *writer = cb_writer_new_text(text, 0);
    if (sum)
        cb_profile_write(sum, writer);
    return cb_writer_finish(writer, NULL);
}

/* ---- Sections ---- */

/* The output's index, that of its section with the spec, the sources, and the two queries. */
#define QUESTION "(uuuayay)"

typedef struct {
    const CbConfigOutput *output; /* NULL where the rank only passes rows on */
    const CbFlush *own;
    CbOutputSection *section;
} Round;

static gboolean add_partial(void *round, const char *text, size_t size)
{
    g_ptr_array_add(((Round *)round)->section->partials, g_bytes_new(text, size));
    return TRUE;
}

static gboolean append_partial(void *data, GString *text)
{
    const Round *round = data;
    g_autoptr(GBytes) partial = cb_section_partial(round->section, round->output, round->own);
    if (partial)
        g_string_append_len(text, g_bytes_get_data(partial, NULL),
                            (gssize)g_bytes_get_size(partial));
    return partial != NULL;
}

/* NULL past the last section. Those before `index` have their rows. */
static char *next_question(Round *round, CbFlush *own, guint index)
{
    CB_IN_A_CALL;
    const CbConfigOutput *output = round->output;
    const GPtrArray *sections = cb_flush_sections(own, output);
    if (index > 0)
        cb_flush_follow(own, output, index - 1);
    if (index == sections->len)
        return NULL;
    const CbOutputSection *section = round->section = sections->pdata[index];
    guint like = 0;
    while (like < output->sections->len &&
           ((const CbOutputSection *)output->sections->pdata[like])->spec != section->spec)
        like++;
    g_autoptr(GVariant) question =
        g_variant_ref_sink(g_variant_new("(uuu^ay^ay)", output->index, like, section->sources,
                                         section->local_query ? section->local_query : "",
                                         section->cross_query ? section->cross_query : ""));
    return g_variant_print(question, FALSE);
}

/* On rank 0: has the others run each section, and keeps their rows in its own flush. */
static gboolean ask_for_rows(const Tree *tree, const Gathering *gathering)
{
    gboolean is_whole = TRUE;
    for (guint i = 0; gathering->own && i < gathering->config->outputs->len; i++) {
        Round round = {.output = gathering->config->outputs->pdata[i]};
        for (guint index = 0; is_whole && is_wanted(gathering, round.output); index++) {
            g_autofree char *question = next_question(&round, gathering->own, index);
            if (!question)
                break;
            free(broadcast(tree, question));
            is_whole = send_up(tree, add_partial, append_partial, &round);
        }
    }
    free(broadcast(tree, ""));
    return is_whole;
}

static void read_question(const char *text, const Gathering *gathering, GPtrArray *sections,
                          Round *round)
{
    CB_IN_A_CALL;
    g_autoptr(GVariant) question =
        g_variant_parse(G_VARIANT_TYPE(QUESTION), text, NULL, NULL, NULL);
    guint index = G_MAXUINT, like = 0, sources = 0;
    const char *local = NULL, *cross = NULL;
    if (question)
        g_variant_get(question, "(uuu^&ay^&ay)", &index, &like, &sources, &local, &cross);
    *round = (Round){.section = cb_sections_add(sections, sources, local, cross)};
    if (!gathering->own || index >= gathering->config->outputs->len)
        return;
    round->output = gathering->config->outputs->pdata[index];
    round->own = gathering->own;
    if (like < round->output->sections->len)
        round->section->spec =
            ((const CbOutputSection *)round->output->sections->pdata[like])->spec;
}

static void answer_questions(const Tree *tree, const Gathering *gathering)
{
    for (;;) {
        g_autofree char *question = broadcast(tree, "");
        if (!question || !*question)
            return;
        g_autoptr(GPtrArray) sections = cb_sections_new();
        Round round;
        read_question(question, gathering, sections, &round);
        send_up(tree, add_partial, append_partial, &round);
    }
}

/* On rank 0, gives whether it has all that the others had. */
static gboolean gather(const Tree *tree, Gathering *gathering)
{
    const gboolean is_whole = send_up(tree, add_profile, append_profile, gathering);
    if (tree->rank == 0 && !gathering->own && gathering->others && gathering->config) {
        CB_IN_A_CALL;
        g_autoptr(CbFlush) nothing = cb_flush_new(cb_profile_new());
        cb_profile_health(nothing->profile)->complete = TRUE;
        gathering->own = cb_share_label(nothing, tree->size);
    }
    if (tree->rank == 0)
        return ask_for_rows(tree, gathering) && is_whole;
    answer_questions(tree, gathering);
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

/* A final flush is kept for one after MPI_Finalize. */
static gboolean deliver(const CbOffer *offer, Gathering *gathering)
{
    CB_IN_A_CALL;
    CbShare *share = offer->share;
    CbFlush *own = gathering->own;
    const CbProfile *others = gathering->others;
    cb_share_set_clears(share, offer->n_clears);
    if (offer->is_final) {
        share->own = g_steal_pointer(&gathering->own);
        share->others = g_steal_pointer(&gathering->others);
    }
    const gboolean is_unasked = offer->is_final && !share->is_of_settings;
    if (is_unasked && !cb_writes_at_finalize(share->config))
        return TRUE;
    /* The settings are inherited by programs that never get to a mark. */
    if (offer->is_final && !cb_host.library->initialized &&
        !cb_profile_contents(own->profile)->rows->len &&
        !(others &&
          (cb_profile_contents(others)->rows->len || cb_profile_contents(others)->health.marks)))
        return TRUE;
    if (offer->is_final && !is_unasked)
        cb_channels_stop_standing_in(share);
    g_autoptr(GError) error = NULL;
    if (!cb_share_write(share, own, others, offer->part | (is_unasked ? CB_PART_UNASKED : 0), NULL,
                        &error))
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
        g_auto(Gathering) gathering = {0};
        if (offer)
            gathering_init(&gathering, tree, offer->share, offer->flush, offer->part);
        const gboolean is_written =
            gather(tree, &gathering) && tree->rank == 0 && offer && deliver(offer, &gathering);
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
    if (event == JOB_ENDS && cb_world.size == 1 && rank_pid == cb_host.pid) {
        CB_IN_A_CALL;
        cb_channels_finalize_alone();
    }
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
    cb_channel_adopt(channel);
    if (cb_world.is_open && !cb_shares_are_wanted()) {
        cb_world.is_open = has_opened = FALSE;
        cb_peers_lower(job, ON_ITS_WAY);
    }
}

static void write_gathered(CbShare *share, const Gathering *gathering, GString *text,
                           GError **error)
{
    CB_IN_A_CALL;
    if (gathering->own)
        cb_share_write(share, gathering->own, gathering->others, CB_PART_JOB, text, error);
}

static CbFlush *take_flush(CbChannel *channel)
{
    CB_IN_A_CALL;
    return cb_channel_take_flush(channel);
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
    g_auto(Gathering) gathering = {0};
    gboolean has_joined = share && (tree->link || text);
    if (has_joined) {
        g_autoptr(CbFlush) own = take_flush(channel);
        gathering_init(&gathering, tree, share, own, CB_PART_JOB);
        has_joined = gather(tree, &gathering);
    }
    if (has_joined && tree->rank == 0)
        write_gathered(share, &gathering, text, error);
    if (share && tree->link)
        has_joined = tell_all(tree, has_joined && !*error);
    flush_own(channel, has_joined, error);
}

char *cb_job_flush(CbChannel *channel, const void *communicator, cali_bpf_text_fn sink, void *data)
{
    Tree tree = {0};
    if (communicator && transport && rank_pid == getpid())
        tree.link = transport->open(communicator, &tree.rank, &tree.size);
    if (!tree.link)
        tree = (Tree){.size = 1};
    g_autoptr(GString) text = sink ? g_string_new(NULL) : NULL;
    g_autoptr(GError) error = NULL;
    flush_channel(&tree, channel, text, &error);
    if (tree.link)
        transport->close(tree.link);
    if (text && text->len)
        sink(text->str, text->len, data);
    return error ? strdup(error->message) : NULL;
}
