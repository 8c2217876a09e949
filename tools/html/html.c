#include "tools/html/html.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"
#include "tools/report/format.h"
#include "tools/report/labels.h"

#ifdef CALI_BPF_LUA
#include "loader/base/lists.h"
#include "tools/advisor/advisor.h"
#endif

#define MAX_FILES_NAMED 20

typedef struct {
    CbReport *report;
    struct CbAdvisor *advisor; /* NULL in a build without Lua */
} PageInput;

static gboolean add_file(const char *path, const CbProgress *progress, gboolean *truncated,
                         void *data, GError **error)
{
    PageInput *reading = data;
    g_autoptr(CbProfile) profile = cb_profile_read_watched(path, progress, error);
    if (!profile)
        return FALSE;
    *truncated = cb_profile_health(profile)->truncated;
    cb_report_add(reading->report, profile, path);
#ifdef CALI_BPF_LUA
    cb_advisor_add(reading->advisor, profile, path);
#endif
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
    const GPtrArray *all = cb_profile_contents(report->summary)->meta;
    for (guint i = 0; i < all->len; i++) {
        const char *key = ((const CbMeta *)all->pdata[i])->key;
        const CbMeta *meta = cb_report_meta(report, key);
        if (meta && cb_profile_health(report->summary)->uncounted &&
            cb_profile_global(report->summary, key)) /* Caliper's globals are both */
            continue;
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
    const CbHealth *health = &cb_profile_contents(report->summary)->health;
    cb_page_set(page, "lists",
                json_pack("[[so][so][so]]", "Run metadata", list_run_metadata(report), "Losses",
                          list_health(health), "The program's globals", list_globals(report)));
    cb_page_set(page, "alarm", json_boolean(!cb_health_is_sound(health)));
    g_auto(GStrv) warnings = cb_report_warnings(report);
    cb_append_strv(job->warnings, warnings);
    for (char **warning = warnings; *warning; warning++)
        cb_page_append(page, "remarks", cb_page_text(*warning));
}

/* NULL on failure, with nothing written. */
static CbPage *write_profile(const CbExport *job, CbReport *report, FILE *out, GError **error)
{
    g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){0});
    g_autoptr(GArray) measures = cb_measures_list(view, job->event, job->event ? error : NULL);
    if (!measures && job->event)
        return NULL;
    /* A recording of nothing still has metadata, and warnings that say why. */
    if (!measures)
        measures = g_array_new(FALSE, FALSE, sizeof(CbMeasure));

    g_auto(GStrv) header = list_header(view);
    CbPage *page = cb_page_begin(header[0] ? header[0] : "", out);
    for (guint i = 1; i < g_strv_length(header); i++)
        cb_page_append(page, "facts", cb_page_text(header[i]));
    write_run(job, report, page);
    g_autoptr(CbCallTree) calls = cb_call_tree_new(view, measures, CB_CALLS_BY_REGION);
    cb_page_write_calls(calls, page);
    cb_page_write_job(view, page);
    return page;
}

#ifdef CALI_BPF_LUA
static void escape_texts(json_t *value)
{
    if (json_is_string(value)) {
        json_auto_t *safe = cb_page_text(json_string_value(value));
        json_string_set(value, json_string_value(safe));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        escape_texts(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        escape_texts(json_object_iter_value(at));
}

static void write_advice(CbAdvisor *advisor, CbPage *page)
{
    const CbAdviceOptions options = cb_advice_defaults();
    g_autoptr(GError) failure = NULL;
    json_t *advice = cb_advisor_advise(advisor, &options, &failure);
    if (!advice) {
        cb_page_set(page, "noAdvice", cb_page_printf("There is no advice: %s.", failure->message));
        return;
    }
    json_object_del(advice, "rule_files");
    escape_texts(advice);
    cb_page_set(page, "advice", advice);
}
#else
static void write_advice(struct CbAdvisor *advisor G_GNUC_UNUSED, CbPage *page)
{
    cb_page_set(page, "noAdvice",
                json_string("There is no advice: this cali-bpf was built without Lua."));
}
#endif

gboolean cb_export_html(const CbExport *job, FILE *out, GError **error)
{
    g_autoptr(CbReport) report = cb_report_new(job->by, FALSE, job->nest_threads);
    report->merge_values = report->keep_threads = TRUE;
    PageInput reading = {report, NULL};
#ifdef CALI_BPF_LUA
    g_autoptr(CbAdvisor) advisor = cb_advisor_new();
    reading.advisor = advisor;
#endif
    if (!job->read_each(job->paths, job->show_progress, add_file, &reading, error))
        return FALSE;
    CbPage *page = write_profile(job, report, out, error);
    if (!page)
        return FALSE;
    g_clear_pointer(&report, cb_report_free); /* the advisor needs the memory */
    write_advice(reading.advisor, page);
    cb_page_write_timeline(job, page);
    cb_page_end(page);
    return TRUE;
}
