#include "tools/cli/job_end.h"

#include "loader/base/keys.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/decode.h"
#include "tools/cli/launch.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/peers.h"
#include "tools/session/session.h"

#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDING "recording"
#define LINGER_US 2000000
/* Bounded, since the launcher ends a job whose rank 0 has failed only once we have gone. */
#define PATIENCE_US 10000000
#define POLL_MS 50

/* ---- Warnings ---- */

void cb_job_end_expect(CbRank rank)
{
    cb_peers_raise(rank.job, RECORDING);
}

/* A flag goes with its process, and the others have yet to look at it. */
void cb_job_end_leave(CbRank rank, gboolean has_warned)
{
    cb_peers_lower(rank.job, RECORDING);
    const gint64 until_us = g_get_monotonic_time() + LINGER_US;
    while (has_warned && cb_peers_have_raised(rank.job, RECORDING) &&
           g_get_monotonic_time() < until_us)
        g_usleep(POLL_MS * 1000UL);
}

gboolean cb_job_end_warn(CbRank rank, const char *warning)
{
    static GRegex *amounts;
    if (!amounts)
        amounts = g_regex_new("[0-9][0-9.,]*( [^ ]?[^ ]?s\\b)?", G_REGEX_RAW, 0, NULL);
    g_autofree char *kind = g_regex_replace_literal(amounts, warning, -1, 0, "", 0, NULL);
    if (!cb_peers_raise_first(rank.job, kind ? kind : warning))
        return FALSE;
    cb_say("rank %" PRId64 ", and perhaps others: %s", rank.rank, warning);
    return TRUE;
}

/* ---- The other ranks' files ---- */

typedef struct {
    const CbProfile *own;
    gboolean must_overlap; /* the job's name does not tell its files from older ones */
    GHashTable *versions;  /* of the files that have been read: a name, time and size each */
    GHashTable *ranks;     /* to the names of their files */
    CbReduction reduction;
} Gathering;

static void add_rank(Gathering *gathering, CbProfile *profile, const char *path)
{
    const uint64_t rank = cb_profile_number(profile, "rank");
    g_hash_table_insert(gathering->ranks, GSIZE_TO_POINTER(rank), g_strdup(path));
    cb_reduce_begin(profile, (int64_t)rank, cb_profile_number(profile, "world_size"));
    cb_reduction_add(&gathering->reduction, profile);
}

static gboolean is_wanted(const Gathering *gathering, CbProfile *profile)
{
    const CbProfile *own = gathering->own;
    return cb_profile_health(profile)->complete && cb_profile_meta(profile, "rank") &&
           !g_hash_table_contains(gathering->ranks,
                                  GSIZE_TO_POINTER(cb_profile_number(profile, "rank"))) &&
           cb_profile_number(profile, "world_size") == cb_profile_number(own, "world_size") &&
           g_strcmp0(cb_profile_text(profile, CB_META_JOB), cb_profile_text(own, CB_META_JOB)) ==
               0 &&
           (!gathering->must_overlap || cb_profile_number(profile, CB_META_RANK_END) >=
                                            cb_profile_number(own, CB_META_RANK_START));
}

static gboolean add_new_files(Gathering *gathering, const char *wildcard)
{
    const guint before = g_hash_table_size(gathering->ranks);
    glob_t found = {0};
    glob(wildcard, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat file;
        if (stat(found.gl_pathv[i], &file) != 0 || !S_ISREG(file.st_mode) ||
            !g_hash_table_add(gathering->versions,
                              g_strdup_printf("%s %ld.%ld %ld", found.gl_pathv[i],
                                              file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                                              file.st_size)))
            continue;
        g_autoptr(CbProfile) profile = cb_profile_read(found.gl_pathv[i], NULL);
        if (profile && is_wanted(gathering, profile))
            add_rank(gathering, g_steal_pointer(&profile), found.gl_pathv[i]);
    }
    globfree(&found);
    return g_hash_table_size(gathering->ranks) > before;
}

static char *wildcard_of(const CbJobFiles *files, const char *rank)
{
    g_autofree char *usual = cb_job_default_wildcard(files->rank.job);
    return cb_rank_file_wildcard(files->pattern ? files->pattern : usual, rank);
}

/* A script may start the program again and again in one job. */
static gboolean is_only_file_of_rank(const CbJobFiles *files, const char *path)
{
    g_autofree char *wildcard = wildcard_of(files, "0");
    glob_t found = {0};
    glob(wildcard, 0, NULL, &found);
    const gboolean is_only = found.gl_pathc == 1 && g_str_equal(found.gl_pathv[0], path);
    globfree(&found);
    return is_only;
}

static gboolean nap_is_interrupted(int signals)
{
    struct signalfd_siginfo received;
    return poll(&(struct pollfd){signals, POLLIN, 0}, 1, POLL_MS) == 1 &&
           read(signals, &received, sizeof received) == sizeof received &&
           cb_signal_asks_to_stop((int)received.ssi_signo);
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(GPOINTER_TO_SIZE(left), GPOINTER_TO_SIZE(right));
}

CbProfile *cb_job_end_gather(const CbJobFiles *files, const CbProfile *own, const char *path,
                             int interrupt, GPtrArray *paths)
{
    g_autoptr(GHashTable) versions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Gathering gathering = {.own = own,
                           .must_overlap = !files->rank.job || !is_only_file_of_rank(files, path),
                           .versions = versions,
                           .ranks = ranks};
    add_rank(&gathering, cb_profile_copy(own), NULL);

    g_autofree char *wildcard = wildcard_of(files, "*");
    gint64 news_us = g_get_monotonic_time();
    do {
        if (add_new_files(&gathering, wildcard))
            news_us = g_get_monotonic_time();
    } while (g_hash_table_size(ranks) < files->rank.size &&
             g_get_monotonic_time() - news_us < PATIENCE_US && !nap_is_interrupted(interrupt));

    g_autoptr(GList) found = g_list_sort(g_hash_table_get_keys(ranks), compare_ranks);
    for (const GList *item = found; item; item = item->next)
        if (g_hash_table_lookup(ranks, item->data))
            g_ptr_array_add(paths, g_strdup(g_hash_table_lookup(ranks, item->data)));

    CbProfile *sum = cb_reduction_finish(&gathering.reduction);
    if (g_hash_table_size(ranks) < files->rank.size)
        cb_profile_add_notef(sum, "Once all ranks have ended, `cali-bpf report %s` shows them all.",
                             wildcard);
    return sum;
}

void cb_job_end_say_wrote(const CbJobFiles *files, const char *path, gboolean in_process)
{
    g_autofree char *wildcard = wildcard_of(files, "*");
    g_autofree char *size = files->rank.size ? g_strdup_printf("%" PRId64 " ", files->rank.size)
                                             : g_strdup("the job's ");
    cb_say("wrote %s, one of the files of %sranks%s; `cali-bpf report %s` merges them", path, size,
           in_process ? ", with the in-process collector" : "", wildcard);
}
