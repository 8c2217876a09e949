/* The kinds of value that options take, so that each is read and refused in one way. With a NULL
 * text, each leaves its result alone. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A whole number. UINT32_MAX as `most` is named only to those who come near it. */
gboolean cb_parse_count(const char *option, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count, GError **error);

/* From 0 to `most`, with or without a percent sign. */
gboolean cb_parse_percent(const char *option, const char *text, double most, double *percent,
                          GError **error);

/* More than 0. */
gboolean cb_parse_seconds(const char *option, const char *text, double *seconds, GError **error);

/* `table` is of names, or of structs that begin with one, and ends with a NULL name. */
#define CB_PARSE_CHOICE(option, text, table, index, error)                                         \
    cb_parse_choice(option, text, table, sizeof(table)[0], index, error)
gboolean cb_parse_choice(const char *option, const char *text, const void *table, size_t stride,
                         guint *index, GError **error);
