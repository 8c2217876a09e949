#include "loader/model/append.h"
#include "tools/recipes/contexts.h"
#include "tools/recipes/snapshots.h"

CbProfile *cb_profile_filter(const CbProfile *profile, const CbChannelSpec *spec)
{
    g_autoptr(CbRegionFilter) filter = spec ? cb_region_filter_new(spec, NULL) : NULL;
    const GPtrArray *paths = cb_profile_contents(profile)->paths;
    g_autofree gboolean *left_out = g_new0(gboolean, paths->len);
    g_autofree gboolean *in_branch = g_new0(gboolean, paths->len);
    gboolean any = FALSE;
    for (guint i = 0; filter && i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        const gboolean passes =
            cb_region_passes(profile, filter, path) &&
            (!cb_path_is_mpi(path) || cb_region_filter_shows_mpi(filter, path->name));
        in_branch[i] = (path->parent ? in_branch[path->parent->index]
                                     : !cb_region_filter_has_branches(filter)) ||
                       (passes && cb_region_filter_opens_branch(filter, path->name));
        any |= left_out[i] = !(passes && in_branch[i]) && path->kind != CB_KIND_OVERFLOW;
    }
    CbProfile *filtered = any ? cb_profile_new() : NULL;
    if (filtered)
        cb_profile_append_without(filtered, profile, left_out);
    return filtered;
}
