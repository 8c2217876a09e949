#include "tools/advisor/advisor.h"

#include "loader/base/error.h"
#include "tools/advisor/rules.h"
#include "tools/advisor/runs.h"
#include "tools/analysis/warnings.h"
#include "tools/report/cells.h"

/* What each record adds to a rule's limits, so that a large recording breaks no rule. */
static const CbRuleLimits a_record = {.instructions = 5000, .memory_bytes = 2048, .cpu_ns = 500000};

struct CbAdvisor {
    GPtrArray *recordings; /* CbRecorded */
    json_t *set_aside;
};

CbAdviceOptions cb_advice_defaults(void)
{
    return (CbAdviceOptions){
        .min_index = 5,
        .min_count = 5,
        .max_count = 15,
        .limits = {.instructions = 20000000, .memory_bytes = 128 << 20, .cpu_ns = 5000000000},
    };
}

CbAdvisor *cb_advisor_new(void)
{
    CbAdvisor *advisor = g_new(CbAdvisor, 1);
    *advisor =
        (CbAdvisor){g_ptr_array_new_with_free_func((GDestroyNotify)cb_recorded_free), json_array()};
    return advisor;
}

void cb_advisor_free(CbAdvisor *advisor)
{
    if (!advisor)
        return;
    g_ptr_array_unref(advisor->recordings);
    json_decref(advisor->set_aside);
    g_free(advisor);
}

void cb_advisor_add(CbAdvisor *advisor, const CbProfile *profile, const char *file)
{
    g_ptr_array_add(advisor->recordings, cb_recorded_new(profile, file));
}

static void set_aside(json_t *list, const char *file, const char *reason)
{
    json_array_append_new(
        list, json_pack("{so so}", "file", cb_json_text(file), "reason", cb_json_text(reason)));
}

void cb_advisor_set_aside(CbAdvisor *advisor, const char *file, const char *reason)
{
    set_aside(advisor->set_aside, file, reason);
}

/* ---- What the advice is about ---- */

static void set_known(json_t *object, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(object, key, cb_json_text(text));
}

static void copy_meta(json_t *object, const CbRecorded *recorded, const char *const *keys)
{
    for (; *keys; keys++) {
        const CbMeta *meta = cb_profile_meta(recorded->profile, *keys);
        if (meta && !meta->text && meta->number <= INT64_MAX)
            json_object_set_new(object, *keys, json_integer((json_int_t)meta->number));
        else if (meta)
            set_known(object, *keys, meta->text);
    }
}

static json_t *describe_focus(const CbRecorded *focus)
{
    json_t *object = json_object();
    if (focus->main_process) {
        set_known(object, "program", focus->main_process->program);
        set_known(object, "build_id", focus->main_process->build_id);
    }
    copy_meta(object, focus,
              (const char *const[]){"executable", "executable_modified", "cpu", "cpus", "affinity",
                                    "host", "kernel", "architecture", NULL});
    return object;
}

static json_t *list_other_programs(const CbRecorded *recorded)
{
    const GPtrArray *processes = cb_profile_contents(recorded->profile)->processes;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *list = json_array();
    for (guint i = 0; i < processes->len; i++) {
        const char *program = ((const CbProcess *)processes->pdata[i])->program;
        if (program && g_strcmp0(program, recorded->main_process->program) != 0 &&
            g_hash_table_add(seen, (gpointer)program))
            json_array_append_new(list, cb_json_text(program));
    }
    return list;
}

static json_t *describe_recordings(const GPtrArray *runs)
{
    json_t *list = json_array();
    for (guint r = 0; r < runs->len; r++) {
        const GPtrArray *recordings = ((const CbRun *)runs->pdata[r])->recordings;
        for (guint i = 0; i < recordings->len; i++) {
            const CbRecorded *recorded = recordings->pdata[i];
            const CbHealth *health = cb_profile_health(recorded->profile);
            json_t *object = json_pack("{so si sb sb}", "file", cb_json_text(recorded->file), "run",
                                       (int)r + 1, "complete", cb_health_is_complete(health),
                                       "checkpoint", cb_health_is_checkpoint(health));
            copy_meta(object, recorded,
                      (const char *const[]){"start", "duration_ns", "command", "host", NULL});
            json_object_set_new(object, "other_programs", list_other_programs(recorded));
            const GPtrArray *notes = cb_profile_contents(recorded->profile)->notes;
            json_object_set_new(object, "notes", cb_json_texts((char **)notes->pdata, notes->len));
            g_auto(GStrv) doubts = cb_health_warnings(recorded->profile);
            json_object_set_new(object, "remarks", cb_json_texts(doubts, g_strv_length(doubts)));
            json_array_append_new(list, object);
        }
    }
    return list;
}

