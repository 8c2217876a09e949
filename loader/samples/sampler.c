#include "loader/samples/sampler.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "loader/base/optional.h"
#include "loader/samples/counts.h"
#include "loader/samples/stacks.h"

#define FRAMES_PER_PATH 4
/* Past this the source's buffer fills, and what is then dropped is counted. */
#define MAX_WAITING 65536
#define SYMBOL_WAIT_US 1000

/* A sample that waits for its symbols. */
typedef struct {
    struct cb_sample sample;
    CbStack *stack;
    gboolean was_sent;
} Waiting;

struct CbSampler {
    const CbRecordOptions *options;
    const char *event;
    CbImages *images;
    CbFrames *frames;
    CbCounts *counts;
    GQueue waiting;
};

gboolean cb_sampling_find_event(const CbSampling *sampling, CbPerfEvent *event, GError **error)
{
    const uint32_t most_hz = cb_perf_max_rate_hz();
    if (!cb_perf_event_parse(sampling->event ? sampling->event : CB_SAMPLE_CPU, event, error))
        return FALSE;
    if (!cb_perf_event_exists(event))
        return cb_fail(error,
                       "cannot sample %s: this machine has no such counter, as is usual for a "
                       "virtual one; software events, such as page-faults, are always there",
                       event->name);
    return sampling->hz <= most_hz ||
           cb_fail(error, "cannot sample %u times per second: " CB_PERF_MAX_RATE_FILE " allows %u",
                   sampling->hz, most_hz);
}

/* ---- The queue ---- */

gboolean cb_sampler_has_room(const CbSampler *sampler)
{
    return sampler->waiting.length < MAX_WAITING;
}

void cb_sampler_take(CbSampler *sampler, const CbSpace *space, const struct cb_sample *sample,
                     gboolean was_sent)
{
    const Waiting waiting = {*sample, cb_stack_unwind(sampler->images, space, sample), was_sent};
    g_queue_push_tail(&sampler->waiting, cb_memdup(&waiting, sizeof waiting));
}

static void free_waiting(gpointer waiting)
{
    cb_stack_free(((Waiting *)waiting)->stack);
    g_free(waiting);
}

void cb_sampler_count(CbSampler *sampler, guint most)
{
    for (guint n = 0; n < most && sampler->waiting.length; n++) {
        const Waiting *next = g_queue_peek_head(&sampler->waiting);
        if (!cb_stack_is_symbolized(next->stack))
            return;
        CbLoss loss = CB_N_LOSSES;
        /* Samples of probes' traps are dropped, as BPF does for those of marks. */
        const gboolean is_ours = sampler->options->probes && !next->sample.off_cpu &&
                                 cb_frames_are_of_trap(sampler->frames, next->stack);
        const CbFrame *stack =
            is_ours ? NULL
                    : cb_frames_add(sampler->frames, next->stack, next->sample.off_cpu != 0, &loss);
        cb_counts_take(sampler->counts, &next->sample, stack, loss, next->was_sent);
        free_waiting(g_queue_pop_head(&sampler->waiting));
    }
}

void cb_sampler_await_symbols(CbSampler *sampler)
{
    while (cb_sampler_count(sampler, G_MAXUINT), sampler->waiting.length)
        g_usleep(SYMBOL_WAIT_US);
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

/* ---- For the sources ---- */

CbSampler *cb_sampler_new(const CbRecordOptions *options, uint32_t max_paths,
                          struct cb_sample_slot *slots, const char *event, CbHarvest *harvest,
                          GError **error)
{
    CbImages *images = cb_images_new(error);
    if (!images)
        return NULL;
    CbSampler *sampler = g_new(CbSampler, 1);
    *sampler = (CbSampler){options,
                           event,
                           images,
                           cb_frames_new(images, FRAMES_PER_PATH * (size_t)max_paths),
                           cb_counts_new(slots, event),
                           G_QUEUE_INIT};
    cb_harvest_extend(harvest, &(CbHarvestExtension){has_all, add, forget, sampler});
    return sampler;
}

void cb_sampler_free(CbSampler *sampler)
{
    if (!sampler)
        return;
    while (sampler->waiting.length)
        free_waiting(g_queue_pop_head(&sampler->waiting));
    cb_counts_free(sampler->counts);
    cb_frames_free(sampler->frames);
    cb_images_free(sampler->images);
    g_free(sampler);
}

CbImages *cb_sampler_images(const CbSampler *sampler)
{
    return sampler->images;
}

void cb_sampler_describe(const CbSampler *sampler, CbProfile *profile)
{
    const CbSampling *sampling = &sampler->options->sampling;
    cb_profile_set_text(profile, "sample_event",
                        cb_sampling_has_event(sampling) ? sampler->event : CB_SAMPLE_OFF_CPU);
    if (cb_sampling_has_event(sampling))
        cb_profile_set_number(profile, sampling->hz ? "sample_hz" : "sample_period",
                              sampling->hz ? sampling->hz : sampling->period);
    cb_profile_set_text(profile, "unwind", sampling->dwarf ? "dwarf" : "fp");
    g_autoptr(GError) mangled = NULL;
    if (!cb_is_built(CB_OPTIONAL_DEMANGLE, &mangled) && cb_frames_have_mangled(sampler->frames))
        cb_profile_add_notef(profile, "Functions have their mangled names: %s.", mangled->message);
    /* A checkpoint may be all that is left of a recording. A live one has them at its next poll. */
    if (!sampler->options->monotonic)
        cb_profile_health(profile)->losses[CB_LOSS_SAMPLES_PENDING] += sampler->waiting.length;
}

uint64_t cb_sampler_count_pending(const CbSampler *sampler, const CbTables *tables, uint8_t member)
{
    uint64_t count = 0;
    for (const GList *at = sampler->waiting.head; at; at = at->next) {
        const uint32_t thread = ((const Waiting *)at->data)->sample.thread;
        count += tables->processes[tables->threads[thread].process].member == member;
    }
    return count;
}
