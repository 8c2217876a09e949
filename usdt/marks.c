/* The out-of-line half of a mark: find its name, move the stack, and tell whoever listens. */
#include "usdt/hash.h"
#include "usdt/ring.h"

#include <caliper/cali.h>
#include <string.h>

#define HOT static inline __attribute__((always_inline))
/* The same whichever way a mark takes from here. */
#define CALLERS_STACK ((uintptr_t)__builtin_dwarf_cfa())
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static __attribute__((noinline)) struct thread *ask_owner(void)
{
    const struct process *process = cali_usdt_find_process();
    struct thread *thread =
        process->counting_thread ? process->counting_thread() : process->this_thread();
    if (thread)
        set_self(thread);
    return thread;
}

HOT struct thread *self(void)
{
    struct cali_abi_thread *abi = cali_self_by_offset_();
    return UNLIKELY(!abi) ? ask_owner() : thread_of(abi);
}

HOT void move_stack(struct thread *thread, uint64_t step, enum cali_abi_op op, uint64_t level,
                    uint64_t name, uint64_t operand)
{
    volatile struct cali_abi_thread *abi = &thread->abi;
    const uint64_t depth = level & ~CALI_ABI_IS_ITERATION;
    if (op == CALI_ABI_OP_BEGIN && depth <= CALI_ABI_MAX_DEPTH) {
        cali_store_frame_(abi, depth, name, abi->head.position + step);
        abi->stack[depth].iteration = (int64_t)operand;
    } else {
        abi->head.position += step;
    }
}

__attribute__((noinline)) void cali_usdt_step(struct thread *thread, int64_t step,
                                              enum cali_abi_op op, uint64_t level, uint64_t name,
                                              uint64_t operand)
{
    const uint64_t listeners = cali_listeners_(&thread->abi);
    const uint64_t word = CALI_ABI_WORD(op, level, name);

    if (!(listeners & RECORDER_BITS)) {
        move_stack(thread, step + CALI_ABI_IS_MARK(op) * CALI_ABI_UNRECORDED, op, level, name,
                   operand);
        if (listeners)
            cali_usdt_tell_tracers(thread, word);
    } else if (op <= CALI_ABI_OP_END && is_muted(&thread->process->abi, listeners, name)) {
        move_stack(thread, step, op, level, name, operand);
    } else {
        const uint32_t nested = enter_library(thread);
        const bool sent = nested || ring_prepare(thread);
        move_stack(thread, step + (sent ? 0 : CALI_ABI_UNRECORDED), op, level, name, operand);
        if (sent)
            ring_finish(thread, nested, listeners, word, operand);
        else
            leave_library(thread, 0);
    }
}

HOT void move_stack_to(struct thread *thread, uint64_t position, enum cali_abi_op op,
                       uint64_t level, uint64_t name, uintptr_t pointer)
{
    if (op == CALI_ABI_OP_BEGIN) {
        cali_store_frame_(&thread->abi, level, name, position + 1);
        thread->abi.stack[level].iteration = (int64_t)pointer;
    } else {
        *(volatile uint64_t *)&thread->abi.head.position = position - 1;
    }
}

static __attribute__((noinline)) void step_plainly(struct thread *thread, enum cali_abi_op op,
                                                   uint64_t level, uint64_t name, uintptr_t pointer)
{
    cali_usdt_step(thread, op == CALI_ABI_OP_BEGIN ? 1 : -1, op, level, name, 0);
    if (op == CALI_ABI_OP_BEGIN)
        thread->abi.stack[level].iteration = (int64_t)pointer;
}

/* A step for a plain begin or end, with the usual case spelt out: it needs no call and no frame. */
HOT void mark_plainly(struct thread *thread, uint64_t listeners, uint64_t position,
                      enum cali_abi_op op, uint64_t level, uint64_t name, uintptr_t pointer)
{
    if (is_muted(&thread->process->abi, listeners, name)) {
        move_stack_to(thread, position, op, level, name, pointer);
        return;
    }
    if (UNLIKELY(!ring_is_ready(thread, listeners, position))) {
        step_plainly(thread, op, level, name, pointer);
        return;
    }
    enter_library_afresh(thread);
    move_stack_to(thread, position, op, level, name, pointer);
    ring_send(thread, listeners, arch_counter(), CALI_ABI_WORD(op, level, name));
}

struct thread *cali_usdt_thread(void)
{
    return self();
}

void cali_usdt_mark(struct thread *thread, enum cali_abi_op op, uint64_t level, uint64_t name,
                    uint64_t operand)
{
    cali_usdt_step(thread, 0, op, level, name, operand);
}

/* Brings the stack up to date with what happened elsewhere: on another fiber, or another thread. */
static void take_detours(struct thread *thread, uintptr_t pointer, uint64_t ended)
{
    if (thread->detours & ENDED_ELSEWHERE)
        cali_usdt_take_ends(thread);
    if ((ended || thread->detours & ON_FIBERS) && cali_listeners_(&thread->abi) & RECORDER_BITS)
        cali_usdt_follow_fiber(thread, pointer, ended);
    if (!ended && thread->detours & OWES_ORIGIN && !depth_of(thread))
        cali_usdt_work_for(thread, tail_of(thread)->origin);
    if (!ended && thread->detours & SHARES_REGIONS)
        cali_usdt_share_regions(thread);
}

