/*
 * The dynamic linker's functions, or NULL in a static program, where the mere name dlopen would
 * draw a warning. They are the program's own. Before glibc 2.34, a namespace of dlmopen's has a
 * libdl of its own, which takes the program's thread-specific data for its own and frees it.
 */
#pragma once

#include "usdt/modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>

static inline void *find_linker_function(const char *name)
{
    /* A static program may have loaded a second C library, for iconv or NSS, which cannot serve. */
    void *function = getauxval(AT_BASE) ? cali_modules_find_beside_program(name) : NULL;
    /* This call is also why the link keeps libdl. */
    return function ? function : dlsym(RTLD_DEFAULT, name);
}

#define LINKER(function) ((__typeof__(function) *)find_linker_function(#function))
