/* Attributes. A nested one's values are frames of the thread's stack; the others' are in values.c.
 */
#include "usdt/metadata.h"
#include "usdt/ring.h"
#include "usdt/sanitizers.h"
#include "usdt/state.h"

#include <caliper/cali.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define ITERATION_PREFIX "iteration#"
#define PREFIX_LENGTH (sizeof ITERATION_PREFIX - 1)

/* ---- Making and finding them ---- */

/* What exists in Caliper from the start. Here each is made when it is first asked for, by its name
 * or by a second id, which is known beforehand. */
enum {
    REGION = CALI_ABI_REGION, /* the macros', by the kind of their frames */
    PHASE = CALI_ABI_PHASE,
    COMM_REGION = CALI_ABI_COMM_REGION,
    LOOP = CALI_ABI_LOOP,
    AGGREGATABLE,
    SYMBOL_ADDRESS,
    MEMORY_ADDRESS,
    ITERATION,
    SUBSCRIPTION_EVENT,
    ALIAS,
    UNIT,
    N_PREDEFINED
};

static const struct {
    const char *name;
    cali_attr_type type;
    int properties;
} predefined[N_PREDEFINED] = {
    [REGION] = {"region", CALI_TYPE_STRING, CALI_ATTR_NESTED},
    [PHASE] = {"phase", CALI_TYPE_STRING, CALI_ATTR_NESTED | CALI_ATTR_LEVEL_4},
    [COMM_REGION] = {"comm.region", CALI_TYPE_STRING, CALI_ATTR_NESTED | CALI_ATTR_LEVEL_1},
    [LOOP] = {"loop", CALI_TYPE_STRING, CALI_ATTR_NESTED},
    [AGGREGATABLE] = {"class.aggregatable", CALI_TYPE_BOOL, CALI_ATTR_SKIP_EVENTS},
    [SYMBOL_ADDRESS] = {"class.symboladdress", CALI_TYPE_BOOL, CALI_ATTR_SKIP_EVENTS},
    [MEMORY_ADDRESS] = {"class.memoryaddress", CALI_TYPE_BOOL, CALI_ATTR_SKIP_EVENTS},
    [ITERATION] = {"class.iteration", CALI_TYPE_BOOL, CALI_ATTR_SKIP_EVENTS},
    [SUBSCRIPTION_EVENT] = {"subscription_event", CALI_TYPE_BOOL, CALI_ATTR_SKIP_EVENTS},
    [ALIAS] = {"attribute.alias", CALI_TYPE_STRING, CALI_ATTR_SKIP_EVENTS},
    [UNIT] = {"attribute.unit", CALI_TYPE_STRING, CALI_ATTR_SKIP_EVENTS},
};

#define SECOND_IDS 0x10000

cali_id_t cali_region_attr_id = SECOND_IDS + REGION;
cali_id_t cali_annotation_attr_id = SECOND_IDS + REGION;
cali_id_t cali_phase_attr_id = SECOND_IDS + PHASE;
cali_id_t cali_loop_attr_id = SECOND_IDS + LOOP;
cali_id_t cali_class_aggregatable_attr_id = SECOND_IDS + AGGREGATABLE;
cali_id_t cali_class_symboladdress_attr_id = SECOND_IDS + SYMBOL_ADDRESS;
cali_id_t cali_class_memoryaddress_attr_id = SECOND_IDS + MEMORY_ADDRESS;
cali_id_t cali_class_iteration_attr_id = SECOND_IDS + ITERATION;

