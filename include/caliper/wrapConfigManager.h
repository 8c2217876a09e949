/*
 * Profiling that the program itself asks for, by recipes such as "runtime-report". The first recipe
 * loads the in-process collector. If that is missing, one line on stderr says so and the calls do
 * nothing; it is no error of the manager's. Use a manager from one thread at a time.
 */
#ifndef WRAPCONFIGMANAGER_H
#define WRAPCONFIGMANAGER_H

#include "typesCaliper.h"

#include <stdbool.h>
#include <string.h>

// clang-format off
#include "../cali-bpf/api_begin.h"

/* Initialises `manager`, and gives it. Deleting stops it, and writes nothing. */
CALI_API_(cali_ConfigManager *, cali_ConfigManager_new(cali_ConfigManager *manager), (cali_ConfigManager *)memset(manager, 0, sizeof *manager))
CALI_API_(void, cali_ConfigManager_delete(cali_ConfigManager *manager), )

/* For the recipes that are added later, take the option, and do not set it themselves. */
CALI_API_(void, cali_ConfigManager_set_default_parameter(cali_ConfigManager *manager, const char *option, const char *value), )
CALI_API_(void, cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager *manager, const char *recipe, const char *option, const char *value), )

/* A list of recipes and options. An empty one adds nothing, and so does one with an error. */
CALI_API_(void, cali_ConfigManager_add(cali_ConfigManager *manager, const char *config), )
/* Recipes and options of the program's own are not supported: these are an error. */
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

/* For CollectiveOutputChannel.h. `communicator` is the address of an MPI_Comm, or NULL for this
 * process alone. With a `sink`, that gets the text in place of the recipes' outputs. */
typedef void (*cali_bpf_text_fn)(const char *bytes, size_t size, void *data);
CALI_API_(void, cali_bpf_manager_make_collective(cali_ConfigManager *manager), )
CALI_API_(void, cali_bpf_manager_flush_collectively(cali_ConfigManager *manager, const void *communicator, cali_bpf_text_fn sink, void *data), )

/* The recipes by number from 0, then NULL. A recipe's one line, or that and its options; NULL if
 * there is no such recipe. These texts last for good. */
CALI_API_(const char *, cali_bpf_recipe_name(size_t index), NULL)
CALI_API_(const char *, cali_bpf_recipe_description(const char *recipe), NULL)
CALI_API_(const char *, cali_bpf_recipe_documentation(const char *recipe), NULL)

#include "../cali-bpf/api_end.h"
// clang-format on

#endif
