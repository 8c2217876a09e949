#include "tools/collector/readings.h"

#include "tools/collector/events.h"
#include "tools/collector/following.h"
#include "tools/collector/perf_rings.h"
#include "tools/collector/raw_sample.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A mark, its operand, and the asides that may follow it. With more unfolded, a reading would go to
 * an earlier mark than its own. */
#define MOST_UNFOLDED 4

uint32_t cb_readings_wanted;

static uint32_t wanted_by(uint32_t slot)
{
    return cb_slots[slot].arena->header->readings;
}

static uint32_t slots_with(const struct thread_state *state, uint32_t wanted)
{
    uint32_t slots = 0;
    EACH_SLOT (slot, state->folding)
        slots |= (uint32_t)((wanted_by(slot) & wanted) != 0) << slot;
    return slots;
}

static void put(const struct cb_thread *thread, CbTraceReading what, uint64_t operand)
{
    trace(thread->index, CALI_ABI_WORD(CALI_ABI_OP_VALUE, what, 0), operand, 0);
}

static void read_cpu(const struct cb_thread *thread)
{
    unsigned cpu = 0, node = 0;
    if (arch_own_call(SYS_getcpu, (long)&cpu, (long)&node, 0, 0, 0) == 0)
        put(thread, CB_READING_CPU, (uint64_t)node << 32 | cpu);
}

/* It is opened each time: the program may close any descriptor. */
static void read_memory(const struct cb_thread *thread)
{
    const long fd =
        arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/self/statm", O_RDONLY | O_CLOEXEC, 0, 0);
    if (fd < 0)
        return;
    char text[160] = "";
    arch_own_call(SYS_read, fd, (long)text, sizeof text - 1, 0, 0);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    uint64_t pages[6];
    const char *at = text;
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++, at += *at == ' ')
        if (!(at = cb_scan_uint(at, &pages[i])))
            return;
    put(thread, CB_READING_VMSIZE, pages[0]);
    put(thread, CB_READING_VMRSS, pages[1]);
    put(thread, CB_READING_VMDATA, pages[5]);
}

static __attribute__((noinline)) void read_own_stack(struct thread_state *state, uint32_t slot)
{
    if (!state->stack_draft)
        state->stack_draft = mmap(NULL, sizeof(CbSampleEvent), PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (state->stack_draft == MAP_FAILED)
        state->stack_draft = NULL;
    ucontext_t context = {0};
    if (!state->stack_draft || getcontext(&context) != 0)
        return;
    CbSampleEvent *draft = state->stack_draft;
    cb_raw_sample_send(&(CbInterruption){&context, .is_in_fold = TRUE, .state = state}, slot, 0,
                       draft);
    put(state->threads[slot], CB_READING_STACK, excess(draft->sample.ktime_ns, CONTROL.start_ns));
}

static gboolean is_snapshot(const struct thread *record)
{
    const uint64_t written = record->abi.head.written;
    for (uint64_t at = written; at > 0 && written - at < MOST_UNFOLDED;) {
        const uint32_t op = CALI_ABI_WORD_OP(record->abi.ring[--at % CALI_ABI_RING_SIZE].word);
        if (CALI_ABI_IS_MARK(op))
            return op == CALI_ABI_OP_SNAPSHOT;
    }
    return FALSE;
}

static uint64_t waited_by_top(struct cb_thread *thread)
{
    const struct cb_node *top = node_at(charged(thread));
    return top->blocked_ns + top->runqueue_ns;
}

static void read_waits(struct cb_thread *thread, uint64_t before_ns)
{
    const uint64_t ns = excess(waited_by_top(thread), before_ns) + thread->pending_blocked_ns +
                        thread->pending_runqueue_ns;
    __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
    if (ns)
        put(thread, CB_READING_OFF_CPU, ns);
    __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
}

void cb_readings_take(const struct thread *record, struct thread_state *state)
{
    EACH_SLOT (slot, slots_with(state, CB_READS_SAMPLES)) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (thread && CONTROL.on)
            read_waits(thread, state->waited_ns[slot]);
    }
    EACH_SLOT (slot, slots_with(state, CB_READS_CPU | CB_READS_MEMORY | CB_READS_STACKS)) {
        struct cb_thread *thread = enter_slot(state, slot);
        const uint32_t wanted = wanted_by(slot);
        if (!thread || !CONTROL.on ||
            record->abi.head.written - thread->read - 1 >= MOST_UNFOLDED ||
            (!(wanted & CB_READS_EVENTS) && !is_snapshot(record)))
            continue;
        begin_slow_work();
        if (cb_is_sandboxed())
            return;
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (wanted & CB_READS_CPU)
            read_cpu(thread);
        if (wanted & CB_READS_MEMORY)
            read_memory(thread);
        if (wanted & CB_READS_STACKS && !TABLES.is_own) /* only a writer can unwind it */
            read_own_stack(state, slot);
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
}

void cb_readings_send(const struct thread *record, struct thread_state *state)
{
    EACH_SLOT (slot, slots_with(state, CB_READS_SAMPLES)) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (thread && CONTROL.on)
            state->waited_ns[slot] = waited_by_top(thread);
    }
    EACH_SLOT (slot, slots_with(state, CB_READS_ONE_ORDER)) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (thread && (wanted_by(slot) & CB_READS_EVENTS || is_snapshot(record))) {
            __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
            unlock_thread(thread);
        }
    }
}