/* As cali::Attribute. No header of Caliper's has these, but programs declare them. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CXX_ATTRIBUTE(length, name, which)                                                         \
    cali_id_t cali_usdt_##name __asm__("_ZN4cali" #length #name "E") = SECOND_IDS + (which)
// NOLINTEND(bugprone-macro-parentheses)

CXX_ATTRIBUTE(11, region_attr, REGION);
CXX_ATTRIBUTE(10, phase_attr, PHASE);
CXX_ATTRIBUTE(16, comm_region_attr, COMM_REGION);
CXX_ATTRIBUTE(9, loop_attr, LOOP);
CXX_ATTRIBUTE(23, class_aggregatable_attr, AGGREGATABLE);
CXX_ATTRIBUTE(24, class_symboladdress_attr, SYMBOL_ADDRESS);
CXX_ATTRIBUTE(24, class_memoryaddress_attr, MEMORY_ADDRESS);
CXX_ATTRIBUTE(20, class_iteration_attr, ITERATION);

/* The kind of frame that an attribute of this name has, if it is nested at all. */
static unsigned frame_kind_of(const char *name)
{
    for (unsigned kind = 0; kind <= CALI_ABI_LOOP; kind++)
        if (strcmp(name, predefined[kind].name) == 0)
            return kind;
    return strncmp(name, ITERATION_PREFIX, PREFIX_LENGTH) == 0 ? CALI_ABI_ITERATION
                                                               : CALI_ABI_NESTED;
}

struct name *cali_usdt_attribute(const struct thread *thread, cali_id_t id)
{
    if (id - SECOND_IDS < N_PREDEFINED)
        id = cali_find_attribute(predefined[id - SECOND_IDS].name);
    return thread && id < MAX_ATTRIBUTES
               ? __atomic_load_n(&thread->process->attributes[id], __ATOMIC_ACQUIRE)
               : NULL;
}

static uint32_t with_scope(const struct process *process, uint32_t properties)
{
    if (!(properties & CALI_ATTR_SCOPE_MASK) && has_process_scope(process))
        properties |= CALI_ATTR_SCOPE_PROCESS;
    if (properties & CALI_ATTR_GLOBAL) /* its value is the whole run's, and no part of a path */
        return (properties & ~(CALI_ATTR_SCOPE_MASK | CALI_ATTR_NESTED)) | CALI_ATTR_SCOPE_PROCESS |
               CALI_ATTR_UNALIGNED;
    return (properties & CALI_ATTR_SCOPE_MASK) == CALI_ATTR_SCOPE_PROCESS
               ? properties
               : (properties & ~CALI_ATTR_SCOPE_MASK) | CALI_ATTR_SCOPE_THREAD;
}

/* Gives the attribute the metadata that was planned for it, if any. */
static void add_metadata(struct process *process, const char *name, struct cali_abi_name *like)
{
    const struct name *planned = cali_usdt_look_up(process, PLANNED_ATTRIBUTE, name);
    const struct name *text =
        planned ? __atomic_load_n(&planned->metadata, __ATOMIC_ACQUIRE) : NULL;
    struct metadatum entry;
    if (!text)
        return;
    like->attribute = address_of(text);
    if (find_metadatum(text->text, predefined[AGGREGATABLE].name, &entry) && entry.bits)
        like->properties |= CALI_ATTR_AGGREGATABLE;
}

static void send_metadata(struct thread *thread, const struct name *attribute)
{
    const struct cali_abi_name like = {
        .kind = CALI_ABI_ATTRIBUTE,
        .type = CALI_TYPE_STRING,
        .properties = with_scope(thread->process,
                                 CALI_ATTR_GLOBAL | CALI_ATTR_HIDDEN | CALI_ATTR_SKIP_EVENTS)};
    const struct name *carrier =
        cali_usdt_intern_like(thread, &like, METADATA_CARRIER, sizeof METADATA_CARRIER - 1);
    if (carrier->abi.kind == CALI_ABI_ATTRIBUTE)
        cali_usdt_mark(thread, CALI_ABI_OP_SET, cali_usdt_value_flags(carrier) | 1,
                       address_of(carrier), attribute->abi.attribute);
}

