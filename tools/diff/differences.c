#include "tools/diff/differences.h"

#include "loader/base/keys.h"
#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/intervals.h"
#include "tools/cali/jobs.h"

#include <string.h>

/* These differ between any two recordings. The last four are Caliper's. */
static const char *const passing[] = {
    "start",
    "pid",
    "targets",
    "duration_ns",
    "rank",
    "mpi.rank",
    CB_META_JOB,
    CB_META_RANK_START,
    CB_META_RANK_END,
    "clock_resolution_ns",
    "load",
    "runs",
    CB_META_SERVE_ID,
    CB_META_SERVE_INTERVAL,
    "launchdate",
    "starttime.sec",
    "starttime.nsec",
    "opts:output",
    NULL,
};

/* Options that any recording states if they were given, and that change what the regions hold. */
static const char *const filters[] = {"include", "exclude", NULL};

static void free_difference(gpointer data)
{
    CbDifference *difference = data;
    g_free(difference->key);
    g_free(difference->old_text);
    g_free(difference->new_text);
    g_free(difference);
}

static char *join_values(GHashTable *table, const char *key)
{
    const GPtrArray *values = g_hash_table_lookup(table, key);
    if (!values)
        return NULL;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)values, NULL, NULL);
    g_ptr_array_sort(sorted, cb_compare_texts);
    if (sorted->len > CB_MAX_DISTINCT)
        sorted->pdata[CB_MAX_DISTINCT] = "...";
    g_ptr_array_add(sorted, NULL);
    return g_strjoinv(" | ", (char **)sorted->pdata);
}

static GList *sorted_keys(GHashTable *first, GHashTable *second)
{
    GList *keys = g_hash_table_get_keys(first);
    return g_list_sort(second ? g_list_concat(keys, g_hash_table_get_keys(second)) : keys,
                       (GCompareFunc)strcmp);
}

/* Unless the sides are `alike`, a key that one lacks is most likely one that it never looked for.
 */
static void compare_tables(GPtrArray *differences, GHashTable *old_table, GHashTable *new_table,
                           gboolean is_global, gboolean alike)
{
    g_autoptr(GList) keys = sorted_keys(old_table, new_table);
    for (const GList *item = keys; item; item = item->next) {
        const char *key = item->data;
        if ((item->prev && strcmp(item->prev->data, key) == 0) ||
            (!is_global && g_strv_contains(passing, key)))
            continue;
        CbDifference *difference = g_new(CbDifference, 1);
        *difference = (CbDifference){g_strdup(key), join_values(old_table, key),
                                     join_values(new_table, key), is_global};
        if (g_strcmp0(difference->old_text, difference->new_text) != 0 &&
            (alike || g_strv_contains(filters, key) ||
             (difference->old_text && difference->new_text)))
            g_ptr_array_add(differences, difference);
        else
            free_difference(difference);
    }
}

static gboolean is_ours(const CbSideContents *side)
{
    return cb_profile_meta(side->summary, "version") != NULL;
}

GPtrArray *cb_differences_find(const CbSideContents *old_side, const CbSideContents *new_side)
{
    GPtrArray *differences = g_ptr_array_new_with_free_func(free_difference);
    const gboolean same_tool = is_ours(old_side) == is_ours(new_side);
    compare_tables(differences, old_side->meta, new_side->meta, FALSE,
                   same_tool && old_side->from_bench == new_side->from_bench);
    compare_tables(differences, old_side->globals, new_side->globals, TRUE, same_tool);
    return differences;
}

static void add_warning(GStrvBuilder *remarks, const char *name, const char *sentence)
{
    g_autofree char *text = g_strconcat(name, ": ", sentence, NULL);
    g_autofree char *safe = cb_text_for_terminal(text);
    g_strv_builder_add(remarks, safe);
}

void cb_side_warnings(const CbSideContents *side, const char *name, GStrvBuilder *remarks)
{
    g_autoptr(GList) keys = sorted_keys(side->meta, NULL);
    g_autoptr(GString) mixed = g_string_new(NULL);
    for (const GList *item = keys; item && side->n_runs > 1; item = item->next) {
        const GPtrArray *values = g_hash_table_lookup(side->meta, item->data);
        if (values->len > 1 && !g_strv_contains(passing, item->data))
            g_string_append_printf(mixed, "%s%s", mixed->len ? ", " : "", (char *)item->data);
    }
    if (mixed->len > 0) {
        g_string_prepend(mixed, "The recordings are taken for repeated runs, but differ in ");
        add_warning(remarks, name, g_string_append_c(mixed, '.')->str);
    }
    if (side->n_samples > 0) {
        g_autofree char *count = cb_format_count_of(side->n_samples, "sample", "samples");
        g_autofree char *sentence = g_strdup_printf(
            "It has %s. Functions are not compared; `cali-bpf report --functions` shows them.",
            count);
        add_warning(remarks, name, sentence);
    }
    g_auto(GStrv) doubts = cb_profile_doubts(side->summary);
    for (char **doubt = doubts; *doubt; doubt++)
        add_warning(remarks, name, *doubt);
}
