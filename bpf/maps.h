/* The maps, and the fold's platform layer in the kernel (fold/pool.h). The loader sets the sizes.
 */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"

#define INLINE static __always_inline
/* Weak, or clang relies on what it knows of the result, which the verifier does not know. */
#define SUBPROGRAM __weak __noinline
#define CONTROL control
#define repeat(times, step, context) bpf_loop(times, step, context, 0)

struct cb_control control;

/* Constants to the verifier, which so leaves out the code of what is not asked for. */
const volatile uint32_t groups, tracing, every_thread, probing;
#define PROBING probing
#define GROUPS groups
#define TRACING tracing

/* Every index that a pool has handed out has its chunk. If the function did not return right here,
 * the verifier would follow the impossible case through it, and take several times as long. */
INLINE void *found(void *pointer)
{
    __asm__ volatile("if %0 != 0 goto +2\n r0 = 0\n exit" : "+r"(pointer));
    __builtin_assume(pointer != NULL);
    return pointer;
}

/* A table that grows: an array of chunks, each of which is an array of 2^bits elements. The
 * verifier inlines both lookups. loader/attach/growth.c creates these maps. */
#define GROWING_ARRAY(map, element, accessor, bits)                                                \
    _Static_assert((sizeof(element) << (bits)) % 65536 == 0, "pad it to fill pages of 64 KiB");    \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                                                  \
    } map SEC(".maps");                                                                            \
    INLINE __typeof__(element) *accessor(uint32_t index)                                           \
    {                                                                                              \
        uint32_t keys[2] = {index >> (bits), index & ((1U << (bits)) - 1)};                        \
        void *chunk = found(bpf_map_lookup_elem(&(map), &keys[0]));                                \
        return found(bpf_map_lookup_elem(chunk, &keys[1]));                                        \
    }

GROWING_ARRAY(nodes, struct cb_node, node_at, CB_NODE_BITS)
GROWING_ARRAY(buckets, struct cb_log2_bucket, bucket_at, CB_BUCKET_BITS)
GROWING_ARRAY(series, struct cb_series, series_at, CB_SERIES_BITS)
GROWING_ARRAY(batches, struct cb_batch, batch_at, CB_THREAD_BITS)
GROWING_ARRAY(threads, struct cb_thread, thread_at, CB_THREAD_BITS)
GROWING_ARRAY(processes, struct cb_process, process_at, CB_THREAD_BITS)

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

/* Their first chunks once more, for fast_path.h. */
#define HAS_FIRST_CHUNKS
SHARED_ARRAY(first_nodes, struct cb_node, first_node_at)
SHARED_ARRAY(first_buckets, struct cb_log2_bucket, first_bucket_at)

SHARED_ARRAY(free_lists, uint64_t, free_pair_at)
SHARED_ARRAY(announced, uint64_t, announced_at)
/* A byte for each pid in scope; all but empty unless the recording has members. */
SHARED_ARRAY(member_of_pid, uint64_t, eight_members_at)

INLINE uint32_t *free_entry_at(uint32_t pool, uint32_t place)
{
    uint32_t *pair = (uint32_t *)free_pair_at((control.pools[pool].list_start + place) / 2);
    return pair ? pair + place % 2 : NULL;
}

#define map_element(pool, index) 1

/* Only to wake the loader's thread that adds chunks. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
} room_requests SEC(".maps");

INLINE void ask_for_room(void)
{
    if (!control.wants_room && !__atomic_exchange_n(&control.wants_room, 1, __ATOMIC_SEQ_CST) &&
        bpf_ringbuf_output(&room_requests, &control.wants_room, sizeof control.wants_room,
                           BPF_RB_FORCE_WAKEUP))
        control.wants_room = 0;
}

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

#define NO_ROOM (-1)

/* 1 if it was sent, 0 if it could not be read, or NO_ROOM. */
INLINE int send_text_of_size(const struct cb_event *header, uint64_t text, uint64_t room)
{
    struct cb_event *event = bpf_ringbuf_reserve(&events, sizeof *event + room, 0);
    uint64_t length = header->length;
    if (!event)
        return NO_ROOM;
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
INLINE int offer_text(const struct cb_event *header, uint64_t text)
{
    if (header->length <= 48)
        return send_text_of_size(header, text, 48);
    if (header->length <= 96)
        return send_text_of_size(header, text, 96);
    if (header->length <= 480)
        return send_text_of_size(header, text, 480);
    return send_text_of_size(header, text, sizeof(struct cali_abi_name) + CALI_ABI_MAX_NAME);
}

INLINE int send_text(const struct cb_event *header, uint64_t text)
{
    return offer_text(header, text) > 0;
}

/* A place to remember what was last sent of something. A collision only sends it again. */
INLINE uint64_t *memo_for(const struct cb_process *process, uint64_t address, uint64_t *key)
{
    *key = (address + process->serial * 0xc2b2ae3d27d4eb4fULL) * 0x9e3779b97f4a7c15ULL;
    return announced_at((uint32_t)(*key >> 32) % CB_ANNOUNCED_SIZE);
}

INLINE void ask_for_names(struct cb_process *process)
{
    __sync_fetch_and_add(&process->names_asked, 1);
    (void)__atomic_exchange_n(&control.wants_names, 1, __ATOMIC_SEQ_CST); /* as in publish() */
}

#define NAME_FIELD(field) __builtin_offsetof(struct cali_abi_name, field)

/* The process may be gone before the loader looks, so the text is sent now. If that fails, the
 * loader reads it from the process, which waits for that if it can (room.h), or else counts it as
 * lost. Gives the name's attribute, or 0. */
SUBPROGRAM uint64_t send_name(uint32_t process_index, uint64_t address)
{
    struct cb_process *process = process_at(process_index);
    uint16_t length; /* little is kept here: this frame is on top of the deepest stacks */
    uint64_t key, attribute;
    uint64_t *sent = process ? memo_for(process, address, &key) : NULL;
    if (!process || !sent || *sent == key ||
        read_user(&length, sizeof length, address + NAME_FIELD(length), 0) ||
        length > CALI_ABI_MAX_NAME)
        return 0;
    const struct cb_event event = {CB_EVENT_NAME, sizeof(struct cali_abi_name) + length,
                                   process_index, process->serial, address};
    const int result = offer_text(&event, address);
    barrier_var(address);
    if (result > 0 && (sent = memo_for(process, address, &key)))
        *sent = key;
    if (!TRACING && bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > CB_TEXT_BYTES / 4)
        ask_for_room(); /* the reader is busy, and another thread can empty the buffer */
    if (result == NO_ROOM) {
        __sync_fetch_and_add(&process->names_dropped, 1);
        ask_for_names(process);
    }
    return read_user(&attribute, sizeof attribute, address + NAME_FIELD(attribute), 0) ? 0
                                                                                       : attribute;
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
        CB_ADD_LOST(control, process->member, lost_globals, 1);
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
