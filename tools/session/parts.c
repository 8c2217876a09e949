#include "tools/session/parts.h"

#include "tools/session/output/file_names.h"

#include <unistd.h>

int cb_stream_of(const CbConfigOutput *output)
{
    const char *name = output->name;
    if (!name)
        return -1;
    name += g_str_has_prefix(name, "/dev/") ? strlen("/dev/") : 0;
    return g_str_equal(name, "stdout")   ? STDOUT_FILENO
           : g_str_equal(name, "stderr") ? STDERR_FILENO
                                         : -1;
}

char *cb_in_directory_of(const CbConfigOutput *output, const char *name)
{
    return output->directory ? g_build_filename(output->directory, name, NULL) : g_strdup(name);
}

char *cb_pattern_of(const CbConfigOutput *output)
{
    if (cb_stream_of(output) >= 0 || !output->name)
        return NULL;
    g_autofree char *pattern = cb_in_directory_of(output, output->name);
    if (output->across_ranks)
        return g_steal_pointer(&pattern);
    g_auto(GStrv) parts = g_strsplit(pattern, "%mpi.rank%", -1);
    return g_strjoinv("%r", parts);
}

/* The default name has no %, but its directory may. */
static char *variable_part_of(const CbConfigOutput *output)
{
    char *pattern = cb_pattern_of(output);
    return pattern                     ? pattern
           : cb_stream_of(output) >= 0 ? g_strdup("")
                                       : cb_in_directory_of(output, "");
}

gboolean cb_name_has_attributes(const char *pattern)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    cb_name_list_attributes(pattern, names);
    return names->len > 0;
}

GPtrArray *cb_attributes_in_names(const CbConfig *config)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < config->outputs->len; i++) {
        g_autofree char *pattern = variable_part_of(config->outputs->pdata[i]);
        cb_name_list_attributes(pattern, names);
    }
    return names;
}

const CbConfigOutput *cb_config_recording(const CbConfig *config)
{
    for (guint i = 0; i < config->outputs->len; i++) {
        const CbConfigOutput *output = config->outputs->pdata[i];
        g_autofree char *pattern = variable_part_of(output);
        if (output->is_recording && cb_stream_of(output) < 0 && !cb_name_has_attributes(pattern))
            return output;
    }
    return NULL;
}

gboolean cb_config_has_reports(const CbConfig *config)
{
    return config && config->outputs->len > (cb_config_recording(config) != NULL);
}

CbOutputPart cb_part_of(const CbConfigOutput *output)
{
    g_autofree char *pattern = variable_part_of(output);
    if (!output->across_ranks || cb_name_is_per_process(pattern))
        return CB_PART_OWN;
    return cb_stream_of(output) >= 0 || output->append || cb_name_has_attributes(pattern)
               ? CB_PART_JOB_STREAMS
               : CB_PART_JOB_FILES;
}

CbOutputPart cb_job_parts(const CbConfig *config)
{
    CbOutputPart parts = CB_PART_OWN;
    for (guint i = 0; i < config->outputs->len; i++)
        parts |= cb_part_of(config->outputs->pdata[i]);
    return parts & CB_PART_JOB;
}

gboolean cb_name_is_renewed(const CbConfigOutput *output)
{
    return !output->name || (output->has_recipes_name && cb_stream_of(output) < 0);
}

gboolean cb_job_files_are_renewed(const CbConfig *config)
{
    for (guint i = 0; i < config->outputs->len; i++)
        if (cb_part_of(config->outputs->pdata[i]) == CB_PART_JOB_FILES &&
            cb_name_is_renewed(config->outputs->pdata[i]))
            return TRUE;
    return FALSE;
}
