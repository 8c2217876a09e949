/* The next version of a file. It has no name until it is whole, where the file system allows. */
#pragma once

#include "loader/base/descriptor.h"

#include <glib.h>
#include <sys/types.h>

typedef struct {
    int directory, fd; /* its own, or -1 */
    CbDescriptorId directory_id, id;
    char *name; /* a temporary one, or NULL */
} CbDraft;

#define CB_DRAFT_INIT                                                                              \
    {                                                                                              \
        .directory = -1, .fd = -1                                                                  \
    }

void cb_draft_clear(CbDraft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbDraft, cb_draft_clear)

/* All of these give FALSE with errno set. */

/* Takes the descriptor of the directory that it will be in. */
gboolean cb_draft_enter(CbDraft *draft, int directory);
gboolean cb_draft_create(CbDraft *draft);
/* With no directory. */
gboolean cb_draft_create_in_memory(CbDraft *draft);
/* In place of cb_draft_create: the same file as `from`, or else a copy of it. */
gboolean cb_draft_take(CbDraft *draft, CbDraft *from);
/* Gives it a temporary name, unless it has one. */
gboolean cb_draft_link(CbDraft *draft);

/* Keeps other drafts from `name`, on any host, until this one is renamed or cleared. After a second
 * it goes on without the lock, whose holder may have been killed. */
void cb_draft_lock(CbDraft *draft, const char *name);
gboolean cb_draft_rename(CbDraft *draft, const char *name);

/* ---- Where a path leads, for a process that may be root among other users' files ---- */

typedef struct {
    uid_t owner; /* trusted, and with `group` given the directories that are made; or -1 */
    gid_t group;
    gboolean create;      /* make the directories that are missing */
    gboolean follow_last; /* the file's own name may be a link */
} CbResolveOptions;

/*
 * Returns an O_PATH descriptor of the directory that holds the file, and the file's name there; the
 * caller owns both. The file need not exist. Only symbolic links that belong to root, to this
 * process's user or to the owner are followed. -1 on failure.
 */
int cb_resolve_output(const char *path, const CbResolveOptions *options, char **name,
                      GError **error);

/* Fails with the cause that an errno gives, and its cure. */
gboolean cb_fail_to_write(const char *path, int code, GError **error);
