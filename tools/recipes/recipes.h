/*
 * A recipe is data, as in Caliper: services to enable, settings for them, and CalQL.
 *
 *   "spot(profile.mpi)" --catalog.h, options.h--> CbChannelSpec --services.def--> CbConfig
 *   CALI_SERVICES_ENABLE=..., caliper.config --settings.h--^
 *
 *   catalog.h    the recipes and options, as JSON: data/, and a program's own. json.h reads it.
 *   this file    a ConfigManager's reading of a configuration string. terms.h is its syntax.
 *   options.h    one recipe with its options' values, which make a spec.
 *   spec.h       a channel as Caliper sees it: a name, CALI_ settings and metadata, all text.
 *   services.h   the table of services and their settings.
 *   config.h     what to measure and to write for any number of specs. Each service has a function
 *                that adds to it.
 *
 * A new option or recipe is an entry in data/, and a new service a row of services.def.
 */
#pragma once

#include "tools/recipes/config.h"
#include "tools/recipes/options.h"

/* What a ConfigManager knows: its catalog and its default parameters. */
typedef struct CbRecipes CbRecipes;

CbRecipes *cb_recipes_new(void);
/* `recipes` must outlive the copy. */
CbRecipes *cb_recipes_copy(const CbRecipes *recipes);
void cb_recipes_free(CbRecipes *recipes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRecipes, cb_recipes_free)

CbCatalog *cb_recipes_catalog(const CbRecipes *recipes);

/* For one recipe, or with NULL for all. As in Caliper, the first value that is set counts. */
void cb_recipes_set_default(CbRecipes *recipes, const char *recipe, const char *option,
                            const char *value);

/*
 * The CbOptions of each recipe in a list such as "runtime-report(output=stdout),event-trace".
 * Options that stand in the list itself become defaults, and what it loads stays in the catalog.
 * `extras` gets the key and the value of all else, and owns them; with NULL, that is an error.
 */
GPtrArray *cb_recipes_parse(CbRecipes *recipes, const char *text, GPtrArray *extras,
                            GError **error);

/* Takes back the defaults that the last list has set. */
void cb_recipes_undo(CbRecipes *recipes);

/* A configuration has one trace. Each further one is added to `more` as a configuration of its own,
 * or with NULL is an error. */
gboolean cb_recipes_add_one(const CbOptions *options, CbConfig *config, GPtrArray *more,
                            GError **error);
/* Both parse the list, and add each recipe's spec. */
gboolean cb_recipes_add_each(CbRecipes *recipes, const char *text, CbConfig *config,
                             GPtrArray *more, GError **error);
gboolean cb_recipes_add(CbRecipes *recipes, const char *text, CbConfig *config, GError **error);

/* "did you mean...", or where the recipes are listed. The caller frees it. */
char *cb_recipes_suggest(const CbCatalog *catalog, const char *name);
