/* C++ and Rust symbols, as people write them. */
#pragma once

#include <glib.h>

/* The caller frees it. It is the symbol itself if that is not mangled, or if this build has no
 * demangler. */
char *cb_demangle(const char *symbol, gboolean with_parameters);
