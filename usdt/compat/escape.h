/* The program's text, made safe for a terminal without GLib. */
#pragma once

#include <stddef.h>

#define ESCAPED_SIZE(length) (4 * (length) + 4)

/* Controls, and bytes that are not UTF-8, become \xNN. What does not fit becomes "...". Gives
 * `out`, which has at least ESCAPED_SIZE(0) bytes. */
__attribute__((visibility("hidden"))) const char *cali_usdt_escape(const char *text, char *out,
                                                                   size_t size);
