#include "loader/samples/sampler.h"

#include "loader/base/error.h"
#include "loader/samples/counts.h"
#include "loader/samples/frames.h"
#include "loader/samples/trigger.h"

#include <bpf/libbpf.h>
#include <errno.h>

#define FRAMES_PER_PATH 4
#define SAMPLES_AT_A_TIME 2048
/* Past this the ring buffer fills, and the kernel counts what it drops. */
#define MAX_WAITING 65536
/* A sample may be behind another CPU's unfinished entry in the ring buffer. */
#define STRAGGLER_NS 200000000
#define SYMBOL_WAIT_US 1000

/* A sample that waits for its symbols. */
typedef struct {
    struct cb_sample sample;
    CbStack *stack;
    gboolean was_sent;
} Waiting;

struct CbSampler {
    CbKernel *kernel;
    const CbSampling *sampling;
    gboolean with_probes; /* the traps of marks are left out in the kernel already */
    gboolean steady;
    CbTrigger *trigger;
    CbImages *images;
    CbSpaces *spaces;
    CbFrames *frames;
    CbCounts *counts;
    struct ring_buffer *ring;
    GQueue waiting;
    uint64_t news_ns; /* of mappings: all up to this time is in */
    guint received;   /* in this round */
};

static void unwind(CbSampler *sampler, const struct cb_sample *sample, gboolean was_sent)
{
    const CbKernel *kernel = sampler->kernel;
    const CbSpace *space = cb_spaces_at(
        sampler->spaces, &kernel->tables.processes[kernel->tables.threads[sample->thread].process],
        sample->ktime_ns);
    const Waiting waiting = {*sample, cb_stack_unwind(sampler->images, space, sample), was_sent};
    g_queue_push_tail(&sampler->waiting, g_memdup2(&waiting, sizeof waiting));
}

static void free_waiting(gpointer waiting)
{
    cb_stack_free(((Waiting *)waiting)->stack);
    g_free(waiting);
}

static int on_sent(void *data, void *bytes, size_t size)
{
    CbSampler *sampler = data;
    const struct cb_sample *sample = bytes;
    const gboolean caught_up = sample->ktime_ns > sampler->news_ns;
    (void)size;
    if (caught_up)
        sampler->news_ns = cb_spaces_receive(sampler->spaces);
    unwind(sampler, sample, TRUE);
    return caught_up || ++sampler->received == SAMPLES_AT_A_TIME ? -EAGAIN : 0;
}

static void on_sleeper(const struct cb_sample *sample, void *sampler)
{
    unwind(sampler, sample, FALSE);
}

static void count_described(CbSampler *sampler)
{
    for (guint n = 0; n < 2 * SAMPLES_AT_A_TIME && sampler->waiting.length; n++) {
        const Waiting *next = g_queue_peek_head(&sampler->waiting);
        if (!cb_stack_is_described(next->stack))
            return;
        CbLoss loss = CB_N_LOSSES;
        const gboolean is_ours = sampler->with_probes && !next->sample.off_cpu &&
                                 cb_frames_are_of_trap(sampler->frames, next->stack);
        const CbFrame *stack =
            is_ours ? NULL
                    : cb_frames_add(sampler->frames, next->stack, next->sample.off_cpu != 0, &loss);
        cb_counts_take(sampler->counts, &next->sample, stack, loss, next->was_sent);
        free_waiting(g_queue_pop_head(&sampler->waiting));
    }
}

/* Gives whether the ring buffer is empty. */
static gboolean receive(CbSampler *sampler)
{
    const uint64_t began_ns = sampler->news_ns = cb_spaces_receive(sampler->spaces);
    const gboolean has_room = sampler->waiting.length < MAX_WAITING;
    sampler->received = 0;
    const gboolean emptied = has_room && ring_buffer__consume(sampler->ring) >= 0;
    if (has_room && sampler->received < SAMPLES_AT_A_TIME)
        cb_spaces_tidy(sampler->spaces, began_ns - STRAGGLER_NS);
    count_described(sampler);
    return emptied;
}

