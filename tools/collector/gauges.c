#include "tools/collector/gauges.h"

#include "loader/base/procfs.h"
#include "loader/tables/monitor_log.h"
#include "tools/collector/perf_rings.h"

#include <caliper/common/cali_types.h>

#define OFTEN 1024
#define PAGES_INTERVAL_NS 1000000

uint32_t cb_gauges_wanted;
uint64_t *cb_heap_bytes;

// clang-format off
#define QUANTITIES(X)                                                                              \
    X(SENDS, INT, "total.send.count") X(RECEIVES, INT, "total.recv.count")                         \
    X(COLLECTIVES, INT, "total.coll.count")                                                        \
    X(BYTES_SENT, INT, "mpi.send.size") X(BYTES_RECEIVED, INT, "mpi.recv.size")                    \
    X(COLLECTIVE_BYTES, INT, "mpi.coll.size")                                                      \
    X(DESTINATIONS, INT, "total.dest.ranks") X(SOURCES, INT, "total.src.ranks")                    \
    X(VIRTUAL_PAGES, UINT, "memstat.vmsize") X(RESIDENT_PAGES, UINT, "memstat.vmrss")              \
    X(DATA_PAGES, UINT, "memstat.data") X(HEAP_BYTES, UINT, "alloc.region.highwatermark")          \
    X(ALLOCATION, UINT, "alloc.size") X(PATHS_BYTES, UINT, "alloc.tally")                      \
    X(READ_NS, UINT, "io.read.ns") X(WRITE_NS, UINT, "io.write.ns")                              \
    X(PUSHES, UINT, CB_PUSHED_SNAPSHOTS)
// clang-format on

typedef enum {
#define ID(id, TYPE, text) id,
    QUANTITIES(ID) N_QUANTITIES,
    N_TOTALS = SOURCES + 1
} Quantity;

/* The keys of our nodes, beside those of the monitors'. */
#define KEY_OF_TOTAL(quantity) (64U + (quantity))
#define KEY_OF_SIZE 80  /* below the root: that of the message in hand */
#define KEY_OF_PAGES 81 /* below a path: when they were last read */
#define KEY_OF_PEER(rank) (UINT64_C(1) << 32 | (uint32_t)(rank))

/* Counts the loss, and gives 0, if there is no room. */
static uint32_t node_below(struct cb_thread *thread, uint32_t parent, uint64_t key)
{
    const uint32_t index = find_child(thread->index, parent, key, CB_FAIR_SHARE, CB_ROLE_SNAPSHOT);
    thread->lost[CB_LOST_COUNTERS] += !index;
    return index;
}

void cb_count_for_snapshots(struct cb_thread *thread, uint64_t attribute, uint32_t form,
                            uint64_t value)
{
    for (uint32_t i = 0; i < TABLES.monitors->n; i++) {
        const uint64_t flags = TABLES.monitors->each[i].flags;
        const uint32_t owner = flags & CB_MONITOR_PARTS ? charged(thread) : thread->root;
        const uint32_t last =
            flags & CB_MONITOR_SUMS ? node_below(thread, owner, CB_KEY_OF_LAST(i)) : 0;
        if (last)
            count_quantity(thread->index, last, attribute, form, value);
    }
}

static void note(struct cb_thread *thread, Quantity quantity, uint64_t value)
{
    static const struct {
        struct cali_abi_name abi;
        char text[32];
    } names[N_QUANTITIES] = {
#define NAME(id, TYPE, text)                                                                       \
    {{.kind = CALI_ABI_ATTRIBUTE,                                                                  \
      .length = sizeof(text) - 1,                                                                  \
      .properties = CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE | CALI_ATTR_SKIP_EVENTS,            \
      .type = CALI_TYPE_##TYPE},                                                                   \
     text},
        QUANTITIES(NAME)};
    count_quantity(thread->index, charged(thread), (uint64_t)&names[quantity],
                   CALI_ABI_VALUE_UNSIGNED, value);
    cb_count_for_snapshots(thread, (uint64_t)&names[quantity], CALI_ABI_VALUE_UNSIGNED, value);
}

/* ---- The program's values, and the process's sizes ---- */

/* If another thread is changing them, the rest are left out. */
static void read_held_values(struct cb_thread *thread, const struct cali_abi_values *values)
{
    const uint32_t version = __atomic_load_n(&values->version, __ATOMIC_ACQUIRE);
    const uint32_t count = MIN(PEEK(values->count), CALI_ABI_MAX_VALUES);
    struct cali_abi_mark copies[CALI_ABI_MAX_VALUES];
    glimpse(copies, values->entries, count * sizeof *copies);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (version % 2 || PEEK(values->version) != version)
        return;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t flags = CALI_ABI_WORD_LEVEL(copies[i].word);
        const uint64_t attribute = CALI_ABI_WORD_NAME(copies[i].word);
        gboolean is_read = (flags & CALI_ABI_VALUE_AGGREGATABLE) != 0;
        for (uint32_t inner = i + 1; is_read && inner < count; inner++)
            is_read = CALI_ABI_WORD_NAME(copies[inner].word) != attribute;
        if (is_read)
            count_quantity(thread->index, charged(thread), attribute, flags & CALI_ABI_VALUE_FORM,
                           copies[i].stamp);
    }
}

static void read_pages(struct cb_thread *thread)
{
    const uint32_t index = node_below(thread, thread->top, KEY_OF_PAGES);
    struct cb_node *last = node_at(index);
    if (!index || (++last->count > OFTEN && thread->clock_ns - last->began_ns < PAGES_INTERVAL_NS))
        return;
    last->began_ns = thread->clock_ns;
    uint64_t statm[6] = {0};
    begin_slow_work();
    if (!cb_is_sandboxed())
        cb_procfs_numbers("/proc/self/statm", "", statm, G_N_ELEMENTS(statm));
    if (!statm[0])
        return;
    note(thread, VIRTUAL_PAGES, statm[0]);
    note(thread, RESIDENT_PAGES, statm[1]);
    note(thread, DATA_PAGES, statm[5]);
}

