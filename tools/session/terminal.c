#include "tools/session/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

CbFormatOptions cb_measure_terminal(int fd)
{
    const char *no_colour = g_getenv("NO_COLOR");
    const char *columns = g_getenv("COLUMNS");
    CbFormatOptions options = {
        .colour =
            isatty(fd) && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
    };
    guint64 width = 0;
    struct winsize size;
    if (columns && g_ascii_string_to_unsigned(columns, 10, 1, UINT16_MAX, &width, NULL))
        options.width = width;
    else if (ioctl(fd, TIOCGWINSZ, &size) == 0)
        options.width = size.ws_col;
    return options;
}

CbFormatOptions cb_describe_terminal(int fd)
{
    CbFormatOptions options = cb_measure_terminal(fd);
    options.unicode = g_get_charset(NULL);
    return options;
}
