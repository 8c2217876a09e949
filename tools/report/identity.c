#include "tools/report/identity.h"

#include "tools/analysis/cell.h"

#include <inttypes.h>

#define MAX_FIELDS 8

typedef struct {
    const char *name;
    gboolean present;
    const char *text; /* the report's; NULL if the value is `number` */
    int64_t number;
} Field;

static Field text_field(const char *name, const char *text)
{
    return (Field){name, text != NULL, text, 0};
}

/* Returns how many fields there are. Every section of a report has the same ones, present or not.
 */
static size_t list_fields(const CbReport *report, const CbIdentity *identity,
                          Field fields[MAX_FIELDS])
{
    gboolean by_process = report->by >= CB_BY_PROCESS;
    size_t n = 0;
    if (by_process && report->files->len > 1)
        fields[n++] = text_field("file", identity->file);
    if (report->by == CB_BY_RANK || (by_process && g_hash_table_size(report->ranks) > 0))
        fields[n++] = (Field){"rank", identity->has_rank, NULL, identity->rank};
    if (report->by == CB_BY_PROGRAM || by_process)
        fields[n++] = text_field("program", identity->program);
    if (by_process)
        fields[n++] = (Field){"pid", identity->pid != 0, NULL, identity->pid};
    if (report->by == CB_BY_THREAD) {
        fields[n++] = (Field){"tid", identity->tid != 0, NULL, identity->tid};
        fields[n++] = text_field("thread_name", identity->thread_name);
    }
    return n;
}

json_t *cb_identity_json(const CbReport *report, const CbIdentity *identity)
{
    Field fields[MAX_FIELDS];
    size_t n_fields = list_fields(report, identity, fields);
    json_t *object = json_object();
    for (size_t i = 0; i < n_fields; i++)
        if (fields[i].present)
            json_object_set_new(object, fields[i].name,
                                fields[i].text ? cb_json_text(fields[i].text)
                                               : json_integer(fields[i].number));
    return object;
}

void cb_identity_put_csv(const CbReport *report, const CbIdentity *identity, FILE *out)
{
    Field fields[MAX_FIELDS];
    size_t n_fields = list_fields(report, identity ? identity : &(CbIdentity){0}, fields);
    for (size_t i = 0; i < n_fields; i++) {
        putc_unlocked(',', out);
        if (!identity)
            fputs(fields[i].name, out);
        else if (fields[i].text)
            cb_csv_put_text(fields[i].text, out);
        else if (fields[i].present)
            fprintf(out, "%" PRId64, fields[i].number);
    }
}
