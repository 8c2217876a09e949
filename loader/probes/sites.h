/* What planning --func and --usdt share: the instructions to probe in one file, and what each does.
 */
#pragma once

#include "loader/probes/processor.h"
#include "loader/probes/request.h"
#include "loader/symbols/binary.h"
#include "loader/symbols/symbols.h"
#include "loader/tables/options.h"

/* Told the text of each region name that is known beforehand. */
typedef void (*CbDefineFunc)(uint64_t name, enum cali_abi_kind kind, const char *text, void *data);

/* Lasts for a recording, and remembers what has been found in any file. */
typedef struct {
    const CbRecordOptions *options;
    CbDefineFunc define;
    void *data;
    GPtrArray *problems; /* sentences about what was asked for and found, but is not probed */
    GStringChunk *texts;
    GHashTable *found;   /* the options that have matched something */
    GHashTable *present; /* and those whose library or provider has been seen */
} CbPlanner;

/* `of_pair` is 0 or CB_NAME_OF_PAIR. */
uint64_t cb_planner_name(CbPlanner *planner, enum cali_abi_kind kind, const char *text,
                         uint64_t of_pair);
G_GNUC_PRINTF(2, 3) void cb_planner_add_problem(CbPlanner *planner, const char *format, ...);

typedef struct {
    uint64_t offset, semaphore_offset; /* in the file */
    struct cb_site site;
    GArray *actions;      /* struct cb_action, or NULL */
    const char *function; /* whose calls a tail call to unknown code cuts short */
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
} CbAliasedSemaphore;

/* A file while it is being planned. */
typedef struct {
    CbPlanner *planner;
    const char *path;
    const CbElfFile *file;
    const CbBinary *binary;
    GHashTable *by_address; /* CbSite */
    CbAliasedSemaphore aliased;
    CbSymbols *symbols; /* NULL until cb_site_plan_symbols has read them */
} CbSitePlan;

const CbSymbols *cb_site_plan_symbols(CbSitePlan *plan);

/* Fills an array of CbInstruction with those at `address`, as many as a PLT stub has. */
void cb_decode_few(const CbElfFile *file, uint64_t address, GArray *instructions);

/* The first instruction at or after `address` that is safe to probe and sees the same stack. */
gboolean cb_probe_point(const CbElfFile *file, uint64_t address, CbInstruction *point);

/* Made if need be. */
CbSite *cb_site_at(CbSitePlan *plan, uint64_t address);
CbSite *cb_site_probe(CbSitePlan *plan, const CbInstruction *instruction, uint32_t flags);

/* --func, in functions.c: adds their sites, and gives how many functions that was. */
guint cb_plan_functions(CbSitePlan *sites);
/* --usdt, in pairs.c: adds their sites, and gives how many of the pairs the file has. */
guint cb_plan_pairs(CbSitePlan *sites);
