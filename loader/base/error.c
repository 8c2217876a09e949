#include "loader/base/error.h"

G_DEFINE_QUARK(cali_bpf_error, cb_error)

gboolean cb_fail(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CB_ERROR, CB_ERROR_FAILED, format, args));
    va_end(args);
    return FALSE;
}

gboolean cb_fail_usage(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CB_ERROR, CB_ERROR_USAGE, format, args));
    va_end(args);
    return FALSE;
}
