#include "collector/regions.h"

#include "collector/call.h"
#include "collector/channel.h"
#include "tools/cli/cli.h"

#include <unistd.h>

static CbChannel *channel;
static unsigned first_flags, starts;

int cb_regions_start(unsigned flags)
{
    CB_IN_A_CALL;
    g_autoptr(GError) error = NULL;
    if (!channel) {
        CbConfig *config = cb_config_new();
        config->cpu_times = (flags & CALI_BPF_CPU_TIMES) != 0;
        channel = cb_channel_new(config, NULL);
        first_flags = flags;
    }
    if (flags & ~first_flags)
        return -EINVAL;
    if (!cb_channel_start(channel, &error)) {
        cb_say("%s", error->message);
        return -ENOMEM;
    }
    starts++;
    return 0;
}

int cb_regions_stop(void)
{
    CB_IN_A_CALL;
    if (!starts)
        return -ENODATA;
    if (--starts == 0)
        cb_channel_stop(channel);
    return 0;
}

static CbProfile *take_profile(void)
{
    CB_IN_A_CALL;
    CbChannel *source = channel ? channel : cb_channels_first();
    return source ? cb_channel_profile(source) : NULL;
}

static gboolean is_within(const CbPath *path, const char *name)
{
    for (; path; path = path->parent)
        if (strcmp(path->name, name) == 0)
            return TRUE;
    return FALSE;
}

int cb_regions_get(const char *name, int threads, struct cali_bpf_region_stats *stats)
{
    g_autoptr(CbProfile) profile = take_profile();
    if (!profile)
        return -ENODATA;
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    const pid_t tid = gettid();
    *stats = (struct cali_bpf_region_stats){.has_cpu_times = channel && first_flags};
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        const CbMetrics *metrics = &row->metrics;
        const gboolean timed = (metrics->measured & 1U << CB_COUNTER_CPU_NS) != 0;
        stats->has_cpu_times |= timed;
        if ((threads == CALI_BPF_THIS_THREAD && row->thread->tid != tid) ||
            !is_within(row->path, name))
            continue;
        /* With no tick to go by, it is user time, as it is in the kernel's own accounts. */
        const uint64_t cpu_ns = timed ? metrics->counters[CB_COUNTER_CPU_NS] : 0;
        uint64_t user_ns = cpu_ns;
        cb_metrics_user_ns(metrics, &user_ns);
        stats->occurrences += strcmp(row->path->name, name) == 0 ? metrics->count : 0;
        stats->wall_ns += metrics->self_ns;
        stats->user_ns += user_ns;
        stats->system_ns += cpu_ns - user_ns;
    }
    return 0;
}

typedef struct {
    uint64_t self_ns;
    const CbPath *first_child, *sibling;
} Branch;

int cb_regions_each(cali_bpf_path_fn visit, void *data)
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
