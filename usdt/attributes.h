/* Attributes and their updates, whatever the type of the value. */
#pragma once

#include "usdt/state.h"

#include <caliper/cali.h>

#pragma GCC visibility push(hidden)

/* `op` is CALI_ABI_OP_PUSH, _SET or _POP. The last needs no value. */
void cali_usdt_update(enum cali_abi_op op, cali_id_t id, cali_variant_t value);

#pragma GCC visibility pop
