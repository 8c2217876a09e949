/* Which processes a recording is of. The kernel programs keep that up to date across forks. */
#pragma once

#include "loader/attach/kernel.h"

typedef struct CbScope CbScope;

/* Checks the pids or the cgroup, before anything is loaded. */
CbScope *cb_scope_new(const CbRecordOptions *options, GError **error);
void cb_scope_free(CbScope *scope);

/* Tells the kernel programs. Children that a target already has are in scope too. */
void cb_scope_start(CbScope *scope, CbKernel *kernel);

gboolean cb_scope_contains(const CbScope *scope, pid_t pid);
GArray *cb_scope_members(const CbScope *scope); /* pid_t */

/* Adds the inode of each file that any process maps, if `counts` is NULL or says so. */
void cb_add_mapped_inodes(GHashTable *inodes, gboolean (*counts)(const CbTarget *, const void *),
                          const void *data);

/* The processes that were named; none for a cgroup or the whole machine. */
const GArray *cb_scope_roots(const CbScope *scope);
gboolean cb_scope_roots_ended(const CbScope *scope);
