#include "loader/base/text.h"
#include "tools/library/internal.h"

#include <fcntl.h>
#include <unistd.h>

static GPrivate message = G_PRIVATE_INIT(g_free);

const char *cali_bpf_version(void)
{
    return CALI_BPF_VERSION;
}

const char *cali_bpf_error(void)
{
    const char *text = g_private_get(&message);
    return text ? text : "";
}

int cb_library_fail(int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_private_replace(&message, cb_text_for_terminal(text));
    return -number;
}

int cb_library_why_unwritable(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) != 0)
        return errno;
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : EIO;
}
