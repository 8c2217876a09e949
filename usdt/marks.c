/* The out-of-line half of a mark: find its name, move the stack, and tell whoever listens. */
#include "usdt/hash.h"
#include "usdt/ring.h"

#include <caliper/cali.h>
#include <string.h>

#define HOT static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static __attribute__((noinline)) struct thread *first_mark(void)
{
    struct thread *thread = cali_usdt_find_process()->this_thread();
    if (thread)
        cali_usdt_self = &thread->abi;
    return thread;
}

HOT struct thread *self(void)
{
    return UNLIKELY(!cali_usdt_self) ? first_mark() : thread_of(cali_usdt_self);
}

HOT uint64_t depth_of(const struct thread *thread)
{
    return thread->abi.head.position & CALI_ABI_DEPTH_MASK;
}

/* A name stays muted only while the recorder that muted it is the one listener. */
HOT bool is_muted(const struct cali_abi_process *process, uint64_t listeners, uint64_t name)
{
    return __builtin_expect(process->semaphores[CALI_ABI_MUTING] != 0, 1) &&
           __builtin_expect(name_at(name)->abi.muted == process->mute_token, 1) &&
           __builtin_expect(listeners == 1ULL << 16 * CALI_ABI_SELECTED, 1);
}

HOT void move_stack(struct thread *thread, uint64_t step, enum cali_abi_op op, uint64_t level,
                    uint64_t name, uint64_t operand)
{
    volatile struct cali_abi_thread *abi = &thread->abi;
    if (op == CALI_ABI_OP_BEGIN) {
        const uint64_t depth = level & ~CALI_ABI_IS_ITERATION;
        cali_store_frame_(abi, depth, name, abi->head.position + step);
        abi->stack[depth].iteration = (int64_t)operand;
    } else {
        abi->head.position += step;
    }
}

/* One mark, which changes the depth by `step`. */
static __attribute__((noinline)) void mark(struct thread *thread, int64_t step, enum cali_abi_op op,
                                           uint64_t level, uint64_t name, uint64_t operand)
{
    const uint64_t listeners = cali_listeners_(&thread->abi);
    const uint64_t word = CALI_ABI_WORD(op, level, name);

    if (!(listeners & RECORDER_BITS)) {
        move_stack(thread, step + CALI_ABI_UNHEARD, op, level, name, operand);
        if (listeners)
            cali_usdt_tell_tracers(thread, word);
    } else if (op <= CALI_ABI_OP_END && is_muted(&thread->process->abi, listeners, name)) {
        move_stack(thread, step, op, level, name, operand);
    } else {
        const uint32_t nested = ring_prepare(thread);
        move_stack(thread, step, op, level, name, operand);
        ring_finish(thread, nested, listeners, word, operand);
    }
}

HOT void move_stack_to(struct thread *thread, uint64_t position, enum cali_abi_op op,
                       uint64_t level, uint64_t name)
{
    if (op == CALI_ABI_OP_BEGIN)
        cali_store_frame_(&thread->abi, level, name, position + 1);
    else
        *(volatile uint64_t *)&thread->abi.head.position = position - 1;
}

/* `mark` for a plain begin or end, with the usual case spelt out: it needs no call and no frame. */
HOT void mark_plainly(struct thread *thread, uint64_t listeners, uint64_t position,
                      enum cali_abi_op op, uint64_t level, uint64_t name)
{
    const struct cali_abi_process *process = &thread->process->abi;
    if (is_muted(process, listeners, name)) {
        move_stack_to(thread, position, op, level, name);
        return;
    }
    if (UNLIKELY(!(listeners & RECORDER_BITS) || thread->abi.head.busy ||
                 ring_has_missed_marks(thread, position) || ring_has_missed_values(thread))) {
        mark(thread, op == CALI_ABI_OP_BEGIN ? 1 : -1, op, level, name, 0);
        return;
    }
    enter_library_afresh(thread);
    move_stack_to(thread, position, op, level, name);
    const uint64_t word = CALI_ABI_WORD(op, level, name), stamp = arch_counter();
    ring_put(thread, stamp, word);
    if (UNLIKELY(ring_is_due(thread, stamp) || listeners >= COLLECTOR_BIT ||
                 process->semaphores[CALI_ABI_DIRECT]))
        cali_usdt_deliver(thread, listeners, stamp, word);
    else
        leave_library(thread, 0);
}

