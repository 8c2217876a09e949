/*
 * Ends that do not match, and the stack past its limit, which is where skipped ends lead.
 *
 * Past the limit, one frame stands for any number of levels, which are only counted. If recursion
 * or skipped ends have filled the stack, other names still get frames of their own above it, so
 * that one runaway region does not swallow the rest of the run.
 */
#include "usdt/state.h"

#define RECENT_FRAMES 32  /* among which a repeated name is looked for */
#define UNENDED_FRAMES 16 /* fewer may well be open on purpose */

_Static_assert(CALI_ABI_MAX_DEPTH % UPPER_FRAMES == 0, "a level gives its place among them");

static uint64_t named_depth(const struct thread *thread)
{
    return depth_of(thread) < CALI_ABI_MAX_DEPTH ? depth_of(thread) : CALI_ABI_MAX_DEPTH;
}

/* How many frames there are. */
static uint64_t count_frames(const struct thread *thread)
{
    if (depth_of(thread) <= CALI_ABI_MAX_DEPTH)
        return depth_of(thread);
    struct thread_tail *tail = tail_of(thread);
    if (!tail->n_upper) { /* another copy of the library has gone past the limit */
        tail->upper[tail->n_upper].name = thread->abi.stack[CALI_ABI_MAX_DEPTH].name;
        tail->upper[tail->n_upper++].depth = CALI_ABI_MAX_DEPTH;
    }
    return CALI_ABI_MAX_DEPTH + tail->n_upper;
}

static uint64_t name_of_frame(const struct thread *thread, uint64_t level)
{
    return level < CALI_ABI_MAX_DEPTH ? thread->abi.stack[level].name
                                      : tail_of(thread)->upper[level % UPPER_FRAMES].name;
}

static unsigned kind_of(uint64_t name)
{
    return name_at(name)->abi.kind;
}

/* ---- Skipped ends ---- */

/* Recursion moves the stack pointer. A region that begins again where it is open has been left. */
static bool has_twin(const struct thread *thread, uint64_t level, uint64_t from, uint64_t to)
{
    const struct cali_abi_frame *stack = thread->abi.stack;
    const uintptr_t pointer = stack_pointer_of(&stack[level]);
    for (uint64_t other = level > from + RECENT_FRAMES ? level - RECENT_FRAMES : from;
         pointer && other < to && other <= level + RECENT_FRAMES; other++)
        if (other != level && stack[other].name == stack[level].name &&
            stack[other].iteration == stack[level].iteration)
            return true;
    return false;
}

/* Looks down from the top, as far as `from` or as long as twins keep coming. */
static void tell_skipped(struct thread *thread, enum cali_abi_escape escape, uint64_t from,
                         uint64_t least)
{
    const uint64_t to = named_depth(thread);
    uint64_t first = to, last = 0;
    if (!(cali_listeners_(&thread->abi) & RECORDER_BITS))
        return;
    for (uint64_t level = to; level-- > from && level + RECENT_FRAMES >= first;)
        if (has_twin(thread, level, from, to)) {
            first = level;
            last = last ? last : level;
        }
    if (last + 1 >= first + least)
        cali_usdt_mark(thread, CALI_ABI_OP_ESCAPE, first, escape, last);
}

/* How far down from `level` the frames began with a stack pointer of at most `highest`. */
static uint64_t lowest_within(const struct cali_abi_frame *stack, uint64_t from, uint64_t level,
                              uintptr_t highest)
{
    uint64_t first = level;
    while (first > from && level - first < RECENT_FRAMES && stack_pointer_of(&stack[first - 1]) &&
           stack_pointer_of(&stack[first - 1]) <= highest)
        first--;
    return first;
}

/* The slot above a frame still holds the last that began there, maybe in an earlier visit. */
static void tell_outlived(struct thread *thread, uint64_t from, uint64_t flags)
{
    const struct cali_abi_frame *stack = thread->abi.stack;
    for (uint64_t level = from; level < named_depth(thread) && level + 1 < CALI_ABI_MAX_DEPTH &&
                                cali_listeners_(&thread->abi) & RECORDER_BITS;
         level++) {
        const uintptr_t own = stack_pointer_of(&stack[level]);
        const uintptr_t next = stack[level + 1].name ? stack_pointer_of(&stack[level + 1]) : 0;
        if (own && next && next < own && flags & CALI_ABI_IS_ENDING)
            cali_usdt_mark(thread, CALI_ABI_OP_ESCAPE, level, CALI_ABI_OUTLIVED,
                           CALI_ABI_OUTLIVED_LEVELS(from, level) | flags | CALI_ABI_BY_CALLEE);
        if (!own || next < own)
            continue;
        const uint64_t as_deep = lowest_within(stack, from, level, next);
        const uint64_t deeper = next > own ? lowest_within(stack, from, level, next - 1) : as_deep;
        cali_usdt_mark(thread, CALI_ABI_OP_ESCAPE, level, CALI_ABI_OUTLIVED,
                       CALI_ABI_OUTLIVED_LEVELS(as_deep, deeper) | flags |
                           (next > own ? CALI_ABI_BY_CALLER : 0));
    }
}

void cali_usdt_tell_unended(struct thread *thread, bool is_ending)
{
    tell_skipped(thread, CALI_ABI_UNENDED, 0, UNENDED_FRAMES);
    if (is_ending && depth_of(thread))
        tell_outlived(thread, 0, 0);
}

/* ---- Past the limit ---- */

static bool began_past_limit(const struct thread *thread, uint64_t name)
{
    for (uint32_t i = 0; i < thread->n_deep_names; i++)
        if (i == DEEP_NAMES || thread->deep_names[i] == name)
            return true;
    return kind_of(name) == CALI_ABI_ATTRIBUTE; /* an end with no value to go by */
}

