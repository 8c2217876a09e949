/* One recipe with the values of its options, as Caliper's ConfigManager::Options, and the spec that
 * they make. */
#pragma once

#include "tools/recipes/catalog.h"
#include "tools/recipes/spec.h"

typedef struct CbOptions CbOptions;

/* The catalog must outlive it. */
CbOptions *cb_options_new(const CbCatalog *catalog, const CbJson *recipe);
void cb_options_free(CbOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbOptions, cb_options_free)

/* The first value of an option counts, so defaults come last. NULL is a name that stood alone. The
 * name need not be one of the recipe's. */
gboolean cb_options_add(CbOptions *options, const char *name, const char *value, GError **error);
/* Those between a recipe's parentheses, which must be its own. */
gboolean cb_options_add_list(CbOptions *options, const char *text, GError **error);
/* Adds the recipe's "defaults". All that follows needs this first. */
gboolean cb_options_complete(CbOptions *options, GError **error);

const char *cb_options_recipe_name(const CbOptions *options);
const char *cb_options_get(const CbOptions *options, const char *name, const char *otherwise);
gboolean cb_options_is_set(const CbOptions *options, const char *name);
/* Set and not false, or inherited by one that is; and served. */
gboolean cb_options_is_enabled(const CbOptions *options, const char *name);
/* Name, value, ...; and the CbJson of the enabled ones, in order. */
const GPtrArray *cb_options_values(const CbOptions *options);
const GPtrArray *cb_options_enabled(const CbOptions *options);
/* The enabled flags, with commas between. The caller frees it. */
char *cb_options_enabled_flags(const CbOptions *options);
/* `start`, and then each enabled option's query for the level, such as "local" or "cross". The
 * caller frees it. */
char *cb_options_build_query(const CbOptions *options, const char *level, const char *start);

/* With only the recipe's own "services" and "config". */
CbChannelSpec *cb_options_initial_spec(const CbOptions *options);
/* Adds the options' services and "config", and the metadata. */
void cb_options_update_spec(const CbOptions *options, CbChannelSpec *spec);
/* Those two steps, and between them the recipe's "settings" and "hook". */
CbChannelSpec *cb_options_make_spec(const CbOptions *options, GError **error);

/* For a hook: another recipe of the same catalog, complete, with the options of this list. */
CbOptions *cb_options_expand(const CbOptions *options, const char *recipe, const char *list,
                             GError **error);

/* What a recipe's data cannot say. Each is defined in the file that serves its recipe. */
#define HOOK(name)                                                                                 \
    gboolean cb_hook_##name(const CbOptions *options, CbChannelSpec *spec, GError **error);
#include "tools/recipes/hooks.def"
#undef HOOK
