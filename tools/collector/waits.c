#include "tools/collector/waits.h"

#include "usdt/state.h"

#include <unistd.h>

#ifdef __x86_64__
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif
#define RECORD_BYTES (CB_WAIT_BYTES / 2)
/* Fewer than the smallest ring holds, since the kernel may write more while we read. */
#define READABLE_BYTES (224 * RECORD_BYTES)
#define TRIES 4

char cb_no_ring[2 * LARGEST_PAGE] __attribute__((aligned(64)));

uint64_t cb_ring_word(const CbRingOffset *offset, uint64_t position)
{
    const uint64_t page = (uint64_t)getpagesize(), place = page + (position & (page - 1));
    return ((const volatile uint64_t *)cb_ring_at(offset))[place / sizeof(uint64_t)];
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return part >= whole ? amount : (uint64_t)((__uint128_t)amount * part / whole);
}

static void add(CbWaits *sum, const CbWaits *more, uint64_t part, uint64_t whole)
{
    sum->runqueue_ns += part_of(more->runqueue_ns, part, whole);
    sum->blocked_ns += part_of(more->blocked_ns, part, whole);
    sum->guessed_ns += part_of(more->guessed_ns, part, whole);
    sum->doubts += part_of(more->doubts, part, whole);
}

void cb_waits_start(CbWaitLog *log, const CbRingOffset *ring)
{
    const uint64_t running_ns = cb_ring_at(ring)->time_running, now_ns = clock_ns(CLOCK_MONOTONIC);
    *log = (CbWaitLog){.until_ns = now_ns,
                       .off_ns = (int64_t)(now_ns - running_ns),
                       .state = running_ns ? CB_RUNS : CB_SLEEPS};
}

/* ---- The ring ---- */

/* The new waits, in three spans: up to the first reading, up to the second, and the rest. */
typedef struct {
    uint64_t ends_ns[3];
    CbWaits spans[3];
    uint64_t switches, head, until_ns;
    int64_t off_ns;
    uint32_t state;
} Walk;

/* The kernel adds a wait to run_delay as it ends. */
static void end_wait(Walk *walk, uint64_t end_ns)
{
    const uint64_t length_ns = less(end_ns, walk->until_ns);
    CbWaits *span = &walk->spans[(end_ns > walk->ends_ns[0]) + (end_ns > walk->ends_ns[1])];
    if (walk->state == CB_IS_PREEMPTED) {
        span->runqueue_ns += length_ns;
    } else {
        span->blocked_ns += length_ns;
        span->doubts++;
    }
    walk->off_ns += (int64_t)length_ns;
    walk->until_ns += length_ns;
}

/* Waits that were written over are taken to be like the others, and evenly spread. */
static void add_overwritten(Walk *walk, uint64_t from_ns, uint64_t to_ns, uint64_t off_ns,
                            uint64_t count)
{
    CbWaits seen = {0};
    for (int i = 0; i < 3; i++)
        add(&seen, &walk->spans[i], 1, 1);
    const uint64_t length_ns = less(to_ns, from_ns);
    off_ns = MIN(off_ns, length_ns);
    const uint64_t guessed_ns =
        part_of(off_ns, seen.runqueue_ns, seen.runqueue_ns + seen.blocked_ns);
    const CbWaits all = {guessed_ns, off_ns - guessed_ns, guessed_ns, count};
    for (int i = 0; i < 3 && from_ns < to_ns; i++) {
        const uint64_t part_ns = less(MIN(walk->ends_ns[i], to_ns), from_ns);
        add(&walk->spans[i], &all, part_ns, length_ns);
        from_ns += part_ns;
    }
}

static uint16_t flags_at(const CbRingOffset *ring, uint64_t position)
{
    const uint64_t word = cb_ring_word(ring, position);
    struct perf_event_header header;
    __builtin_memcpy(&header, &word, sizeof header);
    return header.misc;
}

