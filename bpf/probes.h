/*
 * The programs of --func and --usdt.
 *
 * A function's end is seen at its return instructions, never by a return probe, so the program's
 * stack stays as it is. A call is known by its frame address: the stack pointer as the caller had
 * it. Whichever probe finds the stack pointer at or above that, the call is over.
 */
#pragma once

#include "bpf/probe_names.h"
#include "bpf/traps.h"

/* The loader holds a thread's lock while it reads the thread's stack of marks. */
#define LOCK_TRIES (1 << 20)

uint64_t lost_hits;
uint32_t tell_forks, untold_forks;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, uint64_t);
    __type(value, struct cb_site);
} probe_sites SEC(".maps");

/* Both hold at a function's first instruction, and at the one that leaves it. */
#ifdef __TARGET_ARCH_arm64
#define PUSHED_BY_CALL 0
INLINE uint64_t return_address(const struct pt_regs *registers)
{
    return PT_REGS_RET(registers);
}
#else
#define PUSHED_BY_CALL 8
INLINE uint64_t return_address(const struct pt_regs *registers)
{
    uint64_t address = 0;
    read_user(&address, sizeof address, PT_REGS_SP(registers), 1);
    return address;
}
#endif

/* An open node's `iteration` tells its visit from others. A pair's is the pair and the argument to
 * match. A function's is the frame address, a little of the return address, and TAIL_CALLS. */
#define KEY_SHIFT 16
#define TAIL_CALLS 1

/* A signal's own stack counts as deeper than every other, wherever it lies. */
INLINE uint64_t stack_position(uint64_t pointer)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const uint64_t offset = pointer - task->sas_ss_sp;
    return offset <= task->sas_ss_size ? offset : pointer;
}

/* ---- Opening and closing ---- */

INLINE bool is_past_a_limit(const struct cb_node *node)
{
    const uint64_t name = node->name & ~CB_NAME_OF_PAIR;
    return name == CB_PROBE_TOO_DEEP || name == CB_PROBE_NO_ROOM;
}

SUBPROGRAM int begin_probed(uint32_t thread_index, uint64_t name, uint64_t key)
{
    struct cb_thread *thread = thread_at(thread_index);
    const struct cb_node *top = thread ? node_at(thread->top) : NULL;
    if (!thread || !top)
        return 0;
    const uint64_t pair = name & CB_NAME_OF_PAIR;
    const bool too_deep = top->run >= CALI_ABI_MAX_DEPTH, hidden = is_past_a_limit(top);
    uint32_t index = too_deep || hidden
                         ? 0
                         : find_child(thread_index, thread->top, name, CB_FAIR_SHARE, CB_ROLE_PATH);
    if (too_deep) /* the loader counts the visits of the row itself */
        thread->lost[CB_LOST_DEPTH] += hidden ? 2 : 0;
    else if (!index)
        thread->lost[CB_LOST_PATHS] += 2;
    if (!index && !hidden)
        index = find_child(thread_index, thread->top,
                           (too_deep ? CB_PROBE_TOO_DEEP : CB_PROBE_NO_ROOM) | pair,
                           2 * CB_FAIR_SHARE, CB_ROLE_PATH);
    const struct cb_node *node = open_frame(thread, index, 0, (int64_t)key, 0);
    if (!node) {
        thread->hidden_pairs += pair != 0;
        return 0;
    }
    thread->marks++;
    thread->probe_marks++;
    trace_frame(thread, node, CALI_ABI_OP_BEGIN, 1);
    return 0;
}

struct frame_search {
    uint64_t kind, key, mask;
    uint32_t at;
};

static long frame_search_step(uint32_t step, void *context)
{
    struct frame_search *search = context;
    const struct cb_node *node = node_at(search->at);
    (void)step;
    if (!search->at || !node ||
        ((node->name & (CB_NAME_OF_PROBE | CB_NAME_OF_PAIR)) == search->kind &&
         !(((uint64_t)node->iteration ^ search->key) & search->mask)))
        return 1;
    search->at = node->parent;
    return 0;
}

