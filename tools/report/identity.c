#include "tools/report/identity.h"

#include "loader/base/text.h"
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

/* Returns how many fields there are. Every group of a report has the same ones, present or not. */
static size_t list_fields(const CbReport *report, const CbThread *group, Field fields[MAX_FIELDS])
{
    const CbProcess *process = group->process;
    gboolean by_process = report->by >= CB_BY_PROCESS;
    size_t n = 0;
    if (by_process && report->files->len > 1)
        fields[n++] = text_field("file", g_hash_table_lookup(report->file_of_group, group));
    if (report->by == CB_BY_RANK || (by_process && g_hash_table_size(report->ranks) > 0))
        fields[n++] = (Field){"rank", process->has_rank, NULL, process->rank};
    if (report->by == CB_BY_PROGRAM || by_process)
        fields[n++] = text_field("program", process->program);
    if (by_process)
        fields[n++] = (Field){"pid", process->pid != 0, NULL, process->pid};
    if (report->by == CB_BY_THREAD) {
        fields[n++] = (Field){"tid", group->tid != 0, NULL, group->tid};
        fields[n++] = text_field("thread_name", group->name);
    }
    return n;
}

json_t *cb_identity_json(const CbReport *report, const CbThread *group)
{
    Field fields[MAX_FIELDS];
    size_t n_fields = list_fields(report, group, fields);
    json_t *object = json_object();
    for (size_t i = 0; i < n_fields; i++)
        if (fields[i].present)
            json_object_set_new(object, fields[i].name,
                                fields[i].text ? cb_json_text(fields[i].text)
                                               : json_integer(fields[i].number));
    return object;
}

void cb_identity_put_csv(const CbReport *report, const CbThread *group, FILE *out)
{
    Field fields[MAX_FIELDS];
    const CbThread nobody = {.process = &(CbProcess){0}};
    size_t n_fields = list_fields(report, group ? group : &nobody, fields);
    for (size_t i = 0; i < n_fields; i++) {
        putc_unlocked(',', out);
        if (!group)
            fputs(fields[i].name, out);
        else if (fields[i].text)
            cb_csv_put_text(fields[i].text, out);
        else if (fields[i].present)
            fprintf(out, "%" PRId64, fields[i].number);
    }
}

static void append_merged(GString *title, uint64_t merged, const char *one, const char *many)
{
    g_autofree char *count = cb_format_count(merged);
    g_string_append_printf(title, "%s short-lived %s", count, merged == 1 ? one : many);
}

static void append_thread(GString *title, const CbThread *thread)
{
    if (thread->tid != 0)
        g_string_append_printf(title, "thread %" PRId64, thread->tid);
    else if (thread->merged > 0)
        append_merged(title, thread->merged, "thread", "threads");
    else
        g_string_append(title, "unnumbered threads");
    if (thread->name && *thread->name)
        g_string_append_printf(title, " \"%s\"", thread->name);
    g_string_append(title, " of ");
}

static void append_process(GString *title, const CbProcess *process)
{
    if (process->has_rank)
        g_string_append_printf(title, "rank %" PRId64 "%s", process->rank,
                               process->merged > 0 ? ", " : "");
    if (process->pid != 0)
        g_string_append_printf(title, "process %" PRId64, process->pid);
    else if (process->merged > 0)
        append_merged(title, process->merged, "process", "processes");
    else if (!process->has_rank)
        g_string_append(title, "unnumbered processes");
    if (process->program)
        g_string_append_printf(title, " (%s)", process->program);
}

char *cb_identity_title(const CbReport *report, const CbThread *group)
{
    const CbProcess *process = group->process;
    g_autoptr(GString) title = g_string_new(NULL);
    if (report->by == CB_BY_THREAD)
        append_thread(title, group);
    if (report->by >= CB_BY_PROCESS || process->has_rank)
        append_process(title, process);
    else if (process->program)
        g_string_append_printf(title, "program %s", process->program);
    else
        g_string_append(title, report->by == CB_BY_RANK ? "without a rank" : "unnamed program");
    if (report->by >= CB_BY_PROCESS && report->files->len > 1)
        g_string_append_printf(title, " in %s",
                               (const char *)g_hash_table_lookup(report->file_of_group, group));
    title->str[0] = g_ascii_toupper(title->str[0]);
    return cb_text_for_terminal(title->str);
}
