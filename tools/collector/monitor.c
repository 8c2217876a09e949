#include "tools/collector/monitor.h"

#include "loader/base/procfs.h"
#include "loader/tables/monitor_log.h"
#include "tools/collector/perf_rings.h"

#include <caliper/common/cali_types.h>

#define COARSENINGS 24 /* in the second half of the log */
#define OFTEN 1024
#define MOST_VALUES 64 /* as files allow */

/* One monitor at one mark. */
typedef struct {
    const struct thread *record;
    struct cb_thread *thread;
    uint32_t index;
    const CbMonitor *monitor;
    CbMonitorState *state;
} Watcher;

/* The monitor's node of that key below another. NULL if there is no room. */
static struct cb_node *note_on(const Watcher *watcher, uint32_t node, uint64_t key)
{
    const uint32_t index =
        find_child(watcher->thread->index, node, key, CB_FAIR_SHARE, CB_ROLE_SNAPSHOT);
    return index ? node_at(index) : NULL;
}

/* ---- What a snapshot holds. With a NULL `out`, these only count ---- */

static uint32_t put_iterations(uint32_t node, uint32_t most, struct cali_abi_mark *out)
{
    uint32_t n = 0;
    for (; node && n < most; node = node_at(node)->parent)
        if (is_of_kind(node_at(node), CALI_ABI_ITERATION) && (n++, out))
            *out++ =
                (struct cali_abi_mark){(uint64_t)node_at(node)->iteration, node_at(node)->name};
    return n;
}

/* Another thread may be changing them, and then the rest are left out. */
static uint32_t put_values(const struct cb_thread *thread, const struct cali_abi_values *values,
                           uint32_t most, struct cali_abi_mark *out)
{
    const uint32_t version = __atomic_load_n(&values->version, __ATOMIC_ACQUIRE);
    uint32_t n = 0;
    for (uint32_t i = MIN(PEEK(values->count), CALI_ABI_MAX_VALUES); i-- > 0 && n < most;) {
        struct cali_abi_mark value;
        glimpse(&value, &values->entries[i], sizeof value);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (version % 2 || PEEK(values->version) != version)
            break;
        if (CALI_ABI_WORD_LEVEL(value.word) & CALI_ABI_VALUE_GLOBAL || (n++, !out))
            continue;
        announce_value(thread, value.word, value.stamp);
        *out++ = (struct cali_abi_mark){value.stamp, CALI_ABI_WORD_NAME(value.word)};
    }
    return n;
}

static uint32_t put_context(const Watcher *watcher, uint32_t node, uint32_t most,
                            struct cali_abi_mark *out)
{
    const struct cali_abi_values *lists[] = {&watcher->record->abi.values,
                                             &cb_host.library->abi.values};
    uint32_t n = put_iterations(node, most, out);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        n += put_values(watcher->thread, lists[i], most - n, out ? out + n : NULL);
    return n;
}

static gboolean has_time(const struct cb_node *node)
{
    return node->role == CB_ROLE_PATH || node->role == CB_ROLE_ORIGIN ||
           node->role >= CB_ROLE_OTHER_VALUES;
}

static gboolean is_open(const struct cb_thread *thread, const struct cb_node *node)
{
    const struct cb_node *open = node_at(thread->top);
    while (open->depth > node->depth)
        open = node_at(open->parent);
    return node->depth && open == node && !node->partial;
}

static CbAmounts amounts_of(const struct cb_thread *thread, const struct cb_node *node)
{
    if (has_time(node)) {
        const uint64_t whole = node->parent ? node->count : 0;
        return (CbAmounts){{node->self_ns, whole + node->partial_count,
                            whole + is_open(thread, node), node->blocked_ns + node->runqueue_ns,
                            node->context_switches, node->page_faults}};
    }
    CbAmounts amounts = {0};
    if (node->role == CB_ROLE_COUNTER && node->name >> 32 != CB_RESIDENT)
        amounts.calls = node->calls;
    return amounts;
}

static void put_growth(uint32_t node, const CbAmounts *now, void *last, CbLoggedGrowth *out)
{
    CbAmounts before;
    memcpy(&before, last, sizeof before);
    memcpy(last, now, sizeof *now);
    out->node = node;
    for (size_t i = 0; i < G_N_ELEMENTS(now->words); i++)
        out->growth.words[i] = excess(now->words[i], before.words[i]);
}

static gboolean is_new_quantity(const Watcher *watcher, const struct cb_node *node)
{
    return node->role == CB_ROLE_QUANTITY && node->quantity.count &&
           node_at(node->parent)->role == CB_ROLE_SNAPSHOT &&
           node_at(node->parent)->name == CB_KEY_OF_LAST(watcher->index);
}

