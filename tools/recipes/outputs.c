#include "tools/recipes/outputs.h"
#include "loader/base/memory.h"

static void free_section(gpointer data)
{
    CbOutputSection *section = data;
    g_free(section->local_query);
    g_free(section->cross_query);
    g_free(section->title);
    g_free(section->channel);
    g_free(section->metrics_global);
    g_ptr_array_unref(section->partials);
    g_free(section);
}

GPtrArray *cb_sections_new(void)
{
    return g_ptr_array_new_with_free_func(free_section);
}

CbOutputSection *cb_sections_add_like(GPtrArray *sections, const CbOutputSection *like)
{
    CbOutputSection *section = cb_memdup(like, sizeof *like);
    section->local_query = g_strdup(like->local_query);
    section->cross_query = g_strdup(like->cross_query);
    section->title = g_strdup(like->title);
    section->channel = g_strdup(like->channel);
    section->metrics_global = g_strdup(like->metrics_global);
    section->partials = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(sections, section);
    return section;
}

CbOutputSection *cb_sections_add(GPtrArray *sections, CbSources sources, const char *local_query,
                                 const char *cross_query)
{
    return cb_sections_add_like(sections, &(CbOutputSection){.sources = sources,
                                                             .local_query = (char *)local_query,
                                                             .cross_query = (char *)cross_query});
}

CbConfigOutput *cb_config_output_new(GPtrArray *outputs, const CbChannelSpec *spec,
                                     CbOutputKind kind, const char *name)
{
    CbConfigOutput *output = g_new(CbConfigOutput, 1);
    *output = (CbConfigOutput){.kind = kind,
                               .index = outputs->len,
                               .spec = spec,
                               .name = name && *name ? g_strdup(name) : NULL,
                               .sections = cb_sections_new(),
                               .globals = g_array_new(FALSE, FALSE, sizeof(CbGlobal))};
    g_ptr_array_add(outputs, output);
    return output;
}

void cb_config_output_free(gpointer data)
{
    CbConfigOutput *output = data;
    g_free(output->name);
    g_free(output->directory);
    g_ptr_array_unref(output->sections);
    g_clear_pointer(&output->serial_sections, g_ptr_array_unref);
    g_array_unref(output->globals);
    g_strfreev(output->details.loops);
    g_free(output);
}

void cb_config_output_set_global(CbConfigOutput *output, const char *name, const char *text)
{
    const CbGlobal global = {g_intern_string(name), CB_TYPE_STRING, {.s = g_intern_string(text)}};
    guint at = 0;
    while (at < output->globals->len &&
           !g_str_equal(g_array_index(output->globals, CbGlobal, at).attribute, name))
        at++;
    g_array_set_size(output->globals, MAX(output->globals->len, at + 1));
    g_array_index(output->globals, CbGlobal, at) = global;
}

gboolean cb_config_output_reads_trace(const CbConfigOutput *output)
{
    return output->sections->len > 0 &&
           ((const CbOutputSection *)output->sections->pdata[0])->sources & CB_FROM_TRACE;
}
