#include "tools/session/output/trace_validator.h"

#include <inttypes.h>

struct CbValidator {
    GHashTable *unclosed; /* from "NAME=VALUE/VALUE" to the attribute */
    GHashTable *ends_due; /* by attribute of process scope */
};

CbValidator *cb_validator_new(void)
{
    CbValidator *validator = g_new(CbValidator, 1);
    *validator = (CbValidator){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               g_hash_table_new(NULL, NULL)};
    return validator;
}

void cb_validator_free(CbValidator *validator)
{
    g_hash_table_unref(validator->unclosed);
    g_hash_table_unref(validator->ends_due);
    g_free(validator);
}

static int ends_due(const CbValidator *validator, const CbTraceAttribute *attribute)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(validator->ends_due, attribute));
}

void cb_validator_count(CbValidator *validator, const CbTraceAttribute *attribute, int change)
{
    if (attribute->is_of_process)
        g_hash_table_insert(validator->ends_due, (gpointer)attribute,
                            GINT_TO_POINTER(ends_due(validator, attribute) + change));
}

void cb_validator_add_thread(CbValidator *validator, const CbTraceThread *thread)
{
    g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < thread->stack->len + thread->beside->len; i++) {
        const gboolean is_beside = i >= thread->stack->len;
        const Frame *frame = is_beside ? frame_at(thread->beside, i - thread->stack->len)
                                       : frame_at(thread->stack, i);
        const CbTraceAttribute *attribute = frame->attribute;
        if (!frame->is_begun || (is_beside && frame->on_stack))
            continue;
        GString *text = g_hash_table_lookup(values, attribute);
        if (text)
            g_string_append_c(text, '/');
        else
            g_hash_table_insert(values, (gpointer)attribute,
                                text = g_string_append_c(g_string_new(attribute->name), '='));
        cb_value_append(text, attribute->type,
                        frame->value ? frame->value->value : (CbValue){.u = frame->bits});
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, values);
    for (gpointer attribute, text; g_hash_table_iter_next(&iterator, &attribute, &text);)
        g_hash_table_insert(validator->unclosed, g_string_free(text, FALSE), attribute);
}

GStrv cb_validator_errors(const CbValidator *validator, const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    GPtrArray *lines = g_ptr_array_new();
    uint64_t unnamed = contents->health.mismatched_ends;
    for (guint i = 0; i < contents->mismatches->len; i++) {
        const CbMismatch *mismatch = contents->mismatches->pdata[i];
        unnamed -= MIN(mismatch->count, unnamed);
        g_ptr_array_add(
            lines, g_strdup_printf("incorrect nesting: %s was ended within %s (%" PRIu64 "x)",
                                   mismatch->ended, mismatch->open ? mismatch->open : "no region",
                                   mismatch->count));
    }
    if (unnamed)
        g_ptr_array_add(lines,
                        g_strdup_printf("incorrect nesting: %" PRIu64 " more ends", unnamed));
    g_autoptr(GList) texts =
        g_list_sort(g_hash_table_get_keys(validator->unclosed), (GCompareFunc)strcmp);
    for (const GList *text = texts; text; text = text->next) {
        const CbTraceAttribute *attribute = g_hash_table_lookup(validator->unclosed, text->data);
        if (!attribute->is_of_process || ends_due(validator, attribute) > 0)
            g_ptr_array_add(lines, g_strconcat("Regions not closed: ", text->data, NULL));
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}
