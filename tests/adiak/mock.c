#include "tests/adiak/mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RECORDS 4096

typedef void Callback(const char *name, int category, const char *subcategory, Value *value,
                      Datatype *type, void *data);

static struct {
    char name[32];
    int category;
    const char *subcategory;
    Datatype *type;
    Value value;
} records[MAX_RECORDS];
static int n_records;

static struct Tool {
    Callback *callback;
    void *data;
} tool;

struct {
    int versions[2], reports_on_all_ranks, is_reporting_rank;
    struct Tool *tools;
} adiak_public = {.tools = &tool};

void adiak_register_cb(int version, int category, Callback *callback, int all_ranks, void *data)
{
    if (version != 1 || category != 1 || !all_ranks || !adiak_public.tools || tool.callback)
        abort();
    tool = (struct Tool){callback, data};
    adiak_public.reports_on_all_ranks = 1;
}

void adiak_list_namevals(int version, int category, Callback *callback, void *data)
{
    if (version != 1 || category != 1)
        abort();
    for (int i = 0; i < n_records; i++)
        callback(records[i].name, records[i].category, records[i].subcategory, &records[i].value,
                 records[i].type, data);
}

char *adiak_type_to_string(Datatype *type, int long_form)
{
    char *name;
    return long_form && asprintf(&name, "type %d", type->id) > 0 ? name : NULL;
}

#ifndef OLD_ADIAK
int adiak_num_subvals(Datatype *type)
{
    return type->n_elements + type->n_referred;
}

int adiak_get_subval(Datatype *type, Value *value, int index, Datatype **subtype, Value *element)
{
    *subtype = type->subtypes[type->id == TUPLE ? index : 0];
    *element = type->is_reference ? (Value){.narrow = ((const int *)value->pointer)[index]}
                                  : value->elements[index];
    return 0;
}
#endif

void mock_set(const char *name, int category, const char *subcategory, Datatype *type, Value value)
{
    int at = 0;
    while (at < n_records && strcmp(records[at].name, name) != 0)
        at++;
    if (at == MAX_RECORDS || adiak_public.reports_on_all_ranks)
        abort();
    if (category != CONTROL) {
        n_records += at == n_records;
        snprintf(records[at].name, sizeof records[at].name, "%s", name);
        records[at].category = category;
        records[at].subcategory = subcategory;
        records[at].type = type;
        records[at].value = value;
    }
    if (tool.callback)
        tool.callback(name, category, subcategory, &value, type, tool.data);
}

void mock_clean(void)
{
    mock_set("clean", CONTROL, NULL, &(Datatype){.id = INT}, (Value){0});
    n_records = 0;
    tool = (struct Tool){0};
    adiak_public.tools = NULL;
}
