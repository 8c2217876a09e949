/* The files that sampled code comes from. Their symbols are read by a thread of our own, since that
 * can take seconds, during which new programs must still be attended to. */
#pragma once

#include "loader/base/target.h"
#include "loader/symbols/cfi.h"
#include "loader/symbols/debug_info.h"

typedef struct CbImages CbImages;

typedef struct {
    CbFileOrigin origin; /* the path is also its name in a profile */
    int fd;              /* -1 for the kernel, and for code whose file cannot be opened */
    guint users;         /* whoever keeps it, or one of its addresses, counts here */

    /* Private. */
    struct timespec modified;
    gint64 found_us;
    GHashTable *addresses;
    CbElfFile *file;
    CbCfi *cfi;
    CbDebugInfo *debug_info;
} CbImage;

/* An instruction of an image, interned. */
typedef struct {
    CbImage *image;
    uint64_t address; /* as linked; 0 if unknown */
    uint64_t start;   /* of its function, if the call frame information says */
    GArray *lines;    /* CbSourceLine; NULL until that thread has symbolized it */
} CbCodeAddress;

#define CB_UNKNOWN_CODE "[unknown]"
#define CB_VDSO "[vdso]"

CbImages *cb_images_new(GError **error);
void cb_images_free(CbImages *images);

/* Never NULL. Call it soon after the file was mapped: it is kept open from then on. */
CbImage *cb_images_find(CbImages *images, pid_t tid, const CbMapping *code);
/* Closes most of those that have no users. */
void cb_images_evict(CbImages *images);

/* `image` may be NULL, for code of which nothing is known. */
CbCodeAddress *cb_images_address(CbImages *images, CbImage *image, uint64_t offset);
CbCodeAddress *cb_images_kernel_address(CbImages *images, uint64_t address);
gboolean cb_images_is_kernel(const CbImages *images, const CbImage *image);

static inline const GArray *cb_code_address_lines(const CbCodeAddress *pc)
{
    return __atomic_load_n(&pc->lines, __ATOMIC_ACQUIRE);
}
