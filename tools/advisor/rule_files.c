#include "tools/advisor/rules.h"

#include "loader/base/error.h"
#include "loader/base/installed.h"
#include "loader/base/keys.h"
#include "loader/base/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define MAX_RULE_KIB 1024
#define EXTENSION ".lua"

static char *shipped(const CbAdviceOptions *options, const char *name)
{
    if (options->data_directory)
        return g_build_filename(options->data_directory, name, NULL);
    g_autofree char *relative = g_build_filename(BIN_TO_ADVICE, name, NULL);
    return cb_beside_command(relative);
}

char *cb_rule_id(const char *path)
{
    char *id = g_path_get_basename(path);
    if (g_str_has_suffix(id, EXTENSION))
        id[strlen(id) - strlen(EXTENSION)] = '\0';
    return id;
}

static void add_file(GPtrArray *paths, const char *path)
{
    g_autofree char *id = cb_rule_id(path);
    for (guint i = paths->len; i-- > 0;) {
        g_autofree char *other = cb_rule_id(paths->pdata[i]);
        if (g_str_equal(id, other))
            g_ptr_array_remove_index(paths, i);
    }
    g_ptr_array_add(paths, g_strdup(path));
}

static gboolean add_rules(GPtrArray *paths, const char *place, GError **error)
{
    if (access(place, R_OK) != 0)
        return cb_fail(error, "cannot read the rules in %s: %s", place, g_strerror(errno));
    if (!g_file_test(place, G_FILE_TEST_IS_DIR)) {
        add_file(paths, place);
        return TRUE;
    }
    g_autoptr(GDir) directory = g_dir_open(place, 0, error);
    if (!directory)
        return FALSE;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory))
        if (name[0] != '.' && g_str_has_suffix(name, EXTENSION))
            g_ptr_array_add(found, g_build_filename(place, name, NULL));
    if (found->len == 0)
        return cb_fail(error, "there is no rule in %s; a rule's name ends in " EXTENSION, place);
    g_ptr_array_sort(found, cb_compare_texts);
    for (guint i = 0; i < found->len; i++)
        add_file(paths, found->pdata[i]);
    return TRUE;
}

GPtrArray *cb_find_rules(const CbAdviceOptions *options, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *defaults = shipped(options, "rules");
    if (!options->no_default_rules && !add_rules(paths, defaults, error))
        return NULL;
    for (const char *const *place = options->rules; place && *place; place++)
        if (!add_rules(paths, *place, error))
            return NULL;
    return g_steal_pointer(&paths);
}

char *cb_rule_read(const char *path, GError **error)
{
    g_autofree char *text = cb_lines_read_text(path, "rule", (size_t)MAX_RULE_KIB << 10, error);
    if (!text || strlen(text) <= (size_t)MAX_RULE_KIB << 10)
        return g_steal_pointer(&text);
    cb_fail(error, "it is longer than %d KiB", MAX_RULE_KIB);
    return NULL;
}

char *cb_library_read(const CbAdviceOptions *options, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *directory = shipped(options, "library");
    if (!add_rules(paths, directory, error))
        return NULL;
    g_autoptr(GString) source = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *part = cb_rule_read(paths->pdata[i], error);
        if (!part)
            return NULL;
        g_string_append_printf(source, "do %s end\n", part);
    }
    return g_strdup(source->str);
}