/* FALSE if the thread has switched meanwhile. */
static gboolean walk_ring(Walk *walk, const CbWaitLog *log, const CbRingOffset *ring)
{
    const uint64_t head = walk->head = cb_ring_head(ring);
    const uint64_t running_ns = cb_ring_at(ring)->time_running; /* as of the last switch in */
    const uint64_t read_bytes = MIN(log->read_bytes, head);
    uint64_t first = MAX(read_bytes, less(head, READABLE_BYTES));
    if (first > read_bytes && !(flags_at(ring, first) & PERF_RECORD_MISC_SWITCH_OUT))
        first += RECORD_BYTES;
    uint64_t last_in_ns = 0;
    for (uint64_t at = first; at < head; at += RECORD_BYTES) {
        const uint16_t flags = flags_at(ring, at);
        const uint64_t ns = cb_ring_word(ring, at + sizeof(struct perf_event_header));
        if (flags & PERF_RECORD_MISC_SWITCH_OUT) {
            walk->switches++;
            walk->until_ns = MAX(walk->until_ns, ns);
            walk->state = flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? CB_IS_PREEMPTED : CB_SLEEPS;
        } else {
            end_wait(walk, last_in_ns = ns);
            walk->state = CB_RUNS;
        }
    }
    if (last_in_ns) {
        const int64_t off_ns = (int64_t)(last_in_ns - running_ns);
        const uint64_t overwritten = (first - read_bytes) / RECORD_BYTES;
        if (overwritten)
            add_overwritten(walk, log->until_ns,
                            cb_ring_word(ring, first + sizeof(struct perf_event_header)),
                            (uint64_t)MAX(off_ns - walk->off_ns, 0), (overwritten + 1) / 2);
        walk->switches += overwritten / 2;
        walk->off_ns = off_ns;
    }
    if (walk->state != CB_RUNS)
        end_wait(walk, clock_ns(CLOCK_MONOTONIC));
    return cb_ring_head(ring) == head;
}

/* ---- Readings ---- */

/* Takes the share of `waits` out of what is owed to so many doubts, and gives it. */
static int64_t take_share(const CbWaits *waits, int64_t *owed_ns, uint64_t *doubts)
{
    const uint64_t share_ns = part_of((uint64_t)ABS(*owed_ns), waits->doubts, *doubts);
    const int64_t moved_ns = *owed_ns > 0 ? (int64_t)MIN(share_ns, waits->blocked_ns)
                                          : -(int64_t)MIN(share_ns, waits->guessed_ns);
    *owed_ns -= moved_ns;
    *doubts -= waits->doubts;
    return moved_ns;
}

/* `span` has the waits that came before the reading, and are not in the log. */
static void settle(CbWaitLog *log, const CbReading *reading, CbWaits *span, CbNewWaits *taken)
{
    int64_t owed_ns = (int64_t)(reading->run_delay_ns - log->run_delay_ns - log->runqueue_since_ns -
                                span->runqueue_ns);
    if (!log->settled_ns)
        owed_ns = 0;
    uint64_t doubts = span->doubts;
    for (uint32_t i = 0; i < log->n_doubts; i++)
        doubts += log->doubts[i].doubts;
    const uint64_t all_doubts = doubts;
    for (uint32_t i = 0; i <= log->n_doubts; i++) {
        const CbWaits *waits = i < log->n_doubts ? &log->doubts[i] : span;
        const int64_t moved_ns = take_share(waits, &owed_ns, &doubts);
        taken->sampled_ns += waits->doubts < all_doubts ? (uint64_t)ABS(moved_ns) : 0;
        if (waits != span) {
            taken->moved_ns[taken->n_settled++ % CB_MOST_DOUBTS] = moved_ns;
        } else {
            span->runqueue_ns += (uint64_t)moved_ns;
            span->blocked_ns -= (uint64_t)moved_ns;
        }
    }
    log->settled_ns = reading->at_ns;
    log->run_delay_ns = reading->run_delay_ns;
    log->runqueue_since_ns = log->n_doubts = 0;
}

void cb_waits_take(CbWaitLog *log, const CbRingOffset *ring, const CbReading readings[2],
                   CbNewWaits *taken)
{
    /* A reading from before waits that have been taken could not be compared with them. */
    uint64_t ends_ns[2] = {0}, newest_ns = MAX(log->settled_ns, log->until_ns);
    for (int i = 0; i < 2; i++)
        if (readings[i].runs && readings[i].at_ns > newest_ns)
            newest_ns = ends_ns[i] = readings[i].at_ns;

    Walk walk;
    int tries = 0;
    do
        walk = (Walk){{ends_ns[0], MAX(ends_ns[0], ends_ns[1]), UINT64_MAX},
                      .until_ns = log->until_ns,
                      .off_ns = log->off_ns,
                      .state = log->state};
    while (!walk_ring(&walk, log, ring) && ++tries < TRIES);
    log->read_bytes = walk.head;
    log->until_ns = walk.until_ns;
    log->off_ns = walk.off_ns;
    log->state = walk.state;

    taken->waits = taken->unsettled = walk.spans[2];
    taken->switches = walk.switches;
    taken->sampled_ns = taken->n_settled = 0;
    for (int i = 0; i < 2; i++) {
        if (ends_ns[i])
            settle(log, &readings[i], &walk.spans[i], taken);
        add(&taken->waits, &walk.spans[i], 1, 1);
    }
    log->runqueue_since_ns += taken->unsettled.runqueue_ns;
}

void cb_waits_keep(CbWaitLog *log, uint32_t place, const CbWaits *waits)
{
    while (log->n_doubts <= place)
        log->doubts[log->n_doubts++ % CB_MOST_DOUBTS] = (CbWaits){0};
    add(&log->doubts[place], waits, 1, 1);
}
