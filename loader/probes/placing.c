#include "loader/probes/placing.h"

#include "loader/attach/machine.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "record.skel.h"

#define COST_ROUNDS 24
#define COST_CALLS 32

void cb_placing_configure(const CbRecordOptions *options, struct record_bpf *bpf)
{
    if (!options->probes)
        return;
    bpf->rodata->probing = TRUE;
    bpf_program__set_autoload(bpf->progs.on_probe, TRUE);
    bpf_program__set_autoload(bpf->progs.on_probed_fork, TRUE);
    if (cb_has(CB_FEATURE_UPROBE_MULTI))
        bpf_program__set_expected_attach_type(bpf->progs.on_probe, CB_ATTACH_UPROBE_MULTI);
    bpf_map__set_max_entries(bpf->maps.probe_sites, CB_MAX_SITES);
    bpf_map__set_max_entries(bpf->maps.probe_actions,
                             options->probes->pairs->len ? CB_MAX_SITES : 1);
}

void cb_placing_watch_forks(CbKernel *kernel)
{
    kernel->skeleton->bss->tell_forks = TRUE;
}

uint32_t cb_placing_unreported_forks(const CbKernel *kernel)
{
    return kernel->skeleton->bss->untold_forks;
}

void cb_placing_count_losses(const CbKernel *kernel, CbHealth *health)
{
    health->losses[CB_LOSS_PROBE_HITS] += kernel->skeleton->bss->lost_hits;
    health->losses[CB_LOSS_PROBE_ARGUMENTS] += kernel->skeleton->bss->unread_arguments;
}

/* ---- What a trap costs ---- */

static int compare_times(const void *one, const void *other)
{
    const int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

/* The median: the least would leave part of nearly every trap in the regions. */
static uint64_t dummy_call_ns(void)
{
    int64_t rounds_ns[COST_ROUNDS];
    for (int round = 0; round < COST_ROUNDS; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < COST_CALLS; i++)
            cb_probe_dummy();
        clock_gettime(CLOCK_MONOTONIC, &end);
        rounds_ns[round] = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
    }
    qsort(rounds_ns, COST_ROUNDS, sizeof *rounds_ns, compare_times);
    return (uint64_t)rounds_ns[COST_ROUNDS / 2] / COST_CALLS;
}

static int probe_ourselves(const CbKernel *kernel, const CbTarget *self, const char *instruction)
{
    for (guint i = 0; i < self->mappings->len; i++) {
        const CbMapping *code = &g_array_index(self->mappings, CbMapping, i);
        if ((uint64_t)instruction - code->start >= code->end - code->start)
            continue;
        CbUprobe uprobe = kernel->hold;
        uprobe.file = cb_mapping_open(self->tid, code);
        uprobe.offset = (uint64_t)instruction - code->start + code->offset;
        const int fd = uprobe.file < 0 ? -1 : cb_uprobe_place(&uprobe, self);
        const int cause = errno;
        close(uprobe.file);
        errno = cause;
        return fd;
    }
    return -1;
}

gboolean cb_placing_start(CbKernel *kernel)
{
    g_autoptr(CbTarget) self = cb_target_open(getpid());
    uint64_t *trap_ns = kernel->skeleton->bss->trap_ns;
    const int emulated = self ? probe_ourselves(kernel, self, cb_probe_dummy_emulated) : -1;
    trap_ns[0] = dummy_call_ns();
    const int stepped = emulated < 0 ? -1 : probe_ourselves(kernel, self, cb_probe_dummy_stepped);
    const int cause = errno;
    const uint64_t both_ns = dummy_call_ns();
    trap_ns[0] = MIN(trap_ns[0], both_ns / 2);
    trap_ns[1] = both_ns - trap_ns[0];
    cb_uprobe_remove(emulated);
    cb_uprobe_remove(stepped);
    errno = cause;
    return stepped >= 0;
}

/* ---- Files ---- */

gboolean cb_placing_load(CbKernel *kernel, const CbPlan *plan, uint32_t file)
{
    const int sites = bpf_map__fd(kernel->skeleton->maps.probe_sites);
    const int actions = bpf_map__fd(kernel->skeleton->maps.probe_actions);
    for (guint i = 0; i < plan->sites->len; i++) {
        const CbSite *site = plan->sites->pdata[i];
        const uint64_t key = CB_SITE_KEY(file, site->offset);
        errno = EFBIG;
        if (site->offset >> CB_SITE_OFFSET_BITS ||
            bpf_map_update_elem(sites, &key, &site->site, BPF_ANY))
            return FALSE;
        for (uint32_t a = 0; a < site->site.actions; a++)
            if (bpf_map_update_elem(actions, &(uint64_t){CB_ACTION_KEY(key, a)},
                                    &g_array_index(site->actions, struct cb_action, a), BPF_ANY))
                return FALSE;
    }
    return TRUE;
}

static void remove_probe(gpointer fd)
{
    cb_uprobe_remove(*(int *)fd);
}

GArray *cb_placing_place(CbKernel *kernel, const CbPlan *plan, uint32_t file, int fd,
                         const CbTarget *only, uint64_t epoch)
{
    const int program = bpf_program__fd(kernel->skeleton->progs.on_probe);
    g_autofree uint64_t *offsets = g_new(uint64_t, plan->sites->len);
    g_autofree uint64_t *semaphores = g_new(uint64_t, plan->sites->len);
    g_autofree uint64_t *cookies = g_new(uint64_t, plan->sites->len);
    uint32_t count = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const CbSite *site = plan->sites->pdata[i];
        offsets[count] = site->offset;
        semaphores[count] = site->semaphore_offset;
        cookies[count] = CB_SITE_KEY(file, site->offset) | epoch << CB_EPOCH_SHIFT;
        count += site->probed;
    }

    GArray *placed = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(placed, remove_probe);
    int link = 0;
    if (cb_has(CB_FEATURE_UPROBE_MULTI)) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        link = cb_uprobe_multi_link(program, path,
                                    &(CbUprobeList){offsets, semaphores, cookies, count},
                                    only ? only->pid : 0);
        g_array_append_val(placed, link);
    }
    for (uint32_t i = 0; i < count && link >= 0 && !cb_has(CB_FEATURE_UPROBE_MULTI); i++) {
        link = cb_uprobe_place(&(CbUprobe){-1, program, fd, offsets[i], semaphores[i], cookies[i]},
                               only);
        g_array_append_val(placed, link);
    }
    if (link >= 0)
        return placed;
    const int cause = errno;
    g_array_unref(placed);
    errno = cause;
    return NULL;
}

uint64_t cb_placing_cut_short(const CbKernel *kernel, const CbSite *site, uint32_t file)
{
    const uint64_t key = CB_SITE_KEY(file, site->offset);
    struct cb_site now = {0};
    bpf_map_lookup_elem(bpf_map__fd(kernel->skeleton->maps.probe_sites), &key, &now);
    return now.cut_short;
}
