/* The names of files. */
#pragma once

/* `path` from the root, with no "." or ".." in it. A relative one starts at `folder`, which is
 * absolute, or with NULL at the working folder. Links are not followed, and nothing need exist. The
 * caller frees it. */
char *cb_absolute_path(const char *path, const char *folder);
