/* The shared object's one symbol, and the table of usdt/collector.h that it gives. */
#include "loader/base/procfs.h"
#include "tools/collector/adapters.h"
#include "tools/collector/channel.h"
#include "tools/collector/channel_call.h"
#include "tools/collector/client.h"
#include "tools/collector/every_thread.h"
#include "tools/collector/heap.h"
#include "tools/collector/io.h"
#include "tools/collector/job.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/manager.h"
#include "tools/collector/marks.h"
#include "tools/collector/settings.h"
#include "tools/session/session.h"
#include "usdt/collector.h"

#include <unistd.h>

static void join(const char *tables)
{
    {
        CB_IN_A_CALL;
        cb_client_join(tables);
    }
    cb_adapters_load_wanted();
    cb_io_redirect_if_wanted();
    cb_every_thread_hook();
}

static void configure(void)
{
    if (cb_settings_confirm())
        return;
    {
        CB_IN_A_CALL;
        cb_settings_configure();
    }
    cb_adapters_load_wanted();
    cb_job_look();
    cb_io_redirect_if_wanted();
    cb_every_thread_hook();
}

static void flush(int options)
{
    cb_job_look();
    cb_host_import_adiak(ADIAK_AT_FLUSH);
    CB_IN_A_CALL;
    cb_settings_flush(options);
}

/* ---- <cali-bpf/region_stats.h> ---- */

static CbChannel *regions_channel;
static unsigned first_flags, starts;

static int regions_start(unsigned flags)
{
    CB_IN_A_CALL;
    g_autoptr(GError) error = NULL;
    if (!regions_channel) {
        CbConfig *config = cb_config_new();
        config->cpu_times = (flags & CALI_BPF_CPU_TIMES) != 0;
        regions_channel = cb_channel_new(config, FALSE, NULL);
        first_flags = flags;
    }
    if (flags & ~first_flags)
        return -EINVAL;
    if (!cb_channel_start(regions_channel, &error)) {
        cb_say("%s", error->message);
        return -ENOMEM;
    }
    starts++;
    return 0;
}

static int regions_stop(void)
{
    CB_IN_A_CALL;
    if (!starts)
        return -ENODATA;
    if (--starts == 0)
        cb_channel_stop(regions_channel);
    return 0;
}

static CbChannel *source(void)
{
    return regions_channel ? regions_channel : cb_channels_first();
}

static CbProfile *take_profile(void)
{
    CB_IN_A_CALL;
    return source() ? cb_channel_profile(source()) : NULL;
}

/* ---- One name ---- */

enum {
    OCCURRENCES,
    WALL_NS,
    CPU_NS,
    USER_TICKS,
    SYSTEM_TICKS,
    N_SUMS
};

typedef struct {
    uint64_t of[N_SUMS];
} Sums;

/* A name's sums by tid, and under this key those of all threads. Ended ones may lose their tid. */
#define ALL_THREADS GINT_TO_POINTER(-1)

static GHashTable *new_sums(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static Sums *sums_at(GHashTable *sums, gpointer key)
{
    Sums *found = g_hash_table_lookup(sums, key);
    if (!found)
        g_hash_table_insert(sums, key, found = g_new0(Sums, 1));
    return found;
}

static void add_sums(Sums *sums, const Sums *more)
{
    for (int i = 0; i < N_SUMS; i++)
        sums->of[i] += more->of[i];
}

static gboolean is_within(const CbPath *path, const char *name)
{
    for (; path; path = path->parent)
        if (strcmp(path->name, name) == 0)
            return TRUE;
    return FALSE;
}

/* NULL if nothing has collected. */
static GHashTable *read_sums(const char *name, gboolean *timed)
{
    g_autoptr(CbProfile) profile = source() ? cb_channel_profile(source()) : NULL;
    if (!profile)
        return NULL;
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    GHashTable *sums = new_sums();
    *timed = cb_channel_has_cpu_times(source());
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        const CbMetrics *metrics = &row->metrics;
        if (!is_within(row->path, name))
            continue;
        const Sums more = {{[OCCURRENCES] = strcmp(row->path->name, name) == 0 ? metrics->count : 0,
                            [WALL_NS] = metrics->self_ns,
                            [CPU_NS] = metrics->cpu_ns,
                            [USER_TICKS] = metrics->user_ticks,
                            [SYSTEM_TICKS] = metrics->system_ticks}};
        add_sums(sums_at(sums, ALL_THREADS), &more);
        add_sums(sums_at(sums, GINT_TO_POINTER(row->thread->tid)), &more);
    }
    return sums;
}

static gboolean has_gone(gpointer tid, gpointer unused, gpointer now)
{
    (void)unused;
    return !g_hash_table_contains(now, tid);
}

/* What resets have taken out of the name's sums, or NULL. */
static GHashTable *forgotten_of(const char *name, GHashTable *now)
{
    GHashTable *forgotten = g_datalist_get_data(cb_channel_notes(source()), name);
    if (forgotten)
        g_hash_table_foreach_remove(forgotten, has_gone, now);
    return forgotten;
}

