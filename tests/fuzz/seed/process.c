/* What usdt/probes.c needs to link, and no more. */
#include "usdt/state.h"

struct process cali_usdt_process = {.abi.magic = CALI_ABI_MAGIC};
