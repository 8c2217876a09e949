/*
 * Every name is copied once, and stands as the copy's address from then on. So the caller's buffer
 * may change, a library may be unloaded, and the text is on a page that has been touched.
 */
#include "usdt/state.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SEGMENT_SIZE 65536
#define BYTES_A_NAME 256 /* a longer run-time name counts as several against the limit */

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
    uint64_t hash;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    const __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t load(const char *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

static inline struct key key_of(unsigned kind, const char *text)
{
    const size_t length = strlen(text);
    uint64_t hash = mix(length, (uint64_t)(kind + 1) << 48);

    /* The last load overlaps the one before it, which spares a loop over the odd bytes. */
    if (length >= 8) {
        for (size_t i = 0; i + 8 < length; i += 8)
            hash = mix(hash, load(text + i, 8));
        hash = mix(hash, load(text + length - 8, 8));
    } else if (length >= 4) {
        hash = mix(hash, load(text, 4) << 32 | load(text + length - 4, 4));
    } else if (length > 0) {
        hash = mix(hash, load(text, 2) << 8 | load(text + length - 1, 1));
    }
    return (struct key){text, length, kind, hash};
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
        if (name->hash == key->hash && name->abi.kind == key->kind &&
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
    name->hash = key->hash;
    name->abi.kind = (uint16_t)key->kind;
    name->abi.length = (uint16_t)stored_length(key);

    char *end = mempcpy((char *)name + offsetof(struct name, text), key->text, kept_length(key));
    if (key->length > CALI_ABI_MAX_NAME) {
        end = mempcpy(end, CUT_MARK, sizeof CUT_MARK - 1);
        for (int i = 0; i < HASH_DIGITS; i++)
            end[i] = "0123456789abcdef"[key->hash >> 4 * i & 15];
    }
    return name;
}

static __attribute__((noinline)) struct name *insert(struct process *process, const struct key *key,
                                                     bool literal)
{
    if (!literal &&
        __atomic_fetch_add(&process->name_budget_used, 1 + stored_length(key) / BYTES_A_NAME,
                           __ATOMIC_RELAXED) >= process->max_names)
        return &process->too_many_names;

    const int saved_errno = errno;
    struct name *fresh = copy(process, key);
    errno = saved_errno;
    if (!fresh)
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

struct name *cali_usdt_intern(struct thread *thread, unsigned kind, const char *text, bool literal)
{
    const struct key key = key_of(kind, text);
    struct name **link;
    struct name *name = find(thread->process, &key, &link);
    if (name)
        return name;

    const uint32_t was_busy = enter_library(thread);
    name = insert(thread->process, &key, literal);
    leave_library(thread, was_busy);
    return name;
}