cali_id_t cali_create_attribute(const char *name, cali_attr_type type, int properties)
{
    struct thread *thread = cali_usdt_thread();
    if (!thread || !name)
        return CALI_INV_ID;
    const struct name *attribute = cali_usdt_look_up(thread->process, CALI_ABI_ATTRIBUTE, name);
    if (attribute)
        return attribute->abi.id;

    for (int i = 0; i < N_PREDEFINED; i++)
        if (strcmp(name, predefined[i].name) == 0) {
            type = predefined[i].type;
            properties = predefined[i].properties;
        }
    if (frame_kind_of(name) == CALI_ABI_ITERATION) {
        type = CALI_TYPE_INT;
        properties = CALI_ATTR_ASVALUE;
    }
    if (type <= CALI_TYPE_INV || type > CALI_MAXTYPE)
        return CALI_INV_ID;
    struct cali_abi_name like = {.kind = CALI_ABI_ATTRIBUTE,
                                 .type = (uint16_t)type,
                                 .properties = with_scope(thread->process, (uint32_t)properties)};
    add_metadata(thread->process, name, &like);
    attribute = cali_usdt_intern_like(thread, &like, name, strlen(name));
    if (attribute->abi.attribute && attribute->abi.properties & CALI_ATTR_NESTED)
        send_metadata(thread, attribute);
    return attribute->abi.kind == CALI_ABI_ATTRIBUTE ? attribute->abi.id : CALI_INV_ID;
}

cali_id_t cali_find_attribute(const char *name)
{
    return cali_create_attribute(name, CALI_TYPE_INV, CALI_ATTR_DEFAULT);
}

cali_id_t cali_make_loop_iteration_attribute(const char *loop)
{
    char name[CALI_ABI_MAX_NAME + 1] = ITERATION_PREFIX;
    if (!loop || strlen(loop) >= sizeof name - PREFIX_LENGTH)
        return CALI_INV_ID;
    mark_initialized(name, PREFIX_LENGTH);
    memcpy(name + PREFIX_LENGTH, loop, strlen(loop) + 1);
    return cali_find_attribute(name);
}

cali_id_t cali_usdt_attribute_of_frame(const struct name *name)
{
    if (name->abi.kind == CALI_ABI_NESTED)
        return name_at(name->abi.attribute)->abi.id;
    if (name->abi.kind == CALI_ABI_ITERATION)
        return cali_make_loop_iteration_attribute(name->text);
    return name->abi.kind <= CALI_ABI_LOOP ? cali_find_attribute(predefined[name->abi.kind].name)
                                           : CALI_INV_ID;
}

const char *cali_attribute_name(cali_id_t id)
{
    const struct name *attribute = cali_usdt_attribute(cali_usdt_thread(), id);
    return attribute ? attribute->text : NULL;
}

cali_attr_type cali_attribute_type(cali_id_t id)
{
    const struct name *attribute = cali_usdt_attribute(cali_usdt_thread(), id);
    return attribute ? (cali_attr_type)attribute->abi.type : CALI_TYPE_INV;
}

int cali_attribute_properties(cali_id_t id)
{
    const struct name *attribute = cali_usdt_attribute(cali_usdt_thread(), id);
    return attribute ? (int)attribute->abi.properties : CALI_ATTR_DEFAULT;
}

/* ---- Values ---- */

#define MAX_USER_DATA (CALI_ABI_MAX_NAME / 3)

/* Recorders get the bytes as Caliper prints them. */
static __attribute__((noinline)) struct name *
intern_user_data(struct thread *thread, const struct cali_abi_name *like, cali_variant_t data)
{
    const unsigned char *bytes = data.value.unmanaged_const_ptr;
    const size_t size = cali_variant_get_size(data);
    char text[3 * MAX_USER_DATA], *end = text;
    for (size_t i = 0; i < size; i++) {
        if (i == 0 || bytes[i] > 15)
            *end++ = "0123456789abcdef"[bytes[i] >> 4];
        *end++ = "0123456789abcdef"[bytes[i] & 15];
        *end++ = ':';
    }
    mark_initialized(text, sizeof text);
    struct name *name = cali_usdt_intern_like(thread, like, text, (size_t)(end - text));
    struct name *copy = cali_usdt_intern_like(thread, &(struct cali_abi_name){.kind = USER_DATA},
                                              (const char *)bytes, size);
    if (name->abi.kind == like->kind)
        __atomic_store_n(&name->bytes, copy, __ATOMIC_RELEASE);
    return name;
}

