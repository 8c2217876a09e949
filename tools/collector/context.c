#include "tools/collector/context.h"

#include "loader/model/profile.h"
#include "tools/collector/collector.h"
#include "usdt/state.h"

#include <inttypes.h>
#include <stdio.h>

#define ITERATION_PREFIX "iteration#"

static const struct name *record_at(uint64_t address)
{
    return (const struct name *)(address - offsetof(struct name, abi));
}

static gboolean print_value(const struct cali_abi_values *values, const char *attribute, char *out,
                            size_t size)
{
    struct cali_abi_mark entries[CALI_ABI_MAX_VALUES];
    uint32_t version;
    for (int i = cali_usdt_copy_values(values, entries, &version); i-- > 0;) {
        if (!g_str_equal(record_at(CALI_ABI_WORD_NAME(entries[i].word))->text, attribute))
            continue;
        const uint32_t form = CALI_ABI_WORD_LEVEL(entries[i].word) & CALI_ABI_VALUE_FORM;
        const CbValue value = {.u = entries[i].stamp};
        if (form == CALI_ABI_VALUE_STRING)
            g_strlcpy(out, value.u ? record_at(value.u)->text : "", size);
        else if (form == CALI_ABI_VALUE_DOUBLE)
            g_ascii_formatd(out, (int)size, "%f", value.d);
        else if (form == CALI_ABI_VALUE_SIGNED)
            snprintf(out, size, "%" PRId64, value.i);
        else
            snprintf(out, size, "%" PRIu64, value.u);
        return TRUE;
    }
    return FALSE;
}

static gboolean is_frame_of(const struct name *name, const char *attribute)
{
    const unsigned kind = name->abi.kind;
    if (kind == CALI_ABI_ITERATION)
        return g_str_has_prefix(attribute, ITERATION_PREFIX) &&
               g_str_equal(attribute + strlen(ITERATION_PREFIX), name->text);
    if (kind == CALI_ABI_NESTED)
        return g_str_equal(attribute, record_at(name->abi.attribute)->text);
    return kind <= CALI_ABI_LOOP && g_str_equal(attribute, cb_kind_name((CbKind)kind));
}

static gboolean print_frame(const struct cali_abi_thread *thread, const char *attribute, char *out,
                            size_t size)
{
    for (uint64_t level = MIN(thread->head.position & CALI_ABI_DEPTH_MASK, CALI_ABI_MAX_DEPTH);
         level-- > 0;) {
        const struct name *name = record_at(thread->stack[level].name);
        if (!is_frame_of(name, attribute))
            continue;
        if (name->abi.kind == CALI_ABI_ITERATION)
            snprintf(out, size, "%" PRId64, thread->stack[level].iteration);
        else
            g_strlcpy(out, name->text, size);
        return TRUE;
    }
    return FALSE;
}

void cb_context_describe(const GPtrArray *attributes, char *context, size_t size)
{
    const struct cali_abi_thread *thread = cb_here.thread ? &cb_here.thread->abi : NULL;
    size_t used = 0;
    for (guint i = 0; i < attributes->len; i++) {
        const char *attribute = attributes->pdata[i];
        char text[NAME_MAX + 1];
        if (((thread && (print_value(&thread->values, attribute, text, sizeof text) ||
                         print_frame(thread, attribute, text, sizeof text))) ||
             print_value(&cb_host.library->abi.values, attribute, text, sizeof text)) &&
            used + strlen(attribute) + strlen(text) + 2 < size)
            used += (size_t)sprintf(context + used, "%s%c%s", attribute, '\0', text) + 1;
    }
    context[used] = '\0';
}
