#include "loader/base/text.h"
#include "tools/analysis/cell.h"
#include "tools/analysis/counters.h"
#include "tools/report/counter_formats.h"

/* The member object of this name, made if there is none. */
static json_t *member(json_t *object, const char *name)
{
    g_autofree char *key = cb_text_for_json(name);
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void set_number(json_t *object, const char *name, uint64_t value)
{
    g_autofree char *key = cb_text_for_json(name);
    json_object_set_new(object, key, cb_json_uint(value));
}

static void add_counter(json_t *object, const CbCounter *counter)
{
    const CbMetric *metric = counter->metric;
    const char *key =
        metric->label && metric->json_object ? cb_counter_member(counter) : metric->json;
    if (key && (counter->value > 0 || metric->detail != CB_DETAIL_ESTIMATES))
        set_number(metric->json_object ? member(object, metric->json_object) : object, key,
                   counter->value);
}

static void add_syscalls(json_t *object, const CbCounters *counters)
{
    g_autoptr(GArray) calls = cb_syscalls_list(counters);
    for (guint i = 0; i < calls->len; i++) {
        const CbSyscall *call = &g_array_index(calls, CbSyscall, i);
        json_t *entry = member(object, call->name);
        set_number(entry, "count", call->count);
        if (call->timed)
            set_number(entry, "time_ns", call->time_ns);
    }
}

void cb_json_add_counters(json_t *object, const CbFigures *figures)
{
    const CbCounters *counters = &figures->own.counters;
    if (counters->n == 0)
        return;
    for (uint32_t i = 0; i < counters->n; i++)
        add_counter(object, &counters->items[i]);

    uint64_t value = 0;
    if (cb_counters_get(counters, CB_ATTRIBUTE(SYSCALLS), &value))
        add_syscalls(member(object, "syscalls"), counters);
    for (const CbColumn *ratio = cb_ratio_columns; ratio->name; ratio++) {
        const double one = ratio->unit == CB_UNIT_SHARE ? 100 : 1;
        if (cb_column_get(ratio, figures, &value))
            json_object_set_new(object, ratio->name, json_real((double)value * one / CB_WHOLE));
    }
}
