/* Attributes and their updates, whatever the type of the value. */
#pragma once

#include "usdt/state.h"

#include <caliper/cali.h>

#pragma GCC visibility push(hidden)

/* `op` is CALI_ABI_OP_PUSH, _SET or _POP. The last needs no value. */
void cali_usdt_update(enum cali_abi_op op, cali_id_t id, cali_variant_t value);

/* CALI_INV_ID for a frame that a limit left nameless. */
cali_id_t cali_usdt_attribute_of_frame(const struct name *name);
/* A string's bits are the address of its name. */
cali_variant_t cali_usdt_from_bits(const struct name *attribute, uint64_t bits);

#pragma GCC visibility pop
