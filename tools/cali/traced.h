/* What a trace of cali-bpf adds to a profile: the exact profile at its end, or else its events. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"

/* The text of the profile that the trace of this number holds, or NULL. The caller frees it. */
GString *cb_traced_profile_text(const CbStore *store, uint64_t number);

/* The profile in that text. */
CbProfile *cb_traced_profile_read(const GString *text, GError **error);

/* Adds the rows of `events`, whose paths are already those of `profile`, and its summary. */
void cb_traced_adopt(CbProfile *profile, const CbProfile *events);