/* ---- Messages, from the snapshots of the MPI adapter ---- */

static gboolean is_comm_region(uint32_t index)
{
    const struct cb_node *node = node_at(index);
    return node->role == CB_ROLE_PATH && node->name >= LOWEST_ADDRESS &&
           ((const struct cali_abi_name *)node->name)->kind == CALI_ABI_COMM_REGION;
}

/* A total is of the visit whose number it has. */
static struct cb_node *total_of(struct cb_thread *thread, uint32_t region, uint64_t key)
{
    const int64_t visit = (int64_t)(node_at(region)->count + node_at(region)->partial_count);
    const uint32_t index = node_below(thread, region, key);
    struct cb_node *total = index ? node_at(index) : NULL;
    if (total && total->iteration != visit) {
        total->iteration = visit;
        total->count = 0;
    }
    return total;
}

/* Gives whether it was 0. */
static gboolean add_to_total(struct cb_thread *thread, uint32_t region, uint64_t key,
                             uint64_t amount)
{
    struct cb_node *total = total_of(thread, region, key);
    return total && (total->count += amount) == amount;
}

static void take_message(struct cb_thread *thread, uint64_t attribute, uint64_t value)
{
    const char *name = (const char *)((const struct cali_abi_name *)attribute + 1);
    const Quantity kind = strcmp(name, "mpi.msg.dst") == 0     ? SENDS
                          : strcmp(name, "mpi.msg.src") == 0   ? RECEIVES
                          : strcmp(name, "mpi.coll.type") == 0 ? COLLECTIVES
                                                               : N_QUANTITIES;
    const uint32_t size = kind != N_QUANTITIES || strcmp(name, "mpi.msg.size") == 0
                              ? node_below(thread, thread->root, KEY_OF_SIZE)
                              : 0;
    if (!size)
        return;
    const uint64_t bytes = node_at(size)->count;
    node_at(size)->count = kind == N_QUANTITIES ? value : 0;
    for (uint32_t at = thread->top; at && kind != N_QUANTITIES; at = node_at(at)->parent) {
        if (!is_comm_region(at))
            continue;
        add_to_total(thread, at, KEY_OF_TOTAL(kind), 1);
        add_to_total(thread, at, KEY_OF_TOTAL(BYTES_SENT + kind), bytes);
        if (kind != COLLECTIVES && add_to_total(thread, at, KEY_OF_PEER(value) << kind, 1))
            add_to_total(thread, at, KEY_OF_TOTAL(DESTINATIONS + kind), 1);
    }
}

static void end_comm_region(struct cb_thread *thread)
{
    for (int quantity = 0; quantity < N_TOTALS; quantity++) {
        const struct cb_node *total = total_of(thread, thread->top, KEY_OF_TOTAL(quantity));
        if (total)
            note(thread, quantity, total->count);
    }
}

/* ---- Calls and marks ---- */

void cb_gauges_note_io(const struct thread_state *state, CbIoKind kind, uint64_t ns)
{
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (!thread || !CONTROL.on || !TABLES.monitors ||
            !(TABLES.monitors->gauges & CB_READ_IO_TIME))
            continue;
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (kind != CB_IO_WRITE)
            note(thread, READ_NS, kind == CB_IO_COPY ? ns / 2 : ns);
        if (kind != CB_IO_READ)
            note(thread, WRITE_NS, kind == CB_IO_COPY ? ns / 2 : ns);
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
}

void cb_gauges_note_allocation(struct cb_thread *thread, uint64_t size, uint64_t all_bytes,
                               const uint64_t *paths_bytes)
{
    note(thread, ALLOCATION, size);
    note(thread, HEAP_BYTES, all_bytes);
    if (paths_bytes)
        note(thread, PATHS_BYTES, *paths_bytes);
    else
        thread->lost[CB_LOST_COUNTERS]++;
}

void cb_gauges_take(const struct thread *record, struct cb_thread *thread, uint64_t word)
{
    const uint32_t op = CALI_ABI_WORD_OP(word), readings = TABLES.monitors->gauges;
    if (thread->past_stop)
        return;
    if (op == CALI_ABI_OP_TRIGGER && readings & CB_READ_MESSAGES &&
        CALI_ABI_WORD_NAME(word) >= LOWEST_ADDRESS)
        take_message(thread, CALI_ABI_WORD_NAME(word), thread->operand);
    if (op == CALI_ABI_OP_SNAPSHOT && readings & CB_READ_PUSHES)
        note(thread, PUSHES, 1);
    if (op != CALI_ABI_OP_BEGIN && op != CALI_ABI_OP_END)
        return;
    if (op == CALI_ABI_OP_END && readings & CB_READ_MESSAGES && is_comm_region(thread->top) &&
        node_at(thread->top)->name == CALI_ABI_WORD_NAME(word))
        end_comm_region(thread);
    if (readings & CB_READ_VALUES) {
        read_held_values(thread, &record->abi.values);
        read_held_values(thread, &cb_host.library->abi.values);
    }
    if (readings & CB_READ_PAGES)
        read_pages(thread);
    const uint64_t *heap_bytes = __atomic_load_n(&cb_heap_bytes, __ATOMIC_ACQUIRE);
    if (readings & CB_READ_HEAP && heap_bytes)
        note(thread, HEAP_BYTES, __atomic_load_n(heap_bytes, __ATOMIC_RELAXED));
}
