#include "loader/tables/options.h"

#include "loader/base/error.h"
#include "loader/base/lists.h"
#include "loader/base/text.h"

#include <fnmatch.h>

/* A prime, so that it keeps step with no timer of the program's. */
#define SAMPLES_PER_SECOND 997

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
        return list->user_only && wanted->attr.type == PERF_TYPE_SOFTWARE ? CB_SOURCE_CPU_TIME
                                                                          : CB_SOURCE_METER;
    return wanted->attr.config == PERF_COUNT_SW_PAGE_FAULTS        ? CB_SOURCE_FAULTS
           : wanted->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ? CB_SOURCE_SWITCHES
                                                                   : CB_SOURCE_EACH;
}

char *cb_counter_list_names(const CbCounterList *list, unsigned sources, const char *between)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < list->n_events; i++)
        if (sources >> cb_counter_source(list, i) & 1)
            g_ptr_array_add(names, g_strdup(list->events[i].name));
    g_auto(GStrv) words = cb_take_strv(names);
    return *words ? g_strjoinv(between, words) : NULL;
}

static gboolean is_countable(const CbCounterList *list, CbPerfEvent event)
{
    const gboolean is_of_kernel =
        event.attr.exclude_user || (event.attr.type == PERF_TYPE_SOFTWARE &&
                                    event.attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    event.attr.exclude_kernel |= list->user_only != FALSE;
    return !(list->user_only && is_of_kernel) && cb_perf_event_exists(&event);
}

gboolean cb_counter_list_find_missing(CbCounterList *list, gboolean in_process, GError **error)
{
    const gboolean asks = in_process && list->n_events;
    const int refusal = asks ? cb_perf_try(FALSE) : 0;
    list->user_only = asks && !refusal && cb_perf_try(TRUE) != 0;
    list->rate_hz = cb_counter_rate_hz();
    gboolean any = !list->n_events || list->syscalls || list->io || list->memory;
    for (unsigned i = 0; i < list->n_events; i++) {
        list->missing[i] = refusal || !is_countable(list, list->events[i]);
        any |= !list->missing[i];
    }
    if (any)
        return TRUE;
    g_autofree char *missing = cb_counter_list_names(list, 1U << CB_SOURCE_NONE, ", ");
    g_autofree char *why = refusal ? cb_perf_explain_refusal(refusal) : NULL;
    if (why)
        return cb_fail(error, "cannot count %s: %s", missing, why);
    return cb_fail(error,
                   "this machine has no counter for %s%s; many virtual machines have none in "
                   "hardware, but software events such as task-clock and page-faults work",
                   missing, list->user_only ? " that an ordinary user may use" : "");
}

uint32_t cb_counter_rate_hz(void)
{
    /* The kernel refuses a rate above its limit, and near it keeps pausing the counter. */
    return CLAMP(cb_perf_max_rate_hz() / 4, 1, SAMPLES_PER_SECOND);
}

static gboolean is_in_any_row(const CbProfile *profile, const char *counter)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    uint64_t value;
    for (guint i = 0; i < rows->len; i++)
        if (cb_counters_get(&((const CbRow *)rows->pdata[i])->metrics.counters, counter, &value))
            return TRUE;
    return FALSE;
}

void cb_counter_list_describe(const CbCounterList *list, uint32_t hz, const char *rest,
                              CbProfile *profile)
{
    if (cb_counter_list_is_empty(list))
        return;
    g_autofree char *events = cb_counter_list_names(list, ~(1U << CB_SOURCE_NONE), " ");
    g_autofree char *all = g_strconcat(events ? events : "", list->syscalls ? " syscalls" : "",
                                       list->io ? " io" : "", list->memory ? " memory" : "", NULL);
    g_autofree char *missing = cb_counter_list_names(list, 1U << CB_SOURCE_NONE, " ");
    g_autofree char *metered = cb_counter_list_names(list, 1U << CB_SOURCE_METER, ", ");
    cb_profile_set_text(profile, "counters", g_strchug(all));
    cb_profile_set_text(profile, "counters_missing", missing);
    g_autofree char *rate = cb_format_count(hz < SAMPLES_PER_SECOND ? hz : 1000);
    if (metered)
        cb_profile_add_notef(
            profile,
            "For %s the totals are counted, and are shared out among the regions by about "
            "%s samples per second. What came after a thread's last sample %s.",
            metered, rate, rest);
    for (unsigned i = 0; i < list->n_events; i++) {
        g_autofree char *counter = g_strconcat(CB_ATTRIBUTE(EVENTS), list->events[i].name, NULL);
        if (cb_counter_source(list, i) == CB_SOURCE_METER && !is_in_any_row(profile, counter))
            cb_profile_add_notef(
                profile,
                "%s counted nothing: the event did not come, or other users of the "
                "processor's counters left no room for it.",
                list->events[i].name);
    }
    if (list->memory && !is_in_any_row(profile, CB_ATTRIBUTE(MAX_RSS)))
        cb_profile_add_notef(
            profile, "Resident memory was not measured: no thread faulted, slept or ran long.");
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
