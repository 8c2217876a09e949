/* The one GError domain. A message says what failed, on what, and what to do next. */
#pragma once

#include <glib.h>

#define CB_ERROR (cb_error_quark())
GQuark cb_error_quark(void);

typedef enum {
    CB_ERROR_FAILED, /* the command exits with 1 */
    CB_ERROR_USAGE,  /* the command exits with 2 */
} CbErrorCode;

/* Both set *error and return FALSE, so that a caller can `return cb_fail(...)`. */
gboolean cb_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean cb_fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