/* The innermost open pair whose key has these bits; with no bits, the innermost function. Or 0. */
SUBPROGRAM uint32_t innermost(uint32_t top, uint64_t key, uint64_t mask)
{
    struct frame_search search = {CB_NAME_OF_PROBE | (mask ? CB_NAME_OF_PAIR : 0), key, mask, top};
    repeat(MAX_FRAMES, frame_search_step, &search);
    return search.at;
}

struct ending {
    uint64_t key, mask;
    uint32_t thread, ended;
};

static long end_step(uint32_t step, void *context)
{
    struct ending *ending = context;
    struct cb_thread *thread = thread_at(ending->thread);
    const uint32_t index = thread ? innermost(thread->top, ending->key, ending->mask) : 0;
    const struct cb_node *node = node_at(index);
    (void)step;
    if (!thread || !index || !node ||
        (!ending->mask && (uint64_t)node->iteration >> KEY_SHIFT > ending->key))
        return 1;
    if (is_past_a_limit(node))
        thread->hidden_pairs = 0;
    thread->marks++;
    thread->probe_marks++;
    trace_frame(thread, node, CALI_ABI_OP_END, 1);
    end_frame(ending->thread, index);
    ending->ended = 1;
    return 0;
}

/* Ends at most so many pairs; with no mask, the calls whose frame address is at most `key`. Gives
 * whether there was any. */
SUBPROGRAM int end_probed(uint32_t thread, uint64_t key, uint64_t mask, uint32_t most)
{
    struct ending ending = {key, mask, thread, 0};
    repeat(most, end_step, &ending);
    return (int)ending.ended;
}

INLINE int end_calls(const struct cb_thread *thread, uint64_t frame)
{
    return end_probed(thread->index, frame, 0, MAX_FRAMES);
}

/* ---- Functions ---- */

INLINE void enter(const struct cb_thread *thread, const struct cb_site *site, uint64_t frame,
                  uint64_t caller)
{
    const uint64_t key = frame << KEY_SHIFT | (uint16_t)(caller << 1);
    end_calls(thread, frame - 1);
    const struct cb_node *open = node_at(innermost(thread->top, 0, 0));
    if (!open)
        return;
    if ((uint64_t)open->iteration >> KEY_SHIFT == frame) {
        const uint64_t difference = (uint64_t)open->iteration ^ key;
        if (difference <= TAIL_CALLS && open->name == site->name && site->flags & CB_SITE_LOOP_HEAD)
            return;
        if (difference != TAIL_CALLS)
            end_calls(thread, frame);
    }
    begin_probed(thread->index, site->name,
                 key | (site->flags & CB_SITE_TAIL_CALLS ? TAIL_CALLS : 0));
}

/* Whether the code at this distance from a site, and so in the same file, has such a site too. */
INLINE bool has_site(uint64_t key, int64_t distance, uint32_t flag)
{
    const uint64_t other = key + distance;
    const struct cb_site *site =
        (key ^ other) >> CB_SITE_OFFSET_BITS ? NULL : bpf_map_lookup_elem(&probe_sites, &other);
    return site && site->flags & flag;
}

/* The call goes on if its end will be seen: by the function that it jumps to, or in its caller. */
SUBPROGRAM int escape(uint32_t thread, uint64_t key, uint64_t here, uint64_t frame, uint64_t caller)
{
    struct cb_site *site = bpf_map_lookup_elem(&probe_sites, &key);
    if (!site || has_site(key, (int64_t)(caller - here), CB_SITE_LANDING))
        return 0;
    const uint64_t distance = value_of(&site->target) - here;
    if (distance + site->back < (uint64_t)site->back + site->on ||
        has_site(key, (int64_t)distance, CB_SITE_ENTRY))
        return 0;
    if (end_probed(thread, frame, 0, MAX_FRAMES))
        __sync_fetch_and_add(&site->cut_short, 1);
    return 0;
}

