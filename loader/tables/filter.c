#include "loader/tables/filter.h"

#include <fnmatch.h>
#include <string.h>

/* A name such as "v[0]" is taken as typed too. */
static gboolean matches_any(char **globs, const char *text)
{
    for (; globs && *globs; globs++)
        if (strcmp(*globs, text) == 0 || fnmatch(*globs, text, 0) == 0)
            return TRUE;
    return FALSE;
}

gboolean cb_filter_excludes(const CbRecordOptions *options, const char *text)
{
    return matches_any(options->exclude, text);
}

gboolean cb_filter_keeps_text(const CbRecordOptions *options, const char *text)
{
    return (!options->include || matches_any(options->include, text)) &&
           !cb_filter_excludes(options, text);
}

gboolean cb_filter_keeps(const CbRecordOptions *options, const CbName *name)
{
    if (!name || (name->kind > CALI_ABI_ITERATION && name->kind != CALI_ABI_NESTED))
        return TRUE;
    return cb_filter_keeps_text(options, name->text);
}
