/* The instructions of one file that are to be probed, and what each probe does. */
#pragma once

#include "loader/probes/image.h"
#include "loader/probes/processor.h"

typedef struct {
    uint64_t offset, semaphore_offset; /* in the file */
    struct cb_site site;
    GArray *actions;      /* struct cb_action, or NULL */
    const char *function; /* whose calls an escape may cut short */
    gboolean begins;
    gboolean probed; /* if not, it only tells that a probe follows with the same stack */
} CbSite;

/*
 * The kernel finds a semaphore by its offset, in the first writable mapping that has it. If its
 * page is mapped twice, that is the wrong one until the process has relocated the file and made the
 * first read-only. A probe placed sooner is never recorded, and the kernel then fails to remove it.
 */
typedef struct {
    uint64_t offset;       /* in the file; 0 if no semaphore is such */
    uint64_t probe_offset; /* the same, of a probe that names it */
    uint64_t distance;     /* from that to it, in memory */
} CbTwinSemaphore;

typedef struct {
    CbImage *image;
    GHashTable *by_address; /* CbSite */
    CbTwinSemaphore twin;
} CbSitePlan;

void cb_site_free(CbSite *site);

/* The first instruction at or after `address` that is safe to probe and sees the same stack. */
gboolean cb_probe_point(const CbImage *image, uint64_t address, CbInstruction *point);

/* Made if need be. */
CbSite *cb_site_at(CbSitePlan *plan, uint64_t address);
CbSite *cb_site_probe(CbSitePlan *plan, const CbInstruction *instruction, uint32_t flags);