struct thread *cali_usdt_thread(void)
{
    return self();
}

void cali_usdt_mark(struct thread *thread, enum cali_abi_op op, uint64_t level, uint64_t name,
                    uint64_t operand)
{
    mark(thread, 0, op, level, name, operand);
}

static bool began_past_limit(const struct thread *thread, uint64_t name)
{
    for (uint32_t i = 0; i < thread->n_deep_names; i++)
        if (i == DEEP_NAMES || thread->deep_names[i] == name)
            return true;
    return name_at(name)->abi.kind == CALI_ABI_ATTRIBUTE; /* an end with no value to go by */
}

/* Past the limit one frame stands for all levels, which are only counted. */
static __attribute__((noinline)) void go_deeper(struct thread *thread, uint64_t name)
{
    const uint64_t depth = depth_of(thread);
    if (depth == CALI_ABI_MAX_DEPTH)
        thread->n_deep_names = 0;
    if (!began_past_limit(thread, name) && thread->n_deep_names++ < DEEP_NAMES)
        thread->deep_names[thread->n_deep_names - 1] = name;

    if (depth == CALI_ABI_MAX_DEPTH)
        mark(thread, 1, CALI_ABI_OP_BEGIN, depth, address_of(&thread->process->too_deep), 0);
    else
        mark(thread, depth < CALI_ABI_DEPTH_MASK, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP, 0, 0);
}

void cali_usdt_open(struct cali_abi_thread *abi, uint64_t name, uint64_t listeners)
{
    struct thread *thread = thread_of(abi);
    const uint64_t position = cali_position_(abi), depth = position & CALI_ABI_DEPTH_MASK;
    if (UNLIKELY(depth >= CALI_ABI_MAX_DEPTH))
        go_deeper(thread, name);
    else
        mark_plainly(thread, listeners, position, CALI_ABI_OP_BEGIN, depth, name);
}

/* The innermost open name, or 0 if there is none or it is past the limit. */
HOT uint64_t top_of(const struct thread *thread)
{
    const uint64_t top = depth_of(thread) - 1;
    return top < CALI_ABI_MAX_DEPTH ? thread->abi.stack[top].name : 0;
}

static bool top_has_no_name(const struct thread *thread)
{
    return top_of(thread) && name_at(top_of(thread))->abi.kind == CALI_ABI_TOO_MANY_NAMES;
}

static void pop_frame(struct thread *thread)
{
    const uint64_t depth = depth_of(thread);
    if (depth > CALI_ABI_MAX_DEPTH + 1)
        mark(thread, -1, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP, 0, 0);
    else
        mark(thread, -1, CALI_ABI_OP_END, depth - 1, thread->abi.stack[depth - 1].name, 0);
}

/* How many frames have their own names. */
static uint64_t named_depth(const struct thread *thread)
{
    return depth_of(thread) < CALI_ABI_MAX_DEPTH ? depth_of(thread) : CALI_ABI_MAX_DEPTH;
}

/*
 * An end that is not known to be the top frame's. If a limit left that nameless, it may yet be.
 * Else if its region is open further out, the ends of those inside were skipped, and they end with
 * it. If it is not open, nothing changes.
 */
