#include "tools/recipes/rank_files.h"

#include "loader/base/error.h"
#include "tools/cali/decode.h"

static gboolean add_partial(CbOutputSection *section, GBytes *partial, const char *path,
                            GError **error)
{
    if (partial)
        g_ptr_array_add(section->partials, partial);
    return partial || cb_fail(error, "cannot run the recipe's query on %s", path);
}

static gboolean add_files(CbOutputSection *section, const CbConfigOutput *output,
                          const GPtrArray *paths, GError **error)
{
    g_autoptr(GPtrArray) alone = cb_sections_new();
    cb_sections_add_like(alone, section);
    size_t merged_bytes = 0, new_bytes = 0;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(CbFlush) rank = cb_flush_new(cb_profile_read(paths->pdata[i], error));
        if (!rank)
            return FALSE;
        rank->trace = g_strdup(paths->pdata[i]);
        GBytes *partial = cb_section_partial(alone->pdata[0], output, rank);
        if (!add_partial(section, partial, rank->trace, error))
            return FALSE;
        /* So memory stays within a few times the result's, and the time within the input's. */
        if ((new_bytes += g_bytes_get_size(partial)) < 4 * merged_bytes)
            continue;
        partial = cb_section_partial(section, NULL, NULL);
        g_ptr_array_set_size(section->partials, 0);
        if (!add_partial(section, partial, rank->trace, error))
            return FALSE;
        merged_bytes = g_bytes_get_size(partial);
        new_bytes = 0;
    }
    return TRUE;
}

gboolean cb_flush_add_files(CbFlush *flush, const CbConfigOutput *output, const GPtrArray *paths,
                            GError **error)
{
    const GPtrArray *sections = cb_flush_sections(flush, output);
    for (guint i = 0; i < sections->len; i++) {
        if (!add_files(sections->pdata[i], output, paths, error))
            return FALSE;
        cb_flush_follow(flush, output, i);
    }
    return TRUE;
}
