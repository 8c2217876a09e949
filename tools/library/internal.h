/* What the files of libcali-bpf share. */
#pragma once

#include "loader/model/profile.h"

#include <cali-bpf/libcali-bpf.h>
#include <errno.h>

struct cali_bpf_profile {
    CbProfile *profile;
    GStrv remarks;
};

/* Takes the profile. */
cali_bpf_profile *cb_library_profile(CbProfile *profile);

/* Keeps the message for cali_bpf_error, and returns -number. */
int cb_library_fail(int number, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Why no file can be made at `path`, as an errno value; EIO if the system sees no reason. */
int cb_library_why_unwritable(const char *path);