/* Without parts, all paths are added up, and stand as the root. */
static uint32_t put_growths(const Watcher *watcher, uint32_t most, CbLoggedGrowth *out)
{
    static const CbAmounts none;
    const gboolean has_parts = (watcher->monitor->flags & CB_MONITOR_PARTS) != 0;
    struct cb_thread *thread = watcher->thread;
    CbAmounts of_paths = {0};
    uint32_t n = !has_parts;
    for (uint32_t at = thread->nodes; at; at = node_at(at)->next) {
        if (is_new_quantity(watcher, node_at(at)) && n < most && (n++, out)) {
            out[n - 1] = (CbLoggedGrowth){at, {.quantity = node_at(at)->quantity}};
            node_at(at)->quantity = (struct cb_quantity){0};
        }
        const CbAmounts now = amounts_of(thread, node_at(at));
        const gboolean is_summed = !has_parts && has_time(node_at(at));
        for (size_t i = 0; is_summed && i < G_N_ELEMENTS(now.words); i++)
            of_paths.words[i] += now.words[i];
        if (is_summed || memcmp(now.words, none.words, sizeof now.words) == 0)
            continue;
        struct cb_node *last = note_on(watcher, at, CB_KEY_OF_LAST(watcher->index));
        thread->lost[CB_LOST_COUNTERS] += !last && out;
        if (last && n < most && memcmp(now.words, &last->like, sizeof now.words) != 0 && (n++, out))
            put_growth(at, &now, &last->like, &out[n - 1]);
    }
    if (out && !has_parts)
        put_growth(thread->root, &of_paths, &watcher->state->of_paths, out);
    return n;
}

static void put_memory(CbSnapshotNumbers *numbers)
{
    uint64_t statm[6] = {0};
    if (!cb_is_sandboxed())
        cb_procfs_numbers("/proc/self/statm", "", statm, G_N_ELEMENTS(statm));
    if (!statm[0])
        return;
    cb_snapshot_add(numbers, CB_SNAPSHOT_VIRTUAL_PAGES, statm[0]);
    cb_snapshot_add(numbers, CB_SNAPSHOT_RESIDENT_PAGES, statm[1]);
    cb_snapshot_add(numbers, CB_SNAPSHOT_DATA_PAGES, statm[5]);
}

static void put_numbers(const Watcher *watcher, CbSnapshotNumbers *numbers)
{
    const struct cb_thread *thread = watcher->thread;
    const CbMonitorState *state = watcher->state;
    const uint64_t flags = watcher->monitor->flags;
    cb_snapshot_add(numbers, CB_SNAPSHOT_OFFSET_NS, excess(thread->last_ns, CONTROL.start_ns));
    cb_snapshot_add(numbers, CB_SNAPSHOT_DURATION_NS, excess(thread->clock_ns, state->since_ns));
    if (flags & CB_MONITOR_LOOPS)
        cb_snapshot_add(numbers, CB_SNAPSHOT_ITERATIONS, state->iterations);
    if (state->has_start)
        cb_snapshot_add(numbers, CB_SNAPSHOT_START_ITERATION, state->start_iteration);
    if (flags & CB_MONITOR_PARTS)
        cb_snapshot_add(numbers, CB_SNAPSHOT_TIME_US,
                        (uint64_t)g_get_real_time() - excess(now_ns(), thread->last_ns) / 1000);
    if (flags & CB_MONITOR_MEMORY)
        put_memory(numbers);
}

/* ---- The log ---- */

/* How often the interval has been doubled; over COARSENINGS if the log is full. */
static uint32_t coarseness(void)
{
    const uint64_t half = TABLES.monitors->log_bytes / 2, used = PEEK(*TABLES.monitor_log_used);
    return used < half        ? 0
           : used >= 2 * half ? COARSENINGS + 1
                              : 1 + (used - half) * COARSENINGS / half;
}