static struct name *intern_text(struct thread *thread, unsigned kind, const struct name *attribute,
                                cali_variant_t text)
{
    const struct cali_abi_name like = {
        .kind = (uint16_t)kind, .attribute = kind == CALI_ABI_NESTED ? address_of(attribute) : 0};
    if (cali_variant_get_type(text) == CALI_TYPE_USR)
        return intern_user_data(thread, &like, text);
    if (cali_variant_get_type(text) == CALI_TYPE_TYPE)
        text = cali_make_variant_from_string(cali_type2string(cali_variant_to_type(text, NULL)));
    const char *bytes = text.value.unmanaged_const_ptr;
    return cali_usdt_intern_like(thread, &like, bytes, strnlen(bytes, cali_variant_get_size(text)));
}

/* The 64 bits that stand for a number in the attribute's type, or whether a string will do. */
static bool convert(const struct name *attribute, cali_variant_t value, uint64_t *bits)
{
    bool fits;
    *bits = 0;
    switch (attribute->abi.type) {
    case CALI_TYPE_STRING:
    case CALI_TYPE_TYPE:
        return cali_variant_get_type(value) == attribute->abi.type;
    case CALI_TYPE_USR:
        return cali_variant_get_type(value) == CALI_TYPE_USR &&
               cali_variant_get_size(value) <= MAX_USER_DATA;
    case CALI_TYPE_PTR:
        *bits = value.value.v_uint;
        return cali_variant_get_type(value) == CALI_TYPE_PTR;
    case CALI_TYPE_INT:
        *bits = (uint64_t)cali_variant_to_int64(value, &fits);
        return fits;
    case CALI_TYPE_DOUBLE:
        *bits = cali_make_variant_from_double(cali_variant_to_double(value, &fits)).value.v_uint;
        return fits;
    case CALI_TYPE_BOOL:
        *bits = cali_variant_to_bool(value, &fits);
        return fits;
    default:
        *bits = cali_variant_to_uint(value, &fits);
        return fits;
    }
}

bool cali_usdt_to_bits(struct thread *thread, const struct name *attribute, cali_variant_t value,
                       uint64_t *bits)
{
    if (!convert(attribute, value, bits))
        return false;
    if (is_text_type(attribute->abi.type))
        *bits = address_of(intern_text(thread, CALI_ABI_STRING, attribute, value));
    return true;
}

cali_variant_t cali_usdt_from_bits(const struct name *attribute, uint64_t bits)
{
    if (attribute->abi.type == CALI_TYPE_STRING)
        return cali_make_variant_from_string(name_at(bits)->text);
    if (attribute->abi.type == CALI_TYPE_TYPE)
        return cali_make_variant_from_type(cali_string2type(name_at(bits)->text));
    if (attribute->abi.type != CALI_TYPE_USR)
        return (cali_variant_t){attribute->abi.type, {bits}};
    const struct name *copy = __atomic_load_n(&name_at(bits)->bytes, __ATOMIC_ACQUIRE);
    return copy ? cali_make_variant(CALI_TYPE_USR, copy->text, copy->abi.length)
                : cali_make_empty_variant();
}

/* ---- Those on the stack ---- */

static bool is_on_stack(const struct name *attribute)
{
    return attribute->abi.properties & CALI_ATTR_NESTED ||
           (attribute->abi.type == CALI_TYPE_INT && attribute->text[0] == ITERATION_PREFIX[0] &&
            frame_kind_of(attribute->text) == CALI_ABI_ITERATION);
}

static uint64_t iteration_name(struct thread *thread, struct name *attribute)
{
    struct name *name = __atomic_load_n(&attribute->iteration, __ATOMIC_ACQUIRE);
    if (!name) {
        const char *loop = (const char *)attribute + offsetof(struct name, text) + PREFIX_LENGTH;
        name = cali_usdt_intern(thread, CALI_ABI_ITERATION, loop, true);
        __atomic_store_n(&attribute->iteration, name, __ATOMIC_RELEASE);
    }
    return address_of(name);
}