static __attribute__((noinline)) void pop_mismatched(struct thread *thread, uint64_t name)
{
    const uint64_t depth = depth_of(thread);
    if (!name) /* its begin found no memory */
        return;
    if (depth > CALI_ABI_MAX_DEPTH ? began_past_limit(thread, name) : top_has_no_name(thread)) {
        pop_frame(thread);
        return;
    }
    if (cali_listeners_(&thread->abi) & RECORDER_BITS)
        mark(thread, 0, CALI_ABI_OP_MISMATCH, 0, name,
             depth > CALI_ABI_MAX_DEPTH ? thread->deep_names[0] : top_of(thread));

    uint64_t found = named_depth(thread);
    while (found > 0 && thread->abi.stack[found - 1].name != name)
        found--;
    if (found > 0 && depth > CALI_ABI_MAX_DEPTH + 1) /* their ends never came, so are no loss */
        thread->abi.head.position -= depth - (CALI_ABI_MAX_DEPTH + 1);
    while (found > 0 && depth_of(thread) >= found)
        pop_frame(thread);
}

/* Whether an iteration of this loop is still open, in the same visit of the loop. */
static bool is_iterating(const struct thread *thread, uint64_t iteration)
{
    for (uint64_t level = depth_of(thread) <= CALI_ABI_MAX_DEPTH ? depth_of(thread) : 0;
         level-- > 0;) {
        const uint64_t name = thread->abi.stack[level].name;
        if (name == iteration)
            return true;
        if (name_at(name)->abi.kind == CALI_ABI_LOOP &&
            (name_at(name)->iteration == name_at(iteration) ||
             strcmp(name_at(name)->text, name_at(iteration)->text) == 0))
            return false;
    }
    return false;
}

void cali_usdt_close(struct cali_abi_thread *abi, uint64_t name, uint64_t listeners)
{
    struct thread *thread = thread_of(abi);
    const uint64_t position = cali_position_(abi), top = (position - 1) & CALI_ABI_DEPTH_MASK;
    if (UNLIKELY(top >= CALI_ABI_MAX_DEPTH || abi->stack[top].name != name))
        pop_mismatched(thread, name);
    else
        mark_plainly(thread, listeners, position, CALI_ABI_OP_END, top, name);
}

HOT bool is_named(const struct name *name, unsigned kind, const char *text)
{
    return !UNLIKELY(!text) && !UNLIKELY(name->abi.kind != kind) && strcmp(name->text, text) == 0;
}

HOT struct name **recent_name(struct thread *thread, const char *text)
{
    return &thread->recent_names[hash_mix(0, (uint64_t)text) >> (64 - RECENT_NAME_BITS)];
}

static uint64_t find_name(struct thread *thread, uint64_t *site, unsigned kind, const char *text)
{
    if (!site) {
        struct name *name = cali_usdt_intern(thread, kind, text ? text : "(null)", false);
        return address_of(*recent_name(thread, text) = name);
    }
    uint64_t name = __atomic_load_n(site, __ATOMIC_ACQUIRE);
    if (!name) {
        const uint32_t was_busy = enter_library(thread);
        name = address_of(cali_usdt_intern(thread, kind, text, true));
        __atomic_store_n(site, name, __ATOMIC_RELEASE);
        leave_library(thread, was_busy);
    }
    return name;
}

static __attribute__((noinline)) uint64_t begin_slowly(uint64_t *site, unsigned kind,
                                                       const char *text)
{
    struct thread *thread = self();
    const uint64_t name = thread ? find_name(thread, site, kind, text) : 0;
    if (name)
        cali_open_(&thread->abi, name);
    return name;
}

uint64_t cali_usdt_begin(uint64_t *site, unsigned kind, const char *text)
{
    struct cali_abi_thread *abi = cali_usdt_self;
    if (UNLIKELY(site) || UNLIKELY(!abi))
        return begin_slowly(site, kind, text);
    const struct name *recent = *recent_name(thread_of(abi), text);
    if (UNLIKELY(!recent) || UNLIKELY(!is_named(recent, kind, text)))
        return begin_slowly(NULL, kind, text);
    cali_open_(abi, address_of(recent));
    return address_of(recent);
}

