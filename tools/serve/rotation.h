/* A folder of recordings, each of the time since the one before, of which the newest are kept. */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

typedef struct CbRotation CbRotation;

/* Fails at once if no file could be written there. The files will belong to `owner` and `group`;
 * -1 leaves either alone. */
CbRotation *cb_rotation_open(const char *folder, guint keep, uid_t owner, gid_t group,
                             GError **error);
void cb_rotation_free(CbRotation *rotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRotation, cb_rotation_free)

/* With each new look at the recording. If it cannot write, the next file takes in this time too. */
gboolean cb_rotation_write(CbRotation *rotation, const CbProfile *look, GError **error);