/* The end that another thread has made of the frame at this level, or NULL. */
static struct cali_abi_mark *late_end_of(const struct thread *thread, uint64_t level)
{
    struct cali_abi_mark *end = &tail_of(thread)->late_ends[level % CALI_ABI_LATE_ENDS];
    return thread->abi.counts.unseen & CALI_ABI_HAS_LATE_ENDS &&
                   __atomic_load_n(&end->word, __ATOMIC_ACQUIRE) ==
                       CALI_ABI_WORD(CALI_ABI_OP_END, level, thread->abi.stack[level].name)
               ? end
               : NULL;
}

static const struct cali_abi_frame *innermost_frame(struct thread *thread, struct name *attribute)
{
    const unsigned kind = frame_kind_of(attribute->text);
    const uint64_t depth = depth_of(thread);
    for (uint64_t level = depth < CALI_ABI_MAX_DEPTH ? depth : CALI_ABI_MAX_DEPTH; level-- > 0;) {
        const struct cali_abi_frame *frame = &thread->abi.stack[level];
        const struct cali_abi_name *name = &name_at(frame->name)->abi;
        if (name->kind == kind &&
            (kind == CALI_ABI_ITERATION
                 ? frame->name == iteration_name(thread, attribute)
                 : kind != CALI_ABI_NESTED || name->attribute == address_of(attribute)) &&
            !late_end_of(thread, level))
            return frame;
    }
    return NULL;
}

/* A value of process scope is a frame of the thread that began it, and any thread may read or end
 * it. Gives another thread that has one that is not ended yet, or NULL. */
static struct thread *holder_of(const struct thread *thread, struct name *attribute)
{
    if ((attribute->abi.properties & CALI_ATTR_SCOPE_MASK) != CALI_ATTR_SCOPE_PROCESS)
        return NULL;
    EACH_THREAD (other, thread->process)
        if (other != thread && !has_ended(other) && innermost_frame(other, attribute))
            return other;
    return NULL;
}

/* Only a thread itself may change its stack, so it does that at its next mark. */
static bool end_elsewhere(const struct thread *thread, struct name *attribute)
{
    struct thread *holder = holder_of(thread, attribute);
    const struct cali_abi_frame *frame = holder ? innermost_frame(holder, attribute) : NULL;
    if (!frame)
        return false;
    const uint64_t level = (uint64_t)(frame - holder->abi.stack);
    struct cali_abi_mark *end = &tail_of(holder)->late_ends[level % CALI_ABI_LATE_ENDS];
    if (end->word)
        return false;
    end->stamp = cali_listeners_(&thread->abi) & RECORDER_BITS ? arch_counter() : 0;
    __atomic_store_n(&end->word, CALI_ABI_WORD(CALI_ABI_OP_END, level, frame->name),
                     __ATOMIC_RELEASE);
    __atomic_or_fetch(&holder->abi.counts.unseen, CALI_ABI_HAS_LATE_ENDS, __ATOMIC_RELEASE);
    __atomic_or_fetch(&holder->detours, ENDED_ELSEWHERE, __ATOMIC_SEQ_CST);
    return true;
}

bool cali_usdt_end_elsewhere(struct thread *thread, uint64_t name)
{
    struct name *attribute =
        cali_usdt_attribute(thread, cali_usdt_attribute_of_frame(name_at(name)));
    struct thread *holder =
        attribute && !innermost_frame(thread, attribute) ? holder_of(thread, attribute) : NULL;
    const struct cali_abi_frame *frame = holder ? innermost_frame(holder, attribute) : NULL;
    return frame && frame->name == name && end_elsewhere(thread, attribute);
}

