/* In an object file of its own, so that manager.c can tell whether the program uses it. */
#include "usdt/compat/manager.h"

#include <stdlib.h>

cali_id_t cali_bpf_manager_channel(cali_ConfigManager *manager, size_t index)
{
    struct manager_call call = {RECIPES_LEND, .id = index};
    if (!cali_usdt_manager_has_channels(manager))
        return CALI_INV_ID;
    free(cali_usdt_manager_call(manager, &call));
    return call.id;
}
