/* The maps, and the fold's surroundings in the kernel (see pool.h). The loader sets the sizes. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"

#define INLINE static __always_inline
#define SUBPROGRAM __noinline
#define CONTROL control
#define repeat(times, step, context) bpf_loop(times, step, context, 0)

struct cb_control control;

/* Constants to the verifier, which so leaves out the code of what is not asked for. */
const volatile uint32_t groups, tracing, every_thread, probing;
#define PROBING probing
#define GROUPS groups
#define TRACING tracing

#define SHARED_ARRAY(map, element, accessor)                                                       \
    _Static_assert(sizeof(element) % 8 == 0, "the kernel pads elements, and the loader does not"); \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(key_size, sizeof(uint32_t));                                                        \
        __uint(value_size, sizeof(element));                                                       \
    } map SEC(".maps");                                                                            \
    INLINE __typeof__(element) *accessor(uint32_t index)                                           \
    {                                                                                              \
        return bpf_map_lookup_elem(&(map), &index);                                                \
    }

SHARED_ARRAY(nodes, struct cb_node, node_at)
SHARED_ARRAY(octaves, struct cb_octave, octave_at)
SHARED_ARRAY(series, struct cb_series, series_at)
SHARED_ARRAY(batches, struct cb_batch, batch_at)
SHARED_ARRAY(threads, struct cb_thread, thread_at)
SHARED_ARRAY(processes, struct cb_process, process_at)
SHARED_ARRAY(free_lists, uint64_t, free_entry_at)
SHARED_ARRAY(announced, uint64_t, announced_at)

/* Not task storage: that can fail to be made or, on 6.1, to be found when a program was preempted
 * inside it; and the loader could not reach a thread's before 6.9. */
struct id_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, uint32_t);
    __type(value, uint32_t);
};

struct id_map thread_of_tid SEC(".maps");
struct id_map process_of_pid SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

INLINE long read_user(void *to, uint32_t size, uint64_t address, int may_sleep)
{
    /* The helper that can sleep takes a lock that all CPUs share, to check where it copies to. */
    const long failure = bpf_probe_read_user(to, size, (const void *)address);
    return failure && may_sleep ? bpf_copy_from_user(to, size, (const void *)address) : failure;
}

#define WAKE_LOADER_AT_BYTES 262144

INLINE uint64_t wake_up_flag(void)
{
    return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > WAKE_LOADER_AT_BYTES
               ? BPF_RB_FORCE_WAKEUP
               : BPF_RB_NO_WAKEUP;
}

INLINE int send_text_of_size(const struct cb_event *header, uint64_t text, uint64_t room)
{
    struct cb_event *event = bpf_ringbuf_reserve(&events, sizeof *event + room, 0);
    uint64_t length = header->length;
    if (!event)
        return 0;
    *event = *header;
    barrier_var(length);
    if (length > room || read_user(event + 1, (uint32_t)length, text, 0)) {
        bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
        return 0;
    }
    bpf_ringbuf_submit(event, wake_up_flag());
    return 1;
}

/* The size of a reservation has to be a constant. */
INLINE int send_text(const struct cb_event *header, uint64_t text)
{
    if (header->length <= 96)
        return send_text_of_size(header, text, 96);
    if (header->length <= 480)
        return send_text_of_size(header, text, 480);
    return send_text_of_size(header, text, sizeof(struct cali_abi_name) + CALI_ABI_MAX_NAME);
}

/* A place to remember what was last sent of something. A collision only sends it again. */
INLINE uint64_t *memo_for(const struct cb_process *process, uint64_t address, uint64_t *key)
{
    *key = (address + process->serial * 0xc2b2ae3d27d4eb4fULL) * 0x9e3779b97f4a7c15ULL;
    return announced_at((uint32_t)(*key >> 32) % CB_ANNOUNCED_SIZE);
}

/* The process may be gone before the loader looks, so the text is sent now. If that fails, the
 * loader reads it from the process, or else counts it as lost. Gives the name's attribute, or 0. */
SUBPROGRAM uint64_t send_name(uint32_t process_index, uint64_t address)
{
    const struct cb_process *process = process_at(process_index);
    struct cali_abi_name name;
    uint64_t key;
    uint64_t *sent = process ? memo_for(process, address, &key) : NULL;
    if (!process || !sent || *sent == key || read_user(&name, sizeof name, address, 0) ||
        name.length > CALI_ABI_MAX_NAME)
        return 0;
    const struct cb_event event = {CB_EVENT_NAME, sizeof name + name.length, process_index,
                                   process->serial, address};
    if (send_text(&event, address))
        *sent = key;
    return name.attribute;
}

INLINE void announce_name(uint32_t process, uint64_t address)
{
    const uint64_t attribute = send_name(process, address);
    if (attribute)
        send_name(process, attribute);
}

INLINE void announce_global(uint32_t process_index, uint64_t attribute, uint64_t value, uint64_t ns)
{
    const struct cb_process *process = process_at(process_index);
    uint64_t key;
    uint64_t *sent = process ? memo_for(process, ~attribute, &key) : NULL;
    if (!process || !sent || *sent == (key ^ value))
        return;
    struct cb_global *event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
    if (!event) {
        __sync_fetch_and_add(&control.lost_globals, 1);
        return;
    }
    *event = (struct cb_global){
        {CB_EVENT_GLOBAL, 0, process_index, process->serial, attribute}, ns, value};
    bpf_ringbuf_submit(event, wake_up_flag());
    *sent = key ^ value;
}

INLINE int send_batch(struct cb_batch *batch)
{
    uint64_t count = batch->count;
    barrier_var(count);
    return count <= CB_BATCH &&
           bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) + CB_TEXT_BYTES <
               bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) &&
           bpf_ringbuf_output(&events, batch,
                              __builtin_offsetof(struct cb_batch, marks) +
                                  count * sizeof batch->marks[0],
                              wake_up_flag()) == 0;
}