static gboolean log_snapshot(const Watcher *watcher, uint32_t node)
{
    begin_slow_work();
    const gboolean has_sums = (watcher->monitor->flags & CB_MONITOR_SUMS) != 0;
    if (!watcher->monitor->flags) /* a handler has forked: see platform.h */
        return FALSE;
    const uint32_t n_all = put_context(watcher, node, UINT32_MAX, NULL);
    const uint32_t n_values = MIN(n_all, MOST_VALUES);
    watcher->thread->lost[CB_LOST_ATTRIBUTES] += n_all - n_values;
    const uint32_t n_growths = has_sums ? put_growths(watcher, UINT32_MAX, NULL) : 0;
    CbLoggedSnapshot *entry =
        cb_arena_log(cb_here.arena, sizeof *entry + n_values * sizeof(struct cali_abi_mark) +
                                        n_growths * sizeof(CbLoggedGrowth));
    if (!entry)
        return FALSE;
    CbMonitored *monitored = &TABLES.monitored[watcher->thread->index];
    struct cali_abi_mark *values = (struct cali_abi_mark *)(entry + 1);
    *entry = (CbLoggedSnapshot){monitored->last, watcher->index, node,
                                .n_values = put_context(watcher, node, n_values, values)};
    if (has_sums)
        entry->n_growths =
            put_growths(watcher, n_growths, (CbLoggedGrowth *)(values + entry->n_values));
    if (watcher->state->has_gap)
        entry->n_growths = 0;
    put_numbers(watcher, &entry->numbers);
    __atomic_store_n(&monitored->last, (uint64_t)((char *)entry - TABLES.monitor_log) + 1,
                     __ATOMIC_RELEASE);
    return TRUE;
}

/* Whether the snapshots for this loop or region go to the rests. */
static gboolean is_only_summed(uint32_t subject)
{
    return coarseness() > (node_at(subject)->count > OFTEN ? 0 : COARSENINGS);
}

static void add_to_rest(const Watcher *watcher, uint32_t node)
{
    const CbMonitorState *state = watcher->state;
    const uint64_t place = state->has_start && state->start_iteration < CB_REST_PLACES
                               ? state->start_iteration + 1
                               : 0;
    struct cb_node *rest = note_on(watcher, node, CB_KEY_OF_REST(watcher->index, place));
    TABLES.monitored[watcher->thread->index].merged++;
    if (!rest) {
        watcher->thread->lost[CB_LOST_SERIES] += state->iterations;
        return;
    }
    rest->count++;
    rest->sum_ns += state->iterations;
    rest->self_ns += excess(watcher->thread->clock_ns, state->since_ns);
}

/* `node` is its context, and `subject` the loop or region that it is taken for. */
static void take_snapshot(const Watcher *watcher, uint32_t node, uint32_t subject)
{
    CbMonitorState *state = watcher->state;
    const uint64_t now = watcher->thread->clock_ns;
    state->has_gap = is_only_summed(subject) || !log_snapshot(watcher, node);
    if (state->has_gap)
        add_to_rest(watcher, node);
    state->since_ns = state->due_ns = now;
    state->iterations = state->due_iterations = state->times_due = 0;
    state->has_start = FALSE;
}

/* ---- Loops ---- */

static uint32_t loop_around(uint32_t node)
{
    while ((node = node_at(node)->parent) && !is_of_kind(node_at(node), CALI_ABI_LOOP))
        ;
    return node;
}

static gboolean watches(const Watcher *watcher, uint32_t loop)
{
    return cb_monitor_watches(
        watcher->monitor, (const char *)((const struct cali_abi_name *)node_at(loop)->name + 1));
}

static void enter_loop(const Watcher *watcher, uint32_t loop)
{
    if (!watches(watcher, loop))
        return;
    for (uint32_t outer = loop_around(loop); outer; outer = loop_around(outer))
        if (outer == watcher->state->target || watches(watcher, outer))
            return;
    /* The last one may have ended while the recording was stopped, or be in a parked fiber. */
    if (watcher->state->target && watcher->state->iterations)
        take_snapshot(watcher, watcher->state->target, watcher->state->target);
    take_snapshot(watcher, node_at(loop)->parent, loop);
    watcher->state->target = loop;
}

static void begin_iteration(const Watcher *watcher, uint32_t loop, int64_t number)
{
    CbMonitorState *state = watcher->state;
    if (loop != state->target && node_at(loop)->partial)
        enter_loop(watcher, loop);
    if (loop != state->target)
        return;
    state->iterations++;
    if (!state->has_start && number >= 0) { /* as Caliper, whose blocks start at 0 */
        state->has_start = TRUE;
        state->start_iteration = (uint64_t)number;
    }
}

static void end_iteration(const Watcher *watcher, uint32_t iteration)
{
    const CbMonitor *monitor = watcher->monitor;
    CbMonitorState *state = watcher->state;
    const uint64_t now = watcher->thread->clock_ns,
                   since = state->iterations - state->due_iterations;
    if (!since || !((monitor->iterations && since >= monitor->iterations) ||
                    (monitor->ns && now - state->due_ns > monitor->ns)))
        return;
    if (++state->times_due >= UINT64_C(1) << coarseness() || is_only_summed(state->target)) {
        take_snapshot(watcher, iteration, state->target);
        return;
    }
    state->due_ns = now;
    state->due_iterations = state->iterations;
    TABLES.monitored[watcher->thread->index].merged++;
}