/* ---- The program's calls ---- */

static uint64_t device_of(int fd)
{
    struct stat file = {0};
    return !cb_is_sandboxed() && arch_own_call(SYS_fstat, fd, (long)&file, 0, 0, 0) == 0
               ? file.st_dev
               : 0;
}

/* For a wrapper. NULL if no trace has wanted such events, or if so many of them must be dropped. */
static struct thread_state *hold_for(uint32_t wanted, uint32_t n_events)
{
    struct thread_state *state =
        __atomic_load_n(&cb_readings_wanted, __ATOMIC_RELAXED) & wanted ? cb_own_state() : NULL;
    if (!state)
        return NULL;
    if (!(wanted == CB_READS_HEAP ? cb_wait_between_marks : cb_hold_between_marks)(state)) {
        __atomic_add_fetch(&state->untraced[wanted == CB_READS_HEAP], n_events, __ATOMIC_RELAXED);
        return NULL;
    }
    if (cb_has_new_events(&state->events)) /* waits, which must be known before the time is */
        cb_events_charge(cb_here.thread, state);
    return state;
}

/* Gives whether any slot wants it. A block's two readings go before an allocation. */
static gboolean put_event(struct thread_state *state, uint32_t wanted, CbTraceReading what,
                          uint64_t name, uint64_t operand, const uint64_t *block)
{
    const uint32_t slots = slots_with(state, wanted);
    EACH_SLOT (slot, slots) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (!thread || !CONTROL.on)
            continue;
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        account_time(thread->index, now_ns(), 0);
        for (int i = 0; block && i < 2; i++)
            put(thread, CB_READING_BLOCK + i, block[i]);
        trace(thread->index, CALI_ABI_WORD(CALI_ABI_OP_VALUE, what, name), operand, 1);
        if (wanted == CB_READS_HEAP) /* another thread may get the address next */
            flush_trace(thread->index);
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
    if (cb_here.slow)
        cb_pass_overhead(cb_here.thread, state);
    cb_release_between_marks(state);
    return slots != 0;
}

void cb_readings_count_dropped(struct thread_state *state, uint32_t slots)
{
    for (int of_heap = 0; of_heap < 2; of_heap++) {
        const uint32_t n = __atomic_exchange_n(&state->untraced[of_heap], 0, __ATOMIC_RELAXED);
        EACH_SLOT (slot, n ? slots & slots_with(state, of_heap ? CB_READS_HEAP : CB_READS_IO) : 0)
            __atomic_add_fetch(&cb_slots[slot].arena->header->untraced_calls, n, __ATOMIC_RELAXED);
    }
}

gboolean cb_readings_begin_io(int fd, gboolean is_write)
{
    struct thread_state *state = hold_for(CB_READS_IO, 2);
    return state &&
           put_event(state, CB_READS_IO, CB_READING_IO_BEGIN, is_write, device_of(fd), NULL);
}

void cb_readings_end_io(uint64_t bytes, gboolean is_write)
{
    struct thread_state *state = hold_for(CB_READS_IO, 1);
    if (state)
        put_event(state, CB_READS_IO, CB_READING_IO_END, is_write, bytes, NULL);
}

void cb_readings_note_block(CbAllocator by, const void *address, size_t size, size_t element_size)
{
    struct thread_state *state = hold_for(CB_READS_HEAP, 1);
    if (state)
        put_event(state, CB_READS_HEAP, CB_READING_ALLOC, by, size,
                  (const uint64_t[]){(uintptr_t)address, element_size});
}

void cb_readings_note_free(const void *address)
{
    struct thread_state *state = address ? hold_for(CB_READS_HEAP, 1) : NULL;
    if (state)
        put_event(state, CB_READS_HEAP, CB_READING_FREE, 0, (uintptr_t)address, NULL);
}
