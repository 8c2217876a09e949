/*
 * Profiling that the program itself asks for, by recipes such as "runtime-report". The first recipe
 * loads the in-process collector. If that is missing, one line on stderr says so and the calls do
 * nothing; it is no error of the manager's. Use a manager from one thread at a time.
 */
#ifndef WRAPCONFIGMANAGER_H
#define WRAPCONFIGMANAGER_H

#include "common/cali_types.h"
#include "typesCaliper.h"

#include <stdbool.h>
#include <string.h>

// clang-format off
#include "../cali-bpf/api_begin.h"

/* Initialises `manager`, and gives it. Deleting stops it, and writes nothing. */
CALI_API_(cali_ConfigManager *, cali_ConfigManager_new(cali_ConfigManager *manager), (cali_ConfigManager *)memset(manager, 0, sizeof *manager))
CALI_API_(void, cali_ConfigManager_delete(cali_ConfigManager *manager), )

/* For the recipes that are added later, take the option, and do not set it themselves. The
 * first value of an option counts. */
CALI_API_(void, cali_ConfigManager_set_default_parameter(cali_ConfigManager *manager, const char *option, const char *value), )
CALI_API_(void, cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager *manager, const char *recipe, const char *option, const char *value), )

/* A list of recipes and options. An empty one adds nothing, and so does one with an error. */
CALI_API_(void, cali_ConfigManager_add(cali_ConfigManager *manager, const char *config), )
/* A recipe, or one or more options, of the program's own: JSON, as in cali-bpf-config(5). */
CALI_API_(void, cali_ConfigManager_add_config_spec(cali_ConfigManager *manager, const char *spec), )
CALI_API_(void, cali_ConfigManager_add_option_spec(cali_ConfigManager *manager, const char *spec), )

/* Whether any call has failed, and why the last did. Free the text with
 * cali_SHROUD_memory_destructor(&text->cxx). */
CALI_API_(bool, cali_ConfigManager_error(cali_ConfigManager *manager), false)
CALI_API_(void, cali_ConfigManager_error_msg_bufferify(cali_ConfigManager *manager, cali_SHROUD_array *text), )
#ifdef CALI_DISABLE
#define cali_ConfigManager_error_msg_bufferify(manager, text) ((void)(manager), (void)memset(text, 0, sizeof(cali_SHROUD_array)))
#endif

/* Marks count between a start and a stop, any number of times. A flush writes all so far. */
CALI_API_(void, cali_ConfigManager_start(cali_ConfigManager *manager), )
CALI_API_(void, cali_ConfigManager_stop(cali_ConfigManager *manager), )
CALI_API_(void, cali_ConfigManager_flush(cali_ConfigManager *manager), )

/* ---- What Caliper has only in C++ ---- */

/* Gets a KEY=VALUE of the list that is no recipe's option. */
typedef void (*cali_bpf_extra_fn)(const char *key, const char *value, void *data);

/* The same message, or "". It lasts until the next call on the manager. */
CALI_API_(const char *, cali_bpf_manager_error_text(const cali_ConfigManager *manager), "")
/* Adds, and gives whether that worked. Without `extra`, an unknown key is an error. */
CALI_API_(bool, cali_bpf_manager_add(cali_ConfigManager *manager, const char *config, cali_bpf_extra_fn extra, void *data), true)
/* What is wrong with the list, for the caller to free; NULL if nothing is. */
CALI_API_(char *, cali_bpf_config_check(const char *config, bool allow_extra), NULL)

/* As load(FILE) in a list. */
CALI_API_(void, cali_bpf_manager_load(cali_ConfigManager *manager, const char *file), )
/* Adds as `manager` would, but the channels become those of `owner`, one for each recipe. */
CALI_API_(bool, cali_bpf_manager_parse(cali_ConfigManager *manager, const char *config, cali_ConfigManager *owner), true)
/* The manager's channels by number from 0, then CALI_INV_ID. */
CALI_API_(cali_id_t, cali_bpf_manager_channel(cali_ConfigManager *manager, size_t index), CALI_INV_ID)
/* `visit` gets each recipe and its one line; or, of one recipe, that and its options. */
CALI_API_(void, cali_bpf_manager_list(cali_ConfigManager *manager, const char *recipe, cali_bpf_extra_fn visit, void *data), )
CALI_API_(void, cali_bpf_manager_set_error(cali_ConfigManager *manager, const char *text), )
/* As add_config_spec; `visit` gets the name. With `is_own`, adding that recipe makes no channel. */
CALI_API_(void, cali_bpf_manager_add_spec(cali_ConfigManager *manager, const char *spec, bool is_own, cali_bpf_extra_fn visit, void *data), )

/* As cali_bpf_config_check, with the manager's specs and defaults. `visit`, unless NULL, gets each
 * recipe and what its options come to, with one of these before each key. */
enum cali_bpf_option_part {
    CALI_BPF_OF_RECIPE = 'r',
    CALI_BPF_OF_INITIAL_CONFIG = 'i',
    CALI_BPF_OF_CONFIG = 'c',
    CALI_BPF_OF_METADATA = 'm',
    CALI_BPF_OF_VALUE = 'v',
    CALI_BPF_OF_ENABLED = 'e', /* an option, and its type */
    CALI_BPF_OF_QUERY = 'q'    /* a level, and what the options add to it */
};
CALI_API_(char *, cali_bpf_manager_check(cali_ConfigManager *manager, const char *config, bool allow_extra, cali_bpf_extra_fn visit, void *data), NULL)

/* The recipes by number from 0, then NULL. A recipe's one line, or that and its options; NULL if
 * there is no such recipe. These texts last for good. */
CALI_API_(const char *, cali_bpf_recipe_name(size_t index), NULL)
CALI_API_(const char *, cali_bpf_recipe_description(const char *recipe), NULL)
CALI_API_(const char *, cali_bpf_recipe_documentation(const char *recipe), NULL)

#include "../cali-bpf/api_end.h"
// clang-format on

#endif
