#include "tools/cli/report_options.h"

#include "tools/profile/error.h"

gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error)
{
    static const char *const names[] = {
        [CB_BY_PROGRAM] = "program",
        [CB_BY_RANK] = "rank",
        [CB_BY_PROCESS] = "process",
        [CB_BY_THREAD] = "thread",
    };
    if (!text)
        return TRUE;
    for (*by = CB_BY_PROGRAM; *by <= CB_BY_THREAD; ++*by)
        if (g_str_equal(text, names[*by]))
            return TRUE;
    return cb_fail_usage(error, "--by takes thread, process, program or rank, not '%s'", text);
}

gboolean cb_parse_min_percent(const char *text, double *percent, GError **error)
{
    CbValue value = {.d = *percent};
    if (text && !(cb_value_parse(CB_TYPE_DOUBLE, text, &value) && value.d >= 0 && value.d <= 100))
        return cb_fail_usage(
            error, "--min-percent takes a number from 0 to 100, such as 0.5, not '%s'", text);
    *percent = value.d;
    return TRUE;
}
