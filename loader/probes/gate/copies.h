/*
 * Keeps a program alive that copies its own code, as some do to have it in huge pages. The copy has
 * our breakpoints, but the kernel knows a probe by its file, and so answers them with SIGTRAP.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* If one of the files from `first` on may make such a copy and SIGTRAP would kill, handles that by
 * putting the file's instruction back. `mended` is then called in the handler, the first time. */
__attribute__((visibility("hidden"))) void guard_copies(const struct link_map *first,
                                                        bool (*mended)(void));