/* ---- The rules ---- */

static CbRuleLimits scale_limits(CbRuleLimits limits, const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++) {
        const uint64_t n_records = ((const CbRun *)runs->pdata[i])->records->len;
        limits.instructions += n_records * a_record.instructions;
        limits.memory_bytes += n_records * a_record.memory_bytes;
        limits.cpu_ns += n_records * a_record.cpu_ns;
    }
    return limits;
}

static void gather(json_t *report, const json_t *outcome, const char *list, const char *id)
{
    const json_t *items = json_object_get(outcome, list);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_pack("{so}", "rule", cb_json_text(id));
        json_object_update(item, json_array_get(items, i));
        json_array_append_new(json_object_get(report, list), item);
    }
}

static void run_rule(json_t *report, const char *path, const char *library, const GPtrArray *runs,
                     const CbRuleLimits *limits)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *id = cb_rule_id(path);
    g_autofree char *source = cb_rule_read(path, &failure);
    int line = 0;
    json_auto_t *outcome =
        source ? cb_sandbox_run(library, source, runs, limits, &line, &failure) : NULL;
    json_array_append_new(json_object_get(report, "rule_files"), cb_json_text(path));
    if (outcome) {
        gather(report, outcome, "advice", id);
        gather(report, outcome, "lacking", id);
        return;
    }
    json_t *broken = json_pack("{so so so}", "rule", cb_json_text(id), "file", cb_json_text(path),
                               "message", cb_json_text(failure->message));
    if (line > 0)
        json_object_set_new(broken, "line", json_integer(line));
    json_array_append_new(json_object_get(report, "broken_rules"), broken);
}

static double index_of(const json_t *piece)
{
    return json_number_value(json_object_get(piece, "index"));
}

static int highest_first(gconstpointer left, gconstpointer right)
{
    const double a = index_of(*(json_t *const *)left);
    const double b = index_of(*(json_t *const *)right);
    return (a < b) - (a > b);
}

static void rank(json_t *report, const CbAdviceOptions *options)
{
    const json_t *all = json_object_get(report, "advice");
    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(all); i++)
        g_ptr_array_add(pieces, json_array_get(all, i));
    g_ptr_array_sort(pieces, highest_first);

    json_t *shown = json_array();
    for (guint i = 0; i < MIN(pieces->len, options->max_count); i++)
        if (i < options->min_count || index_of(pieces->pdata[i]) >= options->min_index)
            json_array_append(shown, pieces->pdata[i]);
    json_object_set_new(report, "cutoffs",
                        json_pack("{sf sI sI sI}", "min_index", options->min_index, "min_count",
                                  (json_int_t)options->min_count, "max_count",
                                  (json_int_t)options->max_count, "hidden",
                                  (json_int_t)(pieces->len - json_array_size(shown))));
    json_object_set_new(report, "advice", shown);
}

json_t *cb_advisor_advise(const CbAdvisor *advisor, const CbAdviceOptions *options, GError **error)
{
    if (advisor->recordings->len == 0) {
        cb_fail(error, "there is no recording to advise on; make one with `cali-bpf run`");
        return NULL;
    }
    g_autofree char *library = cb_library_read(options, error);
    if (!library) {
        g_prefix_error(error, "the advisor's files are not installed with this executable: ");
        return NULL;
    }
    g_autoptr(GPtrArray) rules = cb_find_rules(options, error);
    if (!rules)
        return NULL;

    const CbRecorded *focus = cb_choose_focus(advisor->recordings);
    json_auto_t *unused = json_copy(advisor->set_aside);
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    for (guint i = 0; i < advisor->recordings->len; i++) {
        CbRecorded *recorded = advisor->recordings->pdata[i];
        g_autofree char *reason = cb_recorded_misfit(recorded, focus);
        if (reason)
            set_aside(unused, recorded->file, reason);
        else
            g_ptr_array_add(used, recorded);
    }
    g_autoptr(GPtrArray) runs = cb_sort_into_runs(used);

    json_t *report = json_pack("{so so sO s[] s[] s[] s[]}", "focus", describe_focus(focus),
                               "recordings", describe_recordings(runs), "set_aside", unused,
                               "rule_files", "advice", "lacking", "broken_rules");
    const CbRuleLimits limits = scale_limits(options->limits, runs);
    for (guint i = 0; i < rules->len; i++)
        run_rule(report, rules->pdata[i], library, runs, &limits);
    rank(report, options);
    return report;
}
