/* Sum, least and greatest of an aggregatable attribute's values. Part of the fold: see pool.h. */
#pragma once

#include "bpf/fold/slices.h"

#define SIGN (1ULL << 63)
#define FRACTION_BITS 52
#define INFINITE (2047ULL << FRACTION_BITS)
#define GUARD_BITS 9 /* so a significand's leading bit is bit 61, with room for a carry */

INLINE uint64_t significand_of(uint64_t bits, uint64_t *exponent)
{
    const uint64_t stored = bits >> FRACTION_BITS & 2047;
    *exponent = stored ? stored : 1;
    return ((bits & ((1ULL << FRACTION_BITS) - 1)) | (uint64_t)(stored != 0) << FRACTION_BITS)
           << GUARD_BITS;
}

/* IEEE 754 addition, to the nearest. BPF has no floating point. */
SUBPROGRAM uint64_t add_doubles(uint64_t one, uint64_t other)
{
    const uint64_t large = one << 1 < other << 1 ? other : one, small = one ^ other ^ large;
    if ((large & INFINITE) == INFINITE)
        return small == (large ^ SIGN) ? INFINITE | 1ULL << (FRACTION_BITS - 1) : large;

    uint64_t exponent, small_exponent;
    uint64_t sum = significand_of(large, &exponent);
    const uint64_t whole = significand_of(small, &small_exponent);
    const uint64_t shift = smaller(exponent - small_exponent, 63);
    const uint64_t aligned = whole >> shift | (whole >> shift << shift != whole);
    sum = (large ^ small) & SIGN ? sum - aligned : sum + aligned;
    if (!sum)
        return large & small & SIGN;

    if (sum >> 62) {
        sum = sum >> 1 | (sum & 1);
        exponent++;
    } else {
        const uint64_t up = smaller(61 - floor_log2(sum), exponent - 1) & 63;
        sum <<= up;
        exponent -= up;
    }
    /* The leading bit adds the one that is taken off the exponent here. */
    uint64_t bits = ((exponent - 1) << FRACTION_BITS) + (sum >> GUARD_BITS);
    bits += (sum & ((1 << GUARD_BITS) - 1)) + (bits & 1) > 1 << (GUARD_BITS - 1);
    return smaller(bits, INFINITE) | (large & SIGN);
}

/* An unsigned number that compares as the value does. */
INLINE uint64_t rank_of(uint64_t value, uint32_t form)
{
    if (form == CALI_ABI_VALUE_DOUBLE)
        return value ^ ((uint64_t)((int64_t)value >> 63) | SIGN);
    return form == CALI_ABI_VALUE_SIGNED ? value ^ SIGN : value;
}

SUBPROGRAM int count_quantity(uint32_t thread_index, uint32_t parent, uint64_t attribute,
                              uint32_t form, uint64_t value)
{
    struct cb_thread *thread = thread_at(thread_index);
    const uint32_t index =
        find_child(thread_index, parent, attribute, CB_FAIR_SHARE, CB_ROLE_QUANTITY);
    struct cb_node *node = node_at(index);
    if (!thread || !node)
        return 0;
    if (!index) {
        thread->lost[CB_LOST_PATHS]++;
        return 0;
    }
    struct cb_quantity *quantity = &node->quantity;
    if (!quantity->count || rank_of(value, form) < rank_of(quantity->min, form))
        quantity->min = value;
    if (!quantity->count || rank_of(value, form) > rank_of(quantity->max, form))
        quantity->max = value;
    if (form == CALI_ABI_VALUE_DOUBLE) {
        quantity->sum_low = add_doubles(quantity->sum_low, value);
    } else {
        quantity->sum_low += value;
        quantity->sum_high +=
            (quantity->sum_low < value) - (form == CALI_ABI_VALUE_SIGNED && value & SIGN);
    }
    quantity->count++;
    return 0;
}
