#include "tools/report/labels.h"

#include "loader/base/text.h"
#include "tools/analysis/counters.h"

#include <inttypes.h>

char *cb_format_share(uint64_t part, uint64_t whole)
{
    if (whole == 0)
        return NULL;
    uint64_t tenths = (uint64_t)(((unsigned __int128)part * 1000 + whole / 2) / whole);
    if (tenths == 0 && part > 0)
        return g_strdup("<0.1");
    return g_strdup_printf("%" PRIu64 ".%" PRIu64, tenths / 10, tenths % 10);
}

static char *format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024; unit++)
        size /= 1024;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, size < 10 ? "%.2f" : size < 100 ? "%.1f" : "%.0f", size);
    return g_strconcat(digits, " ", units[unit], NULL);
}

char *cb_format_value(CbUnit unit, uint64_t value)
{
    const uint64_t hundredths = (value + CB_WHOLE / 200) / (CB_WHOLE / 100);
    switch (unit) {
    case CB_UNIT_NS:
        return value == 0 ? g_strdup("0") : cb_format_duration(value);
    case CB_UNIT_RANK:
        return g_strdup_printf("%" PRIu64, value);
    case CB_UNIT_SHARE:
        return cb_format_share(value, CB_WHOLE);
    case CB_UNIT_RATIO:
        return g_strdup_printf("%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
    case CB_UNIT_BYTES:
        return format_bytes(value);
    default:
        return cb_format_count(value);
    }
}

char *cb_format_cell(const CbColumn *column, const CbFigures *figures, CbDoubts *doubts)
{
    uint64_t value = 0;
    if (!cb_column_get(column, figures, &value))
        return NULL;
    g_autofree char *text = cb_format_value(column->unit, value);
    const gboolean approximate = cb_column_is_approximate(column, figures);
    const gboolean estimate = cb_counter_is_estimate(column, figures);
    doubts->has_approximate |= approximate;
    doubts->has_estimate |= estimate;
    return approximate || estimate ? g_strconcat("~", text, NULL) : g_steal_pointer(&text);
}
