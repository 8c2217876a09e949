/* The recipes and the options that can be named: the built-in ones, and a program's own. Each is a
 * JSON object in Caliper's schema, which cali-bpf-config(5) describes. */
#pragma once

#include "tools/recipes/json.h"

/* The files of data/, each with its NUL, and then an empty one. */
extern const char cb_built_in_specs[];

typedef struct CbCatalog CbCatalog;

/* It begins with the built-in ones. Where one is only read, NULL stands for a new one. */
CbCatalog *cb_catalog_new(void);
void cb_catalog_free(CbCatalog *catalog);

/* Gives its name, or NULL. */
const char *cb_catalog_add_recipe(CbCatalog *catalog, const char *json, GError **error);
/* One, or a list. */
gboolean cb_catalog_add_options(CbCatalog *catalog, const char *json, GError **error);
/* A file of one recipe, of a list of them, or of {"options": [...], "configs": [...]}. */
gboolean cb_catalog_load(CbCatalog *catalog, const char *path, GError **error);
/* Adds all of another's own. That one must outlive it. */
void cb_catalog_borrow(CbCatalog *catalog, const CbCatalog *other);

/* By its name or an alias; NULL if there is none. */
const CbJson *cb_catalog_recipe(const CbCatalog *catalog, const char *name);
/* One that the recipe takes, or with none that any does; NULL if there is no such option. */
const CbJson *cb_catalog_option(const CbCatalog *catalog, const CbJson *recipe, const char *name);

/* Sorted, and borrowed from the catalog. The recipes' have their aliases, and no hidden ones. */
GPtrArray *cb_catalog_recipe_names(const CbCatalog *catalog);
GPtrArray *cb_catalog_option_names(const CbCatalog *catalog, const CbJson *recipe);

/* The option, and then those that it inherits, each once. */
GPtrArray *cb_catalog_with_inherited(const CbCatalog *catalog, const CbJson *recipe,
                                     const CbJson *option);
/* Whether it is marked as "unserved", or needs a service or inherits an option that is. */
gboolean cb_catalog_is_unserved(const CbCatalog *catalog, const CbJson *recipe,
                                const CbJson *option);

/* The recipe with a line for each option, in Caliper's layout. The caller frees it. */
char *cb_catalog_document(const CbCatalog *catalog, const char *name);
