/* What any file of code says about the processes that run it. */
#pragma once

#include <glib.h>

typedef enum {
    CB_TRAIT_FORKS = 1,
    CB_TRAIT_RUNS_AFTER_VFORK = 2, /* its functions may, in the child */
    CB_TRAIT_STATIC = 4,           /* so it does not wait at the gate */
} CbTrait;

/* CbTrait bits. */
guint cb_traits_of(int fd, const char *path);
