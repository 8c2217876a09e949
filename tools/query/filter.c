#include "tools/query/filter.h"

#include "tools/query/datum.h"

typedef struct {
    const CbCondition *condition;
    CbLookup lookup;
    CbDatum literals[CB_N_TYPES]; /* the condition's value, for an attribute of each type */
} Test;

struct CbFilter {
    size_t n_tests;
    Test tests[];
};

static CbDatum read_literal(const char *text, CbType type)
{
    if (cb_type_is_quantity(type))
        return cb_datum_parse_number(text);
    CbDatum literal = {.type = type};
    literal.present = cb_value_parse(type, text, &literal.value);
    return literal;
}

gboolean cb_condition_suits(const CbCondition *condition, CbType type)
{
    return !condition->value || read_literal(condition->value, type).present;
}

CbFilter *cb_filter_new(const CbCondition *conditions, size_t n_conditions, CbStore *store)
{
    CbFilter *filter = g_malloc0(sizeof *filter + n_conditions * sizeof(Test));
    for (size_t i = 0; i < n_conditions; i++) {
        if (!conditions[i].attribute)
            continue;
        Test *test = &filter->tests[filter->n_tests++];
        test->condition = &conditions[i];
        test->lookup = cb_lookup_new(store, conditions[i].attribute);
        for (CbType type = 0; type < CB_N_TYPES && conditions[i].value; type++)
            test->literals[type] = read_literal(conditions[i].value, type);
    }
    return filter;
}

void cb_filter_free(CbFilter *filter)
{
    for (size_t i = 0; i < filter->n_tests; i++)
        cb_lookup_clear(&filter->tests[i].lookup);
    g_free(filter);
}

static gboolean matches(const Test *test, const CbAttribute *attribute, CbValue value)
{
    CbDatum literal = test->literals[attribute->type];
    if (!literal.present)
        return !test->condition->value;
    int order = cb_datum_compare(cb_datum_of(attribute, value), literal);
    CbRelation relation = order < 0 ? CB_LESS : order > 0 ? CB_GREATER : CB_EQUAL;
    return (test->condition->relations & relation) != 0;
}

static gboolean any_matches(Test *test, const CbRecord *record)
{
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        if (cb_term_covers(test->lookup.name, entry->attribute) &&
            matches(test, entry->attribute, entry->value))
            return TRUE;
    }
    for (size_t i = 0; i < record->n_refs; i++)
        for (const CbNode *node = cb_lookup_node(&test->lookup, record->refs[i]); node;
             node = cb_lookup_node(&test->lookup, node->parent))
            if (matches(test, node->attribute, node->value))
                return TRUE;
    return FALSE;
}

gboolean cb_filter_passes(CbFilter *filter, const CbRecord *record)
{
    for (size_t i = 0; i < filter->n_tests; i++)
        if (any_matches(&filter->tests[i], record) == filter->tests[i].condition->negated)
            return FALSE;
    return TRUE;
}
