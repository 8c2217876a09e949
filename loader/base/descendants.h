/* The processes below this one. `run` is a subreaper, so none of its command's leaves that tree. */
#pragma once

#include "loader/base/procfs.h"

/* CbProcessStatus of those that run, parents first. It reads all of /proc. */
GArray *cb_list_descendants(void);

gboolean cb_is_descendant(pid_t pid);