/* ---- Regions: one is measured once a visit was long, and mostly not in long children ---- */

static void begin_region(const Watcher *watcher, uint32_t region)
{
    CbMonitorState *state = watcher->state;
    for (uint32_t outer = region; state->target && (outer = node_at(outer)->parent);)
        if (outer == state->target)
            return;
    const uint32_t known =
        link_child(region, CB_KEY_OF_LENGTHS(watcher->index), CB_ROLE_SNAPSHOT, 0);
    state->target = known && node_at(known)->max_ns > 2 * node_at(known)->sum_ns ? region : 0;
    state->since_ns = watcher->thread->clock_ns;
}

static void end_region(const Watcher *watcher, uint32_t region)
{
    if (region == watcher->state->target) {
        take_snapshot(watcher, region, region);
        watcher->state->target = 0;
    }
    const uint64_t duration_ns = watcher->thread->clock_ns - node_at(region)->began_ns;
    if (watcher->state->target || node_at(region)->partial || duration_ns <= watcher->monitor->ns)
        return;
    uint32_t outer = node_at(region)->parent;
    while (is_of_kind(node_at(outer), CALI_ABI_ITERATION))
        outer = node_at(outer)->parent;
    struct cb_node *own = note_on(watcher, region, CB_KEY_OF_LENGTHS(watcher->index));
    struct cb_node *outers = note_on(watcher, outer, CB_KEY_OF_LENGTHS(watcher->index));
    if (own && outers) {
        own->max_ns = duration_ns;
        outers->sum_ns += duration_ns;
    }
}

/* ---- Marks ---- */

/* An open loop's node counts its iterations where only an iteration's has use for it. */
static void count_iterations(struct cb_thread *thread, uint32_t node, uint32_t loop, gboolean opens)
{
    static const struct {
        struct cali_abi_name abi;
        char text[sizeof CB_ITERATION_COUNT];
    } name = {{.kind = CALI_ABI_ATTRIBUTE,
               .length = sizeof CB_ITERATION_COUNT - 1,
               .properties = CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE | CALI_ATTR_SKIP_EVENTS,
               .type = CALI_TYPE_UINT},
              CB_ITERATION_COUNT};
    if (opens)
        node_at(loop)->outer_iteration = node == loop ? 0 : node_at(loop)->outer_iteration + 1;
    else if (node == loop && !node_at(loop)->partial)
        count_quantity(thread->index, loop, (uint64_t)&name, CALI_ABI_VALUE_UNSIGNED,
                       node_at(loop)->outer_iteration);
}

static void watch_loop(const Watcher *watcher, uint32_t node, uint32_t loop, gboolean opens)
{
    if (opens && node == loop) {
        enter_loop(watcher, loop);
    } else if (opens) {
        begin_iteration(watcher, loop, node_at(node)->iteration);
    } else if (node == watcher->state->target) {
        take_snapshot(watcher, loop, loop);
        watcher->state->target = 0;
    } else if (loop == watcher->state->target) {
        end_iteration(watcher, node);
    }
}

static void tell_monitors(const struct thread *record, struct cb_thread *thread, uint32_t node,
                          gboolean opens)
{
    const CbMonitors *monitors = TABLES.monitors;
    const gboolean is_iteration = is_of_kind(node_at(node), CALI_ABI_ITERATION);
    const uint32_t loop = is_iteration                               ? loop_around(node)
                          : is_of_kind(node_at(node), CALI_ABI_LOOP) ? node
                                                                     : 0;
    if (loop && monitors->counts_iterations)
        count_iterations(thread, node, loop, opens);
    for (uint32_t i = 0; i < monitors->n; i++) {
        const Watcher watcher = {record, thread, i, &monitors->each[i],
                                 &TABLES.monitored[thread->index].states[i]};
        if (watcher.monitor->flags & CB_MONITOR_LOOPS && loop)
            watch_loop(&watcher, node, loop, opens);
        else if (watcher.monitor->flags & CB_MONITOR_REGIONS && !is_iteration)
            (opens ? begin_region : end_region)(&watcher, node);
    }
}

void cb_monitor_mark(const struct thread *record, struct cb_thread *thread, uint32_t was,
                     gboolean has_opened)
{
    const struct cb_node *below = node_at(has_opened ? node_at(thread->top)->parent : thread->top);
    /* A begin in the place of its own frame ends no visit: that was read from the stack. */
    for (; node_at(was)->depth > below->depth && !(has_opened && was == thread->top);
         was = node_at(was)->parent)
        tell_monitors(record, thread, was, FALSE);
    if (has_opened)
        tell_monitors(record, thread, thread->top, TRUE);
}
