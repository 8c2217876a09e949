/*
 * Processes that map a probed file but must not get its probes: those that are not recorded, which
 * would be slowed, and emulators. An emulator reads our breakpoints with the code, and its
 * translation then raises a SIGTRAP that the kernel does not know as a probe's, which kills it.
 */
#pragma once

#include "loader/attach/scope.h"
#include "loader/base/target.h"

typedef struct {
    const char *name, *glob; /* the glob is for the base name of a file that it maps */
    gboolean maps_as_data;   /* the code that it runs, so the kernel reports no mapping */
} CbEmulator;

/* Both give NULL if there is none. */
const CbEmulator *cb_emulator_of_file(const char *path);
const CbEmulator *cb_emulator_of(const CbTarget *target);

/* Caches which files they map. A scan of /proc lasts for a second, during which the caller passes
 * on each new mapping of code, or else sets `until_us` to 0. */
typedef struct {
    const CbScope *scope;
    gboolean all;
    GHashTable *inodes; /* the owner frees it */
    gint64 until_us;
} CbBystanders;

/* With `all` even we are recorded, or the C library could never be probed system-wide. */
gboolean cb_is_bystander(const CbBystanders *bystanders, pid_t pid);
/* The inode is as mappings show it. */
gboolean cb_bystanders_map(CbBystanders *bystanders, uint64_t inode);
void cb_bystanders_note(CbBystanders *bystanders, pid_t pid, const CbMapping *code);
