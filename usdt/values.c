/* The values of attributes that are not nested: one list for each thread, and one for the process.
 */
#include "usdt/metadata.h"
#include "usdt/state.h"

#include <caliper/cali.h>
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPINS 200
#define NAPS 5000
#define NAP_NS 50000

uint64_t cali_usdt_value_flags(const struct name *attribute)
{
    const struct cali_abi_name *abi = &attribute->abi;
    uint64_t flags = abi->type == CALI_TYPE_INT      ? CALI_ABI_VALUE_SIGNED
                     : abi->type == CALI_TYPE_DOUBLE ? CALI_ABI_VALUE_DOUBLE
                     : is_text_type(abi->type)       ? CALI_ABI_VALUE_STRING
                                                     : CALI_ABI_VALUE_UNSIGNED;
    if (abi->properties & CALI_ATTR_AGGREGATABLE && !is_text_type(abi->type))
        flags |= CALI_ABI_VALUE_AGGREGATABLE;
    if (abi->properties & CALI_ATTR_GLOBAL)
        flags |= CALI_ABI_VALUE_GLOBAL;
    if ((abi->properties & CALI_ATTR_SCOPE_MASK) == CALI_ATTR_SCOPE_PROCESS)
        flags |= CALI_ABI_VALUE_OF_PROCESS;
    return flags;
}

/* The last entry of the attribute among the first `count`, or NULL. */
static struct cali_abi_mark *innermost(struct cali_abi_mark *entries, uint32_t count,
                                       uint64_t attribute)
{
    while (count-- > 0)
        if (CALI_ABI_WORD_NAME(entries[count].word) == attribute)
            return &entries[count];
    return NULL;
}

static uint32_t count_in(const struct cali_abi_mark *entry)
{
    return entry ? CALI_ABI_WORD_LEVEL(entry->word) & CALI_ABI_VALUE_COUNT : 0;
}

/* What became of a change: the op to tell of, and the attribute's values after it. */
struct outcome {
    enum cali_abi_op op;
    uint32_t count;
    uint64_t value;
};

static struct outcome edit(struct cali_abi_values *values, uint32_t *dropped, enum cali_abi_op op,
                           const struct name *attribute, uint64_t value)
{
    const uint64_t name = address_of(attribute);
    struct cali_abi_mark *entry = innermost(values->entries, values->count, name);
    if (op == CALI_ABI_OP_POP && *dropped) {
        --*dropped;
        return (struct outcome){.op = CALI_ABI_OP_LOST};
    }
    if (op == CALI_ABI_OP_POP) {
        if (!entry)
            return (struct outcome){.op = CALI_ABI_OP_MISMATCH};
        values->count--;
        for (volatile struct cali_abi_mark *at = entry; at < &values->entries[values->count]; at++)
            *at = at[1]; /* not by memmove, which a sanitizer would see */
        entry = innermost(values->entries, values->count, name);
        return (struct outcome){op, count_in(entry), entry ? entry->stamp : 0};
    }
    if (op == CALI_ABI_OP_SET && entry) {
        entry->stamp = value;
        return (struct outcome){op, count_in(entry), value};
    }
    if (values->count == CALI_ABI_MAX_VALUES) {
        *dropped += op != CALI_ABI_OP_SET;
        return (struct outcome){.op = CALI_ABI_OP_LOST};
    }
    const uint32_t count = count_in(entry) + 1;
    values->entries[values->count] = (struct cali_abi_mark){
        value, CALI_ABI_WORD(CALI_ABI_OP_SHOW, cali_usdt_value_flags(attribute) | count, name)};
    __atomic_store_n(&values->count, values->count + 1, __ATOMIC_RELEASE);
    return (struct outcome){op, count, value};
}

/* Fails in a signal handler that has interrupted its own thread's change, and if the holder seems
 * gone. It sleeps rather than yields, or a real-time thread would never let the holder run. */
static bool lock_process_values(struct thread *thread)
{
    const struct timespec nap = {.tv_nsec = NAP_NS};
    const int saved_errno = errno;
    struct thread *editor = NULL;
    for (int tries = 0; editor != thread && tries < SPINS + NAPS; tries++) {
        editor = NULL;
        if (__atomic_compare_exchange_n(&thread->process->values_editor, &editor, thread, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            break;
        if (tries >= SPINS) /* not through libc, where that is a cancellation point */
            syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
    }
    errno = saved_errno;
    return editor == NULL;
}

static void unlock_process_values(struct thread *thread)
{
    __atomic_store_n(&thread->process->values_editor, NULL, __ATOMIC_RELEASE);
}

void cali_usdt_change_value(struct thread *thread, enum cali_abi_op op,
                            const struct name *attribute, uint64_t value)
{
    const uint64_t flags = cali_usdt_value_flags(attribute);
    const bool shared = flags & CALI_ABI_VALUE_OF_PROCESS;
    struct cali_abi_values *values = shared ? &thread->process->abi.values : &thread->abi.values;
    if (shared ? !lock_process_values(thread) : values->version & 1) {
        drop_update(thread);
        return;
    }
    const uint32_t version = values->version;
    __atomic_store_n(&values->version, version + 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    const struct outcome outcome =
        edit(values, shared ? &thread->process->dropped_values : &thread->dropped_values, op,
             attribute, value);
    if (shared && thread->values_version == version) /* its own change it tells of itself */
        thread->values_version = version + 2;
    __atomic_store_n(&values->version, version + 2, __ATOMIC_RELEASE);
    if (shared)
        unlock_process_values(thread);

    if (outcome.op == CALI_ABI_OP_LOST)
        drop_update(thread);
    else
        cali_usdt_mark(thread, outcome.op, flags | outcome.count, address_of(attribute),
                       outcome.value);
}

bool cali_usdt_get_value(struct thread *thread, const struct name *attribute, uint64_t *value)
{
    const bool shared = cali_usdt_value_flags(attribute) & CALI_ABI_VALUE_OF_PROCESS;
    struct cali_abi_values *values = shared ? &thread->process->abi.values : &thread->abi.values;
    const bool locked = shared && lock_process_values(thread);
    const struct cali_abi_mark *entry =
        innermost(values->entries, values->count, address_of(attribute));
    if (entry)
        *value = entry->stamp;
    if (locked)
        unlock_process_values(thread);
    return entry != NULL;
}
