#include "usdt/compat/compat.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The bytes of the character here, or 0 if it is not one to print. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return at[0] >= ' ' && at[0] <= '~';
    const size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    uint32_t code = at[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    const int reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code >= least[length] && !reorders ? length : 0;
}

const char *cali_usdt_escape(const char *text, char *out, size_t size)
{
    char *end = out;
    while (*text && (size_t)(end - out) + ESCAPED_SIZE(1) <= size) {
        const size_t length = printable_length((const unsigned char *)text);
        if (length)
            end = mempcpy(end, text, length);
        else
            end += snprintf(end, sizeof "\\xNN", "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    memcpy(end, *text ? "..." : "", *text ? sizeof "..." : 1);
    return out;
}