static __attribute__((noinline)) void end_slowly(uint64_t *site, unsigned kind, const char *text)
{
    struct thread *thread = self();
    if (thread)
        cali_close_(&thread->abi, find_name(thread, site, kind, text));
}

void cali_usdt_end(uint64_t *site, unsigned kind, const char *text)
{
    struct cali_abi_thread *abi = cali_usdt_self;
    const uint64_t top = UNLIKELY(site) || UNLIKELY(!abi) ? 0 : top_of(thread_of(abi));
    if (UNLIKELY(!top) || UNLIKELY(!is_named(name_at(top), kind, text)))
        end_slowly(site, kind, text);
    else
        cali_close_(abi, top);
}

void cali_usdt_push(uint64_t name, int64_t iteration)
{
    struct thread *thread = self();
    if (!thread || !name)
        return;
    const bool is_iteration = name_at(name)->abi.kind == CALI_ABI_ITERATION;
    if (is_iteration && is_iterating(thread, name)) { /* a `continue` skipped its end */
        if (top_of(thread) == name)
            mark(thread, 0, CALI_ABI_OP_MISMATCH, 0, name, name);
        cali_usdt_pop(name);
    }
    if (depth_of(thread) < CALI_ABI_MAX_DEPTH)
        mark(thread, 1, CALI_ABI_OP_BEGIN,
             depth_of(thread) | (is_iteration ? CALI_ABI_IS_ITERATION : 0), name,
             (uint64_t)iteration);
    else
        go_deeper(thread, name);
}

void cali_usdt_pop(uint64_t name)
{
    struct thread *thread = self();
    if (thread)
        cali_close_(&thread->abi, name);
}

void cali_usdt_end_loop(void)
{
    struct thread *thread = self();
    if (!thread)
        return;
    bool nameless = top_has_no_name(thread);
    for (uint32_t i = 0; depth_of(thread) > CALI_ABI_MAX_DEPTH && i < thread->n_deep_names; i++)
        nameless |= i == DEEP_NAMES || name_at(thread->deep_names[i])->abi.kind == CALI_ABI_LOOP;
    if (nameless) {
        pop_frame(thread);
        return;
    }
    uint64_t depth = named_depth(thread);
    while (depth > 0 && name_at(thread->abi.stack[depth - 1].name)->abi.kind != CALI_ABI_LOOP)
        depth--;
    cali_usdt_pop(depth > 0 ? thread->abi.stack[depth - 1].name
                            : address_of(cali_usdt_intern(thread, CALI_ABI_LOOP, "(loop)", true)));
}

uint64_t cali_usdt_iteration_of(uint64_t loop_name)
{
    struct thread *thread = self();
    if (!thread || !loop_name || name_at(loop_name)->abi.kind != CALI_ABI_LOOP)
        return loop_name;
    struct name *loop = name_at(loop_name);
    struct name *iteration = __atomic_load_n(&loop->iteration, __ATOMIC_ACQUIRE);
    if (!iteration) {
        iteration = cali_usdt_intern(thread, CALI_ABI_ITERATION, loop->text, true);
        __atomic_store_n(&loop->iteration, iteration, __ATOMIC_RELEASE);
    }
    return address_of(iteration);
}

void cali_begin_region(const char *name)
{
    cali_usdt_begin(NULL, CALI_ABI_REGION, name);
}

void cali_end_region(const char *name)
{
    cali_usdt_end(NULL, CALI_ABI_REGION, name);
}

void cali_begin_phase(const char *name)
{
    cali_usdt_begin(NULL, CALI_ABI_PHASE, name);
}

void cali_end_phase(const char *name)
{
    cali_usdt_end(NULL, CALI_ABI_PHASE, name);
}

void cali_begin_comm_region(const char *name)
{
    cali_usdt_begin(NULL, CALI_ABI_COMM_REGION, name);
}

void cali_end_comm_region(const char *name)
{
    cali_usdt_end(NULL, CALI_ABI_COMM_REGION, name);
}
