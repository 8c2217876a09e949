#include "tools/cli/report_options.h"

#include "tools/session/values.h"

gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error)
{
    static const struct {
        const char *name;
        CbGrouping by;
    } groupings[] = {
        {"thread", CB_BY_THREAD},
        {"process", CB_BY_PROCESS},
        {"program", CB_BY_PROGRAM},
        {"rank", CB_BY_RANK},
        {0},
    };
    guint index = 0;
    if (!CB_PARSE_CHOICE("--by", text, groupings, &index, error))
        return FALSE;
    if (text)
        *by = groupings[index].by;
    return TRUE;
}
