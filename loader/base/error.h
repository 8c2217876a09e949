/*
 * loader/base is what every layer above the kernel may use. It knows nothing of profiles or BPF.
 *
 *   error.h        how a function fails
 *   text.h         other people's bytes made safe to show, numbers as text, "did you mean"
 *   lines.h        the lines of a file or a buffer, gzipped or not
 *   lists.h        lists of pointers and of strings
 *   memory.h       copies of objects
 *   paths.h        the names of files
 *   keys.h         hashing and comparing, for GLib's containers
 *   procfs.h       a process's status, environment and family
 *   target.h       a recorded process's mappings, files and memory
 *   perf_events.h  perf's names for events
 *   descriptor.h   descriptors that are kept inside someone else's program
 *   installed.h    the files that are installed with the command
 *   linux_abi.h    numbers of system calls that are newer than some systems' headers
 *   optional.h     the features that this build may lack
 *
 * A function that can fail takes a GError, in the one domain below, and returns FALSE or NULL. Its
 * message says what failed, on what, and what to do next. Nothing below the command line prints it.
 */
#pragma once

#include <glib.h>

#define CB_ERROR (cb_error_quark())
GQuark cb_error_quark(void);

typedef enum {
    CB_ERROR_FAILED, /* the command exits with 1 */
    CB_ERROR_USAGE,  /* the command exits with 2 */
    CB_ERROR_NO_BPF, /* with 1, unless it can turn to the in-process collector */
} CbErrorCode;

/* Both set *error and return FALSE, so that a caller can `return cb_fail(...)`. */
gboolean cb_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean cb_fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
