#include "loader/tables/options.h"

#include "loader/base/error.h"

#include <fnmatch.h>

static gboolean add_event(CbCounterList *list, const char *name, GError **error)
{
    CbPerfEvent event;
    if (!cb_perf_event_parse(name, &event, error))
        return FALSE;
    for (unsigned i = 0; i < list->n_events; i++)
        if (g_str_equal(list->events[i].name, event.name))
            return TRUE;
    if (list->n_events == CB_MOST_COUNTERS)
        return cb_fail_usage(error, "'%s' is one too many: a recording takes %d perf events", name,
                             CB_MOST_COUNTERS);
    list->events[list->n_events++] = event;
    return TRUE;
}

gboolean cb_counter_list_add(CbCounterList *list, const char *names, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(names, ", ", -1);
    gboolean any = FALSE;
    for (char **word = words; *word; word++) {
        any |= **word != '\0';
        if (g_str_equal(*word, "syscalls"))
            list->syscalls = TRUE;
        else if (g_str_equal(*word, "io"))
            list->io = TRUE;
        else if (g_str_equal(*word, "memory"))
            list->memory = TRUE;
        else if (**word && !add_event(list, *word, error))
            return FALSE;
    }
    return any || cb_fail_usage(error, "the list is empty; try cycles,instructions");
}

gboolean cb_counter_list_is_empty(const CbCounterList *list)
{
    return !list->n_events && !list->syscalls && !list->io && !list->memory;
}

CbCounterSource cb_counter_source(const CbCounterList *list, unsigned event)
{
    const CbPerfEvent *wanted = &list->events[event];
    if (list->missing[event])
        return CB_SOURCE_NONE;
    if (!cb_perf_event_is_discrete(wanted))
        return CB_SOURCE_METER;
    return wanted->attr.config == PERF_COUNT_SW_PAGE_FAULTS        ? CB_SOURCE_FAULTS
           : wanted->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ? CB_SOURCE_SWITCHES
                                                                   : CB_SOURCE_EACH;
}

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
