/*
 * Programs that translate another's code. They read our breakpoints with it, and the translation
 * then raises a SIGTRAP that the kernel does not know as a probe's, which kills the program.
 */
#pragma once

#include "loader/base/target.h"

typedef struct {
    const char *name, *glob; /* the glob is for the base name of a file that it maps */
    gboolean maps_as_data;   /* the code that it runs, so the kernel sends no news of that */
} CbEmulator;

/* Both give NULL if there is none. */
const CbEmulator *cb_emulator_of_file(const char *path);
const CbEmulator *cb_emulator_of(const CbTarget *target);