/* ---- Pairs ---- */

SUBPROGRAM uint64_t key_of_pair(uint64_t action_key)
{
    const struct cb_action *action = bpf_map_lookup_elem(&probe_actions, &action_key);
    return action ? value_of(&action->match) << KEY_SHIFT | action->pair : 0;
}

struct acting {
    uint64_t site;
    uint32_t thread;
};

static long action_step(uint32_t step, void *context)
{
    const struct acting *acting = context;
    const uint64_t key = CB_ACTION_KEY(acting->site, step);
    const struct cb_action *action = bpf_map_lookup_elem(&probe_actions, &key);
    struct cb_thread *thread = thread_at(acting->thread);
    if (!action || !thread)
        return 1;
    if (action->op == CB_ACTION_BEGIN)
        begin_probed(acting->thread,
                     action->parts[0].size ? name_from_arguments(key, action->name) : action->name,
                     key_of_pair(key));
    else if (action->op == CB_ACTION_END_ALL)
        end_probed(acting->thread, action->pair, (1U << KEY_SHIFT) - 1, MAX_FRAMES);
    else if (thread->hidden_pairs)
        thread->hidden_pairs--;
    else
        end_probed(acting->thread, key_of_pair(key), UINT64_MAX, 1);
    return 0;
}

/* ---- The probe ---- */

static long show_step(uint32_t step, void *context)
{
    struct frame_walk *walk = context;
    const struct cb_thread *thread = thread_at(walk->thread);
    const struct cb_node *parent = node_at(walk->at);
    const struct cb_node *node = parent ? node_at(parent->last_child) : NULL;
    (void)step;
    if (!thread || !parent || !node || walk->at == walk->last)
        return 1;
    trace_frame(thread, node, CALI_ABI_OP_BEGIN, 0);
    walk->at = parent->last_child;
    return 0;
}

/* The program's own stack, from which a trace gets its context, lacks our regions. */
SUBPROGRAM int show_frames(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    struct frame_walk walk = {thread_index, thread->root, thread->top, 0};
    if (thread->trace_broken) {
        thread->trace_broken = 0;
        trace(thread_index, CALI_ABI_OP_NONE, 1, 0);
    }
    thread->probes_unshown = 0;
    repeat(MAX_FRAMES, show_step, &walk);
    return 0;
}

/* Folds the marks that came first. Gives whether the probe is the program's doing. */
SUBPROGRAM int catch_up_for_probe(uint32_t thread_index, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    if (!drain_current(thread, now_ns, 1))
        thread->lost[CB_LOST_CORRUPT]++;
    add_trap_cost(thread, way_in_ns());
    return !thread->in_library;
}

SUBPROGRAM int pass_time_to_probe(uint32_t thread_index, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    account_time(thread_index, now_ns, 0);
    /* What does not fit must not come out of a later region. */
    thread->probe_overhead_ns = excess(thread->probe_overhead_ns, thread->pending_overhead_ns);
    thread->pending_overhead_ns = 0;
    return 0;
}

INLINE bool tell_loader(struct cb_event *event)
{
    return bpf_ringbuf_output(&events, event, sizeof *event, BPF_RB_FORCE_WAKEUP) == 0;
}

/* A hit that has no thread. For a bystander's, the loader takes the file's probes out of every
 * process that is not recorded. */
SUBPROGRAM int note_stray_hit(uint64_t cookie)
{
    const uint32_t pid = pid_of(bpf_get_current_task_btf());
    const uint64_t file = cookie % CB_FOR_EVERYONE >> CB_SITE_OFFSET_BITS;
    uint64_t *memo = announced_at((uint32_t)file % CB_ANNOUNCED_SIZE);
    struct cb_event event = {.type = CB_EVENT_BYSTANDER, .address = file};
    if (is_in_scope(pid)) {
        if (pid && pid != control.own_pid && pid != control.members[0].launcher_pid)
            __sync_fetch_and_add(&lost_hits, 1);
    } else if (cookie & CB_FOR_EVERYONE && memo && *memo != file && tell_loader(&event)) {
        *memo = file;
    }
    return 0;
}