static bool is_open_below(const struct thread *thread, uint64_t name, uint64_t levels)
{
    for (uint64_t level = CALI_ABI_MAX_DEPTH - RECENT_FRAMES; level < levels; level++)
        if (name_of_frame(thread, level) == name)
            return true;
    return false;
}

static bool deserves_frame(const struct thread *thread, uint64_t name, uint64_t frames)
{
    const uint64_t last = CALI_ABI_MAX_DEPTH - 1;
    return frames < CALI_ABI_MAX_LEVEL && kind_of(name) != CALI_ABI_LOOP &&
           has_stack_pointer(name) && is_open_below(thread, name_of_frame(thread, last), last) &&
           !is_open_below(thread, name, frames) && !began_past_limit(thread, name);
}

void cali_usdt_go_deeper(struct thread *thread, uint64_t name)
{
    struct thread_tail *tail = tail_of(thread);
    const uint64_t depth = depth_of(thread), too_deep = address_of(&thread->process->too_deep);
    if (depth == CALI_ABI_MAX_DEPTH) {
        thread->n_deep_names = tail->n_upper = 0;
        cali_usdt_tell_unended(thread, false);
    }
    const uint64_t frames = count_frames(thread);
    const bool own_frame = deserves_frame(thread, name, frames);
    if (!own_frame && !began_past_limit(thread, name) && thread->n_deep_names++ < DEEP_NAMES)
        thread->deep_names[thread->n_deep_names - 1] = name;

    if (depth == CALI_ABI_DEPTH_MASK ||
        (!own_frame && name_of_frame(thread, frames - 1) == too_deep)) {
        cali_usdt_step(thread, depth < CALI_ABI_DEPTH_MASK, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP,
                       name, 0);
        return;
    }
    tail->upper[tail->n_upper].name = own_frame ? name : too_deep;
    tail->upper[tail->n_upper++].depth = depth;
    cali_usdt_step(thread, 1, CALI_ABI_OP_BEGIN, frames, own_frame ? name : too_deep,
                   own_frame ? 0 : name);
}

/* ---- Ends ---- */

/* The levels that the top frame stands for beyond its own. */
static uint64_t counted_levels(const struct thread *thread)
{
    const uint64_t frames = count_frames(thread);
    return frames > CALI_ABI_MAX_DEPTH
               ? depth_of(thread) - 1 - tail_of(thread)->upper[(frames - 1) % UPPER_FRAMES].depth
               : 0;
}

static void pop_frame(struct thread *thread)
{
    const uint64_t level = count_frames(thread) - 1, name = name_of_frame(thread, level);
    thread->abi.head.position -= counted_levels(thread); /* their ends never came, so are no loss */
    if (level >= CALI_ABI_MAX_DEPTH)
        tail_of(thread)->n_upper--;
    cali_usdt_step(thread, -1, CALI_ABI_OP_END, level, name, 0);
}

/* Whether the innermost level is this name's, or is one whose name a limit took and may be. */
static bool may_be_innermost(const struct thread *thread, uint64_t name)
{
    const uint64_t top = depth_of(thread) ? name_of_frame(thread, count_frames(thread) - 1) : 0;
    return top && (is_ended_by(top, name) || kind_of(top) == CALI_ABI_TOO_MANY_NAMES ||
                   (kind_of(top) == CALI_ABI_TOO_DEEP && began_past_limit(thread, name)));
}

/* If its region is open further out, the ends of those inside were skipped, and they end with it.
 * If it is not open, nothing changes. */
void cali_usdt_pop_mismatched(struct thread *thread, uint64_t name)
{
    if (!name) /* its begin found no memory */
        return;
    if (may_be_innermost(thread, name)) {
        if (counted_levels(thread))
            cali_usdt_step(thread, -1, CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP | CALI_ABI_IS_END, name,
                           0);
        else
            pop_frame(thread);
        return;
    }
    if (has_process_scope(thread->process) && cali_usdt_end_elsewhere(thread, name))
        return;
    uint64_t found = count_frames(thread);
    const uint64_t top = found ? name_of_frame(thread, found - 1) : 0;
    if (cali_listeners_(&thread->abi) & RECORDER_BITS)
        cali_usdt_mark(thread, CALI_ABI_OP_MISMATCH, 0, name,
                       top && kind_of(top) == CALI_ABI_TOO_DEEP ? thread->deep_names[0] : top);

    while (found > 0 && name_of_frame(thread, found - 1) != name)
        found--;
    if (found > 0) {
        tell_skipped(thread, CALI_ABI_SKIPPED, found, 2);
        tell_outlived(thread, found, CALI_ABI_IS_ENDING);
    }
    while (found > 0 && count_frames(thread) >= found)
        pop_frame(thread);
}

uint64_t cali_usdt_innermost_loop(struct thread *thread)
{
    uint64_t depth = named_depth(thread);
    for (uint32_t i = 0; depth_of(thread) > depth && i < thread->n_deep_names; i++)
        if (i == DEEP_NAMES || kind_of(thread->deep_names[i]) == CALI_ABI_LOOP)
            return thread->deep_names[i % DEEP_NAMES];
    if (depth && depth == depth_of(thread) &&
        kind_of(thread->abi.stack[depth - 1].name) == CALI_ABI_TOO_MANY_NAMES)
        return thread->abi.stack[depth - 1].name;
    while (depth > 0 && kind_of(thread->abi.stack[depth - 1].name) != CALI_ABI_LOOP)
        depth--;
    return depth > 0 ? thread->abi.stack[depth - 1].name
                     : address_of(cali_usdt_intern(thread, CALI_ABI_LOOP, "(loop)", true));
}
