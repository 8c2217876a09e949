/*
 * The files that recorded processes run, and the probes placed in them.
 *
 * cali:drain is placed for everyone who maps a file, so that a forked child or a new process needs
 * nothing from us to be recorded. Only a process whose cali:select is placed ever gets that far.
 */
#pragma once

#include "loader/attach/kernel.h"
#include "loader/attach/selections.h"
#include "loader/symbols/binary.h"

typedef struct CbModules CbModules;

typedef struct {
    CbBinary *binary;               /* NULL if the file is not ELF */
    char *problem;                  /* why an annotated file is not probed; a whole sentence */
    uint64_t probed_ktime_ns;       /* when cali:drain was in place; 0 if it is not */
    int file, drain, direct, watch; /* private */
    gboolean leased;
    char *path; /* as it was first seen */
    int64_t modified_s;
    uint64_t inode;
} CbModule;

CbModules *cb_modules_new(CbKernel *kernel, const CbRecordOptions *options);
void cb_modules_free(CbModules *modules);

/* The module of a mapping, with cali:drain placed if it is annotated; NULL if the file cannot be
 * opened. It lasts until the next call of any of these functions. */
CbModule *cb_modules_find(CbModules *modules, pid_t tid, const CbMapping *code);

/* If its marks would crash it once they are recorded, a sentence to say why; the caller frees it.
 */
char *cb_modules_forbid_selecting(CbModules *modules, const CbTarget *target);

/* Has the process send its marks, and those of the children that it forks from now on. */
void cb_modules_select(CbModules *modules, CbModule *module, const CbTarget *target,
                       const CbMapping *code);

/* Places cali:mute in one process; -1 if that failed. */
int cb_modules_place_mute(CbModules *modules, const CbModule *module, const CbTarget *target);

CbSelections *cb_modules_selections(CbModules *modules);

/* Readable when a probed file has been written to; its probes must then go before it next runs. */
int cb_modules_changes_fd(const CbModules *modules);
/* Also those that someone waits to write to. Gives how many files that has ever happened to. */
guint cb_modules_drop_changed(CbModules *modules);

/* Now and then, lets go of the files that were deleted or replaced and that nobody runs any more,
 * which a long recording would otherwise keep on disk. TRUE if there were any. */
gboolean cb_modules_sweep(CbModules *modules);

const char *cb_modules_build_id(const CbModules *modules, uint64_t inode);          /* or NULL */
const CbModule *cb_modules_with_build_id(const CbModules *modules, const char *id); /* or NULL */
gboolean cb_modules_is_known(const CbModules *modules, uint64_t inode);