static __attribute__((noinline)) void open_slowly(struct thread *thread, uint64_t name,
                                                  uintptr_t pointer)
{
    take_detours(thread, pointer, 0);
    if (depth_of(thread) < CALI_ABI_MAX_DEPTH)
        step_plainly(thread, CALI_ABI_OP_BEGIN, depth_of(thread), name, pointer);
    else
        cali_usdt_go_deeper(thread, name);
}

HOT void open_from(struct cali_abi_thread *abi, uint64_t name, uint64_t listeners,
                   uintptr_t pointer)
{
    struct thread *thread = thread_of(abi);
    const uint64_t position = cali_position_(abi), depth = position & CALI_ABI_DEPTH_MASK;
    if (UNLIKELY(depth >= CALI_ABI_MAX_DEPTH || thread->detours))
        open_slowly(thread, name, pointer);
    else
        mark_plainly(thread, listeners, position, CALI_ABI_OP_BEGIN, depth, name, pointer);
}

void cali_usdt_open(struct cali_abi_thread *abi, uint64_t name, uint64_t listeners)
{
    open_from(abi, name, listeners, CALLERS_STACK);
}

/* cali_open_, for a caller within the library. */
HOT void open_for(struct cali_abi_thread *abi, uint64_t name, uintptr_t pointer)
{
    const uint64_t listeners = cali_listeners_(abi);
    if (UNLIKELY(listeners))
        open_from(abi, name, listeners, pointer);
    else
        cali_open_(abi, name);
}

/* The innermost open name, or 0 if there is none or it is past the limit. */
HOT uint64_t top_of(const struct thread *thread)
{
    const uint64_t top = depth_of(thread) - 1;
    return top < CALI_ABI_MAX_DEPTH ? thread->abi.stack[top].name : 0;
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

static __attribute__((noinline)) void close_slowly(struct thread *thread, uint64_t name,
                                                   uintptr_t pointer)
{
    take_detours(thread, pointer, name);
    if (name && top_of(thread) == name)
        step_plainly(thread, CALI_ABI_OP_END, depth_of(thread) - 1, name, 0);
    else
        cali_usdt_pop_mismatched(thread, name);
}

void cali_usdt_close(struct cali_abi_thread *abi, uint64_t name, uint64_t listeners)
{
    struct thread *thread = thread_of(abi);
    const uint64_t position = cali_position_(abi), top = (position - 1) & CALI_ABI_DEPTH_MASK;
    if (UNLIKELY(top >= CALI_ABI_MAX_DEPTH || abi->stack[top].name != name ||
                 is_far(&abi->stack[top])))
        close_slowly(thread, name, arch_stack_pointer());
    else
        mark_plainly(thread, listeners, position, CALI_ABI_OP_END, top, name, 0);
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
                                                       const char *text, uintptr_t pointer)
{
    struct thread *thread = self();
    const uint64_t name = thread ? find_name(thread, site, kind, text) : 0;
    if (name)
        open_for(&thread->abi, name, pointer);
    return name;
}

uint64_t cali_usdt_begin(uint64_t *site, unsigned kind, const char *text)
{
    struct cali_abi_thread *abi = cali_self_by_offset_();
    if (UNLIKELY(site) || UNLIKELY(!abi))
        return begin_slowly(site, kind, text, CALLERS_STACK);
    const struct name *recent = *recent_name(thread_of(abi), text);
    if (UNLIKELY(!recent) || UNLIKELY(!is_named(recent, kind, text)))
        return begin_slowly(NULL, kind, text, CALLERS_STACK);
    open_for(abi, address_of(recent), CALLERS_STACK);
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
    struct cali_abi_thread *abi = cali_self_by_offset_();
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
    if (UNLIKELY(thread->detours))
        take_detours(thread, arch_stack_pointer(), 0);
    const bool is_iteration = name_at(name)->abi.kind == CALI_ABI_ITERATION;
    if (is_iteration && is_iterating(thread, name)) { /* a `continue` skipped its end */
        if (top_of(thread) == name)
            cali_usdt_mark(thread, CALI_ABI_OP_MISMATCH, 0, name, name);
        cali_usdt_pop(name);
    }
    if (depth_of(thread) < CALI_ABI_MAX_DEPTH && !is_iteration && has_stack_pointer(name))
        step_plainly(thread, CALI_ABI_OP_BEGIN, depth_of(thread), name, CALLERS_STACK);
    else if (depth_of(thread) < CALI_ABI_MAX_DEPTH)
        cali_usdt_step(thread, 1, CALI_ABI_OP_BEGIN,
                       depth_of(thread) | (is_iteration ? CALI_ABI_IS_ITERATION : 0), name,
                       (uint64_t)iteration);
    else
        cali_usdt_go_deeper(thread, name);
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
    if (UNLIKELY(thread->detours))
        take_detours(thread, arch_stack_pointer(), 0);
    cali_close_(&thread->abi, cali_usdt_innermost_loop(thread));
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
