#include "tools/cli/export_spot.h"

#include "loader/base/error.h"
#include "loader/base/lists.h"
#include "tools/analysis/reduce.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"
#include "tools/query/parser.h"
#include "tools/recipes/globals.h"
#include "tools/recipes/monitors.h"
#include "tools/recipes/rank_files.h"
#include "tools/recipes/recipes.h"
#include "tools/recipes/reduced.h"

#include <inttypes.h>

typedef struct {
    CbFlush *flush; /* of the file with the lowest rank */
    int64_t lowest;
    GTree *paths; /* by rank */
    guint n_files;
    CbReduction reduction;
    gboolean has_mpi_calls;
} Inputs;

static void inputs_clear(Inputs *inputs)
{
    cb_flush_free(inputs->flush);
    cb_profile_free(cb_reduction_finish(&inputs->reduction));
    g_tree_unref(inputs->paths);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inputs, inputs_clear)

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    return (GPOINTER_TO_SIZE(left) > GPOINTER_TO_SIZE(right)) -
           (GPOINTER_TO_SIZE(left) < GPOINTER_TO_SIZE(right));
}

/* Gives how many ranks the file has, or 0 if it cannot be one of several files of a job. */
static uint64_t claim_ranks(Inputs *inputs, const CbProfile *profile, const char *path,
                            int64_t *lowest, GError **error)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    uint64_t n_ranks = 0;
    for (guint i = 0; i < processes->len; i++) {
        const CbProcess *process = processes->pdata[i];
        const char *holder = g_tree_lookup(inputs->paths, GSIZE_TO_POINTER(process->rank));
        if (!process->has_rank || holder == path)
            continue;
        if (holder)
            return cb_fail(error,
                           "%s and %s both have rank %" PRId64
                           "; a spot file is of one job, so convert each by itself",
                           holder, path, process->rank);
        g_tree_insert(inputs->paths, GSIZE_TO_POINTER(process->rank), (gpointer)path);
        *lowest = MIN(*lowest, process->rank);
        n_ranks++;
    }
    if (n_ranks == 0 || cb_profile_is_reduced(profile))
        return cb_fail(error, "%s is a whole run, and a spot file is of one; convert it by itself",
                       path);
    return n_ranks;
}

static gboolean read_input(const char *path, const CbProgress *progress, gboolean *truncated,
                           void *data, GError **error)
{
    Inputs *inputs = data;
    g_autoptr(CbProfile) profile = cb_profile_read_watched(path, progress, error);
    if (!profile)
        return FALSE;
    *truncated = cb_profile_health(profile)->truncated;
    const GPtrArray *paths = cb_profile_contents(profile)->paths;
    for (guint i = 0; i < paths->len; i++)
        inputs->has_mpi_calls |= cb_path_is_mpi(paths->pdata[i]);
    if (inputs->n_files == 1) {
        inputs->flush = cb_flush_new(g_steal_pointer(&profile));
        return TRUE;
    }
    int64_t lowest = INT64_MAX;
    const uint64_t n_ranks = claim_ranks(inputs, profile, path, &lowest, error);
    if (n_ranks == 0)
        return FALSE;
    if (!inputs->flush || lowest < inputs->lowest) {
        cb_flush_free(inputs->flush);
        inputs->flush = cb_flush_new(cb_profile_copy(profile));
        inputs->lowest = lowest;
    }
    cb_profile_unset_meta(profile, "rank");
    cb_profile_set_number(profile, CB_META_REDUCED, n_ranks);
    cb_reduction_add(&inputs->reduction, g_steal_pointer(&profile));
    return TRUE;
}

static gboolean list_path(gpointer rank G_GNUC_UNUSED, gpointer path, gpointer paths)
{
    if (!g_ptr_array_find(paths, path, NULL))
        g_ptr_array_add(paths, path);
    return FALSE;
}

static CbConfig *make_config(const CbExport *job, gboolean has_mpi_calls, GError **error)
{
    g_autoptr(CbRecipes) recipes = cb_recipes_new();
    if (has_mpi_calls)
        cb_recipes_set_default(recipes, NULL, "profile.mpi", "true");
    g_autofree char *text = g_strdup_printf("spot(%s)", job->options ? job->options : "");
    g_autoptr(CbConfig) config = cb_config_new();
    if (!cb_recipes_add(recipes, text, config, error)) {
        g_prefix_error(error, "--options: ");
        return NULL;
    }
    const CbConfigOutput *output = config->outputs->len == 1 ? config->outputs->pdata[0] : NULL;
    if (!output || output->name || output->directory) {
        cb_fail_usage(error,
                      "--options takes spot's options but for its output; name the file with -o");
        return NULL;
    }
    g_auto(GStrv) warnings = cb_config_warnings(config);
    cb_append_strv(job->warnings, warnings);
    return g_steal_pointer(&config);
}

static void tell_what_is_left_out(const CbExport *job, const CbConfigOutput *output,
                                  CbProfile *profile)
{
    const CbOutputSection *regions = output->sections->pdata[0];
    g_autoptr(CbQuery) cross = cb_query_parse(regions->cross_query, "spot", NULL, NULL);
    g_autoptr(GString) dropped = g_string_new(NULL);
    cb_reduced_prune(profile, cross, dropped);
    cb_warnings_add(job->warnings,
                    "The recording has most ranks only as a sum, so the time outside all regions "
                    "is left out%s%s%s. The recipe spot has all for any number of ranks.",
                    dropped->len ? ", and so are these columns: " : "", dropped->str,
                    output->sections->len > 1 ? "; the time series are of the whole ranks" : "");
}

gboolean cb_export_spot(const CbExport *job, FILE *out, GError **error)
{
    g_auto(Inputs) inputs = {.paths = g_tree_new(compare_ranks),
                             .n_files = g_strv_length(job->paths)};
    if (!job->read_each(job->paths, job->show_progress, read_input, &inputs, error))
        return FALSE;
    g_autoptr(CbConfig) config = make_config(job, inputs.has_mpi_calls, error);
    if (!config)
        return FALSE;
    const CbConfigOutput *output = config->outputs->pdata[0];
    CbFlush *flush = inputs.flush;
    flush->sum = cb_reduction_finish(&inputs.reduction);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    g_tree_foreach(inputs.paths, list_path, others);
    if (others->len)
        g_ptr_array_remove_index(others, 0);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!cb_flush_add_files(flush, output, others, error) ||
        !cb_output_print(output, flush, text, error))
        return FALSE;
    fwrite(text->str, 1, text->len, out);

    const CbProfile *whole = flush->sum ? flush->sum : flush->profile;
    g_auto(GStrv) warnings = cb_recipe_warnings(whole, output->spec);
    cb_append_strv(job->warnings, warnings);
    const char *shortfall = cb_monitors_shortfall(flush->profile, output->spec);
    if (shortfall)
        g_ptr_array_add(job->warnings, g_strdup(shortfall));
    const uint64_t n_ranks = flush->sum ? (uint64_t)g_tree_nnodes(inputs.paths)
                                        : MAX(cb_profile_number(whole, CB_META_REDUCED),
                                              cb_profile_meta(whole, "rank") != NULL);
    if (n_ranks && n_ranks < cb_profile_number(whole, "world_size"))
        cb_warnings_add(job->warnings, "These are %" PRIu64 " of the job's %" PRIu64 " ranks.",
                        n_ranks, cb_profile_number(whole, "world_size"));
    if (cb_profile_is_reduced(flush->profile))
        tell_what_is_left_out(job, output, flush->profile);
    return TRUE;
}