/* ---- For the harvest ---- */

static gboolean has_all(const struct cb_thread *thread, void *data)
{
    const CbSampler *sampler = data;
    /* Those that we took ourselves are at the front, and no thread has counted them. */
    const Waiting *next = sampler->waiting.head ? sampler->waiting.head->data : NULL;
    return (!next || next->was_sent) && cb_counts_has_all(sampler->counts, thread);
}

static void add(const CbRows *rows, const CbThread *owner, void *sampler)
{
    cb_counts_add(((CbSampler *)sampler)->counts, rows, owner);
}

static void forget(const struct cb_thread *thread, void *sampler)
{
    cb_counts_forget(((CbSampler *)sampler)->counts, thread->index);
}

/* ---- For the recorder ---- */

static gboolean start(CbSampler *self, const CbScope *scope, CbWatch *watch, uint32_t max_paths,
                      GError **error)
{
    if (!(self->trigger = cb_trigger_new(self->kernel, self->sampling, error)) ||
        !(self->images = cb_images_new(error)))
        return FALSE;
    self->spaces = cb_spaces_new(self->kernel, scope, watch, self->images);
    self->frames = cb_frames_new(self->images, FRAMES_PER_PATH * (size_t)max_paths);
    self->counts = cb_counts_new(cb_trigger_slots(self->trigger), cb_trigger_event(self->trigger));
    self->ring = ring_buffer__new(cb_trigger_ring(self->trigger), on_sent, self, NULL);
    return self->ring ||
           cb_fail(error, "cannot open the ring buffer of samples: %s; check `ulimit -a`",
                   g_strerror(errno));
}

CbSampler *cb_sampler_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch,
                          CbHarvest *harvest, const CbRecordOptions *options, GError **error)
{
    CbSampler *sampler = g_new(CbSampler, 1);
    *sampler = (CbSampler){kernel, .sampling = &options->sampling,
                           .with_probes = options->probes != NULL, .steady = options->steady};
    if (!start(sampler, scope, watch, options->max_paths, error)) {
        cb_sampler_free(sampler);
        return NULL;
    }
    cb_harvest_extend(harvest, &(CbHarvestExtension){has_all, add, forget, sampler});
    return sampler;
}

void cb_sampler_free(CbSampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    g_queue_clear_full(&sampler->waiting, free_waiting);
    cb_counts_free(sampler->counts);
    cb_frames_free(sampler->frames);
    cb_spaces_free(sampler->spaces);
    cb_images_free(sampler->images);
    cb_trigger_free(sampler->trigger);
    g_free(sampler);
}

void cb_sampler_start(CbSampler *sampler)
{
    if (sampler && sampler->sampling->off_cpu)
        cb_trigger_sleepers(sampler->trigger, on_sleeper, sampler);
}

void cb_sampler_reopen(CbSampler *sampler, uint32_t cpu)
{
    if (sampler)
        cb_trigger_reopen(sampler->trigger, cpu);
}

int cb_sampler_fd(const CbSampler *sampler)
{
    return sampler && sampler->waiting.length < MAX_WAITING ? ring_buffer__epoll_fd(sampler->ring)
                                                            : -1;
}

void cb_sampler_receive(CbSampler *sampler)
{
    if (sampler)
        receive(sampler);
}

void cb_sampler_finish(CbSampler *sampler)
{
    while (sampler && (!receive(sampler) || sampler->waiting.length))
        g_usleep(SYMBOL_WAIT_US);
}

void cb_sampler_describe(CbSampler *sampler, CbProfile *profile)
{
    if (!sampler)
        return;
    cb_trigger_describe(sampler->trigger, profile);
    /* A checkpoint may be all that is left of a recording. A later look at a live one has them. */
    if (!sampler->steady)
        cb_profile_health(profile)->losses[CB_LOSS_SAMPLES_PENDING] += sampler->waiting.length;
}