void cali_usdt_take_ends(struct thread *thread)
{
    struct cali_abi_mark *ends = tail_of(thread)->late_ends;
    if (thread->abi.head.busy)
        return;
    __atomic_and_fetch(&thread->detours, (uint16_t)~ENDED_ELSEWHERE, __ATOMIC_SEQ_CST);
    for (const struct cali_abi_mark *end; depth_of(thread) - 1 < CALI_ABI_MAX_DEPTH &&
                                          (end = late_end_of(thread, depth_of(thread) - 1));)
        cali_usdt_end_at(thread, depth_of(thread) - 1, CALI_ABI_WORD_NAME(end->word), end->stamp);
    for (struct cali_abi_mark *end = ends; end < ends + CALI_ABI_LATE_ENDS; end++) {
        const uint64_t word = __atomic_load_n(&end->word, __ATOMIC_ACQUIRE);
        if (word && CALI_ABI_WORD_LEVEL(word) < depth_of(thread) &&
            late_end_of(thread, CALI_ABI_WORD_LEVEL(word)))
            __atomic_or_fetch(&thread->detours, ENDED_ELSEWHERE,
                              __ATOMIC_RELAXED); /* under others */
        else if (word)
            __atomic_store_n(&end->word, 0, __ATOMIC_RELEASE);
    }
}

static uint64_t frame_name(struct thread *thread, struct name *attribute, cali_variant_t value,
                           uint64_t bits)
{
    const unsigned kind = frame_kind_of(attribute->text);
    const unsigned type = attribute->abi.type;
    if (kind == CALI_ABI_ITERATION)
        return iteration_name(thread, attribute);
    if (is_text_type(type))
        return address_of(intern_text(thread, kind, attribute, value));

    char text[32];
    const int saved_errno = errno;
    if (type == CALI_TYPE_DOUBLE)
        snprintf(text, sizeof text, "%.15g", cali_usdt_from_bits(attribute, bits).value.v_double);
    else if (type == CALI_TYPE_BOOL)
        snprintf(text, sizeof text, "%s", bits ? "true" : "false");
    else
        snprintf(text, sizeof text, type == CALI_TYPE_INT ? "%" PRId64 : "%" PRIu64, bits);
    errno = saved_errno;
    return address_of(intern_text(thread, kind, attribute, cali_make_variant_from_string(text)));
}

/* Before an end chooses its frame, which may not be the innermost if that is another fiber's. */
static void find_own_fiber(struct thread *thread, struct name *attribute)
{
    const struct cali_abi_frame *frame = innermost_frame(thread, attribute);
    if (thread->detours & ON_FIBERS || (frame && is_far(frame)))
        cali_usdt_follow_fiber(thread, arch_stack_pointer(),
                               frame && name_at(frame->name)->abi.kind != CALI_ABI_NESTED
                                   ? frame->name
                                   : address_of(attribute));
}

static void update_stack(struct thread *thread, enum cali_abi_op op, struct name *attribute,
                         cali_variant_t value)
{
    uint64_t bits = 0;
    if (op != CALI_ABI_OP_POP && !convert(attribute, value, &bits)) {
        drop_update(thread);
        return;
    }
    if (thread->detours & ENDED_ELSEWHERE)
        cali_usdt_take_ends(thread);
    if (op != CALI_ABI_OP_PUSH && cali_listeners_(&thread->abi) & RECORDER_BITS)
        find_own_fiber(thread, attribute);
    /* An end names the value's frame. For a frame that a limit left nameless, any name will do. */
    const struct cali_abi_frame *frame =
        op == CALI_ABI_OP_PUSH ? NULL : innermost_frame(thread, attribute);
    const uint64_t top = (thread->abi.head.position & CALI_ABI_DEPTH_MASK) - 1;
    const bool nameless = top != UINT64_MAX && (top >= CALI_ABI_MAX_DEPTH ||
                                                name_at(thread->abi.stack[top].name)->abi.kind ==
                                                    CALI_ABI_TOO_MANY_NAMES);
    const bool ended =
        op != CALI_ABI_OP_PUSH && !frame && !nameless && end_elsewhere(thread, attribute);
    if (op == CALI_ABI_OP_SET && cali_listeners_(&thread->abi) & RECORDER_BITS)
        cali_usdt_mark(thread, CALI_ABI_OP_SHOW, 0, address_of(attribute), CALI_ABI_WILL_SET);
    if (!ended && (op == CALI_ABI_OP_POP || (op == CALI_ABI_OP_SET && (frame || nameless))))
        cali_usdt_pop(frame && !nameless ? frame->name : address_of(attribute));
    if (op == CALI_ABI_OP_POP)
        return;

    cali_usdt_push(frame_name(thread, attribute, value, bits), (int64_t)bits);
    const uint64_t flags = cali_usdt_value_flags(attribute);
    if (flags & CALI_ABI_VALUE_AGGREGATABLE)
        cali_usdt_mark(thread, CALI_ABI_OP_TRIGGER, flags | 1, address_of(attribute), bits);
}

