/* A configuration string on the first line, and specs of a program's own on the others. */
#include "tools/recipes/recipes.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size) /* `data` may be NULL */
        return 0;
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) parts = g_strsplit(text, "\n", 3);
    /* load(...) and metadata(file=...) would open whatever the fuzzer spells. */
    g_autoptr(GString) letters = g_string_new(NULL);
    for (const char *at = text; *at; at++)
        if (g_ascii_isalnum(*at))
            g_string_append_c(letters, *at);
    if (g_strv_length(parts) < 3 || strstr(letters->str, "load") || strstr(letters->str, "file") ||
        strstr(text, "\\u"))
        return 0;
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    cb_catalog_add_options(cb_recipes_catalog(recipes), parts[1], NULL);
    const char *name = cb_catalog_add_recipe(cb_recipes_catalog(recipes), parts[2], NULL);
    if (name)
        g_free(cb_catalog_document(cb_recipes_catalog(recipes), name));
    g_autoptr(CbConfig) config = cb_config_new();
    g_autoptr(GError) error = NULL;
    if (!cb_recipes_add(recipes, parts[0], config, &error))
        return 0;
    /* What a program has accepted, its writer must too. */
    g_autofree char *packed = cb_config_pack(config);
    g_autoptr(CbConfig) again = cb_config_unpack(packed);
    if (!again || again->outputs->len != config->outputs->len)
        abort();
    return 0;
}
