/* The inside of a profile, for the files that implement profile.h and samples.h. */
#pragma once

#include "tools/profile/profile.h"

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
/* `copies` leads from the threads and paths of `from` to those of `into`. */
void cb_samples_append(CbProfile *into, const CbProfile *from, GHashTable *copies);

static inline guint cb_hash_pair(const void *first, const void *second)
{
    uint64_t mixed = (uintptr_t)first * UINT64_C(0x9e3779b97f4a7c15) + (uintptr_t)second;
    return (guint)(mixed * UINT64_C(0xff51afd7ed558ccd) >> 32);
}