/* ---- The calls ---- */

/* A begin still has to begin something, or its end would take the value outside it. */
static void drop_value(struct thread *thread, enum cali_abi_op op, const struct name *attribute)
{
    uint64_t bits;
    drop_update(thread);
    if (op == CALI_ABI_OP_PUSH && attribute && cali_usdt_get_value(thread, attribute, &bits))
        cali_usdt_change_value(thread, CALI_ABI_OP_SHOW, attribute, bits);
}

void cali_usdt_update(enum cali_abi_op op, cali_id_t id, cali_variant_t value)
{
    struct thread *thread = cali_usdt_thread();
    struct name *attribute = cali_usdt_attribute(thread, id);
    uint64_t bits = 0;
    if (attribute && is_on_stack(attribute))
        update_stack(thread, op, attribute, value);
    else if (attribute &&
             (op == CALI_ABI_OP_POP || cali_usdt_to_bits(thread, attribute, value, &bits)))
        cali_usdt_change_value(thread, op, attribute, bits);
    else if (thread)
        drop_value(thread, op, attribute);
}

cali_variant_t cali_get(cali_id_t id)
{
    struct thread *thread = cali_usdt_thread();
    struct name *attribute = cali_usdt_attribute(thread, id);
    uint64_t bits;
    if (attribute && is_on_stack(attribute)) {
        const struct cali_abi_frame *frame = innermost_frame(thread, attribute);
        struct thread *holder = frame ? NULL : holder_of(thread, attribute);
        if (frame || (holder && (frame = innermost_frame(holder, attribute))))
            return cali_usdt_from_bits(attribute, is_text_type(attribute->abi.type)
                                                      ? frame->name
                                                      : (uint64_t)frame->iteration);
    } else if (attribute && cali_usdt_get_value(thread, attribute, &bits)) {
        return cali_usdt_from_bits(attribute, bits);
    }
    return cali_make_empty_variant();
}

const char *cali_get_current_region_or(const char *otherwise)
{
    const struct thread *thread = cali_usdt_thread();
    const uint64_t depth = thread ? thread->abi.head.position & CALI_ABI_DEPTH_MASK : 0;
    for (uint64_t level = depth <= CALI_ABI_MAX_DEPTH ? depth : 0; level-- > 0;) {
        const struct name *name = name_at(thread->abi.stack[level].name);
        if (name->abi.kind != CALI_ABI_ITERATION)
            return name->abi.kind == CALI_ABI_TOO_MANY_NAMES ? otherwise : name->text;
    }
    return otherwise;
}

void cali_push_snapshot(int scope, int count, const cali_id_t ids[], const cali_variant_t values[])
{
    struct thread *thread = cali_usdt_thread();
    (void)scope;
    if (!thread)
        return;
    for (int i = 0; i < count; i++) {
        const struct name *attribute = cali_usdt_attribute(thread, ids[i]);
        uint64_t bits;
        if (attribute && cali_usdt_to_bits(thread, attribute, values[i], &bits))
            cali_usdt_mark(thread, CALI_ABI_OP_TRIGGER, cali_usdt_value_flags(attribute),
                           address_of(attribute), bits);
        else
            drop_update(thread);
    }
    cali_usdt_mark(thread, CALI_ABI_OP_SNAPSHOT, 0, 0, 0);
}
