#include "tools/query/datum.h"

#include "tools/query/query.h"

#include <float.h>
#include <math.h>
#include <string.h>

static __int128 to_whole(CbDatum number)
{
    return number.type == CB_TYPE_INT ? (__int128)number.value.i : (__int128)number.value.u;
}

double cb_datum_to_double(CbDatum number)
{
    if (number.type == CB_TYPE_DOUBLE)
        return number.value.d;
    return number.type == CB_TYPE_INT ? (double)number.value.i : (double)number.value.u;
}

CbDatum cb_datum_parse_number(const char *text)
{
    static const CbType types[] = {CB_TYPE_UINT, CB_TYPE_INT, CB_TYPE_DOUBLE};
    CbValue value;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (cb_value_parse(types[i], text, &value))
            return (CbDatum){TRUE, types[i], value};
    return (CbDatum){0};
}

void cb_datum_add(CbDatum *sum, CbDatum term)
{
    if (!cb_datum_is_number(term))
        return;
    if (!cb_type_is_quantity(term.type))
        term.type = CB_TYPE_UINT;
    if (!sum->present) {
        *sum = term;
        return;
    }
    if (sum->type == CB_TYPE_DOUBLE || term.type == CB_TYPE_DOUBLE) {
        *sum = cb_datum_double(cb_datum_to_double(*sum) + cb_datum_to_double(term));
        return;
    }
    __int128 whole = to_whole(*sum) + to_whole(term);
    if (whole < INT64_MIN || whole > UINT64_MAX) {
        *sum = cb_datum_double((double)whole);
        return;
    }
    sum->value.u = (uint64_t)whole;
    sum->type = whole < 0 ? CB_TYPE_INT : whole > INT64_MAX ? CB_TYPE_UINT : sum->type;
}

typedef enum {
    NOTHING,
    NOT_A_NUMBER,
    NUMBER,
    TEXT,
} Class;

static Class class_of(CbDatum datum)
{
    if (!datum.present)
        return NOTHING;
    if (cb_type_is_text(datum.type))
        return TEXT;
    return datum.type == CB_TYPE_DOUBLE && isnan(datum.value.d) ? NOT_A_NUMBER : NUMBER;
}

int cb_datum_compare(CbDatum left, CbDatum right)
{
    Class class = class_of(left);
    if (class != class_of(right) || class < NUMBER)
        return (int)class - (int)class_of(right);
    if (class == TEXT)
        return strcmp(left.value.s, right.value.s);
    long double a = cb_number_of(left.type, left.value);
    long double b = cb_number_of(right.type, right.value);
    return (a > b) - (a < b);
}

void cb_datum_append(GString *out, CbDatum datum)
{
    char digits[DBL_MAX_10_EXP + 16];
    if (datum.type == CB_TYPE_DOUBLE)
        g_string_append(out, g_ascii_formatd(digits, sizeof digits, "%f", datum.value.d));
    else
        cb_value_append(out, datum.type, datum.value);
}

CbTerm cb_term_new(CbStore *store, const char *text)
{
    return (CbTerm){cb_store_intern(store, text), strcmp(text, CB_PATH) == 0};
}

CbLookup cb_lookup_new(CbStore *store, const char *name)
{
    return (CbLookup){cb_term_new(store, name), store, g_ptr_array_new()};
}

void cb_lookup_clear(CbLookup *lookup)
{
    g_clear_pointer(&lookup->nearest, g_ptr_array_unref);
}

/* A parent's index is the smaller, so its answer is always there first. */
void cb_lookup_catch_up(CbLookup *lookup, const CbNode *node)
{
    GPtrArray *nearest = lookup->nearest;
    while (nearest->len <= node->index) {
        const CbNode *next = cb_store_get_node(lookup->store, nearest->len);
        if (!cb_term_covers(lookup->name, next->attribute))
            next = next->parent ? nearest->pdata[next->parent->index] : NULL;
        g_ptr_array_add(nearest, (gpointer)next);
    }
}
