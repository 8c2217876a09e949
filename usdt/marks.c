/* The out-of-line half of a mark: find its name, move the stack, and tell whoever listens. */
#include "usdt/ring.h"

#include <caliper/cali.h>
#include <string.h>

#define HOT static inline __attribute__((always_inline))

static __attribute__((noinline)) struct thread *first_mark(void)
{
    struct thread *thread = cali_usdt_find_process()->this_thread();
    if (thread)
        cali_usdt_self = &thread->abi;
    return thread;
}

HOT struct thread *self(void)
{
    return cali_usdt_self ? thread_at((uint64_t)cali_usdt_self) : first_mark();
}

HOT uint64_t depth_of(const struct thread *thread)
{
    return thread->abi.head.position & CALI_ABI_DEPTH_MASK;
}

/* A name stays muted only while the recorder that muted it is the one listener. */
HOT bool is_muted(const struct thread *thread, uint64_t listeners, uint64_t name)
{
    const struct cali_abi_process *process = &thread->process->abi;
    return process->semaphores[CALI_ABI_MUTING] && listeners == 1ULL << 16 * CALI_ABI_SELECTED &&
           name_at(name)->abi.muted == process->mute_token && process->mute_token;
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
HOT void mark(struct thread *thread, int64_t step, enum cali_abi_op op, uint64_t level,
              uint64_t name, uint64_t operand)
{
    const uint64_t listeners = cali_listeners_(&thread->abi);
    const uint64_t word = CALI_ABI_WORD(op, level, name);

    if (!(listeners & RECORDER_BITS)) {
        move_stack(thread, step + CALI_ABI_UNHEARD, op, level, name, operand);
        if (listeners)
            cali_usdt_tell_tracers(thread, word);
    } else if (op <= CALI_ABI_OP_END && is_muted(thread, listeners, name)) {
        move_stack(thread, step, op, level, name, operand);
    } else {
        const uint32_t nested = ring_prepare(thread);
        move_stack(thread, step, op, level, name, operand);
        ring_finish(thread, nested, listeners, word, operand);
    }
}

static __attribute__((noinline)) void rare_mark(struct thread *thread, int64_t step,
                                                enum cali_abi_op op, uint64_t level, uint64_t name,
                                                uint64_t operand)
{
    mark(thread, step, op, level, name, operand);
}

struct thread *cali_usdt_thread(void)
{
    return self();
}

void cali_usdt_mark(struct thread *thread, enum cali_abi_op op, uint64_t level, uint64_t name,
                    uint64_t operand)
{
    rare_mark(thread, 0, op, level, name, operand);
}

static bool began_past_limit(const struct thread *thread, uint64_t name)
{
    for (uint32_t i = 0; i < thread->n_deep_names; i++)
        if (i == DEEP_NAMES || thread->deep_names[i] == name)
            return true;
    return name_at(name)->abi.kind == CALI_ABI_ATTRIBUTE; /* an end with no value to go by */
}

/* Past the limit one frame stands for all levels, which are only counted. */
static void go_deeper(struct thread *thread, uint64_t name)
{
    const uint64_t depth = depth_of(thread);
    if (depth == CALI_ABI_MAX_DEPTH)
        thread->n_deep_names = 0;
    if (!began_past_limit(thread, name) && thread->n_deep_names++ < DEEP_NAMES)
        thread->deep_names[thread->n_deep_names - 1] = name;

    if (depth == CALI_ABI_MAX_DEPTH)
        rare_mark(thread, 1, CALI_ABI_OP_BEGIN, depth, address_of(&thread->process->too_deep), 0);
    else
        rare_mark(thread, depth < CALI_ABI_DEPTH_MASK, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP, 0, 0);
}

HOT void push(struct thread *thread, uint64_t name, uint64_t flag, int64_t iteration)
{
    const uint64_t depth = depth_of(thread);
    if (depth < CALI_ABI_MAX_DEPTH)
        mark(thread, 1, CALI_ABI_OP_BEGIN, depth | flag, name, (uint64_t)iteration);
    else
        go_deeper(thread, name);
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
        rare_mark(thread, -1, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP, 0, 0);
    else
        rare_mark(thread, -1, CALI_ABI_OP_END, depth - 1, thread->abi.stack[depth - 1].name, 0);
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
    if (depth > CALI_ABI_MAX_DEPTH ? began_past_limit(thread, name) : top_has_no_name(thread)) {
        pop_frame(thread);
        return;
    }
    if (cali_listeners_(&thread->abi) & RECORDER_BITS)
        rare_mark(thread, 0, CALI_ABI_OP_MISMATCH, 0, name,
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
            strcmp(name_at(name)->text, name_at(iteration)->text) == 0)
            return false;
    }
    return false;
}

HOT void pop(struct thread *thread, uint64_t name)
{
    if (top_of(thread) == name)
        mark(thread, -1, CALI_ABI_OP_END, depth_of(thread) - 1, name, 0);
    else
        pop_mismatched(thread, name);
}

static __attribute__((noinline)) uint64_t fill_site(struct thread *thread, uint64_t *site,
                                                    unsigned kind, const char *text)
{
    const uint32_t was_busy = enter_library(thread);
    const uint64_t name = address_of(cali_usdt_intern(thread, kind, text, true));
    __atomic_store_n(site, name, __ATOMIC_RELEASE);
    leave_library(thread, was_busy);
    return name;
}

HOT uint64_t name_of_site(struct thread *thread, uint64_t *site, unsigned kind, const char *text)
{
    const uint64_t name = __atomic_load_n(site, __ATOMIC_ACQUIRE);
    return name ? name : fill_site(thread, site, kind, text);
}

HOT const char *or_null(const char *text)
{
    return text ? text : "(null)";
}

uint64_t cali_usdt_begin(uint64_t *site, unsigned kind, const char *text)
{
    struct thread *thread = self();
    if (!thread)
        return 0;
    const uint64_t name = site ? name_of_site(thread, site, kind, text)
                               : address_of(cali_usdt_intern(thread, kind, or_null(text), false));
    push(thread, name, 0, 0);
    return name;
}

void cali_usdt_end(uint64_t *site, unsigned kind, const char *text)
{
    struct thread *thread = self();
    if (!thread)
        return;
    uint64_t name = site ? name_of_site(thread, site, kind, text) : top_of(thread);
    if (!site && (!name || name_at(name)->abi.kind != kind ||
                  strcmp(name_at(name)->text, or_null(text)) != 0))
        name = address_of(cali_usdt_intern(thread, kind, or_null(text), false));
    pop(thread, name);
}

void cali_usdt_push(uint64_t name, int64_t iteration)
{
    struct thread *thread = self();
    if (!thread || !name)
        return;
    const bool is_iteration = name_at(name)->abi.kind == CALI_ABI_ITERATION;
    if (is_iteration && is_iterating(thread, name)) { /* a `continue` skipped its end */
        if (top_of(thread) == name)
            rare_mark(thread, 0, CALI_ABI_OP_MISMATCH, 0, name, name);
        cali_usdt_pop(name);
    }
    push(thread, name, is_iteration ? CALI_ABI_IS_ITERATION : 0, iteration);
}

void cali_usdt_pop(uint64_t name)
{
    struct thread *thread = self();
    if (thread && name)
        pop(thread, name);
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
