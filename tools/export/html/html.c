/* A page that needs no server and no network. */
#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"
#include "tools/export/export.h"
#include "tools/export/html/advice.h"
#include "tools/export/html/details.h"
#include "tools/export/html/slices.h"
#include "tools/report/header.h"
#include "tools/report/labels.h"

#define MAX_FILES_NAMED 20

typedef struct {
    CbReport *report;
    CbThreadTimes *threads;
    CbAdvisor *advisor;
} Reading;

static gboolean add_file(const char *path, const CbProgress *progress, gboolean *truncated,
                         void *data, GError **error)
{
    Reading *reading = data;
    g_autoptr(CbProfile) profile = cb_profile_read_watched(path, progress, error);
    if (!profile)
        return FALSE;
    *truncated = cb_profile_health(profile)->truncated;
    cb_thread_times_next_file(reading->threads);
    cb_report_add(reading->report, profile, path);
    cb_page_advice_add(&reading->advisor, profile, path);
    return TRUE;
}

/* The lines that a text report begins with: the title, and then facts. */
static GStrv list_header(const CbView *view)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    cb_print_header(view, &(CbFormatOptions){0}, stream);
    fclose(stream);
    return g_strsplit(g_strchomp(text), "\n", -1);
}

/* Takes the value. */
static void add_fact(json_t *rows, const char *key, char *value)
{
    json_array_append_new(rows, json_pack("[oo]", cb_page_text(key), cb_page_text(value)));
    g_free(value);
}

static json_t *list_run_metadata(const CbReport *report)
{
    json_t *rows = json_array();
    const GPtrArray *all = cb_profile_contents(report->sum)->meta;
    for (guint i = 0; i < all->len; i++) {
        const char *key = ((const CbMeta *)all->pdata[i])->key;
        const CbMeta *meta = cb_report_meta(report, key);
        add_fact(rows, key,
                 !meta                          ? g_strdup("(differs between the files)")
                 : meta->text                   ? g_strdup(meta->text)
                 : g_str_has_suffix(key, "_ns") ? cb_format_duration(meta->number)
                                                : cb_format_value(CB_UNIT_RANK, meta->number));
    }
    for (guint i = 0; i < MIN(report->files->len, MAX_FILES_NAMED); i++)
        add_fact(rows, i == 0 ? "read from" : "", g_strdup(report->files->pdata[i]));
    if (report->files->len > MAX_FILES_NAMED)
        add_fact(rows, "", g_strdup_printf("and %u more", report->files->len - MAX_FILES_NAMED));
    return rows;
}

static json_t *list_globals(const CbReport *report)
{
    json_t *rows = json_array();
    g_autoptr(GPtrArray) globals = cb_report_globals(report);
    for (guint i = 0; i < globals->len; i++) {
        const CbGlobal *global = globals->pdata[i];
        add_fact(rows, global->attribute, cb_value_to_text(global->type, global->value));
    }
    return rows;
}

static json_t *list_health(const CbHealth *health)
{
    json_t *rows = json_array();
    add_fact(rows, "complete", g_strdup(cb_health_is_complete(health) ? "yes" : "no"));
    if (health->uncounted) {
        add_fact(rows, "losses", g_strdup("not counted"));
        return rows;
    }
    add_fact(rows, "marks", cb_format_count(health->marks));
    add_fact(rows, "overhead", cb_format_duration(health->overhead_ns));
    add_fact(rows, "mismatched ends", cb_format_count(health->mismatched_ends));
    gboolean any = FALSE;
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        g_autofree char *key = g_strconcat("lost: ", cb_loss_name(loss), NULL);
        if (health->losses[loss] > 0)
            add_fact(rows, key, cb_format_count(health->losses[loss]));
        any |= health->losses[loss] > 0;
    }
    if (!any)
        add_fact(rows, "losses", g_strdup("none"));
    return rows;
}

static void write_run(const CbExport *job, const CbReport *report, CbPage *page)
{
    const CbHealth *health = &cb_profile_contents(report->sum)->health;
    cb_page_set(page, "lists",
                json_pack("[[so][so][so]]", "Circumstances", list_run_metadata(report), "Losses",
                          list_health(health), "The program's globals", list_globals(report)));
    cb_page_set(page, "alarm", json_boolean(!cb_health_is_sound(health)));
    g_auto(GStrv) remarks = cb_report_warnings(report);
    g_strv_builder_addv(job->remarks, (const char **)remarks);
    for (char **remark = remarks; *remark; remark++)
        cb_page_append(page, "remarks", cb_page_text(*remark));
}

/* NULL on failure, with nothing written. */
static CbPage *write_profile(const CbExport *job, const Reading *reading, FILE *out, GError **error)
{
    g_autoptr(CbView) view = cb_view_new(reading->report, &(CbViewOptions){0});
    g_autoptr(GArray) measures = cb_measures_list(view, job->event, job->event ? error : NULL);
    if (!measures && job->event)
        return NULL;
    /* A recording of nothing still has circumstances, and remarks that say why. */
    if (!measures)
        measures = g_array_new(FALSE, FALSE, sizeof(CbMeasure));

    g_auto(GStrv) header = list_header(view);
    CbPage *page = cb_page_begin(header[0] ? header[0] : "", out);
    for (guint i = 1; i < g_strv_length(header); i++)
        cb_page_append(page, "facts", cb_page_text(header[i]));
    write_run(job, reading->report, page);
    g_autoptr(CbBoxes) tree = cb_boxes_new(view, measures, page);
    cb_boxes_write(tree);
    cb_details_write(tree, reading->threads);
    return page;
}

gboolean cb_export_html(const CbExport *job, FILE *out, GError **error)
{
    g_autoptr(CbReport) report = cb_report_new(job->by, FALSE, job->nest_threads);
    report->merge_values = TRUE;
    g_autoptr(CbThreadTimes) threads = cb_thread_times_new(report);
    Reading reading = {report, threads, NULL};
    CbPage *page = job->read_each(job->paths, job->show_progress, add_file, &reading, error)
                       ? write_profile(job, &reading, out, error)
                       : NULL;
    cb_page_advice_finish(reading.advisor, page);
    if (!page)
        return FALSE;
    cb_slices_write(job, page);
    cb_page_end(page);
    return TRUE;
}
