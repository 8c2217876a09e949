/* The arguments of other people's probes, and the names that are made of them. */
#pragma once

#include "bpf/probe_sites.h"
#include "bpf/tasks.h"

#define WORDS_PER_PIECE 8
#define PIECE (WORDS_PER_PIECE * sizeof(uint64_t) - 1) /* bytes of text, before the NUL */
#define MAX_PIECES 1024
#define TEXT_TRIES 3

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, uint64_t);
    __type(value, struct cb_action);
} probe_actions SEC(".maps");

INLINE uint64_t register_at(int64_t offset)
{
    const char *registers = (const char *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t value = 0;
    if (offset >= 0 && offset < 1024)
        bpf_probe_read_kernel(&value, sizeof value, registers + offset);
    return value;
}

uint64_t unread_arguments;

/* Memory that cannot be read gives 0. */
INLINE uint64_t value_of(const struct cb_operand *operand)
{
    uint64_t value = register_at(operand->base) + register_at(operand->index) * operand->scale +
                     operand->displacement;
    uint64_t size = operand->size;
    barrier_var(size);
    if (size == 0 || size > sizeof value)
        return 0;
    if (operand->in_memory && read_user(&value, size, value, 1))
        __sync_fetch_and_add(&unread_arguments, 1);
    const uint32_t unused = 64 - 8 * size;
    return operand->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
                              : value << unused >> unused;
}

INLINE uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * HASH_MULTIPLIER;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash ^ hash >> 29;
}

/* It keeps no count: Linux 6.12 would verify a step anew for each value that one can have. */
struct text_walk {
    uint64_t address, hash;
    uint64_t end; /* 0 if there is no text */
};

static long text_step(uint32_t step, void *context)
{
    struct text_walk *walk = context;
    const char *at = (const char *)walk->address + step * PIECE;
    uint64_t words[WORDS_PER_PIECE] = {0};
    long size = bpf_probe_read_user_str(words, sizeof words, at);
    /* That cannot bring a page in, and one that is being moved may be gone again. */
    for (int tries = 0; size < 0 && tries < TEXT_TRIES; tries++) {
        if (read_user(words, 1, (uint64_t)at, 1)) /* so it is a number */
            return 1;
        read_user(words, 1, (uint64_t)at + PIECE, 1);
        size = bpf_probe_read_user_str(words, sizeof words, at);
    }
    if (size < 0) {
        __sync_fetch_and_add(&unread_arguments, 1);
        return 1;
    }
    size += !size; /* against the manual, Linux 6.1 and 6.12 leave out an empty text's NUL */
    for (int i = 0; i < WORDS_PER_PIECE; i++)
        walk->hash = stir(walk->hash, words[i]);
    walk->end = (uint64_t)at + size - 1;
    return size < (long)sizeof words;
}

/* A negative length means that the value is a number. */
SUBPROGRAM int send_part(uint64_t name, uint32_t id, uint64_t value, int64_t length,
                         uint32_t is_signed)
{
    struct cb_name_number event = {{CB_EVENT_NAME_NUMBER, is_signed != 0, id, 0, name}, value};
    if (length < 0)
        return bpf_ringbuf_output(&events, &event, sizeof event, wake_up_flag()) == 0;
    event.header.type = CB_EVENT_NAME_TEXT;
    event.header.length = (uint16_t)smaller(length, CB_MAX_PART + 1);
    return send_text(&event.header, value);
}

/* Adds a part to the hash. An argument that can be a pointer is text, if there is any there.
 * With a `name`, sends the part instead, and gives whether it went. */
SUBPROGRAM uint64_t take_part(uint64_t action_key, uint32_t part, uint64_t hash, uint64_t name)
{
    const struct cb_action *action = bpf_map_lookup_elem(&probe_actions, &action_key);
    if (!action || part >= CB_NAME_PARTS || !action->parts[part].size)
        return name ? 1 : hash;
    const struct cb_operand *operand = &action->parts[part];
    struct text_walk walk = {value_of(operand), hash, 0};
    if (operand->size == sizeof(uint64_t) && !operand->is_signed)
        repeat(MAX_PIECES, text_step, &walk);
    if (!name)
        return walk.end ? walk.hash : stir(hash, walk.address);

    return send_part(name, CB_PART_ID(action->pair, part), walk.address,
                     walk.end ? (int64_t)(walk.end - walk.address) : -1, operand->is_signed);
}

/* The name of the region that the action begins now. The loader has its text, or will have. */
SUBPROGRAM uint64_t name_from_arguments(uint64_t action_key, uint64_t seed)
{
    uint64_t name = seed;
    for (uint32_t part = 0; part < CB_NAME_PARTS; part++)
        name = take_part(action_key, part, name, 0);
    name |= CB_NAME_OF_PROBE | CB_NAME_OF_PAIR;

    uint64_t *memo = announced_at((uint32_t)(name >> 16) % CB_ANNOUNCED_SIZE);
    if (!memo || *memo == name)
        return name;
    for (uint32_t part = 0; part < CB_NAME_PARTS; part++)
        if (!take_part(action_key, part, 0, name))
            return name;
    *memo = name;
    return name;
}
