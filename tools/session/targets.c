#include "tools/session/targets.h"

#include "loader/probes/request.h"
#include "tools/session/pids.h"
#include "tools/session/values.h"

#include <string.h>
#include <unistd.h>

gboolean cb_parse_targets(const CbUsage *usage, const GOptionEntry *own, int *argc, char ***argv,
                          CbTargets *targets, GError **error)
{
    CbRecordOptions *record = &targets->arguments.record;
    g_auto(GStrv) pids = NULL;
    g_autofree char *duration = NULL;
    const GOptionEntry shared[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pids, "These processes, and their children",
         "PID[,PID...]"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &targets->cgroup,
         "The processes in this cgroup and below it", "DIR"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &record->all,
         "Every marked process; with samples or counters, every process", NULL},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this long", "SECONDS"},
    };
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own && own->long_name; own++)
        g_array_append_vals(options, own, 1);
    g_array_append_vals(options, shared, G_N_ELEMENTS(shared));
    if (!cb_parse_record_options(usage, (GOptionEntry *)options->data, argc, argv,
                                 &targets->arguments, error))
        return FALSE;
    record->cgroup = targets->cgroup;
    return cb_parse_seconds("-d", duration, &targets->seconds, error) &&
           (!pids || (record->pids = cb_parse_pids(pids, error)));
}

void cb_targets_clear(CbTargets *targets)
{
    cb_record_arguments_clear(&targets->arguments);
    g_free(targets->cgroup);
}

int cb_targets_count(const CbTargets *targets)
{
    const CbRecordOptions *record = &targets->arguments.record;
    return (record->pids != NULL) + (record->cgroup != NULL) + record->all;
}

gboolean cb_targets_check(const CbTargets *targets, const char *command, GError **error)
{
    const CbRecordOptions *record = &targets->arguments.record;
    if (cb_targets_count(targets) != 1)
        return cb_fail_usage(error, "%s needs exactly one of -p PID, --cgroup DIR and --all",
                             command);
    if (record->no_children && !record->pids)
        return cb_fail_usage(error, "--no-children goes with -p: a cgroup or the whole machine "
                                    "takes in children as it does any process");
    return TRUE;
}

char *cb_targets_describe(const CbTargets *targets)
{
    const CbRecordOptions *record = &targets->arguments.record;
    if (record->all)
        return g_strdup(record->every_thread ? "every process" : "every marked process");
    if (record->cgroup)
        return g_strconcat("the cgroup ", record->cgroup, NULL);
    if (record->pids->len == 1)
        return g_strdup_printf("process %d", g_array_index(record->pids, pid_t, 0));
    return g_strdup_printf("%u processes", record->pids->len);
}

pid_t cb_targets_pid(const CbTargets *targets)
{
    const GArray *pids = targets->arguments.record.pids;
    return pids ? g_array_index(pids, pid_t, 0) : getpid();
}

static void add_option(GString *words, const char *option, const char *value)
{
    g_autofree char *quoted = g_shell_quote(value);
    g_string_append_printf(words, "%s%s %s", words->len ? " " : "", option, quoted);
}

static void add_probes(GString *words, const CbProbeRequest *probes)
{
    for (guint i = 0; i < probes->functions->len; i++) {
        const CbFunctionWish *wish = probes->functions->pdata[i];
        add_option(words, "--func", wish->option + strlen("--func "));
    }
    const char *last = NULL; /* a preset makes several pairs */
    for (guint i = 0; i < probes->pairs->len; i++) {
        const CbPair *pair = probes->pairs->pdata[i];
        if (g_strcmp0(pair->option, last) != 0)
            add_option(words, "--usdt", pair->option + strlen("--usdt "));
        last = pair->option;
    }
}

void cb_targets_note(const CbRecordOptions *record, CbProfile *profile)
{
    g_autoptr(GString) targets = g_string_new(record->all ? "all" : NULL);
    for (guint i = 0; record->pids && record->pids->len > 1 && i < record->pids->len; i++)
        g_string_append_printf(targets, "%s%d", i ? "," : "",
                               g_array_index(record->pids, pid_t, i));
    if (targets->len > 0)
        cb_profile_set_text(profile, "targets", targets->str);

    g_autoptr(GString) words = g_string_new(record->no_children ? "--no-children" : NULL);
    if (record->probes)
        add_probes(words, record->probes);
    for (char **glob = record->include; glob && *glob; glob++)
        add_option(words, "--include", *glob);
    for (char **glob = record->exclude; glob && *glob; glob++)
        add_option(words, "--exclude", *glob);
    if (words->len > 0)
        cb_profile_set_text(profile, "region_options", words->str);
}