static Sums since_reset(GHashTable *now, GHashTable *forgotten, gpointer key)
{
    Sums sums = *sums_at(now, key);
    const Sums *less = forgotten ? g_hash_table_lookup(forgotten, key) : NULL;
    for (int i = 0; less && i < N_SUMS; i++)
        sums.of[i] -= MIN(sums.of[i], less->of[i]);
    return sums;
}

static int regions_get(const char *name, int threads, struct cali_bpf_region_stats *stats)
{
    CB_IN_A_CALL;
    gboolean timed = FALSE;
    g_autoptr(GHashTable) now = read_sums(name, &timed);
    if (!now)
        return -ENODATA;
    const Sums sums =
        since_reset(now, forgotten_of(name, now),
                    threads == CALI_BPF_THIS_THREAD ? GINT_TO_POINTER(cb_own_tid()) : ALL_THREADS);
    const uint64_t cpu_ns = timed ? sums.of[CPU_NS] : 0;
    const CbMetrics cpu = {.measured = 1U << CB_METRIC_CPU_NS,
                           .cpu_ns = cpu_ns,
                           .user_ticks = sums.of[USER_TICKS],
                           .system_ticks = sums.of[SYSTEM_TICKS]};
    /* With no tick to go by, it is user time, as it is in the kernel's own accounts. */
    uint64_t user_ns = cpu_ns;
    cb_metrics_user_ns(&cpu, &user_ns);
    *stats = (struct cali_bpf_region_stats){sums.of[OCCURRENCES], sums.of[WALL_NS], user_ns,
                                            cpu_ns - user_ns, timed};
    return 0;
}

/* Later results of regions_get leave out all so far. Nothing else does. */
static void regions_reset(const char *name, int threads)
{
    CB_IN_A_CALL;
    gboolean timed = FALSE;
    g_autoptr(GHashTable) now = read_sums(name, &timed);
    if (!now || !g_hash_table_size(now))
        return;
    GHashTable *forgotten = forgotten_of(name, now);
    if (threads == CALI_BPF_ALL_THREADS || !forgotten) {
        forgotten = threads == CALI_BPF_ALL_THREADS ? g_hash_table_ref(now) : new_sums();
        g_datalist_set_data_full(cb_channel_notes(source()), name, forgotten,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    if (threads == CALI_BPF_THIS_THREAD) {
        const Sums own = since_reset(now, forgotten, GINT_TO_POINTER(cb_own_tid()));
        add_sums(sums_at(forgotten, GINT_TO_POINTER(cb_own_tid())), &own);
        add_sums(sums_at(forgotten, ALL_THREADS), &own);
    }
}

/* ---- All paths ---- */

typedef struct {
    uint64_t self_ns;
    const CbPath *first_child, *sibling;
} Branch;

static int regions_each(cali_bpf_path_fn visit, void *data)
{
    g_autoptr(CbProfile) profile = take_profile();
    if (!profile)
        return -ENODATA;
    const CbContents *contents = cb_profile_contents(profile);
    g_autofree Branch *branches = g_new0(Branch, contents->paths->len + 1);
    Branch *root = &branches[contents->paths->len];
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        (row->path ? &branches[row->path->index] : root)->self_ns += row->metrics.self_ns;
    }
    for (guint i = contents->paths->len; i-- > 0;) {
        const CbPath *path = contents->paths->pdata[i];
        Branch *parent = path->parent ? &branches[path->parent->index] : root;
        branches[i].sibling = parent->first_child;
        parent->first_child = path;
    }
    for (const CbPath *path = root->first_child; path;) {
        const Branch *branch = &branches[path->index];
        visit(&(struct cali_bpf_path){path->name, cb_path_attribute(path), path->depth,
                                      branch->self_ns},
              data);
        const CbPath *next = branch->first_child;
        for (; !next && path; path = path->parent)
            next = branches[path->index].sibling;
        path = next;
    }
    return 0;
}

static const struct collector collector = {
    .prepare = cb_marks_prepare,
    .fold = cb_marks_fold,
    .fold_nested = cb_marks_fold_nested,
    .join = join,
    .configure = configure,
    .flush = flush,
    .add = cb_manager_add,
    .manage = cb_manager_manage,
    .recipe_name = cb_manager_recipe_name,
    .recipe_text = cb_manager_recipe_text,
    .regions_start = regions_start,
    .regions_stop = regions_stop,
    .regions_get = regions_get,
    .regions_each = regions_each,
    .regions_reset = regions_reset,
    .job_event = cb_job_event,
    .make_collective = cb_job_adopt,
    .flush_collectively = cb_job_flush,
    .channel_call = cb_channel_call,
    .manager_call = cb_manager_call,
    .own_heap = cb_heap_own,
};

collector_entry cali_collector_open_1;

const struct collector *cali_collector_open_1(struct process *process)
{
    static gsize opened;
    if (CALI_ABI_UNKNOWN_FEATURES(process->abi.flags) & CALI_ABI_REQUIRED_FEATURES)
        return NULL;
    if (g_once_init_enter(&opened)) {
        process->collector_size = sizeof collector;
        cb_lifecycle_init(process);
        g_once_init_leave(&opened, 1);
    }
    return &collector;
}