/*
 * An instruction has two probes while the loader does that, or if two containers show us one file
 * as two, and our program then runs twice in a trap. The kernel runs the newest probe first, so
 * cookies fall within a trap. Whether they merely differ says nothing: a probe may have been
 * replaced between two traps at one place.
 */
INLINE bool is_echo(struct cb_thread *thread, uint64_t cookie, uint64_t trap)
{
    const bool echo = trap == thread->last_trap && cookie < thread->last_cookie;
    thread->last_trap = trap;
    thread->last_cookie = cookie;
    return echo;
}

static long lock_step(uint32_t step, void *context)
{
    struct frame_walk *walk = context;
    struct cb_thread *thread = thread_at(walk->thread);
    (void)step;
    if (!thread || !try_lock(thread))
        return 0;
    walk->at = 1;
    return 1;
}

/* The current task's thread, locked; or 0 if the hit is not to be counted. `trap` is a hash of its
 * instruction and stack pointers. */
SUBPROGRAM uint32_t lock_for_probe(uint64_t cookie, uint64_t trap)
{
    struct cb_thread *thread = current_thread();
    if (!thread) /* the loader may have been adding it too */
        thread = find_thread(tid_of(bpf_get_current_task_btf()));
    if (!thread)
        note_stray_hit(cookie);
    if (!thread || is_echo(thread, cookie, trap))
        return 0;
    /* Nothing of the thread's own can hold the lock, so it is soon free. */
    struct frame_walk walk = {thread->index, .at = try_lock(thread)};
    if (!walk.at)
        repeat(LOCK_TRIES, lock_step, &walk);
    if (!walk.at)
        __sync_fetch_and_add(&lost_hits, 1);
    return walk.at ? thread->index : 0;
}

SUBPROGRAM int add_uncertainty(uint32_t thread_index, uint64_t ns)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *node = thread ? node_at(charged(thread)) : NULL;
    if (node)
        node->uncertain_ns += ns;
    return 0;
}

/* Only ticks tell whether a region runs slowed code, so one that is shorter than a tick might. */
SUBPROGRAM int doubt_up_to_a_tick(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_node *node = thread ? node_at(charged(thread)) : NULL;
    if (node && node->uncertain_ns < USUAL_TICK_NS)
        node->uncertain_ns = USUAL_TICK_NS;
    return 0;
}

INLINE void act(struct cb_thread *thread, const struct pt_regs *registers, uint64_t key,
                const struct cb_site *site)
{
    const uint64_t pointer = stack_position(PT_REGS_SP(registers));
    const uint64_t frame = pointer + PUSHED_BY_CALL;
    if (site->flags & CB_SITE_LANDING)
        end_calls(thread, pointer);
    if (site->flags & CB_SITE_ENTRY)
        enter(thread, site, frame, return_address(registers));
    if (site->actions) {
        struct acting acting = {key, thread->index};
        repeat(site->actions, action_step, &acting);
    }
    if (site->slowed_bytes)
        doubt_up_to_a_tick(thread->index);
    if (site->flags & CB_SITE_RETURN && site->flags & CB_SITE_ENTRY) /* all within one trap */
        add_uncertainty(thread->index, COLD_START_NS);
    if (site->flags & CB_SITE_RETURN)
        end_calls(thread, frame);
    if (site->flags & CB_SITE_ESCAPE)
        escape(thread->index, key, PT_REGS_IP(registers), frame, return_address(registers));
}

