/* ConfigManagers: their recipes, and the channels that those make. These are in no call, and as in
 * usdt/collector.h. */
#pragma once

#include "usdt/collector.h"

char *cb_manager_call(struct manager_call *call);
char *cb_manager_manage(struct channel *channels, enum manager_op op);

/* For a manager that keeps nothing here but its channels. */
char *cb_manager_add(struct channel **channels, const char *text, const struct setting *defaults,
                     cali_bpf_extra_fn extra, void *data);
const char *cb_manager_recipe_name(size_t index);
const char *cb_manager_recipe_text(const char *recipe, enum recipe_text which);
