/*
 * libcali-bpf: the C API of <cali-bpf/libcali-bpf.h>, over the code that the command uses.
 *
 * recording.c parses the words of `cali-bpf attach` with the command's own parser, so that the two
 * never differ, and runs the loader's recorder on a thread of its own. Only that thread touches the
 * recorder; a caller who wants a profile asks it for one through a relay, and waits.
 *
 * profile.c wraps a CbProfile, from a recording or from a file. table.c turns one into the rows of
 * `cali-bpf report`, whose cells are fetched by their columns' names. So a new metric needs no new
 * function, and no struct that a caller could have compiled in.
 *
 * Nothing prints, exits or handles a signal. A GError from below becomes a negative errno, and its
 * message is kept per thread for cali_bpf_error.
 */
#pragma once

#include "loader/model/profile.h"

#include <cali-bpf/libcali-bpf.h>
#include <errno.h>

struct cali_bpf_profile {
    CbProfile *profile;
    GStrv warnings;
};

/* Takes the profile. */
cali_bpf_profile *cb_library_profile(CbProfile *profile);

/* Keeps the message for cali_bpf_error, and returns -number. */
int cb_library_fail(int number, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Why no file can be made at `path`, as an errno value; EIO if the system sees no reason. */
int cb_library_why_unwritable(const char *path);
