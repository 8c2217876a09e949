/* The calling thread's attributes as they are now, as entries or packed in Caliper's manner. */
#include "usdt/compat/compat.h"
#include "usdt/metadata.h"
#include "usdt/sanitizers.h"

#include <cali-bpf/self_profile.h>
#include <sched.h>

#define COPY_TRIES 10000

/* A string's bits are the address of its name. */
typedef void (*visitor)(cali_id_t id, uint64_t bits, void *data);

static void visit_shown(cali_id_t id, uint64_t bits, visitor visit, void *data)
{
    if (id != CALI_INV_ID && !(cali_attribute_properties(id) & CALI_ATTR_HIDDEN))
        visit(id, bits, data);
}

static void visit_values(const struct cali_abi_values *values, visitor visit, void *data)
{
    struct cali_abi_mark copy[CALI_ABI_MAX_VALUES];
    uint32_t version;
    int count;
    /* Bounded, since this may be a signal handler that has interrupted the change. */
    for (int i = 0; (count = cali_usdt_copy_values(values, copy, &version)) < 0 && i < COPY_TRIES;
         i++)
        sched_yield();
    for (int i = 0; i < count; i++)
        visit_shown(name_at(CALI_ABI_WORD_NAME(copy[i].word))->abi.id, copy[i].stamp, visit, data);
}

static void visit_context(int scope, visitor visit, void *data)
{
    const struct thread *thread = cali_usdt_thread();
    if (thread && scope & CALI_SCOPE_THREAD) {
        const uint64_t depth = thread->abi.head.position & CALI_ABI_DEPTH_MASK;
        for (uint64_t level = 0; level < depth && level < CALI_ABI_MAX_DEPTH; level++) {
            const struct cali_abi_frame *frame = &thread->abi.stack[level];
            const cali_id_t id = cali_usdt_attribute_of_frame(name_at(frame->name));
            const bool is_text = is_text_type(cali_attribute_type(id));
            visit_shown(id, is_text ? frame->name : (uint64_t)frame->iteration, visit, data);
        }
        visit_values(&thread->abi.values, visit, data);
    }
    if (thread && scope & CALI_SCOPE_PROCESS)
        visit_values(&thread->process->abi.values, visit, data);
}

static cali_variant_t value_of(cali_id_t id, uint64_t bits)
{
    return cali_usdt_from_bits(cali_usdt_find_process()->attributes[id], bits);
}

/* ---- As entries ---- */

struct entries {
    struct cali_bpf_entry *at;
    size_t count, capacity;
};

static void add_entry(cali_id_t id, uint64_t bits, void *data)
{
    struct entries *entries = data;
    if (entries->count < entries->capacity)
        entries->at[entries->count] =
            (struct cali_bpf_entry){id, cali_attribute_name(id), value_of(id, bits)};
    entries->count++;
}

size_t cali_bpf_self_snapshot(struct cali_bpf_entry *entries, size_t capacity)
{
    struct entries all = {entries, 0, capacity};
    visit_context(CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS, add_entry, &all);
    mark_initialized(entries, (all.count < capacity ? all.count : capacity) * sizeof *entries);
    return all.count;
}

/* ---- Packed: each id plus one and its bits, then 0, all in LEB128. Callers' buffers are sized for
 * Caliper's, which take a few bytes a value. ---- */

struct packed {
    unsigned char *at;
    size_t used, size;
};

static void put_number(struct packed *packed, uint64_t number)
{
    do {
        if (packed->used < packed->size)
            packed->at[packed->used] = (unsigned char)((number & 127) | (number > 127) << 7);
        packed->used++;
    } while (number >>= 7);
}

static uint64_t get_number(const unsigned char **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0, more = 1; more && shift < 64; shift += 7) {
        number |= (uint64_t)(**at & 127) << shift;
        more = *(*at)++ & 128;
    }
    return number;
}

static void pack(cali_id_t id, uint64_t bits, void *packed)
{
    put_number(packed, id + 1);
    put_number(packed, bits);
}

size_t cali_channel_pull_snapshot(cali_id_t channel, int scope, size_t size,
                                  unsigned char *snapshot)
{
    struct packed packed = {snapshot, 0, size};
    if (channel == CALI_INV_ID)
        return 0;
    visit_context(scope, pack, &packed);
    put_number(&packed, 0);
    if (packed.used > size && size > 0)
        snapshot[0] = 0; /* a caller that does not check unpacks nothing */
    mark_initialized(snapshot, packed.used < size ? packed.used : size);
    return packed.used;
}

static void unpack(const unsigned char *snapshot, const cali_id_t *only, size_t *bytes_read,
                   cali_entry_proc_fn visit, void *data)
{
    const unsigned char *at = snapshot;
    const struct name *chosen = only ? cali_usdt_attribute(cali_usdt_thread(), *only) : NULL;
    bool wanted = true;
    for (cali_id_t id; cali_attribute_name(id = get_number(&at) - 1);) {
        const uint64_t bits = get_number(&at);
        if (wanted && (!only || (chosen && id == chosen->abi.id)))
            wanted = visit(data, id, value_of(id, bits));
    }
    if (bytes_read)
        *bytes_read += (size_t)(at - snapshot);
}

void cali_unpack_snapshot(const unsigned char *snapshot, size_t *bytes_read,
                          cali_entry_proc_fn visit, void *data)
{
    unpack(snapshot, NULL, bytes_read, visit, data);
}

void cali_find_all_in_snapshot(const unsigned char *snapshot, cali_id_t id, size_t *bytes_read,
                               cali_entry_proc_fn visit, void *data)
{
    unpack(snapshot, &id, bytes_read, visit, data);
}

static int keep_value(void *kept, cali_id_t id, cali_variant_t value)
{
    (void)id;
    *(cali_variant_t *)kept = value;
    return 1;
}

cali_variant_t cali_find_first_in_snapshot(const unsigned char *snapshot, cali_id_t id,
                                           size_t *bytes_read)
{
    cali_variant_t innermost = cali_make_empty_variant();
    unpack(snapshot, &id, bytes_read, keep_value, &innermost);
    return innermost;
}

cali_variant_t cali_channel_get(cali_id_t channel, cali_id_t id)
{
    return channel == CALI_INV_ID ? cali_make_empty_variant() : cali_get(id);
}
