/* The inside of a profile, for the files that implement profile.h and samples.h. */
#pragma once

#include "loader/model/profile.h"

struct CbProfile {
    CbContents contents;
    GHashTable *strings; /* interned, so that names compare as pointers */
    GHashTable *paths;
    GHashTable *rows;
    GHashTable *notes;
    GHashTable *meta;
    GHashTable *groups; /* owns them */
    GHashTable *globals;
    GHashTable *frames;
    GHashTable *samples;
    gboolean has_summary, closed;
};

/* NULL for NULL. */
char *cb_profile_intern(CbProfile *profile, const char *text);

void cb_samples_init(CbProfile *profile);
void cb_samples_clear(CbProfile *profile);
