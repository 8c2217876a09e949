#include "tools/report/labels.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/report/cells.h"

#include <inttypes.h>

char *cb_format_share(uint64_t part, uint64_t whole)
{
    if (whole == 0)
        return NULL;
    uint64_t tenths = (uint64_t)(((unsigned __int128)part * 1000 + whole / 2) / whole);
    if (tenths == 0 && part > 0)
        return g_strdup("<0.1");
    return g_strdup_printf("%" PRIu64 ".%" PRIu64, tenths / 10, tenths % 10);
}

static char *format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024; unit++)
        size /= 1024;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, size < 10 ? "%.2f" : size < 100 ? "%.1f" : "%.0f", size);
    return g_strconcat(digits, " ", units[unit], NULL);
}

char *cb_format_value(CbUnit unit, uint64_t value)
{
    const uint64_t hundredths = (value + CB_WHOLE / 200) / (CB_WHOLE / 100);
    switch (unit) {
    case CB_UNIT_NS:
        return value == 0 ? g_strdup("0") : cb_format_duration(value);
    case CB_UNIT_RANK:
        return g_strdup_printf("%" PRIu64, value);
    case CB_UNIT_SHARE:
        return cb_format_share(value, CB_WHOLE);
    case CB_UNIT_RATIO:
        return g_strdup_printf("%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
    case CB_UNIT_BYTES:
        return format_bytes(value);
    default:
        return cb_format_count(value);
    }
}

char *cb_format_cell(const CbColumn *column, const CbFigures *figures, CbTildes *tildes)
{
    uint64_t value = 0;
    if (!cb_column_get(column, figures, &value))
        return NULL;
    g_autofree char *text = cb_format_value(column->unit, value);
    const gboolean approximate = cb_column_is_approximate(column, figures);
    const gboolean estimate = cb_counter_is_estimate(column, figures);
    tildes->has_approximate |= approximate;
    *(cb_column_is_inferred(column, figures) ? &tildes->has_inferred : &tildes->has_estimate) |=
        estimate;
    return approximate || estimate ? g_strconcat("~", text, NULL) : g_steal_pointer(&text);
}

char *cb_format_values_tag(const CbGroup *values)
{
    if (!values)
        return NULL;
    g_autofree char *pairs = cb_group_to_text(values);
    g_autofree char *tag = g_strconcat("(", pairs, ")", NULL);
    return cb_text_for_terminal(tag);
}

/* ---- Whose lines a section holds ---- */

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
