/* --nest-threads: where a thread's paths go, when they go below the path that it worked for. */
#pragma once

#include "loader/model/profile.h"

typedef struct CbNesting CbNesting;

/* The results are paths of `into`. Both profiles must outlive it. */
CbNesting *cb_nesting_new(const CbProfile *profile, CbProfile *into);
void cb_nesting_free(CbNesting *nesting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbNesting, cb_nesting_free)

/* `path` below `origin`. Either may be NULL. */
const CbPath *cb_nesting_graft(CbNesting *nesting, const CbPath *origin, const CbPath *path);

/* The same for a row or a sample of this thread, and all that below the region during which the
 * thread was created. For a team's worker, that is the region of the thread that started the team.
 */
const CbPath *cb_nesting_place(CbNesting *nesting, const CbThread *thread, const CbPath *origin,
                               const CbPath *path);