SUBPROGRAM int unlock_after_probe(uint32_t thread_index, uint64_t since_ns, uint32_t stepped)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread)
        return 0;
    const uint64_t cost_ns = time_in_hook(thread, since_ns), out_ns = way_out_ns(stepped);
    if (!thread->paused) {
        thread->pending_overhead_ns += cost_ns;
        thread->probe_overhead_ns += cost_ns;
    }
    add_trap_cost(thread, out_ns);
    if (stepped && !has_stepped_before())
        add_uncertainty(thread_index, FIRST_STEP_NS);
    thread->trap_over_ns = since_ns + cost_ns + 2 * out_ns + INTERRUPT_LATENCY_NS;
    unlock_thread(thread);
    return 0;
}

/* For is_in_trap and count_tick. Not inline: on_probe has no stack to spare. */
static __noinline int note_site(struct cb_thread *thread, const struct pt_regs *registers,
                                const struct cb_site *site)
{
    thread->trap_site = PT_REGS_IP(registers);
    thread->trap_return = site->flags & CB_SITE_RETURN ? return_address(registers) : 0;
    if (site->slowed_bytes) {
        thread->slowed_code = thread->trap_site + site->slowed_distance;
        thread->slowed_bytes = site->slowed_bytes;
    }
    return 0;
}

SEC("?uprobe.s")
int on_probe(struct pt_regs *registers)
{
    const uint64_t now_ns = our_time_ns();
    const uint64_t cookie = bpf_get_attach_cookie(registers), key = cookie % CB_FOR_EVERYONE;
    if (!control.tracks_all_threads || now_ns > control.stop_ns)
        return 0;
    const struct cb_site *site = bpf_map_lookup_elem(&probe_sites, &key);
    if (!site)
        return 0;
    const uint32_t index =
        lock_for_probe(cookie, PT_REGS_IP(registers) * HASH_MULTIPLIER + PT_REGS_SP(registers));
    struct cb_thread *thread = thread_at(index);
    if (!index || !thread)
        return 0;
    note_site(thread, registers, site);
    if (catch_up_for_probe(thread->index, now_ns)) {
        pass_time_to_probe(thread->index, now_ns);
        if (TRACING && thread->probes_unshown | thread->trace_broken)
            show_frames(thread->index);
        act(thread, registers, key, site);
    }
    unlock_after_probe(thread->index, now_ns, site->flags & CB_SITE_STEPPED);
    return 0;
}

/* The child lacks the probes that were placed in its parent alone. */
INLINE void tell_of_fork(const struct task_struct *parent, const struct task_struct *child)
{
    struct cb_event event = {.type = CB_EVENT_FORK,
                             .process = pid_of(parent),
                             .address =
                                 pid_of(child) | (child->mm == parent->mm ? CB_SHARES_MEMORY : 0)};
    if (tell_forks && find_thread(tid_of(child)) && !tell_loader(&event))
        __sync_fetch_and_add(&untold_forks, 1);
}

/* After on_fork has dealt with the marks. A new process goes on in all its parent's open regions,
 * and a new thread has them as its origin. */
SUBPROGRAM int hand_down_frames(uint32_t parent_tid, uint32_t child_tid, uint32_t is_thread,
                                uint32_t may_copy)
{
    struct cb_thread *child = find_thread(child_tid);
    const struct cb_thread *parent = find_thread(parent_tid);
    const struct cb_node *root = parent ? node_at(parent->root) : NULL;
    if (!child || !parent || !root || parent->top == parent->root || !may_copy || !try_lock(child))
        return 0;

    struct frame_walk walk = {child->index, root->last_child, parent->top, 1};
    child->top = child->root;
    repeat(MAX_FRAMES, reopen_step, &walk);
    if (is_thread) {
        note_creator(child, parent, !walk.at);
    } else {
        child->hidden_pairs = parent->hidden_pairs;
        child->probes_unshown = 1;
    }
    unlock_thread(child);
    return 0;
}
