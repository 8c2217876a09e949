/* A name's hash. The loader works it out too, to tell the kernel which attributes to group by. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    const __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_load(const char *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* `attribute` is 0 but for CALI_ABI_NESTED. */
static inline uint64_t hash_name(unsigned kind, uint64_t attribute, const char *text, size_t length)
{
    uint64_t hash = hash_mix(length ^ attribute, (uint64_t)(kind + 1) << 48);

    /* The loads may overlap, which spares a loop over the odd bytes. */
    if (length >= 8) {
        for (size_t i = 0; i + 8 < length; i += 8)
            hash = hash_mix(hash, hash_load(text + i, 8));
        return hash_mix(hash, hash_load(text + length - 8, 8));
    }
    if (length >= 4)
        return hash_mix(hash, hash_load(text, 4) << 32 | hash_load(text + length - 4, 4));
    if (length == 0)
        return hash;
    return hash_mix(hash, hash_load(text, 1) << 16 | hash_load(text + length / 2, 1) << 8 |
                              hash_load(text + length - 1, 1));
}
