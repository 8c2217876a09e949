/*
 * Every name is copied once, and stands as the copy's address from then on. So the caller's buffer
 * may change, a library may be unloaded, and the text is on a page that has been touched.
 */
#include "usdt/hash.h"
#include "usdt/sanitizers.h"
#include "usdt/state.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SEGMENT_SIZE 65536
#define BYTES_PER_NAME 256 /* a longer run-time name counts as several against the limit */

#define CUT_MARK "...#"
#define HASH_DIGITS 16
#define KEPT_OF_LONG_NAME (CALI_ABI_MAX_NAME - HASH_DIGITS - (sizeof CUT_MARK - 1))

struct segment {
    uint64_t used;
    char bytes[SEGMENT_SIZE - sizeof(uint64_t)];
};

struct key {
    const char *text;
    size_t length;
    unsigned kind;
    uint64_t attribute, hash;
    const struct cali_abi_name *like; /* or NULL */
};

static inline struct key key_of(unsigned kind, uint64_t attribute, const char *text, size_t length)
{
    return (struct key){text, length, kind, attribute, hash_name(kind, attribute, text, length),
                        NULL};
}

static size_t stored_length(const struct key *key)
{
    return key->length > CALI_ABI_MAX_NAME ? CALI_ABI_MAX_NAME : key->length;
}

static size_t kept_length(const struct key *key)
{
    return key->length > CALI_ABI_MAX_NAME ? KEPT_OF_LONG_NAME : key->length;
}

/* The name, or NULL and in *link the empty place where it belongs. */
static inline struct name *find(struct process *process, const struct key *key, struct name ***link)
{
    uint64_t bits = key->hash;
    *link = &process->names[bits >> (64 - NAME_ROOT_BITS)];
    for (struct name *name; (name = __atomic_load_n(*link, __ATOMIC_ACQUIRE)); bits >>= 2) {
        if (name->abi.hash == key->hash && name->abi.kind == key->kind &&
            (name->abi.attribute == key->attribute || key->kind == CALI_ABI_ATTRIBUTE) &&
            name->abi.length == stored_length(key) &&
            memcmp(name->text, key->text, kept_length(key)) == 0)
            return name;
        *link = &name->branches[bits & 3];
    }
    return NULL;
}

static void *allocate(struct process *process, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    for (;;) {
        struct segment *segment = __atomic_load_n(&process->segment, __ATOMIC_ACQUIRE);
        if (segment) {
            const uint64_t at = __atomic_fetch_add(&segment->used, size, __ATOMIC_RELAXED);
            if (at + size <= sizeof segment->bytes)
                return segment->bytes + at;
        }
        struct segment *fresh =
            mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (fresh == MAP_FAILED)
            return NULL;
        if (process->collector) /* what mlockall may lock is for the program */
            munlock(fresh, sizeof *fresh);
        if (!__atomic_compare_exchange_n(&process->segment, &segment, fresh, false,
                                         __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            munmap(fresh, sizeof *fresh);
    }
}

static struct name *copy(struct process *process, const struct key *key)
{
    const size_t size = offsetof(struct name, text) + stored_length(key) + 1;
    struct name *name = allocate(process, size > sizeof *name ? size : sizeof *name);
    if (!name)
        return NULL;
    if (key->like)
        name->abi = *key->like;
    name->abi.hash = key->hash;
    name->abi.kind = (uint16_t)key->kind;
    name->abi.length = (uint16_t)stored_length(key);

    char *end = mempcpy((char *)name + offsetof(struct name, text), key->text, kept_length(key));
    mark_initialized(name, size);
    if (key->length > CALI_ABI_MAX_NAME) {
        end = mempcpy(end, CUT_MARK, sizeof CUT_MARK - 1);
        for (int i = 0; i < HASH_DIGITS; i++)
            end[i] = "0123456789abcdef"[key->hash >> 4 * i & 15];
    }
    return name;
}

static bool give_id(struct process *process, struct name *attribute)
{
    const uint32_t id = __atomic_fetch_add(&process->n_attributes, 1, __ATOMIC_RELAXED);
    if (id >= MAX_ATTRIBUTES)
        return false;
    attribute->abi.id = (uint16_t)id;
    __atomic_store_n(&process->attributes[id], attribute, __ATOMIC_RELEASE);
    return true;
}

static __attribute__((noinline)) struct name *insert(struct process *process, const struct key *key,
                                                     bool literal)
{
    HIDDEN_FROM_SANITIZERS;
    if (key->kind == CALI_ABI_ATTRIBUTE &&
        __atomic_load_n(&process->n_attributes, __ATOMIC_RELAXED) >= MAX_ATTRIBUTES)
        return &process->too_many_names;
    if (!literal &&
        __atomic_fetch_add(&process->name_budget_used, 1 + stored_length(key) / BYTES_PER_NAME,
                           __ATOMIC_RELAXED) >= process->max_names)
        return &process->too_many_names;

    const int saved_errno = errno;
    check_races(0); /* it never changes, and other threads may learn of it by a glimpse */
    struct name *fresh = copy(process, key);
    check_races(1);
    errno = saved_errno;
    if (!fresh || (key->kind == CALI_ABI_ATTRIBUTE && !give_id(process, fresh)))
        return &process->too_many_names;
    for (;;) {
        struct name **link;
        struct name *name = find(process, key, &link);
        if (name)
            return name; /* another thread was quicker */
        if (__atomic_compare_exchange_n(link, &name, fresh, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return fresh;
    }
}

static inline struct name *intern(struct thread *thread, const struct key *key, bool literal)
{
    struct name **link;
    struct name *name = find(thread->process, key, &link);
    if (name)
        return name;

    const uint32_t was_busy = enter_library(thread);
    name = insert(thread->process, key, literal);
    leave_library(thread, was_busy);
    return name;
}

struct name *cali_usdt_intern(struct thread *thread, unsigned kind, const char *text, bool literal)
{
    const struct key key = key_of(kind, 0, text, strlen(text));
    return intern(thread, &key, literal);
}

struct name *cali_usdt_intern_like(struct thread *thread, const struct cali_abi_name *like,
                                   const char *text, size_t length)
{
    const bool is_attribute = like->kind == CALI_ABI_ATTRIBUTE;
    struct key key = key_of(like->kind, is_attribute ? 0 : like->attribute, text, length);
    key.like = like;
    return intern(thread, &key, is_attribute);
}

struct name *cali_usdt_look_up(struct process *process, unsigned kind, const char *text)
{
    const struct key key = key_of(kind, 0, text, strlen(text));
    struct name **link;
    return find(process, &key, &link);
}
